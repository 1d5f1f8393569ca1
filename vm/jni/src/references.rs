//! Local, global and weak references, and what can be done with any object.

use serval_runtime::{Global, Weak};

use crate::env::{Env, Handle, Target};
use crate::{FAILED, OK};

/// As on HotSpot. More references than this can still be made.
const MAX_CAPACITY: i32 = 1 << 16;

pub extern "C" fn ensure_capacity(_env: &Env, capacity: i32) -> i32 {
    if (0..=MAX_CAPACITY).contains(&capacity) { OK } else { FAILED }
}

pub extern "C" fn push_frame(env: &Env, capacity: i32) -> i32 {
    let status = ensure_capacity(env, capacity);
    if status == OK {
        env.locals.borrow_mut().push_frame(true);
    }
    status
}

pub extern "C" fn pop_frame(env: &Env, result: Handle) -> Handle {
    env.inside(|| {
        let result = env.get(result);
        env.locals.borrow_mut().pop_explicit_frame();
        Ok(env.local(result))
    })
}

pub extern "C" fn new_local(env: &Env, object: Handle) -> Handle {
    env.inside(|| Ok(env.local(env.get(object))))
}

pub extern "C" fn new_global(env: &Env, object: Handle) -> Handle {
    let root = |object| Target::Global(Box::into_raw(Box::new(Global::new(&object))));
    env.inside(|| Ok(Handle::new(env.get(object).map_or(Target::Null, root))))
}

pub extern "C" fn new_weak(env: &Env, object: Handle) -> Handle {
    let root = |object| Target::Weak(Box::into_raw(Box::new(Weak::new(&object))));
    env.inside(|| Ok(Handle::new(env.get(object).map_or(Target::Null, root))))
}

pub extern "C" fn delete_local(env: &Env, object: Handle) {
    if let Target::Local(index) = object.target() {
        env.inside(|| {
            env.locals.borrow_mut().delete(index);
            Ok(())
        });
    }
}

pub unsafe extern "C" fn delete_global_or_weak(_env: *const Env, object: Handle) {
    // SAFETY: it came from a box above, and native code gives it up.
    unsafe {
        match object.target() {
            Target::Global(root) => drop(Box::from_raw(root)),
            Target::Weak(root) => drop(Box::from_raw(root)),
            _ => {}
        }
    }
}

/// A `jobjectRefType`.
pub extern "C" fn reference_type(env: &Env, object: Handle) -> i32 {
    match object.target() {
        Target::Null => 0,
        Target::Local(index) => env.locals.borrow().is_live(index).into(),
        Target::Argument(_) => 1,
        Target::Global(_) => 2,
        Target::Weak(_) => 3,
    }
}

pub extern "C" fn is_same(env: &Env, first: Handle, second: Handle) -> bool {
    let raw = |handle| env.get(handle).map(|object| object.raw());
    env.inside(|| Ok(raw(first) == raw(second)))
}

pub extern "C" fn enter_monitor(env: &Env, object: Handle) -> i32 {
    env.status(|| env.object(object).map(|object| env.lock_unscoped(&object)))
}

pub extern "C" fn exit_monitor(env: &Env, object: Handle) -> i32 {
    env.status(|| env.unlock_unscoped(&env.object(object)?))
}
