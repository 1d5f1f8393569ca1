//! Makes the new bodies of one class, without anything leading to them yet.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashSet;
use serval_classfile::{ClassFile, Constant, Fate, Instruction, PoolIndex, Trust, compare, instructions, parse};

use super::{Edit, Latest, Swaps};
use crate::class::Pool;
use crate::{Class, Loader, Method, Name, Thread, Thrown, vm};

pub(super) struct Revision {
    pub class: &'static Class,
    pub latest: Latest,
    /// A method as calls name it, and its new body.
    pub replacements: Vec<(&'static Method, &'static Method)>,
    /// Those of them whose code differs, and not only its line numbers.
    pub changed: Vec<&'static Method>,
    /// Lambda bodies that only the new version has.
    pub added: Vec<&'static Method>,
    /// Lambda bodies that only the old version has. They stay, for the frames that are running old code.
    pub removed: Vec<&'static Method>,
    /// The names and descriptors of those, and of the methods that lost method references lead to.
    pub lost_targets: Vec<(Name, Name)>,
}

#[repr(C)]
pub(super) struct Revised {
    method: Method,
    pub pool: Pool,
}

impl Revision {
    /// `None` if the loader takes the class from elsewhere.
    pub fn prepare(
        thread: &Thread,
        loader: &'static Loader,
        swaps: &Swaps,
        edit: &Edit,
    ) -> Result<Option<Self>, String> {
        let trust = if vm().config.enable_preview { Trust::UntrustedWithPreview } else { Trust::Untrusted };
        let new = parse(&edit.new, trust).map_err(|error| error.to_string())?;
        let unusable = |thrown: Thrown| format!("{} cannot be loaded: {thrown}", new.name);
        let class = loader.resolve(thread, &new.name).map_err(unusable)?;
        if !std::ptr::eq(class.loader, loader) {
            return Ok(None);
        }
        class.link(thread).map_err(unusable)?;
        let known = swaps.state.lock().latest.get(&class.address()).cloned();
        let old =
            known.unwrap_or_else(|| Latest { file: class.class_file(), identities: class.methods().iter().collect() });
        if !class.is_swappable() || old.file.pool.file()[..] != edit.old[..] {
            return Err(format!("{class} was not loaded from its file as it is"));
        }
        Self::between(thread, swaps, class, &old, class.storage.own(new), trust)
            .map(Some)
            .map_err(|reason| format!("{class} {reason}"))
    }

    fn between(
        thread: &Thread,
        swaps: &Swaps,
        class: &'static Class,
        old: &Latest,
        new: &'static ClassFile,
        trust: Trust,
    ) -> Result<Self, String> {
        let fates = compare(old.file, new)?;
        let has_changed = |name: &str| {
            let mut changed = new.methods.iter().zip(&fates).filter(|(_, fate)| matches!(fate, Fate::Changed(_)));
            changed.any(|(method, _)| method.name == name && method.descriptor == "()V")
        };
        if has_changed("<clinit>") {
            return Err("has a change to its static initializer".to_owned());
        }
        // An empty one counts as none, so the instances are not registered.
        if !class.has_finalizer && has_changed("finalize") {
            return Err("has a finalizer that is no longer empty".to_owned());
        }
        let file = parse(&with_running_names(class, old, new, &fates)?, trust).map_err(|error| error.to_string())?;
        let file = class.storage.own(Arc::new(file));
        class.verify_version(thread, file).map_err(|thrown| format!("is rejected: {thrown}"))?;
        check_references(thread, class, old.file, new)?;

        let cache = class.storage.place_all((0..file.pool.len()).map(|_| AtomicU32::new(0)));
        class.storage.count(2 * file.pool.file().len());
        let pool = Pool::of_version(class, file, cache);
        let make = |index: usize| {
            let mut method = Method::new(class, &file.methods[index]);
            method.is_revised = true;
            let method = &class.storage.place_all(std::iter::once(Revised { method, pool }))[0].method;
            swaps.state.lock().bodies.push(method);
            // The compiler's thread expects one.
            method.body();
            method
        };
        let is_kept = |index: &usize| fates.iter().any(|fate| fate.older() == Some(*index));
        let removed = (0..old.identities.len()).filter(|index| !is_kept(index)).map(|index| old.identities[index]);
        let (latest, removed) = (Latest { file: new, identities: vec![] }, Vec::from_iter(removed));
        let mut lost_targets = lost_references(old.file, new, &fates);
        lost_targets.extend(removed.iter().map(|body| (body.name.clone(), body.descriptor.clone())));
        let mut revision =
            Self { class, latest, replacements: vec![], changed: vec![], added: vec![], removed, lost_targets };
        for (index, fate) in fates.iter().enumerate() {
            let identity = fate.older().map_or_else(|| make(index), |older| old.identities[older]);
            revision.latest.identities.push(identity);
            match fate {
                Fate::Same(_) => {}
                Fate::Added => revision.added.push(identity),
                Fate::Moved(_) | Fate::Changed(_) => revision.replacements.push((identity, make(index))),
            }
            revision.changed.extend(matches!(fate, Fate::Changed(_)).then_some(identity));
        }
        Ok(revision)
    }
}

