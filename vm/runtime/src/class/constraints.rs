//! Loader constraints (JVMS 5.3.4): loaders that share a member must agree on the classes in its descriptor.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_classfile::descriptor;

use super::{Failure, Loader, describe};
use crate::{Class, Name, Result, Thread, exception};

/// Loaders that must all mean one class by a name.
#[derive(Default)]
struct Agreement {
    loaders: Vec<u64>,
    class: Option<&'static Class>,
}

static AGREEMENTS: LazyLock<Mutex<FxHashMap<Name, Vec<Agreement>>>> = LazyLock::new(Mutex::default);

/// Only the JDK's own loaders define these, and they agree.
fn needs_no_constraint(name: &[u8]) -> bool {
    name.starts_with(b"java/")
}

/// Makes the loaders of two classes agree on each class that a field or method descriptor names.
pub(super) fn impose(
    thread: &Thread,
    first: &Class,
    second: &Class,
    member_descriptor: &[u8],
    action: impl FnOnce() -> String,
) -> Result<()> {
    if std::ptr::eq(first.loader, second.loader) {
        return Ok(());
    }
    let clash = |type_descriptor: &[u8]| {
        let [b'L', name @ .., b';'] = &type_descriptor[descriptor::dimensions(type_descriptor)..] else { return None };
        (!needs_no_constraint(name)).then(|| join(name, [first.loader, second.loader])).flatten()
    };
    let found = match member_descriptor[0] {
        b'(' => descriptor::parameters(member_descriptor)
            .chain([descriptor::return_type(member_descriptor)])
            .find_map(clash),
        _ => clash(member_descriptor),
    };
    let Some([one, other]) = found else { return Ok(()) };
    let message = format!(
        "loader constraint violation: when {}, the class loader {} of {first} and the class loader {} of {second} have \
         different Class objects for the type {one} used in the signature ({}; {})",
        action(),
        first.loader,
        second.loader,
        describe::place(one),
        describe::place(other),
    );
    Err(thread.throw(exception::LINKAGE, message))
}

/// Joins the agreements of two loaders, or gives the two classes that stand in the way.
fn join(name: &[u8], loaders: [&Loader; 2]) -> Option<[&'static Class; 2]> {
    let mut table = AGREEMENTS.lock();
    let loaded = loaders.map(|loader| loader.find_loaded(name));
    if loaded[0].is_some() && loaded[0] == loaded[1] {
        return None;
    }
    if !table.contains_key(name) {
        table.insert(Name::from(name), Vec::new());
    }
    let agreements = table.get_mut(name)?;
    let involves = |agreement: &Agreement| loaders.iter().any(|loader| agreement.loaders.contains(&loader.id));
    let agreed = agreements.iter().filter(|agreement| involves(agreement)).map(|agreement| agreement.class);
    let mut known = loaded.into_iter().chain(agreed).flatten();
    let class = known.next();
    if let Some(pair) = class.zip(known.find(|other| Some(*other) != class)) {
        return Some(pair.into());
    }
    let mut members: Vec<u64> =
        agreements.extract_if(.., |agreement| involves(agreement)).flat_map(|old| old.loaders).collect();
    members.extend(loaders.map(|loader| loader.id));
    members.sort_unstable();
    members.dedup();
    agreements.push(Agreement { loaders: members, class });
    None
}

/// Runs `enter`, which records `class` in `loader`, unless the loader has agreed on another class of that name.
pub(super) fn admit(
    loader: &Loader,
    class: &'static Class,
    enter: impl FnOnce() -> &'static Class,
) -> std::result::Result<&'static Class, Failure> {
    if needs_no_constraint(&class.name) {
        return Ok(enter());
    }
    let mut table = AGREEMENTS.lock();
    let agreements = table.get_mut(&class.name[..]).map_or(&mut [][..], Vec::as_mut_slice);
    let Some(agreement) = agreements.iter_mut().find(|agreement| agreement.loaders.contains(&loader.id)) else {
        return Ok(enter());
    };
    if let Some(other) = agreement.class.filter(|other| *other != class) {
        let message = format!(
            "loader constraint violation: loader {loader} wants to load {} {class}. A different {} with the same name was \
             previously loaded by {}. ({}; {})",
            describe::sort(class),
            describe::sort(other),
            other.loader,
            describe::place(class),
            describe::place(other),
        );
        return Err(Failure::new(exception::LINKAGE, message));
    }
    Ok(*agreement.class.insert(enter()))
}

/// Drops loaders that are being unloaded, and their classes, from all agreements.
pub(super) fn forget(dead: &[&Loader]) {
    let dead: rustc_hash::FxHashSet<u64> = dead.iter().map(|loader| loader.id).collect();
    AGREEMENTS.lock().retain(|_, agreements| {
        agreements.retain_mut(|agreement| {
            agreement.loaders.retain(|id| !dead.contains(id));
            agreement.class.take_if(|class| class.storage.is_dead());
            agreement.loaders.len() > 1
        });
        !agreements.is_empty()
    });
}
