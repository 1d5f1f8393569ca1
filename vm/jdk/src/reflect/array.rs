//! `java.lang.reflect.Array`.

use serval_runtime::native::{self, Argument, Native};
use serval_runtime::{Class, Kind, Obj, Result, Thread, Value, exception};

use super::call::{illegal_argument, unbox, widen};

pub fn builtin(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "newArray" => native::builtin(|thread: &Thread, component: &'static Class, length: i32| {
            thread.new_array(array_class(thread, component, &[length])?, length)
        }),
        "multiNewArray" => native::builtin(|thread: &Thread, component: &'static Class, lengths: Obj| {
            let lengths = lengths.to_vec::<i32>();
            thread.new_multi_array(array_class(thread, component, &lengths)?, &lengths)
        }),
        "getLength" => {
            native::builtin(|thread: &Thread, array: Obj| component(thread, &array).map(|_| array.length() as i32))
        }
        "get" => native::builtin(|thread: &Thread, array: Obj, index: i32| {
            let kind = component(thread, &array)?.kind;
            thread.box_value(kind, array.element_value(checked(thread, &array, index)?))
        }),
        "set" => native::builtin(set),
        "setBoolean" => setter::<bool>(Kind::Boolean),
        "setByte" => setter::<i8>(Kind::Byte),
        "setChar" => setter::<u16>(Kind::Char),
        "setShort" => setter::<i16>(Kind::Short),
        "setInt" => setter::<i32>(Kind::Int),
        "setLong" => setter::<i64>(Kind::Long),
        "setFloat" => setter::<f32>(Kind::Float),
        "setDouble" => setter::<f64>(Kind::Double),
        _ if name.starts_with("get") => {
            let wanted = Kind::of(serval_classfile::descriptor::return_type(descriptor.as_bytes()));
            native::builtin(move |thread: &Thread, array: Obj, index: i32| {
                let kind = primitive_kind(thread, &array)?;
                widen(thread, array.element_value(checked(thread, &array, index)?), kind, wanted)
            })
        }
        _ => return None,
    })
}

fn array_class(thread: &Thread, component: &'static Class, lengths: &[i32]) -> Result<&'static Class> {
    if !(1..=255).contains(&lengths.len()) {
        return Err(illegal_argument(thread, "Wrong number of dimensions"));
    }
    if let Some(negative) = lengths.iter().find(|length| **length < 0) {
        return Err(thread.throw(exception::NEGATIVE_ARRAY_SIZE, negative.to_string()));
    }
    lengths.iter().try_fold(component, |class, _| class.array_class(thread))
}

fn set(thread: &Thread, array: Obj, index: i32, element: Option<Obj>) -> Result<()> {
    let component = component(thread, &array)?;
    let index = checked(thread, &array, index)?;
    let value = match element {
        _ if component.is_primitive() => unbox(thread, element, component.kind)?,
        Some(element) if !element.is_instance_of(component) => {
            return Err(illegal_argument(thread, "array element type mismatch"));
        }
        _ => element.into(),
    };
    array.set_element_value(index, value);
    Ok(())
}

fn setter<T: Argument + Into<Value> + 'static>(given: Kind) -> Native {
    native::builtin(move |thread: &Thread, array: Obj, index: i32, value: T| {
        let kind = primitive_kind(thread, &array)?;
        let index = checked(thread, &array, index)?;
        widen(thread, value.into(), given, kind).map(|value| array.set_element_value(index, value))
    })
}

fn component(thread: &Thread, array: &Obj) -> Result<&'static Class> {
    array.class().component.ok_or_else(|| illegal_argument(thread, "Argument is not an array"))
}

fn primitive_kind(thread: &Thread, array: &Obj) -> Result<Kind> {
    match component(thread, array)?.kind {
        Kind::Reference => Err(illegal_argument(thread, "Argument is not an array of primitive type")),
        kind => Ok(kind),
    }
}

fn checked(thread: &Thread, array: &Obj, index: i32) -> Result<usize> {
    let index = usize::try_from(index).ok().filter(|index| *index < array.length());
    index.ok_or_else(|| thread.throw_without_message(exception::ARRAY_INDEX))
}
