//! `Field`, `Method` and `Constructor` objects, to and from the runtime's members.
//!
//! Such an object names its member by `clazz` and by `slot`, the member's index in that class.

use serval_classfile::descriptor;
use serval_runtime::{Class, Field, KnownClass, KnownField, Method, Obj, Result, Thread, Value, classes, flags};

use super::{new_bytes, new_text, pool};

const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";
const COMPONENT: &str = "java/lang/reflect/RecordComponent";

pub static FIELD_CLASS: KnownClass = KnownClass::new(FIELD);
static METHOD_CLASS: KnownClass = KnownClass::new(METHOD);
static CONSTRUCTOR_CLASS: KnownClass = KnownClass::new(CONSTRUCTOR);

type ObjectField = KnownField<Option<Obj>>;

/// The fields that all three classes have, though each declares its own.
struct MemberFields {
    class: ObjectField,
    slot: KnownField<i32>,
    modifiers: KnownField<i32>,
    signature: ObjectField,
    annotations: ObjectField,
}

struct ExecutableFields {
    member: MemberFields,
    parameter_types: ObjectField,
    exception_types: ObjectField,
    parameter_annotations: ObjectField,
}

static FIELD_FIELDS: MemberFields = MemberFields::new(FIELD);
static METHOD_FIELDS: ExecutableFields = ExecutableFields::new(METHOD);
static CONSTRUCTOR_FIELDS: ExecutableFields = ExecutableFields::new(CONSTRUCTOR);

/// The field that a `java.lang.reflect.Field` stands for.
pub fn field_of(object: &Obj) -> &'static Field {
    let (class, slot) = FIELD_FIELDS.place(object);
    &class.fields()[slot]
}

/// The method that a `Method` or `Constructor` stands for.
pub fn method_of(executable: &Obj) -> &'static Method {
    let (class, slot) = ExecutableFields::of(executable).member.place(executable);
    class.method_at(slot)
}

/// The `Class[]` of an executable's parameters.
pub(super) fn parameter_types(executable: &Obj) -> Obj {
    ExecutableFields::of(executable).parameter_types.get(executable).expect("an executable has parameter types")
}

/// Its place in [`Class::fields`].
pub fn field_index(field: &Field) -> usize {
    (field.address() as usize - field.class.fields().as_ptr() as usize) / size_of::<Field>()
}

/// The flags that Java sees; a class file may set others.
pub fn field_modifiers(field: &Field) -> i32 {
    i32::from(field.flags & 0x50df)
}

pub fn method_modifiers(method: &Method) -> i32 {
    i32::from(method.flags & 0x1dff)
}

pub fn new_field(thread: &Thread, field: &'static Field) -> Result<Obj> {
    static NAME: ObjectField = KnownField::new(FIELD, "name");
    static TYPE: ObjectField = KnownField::new(FIELD, "type");
    static TRUSTED_FINAL: KnownField<bool> = KnownField::new(FIELD, "trustedFinal");
    let object = thread.new_object(FIELD_CLASS.get())?;
    FIELD_FIELDS.set_place(&object, field.class, field_index(field), field_modifiers(field));
    FIELD_FIELDS.signature.set(&object, new_text(thread, field.attributes().signature())?);
    FIELD_FIELDS.annotations.set(&object, new_bytes(thread, field.attributes().annotations())?);
    NAME.set(&object, Some(thread.intern_name(&field.name)?));
    TYPE.set(&object, Some(type_in(thread, field.class, &field.descriptor)?));
    TRUSTED_FINAL.set(&object, field.is_trusted_final());
    Ok(object)
}

/// A `Method`, or a `Constructor` for an initializer.
pub fn new_executable(thread: &Thread, method: &'static Method) -> Result<Obj> {
    static NAME: ObjectField = KnownField::new(METHOD, "name");
    static RETURN_TYPE: ObjectField = KnownField::new(METHOD, "returnType");
    static ANNOTATION_DEFAULT: ObjectField = KnownField::new(METHOD, "annotationDefault");
    let (class, is_method) = (method.class, !is_initializer(method));
    let object = thread.new_object(if is_method { METHOD_CLASS.get() } else { CONSTRUCTOR_CLASS.get() })?;
    let fields = ExecutableFields::of(&object);
    fields.member.set_place(&object, class, method.index(), method_modifiers(method));
    fields.member.signature.set(&object, new_text(thread, method.attributes().signature())?);
    fields.member.annotations.set(&object, new_bytes(thread, method.attributes().annotations())?);
    fields.parameter_annotations.set(&object, new_bytes(thread, method.attributes().parameter_annotations())?);
    let parameters: Vec<_> = descriptor::parameters(&method.descriptor).collect();
    let parameters = thread.new_array_of(classes::CLASS.get(), parameters, |each| type_in(thread, class, each))?;
    fields.parameter_types.set(&object, Some(parameters));
    let thrown = |index| method.pool().resolve_class(thread, index).map(Class::mirror);
    fields
        .exception_types
        .set(&object, Some(thread.new_array_of(classes::CLASS.get(), method.attributes().exceptions(), thrown)?));
    if is_method {
        NAME.set(&object, Some(thread.intern_name(&method.name)?));
        RETURN_TYPE.set(&object, Some(type_in(thread, class, descriptor::return_type(&method.descriptor))?));
        ANNOTATION_DEFAULT.set(&object, new_bytes(thread, method.attributes().annotation_default())?);
    }
    Ok(object)
}

