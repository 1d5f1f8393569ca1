//! The block functions of MD5, SHA-1, SHA-2 and GCM's GHASH.

use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use serval_runtime::native::Leaf;
use serval_runtime::object::Primitive;
use serval_runtime::{KnownField, Obj};

use super::routine::{Array, Bytes, Object, leaf};

pub fn find(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("implCompress0", "([BI)V") => {
            leaf!(|digest: Object, input: Bytes, start: usize| compress(digest, input, start, start).map(drop))
        }
        ("implCompressMultiBlock0", "([BII)I") => leaf!(compress),
        ("processBlocks", "([BII[J[J)V") => leaf!(ghash),
        _ => return None,
    })
}

/// Takes in each block that starts in `start..=last`, and gives the offset after them.
fn compress(digest: Object, input: Bytes, start: usize, last: usize) -> Option<usize> {
    const CLASSES: [&str; 4] = [
        "sun/security/provider/SHA2",
        "sun/security/provider/SHA5",
        "sun/security/provider/SHA",
        "sun/security/provider/MD5",
    ];
    const fn state(index: usize) -> KnownField<Option<Obj>> {
        KnownField::new(CLASSES[index], "state")
    }
    static STATES: [KnownField<Option<Obj>>; 4] = [state(0), state(1), state(2), state(3)];
    let index = digest.class().ancestry().find_map(|class| CLASSES.iter().position(|name| class.name == *name))?;
    let (field, input, span) = (&STATES[index], input.all().get(start..)?, last.checked_sub(start)?);
    let taken = match index {
        0 => run(digest.array(field)?, input, span, sha2::block_api::compress256),
        1 => run(digest.array(field)?, input, span, sha2::block_api::compress512),
        2 => run(digest.array(field)?, input, span, sha1::block_api::compress),
        _ => run(digest.array(field)?, input, span, md5::block_api::compress),
    };
    Some(start + taken?)
}

fn run<Word: Primitive, const WORDS: usize, const BLOCK: usize>(
    state: Array<Word>,
    input: &[u8],
    span: usize,
    function: fn(&mut [Word; WORDS], &[[u8; BLOCK]]),
) -> Option<usize> {
    let blocks = input.as_chunks().0.get(..=span / BLOCK)?;
    function(state.all_mut().first_chunk_mut()?, blocks);
    Some(blocks.len() * BLOCK)
}

fn ghash(input: Bytes, start: usize, blocks: usize, state: Array<u64>, key: Array<u64>) -> Option<()> {
    let join =
        |halves: Array<u64>| halves.all().first_chunk().map(|[high, low]| u128::from(*high) << 64 | u128::from(*low));
    let (first, rest) = input.part(start, blocks * 16)?.split_first_chunk()?;
    let mut hash = GHash::new(&join(key)?.to_be_bytes().into());
    // The crate starts from zero; a state is carried in by adding it to the first block.
    hash.update(&[(join(state)? ^ u128::from_be_bytes(*first)).to_be_bytes().into()]);
    hash.update_padded(rest);
    let sum = u128::from_be_bytes(hash.finalize().into());
    *state.all_mut().first_chunk_mut()? = [(sum >> 64) as u64, sum as u64];
    Some(())
}
