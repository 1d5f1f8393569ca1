//! Comparing, searching, hashing and converting the bytes of strings.

use serval_runtime::Kind;
use serval_runtime::native::Leaf;
use serval_runtime::object::Primitive;

use super::routine::{Array, Bytes, Chars, Utf16, bytes_of, leaf};
use super::vectors;

pub fn latin1(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("equals", "([B[B)Z") => leaf!(super::arrays::equals::<u8>),
        ("compareTo", "([B[B)I") => leaf!(|left: Bytes, right: Bytes| compare(left.all(), right.all())),
        ("hashCode", "([B)I") => leaf!(|text: Bytes| Some(vectors::hash(0, text.all()))),
        ("indexOfChar", "([BIII)I") => leaf!(|text: Bytes, wanted: u8, from: usize, end: usize| {
            found(from, memchr::memchr(wanted, text.all().get(from..end)?))
        }),
        ("indexOf", "([BI[BII)I") => leaf!(index_of_latin1),
        ("inflate", "([BI[CII)V") => leaf!(inflate::<1>),
        ("inflate", "([BI[BII)V") => leaf!(inflate::<2>),
        _ => return None,
    })
}

pub fn utf16(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("equals", "([B[B)Z") => leaf!(super::arrays::equals::<u8>),
        ("compareTo", "([B[B)I") => leaf!(|left: Utf16, right: Utf16| compare(left.all(), right.all())),
        ("hashCode", "([B)I") => leaf!(|text: Utf16| Some(vectors::hash(0, text.all()))),
        ("indexOfChar", "([BIII)I") => leaf!(|text: Utf16, wanted: u16, from: usize, end: usize| {
            found(from, vectors::position(text.all().get(from..end)?, |unit| unit == wanted))
        }),
        ("indexOfUnsafe", "([BI[BII)I") => leaf!(index_of_utf16::<u16, 2>),
        ("indexOfLatin1Unsafe", "([BI[BII)I") => leaf!(index_of_utf16::<u8, 1>),
        ("compress", "([CI[BII)I") => leaf!(compress::<1>),
        ("compress", "([BI[BII)I") => leaf!(compress::<2>),
        ("getChars", "([BII[CI)V") => leaf!(|text: Utf16, start: usize, end: usize, target: Chars, at: usize| {
            let units = text.all().get(start..end)?;
            target.target(at, units.len(), text).map(|target| target.copy_from_slice(units))
        }),
        ("toBytes", "([CII)[B") => leaf!(|chars: Chars, start: usize, count: usize| {
            let units = chars.part(start, count)?;
            Utf16::allocate(Kind::Byte, count).inspect(|text| text.all_mut().copy_from_slice(units))
        }),
        _ => return None,
    })
}

pub fn coding(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("hasNegatives", "([BII)Z") => {
            leaf!(|bytes: Bytes, start: usize, count: usize| Some(!bytes.part(start, count)?.is_ascii()))
        }
        ("implEncodeISOArray", "([BI[BII)I") => leaf!(narrow::<2, 0xff>),
        ("implEncodeISOArray", "([CI[BII)I") => leaf!(narrow::<1, 0xff>),
        ("implEncodeAsciiArray", "([CI[BII)I") => leaf!(narrow::<1, 0x7f>),
        _ => return None,
    })
}

#[inline(always)]
fn compare<T: Primitive + Into<i32>>(left: &[T], right: &[T]) -> Option<i32> {
    Some(match vectors::mismatch(bytes_of(left), bytes_of(right)) {
        Some(byte) => (*left.get(byte / T::BYTES)?).into() - (*right.get(byte / T::BYTES)?).into(),
        None => left.len() as i32 - right.len() as i32,
    })
}

#[inline(always)]
fn found(from: usize, position: Option<usize>) -> Option<i32> {
    Some(position.map_or(-1, |position| (from + position) as i32))
}

fn index_of_latin1(text: Bytes, end: usize, wanted: Bytes, length: usize, from: usize) -> Option<i32> {
    let (text, wanted) = (text.all().get(from..end)?, wanted.part(0, length)?);
    let first = *wanted.first()?;
    // A searcher pays for its setup only on longer text.
    if text.len() > 256 {
        return found(from, memchr::memmem::find(text, wanted));
    }
    let matches = |at: &usize| text[*at..].get(..length).is_some_and(|part| vectors::equal(part, wanted));
    found(from, memchr::memchr_iter(first, text).find(matches))
}

fn index_of_utf16<T: Primitive + Into<u16>, const PACKED: usize>(
    text: Utf16,
    end: usize,
    wanted: Array<T, PACKED>,
    length: usize,
    mut from: usize,
) -> Option<i32> {
    let (text, wanted) = (text.part(0, end)?, wanted.part(0, length)?);
    let first: u16 = (*wanted.first()?).into();
    let starts = &text[..(end + 1).saturating_sub(length)];
    while let Some(skipped) = vectors::position(starts.get(from..).unwrap_or_default(), |unit| unit == first) {
        from += skipped;
        if text[from..].iter().zip(wanted).all(|(unit, wanted)| *unit == (*wanted).into()) {
            return Some(from as i32);
        }
        from += 1;
    }
    Some(-1)
}

fn inflate<const PACKED: usize>(
    source: Bytes,
    from: usize,
    target: Array<u16, PACKED>,
    to: usize,
    count: usize,
) -> Option<()> {
    let (bytes, units) = (source.part(from, count)?, target.target(to, count, source)?);
    units.iter_mut().zip(bytes).for_each(|(unit, byte)| *unit = (*byte).into());
    Some(())
}

/// Copies characters as bytes up to the first above `LIMIT`, and gives how many.
#[inline(always)]
fn narrow<const PACKED: usize, const LIMIT: u16>(
    source: Array<u16, PACKED>,
    from: usize,
    target: Bytes,
    to: usize,
    count: usize,
) -> Option<usize> {
    let (units, bytes) = (source.part(from, count)?, target.target(to, count, source)?);
    let count = vectors::position(units, |unit| unit > LIMIT).unwrap_or(count);
    bytes.iter_mut().zip(&units[..count]).for_each(|(byte, unit)| *byte = *unit as u8);
    Some(count)
}

/// Gives zero unless all the characters are Latin-1.
fn compress<const PACKED: usize>(
    source: Array<u16, PACKED>,
    from: usize,
    target: Bytes,
    to: usize,
    count: usize,
) -> Option<usize> {
    Some(if narrow::<PACKED, 0xff>(source, from, target, to, count)? == count { count } else { 0 })
}
