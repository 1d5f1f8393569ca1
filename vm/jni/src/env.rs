//! A thread's `JNIEnv`, and the references that native code holds.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};

use serval_runtime::{Class, Global, Kind, Obj, Ref, Result, Thread, Thrown, Value, Weak};

use crate::table::{TABLE, Table};
use crate::{FAILED, OK};

/// What a `JNIEnv*` points at. It lasts until its thread detaches.
#[repr(C)]
pub struct Env {
    functions: &'static Table,
    thread: &'static Thread,
    pub(crate) pending: Cell<Option<Thrown>>,
    pub(crate) locals: RefCell<Locals>,
    /// While native code holds a pointer into the heap, the thread stays inside the VM, so that nothing moves.
    pub(crate) critical_regions: Cell<u32>,
}

/// A `jobject`. Its two low bits say what the rest is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub(crate) usize);

pub(crate) enum Target {
    Null,
    /// An argument of the native method: a place that the collector keeps current.
    Argument(*const Ref),
    /// An index into the thread's locals.
    Local(usize),
    Global(*mut Global),
    Weak(*mut Weak),
}

impl Handle {
    pub(crate) const NULL: Self = Self(0);

    #[inline]
    pub(crate) fn new(target: Target) -> Self {
        Self(match target {
            Target::Null => 0,
            Target::Argument(place) => place as usize,
            Target::Local(index) => index << 2 | 1,
            Target::Global(root) => root as usize | 2,
            Target::Weak(root) => root as usize | 3,
        })
    }

    #[inline]
    pub(crate) fn target(self) -> Target {
        match self.0 & 3 {
            0 if self.0 == 0 => Target::Null,
            0 => Target::Argument(self.0 as *const Ref),
            1 => Target::Local(self.0 >> 2),
            2 => Target::Global((self.0 - 2) as *mut Global),
            _ => Target::Weak((self.0 - 3) as *mut Weak),
        }
    }
}

/// A C result of any type: the ABI returns this pair in `rax` and `xmm0`, and the caller reads the one that it expects.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub integer: u64,
    pub float: f64,
}

impl Registers {
    #[inline]
    pub fn bits(self, kind: Kind) -> u64 {
        if is_floating(kind) { self.float.to_bits() } else { self.integer }
    }
}

#[inline]
pub(crate) fn is_floating(kind: Kind) -> bool {
    matches!(kind, Kind::Float | Kind::Double)
}

/// A `const char*` in modified UTF-8, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: only native code makes a `Text`, and it promises a terminated string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

thread_local! {
    static CURRENT: Cell<*const Env> = const { Cell::new(std::ptr::null()) };
}

/// Runs the body of an exported C function inside the VM. An error becomes the pending exception, and the result zero.
pub fn with_env<T: Default>(work: impl FnOnce(&Env) -> Result<T>) -> T {
    let env = Env::current();
    env.inside(|| work(env))
}

