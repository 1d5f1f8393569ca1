//! What an operator can ask for: a reload, and what it shares with `uploads` and `removal`. Each returns when it has taken effect.

use std::sync::mpsc;
use std::{fmt, io};

use parking_lot::MutexGuard;

use crate::Deployer;
use crate::source::{self, Source};
use crate::state::{AppStatus, Shared, State};

#[derive(Debug)]
pub enum CommandError {
    NoSuchApp(String),
    BadName(String),
    /// The upload would not be the source that serves.
    Outranked {
        by: String,
    },
    /// The app was refused, or did not start.
    Failed(String),
    /// The upload gave way to another change, for this reason.
    Superseded(String),
    Stopping,
    Io(io::Error),
}

impl Deployer {
    /// Starts a new generation from the app's files as they are now.
    pub fn reload(&self, name: &str) -> Result<AppStatus, CommandError> {
        let state = self.unfrozen()?;
        let sources = self.sources_answering_to(name)?;
        self.deploy(state, sources)
    }

    pub(crate) fn unfrozen(&self) -> Result<MutexGuard<'_, State>, CommandError> {
        Some(self.0.state.lock()).filter(|state| !state.frozen).ok_or(CommandError::Stopping)
    }

    /// The sources of the app that has this name, with or without a version and an extension.
    pub(crate) fn sources_answering_to(&self, name: &str) -> Result<Vec<Source>, CommandError> {
        let mut apps = source::list(&self.0.webapps, self.0.settings.dev)?;
        let by_name = apps.remove(name);
        let by_source = || apps.into_values().find(|sources| sources.iter().any(|source| source.answers_to(name)));
        by_name.or_else(by_source).ok_or_else(|| CommandError::NoSuchApp(name.to_owned()))
    }

    pub(crate) fn deploy(&self, mut state: MutexGuard<State>, sources: Vec<Source>) -> Result<AppStatus, CommandError> {
        let name = sources[0].name.clone();
        let snapshot = self.0.snapshot(&sources[0]);
        let app = state.apps.entry(name.clone()).or_default();
        let (waiter, outcome) = mpsc::channel();
        app.waiters.push(waiter);
        // Joining an attempt at the same files keeps a run of reloads from superseding each other without end.
        if app.attempt.is_none() || app.tried != Some(snapshot) {
            self.0.begin(&mut state, &name, sources);
        } else if !app.uploads.is_empty() {
            app.owes_attempt = true;
        }
        drop(state);
        outcome.recv().map_err(|_| CommandError::Stopping)?.map_err(CommandError::Failed)?;
        self.0.state.lock().apps.get(&name).map(|app| app.status(&name)).ok_or(CommandError::NoSuchApp(name))
    }
}

impl Shared {
    /// The app's entries of `webapps` as they are now, the best first. There may be none.
    pub(crate) fn sources_of(&self, name: &str) -> io::Result<Vec<Source>> {
        Ok(source::list(&self.webapps, self.settings.dev)?.remove(name).unwrap_or_default())
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        CommandError::Io(error)
    }
}

impl fmt::Display for CommandError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            CommandError::NoSuchApp(name) => write!(out, "there is no app named {name:?}"),
            CommandError::BadName(name) => {
                write!(
                    out,
                    "{name:?} is not a name for an app; expected NAME.war or NAME.jar, with no slash or leading dot"
                )
            }
            CommandError::Outranked { by } => {
                write!(out, "{by} has the same name and would serve instead; remove it first")
            }
            CommandError::Failed(cause) => out.write_str(cause),
            CommandError::Superseded(reason) => write!(out, "the upload was not deployed: {reason}"),
            CommandError::Stopping => out.write_str("the server is stopping"),
            CommandError::Io(error) => write!(out, "cannot change webapps: {error}"),
        }
    }
}
