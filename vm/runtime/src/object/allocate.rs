//! Making objects and arrays.

use serval_heap::{LENGTH_OFFSET, SHAPE_OFFSET};

use super::Primitive;
use crate::{Class, Kind, KnownMethod, Obj, Ref, Result, Thread, exception, memory};

/// As on HotSpot, whose limit the class library assumes.
const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

impl Thread {
    /// Takes zeroed memory from the thread's buffer and writes the header. This reaches no safepoint.
    #[inline(always)]
    pub(crate) fn allocate_quickly(&self, class: &Class, bytes: usize) -> Option<Ref> {
        // SAFETY: only this thread uses its buffer, except while it is stopped.
        let buffer = unsafe { &mut *self.tlab.get() };
        let start = buffer.top;
        (buffer.end - start >= bytes).then(|| {
            buffer.top = start + bytes;
            // SAFETY: the memory was just taken.
            unsafe { write_header(start, class) }
        })
    }

    #[inline]
    pub(crate) fn allocate(&self, class: &Class, bytes: usize) -> Result<Ref> {
        match self.allocate_quickly(class, bytes) {
            Some(object) => Ok(object),
            None => self.allocate_slowly(class, bytes),
        }
    }

    #[inline(never)]
    fn allocate_slowly(&self, class: &Class, bytes: usize) -> Result<Ref> {
        let _loaded = class.mirror();
        let has_references = class.component.is_none_or(|component| component.kind == Kind::Reference);
        let start =
            memory::allocate(self, bytes, has_references).ok_or_else(|| self.out_of_memory("Java heap space"))?;
        // SAFETY: the memory was just taken.
        Ok(unsafe { write_header(start, class) })
    }

    /// An instance with zeroed fields, of a class that is linked and not abstract.
    #[inline]
    pub fn allocate_instance(&self, class: &Class) -> Result<Obj> {
        self.allocate(class, class.instance_bytes as usize).map(Obj::root)
    }

    /// Initializes the class and gives an instance with zeroed fields. No constructor runs.
    pub fn new_object(&self, class: &'static Class) -> Result<Obj> {
        if !class.is_instantiable() {
            return Err(self.throw(exception::INSTANTIATION, class.java_name()));
        }
        class.initialize(self)?;
        self.allocate_instance(class)
    }

    /// An array whose own class, not that of its elements, is `class`.
    #[inline]
    pub fn new_array(&self, class: &Class, length: i32) -> Result<Obj> {
        self.allocate_array(class, length).map(Obj::root)
    }

    #[inline]
    pub(crate) fn allocate_array(&self, class: &Class, length: i32) -> Result<Ref> {
        assert!(class.is_array(), "{class} is not an array class");
        if !(0..=MAX_ARRAY_LENGTH).contains(&length) {
            return Err(self.bad_array_length(length));
        }
        let array = self.allocate(class, class.shape.array_bytes(length as usize))?;
        // SAFETY: the array was just made, and no other thread has it.
        unsafe { ((array.address() + LENGTH_OFFSET) as *mut i32).write(length) };
        Ok(array)
    }

    /// A primitive array, if the thread's buffer has room for it. This reaches no safepoint, so a leaf may use it.
    pub fn try_new_array(&self, kind: Kind, length: i32) -> Option<Ref> {
        let class = Class::primitive_array(kind);
        let array = self.allocate_quickly(class, class.shape.array_bytes(length.try_into().ok()?))?;
        // SAFETY: the array was just made, and no other thread has it.
        unsafe { ((array.address() + LENGTH_OFFSET) as *mut i32).write(length) };
        Some(array)
    }

    #[cold]
    fn bad_array_length(&self, length: i32) -> crate::Thrown {
        if length < 0 {
            self.throw(exception::NEGATIVE_ARRAY_SIZE, length.to_string())
        } else {
            self.out_of_memory("Requested array size exceeds VM limit")
        }
    }

    /// A primitive array of this kind, with a copy of `elements`.
    pub fn new_array_from<T: Primitive + Sync>(&self, kind: Kind, elements: &[T]) -> Result<Obj> {
        let array = self.new_array(Class::primitive_array(kind), elements.len().try_into().unwrap_or(i32::MAX))?;
        array.with_elements(|target| target.copy_from_slice(elements));
        Ok(array)
    }

    /// An array of `component`, with an element made from each item.
    pub fn new_array_of<T, R: Into<Option<Obj>>>(
        &self,
        component: &'static Class,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut element: impl FnMut(T) -> Result<R>,
    ) -> Result<Obj> {
        let items = items.into_iter();
        let array = self.new_array(component.array_class(self)?, items.len().try_into().unwrap_or(i32::MAX))?;
        for (index, item) in items.enumerate() {
            array.set_element(index, element(item)?.into());
        }
        Ok(array)
    }

    /// Nested arrays, with one length for each of the outer dimensions of `class`.
    pub fn new_multi_array(&self, class: &Class, lengths: &[i32]) -> Result<Obj> {
        if let Some(negative) = lengths.iter().find(|length| **length < 0) {
            return Err(self.bad_array_length(*negative));
        }
        let array = self.new_array(class, lengths[0])?;
        if let (Some(component), [_, _, ..]) = (class.component, lengths) {
            for index in 0..array.length() {
                array.set_element(index, Some(self.new_multi_array(component, &lengths[1..])?));
            }
        }
        Ok(array)
    }

    /// Called from `Object`'s constructor for an object whose class [has a finalizer](Class::has_finalizer).
    pub fn register_finalizer(&self, object: &Obj) -> Result<()> {
        static REGISTER: KnownMethod = KnownMethod::new("java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V");
        REGISTER.call(self, &[object.into()]).map(drop)
    }
}

/// # Safety
/// `start` must be zeroed memory for an object of this class.
#[inline(always)]
pub(crate) unsafe fn write_header(start: usize, class: &Class) -> Ref {
    // SAFETY: by the caller.
    unsafe { ((start + SHAPE_OFFSET) as *mut u32).write(class.address()) };
    Ref::from_address(start)
}
