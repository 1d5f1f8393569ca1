//! Frames that are not compiled, and the walk over all of a thread's frames.
//!
//! On the value stack a frame is its locals, then a [`Frame`], then its operands. A callee's locals start at the caller's
//! arguments. No word of a `Frame` has its top bit set, so the collector passes over it.

use std::fmt;
use std::ops::ControlFlow;

use crate::interpreter::Word;
use crate::{Method, Ref, Slot, Thread, compiled};

#[repr(C)]
pub(crate) struct Frame {
    pub previous: *mut Frame,
    /// For an entry frame, the method that it calls.
    pub method: &'static Method,
    /// The current instruction, saved before anything that may look at it.
    pub pc: *const Word,
    pub locals: *mut Slot,
    /// The top of the lock stack when the frame began. An entry frame keeps here the thread's `exit_frame`, which leads to
    /// the compiled frames between it and `previous`.
    pub saved: usize,
    pub kind: FrameKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub(crate) enum FrameKind {
    Plain,
    /// It holds its method's monitor, and releases it when it ends.
    Synchronized,
    /// Compiled code has taken over from one of its loops, and stands for it in stack traces.
    Replaced,
    Native,
    /// Where Rust or compiled code called into the interpreter.
    Entry,
}

/// One activation of a method, whether interpreted, compiled, inlined or native.
#[derive(Clone, Copy)]
pub struct StackFrame {
    pub method: &'static Method,
    /// The index of the current bytecode; zero in a native method.
    pub bci: u16,
}

impl StackFrame {
    pub fn line(&self) -> Option<u16> {
        self.method.code.as_ref()?.line_at(self.bci)
    }
}

/// As in a stack trace.
impl fmt::Display for StackFrame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}(", self.method.class, self.method.name)?;
        match (&self.method.class.class_file().source_file, self.line()) {
            _ if self.method.is_native() => write!(out, "Native Method)"),
            (Some(file), Some(line)) => write!(out, "{file}:{line})"),
            (Some(file), None) => write!(out, "{file})"),
            (None, _) => write!(out, "Unknown Source)"),
        }
    }
}

impl Frame {
    pub const SLOTS: usize = size_of::<Frame>() / size_of::<Slot>();

    fn bci(&self) -> u16 {
        // SAFETY: it is null or points into the code of a method that this frame keeps loaded.
        unsafe { self.pc.as_ref() }.map_or(0, |word| word.bci)
    }

    fn compiled_callers(&self) -> Option<usize> {
        (self.kind == FrameKind::Entry && self.saved != 0).then_some(self.saved)
    }
}

impl Thread {
    fn frames(&self) -> impl Iterator<Item = &Frame> {
        // SAFETY: frames stay linked while they are on the stack.
        let at = |frame: *mut Frame| unsafe { frame.as_ref() };
        std::iter::successors(at(self.frame.get()), move |frame| at(frame.previous))
    }

    /// Whether Java code is running further up the stack.
    pub fn has_frames(&self) -> bool {
        !self.frame.get().is_null()
    }

    /// Visits the frames, innermost first. The thread is the current one, or the world is stopped.
    pub fn walk(&self, mut visit: impl FnMut(StackFrame) -> ControlFlow<()>) {
        let mut walk = || {
            if self.exit_frame.get() != 0 {
                // SAFETY: the thread left compiled code there.
                unsafe { compiled::walk(self.exit_frame.get(), &mut visit) }?;
            }
            for frame in self.frames() {
                if let Some(exit_frame) = frame.compiled_callers() {
                    // SAFETY: as above.
                    unsafe { compiled::walk(exit_frame, &mut visit) }?;
                } else if !matches!(frame.kind, FrameKind::Replaced | FrameKind::Entry) {
                    visit(StackFrame { method: frame.method, bci: frame.bci() })?;
                }
            }
            ControlFlow::Continue(())
        };
        let _ = walk();
    }

    /// How many monitors are held, apart from its method's own, for the frame that compiled code has taken over from.
    pub(crate) fn locks_of_replaced_frame(&self) -> usize {
        let frame = self.frames().next().filter(|frame| frame.kind == FrameKind::Replaced).expect("a loop was entered");
        (self.lock_top.get() as usize - frame.saved) / size_of::<u64>()
    }

