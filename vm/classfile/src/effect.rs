//! What the instructions without operands do to the operand stack.

use crate::Kind::{self, *};
use crate::opcode::*;

pub(crate) enum Effect {
    /// Takes values of these kinds, the last from the top, and leaves one, or none if `Void`.
    Compute(&'static [Kind], Kind),
    /// Reads an element. `Byte` stands for `boolean` too.
    ArrayLoad(Kind),
    ArrayStore(Kind),
    /// Drops this many slots.
    Pop(usize),
    /// Copies the top `slots` to below the `under` slots that are beneath them.
    Duplicate {
        slots: usize,
        under: usize,
    },
    Swap,
}

/// The effect of an `Instruction::Simple`.
#[inline]
pub(crate) fn simple(opcode: u8) -> Effect {
    const ELEMENTS: [Kind; 8] = [Int, Long, Float, Double, Reference, Byte, Char, Short];
    static PAIRS: [[Kind; 2]; 4] = [[Int; 2], [Long; 2], [Float; 2], [Double; 2]];
    let after = |first: u8| usize::from(opcode - first);
    let binary = |kind: usize| Effect::Compute(&PAIRS[kind], PAIRS[kind][0]);
    let unary = |from: usize, to: usize| Effect::Compute(&PAIRS[from][..1], PAIRS[to][0]);
    match opcode {
        IALOAD..=SALOAD => Effect::ArrayLoad(ELEMENTS[after(IALOAD)]),
        IASTORE..=SASTORE => Effect::ArrayStore(ELEMENTS[after(IASTORE)]),
        POP | POP2 => Effect::Pop(after(POP) + 1),
        DUP..=DUP2_X2 => Effect::Duplicate { slots: after(DUP) / 3 + 1, under: after(DUP) % 3 },
        SWAP => Effect::Swap,
        IADD..=DREM => binary(after(IADD) % 4),
        INEG..=DNEG => unary(after(INEG), after(INEG)),
        LSHL | LSHR | LUSHR => Effect::Compute(&[Long, Int], Long),
        ISHL..=LXOR => binary(after(ISHL) % 2),
        I2L..=D2F => {
            let (from, other) = (after(I2L) / 3, after(I2L) % 3);
            unary(from, other + usize::from(other >= from))
        }
        I2B..=I2S => unary(0, 0),
        LCMP => Effect::Compute(&[Long, Long], Int),
        FCMPL | FCMPG => Effect::Compute(&[Float, Float], Int),
        DCMPL | DCMPG => Effect::Compute(&[Double, Double], Int),
        ARRAYLENGTH => Effect::Compute(&[Reference], Int),
        ATHROW | MONITORENTER | MONITOREXIT => Effect::Compute(&[Reference], Void),
        _ => Effect::Compute(&[], Void),
    }
}

/// What a conditional branch compares.
#[inline]
pub(crate) fn branch_operands(opcode: u8) -> &'static [Kind] {
    match opcode {
        IFEQ..=IFLE => &[Int],
        IF_ICMPEQ..=IF_ICMPLE => &[Int, Int],
        IF_ACMPEQ | IF_ACMPNE => &[Reference, Reference],
        _ => &[Reference],
    }
}

/// Does a `Duplicate` to a stack that is deep enough.
pub(crate) fn duplicate<T: Clone>(stack: &mut Vec<T>, slots: usize, under: usize) {
    let height = stack.len();
    stack.extend_from_within(height - slots..);
    stack[height - slots - under..].rotate_right(slots);
}
