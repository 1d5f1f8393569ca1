//! Has the interpreter finish the work of a compiled frame whose guard has failed.
//!
//! No frame is rewritten: the compiled one stays on the stack, hidden and without references, and returns the
//! interpreter's result as its own.

use serval_heap::mark_card;

use super::frames::{CompiledFrame, frames};
use super::{ExitFrame, Metadata, Reason, Source, queue, to_word};
use crate::interpreter::{self, ResumedFrame};
use crate::{Class, Method, Obj, Ref, Result, Slot, Thread, Thrown, vm};

/// A slot's content, safe across collections.
enum Content {
    Bits(u32),
    Object(Option<Obj>),
    Removed(usize),
}

/// # Safety
/// The thread must have just left compiled code through an exit.
pub(super) unsafe fn finish_in_interpreter(thread: &Thread) -> Result<u64> {
    // SAFETY: by the caller.
    let compiled = unsafe { frames(thread.exit_frame.get()) }.next().expect("an exit is in compiled code");
    let (code, metadata) = (compiled.code, &compiled.code.metadata);
    let exit = &metadata.exits[thread.transfer[0].get() as u32 as usize];
    let caller = |state: &ExitFrame| state.caller.map(|caller| metadata.frame(caller));
    let mut states: Vec<ExitFrame> = std::iter::successors(Some(metadata.frame(exit.frame)), caller).collect();
    states.reverse();
    let innermost = &states[states.len() - 1];

    // SAFETY: the field is a root.
    let deferred = unsafe { Obj::new(thread.exception.replace(Ref::NULL)) };
    let blamed = code.method_at(exit.blame);
    if vm().config.print_compilation {
        let (now, reason, bci) = (vm().started.elapsed().as_secs_f64(), exit.reason, exit.blame.bci);
        println!(
            "[{now:.3}s][deoptimize] {}.{}: {reason:?} in {}.{} @{bci}",
            code.method.class, code.method.name, blamed.class, blamed.name
        );
    }
    if !matches!(exit.reason, Reason::Hierarchy | Reason::Unhandled | Reason::Interrupted) {
        blamed.history().record(exit.blame.bci, exit.reason, code.compilation);
    }
    queue::count_deoptimization(code, exit.reason);

    // SAFETY: the exit's sources are current until the first safepoint, which comes after all have been read.
    let read = |source: &Source| unsafe { read(thread, compiled, *source) };
    let contents: Vec<Vec<Content>> = states.iter().map(|state| state.slots.iter().map(read).collect()).collect();
    let pieces: Vec<Vec<Content>> =
        innermost.objects.iter().map(|object| object.pieces.iter().map(|piece| read(&piece.2)).collect()).collect();
    let methods: Vec<&'static Method> = states.iter().map(|state| code.method_at(state.point)).collect();
    let _loaded: Vec<Obj> = methods.iter().map(|method| method.class.mirror()).collect();

    queue::await_if_early(thread, code.method);

    let taken = states.iter().flat_map(|state| &state.locks).filter(|lock| !matches!(lock, Source::Removed(_))).count();
    let objects = make_objects(thread, metadata, innermost, &pieces)
        .inspect_err(|_| (0..taken).for_each(|_| thread.unlock_last()))?;
    let inherited = code.loop_entry.map(|_| thread.locks_of_replaced_frame());
    restore_locks(thread, &states, taken, &objects)?;

    let slots: Vec<Vec<Slot>> =
        contents.iter().map(|frame| frame.iter().map(|content| content.slot(&objects)).collect()).collect();
    let mut resumed = vec![];
    for ((state, slots), method) in states.iter().zip(&slots).zip(methods) {
        let (locals, stack) = slots.split_at(method.code.as_ref().map_or(0, |code| code.max_locals.into()));
        let (bci, locks, holds_method_lock) = (state.point.bci, state.locks.len(), method.is_synchronized());
        resumed.push(ResumedFrame { method, bci, locals, stack, locks, holds_method_lock });
    }
    if let Some(inherited) = inherited {
        (resumed[0].locks, resumed[0].holds_method_lock) = (inherited - taken, false);
    }
    let exception = slots.last().and_then(|slots| slots.last()).filter(|_| innermost.throwing);
    let thrown = deferred.or(exception.map(|slot| Obj::root(slot.reference()))).map(Thrown);
    // The interpreter's frames take over as roots; these handles would keep dead objects alive for the rest of the method.
    drop((contents, pieces, objects, _loaded));
    // SAFETY: the compiler recorded this state, and no safepoint has come since its slots were made.
    unsafe { interpreter::resume(thread, &resumed, thrown) }.map(|bits| to_word(code.method.returns, bits))
}

