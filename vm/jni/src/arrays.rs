//! Arrays and direct buffers. An array knows its element type, so one function serves all eight of a family.

use std::ops::Range;

use serval_runtime::object::raw;
use serval_runtime::{Class, Kind, KnownClass, KnownField, Obj, Result, exception};

use crate::env::{Env, Handle};

pub extern "C" fn length(env: &Env, array: Handle) -> i32 {
    env.inside(|| Ok(env.object(array)?.length() as i32))
}

pub extern "C" fn new_primitives<const LETTER: u8>(env: &Env, length: i32) -> Handle {
    env.inside(|| Ok(env.local(env.new_array(Class::primitive_array(Kind::of(&[LETTER])), length)?)))
}

pub extern "C" fn new_objects(env: &Env, length: i32, component: Handle, initial: Handle) -> Handle {
    env.inside(|| {
        let component = env.class(component)?;
        component.initialize(env)?;
        let array = env.new_array(component.array_class(env)?, length)?;
        if let Some(initial) = env.get(initial) {
            (0..array.length()).try_for_each(|index| store(env, &array, index, Some(initial.clone())))?;
        }
        Ok(env.local(array))
    })
}

pub extern "C" fn get_object(env: &Env, array: Handle, index: i32) -> Handle {
    env.inside(|| {
        let array = env.object(array)?;
        Ok(env.local(array.element::<Option<Obj>>(checked_index(env, &array, index)?)))
    })
}

pub extern "C" fn set_object(env: &Env, array: Handle, index: i32, value: Handle) {
    env.inside(|| {
        let array = env.object(array)?;
        store(env, &array, checked_index(env, &array, index)?, env.get(value))
    });
}

fn checked_index(env: &Env, array: &Obj, index: i32) -> Result<usize> {
    let range = region(index, 1, array.length());
    range.map(|range| range.start).ok_or_else(|| env.index_out_of_bounds(index, array.length() as i32))
}

fn store(env: &Env, array: &Obj, index: usize, value: Option<Obj>) -> Result<()> {
    if let (Some(value), Some(component)) = (&value, array.class().component)
        && !value.is_instance_of(component)
    {
        let inner = "[]".repeat(serval_classfile::descriptor::dimensions(&component.name));
        let (class, element) = (value.class(), component.element());
        let message = format!("type mismatch: can not store {class} to {element}[{index}]{inner}");
        return Err(env.throw(exception::ARRAY_STORE, message));
    }
    array.set_element(index, value);
    Ok(())
}

/// The indices of a region, if it lies within `length`.
pub fn region(start: i32, count: i32, length: usize) -> Option<Range<usize>> {
    let start = usize::try_from(start).ok()?;
    Some(start..start + usize::try_from(count).ok()?).filter(|range| range.end <= length)
}

/// The memory of some elements, until the next safepoint.
fn memory(array: &Obj, range: Range<usize>) -> *mut [u8] {
    let size = array.class().component.map_or(0, |component| component.kind.bytes());
    std::ptr::slice_from_raw_parts_mut(raw::element_address(array.raw(), range.start, size) as _, range.len() * size)
}

fn all_memory(env: &Env, array: Handle) -> Result<*mut [u8]> {
    env.object(array).map(|array| memory(&array, 0..array.length()))
}

/// `GetTypeArrayRegion` or, with `SET`, `SetTypeArrayRegion`.
pub unsafe extern "C" fn copy_region<const SET: bool>(
    env: &Env,
    array: Handle,
    start: i32,
    count: i32,
    buffer: *mut u8,
) {
    env.inside(|| {
        let array = env.object(array)?;
        let range = region(start, count, array.length()).ok_or_else(|| {
            let (end, length) = (i64::from(start) + i64::from(count), array.length());
            let message = match count {
                ..0 => format!("Length {count} is negative"),
                _ => format!("Array region {start}..{end} out of bounds for length {length}"),
            };
            env.throw(exception::ARRAY_INDEX, message)
        })?;
        let elements = memory(&array, range);
        let (from, to) = if SET { (buffer, elements.cast()) } else { (elements.cast(), buffer) };
        // SAFETY: the region is in bounds, and native code's buffer is as long.
        unsafe { to.copy_from(from, elements.len()) };
        Ok(())
    });
}

