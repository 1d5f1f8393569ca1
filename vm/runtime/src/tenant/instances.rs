//! Asks whether a program's data holds any instance of some classes.

use super::graph::{Edge, ROOT, Search, is_anchored};
use crate::object::{global, raw};
use crate::{Class, Kind, Ref, Thread, classes, vm};

/// The index of a class with an instance that a static field or a held object refers to. Stacks do not count, and neither
/// do the constants of call sites and compiled code. The world is stopped, and the search has been prepared.
pub(crate) fn find_held(threads: &[&Thread], wanted: &[&Class]) -> Option<usize> {
    let index_of = |object: Ref| wanted.iter().position(|class| Search::class_of(object).is_subtype_of(class));
    let all = vm().classes.all();
    let statics = all.iter().flat_map(|class| class.fields()).filter(|it| it.is_static() && it.kind == Kind::Reference);
    // SAFETY: each is the slot of a static reference.
    let values = statics.map(|field| unsafe { raw::load_reference(field.static_address() as usize) });
    let mut found = values.filter(|value| !value.is_null()).find_map(index_of);

    let mut search = Search::unbounded();
    let mut follow = |to: &mut Ref| search.follow(Edge { from: ROOT, slot: 0, to: *to });
    follow(&mut { classes::OBJECT.get().mirror });
    global::STRONG.visit(&mut follow);
    threads.iter().map(|thread| thread.object.get()).filter(|it| !it.is_null()).for_each(|mut it| follow(&mut it));
    search.run(|holder, edge| {
        let is_data = || !is_anchored(holder) && !Search::class_of(holder).name.starts_with(b"java/lang/invoke/");
        found = found.or_else(|| index_of(edge.to).filter(|_| is_data()));
        found.is_none()
    });
    found
}
