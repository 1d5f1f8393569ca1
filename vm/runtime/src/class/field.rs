//! A field of a loaded class.

use std::fmt;

use serval_classfile::{FieldInfo, annotation_types};

use crate::{Class, Kind, flags};

/// Its name, descriptor and flags are those of the [`FieldInfo`] that it derefs to.
pub struct Field {
    pub class: &'static Class,
    pub(super) info: &'static FieldInfo,
    /// From the start of an instance or, for a static field, of the mirror.
    pub offset: u32,
    pub kind: Kind,
    /// Added by the VM, and hidden from reflection.
    pub is_injected: bool,
}

impl Field {
    /// # Safety
    /// `address` must come from [`Field::address`] of a field whose class is still loaded.
    pub unsafe fn at(address: u32) -> &'static Field {
        // SAFETY: by the caller.
        unsafe { &*(address as usize as *const Field) }
    }

    pub fn address(&self) -> u32 {
        std::ptr::from_ref(self) as usize as u32
    }

    /// Where a static field's value is. It never moves.
    pub fn static_address(&self) -> u32 {
        self.class.mirror.address() as u32 + self.offset
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags & flags::STATIC != 0
    }

    pub fn is_final(&self) -> bool {
        self.flags & flags::FINAL != 0
    }

    #[inline]
    pub fn is_volatile(&self) -> bool {
        self.flags & flags::VOLATILE != 0
    }

    /// Whether even reflection refuses to change it.
    pub fn is_trusted_final(&self) -> bool {
        self.is_final() && (self.is_static() || self.class.is_hidden || self.class.is_record())
    }

    /// Whether the JDK promises that it, and the elements of an array in it, never change once they are not zero.
    pub fn is_stable(&self) -> bool {
        let is_marked = |annotations: &[u8]| {
            annotation_types(&self.class.class_file().pool, annotations)
                .any(|annotation| annotation == "Ljdk/internal/vm/annotation/Stable;")
        };
        self.class.loader.is_privileged && self.attributes().annotations().is_some_and(is_marked)
    }
}

impl std::ops::Deref for Field {
    type Target = FieldInfo;

    #[inline]
    fn deref(&self) -> &FieldInfo {
        self.info
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.class, self.name)
    }
}
