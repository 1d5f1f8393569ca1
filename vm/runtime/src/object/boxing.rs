//! `Integer` and the other wrappers of primitives.

use std::sync::OnceLock;

use crate::{Class, Field, Kind, Obj, Result, Thread, Value};

const WRAPPERS: [(Kind, &str); 8] = [
    (Kind::Int, "java/lang/Integer"),
    (Kind::Long, "java/lang/Long"),
    (Kind::Boolean, "java/lang/Boolean"),
    (Kind::Double, "java/lang/Double"),
    (Kind::Char, "java/lang/Character"),
    (Kind::Float, "java/lang/Float"),
    (Kind::Byte, "java/lang/Byte"),
    (Kind::Short, "java/lang/Short"),
];

/// The `value` field of each wrapper.
fn value_fields() -> impl Iterator<Item = &'static Field> {
    static FIELDS: OnceLock<[&'static Field; 8]> = OnceLock::new();
    let find = |(kind, name): (Kind, &str)| {
        let is_value = |field: &&Field| !field.is_static() && field.kind == kind;
        Class::boot(name).fields().iter().find(is_value).expect("a wrapper holds its primitive")
    };
    FIELDS.get_or_init(|| WRAPPERS.map(find)).iter().copied()
}

impl Thread {
    /// A new wrapper for a primitive of this kind. An object stays as it is, and `Void` gives null.
    pub fn box_value(&self, kind: Kind, value: Value) -> Result<Option<Obj>> {
        let Some(field) = value_fields().find(|field| field.kind == kind) else { return Ok(value.object()) };
        let wrapper = self.new_object(field.class)?;
        field.set_value(&wrapper, value);
        Ok(Some(wrapper))
    }
}

impl Obj {
    /// The primitive in this object, if it is a wrapper.
    pub fn unbox(&self) -> Option<(Kind, Value)> {
        value_fields().find(|field| field.class == self.class()).map(|field| (field.kind, field.get_value(self)))
    }
}
