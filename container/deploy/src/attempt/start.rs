//! Starts a version beside the old generation or, if the two collide or would harm each other, after it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use serval_webapp::Plan;

use super::{Aim, Job, Superseded};
use crate::host::{Collision, Failure};
use crate::source::context_path;
use crate::state::{Deployment, LoaderOwner, Shared, State, Version};
use crate::writes::{self, Writes};

/// What a stopped generation has not released goes only with its memory, a moment after a collection. For each try that
/// follows a collision: whether to cut all that holds such a generation, and how long that moment is.
pub(super) const TRIES: [(bool, Duration); 3] =
    [(false, Duration::from_millis(20)), (true, Duration::from_millis(250)), (true, Duration::from_secs(2))];

/// A start that has been asking for the same thing for this long is waiting for it. Any other is left to end by itself,
/// since it may be in the middle of a migration.
const WAITING: Duration = Duration::from_secs(3);
const WAITING_POLL: Duration = Duration::from_millis(250);

pub(super) type Started = Result<Arc<Deployment>, Failure>;

/// The servlets whose failure does not fail a start. `None` stands for all.
pub(super) type MayFail<'a> = Option<&'a [String]>;

impl Job<'_> {
    pub(super) fn replace(&self, version: &Arc<Version>, may_fail: MayFail) -> Result<Started, Superseded> {
        let may_overlap = !self.settings.stop_first && !self.has_collided.get();
        if may_overlap && let Some(started) = self.start_beside(version, may_fail)? {
            return Ok(started);
        }
        self.start_alone(version, may_fail)
    }

    /// `None` if the old generation has to stop first.
    fn start_beside(&self, version: &Arc<Version>, may_fail: MayFail) -> Result<Option<Started>, Superseded> {
        let shared = self.shared_folders(version)?;
        let last = self.state()?.numbers.get(self.name).copied().unwrap_or(0);
        if let Some(hazard) = self.hazard(version, &shared, last)? {
            tracing::info!("{hazard}, so the old generation stops first");
            return Ok(None);
        }
        let (started, collision) = self.launch(version, may_fail)?;
        if let Some(collision) = collision {
            tracing::warn!("an older generation holds {}, so it stops first", collision.resource);
            self.discard_starting()?;
            self.has_collided.set(true);
        } else if let Some(hazard) = self.hazard(version, &shared, last)? {
            tracing::info!("{hazard}, so this start is given up, and the old generation stops first");
            self.discard_starting()?;
            self.await_discarded(last);
        } else {
            return Ok(Some(started));
        }
        Ok(None)
    }

    /// Starts the version once no other generation of the app is left.
    pub(super) fn start_alone(&self, version: &Arc<Version>, may_fail: MayFail) -> Result<Started, Superseded> {
        let mut tries = TRIES.iter();
        loop {
            self.make_room()?;
            self.unload_locking_libraries()?;
            if self.has_collided.get()
                && let Some(&(force, pause)) = tries.next()
            {
                self.shared.unload_app(self.name, force);
                thread::sleep(pause);
            }
            let (started, collision) = self.launch(version, may_fail)?;
            let Some(collision) = collision else { return Ok(started) };
            tracing::warn!("a generation that has stopped still holds {}", collision.resource);
            if tries.len() == 0 {
                return Ok(started);
            }
            self.discard_starting()?;
            self.has_collided.set(true);
        }
    }

    /// Holds new requests, and waits until every generation of the app has stopped.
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
        if self.is_current(&state) {
            state
                .retiring
                .iter()
                .filter(|old| old.version.source.name == self.name)
                .for_each(|old| old.generation.hurry());
        }
        self.shared.stopped.wait_while(&mut state, |state| self.is_current(state) && state.is_retiring(self.name));
        if self.is_current(&state) { Ok(()) } else { Err(Superseded) }
    }

    /// Makes a generation and runs its start-up code. A collision may have harmed it even if it has started.
    fn launch(&self, version: &Arc<Version>, may_fail: MayFail) -> Result<(Started, Option<Collision>), Superseded> {
        let has_predecessor = self.state()?.owners.values().any(|(owner, _)| owner.app == self.name);
        let deployment = match self.create(version, may_fail)? {
            Ok(deployment) => deployment,
            Err(failure) => return Ok((Err(failure), None)),
        };
        let swappable = version.source.is_developed.then(|| &version.app.class_path[0]);
        let started = swappable
            .map_or(Ok(()), |classes| deployment.generation.allow_swaps(classes))
            .and_then(|()| self.start_unless_waiting(&deployment));
        let suspicion = || self.collision_with_unknown_holder(&deployment);
        let may_suspect = has_predecessor && !self.has_collided.get();
        let collision = deployment.collisions().next().or_else(|| may_suspect.then(suspicion).flatten());
        match started {
            Ok(failed_servlets) if self.starting()?.is_some() => {
                deployment.failed_servlets.get_or_init(|| failed_servlets);
                Ok((Ok(deployment), collision))
            }
            Ok(_) => Ok((Err(Failure::plain("it was stopped while it was starting".to_owned())), collision)),
            Err(failure) => self.discard_starting().map(|()| (Err(failure), collision)),
        }
    }

    fn create(&self, version: &Arc<Version>, may_fail: MayFail) -> Result<Started, Superseded> {
        match version.files.restore_class_path() {
            Ok(None) => {}
            Ok(Some(kept)) => tracing::warn!(
                "the folder has new versions of files that the app had written to its class path; the app's are kept in {}",
                kept.display()
            ),
            Err(error) => {
                return Ok(Err(Failure::plain(format!("cannot restore what it wrote to its class path: {error}"))));
            }
        }
        let (writes, of_app) = (Arc::<Writes>::default(), self.state()?.apps[self.name].writes.clone());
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
            scratch_folder: version.files.scratch_folder(),
            servlets_that_may_fail: may_fail.map(<[String]>::to_vec),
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
        generation.observe_writes(writes::observer(version, [writes.clone(), of_app], self.shared.own_files.clone()));
        let deployment = Arc::new(Deployment {
            number,
            generation,
            version: version.clone(),
            has_exited,
            starts_alone: self.has_collided.get(),
            failed_servlets: OnceLock::new(),
            writes,
            disturbance: OnceLock::new(),
        });
        let mut state = self.shared.state.lock();
        let owner = LoaderOwner { app: self.name.to_owned(), generation: number, delegate, retired: false };
        state.owners.insert(deployment.generation.loader_id(), (owner, deployment.generation.clone()));
        let attempt = state.apps.get_mut(self.name).and_then(|app| app.attempt.as_mut());
        let Some(attempt) = attempt.filter(|attempt| attempt.id == self.id) else {
            self.shared.discard(&mut state, deployment);
            return Err(Superseded);
        };
        attempt.starting = Some(deployment.clone());
        Ok(Ok(deployment))
    }

    /// Ends a start that waits for what an older generation holds, since that would wait for ever.
    fn start_unless_waiting(&self, deployment: &Deployment) -> Result<Vec<String>, Failure> {
        let (running, ended) = mpsc::channel::<()>();
        let watch = move || {
            while ended.recv_timeout(WAITING_POLL) == Err(RecvTimeoutError::Timeout) {
                if deployment.collisions().any(|collision| collision.lasted > WAITING) {
                    return true;
                }
            }
            false
        };
        let (shared, name, id) = (self.shared, self.name, self.id);
        thread::scope(|scope| {
            // Without a thread to spare, the start is not watched.
            let _ = thread::Builder::new().name("deploy-start".to_owned()).spawn_scoped(scope, move || {
                if watch() {
                    shared.discard_starting(&mut shared.state.lock(), name, id);
                }
            });
            let started = deployment.generation.start();
            drop(running);
            started
        })
    }

    /// It may be with an older generation, unless the one that serves has had the same.
    fn collision_with_unknown_holder(&self, new: &Deployment) -> Option<Collision> {
        let serving = self.state().ok()?.apps[self.name].serving.clone();
        let usual = serving.map(|old| old.generation.collisions()).unwrap_or_default();
        let mut unknown = new.generation.collisions().into_iter().filter(|collision| collision.holder.is_none());
        unknown.find(|collision| usual.iter().all(|other| other.resource != collision.resource))
    }

    fn starting(&self) -> Result<Option<Arc<Deployment>>, Superseded> {
        Ok(self.state()?.apps[self.name].attempt.as_ref().and_then(|attempt| attempt.starting.clone()))
    }

    pub(super) fn discard_starting(&self) -> Result<(), Superseded> {
        self.shared.discard_starting(&mut *self.state()?, self.name, self.id);
        Ok(())
    }
}

