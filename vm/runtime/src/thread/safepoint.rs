//! Stopping the world.
//!
//! The stopper takes `WORLD` for writing, arms every thread's poll, and waits until none is inside the VM. A thread that
//! sees its poll armed, or tries to come inside, waits for `WORLD`. So a thread that is blocked, or in native code, costs a
//! pause nothing.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::stacks::stack_pointer;
use crate::tenant::Point;
use crate::{Global, Obj, Result, Thread, Thrown};

const STOP: u8 = 1;
const EXCEPTION: u8 = 2;
const SUSPEND: u8 = 4;
pub(super) const MAPPING_FAULT: u8 = 0x80;
const EVICTION: u8 = 8;

/// Another thread's state. It stays allocated until the first safepoint after that thread detaches.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Peer(pub *const Thread);

// SAFETY: through a peer, only atomic fields are used, unless the world is stopped.
unsafe impl Send for Peer {}

static WORLD: RwLock<()> = RwLock::new(());
static ATTACHED: Mutex<Vec<Peer>> = Mutex::new(Vec::new());
static DETACHED: Mutex<Vec<Peer>> = Mutex::new(Vec::new());

impl Thread {
    /// Runs `work`, which may block, outside the VM. `Send` keeps handles out of it.
    #[inline]
    pub fn outside<T>(&self, work: impl FnOnce() -> T + Send) -> T {
        // SAFETY: `work` has no handle, and the thread comes back before anything else runs.
        unsafe { self.leave() };
        let result = work();
        self.enter();
        result
    }

    /// # Safety
    /// The thread must not touch the heap or a handle until it [enters](Thread::enter) again.
    #[inline]
    pub unsafe fn leave(&self) {
        self.is_inside.store(false, Release);
    }

    /// Comes inside the VM, waiting if the world is stopped.
    #[inline]
    pub fn enter(&self) {
        self.is_inside.store(true, SeqCst);
        if self.poll.load(SeqCst) & STOP != 0 {
            self.wait_for_world();
        }
    }

    #[cold]
    fn wait_for_world(&self) {
        while self.poll.load(SeqCst) & STOP != 0 {
            self.is_inside.store(false, Release);
            drop(WORLD.read());
            self.is_inside.store(true, SeqCst);
        }
    }

    /// A safepoint. It throws what another thread has [posted](Thread::post_exception).
    #[inline]
    pub fn poll(&self) -> Result<()> {
        if self.poll.load(Relaxed) == 0 { Ok(()) } else { self.answer_poll() }
    }

    #[cold]
    fn answer_poll(&self) -> Result<()> {
        self.wait_for_world();
        while self.poll.load(SeqCst) & SUSPEND != 0 {
            self.await_signal(None);
        }
        if self.poll.fetch_and(!MAPPING_FAULT, SeqCst) & MAPPING_FAULT != 0 {
            return Err(self.throw_mapping_fault());
        }
        let is_posted = self.poll.fetch_and(!EXCEPTION, SeqCst) & EXCEPTION != 0;
        self.stack_limit.store(self.stacks.native_limit, SeqCst);
        if self.poll.load(SeqCst) != 0 {
            self.stack_limit.store(usize::MAX, SeqCst);
        }
        let posted = is_posted.then(|| self.posted_exception.lock().take()).flatten();
        posted.map_or_else(|| self.check_eviction(Point::Poll), |exception| Err(Thrown(exception.get())))
    }

    /// A safepoint that also throws `StackOverflowError` when the native stack is low.
    #[inline]
    pub fn check_stack(&self) -> Result<()> {
        if stack_pointer() >= self.stack_limit.load(Relaxed) { Ok(()) } else { self.check_stack_at(stack_pointer()) }
    }

    /// What to do when `pointer` has been found below [`Thread::stack_limit`].
    #[cold]
    pub fn check_stack_at(&self, pointer: usize) -> Result<()> {
        self.answer_poll()?;
        if pointer < self.stacks.native_limit { Err(self.stack_overflow()) } else { Ok(()) }
    }

    pub(super) fn arm(&self, reason: u8) {
        self.poll.fetch_or(reason, SeqCst);
        self.stack_limit.store(usize::MAX, SeqCst);
    }

