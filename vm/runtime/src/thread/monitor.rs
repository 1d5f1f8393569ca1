//! Monitors.
//!
//! An object's mark says only whether it is locked and whether threads are parked on it. The owner keeps it on its lock
//! stack; threads that wait are in a side table, found by identity hash, which survives moves. So a monitor never inflates,
//! and one that was contended is as cheap as ever afterwards.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use serval_heap::{LOCKED, PARKED};

use super::safepoint::Peer;
use super::{Status, stacks};
use crate::object::{hash, raw};
use crate::tenant::Point;
use crate::{Obj, Ref, Result, Thread, Thrown, exception};

/// Marks a lock stack entry for an object that the thread had locked already.
pub const RECURSIVE: u64 = 1 << 32;
const SPINS: u32 = 40;

struct Waiter {
    thread: Peer,
    /// False while it is in `Object.wait` and has not been notified.
    wants_lock: bool,
}

impl Waiter {
    fn thread(&self) -> &Thread {
        // SAFETY: a queued thread is attached.
        unsafe { &*self.thread.0 }
    }

    fn is_for(&self, object: Ref, wants_lock: bool) -> bool {
        self.wants_lock == wants_lock && self.thread().blocked_on.get() == object
    }
}

fn queue_of(object: Ref) -> MutexGuard<'static, Vec<Waiter>> {
    static QUEUES: [Mutex<Vec<Waiter>>; 128] = [const { Mutex::new(Vec::new()) }; 128];
    // SAFETY: callers pass a live object.
    QUEUES[unsafe { hash::identity_hash(object) } as usize % QUEUES.len()].lock()
}

fn mark_of<'a>(object: Ref) -> &'a std::sync::atomic::AtomicU32 {
    // SAFETY: callers pass a live object, and are done with the mark before their next safepoint.
    unsafe { raw::mark_of(object) }
}

#[inline]
fn try_acquire(object: Ref) -> bool {
    let mark = mark_of(object);
    mark.load(Relaxed) & LOCKED == 0 && mark.fetch_or(LOCKED, Acquire) & LOCKED == 0
}

#[inline]
fn release(object: Ref) {
    if mark_of(object).fetch_and(!LOCKED, Release) & PARKED != 0 {
        wake_next(object);
    }
}

/// The woken thread competes with newcomers. It marks the object again if others still wait, so until it runs, releases
/// stay on the fast path.
#[cold]
fn wake_next(object: Ref) {
    let mut queue = queue_of(object);
    mark_of(object).fetch_and(!PARKED, Relaxed);
    if let Some(index) = queue.iter().position(|waiter| waiter.is_for(object, true)) {
        let waiter = queue.remove(index);
        waiter.thread().is_queued.store(false, Release);
        drop(queue);
        waiter.thread().signal();
    }
}

fn entry_object(entry: u64) -> Ref {
    Ref(entry as u32)
}

impl Thread {
    /// Enters a monitor if that needs no waiting and no search. This reaches no safepoint.
    ///
    /// # Safety
    /// `object` must be live and not null.
    #[inline]
    pub unsafe fn try_lock_quickly(&self, object: Ref) -> bool {
        let top = self.lock_top.get();
        if top == self.lock_end {
            return false;
        }
        // SAFETY: there is room at `top`, and always a word below it.
        unsafe {
            if entry_object(top.sub(1).read()) == object {
                top.write(u64::from(object.0) | RECURSIVE);
            } else if try_acquire(object) {
                top.write(object.0.into());
            } else {
                return false;
            }
            self.lock_top.set(top.add(1));
        }
        true
    }

    /// `monitorenter`.
    pub fn lock(&self, object: &Obj) -> Result<()> {
        if self.lock_top.get() == self.lock_end {
            return Err(self.stack_overflow());
        }
        let entry = loop {
            match self.acquire_or_reenter(object, true) {
                Some(entry) => break entry,
                None => {
                    self.check_eviction(Point::Lock)?;
                    self.await_signal(Some(Instant::now() + Duration::from_millis(1)));
                }
            }
        };
        // SAFETY: there is room.
        unsafe {
            self.lock_top.get().write(entry);
            self.lock_top.set(self.lock_top.get().add(1));
        }
        Ok(())
    }

    /// The entry for the lock stack, unless [`Thread::acquire`] gave up.
    fn acquire_or_reenter(&self, object: &Obj, may_give_up: bool) -> Option<u64> {
        let is_free = try_acquire(object.raw());
        if !is_free && self.holds_lock(object) {
            return Some(u64::from(object.raw().0) | RECURSIVE);
        }
        (is_free || self.acquire(object, false, may_give_up)).then(|| object.raw().0.into())
    }

