//! The mark bitmap: one bit for each word of the heap. It is resident only while a trace uses it.

use std::io;
use std::ops::Range;

use crate::block_table::{BLOCK_BYTES, BlockTable};
use crate::layout::{BITMAP_START, OBJECT_ALIGNMENT};

pub struct Bitmap(BlockTable<u64, BITMAP_START>);

impl Bitmap {
    pub fn new(spaces: &[Range<usize>]) -> io::Result<Bitmap> {
        Ok(Bitmap(BlockTable::new(spaces)?))
    }

    /// Whether the other methods may be asked about this address.
    pub fn covers(&self, address: usize) -> bool {
        self.0.covers(address)
    }

    #[inline(always)]
    pub fn is_marked(&self, address: usize) -> bool {
        self.0[address] >> bit(address) & 1 != 0
    }

    /// Marks one word, and says whether it was unmarked.
    #[inline(always)]
    pub fn mark(&mut self, address: usize) -> bool {
        let block = &mut self.0[address];
        let unmarked = *block >> bit(address) & 1 == 0;
        if unmarked {
            *block |= 1 << bit(address);
        }
        unmarked
    }

    /// Marks every word of a non-empty range.
    #[inline(always)]
    pub fn mark_all(&mut self, range: Range<usize>) {
        let last_word = range.end - OBJECT_ALIGNMENT;
        let (first, last) = (range.start & !(BLOCK_BYTES - 1), last_word & !(BLOCK_BYTES - 1));
        let head = u64::MAX << bit(range.start);
        let tail = u64::MAX >> (u64::BITS - 1 - bit(last_word));
        if first == last {
            self.0[first] |= head & tail;
        } else {
            self.0[first] |= head;
            (first + BLOCK_BYTES..last).step_by(BLOCK_BYTES).for_each(|block| self.0[block] = u64::MAX);
            self.0[last] |= tail;
        }
    }

    /// The first word of `range` that is marked, or unmarked, as asked; else the end of the range.
    #[inline(always)]
    pub fn find(&self, range: Range<usize>, marked: bool) -> usize {
        let flip = if marked { 0 } else { u64::MAX };
        let mut address = range.start;
        while address < range.end {
            let bits = (self.0[address] ^ flip) >> bit(address);
            if bits != 0 {
                return range.end.min(address + bits.trailing_zeros() as usize * OBJECT_ALIGNMENT);
            }
            address = (address | (BLOCK_BYTES - 1)) + 1;
        }
        range.end
    }

    /// The marked bytes in the block that holds `address`.
    #[inline(always)]
    pub fn bytes_in_block(&self, address: usize) -> usize {
        self.0[address].count_ones() as usize * OBJECT_ALIGNMENT
    }

    /// The marked bytes that come before `address` in its block.
    #[inline(always)]
    pub fn bytes_before(&self, address: usize) -> usize {
        (self.0[address] & !(u64::MAX << bit(address))).count_ones() as usize * OBJECT_ALIGNMENT
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}

#[inline(always)]
fn bit(address: usize) -> u32 {
    (address % BLOCK_BYTES / OBJECT_ALIGNMENT) as u32
}
