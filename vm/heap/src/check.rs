//! The stress mode's check of the heap, made before each collection. It finds missed roots and missed barriers.

use std::ops::Range;

use crate::arena::Arenas;
use crate::bitmap::Bitmap;
use crate::cards;
use crate::heap::Roots;
use crate::layout::{OBJECT_ALIGNMENT, OLD_START, Ref, SHAPE_OFFSET};
use crate::memory::load;
use crate::old::walk_slots;
use crate::shape::Object;
use crate::spaces::Spaces;

/// Panics unless every reference that a collection may follow leads to an object, and has a dirty card if it needs one.
///
/// # Safety
/// The world is stopped.
pub unsafe fn check(spaces: &Spaces, arenas: &Arenas, bitmap: &mut Bitmap, roots: &mut dyn Roots) {
    let mut checker = Checker { spaces, arenas, bitmap, unscanned: Vec::new() };
    roots.strong(&mut |root| checker.reference(*root, "a strong root", std::ptr::from_ref(root) as usize));
    roots.weak(false, &mut |root| checker.reference(*root, "a weak root", std::ptr::from_ref(root) as usize));
    // SAFETY: the collector alone lays out tenured objects, and other objects are checked before they are scanned.
    unsafe {
        arenas.slots_within(&arenas.range(), |slot| checker.remembered(slot, "an arena's slot"));
        walk_slots(OLD_START, &spaces.old.used(), |slot| checker.remembered(slot, "an old object's field"));
        for block in &spaces.large.tenured {
            Object::at(block.object().address()).all_slots(|slot| {
                assert!(
                    block.may_hold_references,
                    "heap check: {:?} was allocated as without references",
                    block.object()
                );
                checker.remembered(slot, "a large object's field");
            });
        }
        while let Some(object) = checker.unscanned.pop() {
            Object::at(object.address())
                .all_slots(|slot| checker.reference(load(slot), "a young object's field", slot));
        }
    }
    bitmap.reset();
}

struct Checker<'a> {
    spaces: &'a Spaces,
    arenas: &'a Arenas<'a>,
    bitmap: &'a mut Bitmap,
    unscanned: Vec<Ref>,
}

impl Checker<'_> {
    /// Checks a slot that a minor collection finds only by its card.
    unsafe fn remembered(&mut self, slot: usize, holder: &str) {
        // SAFETY: callers pass slots of objects or arenas.
        let target = unsafe { load::<Ref>(slot) };
        self.reference(target, holder, slot);
        assert!(
            !self.is_collected_by_minor(target) || cards::is_dirty(slot),
            "heap check: {holder} at {slot:#x} holds the young {target:?}, but its card is clean: a barrier is missing"
        );
    }

    fn reference(&mut self, target: Ref, holder: &str, slot: usize) {
        let address = target.address();
        if target.is_null() || (self.bitmap.covers(address) && !self.bitmap.mark(address)) {
            return;
        }
        if let Some(fault) = self.fault(target) {
            panic!("heap check: {holder} at {slot:#x} holds {target:?}, which {fault}");
        }
        if self.is_collected_by_minor(target) {
            self.unscanned.push(target);
        }
    }

    fn fault(&self, target: Ref) -> Option<&'static str> {
        let address = target.address();
        let is_in_live_arena = |address| self.arenas.is_live(self.arenas.space.owner(address));
        if target.is_anchored() {
            return (!is_in_live_arena(address)).then_some("is in no live arena");
        }
        let Some(space) = self.space_of(target) else {
            return Some("is in free memory: a collection missed this reference");
        };
        // SAFETY: the address is in a space's used part.
        let shape = unsafe { load::<u32>(address + SHAPE_OFFSET) } as usize;
        if !shape.is_multiple_of(OBJECT_ALIGNMENT) || !is_in_live_arena(shape) {
            return Some("has no shape in a live arena");
        }
        // SAFETY: the shape's memory is readable, and only its plain numbers are read.
        let bytes = unsafe { Object::at(address) }.bytes();
        (bytes == 0 || address + bytes > space.end).then_some("has an impossible size")
    }

    fn space_of(&self, target: Ref) -> Option<Range<usize>> {
        let Spaces { young, old, large, .. } = self.spaces;
        let blocks = large.blocks().filter(|block| block.object() == target).map(|block| block.pages.clone());
        let mut spaces = [old.used(), young.eden.used(), young.survivors.used()].into_iter().chain(blocks);
        spaces.find(|space| space.contains(&target.address()))
    }

    fn is_collected_by_minor(&self, target: Ref) -> bool {
        let large = &self.spaces.large;
        target.is_young() || target.address() >= large.floor && large.fresh.iter().any(|block| block.object() == target)
    }
}
