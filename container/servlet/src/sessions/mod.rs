//! An app's HTTP sessions belong to the app, and outlive its generations.
//!
//! At any time a session is either *held* by one generation, as objects in its heap, or *saved*, as bytes outside the heap.
//! Only the current generation takes saved sessions, and any gives up one that no request is using. When the last
//! generation leaves, what is saved goes to a file. So nothing depends on the order in which generations stop.
//!
//! With a shared store nothing is saved here, but generations still take turns at a session.

mod file;
mod handover;
mod record;
mod saved;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::*};

use parking_lot::Mutex;

use crate::{Error, Generation};
use file::{Shortage, Unsaved};
pub(crate) use handover::{Ending, Location, Member, Taken};
pub(crate) use record::Head;
use saved::SavedSessions;

/// The sessions of every app.
pub struct Sessions {
    /// `None` if sessions are in a shared store.
    folder: Option<PathBuf>,
    apps: Mutex<BTreeMap<String, Arc<AppSessions>>>,
    has_lost: AtomicBool,
}

pub(crate) struct AppSessions {
    name: String,
    file: Option<PathBuf>,
    /// Held and saved ones together.
    count: AtomicI64,
    /// The sessions end with the app's generations, as after an undeploy.
    is_ending: AtomicBool,
    state: Mutex<State>,
}

struct State {
    /// The generations that have started and not yet left.
    members: usize,
    /// Those of them that have been sent requests. The last is the current one.
    serving: Vec<Arc<Generation>>,
    saved: SavedSessions,
}

impl Sessions {
    pub(crate) fn new(folder: Option<PathBuf>) -> Sessions {
        Sessions { folder, apps: Mutex::default(), has_lost: AtomicBool::new(false) }
    }

    pub(crate) fn of(&self, name: &str) -> Arc<AppSessions> {
        let make = || {
            let saved = SavedSessions::new(self.folder.clone().unwrap_or_default());
            Arc::new(AppSessions {
                name: name.to_owned(),
                file: self.folder.as_ref().map(|folder| folder.join(format!("{name}.sessions"))),
                count: AtomicI64::new(0),
                is_ending: AtomicBool::new(false),
                state: Mutex::new(State { members: 0, serving: Vec::new(), saved }),
            })
        };
        self.apps.lock().entry(name.to_owned()).or_insert_with(make).clone()
    }

    fn all(&self) -> Vec<Arc<AppSessions>> {
        self.apps.lock().values().cloned().collect()
    }

    /// For an undeploy: the app's generations end their sessions when they stop, and the next deploy starts without any.
    pub fn end(&self, name: &str) {
        // Those in a shared store stay, so the next deploy has to take turns with the requests that are still running.
        if self.folder.is_none() {
            return;
        }
        let app = self.of(name);
        self.apps.lock().remove(name);
        app.is_ending.store(true, SeqCst);
        app.delete_file();
    }

    /// For a loss that has been logged.
    pub(crate) fn note_loss(&self) {
        self.has_lost.store(true, SeqCst);
    }

    /// The server begins to stop: losses count from now on, and sessions that may not be written are to end.
    pub fn begin_stop(&self) {
        for app in self.all().iter().filter(|app| app.state.lock().saved.keeps_off_disk) {
            app.is_ending.store(true, SeqCst);
        }
        self.has_lost.store(false, SeqCst);
    }

    /// After every generation has stopped: tries again to save what is still here, and says whether the stop lost anything.
    pub fn finish_stop(&self) -> Result<(), Error> {
        for app in self.all() {
            let mut state = app.state.lock();
            let count = state.saved.len();
            if let Err((path, Unsaved { cause, kept })) = app.write_file(&mut state, Shortage::KeepWhatFits) {
                tracing::error!(
                    app = app.name,
                    "{} of {count} sessions are lost: cannot write {path}: {cause}",
                    count - kept
                );
                self.note_loss();
            }
        }
        if self.has_lost.load(SeqCst) {
            return Err(Error::new("stopped, but sessions or some of their attributes were lost; the log names them"));
        }
        Ok(())
    }
}

impl AppSessions {
    fn read_file(&self, state: &mut State) {
        let Some(path) = &self.file else { return };
        let before = state.saved.len();
        if let Err(error) = file::consume(path, &mut state.saved) {
            tracing::warn!(app = self.name, "cannot restore the sessions in {}: {error}", path.display());
        }
        self.count.fetch_add((state.saved.len() - before) as i64, Relaxed);
    }

    fn delete_file(&self) {
        if let Some(path) = self.file.as_ref().filter(|path| path.exists())
            && let Err(error) = std::fs::remove_file(path)
        {
            tracing::warn!(app = self.name, "cannot delete {}: {error}", path.display());
        }
    }

    /// After a failure, which comes with the file's path, the sessions are still here.
    fn write_file(&self, state: &mut State, shortage: Shortage) -> Result<(), (String, Unsaved)> {
        if state.saved.keeps_off_disk && !self.is_ending.load(SeqCst) {
            return Ok(());
        }
        if let Some(path) = self.file.as_ref().filter(|_| !state.saved.is_empty() && !self.is_ending.load(SeqCst)) {
            file::write(path, &state.saved, shortage).map_err(|unsaved| (path.display().to_string(), unsaved))?;
            // An undeploy does not wait for the write.
            if self.is_ending.load(SeqCst) {
                self.delete_file();
            }
        }
        state.saved.clear();
        self.count.store(0, Relaxed);
        Ok(())
    }
}

impl State {
    fn is_current(&self, generation: &Generation) -> bool {
        self.serving.last().is_some_and(|current| std::ptr::eq(&**current, generation))
    }
}
