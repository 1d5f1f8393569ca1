//! What is remembered about a method between its compilations.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Reason;
use crate::{Method, Obj, Root};

/// Counts the compilations that have begun.
pub(super) static COMPILATIONS: AtomicU32 = AtomicU32::new(0);

pub fn compilations() -> u64 {
    COMPILATIONS.load(Relaxed).into()
}

/// What is kept for a method once it is hot, or the compiler has considered inlining it.
#[derive(Default)]
pub struct MethodState {
    /// The entry points into its loops, by bytecode index.
    pub(super) loop_entries: Mutex<FxHashMap<u16, usize>>,
    failures: Mutex<Vec<Failure>>,
    /// Arena memory is never given back, so each compilation reuses what earlier ones took.
    roots: Mutex<Vec<Root>>,
    pub(super) spare_flag: Mutex<Option<&'static AtomicU32>>,
    pub(super) is_queued: AtomicBool,
    is_refused: AtomicBool,
    pub(super) compilations: AtomicU32,
    /// How often its loops have asked for compiled code since the last compilation.
    pub(super) loop_requests: AtomicU32,
    pub(super) source_bytes: AtomicU32,
    /// The first version in the store that it has not had.
    pub(super) next_version: AtomicU8,
    /// How many times it had been reported when it last looked into the store.
    pub(super) looked_at: AtomicU32,
}

struct Failure {
    bci: u16,
    reason: Reason,
    /// Only code that was compiled with the failure known counts again.
    times: u8,
    known_since: u32,
}

impl MethodState {
    pub fn may_speculate(&self, bci: u16, reason: Reason) -> bool {
        // The interpreter adds a new path or class to the profile, which is then worth trusting once more.
        let allowed = if matches!(reason, Reason::Unreached | Reason::Receiver) { 1 } else { 0 };
        !self
            .failures
            .lock()
            .iter()
            .any(|failure| (failure.bci, failure.reason) == (bci, reason) && failure.times > allowed)
    }

    /// Notes a failure in the code of the given compilation.
    pub(crate) fn record(&self, bci: u16, reason: Reason, compilation: u32) {
        let (mut failures, known_since) = (self.failures.lock(), COMPILATIONS.load(Relaxed));
        match failures.iter_mut().find(|failure| (failure.bci, failure.reason) == (bci, reason)) {
            Some(failure) if compilation > failure.known_since => {
                *failure = Failure { times: failure.times.saturating_add(1), known_since, ..*failure };
            }
            Some(_) => {}
            None => failures.push(Failure { bci, reason, times: 1, known_since }),
        }
    }

    /// Whether the method can be neither compiled nor inlined.
    pub fn is_refused(&self) -> bool {
        self.is_refused.load(Relaxed)
    }

    pub fn refuse(&self) {
        self.is_refused.store(true, Relaxed);
    }

    /// The bytecode that went into its latest code, inlined methods included.
    pub fn source_bytes(&self) -> usize {
        self.source_bytes.load(Relaxed) as usize
    }
}

impl Method {
    /// A slot from which this method's code can read an object that its class keeps alive anyway.
    pub fn constant_root(&'static self, object: &Obj) -> Root {
        let mut roots = self.history().roots.lock();
        let known = roots.iter().copied().find(|root| root.get().is_some_and(|held| held.is(object)));
        known.unwrap_or_else(|| *roots.push_mut(self.class.storage.new_root(Some(object))))
    }

    /// A cleared word for [`Compiled::invalid`](super::Compiled::invalid).
    pub fn invalidation_flag(&'static self) -> &'static AtomicU32 {
        let spare = self.history().spare_flag.lock().take();
        spare.inspect(|flag| flag.store(0, Relaxed)).unwrap_or_else(|| self.class.storage.place(AtomicU32::new(0)))
    }

    /// Takes back a word that no code reads.
    pub fn spare_invalidation_flag(&'static self, flag: &'static AtomicU32) {
        *self.history().spare_flag.lock() = Some(flag);
    }
}
