//! Comparing, hashing and filling primitive arrays.

use serval_runtime::native::Leaf;
use serval_runtime::object::Primitive;

use super::routine::{Array, Object, bytes_of, leaf, memory};
use super::vectors;

pub fn find(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("vectorizedMismatch", "(Ljava/lang/Object;JLjava/lang/Object;JII)I") => leaf!(mismatch),
        ("equals", "([B[B)Z" | "([Z[Z)Z") => leaf!(equals::<u8>),
        ("equals", "([C[C)Z" | "([S[S)Z") => leaf!(equals::<u16>),
        ("equals", "([I[I)Z") => leaf!(equals::<i32>),
        ("equals", "([J[J)Z") => leaf!(equals::<i64>),
        ("hashCode", "([B)I") => leaf!(hash::<i8>),
        ("hashCode", "([C)I") => leaf!(hash::<u16>),
        ("hashCode", "([S)I") => leaf!(hash::<i16>),
        ("hashCode", "([I)I") => leaf!(hash::<i32>),
        ("fill", "([BB)V" | "([ZZ)V") => leaf!(fill::<u8>),
        ("fill", "([CC)V" | "([SS)V") => leaf!(fill::<u16>),
        ("fill", "([II)V" | "([FF)V") => leaf!(fill::<i32>),
        ("fill", "([JJ)V" | "([DD)V") => leaf!(fill::<i64>),
        ("fill", "([BIIB)V" | "([ZIIZ)V") => leaf!(fill_range::<u8>),
        ("fill", "([CIIC)V" | "([SIIS)V") => leaf!(fill_range::<u16>),
        ("fill", "([IIII)V" | "([FIIF)V") => leaf!(fill_range::<i32>),
        ("fill", "([JIIJ)V" | "([DIID)V") => leaf!(fill_range::<i64>),
        _ => return None,
    })
}

#[inline(always)]
pub fn equals<T: Primitive>(left: Array<T>, right: Array<T>) -> Option<bool> {
    Some(vectors::equal(bytes_of(left.all()), bytes_of(right.all())))
}

fn hash<T: Primitive + Into<i32>>(array: Array<T>) -> Option<i32> {
    Some(vectors::hash(1, array.all()))
}

fn fill<T: Primitive>(array: Array<T>, value: T) -> Option<()> {
    fill_range(array, 0, array.all().len(), value)
}

fn fill_range<T: Primitive>(array: Array<T>, start: usize, end: usize, value: T) -> Option<()> {
    array.all_mut().get_mut(start..end).map(|part| part.fill(value))
}

/// The index of the first differing element, or the complement of the number left unchecked, which is zero.
fn mismatch(
    left: Option<Object>,
    left_offset: i64,
    right: Option<Object>,
    right_offset: i64,
    length: usize,
    scale: usize,
) -> Option<i32> {
    let bytes = |base: Option<Object>, offset: i64| {
        // SAFETY: these are `Unsafe` addresses, which the JDK has checked.
        unsafe { memory(base.map_or(0, Object::address) + offset as usize, length << scale) }
    };
    let byte = vectors::mismatch(bytes(left, left_offset), bytes(right, right_offset));
    Some(byte.map_or(!0, |byte| (byte >> scale) as i32))
}
