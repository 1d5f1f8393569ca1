//! What past collections did, for monitoring tools.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serval_heap::{CollectionKind, SpaceUsage, Usage};

use crate::{compiled, vm};

const KEPT_PAUSES: usize = 256;

pub struct History {
    pub last_minor: Option<Record>,
    pub last_full: Option<Record>,
    /// The most that each of the [spaces](Reading::spaces) held when a collection began or ended.
    pub peaks: [SpaceUsage; 5],
    pub reclaimed_bytes: u64,
    /// The latest last.
    pub pauses: VecDeque<Pause>,
    subscribers: Vec<SyncSender<Record>>,
}

#[derive(Clone)]
pub struct Record {
    pub kind: CollectionKind,
    pub cause: String,
    pub began: Instant,
    pub ended: Instant,
    pub before: Reading,
    pub after: Reading,
}

/// A time for which all Java threads were stopped.
#[derive(Clone, Debug)]
pub struct Pause {
    /// Counted from one.
    pub number: u64,
    pub kind: PauseKind,
    pub cause: String,
    pub ended: SystemTime,
    pub duration: Duration,
    /// The heap in use.
    pub before_bytes: usize,
    pub after_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum PauseKind {
    Minor,
    Full,
    /// A pass over the heap that frees nothing.
    Inspection,
}

pub static HISTORY: Mutex<History> = Mutex::new(History {
    last_minor: None,
    last_full: None,
    peaks: [SpaceUsage { used: 0, committed: 0, max: 0 }; 5],
    reclaimed_bytes: 0,
    pauses: VecDeque::new(),
    subscribers: Vec::new(),
});

/// The use of memory at one time.
#[derive(Clone, Copy)]
pub struct Reading {
    pub heap: Usage,
    /// Eden, the survivor space, the old generation, class metadata and compiled code.
    pub spaces: [SpaceUsage; 5],
}

impl Reading {
    pub fn now() -> Self {
        let (used, max) = (vm().classes.metadata_bytes(), vm().config.max_metadata_bytes);
        let (heap, metadata) =
            (vm().heap.usage(), SpaceUsage { used, committed: used, max: max.unwrap_or(usize::MAX) });
        Self { heap, spaces: [heap.eden, heap.survivor, heap.old, metadata, compiled::space::usage()] }
    }
}

/// A record of each collection from now on. A reader that falls far behind misses some.
pub fn subscribe() -> Receiver<Record> {
    let (sender, receiver) = sync_channel(256);
    HISTORY.lock().subscribers.push(sender);
    receiver
}

impl History {
    pub fn raise_peaks(&mut self, reading: &Reading) {
        for (peak, now) in self.peaks.iter_mut().zip(reading.spaces) {
            *peak = SpaceUsage { used: peak.used.max(now.used), committed: peak.committed.max(now.committed), ..now };
        }
    }

    fn add_pause(&mut self, kind: PauseKind, cause: &str, began: Instant, before_bytes: usize, after_bytes: usize) {
        let number = self.pauses.back().map_or(1, |last| last.number + 1);
        if self.pauses.len() == KEPT_PAUSES {
            self.pauses.pop_front();
        }
        let (cause, ended, duration) = (cause.into(), SystemTime::now(), began.elapsed());
        self.pauses.push_back(Pause { number, kind, cause, ended, duration, before_bytes, after_bytes });
    }
}

pub(crate) fn record_inspection(cause: &str, began: Instant) {
    let used = vm().heap.usage().used;
    HISTORY.lock().add_pause(PauseKind::Inspection, cause, began, used, used);
}

pub(super) fn record(kind: CollectionKind, cause: &str, began: Instant, before: Reading) {
    let record = Record { kind, cause: cause.into(), began, ended: Instant::now(), before, after: Reading::now() };
    let mut history = HISTORY.lock();
    history.raise_peaks(&record.before);
    history.raise_peaks(&record.after);
    history.reclaimed_bytes += record.before.heap.used.saturating_sub(record.after.heap.used) as u64;
    history.subscribers.iter().for_each(|subscriber| drop(subscriber.try_send(record.clone())));
    let pause = if kind == CollectionKind::Full { PauseKind::Full } else { PauseKind::Minor };
    history.add_pause(pause, cause, began, record.before.heap.used, record.after.heap.used);
    match kind {
        CollectionKind::Minor => history.last_minor = Some(record),
        CollectionKind::Full => history.last_full = Some(record),
    }
}
