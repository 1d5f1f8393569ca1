//! The nursery: eden, where objects start, and the two survivor spaces between which they are copied.

use std::io;
use std::ops::Range;

use crate::cards;
use crate::layout::{EDEN_START, LARGE_OBJECT_BYTES, MB, SURVIVOR_STARTS};
use crate::memory::{self, Mapping, page_up};

pub struct Young {
    pub eden: BumpSpace,
    /// Holds the objects that survived the last minor collection.
    pub survivors: BumpSpace,
    /// Empty, except during a minor collection.
    pub spare: BumpSpace,
}

/// Under stress eden creeps through this much memory, so that a stale reference finds poison and no new object.
const STRESS_WINDOW_BYTES: usize = 8 * MB;
/// Eden is this many times the size of a survivor space.
const SURVIVOR_RATIO: usize = 4;

impl Young {
    pub fn new(max_eden_bytes: usize) -> io::Result<Young> {
        let survivor = |start| BumpSpace::new(start, max_eden_bytes / SURVIVOR_RATIO, 2 * MB);
        Ok(Young {
            eden: BumpSpace::new(EDEN_START, max_eden_bytes + STRESS_WINDOW_BYTES, 4 * MB)?,
            survivors: survivor(SURVIVOR_STARTS[0])?,
            spare: survivor(SURVIVOR_STARTS[1])?,
        })
    }

    pub fn bytes_with_eden(eden_bytes: usize) -> usize {
        eden_bytes + 2 * (eden_bytes / SURVIVOR_RATIO)
    }

    pub fn used_bytes(&self) -> usize {
        self.eden.used().len() + self.survivors.used().len()
    }

    pub fn resident_bytes(&self) -> usize {
        self.eden.resident_bytes() + self.survivors.resident_bytes() + self.spare.resident_bytes()
    }

    /// Empties eden and the survivor space, and lets the spare one take its place.
    ///
    /// # Safety
    /// The world is stopped, and every live object has been copied out of the two.
    pub unsafe fn flip(&mut self, stress: bool) {
        if stress {
            // SAFETY: the caller's promise.
            unsafe {
                memory::poison(self.eden.used());
                memory::poison(self.survivors.used());
            }
            self.eden.start = if self.eden.top < EDEN_START + STRESS_WINDOW_BYTES { self.eden.top } else { EDEN_START };
        }
        for space in [&mut self.eden, &mut self.survivors] {
            space.touched = space.touched.max(space.top);
            space.top = space.start;
        }
        std::mem::swap(&mut self.survivors, &mut self.spare);
    }

    pub fn set_capacity(&mut self, eden_bytes: usize) {
        self.eden.capacity = eden_bytes;
        self.survivors.capacity = eden_bytes / SURVIVOR_RATIO;
        self.spare.capacity = eden_bytes / SURVIVOR_RATIO;
    }

    /// Gives back the unused pages beyond each space's capacity, or all of them.
    pub fn trim(&mut self, all: bool) {
        for space in [&mut self.eden, &mut self.survivors, &mut self.spare] {
            let keep = page_up(space.top.max(if all { 0 } else { space.start + space.capacity }));
            if keep < space.touched {
                let unused = keep..page_up(space.touched);
                // SAFETY: the range is above the top, so it holds no object.
                unsafe {
                    cards::clean(&unused);
                    memory::release(unused);
                }
                space.touched = keep;
            }
        }
    }
}

pub struct BumpSpace {
    base: usize,
    pub start: usize,
    pub top: usize,
    pub capacity: usize,
    /// Memory above both this and `top` is not resident; in eden, it is also zero.
    pub touched: usize,
    memory: Mapping,
}

impl BumpSpace {
    fn new(base: usize, max_bytes: usize, small_page_bytes: usize) -> io::Result<BumpSpace> {
        // The margin is for the object whose allocation caused a collection, and for copies that overshoot.
        let end = page_up(base + max_bytes + 2 * LARGE_OBJECT_BYTES);
        let memory = Mapping::fixed(base..end)?.with_huge_pages(small_page_bytes, 0);
        Ok(BumpSpace { base, start: base, top: base, capacity: 0, touched: base, memory })
    }

    pub fn range(&self) -> Range<usize> {
        self.memory.range()
    }

    pub fn used(&self) -> Range<usize> {
        self.start..self.top
    }

    pub fn free_bytes(&self) -> usize {
        self.capacity.saturating_sub(self.used().len())
    }

    pub fn resident_bytes(&self) -> usize {
        self.touched.max(self.top) - self.base
    }
}