    /// Makes this thread, which may be another than the caller, throw at its next poll.
    pub fn post_exception(&self, exception: &Obj) {
        *self.posted_exception.lock() = Some(Global::new(exception));
        self.arm(EXCEPTION);
        self.wake();
    }

    /// Makes this thread, which may be another than the caller, wait at its next poll until it is resumed.
    pub fn suspend(&self) {
        self.arm(SUSPEND);
    }

    /// Any thread may call this.
    pub fn resume(&self) {
        if self.poll.fetch_and(!SUSPEND, SeqCst) & SUSPEND != 0 {
            self.signal();
        }
    }

    /// Whether it has been told to suspend, and not yet to resume. Any thread may call this.
    pub fn is_suspended(&self) -> bool {
        self.poll.load(SeqCst) & SUSPEND != 0
    }

    /// Whether it has been told to suspend and has not yet stopped. Any thread may call this.
    pub fn is_suspending(&self) -> bool {
        self.is_suspended() && self.is_inside.load(SeqCst)
    }

    pub(super) fn has_posted_exception(&self) -> bool {
        self.poll.load(SeqCst) & EXCEPTION != 0
    }

    /// While this is on, every poll takes its slow path.
    pub(crate) fn arm_eviction(&self, is_on: bool) {
        if is_on {
            self.arm(EVICTION);
            self.wake();
        } else {
            self.poll.fetch_and(!EVICTION, SeqCst);
        }
    }

    #[inline]
    pub(crate) fn is_being_evicted(&self) -> bool {
        self.poll.load(SeqCst) & EVICTION != 0
    }

    /// Asks each attached thread something that any thread may ask. This may be called outside the VM.
    pub fn map_attached<T>(mut ask: impl FnMut(&Thread) -> Option<T>) -> Vec<T> {
        // SAFETY: a listed thread is allocated.
        ATTACHED.lock().iter().filter_map(|peer| ask(unsafe { &*peer.0 })).collect()
    }

    /// Runs `work` on all attached threads, this one included, while no other is inside the VM. `work` may make handles
    /// and walk stacks, but must not allocate objects, run Java code or reach a safepoint.
    pub fn stop_world<T>(&self, work: impl FnOnce(&[&Thread]) -> T) -> T {
        self.is_inside.store(false, Release);
        let world = WORLD.write();
        self.is_inside.store(true, SeqCst);
        // SAFETY: threads attach and detach only while the world runs.
        let threads: Vec<&Thread> = ATTACHED.lock().iter().map(|peer| unsafe { &*peer.0 }).collect();
        let others = || threads.iter().filter(|thread| thread.id != self.id);
        others().for_each(|thread| thread.arm(STOP));
        for thread in others() {
            for round in (0u32..).take_while(|_| thread.is_inside.load(SeqCst)) {
                match round {
                    0..100 => std::hint::spin_loop(),
                    100..200 => std::thread::yield_now(),
                    _ => std::thread::sleep(Duration::from_micros(50)),
                }
            }
        }
        std::sync::atomic::fence(Acquire);
        // SAFETY: whoever had found one of these has since reached a safepoint.
        DETACHED.lock().drain(..).for_each(|peer| drop(unsafe { Box::from_raw(peer.0.cast_mut()) }));
        let result = work(&threads);
        for thread in others() {
            thread.poll.fetch_and(!STOP, SeqCst);
        }
        drop(world);
        result
    }

    /// The `java.lang.Thread` of each attached thread that has one.
    pub fn all_threads(&self) -> Vec<Obj> {
        Self::map_attached(Thread::object)
    }

    pub(super) fn register(&self) {
        let _running = WORLD.read();
        ATTACHED.lock().push(Peer(self));
    }

    /// # Safety
    /// The thread must be boxed and outside the VM, and the caller must not use it again.
    pub(super) unsafe fn unregister(&self) {
        let _running = WORLD.read();
        ATTACHED.lock().retain(|peer| *peer != Peer(self));
        // SAFETY: only a stopped world looks at another thread's stacks, and it no longer lists this one.
        unsafe { self.stacks.release() };
        DETACHED.lock().push(Peer(self));
    }
}
