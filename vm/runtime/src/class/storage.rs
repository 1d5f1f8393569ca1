//! The memory of a group of classes that unload together: a loader's, or one hidden class's.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_heap::{Arena, HEADER_BYTES, Heap};

use super::pool::SavedError;
use crate::object::{Root, raw, write_header};
use crate::{Class, Obj, Ref, classes, vm};

pub struct Storage {
    pub arena: Arena,
    /// An object in the arena that stands for it: whoever holds this keeps the storage. Null if it is permanent.
    pub anchor: Ref,
    /// Compiled code of its methods, counted by whoever installs and frees it.
    pub code_bytes: AtomicUsize,
    /// Parsed class files, which are outside the arena.
    parsed_bytes: AtomicUsize,
    is_dead: AtomicBool,
    pub(super) contents: Mutex<Contents>,
}

#[derive(Default)]
pub(super) struct Contents {
    /// Every class that was created here, array classes too.
    pub classes: Vec<&'static Class>,
    /// Failed resolutions and initializations, by the address of what failed.
    pub errors: FxHashMap<usize, SavedError>,
    owned: Vec<Box<dyn Any + Send + Sync>>,
}

impl Storage {
    pub(super) fn new(heap: &Heap, is_permanent: bool) -> Self {
        let mut storage = Self {
            arena: heap.new_arena(is_permanent),
            anchor: Ref::NULL,
            code_bytes: AtomicUsize::new(0),
            parsed_bytes: AtomicUsize::new(0),
            is_dead: AtomicBool::new(false),
            contents: Mutex::default(),
        };
        if !is_permanent {
            // SAFETY: the memory is new, and `Object` has no fields.
            storage.anchor = unsafe { write_header(storage.allocate(HEADER_BYTES, 8), classes::OBJECT.get()) };
        }
        storage
    }

    pub fn is_permanent(&self) -> bool {
        self.anchor.is_null()
    }

    /// True from the collection that found it unreachable until it is freed, within the same pause.
    pub fn is_dead(&self) -> bool {
        self.is_dead.load(Relaxed)
    }

    pub(crate) fn mark_dead(&self) {
        self.is_dead.store(true, Relaxed);
    }

    /// A handle that keeps the storage alive.
    pub fn hold(&self) -> Option<Obj> {
        (!self.is_permanent()).then(|| Obj::root(self.anchor))
    }

    pub fn classes(&self) -> Vec<&'static Class> {
        self.contents.lock().classes.clone()
    }

    pub fn metadata_bytes(&self) -> usize {
        self.arena.bytes() + self.parsed_bytes.load(Relaxed)
    }

    /// Zeroed memory below 2 GB.
    pub fn allocate(&self, bytes: usize, align: usize) -> usize {
        self.arena.allocate(bytes.max(1), align).expect("the metadata limit leaves the arenas room to grow")
    }

    /// Moves a value that needs no drop into the arena.
    pub fn place<T>(&self, value: T) -> &'static T {
        &self.place_all(std::iter::once(value))[0]
    }

    pub(crate) fn place_all<T>(&self, values: impl ExactSizeIterator<Item = T>) -> &'static [T] {
        const { assert!(!std::mem::needs_drop::<T>()) };
        let count = values.len();
        if count == 0 {
            return &[];
        }
        let start = self.allocate(count * size_of::<T>(), align_of::<T>()) as *mut T;
        // SAFETY: there is room for `count` values, and only those written are exposed.
        unsafe {
            let written = values.take(count).enumerate().map(|(index, value)| start.add(index).write(value)).count();
            std::slice::from_raw_parts(start, written)
        }
    }

    /// Keeps a value until the storage is freed. It is dropped during a collection, so it must hold no [`Obj`].
    pub fn own<T: Any + Send + Sync>(&self, value: T) -> &'static T {
        let boxed = Box::new(value);
        let kept = std::ptr::from_ref::<T>(&boxed);
        self.contents.lock().owned.push(boxed);
        // SAFETY: the box's content stays in place until the storage is freed.
        unsafe { &*kept }
    }

    pub fn new_root(&self, object: Option<&Obj>) -> Root {
        self.new_raw_root(object.map_or(Ref::NULL, Obj::raw))
    }

    pub(super) fn new_raw_root(&self, object: Ref) -> Root {
        let address = self.allocate(4, 4);
        self.arena.declare_reference(address);
        // SAFETY: the slot was just declared, and callers pass a current reference.
        unsafe { raw::store_reference(address, object) };
        Root(address as u32)
    }

    /// Adds a class's parsed form to its own total and the VM's.
    pub(super) fn count(&self, parsed_bytes: usize) {
        self.parsed_bytes.fetch_add(parsed_bytes, Relaxed);
        vm().classes.parsed_bytes.fetch_add(parsed_bytes, Relaxed);
    }

    /// Drops the classes, and gives back the arena that held them.
    ///
    /// # Safety
    /// Nothing may use them again.
    pub(super) unsafe fn into_arena(self) -> Arena {
        vm().classes.parsed_bytes.fetch_sub(self.parsed_bytes.into_inner(), Relaxed);
        for class in self.contents.into_inner().classes {
            // SAFETY: `create` moved it into the arena, and each class is listed once.
            unsafe { std::ptr::from_ref(class).cast_mut().drop_in_place() };
        }
        self.arena
    }
}
