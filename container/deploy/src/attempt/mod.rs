//! One try at bringing an app's newest source into service.

mod develop;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serval_webapp::{Plan, Request, Severity};

use crate::host::Failure;
use crate::jars::Jars;
use crate::project::Prepared;
use crate::settings::AppSettings;
use crate::snapshot::Snapshot;
use crate::source::{Source, context_path};
use crate::state::{Attempt, Deployment, LoaderOwner, Shared, State, Version};

/// What a start fails with when another generation holds a port, a file lock, an MBean name or a native library.
const SIGNS_OF_CONFLICT: [&str; 5] = [
    "java.net.BindException",
    "OverlappingFileLockException",
    "InstanceAlreadyExistsException",
    "already loaded in another classloader",
    "Database may be already in use",
];

/// How many of an app's problems its error lists.
const PROBLEMS_SHOWN: usize = 5;

impl Shared {
    /// Starts an attempt, which supersedes any that is under way. `sources` has the best first and is not empty.
    pub(crate) fn begin(self: &Arc<Self>, state: &mut State, name: &str, sources: Vec<Source>) {
        self.abandon_attempt(state, name);
        state.last_attempt += 1;
        let (id, snapshot) = (state.last_attempt, Snapshot::of(&sources[0]));
        let app = state.apps.entry(name.to_owned()).or_default();
        if app.serving.is_none() || sources[0].is_developed {
            self.host.hold(&context_path(name));
        }
        (app.sources, app.tried, app.has_exited, app.explanation) = (sources.clone(), Some(snapshot), false, None);
        (app.attempt, app.tried_jars) = (Some(Attempt { id, starting: None }), Jars::default());
        let name = name.to_owned();
        self.spawn("deploy", move |shared| {
            let settings = shared.settings.of_app(&name);
            let _span = tracing::error_span!("deploy", app = name).entered();
            // A superseded attempt has nothing left to do.
            let _ = Job { shared, name: &name, id, settings, began: Instant::now() }.run(&sources, snapshot);
        });
    }

    /// Makes the attempt under way end without effect. Its waiters stay.
    pub(crate) fn abandon_attempt(self: &Arc<Self>, state: &mut State, name: &str) {
        let attempt = state.apps.get_mut(name).and_then(|app| app.attempt.take());
        if let Some(starting) = attempt.and_then(|attempt| attempt.starting) {
            self.discard(state, starting);
        }
    }

    /// Ends the app's attempt: releases the requests that were held for it, and answers its waiters.
    pub(crate) fn conclude(&self, state: &mut State, name: &str, outcome: Result<(), String>) {
        let Some(app) = state.apps.get_mut(name) else { return };
        let stays_held = app.uploads > 0 && app.serving.is_none() && !state.frozen;
        (app.attempt, app.displaced) = (None, None);
        app.has_settled |= !stays_held;
        match (&app.explanation, &app.serving) {
            _ if stays_held => {}
            (Some(failure), _) => self.host.explain(&context_path(name), failure),
            (None, None) => self.host.refuse(&context_path(name)),
            // Only in development are requests held while a generation serves.
            (None, Some(serving)) if self.settings.dev => serving.generation.route(),
            (None, Some(_)) => {}
        }
        for waiter in app.waiters.drain(..) {
            // A waiter that has left needs no answer.
            let _ = waiter.send(outcome.clone());
        }
    }
}

struct Job<'a> {
    shared: &'a Arc<Shared>,
    name: &'a str,
    id: u64,
    settings: AppSettings,
    began: Instant,
}

/// The attempt is no longer the app's current one.
struct Superseded;

