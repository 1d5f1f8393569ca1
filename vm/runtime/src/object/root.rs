//! References that class metadata holds.

use super::Stored;
use crate::Obj;

/// A reference slot in a [`Storage`](crate::class::Storage). It keeps its object alive only while that storage is
/// reachable, and its address never changes, so code can load from it directly.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Root(pub(crate) u32);

impl Root {
    pub fn address(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn get(self) -> Option<Obj> {
        // SAFETY: the address is that of a declared slot.
        unsafe { Stored::load(self.0 as usize) }
    }

    pub fn set(self, object: Option<Obj>) {
        // SAFETY: the address is that of a declared slot.
        unsafe { object.store(self.0 as usize) }
    }
}
