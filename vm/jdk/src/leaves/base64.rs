//! The whole groups of Base64 text. Padding, line breaks and errors stay with the JDK.

use base64_simd::{AsOut, Base64, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serval_runtime::native::Leaf;

use super::routine::{Bytes, Object, leaf};

pub fn find(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("encodeBlock", "([BII[BIZ)V") => leaf!(encode),
        ("decodeBlock", "([BII[BIZZ)I") => leaf!(decode),
        _ => return None,
    })
}

fn alphabet(is_url: bool) -> Base64 {
    if is_url { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD }
}

fn encode(_: Object, source: Bytes, start: usize, end: usize, target: Bytes, to: usize, is_url: bool) -> Option<()> {
    let bytes = source.all().get(start..end).filter(|bytes| bytes.len() % 3 == 0)?;
    let _ = alphabet(is_url).encode(bytes, target.target(to, bytes.len() / 3 * 4, source)?.as_out());
    Some(())
}

/// Decodes up to the first group with a character outside the alphabet, and gives the number of bytes made.
fn decode(_: Object, source: Bytes, start: usize, end: usize, target: Bytes, to: usize, is_url: bool) -> Option<usize> {
    let alphabet = alphabet(is_url);
    let groups = source.all().get(start..end)?.as_chunks::<4>().0;
    let valid_pieces = |groups: &[[u8; 4]], size| -> usize {
        let is_valid = |piece: &&[[u8; 4]]| alphabet.check(piece.as_flattened()).is_ok();
        groups.chunks(size).take_while(is_valid).map(<[_]>::len).sum()
    };
    let valid = [256, 16, 1].into_iter().fold(0, |valid, size| valid + valid_pieces(&groups[valid..], size));
    let bytes = target.target(to, valid * 3, source)?;
    Some(alphabet.decode(groups[..valid].as_flattened(), bytes.as_out()).ok()?.len())
}
