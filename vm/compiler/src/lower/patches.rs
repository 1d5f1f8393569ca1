//! Finds where each [`Symbol`] ends up in the machine code.
//!
//! Cranelift can relocate a symbol only as 64 bits in a register, which would slow every type test. So each use gets a
//! constant of its own that stands out, and the code is searched for those. Unless each is there exactly once, the caller
//! lowers again with the true values.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as cl, InstBuilder};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::world::Symbol;

/// The upper half of a stand-in, whose lower half is its number. Its bytes start no instruction that Cranelift emits.
const MARK: u16 = 0x62d6;
/// Makes the stand-in of a routine take 64 bits.
const WIDE: u32 = 0x7fff;

/// Gives each use of these constants a stand-in, and lists the symbols by the numbers of their stand-ins.
pub fn plant(function: &mut cl::Function, symbols: &FxHashMap<cl::Value, Symbol>) -> Vec<Symbol> {
    let (mut cursor, mut planted) = (FuncCursor::new(function), vec![]);
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            let mut values: SmallVec<[cl::Value; 8]> = cursor.func.dfg.inst_values(inst).collect();
            let before = planted.len();
            for value in &mut values {
                let Some(&symbol) = symbols.get(value) else { continue };
                let high = if matches!(symbol, Symbol::Routine(_)) { i64::from(WIDE) << 32 } else { 0 };
                let (ty, number) = (cursor.func.dfg.value_type(*value), planted.len() as u16);
                *value = cursor.ins().iconst(ty, high | i64::from(MARK) << 16 | i64::from(number));
                planted.push(symbol);
            }
            if planted.len() > before {
                cursor.func.dfg.overwrite_inst_values(inst, values.into_iter());
            }
        }
    }
    planted
}

/// The offset of each stand-in.
pub fn find(code: &[u8], planted: &[Symbol]) -> Option<Vec<u32>> {
    let mut offsets = vec![None; planted.len()];
    for (offset, bytes) in code.array_windows::<4>().enumerate() {
        let word = u32::from_le_bytes(*bytes);
        if word >> 16 == MARK.into()
            && let Some(place) = offsets.get_mut(usize::from(word as u16))
        {
            let is_wide = matches!(planted[usize::from(word as u16)], Symbol::Routine(_));
            let is_whole = !is_wide || code[offset + 4..].starts_with(&WIDE.to_le_bytes());
            if place.replace(offset as u32).is_some() || !is_whole {
                return None;
            }
        }
    }
    offsets.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stand_in_has_to_be_there_once() {
        let (narrow, wide) = ([0, 0, 0xd6, 0x62], [1, 0, 0xd6, 0x62, 0xff, 0x7f, 0, 0]);
        let search = |parts: &[&[u8]]| find(&parts.concat(), &[Symbol::InvalidationFlag, Symbol::Routine(0)]);
        assert_eq!(search(&[&[0x90], &wide, &[7, 0, 0xd6, 0x62], &narrow]), Some(vec![13, 1]));
        assert_eq!(search(&[&wide]), None);
        assert_eq!(search(&[&narrow, &wide, &narrow]), None);
        assert_eq!(search(&[&wide[..4], &narrow]), None);
    }
}
