//! Fields. A field knows its type and whether it is static, so one function reads them all and one writes them all.

use serval_runtime::{Field, Obj, Result, exception};

use crate::env::{Env, Handle, Registers, Text};

pub extern "C" fn field_id<const STATIC: bool>(
    env: &Env,
    class: Handle,
    name: Text,
    descriptor: Text,
) -> Option<&'static Field> {
    env.inside(|| {
        let class = env.class(class)?;
        class.initialize(env)?;
        let (name, descriptor) = (name.bytes().unwrap_or_default(), descriptor.bytes().unwrap_or_default());
        let mut candidates = class.ancestry().filter_map(|class| class.find_field(name, descriptor));
        candidates.find(|field| field.is_static() == STATIC).map(Some).ok_or_else(|| {
            let (name, descriptor) = (String::from_utf8_lossy(name), String::from_utf8_lossy(descriptor));
            let message = if STATIC { name.into_owned() } else { format!("{class}.{name} {descriptor}") };
            env.throw(exception::NO_SUCH_FIELD, message)
        })
    })
}

pub extern "C" fn get(env: &Env, object: Handle, field: &Field) -> Registers {
    env.inside(|| Ok(env.export(field.get_value(&holder(env, object, field)?))))
}

/// The caller has put the value in one of the two registers.
pub extern "C" fn set(env: &Env, object: Handle, field: &Field, integer: u64, float: f64) {
    env.inside(|| {
        let value = env.import(field.kind, Registers { integer, float }.bits(field.kind));
        field.set_value(&holder(env, object, field)?, value);
        Ok(())
    });
}

#[inline]
fn holder(env: &Env, object: Handle, field: &Field) -> Result<Obj> {
    if field.is_static() { Ok(field.class.mirror()) } else { env.object(object) }
}
