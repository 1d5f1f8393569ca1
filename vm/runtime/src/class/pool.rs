//! A class's run-time constant pool: each entry is resolved at its first use, and gives the same result ever after.

use std::sync::atomic::{AtomicU32, Ordering};

use serval_classfile::{ClassFile, Constant, PoolIndex, descriptor, reference_kind};

use super::{Linked, access, resolve};
use crate::{Class, Field, Kind, Method, Name, Obj, Result, Root, Thread, Thrown, Value, classes, exception, vm};

/// The constants of one version of a class, with what they have been resolved to.
#[derive(Clone, Copy)]
pub struct Pool {
    pub class: &'static Class,
    pub file: &'static ClassFile,
    cache: &'static [AtomicU32],
}

/// What an entry has been resolved to.
#[derive(Clone, Copy)]
pub enum Resolved {
    Class(&'static Class),
    Field(&'static Field),
    Method(&'static Method),
    /// A call of a signature-polymorphic method.
    Linked(&'static Linked),
    /// A string, method type, method handle or dynamic constant. A primitive is boxed.
    Object(Root),
}

/// What `ldc` pushes.
#[derive(Clone, Copy)]
pub enum Loadable {
    Primitive(Kind, u64),
    Class(&'static Class),
    Object(Root),
}

/// Marks the cached address of a method reference as that of a [`Linked`].
const LINKED: u32 = 1;

/// An error to throw again. The original is not kept: its stack trace would keep unrelated classes loaded.
#[derive(Clone)]
pub(super) struct SavedError {
    class: String,
    message: Option<String>,
    cause: Option<Box<SavedError>>,
}

impl SavedError {
    pub fn new(class: &str, message: String) -> Self {
        Self { class: class.into(), message: Some(message), cause: None }
    }

    fn of(thrown: &Thrown) -> Self {
        let can_be_made = |class: &&Class| {
            class.loader.is_bootstrap() && class.declared_method(b"<init>", b"(Ljava/lang/String;)V").is_some()
        };
        let class = thrown.0.class().ancestry().find(can_be_made).unwrap_or(classes::THROWABLE.get());
        Self { class: class.name.to_string(), message: thrown.message(), cause: None }
    }

    fn throw(&self, thread: &Thread) -> Thrown {
        let thrown = match &self.message {
            Some(message) => thread.throw(&self.class, message),
            None => thread.throw_without_message(&self.class),
        };
        self.cause.iter().fold(thrown, |thrown, cause| thrown.caused_by(&cause.throw(thread)))
    }
}

impl Class {
    /// That of its own file. A method's code refers to [`Method::pool`].
    #[inline]
    pub fn pool(&self) -> Pool {
        // SAFETY: classes sit in arenas, and are handed out as `'static`.
        let class = unsafe { Class::at(self.address()) };
        let file = class.class_file();
        let make = || class.storage.place_all((0..file.pool.len()).map(|_| AtomicU32::new(0)));
        Pool { class, file, cache: class.pool.get_or_init(make) }
    }

    pub fn resolve_class(&'static self, thread: &Thread, index: PoolIndex) -> Result<&'static Class> {
        self.pool().resolve_class(thread, index)
    }

    pub(super) fn save_error(&self, key: usize, error: SavedError) {
        self.storage.contents.lock().errors.entry(key).or_insert(error);
    }

    pub(super) fn saved_error(&self, thread: &Thread, key: usize) -> Option<Thrown> {
        let saved = self.storage.contents.lock().errors.get(&key).cloned();
        saved.map(|saved| saved.throw(thread))
    }
}

impl Pool {
    /// For another version of the class's file. `cache` has a zero for each entry.
    pub(super) fn of_version(class: &'static Class, file: &'static ClassFile, cache: &'static [AtomicU32]) -> Pool {
        Pool { class, file, cache }
    }

    fn cache(self, index: PoolIndex) -> &'static AtomicU32 {
        &self.cache[usize::from(index.0)]
    }

    /// The entry, if it has been resolved. This reaches no safepoint.
    pub fn resolved(self, index: PoolIndex) -> Option<Resolved> {
        let address = self.cache(index).load(Ordering::Acquire);
        if address == 0 {
            return None;
        }
        // SAFETY: each kind of entry caches the address of its own kind of result, which the loader keeps alive.
        Some(unsafe {
            match self.file.pool.get(index)? {
                Constant::Class(_) => Resolved::Class(Class::at(address)),
                Constant::Field { .. } => Resolved::Field(Field::at(address)),
                Constant::Method { .. } if address & LINKED != 0 => {
                    Resolved::Linked(&*((address - LINKED) as usize as *const Linked))
                }
                Constant::Method { .. } | Constant::InterfaceMethod { .. } => Resolved::Method(Method::at(address)),
                _ => Resolved::Object(Root(address)),
            }
        })
    }

    /// Resolves an entry once. Of racing threads, the first to finish decides for all.
    #[inline]
    fn once(self, thread: &Thread, index: PoolIndex, resolve: impl FnOnce() -> Result<u32>) -> Result<u32> {
        let cache = self.cache(index);
        let cached = || Some(cache.load(Ordering::Acquire)).filter(|address| *address != 0);
        if let Some(address) = cached() {
            return Ok(address);
        }
        let key = std::ptr::from_ref(cache) as usize;
        let outcome = self.remembering_errors(thread, key, resolve);
        if let Ok(address) = outcome {
            let contents = self.class.storage.contents.lock();
            if !contents.errors.contains_key(&key) {
                let _ = cache.compare_exchange(0, address, Ordering::AcqRel, Ordering::Acquire);
            }
        }
        cached()
            .ok_or_else(|| outcome.err().or_else(|| self.class.saved_error(thread, key)).expect("a thread has failed"))
    }

    /// Runs `resolve`, unless it has failed with a linkage error for this `key` before (JVMS 5.4.3).
    fn remembering_errors<T>(self, thread: &Thread, key: usize, resolve: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(earlier) = self.class.saved_error(thread, key) {
            return Err(earlier);
        }
        resolve().inspect_err(|thrown| {
            if thrown.is(exception::LINKAGE) {
                let cause = thrown.cause().map(|cause| Box::new(SavedError::of(&cause)));
                self.class.save_error(key, SavedError { cause, ..SavedError::of(thrown) });
            }
        })
    }

    pub fn resolve_class(self, thread: &Thread, index: PoolIndex) -> Result<&'static Class> {
        let address = self.once(thread, index, || {
            let file = self.file;
            let name = file.pool.class_text(index);
            let class = if file.name[..] == *name { self.class } else { self.class.loader.resolve(thread, name)? };
            access::check_class(thread, self.class, class).map(|()| class.address())
        })?;
        // SAFETY: the loader keeps the classes that it has resolved.
        Ok(unsafe { Class::at(address) })
    }

    pub fn resolve_field(self, thread: &Thread, index: PoolIndex) -> Result<&'static Field> {
        let address = self.once(thread, index, || {
            let member = self.file.pool.member(index);
            let named = self.resolve_class(thread, member.class)?;
            resolve::field(thread, Some(self.class), named, &member.name, &member.descriptor).map(Field::address)
        })?;
        // SAFETY: as in `resolve_class`.
        Ok(unsafe { Field::at(address) })
    }

    /// Gives [`Resolved::Method`] or [`Resolved::Linked`].
    pub fn resolve_method(self, thread: &Thread, index: PoolIndex) -> Result<Resolved> {
        self.once(thread, index, || {
            let member = self.file.pool.member(index);
            let named = self.resolve_class(thread, member.class)?;
            let polymorphic = named.polymorphic_method(&member.name).filter(|_| !member.is_interface);
            let declared = polymorphic.map_or(&member.descriptor, |method| &method.descriptor);
            let method = resolve::method(thread, Some(self.class), named, &member.name, declared, member.is_interface)?;
            if polymorphic.is_none() {
                return Ok(method.address());
            }
            if let Some(instance) = method.intrinsic_instance(&member.descriptor) {
                return Ok(instance.address());
            }
            let method_type = self.method_type(thread, &member.descriptor)?;
            let linkage = vm().library.link_polymorphic(thread, self.class, named, &member.name, method_type)?;
            Ok(std::ptr::from_ref(Linked::keep(thread, self.class, &linkage)?) as usize as u32 | LINKED)
        })?;
        Ok(self.resolved(index).expect("it was just resolved"))
    }

    /// Links the `invokedynamic` instruction that `site` identifies.
    pub(crate) fn link_call_site(self, thread: &Thread, index: PoolIndex, site: usize) -> Result<&'static Linked> {
        self.remembering_errors(thread, site, || {
            let (bootstrap, name, method_descriptor, arguments) = self.bootstrap(thread, index)?;
            let method_type = self.method_type(thread, &method_descriptor)?;
            let linkage = vm().library.link_call_site(thread, self.class, bootstrap, &name, method_type, arguments)?;
            Linked::keep(thread, self.class, &linkage)
        })
    }

    /// Resolves anything that `ldc` can load.
    pub fn resolve_constant(self, thread: &Thread, index: PoolIndex) -> Result<Loadable> {
        if let Some(known) = self.constant(index) {
            return Ok(known);
        }
        let pool = &self.file.pool;
        let constant = pool.get(index).expect("a checked index");
        if let Constant::Class(_) = constant {
            return self.resolve_class(thread, index).map(Loadable::Class);
        }
        self.once(thread, index, || {
            let object = match constant {
                Constant::String(text) => Some(thread.intern_name(&pool.utf8(text))?),
                Constant::MethodType(text) => Some(self.method_type(thread, pool.text(text))?),
                Constant::MethodHandle { kind, member } => Some(self.method_handle(thread, kind, member)?),
                _ => {
                    // A constant that needs itself ends in a stack overflow, as the specification asks.
                    thread.check_stack()?;
                    let (bootstrap, name, field_descriptor, arguments) = self.bootstrap(thread, index)?;
                    let constant_type = self.resolve_type(thread, &field_descriptor)?;
                    vm().library.link_constant(thread, self.class, bootstrap, &name, constant_type, arguments)?
                }
            };
            Ok(self.class.storage.new_root(object.as_ref()).address())
        })?;
        Ok(self.constant(index).expect("it was just resolved"))
    }

    /// What `ldc` loads, if it needs no resolving. The thread must be inside the VM; this reaches no safepoint.
    pub fn constant(self, index: PoolIndex) -> Option<Loadable> {
        let pool = &self.file.pool;
        let primitive = |kind: Kind, value: Value| Some(Loadable::Primitive(kind, value.bits()));
        match (pool.get(index)?, self.resolved(index)) {
            (Constant::Integer(value), _) => primitive(Kind::Int, value.into()),
            (Constant::Long(value), _) => primitive(Kind::Long, value.into()),
            (Constant::Float(value), _) => primitive(Kind::Float, value.into()),
            (Constant::Double(value), _) => primitive(Kind::Double, value.into()),
            (Constant::Dynamic { .. }, Some(Resolved::Object(root)))
                if Kind::of(pool.name_and_descriptor(index).1) != Kind::Reference =>
            {
                root.get()?.unbox().and_then(|(kind, value)| primitive(kind.widened(), value))
            }
            (_, Some(Resolved::Object(root))) => Some(Loadable::Object(root)),
            (_, Some(Resolved::Class(class))) => Some(Loadable::Class(class)),
            _ => None,
        }
    }

    /// A loadable constant as an object.
    pub fn boxed_constant(self, thread: &Thread, index: PoolIndex) -> Result<Option<Obj>> {
        match (self.resolve_constant(thread, index)?, self.resolved(index)) {
            (_, Some(Resolved::Object(root))) | (Loadable::Object(root), _) => Ok(root.get()),
            (Loadable::Class(class), _) => Ok(Some(class.mirror())),
            // SAFETY: it is not a reference.
            (Loadable::Primitive(kind, bits), _) => thread.box_value(kind, unsafe { Value::from_bits(kind, bits) }),
        }
    }

    /// The bootstrap method, name, descriptor and static arguments of a dynamic constant or call site.
    fn bootstrap(self, thread: &Thread, index: PoolIndex) -> Result<(Obj, Name, Name, Obj)> {
        let file = self.file;
        let Some(Constant::Dynamic { bootstrap, name_and_type } | Constant::InvokeDynamic { bootstrap, name_and_type }) =
            file.pool.get(index)
        else {
            return Err(
                thread.throw(exception::VERIFY, format!("constant {} of {} cannot be loaded", index.0, self.class))
            );
        };
        let specifier = &file.bootstrap_methods[usize::from(bootstrap)];
        let handle = self.boxed_constant(thread, specifier.handle)?.ok_or_else(|| thread.null_pointer())?;
        let arguments = thread
            .new_array_of(classes::OBJECT.get(), &specifier.arguments, |index| self.boxed_constant(thread, *index))?;
        let (name, member_descriptor) = file.pool.name_and_type(name_and_type);
        Ok((handle, name, member_descriptor, arguments))
    }

    fn resolve_type(self, thread: &Thread, field_descriptor: &[u8]) -> Result<&'static Class> {
        let class = self.class.loader.resolve_descriptor(thread, field_descriptor)?;
        access::check_class(thread, self.class, class).map(|()| class)
    }

    fn method_type(self, thread: &Thread, method_descriptor: &[u8]) -> Result<Obj> {
        let parameters: Vec<_> = descriptor::parameters(method_descriptor)
            .map(|parameter| self.resolve_type(thread, parameter))
            .collect::<Result<_>>()?;
        let returns = self.resolve_type(thread, descriptor::return_type(method_descriptor))?;
        vm().library.method_type(thread, returns, &parameters)
    }

    fn method_handle(self, thread: &Thread, kind: u8, member: PoolIndex) -> Result<Obj> {
        let member = self.file.pool.member(member);
        let owner = self.resolve_class(thread, member.class)?;
        let member_type = if kind <= reference_kind::PUT_STATIC {
            self.resolve_type(thread, &member.descriptor)?.mirror()
        } else if owner.is_interface() != member.is_interface {
            let message =
                format!("Inconsistent constant pool data in class {}: {owner} is not of the expected sort", self.class);
            return Err(thread.throw(exception::INCOMPATIBLE_CHANGE, message));
        } else {
            self.method_type(thread, &member.descriptor)?
        };
        vm().library.method_handle(thread, self.class, kind, owner, &member.name, member_type)
    }
}
