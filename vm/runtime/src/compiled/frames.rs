//! Walks compiled frames: for stack traces, for the collector, and to find an exception's handler.

use std::ops::ControlFlow;

use super::code::Code;
use super::{Point, Site, installed};
use crate::{Class, Ref, StackFrame, Thread, Thrown};

/// A compiled frame that is waiting for a call.
#[derive(Clone, Copy)]
pub(super) struct CompiledFrame<'a> {
    pub code: &'a Code,
    pub site: &'a Site,
    pointer: usize,
}

/// A frame pointer points at the caller's frame pointer, and the return address follows.
///
/// # Safety
/// `pointer` must be that of a live stub or compiled frame.
unsafe fn link(pointer: usize) -> [usize; 2] {
    // SAFETY: by the caller.
    unsafe { (pointer as *const [usize; 2]).read() }
}

/// The run of compiled frames that left through the stub at `exit_frame`, innermost first.
///
/// # Safety
/// A thread that is stopped or current must have left compiled code there.
pub(super) unsafe fn frames<'a>(exit_frame: usize) -> impl Iterator<Item = CompiledFrame<'a>> {
    let caller = |callee: usize| {
        // SAFETY: the chain is followed only while it is in compiled code, whose frames all keep it.
        let (pointer, address, code) = unsafe {
            let [pointer, address] = link(callee);
            (pointer, address, installed().space.owner(address)?)
        };
        Some(CompiledFrame { code, site: code.site(address), pointer })
    };
    std::iter::successors(caller(exit_frame), move |frame| caller(frame.pointer))
}

impl CompiledFrame<'_> {
    /// Where it is in the inlined methods that are running, then in the compiled one.
    fn points(self) -> impl Iterator<Item = Point> {
        let scopes = &self.code.metadata.scopes;
        std::iter::successors(self.site.point, |point| scopes[usize::from(point.scope)].caller)
    }

    fn activations(self) -> impl Iterator<Item = StackFrame> {
        self.points().map(move |point| StackFrame { method: self.code.method_at(point), bci: point.bci })
    }

    /// The classes that hold the constants of the method handles that are running inlined.
    fn keepers(self) -> impl Iterator<Item = &'static Class> {
        let metadata = &self.code.metadata;
        let indices = self.points().filter_map(|point| metadata.scopes[usize::from(point.scope)].keeper);
        // SAFETY: the class was loaded when its scope was entered, and each collection since has seen it here.
        indices.map(|index| unsafe { Class::at(metadata.addresses[index as usize]) })
    }

    /// The home slots that hold null or a live object at this call.
    fn references(self) -> impl Iterator<Item = *mut usize> {
        let slots = &self.site.references;
        self.code.metadata.references[slots.start as usize..slots.end as usize].iter().map(move |slot| self.home(*slot))
    }

    /// Where the frame keeps an object's address.
    pub fn home(self, slot: u16) -> *mut usize {
        (self.pointer - self.code.metadata.homes_below as usize + usize::from(slot) * 8) as *mut usize
    }
}

/// Visits the activations in the run of compiled frames that ends at `exit_frame`, innermost first.
///
/// # Safety
/// A thread that is stopped or current must have left compiled code at `exit_frame`.
pub(crate) unsafe fn walk(exit_frame: usize, visit: &mut dyn FnMut(StackFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    // SAFETY: by the caller.
    unsafe { frames(exit_frame) }.flat_map(CompiledFrame::activations).try_for_each(visit)
}

/// Visits the references in that run of frames, and a copy of the mirror of each class that they keep loaded.
///
/// # Safety
/// As for [`walk`], and the world must be stopped.
pub(crate) unsafe fn visit_roots(exit_frame: usize, visit: &mut dyn FnMut(&mut Ref)) {
    // SAFETY: by the caller.
    for frame in unsafe { frames(exit_frame) } {
        frame.code.note_on_stack();
        for home in frame.references() {
            // SAFETY: the frame is live, and its thread is stopped.
            let home = unsafe { &mut *home };
            if *home != 0 {
                let mut reference = Ref::from_address(*home);
                visit(&mut reference);
                *home = reference.address();
            }
        }
        let methods = frame.activations().map(|activation| activation.method).chain([frame.code.method]);
        methods.map(|method| method.class).chain(frame.keepers()).for_each(|class| visit(&mut { class.mirror }));
    }
}

/// Visits the objects in that run of frames, each with the depth of the method that was compiled, since those inlined into it
/// share its slots. `depth` is that of the first activation, and is raised by their number.
///
/// # Safety
/// As for [`visit_roots`].
pub(crate) unsafe fn visit_locals(exit_frame: usize, depth: &mut usize, visit: &mut dyn FnMut(usize, Ref)) {
    // SAFETY: by the caller.
    for frame in unsafe { frames(exit_frame) } {
        *depth += frame.activations().count();
        // SAFETY: the frame is live, and its thread is stopped.
        let objects = frame.references().map(|home| Ref::from_address(unsafe { *home }));
        objects.filter(|object| !object.is_null()).for_each(|object| visit(depth.saturating_sub(1), object));
    }
}

/// Tells the stub through which the thread left compiled code where to go with an exception: to the innermost handler,
/// or back to the stub that entered the code.
pub(super) fn prepare_unwinding(thread: &Thread, thrown: &Thrown) {
    let (exception, mut last) = (thrown.0.raw(), thread.exit_frame.get());
    let jump = |pointer: usize, stack: usize, address: usize| {
        let words = [exception.address(), pointer, stack, address];
        thread.transfer.iter().zip(words).for_each(|(word, value)| word.set(value as u64));
    };
    // SAFETY: only helpers call this, which the current thread reaches through such a stub.
    for CompiledFrame { code, site, pointer } in unsafe { frames(last) } {
        if site.handler_offset != 0 {
            return jump(
                pointer,
                pointer - code.metadata.frame_bytes as usize,
                code.entry() + site.handler_offset as usize,
            );
        }
        last = pointer;
    }
    // SAFETY: `last` is the outermost frame of the run.
    let [pointer, address] = unsafe { link(last) };
    thread.exception.set(exception);
    jump(pointer, last, address);
}
