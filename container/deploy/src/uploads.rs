//! Archives that arrive through the admin API.
//!
//! An upload is started from where it was staged, and enters `webapps` only at the moment that it begins to serve. So
//! whatever fails, and whenever the server is killed, there is nothing to take back. An app's uploads take turns.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};

use fs_err::{self as fs, File};
use tempfile::TempDir;

use crate::Deployer;
use crate::attempt::Aim;
use crate::commands::CommandError;
use crate::source::Source;
use crate::state::{App, AppStatus, Shared, State};

/// Starts the names of the folders in `webapps` that hold uploads. Scans skip them for their dot.
const STAGING_PREFIX: &str = ".serval-";

/// An archive on its way in. It vanishes if it is dropped.
pub struct Upload {
    source: Source,
    staged: File,
    _folder: TempDir,
}

/// An upload that waits for its turn or, if it is the first, is being tried.
pub(crate) struct Queued {
    /// What it will be in `webapps`.
    pub source: Source,
    staged: PathBuf,
    reply: Sender<Result<AppStatus, CommandError>>,
}

impl Upload {
    /// Where to write the archive.
    pub fn file(&self) -> &File {
        &self.staged
    }
}

impl Deployer {
    pub fn begin_upload(&self, file_name: &str) -> Result<Upload, CommandError> {
        let source = Source::named(&self.0.webapps, file_name, false).filter(|_| file_name.len() <= 255);
        let source = source.ok_or_else(|| CommandError::BadName(file_name.to_owned()))?;
        let folder = TempDir::with_prefix_in(STAGING_PREFIX, &self.0.webapps)?;
        Ok(Upload { source, staged: File::create(folder.path().join(file_name))?, _folder: folder })
    }

    /// Deploys the archive, and puts it into `webapps` if it starts.
    pub fn install(&self, upload: Upload) -> Result<AppStatus, CommandError> {
        upload.staged.sync_all()?;
        let (name, (reply, outcome)) = (upload.source.name.as_str(), mpsc::channel());
        let mut state = self.unfrozen()?;
        let rivals = self.0.sources_of(name)?;
        check_rank(&upload.source, &rivals)?;
        let app = state.apps.entry(name.to_owned()).or_default();
        app.uploads.push_back(Queued { source: upload.source.clone(), staged: upload.staged.path().into(), reply });
        if app.uploads.len() == 1 {
            app.suspend_sources(&self.0, rivals);
            self.0.try_next_upload(&mut state, name);
        }
        drop(state);
        loop {
            match outcome.recv_timeout(self.0.settings.upload_patience / 8) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => self.0.end_stalled_upload(name),
                Err(RecvTimeoutError::Disconnected) => return Err(CommandError::Stopping),
            }
        }
    }
}

impl App {
    /// Puts off what `webapps` asks for as of now, until the uploads have failed.
    fn suspend_sources(&mut self, shared: &Shared, sources: Vec<Source>) {
        let is_tried = self.tried.map(|tried| tried.outline) == sources.first().map(|best| shared.outline(best));
        self.owes_attempt = self.attempt.is_some() || !is_tried;
        self.tried = sources.first().map(|best| shared.snapshot(best));
        self.sources = sources;
    }
}

impl Shared {
    fn try_next_upload(self: &Arc<Self>, state: &mut State, name: &str) {
        if let Some(Queued { source, staged, .. }) = state.apps[name].uploads.front() {
            let aim = Aim::Upload { source: source.clone(), staged: staged.clone() };
            self.spawn_attempt(state, name, aim);
        }
    }

    /// Keeps a start that hangs from holding up the upload that would mend it.
    fn end_stalled_upload(self: &Arc<Self>, name: &str) {
        let mut state = self.state.lock();
        let Some(app) = state.apps.get_mut(name).filter(|app| app.uploads.len() > 1) else { return };
        let patience = self.settings.upload_patience;
        if app.attempt.as_ref().is_some_and(|attempt| attempt.began.elapsed() > patience) {
            let reason = format!("it had not started after {patience:?}, and a later upload was waiting");
            self.cancel_attempt(&mut state, name);
            self.conclude_upload(&mut state, name, Err(CommandError::Superseded(reason)));
        }
    }

    /// Moves the upload that has just started into `webapps`.
    pub(crate) fn admit_upload(&self, app: &mut App) -> Result<(), CommandError> {
        let Queued { source, staged, .. } = &app.uploads[0];
        let rivals = self.sources_of(&source.name)?;
        if app.tried.map(|tried| tried.outline) != rivals.first().map(|best| self.outline(best)) {
            return Err(overtaken());
        }
        check_rank(source, &rivals)?;
        fs::rename(staged, &source.path)?;
        if let Err(error) = serval_webapp::sync_folder(&self.webapps) {
            tracing::warn!("{} may not outlast a power cut: {error}", source.file_name);
        }
        let others = rivals.into_iter().filter(|rival| rival.path != source.path);
        app.sources = [source.clone()].into_iter().chain(others).collect();
        app.tried = Some(self.snapshot(source));
        Ok(())
    }

    /// Ends the turn of the upload that is being tried.
    pub(crate) fn conclude_upload(self: &Arc<Self>, state: &mut State, name: &str, outcome: Result<(), CommandError>) {
        let Some(app) = state.apps.get_mut(name) else { return };
        let Some(upload) = app.uploads.pop_front() else { return };
        app.attempt = None;
        let is_still_displaced = app.serving.is_none() && app.displaced.is_some();
        app.owes_attempt = outcome.is_err() && (app.owes_attempt || is_still_displaced);
        let answer = outcome.map(|()| app.status(name));
        if answer.is_ok() {
            self.conclude(state, name, Ok(()));
        }
        let app = &state.apps[name];
        if !app.uploads.is_empty() {
            self.try_next_upload(state, name);
        } else if app.sources.is_empty() {
            self.undeploy(state, name);
        } else if app.owes_attempt {
            let sources = app.sources.clone();
            self.begin(state, name, sources);
        } else if answer.is_err() {
            self.conclude(state, name, Ok(()));
        }
        // A client that has left needs no answer.
        let _ = upload.reply.send(answer);
    }
}

impl State {
    pub fn refuse_uploads(&mut self, name: &str) {
        for upload in self.apps.get_mut(name).into_iter().flat_map(|app| app.uploads.drain(..)) {
            let _ = upload.reply.send(Err(if self.frozen { CommandError::Stopping } else { overtaken() }));
        }
    }
}

fn overtaken() -> CommandError {
    CommandError::Superseded("the app was changed in webapps, or undeployed, meanwhile".to_owned())
}

fn check_rank(upload: &Source, rivals: &[Source]) -> Result<(), CommandError> {
    match rivals.first().filter(|rival| rival.rank() < upload.rank()) {
        Some(rival) => Err(CommandError::Outranked { by: rival.file_name.clone() }),
        None => Ok(()),
    }
}

/// Deletes what was on its way in when the server was killed.
pub(crate) fn remove_abandoned(webapps: &Path) {
    let entries = webapps.read_dir().into_iter().flatten().flatten();
    for path in entries.filter(|it| it.file_name().to_string_lossy().starts_with(STAGING_PREFIX)).map(|it| it.path()) {
        if let Err(error) = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)) {
            tracing::warn!("{error}");
        }
    }
}
