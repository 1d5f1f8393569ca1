//! Counts the live objects by class, and by the tenant that is charged for them.

use rustc_hash::FxHashMap;
use serval_classfile::descriptor;

use crate::object::raw;
use crate::{Class, Thread, tenant};

/// The instances of one class that one tenant holds.
#[derive(Clone, Debug)]
pub struct Tally {
    /// The tenant's id; `None` for what is shared.
    pub tenant: Option<u64>,
    /// As in source code, with `$` in the names of nested classes.
    pub class: String,
    /// The id of the class's defining loader.
    pub loader: u64,
    pub instances: u64,
    pub bytes: u64,
}

/// In no order. A tenant's bytes add up to its `live_bytes`, which this brings up to date. Nothing is collected.
pub fn histogram(thread: &Thread) -> Vec<Tally> {
    let mut tallies = FxHashMap::default();
    tenant::survey(thread, "Class Histogram", &mut |object, owner| {
        // SAFETY: the object is live, and the world is stopped.
        let (class, bytes) = unsafe { (raw::class_of(object), serval_heap::size_of(object)) };
        let tenant = owner.map(|owner| owner.id);
        let tally = tallies.entry((class.address(), tenant)).or_insert_with(|| Tally {
            tenant,
            class: source_name(class),
            loader: class.loader.id,
            instances: 0,
            bytes: 0,
        });
        tally.instances += 1;
        tally.bytes += bytes as u64;
    });
    tallies.into_values().collect()
}

fn source_name(class: &Class) -> String {
    class.element().java_name() + &"[]".repeat(descriptor::dimensions(&class.name))
}
