//! Identity hashes.
//!
//! A mark has room for 26 bits, and random numbers of that size collide far more often than HotSpot's of 31 bits. So
//! objects are numbered instead, and the number is scrambled one to one: no two hashes are equal until 2^26 have been
//! given out.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serval_heap::HASH_SHIFT;

use super::raw;
use crate::Ref;

/// The stored bits are multiplied by this, to fill the range of a positive `int`.
pub const SPREAD: u32 = (1 << (HASH_SHIFT - 1)) - 1;

const STORED_BITS: u32 = u32::BITS - HASH_SHIFT;
/// A thread takes this many numbers at a time.
const BATCH: u32 = 64;

static NUMBERS_TAKEN: AtomicU32 = AtomicU32::new(0);

/// The object's identity hash, which is chosen at the first call and is never zero.
///
/// # Safety
/// `object` must be live and not null.
#[inline]
pub unsafe fn identity_hash(object: Ref) -> i32 {
    // SAFETY: by the caller.
    let mark = unsafe { raw::mark_of(object) };
    loop {
        let seen = mark.load(Relaxed);
        let stored = seen >> HASH_SHIFT;
        if stored != 0 {
            return (stored * SPREAD) as i32;
        }
        let _ = mark.compare_exchange(seen, seen | scramble(next_number()) << HASH_SHIFT, Relaxed, Relaxed);
    }
}

fn next_number() -> u32 {
    thread_local! {
        static NEXT: Cell<u32> = const { Cell::new(0) };
    }
    let number = match NEXT.get() {
        next if next.is_multiple_of(BATCH) => NUMBERS_TAKEN.fetch_add(BATCH, Relaxed),
        next => next,
    };
    NEXT.set(number.wrapping_add(1));
    number
}

/// Each step can be undone within the stored bits, so different numbers stay different.
fn scramble(number: u32) -> u32 {
    let step = |bits: u32, odd_factor: u32| {
        let product = bits.wrapping_mul(odd_factor) % (1 << STORED_BITS);
        product ^ product >> (STORED_BITS / 2)
    };
    step(step(number, 0x9e37_79b1), 0x85eb_ca6b)
}

pub(crate) fn numbers_taken() -> u32 {
    NUMBERS_TAKEN.load(Relaxed)
}

/// Passes over the numbers of objects that come from another process.
pub(crate) fn skip_numbers(taken: u32) {
    NUMBERS_TAKEN.fetch_max(taken, Relaxed);
}
