//! The first half of a full collection: finds the live objects and arenas, without recursion.

use std::io;
use std::ops::Range;

use crate::arena::{ArenaId, Arenas};
use crate::bitmap::Bitmap;
use crate::heap::Roots;
use crate::layout::{ADDRESS_END, EDEN_START, KB, Ref};
use crate::memory::{Table, load, prefetch, store};
use crate::references::{self, Discovery, Tracer};
use crate::shape::{Object, slots};

/// What marking leaves for compaction. All zero between collections.
pub struct Marks {
    /// Every word of a live object that can move; the first word of a live large object.
    pub bitmap: Bitmap,
    /// For each region, the highest reference in it to an object that can move.
    pub highest_targets: Table<u32>,
}

/// The unit in which compaction leaves memory in place, and skips what refers to nothing that moves.
pub const REGION_BYTES: usize = 256 * KB;

/// Long arrays are traced this many bytes at a time, so that the stack stays small.
const SLICE_BYTES: usize = 2 * KB;
/// How many objects are on their way from memory while another is scanned.
const PREFETCH_DEPTH: usize = 8;

impl Marks {
    pub fn new(spaces: &[Range<usize>]) -> io::Result<Marks> {
        Ok(Marks { bitmap: Bitmap::new(spaces)?, highest_targets: Table::new(ADDRESS_END / REGION_BYTES)? })
    }

    pub fn reset(&mut self) {
        self.bitmap.reset();
        self.highest_targets.reset();
    }

    /// Marks and settles references. Returns those to enqueue, and whether each arena was reached.
    ///
    /// # Safety
    /// The world is stopped, the heap is intact, and `roots` has every reference from outside it.
    pub unsafe fn mark(
        &mut self,
        large_floor: usize,
        arenas: &Arenas,
        roots: &mut dyn Roots,
        discovery: Discovery,
    ) -> (Vec<Ref>, Vec<bool>) {
        let mut marker = Marker {
            marks: self,
            large: large_floor..EDEN_START,
            arenas,
            reached: vec![false; arenas.id_count()],
            objects: Vec::new(),
            slices: Vec::new(),
            unscanned_arenas: Vec::new(),
            discovery,
        };
        arenas.permanent().for_each(|id| marker.reach_arena(id));
        roots.strong(&mut |root| marker.reach(*root));
        // SAFETY: the caller's promise.
        let pending = unsafe {
            marker.drain();
            references::settle(&mut marker, roots, false)
        };
        (pending, marker.reached)
    }
}

struct Marker<'a> {
    marks: &'a mut Marks,
    large: Range<usize>,
    arenas: &'a Arenas<'a>,
    reached: Vec<bool>,
    /// Marked, and not yet scanned.
    objects: Vec<Ref>,
    slices: Vec<Range<usize>>,
    unscanned_arenas: Vec<ArenaId>,
    discovery: Discovery,
}

impl Marker<'_> {
    #[inline(always)]
    fn reach(&mut self, object: Ref) {
        if !object.is_anchored() {
            if self.marks.bitmap.mark(object.address()) {
                self.objects.push(object);
            }
        } else if !object.is_null() {
            self.reach_arena(self.arenas.space.owner(object.address()));
        }
    }

    #[inline(always)]
    fn reach_arena(&mut self, id: ArenaId) {
        if !self.reached[id.index()] {
            self.reached[id.index()] = true;
            self.unscanned_arenas.push(id);
        }
    }

    #[inline(always)]
    fn note_target(&mut self, slot: usize, target: Ref) {
        let highest = &mut self.marks.highest_targets[slot / REGION_BYTES];
        if target.0 > *highest && !self.large.contains(&target.address()) {
            *highest = target.0;
        }
    }

    #[inline(always)]
    unsafe fn trace(&mut self, slot: usize) {
        // SAFETY: callers pass slots of live objects or arenas.
        let target = unsafe { load::<Ref>(slot) };
        if !target.is_null() {
            self.note_target(slot, target);
            self.reach(target);
        }
    }

    unsafe fn drain(&mut self) {
        // SAFETY: the three lists hold only what is live.
        unsafe {
            loop {
                self.drain_objects();
                if let Some(slice) = self.slices.pop() {
                    let end = slice.end.min(slice.start + SLICE_BYTES);
                    if end < slice.end {
                        self.slices.push(end..slice.end);
                    }
                    slots(slice.start..end).rev().for_each(|slot| self.trace(slot));
                } else if let Some(id) = self.unscanned_arenas.pop() {
                    self.arenas.slots_of(id, |slot| self.trace(slot));
                } else {
                    return;
                }
            }
        }
    }

    unsafe fn drain_objects(&mut self) {
        let mut queue = [Ref::NULL; PREFETCH_DEPTH];
        let (mut taken, mut queued) = (0, 0);
        loop {
            while queued - taken < PREFETCH_DEPTH
                && let Some(object) = self.objects.pop()
            {
                prefetch(object.address());
                queue[queued % PREFETCH_DEPTH] = object;
                queued += 1;
            }
            if taken == queued {
                return;
            }
            // SAFETY: the queue holds live objects.
            unsafe { self.scan(Object::at(queue[taken % PREFETCH_DEPTH].address())) };
            taken += 1;
        }
    }

    #[inline(always)]
    unsafe fn scan(&mut self, object: Object) {
        let address = object.address();
        if !self.large.contains(&address) {
            self.marks.bitmap.mark_all(address..address + object.bytes());
        }
        self.reach_arena(self.arenas.space.owner(object.shape_address()));
        if let Some(elements) = object.elements()
            && elements.len() > SLICE_BYTES
        {
            self.slices.push(elements);
            return;
        }
        // SAFETY: the slots are the object's own, and nothing moves until marking is over.
        unsafe {
            object.strong_slots(|slot| self.trace(slot));
            if let Some(referent) = object.referent()
                && !self.discovery.defer(referent)
            {
                self.trace(referent.slot);
            }
        }
    }
}

impl Tracer for Marker<'_> {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    unsafe fn survivor(&self, object: Ref) -> Option<Ref> {
        let live = if object.is_anchored() {
            self.reached[self.arenas.space.owner(object.address()).index()]
        } else {
            self.marks.bitmap.is_marked(object.address())
        };
        live.then_some(object)
    }

    unsafe fn write(&mut self, slot: usize, survivor: Ref) {
        // SAFETY: the caller's promise.
        unsafe { store(slot, survivor) };
        self.note_target(slot, survivor);
    }

    unsafe fn keep_alive(&mut self, slot: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.trace(slot);
            self.drain();
        }
    }
}
