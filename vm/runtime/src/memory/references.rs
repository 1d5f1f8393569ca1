//! The list of `Reference` objects that the collector hands to the JDK's reference handler thread.

use parking_lot::{Condvar, Mutex};

use crate::object::raw;
use crate::{KnownField, Obj, Ref, Thread, vm};

pub(crate) static DISCOVERED: KnownField<Option<Obj>> = KnownField::new("java/lang/ref/Reference", "discovered");
static CLOCK: KnownField<i64> = KnownField::new("java/lang/ref/SoftReference", "clock");

/// The first of the references, which are linked through `discovered`.
static PENDING: Mutex<Ref> = Mutex::new(Ref::NULL);
static ARRIVED: Condvar = Condvar::new();

pub fn take_pending() -> Option<Obj> {
    // SAFETY: the head is a root.
    unsafe { Obj::new(std::mem::replace(&mut *PENDING.lock(), Ref::NULL)) }
}

pub fn has_pending() -> bool {
    !PENDING.lock().is_null()
}

pub fn await_pending(thread: &Thread) {
    thread.outside(|| ARRIVED.wait_while(&mut PENDING.lock(), |head| head.is_null()));
}

/// Looks up the fields, so that no class is loaded during a collection.
pub(super) fn prepare() {
    DISCOVERED.field();
    CLOCK.field();
}

/// The time of the last collection in milliseconds, with which the JDK stamps a soft reference at each use.
pub(super) fn soft_clock() -> i64 {
    CLOCK.get_static()
}

/// # Safety
/// The world must be stopped, and these must be the current addresses of `Reference` objects.
pub(super) unsafe fn hand_over(references: &[Ref]) {
    CLOCK.set_static(vm().started.elapsed().as_millis() as i64);
    let mut head = PENDING.lock();
    for reference in references {
        // SAFETY: by the caller.
        unsafe { raw::store_reference(reference.address() + DISCOVERED.offset(), *head) };
        *head = *reference;
    }
    if !references.is_empty() {
        ARRIVED.notify_all();
    }
}

pub(super) fn visit(visit: &mut dyn FnMut(&mut Ref)) {
    let mut head = PENDING.lock();
    if !head.is_null() {
        visit(&mut head);
    }
}
