//! Text in the class-file format's modified UTF-8.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use crate::Bytes;

/// Immutable modified-UTF-8 text. One taken from a class file shares that file's buffer.
#[derive(Clone)]
pub struct Name(pub(crate) Bytes);

impl Name {
    pub fn from_utf16(units: &[u16]) -> Name {
        Name(encode(units.iter().copied()).into())
    }

    pub fn to_utf16(&self) -> Vec<u16> {
        utf16(self).collect()
    }

    /// A copy that does not keep a class file alive, for tables that outlive the class.
    pub fn detached(&self) -> Name {
        Name::from(&self[..])
    }
}

fn encode(units: impl Iterator<Item = u16>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(units.size_hint().0);
    for unit in units {
        let tail = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3f;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
}

/// The first code unit of `bytes` and its width, if it is well formed.
#[inline]
fn first_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let low = |byte: u8| u16::from(byte & 0x3f);
    match *bytes {
        [a @ 1..0x80, ..] => Some((a.into(), 1)),
        [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => Some((low(a) << 6 | low(b), 2)),
        [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => Some((low(a) << 12 | low(b) << 6 | low(c), 3)),
        _ => None,
    }
}

/// A malformed byte stands for itself, as it does in HotSpot.
fn utf16(mut bytes: &[u8]) -> impl Iterator<Item = u16> {
    std::iter::from_fn(move || {
        let (unit, width) = first_unit(bytes).unwrap_or(((*bytes.first()?).into(), 1));
        bytes = &bytes[width..];
        Some(unit)
    })
}

pub(crate) fn is_well_formed(mut bytes: &[u8], allow_overlong: bool) -> bool {
    // With no early exit, this is vectorized.
    if bytes.iter().fold(true, |is_plain, byte| is_plain & (1..0x80).contains(byte)) {
        return true;
    }
    while let Some((unit, width)) = first_unit(bytes) {
        let overlong = matches!((unit, width), (1..0x80, 2) | (0..0x800, 3));
        if overlong && !allow_overlong {
            return false;
        }
        bytes = &bytes[width..];
    }
    bytes.is_empty()
}

/// Modified UTF-8 as Rust text; a lone surrogate becomes the replacement character.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => String::from_utf16_lossy(&utf16(bytes).collect::<Vec<_>>()).into(),
    }
}

/// Whether `text` has the same bytes in both encodings.
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte != 0 && byte < 0xf0)
}

impl Deref for Name {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Name {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl AsRef<[u8]> for Name {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Name) -> bool {
        **self == **other
    }
}

impl Eq for Name {}

impl Ord for Name {
    fn cmp(&self, other: &Name) -> std::cmp::Ordering {
        (**self).cmp(other)
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Name) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl PartialEq<str> for Name {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        // Modified UTF-8 is never the shorter of the two, and is as long only where they agree.
        match self.len().cmp(&other.len()) {
            std::cmp::Ordering::Less => false,
            std::cmp::Ordering::Equal => **self == *other.as_bytes(),
            std::cmp::Ordering::Greater => !is_plain(other) && utf16(self).eq(other.encode_utf16()),
        }
    }
}

impl PartialEq<&str> for Name {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        *self == **other
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Name {
        if is_plain(text) { text.as_bytes().into() } else { encode(text.encode_utf16()).into() }
    }
}

impl From<&[u8]> for Name {
    fn from(bytes: &[u8]) -> Name {
        bytes.to_vec().into()
    }
}

impl From<Vec<u8>> for Name {
    fn from(bytes: Vec<u8>) -> Name {
        Name(bytes.into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&text(self))
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&text(self), out)
    }
}
