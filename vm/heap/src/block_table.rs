//! Side tables with an entry for each block of the heap.
//!
//! The spaces lie far apart, so a table for all their addresses would take hundreds of megabytes from a process whose
//! address space is limited. One has a fixed place instead, and is mapped only where it stands for a space.

use std::io;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use crate::layout::OBJECT_ALIGNMENT;
use crate::memory::{self, Integer, Mapping, page_down, page_up};

/// The bytes that one entry stands for: a word for each bit of a `u64`.
pub const BLOCK_BYTES: usize = u64::BITS as usize * OBJECT_ALIGNMENT;

/// It is indexed by any address in a block, which must lie in one of its spaces. All entries are zero at first.
pub struct BlockTable<T, const START: usize> {
    parts: Vec<Mapping>,
    entry: PhantomData<T>,
}

impl<T: Integer, const START: usize> BlockTable<T, START> {
    pub fn new(spaces: &[Range<usize>]) -> io::Result<Self> {
        let map = |space: &Range<usize>| {
            let end = space.end.next_multiple_of(BLOCK_BYTES);
            Mapping::fixed(page_down(Self::place(space.start))..page_up(Self::place(end)))
        };
        Ok(BlockTable { parts: spaces.iter().map(map).collect::<io::Result<_>>()?, entry: PhantomData })
    }

    #[inline(always)]
    fn place(address: usize) -> usize {
        START + address / BLOCK_BYTES * size_of::<T>()
    }

    pub fn covers(&self, address: usize) -> bool {
        self.parts.iter().any(|part| part.range().contains(&Self::place(address)))
    }

    /// Zeroes the table and gives all of its pages back.
    pub fn reset(&mut self) {
        // SAFETY: the parts are borrowed exclusively, and zero is a value of their entries.
        self.parts.iter().for_each(|part| unsafe { memory::release(part.range()) });
    }
}

impl<T: Integer, const START: usize> Index<usize> for BlockTable<T, START> {
    type Output = T;

    #[inline(always)]
    fn index(&self, address: usize) -> &T {
        debug_assert!(self.covers(address), "{address:#x} is in no space");
        // SAFETY: the collector asks only about the addresses of objects, whose entries are mapped and this table's own.
        unsafe { &*(Self::place(address) as *const T) }
    }
}

impl<T: Integer, const START: usize> IndexMut<usize> for BlockTable<T, START> {
    #[inline(always)]
    fn index_mut(&mut self, address: usize) -> &mut T {
        debug_assert!(self.covers(address), "{address:#x} is in no space");
        // SAFETY: as in `index`, and the table is borrowed exclusively.
        unsafe { &mut *(Self::place(address) as *mut T) }
    }
}