/// # Safety
/// The source must be one of the exit that `frame` has just taken.
unsafe fn read(thread: &Thread, frame: CompiledFrame, source: Source) -> Content {
    let word = |index: u16| thread.transfer[usize::from(index)].get();
    let address = |index: u32| frame.code.metadata.addresses[index as usize] as usize;
    // SAFETY: by the caller, each of these places holds null or a live object.
    unsafe {
        let reference = match source {
            Source::Bits(bits) => return Content::Bits(bits),
            Source::Low(index) => return Content::Bits(word(index) as u32),
            Source::High(index) => return Content::Bits((word(index) >> 32) as u32),
            Source::Removed(index) => return Content::Removed(index.into()),
            Source::Address(index) => Ref::from_address(word(index) as usize),
            Source::Home(slot) => Ref::from_address(frame.home(slot).read()),
            Source::Null => Ref::NULL,
            Source::Anchored(index) => Ref::from_address(address(index)),
            Source::Slot(index) => crate::object::raw::load_reference(address(index)),
        };
        Content::Object(Obj::new(reference))
    }
}

impl Content {
    fn slot(&self, removed: &[Obj]) -> Slot {
        match self {
            Content::Bits(bits) => Slot::from_int(*bits as i32),
            Content::Object(object) => Slot::from_reference(object.as_ref().map_or(Ref::NULL, Obj::raw)),
            Content::Removed(index) => Slot::from_reference(removed[*index].raw()),
        }
    }
}

/// Makes the objects whose allocation the compiler removed.
fn make_objects(
    thread: &Thread,
    metadata: &Metadata,
    state: &ExitFrame,
    contents: &[Vec<Content>],
) -> Result<Vec<Obj>> {
    let mut objects = vec![];
    for object in &state.objects {
        // SAFETY: the compiler removes only objects of classes that its method keeps loaded.
        let class = unsafe { Class::at(metadata.addresses[object.class as usize]) };
        objects.push(if class.is_array() {
            thread.new_array(class, object.length)
        } else {
            thread.allocate_instance(class)
        }?);
    }
    for ((object, removed), contents) in objects.iter().zip(&state.objects).zip(contents) {
        for (&(offset, bytes, _), content) in removed.pieces.iter().zip(contents) {
            let (address, bits) =
                (object.raw().address() + usize::from(offset), content.slot(&objects).int().to_le_bytes());
            // SAFETY: the piece is a field or element of this object, which no other thread has.
            unsafe { (address as *mut u8).copy_from_nonoverlapping(bits.as_ptr(), bytes.into()) };
            mark_card(address);
        }
    }
    Ok(objects)
}

/// Locks the objects that were just made, each at its place among the `taken` locks that the code did take.
fn restore_locks(thread: &Thread, states: &[ExitFrame], taken: usize, objects: &[Obj]) -> Result<()> {
    let mut later = taken;
    for lock in states.iter().flat_map(|state| &state.locks) {
        match lock {
            Source::Removed(index) => {
                thread.lock(&objects[usize::from(*index)])?;
                // SAFETY: the lock stack holds the new entry and, below it, those that have to come after it.
                unsafe { std::slice::from_raw_parts_mut(thread.lock_top.get().sub(later + 1), later + 1) }
                    .rotate_right(1);
            }
            _ => later -= 1,
        }
    }
    Ok(())
}
