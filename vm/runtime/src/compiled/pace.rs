//! Leaves the compiler a core while it is far behind.
//!
//! The kernel shares the cores among all busy threads alike. A server under load has many, and they are busy because
//! their code is still interpreted. So threads that are waiting for code share the other cores, by sleeping in turn.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::{Thread, vm};

/// A thread looks at the clocks only after this many reports of a queued method.
const REPORTS_A_TURN: u32 = 64;
/// A turn is charged no more than this, since the thread may have done other work since its last.
const LONGEST_TURN_NANOS: u64 = 2_000_000;
const LONGEST_SLEEP_NANOS: u64 = 20_000_000;

/// The time, since the VM's start, at which all turns so far are paid for.
static PAID_AT: AtomicU64 = AtomicU64::new(0);

/// Called by a thread that interprets a method which is in a long queue. It may reach a safepoint.
pub(super) fn give_way(thread: &Thread) {
    static HALF_CORES: LazyLock<u64> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| 2 * cores.get() as u64 - 2).max(1));
    thread_local! {
        static REPORTS: Cell<u32> = const { Cell::new(0) };
        static CHARGED_NANOS: Cell<u64> = const { Cell::new(0) };
    }
    REPORTS.set(REPORTS.get().wrapping_add(1));
    if !REPORTS.get().is_multiple_of(REPORTS_A_TURN) {
        return;
    }
    let Some(spent) = thread.cpu_nanos() else { return };
    let turn = spent.saturating_sub(CHARGED_NANOS.replace(spent)).min(LONGEST_TURN_NANOS);
    let now = vm().started.elapsed().as_nanos() as u64;
    let charge = |paid_at: u64| after_turn(paid_at, now, turn, *HALF_CORES);
    let paid_at = charge(PAID_AT.update(Relaxed, Relaxed, charge));
    if paid_at > now + LONGEST_TURN_NANOS {
        thread.outside(|| std::thread::sleep(Duration::from_nanos(paid_at - now)));
    }
}

fn after_turn(paid_at: u64, now: u64, turn: u64, half_cores: u64) -> u64 {
    (paid_at.max(now.saturating_sub(turn)) + 2 * turn / half_cores).min(now + LONGEST_SLEEP_NANOS)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How far ahead of the clock the charges are after threads have each run for ten milliseconds at once.
    fn debt(threads: u64, half_cores: u64) -> u64 {
        const TURN: u64 = 1_000_000;
        let turns = (1..=10).flat_map(|step| (0..threads).map(move |_| step * TURN));
        turns.fold(0, |paid_at, now| after_turn(paid_at, now, TURN, half_cores)).saturating_sub(10 * TURN)
    }

    #[test]
    fn only_threads_beyond_the_spare_cores_sleep_and_not_for_long() {
        assert_eq!([debt(1, 2), debt(2, 2), debt(1000, 2)], [0, 10_000_000, LONGEST_SLEEP_NANOS]);
        assert_eq!([debt(4, 8), debt(5, 8)], [0, 2_500_000]);
    }
}
