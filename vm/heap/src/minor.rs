//! The minor collection: copies the live young objects to a survivor space or the old space.
//!
//! It goes depth first, which leaves an object next to its children. The stack holds the addresses of slots that
//! still refer to uncopied objects. A copied object's header is replaced by its new reference and a tag.

use std::ops::Range;
use std::ptr;

use crate::arena::Arenas;
use crate::cards::{self, mark_card};
use crate::heap::Roots;
use crate::large;
use crate::layout::{AGE_SHIFT, EDEN_START, MARK_OFFSET, MAX_AGE, Ref};
use crate::memory::{load, prefetch, store};
use crate::old::{OVERSHOOT_BYTES, Old, walk_slots};
use crate::references::{self, Discovery, Tracer};
use crate::shape::Object;
use crate::spaces::Spaces;

/// The bytes in the survivor space at each age.
pub type AgeTable = [usize; MAX_AGE as usize + 1];

/// Objects that have survived `tenuring_age` collections are promoted. Returns the references to enqueue.
///
/// # Safety
/// The world is stopped, the heap is intact, and `roots` has every reference from outside it.
pub unsafe fn collect(
    spaces: &mut Spaces,
    arenas: &Arenas,
    roots: &mut dyn Roots,
    discovery: Discovery,
    tenuring_age: u8,
) -> (Vec<Ref>, AgeTable) {
    let Spaces { young, old, large, .. } = spaces;
    // SAFETY: the caller's promise. Dirty runs end at the former top, so they hold whole, unmoving objects.
    unsafe {
        // Copying dirties cards too, so these are taken first.
        let old_runs = cards::take_dirty(&old.used());
        let mut copier = Copier {
            floor: Ref::from_address(if large.fresh.is_empty() { EDEN_START } else { large.floor }),
            stack: Vec::with_capacity(1024),
            reached_large: Vec::new(),
            survivor_start: young.spare.start,
            survivor_free: young.spare.start..young.spare.start + young.spare.capacity,
            old,
            tenuring_age: tenuring_age.into(),
            ages: AgeTable::default(),
            discovery,
        };
        for run in cards::take_dirty(&arenas.range()) {
            arenas.slots_within(&run, |slot| copier.trace(slot));
        }
        for block in large.tenured.iter().filter(|block| block.may_hold_references) {
            for run in cards::take_dirty(&block.pages) {
                Object::at(block.object().address()).slots_within(&run, |slot| copier.trace(slot));
            }
        }
        for (index, run) in old_runs.iter().enumerate() {
            if let Some(next) = old_runs.get(index + 2) {
                prefetch(copier.old.object_under(next.start));
            }
            walk_slots(copier.old.object_under(run.start), run, |slot| copier.trace(slot));
        }
        roots.strong(&mut |root| {
            if *root >= copier.floor && !copier.is_copy(*root) {
                *root = copier.evacuate(*root);
                copier.drain();
            }
        });
        copier.finish();
        let pending = references::settle(&mut copier, roots, true);
        young.spare.top = copier.survivor_free.start;
        large.sweep(false, |object| !large::is_unreached(object));
        (pending, copier.ages)
    }
}

struct Copier<'a> {
    /// References below this are of no concern.
    floor: Ref,
    stack: Vec<usize>,
    /// Fresh large objects whose slots are still to be traced.
    reached_large: Vec<Ref>,
    survivor_start: usize,
    survivor_free: Range<usize>,
    old: &'a mut Old,
    tenuring_age: u32,
    ages: AgeTable,
    discovery: Discovery,
}

/// The low bit of a header that holds a new reference in its high half. Shapes are aligned, so theirs is clear.
const FORWARDED: u64 = 1;
const AGE_SHIFT_IN_HEADER: u32 = MARK_OFFSET as u32 * u8::BITS + AGE_SHIFT;

