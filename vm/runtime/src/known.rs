//! Bootstrap classes and members that Rust code names. Each is a `static`, looked up at its first use.

use std::marker::PhantomData;
use std::sync::OnceLock;

use crate::{Class, Field, Method, Obj, Result, Stored, Thread, Value};

pub struct KnownClass {
    name: &'static str,
    class: OnceLock<&'static Class>,
}

impl KnownClass {
    /// `name` is an internal name or an array descriptor.
    pub const fn new(name: &'static str) -> Self {
        Self { name, class: OnceLock::new() }
    }

    /// The class, loaded but perhaps not initialized. This reaches no safepoint.
    #[inline]
    pub fn get(&self) -> &'static Class {
        self.class.get_or_init(|| Class::boot(self.name))
    }
}

pub struct KnownField<T> {
    class: &'static str,
    name: &'static str,
    field: OnceLock<&'static Field>,
    value: PhantomData<fn() -> T>,
}

impl<T: Stored> KnownField<T> {
    pub const fn new(class: &'static str, name: &'static str) -> Self {
        Self { class, name, field: OnceLock::new(), value: PhantomData }
    }

    #[inline]
    pub fn field(&self) -> &'static Field {
        self.field.get_or_init(|| {
            let found = Class::boot(self.class).fields().iter().find(|field| field.name == self.name);
            found.unwrap_or_else(|| panic!("this JDK has no field {}.{}", self.class, self.name))
        })
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.field().offset as usize
    }

    #[inline]
    pub fn get(&self, object: &Obj) -> T {
        self.field().get(object)
    }

    #[inline]
    pub fn set(&self, object: &Obj, value: T) {
        self.field().set(object, value);
    }

    pub fn get_static(&self) -> T {
        self.get(&self.field().class.mirror())
    }

    pub fn set_static(&self, value: T) {
        self.set(&self.field().class.mirror(), value);
    }
}

pub struct KnownMethod {
    class: &'static str,
    name: &'static str,
    descriptor: &'static str,
    method: OnceLock<&'static Method>,
}

impl KnownMethod {
    pub const fn new(class: &'static str, name: &'static str, descriptor: &'static str) -> Self {
        Self { class, name, descriptor, method: OnceLock::new() }
    }

    pub fn get(&self) -> &'static Method {
        self.method.get_or_init(|| {
            let found = Class::boot(self.class).declared_method(self.name.as_bytes(), self.descriptor.as_bytes());
            found.unwrap_or_else(|| panic!("this JDK has no method {}.{}{}", self.class, self.name, self.descriptor))
        })
    }

    /// Calls it as [`Thread::call_virtual`] does.
    pub fn call(&self, thread: &Thread, arguments: &[Value]) -> Result<Value> {
        thread.call_virtual(self.get(), arguments)
    }
}

pub mod classes {
    use super::KnownClass;

    pub static OBJECT: KnownClass = KnownClass::new("java/lang/Object");
    pub static OBJECT_ARRAY: KnownClass = KnownClass::new("[Ljava/lang/Object;");
    pub static CLASS: KnownClass = KnownClass::new("java/lang/Class");
    pub static STRING: KnownClass = KnownClass::new("java/lang/String");
    pub static THREAD: KnownClass = KnownClass::new("java/lang/Thread");
    pub static THROWABLE: KnownClass = KnownClass::new("java/lang/Throwable");
    pub static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");
    pub static SERIALIZABLE: KnownClass = KnownClass::new("java/io/Serializable");
    pub static METHOD_HANDLE: KnownClass = KnownClass::new("java/lang/invoke/MethodHandle");
}

/// Those that several modules use.
pub mod fields {
    use super::KnownField;
    use crate::Obj;

    const THREAD: &str = "java/lang/Thread";

    pub static THREAD_NAME: KnownField<Option<Obj>> = KnownField::new(THREAD, "name");
    pub static THREAD_DAEMON: KnownField<bool> = KnownField::new(THREAD, "daemon");
    pub static THREAD_PRIORITY: KnownField<i32> = KnownField::new(THREAD, "priority");
    pub static THREAD_STATUS: KnownField<i32> = KnownField::new(THREAD, "threadStatus");
    pub static THREAD_INTERRUPTED: KnownField<bool> = KnownField::new(THREAD, "interrupted");
    pub static REFERENT: KnownField<Option<Obj>> = KnownField::new("java/lang/ref/Reference", "referent");
}