/// A copy for native code, with two zero bytes after it, which `free` releases. It is null when memory has run out.
pub fn allocate_copy(bytes: &[u8], is_copy: Option<&mut bool>) -> *mut u8 {
    if let Some(is_copy) = is_copy {
        *is_copy = true;
    }
    // SAFETY: it writes only to the new block.
    unsafe {
        let copy = libc::malloc(bytes.len() + 2).cast::<u8>();
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            copy.add(bytes.len()).write_bytes(0, 2);
        }
        copy
    }
}

pub extern "C" fn get_elements(env: &Env, array: Handle, is_copy: Option<&mut bool>) -> *mut u8 {
    // SAFETY: no safepoint comes during the copy.
    env.inside(|| Ok(allocate_copy(unsafe { &*all_memory(env, array)? }, is_copy)))
}

pub unsafe extern "C" fn release_elements(env: &Env, array: Handle, copy: *mut u8, mode: i32) {
    const COMMIT: i32 = 1;
    const ABORT: i32 = 2;
    if mode != ABORT {
        // SAFETY: it is a copy of this array.
        env.inside(|| all_memory(env, array).map(|to| unsafe { to.cast::<u8>().copy_from(copy, to.len()) }));
    }
    if mode != COMMIT {
        // SAFETY: it came from `allocate_copy`.
        unsafe { libc::free(copy.cast()) };
    }
}

pub extern "C" fn get_critical(env: &Env, array: Handle, is_copy: Option<&mut bool>) -> *mut u8 {
    if let Some(is_copy) = is_copy {
        *is_copy = false;
    }
    env.inside(|| {
        let elements = all_memory(env, array)?;
        env.critical_regions.update(|count| count + 1);
        Ok(elements.cast())
    })
}

pub extern "C" fn release_critical(env: &Env) {
    env.inside(|| {
        env.critical_regions.update(|count| count.saturating_sub(1));
        Ok(())
    });
}

static DIRECT_BUFFER: KnownClass = KnownClass::new("sun/nio/ch/DirectBuffer");
static DIRECT_BYTE_BUFFER: KnownClass = KnownClass::new("java/nio/DirectByteBuffer");
static ADDRESS: KnownField<i64> = KnownField::new("java/nio/Buffer", "address");
static CAPACITY: KnownField<i32> = KnownField::new("java/nio/Buffer", "capacity");

pub extern "C" fn new_direct_buffer(env: &Env, address: i64, capacity: i64) -> Handle {
    env.inside(|| {
        let too_large = |_| env.throw(exception::ILLEGAL_ARGUMENT, format!("capacity {capacity} does not fit an int"));
        let capacity = i32::try_from(capacity).map_err(too_large)?;
        Ok(env.local(env.construct(DIRECT_BYTE_BUFFER.get(), "(JI)V", &[address.into(), capacity.into()])?))
    })
}

pub extern "C" fn direct_buffer_address(env: &Env, buffer: Handle) -> i64 {
    env.inside(|| Ok(direct_buffer(env, buffer).map_or(0, |buffer| ADDRESS.get(&buffer))))
}

pub extern "C" fn direct_buffer_capacity(env: &Env, buffer: Handle) -> i64 {
    env.inside(|| Ok(direct_buffer(env, buffer).map_or(-1, |buffer| CAPACITY.get(&buffer).into())))
}

fn direct_buffer(env: &Env, buffer: Handle) -> Option<Obj> {
    env.get(buffer).filter(|buffer| buffer.is_instance_of(DIRECT_BUFFER.get()))
}
