//! The Rust side of the stubs through which compiled code calls the runtime.

use std::sync::atomic::Ordering::Relaxed;

use super::layout::REGISTER_ARGUMENTS;
use super::{Helper, deoptimize, frames, from_word, to_word};
use crate::native::LEAF_DECLINED;
use crate::object::raw;
use crate::{Class, Method, Obj, Ref, Result, Thread, Thrown, exception, interpreter};

/// In `rax` and `rdx`.
#[repr(C)]
pub struct Returned {
    word: u64,
    has_thrown: u64,
}

type Registers = [u64; REGISTER_ARGUMENTS];

#[inline]
fn finish(thread: &Thread, result: Result<u64>) -> Returned {
    let word = result.inspect_err(|thrown| frames::prepare_unwinding(thread, thrown)).ok();
    Returned { word: word.unwrap_or(0), has_thrown: word.is_none().into() }
}

/// Runs a method that has no compiled code.
pub unsafe extern "C" fn interpret(thread: &Thread, method: &'static Method, registers: &Registers) -> Returned {
    // SAFETY: compiled code passes the arguments of the method that it calls.
    finish(thread, unsafe { call(thread, method, registers) })
}

/// Runs the receiver's implementation of an interface method, which the receiver's class then remembers.
pub unsafe extern "C" fn select(thread: &Thread, method: &'static Method, registers: &Registers) -> Returned {
    // SAFETY: as in `interpret`; selecting reaches a safepoint only to throw.
    let result = unsafe {
        let class = raw::class_of(Ref::from_address(registers[0] as usize));
        class.select(thread, method).and_then(|selected| call(thread, selected, registers))
    };
    finish(thread, result)
}

#[inline]
unsafe fn call(thread: &Thread, method: &'static Method, registers: &Registers) -> Result<u64> {
    let word = |index: usize| {
        registers.get(index).copied().unwrap_or_else(|| thread.transfer[index - REGISTER_ARGUMENTS].get())
    };
    let arguments = method.body().parameters.iter().enumerate().map(|(index, &kind)| from_word(kind, word(index)));
    if let Some(leaf) = method.body().leaf.filter(|_| thread.poll.load(Relaxed) == 0) {
        let mut words = [0; 8];
        words.iter_mut().zip(arguments.clone()).for_each(|(word, bits)| *word = bits);
        // SAFETY: by the caller.
        let result = unsafe { leaf(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]) };
        if result != LEAF_DECLINED {
            return Ok(to_word(method.returns, result));
        }
    }
    // SAFETY: by the caller; the interpreter takes the arguments before any safepoint.
    unsafe { interpreter::call(thread, method, arguments) }.map(|bits| to_word(method.returns, bits))
}

/// Says whether the helper has thrown.
pub unsafe extern "C" fn help(thread: &Thread, helper: Helper) -> bool {
    // SAFETY: compiled code has stored the helper's arguments.
    let returned = finish(thread, unsafe { run(thread, helper) });
    if returned.has_thrown == 0 {
        thread.transfer[0].set(returned.word);
    }
    returned.has_thrown != 0
}

unsafe fn run(thread: &Thread, helper: Helper) -> Result<u64> {
    let int = |index: usize| thread.transfer[index].get() as i32;
    // SAFETY: each helper reads a word as what its description says, before any safepoint.
    let class = |index: usize| unsafe { Class::at(int(index) as u32) };
    let object = || {
        // SAFETY: as above.
        unsafe { Obj::new(Ref::from_address(thread.transfer[0].get() as usize)) }.ok_or_else(|| thread.null_pointer())
    };
    let address = |object: Ref| object.address() as u64;
    let allocate = || match class(0) {
        class if class.is_array() => thread.allocate_array(class, int(1)),
        class => thread.allocate(class, class.instance_bytes as usize),
    };
    // Where compiled code has no edge to a handler, it deoptimizes at once, and the exception waits for that.
    let defer = |result: Result<()>| result.inspect_err(|thrown| thread.exception.set(thrown.0.raw())).is_err();
    match helper {
        Helper::Enter => thread.check_stack_at(thread.exit_frame.get()).map(|()| 0),
        Helper::Poll => {
            let is_stopped = defer(thread.poll());
            // SAFETY: the thread has just left compiled code.
            let is_invalid =
                unsafe { frames::frames(thread.exit_frame.get()) }.take(1).any(|frame| frame.code.is_invalid());
            Ok((is_stopped || is_invalid).into())
        }
        Helper::Allocate => allocate().map(address),
        Helper::TryAllocate => Ok(allocate().map_or(0, address)),
        Helper::AllocateNested => {
            let lengths: Vec<i32> = (0..int(1) as usize).map(|dimension| int(2 + dimension)).collect();
            thread.new_multi_array(class(0), &lengths).map(|array| address(array.raw()))
        }
        Helper::RegisterFinalizer => thread.register_finalizer(&object()?).map(|()| 0),
        Helper::Lock => thread.lock(&object()?).map(|()| 0),
        Helper::TryLock => Ok(defer(thread.lock(&object()?)).into()),
        Helper::Unlock => thread.unlock(&object()?).map(|()| 0),
        Helper::IsSubtype => Ok(class(0).is_subtype_of(class(1)).into()),
        // SAFETY: an exit has stored its number and values.
        Helper::Deoptimize => unsafe { deoptimize::finish_in_interpreter(thread) },
        Helper::Throw => Err(Thrown(object()?)),
        Helper::ThrowNull => Err(thread.null_pointer()),
        Helper::ThrowIndex => Err(thread.index_out_of_bounds(int(0), int(1))),
        Helper::ThrowCast => Err(thread.cast_failed(object()?.class(), class(1))),
        Helper::ThrowStore => Err(thread.array_store_failed(object()?.class())),
        Helper::ThrowZero => Err(thread.division_by_zero()),
        Helper::ThrowNegative => Err(thread.throw(exception::NEGATIVE_ARRAY_SIZE, int(0).to_string())),
    }
}
