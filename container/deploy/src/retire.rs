//! The end of a generation: drain, stop, and collect until its class loader is freed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::source::context_path;
use crate::state::{Deployment, Shared, State};

/// The pauses before each collection that follows a stop. The first lets a burst of redeploys share one collection.
/// Later ones catch what a cleaner or an ending thread held for a little longer.
const COLLECTION_PAUSES: [Duration; 4] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(15)];

#[derive(Default)]
pub(crate) struct Collections {
    pub due: Option<Instant>,
    /// How many have run since a generation last stopped.
    done: usize,
}

impl State {
    pub fn is_retiring(&self, name: &str) -> bool {
        self.retiring.iter().any(|deployment| deployment.version.source.name == name)
    }
}

impl Shared {
    /// Retires a generation that routing has left.
    pub(crate) fn retire(
        self: &Arc<Self>,
        state: &mut State,
        old: Arc<Deployment>,
        grace: Duration,
        save_sessions: bool,
    ) {
        state.owners.entry(old.generation.loader_id()).and_modify(|owner| owner.retired = true);
        state.retiring.push(old.clone());
        self.spawn("retire", move |shared| {
            let _span =
                tracing::error_span!("retire", app = old.version.source.name, generation = old.number).entered();
            if !grace.is_zero() && !old.generation.drain(grace) {
                tracing::warn!("ending the requests that are still in flight after {grace:?}");
            }
            old.generation.stop(save_sessions);
            let mut state = shared.state.lock();
            state.retiring.retain(|other| !Arc::ptr_eq(other, &old));
            let due = Instant::now() + COLLECTION_PAUSES[0];
            state.collections = Collections { due: Some(state.collections.due.map_or(due, |it| it.min(due))), done: 0 };
            drop(state);
            // Deletes the generation's files, which takes too long for the lock.
            drop(old);
            shared.stopped.notify_all();
            // A full channel means that the supervisor is about to wake anyway.
            let _ = shared.wake.try_send(());
        });
    }

    /// Retires a generation that never served.
    pub(crate) fn discard(self: &Arc<Self>, state: &mut State, deployment: Arc<Deployment>) {
        self.retire(state, deployment, Duration::ZERO, false);
    }

    pub(crate) fn undeploy(self: &Arc<Self>, state: &mut State, name: &str) {
        self.abandon_attempt(state, name);
        self.conclude(state, name, Err(format!("{name} was removed")));
        self.host.unroute(&context_path(name));
        if let Some(old) = state.apps.remove(name).and_then(|app| app.serving) {
            self.retire(state, old, self.settings.undeploy_grace, false);
        }
        tracing::info!("undeployed {name}");
    }

    pub(crate) fn stop_all(self: &Arc<Self>) {
        let mut state = self.state.lock();
        for old in state.apps.values_mut().filter_map(|app| app.serving.take()).collect::<Vec<_>>() {
            self.host.unroute(&context_path(&old.version.source.name));
            self.retire(&mut state, old, Duration::ZERO, true);
        }
        self.stopped.wait_while(&mut state, |state| !state.retiring.is_empty());
    }

    pub(crate) fn collect_if_due(&self) {
        let mut state = self.state.lock();
        if state.collections.due.take_if(|due| *due <= Instant::now()).is_none() {
            return;
        }
        let is_stopped = |id: &u64| !state.retiring.iter().any(|it| it.generation.loader_id() == *id);
        let stopped: Vec<u64> =
            state.owners.iter().filter(|(id, it)| it.retired && is_stopped(id)).map(|it| *it.0).collect();
        state.collections.done += 1;
        // An attempt may still need cached jars that it has not reached yet.
        let may_sweep = state.apps.values().all(|app| app.attempt.is_none());
        drop(state);

        let remaining = self.host.collect();
        if may_sweep && let Err(error) = self.reader.sweep() {
            tracing::warn!("cannot clean the cache of jars: {error}");
        }
        let (held, freed): (Vec<u64>, Vec<u64>) = stopped.into_iter().partition(|id| remaining.contains(id));
        let mut state = self.state.lock();
        state.owners.retain(|id, _| !freed.contains(id));
        match COLLECTION_PAUSES.get(state.collections.done) {
            Some(pause) if !held.is_empty() => drop(state.collections.due.get_or_insert(Instant::now() + *pause)),
            Some(_) => {}
            None => held.iter().filter_map(|id| state.owners.get(id)).for_each(|owner| {
                tracing::warn!(
                    "generation {} of {} has stopped, but something still holds it",
                    owner.generation,
                    owner.app
                );
            }),
        }
    }
}
