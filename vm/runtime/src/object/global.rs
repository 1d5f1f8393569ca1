//! Roots that any thread may hold for any time.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::{Obj, Ref};

/// Keeps an object alive. It may be dropped outside the VM.
pub struct Global(&'static AtomicU32);

/// Follows an object without keeping it alive. It may be dropped outside the VM.
pub struct Weak(&'static AtomicU32);

pub(crate) static STRONG: Table = Table::new();
pub(crate) static WEAK: Table = Table::new();

impl Global {
    pub fn new(object: &Obj) -> Self {
        Self(STRONG.take(object.raw()))
    }

    #[inline]
    pub fn get(&self) -> Obj {
        Obj::root(Ref(self.0.load(Relaxed)))
    }

    /// Where the collector keeps the reference current, for as long as this root lives.
    pub fn location(&self) -> *const Ref {
        self.0.as_ptr().cast()
    }
}

impl Weak {
    pub fn new(object: &Obj) -> Self {
        Self(WEAK.take(object.raw()))
    }

    pub fn get(&self) -> Option<Obj> {
        // SAFETY: the collector updates or clears the slot.
        unsafe { Obj::new(Ref(self.0.load(Relaxed))) }
    }

    /// As [`Global::location`]; it holds null once the object is gone.
    pub fn location(&self) -> *const Ref {
        self.0.as_ptr().cast()
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        STRONG.release(self.0);
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        WEAK.release(self.0);
    }
}

pub(crate) struct Table(Mutex<Slots>);

struct Slots {
    blocks: Vec<&'static [AtomicU32; 256]>,
    free: Vec<&'static AtomicU32>,
}

impl Table {
    const fn new() -> Self {
        Self(Mutex::new(Slots { blocks: Vec::new(), free: Vec::new() }))
    }

    fn take(&self, object: Ref) -> &'static AtomicU32 {
        let mut slots = self.0.lock();
        let slot = slots.free.pop().unwrap_or_else(|| {
            let block: &'static [AtomicU32; 256] = Box::leak(Box::new([const { AtomicU32::new(0) }; 256]));
            slots.blocks.push(block);
            slots.free.extend(&block[1..]);
            &block[0]
        });
        slot.store(object.0, Relaxed);
        slot
    }

    fn release(&self, slot: &'static AtomicU32) {
        let mut slots = self.0.lock();
        slot.store(0, Relaxed);
        slots.free.push(slot);
    }

    pub(crate) fn visit(&self, visit: &mut dyn FnMut(&mut Ref)) {
        for slot in self.0.lock().blocks.iter().copied().flatten() {
            let mut object = Ref(slot.load(Relaxed));
            if !object.is_null() {
                visit(&mut object);
                slot.store(object.0, Relaxed);
            }
        }
    }
}