impl Deployment {
    /// Those with older generations of the same app.
    fn collisions(&self) -> impl Iterator<Item = Collision> {
        let is_older = |(app, number): &(String, u64)| *app == self.version.source.name && *number < self.number;
        self.generation
            .collisions()
            .into_iter()
            .filter(move |collision| collision.holder.as_ref().is_some_and(is_older))
    }
}

impl Shared {
    fn discard_starting(self: &Arc<Self>, state: &mut State, name: &str, attempt_id: u64) {
        let attempt = state.apps.get_mut(name).and_then(|app| app.attempt.as_mut());
        if let Some(starting) = attempt.filter(|it| it.id == attempt_id).and_then(|it| it.starting.take()) {
            self.discard(state, starting);
        }
    }

    /// Starts anew each generation that another has disturbed or that has collided since it began to serve, as one does
    /// that opens its files on first use.
    pub(crate) fn restart_collided(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.frozen {
            return;
        }
        let idle = state.apps.iter_mut().filter(|(_, app)| app.attempt.is_none());
        let collided = idle.filter_map(|(name, app)| {
            let serving = app.serving.as_ref()?;
            if let Some(disturbance) = serving.disturbance.get() {
                tracing::warn!(app = name, "{disturbance}, so the app restarts");
                return Some((name.clone(), serving.version.clone()));
            }
            let resource = serving.collisions().next().filter(|_| !serving.starts_alone)?.resource;
            tracing::warn!(
                app = name,
                "an older generation held {resource}, so the app restarts, and stops first from now on"
            );
            app.collides_late = true;
            Some((name.clone(), serving.version.clone()))
        });
        for (name, version) in collided.collect::<Vec<_>>() {
            self.spawn_attempt(&mut state, &name, Aim::Restart(version));
        }
    }
}
