//! The interpreter, and the ways into it.
//!
//! A method's bytecode is translated at its first call into fixed-width [words](code::Word). An instruction that names the
//! constant pool resolves it when first run, and rewrites itself into a quick form. Calls between interpreted methods use
//! only the value stack; the native stack grows only when Rust or compiled code calls in.

mod calls;
mod code;
mod op;
mod profile;
mod quicken;
mod run;
mod unwind;

pub use code::Quickened;
pub(crate) use code::Word;
pub(crate) use profile::forget_dead_receivers;
pub use profile::{Receivers, Site};

use crate::class::Implementation;
use crate::thread::{Frame, FrameKind};
use crate::{Method, Result, Slot, Thread, Thrown};

/// Value stack kept free past the last interpreted frame, for a native frame and a result.
const RESERVE_SLOTS: usize = 32;

/// Calls a method, in whichever form it has, on the raw bits of its arguments.
///
/// # Safety
/// The arguments must suit the method, whose class is linked, and be current.
pub(crate) unsafe fn call(
    thread: &Thread,
    method: &'static Method,
    arguments: impl Iterator<Item = u64>,
) -> Result<u64> {
    let body = method.body();
    // SAFETY: `enter` has made sure of room for the arguments, which become roots before the first safepoint.
    unsafe {
        enter(thread, method, body.argument_slots, || {
            let written = body.parameters.iter().zip(arguments);
            thread.top.set(written.fold(thread.top.get(), |top, (kind, bits)| Slot::write(top, *kind, bits)));
            thread.check_stack()?;
            if let (Implementation::Native(_), None) = (&body.implementation, body.leaf) {
                return calls::call_native(
                    thread,
                    method,
                    thread.top.get().sub(body.argument_slots),
                    body.argument_slots,
                );
            }
            run::run(thread, op::CALL, method.address())
        })
    }
}

/// One activation that compiled code hands back to the interpreter.
pub struct ResumedFrame<'a> {
    pub method: &'static Method,
    /// The instruction to run again or, in all but the innermost frame, the call that is in progress.
    pub bci: u16,
    /// Any that are missing at the end are zero.
    pub locals: &'a [Slot],
    /// For a call in progress, without its arguments.
    pub stack: &'a [Slot],
    /// How many entries of the lock stack are this frame's to release.
    pub locks: usize,
    /// Whether the first of those is the monitor of a synchronized method.
    pub holds_method_lock: bool,
}

/// Runs these frames, outermost first, until the outermost ends. `thrown` is thrown at the innermost one's instruction.
///
/// # Safety
/// The frames must be a state that their methods can be in, with current references, and the thread's `exit_frame` set.
pub unsafe fn resume(thread: &Thread, frames: &[ResumedFrame<'_>], thrown: Option<Thrown>) -> Result<u64> {
    let slots = frames.iter().map(|frame| frame.method.quickened().frame_slots as usize).sum();
    // SAFETY: `enter` has made sure of room for the frames, and the caller vouches for their content.
    unsafe {
        let mut locks = thread.lock_top.get().sub(frames.iter().map(|frame| frame.locks).sum());
        let floor = locks;
        let result = enter(thread, frames[0].method, slots, || {
            for resumed in frames {
                let (code, locals) = (resumed.method.quickened(), thread.top.get());
                locals.copy_from_nonoverlapping(resumed.locals.as_ptr(), resumed.locals.len());
                let frame = calls::push_frame(thread, resumed.method, code, locals, resumed.locals.len());
                (*frame).pc = code.word_at(resumed.bci);
                (*frame).saved = locks as usize;
                if resumed.holds_method_lock {
                    (*frame).kind = FrameKind::Synchronized;
                }
                locks = locks.add(resumed.locks);
                let operands = frame.add(1).cast::<Slot>();
                operands.copy_from_nonoverlapping(resumed.stack.as_ptr(), resumed.stack.len());
                thread.top.set(operands.add(resumed.stack.len()));
            }
            thrown.map_or(Ok(()), |thrown| unwind::unwind(thread, thrown))?;
            run::run(thread, op::CONTINUE, 0)
        });
        // Frames that found no room have not released their monitors.
        while thread.lock_top.get() > floor {
            thread.unlock_last();
        }
        result
    }
}

/// Runs `work` above a new entry frame, with room for this many slots. The frame keeps `method` loaded, and tells the kind
/// of the result.
///
/// # Safety
/// The thread's `top` must be current.
#[inline]
unsafe fn enter(
    thread: &Thread,
    method: &'static Method,
    slots: usize,
    work: impl FnOnce() -> Result<u64>,
) -> Result<u64> {
    static CODE: [Word; 2] = [Word::new(op::DATA, 0, 0), Word::new(op::FINISH, 0, 0)];
    let (top, previous) = (thread.top.get(), thread.frame.get());
    if !has_room(thread, top, Frame::SLOTS + slots) {
        return Err(thread.stack_overflow());
    }
    let (frame, saved) = (top.cast::<Frame>(), thread.exit_frame.replace(0));
    // SAFETY: there is room.
    unsafe {
        frame.write(Frame { previous, method, pc: CODE.as_ptr(), locals: top, saved, kind: FrameKind::Entry });
        thread.top.set(frame.add(1).cast());
    }
    thread.frame.set(frame);
    let result = work();
    thread.top.set(top);
    thread.frame.set(previous);
    thread.exit_frame.set(saved);
    result
}

#[inline(always)]
fn has_room(thread: &Thread, from: *mut Slot, slots: usize) -> bool {
    from.wrapping_add(slots + RESERVE_SLOTS) <= thread.stacks.values.end
}
