//! Ending interpreted frames: by an exception, or with monitors to release.

use std::sync::atomic::Ordering::Relaxed;

use crate::thread::{Frame, FrameKind};
use crate::{Method, Result, Slot, Thread, Thrown};

/// Pops frames until one catches `thrown`, and leaves the thread at that handler. Gives the exception back when it reaches
/// the entry frame.
///
/// # Safety
/// The thread's frames down to an entry frame must be interpreted ones, each with its `pc` saved.
#[inline(never)]
pub(super) unsafe fn unwind(thread: &Thread, mut thrown: Thrown) -> Result<()> {
    loop {
        // SAFETY: by the caller. A method with a handler has room for one operand.
        unsafe {
            let frame = thread.frame.get();
            if (*frame).kind == FrameKind::Entry {
                return Err(thrown);
            }
            let method = (*frame).method;
            let operands = frame.add(1).cast::<Slot>();
            thread.top.set(operands);
            if let Some(target) =
                (*frame).pc.as_ref().and_then(|word| method.find_handler(thread, word.bci, &mut thrown))
            {
                method.quickened().has_caught.store(true, Relaxed);
                (*frame).pc = method.quickened().word_at(target);
                operands.write(Slot::from_reference(thrown.0.raw()));
                thread.top.set(operands.add(1));
                return Ok(());
            }
            if let Err(unbalanced) = release_monitors(thread, frame) {
                thrown = unbalanced;
            }
            thread.frame.set((*frame).previous);
        }
    }
}

impl Method {
    /// The bytecode index of the handler for `thrown` at `bci`. Failing to resolve a handler's class replaces `thrown`.
    pub fn find_handler(&'static self, thread: &Thread, bci: u16, thrown: &mut Thrown) -> Option<u16> {
        if thread.ignores_handlers_of(self.class) {
            return None;
        }
        for handler in self.code.as_ref()?.handlers().filter(|handler| handler.covers(bci)) {
            match handler.catch_type.map(|index| self.pool().resolve_class(thread, index)) {
                Some(Err(failure)) => *thrown = failure,
                Some(Ok(class)) if !thrown.0.is_instance_of(class) => {}
                _ => return Some(handler.target),
            }
        }
        None
    }
}

/// Releases all that a frame holds, and throws unless that was just its method's own monitor (JVMS 2.11.10).
///
/// # Safety
/// `frame` must be the thread's current one, and interpreted.
#[inline]
pub(super) unsafe fn release_monitors(thread: &Thread, frame: *mut Frame) -> Result<()> {
    // SAFETY: by the caller.
    let (floor, kind) =
        unsafe { ((*frame).saved as *mut u64, std::mem::replace(&mut (*frame).kind, FrameKind::Plain)) };
    let is_balanced = thread.lock_top.get() == floor.wrapping_add((kind == FrameKind::Synchronized).into());
    while thread.lock_top.get() > floor {
        thread.unlock_last();
    }
    if is_balanced { Ok(()) } else { Err(thread.not_owner()) }
}
