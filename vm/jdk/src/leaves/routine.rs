//! Turns a typed function into a [`Leaf`](serval_runtime::native::Leaf), and gives it checked views of the heap.
//!
//! No safepoint comes during a leaf, so its arguments stay in place. The table that names a routine also gives the
//! method's descriptor, and the routine's parameter types must match it. No view may outlive the call.

use std::marker::PhantomData;

use serval_runtime::native::LEAF_DECLINED;
use serval_runtime::object::{Primitive, raw};
use serval_runtime::{Class, Kind, KnownField, Obj, Ref, Stored, Thread};

macro_rules! leaf {
    ($function:expr) => {{
        unsafe extern "C" fn entry(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64) -> u64 {
            let function = $function;
            // SAFETY: the runtime passes the arguments of the method that this routine is listed for.
            unsafe { $crate::leaves::routine::Routine::run(function, [a, b, c, d, e, f, g, h]) }
        }
        entry as serval_runtime::native::Leaf
    }};
}
pub(super) use leaf;

pub trait Routine<Parameters> {
    /// # Safety
    /// `words` must be live Java values of the parameters' types.
    unsafe fn run(self, words: [u64; 8]) -> u64;
}

macro_rules! routines {
    ($(($($parameter:ident $index:literal)*))*) => {$(
        impl<Function, Value, $($parameter: Parameter),*> Routine<($($parameter,)*)> for Function
        where
            Function: FnOnce($($parameter),*) -> Option<Value>,
            Value: Output,
        {
            #[inline(always)]
            unsafe fn run(self, words: [u64; 8]) -> u64 {
                // SAFETY: by the caller.
                let run = || unsafe { self($($parameter::from_word(words[$index])?),*) };
                run().map_or(LEAF_DECLINED, Output::word)
            }
        }
    )*};
}

routines! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

pub trait Parameter: Sized {
    /// `None` declines the call.
    ///
    /// # Safety
    /// `word` must be a live Java value of this type.
    unsafe fn from_word(word: u64) -> Option<Self>;
}

pub trait Output {
    fn word(self) -> u64;
}

macro_rules! parameters {
    ($($type:ty => |$word:ident| $value:expr;)*) => {$(
        impl Parameter for $type {
            #[inline(always)]
            unsafe fn from_word($word: u64) -> Option<Self> {
                $value
            }
        }
    )*};
}

parameters! {
    bool => |word| Some(word as u8 != 0);
    u8 => |word| Some(word as u8);
    u16 => |word| Some(word as u16);
    i32 => |word| Some(word as i32);
    i64 => |word| Some(word as i64);
    f32 => |word| Some(f32::from_bits(word as u32));
    f64 => |word| Some(f64::from_bits(word));
    // An `int` offset or count, which declines when it is negative.
    usize => |word| usize::try_from(word as i32).ok();
    Object => |word| (word as u32 != 0).then_some(Object(Ref(word as u32)));
}

impl<T: Parameter> Parameter for Option<T> {
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Option<Self> {
        // SAFETY: by the caller.
        Some(unsafe { T::from_word(word) })
    }
}

macro_rules! outputs {
    ($($type:ty => |$value:ident| $word:expr;)*) => {$(
        impl Output for $type {
            #[inline(always)]
            fn word(self) -> u64 {
                let $value = self;
                $word
            }
        }
    )*};
}

outputs! {
    () => |_value| 0;
    bool => |value| value.into();
    i32 => |value| (value as u32).into();
    i64 => |value| value as u64;
    usize => |value| value as u64;
    f32 => |value| value.to_bits().into();
    f64 => |value| value.to_bits();
}

/// An object that is not null.
#[derive(Clone, Copy)]
pub struct Object(Ref);

impl Object {
    #[inline]
    pub fn address(self) -> usize {
        self.0.address()
    }

