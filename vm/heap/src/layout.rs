//! References, object headers and the map of the address space.
//!
//! ```text
//! 256 MB  card table
//! 512 MB  arenas (to 1.5 GB)
//!   2 GB  the mark bitmap and the compactor's table (to 2.75 GB)
//!   4 GB  old objects, growing up ... large objects, growing down
//!  29 GB  eden
//!  31 GB  two survivor spaces (to 32 GB)
//! ```
//!
//! All that a minor collection may free lies above all that it may not, so one comparison filters a reference.

use std::fmt;

/// A compressed reference: an object's address divided by eight.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Ref(pub u32);

impl Ref {
    pub const NULL: Ref = Ref(0);

    #[inline]
    pub const fn from_address(address: usize) -> Ref {
        Ref((address >> REF_SHIFT) as u32)
    }

    #[inline]
    pub const fn address(self) -> usize {
        (self.0 as usize) << REF_SHIFT
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn is_young(self) -> bool {
        self.0 >= Ref::from_address(EDEN_START).0
    }

    /// Whether a non-null reference points into an arena.
    #[inline]
    pub(crate) const fn is_anchored(self) -> bool {
        self.0 < Ref::from_address(OLD_START).0
    }
}

impl fmt::Debug for Ref {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Ref({:#x})", self.address())
    }
}

pub const REF_SHIFT: u32 = 3;
pub const OBJECT_ALIGNMENT: usize = 1 << REF_SHIFT;
pub(crate) const SLOT_BYTES: usize = 4;

/// Offset of the `u32` address of the object's shape.
pub const SHAPE_OFFSET: usize = 0;
/// Offset of the `u32` mark: lock bits, age and identity hash.
pub const MARK_OFFSET: usize = 4;
/// Offset of an array's `i32` length.
pub const LENGTH_OFFSET: usize = 8;
pub const HEADER_BYTES: usize = 8;

pub const LOCKED: u32 = 1;
pub const PARKED: u32 = 2;
pub(crate) const AGE_SHIFT: u32 = 2;
pub(crate) const MAX_AGE: u8 = 15;
pub const HASH_SHIFT: u32 = 6;

/// Offset of an array's first element. As on HotSpot, it is the same for all arrays and suits a `long`: libraries read and
/// update whole words in arrays of bytes.
pub const ARRAY_BASE: usize = 16;

pub(crate) const KB: usize = 1 << 10;
pub(crate) const MB: usize = 1 << 20;
pub(crate) const GB: usize = 1 << 30;
pub(crate) const PAGE_BYTES: usize = 4 * KB;

/// The card of an address is the byte at `CARD_TABLE + (address >> CARD_SHIFT)`.
pub const CARD_TABLE: usize = 256 * MB;
pub const CARD_SHIFT: u32 = 9;
pub const DIRTY: u8 = 1;
pub(crate) const CARD_BYTES: usize = 1 << CARD_SHIFT;

pub const ARENA_START: usize = 512 * MB;
pub const ARENA_END: usize = ARENA_START + GB;
pub(crate) const BITMAP_START: usize = 2 * GB;
pub(crate) const DESTINATIONS_START: usize = BITMAP_START + 512 * MB;
pub(crate) const OLD_START: usize = 4 * GB;
pub(crate) const EDEN_START: usize = 29 * GB;
pub(crate) const SURVIVOR_STARTS: [usize; 2] = [31 * GB, 31 * GB + 512 * MB];
pub(crate) const ADDRESS_END: usize = 32 * GB;

/// The largest heap that 32-bit references can address.
pub const MAX_HEAP_BYTES: usize = 24 * GB;
/// Objects of this size or more skip the nursery and never move.
pub const LARGE_OBJECT_BYTES: usize = 256 * KB;