impl Env {
    /// The environment of the calling thread, which must be attached.
    #[inline]
    pub(crate) fn current() -> &'static Env {
        // SAFETY: the pointer is cleared when the environment is dropped.
        unsafe { CURRENT.get().as_ref() }.unwrap_or_else(Self::create)
    }

    #[cold]
    fn create() -> &'static Env {
        let thread = Thread::current();
        let state = thread.native_state.borrow();
        let env = state.get_or_init(|| {
            Box::new(Env {
                functions: &TABLE,
                thread,
                pending: Cell::default(),
                locals: RefCell::default(),
                critical_regions: Cell::default(),
            })
        });
        CURRENT.set(env.downcast_ref::<Env>().expect("only JNI keeps native state"));
        Self::current()
    }

    /// Runs `work` inside the VM. An error becomes the pending exception, and the result zero.
    #[inline]
    pub(crate) fn inside<T: Default>(&self, work: impl FnOnce() -> Result<T>) -> T {
        if self.critical_regions.get() == 0 {
            self.enter();
        }
        let result = work().unwrap_or_else(|thrown| {
            self.pending.set(Some(thrown));
            T::default()
        });
        if self.critical_regions.get() == 0 {
            // SAFETY: native code comes next, and holds only handles that it cannot follow.
            unsafe { self.leave() };
        }
        result
    }

    /// As [`Env::inside`], for a function that gives `JNI_OK` or `JNI_ERR`.
    pub(crate) fn status(&self, work: impl FnOnce() -> Result<()>) -> i32 {
        if self.inside(|| work().map(|()| true)) { OK } else { FAILED }
    }

    /// The object that a reference from native code stands for.
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<Obj> {
        // SAFETY: native code passes only references that it has been given and that are still valid.
        unsafe {
            match handle.target() {
                Target::Null => None,
                Target::Argument(place) => Obj::new(place.read()),
                Target::Local(index) => self.locals.borrow().objects.get(index)?.clone(),
                Target::Global(root) => Some((*root).get()),
                Target::Weak(root) => (*root).get(),
            }
        }
    }

    /// As [`Env::get`], where null is a `NullPointerException`.
    #[inline]
    pub(crate) fn object(&self, handle: Handle) -> Result<Obj> {
        self.get(handle).ok_or_else(|| self.null_pointer())
    }

    #[inline]
    pub(crate) fn class(&self, handle: Handle) -> Result<&'static Class> {
        Ok(Class::from_mirror(&self.object(handle)?))
    }

    /// A new local reference.
    #[inline]
    pub fn local(&self, object: impl Into<Option<Obj>>) -> Handle {
        object.into().map_or(Handle::NULL, |object| Handle::new(Target::Local(self.locals.borrow_mut().add(object))))
    }

    /// The value of this kind that C has left in a register or `jvalue`, whose other bits are undefined.
    #[inline]
    pub(crate) fn import(&self, kind: Kind, bits: u64) -> Value {
        match kind {
            Kind::Void => Value::Void,
            Kind::Boolean => (bits as u8 != 0).into(),
            Kind::Byte => (bits as i8).into(),
            Kind::Char => (bits as u16).into(),
            Kind::Short => (bits as i16).into(),
            Kind::Int => (bits as i32).into(),
            Kind::Long => (bits as i64).into(),
            Kind::Float => f32::from_bits(bits as u32).into(),
            Kind::Double => f64::from_bits(bits).into(),
            Kind::Reference => self.get(Handle(bits as usize)).into(),
        }
    }

    #[inline]
    pub(crate) fn export(&self, value: Value) -> Registers {
        let bits = match value {
            Value::Object(object) => self.local(object).0 as u64,
            primitive => primitive.bits(),
        };
        Registers { integer: bits, float: f64::from_bits(bits) }
    }
}

impl std::ops::Deref for Env {
    type Target = Thread;

    #[inline]
    fn deref(&self) -> &Thread {
        self.thread
    }
}

impl Drop for Env {
    fn drop(&mut self) {
        CURRENT.set(std::ptr::null());
    }
}

/// The local references of all of a thread's native frames. A frame reuses the places that it has deleted.
#[derive(Default)]
pub(crate) struct Locals {
    objects: Vec<Option<Obj>>,
    deleted: Vec<usize>,
    frames: Vec<Frame>,
}

/// Where a frame's share of each list starts.
#[derive(Clone, Copy, Default)]
struct Frame {
    objects: usize,
    deleted: usize,
    /// Made by `PushLocalFrame`, not by the call of a native method.
    is_explicit: bool,
}

impl Locals {
    #[inline]
    fn frame(&self) -> Frame {
        self.frames.last().copied().unwrap_or_default()
    }

    #[inline]
    fn add(&mut self, object: Obj) -> usize {
        if self.deleted.len() > self.frame().deleted
            && let Some(index) = self.deleted.pop()
        {
            self.objects[index] = Some(object);
            return index;
        }
        self.objects.push(Some(object));
        self.objects.len() - 1
    }

    pub fn is_live(&self, index: usize) -> bool {
        self.objects.get(index).is_some_and(Option::is_some)
    }

    pub fn delete(&mut self, index: usize) {
        if self.objects.get_mut(index).and_then(Option::take).is_some() && index >= self.frame().objects {
            self.deleted.push(index);
        }
    }

    #[inline]
    pub fn push_frame(&mut self, is_explicit: bool) {
        self.frames.push(Frame { objects: self.objects.len(), deleted: self.deleted.len(), is_explicit });
    }

    pub fn pop_explicit_frame(&mut self) {
        if let Some(frame) = self.frames.pop_if(|frame| frame.is_explicit) {
            self.release(frame);
        }
    }

    /// Ends the frame of a native method, and any that it has pushed and left.
    #[inline]
    pub fn pop_call_frame(&mut self) {
        while let Some(frame) = self.frames.pop() {
            if !frame.is_explicit {
                return self.release(frame);
            }
        }
    }

    #[inline]
    fn release(&mut self, frame: Frame) {
        self.objects.truncate(frame.objects);
        self.deleted.truncate(frame.deleted);
    }
}
