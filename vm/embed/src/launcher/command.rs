//! The launcher's command line.

use std::path::Path;

use super::Stream;
use super::words::Words;
use crate::Options;

#[derive(Default)]
pub struct Command {
    pub options: Options,
    pub(super) queries: Vec<Query>,
    pub program: Option<Program>,
    pub(super) help: Option<Stream>,
}

/// Something to print once the VM has started.
pub(super) enum Query {
    Version(Stream),
    ShowVersion(Stream),
    Settings(String),
    ListModules,
    DescribeModule(String),
}

pub struct Program {
    pub mode: Mode,
    /// The class, jar or module.
    pub what: String,
    pub arguments: Vec<String>,
    pub is_dry_run: bool,
}

/// Numbered as `LauncherHelper` numbers them.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Class = 1,
    Jar,
    Module,
    Source,
}

impl Query {
    /// Whether the program runs afterwards.
    pub fn goes_on(&self) -> bool {
        matches!(self, Self::ShowVersion(_) | Self::Settings(_))
    }
}

impl Command {
    pub fn parse(arguments: Vec<String>) -> Result<Self, String> {
        let mut words = Words::new(arguments)?;
        let command = Self::read(&mut words);
        words.failure.map_or(command, Err)
    }

    fn read(words: &mut Words) -> Result<Self, String> {
        let mut command = Self::default();
        let (mut mode, mut what, mut is_dry_run) = (Mode::Class, None, false);
        if let Ok(class_path) = std::env::var("CLASSPATH") {
            command.add_option(&format!("--class-path={class_path}"), words)?;
        }
        while what.is_none()
            && command.help.is_none()
            && !matches!(command.queries.last(), Some(Query::Version(_)))
            && let Some(word) = words.next()
        {
            let (name, attached) = match word.split_once('=') {
                Some((name @ ("--module" | "--source" | "--describe-module"), value)) => {
                    (name, Some(value.to_string()))
                }
                _ => (&*word, None),
            };
            let value = |wanted| attached.or_else(|| words.next()).ok_or(format!("Error: {name} requires {wanted}"));
            let stream = if name.starts_with("--") { Stream::Out } else { Stream::Error };
            match name {
                "-jar" => mode = Mode::Jar,
                "-m" | "--module" => (mode, what) = (Mode::Module, Some(value("module id")?)),
                "--source" => {
                    command.add_option(&format!("-Djdk.internal.javac.source={}", value("source version")?), words)?;
                    mode = Mode::Source;
                }
                "--dry-run" => is_dry_run = true,
                "-?" | "-h" | "-help" | "--help" | "-X" | "--help-extra" => command.help = Some(stream),
                "-version" | "--version" => command.queries.push(Query::Version(stream)),
                "-showversion" | "--show-version" => command.queries.push(Query::ShowVersion(stream)),
                "--list-modules" => command.queries.push(Query::ListModules),
                "-d" | "--describe-module" => command.queries.push(Query::DescribeModule(value("module name")?)),
                _ if name.starts_with("-XshowSettings") => command.queries.push(Query::Settings(word)),
                _ if name.starts_with('-') => command.add_option(name, words)?,
                _ => what = Some(word),
            }
        }
        match what.filter(|_| command.queries.iter().all(Query::goes_on)) {
            Some(what) => command.set_program(Program { mode, what, arguments: words.take_rest(), is_dry_run })?,
            None if mode == Mode::Jar && command.queries.is_empty() => {
                return Err("Error: -jar requires jar file specification".into());
            }
            None => {}
        }
        Ok(command)
    }

    fn add_option(&mut self, option: &str, rest: &mut impl Iterator<Item = String>) -> Result<(), String> {
        match self.options.accept(option, rest) {
            Ok(true) => Ok(()),
            Ok(false) => Err(format!("Unrecognized option: {option}")),
            Err(message) => Err(format!("Error: {message}")),
        }
    }

    fn set_program(&mut self, mut program: Program) -> Result<(), String> {
        let Program { mode, what, arguments, .. } = &mut program;
        let is_file = Path::new(what).is_file();
        if *mode == Mode::Class && what.ends_with(".java") && is_file {
            *mode = Mode::Source;
        }
        match mode {
            Mode::Class => {}
            Mode::Jar if is_file => self.options.set_property("java.class.path", what),
            Mode::Jar => return Err(format!("Error: Unable to access jarfile {what}")),
            Mode::Module => self.options.set_property("jdk.module.main", what.split('/').next().unwrap_or(what)),
            Mode::Source => {
                self.add_option("--add-modules=ALL-DEFAULT", &mut std::iter::empty())?;
                arguments.insert(0, std::mem::replace(what, "jdk.compiler/com.sun.tools.javac.launcher.Main".into()));
            }
        }
        let line: Vec<&str> = std::iter::once(&*what).chain(&*arguments).map(String::as_str).collect();
        self.options.set_property("sun.java.command", &line.join(" "));
        self.options.set_property("sun.java.launcher", "SUN_STANDARD");
        self.program = Some(program);
        Ok(())
    }
}
