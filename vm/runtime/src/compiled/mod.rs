//! The runtime's side of compiled code.

use std::ops::ControlFlow;

use serval_heap::Arena;

use crate::{Class, Method, Ref, Result, Slot, StackFrame, Thread};

/// What the compiler keeps for each method that has run.
#[derive(Default)]
pub struct MethodState {}

/// The [`Method::entry`] of a method without compiled code: a stub that calls `interpreter::call_from_compiled`.
#[inline]
pub fn interpreter_entry() -> usize {
    0
}

/// Called at the first and then every 64th interpreted call of a method. It must not reach a safepoint.
pub(crate) fn count_calls(_thread: &Thread, _method: &'static Method) {}

/// Called at every 1,024th backward branch that is interpreted in a method, if the operand stack is empty. Gives the entry
/// of code that continues the method at the loop header `bci`. It must not reach a safepoint.
pub(crate) fn count_loop(_thread: &Thread, _method: &'static Method, _bci: u16) -> Option<usize> {
    None
}

/// Runs compiled code from the interpreter.
///
/// # Safety
/// `entry` was just read from `method`, and `arguments` are the slots of its arguments, which are no longer roots.
pub(crate) unsafe fn call(
    _thread: &Thread,
    method: &'static Method,
    _entry: usize,
    _arguments: &[Slot],
) -> Result<u64> {
    unreachable!("{method} has no compiled code")
}

/// Runs the rest of a method in the code that [`count_loop`] gave. That code takes over the monitors that the frame has
/// entered, except the method's own.
///
/// # Safety
/// `locals` are the frame's, and are no longer roots: the code must read them before its first safepoint.
pub(crate) unsafe fn enter_loop(
    _thread: &Thread,
    method: &'static Method,
    _entry: usize,
    _locals: &[Slot],
) -> Result<u64> {
    unreachable!("{method} has no compiled code")
}

/// Visits the activations in the run of compiled frames that ends at `exit_frame`, innermost first.
///
/// # Safety
/// A thread that is stopped or current must have left compiled code at `exit_frame`.
pub(crate) unsafe fn walk(
    _exit_frame: usize,
    _visit: &mut dyn FnMut(StackFrame) -> ControlFlow<()>,
) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Visits the references in that run of frames, and a copy of the mirror of each active method's class.
///
/// # Safety
/// As for [`walk`], and the world must be stopped.
pub(crate) unsafe fn visit_roots(_exit_frame: usize, _visit: &mut dyn FnMut(&mut Ref)) {}

/// Called in a pause with classes that are about to be freed; their storages say that they are dead.
pub(crate) fn classes_died(_classes: &[&'static Class]) {}

/// Takes the arenas of those classes, to drop once no code on a stack compares against their addresses.
pub(crate) fn release_arenas(_arenas: Vec<Arena>) {}
