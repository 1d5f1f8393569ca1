//! Native routines that stand in for the hottest loops of the class library.
//!
//! Each is a plain function that gives `None`, before it has changed anything, for whatever it does not handle: a null,
//! a bad range, a missing CPU feature. The Java method then runs instead, and throws if it must.

mod aes;
mod arrays;
mod base64;
mod big_integer;
mod checksums;
mod digests;
mod math;
mod routine;
mod strings;
mod vectors;

use serval_runtime::Method;
use serval_runtime::native::Leaf;

pub fn find(method: &'static Method) -> Option<Leaf> {
    let find = match &method.class.name[..] {
        b"java/lang/StringLatin1" => strings::latin1,
        b"java/lang/StringUTF16" => strings::utf16,
        b"java/lang/StringCoding" | b"sun/nio/cs/ISO_8859_1$Encoder" => strings::coding,
        b"java/util/Arrays" | b"jdk/internal/util/ArraysSupport" => arrays::find,
        b"java/util/Base64$Encoder" | b"java/util/Base64$Decoder" => base64::find,
        b"java/lang/Math" => math::find,
        b"java/lang/StrictMath" => math::exact,
        b"java/math/BigInteger" => big_integer::find,
        b"java/util/zip/CRC32" => checksums::crc32,
        b"java/util/zip/CRC32C" => checksums::crc32c,
        b"java/util/zip/Adler32" => checksums::adler32,
        b"com/sun/crypto/provider/AESCrypt"
        | b"com/sun/crypto/provider/CounterMode"
        | b"com/sun/crypto/provider/CipherBlockChaining" => aes::find,
        b"com/sun/crypto/provider/GHASH"
        | b"sun/security/provider/DigestBase"
        | b"sun/security/provider/MD5"
        | b"sun/security/provider/SHA"
        | b"sun/security/provider/SHA2"
        | b"sun/security/provider/SHA5" => digests::find,
        _ => return None,
    };
    find(str::from_utf8(&method.name).ok()?, str::from_utf8(&method.descriptor).ok()?)
}
