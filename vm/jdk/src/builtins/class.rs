//! `Class`: its name, modifiers and relatives. Its members are in [`crate::reflect`].

use serval_classfile::PoolIndex;
use serval_runtime::class::mirror::{PROTECTION_DOMAIN, SIGNERS};
use serval_runtime::native::{LEAF_DECLINED, Leaf, Native, builtin};
use serval_runtime::object::raw;
use serval_runtime::{Class, Kind, KnownField, Loader, Name, Obj, Result, Thread, classes, exception, flags};

use super::loader::internal_name;
use super::{mirrored, new_leaf, reference};
use crate::settings;

static NAME: KnownField<Option<Obj>> = KnownField::new("java/lang/Class", "name");

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "forName0" => builtin(for_name),
        "getPrimitiveClass" => builtin(primitive),
        "initClassName" => builtin(name_of),
        "isAssignableFrom" => {
            builtin(|_: &Thread, this: &'static Class, other: &'static Class| Ok(other.is_subtype_of(this)))
        }
        "getInterfaces0" => builtin(|thread: &Thread, this: &'static Class| new_classes(thread, &this.interfaces)),
        "getProtectionDomain0" => builtin(|_: &Thread, this: &'static Class| Ok(protection_domain(this))),
        "getSigners" => builtin(|thread: &Thread, this: Obj| {
            SIGNERS.get(&this).map(|signers| thread.clone_object(&signers)).transpose()
        }),
        "setSigners" => builtin(|_: &Thread, this: &'static Class, signers: Option<Obj>| {
            if this.file.is_some() {
                SIGNERS.set(&this.mirror(), signers);
            }
            Ok(())
        }),
        "desiredAssertionStatus0" => builtin(|_: &Thread, class: &'static Class| {
            Ok(class.file.is_some() && settings().assertions.are_enabled_in(class))
        }),
        "getNestHost0" => builtin(|thread: &Thread, this: &'static Class| this.nest_host(thread)),
        "getNestMembers0" => builtin(nest_members),
        "getPermittedSubclasses0" => builtin(|thread: &Thread, this: &'static Class| {
            let permitted = this.file.as_ref().and_then(|file| file.permitted_subclasses.as_ref());
            permitted.map(|permitted| new_classes(thread, &loadable(thread, this, permitted)?)).transpose()
        }),
        _ => return None,
    })
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    Some(match name {
        "isInstance" => new_leaf!(|this, object| {
            (!reference(object).is_null() && raw::class_of(reference(object)).is_subtype_of(mirrored(this))).into()
        }),
        "isAssignableFrom" => new_leaf!(|this, other| {
            if reference(other).is_null() {
                LEAF_DECLINED
            } else {
                mirrored(other).is_subtype_of(mirrored(this)).into()
            }
        }),
        "isInterface" => new_leaf!(|this| mirrored(this).is_interface().into()),
        "isArray" => new_leaf!(|this| mirrored(this).is_array().into()),
        "isPrimitive" => new_leaf!(|this| mirrored(this).is_primitive().into()),
        "isHidden" => new_leaf!(|this| mirrored(this).is_hidden.into()),
        "isRecord0" => new_leaf!(|this| mirrored(this).is_record().into()),
        "getModifiers" => new_leaf!(|this| modifiers(mirrored(this)).into()),
        "getSuperclass" => new_leaf!(|this| {
            let class = mirrored(this);
            class.superclass.filter(|_| !class.is_interface()).map_or(0, |parent| parent.mirror.0.into())
        }),
        "getClassAccessFlags" => {
            new_leaf!(|class| if reference(class).is_null() { LEAF_DECLINED } else { mirrored(class).flags.into() })
        }
        _ => return None,
    })
}

fn for_name(thread: &Thread, name: Obj, initialize: bool, loader: Option<Obj>) -> Result<Obj> {
    if name.utf16().contains(&b'/'.into()) {
        return Err(thread.throw(exception::CLASS_NOT_FOUND, name.text()));
    }
    let name = internal_name(&name);
    let is_malformed = |part: &[u8]| part.is_empty() || part.contains(&b';') || part.contains(&b'[');
    let element = match &name[serval_classfile::descriptor::dimensions(&name)..] {
        [b'L', element @ .., b';'] if name.starts_with(b"[") => element,
        element => element,
    };
    let class = match element.split(|byte| *byte == b'/').any(is_malformed) {
        true => None,
        false => Loader::of(loader.as_ref()).load(thread, &name)?,
    };
    let class = class.ok_or_else(|| thread.throw(exception::CLASS_NOT_FOUND, name.to_string()))?;
    if initialize {
        class.initialize(thread)?;
    }
    Ok(class.mirror())
}

fn primitive(thread: &Thread, name: Obj) -> Result<&'static Class> {
    let name = name.text();
    let kind = b"ZBCSIJFDV".iter().map(|letter| Kind::of(&[*letter])).find(|kind| kind.keyword() == name);
    kind.map(Class::primitive).ok_or_else(|| thread.throw(exception::CLASS_NOT_FOUND, name))
}

/// The interned result of `getName`, which the mirror keeps.
pub(super) fn name_of(thread: &Thread, class: &'static Class) -> Result<Obj> {
    let mirror = class.mirror();
    if let Some(name) = NAME.get(&mirror) {
        return Ok(name);
    }
    let name = thread.intern_name(&Name::from(&*class.java_name()))?;
    NAME.set(&mirror, Some(name.clone()));
    Ok(name)
}

/// As in the source: a nested class has its own in the `InnerClasses` attribute.
fn modifiers(class: &Class) -> u16 {
    const VISIBILITY: u16 = flags::PUBLIC | flags::PROTECTED | flags::PRIVATE;
    match (&class.file, class.component) {
        (Some(file), _) => {
            let nested = file.inner_classes.iter().find(|entry| *file.pool.class_text(entry.inner) == file.name[..]);
            nested.map_or(class.flags, |entry| entry.flags) & !flags::SUPER
        }
        (None, Some(component)) => modifiers(component) & VISIBILITY | flags::ABSTRACT | flags::FINAL,
        (None, None) => flags::PUBLIC | flags::ABSTRACT | flags::FINAL,
    }
}

pub(super) fn protection_domain(class: &Class) -> Option<Obj> {
    PROTECTION_DOMAIN.get(&class.element().mirror())
}

fn nest_members(thread: &Thread, class: &'static Class) -> Result<Obj> {
    let host = class.nest_host(thread)?;
    let mut members = vec![host];
    for member in loadable(thread, host, host.file.as_ref().map_or(&[], |file| &file.nest_members))? {
        if member.nest_host(thread)? == host {
            members.push(member);
        }
    }
    new_classes(thread, &members)
}

/// The classes at these places in a constant pool, less those that cannot be loaded.
fn loadable(thread: &Thread, class: &'static Class, indexes: &[PoolIndex]) -> Result<Vec<&'static Class>> {
    let resolved = indexes.iter().map(|index| class.resolve_class(thread, *index));
    resolved
        .filter(|outcome| outcome.as_ref().err().is_none_or(|thrown| thrown.is("java/lang/VirtualMachineError")))
        .collect()
}

pub(super) fn new_classes(thread: &Thread, members: &[&'static Class]) -> Result<Obj> {
    thread.new_array_of(classes::CLASS.get(), members, |class| Ok(class.mirror()))
}