    /// `was_queued` says that this thread was woken in place of others, which then depend on it to mark the object. Returns
    /// false if it may give up, and is being evicted.
    fn acquire(&self, object: &Obj, mut was_queued: bool, may_give_up: bool) -> bool {
        loop {
            for spin in 0..SPINS {
                if try_acquire(object.raw()) {
                    if was_queued && queue_of(object.raw()).iter().any(|waiter| waiter.is_for(object.raw(), true)) {
                        mark_of(object.raw()).fetch_or(PARKED, Relaxed);
                    }
                    return true;
                }
                (0..spin.min(8)).for_each(|_| std::hint::spin_loop());
            }
            let mut queue = queue_of(object.raw());
            let mark_if_locked = |mark: u32| (mark & LOCKED != 0).then_some(mark | PARKED);
            if mark_of(object.raw()).fetch_update(Relaxed, Relaxed, mark_if_locked).is_ok() {
                self.enqueue(&mut queue, object, true);
                drop(queue);
                self.blocked_count.fetch_add(1, Relaxed);
                self.with_status(Status::Blocked, || {
                    while self.is_queued.load(Acquire) && !(may_give_up && self.is_being_evicted()) {
                        self.await_signal(None);
                    }
                });
                let gave_up = self.dequeue(object).is_some();
                self.blocked_on.set(Ref::NULL);
                if gave_up {
                    return false;
                }
                was_queued = true;
            }
        }
    }

    /// Takes this thread out of the queue, unless whoever woke it has.
    fn dequeue(&self, object: &Obj) -> Option<Waiter> {
        let mut queue = self.is_queued.load(Acquire).then(|| queue_of(object.raw()))?;
        let index = queue.iter().position(|waiter| waiter.thread == Peer(self))?;
        Some(queue.remove(index))
    }

    fn enqueue(&self, queue: &mut Vec<Waiter>, object: &Obj, wants_lock: bool) {
        self.blocked_on.set(object.raw());
        self.is_queued.store(true, Relaxed);
        queue.push(Waiter { thread: Peer(self), wants_lock });
    }

    /// Leaves the monitor that was entered last, if that is `object`'s. This reaches no safepoint.
    #[inline]
    pub fn try_unlock_quickly(&self, object: Ref) -> bool {
        // SAFETY: there is always a word below the top.
        let is_last = !object.is_null() && entry_object(unsafe { self.lock_top.get().sub(1).read() }) == object;
        if is_last {
            self.unlock_last();
        }
        is_last
    }

    /// Leaves the monitor that was entered last, of which there must be one. This reaches no safepoint.
    #[inline]
    pub(crate) fn unlock_last(&self) {
        debug_assert!(self.lock_top.get() > self.stacks.locks.start);
        // SAFETY: the stack is not empty.
        let entry = unsafe {
            self.lock_top.set(self.lock_top.get().sub(1));
            self.lock_top.get().read()
        };
        if entry & RECURSIVE == 0 {
            release(entry_object(entry));
        }
    }

    /// `monitorexit`.
    pub fn unlock(&self, object: &Obj) -> Result<()> {
        self.unlock_above(self.stacks.locks.start, object)
    }

    /// `monitorexit`, in a frame that began when the lock stack's top was `floor`.
    pub(crate) fn unlock_above(&self, floor: *mut u64, object: &Obj) -> Result<()> {
        // SAFETY: `floor` is within the used part of this thread's lock stack.
        let entries = unsafe { stacks::between(floor, self.lock_top.get()) };
        let index =
            entries.iter().rposition(|entry| entry_object(*entry) == object.raw()).ok_or_else(|| self.not_owner())?;
        entries[index..].rotate_left(1);
        self.unlock_last();
        Ok(())
    }

    pub(crate) fn not_owner(&self) -> Thrown {
        self.throw(exception::ILLEGAL_MONITOR_STATE, "current thread is not owner")
    }

    pub fn synchronized<T>(&self, object: &Obj, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.lock(object)?;
        let result = work();
        self.unlock(object).and(result)
    }

    fn lock_entries<'a>(&self) -> &'a mut [u64] {
        // SAFETY: only this thread uses its lock stack, or the world is stopped.
        unsafe { stacks::between(self.stacks.locks.start, self.lock_top.get()) }
    }