pub(super) fn declared_fields(thread: &Thread, class: &'static Class, only_public: bool) -> Result<Obj> {
    class.link(thread)?;
    let is_wanted = |field: &&Field| !field.is_injected && (!only_public || field.flags & flags::PUBLIC != 0);
    let fields: Vec<_> = class.fields().iter().filter(is_wanted).collect();
    thread.new_array_of(FIELD_CLASS.get(), fields, |field| new_field(thread, field))
}

pub(super) fn declared_methods(thread: &Thread, class: &'static Class, only_public: bool) -> Result<Obj> {
    executables(thread, class, only_public, &METHOD_CLASS, |method| !is_initializer(method))
}

pub(super) fn declared_constructors(thread: &Thread, class: &'static Class, only_public: bool) -> Result<Obj> {
    executables(thread, class, only_public, &CONSTRUCTOR_CLASS, Method::is_constructor)
}

fn executables(
    thread: &Thread,
    class: &'static Class,
    only_public: bool,
    sort: &KnownClass,
    is_of_sort: fn(&Method) -> bool,
) -> Result<Obj> {
    class.link(thread)?;
    let is_wanted = |method: &&Method| is_of_sort(method) && (!only_public || method.has_flag(flags::PUBLIC));
    let methods: Vec<_> = class.methods().iter().filter(is_wanted).collect();
    thread.new_array_of(sort.get(), methods, |method| new_executable(thread, method))
}

/// The `Parameter[]` that the class file records, if it does.
pub(super) fn parameters(thread: &Thread, executable: Obj) -> Result<Option<Obj>> {
    static PARAMETER: KnownClass = KnownClass::new("java/lang/reflect/Parameter");
    let method = method_of(&executable);
    let Some(parameters) = method.attributes().parameters() else { return Ok(None) };
    let array = thread.new_array_of(PARAMETER.get(), parameters.iter().enumerate(), |(index, parameter)| {
        let name = parameter.name.map(|name| pool::utf8(thread, method.class, name.0.into())).transpose()?.flatten();
        let arguments =
            [name.into(), Value::Int(parameter.flags.into()), (&executable).into(), Value::Int(index as i32)];
        thread.construct(PARAMETER.get(), "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V", &arguments)
    })?;
    Ok(Some(array))
}

pub(super) fn record_components(thread: &Thread, class: &'static Class) -> Result<Option<Obj>> {
    static COMPONENT_CLASS: KnownClass = KnownClass::new(COMPONENT);
    static CLASS: ObjectField = KnownField::new(COMPONENT, "clazz");
    static NAME: ObjectField = KnownField::new(COMPONENT, "name");
    static TYPE: ObjectField = KnownField::new(COMPONENT, "type");
    static ACCESSOR: ObjectField = KnownField::new(COMPONENT, "accessor");
    static SIGNATURE: ObjectField = KnownField::new(COMPONENT, "signature");
    static ANNOTATIONS: ObjectField = KnownField::new(COMPONENT, "annotations");
    static TYPE_ANNOTATIONS: ObjectField = KnownField::new(COMPONENT, "typeAnnotations");
    let Some(components) = class.file.as_ref().and_then(|file| file.record_components.as_ref()) else {
        return Ok(None);
    };
    let array = thread.new_array_of(COMPONENT_CLASS.get(), components, |component| {
        let object = thread.new_object(COMPONENT_CLASS.get())?;
        let accessor = class.find_method(&component.name, &[b"()", &component.descriptor[..]].concat());
        CLASS.set(&object, Some(class.mirror()));
        NAME.set(&object, Some(thread.intern_name(&component.name)?));
        TYPE.set(&object, Some(type_in(thread, class, &component.descriptor)?));
        ACCESSOR.set(&object, accessor.map(|accessor| new_executable(thread, accessor)).transpose()?);
        SIGNATURE.set(&object, component.attributes().signature().map(|text| thread.intern_name(&text)).transpose()?);
        ANNOTATIONS.set(&object, new_bytes(thread, component.attributes().annotations())?);
        TYPE_ANNOTATIONS.set(&object, new_bytes(thread, component.attributes().type_annotations())?);
        Ok(object)
    })?;
    Ok(Some(array))
}

fn is_initializer(method: &Method) -> bool {
    method.name.starts_with(b"<")
}

fn type_in(thread: &Thread, class: &Class, type_descriptor: &[u8]) -> Result<Obj> {
    class.loader.resolve_descriptor(thread, type_descriptor).map(Class::mirror)
}

impl MemberFields {
    const fn new(class: &'static str) -> Self {
        Self {
            class: KnownField::new(class, "clazz"),
            slot: KnownField::new(class, "slot"),
            modifiers: KnownField::new(class, "modifiers"),
            signature: KnownField::new(class, "signature"),
            annotations: KnownField::new(class, "annotations"),
        }
    }

    fn place(&self, object: &Obj) -> (&'static Class, usize) {
        (Class::from_mirror(&self.class.get(object).expect("a member has a class")), self.slot.get(object) as usize)
    }

    fn set_place(&self, object: &Obj, class: &Class, slot: usize, modifiers: i32) {
        self.class.set(object, Some(class.mirror()));
        self.slot.set(object, slot as i32);
        self.modifiers.set(object, modifiers);
    }
}

impl ExecutableFields {
    const fn new(class: &'static str) -> Self {
        Self {
            member: MemberFields::new(class),
            parameter_types: KnownField::new(class, "parameterTypes"),
            exception_types: KnownField::new(class, "exceptionTypes"),
            parameter_annotations: KnownField::new(class, "parameterAnnotations"),
        }
    }

    fn of(executable: &Obj) -> &'static Self {
        if executable.class() == CONSTRUCTOR_CLASS.get() { &CONSTRUCTOR_FIELDS } else { &METHOD_FIELDS }
    }
}
