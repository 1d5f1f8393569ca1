//! VM options, as the `java` launcher takes them.

mod flags;
mod settings;

use std::path::PathBuf;

use serval_image::Jdk;
use serval_jdk::BootOptions;
use settings::Settings;

use crate::StartError;
use crate::launcher::words;

/// The options that a VM starts with. A later one overrides an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Each in the form with `=`, so that it is one word.
    accepted: Vec<String>,
    /// System properties that the launcher has worked out, which are not reported as options.
    properties: Vec<(String, String)>,
    snapshot: Option<PathBuf>,
}

/// Options whose value may be the next word: the usual name, others, and what the value is.
const WITH_VALUE: [(&str, &[&str], &str); 11] = [
    ("--class-path", &["-cp", "-classpath"], "class path specification"),
    ("--module-path", &["-p"], "module path specification"),
    ("--upgrade-module-path", &[], "module path specification"),
    ("--add-modules", &[], "modules to be specified"),
    ("--limit-modules", &[], "modules to be specified"),
    ("--add-exports", &[], "modules to be specified"),
    ("--add-opens", &[], "modules to be specified"),
    ("--add-reads", &[], "modules to be specified"),
    ("--patch-module", &[], "modules to be specified"),
    ("--enable-native-access", &[], "modules to be specified"),
    ("--java-home", &[], "the folder of a JDK"),
];

impl Options {
    /// Takes one option, and its value from `rest` if it has one. Gives false for what is not a VM option.
    pub fn accept(&mut self, option: &str, rest: &mut impl Iterator<Item = String>) -> Result<bool, String> {
        let option = match WITH_VALUE.iter().find(|(name, others, _)| option == *name || others.contains(&option)) {
            Some((name, _, value)) => {
                let next = rest.next().filter(|next| !next.starts_with('-'));
                format!("{name}={}", next.ok_or_else(|| format!("{option} requires {value}"))?)
            }
            None => option.to_string(),
        };
        let is_known = Settings::default().apply(&option)?;
        if is_known {
            self.accepted.push(option);
        }
        Ok(is_known)
    }

    /// Starts from the [snapshot](crate::snapshot) in this file, if it is there and fits.
    pub fn set_snapshot(&mut self, file: PathBuf) {
        self.snapshot = Some(file);
    }

    /// The JDK that a VM with these options would run on.
    pub fn jdk(&self) -> Result<Jdk, String> {
        let mut settings = Settings::default();
        self.accepted.iter().try_for_each(|option| settings.apply(option).map(drop))?;
        Jdk::locate(settings.java_home.as_deref()).map_err(|error| error.to_string())
    }

    pub(crate) fn set_property(&mut self, key: &str, value: &str) {
        self.properties.push((key.into(), value.into()));
    }

    /// Adds the options of the environment, finds the JDK, and prints any warnings.
    pub(crate) fn resolve(self) -> Result<BootOptions, StartError> {
        let resolve = || {
            let all = [from_environment("JAVA_TOOL_OPTIONS")?, self.accepted, from_environment("_JAVA_OPTIONS")?];
            let mut settings = Settings::default();
            all.iter().flatten().try_for_each(|option| settings.apply(option).map(drop))?;
            let snapshot = self.snapshot.filter(|_| !settings.refuses_snapshot);
            let mut options = BootOptions { snapshot, ..settings.finish()? };
            let is_reported =
                |option: &String| !option.starts_with("--class-path=") && !option.starts_with("--java-home=");
            options.vm_arguments = all.into_iter().flatten().filter(is_reported).collect();
            options.properties.extend(self.properties);
            Ok(options)
        };
        resolve().map_err(StartError)
    }
}

fn from_environment(variable: &str) -> Result<Vec<String>, String> {
    let mut words = words::from_environment(variable, "")?.into_iter();
    let mut options = Options::default();
    while let Some(option) = words.next() {
        if !options.accept(&option, &mut words)? {
            return Err(format!("Unrecognized option in {variable}: {option}"));
        }
    }
    Ok(options.accepted)
}
