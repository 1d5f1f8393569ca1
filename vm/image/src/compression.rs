//! Undoing the compression that `jlink --compress` applies to resources: shared strings, zip, or one upon the other.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::ZlibDecoder;

use crate::{Image, damaged};

const MAGIC: [u8; 4] = 0xcafe_fafa_u32.to_le_bytes();

pub(crate) fn expand<'a>(image: &Image, stored: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
    let mut content = Cow::from(stored);
    // Each layer's header: magic (4), stored size (8), size (8), name (4), settings (4), whether it is the last (1).
    while let Some((header, body)) = content.split_first_chunk::<29>().filter(|(header, _)| header[..4] == MAGIC) {
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| header[at + i])) as usize;
        let size = word(12);
        // The size is only a claim so far, so it reserves no more than deflate could deliver.
        let mut expanded = Vec::with_capacity(size.min(body.len() * 1032));
        match image.string(word(20)) {
            b"zip" => drop(ZlibDecoder::new(body).take(size as u64).read_to_end(&mut expanded)?),
            b"compact-cp" => {
                restore_strings(image, body, &mut expanded).ok_or_else(|| damaged("damaged shared strings"))?
            }
            other => return Err(damaged(format!("the compression \"{}\" is not supported", other.escape_ascii()))),
        }
        content = expanded.into();
    }
    Ok(content)
}

const UTF8: u8 = 1;
/// Stands for a `Utf8` constant that is in the image's string table.
const SHARED_TEXT: u8 = 23;
/// Stands for a descriptor whose package and class names are there.
const SHARED_DESCRIPTOR: u8 = 25;

/// Copies a class file, putting its shared strings back into the constant pool.
fn restore_strings(image: &Image, mut input: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let header = input.split_off(..10)?;
    output.extend(header);
    let mut index = 1;
    while index < big_endian(0, &header[8..]) {
        let tag = *input.split_off_first()?;
        index += 1;
        let text: Cow<[u8]> = match tag {
            UTF8 => {
                let length = big_endian(0, input.split_off(..2)?);
                input.split_off(..length)?.into()
            }
            SHARED_TEXT => image.string(number(&mut input)?).into(),
            SHARED_DESCRIPTOR => descriptor(image, &mut input)?.into(),
            _ => {
                let size = match tag {
                    7 | 8 | 16 | 19 | 20 => 2,
                    15 => 3,
                    3 | 4 | 9..=12 | 17 | 18 => 4,
                    5 | 6 => 8,
                    _ => return None,
                };
                index += usize::from(size == 8);
                output.push(tag);
                output.extend(input.split_off(..size)?);
                continue;
            }
        };
        output.push(UTF8);
        output.extend(u16::try_from(text.len()).ok()?.to_be_bytes());
        output.extend(&*text);
    }
    output.extend(input);
    Some(())
}

/// An outline such as `(L;I)L;`, then a package and a class for each `L`.
fn descriptor(image: &Image, input: &mut &[u8]) -> Option<Vec<u8>> {
    let outline = image.string(number(input)?);
    let length = number(input)?;
    let mut names = input.split_off(..length)?;
    let mut descriptor = Vec::new();
    for &letter in outline {
        descriptor.push(letter);
        if letter == b'L' {
            let package = image.string(number(&mut names)?);
            descriptor.extend(package);
            descriptor.extend((!package.is_empty()).then_some(b'/'));
            descriptor.extend(image.string(number(&mut names)?));
        }
    }
    Some(descriptor)
}

/// Four bytes, unless the top bit is set: then the next two bits give the length.
fn number(input: &mut &[u8]) -> Option<usize> {
    let head = usize::from(*input.split_off_first()?);
    let (high, length) = if head & 0x80 == 0 { (head, 4) } else { (head & 0x1f, head >> 5 & 3) };
    Some(big_endian(high, input.split_off(..length.checked_sub(1)?)?))
}

/// Appends `bytes` to the digits in `high`.
pub(crate) fn big_endian(high: usize, bytes: &[u8]) -> usize {
    bytes.iter().fold(high, |value, &byte| value << 8 | usize::from(byte))
}
