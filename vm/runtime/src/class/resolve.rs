//! Resolving a field or method reference, with its access checks and loader constraints (JVMS 5.4.3).
//!
//! `from` is the class that makes the reference; without one, nothing is checked.

use super::{access, constraints, describe};
use crate::{Class, Field, Method, Name, Result, Thread, exception, flags};

pub fn field(
    thread: &Thread,
    from: Option<&'static Class>,
    named: &'static Class,
    name: &Name,
    descriptor: &[u8],
) -> Result<&'static Field> {
    let field =
        named.find_field(name, descriptor).ok_or_else(|| thread.throw(exception::NO_SUCH_FIELD, name.to_string()))?;
    if let Some(from) = from {
        check(thread, from, named, field.class, field.flags, descriptor, || format!("field {field}"))?;
    }
    Ok(field)
}

/// `is_interface` says whether the reference expects `named` to be an interface.
pub fn method(
    thread: &Thread,
    from: Option<&'static Class>,
    named: &'static Class,
    name: &Name,
    descriptor: &[u8],
    is_interface: bool,
) -> Result<&'static Method> {
    if named.is_interface() != is_interface {
        let (found, expected) = (describe::sort(named), if is_interface { "interface" } else { "class" });
        return Err(
            thread.throw(exception::INCOMPATIBLE_CHANGE, format!("Found {found} {named}, but {expected} was expected"))
        );
    }
    let missing =
        || thread.throw(exception::NO_SUCH_METHOD, format!("'{}'", describe::method(Some(named), name, descriptor)));
    let method = named.find_method(name, descriptor).ok_or_else(missing)?;
    if let Some(from) = from {
        let method_flags = if named.is_array() && *name == "clone" { flags::PUBLIC } else { method.flags };
        check(thread, from, named, method.class, method_flags, descriptor, || format!("method '{method}'"))?;
    }
    Ok(method)
}

fn check(
    thread: &Thread,
    from: &'static Class,
    named: &Class,
    declaring: &'static Class,
    member_flags: u16,
    descriptor: &[u8],
    member: impl Fn() -> String,
) -> Result<()> {
    if !access::can_use_member(thread, from, named, declaring, member_flags)? {
        let level = match member_flags & (flags::PRIVATE | flags::PROTECTED) {
            flags::PRIVATE => "private ",
            flags::PROTECTED => "protected ",
            _ => "",
        };
        let message =
            format!("class {from} tried to access {level}{} ({})", member(), describe::places(from, declaring));
        return Err(thread.throw(exception::ILLEGAL_ACCESS, message));
    }
    if (from.is_trusted && declaring.is_trusted) || from.is_magic_accessor {
        return Ok(());
    }
    constraints::impose(thread, from, declaring, descriptor, || format!("resolving {}", member()))
}

/// The method that `invokespecial` in `from` runs, for `resolved` named through `named`. It may be abstract.
pub fn special(
    thread: &Thread,
    from: Option<&'static Class>,
    named: &'static Class,
    resolved: &'static Method,
) -> Result<&'static Method> {
    if resolved.is_constructor() {
        return Ok(resolved);
    }
    let parent =
        from.and_then(|from| from.superclass).filter(|parent| !named.is_interface() && parent.is_subtype_of(named));
    let start = parent.unwrap_or(named);
    let is_visible = |found: &&Method| {
        !found.is_static() && (!start.is_interface() || found.class == start || found.has_flag(flags::PUBLIC))
    };
    match start.ancestry().find_map(|class| class.method_like(resolved).filter(is_visible)) {
        Some(found) => Ok(found),
        None => Ok(start.default_method(resolved).map_err(|failure| failure.throw(thread))?.unwrap_or(resolved)),
    }
}
