//! Sees to it that stopped generations are freed: collects, cuts what may be cut, and reports what still holds one.
//!
//! This has a thread of its own, since a cut calls into shared Java code, which may block.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::host::{Generation, Hold};
use crate::state::{Leak, Shared, State};

/// The pauses before each look at a stopped generation. The first lets a burst of redeploys share one collection.
/// Later ones catch what a cleaner or an ending thread held for a little longer.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(15)];

/// While a generation stays held, memory is watched this often, since the holds are cut when it gets short.
const MEMORY_POLL: Duration = Duration::from_millis(500);

const STOP_PATIENCE: Duration = Duration::from_secs(5);

const FIRST_SWEEP: Duration = Duration::from_secs(30);

const LEAKS_KEPT: usize = 200;

/// A generation from its stop until it is freed.
pub(crate) struct Remains {
    generation: Arc<dyn Generation>,
    looks: usize,
    next_look: Option<Instant>,
}

impl Remains {
    pub fn new(generation: Arc<dyn Generation>) -> Remains {
        Remains { generation, looks: 0, next_look: Some(Instant::now() + PAUSES[0]) }
    }
}

pub(crate) fn run(shared: &Arc<Shared>) {
    let has_no_work = |state: &mut State| state.remains.is_empty() && !state.frozen;
    // Apps may have changed while the server was stopped.
    loop {
        let has_work = !shared.stopped.wait_while_for(&mut shared.state.lock(), has_no_work, FIRST_SWEEP).timed_out();
        if has_work || shared.sweep_caches() {
            break;
        }
    }
    let mut next_rescue = Instant::now();
    loop {
        let mut state = shared.state.lock();
        shared.stopped.wait_while(&mut state, has_no_work);
        if state.frozen {
            return;
        }
        let due = state.remains.iter().filter_map(|remains| remains.next_look).min();
        drop(state);
        std::thread::sleep(due.map_or(MEMORY_POLL, |due| MEMORY_POLL.min(due - Instant::now().min(due))));
        let began = Instant::now();
        if began >= next_rescue && shared.host.is_memory_short() {
            shared.unload(true, None);
            // What cannot be cut must not keep the apps paused.
            next_rescue = Instant::now() + began.elapsed() * 10;
        }
        if due.is_some_and(|due| due <= Instant::now()) {
            shared.unload(false, None);
        }
    }
}

impl Shared {
    /// For someone who will look at the loaders next: waits out what holds a retired generation only for a moment.
    pub(crate) fn unload_now(&self) {
        let any_idle = |state: &mut State| state.retiring.iter().any(|it| it.generation.usage().in_flight == 0);
        self.stopped.wait_while_for(&mut self.state.lock(), |state| !state.retiring.is_empty(), PAUSES[0]);
        self.stopped.wait_while_for(&mut self.state.lock(), any_idle, STOP_PATIENCE);
        self.unload_patiently(|_| true, None);
    }

    /// Frees the stopped generations of an app, and so what they have not released.
    pub(crate) fn unload_app(&self, name: &str, force: bool) {
        if self.state.lock().owners.values().any(|(owner, _)| owner.app == name) {
            self.unload_patiently(|app| app == name, force.then_some(name));
        }
    }

    fn unload_patiently(&self, is_awaited: impl Fn(&str) -> bool, forced_app: Option<&str>) {
        for pause in [0, 50, 200, 750] {
            std::thread::sleep(Duration::from_millis(pause));
            self.unload(true, forced_app);
            // With no path to show, it is held by the VM itself: by a compilation, a finalizer or an ending thread.
            let state = self.state.lock();
            let is_explained = |id| state.leaks.iter().any(|leak| leak.loader_id == id && leak.is_held);
            let hopeful = state.remains.iter().filter(|remains| remains.next_look.is_some());
            let mut unexplained = hopeful.map(|remains| remains.generation.loader_id()).filter(|id| !is_explained(*id));
            if !unexplained.any(|id| state.app_of(id).is_some_and(&is_awaited)) {
                break;
            }
        }
    }

    /// Collects, and looks at what holds the stopped generations: all of them, or those that are not given up on.
    fn unload(&self, all: bool, forced_app: Option<&str>) {
        let _turn = self.unloading.lock();
        let mut suspects = Vec::new();
        for remains in self.state.lock().remains.iter_mut().filter(|remains| all || remains.next_look.is_some()) {
            if !all {
                remains.looks += 1;
                remains.next_look = PAUSES.get(remains.looks).map(|pause| Instant::now() + *pause);
            }
            suspects.push(remains.generation.clone());
        }
        self.host.collect();
        let mut has_cured = false;
        for generation in suspects.iter().filter(|generation| !generation.is_unloaded()) {
            let force = forced_app.is_some() && self.state.lock().app_of(generation.loader_id()) == forced_app;
            let holds = generation.sweep(force);
            has_cured |= holds.iter().any(|hold| hold.cure.is_some());
            self.state.lock().note_holds(generation.loader_id(), holds);
        }
        if has_cured {
            self.host.collect();
        }

        let mut state = self.state.lock();
        for freed in state.remains.extract_if(.., |remains| remains.generation.is_unloaded()).collect::<Vec<_>>() {
            let loader_id = freed.generation.loader_id();
            state.owners.remove(&loader_id);
            state.leaks.iter_mut().filter(|leak| leak.loader_id == loader_id).for_each(|leak| leak.is_held = false);
        }
        drop(state);
        self.sweep_caches();
    }

    /// False if it is too early: an attempt may still need cached jars that it has not reached yet.
    fn sweep_caches(&self) -> bool {
        let may_sweep = self.state.lock().apps.values().all(|app| app.attempt.is_none());
        if may_sweep && let Err(error) = self.reader.sweep().and_then(|()| self.host.sweep_caches()) {
            tracing::warn!("cannot clean the cache of jars: {error}");
        }
        may_sweep
    }
}

impl State {
    fn app_of(&self, loader_id: u64) -> Option<&str> {
        self.owners.get(&loader_id).map(|(owner, _)| owner.app.as_str())
    }

    fn note_holds(&mut self, loader_id: u64, holds: Vec<Hold>) {
        let Some(owner) = self.owners.get(&loader_id).map(|(owner, _)| owner.clone()) else { return };
        for Hold { path, cure } in holds {
            let known = self.leaks.iter().position(|leak| leak.loader_id == loader_id && leak.path == path);
            if known.and_then(|known| self.leaks.remove(known)).is_none_or(|known| known.cure != cure) {
                let (app, number, steps) = (&owner.app, owner.generation, path.join(" -> "));
                match cure {
                    Some(cure) => tracing::info!(app, "generation {number} was held by {steps}; {cure}"),
                    None => tracing::warn!(app, "generation {number} has stopped, but is still held by {steps}"),
                }
            }
            let (app, generation) = (owner.app.clone(), owner.generation);
            self.leaks.push_back(Leak { app, generation, loader_id, path, cure, is_held: cure.is_none() });
        }
        while self.leaks.len() > LEAKS_KEPT {
            self.leaks.remove(self.leaks.iter().position(|leak| !leak.is_held).unwrap_or(0));
        }
    }
}
