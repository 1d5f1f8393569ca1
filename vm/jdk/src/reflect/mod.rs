//! Core reflection: the native methods behind `java.lang.reflect`.

mod array;
mod call;
pub mod member;
mod nesting;
mod pool;

use serval_runtime::native::{self, Native};
use serval_runtime::{Class, Kind, Name, Obj, Result, Thread};

pub fn builtin(class: &str, name: &str, descriptor: &str) -> Option<Native> {
    Some(match (class, name) {
        ("java/lang/Class", _) => return class_builtin(name),
        ("java/lang/reflect/Array", _) => return array::builtin(name, descriptor),
        ("jdk/internal/reflect/ConstantPool", _) => return pool::builtin(name),
        ("java/lang/reflect/Executable", "getParameters0") => native::builtin(member::parameters),
        ("java/lang/reflect/Executable", "getTypeAnnotationBytes0") => native::builtin(|thread: &Thread, this: Obj| {
            new_bytes(thread, member::method_of(&this).attributes().type_annotations())
        }),
        ("java/lang/reflect/Field", "getTypeAnnotationBytes0") => native::builtin(|thread: &Thread, this: Obj| {
            new_bytes(thread, member::field_of(&this).attributes().type_annotations())
        }),
        ("jdk/internal/reflect/NativeMethodAccessorImpl", "invoke0") => native::builtin(call::invoke),
        ("jdk/internal/reflect/NativeConstructorAccessorImpl", "newInstance0") => native::builtin(call::new_instance),
        _ => return None,
    })
}

fn class_builtin(name: &str) -> Option<Native> {
    Some(match name {
        "getDeclaredFields0" => native::builtin(member::declared_fields),
        "getDeclaredMethods0" => native::builtin(member::declared_methods),
        "getDeclaredConstructors0" => native::builtin(member::declared_constructors),
        "getRecordComponents0" => native::builtin(member::record_components),
        "getDeclaredClasses0" => native::builtin(nesting::declared_classes),
        "getDeclaringClass0" => native::builtin(nesting::declaring_class),
        "getEnclosingMethod0" => native::builtin(nesting::enclosing_method),
        "getSimpleBinaryName0" => native::builtin(nesting::simple_name),
        "getConstantPool" => native::builtin(pool::of_class),
        "getGenericSignature0" => native::builtin(|thread: &Thread, class: &'static Class| {
            new_text(thread, class.file.as_ref().and_then(|file| file.attributes().signature()))
        }),
        "getRawAnnotations" => native::builtin(|thread: &Thread, class: &'static Class| {
            new_bytes(thread, class.file.as_ref().and_then(|file| file.attributes().annotations()))
        }),
        "getRawTypeAnnotations" => native::builtin(|thread: &Thread, class: &'static Class| {
            new_bytes(thread, class.file.as_ref().and_then(|file| file.attributes().type_annotations()))
        }),
        _ => return None,
    })
}

fn new_bytes(thread: &Thread, bytes: Option<&[u8]>) -> Result<Option<Obj>> {
    bytes.map(|bytes| thread.new_array_from::<u8>(Kind::Byte, bytes)).transpose()
}

fn new_text(thread: &Thread, text: Option<Name>) -> Result<Option<Obj>> {
    text.map(|text| thread.new_string_from_name(&text)).transpose()
}
