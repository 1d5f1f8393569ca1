//! AES with the CPU's own instructions, on the round keys that the JDK has expanded: single blocks, CTR and CBC.

use std::arch::x86_64::{
    __m128i, _mm_aesdec_si128, _mm_aesdeclast_si128, _mm_aesenc_si128, _mm_aesenclast_si128, _mm_set_epi8,
    _mm_setzero_si128, _mm_shuffle_epi8, _mm_xor_si128,
};
use std::cell::Cell;

use serval_runtime::native::Leaf;
use serval_runtime::{KnownField, Obj};

use super::routine::{Bytes, Object, bytes_of, leaf};

type Block = [u8; 16];
/// Enough independent blocks to hide the instructions' latency.
const BATCH: usize = 8;

const COUNTER_MODE: &str = "com/sun/crypto/provider/CounterMode";
static ROUND_KEYS: KnownField<Option<Obj>> = KnownField::new("com/sun/crypto/provider/AESCrypt", "K");
static CIPHER: KnownField<Option<Obj>> = KnownField::new("com/sun/crypto/provider/FeedbackCipher", "embeddedCipher");
static CHAIN: KnownField<Option<Obj>> = KnownField::new("com/sun/crypto/provider/CipherBlockChaining", "r");
static COUNTER: KnownField<Option<Obj>> = KnownField::new(COUNTER_MODE, "counter");
static KEY_STREAM: KnownField<Option<Obj>> = KnownField::new(COUNTER_MODE, "encryptedCounter");
static USED: KnownField<i32> = KnownField::new(COUNTER_MODE, "used");

pub fn find(name: &str, descriptor: &str) -> Option<Leaf> {
    if !is_x86_feature_detected!("aes") || !is_x86_feature_detected!("sse4.1") {
        return None;
    }
    macro_rules! with_features {
        ($function:expr, $($argument:ident)*) => {
            // SAFETY: the CPU has the features.
            leaf!(|$($argument),*| unsafe { $function($($argument),*) })
        };
    }
    Some(match (name, descriptor) {
        ("implEncryptBlock", "([BI[BI)V") => with_features!(single::<false>, this input from output to),
        ("implDecryptBlock", "([BI[BI)V") => with_features!(single::<true>, this input from output to),
        ("implCrypt", "([BII[BI)I") => with_features!(counter_mode, this input from count output to),
        ("implEncrypt", "([BII[BI)I") => with_features!(chained::<false>, this input from count output to),
        ("implDecrypt", "([BII[BI)I") => with_features!(chained::<true>, this input from count output to),
        _ => return None,
    })
}

#[target_feature(enable = "aes,sse4.1")]
fn single<const DECRYPTS: bool>(cipher: Object, input: Bytes, from: usize, output: Bytes, to: usize) -> Option<()> {
    let block = vector(*input.part(from, 16)?.first_chunk()?);
    let [block] = Keys::<DECRYPTS>::of(cipher)?.apply([block]);
    *output.all_mut().get_mut(to..)?.first_chunk_mut()? = bytes(block);
    Some(())
}

#[target_feature(enable = "aes,sse4.1")]
fn counter_mode(mode: Object, input: Bytes, from: usize, count: usize, output: Bytes, to: usize) -> Option<usize> {
    let keys = Keys::<false>::of(mode.object(&CIPHER)?)?;
    let (input, output) = streams(input, from, output, to, count)?;
    let (saved_counter, key_stream, used) = (block_in(mode, &COUNTER)?, block_in(mode, &KEY_STREAM)?, mode.int(&USED)?);
    let mix = |start: usize, key_stream: &[u8]| {
        let triples = input[start..].iter().zip(&output[start..]).zip(key_stream);
        triples.map(|((input, output), key)| output.set(input.get() ^ key)).count()
    };
    let mut counter = u128::from_be_bytes(*saved_counter);
    let mut next_counter = || {
        let block = vector(counter.to_be_bytes());
        counter = counter.wrapping_add(1);
        block
    };
    let mut done = mix(0, key_stream.get(*used as usize..)?);
    *used += done as i32;
    let batches = input[done..].as_chunks::<{ BATCH * 16 }>().0.iter();
    for (input, output) in batches.zip(output[done..].as_chunks::<{ BATCH * 16 }>().0) {
        let encrypted = keys.apply::<BATCH>(std::array::from_fn(|_| next_counter()));
        for ((input, output), key) in input.as_chunks().0.iter().zip(output.as_chunks().0).zip(encrypted) {
            store(output, _mm_xor_si128(load(input), key));
        }
        done += BATCH * 16;
    }
    while done < count {
        *key_stream = bytes(keys.apply([next_counter()])[0]);
        *used = mix(done, key_stream) as i32;
        done += 16;
    }
    *saved_counter = counter.to_be_bytes();
    Some(count)
}

