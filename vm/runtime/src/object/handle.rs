//! Handles: how Rust code holds an object while the collector may move it.
//!
//! A handle owns one tagged slot in its thread's handle area and frees it when dropped, so loops need no scopes. Free
//! slots are linked by their addresses, which never look like references.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use super::{hash, raw};
use crate::{Class, Ref, Slot, Thread};

/// A rooted object, never null. It belongs to the current thread, and is used and dropped only inside the VM.
pub struct Obj(NonNull<Slot>);

impl Obj {
    /// Roots `object`; `None` for null.
    ///
    /// # Safety
    /// `object` must be null or live, and the current thread must be inside the VM.
    #[inline]
    pub unsafe fn new(object: Ref) -> Option<Self> {
        (!object.is_null()).then(|| Self::root(object))
    }

    #[inline]
    pub(crate) fn root(object: Ref) -> Self {
        debug_assert!(!object.is_null());
        let thread = Thread::current();
        debug_assert!(thread.is_inside(), "a handle was made outside the VM");
        Self(thread.handles.take(object))
    }

    /// The reference, valid until the next safepoint.
    #[inline]
    pub fn raw(&self) -> Ref {
        // SAFETY: the handle owns its slot.
        unsafe { self.0.read() }.reference()
    }

    /// Where the collector keeps the reference current, for as long as this handle lives.
    pub fn location(&self) -> *const Ref {
        self.0.as_ptr().cast()
    }

    #[inline]
    pub fn class(&self) -> &'static Class {
        // SAFETY: the object is rooted.
        unsafe { raw::class_of(self.raw()) }
    }

    /// Whether both are the same object.
    #[inline]
    pub fn is(&self, other: &Obj) -> bool {
        self.raw() == other.raw()
    }

    #[inline]
    pub fn is_instance_of(&self, class: &Class) -> bool {
        self.class().is_subtype_of(class)
    }

    pub fn identity_hash(&self) -> i32 {
        // SAFETY: the object is rooted.
        unsafe { hash::identity_hash(self.raw()) }
    }
}

impl Clone for Obj {
    #[inline]
    fn clone(&self) -> Self {
        Self::root(self.raw())
    }
}

impl Drop for Obj {
    #[inline]
    fn drop(&mut self) {
        let thread = Thread::current();
        debug_assert!(thread.is_inside(), "a handle was dropped outside the VM");
        // SAFETY: the handle owns its slot, and gives it up here.
        unsafe { self.0.write(Slot(thread.handles.free.replace(self.0.as_ptr()) as u64)) };
    }
}

const SLOTS_PER_EXTENSION: usize = 4 << 10;

pub(crate) struct HandleArea {
    base: *mut Slot,
    top: Cell<*mut Slot>,
    end: *mut Slot,
    free: Cell<*mut Slot>,
    /// More slots, for a thread that has filled its mapping. They last as long as it does.
    extensions: RefCell<Vec<Vec<Cell<Slot>>>>,
}

impl HandleArea {
    pub(crate) fn new(area: std::ops::Range<*mut Slot>) -> Self {
        let (free, extensions) = Default::default();
        Self { base: area.start, top: Cell::new(area.start), end: area.end, free, extensions }
    }

    /// Visits each slot that has been used. The thread is stopped.
    pub(crate) fn visit(&self, mut visit: impl FnMut(*mut Slot)) {
        let used = (self.top.get().addr() - self.base.addr()) / size_of::<Slot>();
        (0..used).for_each(|index| visit(self.base.wrapping_add(index)));
        self.extensions.borrow().iter().flatten().for_each(|slot| visit(slot.as_ptr()));
    }

    #[cold]
    fn extend(&self) {
        let slots = vec![Cell::new(Slot(0)); SLOTS_PER_EXTENSION];
        slots.iter().for_each(|slot| slot.set(Slot(self.free.replace(slot.as_ptr()) as u64)));
        self.extensions.borrow_mut().push(slots);
    }

    #[inline]
    fn take(&self, object: Ref) -> NonNull<Slot> {
        if self.free.get().is_null() && self.top.get() == self.end {
            self.extend();
        }
        let mut slot = self.free.get();
        // SAFETY: free slots and those below `end` belong to this area, and nothing else uses them.
        unsafe {
            if slot.is_null() {
                slot = self.top.get();
                self.top.set(slot.add(1));
            } else {
                self.free.set(slot.read().0 as *mut Slot);
            }
            slot.write(Slot::from_reference(object));
            NonNull::new_unchecked(slot)
        }
    }
}
