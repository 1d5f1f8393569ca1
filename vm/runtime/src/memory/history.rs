//! What past collections did, for monitoring tools.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Instant;

use parking_lot::Mutex;
use serval_heap::{CollectionKind, SpaceUsage, Usage};

use crate::vm;

pub struct History {
    pub last_minor: Option<Record>,
    pub last_full: Option<Record>,
    /// The most that each of the [`spaces`] held when a collection began or ended.
    pub peaks: [SpaceUsage; 4],
    pub reclaimed_bytes: u64,
    subscribers: Vec<SyncSender<Record>>,
}

#[derive(Clone)]
pub struct Record {
    pub kind: CollectionKind,
    pub cause: String,
    pub began: Instant,
    pub ended: Instant,
    pub before: Usage,
    pub after: Usage,
}

pub static HISTORY: Mutex<History> = Mutex::new(History {
    last_minor: None,
    last_full: None,
    peaks: [SpaceUsage { used: 0, committed: 0, max: 0 }; 4],
    reclaimed_bytes: 0,
    subscribers: Vec::new(),
});

/// The heap's figures, with all the metadata that counts against its limit rather than only that in arenas.
pub fn usage() -> Usage {
    let (used, max) = (vm().classes.metadata_bytes.load(Relaxed), vm().config.heap.max_metadata_bytes);
    Usage { metadata: SpaceUsage { used, committed: used, max: max.unwrap_or(usize::MAX) }, ..vm().heap.usage() }
}

pub fn spaces(usage: &Usage) -> [SpaceUsage; 4] {
    [usage.eden, usage.survivor, usage.old, usage.metadata]
}

/// A record of each collection from now on. A reader that falls far behind misses some.
pub fn subscribe() -> Receiver<Record> {
    let (sender, receiver) = sync_channel(256);
    HISTORY.lock().subscribers.push(sender);
    receiver
}

impl History {
    pub fn raise_peaks(&mut self, usage: &Usage) {
        for (peak, now) in self.peaks.iter_mut().zip(spaces(usage)) {
            *peak = SpaceUsage { used: peak.used.max(now.used), committed: peak.committed.max(now.committed), ..now };
        }
    }
}

pub(super) fn record(kind: CollectionKind, cause: &str, began: Instant, before: Usage) {
    let record = Record { kind, cause: cause.into(), began, ended: Instant::now(), before, after: usage() };
    let mut history = HISTORY.lock();
    history.raise_peaks(&record.before);
    history.raise_peaks(&record.after);
    history.reclaimed_bytes += record.before.used.saturating_sub(record.after.used) as u64;
    history.subscribers.iter().for_each(|subscriber| drop(subscriber.try_send(record.clone())));
    match kind {
        CollectionKind::Minor => history.last_minor = Some(record),
        CollectionKind::Full => history.last_full = Some(record),
    }
}
