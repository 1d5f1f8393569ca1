//! Foresees the harm that two generations would do each other without being refused anything.
//!
//! They may share a folder that the app writes to, where one deletes or overwrites what the other relies on. Or each may
//! have a copy of a native library, and then the locks of one copy do not keep the other out.

use std::path::Path;
use std::thread;

use super::start::TRIES;
use super::{Job, Superseded};
use crate::state::{Deployment, State, Version};

impl Job<'_> {
    /// The version's lasting folders that a generation which has not stopped is using.
    pub(super) fn shared_folders<'v>(&self, version: &'v Version) -> Result<Vec<&'v Path>, Superseded> {
        let state = self.state()?;
        let running = || state.apps[self.name].serving.iter().chain(&state.retiring);
        let is_shared = |folder: &&Path| running().any(|other| other.version.files.lasting_folders().contains(folder));
        Ok(version.files.lasting_folders().into_iter().filter(is_shared).collect())
    }

    /// Why the version must not run beside the generations up to number `last`, if it must not.
    pub(super) fn hazard(&self, version: &Version, shared: &[&Path], last: u64) -> Result<Option<String>, Superseded> {
        let state = self.state()?;
        if let Some((number, library)) = state.locking_library(self.name, last) {
            return Ok(Some(format!("generation {number} has loaded {library:?}, which takes locks or ports unseen")));
        }
        let seen = state.apps[self.name].writes.first_in(shared);
        drop(state);
        let written = seen.or_else(|| version.files.written_file_in(shared));
        Ok(written.map(|file| format!("the app has written {file:?}, which two generations would share")))
    }

    /// A start that is given up may save stale state as it stops, so the generation that serves has to stop after it.
    pub(super) fn await_discarded(&self, last: u64) {
        let is_discarded = |other: &Deployment| other.version.source.name == self.name && other.number > last;
        let is_stopping =
            |state: &mut State| self.is_current(state) && state.retiring.iter().any(|it| is_discarded(it));
        self.shared.stopped.wait_while(&mut self.shared.state.lock(), is_stopping);
    }

    /// Until its generation is unloaded, a finalizer may yet have the library close a file, which would drop the locks
    /// of the whole process on it.
    pub(super) fn unload_locking_libraries(&self) -> Result<(), Superseded> {
        let remaining = || Ok(self.state()?.locking_library(self.name, u64::MAX));
        for (force, pause) in TRIES {
            if remaining()?.is_none() {
                return Ok(());
            }
            self.shared.unload_app(self.name, force);
            thread::sleep(pause);
        }
        if let Some((number, library)) = remaining()? {
            tracing::warn!("generation {number} has stopped, but its copy of {library:?} cannot be unloaded");
        }
        Ok(())
    }
}

impl State {
    /// One that a generation up to number `last` has, which is not yet unloaded.
    fn locking_library(&self, app: &str, last: u64) -> Option<(u64, String)> {
        let mut owners = self.owners.values().filter(|(owner, _)| owner.app == app && owner.generation <= last);
        owners.find_map(|(owner, generation)| Some((owner.generation, generation.locking_library()?)))
    }

    /// Has the generation that serves restarted, if the one that has just stopped beside it may have harmed it.
    pub(crate) fn note_late_hazard(&self, stopped: &Deployment) -> Option<()> {
        let serving = self.apps.get(&stopped.version.source.name)?.serving.as_ref()?;
        let is_rival = stopped.number < serving.number || serving.generation.locking_library().is_some();
        let library = stopped.generation.locking_library().filter(|_| is_rival);
        let written = stopped.writes.first_in(&serving.version.files.lasting_folders());
        let deed = written.map(|file| format!("written {file:?}")).or(library.map(|path| format!("loaded {path:?}")))?;
        serving.disturbance.set(format!("generation {} has {deed} beside the one that serves", stopped.number)).ok()
    }
}
