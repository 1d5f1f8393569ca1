//! A session with no tie to a class loader, and how its parts are laid out in a file. Numbers are big-endian.

use std::io::{self, Read, Write};

/// Times are in milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Head {
    pub created: i64,
    pub last_accessed: i64,
    pub idle_since: i64,
    /// Zero or less for a session that never expires.
    pub max_inactive_seconds: i32,
    /// No client has come back to it yet.
    pub is_new: bool,
}

/// What `serval.session.Passivation` has serialized, under its keys.
pub type Values = Vec<(String, Vec<u8>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub head: Head,
    pub values: Values,
}

impl Head {
    pub fn deadline(&self) -> i64 {
        match self.max_inactive_seconds {
            ..=0 => i64::MAX,
            seconds => self.idle_since.saturating_add(i64::from(seconds) * 1000),
        }
    }
}

/// For each value a 1, then the key and the bytes, each after its length in four bytes. A 0 ends the list.
pub fn write_values(values: &Values, out: &mut impl Write) -> io::Result<()> {
    for (key, bytes) in values {
        out.write_all(&[1])?;
        for field in [key.as_bytes(), bytes] {
            let length = u32::try_from(field.len()).map_err(|_| io::Error::other("an attribute takes over 4 GB"))?;
            out.write_all(&length.to_be_bytes())?;
            out.write_all(field)?;
        }
    }
    out.write_all(&[0])
}

pub fn read_values(source: &mut impl Read) -> io::Result<Values> {
    let mut values = Vec::new();
    while read_flag(source)? {
        let (mut key, mut bytes) = (Vec::new(), Vec::new());
        copy_field(source, &mut key)?;
        copy_field(source, &mut bytes)?;
        values.push((String::from_utf8_lossy(&key).into_owned(), bytes));
    }
    Ok(values)
}

/// Passes over a list of values, and returns its length.
pub fn skip_values(source: &mut impl Read) -> io::Result<u64> {
    let mut length = 1;
    while read_flag(source)? {
        length += 1 + copy_field(source, &mut io::sink())? + copy_field(source, &mut io::sink())?;
    }
    Ok(length)
}

/// Returns how many bytes it has read.
fn copy_field(source: &mut impl Read, target: &mut impl Write) -> io::Result<u64> {
    let length = u64::from(u32::from_be_bytes(read_array(source)?));
    if io::copy(&mut source.take(length), target)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(4 + length)
}

pub fn read_flag(source: &mut impl Read) -> io::Result<bool> {
    match read_array(source)? {
        [0] => Ok(false),
        [1] => Ok(true),
        _ => Err(io::Error::other("the file is damaged")),
    }
}

pub fn read_array<const LENGTH: usize>(source: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    source.read_exact(&mut bytes)?;
    Ok(bytes)
}
