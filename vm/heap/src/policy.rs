//! When to collect what, and how large the nursery is.
//!
//! The heap starts small and buys speed with memory only where collections prove costly: eden grows while minor
//! collections take too large a share of the time, and the old space gets more headroom while full ones do.

use std::time::{Duration, Instant};

use crate::heap::Config;
use crate::layout::{GB, KB, LARGE_OBJECT_BYTES, MAX_AGE, MB, OBJECT_ALIGNMENT};
use crate::minor::AgeTable;
use crate::spaces::Spaces;

pub struct Policy {
    pub stress: bool,
    pub max_eden_bytes: usize,
    min_eden_bytes: usize,
    /// The size that eden has when the limit leaves room for it.
    eden_bytes: usize,
    max_tenuring_age: u8,
    pub tenuring_age: u8,
    /// Decaying sums of the seconds spent in minor collections and in all.
    minor_seconds: f64,
    elapsed_seconds: f64,
    last_collection: Instant,
    last_full: Instant,
    initial_bytes: usize,
    /// The tenured bytes after the last full collection, and how many more call for the next.
    live_bytes: usize,
    headroom_bytes: usize,
    /// The free bytes after the last collection.
    free_bytes: usize,
    /// When the program was last seen allocating in earnest, and its total by then.
    last_busy: (Instant, usize),
    /// Varies the spacing and kind of collections under stress, the same way in every run.
    dice: fastrand::Rng,
}

const MIN_EDEN_BYTES: usize = 2 * MB;
const MIN_HEADROOM_BYTES: usize = 8 * MB;
/// A minor collection longer than this is worth some throughput to shorten.
const LONG_PAUSE: Duration = Duration::from_millis(5);
/// The share of the time that full collections may take before the old space gets more headroom.
const FULL_OVERHEAD: f64 = 0.03;
/// A program is idle when it has allocated less than `BUSY_BYTES` in `IDLE_TIME`.
const IDLE_TIME: Duration = Duration::from_secs(2);
const BUSY_BYTES: usize = MB;
/// A soft reference outlives its last use by this long for each free megabyte, as on HotSpot.
const SOFT_MILLISECONDS_PER_MB: i64 = 1000;

impl Policy {
    pub fn new(config: &Config) -> Policy {
        let initial_bytes = config.initial_bytes.unwrap_or(0);
        let (min_eden_bytes, max_eden_bytes) = match config.young_bytes {
            // The rest is for the survivor spaces.
            Some(young) => [(young.min(config.max_bytes) / 3 * 2).clamp(64 * KB, 3 * GB / 2); 2].into(),
            None => {
                let max = (config.max_bytes / 3).min(GB / 2);
                (MIN_EDEN_BYTES.max(initial_bytes / 4).min(max), max)
            }
        };
        let now = Instant::now();
        let max_tenuring_age = config.tenuring_threshold.min(MAX_AGE);
        Policy {
            stress: config.stress,
            max_eden_bytes,
            min_eden_bytes,
            eden_bytes: min_eden_bytes,
            max_tenuring_age,
            tenuring_age: max_tenuring_age,
            minor_seconds: 0.0,
            elapsed_seconds: 0.0,
            last_collection: now,
            last_full: now,
            initial_bytes,
            live_bytes: 0,
            headroom_bytes: MIN_HEADROOM_BYTES,
            free_bytes: config.max_bytes,
            last_busy: (now, 0),
            dice: fastrand::Rng::with_seed(0),
        }
    }

    /// The tenured bytes at which a minor collection gives way to a full one.
    pub fn tenured_limit(&self, spaces: &Spaces) -> usize {
        let wanted = (self.live_bytes + self.headroom_bytes.max(self.eden_bytes)).max(self.initial_bytes);
        // Beyond this, eden would be squeezed to a fraction of what a full collection could give it.
        wanted.min(self.live_bytes + spaces.max_bytes.saturating_sub(self.live_bytes) / 8 * 7)
    }

    pub fn prefers_full(&mut self, spaces: &Spaces) -> bool {
        spaces.tenured_bytes() > self.tenured_limit(spaces) || self.stress && self.dice.u8(..8) == 0
    }

    /// Soft references last used before this time are cleared.
    pub fn soft_deadline(&self, clock: i64) -> i64 {
        clock.saturating_sub((self.free_bytes / MB) as i64 * SOFT_MILLISECONDS_PER_MB)
    }

    /// How much garbage a compaction may leave in dense regions.
    pub fn max_filler_bytes(&self, spaces: &Spaces) -> usize {
        if self.stress { 0 } else { spaces.free_bytes() / 8 }
    }

    pub fn tlab_bytes(&self, spaces: &Spaces) -> usize {
        // Small enough for many threads to share eden, and to be in the cache still after zeroing.
        (spaces.young.eden.capacity / 128).clamp(if self.stress { KB } else { 4 * KB }, 64 * KB)
    }

    pub fn after_minor(&mut self, pause: Duration, ages: &AgeTable, survivor_capacity: usize) {
        // Promote from the age at which the survivors fill half of their space.
        let mut bytes = 0;
        let crowded = ages.iter().position(|at_age| {
            bytes += at_age;
            bytes > survivor_capacity / 2
        });
        self.tenuring_age = crowded.map_or(MAX_AGE, |age| age as u8).min(self.max_tenuring_age);

        let elapsed = std::mem::replace(&mut self.last_collection, Instant::now()).elapsed();
        self.resize_eden(pause, elapsed);
    }