#[target_feature(enable = "aes,sse4.1")]
fn chained<const DECRYPTS: bool>(
    mode: Object,
    input: Bytes,
    from: usize,
    count: usize,
    output: Bytes,
    to: usize,
) -> Option<usize> {
    let keys = Keys::<DECRYPTS>::of(mode.object(&CIPHER)?)?;
    let (input, output) = streams(input, from, output, to, count).filter(|_| count.is_multiple_of(16))?;
    let saved = block_in(mode, &CHAIN)?;
    let mut previous = vector(*saved);
    for (input, output) in input.as_chunks().0.iter().zip(output.as_chunks().0) {
        let block = load(input);
        if DECRYPTS {
            store(output, _mm_xor_si128(keys.apply([block])[0], previous));
            previous = block;
        } else {
            [previous] = keys.apply([_mm_xor_si128(block, previous)]);
            store(output, previous);
        }
    }
    *saved = bytes(previous);
    Some(count)
}

/// Round keys in the order of their use.
struct Keys<const DECRYPTS: bool> {
    keys: [__m128i; 15],
    rounds: usize,
}

impl<const DECRYPTS: bool> Keys<DECRYPTS> {
    /// `None` for a cipher other than AES.
    #[target_feature(enable = "aes,sse4.1")]
    fn of(cipher: Object) -> Option<Self> {
        let words = bytes_of(cipher.array::<i32>(&ROUND_KEYS)?.all()).as_chunks().0;
        let rounds = words.len().checked_sub(1).filter(|rounds| (10..=14).contains(rounds))?;
        // The JDK holds keys as big-endian words, and puts the last one for decryption first.
        let swap = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
        let (moved, kept) = words.split_at(DECRYPTS.into());
        let mut keys = [_mm_setzero_si128(); 15];
        for (key, words) in keys.iter_mut().zip(kept.iter().chain(moved)) {
            *key = _mm_shuffle_epi8(vector(*words), swap);
        }
        Some(Self { keys, rounds })
    }

    #[inline]
    #[target_feature(enable = "aes,sse4.1")]
    fn apply<const N: usize>(&self, mut blocks: [__m128i; N]) -> [__m128i; N] {
        for block in &mut blocks {
            *block = _mm_xor_si128(*block, self.keys[0]);
        }
        for key in &self.keys[1..self.rounds] {
            for block in &mut blocks {
                *block = if DECRYPTS { _mm_aesdec_si128(*block, *key) } else { _mm_aesenc_si128(*block, *key) };
            }
        }
        let last = self.keys[self.rounds];
        for block in &mut blocks {
            *block = if DECRYPTS { _mm_aesdeclast_si128(*block, last) } else { _mm_aesenclast_si128(*block, last) };
        }
        blocks
    }
}

type Stream<'a> = &'a [Cell<u8>];

/// Input and output, which may overlap as long as no byte is written before it is read.
fn streams<'a>(input: Bytes, from: usize, output: Bytes, to: usize, count: usize) -> Option<(Stream<'a>, Stream<'a>)> {
    let cells = |array: Bytes| Cell::from_mut(array.all_mut()).as_slice_of_cells();
    let (source, is_shared) = (cells(input), input.is(output));
    let target = if is_shared { source } else { cells(output) };
    let overtakes = is_shared && from < to && to < from + count;
    source.get(from..from + count).zip(target.get(to..to + count)).filter(|_| !overtakes)
}

fn block_in<'a>(mode: Object, field: &KnownField<Option<Obj>>) -> Option<&'a mut Block> {
    mode.array(field)?.all_mut().try_into().ok()
}

#[inline(always)]
fn vector(block: Block) -> __m128i {
    // SAFETY: both types are any 16 bytes.
    unsafe { std::mem::transmute(block) }
}

#[inline(always)]
fn bytes(vector: __m128i) -> Block {
    // SAFETY: as above.
    unsafe { std::mem::transmute(vector) }
}

#[inline(always)]
fn load(cells: &[Cell<u8>; 16]) -> __m128i {
    // SAFETY: it reads the 16 bytes.
    unsafe { cells.as_ptr().cast::<__m128i>().read_unaligned() }
}

#[inline(always)]
fn store(cells: &[Cell<u8>; 16], vector: __m128i) {
    // SAFETY: cells may be written through a shared reference.
    unsafe { cells.as_ptr().cast::<__m128i>().cast_mut().write_unaligned(vector) }
}
