//! Runs Java tasks later. One thread serves all generations, and never enters the VM.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use serval_vm::Object;

use crate::Generation;

/// A timer's number is its deadline, in microseconds after this.
static EPOCH: LazyLock<Instant> = LazyLock::new(|| {
    if let Err(error) = std::thread::Builder::new().name("timers".into()).spawn(run) {
        tracing::error!("cannot start the timer thread, so nothing will time out: {error}");
    }
    Instant::now()
});

static TIMERS: Mutex<BTreeMap<i64, (Arc<Generation>, Object)>> = Mutex::new(BTreeMap::new());
static EARLIER: Condvar = Condvar::new();

fn now() -> i64 {
    EPOCH.elapsed().as_micros() as i64
}

pub fn schedule(generation: Arc<Generation>, task: Object, delay_millis: i64) -> i64 {
    let mut deadline = now() + 1 + delay_millis.clamp(0, 1 << 42) * 1000;
    let mut timers = TIMERS.lock();
    while timers.contains_key(&deadline) {
        deadline += 1;
    }
    if timers.first_key_value().is_none_or(|(&first, _)| deadline < first) {
        EARLIER.notify_one();
    }
    // Under the lock, so that no timer is set after `cancel_all_of`.
    if !generation.has_ended() {
        timers.insert(deadline, (generation, task));
    }
    deadline
}

pub fn cancel(timer: i64) {
    let cancelled = TIMERS.lock().remove(&timer);
    drop(cancelled);
}

pub fn cancel_all_of(generation: &Generation) {
    let cancelled: Vec<_> = TIMERS.lock().extract_if(.., |_, (owner, _)| std::ptr::eq(&**owner, generation)).collect();
    drop(cancelled);
}

fn run() {
    let mut timers = TIMERS.lock();
    loop {
        match timers.first_entry().map(|first| (*first.key() - now(), first)) {
            None => EARLIER.wait(&mut timers),
            Some((..=0, due)) => {
                let (generation, task) = due.remove();
                MutexGuard::unlocked(&mut timers, move || generation.execute(task));
            }
            Some((left, _)) => _ = EARLIER.wait_for(&mut timers, Duration::from_micros(left.unsigned_abs())),
        }
    }
}
