//! The second half of a full collection: slides the live objects together, in one pass and in place.
//!
//! An object's new address follows from the mark bitmap alone: the destination of its block, plus the marked bytes
//! before it in the block. So headers stay intact and no free memory is needed. The dense regions at the bottom of
//! the old space stay where they are, and young objects follow the old ones.

use std::io;
use std::ops::Range;
use std::ptr;

use crate::arena::Arenas;
use crate::bitmap::Bitmap;
use crate::block_table::{BLOCK_BYTES, BlockTable};
use crate::cards;
use crate::heap::Roots;
use crate::layout::{DESTINATIONS_START, EDEN_START, OLD_START, Ref};
use crate::mark::{Marks, REGION_BYTES};
use crate::memory::{load, store};
use crate::old::{Old, walk_slots};
use crate::shape::Object;
use crate::spaces::Spaces;

pub struct Compactor {
    destinations: Destinations,
}

/// For each block, the new reference of its first marked word.
type Destinations = BlockTable<u32, DESTINATIONS_START>;

/// Regions stay in place while no more than one part in this many of them is garbage.
const DENSE_RATIO: usize = 32;

impl Compactor {
    pub fn new(spaces: &[Range<usize>]) -> io::Result<Compactor> {
        Ok(Compactor { destinations: BlockTable::new(spaces)? })
    }

    /// Moves every marked object to the old space, leaving at most `max_filler_bytes` of gaps, and updates every
    /// reference. The young spaces then hold nothing live, and all cards are clean.
    ///
    /// # Safety
    /// The world has been stopped since `marks` were made, and dead arenas and large objects have been swept.
    pub unsafe fn compact(
        &mut self,
        spaces: &mut Spaces,
        marks: &Marks,
        arenas: &Arenas,
        roots: &mut dyn Roots,
        max_filler_bytes: usize,
    ) {
        let Spaces { young, old, large, .. } = spaces;
        let bitmap = &marks.bitmap;
        let former = old.used();
        let dense_end = dense_end(bitmap, &former, max_filler_bytes);
        let sources = [dense_end..former.end, young.survivors.used(), young.eden.used()];
        self.plan(bitmap, &sources);
        let moves = Moves { bitmap, destinations: &self.destinations, dense_end, large: large.floor..EDEN_START };
        let refers_to_moved =
            |part: &Range<usize>| Ref(marks.highest_targets[part.start / REGION_BYTES]).address() >= dense_end;

        roots.strong(&mut |root| *root = moves.apply(*root));
        roots.weak(false, &mut |root| *root = moves.apply(*root));
        // SAFETY: each slot of a live object or arena is updated exactly once. Sliding writes only at or below the
        // object in hand, or into addresses that `Spaces` has kept free for young objects.
        unsafe {
            arenas.slots_within(&arenas.range(), |slot| moves.update(slot));
            for block in large.blocks().filter(|block| block.may_hold_references) {
                let object = Object::at(block.object().address());
                for part in regions(&block.pages).filter(refers_to_moved) {
                    object.slots_within(&part, |slot| moves.update(slot));
                }
                cards::clean(&block.pages);
            }
            fill_gaps(old, bitmap, OLD_START..dense_end);
            for region in regions(&(OLD_START..dense_end)).filter(refers_to_moved) {
                walk_slots(old.object_under(region.start), &region, |slot| moves.update(slot));
            }
            old.top = dense_end;
            if dense_end > OLD_START {
                // The last object that stays may reach beyond the dense regions.
                let mut address = old.object_under(dense_end - BLOCK_BYTES);
                while address < dense_end {
                    let object = Object::at(address);
                    address += object.bytes();
                    object.slots_within(&(dense_end..address), |slot| moves.update(slot));
                }
                old.top = address;
            }
            let [_, survivors, eden] = sources;
            for source in [old.top..former.end, survivors, eden] {
                slide(old, &moves, source);
            }
            cards::clean(&former);
            cards::clean(&arenas.range());
        }
        old.trim(former.end);
        self.destinations.reset();
    }

    fn plan(&mut self, bitmap: &Bitmap, sources: &[Range<usize>]) {
        let mut destination = sources[0].start;
        for source in sources {
            for block in (source.start & !(BLOCK_BYTES - 1)..source.end).step_by(BLOCK_BYTES) {
                let bytes = bitmap.bytes_in_block(block);
                if bytes != 0 {
                    self.destinations[block] = Ref::from_address(destination).0;
                    destination += bytes;
                }
            }
        }
    }
}

/// The map from old references to new ones.
struct Moves<'a> {
    bitmap: &'a Bitmap,
    destinations: &'a Destinations,
    dense_end: usize,
    large: Range<usize>,
}

impl Moves<'_> {
    #[inline(always)]
    fn apply(&self, object: Ref) -> Ref {
        let address = object.address();
        if address < self.dense_end || self.large.contains(&address) {
            return object;
        }
        Ref::from_address(Ref(self.destinations[address]).address() + self.bitmap.bytes_before(address))
    }

    #[inline(always)]
    unsafe fn update(&self, slot: usize) {
        // SAFETY: callers pass slots of live objects or arenas.
        unsafe { store(slot, self.apply(load(slot))) }
    }
}

/// The end of the last region up to which the old space is dense.
fn dense_end(bitmap: &Bitmap, used: &Range<usize>, max_filler_bytes: usize) -> usize {
    let mut end = used.start;
    let mut dead_bytes = 0;
    for region in regions(used).filter(|region| region.len() == REGION_BYTES) {
        let live_bytes: usize = region.clone().step_by(BLOCK_BYTES).map(|block| bitmap.bytes_in_block(block)).sum();
        dead_bytes += REGION_BYTES - live_bytes;
        if dead_bytes > max_filler_bytes {
            break;
        }
        if dead_bytes <= (region.end - used.start) / DENSE_RATIO && live_bytes >= REGION_BYTES / 2 {
            end = region.end;
        }
    }
    end
}

/// Splits a range at the borders of regions.
fn regions(range: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let Range { start, end } = *range;
    let borders = (start & !(REGION_BYTES - 1)..end).step_by(REGION_BYTES);
    borders.map(move |border| border.max(start)..end.min(border + REGION_BYTES))
}

unsafe fn fill_gaps(old: &mut Old, bitmap: &Bitmap, dense: Range<usize>) {
    old.filler_bytes = 0;
    let mut address = dense.start;
    while address < dense.end {
        let gap_start = bitmap.find(address..dense.end, false);
        address = bitmap.find(gap_start..dense.end, true);
        // SAFETY: unmarked words are dead.
        unsafe { old.fill(gap_start..address) };
    }
}

/// Appends the marked objects of `source` to the old space, a run of adjacent ones at a time.
unsafe fn slide(old: &mut Old, moves: &Moves, source: Range<usize>) {
    let mut address = moves.bitmap.find(source.clone(), true);
    while address < source.end {
        // A bounded run is still in the cache when it is moved.
        let limit = moves.bitmap.find(address..source.end.min(address + REGION_BYTES / 16), false);
        let (start, destination) = (address, old.top);
        // SAFETY: a run starts at a live object, and its objects are intact until it is moved.
        unsafe {
            while address < limit {
                let object = Object::at(address);
                let bytes = object.bytes();
                object.all_slots(|slot| moves.update(slot));
                old.allocate(bytes);
                address += bytes;
            }
            if start != destination {
                ptr::copy(start as *const u8, destination as *mut u8, address - start);
            }
        }
        address = moves.bitmap.find(address..source.end, true);
    }
}
