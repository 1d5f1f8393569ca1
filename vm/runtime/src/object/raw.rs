//! Unchecked access to objects by raw reference, for code that knows that no safepoint can come.
//!
//! Java code may race on any field, so every access is atomic. On x86-64 acquire and release cost nothing.

use std::sync::atomic::{AtomicU32, Ordering};

use serval_heap::{ARRAY_BASE, LENGTH_OFFSET, MARK_OFFSET, SHAPE_OFFSET, mark_card};

use crate::{Class, Ref};

/// # Safety
/// `address` must be that of an aligned, mapped 32-bit word for as long as the result is used.
#[inline(always)]
pub unsafe fn word<'a>(address: usize) -> &'a AtomicU32 {
    // SAFETY: by the caller.
    unsafe { AtomicU32::from_ptr(address as *mut u32) }
}

/// # Safety
/// `object` must be live and not null.
#[inline(always)]
pub unsafe fn class_of(object: Ref) -> &'static Class {
    // SAFETY: a header holds the address of its class, whose first field is the shape.
    unsafe { Class::at(word(object.address() + SHAPE_OFFSET).load(Ordering::Relaxed)) }
}

/// # Safety
/// `object` must be live and not null, and the result unused after the next safepoint.
#[inline(always)]
pub unsafe fn mark_of<'a>(object: Ref) -> &'a AtomicU32 {
    // SAFETY: by the caller.
    unsafe { word(object.address() + MARK_OFFSET) }
}

/// # Safety
/// `array` must be a live array.
#[inline(always)]
pub unsafe fn length_of(array: Ref) -> i32 {
    // SAFETY: by the caller; a length never changes.
    unsafe { ((array.address() + LENGTH_OFFSET) as *const i32).read() }
}

#[inline(always)]
pub fn element_address(array: Ref, index: usize, element_bytes: usize) -> usize {
    array.address() + ARRAY_BASE + index * element_bytes
}

/// # Safety
/// `address` must be that of a reference field, element or static.
#[inline(always)]
pub unsafe fn load_reference(address: usize) -> Ref {
    // SAFETY: by the caller.
    Ref(unsafe { word(address) }.load(Ordering::Acquire))
}

/// # Safety
/// As for [`load_reference`], and `value` must be null or live.
#[inline(always)]
pub unsafe fn store_reference(address: usize, value: Ref) {
    // SAFETY: by the caller.
    unsafe { word(address) }.store(value.0, Ordering::Release);
    mark_card(address);
}
