//! A flag that one thread sleeps on, in the kernel or with its [`Scheduler`].

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::Thread;

const CLEAR: u32 = 0;
const SET: u32 = 1;
const SLEEPING: u32 = 2;
const SCHEDULED: u32 = 3;

/// Lets the embedding program take over one thread's waits, and continue it on another kernel thread afterwards. The thread
/// must keep its stack and its thread-local storage.
pub trait Scheduler: Send + Sync {
    /// Whether it takes the waits at present. If not, the thread is on its own kernel thread.
    fn is_active(&self) -> bool;

    /// Waits for [`Scheduler::wake`], the deadline, or something to read on `input`. It may also return early.
    fn wait(&self, deadline: Option<Instant>, input: Option<BorrowedFd>);

    /// Ends the present or the next wait. This alone is called by other threads.
    fn wake(&self);

    /// Returns on the thread's own kernel thread, and is then no longer active.
    fn go_home(&self);
}

#[derive(Default)]
pub(super) struct Event(AtomicU32);

impl Event {
    /// Clears the flag, and tells whether it was set.
    pub fn take(&self) -> bool {
        self.0.swap(CLEAR, SeqCst) == SET
    }

    fn sleep(&self, timeout: Option<Duration>) {
        let time = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs().min(i32::MAX as u64) as i64,
            tv_nsec: timeout.subsec_nanos().into(),
        });
        let time = time.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: both addresses are live during the call.
        unsafe {
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, SLEEPING, time)
        };
    }
}

impl Thread {
    /// Whether its waits are its scheduler's at present.
    #[inline]
    pub fn is_scheduled(&self) -> bool {
        self.active_scheduler().is_some()
    }

    /// Comes before whatever may block in the kernel, or asks the kernel about the calling thread.
    #[inline]
    pub fn go_home(&self) {
        if let Some(scheduler) = self.active_scheduler() {
            scheduler.go_home();
        }
    }

    #[inline]
    fn active_scheduler(&self) -> Option<&dyn Scheduler> {
        self.scheduler.get().map(|scheduler| &**scheduler).filter(|scheduler| scheduler.is_active())
    }

    /// Sets one of this thread's events. Any thread may call this.
    pub(super) fn set(&self, event: &Event) {
        match (event.0.swap(SET, SeqCst), self.scheduler.get()) {
            // SAFETY: the address is that of a live word.
            (SLEEPING, _) => unsafe {
                libc::syscall(libc::SYS_futex, event.0.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1);
            },
            (SCHEDULED, Some(scheduler)) => scheduler.wake(),
            _ => {}
        }
    }

    /// Waits outside the VM until one of this thread's events is set, and clears it. It may also return early. Only a scheduler
    /// minds `input`.
    pub(super) fn wait_for(&self, event: &Event, timeout: Option<Duration>, input: Option<BorrowedFd>) {
        let scheduler = self.active_scheduler();
        let waiting = if scheduler.is_some() { SCHEDULED } else { SLEEPING };
        if event.0.compare_exchange(CLEAR, waiting, SeqCst, SeqCst).is_ok() {
            self.outside(|| match scheduler {
                Some(scheduler) => {
                    scheduler.wait(timeout.and_then(|timeout| Instant::now().checked_add(timeout)), input)
                }
                None => event.sleep(timeout),
            });
        }
        event.take();
    }
}
