//! The one bytecode decoder, shared by the verifiers, the interpreter and the compiler.

use crate::opcode::*;
use crate::reader::{Reader, Truncated};
use crate::{Kind, PoolIndex};

/// An instruction in normal form: no short, `wide` or `_w` variants, and absolute branch targets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16, i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Null,
    /// `ldc`, `ldc_w` or `ldc2_w`.
    Constant(PoolIndex),
    /// A conditional branch.
    Branch {
        opcode: u8,
        target: u16,
    },
    Goto(u16),
    Jsr(u16),
    Ret(u16),
    Switch(Switch<'a>),
    Return(Kind),
    Field {
        opcode: u8,
        index: PoolIndex,
    },
    Invoke {
        opcode: u8,
        index: PoolIndex,
    },
    InvokeDynamic(PoolIndex),
    New(PoolIndex),
    NewArray(Kind),
    NewReferenceArray(PoolIndex),
    NewMultiArray(PoolIndex, u8),
    CheckCast(PoolIndex),
    InstanceOf(PoolIndex),
    /// Any other instruction; none of them has an operand.
    Simple(u8),
}

impl Instruction<'_> {
    /// Whether the next instruction can run straight after this one.
    pub fn falls_through(&self) -> bool {
        use Instruction::*;
        !matches!(self, Goto(_) | Jsr(_) | Ret(_) | Switch(_) | Return(_) | Simple(ATHROW))
    }

    /// The offsets that this instruction names, with repeats.
    pub fn targets(&self) -> impl Iterator<Item = u16> {
        let (first, switch) = match self {
            Instruction::Branch { target, .. } | Instruction::Goto(target) | Instruction::Jsr(target) => {
                (Some(*target), None)
            }
            Instruction::Switch(switch) => (Some(switch.default), Some(switch)),
            _ => (None, None),
        };
        first.into_iter().chain(switch.into_iter().flat_map(Switch::cases).map(|(_, target)| target))
    }
}

/// A `tableswitch` or `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch<'a> {
    pub default: u16,
    bci: u16,
    /// The first key of a `tableswitch`, whose rows hold no keys.
    low: Option<i32>,
    rows: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    /// Each key and its target. In verified code the keys ascend.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = (i32, u16)> + Clone + use<'a> {
        let bci = self.bci;
        self.relative_cases().map(move |(key, distance)| (key, bci.wrapping_add(distance as u16)))
    }

    fn relative_cases(&self) -> impl ExactSizeIterator<Item = (i32, i32)> + Clone + use<'a> {
        let Switch { low, rows, .. } = *self;
        let word = move |i: usize| i32::from_be_bytes(rows[i]);
        (0..if low.is_some() { rows.len() } else { rows.len() / 2 }).map(move |i| match low {
            Some(low) => (low + i as i32, word(i)),
            None => (word(2 * i), word(2 * i + 1)),
        })
    }
}

/// The instructions of a method, each with its offset. Ends early at a malformed one, which verified code has not.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = (u16, Instruction<'_>)> + Clone {
    let mut next = 0;
    std::iter::from_fn(move || {
        let bci = next;
        let instruction;
        (instruction, next) = try_decode(code, bci)?;
        Some((bci, instruction))
    })
}

/// The instruction at `bci` of verified code, and the offset of the next one.
pub fn decode(code: &[u8], bci: u16) -> (Instruction<'_>, u16) {
    try_decode(code, bci).expect("verified bytecode")
}

/// As [`decode`]; `None` for an unknown opcode, a cut-off instruction or a target outside the code.
pub fn try_decode(code: &[u8], bci: u16) -> Option<(Instruction<'_>, u16)> {
    let mut reader = Reader(code.get(usize::from(bci)..)?);
    let instruction = read(&mut reader, bci, code.len()).ok()?;
    Some((instruction, u16::try_from(code.len() - reader.0.len()).ok()?))
}

/// The order in which typed families of opcodes are numbered.
const FAMILY: [Kind; 6] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference, Kind::Void];

/// The element kinds of `newarray`, whose operand starts at 4.
const ELEMENTS: [Kind; 8] =
    [Kind::Boolean, Kind::Char, Kind::Float, Kind::Double, Kind::Byte, Kind::Short, Kind::Int, Kind::Long];

