//! Class loaders, and finding a class through one (JVMS 5.3).

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use serval_classfile::descriptor;

use super::{Failure, Package, Storage, boot, constraints};
use crate::tenant::Tenant;
use crate::{Class, Kind, KnownField, KnownMethod, Name, Obj, Result, Root, Thread, exception, vm};

/// The VM's side of a `ClassLoader`. The two keep each other alive.
pub struct Loader {
    /// Never reused; 0 is the bootstrap loader.
    pub id: u64,
    pub parent: Option<u64>,
    pub name: Option<String>,
    pub class_name: String,
    pub storage: &'static Storage,
    /// Bootstrap and platform classes may use the JDK's VM annotations, and define `java.*`.
    pub is_privileged: bool,
    /// One of the JDK's own three.
    pub is_builtin: bool,
    pub tenant: OnceLock<Arc<Tenant>>,
    pub(super) swaps: OnceLock<Box<super::swap::Swaps>>,
    is_parallel_capable: bool,
    name_and_id: String,
    pub(super) object: Root,
    pub(super) unnamed_module: Root,
    /// The classes that it defined or initiated the loading of.
    classes: RwLock<FxHashMap<Name, &'static Class>>,
    pub(super) module_names: Mutex<Vec<String>>,
    pub(super) packages: RwLock<FxHashMap<Name, &'static Package>>,
}

const CLASS_LOADER: &str = "java/lang/ClassLoader";
static ADDRESS: KnownField<i64> = KnownField::new(CLASS_LOADER, "vmLoader");
static ANCHOR: KnownField<Option<Obj>> = KnownField::new(CLASS_LOADER, "vmAnchor");
static PARENT: KnownField<Option<Obj>> = KnownField::new(CLASS_LOADER, "parent");
static NAME: KnownField<Option<Obj>> = KnownField::new(CLASS_LOADER, "name");
static NAME_AND_ID: KnownField<Option<Obj>> = KnownField::new(CLASS_LOADER, "nameAndId");
static UNNAMED_MODULE: KnownField<Option<Obj>> = KnownField::new(CLASS_LOADER, "unnamedModule");
static LOCK_MAP: KnownField<Option<Obj>> = KnownField::new(CLASS_LOADER, "parallelLockMap");
static LOAD_CLASS: KnownMethod = KnownMethod::new(CLASS_LOADER, "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;");

impl Loader {
    pub(super) fn bootstrap_in(storage: &'static Storage) -> Self {
        Self {
            id: 0,
            parent: None,
            name: Some("bootstrap".into()),
            class_name: String::new(),
            storage,
            is_privileged: true,
            is_builtin: true,
            tenant: OnceLock::new(),
            swaps: OnceLock::new(),
            is_parallel_capable: true,
            name_and_id: "'bootstrap'".into(),
            object: storage.new_raw_root(crate::Ref::NULL),
            unnamed_module: storage.new_raw_root(crate::Ref::NULL),
            classes: RwLock::default(),
            module_names: Mutex::default(),
            packages: RwLock::default(),
        }
    }

