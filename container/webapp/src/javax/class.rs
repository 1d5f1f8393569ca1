//! Edits of class files that leave every constant at its index, so that no code moves.

use std::collections::HashMap;

use serval_classfile::opcode::LOOKUPSWITCH;
use serval_classfile::{ClassFile, Constant, Instruction, PoolIndex, Trust, try_decode};

use super::names;

/// Where the constant pool's count is. Its entries follow.
const POOL_COUNT: usize = 8;
const UTF8_TAG: u8 = 1;
const CLASS_TAG: u8 = 7;

/// The class with the Jakarta names. `None` if it needs no change, or is malformed: the VM then says how.
pub(super) fn translate(bytes: &[u8]) -> Option<Vec<u8>> {
    names::candidates(bytes).next()?;
    let class = serval_classfile::parse(bytes, Trust::Untrusted).ok()?;
    let (mut translated, mut at) = (bytes[..POOL_COUNT + 2].to_vec(), POOL_COUNT + 2);
    let mut hashes = HashMap::new();
    for constant in constants(&class) {
        let entry = &bytes[at..at + size(&constant)];
        at += entry.len();
        let change = if let Constant::Utf8(text) = &constant { names::translate(text) } else { None };
        match change.as_deref().and_then(|text| Some((text, utf8_entry(text)?))) {
            Some((text, new_entry)) => {
                hashes.insert(hash_code(&entry[3..]), hash_code(text));
                translated.extend(new_entry);
            }
            None => translated.extend_from_slice(entry),
        }
    }
    let mut rest = bytes.to_vec();
    rehash_switches(&class, &hashes, &mut rest);
    (!hashes.is_empty()).then(|| [&translated, &rest[at..]].concat())
}

/// The class with one more direct superinterface. `None` if it is malformed or its constant pool is full.
pub fn with_interface(bytes: &[u8], interface: &str) -> Option<Vec<u8>> {
    let class = serval_classfile::parse(bytes, Trust::Untrusted).ok()?;
    let pool_end = POOL_COUNT + 2 + constants(&class).map(|constant| size(&constant)).sum::<usize>();
    let name_index = u16::try_from(class.pool.len()).ok()?;
    // The flags, this class and the superclass lie between.
    let interface_count = pool_end + 6;
    let interfaces_end = interface_count + 2 + 2 * class.interfaces.len();
    let parts: [&[u8]; 11] = [
        &bytes[..POOL_COUNT],
        &name_index.checked_add(2)?.to_be_bytes(),
        &bytes[POOL_COUNT + 2..pool_end],
        &utf8_entry(interface.as_bytes())?,
        &[CLASS_TAG],
        &name_index.to_be_bytes(),
        &bytes[pool_end..interface_count],
        &u16::try_from(class.interfaces.len() + 1).ok()?.to_be_bytes(),
        &bytes[interface_count + 2..interfaces_end],
        &(name_index + 1).to_be_bytes(),
        &bytes[interfaces_end..],
    ];
    Some(parts.concat())
}

fn constants(class: &ClassFile) -> impl Iterator<Item = Constant> {
    (1..class.pool.len()).filter_map(|index| class.pool.get(PoolIndex(index as u16)))
}

fn size(constant: &Constant) -> usize {
    match constant {
        Constant::Unusable => 0,
        Constant::Utf8(text) => 3 + text.len(),
        Constant::Class(_) | Constant::String(_) | Constant::MethodType(_) => 3,
        Constant::MethodHandle { .. } => 4,
        Constant::Long(_) | Constant::Double(_) => 9,
        _ => 5,
    }
}

fn utf8_entry(text: &[u8]) -> Option<Vec<u8>> {
    Some([&[UTF8_TAG][..], &u16::try_from(text.len()).ok()?.to_be_bytes(), text].concat())
}

fn hash_code(text: &[u8]) -> i32 {
    let text = String::from_utf8_lossy(text);
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// A `switch` on strings jumps by their hash codes, which change with them.
fn rehash_switches(class: &ClassFile, hashes: &HashMap<i32, i32>, file: &mut [u8]) {
    for code in class.methods.iter().filter_map(|method| Some(&method.code.as_ref()?.bytes)) {
        let start = code.as_ptr().addr() - class.pool.file().as_ptr().addr();
        let (mut bci, mut follows_hash_code) = (0, false);
        while let Some((instruction, next)) = try_decode(code, bci) {
            if let Instruction::Switch(switch) = instruction
                && follows_hash_code
                && code[usize::from(bci)] == LOOKUPSWITCH
            {
                let end = start + usize::from(next);
                let (pairs, _) = file[end - 8 * switch.cases().len()..end].as_chunks_mut::<8>();
                let key = |pair: &[u8; 8]| i32::from_be_bytes([pair[0], pair[1], pair[2], pair[3]]);
                for at in 0..pairs.len() {
                    // Code that knows both spellings has the new one's case already.
                    if let Some(new) =
                        hashes.get(&key(&pairs[at])).filter(|new| pairs.iter().all(|it| key(it) != **new))
                    {
                        pairs[at][..4].copy_from_slice(&new.to_be_bytes());
                    }
                }
                pairs.sort_by_key(key);
            }
            follows_hash_code = matches!(instruction, Instruction::Invoke { index, .. }
                if matches!(class.pool.get(index), Some(Constant::Method { .. }))
                    && class.pool.name_and_descriptor(index).0 == b"hashCode");
            bci = next;
        }
    }
}