#[inline]
fn read<'a>(reader: &mut Reader<'a>, bci: u16, length: usize) -> Result<Instruction<'a>, Truncated> {
    let target = |distance: i32| match i64::from(bci) + i64::from(distance) {
        target if (0..length as i64).contains(&target) => Ok(target as u16),
        _ => Err(Truncated),
    };
    let family = |position: u8| FAMILY[usize::from(position)];
    let opcode = reader.u8()?;
    Ok(match opcode {
        ACONST_NULL => Instruction::Null,
        ICONST_M1..=ICONST_5 => Instruction::Int(i32::from(opcode) - i32::from(ICONST_0)),
        LCONST_0 | LCONST_1 => Instruction::Long((opcode - LCONST_0).into()),
        FCONST_0..=FCONST_2 => Instruction::Float((opcode - FCONST_0).into()),
        DCONST_0 | DCONST_1 => Instruction::Double((opcode - DCONST_0).into()),
        BIPUSH => Instruction::Int((reader.u8()? as i8).into()),
        SIPUSH => Instruction::Int(reader.i16()?.into()),
        LDC => Instruction::Constant(PoolIndex(reader.u8()?.into())),
        LDC_W | LDC2_W => Instruction::Constant(reader.index()?),
        ILOAD..=ALOAD => Instruction::Load(family(opcode - ILOAD), reader.u8()?.into()),
        ILOAD_0..=ALOAD_3 => Instruction::Load(family((opcode - ILOAD_0) / 4), ((opcode - ILOAD_0) % 4).into()),
        ISTORE..=ASTORE => Instruction::Store(family(opcode - ISTORE), reader.u8()?.into()),
        ISTORE_0..=ASTORE_3 => Instruction::Store(family((opcode - ISTORE_0) / 4), ((opcode - ISTORE_0) % 4).into()),
        IINC => Instruction::Increment(reader.u8()?.into(), (reader.u8()? as i8).into()),
        IFEQ..=IF_ACMPNE | IFNULL | IFNONNULL => Instruction::Branch { opcode, target: target(reader.i16()?.into())? },
        GOTO => Instruction::Goto(target(reader.i16()?.into())?),
        GOTO_W => Instruction::Goto(target(reader.i32()?)?),
        JSR => Instruction::Jsr(target(reader.i16()?.into())?),
        JSR_W => Instruction::Jsr(target(reader.i32()?)?),
        RET => Instruction::Ret(reader.u8()?.into()),
        TABLESWITCH | LOOKUPSWITCH => {
            reader.take(usize::from(3 - bci % 4))?;
            let default = target(reader.i32()?)?;
            let (low, words) = if opcode == TABLESWITCH {
                let (low, high) = (reader.i32()?, reader.i32()?);
                (Some(low), if low <= high { i64::from(high) - i64::from(low) + 1 } else { -1 })
            } else {
                (None, 2 * i64::from(reader.i32()?))
            };
            let rows = reader.take(usize::try_from(4 * words).map_err(|_| Truncated)?)?.as_chunks().0;
            let switch = Switch { default, bci, low, rows };
            switch.relative_cases().try_for_each(|(_, distance)| target(distance).map(drop))?;
            Instruction::Switch(switch)
        }
        IRETURN..=RETURN => Instruction::Return(family(opcode - IRETURN)),
        GETSTATIC..=PUTFIELD => Instruction::Field { opcode, index: reader.index()? },
        INVOKEVIRTUAL..=INVOKESTATIC => Instruction::Invoke { opcode, index: reader.index()? },
        INVOKEINTERFACE | INVOKEDYNAMIC => {
            let index = reader.index()?;
            reader.take(2)?;
            if opcode == INVOKEDYNAMIC {
                Instruction::InvokeDynamic(index)
            } else {
                Instruction::Invoke { opcode, index }
            }
        }
        NEW => Instruction::New(reader.index()?),
        NEWARRAY => Instruction::NewArray(*ELEMENTS.get(usize::from(reader.u8()?.wrapping_sub(4))).ok_or(Truncated)?),
        ANEWARRAY => Instruction::NewReferenceArray(reader.index()?),
        MULTIANEWARRAY => Instruction::NewMultiArray(reader.index()?, reader.u8()?),
        CHECKCAST => Instruction::CheckCast(reader.index()?),
        INSTANCEOF => Instruction::InstanceOf(reader.index()?),
        WIDE => match reader.u8()? {
            opcode @ ILOAD..=ALOAD => Instruction::Load(family(opcode - ILOAD), reader.u16()?),
            opcode @ ISTORE..=ASTORE => Instruction::Store(family(opcode - ISTORE), reader.u16()?),
            IINC => Instruction::Increment(reader.u16()?, reader.i16()?),
            RET => Instruction::Ret(reader.u16()?),
            _ => return Err(Truncated),
        },
        _ if opcode > JSR_W => return Err(Truncated),
        _ => Instruction::Simple(opcode),
    })
}
