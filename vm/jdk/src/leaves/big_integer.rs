//! `BigInteger`'s quadratic multiplications, on 64-bit limbs. Java's magnitudes are 32-bit words, the highest first.

use serval_runtime::Kind;
use serval_runtime::native::Leaf;
use smallvec::{SmallVec, smallvec};

use super::routine::{Array, leaf};
use super::vectors::widely;

type Words = Array<u32>;
/// The lowest limb is first.
type Limbs = SmallVec<[u64; 64]>;

pub fn find(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("implMultiplyToLen", "([II[II[I)[I") => leaf!(multiply),
        ("implSquareToLen", "([II[II)[I") => leaf!(|x: Words, length: usize, result: Words, result_length: usize| {
            (result_length == 2 * length).then(|| multiply(x, length, x, length, Some(result)))?
        }),
        ("implMontgomeryMultiply", "([I[I[IIJ[I)[I") => leaf!(montgomery),
        ("implMontgomerySquare", "([I[IIJ[I)[I") => {
            leaf!(|x, modulus, length, inverse, result| montgomery(x, x, modulus, length, inverse, result))
        }
        _ => return None,
    })
}

fn multiply(x: Words, x_length: usize, y: Words, y_length: usize, result: Option<Words>) -> Option<Words> {
    let (x, y, length) = (limbs(x, x_length)?, limbs(y, y_length)?, x_length + y_length);
    let result = result.filter(|result| result.all().len() >= length).or_else(|| Words::allocate(Kind::Int, length))?;
    write(&product(&x, &y), &mut result.all_mut()[..length]);
    Some(result)
}

/// `x * y / 2^(32 * length) mod modulus`, where `inverse` is `-1 / modulus mod 2^64`.
fn montgomery(x: Words, y: Words, modulus: Words, length: usize, inverse: i64, result: Words) -> Option<Words> {
    let modulus = limbs(modulus, length).filter(|modulus| length.is_multiple_of(2) && modulus[0] % 2 == 1)?;
    let mut sum = product(&limbs(x, length)?, &limbs(y, length)?);
    let size = modulus.len();
    let mut overflow = false;
    widely(
        #[inline(always)]
        || {
            for index in 0..size {
                let factor = sum[index].wrapping_mul(inverse as u64);
                let carry = add_multiple(&mut sum[index..], &modulus, factor);
                (sum[index + size], overflow) = sum[index + size].carrying_add(carry, overflow);
            }
        },
    );
    let high = &mut sum[size..];
    while overflow || high.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, subtracted) in high.iter_mut().zip(&modulus) {
            (*limb, borrow) = limb.borrowing_sub(*subtracted, borrow);
        }
        overflow &= !borrow;
    }
    write(high, result.all_mut().get_mut(..length)?);
    Some(result)
}

fn product(x: &[u64], y: &[u64]) -> Limbs {
    let (long, short) = if x.len() < y.len() { (y, x) } else { (x, y) };
    let mut product: Limbs = smallvec![0; x.len() + y.len()];
    let sum = &mut product[..];
    widely(
        #[inline(always)]
        || {
            for (index, factor) in short.iter().enumerate() {
                sum[index + long.len()] = add_multiple(&mut sum[index..], long, *factor);
            }
        },
    );
    product
}

/// Adds `factor * limbs` to the start of `sum`, and gives the carry.
#[inline(always)]
fn add_multiple(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    let mut carry = 0;
    for (sum, limb) in sum.iter_mut().zip(limbs) {
        (*sum, carry) = limb.carrying_mul_add(factor, *sum, carry);
    }
    carry
}

fn limbs(words: Words, length: usize) -> Option<Limbs> {
    let join = |pair: &[u32]| pair.iter().fold(0, |limb, word| limb << 32 | u64::from(*word));
    Some(words.part(0, length).filter(|words| !words.is_empty())?.rchunks(2).map(join).collect())
}

fn write(limbs: &[u64], words: &mut [u32]) {
    for (index, word) in words.iter_mut().rev().enumerate() {
        *word = (limbs[index / 2] >> (index % 2 * 32)) as u32;
    }
}
