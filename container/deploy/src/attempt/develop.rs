//! The part of an attempt that only development has: compiling, and a swap in place of a new generation.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::{Job, Superseded};
use crate::contents;
use crate::host::Failure;
use crate::jars::Jars;
use crate::project::Prepared;
use crate::snapshot::{self, Snapshot};
use crate::source::Source;
use crate::state::{App, Deployment, Version};
use crate::swap::Changes;

/// How often an attempt that waits for a build looks whether it has been superseded.
const STEP: Duration = Duration::from_millis(10);

impl Job<'_> {
    /// Gives what a new generation is to start from, or `None` if the attempt is over.
    pub(super) fn swap_or_read(
        &self,
        source: &Source,
        snapshot: Snapshot,
    ) -> Result<Option<Result<Arc<Version>, Failure>>, Superseded> {
        let workspace = self.state()?.apps[self.name].workspace.clone();
        let mut workspace = workspace.lock();
        let serving = self.swappable()?;
        let lasting = serving.as_ref().filter(|serving| serving.version.snapshot.outline == snapshot.outline);
        let running = lasting.map(|serving| serving.version.contents.lock().clone());
        let prepared = match source.is_project {
            true => workspace.prepare(&source.path, &self.shared.settings.dev_folder, &*self.shared.host, running),
            false => {
                let contents = contents::of(&source.path.join("WEB-INF/classes"));
                Ok(Prepared { contents, is_from_build: true, jars: Jars::default() })
            }
        };
        self.state()?.apps.entry(self.name.to_owned()).or_default().tried_jars = mem::take(&mut workspace.jars);
        let prepared = match prepared {
            Ok(prepared) => prepared,
            Err(failure) => return Ok(Some(Err(failure))),
        };
        if let Some(serving) = &serving {
            let changes = Changes::find(serving, &prepared.contents);
            if self.shared.snapshot(source) != snapshot {
                return self.await_change().map(|()| None);
            }
            let reason = match changes {
                _ if lasting.is_none() => {
                    let now = snapshot::framework_descriptors(source, &self.shared.own_files);
                    match now.symmetric_difference(&serving.version.descriptors).next() {
                        Some((name, _)) => format!("WEB-INF/{name} has changed"),
                        None => "a descriptor, a jar, a build file or the folder itself has changed".to_owned(),
                    }
                }
                _ if serving.version.jars != prepared.jars => "a dependency has changed".to_owned(),
                Err(error) => format!("a file cannot be read: {error}"),
                Ok(changes) => {
                    if let Some(sign) = changes.unfinished().filter(|_| prepared.is_from_build) {
                        self.await_rest()?;
                        return Ok(Some(Err(Failure::plain(format!("the build has not finished: {sign}")))));
                    }
                    match changes.swap() {
                        Ok(done) if self.conclude_swap(serving, done.as_deref())? => return Ok(None),
                        Ok(_) => "a reload was asked for".to_owned(),
                        Err(reason) => reason,
                    }
                }
            };
            if prepared.is_from_build {
                self.await_rest()?;
            }
            tracing::info!("starting a new generation, since {reason}");
        }
        Ok(Some(self.read(source, &source.path, snapshot, Some(prepared))))
    }

    /// The generation that serves, unless a command is waiting for a new one.
    fn swappable(&self) -> Result<Option<Arc<Deployment>>, Superseded> {
        let app = &self.state()?.apps[self.name];
        Ok(app.serving.clone().filter(|_| app.waiters.is_empty()))
    }

    /// Gives a build the time to write its next file, which supersedes this attempt.
    fn await_rest(&self) -> Result<(), Superseded> {
        while self.began.elapsed() < self.shared.settings.settle {
            drop(self.state()?);
            std::thread::sleep(STEP);
        }
        self.state().map(drop)
    }

    /// False if a command has joined the attempt meanwhile, or the generation has stopped.
    fn conclude_swap(&self, serving: &Deployment, done: Option<&str>) -> Result<bool, Superseded> {
        if let Some(done) = done {
            tracing::info!("{done} into generation {}, after {} ms", serving.number, self.began.elapsed().as_millis());
        }
        let mut state = self.state()?;
        let app = state.apps.entry(self.name.to_owned()).or_default();
        if !app.waiters.is_empty() || app.serving.is_none() {
            return Ok(false);
        }
        if app.error.take().is_some() && done.is_none() {
            tracing::info!("the code is again that of generation {}", serving.number);
        }
        self.shared.conclude(&mut state, self.name, Ok(()));
        Ok(true)
    }

    /// Warms the compiler up after a project's first start, for as long as nothing else is to be done for the app.
    pub(super) fn rehearse(&self, app: &App, started: &Deployment) {
        let Some(rehearsal) = app.workspace.try_lock().and_then(|mut workspace| workspace.rehearsal.take()) else {
            return;
        };
        let (name, classes) = (self.name.to_owned(), started.version.app.class_path[0].clone());
        self.shared.spawn("rehearse", move |shared| {
            let is_idle =
                || shared.state.lock().apps.get(&name).is_some_and(|it| it.tried.is_some() && it.attempt.is_none());
            rehearsal.run(&*shared.host, &shared.settings.dev_folder, classes, is_idle);
        });
    }
}