impl Job<'_> {
    fn run(&self, sources: &[Source], snapshot: Snapshot) -> Result<(), Superseded> {
        let read = match sources[0].is_developed {
            true => self.swap_or_read(&sources[0], snapshot)?,
            false => Some(self.read(&sources[0], snapshot, None)),
        };
        let Some(read) = read else { return Ok(()) };
        let failure = match read {
            // The copy may mix two versions. The supervisor sees the change too, and begins anew.
            _ if Snapshot::of(&sources[0]) != snapshot => return self.await_change(),
            Ok(version) => match self.replace(version)? {
                Ok(started) => return self.commit(started, None),
                Err(failure) => failure,
            },
            Err(failure) => failure,
        };
        let error = format!("{} was not deployed: {}", sources[0].file_name, failure.message);
        let (is_served, displaced, is_repeat) = {
            let app = &self.state()?.apps[self.name];
            (app.serving.is_some(), app.displaced.clone(), app.error.as_ref() == Some(&error))
        };
        if !is_repeat || !failure.detail.is_empty() {
            tracing::error!("{}", format!("{error}\n{}", failure.detail).trim_end());
        }
        let is_explained = sources[0].is_developed && sources[0].is_project;
        if !is_served && !is_explained {
            let older = sources.iter().filter(|source| source.is_other_version_than(&sources[0]));
            let older = older.filter_map(|source| self.read(source, Snapshot::of(source), None).ok());
            for version in displaced.into_iter().chain(older) {
                self.make_room()?;
                match self.launch(&version)? {
                    Ok(started) => return self.commit(started, Some(error)),
                    Err(failure) => {
                        tracing::error!("{} did not start either: {}", version.source.file_name, failure.message)
                    }
                }
            }
        }
        let mut state = self.state()?;
        let app = state.apps.entry(self.name.to_owned()).or_default();
        (app.error, app.explanation) = (Some(error.clone()), is_explained.then_some(failure));
        self.shared.conclude(&mut state, self.name, Err(error));
        Ok(())
    }

    /// The deployer's state, as long as this attempt is the current one.
    fn state(&self) -> Result<MappedMutexGuard<'_, State>, Superseded> {
        let state = self.shared.state.lock();
        MutexGuard::try_map(state, |state| self.is_current(state).then_some(state)).map_err(|_| Superseded)
    }

    fn is_current(&self, state: &State) -> bool {
        state.apps.get(self.name).and_then(|app| app.attempt.as_ref()).is_some_and(|attempt| attempt.id == self.id)
    }

    fn await_change(&self) -> Result<(), Superseded> {
        self.state()?.apps.entry(self.name.to_owned()).or_default().tried = None;
        self.shared.wake.request_scan();
        Ok(())
    }

    fn read(&self, source: &Source, snapshot: Snapshot, prepared: Option<Prepared>) -> Result<Arc<Version>, Failure> {
        let parts = prepared.as_ref().filter(|_| source.is_project).map(|project| project.parts(&source.path));
        let outcome = self.shared.reader.read(&Request {
            path: &source.path,
            format: source.format,
            parts: parts.as_ref(),
            properties: &|name| self.shared.host.property(name),
            overrides: &self.settings.overrides,
            find_duplicates: false,
        });
        let Some((app, files)) = outcome.app else {
            let fatal = outcome.problems.iter().filter(|problem| problem.severity == Severity::Fatal);
            let mut lines: Vec<String> = fatal.map(ToString::to_string).collect();
            if lines.len() > PROBLEMS_SHOWN {
                let more = lines.drain(PROBLEMS_SHOWN..).count();
                lines.push(format!("and {more} more, which `serval check` lists"));
            }
            return Err(Failure::plain(lines.join("; ")));
        };
        let warnings: Vec<String> = outcome.problems.iter().map(ToString::to_string).collect();
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (contents, jars) = prepared.map(|it| (Mutex::new(it.contents), it.jars)).unwrap_or_default();
        Ok(Arc::new(Version { source: source.clone(), snapshot, app: Arc::new(app), contents, jars, files, warnings }))
    }

    /// Starts the version beside the old generation, or after it if the two cannot run together.
    fn replace(&self, version: Arc<Version>) -> Result<Result<Arc<Deployment>, Failure>, Superseded> {
        if !self.settings.stop_first {
            let has_predecessor = {
                let state = self.state()?;
                state.apps[self.name].serving.is_some() || state.is_retiring(self.name)
            };
            match self.launch(&version)? {
                Err(failure) if has_predecessor && is_conflict(&failure) => {
                    tracing::warn!("cannot start beside the old generation, so that stops first: {}", failure.message);
                }
                outcome => return Ok(outcome),
            }
        }
        self.make_room()?;
        self.launch(&version)
    }

    /// Holds new requests, and waits until no generation of the app is left.
    fn make_room(&self) -> Result<(), Superseded> {
        let mut state = self.shared.state.lock();
        if self.is_current(&state)
            && let Some(app) = state.apps.get_mut(self.name)
            && let Some(old) = app.serving.take()
        {
            self.shared.host.hold(&context_path(self.name));
            app.displaced = Some(old.version.clone());
            self.shared.retire(&mut state, old, self.shared.settings.grace);
        }
        self.shared.stopped.wait_while(&mut state, |state| self.is_current(state) && state.is_retiring(self.name));
        if self.is_current(&state) { Ok(()) } else { Err(Superseded) }
    }

    /// Makes a generation and runs its start-up code.
    fn launch(&self, version: &Arc<Version>) -> Result<Result<Arc<Deployment>, Failure>, Superseded> {
        let number = *self.state()?.numbers.entry(self.name.to_owned()).and_modify(|last| *last += 1).or_insert(1);
        let delegate = self.settings.delegate.or(version.app.context.delegate).unwrap_or(false);
        let has_exited = Arc::new(AtomicBool::new(false));
        let (flag, wake) = (has_exited.clone(), self.shared.wake.clone());
        let generation = match self.shared.host.create(Plan {
            name: self.name.to_owned(),
            number,
            context_path: context_path(self.name),
            app: version.app.clone(),
            delegate,
            temp_folder: version.files.temp_folder(),
            max_heap: self.settings.max_heap,
            force_unload: self.settings.force_unload.unwrap_or(self.shared.settings.dev),
            on_exit: Box::new(move || {
                flag.store(true, Ordering::Release);
                wake.request_scan();
            }),
        }) {
            Ok(generation) => generation,
            Err(failure) => return Ok(Err(failure)),
        };
        let deployment = Arc::new(Deployment { number, generation, version: version.clone(), has_exited });
        let previous = {
            let mut state = self.shared.state.lock();
            let owner = LoaderOwner { app: self.name.to_owned(), generation: number, delegate, retired: false };
            state.owners.insert(deployment.generation.loader_id(), (owner, deployment.generation.clone()));
            if !self.is_current(&state) {
                self.shared.discard(&mut state, deployment);
                return Err(Superseded);
            }
            let app = state.apps.entry(self.name.to_owned()).or_default();
            app.attempt = Some(Attempt { id: self.id, starting: Some(deployment.clone()) });
            app.serving.as_ref().map(|old| old.generation.clone())
        };
        let swappable = version.source.is_developed.then(|| &version.app.class_path[0]);
        let started = swappable
            .map_or(Ok(()), |classes| deployment.generation.allow_swaps(classes))
            .and_then(|()| deployment.generation.start(previous.as_deref()));
        let Err(failure) = started else { return Ok(Ok(deployment)) };
        let mut state = self.state()?;
        state.apps.entry(self.name.to_owned()).or_default().attempt = Some(Attempt { id: self.id, starting: None });
        self.shared.discard(&mut state, deployment);
        Ok(Err(failure))
    }

    /// Flips the routing. With an `error`, `new` stands in for the source that failed.
    fn commit(&self, new: Arc<Deployment>, error: Option<String>) -> Result<(), Superseded> {
        let mut state = self.state()?;
        new.generation.route();
        let (file, number, time) = (&new.version.source.file_name, new.number, self.began.elapsed().as_millis());
        tracing::info!("{file} serves {}/ as generation {number}, after {time} ms", context_path(self.name));
        let app = state.apps.entry(self.name.to_owned()).or_default();
        app.error = error.clone();
        self.rehearse(app, &new);
        if let Some(old) = app.serving.replace(new) {
            self.shared.retire(&mut state, old, self.shared.settings.grace);
        }
        self.shared.conclude(&mut state, self.name, error.map_or(Ok(()), Err));
        Ok(())
    }
}

fn is_conflict(failure: &Failure) -> bool {
    SIGNS_OF_CONFLICT.iter().any(|sign| failure.message.contains(sign) || failure.detail.contains(sign))
}
