//! What the collector knows of a class: the size of its objects and where they hold references.

use std::ops::Range;

use crate::layout::{ARRAY_BASE, HEADER_BYTES, LENGTH_OFFSET, OBJECT_ALIGNMENT, Ref, SHAPE_OFFSET, SLOT_BYTES};
use crate::memory::load;

/// The layout of a class's objects. It must lie in arena memory, and be dropped in place before its arena.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Shape {
    /// An instance's size, or the offset of an array's elements.
    bytes: u32,
    form: Form,
    element_shift: u8,
    /// Bit `n` is set when the slot at offset `4 * n` holds a strong reference.
    near_slots: u64,
    rare: Option<Box<Rare>>,
}

/// How a `java.lang.ref.Reference` holds its referent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// The `i64` at `timestamp_offset` is the soft clock at the last use.
    Soft {
        timestamp_offset: u32,
    },
    Weak,
    /// Holds its referent strongly once the reference at `next_offset` is not null.
    Final {
        next_offset: u32,
    },
    Phantom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
enum Form {
    Instance,
    PrimitiveArray,
    ReferenceArray,
}

/// What few classes have, kept out of the way of the rest.
#[derive(Clone, Debug)]
struct Rare {
    far_offsets: Box<[u32]>,
    referent: Option<(u32, Strength)>,
}

const NEAR_BYTES: u32 = u64::BITS * SLOT_BYTES as u32;

impl Shape {
    /// `bytes` includes the header, and is rounded up to the object alignment.
    pub fn instance(bytes: u32, reference_offsets: &[u32]) -> Shape {
        Shape::with_fields(bytes, reference_offsets, None)
    }

    /// A subclass of `java.lang.ref.Reference`.
    pub fn reference(bytes: u32, other_reference_offsets: &[u32], referent_offset: u32, strength: Strength) -> Shape {
        Shape::with_fields(bytes, other_reference_offsets, Some((referent_offset, strength)))
    }

    pub fn primitive_array(element_bytes: usize) -> Shape {
        Shape::array(Form::PrimitiveArray, element_bytes)
    }

    pub fn reference_array() -> Shape {
        Shape::array(Form::ReferenceArray, SLOT_BYTES)
    }

    fn with_fields(bytes: u32, offsets: &[u32], referent: Option<(u32, Strength)>) -> Shape {
        let bytes = bytes.max(HEADER_BYTES as u32).next_multiple_of(OBJECT_ALIGNMENT as u32);
        let mut near_slots = 0;
        let mut far_offsets = Vec::new();
        for &offset in offsets {
            assert!(
                (HEADER_BYTES as u32..bytes).contains(&offset)
                    && offset.is_multiple_of(SLOT_BYTES as u32)
                    && referent.is_none_or(|(referent_offset, _)| referent_offset != offset),
                "an object of {bytes} bytes cannot hold a strong reference at offset {offset}"
            );
            if offset < NEAR_BYTES {
                near_slots |= 1 << (offset / SLOT_BYTES as u32);
            } else {
                far_offsets.push(offset);
            }
        }
        let rare = (referent.is_some() || !far_offsets.is_empty())
            .then(|| Box::new(Rare { far_offsets: far_offsets.into(), referent }));
        Shape { bytes, form: Form::Instance, element_shift: 0, near_slots, rare }
    }

    fn array(form: Form, element_bytes: usize) -> Shape {
        assert!(matches!(element_bytes, 1 | 2 | 4 | 8), "no array has elements of {element_bytes} bytes");
        let element_shift = element_bytes.ilog2() as u8;
        Shape { bytes: ARRAY_BASE as u32, form, element_shift, near_slots: 0, rare: None }
    }

    #[inline]
    pub fn instance_bytes(&self) -> usize {
        self.bytes as usize
    }

    #[inline]
    pub fn array_bytes(&self, length: usize) -> usize {
        (self.bytes as usize + (length << self.element_shift) + OBJECT_ALIGNMENT - 1) & !(OBJECT_ALIGNMENT - 1)
    }

    /// The third argument of [`Heap::allocate`](crate::Heap::allocate).
    #[inline]
    pub fn may_hold_references(&self) -> bool {
        self.near_slots != 0 || self.form == Form::ReferenceArray || self.rare.is_some()
    }
}

