//! `StackWalker`. A walk lists the frames once, and then makes objects only for the batches that Java asks for.

use std::cell::RefCell;

use serval_runtime::class::Trait;
use serval_runtime::{KnownField, KnownMethod, Obj, Result, StackFrame, Thread, Value, exception};

use super::member_name;
use crate::builtins::stack_trace;

pub const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";

const CLASSES_ONLY: i64 = 0x2;
const FINDS_CALLER: i64 = 0x4;
const SHOWS_HIDDEN: i64 = 0x20;
const WITH_LOCALS: i64 = 0x100;

static MEMBER: KnownField<Option<Obj>> = KnownField::new("java/lang/StackFrameInfo", "memberName");
static BCI: KnownField<i32> = KnownField::new("java/lang/StackFrameInfo", "bci");
static CONSUME: KnownMethod = KnownMethod::new(WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;");

thread_local! {
    /// The frames that each walk in progress has yet to give. They stay on the stack, and so loaded, until it ends.
    /// A walk's anchor is its place here, counted from one.
    static WALKS: RefCell<Vec<std::vec::IntoIter<StackFrame>>> = RefCell::default();
}

pub fn walk(thread: &Thread, walker: Obj, mode: i64, skip: i32, batch: i32, start: i32, buffer: Obj) -> Result<Value> {
    if mode & WITH_LOCALS != 0 {
        return Err(thread.throw(exception::UNSUPPORTED_OPERATION, "Serval does not support LiveStackFrame"));
    }
    let is_own = |frame: &StackFrame| {
        frame.method.class.name == "java/lang/StackWalker" || frame.method.class.is_subtype_of(CONSUME.get().class)
    };
    let is_shown = |frame: &StackFrame| mode & SHOWS_HIDDEN != 0 || !frame.method.is_hidden();
    let frames: Vec<_> = thread.stack().into_iter().skip_while(is_own).skip(skip as usize).filter(is_shown).collect();
    if let Some(StackFrame { method, .. }) = frames.first()
        && mode & FINDS_CALLER != 0
        && method.has_trait(Trait::CallerSensitive)
    {
        let message = format!("StackWalker::getCallerClass called from @CallerSensitive {method} method");
        return Err(thread.throw(exception::UNSUPPORTED_OPERATION, message));
    }
    let anchor = WALKS.with_borrow_mut(|walks| {
        walks.push(frames.into_iter());
        walks.len() as i64
    });
    let result = fetch(thread, walker.clone(), mode, anchor, batch, start, buffer).and_then(|end| {
        CONSUME.call(thread, &[walker.into(), anchor.into(), skip.into(), batch.into(), start.into(), end.into()])
    });
    WALKS.with_borrow_mut(Vec::pop);
    result
}

/// Puts up to `batch` frames into `buffer` from `start` on, and gives the index after the last.
pub fn fetch(thread: &Thread, _: Obj, mode: i64, anchor: i64, batch: i32, start: i32, buffer: Obj) -> Result<i32> {
    WALKS
        .with_borrow_mut(|walks| {
            let frames = walks.get_mut((anchor as usize).wrapping_sub(1))?;
            let mut end = start;
            for (index, frame) in (start as usize..buffer.length()).take(batch as usize).zip(frames) {
                if mode & CLASSES_ONLY != 0 {
                    buffer.set_element(index, Some(frame.method.class.mirror()));
                } else {
                    let info = buffer.element::<Option<Obj>>(index)?;
                    member_name::set_method(&MEMBER.get(&info)?, frame.method, frame.method.class, false);
                    BCI.set(&info, frame.bci.into());
                }
                end += 1;
            }
            Some(end)
        })
        .ok_or_else(|| thread.throw(exception::INTERNAL, "the stack walk has ended"))
}

/// Fills a `StackTraceElement` from a `StackFrameInfo`.
pub fn describe(thread: &Thread, element: Obj, info: Obj) -> Result<()> {
    let method = MEMBER.get(&info).as_ref().and_then(member_name::method_of).ok_or_else(|| thread.null_pointer())?;
    stack_trace::describe(thread, &element, StackFrame { method, bci: BCI.get(&info) as u16 })
}
