//! `jdk.internal.reflect.ConstantPool`, through which the JDK parses annotations. It holds its class's mirror.

use serval_classfile::{Constant, ConstantPool, PoolIndex};
use serval_runtime::native::{self, Native};
use serval_runtime::{Class, KnownClass, KnownField, Name, Obj, Result, Thread, Value, classes};

use super::call::illegal_argument;
use super::member;

const POOL: &str = "jdk/internal/reflect/ConstantPool";

pub fn of_class(thread: &Thread, class: &'static Class) -> Result<Option<Obj>> {
    static POOL_CLASS: KnownClass = KnownClass::new(POOL);
    static HOLDER: KnownField<Option<Obj>> = KnownField::new(POOL, "constantPoolOop");
    let object = class.file.as_ref().map(|_| thread.new_object(POOL_CLASS.get())).transpose()?;
    Ok(object.inspect(|object| HOLDER.set(object, Some(class.mirror()))))
}

pub fn builtin(name: &str) -> Option<Native> {
    if name == "getSize0" {
        return Some(native::builtin(|_: &Thread, _: Obj, class: &'static Class| Ok(pool(class).len() as i32)));
    }
    let query = QUERIES.iter().find(|(method, _)| *method == name)?.1;
    Some(native::builtin(move |thread: &Thread, _: Obj, class: &'static Class, index: i32| {
        answer(thread, class, index, query)
    }))
}

pub(super) fn utf8(thread: &Thread, class: &'static Class, index: i32) -> Result<Option<Obj>> {
    answer(thread, class, index, Query::Utf8).map(Value::object)
}

#[derive(Clone, Copy)]
enum Query {
    Tag,
    Int,
    Long,
    Float,
    Double,
    Utf8,
    String,
    Class { load: bool },
    Field { load: bool },
    Method { load: bool },
    ClassIndex,
    NameAndTypeIndex,
    NameAndTypeText,
    MemberText,
}

const QUERIES: [(&str, Query); 17] = [
    ("getTagAt0", Query::Tag),
    ("getIntAt0", Query::Int),
    ("getLongAt0", Query::Long),
    ("getFloatAt0", Query::Float),
    ("getDoubleAt0", Query::Double),
    ("getUTF8At0", Query::Utf8),
    ("getStringAt0", Query::String),
    ("getClassAt0", Query::Class { load: true }),
    ("getClassAtIfLoaded0", Query::Class { load: false }),
    ("getFieldAt0", Query::Field { load: true }),
    ("getFieldAtIfLoaded0", Query::Field { load: false }),
    ("getMethodAt0", Query::Method { load: true }),
    ("getMethodAtIfLoaded0", Query::Method { load: false }),
    ("getClassRefIndexAt0", Query::ClassIndex),
    ("getNameAndTypeRefIndexAt0", Query::NameAndTypeIndex),
    ("getNameAndTypeRefInfoAt0", Query::NameAndTypeText),
    ("getMemberRefInfoAt0", Query::MemberText),
];

fn answer(thread: &Thread, holder: &'static Class, index: i32, query: Query) -> Result<Value> {
    use Constant::{Dynamic, Field, InterfaceMethod, InvokeDynamic, Method};
    let pool = pool(holder);
    let entry = u16::try_from(index).ok().filter(|index| *index != 0).map(PoolIndex);
    let (index, constant) = (entry.and_then(|index| Some((index, pool.get(index)?))))
        .ok_or_else(|| illegal_argument(thread, "Constant pool index out of bounds"))?;
    let class_at = |index, load| match load {
        true => holder.resolve_class(thread, index).map(Some),
        false => Ok(holder.loader.find_loaded(pool.class_text(index))),
    };
    let texts = |names: &[Name]| thread.new_array_of(classes::STRING.get(), names, |name| thread.intern_name(name));
    let missing =
        |sort| thread.throw("java/lang/RuntimeException", format!("Unable to look up {sort} in target class"));
    Ok(match (query, constant) {
        (Query::Tag, constant) => Value::Int(tag(&constant)),
        (Query::Int, Constant::Integer(value)) => value.into(),
        (Query::Long, Constant::Long(value)) => value.into(),
        (Query::Float, Constant::Float(value)) => value.into(),
        (Query::Double, Constant::Double(value)) => value.into(),
        (Query::Utf8, Constant::Utf8(text)) => thread.new_string_from_name(&text)?.into(),
        (Query::String, Constant::String(_)) => holder.pool().boxed_constant(thread, index)?.into(),
        (Query::Class { load }, Constant::Class(_)) => class_at(index, load)?.into(),
        (Query::Field { load }, Field { class, .. }) => {
            let Some(class) = class_at(class, load)? else { return Ok(Value::Object(None)) };
            let (name, descriptor) = pool.name_and_descriptor(index);
            member::new_field(thread, class.find_field(name, descriptor).ok_or_else(|| missing("field"))?)?.into()
        }
        (Query::Method { load }, Method { class, .. } | InterfaceMethod { class, .. }) => {
            let Some(class) = class_at(class, load)? else { return Ok(Value::Object(None)) };
            let (name, descriptor) = pool.name_and_descriptor(index);
            let method = class.find_method(name, descriptor).ok_or_else(|| missing("method"))?;
            member::new_executable(thread, method)?.into()
        }
        (Query::ClassIndex, Field { class, .. } | Method { class, .. } | InterfaceMethod { class, .. }) => {
            class.0.into()
        }
        (
            Query::NameAndTypeIndex,
            Field { name_and_type, .. }
            | Method { name_and_type, .. }
            | InterfaceMethod { name_and_type, .. }
            | Dynamic { name_and_type, .. }
            | InvokeDynamic { name_and_type, .. },
        ) => name_and_type.0.into(),
        (Query::NameAndTypeText, Constant::NameAndType { name, descriptor }) => {
            texts(&[pool.utf8(name), pool.utf8(descriptor)])?.into()
        }
        (Query::MemberText, Field { .. } | Method { .. } | InterfaceMethod { .. }) => {
            let member = pool.member(index);
            texts(&[pool.class_name(member.class), member.name, member.descriptor])?.into()
        }
        _ => return Err(illegal_argument(thread, "Wrong type at constant pool index")),
    })
}

fn pool(class: &Class) -> &ConstantPool {
    &class.class_file().pool
}

/// JVMS table 4.4-B.
fn tag(constant: &Constant) -> i32 {
    match constant {
        Constant::Unusable => 0,
        Constant::Utf8(_) => 1,
        Constant::Integer(_) => 3,
        Constant::Float(_) => 4,
        Constant::Long(_) => 5,
        Constant::Double(_) => 6,
        Constant::Class(_) => 7,
        Constant::String(_) => 8,
        Constant::Field { .. } => 9,
        Constant::Method { .. } => 10,
        Constant::InterfaceMethod { .. } => 11,
        Constant::NameAndType { .. } => 12,
        Constant::MethodHandle { .. } => 15,
        Constant::MethodType(_) => 16,
        Constant::Dynamic { .. } => 17,
        Constant::InvokeDynamic { .. } => 18,
    }
}
