//! Checked access to fields and array elements.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use super::raw;
use crate::{Field, Kind, Obj, Ref, Value};

/// A Rust type for the content of a field or element. Objects are `Option<Obj>`.
pub trait Stored: Sized {
    const BYTES: usize;
    const IS_REFERENCE: bool = false;

    /// # Safety
    /// `address` must hold an aligned value of this type, and the thread must be inside the VM if that is in the heap.
    unsafe fn load(address: usize) -> Self;

    /// # Safety
    /// As for [`Stored::load`].
    unsafe fn store(self, address: usize);

    fn fits(kind: Kind) -> bool {
        kind.bytes() == Self::BYTES && (kind == Kind::Reference) == Self::IS_REFERENCE
    }
}

/// A [`Stored`] type that every bit pattern is valid for, so that arrays of it can be seen as slices.
pub trait Primitive: Stored + Copy {}

macro_rules! primitives {
    ($($type:ty: $atomic:ty, $bits:ty;)*) => {$(
        impl Primitive for $type {}

        impl Stored for $type {
            const BYTES: usize = size_of::<$type>();

            #[inline(always)]
            unsafe fn load(address: usize) -> Self {
                // SAFETY: by the caller.
                let cell = unsafe { <$atomic>::from_ptr(address as *mut $bits) };
                Self::from_ne_bytes(cell.load(Ordering::Acquire).to_ne_bytes())
            }

            #[inline(always)]
            unsafe fn store(self, address: usize) {
                // SAFETY: by the caller.
                let cell = unsafe { <$atomic>::from_ptr(address as *mut $bits) };
                cell.store(<$bits>::from_ne_bytes(self.to_ne_bytes()), Ordering::Release);
            }
        }
    )*};
}

primitives! {
    u8: AtomicU8, u8;
    i8: AtomicU8, u8;
    u16: AtomicU16, u16;
    i16: AtomicU16, u16;
    u32: AtomicU32, u32;
    i32: AtomicU32, u32;
    f32: AtomicU32, u32;
    u64: AtomicU64, u64;
    i64: AtomicU64, u64;
    f64: AtomicU64, u64;
}

impl Stored for bool {
    const BYTES: usize = 1;

    #[inline]
    unsafe fn load(address: usize) -> Self {
        // SAFETY: by the caller.
        unsafe { u8::load(address) != 0 }
    }

    #[inline]
    unsafe fn store(self, address: usize) {
        // SAFETY: by the caller.
        unsafe { u8::from(self).store(address) }
    }
}

impl Stored for Option<Obj> {
    const BYTES: usize = 4;
    const IS_REFERENCE: bool = true;

    #[inline]
    unsafe fn load(address: usize) -> Self {
        // SAFETY: by the caller.
        unsafe { Obj::new(raw::load_reference(address)) }
    }

    #[inline]
    unsafe fn store(self, address: usize) {
        // SAFETY: by the caller.
        unsafe { raw::store_reference(address, self.as_ref().map_or(Ref::NULL, Obj::raw)) }
    }
}

impl Value {
    /// # Safety
    /// As for [`Stored::load`].
    pub unsafe fn load(kind: Kind, address: usize) -> Self {
        // SAFETY: by the caller.
        unsafe {
            match kind {
                Kind::Boolean => bool::load(address).into(),
                Kind::Byte => i8::load(address).into(),
                Kind::Char => u16::load(address).into(),
                Kind::Short => i16::load(address).into(),
                Kind::Int => i32::load(address).into(),
                Kind::Long => i64::load(address).into(),
                Kind::Float => f32::load(address).into(),
                Kind::Double => f64::load(address).into(),
                Kind::Reference => Option::<Obj>::load(address).into(),
                Kind::Void => Self::Void,
            }
        }
    }

    /// # Safety
    /// As for [`Stored::store`].
    pub unsafe fn store(self, kind: Kind, address: usize) {
        assert!(self.fits(kind), "a value of another kind was stored as {kind:?}");
        let bits = self.bits();
        // SAFETY: by the caller.
        unsafe {
            match kind {
                Kind::Boolean => (bits as u8 & 1).store(address),
                Kind::Byte => (bits as u8).store(address),
                Kind::Char | Kind::Short => (bits as u16).store(address),
                Kind::Int | Kind::Float => (bits as i32).store(address),
                Kind::Long | Kind::Double => (bits as i64).store(address),
                Kind::Reference => self.object().store(address),
                Kind::Void => {}
            }
        }
    }
}

