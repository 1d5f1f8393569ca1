//! What the `InnerClasses` and `EnclosingMethod` attributes say about a class.

use serval_classfile::{InnerClass, PoolIndex};
use serval_runtime::{Class, Obj, Result, Thread, classes, exception};

pub fn declared_classes(thread: &Thread, class: &'static Class) -> Result<Obj> {
    let is_member = |entry: &&InnerClass| entry.outer.is_some_and(|outer| is_self(class, outer));
    let members: Vec<_> = entries(class).iter().filter(is_member).collect();
    thread.new_array_of(classes::CLASS.get(), members, |entry| {
        let inner = class.resolve_class(thread, entry.inner)?;
        check_listed(thread, class, inner).map(|()| inner.mirror())
    })
}

pub fn declaring_class(thread: &Thread, class: &'static Class) -> Result<Option<Obj>> {
    let Some(outer) = own_entry(class).and_then(|entry| entry.outer) else { return Ok(None) };
    let outer = class.resolve_class(thread, outer)?;
    check_listed(thread, outer, class).map(|()| Some(outer.mirror()))
}

pub fn simple_name(thread: &Thread, class: &'static Class) -> Result<Option<Obj>> {
    own_entry(class).and_then(|entry| entry.name.as_ref()).map(|name| thread.intern_name(name)).transpose()
}

/// The enclosing class, then the name and descriptor of the enclosing method, if there is one.
pub fn enclosing_method(thread: &Thread, class: &'static Class) -> Result<Option<Obj>> {
    let Some((outer, method)) = class.file.as_ref().and_then(|file| file.enclosing_method) else { return Ok(None) };
    let parts = thread.new_array(classes::OBJECT_ARRAY.get(), 3)?;
    parts.set_element(0, Some(class.resolve_class(thread, outer)?.mirror()));
    if let Some((name, descriptor)) = method.map(|method| class.class_file().pool.name_and_type(method)) {
        parts.set_element(1, Some(thread.intern_name(&name)?));
        parts.set_element(2, Some(thread.new_string_from_name(&descriptor)?));
    }
    Ok(Some(parts))
}

fn entries(class: &Class) -> &[InnerClass] {
    class.file.as_ref().map_or(&[], |file| &file.inner_classes)
}

fn own_entry(class: &Class) -> Option<&InnerClass> {
    entries(class).iter().find(|entry| is_self(class, entry.inner))
}

fn is_self(class: &Class, index: PoolIndex) -> bool {
    let file = class.class_file();
    *file.pool.class_text(index) == file.name[..]
}

/// A class cannot make itself a member of another: the outer class must say so.
fn check_listed(thread: &Thread, outer: &'static Class, inner: &Class) -> Result<()> {
    for entry in entries(outer) {
        if entry.outer.is_some_and(|index| is_self(outer, index))
            && *outer.class_file().pool.class_text(entry.inner) == inner.name[..]
            && outer.resolve_class(thread, entry.inner)? == inner
        {
            return Ok(());
        }
    }
    Err(thread.throw(exception::INCOMPATIBLE_CHANGE, format!("{outer} and {inner} disagree on InnerClasses attribute")))
}
