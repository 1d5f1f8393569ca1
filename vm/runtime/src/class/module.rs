//! Modules and run-time packages, as far as access checks need them. The JDK's module system tells the VM of each change.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;
use rustc_hash::FxHashSet;

use super::mirror;
use crate::object::raw;
use crate::{Class, KnownField, Loader, Name, Obj, Ref, Root};

/// A named module. Where `Option<&Module>` is used, `None` is an unnamed one.
pub struct Module {
    pub name: String,
    pub version: Option<String>,
    pub loader: &'static Loader,
    pub is_open: bool,
    id: ModuleId,
    object: Root,
    reads: RwLock<Audience>,
}

/// The classes of one loader that share a package name.
pub struct Package {
    /// In internal form, with slashes.
    pub name: Name,
    loader: &'static Loader,
    module: OnceLock<&'static Module>,
    exported_to: RwLock<Audience>,
}

/// Whom a package is exported to, or what a module reads.
pub enum Export<'a> {
    Everyone,
    AllUnnamed,
    /// A `java.lang.Module`, named or not.
    To(&'a Obj),
}

/// Ids, unlike pointers, do not keep a module loaded and cannot dangle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ModuleId {
    Named(u64),
    UnnamedOf(u64),
}

#[derive(Default)]
struct Audience {
    everyone: bool,
    all_unnamed: bool,
    modules: FxHashSet<ModuleId>,
}

static ADDRESS: KnownField<i64> = KnownField::new("java/lang/Module", "vmModule");
static LOADER: KnownField<Option<Obj>> = KnownField::new("java/lang/Module", "loader");

impl Audience {
    fn add(&mut self, addition: &Export<'_>) {
        match addition {
            Export::Everyone => self.everyone = true,
            Export::AllUnnamed => self.all_unnamed = true,
            Export::To(object) => {
                let unnamed = || ModuleId::UnnamedOf(Loader::of(LOADER.get(object).as_ref()).id);
                self.modules.insert(Module::of(object).map_or_else(unnamed, |module| module.id));
            }
        }
    }

    fn includes(&self, id: ModuleId) -> bool {
        self.everyone || (self.all_unnamed && matches!(id, ModuleId::UnnamedOf(_))) || self.modules.contains(&id)
    }
}

impl Module {
    /// Defines the module of a `java.lang.Module`, with these packages, or says what it conflicts with. The classes of
    /// `java.base` that were loaded before it join it.
    pub fn define(
        object: &Obj,
        name: String,
        version: Option<String>,
        is_open: bool,
        packages: &[Name],
    ) -> Result<(), String> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let loader = Loader::of(LOADER.get(object).as_ref());
        let is_base = loader.is_bootstrap() && name == "java.base";
        let mut module_names = loader.module_names.lock();
        if module_names.contains(&name) {
            return Err(format!("Module {name} is already defined"));
        }
        if let Some(taken) = packages.iter().find_map(|name| loader.find_package(name)).filter(|_| !is_base) {
            let package = &taken.name;
            let owner =
                taken.module().map_or("the unnamed module".into(), |other| format!("another module, {},", other.name));
            return Err(format!(
                "Package {package} for module {name} is already in {owner} defined to the class loader"
            ));
        }
        module_names.push(name.clone());
        let module = loader.storage.own(Module {
            name,
            version,
            loader,
            is_open,
            id: ModuleId::Named(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            object: loader.storage.new_root(Some(object)),
            reads: RwLock::default(),
        });
        for name in packages {
            loader.package(name).module.get_or_init(|| module);
        }
        ADDRESS.set(object, std::ptr::from_ref(module) as i64);
        if is_base {
            crate::vm().classes.all().into_iter().for_each(mirror::update_module);
        }
        Ok(())
    }

    /// The module of a `java.lang.Module`; `None` for an unnamed one.
    pub fn of(object: &Obj) -> Option<&'static Module> {
        // SAFETY: only `define` writes the field, and the object keeps its loader, which owns the module.
        unsafe { (ADDRESS.get(object) as *const Module).as_ref() }
    }

    pub fn object(&self) -> Option<Obj> {
        self.object.get()
    }

    pub fn add_reads(&self, target: &Export<'_>) {
        self.reads.write().add(target);
    }
}

impl Package {
    pub fn module(&self) -> Option<&'static Module> {
        self.module.get().copied()
    }

    pub fn add_export(&self, target: &Export<'_>) {
        self.exported_to.write().add(target);
    }

    fn module_id(&self) -> ModuleId {
        self.module().map_or(ModuleId::UnnamedOf(self.loader.id), |module| module.id)
    }

    pub(super) fn shares_module(&self, other: &Package) -> bool {
        self.module_id() == other.module_id()
    }

    /// Null until the JDK has made the `java.lang.Module`.
    pub(super) fn module_object(&self) -> Ref {
        // Classes that load between the bootstrap loader's unnamed module and `java.base` belong to the second.
        if self.module().is_none()
            && self.loader.is_bootstrap()
            && self.loader.find_package(b"java/lang").is_some_and(|base| base.module().is_none())
        {
            return Ref::NULL;
        }
        let root = self.module().map_or(self.loader.unnamed_module, |module| module.object);
        // SAFETY: a root is a reference slot.
        unsafe { raw::load_reference(root.address() as usize) }
    }

    pub(super) fn module_description(&self) -> String {
        match self.module() {
            Some(Module { name, version: Some(version), loader, .. }) if !loader.is_builtin => {
                format!("module {name}@{version}")
            }
            Some(module) => format!("module {}", module.name),
            None => "unnamed module".into(),
        }
    }

    /// Why the module system keeps code in this package from the public class `target`, if it does.
    pub(super) fn barrier_to(&self, target: &Class) -> Option<String> {
        let theirs = target.package;
        if self.shares_module(theirs) {
            return None;
        }
        let is_base = theirs.module().is_some_and(|module| module.name == "java.base");
        if self.module().is_some_and(|module| !is_base && !module.reads.read().includes(theirs.module_id())) {
            return Some(format!("{} does not read {}", self.module_description(), theirs.module_description()));
        }
        if theirs.module().is_none_or(|module| module.is_open) || theirs.exported_to.read().includes(self.module_id()) {
            return None;
        }
        let package = serval_classfile::descriptor::binary_name(&theirs.name);
        Some(format!("{} does not export {package} to {}", theirs.module_description(), self.module_description()))
    }
}

impl Loader {
    /// A package, by internal name, that is in one of this loader's modules or holds one of its classes.
    pub fn find_package(&self, name: &[u8]) -> Option<&'static Package> {
        self.packages.read().get(name).copied()
    }

    pub(super) fn package(&'static self, name: &[u8]) -> &'static Package {
        self.find_package(name).unwrap_or_else(|| {
            let name = Name::from(name);
            let package =
                Package { name: name.clone(), loader: self, module: OnceLock::new(), exported_to: RwLock::default() };
            let package = self.storage.own(package);
            self.packages.write().entry(name).or_insert(package)
        })
    }

    /// The bootstrap loader has no object to read its unnamed module from, so the JDK hands it over.
    pub fn set_unnamed_module(&self, module: &Obj) {
        self.unnamed_module.set(Some(module.clone()));
    }
}