/// The JDK links a lambda to its body by name. So each body gets the name that it has in the running class, and a new one
/// a name that the class has never had.
fn with_running_names(class: &Class, old: &Latest, new: &ClassFile, fates: &[Fate]) -> Result<Vec<u8>, String> {
    let mut names: Vec<(&Name, Name)> = vec![];
    for (method, fate) in new.methods.iter().zip(fates).filter(|(method, _)| method.is_lambda_body()) {
        let is_free = |name: &Name| {
            let has_it = |other: &Method| other.name == *name;
            !class.methods().iter().any(has_it)
                && class.added_method(has_it).is_none()
                && names.iter().all(|(_, taken)| taken != name)
        };
        let numbered = (1..).map(|number| Name::from(&*format!("{}${number}", method.name)));
        let name = match fate.older() {
            Some(older) => old.identities[older].name.clone(),
            None => std::iter::once(method.name.clone()).chain(numbered).find(is_free).expect("numbers do not run out"),
        };
        if names.iter().any(|(given, taken)| **given == method.name && *taken != name) {
            return Err("has lambdas that cannot be told apart".to_owned());
        }
        names.push((&method.name, name));
    }
    names.retain(|(given, running)| *given != running);
    if !names.is_empty() && new.methods.iter().any(|method| method.name == "$deserializeLambda$") {
        return Err("has serializable lambdas, which depend on their names".to_owned());
    }
    Ok(new.with_names(|text| names.iter().find(|(given, _)| *given == text).map(|(_, running)| running.clone())))
}

/// The targets of the method references that a method no longer makes, or makes in another order.
fn lost_references(old: &ClassFile, new: &ClassFile, fates: &[Fate]) -> Vec<(Name, Name)> {
    let mut lost = vec![];
    for index in 0..old.methods.len() {
        let newer = fates.iter().position(|fate| fate.older() == Some(index));
        let mut remaining = newer.map_or_else(Vec::new, |newer| references(new, newer));
        for target in references(old, index) {
            match remaining.iter().position(|other| *other == target) {
                Some(place) => drop(remaining.drain(..=place)),
                None => lost.push((target.1, target.2)),
            }
        }
    }
    lost
}

/// The class, name and descriptor of what each method reference in a verified method leads to.
fn references(file: &ClassFile, method: usize) -> Vec<(Name, Name, Name)> {
    let mut targets = vec![];
    for (_, instruction) in file.methods[method].code.iter().flat_map(|code| instructions(&code.bytes)) {
        if let Instruction::InvokeDynamic(site) = instruction
            && let Some(Constant::InvokeDynamic { bootstrap, .. }) = file.pool.get(site)
        {
            for argument in &file.bootstrap_methods[usize::from(bootstrap)].arguments {
                if let Some(Constant::MethodHandle { member, .. }) = file.pool.get(*argument) {
                    targets.push(member_at(file, member));
                }
            }
        }
    }
    let is_lambda = |name, descriptor| file.method(name, descriptor).is_some_and(|body| body.is_lambda_body());
    targets.iter().filter(|(_, name, descriptor)| !is_lambda(name, descriptor)).cloned().collect()
}

/// A build that is still writing may have produced this class, but not yet another that it now needs.
fn check_references(thread: &Thread, class: &'static Class, old: &ClassFile, new: &ClassFile) -> Result<(), String> {
    let known = members(old);
    for member in members(new).iter().filter(|member| !known.contains(*member) && member.0 != new.name) {
        let (owner, name, descriptor) = member;
        let owner = class.loader.resolve(thread, owner).map_err(|thrown| format!("needs {owner}: {thrown}"))?;
        if owner.is_swappable()
            && owner.find_method(name, descriptor).is_none()
            && owner.find_field(name, descriptor).is_none()
        {
            return Err(format!("needs {}, which the running class lacks", super::label(owner, name)));
        }
    }
    Ok(())
}

/// The class, name and descriptor of each field and method that a file refers to.
pub(super) fn members(file: &ClassFile) -> FxHashSet<(Name, Name, Name)> {
    let is_member = |index: &PoolIndex| {
        matches!(
            file.pool.get(*index),
            Some(Constant::Field { .. } | Constant::Method { .. } | Constant::InterfaceMethod { .. })
        )
    };
    let found = (0..file.pool.len()).map(|index| PoolIndex(index as u16)).filter(is_member);
    found.map(|index| member_at(file, index)).collect()
}

pub(super) fn member_at(file: &ClassFile, index: PoolIndex) -> (Name, Name, Name) {
    let member = file.pool.member(index);
    (file.pool.class_name(member.class), member.name, member.descriptor)
}
