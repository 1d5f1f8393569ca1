//! Defining a class from bytes that Java code supplies (JVMS 5.3.5).

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serval_classfile::{ClassFile, Content, FormatError, Trust, descriptor, parse_shared};

use super::create::{Blueprint, package_of};
use super::{ClassCache, Failure, Storage, describe, mirror, shared};
use crate::memory::{self, Collection};
use crate::{Class, Loader, Name, Obj, Result, Thread, exception, vm};

#[derive(Default)]
pub struct Definition {
    /// The internal name that the class must have. A hidden class takes its own from the bytes.
    pub name: Option<Name>,
    pub protection_domain: Option<Obj>,
    pub source: Option<Arc<str>>,
    /// Where the verifier's verdict is kept for later processes, under the class's digest.
    pub cache: Option<Arc<ClassCache>>,
    /// No loader finds it by name.
    pub is_hidden: bool,
    /// A hidden class lives as long as its loader, instead of unloading alone.
    pub is_strong: bool,
    /// A hidden class joins the nest of this class.
    pub nestmate: Option<&'static Class>,
    pub class_data: Option<Obj>,
}

impl From<FormatError> for Failure {
    fn from(error: FormatError) -> Self {
        Self::new(error.java_class(), error.to_string())
    }
}

pub(super) fn check_name(file: &ClassFile, expected: &Name) -> std::result::Result<(), Failure> {
    if file.name == *expected {
        return Ok(());
    }
    Err(Failure::new(exception::NO_CLASS_DEFINITION, format!("{expected} (wrong name: {})", file.name)))
}

impl Loader {
    /// Defines a class, and gives its mirror, which is all that keeps a hidden class loaded.
    pub fn define(&'static self, thread: &Thread, bytes: impl Into<Content>, definition: Definition) -> Result<Obj> {
        let bytes = bytes.into();
        let _alive = self.storage.hold();
        make_room(thread, bytes.len())?;
        let from_jdk = self.is_builtin && definition.source.as_ref().is_some_and(|source| source.starts_with("jrt:/"));
        let is_trusted = from_jdk || (self.is_bootstrap() && definition.is_hidden);
        let trust = match (is_trusted, vm().config.enable_preview) {
            (true, _) => Trust::Trusted,
            (false, true) => Trust::UntrustedWithPreview,
            (false, false) => Trust::Untrusted,
        };
        let parsed = match definition.is_hidden {
            // The verifier tells classes apart by their files, and the loader may have a class of the same bytes.
            true => parse_shared(bytes, trust).map(Arc::new),
            false => shared::parse(self, bytes, trust, definition.cache.as_deref()),
        };
        let file = parsed.map_err(|error| Failure::from(error).throw(thread))?;
        if let Some(expected) = definition.name.as_ref().filter(|_| !definition.is_hidden) {
            check_name(&file, expected).map_err(|failure| failure.throw(thread))?;
        }
        if !self.is_privileged && file.name.starts_with(b"java/") {
            let package = descriptor::binary_name(package_of(&file.name));
            return Err(thread.throw(exception::SECURITY, format!("Prohibited package name: {package}")));
        }
        self.while_loading(thread, || self.define_parsed(thread, file, definition, is_trusted))
    }

    fn define_parsed(
        &'static self,
        thread: &Thread,
        file: Arc<ClassFile>,
        definition: Definition,
        is_trusted: bool,
    ) -> Result<Obj> {
        let Definition { is_hidden, source, cache, .. } = definition;
        if let Some(first) = self.find_loaded(&file.name).filter(|_| !is_hidden) {
            return Err(self.duplicate(thread, first));
        }
        let (superclass, interfaces) = self.load_supertypes(thread, &file)?;
        let nest_host = definition.nestmate.map(|class| class.nest_host(thread)).transpose()?;
        let storage = if is_hidden && !definition.is_strong { self.new_storage() } else { self.storage };
        let blueprint =
            Blueprint { file, loader: self, storage, superclass, interfaces, source, cache, is_trusted, is_hidden };
        let class = blueprint.create().map_err(|failure| failure.throw(thread))?;
        let mirror = class.mirror();
        mirror::PROTECTION_DOMAIN.set(&mirror, definition.protection_domain);
        mirror::CLASS_DATA.set(&mirror, definition.class_data);
        if is_hidden {
            let host = class.nest_host.get_or_init(|| nest_host.unwrap_or(class));
            // The host may itself be a hidden class that could unload alone.
            if host.is_hidden && !host.shares_storage(class) {
                storage.new_root(Some(&host.mirror()));
            }
        } else {
            let recorded = self.record(class).map_err(|failure| failure.throw(thread))?;
            if recorded != class {
                return Err(self.duplicate(thread, recorded));
            }
        }
        class.announce();
        Ok(mirror)
    }

    /// Storage for one hidden class, which must be rooted before the next safepoint.
    pub(super) fn new_storage(&'static self) -> &'static Storage {
        let storage: &Storage = Box::leak(Box::new(Storage::new(&vm().heap, false)));
        vm().classes.register(storage, self);
        storage
    }

    fn duplicate(&self, thread: &Thread, first: &Class) -> crate::Thrown {
        let (sort, place) = (describe::sort(first), describe::place(first));
        thread.throw(
            exception::LINKAGE,
            format!("loader {self} attempted duplicate {sort} definition for {first}. ({place})"),
        )
    }

    fn load_supertypes(
        &'static self,
        thread: &Thread,
        file: &ClassFile,
    ) -> Result<(Option<&'static Class>, Box<[&'static Class]>)> {
        let this = (self.id, file.name.clone());
        if thread.defining.borrow().contains(&this) {
            return Err(thread.throw(exception::CLASS_CIRCULARITY, file.name.to_string()));
        }
        thread.defining.borrow_mut().push(this);
        let load = |name: &Name| self.resolve(thread, name);
        let interfaces: Result<_> = file.interfaces.iter().map(load).collect();
        let supertypes =
            interfaces.and_then(|interfaces| Ok((file.super_name.as_ref().map(load).transpose()?, interfaces)));
        thread.defining.borrow_mut().pop();
        supertypes
    }
}

/// Unloads classes when metadata has doubled or would pass its limit.
fn make_room(thread: &Thread, bytes: usize) -> Result<()> {
    let classes = &vm().classes;
    let limit = classes.metadata_limit();
    let exceeds = |limit: usize| classes.metadata_bytes() + bytes > limit;
    if exceeds(classes.collect_at_bytes.load(Relaxed).min(limit)) {
        memory::collect(thread, Collection::Full, "Metadata GC Threshold");
    }
    if exceeds(limit) {
        memory::collect(thread, Collection::ClearingSoftReferences, "Metadata GC Clear Soft References");
    }
    if exceeds(limit) { Err(thread.out_of_memory("Metaspace")) } else { Ok(()) }
}
