//! The VM's state for one thread, kept apart from the OS thread that runs it.

mod event;
mod frame;
mod life;
mod mapped;
mod monitor;
mod safepoint;
mod stacks;
mod wait;

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell, UnsafeCell};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

pub use event::Scheduler;
pub use frame::StackFrame;
pub(crate) use frame::{Frame, FrameKind};
pub use life::{Attachment, Counts, STILLBORN, counts, native_stack_bytes};
pub use monitor::RECURSIVE;
use parking_lot::Mutex;
use serval_heap::Tlab;
pub use wait::{Status, TIMES_WAITS, WaitTimes};

use crate::object::handle::HandleArea;
use crate::tenant::{Eviction, Tenant};
use crate::{Global, Name, Obj, Ref, Slot, fields};

/// Compiled code reads the public fields at fixed offsets from its pinned register.
#[repr(C)]
pub struct Thread {
    pub tlab: UnsafeCell<Tlab>,
    /// The lowest stack pointer at which a method may start. It is raised to `usize::MAX` along with `poll`.
    pub stack_limit: AtomicUsize,
    /// Not zero when the thread should call [`Thread::poll`].
    pub poll: AtomicU8,
    is_inside: AtomicBool,
    /// The `java.lang.Thread`.
    pub object: Cell<Ref>,
    /// A root for an exception that compiled code is about to catch.
    pub exception: Cell<Ref>,
    /// The frame pointer of the stub through which compiled code called Rust; zero when it has not.
    pub exit_frame: Cell<usize>,
    /// The next free entry of the lock stack. An entry is a reference, perhaps with [`RECURSIVE`]. The one below the first
    /// is zero.
    pub lock_top: Cell<*mut u64>,
    pub lock_end: *mut u64,
    pub(crate) frame: Cell<*mut Frame>,
    /// The value stack is scanned for references up to here.
    pub(crate) top: Cell<*mut Slot>,
    pub(crate) handles: HandleArea,
    pub(crate) stacks: stacks::Stacks,
    /// Never reused.
    pub id: u64,
    pub os_thread: libc::pthread_t,
    pub os_id: i32,
    /// The object whose monitor it waits to enter, or waits on.
    blocked_on: Cell<Ref>,
    /// Monitors entered through JNI, which outlive frames; entries as on the lock stack.
    unscoped_locks: RefCell<Vec<u64>>,
    /// Ends a monitor wait or a sleep.
    signal: event::Event,
    /// The permit of `LockSupport`.
    permit: event::Event,
    pub scheduler: OnceLock<Box<dyn Scheduler>>,
    is_queued: AtomicBool,
    /// False for a thread that attached itself.
    pub was_started: Cell<bool>,
    pub(crate) tenant: Mutex<Option<Arc<Tenant>>>,
    /// CPU time that is not its present tenant's.
    pub(crate) cpu_nanos_charged: AtomicU64,
    pub(crate) eviction: Mutex<Option<Eviction>>,
    posted_exception: Mutex<Option<Global>>,
    pub blocked_count: AtomicU64,
    pub waited_count: AtomicU64,
    /// Any thread may read or reset them.
    pub wait_times: Mutex<WaitTimes>,
    /// Counted a buffer at a time.
    pub allocated_bytes: AtomicU64,
    /// An error now would break that class for every tenant, so it is neither refused memory nor evicted.
    pub(crate) is_initializing_shared_class: Cell<bool>,
    /// It is not refused memory for its tenant's sake.
    pub is_exempt_from_heap_limits: Cell<bool>,
    pub(crate) is_out_of_memory: Cell<bool>,
    /// The loader and name of each class whose supertypes it is loading.
    pub(crate) defining: RefCell<Vec<(u64, Name)>>,
    /// State of the native interface. It is dropped inside the VM when the thread detaches.
    pub native_state: RefCell<OnceCell<Box<dyn Any>>>,
    /// What compiled code passes outside registers. It is read before the next safepoint.
    pub(crate) transfer: [Cell<u64>; crate::compiled::layout::TRANSFER_WORDS],
}

thread_local! {
    static CURRENT: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
}

impl Thread {
    /// The calling thread, which must be attached. The result must not be kept past its detaching.
    #[inline]
    pub fn current() -> &'static Thread {
        Self::try_current().expect("this thread is not attached to the VM")
    }

    #[inline]
    pub fn try_current() -> Option<&'static Thread> {
        // SAFETY: the pointer is set only while the thread is attached.
        unsafe { CURRENT.get().as_ref() }
    }

    /// The `java.lang.Thread`; `None` for a thread of the VM's own.
    pub fn object(&self) -> Option<Obj> {
        // SAFETY: the field is a root.
        unsafe { Obj::new(self.object.get()) }
    }

    pub fn name(&self) -> String {
        self.object().and_then(|object| fields::THREAD_NAME.get(&object)).map_or_else(String::new, |name| name.text())
    }

    pub fn is_inside(&self) -> bool {
        self.is_inside.load(Ordering::Relaxed)
    }

    /// The CPU time that it has used. Any thread may ask.
    pub fn cpu_nanos(&self) -> Option<u64> {
        self.clock(2)
    }

    pub fn user_nanos(&self) -> Option<u64> {
        // The kernel counts it in ticks, which can put it ahead of the exact total.
        self.clock(1).min(self.cpu_nanos())
    }

    /// Reads one of Linux's per-thread clocks. Unlike `pthread_getcpuclockid`, this is safe for a thread that has ended.
    fn clock(&self, clock: i32) -> Option<u64> {
        const PER_THREAD: i32 = 4;
        if std::ptr::eq(self, CURRENT.get()) {
            self.go_home();
        }
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes only `time`.
        let status = unsafe { libc::clock_gettime(!self.os_id << 3 | PER_THREAD | clock, &mut time) };
        (status == 0).then_some((time.tv_sec * 1_000_000_000 + time.tv_nsec) as u64)
    }

    /// The objects that its frames refer to directly. The thread is not the current one.
    ///
    /// # Safety
    /// The world must be stopped.
    pub unsafe fn held_objects(&self) -> Vec<Obj> {
        let mut held = Vec::new();
        // SAFETY: by the caller.
        unsafe { self.visit_roots(&mut |object| held.push(Obj::root(*object))) };
        held
    }

    /// Visits every reference that the thread holds.
    ///
    /// # Safety
    /// The world must be stopped.
    pub(crate) unsafe fn visit_roots(&self, visit: &mut dyn FnMut(&mut Ref)) {
        let mut visit_at = |place: *mut Ref| {
            // SAFETY: each place below is a root of this stopped thread; a reference is the low half of its word.
            let root = unsafe { &mut *place };
            if !root.is_null() {
                visit(root);
            }
        };
        [&self.object, &self.exception, &self.blocked_on].into_iter().for_each(|cell| visit_at(cell.as_ptr()));
        self.unscoped_locks.borrow_mut().iter_mut().for_each(|entry| visit_at(std::ptr::from_mut(entry).cast()));
        // SAFETY: these ranges are the used parts of the thread's own stacks.
        unsafe {
            stacks::between(self.stacks.locks.start, self.lock_top.get())
                .iter_mut()
                .for_each(|entry| visit_at(std::ptr::from_mut(entry).cast()));
            let mut visit_slot = |slot: *mut Slot| {
                if (*slot).is_reference() {
                    visit_at(slot.cast());
                }
            };
            stacks::between(self.stacks.values.start, self.top.get()).iter_mut().for_each(|slot| visit_slot(slot));
            self.handles.visit(visit_slot);
            self.visit_frame_roots(visit);
        }
    }
}
