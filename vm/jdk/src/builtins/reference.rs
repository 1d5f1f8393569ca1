//! `Reference` and `PhantomReference`.

use serval_runtime::memory::references;
use serval_runtime::native::{Leaf, Native, builtin};
use serval_runtime::object::raw;
use serval_runtime::{Obj, Thread, fields};

use super::{new_leaf, reference};

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "getAndClearReferencePendingList" => builtin(|_: &Thread| Ok(references::take_pending())),
        "hasReferencePendingList" => builtin(|_: &Thread| Ok(references::has_pending())),
        "waitForReferencePendingList" => builtin(|thread: &Thread| {
            references::await_pending(thread);
            Ok(())
        }),
        "clear0" => builtin(|_: &Thread, this: Obj| {
            fields::REFERENT.set(&this, None);
            Ok(())
        }),
        _ => return None,
    })
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    (name == "refersTo0").then_some(new_leaf!(|this, object| {
        (raw::load_reference(reference(this).address() + fields::REFERENT.offset()) == reference(object)).into()
    }))
}
