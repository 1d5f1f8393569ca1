//! Strings, as UTF-16 and as modified UTF-8. Native code always gets a copy.

use serval_runtime::{Name, Obj, Result};

use crate::arrays::{allocate_copy, region};
use crate::env::{Env, Handle, Text};

pub unsafe extern "C" fn new(env: &Env, units: *const u16, length: i32) -> Handle {
    // SAFETY: native code passes this many units.
    let units = if length > 0 { unsafe { std::slice::from_raw_parts(units, length as usize) } } else { &[] };
    env.inside(|| Ok(env.local(env.new_string_utf16(units)?)))
}

pub extern "C" fn new_utf8(env: &Env, text: Text) -> Handle {
    env.inside(|| Ok(env.local(text.bytes().map(|bytes| decode(env, bytes)).transpose()?)))
}

pub fn decode(env: &Env, bytes: &[u8]) -> Result<Obj> {
    match str::from_utf8(bytes) {
        Ok(text) => env.new_string(text),
        Err(_) => env.new_string_from_name(&Name::from(bytes)),
    }
}

pub extern "C" fn length(env: &Env, string: Handle) -> i32 {
    env.inside(|| Ok(length_of(&env.object(string)?) as i32))
}

fn length_of(string: &Obj) -> usize {
    string.with_string_bytes(|bytes, is_utf16| bytes.len() >> u8::from(is_utf16))
}

pub extern "C" fn utf8_length(env: &Env, string: Handle) -> i32 {
    env.inside(|| Ok(with_utf8(&env.object(string)?, <[u8]>::len).try_into().unwrap_or(i32::MAX)))
}

pub extern "C" fn chars(env: &Env, string: Handle, is_copy: Option<&mut bool>) -> *mut u8 {
    env.inside(|| {
        let units = env.object(string)?.utf16();
        // SAFETY: these are the bytes of the units.
        Ok(allocate_copy(unsafe { std::slice::from_raw_parts(units.as_ptr().cast(), units.len() * 2) }, is_copy))
    })
}

pub extern "C" fn utf8_chars(env: &Env, string: Handle, is_copy: Option<&mut bool>) -> *mut u8 {
    env.inside(|| Ok(with_utf8(&env.object(string)?, |bytes| allocate_copy(bytes, is_copy) as usize) as *mut u8))
}

fn with_utf8<T>(string: &Obj, work: impl FnOnce(&[u8]) -> T + Send) -> T {
    let is_plain = |bytes: &[u8], is_utf16: bool| !is_utf16 && bytes.is_ascii() && !bytes.contains(&0);
    if string.with_string_bytes(is_plain) {
        string.with_string_bytes(|bytes, _| work(bytes))
    } else {
        work(&string.to_name())
    }
}

pub unsafe extern "C" fn release(_env: *const Env, _string: Handle, copy: *mut u8) {
    // SAFETY: it came from `allocate_copy`.
    unsafe { libc::free(copy.cast()) }
}

pub unsafe extern "C" fn get_region(env: &Env, string: Handle, start: i32, count: i32, buffer: *mut u16) {
    env.inside(|| {
        for (index, unit) in units(env, string, start, count)?.into_iter().enumerate() {
            // SAFETY: native code gives room for the region.
            unsafe { buffer.add(index).write(unit) };
        }
        Ok(())
    });
}

pub unsafe extern "C" fn get_utf8_region(env: &Env, string: Handle, start: i32, count: i32, buffer: *mut u8) {
    env.inside(|| {
        let text = Name::from_utf16(&units(env, string, start, count)?);
        if !buffer.is_null() {
            // SAFETY: native code gives room for the text and, as HotSpot needs, for a terminator.
            unsafe {
                buffer.copy_from_nonoverlapping(text.as_ptr(), text.len());
                buffer.add(text.len()).write(0);
            }
        }
        Ok(())
    });
}

fn units(env: &Env, string: Handle, start: i32, count: i32) -> Result<Vec<u16>> {
    let string = env.object(string)?;
    let range = region(start, count, length_of(&string))
        .ok_or_else(|| env.throw_without_message("java/lang/StringIndexOutOfBoundsException"))?;
    Ok(string.with_string_bytes(|bytes, is_utf16| match is_utf16 {
        true => bytes.as_chunks().0[range].iter().map(|pair| u16::from_ne_bytes(*pair)).collect(),
        false => bytes[range].iter().map(|byte| u16::from(*byte)).collect(),
    }))
}
