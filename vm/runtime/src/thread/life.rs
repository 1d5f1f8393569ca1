//! Attaching, starting and ending threads.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

use super::stacks::{NATIVE_RESERVE, Stacks};
use super::{CURRENT, Status};
use crate::object::handle::HandleArea;
use crate::tenant::Point;
use crate::{Global, KnownField, KnownMethod, Obj, Ref, Result, Thread, fields, vm};

/// The attachment of the calling OS thread, which starts inside the VM. Dropping it, from inside the VM and with no handle
/// left, ends its `java.lang.Thread` and detaches.
pub struct Attachment(&'static Thread);

#[derive(Clone, Copy)]
pub struct Counts {
    pub live: u64,
    pub daemons: u64,
    pub peak: u64,
    pub started: u64,
}

const THREAD: &str = "java/lang/Thread";
static ADDRESS: KnownField<i64> = KnownField::new(THREAD, "eetop");
/// Set on a thread that was stopped before it started.
pub static STILLBORN: KnownField<bool> = KnownField::new(THREAD, "stillborn");
static RUN: KnownMethod = KnownMethod::new(THREAD, "run", "()V");
static EXIT: KnownMethod = KnownMethod::new(THREAD, "exit", "()V");

static COUNTS: Mutex<Counts> = Mutex::new(Counts { live: 0, daemons: 0, peak: 0, started: 0 });
static ENDED: Condvar = Condvar::new();

const MIN_STACK_BYTES: usize = 128 << 10;
const MAX_STACK_BYTES: usize = 1 << 30;

/// The threads that have a `java.lang.Thread`. `reset_peak` starts the peak again from now.
pub fn counts(reset_peak: bool) -> Counts {
    let mut counts = COUNTS.lock();
    if reset_peak {
        counts.peak = counts.live;
    }
    *counts
}

/// The size of OS stack that a thread needs in order to give Java code `stack_bytes`.
pub fn native_stack_bytes(stack_bytes: usize) -> usize {
    stack_bytes.clamp(MIN_STACK_BYTES, MAX_STACK_BYTES) + NATIVE_RESERVE + (32 << 10)
}

impl Thread {
    /// Attaches the calling OS thread, as yet without a `java.lang.Thread`.
    pub fn attach() -> io::Result<Attachment> {
        Self::attach_with_stack(vm().config.stack_bytes)
    }

    fn attach_with_stack(stack_bytes: usize) -> io::Result<Attachment> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        if Self::try_current().is_some() {
            return Err(io::Error::other("this thread is already attached to the VM"));
        }
        let stacks = Stacks::new(stack_bytes.clamp(MIN_STACK_BYTES, MAX_STACK_BYTES))?;
        // SAFETY: neither call has a precondition.
        let (os_thread, os_id) = unsafe { (libc::pthread_self(), libc::gettid()) };
        let thread: &'static Thread = Box::leak(Box::new(Thread {
            tlab: Default::default(),
            stack_limit: stacks.native_limit.into(),
            poll: 0.into(),
            is_inside: false.into(),
            object: Cell::new(Ref::NULL),
            exception: Cell::new(Ref::NULL),
            exit_frame: Cell::new(0),
            lock_top: Cell::new(stacks.locks.start),
            lock_end: stacks.locks.end,
            frame: Cell::default(),
            top: Cell::new(stacks.values.start),
            handles: HandleArea::new(stacks.handles.clone()),
            stacks,
            id: NEXT_ID.fetch_add(1, Relaxed),
            os_thread,
            os_id,
            blocked_on: Cell::new(Ref::NULL),
            unscoped_locks: Default::default(),
            signal: Default::default(),
            permit: Default::default(),
            scheduler: Default::default(),
            is_queued: false.into(),
            was_started: Cell::new(false),
            tenant: Mutex::new(None),
            cpu_nanos_charged: 0.into(),
            eviction: Mutex::new(None),
            posted_exception: Mutex::new(None),
            blocked_count: 0.into(),
            waited_count: 0.into(),
            wait_times: Mutex::default(),
            allocated_bytes: 0.into(),
            is_initializing_shared_class: Cell::new(false),
            is_exempt_from_heap_limits: Cell::new(false),
            is_out_of_memory: Cell::new(false),
            defining: Default::default(),
            native_state: Default::default(),
            transfer: [const { Cell::new(0) }; _],
        }));
        thread.register();
        CURRENT.set(thread);
        thread.enter();
        Ok(Attachment(thread))
    }

    /// Makes `object`, which need not be constructed yet, this thread's `java.lang.Thread`. Its `daemon` field must be set,
    /// and must have the same value when the thread ends.
    pub fn adopt(&self, object: &Obj) {
        self.object.set(object.raw());
        self.set_status(Status::Runnable);
        ADDRESS.set(object, std::ptr::from_ref(self) as i64);
        let mut counts = COUNTS.lock();
        counts.live += 1;
        counts.started += 1;
        counts.daemons += u64::from(fields::THREAD_DAEMON.get(object));
        counts.peak = counts.peak.max(counts.live);
    }

    /// Runs `work` on the state of a `java.lang.Thread` that is alive. `work` must not reach a safepoint, and unless the
    /// world is stopped it may use only what is atomic or says that any thread may call it.
    pub fn with_peer<T>(object: &Obj, work: impl FnOnce(&Thread) -> T) -> Option<T> {
        // SAFETY: the field is cleared before the thread detaches, and its state is freed only at a later safepoint.
        unsafe { (ADDRESS.get(object) as *const Thread).as_ref() }.map(work)
    }

    /// `Thread.start`: runs `object` on a new OS thread, and returns once that is alive.
    pub fn start(&self, object: &Obj, stack_bytes: Option<usize>) -> Result<()> {
        let stack_bytes = stack_bytes.unwrap_or(vm().config.stack_bytes);
        let name = fields::THREAD_NAME.get(object).map_or_else(String::new, |name| name.text().replace('\0', ""));
        let (started, has_started) = std::sync::mpsc::sync_channel(1);
        self.check_eviction(Point::Block)?;
        self.go_home();
        let (global, tenant) = (Global::new(object), self.acting_tenant());
        let run = move || {
            let Ok(thread) = Thread::attach_with_stack(stack_bytes) else { return };
            thread.was_started.set(true);
            thread.work_for(tenant);
            thread.adopt(&global.get());
            drop(global);
            let _ = started.send(());
            if thread.object().is_some_and(|object| STILLBORN.get(&object)) {
                return;
            }
            let outcome = RUN.call(&thread, &[thread.object().into()]);
            if let (false, Err(thrown)) = (thread.end_eviction(), outcome) {
                thread.dispatch_uncaught(thrown);
            }
        };
        let builder = std::thread::Builder::new().name(name).stack_size(native_stack_bytes(stack_bytes));
        if self.outside(move || builder.spawn(run).is_ok() && has_started.recv().is_ok()) {
            return Ok(());
        }
        Err(self
            .out_of_memory("unable to create native thread: possibly out of memory or process/resource limits reached"))
    }

    /// Ends the `java.lang.Thread`, which wakes those that join it. The thread stays attached, and may adopt another.
    pub fn end(&self) {
        let Some(object) = self.object() else { return };
        // Nobody is left to catch what these throw.
        let _ = self.call(EXIT.get(), &[(&object).into()]);
        self.release_unscoped_locks();
        // Unlike `lock`, this never gives up.
        self.lock_unscoped(&object);
        self.set_status(Status::Terminated);
        ADDRESS.set(&object, 0);
        self.object.set(Ref::NULL);
        let _ = self.notify(&object, true);
        self.release_unscoped_locks();
        let mut counts = COUNTS.lock();
        counts.live -= 1;
        counts.daemons -= u64::from(fields::THREAD_DAEMON.get(&object));
        ENDED.notify_all();
    }

    /// Waits until no other thread that is not a daemon is alive.
    pub fn await_other_threads(&self) {
        let own = u64::from(self.object().is_some_and(|object| !fields::THREAD_DAEMON.get(&object)));
        self.outside(|| ENDED.wait_while(&mut COUNTS.lock(), |counts| counts.live - counts.daemons > own));
    }
}

impl std::ops::Deref for Attachment {
    type Target = Thread;

    fn deref(&self) -> &Thread {
        self.0
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let thread = self.0;
        thread.end();
        thread.work_for(None);
        drop(thread.native_state.take());
        // SAFETY: the buffer is this thread's own, and nothing uses the thread after it is unregistered.
        unsafe {
            vm().heap.retire(&mut *thread.tlab.get());
            thread.leave();
            CURRENT.set(std::ptr::null());
            thread.unregister();
        }
    }
}
