//! The stack that a `Throwable` remembers.
//!
//! Its `backtrace` field is an `Object[]`. The first element is an `int[]`: a flag, then a method's address and a
//! bytecode index for each frame. The others are mirrors, which keep those methods loaded.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use crate::{Class, Kind, KnownField, Method, Obj, Result, StackFrame, Thread, classes};

/// The most frames that a stack trace holds.
pub const MAX_DEPTH: usize = 1024;

static BACKTRACE: KnownField<Option<Obj>> = KnownField::new("java/lang/Throwable", "backtrace");
static DEPTH: KnownField<i32> = KnownField::new("java/lang/Throwable", "depth");

/// Records the thread's stack in `throwable`, less the frames that are making it.
pub fn fill_in(thread: &Thread, throwable: &Obj) -> Result<()> {
    let class = throwable.class();
    let mut words: SmallVec<[i32; 256]> = SmallVec::from_slice(&[0]);
    let mut holders: SmallVec<[&'static Class; 32]> = SmallVec::new();
    let mut makers: &[&str] = &["fillInStackTrace", "<init>"];
    thread.walk(|StackFrame { method, bci }| {
        while let Some(maker) = makers.first() {
            if method.name == *maker && class.is_subtype_of(method.class) {
                return ControlFlow::Continue(());
            }
            makers = &makers[1..];
        }
        if method.is_hidden() {
            words[0] |= i32::from(words.len() == 1);
            return ControlFlow::Continue(());
        }
        words.extend([method.address() as i32, bci.into()]);
        if !method.class.storage.is_permanent() && holders.last().is_none_or(|last| !last.shares_storage(method.class))
        {
            holders.push(method.class);
        }
        if words.len() / 2 < MAX_DEPTH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let backtrace = thread.new_array(classes::OBJECT_ARRAY.get(), holders.len() as i32 + 1)?;
    backtrace.set_element(0, Some(thread.new_array_from(Kind::Int, &words)?));
    for (index, holder) in holders.iter().enumerate() {
        backtrace.set_element(index + 1, Some(holder.mirror()));
    }
    BACKTRACE.set(throwable, Some(backtrace));
    DEPTH.set(throwable, words.len() as i32 / 2);
    Ok(())
}

fn words(throwable: &Obj) -> Vec<i32> {
    let words = BACKTRACE.get(throwable).and_then(|backtrace| backtrace.element::<Option<Obj>>(0));
    words.map_or_else(|| vec![0], |words| words.to_vec())
}

/// The recorded frames, innermost first. They stay valid as long as the throwable keeps this record.
pub fn of(throwable: &Obj) -> Vec<StackFrame> {
    // SAFETY: `fill_in` wrote these addresses, and the mirrors beside them keep the methods alive.
    let frame = |pair: &[i32]| StackFrame { method: unsafe { Method::at(pair[0] as u32) }, bci: pair[1] as u16 };
    words(throwable)[1..].chunks_exact(2).map(frame).collect()
}

/// Whether it was thrown in a hidden frame, so that the first recorded frame is not the one at fault.
pub fn has_hidden_top(throwable: &Obj) -> bool {
    words(throwable)[0] != 0
}
