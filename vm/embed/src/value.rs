//! Java values, in a form that any thread may keep.

use std::fmt;
use std::sync::Arc;

use serval_runtime::{self as runtime, Global, Kind, Obj, Slot, Thread};

/// Keeps a Java object alive until the last clone is dropped. Only an attached thread may clone a native method's argument.
pub struct Object(Root);

enum Root {
    Global(Arc<Global>),
    /// An argument of a native method, which the caller's frame holds. It is only lent out, and a clone is global.
    Argument(ArgumentSlot),
}

struct ArgumentSlot(*const Slot);

// SAFETY: the slot is only read, and only inside the VM, when the collector is not at work.
unsafe impl Send for ArgumentSlot {}
// SAFETY: as above.
unsafe impl Sync for ArgumentSlot {}

/// `byte`, `char` and `short` are `Int`; `float` is `Double`.
#[derive(Clone, Debug)]
pub enum Value {
    Void,
    Boolean(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Object(Option<Object>),
}

impl Object {
    pub(crate) fn new(object: &Obj) -> Self {
        Self(Root::Global(Arc::new(Global::new(object))))
    }

    /// The thread must be inside the VM.
    #[inline]
    pub(crate) fn get(&self) -> Obj {
        match &self.0 {
            Root::Global(global) => global.get(),
            // SAFETY: `Value::argument` asks for a slot that stays a root while this object exists.
            Root::Argument(slot) => unsafe { Obj::new(slot.0.read().reference()) }.expect("the argument is not null"),
        }
    }
}

impl Clone for Object {
    fn clone(&self) -> Self {
        match &self.0 {
            Root::Global(global) => Self(Root::Global(global.clone())),
            Root::Argument(_) if Thread::current().is_inside() => Self::new(&self.get()),
            Root::Argument(_) => crate::Env::current().inside(|_| Self::new(&self.get())),
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Object").finish_non_exhaustive()
    }
}

impl Value {
    /// The argument at the start of `slots`.
    ///
    /// # Safety
    /// The thread must be inside the VM. The slots must hold that kind, and stay in place as roots until the value is dropped.
    #[inline]
    pub(crate) unsafe fn argument(slots: &[Slot], kind: Kind) -> Self {
        let bits = Slot::bits(slots, kind);
        match kind {
            Kind::Int => Self::Int(bits as i32),
            Kind::Long => Self::Long(bits as i64),
            Kind::Reference => {
                let is_present = !slots[0].reference().is_null();
                Self::Object(is_present.then_some(Object(Root::Argument(ArgumentSlot(slots.as_ptr())))))
            }
            // SAFETY: it is not a reference.
            _ => Self::from_runtime(unsafe { runtime::Value::from_bits(kind, bits) }, kind),
        }
    }

    #[inline]
    pub(crate) fn from_runtime(value: runtime::Value, kind: Kind) -> Self {
        match value {
            runtime::Value::Void => Self::Void,
            runtime::Value::Int(value) if kind == Kind::Boolean => Self::Boolean(value != 0),
            runtime::Value::Int(value) => Self::Int(value),
            runtime::Value::Long(value) => Self::Long(value),
            runtime::Value::Float(value) => Self::Double(value.into()),
            runtime::Value::Double(value) => Self::Double(value),
            runtime::Value::Object(object) => Self::Object(object.as_ref().map(Object::new)),
        }
    }

    /// `None` if it is not of this kind. The thread must be inside the VM.
    #[inline]
    pub(crate) fn to_runtime(&self, kind: Kind) -> Option<runtime::Value> {
        let value: runtime::Value = match self {
            Self::Void => ().into(),
            Self::Boolean(value) => (*value).into(),
            Self::Int(value) => (*value).into(),
            Self::Long(value) => (*value).into(),
            Self::Double(value) if kind == Kind::Float => (*value as f32).into(),
            Self::Double(value) => (*value).into(),
            Self::Object(object) => object.as_ref().map(Object::get).into(),
        };
        value.fits(kind).then_some(value)
    }
}
