//! The memory of a thread's value stack, lock stack and handles, and the bounds of its native stack.

use std::io;
use std::ops::Range;

use crate::Slot;

/// Native stack kept free below the last Java frame: for the VM itself, native libraries and throwing the overflow.
pub(super) const NATIVE_RESERVE: usize = 160 << 10;
/// A thread that needs more handles takes them from the C heap.
const HANDLE_BYTES: usize = 64 << 10;

/// One mapping, of which only the touched pages take memory.
pub(crate) struct Stacks {
    pub values: Range<*mut Slot>,
    pub locks: Range<*mut u64>,
    pub handles: Range<*mut Slot>,
    /// The value of [`Thread::stack_limit`](super::Thread::stack_limit) when no poll is pending.
    pub native_limit: usize,
}

impl Stacks {
    /// For the calling thread, with room for about as deep a recursion as `stack_bytes` gives on HotSpot.
    pub fn new(stack_bytes: usize) -> io::Result<Self> {
        let lock_bytes = stack_bytes.next_multiple_of(4096);
        let value_bytes = lock_bytes * 2;
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
        let bytes = value_bytes + lock_bytes + HANDLE_BYTES;
        // SAFETY: a new anonymous mapping, which is then cut into three parts.
        unsafe {
            let values = libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0);
            if values == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(values, bytes, libc::MADV_NOHUGEPAGE);
            let (locks, handles) = (values.byte_add(value_bytes), values.byte_add(value_bytes + lock_bytes));
            Ok(Self {
                values: values.cast()..locks.cast(),
                locks: locks.cast::<u64>().add(1)..handles.cast(),
                handles: handles.cast()..values.byte_add(bytes).cast(),
                native_limit: native_limit(stack_bytes),
            })
        }
    }

    /// # Safety
    /// Nothing may use the stacks again.
    pub unsafe fn release(&self) {
        // SAFETY: this is the whole mapping.
        unsafe { libc::munmap(self.values.start.cast(), self.handles.end as usize - self.values.start as usize) };
    }
}

fn native_limit(stack_bytes: usize) -> usize {
    let (mut bottom, mut bytes) = (std::ptr::null_mut(), 0);
    let mut attributes = std::mem::MaybeUninit::uninit();
    // SAFETY: the attributes are used only once they are filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    // A small stack that a native library made still gets to run some Java.
    let floor = bottom as usize + NATIVE_RESERVE.min(bytes / 2);
    floor.max(stack_pointer().saturating_sub(stack_bytes))
}

#[inline(always)]
pub(super) fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// # Safety
/// The range must be part of one stack, which nothing else uses meanwhile.
pub(super) unsafe fn between<'a, T>(start: *mut T, end: *mut T) -> &'a mut [T] {
    // SAFETY: by the caller.
    unsafe { std::slice::from_raw_parts_mut(start, end.offset_from_unsigned(start)) }
}
