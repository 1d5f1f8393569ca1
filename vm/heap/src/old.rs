//! The old space: an unbroken run of objects, with a table that finds the object under any card.

use std::io;
use std::ops::Range;

use crate::arena::ArenaSpace;
use crate::layout::{
    ARRAY_BASE, CARD_BYTES, HEADER_BYTES, LARGE_OBJECT_BYTES, LENGTH_OFFSET, OBJECT_ALIGNMENT, OLD_START,
};
use crate::memory::{self, Table, page_up, store};
use crate::shape::Object;

pub struct Old {
    pub top: usize,
    /// Gaps that the last compaction left in dense regions.
    pub filler_bytes: usize,
    /// For each card, how many words before it the object that covers its first byte starts.
    starts: Table<u16>,
}

/// How far past an object's end a copy may read and write.
pub const OVERSHOOT_BYTES: usize = 32;

const _: () = assert!(LARGE_OBJECT_BYTES / OBJECT_ALIGNMENT <= u16::MAX as usize);

impl Old {
    pub fn new(max_bytes: usize) -> io::Result<Old> {
        Ok(Old { top: OLD_START, filler_bytes: 0, starts: Table::new(max_bytes / CARD_BYTES)? })
    }

    pub fn used(&self) -> Range<usize> {
        OLD_START..self.top
    }

    /// Makes room for an object. `Spaces` admits no more objects than there are addresses for here.
    #[inline(always)]
    pub fn allocate(&mut self, bytes: usize) -> usize {
        let address = self.top;
        self.top += bytes;
        self.record(address, bytes);
        address
    }

    #[inline(always)]
    fn record(&mut self, address: usize, bytes: usize) {
        let mut card = (address + CARD_BYTES - 1) & !(CARD_BYTES - 1);
        while card < address + bytes {
            self.starts[(card - OLD_START) / CARD_BYTES] = ((card - address) / OBJECT_ALIGNMENT) as u16;
            card += CARD_BYTES;
        }
    }

    /// The start of the object that covers the first byte of a card below the top.
    #[inline]
    pub fn object_under(&self, card: usize) -> usize {
        card - usize::from(self.starts[(card - OLD_START) / CARD_BYTES]) * OBJECT_ALIGNMENT
    }

    /// Replaces dead objects, whose shapes may be about to go, by objects without references.
    ///
    /// # Safety
    /// The world is stopped, and the gap is in this space and holds nothing live.
    pub unsafe fn fill(&mut self, gap: Range<usize>) {
        self.filler_bytes += gap.len();
        for address in gap.clone().step_by(LARGE_OBJECT_BYTES) {
            let bytes = LARGE_OBJECT_BYTES.min(gap.end - address);
            // SAFETY: what is written lies in the gap.
            unsafe {
                if bytes == HEADER_BYTES {
                    store(address, ArenaSpace::WORD_FILLER as u64);
                } else {
                    store(address, ArenaSpace::ARRAY_FILLER as u64);
                    store(address + LENGTH_OFFSET, (bytes - ARRAY_BASE) as u32);
                }
            }
            self.record(address, bytes);
        }
    }

    /// Gives back the memory between the top and where it was before a compaction.
    pub fn trim(&mut self, former_top: usize) {
        if self.top < former_top {
            // SAFETY: no object is above the top, and large objects keep their distance from it.
            unsafe {
                memory::poison(self.top..page_up(self.top));
                memory::release(page_up(self.top)..page_up(former_top + OVERSHOOT_BYTES));
            }
            let entry = |address: usize| (address - OLD_START).div_ceil(CARD_BYTES);
            self.starts.clear(entry(self.top)..entry(former_top));
        }
    }
}

/// Visits each slot in `range`, walking the objects from the one at `first`.
///
/// # Safety
/// Intact objects fill the addresses from `first` to the end of the range.
#[inline(always)]
pub unsafe fn walk_slots(first: usize, range: &Range<usize>, mut visit: impl FnMut(usize)) {
    let mut address = first;
    while address < range.end {
        // SAFETY: each object starts where the one before it ends.
        let object = unsafe { Object::at(address) };
        address += object.bytes();
        object.slots_within(range, &mut visit);
    }
}
