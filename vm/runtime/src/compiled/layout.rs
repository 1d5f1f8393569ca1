//! Where compiled code finds the runtime's data, and how it calls.
//!
//! The thread is in `r15`. A call passes the method's address in `rdi`, five arguments in `rsi`, `rdx`, `rcx`, `r8` and
//! `r9`, and any others in the thread's transfer area; the result comes back in `rax`. Floating-point numbers travel as
//! bits and references as addresses, so one stub serves every signature.

use std::mem::offset_of;

use serval_heap::Tlab;

use crate::{Class, Method, Thread};

pub const REGISTER_ARGUMENTS: usize = 5;
pub const TRANSFER_WORDS: usize = 512;
/// A frame is made before the stack is checked, so it has to fit in the reserve below the limit.
pub const LARGEST_FRAME: usize = 32 << 10;

pub const ALLOCATION_TOP: usize = offset_of!(Thread, tlab) + offset_of!(Tlab, top);
pub const ALLOCATION_END: usize = offset_of!(Thread, tlab) + offset_of!(Tlab, end);
pub const STACK_LIMIT: usize = offset_of!(Thread, stack_limit);
pub const POLL: usize = offset_of!(Thread, poll);
pub const THREAD_OBJECT: usize = offset_of!(Thread, object);
pub const LOCKS_TOP: usize = offset_of!(Thread, lock_top);
pub const LOCKS_END: usize = offset_of!(Thread, lock_end);
pub const TRANSFER: usize = offset_of!(Thread, transfer);
pub(super) const EXIT_FRAME: usize = offset_of!(Thread, exit_frame);

pub const VTABLE: usize = offset_of!(Class, vtable);
pub const INTERFACE_TABLE: usize = offset_of!(Class, interface_table);
pub const INTERFACE_BITS: usize = offset_of!(Class, interface_bits);
pub const INTERFACE_BIT: usize = offset_of!(Class, interface_bit);
pub const SUPERTYPE_CACHE: usize = offset_of!(Class, supertype_cache);
pub const CHECK_OFFSET: usize = offset_of!(Class, check_offset);
pub const MIRROR: usize = offset_of!(Class, mirror);
pub const CLASS_STATE: usize = offset_of!(Class, state);
pub const CLASS_KIND: usize = offset_of!(Class, kind);
pub const CLASS_FLAGS: usize = offset_of!(Class, flags);
pub const HAS_FINALIZER: usize = offset_of!(Class, has_finalizer);
pub const INITIALIZER: usize = offset_of!(Class, initializer);
pub const COMPONENT: usize = offset_of!(Class, component);
pub const ARRAY_CLASS: usize = offset_of!(Class, array);

pub const METHOD_ENTRY: usize = offset_of!(Method, entry);
pub(super) const METHOD_KEY: usize = offset_of!(Method, key);

/// The entry point that finds and calls the receiver's implementation of the interface method in `rdi`.
pub fn dispatch_stub() -> usize {
    super::stubs::dispatch as *const () as usize
}
