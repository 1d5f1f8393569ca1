//! Shared ranges of one immutable buffer.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

/// A range of a shared buffer, usually a whole class file. Cloning copies no bytes, and keeps the whole buffer alive.
#[derive(Clone)]
pub struct Bytes {
    buffer: Arc<Cow<'static, [u8]>>,
    start: u32,
    end: u32,
}

impl Bytes {
    /// The part of `self` in `range`, which must lie within it.
    #[inline]
    pub(crate) fn slice(&self, range: Range<usize>) -> Bytes {
        debug_assert!(range.start <= range.end && range.end <= self.len());
        Bytes {
            buffer: self.buffer.clone(),
            start: self.start + range.start as u32,
            end: self.start + range.end as u32,
        }
    }

    /// Turns a slice that was borrowed from `self` into a shared range.
    #[inline]
    pub(crate) fn share(&self, part: &[u8]) -> Bytes {
        let start = part.as_ptr().addr() - self.as_ptr().addr();
        self.slice(start..start + part.len())
    }

    /// What follows this range in its buffer.
    pub(crate) fn following(&self) -> &[u8] {
        &self.buffer[self.end as usize..]
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer[self.start as usize..self.end as usize]
    }
}

/// Takes the buffer without copying it. Only the first 4 GB are visible.
impl From<Cow<'static, [u8]>> for Bytes {
    fn from(buffer: Cow<'static, [u8]>) -> Bytes {
        let end = u32::try_from(buffer.len()).unwrap_or(u32::MAX);
        Bytes { buffer: Arc::new(buffer), start: 0, end }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(buffer: Vec<u8>) -> Bytes {
        Cow::<[u8]>::Owned(buffer).into()
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "<{} bytes>", self.len())
    }
}
