//! One try at bringing an app's newest source into service.

mod develop;
mod overlap;
mod repair;
mod start;

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serval_webapp::{Format, Problem, Request, Severity};

use crate::commands::CommandError;
use crate::host::Failure;
use crate::housekeeping::TidyOnDrop;
use crate::jars::Jars;
use crate::last_good::LastGood;
use crate::project::Prepared;
use crate::settings::AppSettings;
use crate::snapshot::{self, Snapshot};
use crate::source::{Source, context_path};
use crate::state::{Attempt, Deployment, Shared, State, Version};

/// How many of an app's problems its error lists.
const PROBLEMS_SHOWN: usize = 5;

/// What an attempt is to bring into service.
pub(crate) enum Aim {
    /// The first of these entries of `webapps`, which is as in the snapshot.
    Sources(Vec<Source>, Snapshot),
    /// The app's first upload.
    Upload { source: Source, staged: PathBuf },
    /// What serves already.
    Restart(Arc<Version>),
}

impl Shared {
    /// Starts an attempt at what is in `webapps`, which supersedes all else. `sources` has the best first and is not empty.
    pub(crate) fn begin(self: &Arc<Self>, state: &mut State, name: &str, sources: Vec<Source>) {
        state.refuse_uploads(name);
        let snapshot = self.snapshot(&sources[0]);
        let app = state.apps.entry(name.to_owned()).or_default();
        if sources[0].is_developed {
            self.host.hold(&context_path(name));
        }
        (app.sources, app.tried, app.tried_jars) = (sources.clone(), Some(snapshot), Jars::default());
        (app.has_exited, app.explanation) = (false, None);
        self.spawn_attempt(state, name, Aim::Sources(sources, snapshot));
    }

    /// Supersedes the attempt that is under way, if any.
    pub(crate) fn spawn_attempt(self: &Arc<Self>, state: &mut State, name: &str, aim: Aim) {
        self.cancel_attempt(state, name);
        state.last_attempt += 1;
        let (id, began) = (state.last_attempt, Instant::now());
        let app = state.apps.entry(name.to_owned()).or_default();
        if app.serving.is_none() {
            self.host.hold(&context_path(name));
        }
        app.attempt = Some(Attempt { id, began, starting: None });
        let (name, has_collided) = (name.to_owned(), Cell::new(app.collides_late));
        self.spawn("deploy", move |shared| {
            let settings = shared.settings.of_app(&name);
            let _span = tracing::error_span!("deploy", app = name).entered();
            let job = Job { shared, name: &name, id, settings, began, has_collided };
            // A superseded attempt has nothing left to do.
            let _ = match aim {
                Aim::Sources(sources, snapshot) => job.deploy(&sources, snapshot),
                Aim::Upload { source, staged } => job.install(&source, &staged),
                Aim::Restart(version) => job.restart(&version),
            };
        });
    }

    /// Makes the attempt under way, and the app's uploads, end without effect. The waiters stay.
    pub(crate) fn abandon_attempt(self: &Arc<Self>, state: &mut State, name: &str) {
        state.refuse_uploads(name);
        self.cancel_attempt(state, name);
    }

    pub(crate) fn cancel_attempt(self: &Arc<Self>, state: &mut State, name: &str) {
        let attempt = state.apps.get_mut(name).and_then(|app| app.attempt.take());
        if let Some(starting) = attempt.and_then(|attempt| attempt.starting) {
            self.discard(state, starting);
        }
    }

    /// Ends the app's attempt: releases the requests that were held for it, and answers its waiters.
    pub(crate) fn conclude(self: &Arc<Self>, state: &mut State, name: &str, outcome: Result<(), String>) {
        let Some(app) = state.apps.get_mut(name) else { return };
        (app.attempt, app.displaced, app.has_settled) = (None, None, true);
        match (&app.explanation, &app.serving) {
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
        self.tidy_soon(name);
    }
}

struct Job<'a> {
    shared: &'a Arc<Shared>,
    name: &'a str,
    id: u64,
    settings: AppSettings,
    began: Instant,
    /// Whether the app's generations are known not to bear each other.
    has_collided: Cell<bool>,
}

/// The attempt is no longer the app's current one.
struct Superseded;