    pub fn bootstrap() -> &'static Loader {
        vm().classes.bootstrap
    }

    /// The loader of a constructed `ClassLoader`; `None` stands for the bootstrap loader. This reaches no safepoint.
    pub fn of(object: Option<&Obj>) -> &'static Loader {
        let Some(object) = object else { return Self::bootstrap() };
        // SAFETY: only `create` writes the field, and the object keeps the loader alive.
        unsafe { (ADDRESS.get(object) as *const Loader).as_ref() }.unwrap_or_else(|| Self::create(object))
    }

    #[cold]
    fn create(object: &Obj) -> &'static Loader {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        static CREATING: Mutex<()> = Mutex::new(());
        let parent = Self::of(PARENT.get(object).as_ref());
        let tenant = parent.tenant.get().or(object.class().loader.tenant.get());
        let guard = CREATING.lock();
        if ADDRESS.get(object) == 0 {
            let storage: &'static Storage = Box::leak(Box::new(Storage::new(&vm().heap, false)));
            let class = object.class();
            let is_platform = class.name == "jdk/internal/loader/ClassLoaders$PlatformClassLoader";
            let is_system = class.name == "jdk/internal/loader/ClassLoaders$AppClassLoader";
            let loader = Box::leak(Box::new(Self {
                id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
                parent: Some(parent.id),
                name: NAME.get(object).map(|name| name.text()),
                class_name: class.java_name(),
                storage,
                is_privileged: is_platform && class.loader.is_bootstrap(),
                is_builtin: (is_platform || is_system) && class.loader.is_bootstrap(),
                tenant: tenant.cloned().map_or_else(OnceLock::new, OnceLock::from),
                swaps: OnceLock::new(),
                is_parallel_capable: LOCK_MAP.get(object).is_some(),
                name_and_id: NAME_AND_ID.get(object).map_or_else(|| class.java_name(), |name| name.text()),
                object: storage.new_root(Some(object)),
                unnamed_module: storage.new_root(UNNAMED_MODULE.get(object).as_ref()),
                classes: RwLock::default(),
                module_names: Mutex::default(),
                packages: RwLock::default(),
            }));
            vm().classes.register(storage, loader);
            ANCHOR.set(object, storage.hold());
            ADDRESS.set(object, std::ptr::from_ref(loader) as i64);
        }
        drop(guard);
        Self::of(Some(object))
    }

    #[inline]
    pub fn is_bootstrap(&self) -> bool {
        self.id == 0
    }

    /// The `ClassLoader`; `None` for the bootstrap loader.
    pub fn object(&self) -> Option<Obj> {
        self.object.get()
    }

    /// This reaches no safepoint.
    pub fn parent_loader(&self) -> Option<&'static Loader> {
        self.object().map(|object| Self::of(PARENT.get(&object).as_ref()))
    }

    /// The id of the tenant that it belongs to. A later tenant has a greater one.
    pub fn tenant_id(&self) -> Option<u64> {
        self.tenant.get().map(|tenant| tenant.id)
    }

    /// A class that this loader has defined or initiated, by internal name.
    pub fn find_loaded(&self, name: &[u8]) -> Option<&'static Class> {
        self.classes.read().get(name).copied()
    }

    /// Loads a class or array class by internal name, as resolution does: a missing one is a `NoClassDefFoundError`.
    pub fn resolve(&'static self, thread: &Thread, name: &[u8]) -> Result<&'static Class> {
        let missing = || thread.throw(exception::NO_CLASS_DEFINITION, Name::from(name).to_string());
        match self.load(thread, name) {
            Ok(class) => class.ok_or_else(missing),
            Err(thrown) if thrown.is(exception::CLASS_NOT_FOUND) => Err(missing().caused_by(&thrown)),
            Err(thrown) => Err(thrown),
        }
    }

    /// As [`Loader::resolve`], for a field descriptor or `V`.
    pub fn resolve_descriptor(&'static self, thread: &Thread, field_descriptor: &[u8]) -> Result<&'static Class> {
        match Kind::of(field_descriptor) {
            Kind::Reference => self.resolve(thread, descriptor::class_name(field_descriptor)),
            kind => Ok(Class::primitive(kind)),
        }
    }

    /// Loads a class or array class by internal name. A missing one gives what `loadClass` throws, or `None`.
    pub fn load(&'static self, thread: &Thread, name: &[u8]) -> Result<Option<&'static Class>> {
        if let Some(class) = self.find_loaded(name) {
            return Ok(Some(class));
        }
        let _alive = self.storage.hold();
        match name {
            [b'[', ..] if descriptor::dimensions(name) > 255 => Ok(None),
            [b'[', letter @ (b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D')] => {
                Ok(Some(Class::primitive_array(Kind::of(&[*letter]))))
            }
            [b'[', b'L', b'[', ..] => Ok(None),
            [b'[', b'L', component @ .., b';'] => {
                self.load(thread, component)?.map(|class| class.array_class(thread)).transpose()
            }
            [b'[', b'[', ..] => self.load(thread, &name[1..])?.map(|class| class.array_class(thread)).transpose(),
            [] | [b'[', ..] => Ok(None),
            _ => match self.object() {
                None => boot::load(name).map_err(|failure| failure.throw(thread)),
                Some(object) => self.while_loading(thread, || self.ask(thread, &object, name)),
            },
        }
    }

    /// Runs `work` holding the loader's monitor, unless the loader is parallel capable.
    pub(super) fn while_loading<T>(&self, thread: &Thread, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.object().filter(|_| !self.is_parallel_capable) {
            Some(object) => thread.synchronized(&object, work),
            None => work(),
        }
    }

    fn ask(&'static self, thread: &Thread, object: &Obj, name: &[u8]) -> Result<Option<&'static Class>> {
        if let Some(class) = self.find_loaded(name) {
            return Ok(Some(class));
        }
        let dotted: Vec<u8> = name.iter().map(|byte| if *byte == b'/' { b'.' } else { *byte }).collect();
        let dotted = thread.new_string_from_name(&Name::from(&dotted[..]))?;
        let answer = LOAD_CLASS.call(thread, &[object.into(), dotted.into()])?.object();
        let Some(class) = answer.as_ref().map(Class::from_mirror) else { return Ok(None) };
        if class.name[..] != *name || class.file.is_none() || class.is_hidden {
            return Ok(None);
        }
        self.record(class).map(Some).map_err(|failure| failure.throw(thread))
    }

    /// Enters a class under its name. Gives the class that is entered, which is another if a thread came first.
    pub(super) fn record(&'static self, class: &'static Class) -> std::result::Result<&'static Class, Failure> {
        constraints::admit(self, class, || {
            *self.classes.write().entry(class.name.clone()).or_insert_with(|| {
                if !class.storage.is_permanent() && !std::ptr::eq(class.storage, self.storage) {
                    self.storage.new_raw_root(class.mirror);
                }
                class
            })
        })
    }
}

impl fmt::Display for Loader {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name_and_id)
    }
}
