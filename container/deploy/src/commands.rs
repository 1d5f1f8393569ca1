//! What an operator can ask for: reload, upload and remove. Each returns when it has taken effect.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::{fmt, io};

use parking_lot::MutexGuard;
use serval_webapp::Stamp;
use tempfile::{Builder, NamedTempFile};

use crate::Deployer;
use crate::snapshot::{self, Snapshot};
use crate::source::{self, Source};
use crate::state::{AppStatus, Deployment, State};

/// Starts the names of files in `webapps` that belong to a command. Scans skip them for their dot.
const STAGING_PREFIX: &str = ".serval-";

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
    Stopping,
    Io(io::Error),
}

/// An archive on its way in. It is invisible to scans until it is installed, and vanishes if it is dropped.
pub struct Upload {
    source: Source,
    staged: NamedTempFile,
}

impl Upload {
    /// Where to write the archive.
    pub fn file(&self) -> &File {
        self.staged.as_file()
    }
}

impl Deployer {
    /// Starts a new generation from the app's files as they are now.
    pub fn reload(&self, name: &str) -> Result<AppStatus, CommandError> {
        let state = self.unfrozen()?;
        let sources = self.sources_of(name)?;
        self.deploy(state, sources)
    }

    pub fn begin_upload(&self, file_name: &str) -> Result<Upload, CommandError> {
        let source = Source::named(&self.0.webapps, file_name, false).filter(|_| file_name.len() <= 255);
        let source = source.ok_or_else(|| CommandError::BadName(file_name.to_owned()))?;
        let staged = staging().permissions(Permissions::from_mode(0o666)).tempfile_in(&self.0.webapps)?;
        Ok(Upload { source, staged })
    }

    /// Puts the archive into `webapps` and deploys it. If that fails, the file that it replaced comes back, so that a
    /// restart too finds the version that works.
    pub fn install(&self, upload: Upload) -> Result<AppStatus, CommandError> {
        let Upload { source, staged } = upload;
        staged.as_file().sync_all()?;
        let (name, mut state) = (source.name.as_str(), self.unfrozen()?);
        let rival = self.list()?.remove(name).and_then(|all| all.into_iter().next());
        if let Some(rival) = rival.as_ref().filter(|rival| rival.rank() < source.rank()) {
            return Err(CommandError::Outranked { by: rival.file_name.clone() });
        }
        let was_up_to_date = state.apps.get(name).zip(rival).is_some_and(|(app, rival)| {
            app.attempt.is_none() && app.tried.is_some_and(|tried| tried.outline == snapshot::outline(&rival))
        });
        let backup = staging().make_in(&self.0.webapps, |path| fs::hard_link(&source.path, path));
        let is_new = !source.path.exists();
        staged.persist(&source.path).map_err(|error| error.error)?;
        let (installed, sources) = (Stamp::of(&source.path)?, self.sources_of(name)?);
        state.apps.entry(name.to_owned()).or_default().uploads += 1;
        let outcome = self.deploy(state, sources);

        let mut state = self.0.state.lock();
        let is_taken_back = outcome.is_err() && Stamp::of(&source.path).is_ok_and(|stamp| stamp == installed);
        let restored = match backup {
            _ if !is_taken_back => Ok(()),
            Ok(backup) => backup.persist(&source.path).map_err(|error| error.error),
            Err(_) if is_new => fs::remove_file(&source.path),
            Err(error) => Err(error),
        };
        if let Err(error) = &restored {
            tracing::warn!("cannot take {} back: {error}", source.file_name);
        }
        let is_stopping = state.frozen;
        let Some(app) = state.apps.get_mut(name) else { return outcome };
        app.uploads = app.uploads.saturating_sub(1);
        if outcome.is_err() && app.attempt.is_none() && !is_stopping {
            match self.sources_of(name) {
                // Its requests are still held.
                Ok(sources) if app.serving.is_none() => self.0.begin(&mut state, name, sources),
                // What is back in place is what still serves.
                Ok(sources) if is_taken_back && was_up_to_date => app.tried = Some(Snapshot::of(&sources[0])),
                Ok(_) => self.0.wake.request_scan(),
                Err(_) => self.0.undeploy(&mut state, name),
            }
        }
        outcome
    }

