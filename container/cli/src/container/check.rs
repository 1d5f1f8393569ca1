//! `serval check`: reads an app as a deploy would, but starts no VM and writes only to a scratch folder.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serval_webapp::{Duplicate, Format, Outcome, Reader, Request, Severity};

use super::config::Config;
use super::{Base, print};

/// How many of a pair of jars' common classes are named.
const CLASSES_SHOWN: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Uses the base folder's lib/ and settings. Exits with 1 if it finds an error.")]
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
        let settings = config.deployer(false).of_app(stem.split("##").next().unwrap_or_default());
        let defined = config.vm.options.iter().filter_map(|it| it.strip_prefix("-D"));
        let defined: Vec<_> =
            defined.chain(self.properties.iter().map(String::as_str)).filter_map(|it| it.split_once('=')).collect();
        let property = |name: &str| defined.iter().rfind(|(key, _)| *key == name).map(|&(_, value)| value.to_owned());

        let work = tempfile::tempdir()?;
        let lib = self.base.folder.join("lib");
        let reader = Reader::new(work.path(), &lib, config.archive_limits(), serval_servlet::CONTAINER_CLASSES)?;
        let outcome = reader.read(&Request {
            path: &self.file,
            format,
            parts: None,
            properties: &|name| property(name).or_else(|| std::env::var(name).ok()),
            overrides: &settings.overrides,
            find_duplicates: true,
        });
        let errors = outcome.problems.iter().filter(|problem| problem.severity != Severity::Warning).count();
        print(&format!("{}{}: {}\n", findings(&outcome), self.file.display(), verdict(&outcome, errors)))?;
        Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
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