    #[inline]
    pub fn class(self) -> &'static Class {
        // SAFETY: it is live during the leaf.
        unsafe { raw::class_of(self.0) }
    }

    fn field_address<T: Stored>(self, known: &KnownField<T>) -> Option<usize> {
        let field = known.field();
        (T::fits(field.kind) && self.class().is_subtype_of(field.class)).then(|| self.address() + known.offset())
    }

    /// `None` if the field is null, or this object has no such field.
    pub fn object(self, field: &KnownField<Option<Obj>>) -> Option<Object> {
        // SAFETY: the object has this reference field.
        unsafe { Object::from_word(raw::load_reference(self.field_address(field)?).0.into()) }
    }

    pub fn array<T: Primitive>(self, field: &KnownField<Option<Obj>>) -> Option<Array<T>> {
        let array = self.object(field)?;
        T::fits(array.class().component?.kind).then_some(Array(array, PhantomData))
    }

    pub fn int<'a>(self, field: &KnownField<i32>) -> Option<&'a mut i32> {
        // SAFETY: the object has this field.
        Some(unsafe { &mut *(self.field_address(field)? as *mut i32) })
    }
}

/// An array that is not null, seen as `T`s that each take `PACKED` of its elements.
#[derive(Clone, Copy)]
pub struct Array<T, const PACKED: usize = 1>(Object, PhantomData<T>);

pub type Bytes = Array<u8>;
pub type Chars = Array<u16>;
/// The `byte[]` of a string with two bytes for each character.
pub type Utf16 = Array<u16, 2>;

impl<T, const PACKED: usize> Parameter for Array<T, PACKED> {
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Option<Self> {
        // SAFETY: by the caller.
        unsafe { Object::from_word(word) }.map(|object| Self(object, PhantomData))
    }
}

impl<T, const PACKED: usize> Output for Array<T, PACKED> {
    fn word(self) -> u64 {
        self.0.0.0.into()
    }
}

impl<T: Primitive, const PACKED: usize> Array<T, PACKED> {
    /// A zeroed array of `kind`, if the thread's buffer has room for it.
    pub fn allocate(kind: Kind, length: usize) -> Option<Self> {
        assert_eq!(kind.bytes() * PACKED, T::BYTES);
        let array = Thread::current().try_new_array(kind, i32::try_from(length * PACKED).ok()?)?;
        Some(Self(Object(array), PhantomData))
    }

    #[inline(always)]
    pub fn is<U, const OTHER: usize>(self, other: Array<U, OTHER>) -> bool {
        self.0.0 == other.0.0
    }

    #[inline(always)]
    fn elements(self) -> *mut [T] {
        // SAFETY: it is a live array.
        let length = unsafe { raw::length_of(self.0.0) } as u32 as usize / PACKED;
        std::ptr::slice_from_raw_parts_mut(raw::element_address(self.0.0, 0, T::BYTES / PACKED) as *mut T, length)
    }

    #[inline(always)]
    pub fn all<'a>(self) -> &'a [T] {
        // SAFETY: the elements stay in place during the leaf.
        unsafe { &*self.elements() }
    }

    /// No other view of this array may be in use meanwhile.
    #[inline(always)]
    pub fn all_mut<'a>(self) -> &'a mut [T] {
        // SAFETY: as in `all`.
        unsafe { &mut *self.elements() }
    }

    #[inline(always)]
    pub fn part<'a>(self, offset: usize, count: usize) -> Option<&'a [T]> {
        self.all().get(offset..offset + count)
    }

    /// A part to write to while `source` is read; `None` if they are one array.
    #[inline(always)]
    pub fn target<'a, U, const OTHER: usize>(
        self,
        offset: usize,
        count: usize,
        source: Array<U, OTHER>,
    ) -> Option<&'a mut [T]> {
        if self.is(source) { None } else { self.all_mut().get_mut(offset..offset + count) }
    }
}

/// # Safety
/// The bytes must be readable during the leaf. The JDK vouches for that wherever it passes a bare address.
#[inline(always)]
pub unsafe fn memory<'a>(address: usize, bytes: usize) -> &'a [u8] {
    // SAFETY: by the caller.
    if bytes == 0 { &[] } else { unsafe { std::slice::from_raw_parts(address as *const u8, bytes) } }
}

#[inline(always)]
pub fn bytes_of<T: Primitive>(elements: &[T]) -> &[u8] {
    // SAFETY: a primitive has no padding.
    unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}
