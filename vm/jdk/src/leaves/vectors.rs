//! Loops over slices that several routines share. Most inputs are short, so each starts without setup.

use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};

/// Runs `work` compiled for AVX2 and BMI2 where the CPU has them. `work` must be marked `#[inline(always)]`.
#[inline(always)]
pub fn widely<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2,bmi2")]
    fn wide<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") {
        // SAFETY: the CPU has these features.
        unsafe { wide(work) }
    } else {
        work()
    }
}

/// The first index at which two slices differ, within the shorter.
#[inline(always)]
pub fn mismatch(left: &[u8], right: &[u8]) -> Option<usize> {
    let first_set = |bits: u64, bits_each: u32| (bits != 0).then(|| (bits.trailing_zeros() / bits_each) as usize);
    match left.len().min(right.len()) {
        16.. => in_windows::<16>(left, right, |left, right| {
            // SAFETY: both hold 16 bytes, and every x86-64 has SSE2.
            let equal = unsafe {
                _mm_movemask_epi8(_mm_cmpeq_epi8(
                    _mm_loadu_si128(left.as_ptr().cast()),
                    _mm_loadu_si128(right.as_ptr().cast()),
                ))
            };
            first_set((!equal as u16).into(), 1)
        }),
        8.. => {
            in_windows(left, right, |left, right| first_set(u64::from_le_bytes(left) ^ u64::from_le_bytes(right), 8))
        }
        4.. => in_windows(left, right, |left, right| {
            first_set((u32::from_le_bytes(left) ^ u32::from_le_bytes(right)).into(), 8)
        }),
        _ => left.iter().zip(right).position(|(left, right)| left != right),
    }
}

/// Compares `N` bytes at a time; the last window overlaps the one before it.
#[inline(always)]
fn in_windows<const N: usize>(
    left: &[u8],
    right: &[u8],
    compare: impl Fn([u8; N], [u8; N]) -> Option<usize>,
) -> Option<usize> {
    let length = left.len().min(right.len());
    let (left, right) = (&left[..length], &right[..length]);
    let mut windows = left.as_chunks().0.iter().zip(right.as_chunks().0).enumerate();
    (windows.find_map(|(index, (left, right))| Some(index * N + compare(*left, *right)?)))
        .or_else(|| Some(length - N + compare(*left.last_chunk()?, *right.last_chunk()?)?))
}

#[inline(always)]
pub fn equal(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len() && if left.len() > 64 { left == right } else { mismatch(left, right).is_none() }
}

/// As `Iterator::position`, but tests whole chunks without branching.
#[inline(always)]
pub fn position(units: &[u16], is_wanted: impl Fn(u16) -> bool) -> Option<usize> {
    let lacks_it = |chunk: &&[u16; 16]| !chunk.iter().fold(false, |found, unit| found | is_wanted(*unit));
    let start = units.as_chunks().0.iter().take_while(lacks_it).count() * 16;
    Some(start + units[start..].iter().position(|unit| is_wanted(*unit))?)
}

/// The hash of strings and arrays: `hash = 31 * hash + element`, from `seed`.
#[inline(always)]
pub fn hash<T: Copy + Into<i32>>(mut seed: i32, mut elements: &[T]) -> i32 {
    const LANES: usize = 32;
    let add = |hash: i32, factor: i32, element: i32| hash.wrapping_mul(factor).wrapping_add(element);
    if elements.len() >= 2 * LANES {
        let (chunks, rest) = elements.as_chunks::<LANES>();
        let mut lanes = [0; LANES];
        lanes[LANES - 1] = seed;
        widely(
            #[inline(always)]
            || {
                for chunk in chunks {
                    for lane in 0..LANES {
                        lanes[lane] = add(lanes[lane], const { 31i32.wrapping_pow(LANES as u32) }, chunk[lane].into());
                    }
                }
            },
        );
        (seed, elements) = (lanes.into_iter().fold(0, |hash, lane| add(hash, 31, lane)), rest);
    }
    // Four at a time, so that few of the multiplications wait for each other.
    let each = |seed, elements: &[T]| elements.iter().fold(seed, |hash, element| add(hash, 31, (*element).into()));
    let (fours, rest) = elements.as_chunks::<4>();
    each(fours.iter().fold(seed, |hash, four| add(hash, 31 * 31 * 31 * 31, each(0, four))), rest)
}
