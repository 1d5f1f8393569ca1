//! Inflating many small entries of zip archives.

use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use flate2::{Decompress, FlushDecompress, Status};

use crate::damaged;

/// A decompressor is a large aligned block. With a new one for each class, what the caller keeps in between splits the freed
/// blocks so that glibc reuses none of them, and a big app leaves hundreds of megabytes behind.
static IDLE: Mutex<Vec<Decompress>> = Mutex::new(Vec::new());

/// Inflates all of `deflated`, which must give at most `size` bytes.
pub fn inflate(deflated: impl Read, size: usize) -> io::Result<Vec<u8>> {
    // Deflate adds a few bytes to each block that it cannot shrink, so this bound is generous.
    let mut input = Vec::with_capacity(size / 2 + 64);
    deflated.take(size as u64 * 2 + 1024).read_to_end(&mut input)?;
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let mut decompressor = idle().pop().unwrap_or_else(|| Decompress::new(false));
    let mut content = Vec::with_capacity(size);
    let status = decompressor.decompress_vec(&input, &mut content, FlushDecompress::Finish);
    decompressor.reset(false);
    idle().push(decompressor);
    match status.map_err(damaged)? {
        Status::StreamEnd => Ok(content),
        _ => Err(damaged("the entry is cut short, or longer than it states")),
    }
}

#[test]
fn gives_exactly_what_was_deflated() {
    for text in [&b""[..], b"a", &[7; 100_000]] {
        let mut deflated = Vec::new();
        flate2::read::DeflateEncoder::new(text, flate2::Compression::default()).read_to_end(&mut deflated).unwrap();
        assert_eq!(inflate(&deflated[..], text.len()).unwrap(), text);
        assert!(inflate(&deflated[..deflated.len() / 2], text.len()).is_err());
        assert!(text.is_empty() || inflate(&deflated[..], text.len() - 1).is_err());
    }
}