    /// All frames, innermost first.
    pub fn stack(&self) -> Vec<StackFrame> {
        let mut frames = Vec::new();
        self.walk(|frame| {
            frames.push(frame);
            ControlFlow::Continue(())
        });
        frames
    }

    /// The object in a local of the innermost frame of a method that [shows its locals](Method::shows_its_locals).
    pub fn local_of(&self, method: &Method, index: usize) -> Option<crate::Obj> {
        let frame = self.frames().find(|frame| frame.method == method)?;
        assert!(method.code.as_ref().is_some_and(|code| index < code.max_locals.into()), "{method} has no such local");
        // SAFETY: the frame has this local, and a tagged slot is a root.
        unsafe {
            Some(frame.locals.add(index).read())
                .filter(|slot| slot.is_reference())
                .and_then(|slot| crate::Obj::new(slot.reference()))
        }
    }

    /// Visits the references in compiled frames, and the class of each running method.
    ///
    /// # Safety
    /// The world must be stopped.
    pub(super) unsafe fn visit_frame_roots(&self, visit: &mut dyn FnMut(&mut Ref)) {
        let newest = Some(self.exit_frame.get()).filter(|exit_frame| *exit_frame != 0);
        for exit_frame in newest.into_iter().chain(self.frames().filter_map(Frame::compiled_callers)) {
            // SAFETY: the thread left compiled code there, and is stopped.
            unsafe { compiled::visit_roots(exit_frame, visit) };
        }
        self.frames().for_each(|frame| visit(&mut { frame.method.class.mirror }));
    }

    /// Visits the objects in locals and operands, each with the index of its frame in the [stack](Thread::stack).
    ///
    /// # Safety
    /// The world must be stopped.
    pub(crate) unsafe fn visit_locals(&self, visit: &mut dyn FnMut(usize, Ref)) {
        let (mut depth, mut top) = (0, self.top.get());
        if self.exit_frame.get() != 0 {
            // SAFETY: the thread left compiled code there, and is stopped.
            unsafe { compiled::visit_locals(self.exit_frame.get(), &mut depth, visit) };
        }
        for frame in self.frames() {
            if let Some(exit_frame) = frame.compiled_callers() {
                // SAFETY: as above.
                unsafe { compiled::visit_locals(exit_frame, &mut depth, visit) };
            } else if !matches!(frame.kind, FrameKind::Replaced | FrameKind::Entry) {
                // SAFETY: this lies within the used part of the value stack.
                let slots = unsafe { super::stacks::between(frame.locals.min(top), top) };
                let objects = slots.iter().filter(|slot| slot.is_reference()).map(|slot| slot.reference());
                objects.filter(|object| !object.is_null()).for_each(|object| visit(depth, object));
                depth += 1;
            }
            top = top.min(frame.locals);
        }
    }

    /// # Safety
    /// The world must be stopped.
    pub(crate) unsafe fn has_in_compiled_frame(&self, object: Ref) -> bool {
        let mut is_found = false;
        // SAFETY: by the caller.
        unsafe { self.visit_frame_roots(&mut |root| is_found |= *root == object) };
        is_found
    }

    /// Clears the locals that still hold a reference from a block that has ended, which could keep a loader alive.
    ///
    /// # Safety
    /// The world must be stopped.
    pub(crate) unsafe fn clear_stale_locals(&self) {
        let mut known = rustc_hash::FxHashMap::default();
        for frame in self.frames().filter(|frame| matches!(frame.kind, FrameKind::Plain | FrameKind::Synchronized)) {
            let (method, Some(code)) = (frame.method, &frame.method.code) else { continue };
            let references =
                known.entry(frame.pc).or_insert_with(|| serval_classfile::reference_locals(code, method, frame.bci()));
            // SAFETY: the frame has this many locals.
            let locals = unsafe { std::slice::from_raw_parts_mut(frame.locals, code.max_locals.into()) };
            for (local, is_reference) in locals.iter_mut().zip(references.iter().flatten()) {
                if local.is_reference() && !is_reference {
                    *local = Slot::default();
                }
            }
        }
    }
}