/// A static field's holder is its class's mirror.
impl Field {
    #[inline]
    fn address_in(&self, holder: &Obj) -> usize {
        let holds =
            if self.is_static() { holder.raw() == self.class.mirror } else { holder.is_instance_of(self.class) };
        assert!(holds, "a {} has no field {self}", holder.class());
        holder.raw().address() + self.offset as usize
    }

    #[inline]
    pub fn get<T: Stored>(&self, holder: &Obj) -> T {
        assert!(T::fits(self.kind), "wrong type for {self}");
        // SAFETY: holder and type are checked.
        unsafe { T::load(self.address_in(holder)) }
    }

    #[inline]
    pub fn set<T: Stored>(&self, holder: &Obj, value: T) {
        assert!(T::fits(self.kind), "wrong type for {self}");
        // SAFETY: holder and type are checked.
        unsafe { value.store(self.address_in(holder)) }
        self.order_store();
    }

    pub fn get_value(&self, holder: &Obj) -> Value {
        // SAFETY: the holder is checked.
        unsafe { Value::load(self.kind, self.address_in(holder)) }
    }

    pub fn set_value(&self, holder: &Obj, value: Value) {
        // SAFETY: the holder is checked.
        unsafe { value.store(self.kind, self.address_in(holder)) }
        self.order_store();
    }

    #[inline]
    fn order_store(&self) {
        if self.is_volatile() {
            std::sync::atomic::fence(Ordering::SeqCst);
        }
    }
}

/// Arrays. A wrong type or index is a fault of the caller and panics; the class of a stored object is not checked.
impl Obj {
    #[inline]
    pub fn length(&self) -> usize {
        assert!(self.class().is_array(), "{} is not an array", self.class());
        // SAFETY: it is a rooted array.
        unsafe { raw::length_of(self.raw()) as usize }
    }

    #[inline]
    fn element_kind(&self) -> Kind {
        self.class().component.map_or(Kind::Void, |component| component.kind)
    }

    #[inline]
    fn element_address(&self, index: usize) -> usize {
        assert!(index < self.length(), "index {index} is out of bounds");
        raw::element_address(self.raw(), index, self.element_kind().bytes())
    }

    #[inline]
    pub fn element<T: Stored>(&self, index: usize) -> T {
        assert!(T::fits(self.element_kind()), "wrong element type for {}", self.class());
        // SAFETY: type and index are checked.
        unsafe { T::load(self.element_address(index)) }
    }

    #[inline]
    pub fn set_element<T: Stored>(&self, index: usize, value: T) {
        assert!(T::fits(self.element_kind()), "wrong element type for {}", self.class());
        // SAFETY: type and index are checked.
        unsafe { value.store(self.element_address(index)) }
    }

    pub fn element_value(&self, index: usize) -> Value {
        // SAFETY: the index is checked.
        unsafe { Value::load(self.element_kind(), self.element_address(index)) }
    }

    pub fn set_element_value(&self, index: usize, value: Value) {
        // SAFETY: the index is checked.
        unsafe { value.store(self.element_kind(), self.element_address(index)) }
    }

    /// The elements of an array of objects.
    pub fn objects(&self) -> impl Iterator<Item = Option<Obj>> {
        (0..self.length()).map(|index| self.element(index))
    }

    /// Lends out the elements of a primitive array. `Send` keeps threads and handles, and so safepoints, out of `work`.
    #[inline]
    pub fn with_elements<T: Primitive, R>(&self, work: impl FnOnce(&mut [T]) -> R + Send) -> R {
        assert!(T::fits(self.element_kind()), "wrong element type for {}", self.class());
        let start = raw::element_address(self.raw(), 0, T::BYTES) as *mut T;
        // SAFETY: the type is checked, and the array cannot move during `work`.
        work(unsafe { std::slice::from_raw_parts_mut(start, self.length()) })
    }

    pub fn to_vec<T: Primitive>(&self) -> Vec<T> {
        self.with_elements(|elements: &mut [T]| elements.to_vec())
    }
}
