//! What an attached thread can do.

use std::sync::Arc;

use serval_runtime::class::{ClassCache, Content, Definition};
use serval_runtime::memory::{self, Collection};
use serval_runtime::thread::{Attachment, Scheduler};
use serval_runtime::{Class, Kind, Loader, Method, Name, Obj, Thread, exception};
use smallvec::SmallVec;

use crate::{JavaError, Object, Value, natives};

type Result<T> = std::result::Result<T, JavaError>;

/// The calling thread's access to the VM. Giving a function an object of the wrong type, or a range outside an array, is a
/// fault of the caller and panics.
pub struct Env {
    thread: &'static Thread,
    /// `None` if the thread was attached before, and so stays attached afterwards.
    attachment: Option<Attachment>,
}

/// A method or constructor. It keeps its class loaded.
#[derive(Clone)]
pub struct MethodRef {
    method: &'static Method,
    _class: Object,
}

/// Where a class file was found.
pub struct ClassOrigin {
    /// The name that was asked for, with slashes.
    pub name: String,
    /// The URL of the jar or folder.
    pub source: Arc<str>,
    pub protection_domain: Object,
    pub cache: Option<Arc<ClassCache>>,
}

impl Env {
    pub(crate) fn attach(thread_name: &str) -> Result<Self> {
        if Thread::try_current().is_some() {
            return Ok(Self::current());
        }
        let attachment =
            Thread::attach().map_err(|error| JavaError::new(exception::OUT_OF_MEMORY, error.to_string()))?;
        // SAFETY: the thread has no handle yet.
        unsafe { attachment.leave() };
        let env = Self { thread: Thread::current(), attachment: Some(attachment) };
        // A failure leaves no `java.lang.Thread`, without which no Java code can describe it.
        env.inside(|thread| {
            serval_jdk::new_thread_object(thread, Some(thread_name), None, true)
                .map_err(|thrown| JavaError::new(&thrown.0.class().java_name(), thrown.message().unwrap_or_default()))
        })?;
        Ok(env)
    }

    /// Gives the thread the one scheduler that it can have.
    pub fn set_scheduler(&self, scheduler: impl Scheduler + 'static) {
        assert!(self.thread.scheduler.set(Box::new(scheduler)).is_ok(), "the thread has a scheduler");
    }

    pub(crate) fn current() -> Self {
        Self { thread: Thread::current(), attachment: None }
    }

    #[inline]
    pub(crate) fn inside<T>(&self, work: impl FnOnce(&Thread) -> T) -> T {
        self.thread.enter();
        let result = work(self.thread);
        // SAFETY: the results of this type's functions hold no handle.
        unsafe { self.thread.leave() };
        result
    }

    #[inline]
    fn attempt<T>(&self, work: impl FnOnce(&Thread) -> serval_runtime::Result<T>) -> Result<T> {
        self.inside(|thread| work(thread).map_err(|thrown| JavaError::caught(thread, &thrown)))
    }

    /// Defines a class, and lets the classes of that loader bind to [registered](crate::Vm::register_native) natives.
    pub fn define_class(&self, loader: Option<&Object>, bytes: &[u8]) -> Result<Object> {
        self.attempt(|thread| {
            let loader = loader_of(loader);
            natives::admit(loader);
            Ok(Object::new(&loader.define(thread, bytes.to_vec(), Definition::default())?))
        })
    }

    /// What `ClassLoader.defineClass` does, but without copying the bytes. The class's package must have been defined.
    pub fn define_found_class(&self, loader: &Object, content: Content, origin: ClassOrigin) -> Result<Object> {
        let ClassOrigin { name, source, protection_domain, cache } = origin;
        self.attempt(|thread| {
            let (name, protection_domain) = (Some(Name::from(&*name)), Some(protection_domain.get()));
            let definition =
                Definition { name, protection_domain, source: Some(source), cache, ..Definition::default() };
            Ok(Object::new(&loader_of(Some(loader)).define(thread, content, definition)?))
        })
    }

    /// Loads a class by its name, with dots or with slashes. `None` is the bootstrap loader.
    pub fn find_class(&self, loader: Option<&Object>, name: &str) -> Result<Object> {
        let name = Name::from(&*name.replace('.', "/"));
        self.attempt(|thread| Ok(Object::new(&loader_of(loader).resolve(thread, &name)?.mirror())))
    }

    /// A declared or inherited method, or the constructor `<init>`. Access is not checked.
    pub fn method(&self, class: &Object, name: &str, descriptor: &str) -> Result<MethodRef> {
        self.attempt(|thread| {
            let holder = Class::from_mirror(&class.get());
            holder.link(thread)?;
            let method = holder.find_method(&Name::from(name), &Name::from(descriptor));
            let missing = || thread.throw(exception::NO_SUCH_METHOD, format!("{holder}.{name}{descriptor}"));
            Ok(MethodRef { method: method.ok_or_else(missing)?, _class: class.clone() })
        })
    }