impl Job<'_> {
    fn deploy(&self, sources: &[Source], snapshot: Snapshot) -> Result<(), Superseded> {
        let best = &sources[0];
        let read = match best.is_developed {
            true => self.swap_or_read(best, snapshot)?,
            false => Some(self.read(best, &best.path, snapshot, None)),
        };
        let Some(read) = read else { return Ok(()) };
        // The copy may mix two versions. The supervisor sees the change too, and begins anew.
        if self.shared.snapshot(best) != snapshot {
            return self.await_change();
        }
        let failure = match self.try_version(&read)? {
            Ok(started) => return self.commit(started, None),
            Err(failure) => failure,
        };
        let error = self.report(best, &failure)?;
        let is_explained = best.is_developed && best.is_project;
        if !is_explained && let Some(started) = self.start_stand_in(read.ok().as_deref(), sources)? {
            return self.commit(started, Some(error));
        }
        self.give_up(error, is_explained.then_some(failure))
    }

    /// An upload that fails leaves the app as it was, so the failure is the uploader's and not the app's.
    fn install(&self, source: &Source, staged: &Path) -> Result<(), Superseded> {
        let read = self.read(source, staged, self.shared.snapshot(source), None);
        let refusal = match self.try_version(&read)? {
            Ok(started) => {
                let mut state = self.state()?;
                let app = state.apps.entry(self.name.to_owned()).or_default();
                match self.shared.admit_upload(app) {
                    Ok(()) => {
                        app.error = None;
                        self.route_to(&mut state, started);
                        self.shared.conclude_upload(&mut state, self.name, Ok(()));
                        return Ok(());
                    }
                    Err(refusal) => refusal,
                }
            }
            Err(failure) => CommandError::Failed(self.report(source, &failure)?),
        };
        self.discard_starting()?;
        let displaced = self.start_displaced()?;
        let mut state = self.state()?;
        if let Some(started) = displaced {
            self.route_to(&mut state, started);
        }
        self.shared.conclude_upload(&mut state, self.name, Err(refusal));
        Ok(())
    }

    fn restart(&self, version: &Arc<Version>) -> Result<(), Superseded> {
        let error = self.state()?.apps[self.name].error.clone();
        match self.start_alone(version, None)? {
            Ok(started) => self.commit(started, error),
            Err(failure) => self.give_up(self.report(&version.source, &failure)?, None),
        }
    }

    /// A version in which a servlet fails to start does not replace one in which it did start.
    fn try_version(&self, read: &Result<Arc<Version>, Failure>) -> Result<start::Started, Superseded> {
        let version = match read {
            Ok(version) => version,
            Err(failure) => return Ok(Err(failure.clone())),
        };
        let running = {
            let app = &self.state()?.apps[self.name];
            (app.serving.is_some() || app.displaced.is_some()).then(|| app.failed_servlets.clone())
        };
        let last_good = self.last_good()?.filter(|good| good.content_key != version.files.content_key());
        let may_fail = running.or(last_good.map(|good| good.failed_servlets));
        self.replace(version, may_fail.as_deref())
    }

    fn last_good(&self) -> Result<Option<LastGood>, Superseded> {
        let may_use = self.state()?.apps[self.name].may_use_last_good;
        Ok(may_use.then(|| LastGood::of(&self.shared.homes_of(self.name), &self.shared.webapps)).flatten())
    }

    /// Logs a failure, and gives it as the app's error.
    fn report(&self, source: &Source, failure: &Failure) -> Result<String, Superseded> {
        let error = format!("{} was not deployed: {}", source.file_name, failure.message);
        let is_repeat = self.state()?.apps[self.name].error.as_ref() == Some(&error);
        if !is_repeat || !failure.detail.is_empty() {
            tracing::error!("{}", format!("{error}\n{}", failure.detail).trim_end());
        }
        Ok(error)
    }

    /// If nothing serves, starts the first that will: the version that was stopped to make room, the last good archive, or an
    /// earlier version in `webapps`.
    fn start_stand_in(
        &self,
        failed: Option<&Version>,
        sources: &[Source],
    ) -> Result<Option<Arc<Deployment>>, Superseded> {
        let displaced = match &self.state()?.apps[self.name] {
            app if app.serving.is_some() => return Ok(None),
            app => app.displaced.clone(),
        };
        if let Some(started) = self.start_displaced()? {
            return Ok(Some(started));
        }
        let key_of = |version: &Version| version.files.content_key().to_owned();
        let mut tried: HashSet<String> = failed.into_iter().chain(displaced.as_deref()).map(key_of).collect();
        let last_good = self.last_good()?.map(|good| (good.source, good.path));
        let older = sources.iter().filter(|source| source.is_other_version_than(&sources[0]));
        for (source, path) in last_good.into_iter().chain(older.map(|source| (source.clone(), source.path.clone()))) {
            if let Ok(version) = self.read(&source, &path, self.shared.snapshot(&source), None)
                && (source.format == Format::Folder || tried.insert(key_of(&version)))
                && let Some(started) = self.start_instead(&version)?
            {
                return Ok(Some(started));
            }
        }
        Ok(None)
    }

    fn start_displaced(&self) -> Result<Option<Arc<Deployment>>, Superseded> {
        let displaced = self.state()?.apps[self.name].displaced.clone();
        displaced.map_or(Ok(None), |version| self.start_instead(&version))
    }

    fn start_instead(&self, version: &Arc<Version>) -> Result<Option<Arc<Deployment>>, Superseded> {
        let log = |failure: &Failure| {
            tracing::error!("{} did not start either: {}", version.source.file_name, failure.message);
        };
        Ok(self.start_alone(version, None)?.inspect_err(log).ok())
    }

    fn give_up(&self, error: String, explanation: Option<Failure>) -> Result<(), Superseded> {
        let mut state = self.state()?;
        let app = state.apps.entry(self.name.to_owned()).or_default();
        (app.error, app.explanation) = (Some(error.clone()), explanation);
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

    /// `path` has the source, which need not be in `webapps` yet, or any longer.
    fn read(
        &self,
        source: &Source,
        path: &Path,
        snapshot: Snapshot,
        prepared: Option<Prepared>,
    ) -> Result<Arc<Version>, Failure> {
        let parts = prepared.as_ref().filter(|_| source.is_project).map(|project| project.parts(path));
        let archive = File::open(path).ok().filter(|_| source.format != Format::Folder);
        let tidy = TidyOnDrop { shared: Arc::downgrade(self.shared), app: self.name.to_owned() };
        let request = Request {
            path,
            format: source.format,
            parts: parts.as_ref(),
            properties: &|name| self.shared.host.property(name),
            overrides: &self.settings.overrides,
            find_duplicates: false,
        };
        let descriptors = snapshot::framework_descriptors(source, &self.shared.own_files);
        let outcome = self.read_or_repair(&request)?;
        let Some((app, files)) = outcome.app else { return Err(failure_of(&outcome.problems)) };
        let warnings: Vec<String> = outcome.problems.iter().map(ToString::to_string).collect();
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (contents, jars) = prepared.map(|it| (Mutex::new(it.contents), it.jars)).unwrap_or_default();
        let (source, app) = (source.clone(), Arc::new(app));
        Ok(Arc::new(Version {
            source,
            snapshot,
            app,
            contents,
            descriptors,
            jars,
            archive,
            warnings,
            files,
            _tidy: tidy,
        }))
    }

    /// With an `error`, `new` stands in for the source that failed.
    fn commit(&self, new: Arc<Deployment>, error: Option<String>) -> Result<(), Superseded> {
        let mut state = self.state()?;
        state.apps.entry(self.name.to_owned()).or_default().error = error.clone();
        self.route_to(&mut state, new);
        self.shared.conclude(&mut state, self.name, error.map_or(Ok(()), Err));
        Ok(())
    }

    /// Flips the routing.
    fn route_to(&self, state: &mut State, new: Arc<Deployment>) {
        new.generation.route();
        let (file, number, time) = (&new.version.source.file_name, new.number, self.began.elapsed().as_millis());
        tracing::info!("{file} serves {}/ as generation {number}, after {time} ms", context_path(self.name));
        let app = state.apps.entry(self.name.to_owned()).or_default();
        self.rehearse(app, &new);
        let displaced = app.displaced.take();
        let earlier = displaced.as_ref().or(app.serving.as_ref().map(|old| &old.version));
        if let Some(earlier) = earlier.filter(|it| it.files.content_key() != new.version.files.content_key())
            && earlier.source != new.version.source
            && app.sources.contains(&earlier.source)
        {
            let (file, home) = (&earlier.source.file_name, earlier.files.home().display());
            tracing::info!("{file} is still in webapps, so the files that it has written stay in {home}");
        }
        app.failed_servlets = new.failed_servlets.get().cloned().unwrap_or_default();
        (app.may_use_last_good, app.has_exited, app.explanation) = (true, false, None);
        if let Some(old) = app.serving.replace(new) {
            self.shared.retire(state, old, self.shared.settings.grace);
        }
    }
}

fn failure_of(problems: &[Problem]) -> Failure {
    let fatal = problems.iter().filter(|problem| problem.severity == Severity::Fatal);
    let mut lines: Vec<String> = fatal.map(ToString::to_string).collect();
    if lines.len() > PROBLEMS_SHOWN {
        let more = lines.drain(PROBLEMS_SHOWN..).count();
        lines.push(format!("and {more} more, which `serval check` lists"));
    }
    Failure::plain(lines.join("; "))
}
