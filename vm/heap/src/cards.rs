//! The card table, which tells a minor collection where references to young objects may be.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::layout::{ADDRESS_END, CARD_BYTES, CARD_SHIFT, CARD_TABLE, DIRTY};
use crate::memory::{self, Mapping};

/// The write barrier: call it after storing a reference at `address`, in an object or an arena of a live heap.
#[inline(always)]
pub fn mark_card(address: usize) {
    card(address).store(DIRTY, Relaxed);
}

/// The write barrier for a run of references.
#[inline]
pub fn mark_cards(address: usize, bytes: usize) {
    if bytes != 0 {
        (address & !(CARD_BYTES - 1)..address + bytes).step_by(CARD_BYTES).for_each(mark_card);
    }
}

pub(crate) fn is_dirty(address: usize) -> bool {
    card(address).load(Relaxed) == DIRTY
}

#[inline(always)]
fn card(address: usize) -> &'static AtomicU8 {
    debug_assert!(address < ADDRESS_END, "{address:#x} is outside the heap and has no card");
    // SAFETY: the masked address has a card, in a table that is mapped for as long as there are objects or arenas.
    unsafe { AtomicU8::from_ptr((CARD_TABLE + ((address & (ADDRESS_END - 1)) >> CARD_SHIFT)) as *mut u8) }
}

pub(crate) fn reserve() -> io::Result<Mapping> {
    Mapping::fixed(cards_of(&(0..ADDRESS_END)))
}

fn cards_of(range: &Range<usize>) -> Range<usize> {
    CARD_TABLE + range.start / CARD_BYTES..CARD_TABLE + range.end.div_ceil(CARD_BYTES)
}

/// Cleans the cards of `range`.
///
/// # Safety
/// No other thread stores a reference in the range.
pub(crate) unsafe fn clean(range: &Range<usize>) {
    // SAFETY: the cards are mapped, and the caller's alone.
    unsafe { memory::release(cards_of(range)) }
}

/// Cleans the dirty cards of `range`, and returns the parts of it that they covered.
///
/// # Safety
/// The world is stopped.
pub(crate) unsafe fn take_dirty(range: &Range<usize>) -> Vec<Range<usize>> {
    /// Clean cards are skipped this many at a time, which compiles to vector instructions.
    const STRIDE: usize = 128;
    let table = cards_of(range);
    // SAFETY: the cards are mapped, and no other thread runs a barrier.
    let cards = unsafe { std::slice::from_raw_parts_mut(table.start as *mut u8, table.len()) };
    let base = range.start & !(CARD_BYTES - 1);
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut take = |first: usize, cards: &mut [u8]| {
        for (index, card) in cards.iter_mut().enumerate().filter(|(_, card)| **card != 0) {
            *card = 0;
            let start = base + (first + index) * CARD_BYTES;
            let end = range.end.min(start + CARD_BYTES);
            match runs.last_mut() {
                Some(run) if run.end == start => run.end = end,
                _ => runs.push(start.max(range.start)..end),
            }
        }
    };
    let (strides, rest) = cards.as_chunks_mut::<STRIDE>();
    for (index, stride) in strides.iter_mut().enumerate() {
        if stride.iter().fold(0, |any, card| any | card) != 0 {
            take(index * STRIDE, stride);
        }
    }
    take(strides.len() * STRIDE, rest);
    runs
}
