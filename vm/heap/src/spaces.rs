//! The spaces that hold objects, and the one limit that they share.
//!
//! No space has a fixed share of the limit. Allocation keeps the sum within it, and keeps enough addresses above the
//! old space for every young object, so neither promotion nor compaction can fail midway.

use std::io;
use std::ops::Range;

use crate::large::{Block, Large};
use crate::layout::{EDEN_START, LARGE_OBJECT_BYTES, MB, OBJECT_ALIGNMENT, OLD_START, PAGE_BYTES};
use crate::machine::mappable_bytes;
use crate::memory::{Mapping, page_up};
use crate::old::Old;
use crate::young::Young;

pub struct Spaces {
    pub young: Young,
    pub old: Old,
    pub large: Large,
    pub max_bytes: usize,
    /// How many bytes of fresh large objects call for a collection.
    pub large_allowance: usize,
    /// All that was ever handed out.
    pub allocated_bytes: usize,
    tenured_memory: Mapping,
}

/// Each end of the range that old and large objects share has small pages for this many bytes.
const SMALL_PAGE_BYTES: usize = 32 * MB;

impl Spaces {
    pub fn new(max_bytes: usize, max_eden_bytes: usize) -> io::Result<Spaces> {
        // Spare addresses make up for the holes between large objects.
        let spare_bytes = (3 * max_bytes).min(mappable_bytes() / 8);
        let ceiling = EDEN_START.min(page_up(OLD_START + max_bytes + spare_bytes + 2 * SMALL_PAGE_BYTES));
        Ok(Spaces {
            young: Young::new(max_eden_bytes)?,
            old: Old::new(ceiling - OLD_START)?,
            large: Large::new(ceiling),
            max_bytes,
            large_allowance: 0,
            allocated_bytes: 0,
            tenured_memory: Mapping::fixed(OLD_START..ceiling)?.with_huge_pages(SMALL_PAGE_BYTES, SMALL_PAGE_BYTES),
        })
    }

    /// The addresses that objects may have.
    pub fn ranges(&self) -> [Range<usize>; 4] {
        let Young { eden, survivors, spare } = &self.young;
        [self.tenured_memory.range(), eden.range(), survivors.range(), spare.range()]
    }

    /// What only a full collection can free.
    pub fn tenured_bytes(&self) -> usize {
        self.old.used().len() + self.large.tenured_bytes
    }

    pub fn used_bytes(&self) -> usize {
        self.young.used_bytes() + self.old.used().len() - self.old.filler_bytes + self.large.used_bytes()
    }

    pub fn free_bytes(&self) -> usize {
        self.max_bytes.saturating_sub(self.used_bytes() + self.old.filler_bytes)
    }

    /// The addresses between old and large objects that no young object may come to need.
    fn spare_address_bytes(&self) -> usize {
        (self.large.floor - self.old.top).saturating_sub(self.young.used_bytes() + 2 * PAGE_BYTES)
    }

    /// Whether the limit leaves room for an object.
    pub fn has_room(&self, bytes: usize) -> bool {
        if bytes < LARGE_OBJECT_BYTES || bytes > self.max_bytes {
            return bytes <= self.free_bytes().min(self.spare_address_bytes());
        }
        let bytes = Block::bytes_for(bytes);
        bytes <= self.free_bytes() && self.large.has_room(bytes, self.spare_address_bytes())
    }

    /// At least `needed` and at most `wanted` bytes of eden, and the part of them that is not yet zero.
    pub fn allocate_young(&mut self, needed: usize, wanted: usize) -> Option<(Range<usize>, Range<usize>)> {
        let room = self.young.eden.free_bytes().min(self.free_bytes()).min(self.spare_address_bytes());
        let bytes = wanted.min(room) & !(OBJECT_ALIGNMENT - 1);
        if bytes < needed {
            return None;
        }
        let eden = &mut self.young.eden;
        let start = eden.top;
        eden.top += bytes;
        self.allocated_bytes += bytes;
        Some((start..eden.top, start..eden.touched.clamp(start, eden.top)))
    }

    /// Takes back the unused end of an allocation in eden, if nothing has come after it.
    pub fn return_young(&mut self, unused: Range<usize>) {
        if unused.end == self.young.eden.top {
            self.young.eden.top = unused.start;
        }
    }

    /// The pages for a large object, and whether they must be zeroed.
    pub fn allocate_large(&mut self, bytes: usize, may_hold_references: bool) -> Option<(Range<usize>, bool)> {
        if !self.has_room(bytes) || self.large.fresh_bytes + bytes > self.large_allowance {
            return None;
        }
        let bytes = Block::bytes_for(bytes);
        let block = self.large.allocate(bytes, self.spare_address_bytes(), may_hold_references)?;
        self.allocated_bytes += bytes;
        if self.old.used().len() + self.young.resident_bytes() + self.large.resident_bytes() > self.max_bytes {
            self.large.trim();
            self.young.trim(true);
        }
        Some(block)
    }
}
