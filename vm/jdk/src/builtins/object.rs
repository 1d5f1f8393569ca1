//! `Object`, and the small natives of strings and numbers.

use serval_runtime::native::{LEAF_DECLINED, Leaf, Native, builtin};
use serval_runtime::object::{copy_array_unchecked_elements, hash, raw};
use serval_runtime::{Obj, Thread};

use super::thread::timeout;
use super::{new_leaf, reference};

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "clone" => builtin(|thread: &Thread, this: Obj| thread.clone_object(&this)),
        "notify" => builtin(|thread: &Thread, this: Obj| thread.notify(&this, false)),
        "notifyAll" => builtin(|thread: &Thread, this: Obj| thread.notify(&this, true)),
        "wait" => builtin(|thread: &Thread, this: Obj, millis: i64| {
            thread.wait(&this, Some(timeout(thread, millis)?).filter(|timeout| !timeout.is_zero()))
        }),
        "intern" => builtin(|_: &Thread, this: Obj| Ok(this.intern())),
        _ => return None,
    })
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    Some(match name {
        "getClass" => new_leaf!(|this| raw::class_of(reference(this)).mirror.0.into()),
        "hashCode" | "identityHashCode" => {
            new_leaf!(|object| if reference(object).is_null() {
                0
            } else {
                hash::identity_hash(reference(object)) as u64
            })
        }
        "arraycopy" => new_leaf!(|source, from, target, to, count| {
            let (source, target) = (reference(source), reference(target));
            let is_done = copy_array_unchecked_elements(source, from as i32, target, to as i32, count as i32);
            if is_done { 0 } else { LEAF_DECLINED }
        }),
        "floatToRawIntBits" | "intBitsToFloat" => new_leaf!(|bits| (bits as u32).into()),
        "doubleToRawLongBits" | "longBitsToDouble" => new_leaf!(|bits| bits),
        "isBigEndian" => new_leaf!(|_| cfg!(target_endian = "big").into()),
        _ => return None,
    })
}
