//! Access control (JVMS 5.4.4).

use super::describe;
use crate::{Class, Result, Thread, exception, flags};

/// Why `from` may not use the class `target`, as the end of a sentence; `None` if it may.
pub fn barrier(from: &Class, target: &Class) -> Option<String> {
    let target = target.element();
    if target.is_primitive() || from.shares_package(target) || from.is_magic_accessor {
        return None;
    }
    if target.flags & flags::PUBLIC == 0 {
        return Some(format!("({})", describe::places(from, target)));
    }
    // The JDK's own classes keep to its modules, and run before those are defined.
    let reason = (!from.is_trusted).then(|| from.package.barrier_to(target)).flatten()?;
    Some(format!("because {reason} ({})", describe::places(from, target)))
}

pub fn check_class(thread: &Thread, from: &Class, target: &Class) -> Result<()> {
    match barrier(from, target) {
        None => Ok(()),
        Some(reason) => {
            let message =
                format!("class {from} cannot access {} {} {reason}", describe::sort(target), target.element());
            Err(thread.throw(exception::ILLEGAL_ACCESS, message))
        }
    }
}

/// Whether `from` may use a member with these flags that `declaring` declares and that it names through `named`.
pub fn can_use_member(
    thread: &Thread,
    from: &'static Class,
    named: &Class,
    declaring: &'static Class,
    member_flags: u16,
) -> Result<bool> {
    if member_flags & flags::PUBLIC != 0 || from == declaring || from.is_magic_accessor {
        return Ok(true);
    }
    if member_flags & flags::PRIVATE != 0 {
        return Ok(from.shares_package(declaring) && from.nest_host(thread)? == declaring.nest_host(thread)?);
    }
    let is_related = member_flags & flags::STATIC != 0 || named.is_subtype_of(from) || from.is_subtype_of(named);
    let inherits = member_flags & flags::PROTECTED != 0 && !from.is_interface() && from.is_subtype_of(declaring);
    Ok(from.shares_package(declaring) || (inherits && is_related))
}

impl Class {
    /// A class whose claimed host cannot be loaded, or does not list it, is its own host.
    pub fn nest_host(&'static self, thread: &Thread) -> Result<&'static Class> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let lists_this = |host: &&Class| {
            let is_listed = |file: &serval_classfile::ClassFile| {
                file.nest_members.iter().any(|member| *file.pool.class_text(*member) == self.name[..])
            };
            host.shares_package(self) && host.swapped_file().or(host.file.as_deref()).is_some_and(is_listed)
        };
        let claimed =
            match self.file.as_ref().and_then(|file| file.nest_host).map(|index| self.resolve_class(thread, index)) {
                Some(Err(thrown)) if thrown.is("java/lang/VirtualMachineError") => return Err(thrown),
                claimed => claimed.and_then(Result::ok),
            };
        Ok(self.nest_host.get_or_init(|| claimed.filter(lists_this).unwrap_or(self)))
    }

    /// The other class whose nest a hidden class joined when it was defined.
    pub(crate) fn adopted_nest_host(&self) -> Option<&'static Class> {
        self.nest_host.get().copied().filter(|host| self.is_hidden && *host != self)
    }
}
