//! Small routines that compiled code calls directly. None throws, blocks or collects.

use serval_heap::{HEADER_BYTES, mark_cards};

use crate::object::{copy_array_unchecked_elements, raw};
use crate::{Kind, Ref, Thread, classes};

pub extern "C" fn float_remainder(dividend: u32, divisor: u32) -> u32 {
    (f32::from_bits(dividend) % f32::from_bits(divisor)).to_bits()
}

pub extern "C" fn double_remainder(dividend: u64, divisor: u64) -> u64 {
    (f64::from_bits(dividend) % f64::from_bits(divisor)).to_bits()
}

/// `System.arraycopy`, unless that would throw: then it does nothing and gives 0.
///
/// # Safety
/// Both references must be null or live.
pub unsafe extern "C" fn try_copy(source: Ref, from: i32, target: Ref, to: i32, count: i32) -> i32 {
    // SAFETY: by the caller; the copy of checked elements repeats the other's tests of bounds and kinds.
    unsafe {
        if copy_array_unchecked_elements(source, from, target, to, count) {
            return 1;
        }
        let fits = |array: Ref, start: i32| {
            !array.is_null() && (start | count) >= 0 && {
                raw::class_of(array).component.is_some_and(|it| !it.is_primitive())
                    && count <= raw::length_of(array) - start
            }
        };
        let is_storable = |index: i32| {
            let element = raw::load_reference(raw::element_address(source, index as usize, 4));
            let is_instance = |component| element.is_null() || raw::class_of(element).is_subtype_of(component);
            raw::class_of(target).component.is_some_and(is_instance).then_some(element)
        };
        if !fits(source, from) || !fits(target, to) || !(from..from + count).all(|index| is_storable(index).is_some()) {
            return 0;
        }
        // A racing thread may have changed the source, so each element is checked again as it is read.
        for (offset, element) in (0..count).filter_map(|offset| Some((offset, is_storable(from + offset)?))) {
            raw::store_reference(raw::element_address(target, (to + offset) as usize, 4), element);
        }
        1
    }
}

/// `Object.clone`, if that needs only room in the thread's buffer. Gives the copy's address, or else 0.
///
/// # Safety
/// `original` must be live and not null, and the thread the current one.
pub unsafe extern "C" fn try_clone(thread: &Thread, original: Ref) -> usize {
    // SAFETY: by the caller. The copy is new and of the same size, so it needs no barrier.
    unsafe {
        let (class, bytes) = (raw::class_of(original), serval_heap::size_of(original));
        let is_plain =
            class.is_subtype_of(classes::CLONEABLE.get()) && !class.is_reference_object() && !class.has_finalizer;
        let Some(copy) = is_plain.then(|| thread.allocate_quickly(class, bytes)).flatten() else { return 0 };
        let [from, to] = [original, copy].map(|object| (object.address() + HEADER_BYTES) as *mut u8);
        to.copy_from_nonoverlapping(from, bytes - HEADER_BYTES);
        copy.address()
    }
}

/// The routine for a copy whose types and bounds have been checked. It takes the arguments of `System.arraycopy`.
pub fn copier(kind: Kind) -> *const () {
    match (kind, kind.bytes()) {
        (Kind::Reference, _) => copy::<4, true> as *const (),
        (_, 1) => copy::<1, false> as *const (),
        (_, 2) => copy::<2, false> as *const (),
        (_, 4) => copy::<4, false> as *const (),
        _ => copy::<8, false> as *const (),
    }
}

unsafe extern "C" fn copy<const BYTES: usize, const REFERENCES: bool>(
    source: Ref,
    from: u32,
    target: Ref,
    to: u32,
    count: u32,
) {
    let (start, bytes) = (raw::element_address(target, to as usize, BYTES), count as usize * BYTES);
    // SAFETY: the caller has checked both ranges.
    unsafe { std::ptr::copy(raw::element_address(source, from as usize, BYTES) as *const u8, start as *mut u8, bytes) };
    if REFERENCES && bytes != 0 {
        mark_cards(start, bytes);
    }
}
