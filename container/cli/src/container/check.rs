//! `serval check`: reads an app as a deploy would, but starts no VM and writes only to a scratch folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use serval_image::Image;
use serval_webapp::{Duplicate, Format, Outcome, Problem, Reader, Request, Severity, TomcatConf, WebApp};

use super::config::Config;
use super::run::vm_options;
use super::{Base, print, tomcat};

/// How many of a pair of jars' common classes are named.
const CLASSES_SHOWN: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Uses the base folder's lib/ and conf/, and the JDK. Exits with 1 if it finds an error.")]
pub struct Check {
    /// A WAR, a jar or a folder
    file: PathBuf,
    #[command(flatten)]
    base: Base,
    /// A system property for ${...} placeholders
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    properties: Vec<String>,
}

impl Check {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let config = Config::load(&self.base.folder)?;
        let metadata = self.file.metadata().with_context(|| format!("cannot read {}", self.file.display()))?;
        let file_name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let (format, stem) = match Format::of_archive(&file_name) {
            _ if metadata.is_dir() => (Format::Folder, &*file_name),
            archive => {
                archive.with_context(|| format!("{file_name} is not an app; expected a .war, a .jar or a folder"))?
            }
        };
        let name = stem.split("##").next().unwrap_or_default();
        let settings = config.deployer(false).of_app(name);
        let of_base = tomcat::base_properties(&self.base.folder);
        let defined = of_base.iter().chain(&config.vm.options).filter_map(|it| it.strip_prefix("-D"));
        let defined: Vec<_> =
            defined.chain(self.properties.iter().map(String::as_str)).filter_map(|it| it.split_once('=')).collect();
        let property = |name: &str| defined.iter().rfind(|(key, _)| *key == name).map(|&(_, value)| value.to_owned());

        let work = tempfile::tempdir()?;
        let lib = self.base.folder.join("lib");
        let reader = Reader::new(work.path(), &lib, config.archive_limits(), serval_servlet::CONTAINER_CLASSES)?;
        let mut outcome = reader.read(&Request {
            path: &self.file,
            format,
            parts: None,
            properties: &|name| property(name).or_else(|| std::env::var(name).ok()),
            overrides: &settings.overrides,
            find_duplicates: true,
        });
        if let Some((app, _)) = &outcome.app {
            outcome.problems.extend(missing_classes(app, &config, work.path(), &lib)?);
        }
        let of_app = TomcatConf::of_base(&self.base.folder).check_app(name, &settings.overrides);
        for problem in tomcat::server_problems(&self.base.folder, &config).into_iter().chain(of_app) {
            if !outcome.problems.contains(&problem) {
                outcome.problems.push(problem);
            }
        }
        outcome.problems.sort_by_key(|problem| problem.severity);
        outcome.app.take_if(|_| outcome.problems.iter().any(|problem| problem.severity == Severity::Fatal));
        let errors = outcome.problems.iter().filter(|problem| problem.severity != Severity::Warning).count();
        print(&format!("{}{}: {}\n", findings(&outcome), self.file.display(), verdict(&outcome, errors)))?;
        Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn missing_classes(app: &WebApp, config: &Config, work: &Path, lib: &Path) -> anyhow::Result<Vec<Problem>> {
    let jdk = vm_options(config.vm.options.clone()).and_then(|options| options.jdk()).map_err(anyhow::Error::msg)?;
    let of_jdk: HashSet<String> = Image::open(jdk.image_path())?.entries().map(|(_, file)| file).collect();
    let read = serval_servlet::file_reader(app, work, lib)?;
    // What the JDK has is whole, so its content does not matter.
    let files = |name: &str| if of_jdk.contains(name) { Some(Vec::new()) } else { read(name) };
    Ok(serval_webapp::missing_classes(app, &files))
}

fn findings(outcome: &Outcome) -> String {
    let problems = outcome.problems.iter().map(|problem| match problem.severity {
        Severity::Fatal | Severity::Fault => format!("error: {problem}\n"),
        Severity::Warning => format!("warning: {problem}\n"),
    });
    let duplicates = outcome.duplicates.iter().map(|Duplicate { winner, shadowed, classes }| {
        let named = classes[..classes.len().min(CLASSES_SHOWN)].join(", ");
        let more = classes.len().saturating_sub(CLASSES_SHOWN);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        format!("duplicate: {winner} wins over {shadowed} for {named}{more}\n")
    });
    problems.chain(duplicates).collect()
}

fn verdict(outcome: &Outcome, errors: usize) -> String {
    let count = |number: usize, thing: &str| format!("{number} {thing}{}", if number == 1 { "" } else { "s" });
    match &outcome.app {
        None => format!("{}; it would be refused", count(errors, "error")),
        Some(_) if errors > 0 => format!("{}; it would start, but a part of it would fail", count(errors, "error")),
        Some((app, _)) => {
            let parts = [
                count(app.descriptor.servlets.len(), "servlet"),
                count(app.descriptor.filters.len(), "filter"),
                count(app.descriptor.listeners.len(), "listener"),
                count(app.initializers.len(), "initializer"),
            ];
            format!("ok ({})", parts.join(", "))
        }
    }
}