impl Copier<'_> {
    /// Copies all that a slot leads to, apart from what lies behind large objects.
    #[inline(always)]
    unsafe fn trace(&mut self, slot: usize) {
        // SAFETY: callers pass slots of intact objects or arenas, each once.
        unsafe {
            if load::<Ref>(slot) >= self.floor {
                self.stack.push(slot);
                self.drain();
            }
        }
    }

    #[inline(never)]
    unsafe fn drain(&mut self) {
        while let Some(slot) = self.stack.pop() {
            // SAFETY: the stack holds slots that refer to objects of this collection and have not been updated.
            unsafe {
                let copy = self.evacuate(load(slot));
                self.write(slot, copy);
            }
        }
    }

    /// Returns where an object lives from now on. The first time, it is copied and its slots are put on the stack.
    #[inline(always)]
    unsafe fn evacuate(&mut self, reference: Ref) -> Ref {
        // SAFETY: the reference is at or above the floor, so its object is large or young. Both destinations have
        // room for the copy and its overshoot.
        unsafe {
            if !reference.is_young() {
                self.reach_large(reference);
                return reference;
            }
            let address = reference.address();
            let mut header = load::<u64>(address);
            if let Some(copy) = forwarded(header) {
                return copy;
            }
            let object = Object::at(address);
            let bytes = object.bytes();
            let age = (header >> AGE_SHIFT_IN_HEADER) as u32 & u32::from(MAX_AGE);
            let mut destination = self.survivor_free.start;
            if age < self.tenuring_age && destination + bytes <= self.survivor_free.end {
                self.survivor_free.start += bytes;
                self.ages[(age as usize + 1) & usize::from(MAX_AGE)] += bytes;
                header += 1 << AGE_SHIFT_IN_HEADER;
            } else {
                destination = self.old.allocate(bytes);
            }
            copy_object(address, destination, bytes);
            store(destination, header);
            let copy = Ref::from_address(destination);
            store(address, u64::from(copy.0) << u32::BITS | FORWARDED);
            self.push_slots(object.copy_at(destination));
            copy
        }
    }

    #[inline(always)]
    unsafe fn push_slots(&mut self, object: Object) {
        let floor = self.floor;
        // SAFETY: the slots are the object's own, and it has reached its place.
        unsafe {
            object.strong_slots(|slot| {
                let target = load::<Ref>(slot);
                if target >= floor {
                    prefetch(target.address());
                    self.stack.push(slot);
                }
            });
            if let Some(referent) = object.referent()
                && load::<Ref>(referent.slot) >= floor
                && !self.discovery.defer(referent)
            {
                self.stack.push(referent.slot);
            }
        }
    }

    #[cold]
    unsafe fn reach_large(&mut self, object: Ref) {
        // SAFETY: the caller has found that the object is large.
        unsafe {
            if large::is_unreached(object) {
                large::set_reached(object);
                self.reached_large.push(object);
            }
        }
    }

    /// Traces the large objects that were reached, slot by slot so that the stack stays small.
    unsafe fn finish(&mut self) {
        while let Some(reference) = self.reached_large.pop() {
            // SAFETY: the object is intact. Its cards were not taken, as it was fresh; tracing redoes them.
            unsafe {
                let object = Object::at(reference.address());
                if let Some(elements) = object.elements() {
                    cards::clean(&elements);
                }
                object.all_slots(|slot| self.trace(slot));
            }
        }
    }

    fn is_copy(&self, object: Ref) -> bool {
        (self.survivor_start..self.survivor_free.start).contains(&object.address())
    }
}

impl Tracer for Copier<'_> {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    unsafe fn survivor(&self, object: Ref) -> Option<Ref> {
        // SAFETY: the comparisons tell which space the object is in.
        unsafe {
            if object < self.floor || self.is_copy(object) {
                Some(object)
            } else if object.is_young() {
                forwarded(load(object.address()))
            } else {
                (!large::is_unreached(object)).then_some(object)
            }
        }
    }

    #[inline(always)]
    unsafe fn write(&mut self, slot: usize, survivor: Ref) {
        // SAFETY: the caller's promise.
        unsafe { store(slot, survivor) };
        if slot < EDEN_START && survivor.is_young() {
            mark_card(slot);
        }
    }

    unsafe fn keep_alive(&mut self, slot: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.trace(slot);
            self.finish();
        }
    }
}

#[inline(always)]
fn forwarded(header: u64) -> Option<Ref> {
    (header & FORWARDED != 0).then_some(Ref((header >> u32::BITS) as u32))
}

/// Most objects are small, and for them one or two fixed-size moves beat a call.
#[inline(always)]
unsafe fn copy_object(from: usize, to: usize, bytes: usize) {
    // SAFETY: the caller's spaces are distinct, and both have a margin for the overshoot.
    let copy = |offset: usize, bytes| unsafe {
        ptr::copy_nonoverlapping((from + offset) as *const u8, (to + offset) as *mut u8, bytes);
    };
    copy(0, OVERSHOOT_BYTES);
    if bytes > 2 * OVERSHOOT_BYTES {
        copy(OVERSHOOT_BYTES, bytes - OVERSHOOT_BYTES);
    } else if bytes > OVERSHOOT_BYTES {
        copy(OVERSHOOT_BYTES, OVERSHOOT_BYTES);
    }
}
