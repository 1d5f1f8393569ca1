//! A bounds-checked cursor over big-endian data.

use crate::PoolIndex;

/// Every read gives `Truncated` rather than passing the end.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

#[derive(Debug)]
pub(crate) struct Truncated;

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Truncated> {
        self.0.split_off(..count).ok_or(Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Truncated> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Truncated)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Truncated> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn i16(&mut self) -> Result<i16, Truncated> {
        self.array().map(i16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32, Truncated> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline]
    pub fn index(&mut self) -> Result<PoolIndex, Truncated> {
        self.u16().map(PoolIndex)
    }

    /// Bytes preceded by their 16-bit length.
    #[inline]
    pub fn text(&mut self) -> Result<&'a [u8], Truncated> {
        let length = self.u16()?;
        self.take(length.into())
    }

    /// An attribute's name and body.
    #[inline]
    pub fn attribute(&mut self) -> Result<(PoolIndex, &'a [u8]), Truncated> {
        let name = self.index()?;
        let length = self.u32()?;
        Ok((name, self.take(length as usize)?))
    }

    /// Items preceded by their 16-bit count. Never reserves more than the remaining input could fill.
    #[inline]
    pub fn list<T, E: From<Truncated>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, E>,
    ) -> Result<Vec<T>, E> {
        let count = usize::from(self.u16()?);
        let mut items = Vec::with_capacity(count.min(self.0.len() / 2));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

/// The rows of a table whose rows are `N` 16-bit numbers.
pub(crate) fn rows<const N: usize>(table: &[u8]) -> impl Iterator<Item = [u16; N]> {
    table.chunks_exact(2 * N).map(|row| std::array::from_fn(|i| u16::from_be_bytes([row[2 * i], row[2 * i + 1]])))
}
