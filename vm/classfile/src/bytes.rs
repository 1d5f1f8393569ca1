//! Shared ranges of one immutable buffer.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::pool::Offsets;

/// The memory of a class file, wherever it lies: allocated, or part of a mapped file.
pub type Content = ::bytes::Bytes;

/// A range of a shared buffer, usually a whole class file. Cloning copies no bytes, and keeps the whole buffer alive.
#[derive(Clone)]
pub struct Bytes {
    buffer: Arc<Buffer>,
    start: u32,
    end: u32,
}

/// The offsets are kept here so that any part of a class file can read the constants that it refers to.
struct Buffer {
    content: Content,
    offsets: Offsets,
}

impl Bytes {
    /// Only the first 4 GB are visible.
    pub(crate) fn new(content: Content, offsets: Offsets) -> Bytes {
        let end = u32::try_from(content.len()).unwrap_or(u32::MAX);
        Bytes { buffer: Arc::new(Buffer { content, offsets }), start: 0, end }
    }

    /// Turns a slice that was borrowed from the same buffer into a shared range.
    #[inline]
    pub(crate) fn share(&self, part: &[u8]) -> Bytes {
        let Range { start, end } = self.range_of(part);
        Bytes { buffer: self.buffer.clone(), start, end }
    }

    /// Where a slice that was borrowed from the buffer lies in it.
    #[inline]
    pub(crate) fn range_of(&self, part: &[u8]) -> Range<u32> {
        let start = part.as_ptr().addr() - self.whole().as_ptr().addr();
        debug_assert!(start + part.len() <= self.whole().len());
        start as u32..(start + part.len()) as u32
    }

    #[inline]
    pub(crate) fn whole(&self) -> &[u8] {
        &self.buffer.content
    }

    #[inline]
    pub(crate) fn offsets(&self) -> &Offsets {
        &self.buffer.offsets
    }

    /// What follows this range in its buffer.
    pub(crate) fn following(&self) -> &[u8] {
        &self.whole()[self.end as usize..]
    }

    pub(crate) fn shares_buffer(&self, other: &Bytes) -> bool {
        Arc::ptr_eq(&self.buffer, &other.buffer)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.whole()[self.start as usize..self.end as usize]
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(buffer: Vec<u8>) -> Bytes {
        Bytes::new(buffer.into_boxed_slice().into(), Offsets::default())
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "<{} bytes>", self.len())
    }
}
