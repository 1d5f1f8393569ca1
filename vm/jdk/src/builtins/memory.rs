//! Blocks of memory, for `Unsafe` and `ScopedMemoryAccess`. Whoever calls them vouches for each address.

use std::ops::ControlFlow;

use libc::c_void;
use serval_runtime::native::{Leaf, Native, builtin};
use serval_runtime::{Result, Thread};

use super::{new_leaf, reference};

pub(super) fn find(name: &str) -> Option<Native> {
    (name == "closeScope0").then(|| builtin(close_scope))
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    Some(match name {
        "allocateMemory0" => new_leaf!(|_, bytes| libc::malloc(bytes as usize) as u64),
        "reallocateMemory0" => new_leaf!(|_, block, bytes| libc::realloc(block as *mut c_void, bytes as usize) as u64),
        "freeMemory0" => new_leaf!(|_, block| {
            libc::free(block as *mut c_void);
            0
        }),
        "setMemory0" => new_leaf!(|_, object, offset, bytes, value| {
            (place(object, offset) as *mut u8).write_bytes(value as u8, bytes as usize);
            0
        }),
        "copyMemory0" => new_leaf!(|_, source, from, target, to, bytes| {
            std::ptr::copy(place(source, from) as *const u8, place(target, to) as *mut u8, bytes as usize);
            0
        }),
        "copySwapMemory0" => new_leaf!(|_, source, from, target, to, bytes, element_bytes| {
            let copied = place(target, to) as *mut u8;
            std::ptr::copy(place(source, from) as *const u8, copied, bytes as usize);
            let elements =
                std::slice::from_raw_parts_mut(copied, bytes as usize).chunks_exact_mut(element_bytes as usize);
            elements.for_each(<[u8]>::reverse);
            0
        }),
        _ => return None,
    })
}

/// The address of an offset in an object. Null is address zero, so with it the offset is an absolute address.
#[inline(always)]
pub(super) fn place(object: u64, offset: u64) -> usize {
    reference(object).address().wrapping_add(offset as usize)
}

/// Whether a moment came at which no other thread was between checking a scope and using its memory. The scope is
/// already marked, so no new access can start.
fn close_scope(thread: &Thread) -> Result<bool> {
    const ATTEMPTS: usize = 100;
    let is_accessing = |other: &&Thread| {
        let mut found = false;
        other.walk(|frame| {
            found = frame.method.class.name == "jdk/internal/misc/ScopedMemoryAccess"
                && frame.method.name.ends_with(b"Internal");
            if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    };
    Ok((0..ATTEMPTS).any(|_| {
        thread.give_way();
        !thread.stop_world(|threads| threads.iter().any(is_accessing))
    }))
}
