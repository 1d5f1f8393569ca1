//! The runtime's side of compiled code: choosing what to compile, and entering, walking, leaving and freeing the code.
//!
//! The compiler is another crate. It [registers](set_compiler) a function for the background thread, which takes
//! [tasks](next_task) and [finishes](finish) them.

mod code;
mod deoptimize;
mod frames;
mod helpers;
mod history;
pub mod layout;
pub mod leaves;
mod metadata;
mod queue;
pub(crate) mod space;
mod store;
mod stubs;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use code::Installed;
pub(crate) use code::{classes_died, collected, method_overridden, methods_replaced, release_arenas};
pub(crate) use frames::{visit_locals, visit_roots, walk};
pub use history::{MethodState, compilations};
pub use metadata::*;
pub(crate) use queue::{HOT, count_calls, count_loop};
pub use queue::{Task, finish, has_tasks, heat, next_task, set_compiler};
use serde::{Deserialize, Serialize};
pub use space::MAX_CODE_BYTES;
pub use store::{Store, store_code_in};

use crate::{Class, Kind, Method, Obj, Ref, Result, Slot, Thread, Thrown};

/// Code that is ready to be installed, and what it assumes.
pub struct Compiled {
    pub assembled: Assembled,
    /// The runtime sets this when an assumption fails.
    pub invalid: &'static AtomicU32,
    pub not_overridden: Vec<&'static Method>,
    /// A class from each storage that the code knows, but that its method's class does not keep loaded.
    pub foreign: Vec<&'static Class>,
    /// The bytecode that went into it.
    pub source_bytes: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// Where the distance to each helper goes.
    pub calls: Vec<(u32, Helper)>,
    pub metadata: Metadata,
}

/// Made with the compiler's thread, before any code.
static INSTALLED: OnceLock<Installed> = OnceLock::new();

#[inline]
fn installed() -> &'static Installed {
    INSTALLED.get().expect("compiled code exists")
}

/// The [`Method::entry`] of a method without compiled code: a stub that calls the interpreter.
#[inline]
pub fn interpreter_entry() -> usize {
    stubs::interpret as *const () as usize
}

/// The [`Method::entry`] of a method that a swap has replaced.
#[inline]
pub(crate) fn forwarding_entry() -> usize {
    stubs::forward as *const () as usize
}

/// Runs compiled code from the interpreter.
///
/// # Safety
/// `entry` was just read from `method`, and `arguments` are the slots of its arguments, which are no longer roots.
#[inline]
pub(crate) unsafe fn call(
    thread: &Thread,
    method: &'static Method,
    entry: usize,
    mut arguments: &[Slot],
) -> Result<u64> {
    let mut registers = [0; layout::REGISTER_ARGUMENTS];
    for (index, &kind) in method.body().parameters.iter().enumerate() {
        let word = to_word(kind, Slot::bits(arguments, kind));
        match registers.get_mut(index) {
            Some(register) => *register = word,
            None => thread.transfer[index - layout::REGISTER_ARGUMENTS].set(word),
        }
        arguments = &arguments[kind.slots()..];
    }
    // SAFETY: by the caller.
    unsafe { run(thread, method, entry, &registers) }
}

/// Runs the rest of a method in the code that [`count_loop`] gave. That code takes over the monitors that the frame has
/// entered, except the method's own.
///
/// # Safety
/// `locals` are the frame's, and are no longer roots: the code must read them before its first safepoint.
pub(crate) unsafe fn enter_loop(
    thread: &Thread,
    method: &'static Method,
    entry: usize,
    locals: &[Slot],
) -> Result<u64> {
    // SAFETY: by the caller.
    unsafe { run(thread, method, entry, &[locals.as_ptr() as u64, 0, 0, 0, 0]) }
}

#[inline]
unsafe fn run(
    thread: &Thread,
    method: &Method,
    entry: usize,
    registers: &[u64; layout::REGISTER_ARGUMENTS],
) -> Result<u64> {
    // SAFETY: callers pass a current entry point and its arguments; an exception is read before any safepoint.
    unsafe {
        let word = stubs::enter(thread, entry, method, registers);
        match Obj::new(thread.exception.replace(Ref::NULL)) {
            None => Ok(from_word(method.returns, word)),
            Some(exception) => Err(Thrown(exception)),
        }
    }
}

/// A value as compiled code passes it, from its raw bits.
#[inline]
fn to_word(kind: Kind, bits: u64) -> u64 {
    if kind == Kind::Reference { Ref(bits as u32).address() as u64 } else { bits }
}

#[inline]
fn from_word(kind: Kind, word: u64) -> u64 {
    match kind {
        Kind::Reference => Ref::from_address(word as usize).0.into(),
        Kind::Long | Kind::Double => word,
        _ => word & 0xffff_ffff,
    }
}
