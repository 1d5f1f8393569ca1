//! Refuses to serve while Tomcat's files in `conf/` have a protective rule.

use std::path::Path;

use serval_webapp::{Listening, Problem, Severity, TomcatConf};

use super::config::Config;

pub fn server_problems(base: &Path, config: &Config) -> Vec<Problem> {
    let listening = Listening { address: config.http.address, trusts_proxies: !config.http.trusted_proxies.is_empty() };
    TomcatConf::of_base(base).check_server(&listening)
}

pub fn admit_server(base: &Path, config: &Config) -> anyhow::Result<()> {
    admit(server_problems(base, config), "\n").map_err(anyhow::Error::msg)
}

pub fn admit_app(base: &Path, name: &str) -> Result<(), String> {
    admit(TomcatConf::of_base(base).check_app(name), "; ")
}

fn admit(problems: Vec<Problem>, separator: &str) -> Result<(), String> {
    let (rules, warnings): (Vec<_>, Vec<_>) = problems.iter().partition(|problem| problem.severity == Severity::Fatal);
    if !rules.is_empty() {
        return Err(rules.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator));
    }
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(())
}