    /// JNI's `MonitorEnter`. The entry takes over as the one that holds the lock, since frames may end before it does.
    pub fn lock_unscoped(&self, object: &Obj) {
        let Some(mut entry) = self.acquire_or_reenter(object, false) else { unreachable!("it does not give up") };
        if let Some(holder) = self.lock_entries().iter_mut().find(|holder| **holder == u64::from(object.raw().0)) {
            std::mem::swap(holder, &mut entry);
        }
        self.unscoped_locks.borrow_mut().push(entry);
    }

    /// JNI's `MonitorExit`.
    pub fn unlock_unscoped(&self, object: &Obj) -> Result<()> {
        let index = self.unscoped_locks.borrow().iter().rposition(|entry| entry_object(*entry) == object.raw());
        let index = index.ok_or_else(|| self.not_owner())?;
        let entry = self.unscoped_locks.borrow_mut().remove(index);
        if entry & RECURSIVE == 0 {
            match self.lock_entries().iter_mut().find(|other| entry_object(**other) == object.raw()) {
                Some(heir) => *heir = entry,
                None => release(object.raw()),
            }
        }
        Ok(())
    }

    pub(super) fn release_unscoped_locks(&self) {
        self.unscoped_locks
            .take()
            .into_iter()
            .filter(|entry| entry & RECURSIVE == 0)
            .map(entry_object)
            .for_each(release);
    }

    pub fn holds_lock(&self, object: &Obj) -> bool {
        let is_object = |entry: &u64| entry_object(*entry) == object.raw();
        mark_of(object.raw()).load(Relaxed) & LOCKED != 0
            && (self.lock_entries().iter().rev().any(is_object) || self.unscoped_locks.borrow().iter().any(is_object))
    }

    /// The objects whose monitors it holds, oldest first. The thread is the current one, or the world is stopped.
    pub fn held_monitors(&self) -> Vec<Obj> {
        let unscoped = self.unscoped_locks.borrow();
        let held = self.lock_entries().iter().chain(unscoped.iter()).filter(|entry| **entry & RECURSIVE == 0);
        held.map(|entry| entry_object(*entry))
            .filter(|object| *object != self.blocked_on.get())
            .map(Obj::root)
            .collect()
    }

    /// An object for each monitor entry by its frames that has not been left, oldest first. The thread is the current
    /// one, or the world is stopped.
    pub fn monitor_entries(&self) -> Vec<Obj> {
        self.lock_entries().iter().map(|entry| Obj::root(entry_object(*entry))).collect()
    }

    /// The object whose monitor it waits to enter, or waits on. The world must be stopped.
    pub fn awaited_monitor(&self) -> Option<Obj> {
        // SAFETY: the field is a root.
        unsafe { Obj::new(self.blocked_on.get()) }
    }

    /// `Object.wait`.
    pub fn wait(&self, object: &Obj, timeout: Option<Duration>) -> Result<()> {
        if !self.holds_lock(object) {
            return Err(self.not_owner());
        }
        self.throw_if_interrupted(None)?;
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.waited_count.fetch_add(1, Relaxed);
        let was_notified =
            self.with_status(if timeout.is_some() { Status::WaitingTimed } else { Status::Waiting }, || {
                self.enqueue(&mut queue_of(object.raw()), object, false);
                release(object.raw());
                let is_waiting = || self.is_queued.load(Acquire) && !self.should_wake() && !self.must_stop_waiting();
                while is_waiting() && self.await_signal(deadline) {}
                let mut queue = queue_of(object.raw());
                let index = queue.iter().position(|waiter| waiter.thread == Peer(self));
                index.is_none_or(|index| queue.remove(index).wants_lock)
            });
        self.acquire(object, true, false);
        self.blocked_on.set(Ref::NULL);
        self.poll()?;
        self.check_eviction(Point::Block)?;
        // A notification must not be lost, so the interrupt stays pending instead.
        if was_notified { Ok(()) } else { self.throw_if_interrupted(None) }
    }

    /// `Object.notify` and `notifyAll`. The notified threads wake when the monitor is released.
    pub fn notify(&self, object: &Obj, all: bool) -> Result<()> {
        if !self.holds_lock(object) {
            return Err(self.not_owner());
        }
        let mut queue = queue_of(object.raw());
        for waiter in
            queue.iter_mut().filter(|waiter| waiter.is_for(object.raw(), false)).take(if all { usize::MAX } else { 1 })
        {
            waiter.wants_lock = true;
            waiter.thread().set_status(Status::Blocked);
            waiter.thread().blocked_count.fetch_add(1, Relaxed);
            mark_of(object.raw()).fetch_or(PARKED, Relaxed);
        }
        Ok(())
    }
}
