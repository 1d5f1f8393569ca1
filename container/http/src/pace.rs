//! Tells quick kinds of request, which may run on a borrowed event loop, from those that wait or compute for long.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A job that takes less is quick, whatever it did.
pub const BRIEF: Duration = Duration::from_micros(100);
/// A job that never waited is quick up to this much work.
const MOST_WORK: Duration = Duration::from_micros(400);
const STALLED: Duration = Duration::from_millis(1);

/// A kind counts as quick up to this score. A slow job adds as much and a quick one takes one off, so a single slow job among
/// many changes nothing.
const TOLERATED: u8 = 16;
const UNPROVEN: u8 = 2 * TOLERATED;
const AFTER_STALL: u8 = 100;

/// How slow the recent requests of one kind were.
pub struct Pace(AtomicU8);

impl Pace {
    pub const fn new() -> Pace {
        Pace(AtomicU8::new(UNPROVEN))
    }

    /// Quick until it proves otherwise.
    pub const fn trusted() -> Pace {
        Pace(AtomicU8::new(0))
    }

    /// Counts a job as quick without measuring it.
    #[inline]
    pub fn credit(&self) {
        let _ = self.0.fetch_update(Relaxed, Relaxed, |score| score.checked_sub(1));
    }

    /// Counts a job as slow without measuring it.
    pub fn blame(&self) {
        self.0.store(blamed(self.0.load(Relaxed)), Relaxed);
    }

    pub fn is_quick(&self) -> bool {
        self.0.load(Relaxed) <= TOLERATED
    }

    /// Runs a job, and returns when it ended.
    ///
    /// Only the kernel can tell waiting from being preempted. Asking costs two system calls, which kinds are spared while they
    /// are plainly quick or plainly slow.
    #[inline]
    pub fn measure(&self, began: Instant, job: impl FnOnce()) -> Instant {
        let before = (1..AFTER_STALL).contains(&self.0.load(Relaxed)).then(Usage::now);
        job();
        let (ended, old) = (Instant::now(), self.0.load(Relaxed));
        let elapsed = ended - began;
        let new = match before {
            _ if elapsed < BRIEF => old.saturating_sub(1),
            None if elapsed < STALLED => old.clamp(1, AFTER_STALL - 1),
            // It may have been preempted, or stopped by the collector. The next ones will tell.
            None => blamed(old),
            Some(before) => {
                let after = Usage::now();
                let (waited, worked) = (after.waits != before.waits, after.work.saturating_sub(before.work));
                match if waited { elapsed } else { worked } {
                    time if time >= STALLED => AFTER_STALL,
                    time if time >= MOST_WORK || waited => blamed(old),
                    _ => old.saturating_sub(1),
                }
            }
        };
        if new != old {
            self.0.store(new, Relaxed);
        }
        ended
    }
}

fn blamed(score: u8) -> u8 {
    (score + TOLERATED).min(AFTER_STALL)
}

/// What the current thread has used so far.
struct Usage {
    waits: i64,
    work: Duration,
}

impl Usage {
    #[expect(unsafe_code)]
    fn now() -> Usage {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: the pointer is to a whole `rusage`, which consists of integers and so is valid whether or not the call fills it.
        let usage = unsafe {
            libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
            usage.assume_init()
        };
        let micros = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec).unsigned_abs();
        Usage { waits: usage.ru_nvcsw, work: Duration::from_micros(micros(usage.ru_utime) + micros(usage.ru_stime)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_must_prove_quick_and_loses_that_by_waiting() {
        let pace = Pace::new();
        assert!(!pace.is_quick());
        assert!((0..100_000).any(|_| {
            pace.measure(Instant::now(), || {});
            pace.is_quick()
        }));
        pace.measure(Instant::now(), || std::thread::sleep(STALLED));
        assert!(!pace.is_quick());
    }
}
