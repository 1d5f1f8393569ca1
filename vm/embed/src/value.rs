//! Java values, in a form that any thread may keep.

use std::fmt;
use std::sync::Arc;

use serval_runtime::{self as runtime, Global, Kind, Obj};

/// Keeps a Java object alive until the last clone is dropped.
#[derive(Clone)]
pub struct Object(Arc<Global>);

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
        Self(Arc::new(Global::new(object)))
    }

    /// The thread must be inside the VM.
    pub(crate) fn get(&self) -> Obj {
        self.0.get()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Object").finish_non_exhaustive()
    }
}

impl Value {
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
