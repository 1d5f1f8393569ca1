//! Sleeping, parking and interrupts.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::tenant::Point;
use crate::{Result, Thread, exception, fields};

/// The values of `Thread.threadStatus`, which are made of JVMTI's state bits.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Status {
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x002,
}

/// Whether threads keep their [`WaitTimes`].
pub static TIMES_WAITS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default)]
pub struct WaitTimes {
    pub blocked: Duration,
    pub waited: Duration,
    current: Option<(Status, Instant)>,
}

impl WaitTimes {
    /// The totals with the wait that is in progress, as if it ended now.
    pub fn until_now(mut self) -> Self {
        if let Some((status, began)) = self.current.take() {
            *(if status == Status::Blocked { &mut self.blocked } else { &mut self.waited }) += began.elapsed();
        }
        self
    }
}

impl Thread {
    pub(super) fn set_status(&self, status: Status) {
        if let Some(object) = self.object() {
            fields::THREAD_STATUS.set(&object, status as i32);
        }
    }

    pub(super) fn with_status<T>(&self, status: Status, work: impl FnOnce() -> T) -> T {
        self.set_status(status);
        let is_timed = TIMES_WAITS.load(Relaxed);
        if is_timed {
            self.wait_times.lock().current = Some((status, Instant::now()));
        }
        let result = work();
        if is_timed {
            let mut times = self.wait_times.lock();
            *times = times.until_now();
        }
        self.set_status(Status::Runnable);
        result
    }

    pub(super) fn should_wake(&self) -> bool {
        self.has_posted_exception() || self.object().is_some_and(|object| fields::THREAD_INTERRUPTED.get(&object))
    }

    pub(super) fn must_stop_waiting(&self) -> bool {
        self.is_being_evicted() && !self.is_initializing_shared_class.get()
    }

    pub(super) fn throw_if_interrupted(&self, message: Option<&str>) -> Result<()> {
        let Some(object) = self.object().filter(|object| fields::THREAD_INTERRUPTED.get(object)) else { return Ok(()) };
        fields::THREAD_INTERRUPTED.set(&object, false);
        Err(match message {
            Some(message) => self.throw(exception::INTERRUPTED, message),
            None => self.throw_without_message(exception::INTERRUPTED),
        })
    }

    /// Waits once for the signal. Returns false, without waiting, if the deadline has passed.
    pub(super) fn await_signal(&self, deadline: Option<Instant>) -> bool {
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let has_time = timeout != Some(Duration::ZERO);
        if has_time {
            self.wait_for(&self.signal, timeout, None);
        }
        has_time
    }

    /// `Thread.sleep`.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let deadline = Instant::now().checked_add(duration);
        self.waited_count.fetch_add(1, Relaxed);
        self.with_status(Status::Sleeping, || {
            while !self.should_wake() && !self.must_stop_waiting() && self.await_signal(deadline) {}
        });
        self.poll()?;
        self.check_eviction(Point::Block)?;
        self.throw_if_interrupted(Some("sleep interrupted"))
    }

    /// `LockSupport.park`, which may return early.
    pub fn park(&self, timeout: Option<Duration>) -> Result<()> {
        self.check_eviction(Point::Park)?;
        let permit = &self.permit;
        if !permit.take() && !self.should_wake() && timeout != Some(Duration::ZERO) {
            self.waited_count.fetch_add(1, Relaxed);
            let status = if timeout.is_some() { Status::ParkedTimed } else { Status::Parked };
            self.with_status(status, || self.wait_for(permit, timeout, None));
        }
        self.poll()
    }

    /// `Thread.yield`. The threads that it gives way to may be waiting for the same kernel thread.
    pub fn give_way(&self) {
        match self.is_scheduled() {
            true => self.wait_for(&self.signal, Some(Duration::ZERO), None),
            false => self.outside(std::thread::yield_now),
        }
    }

    /// Waits until `input` can be read, or for [`Thread::signal`]. It may also return early. The thread must be
    /// [scheduled](Thread::is_scheduled).
    pub fn await_input(&self, input: BorrowedFd, timeout: Option<Duration>) {
        self.wait_for(&self.signal, timeout, Some(input));
    }

    /// Makes it look again at what it sleeps or waits for. Any thread may call this.
    pub fn signal(&self) {
        self.set(&self.signal);
    }

    /// Any thread may call this.
    pub fn unpark(&self) {
        self.set(&self.permit);
    }

    /// Ends a sleep, wait or park, once the interrupt flag is set. Any thread may call this.
    pub fn wake(&self) {
        self.signal();
        self.set(&self.permit);
    }
}