    fn resize_eden(&mut self, pause: Duration, elapsed: Duration) {
        self.minor_seconds = self.minor_seconds * 0.7 + pause.as_secs_f64();
        self.elapsed_seconds = self.elapsed_seconds * 0.7 + elapsed.as_secs_f64();
        let overhead = self.minor_seconds / self.elapsed_seconds;
        let eden_bytes = if overhead > tolerated_overhead(self.eden_bytes, pause) {
            self.eden_bytes * 2
        } else if overhead < tolerated_overhead(self.eden_bytes / 2, pause) / 3.0 {
            self.eden_bytes / 4 * 3
        } else {
            return;
        };
        let eden_bytes = eden_bytes.clamp(self.min_eden_bytes, self.max_eden_bytes);
        // Restate the history as if eden had had its new size, so that one cause is not answered twice.
        self.elapsed_seconds *= eden_bytes as f64 / self.eden_bytes as f64;
        self.eden_bytes = eden_bytes;
    }

    /// `forced` tells a collection that the heap needed from one that was asked for.
    pub fn after_full(&mut self, pause: Duration, spaces: &Spaces, forced: bool) {
        let costly = forced && pause.as_secs_f64() > self.last_full.elapsed().as_secs_f64() * FULL_OVERHEAD;
        self.live_bytes = spaces.tenured_bytes();
        self.headroom_bytes = match costly {
            true => (2 * self.live_bytes).max(4 * MIN_HEADROOM_BYTES),
            false => (self.live_bytes / 2).max(MIN_HEADROOM_BYTES),
        };
        self.last_full = Instant::now();
        self.last_collection = self.last_full;
    }

    pub fn shrink_eden(&mut self) {
        (self.eden_bytes, self.minor_seconds, self.elapsed_seconds) = (self.min_eden_bytes, 0.0, 0.0);
    }

    /// Sets how much may be allocated before the next collection, with room for the object that caused this one.
    pub fn set_allowances(&mut self, spaces: &mut Spaces, pending_bytes: usize) {
        self.free_bytes = spaces.free_bytes();
        let (small, large) = if pending_bytes < LARGE_OBJECT_BYTES { (pending_bytes, 0) } else { (0, pending_bytes) };
        // The other half is for the copies that the next minor collection makes.
        let mut eden_bytes = self.eden_bytes.min(self.free_bytes.saturating_sub(large) / 2);
        spaces.young.set_capacity(eden_bytes);
        if self.stress {
            // Each collection checks the whole heap, so they thin out as it grows and as the program goes on.
            let spacing = (spaces.used_bytes() / 256).max((spaces.allocated_bytes / 512).clamp(2 * KB, 256 * KB));
            eden_bytes = eden_bytes.min(self.dice.usize(spacing / 8..spacing * 2));
        }
        let small = small.next_multiple_of(OBJECT_ALIGNMENT);
        spaces.young.eden.capacity = if small > eden_bytes / 2 { eden_bytes + small } else { eden_bytes };
        spaces.large_allowance = large.saturating_add(if self.stress { 0 } else { eden_bytes.max(4 * MIN_EDEN_BYTES) });
    }

    pub fn wants_idle_collection(&mut self, spaces: &Spaces) -> bool {
        if spaces.allocated_bytes - self.last_busy.1 > BUSY_BYTES {
            self.last_busy = (Instant::now(), spaces.allocated_bytes);
        }
        let is_idle = self.last_busy.0.elapsed() > IDLE_TIME;
        let resident = spaces.young.resident_bytes() + spaces.old.used().len() + spaces.large.resident_bytes();
        let doubtful = resident.saturating_sub(self.live_bytes);
        is_idle && !self.stress && doubtful >= MIN_EDEN_BYTES.max(self.live_bytes / 8)
    }
}

/// The share of the time that minor collections may take before eden doubles. The more memory that costs, or the
/// longer the pauses already are, the more it takes.
fn tolerated_overhead(eden_bytes: usize, pause: Duration) -> f64 {
    match eden_bytes / MB {
        ..8 => 0.02,
        8..32 => 0.04,
        _ if pause > LONG_PAUSE => 0.12,
        _ => 0.06,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Eden's size in MB after 100 collections at an allocation rate, each with the same pause.
    fn settle(policy: &mut Policy, mb_per_second: f64, pause: Duration) -> usize {
        for _ in 0..100 {
            let filling = Duration::from_secs_f64((policy.eden_bytes / MB) as f64 / mb_per_second);
            policy.resize_eden(pause, filling + pause);
        }
        policy.eden_bytes / MB
    }

    #[test]
    fn eden_grows_with_overhead_and_shrinks_again() {
        let mut policy = Policy::new(&Config { max_bytes: 3 * GB, ..Config::default() });
        assert_eq!(settle(&mut policy, 100.0, Duration::from_micros(100)), 2);
        assert_eq!(settle(&mut policy, 2000.0, Duration::from_millis(1)), 32);
        assert_eq!(settle(&mut policy, 2000.0, Duration::from_millis(200)), 512);
        assert_eq!(settle(&mut policy, 10.0, Duration::from_micros(100)), 2);
    }

    #[test]
    fn a_given_nursery_size_is_kept() {
        let mut policy = Policy::new(&Config { max_bytes: GB, young_bytes: Some(30 * MB), ..Config::default() });
        assert_eq!(settle(&mut policy, 2000.0, Duration::from_millis(200)), 20);
        assert_eq!(settle(&mut policy, 1.0, Duration::from_micros(1)), 20);
    }
}
