//! A flag that one thread sleeps on.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

const CLEAR: u32 = 0;
const SET: u32 = 1;
const SLEEPING: u32 = 2;

#[derive(Default)]
pub(super) struct Event(AtomicU32);

impl Event {
    pub fn set(&self) {
        if self.0.swap(SET, SeqCst) == SLEEPING {
            // SAFETY: the address is that of a live word.
            unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
        }
    }

    /// Clears the flag, and tells whether it was set.
    pub fn take(&self) -> bool {
        self.0.swap(CLEAR, SeqCst) == SET
    }

    /// Sleeps until the flag is set, and clears it. It may also return early.
    pub fn wait(&self, timeout: Option<Duration>) {
        if self.0.compare_exchange(CLEAR, SLEEPING, SeqCst, SeqCst).is_ok() {
            let time = timeout.map(|timeout| libc::timespec {
                tv_sec: timeout.as_secs().min(i32::MAX as u64) as i64,
                tv_nsec: timeout.subsec_nanos().into(),
            });
            let time = time.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
            // SAFETY: both addresses are live during the call.
            unsafe {
                libc::syscall(
                    libc::SYS_futex,
                    self.0.as_ptr(),
                    libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
                    SLEEPING,
                    time,
                )
            };
        }
        self.take();
    }
}
