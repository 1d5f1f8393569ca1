//! `MemberName`: the JDK's symbolic reference to a field or method, which the VM resolves in place.

use serval_classfile::reference_kind::{
    GET_FIELD, GET_STATIC, INVOKE_INTERFACE, INVOKE_SPECIAL, INVOKE_STATIC, INVOKE_VIRTUAL, PUT_FIELD, PUT_STATIC,
};
use serval_runtime::class::{Dispatch, Trait, access, describe, member_target, resolve, set_member_target};
use serval_runtime::{
    Class, Field, Kind, KnownField, Method, Name, Obj, Result, Thread, Value, classes, exception, flags,
};

use crate::reflect::member as reflected;

pub const MEMBER_NAME: &str = "java/lang/invoke/MemberName";

static CLASS: KnownField<Option<Obj>> = KnownField::new(MEMBER_NAME, "clazz");
static NAME: KnownField<Option<Obj>> = KnownField::new(MEMBER_NAME, "name");
static TYPE: KnownField<Option<Obj>> = KnownField::new(MEMBER_NAME, "type");
static FLAGS: KnownField<i32> = KnownField::new(MEMBER_NAME, "flags");
/// One more than a resolved field's index in `clazz`.
static FIELD_INDEX: KnownField<i32> = KnownField::new(MEMBER_NAME, "vmFieldIndex");

const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const KIND_SHIFT: i32 = 24;
/// The mode of `MethodHandles.publicLookup()`.
const UNCONDITIONAL: i32 = 0x20;

/// Resolves `member` on behalf of `caller`. If `is_speculative`, a failure gives null.
pub fn resolve(
    thread: &Thread,
    member: Obj,
    caller: Option<&'static Class>,
    lookup_mode: i32,
    is_speculative: bool,
) -> Result<Option<Obj>> {
    if method_of(&member).is_some() {
        return Ok(Some(member));
    }
    let (Some(named), Some(name), Some(member_type)) = (CLASS.get(&member), NAME.get(&member), TYPE.get(&member))
    else {
        return Err(thread.throw(exception::ILLEGAL_ARGUMENT, "nothing to resolve"));
    };
    let reference = Reference {
        // The public lookup belongs to no loader, and the JDK itself confines it to public members.
        from: caller.filter(|_| lookup_mode & UNCONDITIONAL == 0),
        named: Class::from_mirror(&named),
        name: name.to_name(),
        descriptor: descriptor_of(&member_type),
        kind: kind_of(&member),
    };
    reference.named.link(thread)?;
    let outcome = if FLAGS.get(&member) & IS_FIELD != 0 {
        let is_setter = matches!(reference.kind, PUT_FIELD | PUT_STATIC);
        reference.field(thread).map(|field| set_field(&member, field, is_setter))
    } else if is_speculative && reference.is_missing() {
        // The JDK asks this way for each lambda form that it may have generated ahead of time.
        return Ok(None);
    } else {
        let is_special = reference.kind == INVOKE_SPECIAL;
        reference.method(thread).map(|method| set_method(&member, method, reference.named, is_special))
    };
    match outcome {
        Err(thrown) if is_speculative && thrown.is(exception::LINKAGE) => Ok(None),
        outcome => outcome.map(|()| Some(member)),
    }
}

struct Reference {
    from: Option<&'static Class>,
    named: &'static Class,
    name: Name,
    descriptor: Vec<u8>,
    kind: u8,
}

impl Reference {
    fn field(&self, thread: &Thread) -> Result<&'static Field> {
        let field = resolve::field(thread, None, self.named, &self.name, &self.descriptor)?;
        // The JDK refuses an inaccessible field in its own words. An accessible one imposes loader constraints.
        match self.from {
            Some(from) if access::can_use_member(thread, from, self.named, field.class, field.flags)? => {
                resolve::field(thread, self.from, self.named, &self.name, &self.descriptor)
            }
            _ => Ok(field),
        }
    }

    fn is_missing(&self) -> bool {
        self.named.find_method(&self.name, &self.descriptor).is_none()
            && self.named.polymorphic_method(&self.name).is_none()
    }

    fn method(&self, thread: &Thread) -> Result<&'static Method> {
        let Self { from, named, name, descriptor, kind } = self;
        let missing = || thread.throw(exception::NO_SUCH_METHOD, describe::method(Some(named), name, descriptor));
        let is_interface = match *kind {
            INVOKE_VIRTUAL => false,
            INVOKE_INTERFACE => true,
            _ => named.is_interface(),
        };
        let method = match named.polymorphic_method(name) {
            Some(generic) => resolve::method(thread, *from, named, name, &generic.descriptor, false)?
                .intrinsic_instance(descriptor)
                .ok_or_else(missing)?,
            None if *name == "<clinit>" => return Err(missing()),
            None => resolve::method(thread, *from, named, name, descriptor, is_interface)?,
        };
        if method.is_static() != (*kind == INVOKE_STATIC) {
            let expected = if method.is_static() { "non-static" } else { "static" };
            return Err(thread.throw(exception::INCOMPATIBLE_CHANGE, format!("Expected {expected} method '{method}'")));
        }
        if *kind == INVOKE_SPECIAL && method.is_abstract() {
            return Err(thread.throw(exception::ABSTRACT_METHOD, format!("'{method}'")));
        }
        Ok(method)
    }
}

