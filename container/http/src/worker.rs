//! One thread of a [`Pool`], and how its job waits.
//!
//! A job that came in a rush waits in its event loop's [`Lobby`], and goes on as a [guest](crate::guest) of the thread that has
//! borrowed that loop. So it takes no switch by the kernel, neither to wait nor to wake.

use std::cell::OnceCell;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Instant;

use parking_lot::Mutex;

use crate::guest::{self, Claim, Guest};
use crate::lobby::Lobby;
use crate::pool::{Call, Pool, Step};

pub struct Worker {
    thread: Thread,
    guest: Arc<Guest>,
    /// Why it was taken off the pool's idle list. Changed under the pool's lock.
    pub(crate) call: Mutex<Option<Call>>,
    stay: Mutex<Option<Stay>>,
    has_stay: AtomicBool,
}

/// The lobby that a job waits in.
pub(crate) struct Stay {
    pub lobby: Arc<Lobby>,
    pub pool: Pool,
    pub kind: u8,
}

thread_local! {
    static CURRENT: OnceCell<Arc<Worker>> = const { OnceCell::new() };
}

impl Worker {
    /// Makes the calling thread one.
    pub(crate) fn enlist() -> Arc<Worker> {
        let (call, stay, has_stay) = Default::default();
        let worker = Worker { thread: thread::current(), guest: Guest::current(), call, stay, has_stay };
        CURRENT.with(|current| current.get_or_init(|| Arc::new(worker)).clone())
    }

    pub(crate) fn with_current(action: impl FnOnce(&Worker)) {
        CURRENT.with(|current| current.get().map(|worker| action(worker)));
    }

    /// Whether its job should wait through [`Worker::wait`]. While that is so, the kernel may take it for another thread.
    #[inline]
    pub fn waits_in_lobby(&self) -> bool {
        self.has_stay.load(Relaxed)
    }

    /// Waits for [`Worker::wake`], the deadline, or something to read on `input`. It may also return early. Only the thread itself
    /// may call this.
    pub fn wait(self: &Arc<Self>, deadline: Option<Instant>, input: Option<BorrowedFd>) {
        let lobby = self.stay.lock().as_ref().map(|stay| stay.lobby.clone());
        if lobby.is_some_and(|lobby| !lobby.wait(self, deadline, input)) {
            // Without a host, each further wait would only take longer by a turn of the loop.
            self.set_stay(None);
            guest::go_home();
        }
    }

    /// Ends its present or next wait. Any thread may call this.
    pub fn wake(&self) {
        let Some(claim) = self.guest.claim() else { return };
        let stay = self.stay.lock().as_ref().map(|stay| (stay.lobby.clone(), stay.pool.clone(), stay.kind));
        if let Some((lobby, pool, kind)) = stay {
            lobby.post(pool, Step::Resume(claim, kind));
        }
    }

    /// Runs the rest of its job on its own kernel thread, where it may block. Only the thread itself may call this.
    pub fn go_home(&self) {
        if let Some(stay) = self.set_stay(None) {
            stay.pool.note_gone_home(stay.kind);
            guest::go_home();
        }
    }

    /// Ends its wait as [`Worker::wake`] does, but leaves it to the caller to continue it.
    pub(crate) fn claim(&self) -> Option<(Pool, Step)> {
        let claim = self.guest.claim()?;
        self.stay.lock().as_ref().map(|stay| (stay.pool.clone(), Step::Resume(claim, stay.kind)))
    }

    pub(crate) fn set_stay(&self, stay: Option<Stay>) -> Option<Stay> {
        self.has_stay.store(stay.is_some(), Relaxed);
        std::mem::replace(&mut self.stay.lock(), stay)
    }

    /// Waits for [`Worker::rouse`], or until about the deadline. A guest stays one, ready for its next job.
    pub(crate) fn idle(&self, deadline: Instant) {
        match guest::is_away() {
            true => guest::idle(),
            false => thread::park_timeout(deadline.duration_since(Instant::now())),
        }
    }

    pub(crate) fn rouse(&self) -> Option<Claim> {
        self.guest.claim().or_else(|| {
            self.thread.unpark();
            None
        })
    }
}