/// The bytes that an object takes, header and padding included.
///
/// # Safety
/// `object` is a live object, and no collection runs.
#[inline]
pub unsafe fn size_of(object: Ref) -> usize {
    // SAFETY: the caller's promise.
    unsafe { Object::at(object.address()).bytes() }
}

/// Visits the address of each reference in an object that is not anchored, except a referent.
///
/// # Safety
/// As for [`size_of`].
pub unsafe fn visit_slots(object: Ref, visit: impl FnMut(usize)) {
    // SAFETY: the caller's promise.
    unsafe { Object::at(object.address()) }.strong_slots(visit);
}

/// An object with its shape. Holding one is the proof that its fields can be read.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    address: usize,
    shape: &'a Shape,
}

/// The slot in which a reference object holds its referent.
#[derive(Clone, Copy)]
pub(crate) struct Referent {
    pub holder: usize,
    pub slot: usize,
    pub strength: Strength,
}

impl Object<'_> {
    /// # Safety
    /// An object with an intact header is at `address`, and stays there while the result is used.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Self {
        // SAFETY: an intact header holds the address of a shape, which outlives its objects.
        let shape = unsafe { &*(load::<u32>(address + SHAPE_OFFSET) as usize as *const Shape) };
        Object { address, shape }
    }

    /// # Safety
    /// A copy of this object is at `address`, and stays there while the result is used.
    #[inline(always)]
    pub unsafe fn copy_at(self, address: usize) -> Self {
        Object { address, shape: self.shape }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.address
    }

    #[inline(always)]
    pub fn shape_address(self) -> usize {
        std::ptr::from_ref(self.shape) as usize
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        match self.shape.form {
            Form::Instance => self.shape.instance_bytes(),
            _ => self.shape.array_bytes(self.length()),
        }
    }

    #[inline(always)]
    fn length(self) -> usize {
        // SAFETY: asked of arrays only, which have a length.
        unsafe { load::<u32>(self.address + LENGTH_OFFSET) as usize }
    }

    /// The addresses of a reference array's elements.
    #[inline(always)]
    pub fn elements(self) -> Option<Range<usize>> {
        let start = self.address + ARRAY_BASE;
        (self.shape.form == Form::ReferenceArray).then(|| start..start + self.length() * SLOT_BYTES)
    }

    #[inline(always)]
    pub fn referent(self) -> Option<Referent> {
        let (offset, strength) = self.shape.rare.as_ref()?.referent?;
        Some(Referent { holder: self.address, slot: self.address + offset as usize, strength })
    }

    /// Visits the address of each reference but the referent, roughly last first: a stack then yields them in order.
    #[inline(always)]
    pub fn strong_slots(self, mut visit: impl FnMut(usize)) {
        let mut near = self.shape.near_slots;
        while near != 0 {
            let index = near.ilog2();
            near ^= 1 << index;
            visit(self.address + index as usize * SLOT_BYTES);
        }
        if let Some(elements) = self.elements() {
            slots(elements).rev().for_each(visit);
        } else if let Some(rare) = &self.shape.rare {
            rare.far_offsets.iter().for_each(|&offset| visit(self.address + offset as usize));
        }
    }

    /// Visits the address of each reference, the referent included.
    #[inline(always)]
    pub fn all_slots(self, mut visit: impl FnMut(usize)) {
        self.strong_slots(&mut visit);
        if let Some(referent) = self.referent() {
            visit(referent.slot);
        }
    }

    /// As `all_slots`, for the part of the object that lies in `range`.
    #[inline(always)]
    pub fn slots_within(self, range: &Range<usize>, mut visit: impl FnMut(usize)) {
        match self.elements() {
            Some(elements) => slots(elements.start.max(range.start)..elements.end.min(range.end)).for_each(visit),
            None => self.all_slots(|slot| {
                if range.contains(&slot) {
                    visit(slot);
                }
            }),
        }
    }
}

/// The addresses of the consecutive slots that fill `range`.
#[inline(always)]
pub(crate) fn slots(range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
    (0..range.len() / SLOT_BYTES).map(move |index| range.start + index * SLOT_BYTES)
}