/// Makes `member` name what a `Field`, `Method` or `Constructor` does.
pub fn from_reflection(thread: &Thread, member: Obj, source: Obj) -> Result<()> {
    if source.class() == reflected::FIELD_CLASS.get() {
        set_field(&member, reflected::field_of(&source), false);
        return Ok(());
    }
    let method = reflected::method_of(&source);
    method.class.link(thread)?;
    // The JDK makes its own stand-in for a signature-polymorphic method that is left unresolved.
    if method.class.polymorphic_method(&method.name) != Some(method) {
        set_method(&member, method, method.class, false);
    }
    Ok(())
}

fn set_field(member: &Obj, field: &'static Field, is_setter: bool) {
    let kind = match (field.is_static(), is_setter) {
        (false, false) => GET_FIELD,
        (true, false) => GET_STATIC,
        (false, true) => PUT_FIELD,
        (true, true) => PUT_STATIC,
    };
    let trusted = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    CLASS.set(member, Some(field.class.mirror()));
    FLAGS.set(member, reflected::field_modifiers(field) | IS_FIELD | trusted | i32::from(kind) << KIND_SHIFT);
    FIELD_INDEX.set(member, reflected::field_index(field) as i32 + 1);
}

/// Makes `member` name a method that was found through the linked class `named`.
pub fn set_method(member: &Obj, method: &'static Method, named: &'static Class, is_special: bool) {
    let (kind, holder) = match method.dispatch() {
        _ if method.is_static() => (INVOKE_STATIC, method.class),
        _ if is_special || method.has_flag(flags::FINAL) => (INVOKE_SPECIAL, method.class),
        Dispatch::Direct => (INVOKE_SPECIAL, method.class),
        Dispatch::Virtual(_) => (INVOKE_VIRTUAL, method.class),
        Dispatch::Interface if named.is_interface() => (INVOKE_INTERFACE, method.class),
        // The JDK expects a virtual method to belong to a class, even one that only inherits it from an interface.
        Dispatch::Interface => (INVOKE_VIRTUAL, named),
    };
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let sensitive = if method.has_trait(Trait::CallerSensitive) { CALLER_SENSITIVE } else { 0 };
    CLASS.set(member, Some(holder.mirror()));
    FLAGS.set(member, reflected::method_modifiers(method) | sort | sensitive | i32::from(kind) << KIND_SHIFT);
    set_member_target(member, method);
}

/// Fills in the name and descriptor of a resolved member that lacks them.
pub fn expand(thread: &Thread, member: Obj) -> Result<()> {
    let (name, descriptor) = match method_of(&member) {
        Some(method) => (&method.name, &method.descriptor),
        None => resolved_field(thread, &member).map(|field| (&field.name, &field.descriptor))?,
    };
    if NAME.get(&member).is_none() {
        NAME.set(&member, Some(thread.intern_name(name)?));
    }
    if TYPE.get(&member).is_none() {
        TYPE.set(&member, Some(thread.new_string_from_name(descriptor)?));
    }
    Ok(())
}

/// What the JDK's assertions check: a field's offset and class; for a method, a number that is negative unless calls
/// dispatch on the receiver, and the member itself.
pub fn vm_info(thread: &Thread, member: Obj) -> Result<Obj> {
    let (index, target) = match method_of(&member) {
        Some(method) if matches!(kind_of(&member), INVOKE_VIRTUAL | INVOKE_INTERFACE) => {
            (method.index() as i64, member)
        }
        Some(_) => (-1, member),
        None => resolved_field(thread, &member).map(|field| (field.offset.into(), field.class.mirror()))?,
    };
    thread.new_array_of(classes::OBJECT.get(), [thread.box_value(Kind::Long, Value::Long(index))?, Some(target)], Ok)
}

pub fn method_of(member: &Obj) -> Option<&'static Method> {
    assert!(member.class() == CLASS.field().class, "a {} is not a MemberName", member.class());
    // SAFETY: it is a rooted `MemberName`.
    unsafe { member_target(member.raw()) }
}

pub fn resolved_field(thread: &Thread, member: &Obj) -> Result<&'static Field> {
    let index = (FIELD_INDEX.get(member) as usize).checked_sub(1);
    let field = CLASS.get(member).zip(index).and_then(|(class, index)| Class::from_mirror(&class).fields().get(index));
    field.ok_or_else(|| thread.throw(exception::INTERNAL, "the member is not a resolved field"))
}

fn kind_of(member: &Obj) -> u8 {
    (FLAGS.get(member) >> KIND_SHIFT) as u8 & 0xf
}

/// The descriptor of a `Class` or `MethodType`, or the one in a `String`.
fn descriptor_of(member_type: &Obj) -> Vec<u8> {
    static RETURNS: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/MethodType", "rtype");
    static PARAMETERS: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/MethodType", "ptypes");
    if member_type.class() == classes::CLASS.get() {
        return Class::from_mirror(member_type).descriptor();
    }
    if member_type.class() == classes::STRING.get() {
        return member_type.to_name().to_vec();
    }
    let mut descriptor = vec![b'('];
    let parameters = PARAMETERS.get(member_type);
    descriptor.extend(parameters.iter().flat_map(Obj::objects).flatten().flat_map(|class| descriptor_of(&class)));
    descriptor.push(b')');
    descriptor.extend(RETURNS.get(member_type).iter().flat_map(descriptor_of));
    descriptor
}