    /// An instance method takes its receiver first, and runs that object's override. A constructor gives the new object.
    pub fn call(&self, method: &MethodRef, arguments: &[Value]) -> Result<Value> {
        self.call_with_bytes(method, arguments, None)
    }

    /// As [`Env::call`], with a new `byte[]` as the last argument if `bytes` are given.
    pub fn call_with_bytes(&self, method: &MethodRef, arguments: &[Value], bytes: Option<&[u8]>) -> Result<Value> {
        let method = method.method;
        self.attempt(|thread| {
            let kinds = &method.body().parameters[usize::from(method.is_constructor())..];
            let wrong = || thread.throw(exception::ILLEGAL_ARGUMENT, format!("wrong arguments for {method}"));
            if kinds.get(arguments.len()..) != Some(if bytes.is_some() { &[Kind::Reference] } else { &[] }) {
                return Err(wrong());
            }
            let mut converted = SmallVec::<[_; 8]>::new();
            for (argument, &kind) in arguments.iter().zip(kinds) {
                converted.push(argument.to_runtime(kind).ok_or_else(wrong)?);
            }
            if let Some(bytes) = bytes {
                converted.push(thread.new_array_from(Kind::Byte, bytes)?.into());
            }
            let result = match method.is_constructor() {
                true => thread.construct_with(method, &converted)?.into(),
                false => thread.call_virtual(method, &converted)?,
            };
            Ok(Value::from_runtime(result, method.returns))
        })
    }

    pub fn new_string(&self, text: &str) -> Result<Object> {
        self.attempt(|thread| Ok(Object::new(&thread.new_string(text)?)))
    }

    /// The text of a `String`, with U+FFFD for each lone surrogate.
    pub fn string(&self, string: &Object) -> String {
        self.inside(|_| string.get().text())
    }

    /// Whether a `String` consists of these ISO-8859-1 bytes. Copies nothing.
    pub fn string_is(&self, string: &Object, expected: &[u8]) -> bool {
        self.inside(|_| string.get().with_string_bytes(|bytes, is_utf16| !is_utf16 && bytes == expected))
    }

    pub fn new_bytes(&self, bytes: &[u8]) -> Result<Object> {
        self.attempt(|thread| Ok(Object::new(&thread.new_array_from(Kind::Byte, bytes)?)))
    }

    pub fn bytes(&self, array: &Object) -> Vec<u8> {
        self.inside(|_| array.get().to_vec())
    }

    /// Fills `buffer` from a `byte[]`.
    pub fn read_bytes(&self, array: &Object, offset: usize, buffer: &mut [u8]) {
        let read = |bytes: &mut [u8]| buffer.copy_from_slice(&bytes[offset..][..buffer.len()]);
        self.inside(|_| array.get().with_elements(read));
    }

    /// A copy of part of a `byte[]`.
    pub fn byte_range(&self, array: &Object, range: std::ops::Range<usize>) -> Vec<u8> {
        self.inside(|_| array.get().with_elements(|bytes: &mut [u8]| bytes[range].to_vec()))
    }

    pub fn write_bytes(&self, array: &Object, offset: usize, source: &[u8]) {
        let write = |bytes: &mut [u8]| bytes[offset..][..source.len()].copy_from_slice(source);
        self.inside(|_| array.get().with_elements(write));
    }

    /// An exception for a native method to throw. Its class is found through that method's loader.
    pub fn error(&self, class: &str, message: &str) -> JavaError {
        JavaError::new(class, message)
    }

    /// The id under which [`Vm::loaders`](crate::Vm::loaders) lists a `ClassLoader`.
    pub fn loader_id(&self, loader: &Object) -> u64 {
        self.inside(|_| loader_of(Some(loader)).id)
    }

    /// Runs a full collection, which unloads classes, and gives what memory it can back to the OS.
    pub fn collect(&self) {
        self.inside(|thread| memory::collect(thread, Collection::Shrinking, "Requested"));
        crate::idle::tidy();
    }

    /// What SIGQUIT prints: every thread's stack and locks, and any deadlock.
    pub fn thread_dump(&self) -> String {
        self.inside(serval_jdk::thread_dump)
    }

    /// Runs the Java shutdown hooks.
    pub fn shut_down(&self) {
        self.inside(serval_jdk::shut_down);
    }
}

fn loader_of(loader: Option<&Object>) -> &'static Loader {
    let loader: Option<Obj> = loader.map(Object::get);
    Loader::of(loader.as_ref())
}

impl Drop for Env {
    fn drop(&mut self) {
        if self.attachment.is_some() {
            self.thread.enter();
        }
    }
}
