//! Refuses to serve while Tomcat's files in `conf/` have a protective rule.

use std::path::Path;

use serval_http::{Settings, Span};
use serval_webapp::{Listening, Overrides, Problem, Severity, TomcatConf};

use super::config::Config;

pub fn server_problems(base: &Path, config: &Config) -> Vec<Problem> {
    TomcatConf::of_base(base).check_server(&listening(&config.http))
}

fn listening(http: &Settings) -> Listening {
    let millis = |span: Span| span.0.as_millis() as u64;
    Listening {
        address: http.address,
        trusted_proxies: http.trusted_proxies.iter().map(|&network| network.into()).collect(),
        proxy_headers: http.proxy_headers.iter().map(|header| header.name()).collect(),
        limits: vec![
            ("header-size", http.limits.header_size.0),
            ("form-size", http.limits.form_size.0),
            ("parameters", http.limits.parameters.0.into()),
            ("parts", http.limits.parts.0.into()),
            ("connections", http.limits.connections.0.into()),
            ("read-timeout", millis(http.limits.read_timeout)),
            ("idle-timeout", millis(http.limits.idle_timeout)),
        ],
    }
}

/// The system properties that come of the base folder, as options of the VM. The user's options go after them.
pub fn base_properties(base: &Path) -> Vec<String> {
    let own =
        TomcatConf::of_base(base).system_properties().into_iter().map(|(name, value)| format!("-D{name}={value}"));
    let folders = ["serval.base", "catalina.base", "catalina.home"].map(|name| format!("-D{name}={}", base.display()));
    own.chain(folders).collect()
}

pub fn admit_server(base: &Path, config: &Config) -> anyhow::Result<()> {
    admit(server_problems(base, config), "\n").map_err(anyhow::Error::msg)
}

pub fn admit_app(base: &Path, name: &str, overrides: &Overrides) -> Result<(), String> {
    admit(TomcatConf::of_base(base).check_app(name, overrides), "; ")
}

fn admit(problems: Vec<Problem>, separator: &str) -> Result<(), String> {
    let (rules, warnings): (Vec<_>, Vec<_>) = problems.iter().partition(|problem| problem.severity == Severity::Fatal);
    if !rules.is_empty() {
        return Err(rules.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator));
    }
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(())
}
