//! CRC-32, CRC-32C and Adler-32.

use std::arch::x86_64::{_mm_crc32_u8, _mm_crc32_u64};

use serval_runtime::native::Leaf;

use super::routine::{Bytes, leaf, memory};

/// The three native methods that `CRC32` and `Adler32` each have.
macro_rules! zlib_checksum {
    ($find:ident, $update:path) => {
        pub fn $find(name: &str, descriptor: &str) -> Option<Leaf> {
            fn update(sum: i32, bytes: &[u8]) -> Option<i32> {
                Some($update(sum as u32, bytes) as i32)
            }
            Some(match (name.strip_suffix('0').unwrap_or(name), descriptor) {
                ("update", "(II)I") => leaf!(|sum: i32, byte: u8| update(sum, &[byte])),
                ("updateBytes", "(I[BII)I") => {
                    leaf!(|sum: i32, bytes: Bytes, start: usize, count: usize| update(sum, bytes.part(start, count)?))
                }
                ("updateByteBuffer", "(IJII)I") => {
                    leaf!(|sum: i32, address: i64, start: usize, count: usize| update(
                        sum,
                        direct(address, start, count)?
                    ))
                }
                _ => return None,
            })
        }
    };
}

zlib_checksum!(crc32, zlib_rs::crc32::crc32);
zlib_checksum!(adler32, zlib_rs::adler32::adler32);

pub fn crc32c(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("updateBytes", "(I[BII)I") => {
            leaf!(|sum: i32, bytes: Bytes, start: usize, end: usize| castagnoli(sum, bytes.all().get(start..end)?))
        }
        ("updateDirectByteBuffer", "(IJII)I") => leaf!(|sum: i32, address: i64, start: usize, end: usize| {
            castagnoli(sum, direct(address, start, end.checked_sub(start)?)?)
        }),
        _ => return None,
    })
}

fn castagnoli(sum: i32, bytes: &[u8]) -> Option<i32> {
    #[target_feature(enable = "sse4.2")]
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        let (words, rest) = bytes.as_chunks();
        let sum = words.iter().fold(sum.into(), |sum, word| _mm_crc32_u64(sum, u64::from_le_bytes(*word)));
        rest.iter().fold(sum as u32, |sum, byte| _mm_crc32_u8(sum, *byte))
    }
    // SAFETY: the CPU has the feature.
    is_x86_feature_detected!("sse4.2").then(|| unsafe { update(sum as u32, bytes) } as i32)
}

fn direct<'a>(address: i64, start: usize, count: usize) -> Option<&'a [u8]> {
    // SAFETY: the JDK passes a checked range of a direct buffer, and keeps the buffer alive.
    (address != 0).then(|| unsafe { memory(address as usize + start, count) })
}
