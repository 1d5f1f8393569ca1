//! Cutting a reference into a tenant without leaving a null in data that others use.

use std::sync::atomic::Ordering;

use serval_heap::SHAPE_OFFSET;

use super::graph::CLASS_LOADER;
use super::{Hold, Link, Tenant};
use crate::object::raw;
use crate::{Class, Loader, Obj, Result, Thread, classes};

impl Tenant {
    /// Makes the end of this path no longer the tenant's, and tells whether that could be done.
    ///
    /// An object turns, in place, into a tombstone: it keeps its identity, hash and shared supertypes, and calling what the
    /// tenant implemented throws an `AbstractMethodError` that names the tenant. A class is replaced by its tombstones'
    /// class, and a loader by the tenant's parent.
    pub fn bury(&self, thread: &Thread, hold: &Hold) -> Result<bool> {
        let (target, class) = (&hold.target, hold.target.class());
        let Some(parent) = self.parent_loader() else { return Ok(false) };
        let _loaded = parent.storage.hold();
        if self.has_class(class) && !class.is_subtype_of(CLASS_LOADER.get()) {
            let stone = self.tombstone_class(thread, parent, class)?;
            return Ok(thread.stop_world(|threads| {
                // The tenant's code would go on using fields that the collector no longer sees.
                let is_idle = !threads.iter().any(|other| {
                    // Compiled code that holds the object may have checked its class already.
                    // SAFETY: the world is stopped.
                    self.is_on_stack(other) || unsafe { other.has_in_compiled_frame(target.raw()) }
                });
                if is_idle {
                    // SAFETY: the new class has the same size and inherits the shared fields.
                    unsafe { raw::word(target.raw().address() + SHAPE_OFFSET) }
                        .store(Class::from_mirror(&stone).address(), Ordering::Relaxed);
                }
                is_idle
            }));
        }
        let substitute = match class == classes::CLASS.get() {
            true => Some(self.tombstone_class(thread, parent, Class::from_mirror(target))?),
            false => parent.object(),
        };
        let Some(step) = hold.steps.last() else { return Ok(false) };
        let accepts =
            |declared: &Class| substitute.as_ref().is_none_or(|substitute| substitute.is_instance_of(declared));
        let is_target = |current: Option<Obj>| current.is_some_and(|current| current.is(target));
        match step.link {
            Link::Field(field)
                if accepts(field.class.loader.resolve_descriptor(thread, &field.descriptor)?)
                    && is_target(field.get(&step.holder)) =>
            {
                field.set(&step.holder, substitute);
            }
            Link::Element(index)
                if step.holder.class().component.is_some_and(accepts) && is_target(step.holder.element(index)) =>
            {
                step.holder.set_element(index, substitute);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The mirror of a class like `class`, with only those supertypes that are not the tenant's.
    fn tombstone_class(&self, thread: &Thread, parent: &'static Loader, class: &'static Class) -> Result<Obj> {
        if let Some(component) = class.component {
            let component = self.tombstone_class(thread, parent, component)?;
            let shared = Class::from_mirror(&component);
            // The elements may still be the tenant's, or tombstones of other classes.
            let element = if shared.is_array() { shared } else { shared.superclass.unwrap_or(shared) };
            return Ok(element.array_class(thread)?.mirror());
        }
        let is_shared = |class: &&'static Class| !self.has_class(class);
        let superclass = class.ancestry().find(is_shared).unwrap_or(classes::OBJECT.get());
        let interfaces = class.all_interfaces.iter().copied().filter(is_shared).collect();
        let name = format!("{}$Unloaded${}", class.class_file().name, self.name.replace(['/', '.', ';', '['], "_"));
        let mirror = parent.define_stand_in(thread, &name, superclass, interfaces, class.instance_bytes)?;
        Class::from_mirror(&mirror).initialize(thread)?;
        Ok(mirror)
    }
}

impl Class {
    /// Whether it belongs to a tenant that `other` does not belong to, and so may be cut out of `other`'s data.
    pub fn may_be_buried_under(&self, other: &Class) -> bool {
        self.loader.tenant.get().is_some_and(|tenant| !tenant.has_class(other))
    }
}

impl Obj {
    /// Whether [`Tenant::bury`] may change it, or even a final field that holds it, in the data of `holder`.
    pub fn may_be_buried_under(&self, holder: &Class) -> bool {
        let class = if self.class() == classes::CLASS.get() { Class::from_mirror(self) } else { self.class() };
        class.may_be_buried_under(holder) || self.is_instance_of(CLASS_LOADER.get())
    }
}
