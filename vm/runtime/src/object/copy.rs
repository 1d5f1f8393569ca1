//! `Object.clone` and `System.arraycopy`.

use serval_heap::{HEADER_BYTES, mark_cards};

use super::raw;
use crate::{Class, Kind, Obj, Ref, Result, Thread, Thrown, classes, exception};

impl Thread {
    pub fn clone_object(&self, original: &Obj) -> Result<Obj> {
        let class = original.class();
        if !class.is_subtype_of(classes::CLONEABLE.get()) || class.is_reference_object() {
            return Err(self.throw(exception::CLONE_NOT_SUPPORTED, class.java_name()));
        }
        let bytes =
            if class.is_array() { class.shape.array_bytes(original.length()) } else { class.instance_bytes as usize };
        let copy = self.allocate(class, bytes)?;
        let (from, to) = (original.raw().address() + HEADER_BYTES, copy.address() + HEADER_BYTES);
        // SAFETY: both have this size, and a new object needs no barrier.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes - HEADER_BYTES) };
        let copy = Obj::root(copy);
        if class.has_finalizer {
            self.register_finalizer(&copy)?;
        }
        Ok(copy)
    }

    pub fn copy_array(&self, source: &Obj, from: i32, target: &Obj, to: i32, count: i32) -> Result<()> {
        // SAFETY: both are rooted.
        if unsafe { copy_array_unchecked_elements(source.raw(), from, target.raw(), to, count) } {
            return Ok(());
        }
        let (source_component, target_component) = self.check_copy(source, from, target, to, count)?;
        for offset in 0..count as usize {
            let element: Option<Obj> = source.element(from as usize + offset);
            if element.as_ref().is_some_and(|element| !element.is_instance_of(target_component)) {
                let message = if target_component.is_subtype_of(source_component) {
                    format!(
                        "element type mismatch: can not cast one of the elements of {source_component}[] to the type of \
                         the destination array, {target_component}"
                    )
                } else {
                    format!("type mismatch: can not copy {source_component}[] into {target_component}[]")
                };
                return Err(self.copy_failed(exception::ARRAY_STORE, message));
            }
            target.set_element(to as usize + offset, element);
        }
        Ok(())
    }

    /// Throws what is wrong with a copy's types and bounds, or gives the component types.
    fn check_copy(&self, source: &Obj, from: i32, target: &Obj, to: i32, count: i32) -> Result<(&Class, &Class)> {
        let component = |array: &Obj, role: &str| {
            let not_array = || format!("{role} type {} is not an array", array.class());
            array.class().component.ok_or_else(|| self.copy_failed(exception::ARRAY_STORE, not_array()))
        };
        let components = (component(source, "source")?, component(target, "destination")?);
        let name = |component: &Class| match component.kind {
            Kind::Reference => "object array".to_owned(),
            _ => component.java_name(),
        };
        if components.0.kind != components.1.kind {
            let message = format!("type mismatch: can not copy {}[] into {}[]", name(components.0), name(components.1));
            return Err(self.copy_failed(exception::ARRAY_STORE, message));
        }
        let outside = |what: &str, index: i64, array: &Obj| {
            format!("{what} index {index} out of bounds for {}[{}]", name(components.0), array.length())
        };
        let end = |start: i32| i64::from(start) + i64::from(count);
        let message = if from < 0 {
            outside("source", from.into(), source)
        } else if to < 0 {
            outside("destination", to.into(), target)
        } else if count < 0 {
            format!("length {count} is negative")
        } else if end(from) > source.length() as i64 {
            outside("last source", end(from), source)
        } else if end(to) > target.length() as i64 {
            outside("last destination", end(to), target)
        } else {
            return Ok(components);
        };
        Err(self.copy_failed(exception::ARRAY_INDEX, message))
    }

    fn copy_failed(&self, class: &str, message: String) -> Thrown {
        self.throw(class, format!("arraycopy: {message}"))
    }
}

/// Does a copy that can neither throw nor need a check of each element. Returns false, having done nothing, for others.
///
/// # Safety
/// Both references must be null or live.
#[inline]
pub unsafe fn copy_array_unchecked_elements(source: Ref, from: i32, target: Ref, to: i32, count: i32) -> bool {
    if source.is_null() || target.is_null() || (from | to | count) < 0 {
        return false;
    }
    // SAFETY: both are live, and types and bounds are checked before the copy. `memmove` moves whole aligned words, so
    // a racing thread sees no torn element.
    unsafe {
        let (source_class, target_class) = (raw::class_of(source), raw::class_of(target));
        let Some(component) = target_class.component else { return false };
        if !source_class.is_subtype_of(target_class)
            || count > raw::length_of(source) - from
            || count > raw::length_of(target) - to
        {
            return false;
        }
        let size = component.kind.bytes();
        let (start, bytes) = (raw::element_address(target, to as usize, size), count as usize * size);
        std::ptr::copy(raw::element_address(source, from as usize, size) as *const u8, start as *mut u8, bytes);
        if component.kind == Kind::Reference && bytes != 0 {
            mark_cards(start, bytes);
        }
    }
    true
}
