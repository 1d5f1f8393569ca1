//! The parts of a call that the interpreter's loop leaves to functions.
//!
//! Each takes the thread with its `top` just past the call's arguments.

use super::Quickened;
use crate::class::{Body, Intrinsic, handle_target, member_target};
use crate::native::Leaf;
use crate::object::raw;
use crate::thread::{Frame, FrameKind};
use crate::{Method, Obj, Ref, Result, Slot, Thread, Thrown, compiled, exception};

/// Makes a frame whose first `given` locals are in place, and makes it the thread's current one.
///
/// # Safety
/// There must be room for it at `locals`.
#[inline(always)]
pub(super) unsafe fn push_frame(
    thread: &Thread,
    method: &'static Method,
    code: &Quickened,
    locals: *mut Slot,
    given: usize,
) -> *mut Frame {
    // SAFETY: by the caller.
    unsafe {
        let frame = locals.add(code.max_locals.into()).cast::<Frame>();
        let mut local = locals.add(given);
        while local < frame.cast() {
            // Volatile, or this short loop becomes a call of `memset`.
            local.write_volatile(Slot::default());
            local = local.add(1);
        }
        let (previous, saved) = (thread.frame.replace(frame), thread.lock_top.get() as usize);
        frame.write(Frame { previous, method, pc: code.words.as_ptr(), locals, saved, kind: FrameKind::Plain });
        frame
    }
}

/// # Safety
/// `arguments` must be those of `method`.
#[inline(always)]
pub(super) unsafe fn monitor_of(method: &Method, arguments: *const Slot) -> Ref {
    // SAFETY: by the caller.
    if method.is_static() { method.class.mirror } else { unsafe { arguments.read() }.reference() }
}

/// # Safety
/// `object` must be live and not null.
#[inline(always)]
pub(super) unsafe fn lock(thread: &Thread, object: Ref) -> Result<()> {
    // SAFETY: by the caller.
    if unsafe { thread.try_lock_quickly(object) } { Ok(()) } else { lock_slowly(thread, object) }
}

#[inline(never)]
fn lock_slowly(thread: &Thread, object: Ref) -> Result<()> {
    thread.lock(&Obj::root(object))
}

/// # Safety
/// `arguments` must be those of the leaf's method.
#[inline(never)]
pub(super) unsafe fn call_leaf(leaf: Leaf, body: &Body, mut arguments: &[Slot]) -> u64 {
    let mut words = [0; 8];
    for (word, kind) in words.iter_mut().zip(body.parameters) {
        *word = Slot::bits(arguments, *kind);
        arguments = &arguments[kind.slots()..];
    }
    // SAFETY: by the caller.
    unsafe { leaf(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]) }
}

/// # Safety
/// `arguments` must be those of `method`, at the top of the value stack.
#[inline(never)]
pub(super) unsafe fn call_native(
    thread: &Thread,
    method: &'static Method,
    arguments: *mut Slot,
    count: usize,
) -> Result<u64> {
    let (frame, previous) = (thread.top.get().cast::<Frame>(), thread.frame.get());
    // SAFETY: the stack's reserve has room for the frame. Only the collector changes the arguments during the call.
    unsafe {
        frame.write(Frame {
            previous,
            method,
            pc: std::ptr::null(),
            locals: arguments,
            saved: 0,
            kind: FrameKind::Native,
        });
        thread.top.set(frame.add(1).cast());
        thread.frame.set(frame);
        let run = || method.native(thread)?(thread, std::slice::from_raw_parts(arguments, count));
        let result = if method.is_synchronized() {
            thread.synchronized(&Obj::root(monitor_of(method, arguments)), run)
        } else {
            run()
        };
        thread.frame.set(previous);
        result
    }
}

/// The method that a method-handle intrinsic passes its arguments on to. A `linkTo` method's last one is not among them.
///
/// # Safety
/// `arguments` must be those of the intrinsic.
#[inline(never)]
pub(super) unsafe fn intrinsic_target(
    thread: &Thread,
    intrinsic: Intrinsic,
    arguments: *const Slot,
    count: usize,
) -> Result<&'static Method> {
    let unresolved = || thread.throw(exception::INTERNAL, "a method handle names no method");
    // SAFETY: only the JDK's own code can call these, and it passes a handle first or a member last.
    unsafe {
        let receiver = || {
            Some(arguments.read().reference()).filter(|object| !object.is_null()).ok_or_else(|| thread.null_pointer())
        };
        if intrinsic == Intrinsic::InvokeBasic {
            return handle_target(receiver()?).ok_or_else(unresolved);
        }
        let method = member_target(arguments.add(count - 1).read().reference()).ok_or_else(unresolved)?;
        method.class.link(thread)?;
        if method.is_static() {
            return Ok(method);
        }
        let class = raw::class_of(receiver()?);
        if intrinsic == Intrinsic::LinkByReceiver { class.select(thread, method) } else { Ok(method) }
    }
}

/// # Safety
/// `receiver` must be live and not null.
#[cold]
pub(super) unsafe fn abstract_called(thread: &Thread, method: &Method, receiver: Ref) -> Thrown {
    // SAFETY: by the caller.
    thread.throw(exception::ABSTRACT_METHOD, unsafe { raw::class_of(receiver) }.missing_implementation(method))
}

/// Lets compiled code finish the current frame, which stays on the stack, empty, until it returns.
///
/// # Safety
/// `entry` must be compiled for the loop that the frame is at, with no operands.
#[inline(never)]
pub(super) unsafe fn enter_loop(thread: &Thread, method: &'static Method, entry: usize) -> Result<u64> {
    // SAFETY: the frame is the current one. Its locals are moved, with no safepoint, to code that reads them at once.
    unsafe {
        let frame = thread.frame.get();
        let locals = std::slice::from_raw_parts_mut((*frame).locals, method.quickened().max_locals.into());
        let moved: smallvec::SmallVec<[Slot; 32]> = locals.iter_mut().map(std::mem::take).collect();
        let kind = std::mem::replace(&mut (*frame).kind, FrameKind::Replaced);
        let floor = (*frame).saved;
        // The method's own monitor stays with this frame.
        (*frame).saved += usize::from(kind == FrameKind::Synchronized) * size_of::<u64>();
        let result = compiled::enter_loop(thread, method, entry, &moved);
        ((*frame).kind, (*frame).saved) = (kind, floor);
        // The compiled code has already tried the method's handlers.
        (*frame).pc = std::ptr::null();
        result
    }
}
