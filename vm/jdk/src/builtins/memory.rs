//! Blocks of memory, for `Unsafe` and `ScopedMemoryAccess`. Whoever calls them vouches for each address.

use std::ops::ControlFlow;

use libc::c_void;
use serval_runtime::native::{Native, builtin};
use serval_runtime::{Obj, Result, Thread};

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        // SAFETY: `malloc` has no precondition.
        "allocateMemory0" => {
            builtin(|_: &Thread, _: Obj, bytes: i64| Ok(unsafe { libc::malloc(bytes as usize) } as i64))
        }
        "reallocateMemory0" => builtin(|_: &Thread, _: Obj, block: i64, bytes: i64| {
            // SAFETY: the caller vouches for the block.
            Ok(unsafe { libc::realloc(block as *mut c_void, bytes as usize) } as i64)
        }),
        "freeMemory0" => builtin(|_: &Thread, _: Obj, block: i64| {
            // SAFETY: the caller vouches for the block.
            unsafe { libc::free(block as *mut c_void) };
            Ok(())
        }),
        "setMemory0" => builtin(|_: &Thread, _: Obj, object: Option<Obj>, offset: i64, bytes: i64, value: i8| {
            // SAFETY: the caller vouches for the range.
            unsafe { (address(object.as_ref(), offset) as *mut i8).write_bytes(value as u8, bytes as usize) };
            Ok(())
        }),
        "copyMemory0" => builtin(
            |thread: &Thread, this: Obj, source: Option<Obj>, from: i64, target: Option<Obj>, to: i64, bytes: i64| {
                copy(thread, this, source, from, target, to, bytes, 1)
            },
        ),
        "copySwapMemory0" => builtin(copy),
        "closeScope0" => builtin(close_scope),
        _ => return None,
    })
}

/// Valid until the next safepoint.
pub(super) fn address(object: Option<&Obj>, offset: i64) -> usize {
    object.map_or(0, |object| object.raw().address()).wrapping_add(offset as usize)
}

/// Copies primitives, and reverses the bytes of each element.
#[expect(clippy::too_many_arguments, reason = "they are those of the Java method")]
fn copy(
    _: &Thread,
    _: Obj,
    source: Option<Obj>,
    from: i64,
    target: Option<Obj>,
    to: i64,
    bytes: i64,
    element_bytes: i64,
) -> Result<()> {
    let (from, to) = (address(source.as_ref(), from) as *const u8, address(target.as_ref(), to) as *mut u8);
    // SAFETY: the caller vouches for both ranges, and no safepoint comes before the last use.
    let copied = unsafe {
        std::ptr::copy(from, to, bytes as usize);
        std::slice::from_raw_parts_mut(to, bytes as usize)
    };
    if element_bytes > 1 {
        copied.chunks_exact_mut(element_bytes as usize).for_each(<[u8]>::reverse);
    }
    Ok(())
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
        thread.outside(std::thread::yield_now);
        !thread.stop_world(|threads| threads.iter().any(is_accessing))
    }))
}
