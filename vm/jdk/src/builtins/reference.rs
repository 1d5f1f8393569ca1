//! `Reference` and `PhantomReference`.

use serval_runtime::memory::references;
use serval_runtime::native::{Leaf, Native, builtin};
use serval_runtime::object::raw;
use serval_runtime::{KnownField, Obj, Thread};

use super::{new_leaf, reference};

static REFERENT: KnownField<Option<Obj>> = KnownField::new("java/lang/ref/Reference", "referent");

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "getAndClearReferencePendingList" => builtin(|_: &Thread| Ok(references::take_pending())),
        "hasReferencePendingList" => builtin(|_: &Thread| Ok(references::has_pending())),
        "waitForReferencePendingList" => builtin(|thread: &Thread| {
            references::await_pending(thread);
            Ok(())
        }),
        "clear0" => builtin(|_: &Thread, this: Obj| {
            REFERENT.set(&this, None);
            Ok(())
        }),
        _ => return None,
    })
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    (name == "refersTo0").then_some(new_leaf!(|this, object| {
        (raw::load_reference(reference(this).address() + REFERENT.offset()) == reference(object)).into()
    }))
}
