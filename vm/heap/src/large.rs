//! Large objects: each has pages of its own and never moves.
//!
//! One is *fresh* until its first collection. A minor collection frees the fresh ones that it does not reach, so
//! short-lived buffers cause no full collections; it scans the others whole, so their first stores need no barrier.

use std::ops::Range;

use crate::cards;
use crate::layout::Ref;
use crate::memory::{self, load, page_up, store};
use crate::ranges::FreeRanges;

pub struct Large {
    /// The space grows down, towards the old space. No large object is below this.
    pub floor: usize,
    pub fresh: Vec<Block>,
    pub tenured: Vec<Block>,
    pub fresh_bytes: usize,
    pub tenured_bytes: usize,
    /// Just freed, and still resident: zeroing these is cheaper than faulting in new pages.
    warm: FreeRanges,
    /// Given back to the OS, and so zero.
    cold: FreeRanges,
}

pub struct Block {
    pub pages: Range<usize>,
    pub may_hold_references: bool,
}

/// The bytes of a block before its object. The first says whether the object is fresh and not yet reached.
const PREFIX_BYTES: usize = 16;

impl Block {
    pub fn bytes_for(object_bytes: usize) -> usize {
        page_up(PREFIX_BYTES + object_bytes)
    }

    pub fn object(&self) -> Ref {
        Ref::from_address(self.pages.start + PREFIX_BYTES)
    }

    /// Readies a new block for its object, which may take long and so is done outside the heap's lock.
    ///
    /// # Safety
    /// `pages` and `warm` are a result of [`Large::allocate`], not yet used.
    pub unsafe fn prepare(pages: Range<usize>, warm: bool) -> usize {
        // SAFETY: the pages are the caller's alone.
        unsafe {
            if warm {
                memory::fill(pages.clone(), 0);
            }
            store(pages.start, true);
        }
        pages.start + PREFIX_BYTES
    }
}

/// Whether a minor collection has yet to find a reason to keep a large object.
///
/// # Safety
/// `object` is a large object.
#[inline]
pub unsafe fn is_unreached(object: Ref) -> bool {
    // SAFETY: every large object has the prefix.
    unsafe { load::<u8>(object.address() - PREFIX_BYTES) != 0 }
}

/// # Safety
/// `object` is a large object, and the world is stopped.
pub unsafe fn set_reached(object: Ref) {
    // SAFETY: every large object has the prefix.
    unsafe { store(object.address() - PREFIX_BYTES, false) }
}

impl Large {
    pub fn new(ceiling: usize) -> Large {
        Large {
            floor: ceiling,
            fresh: Vec::new(),
            tenured: Vec::new(),
            fresh_bytes: 0,
            tenured_bytes: 0,
            warm: FreeRanges::default(),
            cold: FreeRanges::default(),
        }
    }

    pub fn used_bytes(&self) -> usize {
        self.fresh_bytes + self.tenured_bytes
    }

    pub fn resident_bytes(&self) -> usize {
        self.used_bytes() + self.warm.bytes()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.tenured.iter().chain(&self.fresh)
    }

    /// Whether `allocate` would succeed.
    pub fn has_room(&self, bytes: usize, room_below: usize) -> bool {
        bytes <= room_below || self.warm.best_fit(bytes).is_some() || self.cold.best_fit(bytes).is_some()
    }

    /// The pages of a new block, and whether they are warm. The floor drops by at most `room_below`.
    pub fn allocate(&mut self, bytes: usize, room_below: usize, references: bool) -> Option<(Range<usize>, bool)> {
        let (pages, warm) = if let Some(pages) = self.warm.take(bytes) {
            (pages, true)
        } else if let Some(pages) = self.cold.take(bytes) {
            (pages, false)
        } else if bytes <= room_below {
            self.floor -= bytes;
            (self.floor..self.floor + bytes, false)
        } else {
            return None;
        };
        self.fresh.push(Block { pages: pages.clone(), may_hold_references: references });
        self.fresh_bytes += bytes;
        Some((pages, warm))
    }

    /// Frees the dead objects among the fresh ones, or among all, and tenures the rest.
    ///
    /// # Safety
    /// The world is stopped, and nothing refers to an object that `is_live` rejects.
    pub unsafe fn sweep(&mut self, all: bool, is_live: impl Fn(Ref) -> bool) {
        self.trim();
        let mut blocks = std::mem::take(&mut self.fresh);
        self.fresh_bytes = 0;
        if all {
            blocks.append(&mut self.tenured);
            self.tenured_bytes = 0;
        }
        for block in blocks {
            if is_live(block.object()) {
                // SAFETY: the block's object is large, and the world is stopped.
                unsafe { set_reached(block.object()) };
                self.tenured_bytes += block.pages.len();
                self.tenured.push(block);
            } else {
                if block.may_hold_references {
                    // SAFETY: the world is stopped.
                    unsafe { cards::clean(&block.pages) };
                }
                self.warm.insert(block.pages);
            }
        }
    }

    /// Gives the warm pages back.
    pub fn trim(&mut self) {
        for pages in self.warm.take_all() {
            // SAFETY: the pages are free.
            unsafe { memory::release(pages.clone()) };
            let joined = self.cold.insert(pages);
            if joined.start == self.floor {
                self.cold.remove(&joined);
                self.floor = joined.end;
            }
        }
    }
}