    /// Deletes the app's sources from `webapps`, or one version of it if `name` has one. Of a link, only the link goes.
    pub fn remove(&self, name: &str) -> Result<(), CommandError> {
        let bin = staging().tempdir_in(&self.0.webapps)?;
        let mut state = self.unfrozen()?;
        let (doomed, kept): (Vec<_>, Vec<_>) =
            self.sources_of(name)?.into_iter().partition(|source| source.name == name || source.answers_to(name));
        if let Some(project) = doomed.iter().find(|source| source.is_project && !source.path.is_symlink()) {
            let advice = match doomed.iter().find(|source| !source.is_project) {
                Some(other) => format!("undeploy {} alone by that name", other.file_name),
                None => "move it out of webapps".to_owned(),
            };
            let message = format!("{} holds source code, so it is not deleted; {advice}", project.file_name);
            return Err(CommandError::Failed(message));
        }
        for source in &doomed {
            // A folder leaves in one step, and is deleted with the bin.
            fs::rename(&source.path, bin.path().join(&source.file_name))?;
        }
        // An older version serves if the later ones do not start.
        let stands_in = |serving: &mut Arc<Deployment>| {
            doomed.contains(&serving.version.source) && kept.first().is_some_and(|best| best.rank() < doomed[0].rank())
        };
        if kept.is_empty() {
            self.0.undeploy(&mut state, &doomed[0].name);
        } else if let Some(old) = state.apps.get_mut(&doomed[0].name).and_then(|app| app.serving.take_if(stands_in)) {
            self.0.begin(&mut state, &doomed[0].name, kept);
            self.0.retire(&mut state, old, self.0.settings.undeploy_grace);
        } else if doomed[0].rank() < kept[0].rank() {
            self.deploy(state, kept)?;
        }
        Ok(())
    }

    fn unfrozen(&self) -> Result<MutexGuard<'_, State>, CommandError> {
        Some(self.0.state.lock()).filter(|state| !state.frozen).ok_or(CommandError::Stopping)
    }

    fn list(&self) -> io::Result<BTreeMap<String, Vec<Source>>> {
        source::list(&self.0.webapps, self.0.settings.dev)
    }

    /// The sources of the app that has this name, with or without a version and an extension.
    fn sources_of(&self, name: &str) -> Result<Vec<Source>, CommandError> {
        let mut apps = self.list()?;
        let by_source = |apps: BTreeMap<_, Vec<Source>>| {
            apps.into_values().find(|sources| sources.iter().any(|source| source.answers_to(name)))
        };
        apps.remove(name).or_else(|| by_source(apps)).ok_or_else(|| CommandError::NoSuchApp(name.to_owned()))
    }

    fn deploy(&self, mut state: MutexGuard<State>, sources: Vec<Source>) -> Result<AppStatus, CommandError> {
        let name = sources[0].name.clone();
        let snapshot = Snapshot::of(&sources[0]);
        // Joining an attempt at the same files keeps a run of reloads from superseding each other without end.
        if !state.apps.get(&name).is_some_and(|app| app.attempt.is_some() && app.tried == Some(snapshot)) {
            self.0.begin(&mut state, &name, sources);
        }
        let (waiter, outcome) = mpsc::channel();
        state.apps.entry(name.clone()).or_default().waiters.push(waiter);
        drop(state);
        outcome.recv().map_err(|_| CommandError::Stopping)?.map_err(CommandError::Failed)?;
        self.0.state.lock().apps.get(&name).map(|app| app.status(&name)).ok_or(CommandError::NoSuchApp(name))
    }
}

fn staging() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(STAGING_PREFIX);
    builder
}

/// Deletes what a command left behind when the server was killed.
pub(crate) fn remove_abandoned_uploads(webapps: &Path) {
    let entries = webapps.read_dir().into_iter().flatten().flatten();
    for path in entries.filter(|it| it.file_name().to_string_lossy().starts_with(STAGING_PREFIX)).map(|it| it.path()) {
        if let Err(error) = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)) {
            tracing::warn!("cannot delete {}: {error}", path.display());
        }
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
            CommandError::Stopping => out.write_str("the server is stopping"),
            CommandError::Io(error) => write!(out, "cannot change webapps: {error}"),
        }
    }
}
