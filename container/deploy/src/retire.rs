//! The end of a generation: it drains and stops.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::source::context_path;
use crate::state::{Deployment, Shared, State};
use crate::unload::Remains;

impl State {
    pub fn is_retiring(&self, name: &str) -> bool {
        self.retiring.iter().any(|deployment| deployment.version.source.name == name)
    }
}

impl Shared {
    /// Retires a generation that routing has left.
    pub(crate) fn retire(self: &Arc<Self>, state: &mut State, old: Arc<Deployment>, grace: Duration) {
        state.owners.entry(old.generation.loader_id()).and_modify(|(owner, _)| owner.retired = true);
        state.retiring.push(old.clone());
        self.spawn("retire", move |shared| {
            let _span =
                tracing::error_span!("retire", app = old.version.source.name, generation = old.number).entered();
            if !grace.is_zero() && !old.generation.drain(grace) {
                tracing::warn!("ending the requests that are still in flight after {grace:?}");
            }
            old.generation.stop();
            if let Err(error) = old.version.files.save_class_path() {
                tracing::error!("what the app has written to its class path cannot be kept: {error}");
            }
            let mut state = shared.state.lock();
            if state.note_late_hazard(&old).is_some() {
                shared.wake.request_scan();
            }
            state.retiring.retain(|other| !Arc::ptr_eq(other, &old));
            state.remains.push(Remains::new(old.generation.clone()));
            drop(state);
            // Deletes the generation's files, which takes too long for the lock.
            drop(old);
            shared.stopped.notify_all();
        });
    }

    /// Retires a generation that never served.
    pub(crate) fn discard(self: &Arc<Self>, state: &mut State, deployment: Arc<Deployment>) {
        self.retire(state, deployment, Duration::ZERO);
    }

    pub(crate) fn undeploy(self: &Arc<Self>, state: &mut State, name: &str) {
        // A first upload that has failed must leave saved sessions for the next.
        if state.apps.get(name).is_some_and(|app| app.has_settled) {
            self.host.end_sessions(name);
        }
        self.abandon_attempt(state, name);
        self.conclude(state, name, Err(format!("{name} was removed")));
        self.host.unroute(&context_path(name));
        if let Some(old) = state.apps.remove(name).and_then(|app| app.serving) {
            self.retire(state, old, self.settings.undeploy_grace);
        }
        tracing::info!(app = name, "undeployed");
    }

    pub(crate) fn stop_all(self: &Arc<Self>, grace: Duration) {
        let mut state = self.state.lock();
        for old in state.apps.values_mut().filter_map(|app| app.serving.take()).collect::<Vec<_>>() {
            self.host.refuse(&context_path(&old.version.source.name));
            self.retire(&mut state, old, grace);
        }
        state.retiring.iter().for_each(|old| old.generation.hurry());
        self.stopped.wait_while(&mut state, |state| !state.retiring.is_empty());
    }

    /// Stops the generations that have tried to end the process.
    pub(crate) fn stop_exited(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let apps = state.apps.iter_mut();
        let exited = apps.filter_map(|(name, app)| {
            let old = app.serving.take_if(|it| it.has_exited.load(Ordering::Acquire))?;
            let error = format!("generation {} called System.exit or Runtime.halt, and was stopped", old.number);
            tracing::error!(app = name, "{error}");
            (app.error, app.has_exited) = (Some(error), true);
            match app.attempt {
                Some(_) => self.host.hold(&context_path(name)),
                None => self.host.refuse(&context_path(name)),
            }
            Some(old)
        });
        for old in exited.collect::<Vec<_>>() {
            self.retire(&mut state, old, self.settings.undeploy_grace);
        }
    }
}
