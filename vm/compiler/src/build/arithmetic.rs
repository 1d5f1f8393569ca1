//! The instructions without operands: arithmetic, conversions and stack shuffles.

use serval_classfile::Kind;
use serval_classfile::opcode::*;
use serval_runtime::compiled::{Helper, Reason, leaves};

use super::Builder;
use crate::Refusal;
use crate::ir::{Binary, Callee, Op, Type, Unary, Value, Writes};

/// The order in which opcodes take the numeric types.
const TYPES: [Type; 4] = [Type::Int, Type::Long, Type::Float, Type::Double];
const ELEMENTS: [Kind; 8] =
    [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference, Kind::Byte, Kind::Char, Kind::Short];

impl Builder<'_> {
    pub(super) fn simple(&mut self, opcode: u8) -> Result<(), Refusal> {
        let from = |first: u8| usize::from(opcode - first);
        let result = match opcode {
            IALOAD..=SALOAD => self.load_element(ELEMENTS[from(IALOAD)])?,
            IASTORE..=SASTORE => return self.store_element(ELEMENTS[from(IASTORE)]),
            IADD..=DREM => {
                let operations = [Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Remainder];
                self.arithmetic(operations[from(IADD) / 4], TYPES[from(IADD) % 4])?
            }
            ISHL..=LXOR => {
                let operations = [
                    Binary::ShiftLeft,
                    Binary::ShiftRight,
                    Binary::ShiftRightUnsigned,
                    Binary::And,
                    Binary::Or,
                    Binary::Xor,
                ];
                self.arithmetic(operations[from(ISHL) / 2], TYPES[from(ISHL) % 2])?
            }
            INEG..=DNEG => {
                let value = self.pop(TYPES[from(INEG)]);
                self.folder.unary(Unary::Negate, self.ty(value), value)
            }
            I2L..=D2F => {
                let (source, other) = (from(I2L) / 3, from(I2L) % 3);
                let value = self.pop(TYPES[source]);
                self.folder.unary(Unary::Convert, TYPES[other + usize::from(other >= source)], value)
            }
            I2B..=I2S => {
                let value = self.pop(Type::Int);
                self.narrow([Kind::Byte, Kind::Char, Kind::Short][from(I2B)], value)
            }
            LCMP..=DCMPG => {
                // With a state from here, a guard on the result need not compute it.
                self.state();
                let ty = TYPES[1 + from(LCMP).div_ceil(2)];
                let (right, left) = (self.pop(ty), self.pop(ty));
                self.folder.op(
                    Op::Order(if matches!(opcode, FCMPL | DCMPL) { -1 } else { 1 }),
                    Type::Int,
                    &[left, right],
                )
            }
            ARRAYLENGTH | ATHROW | MONITORENTER => {
                let object = self.pop(Type::Ref);
                self.check_not_null(object)?;
                match opcode {
                    ARRAYLENGTH => self.length(object),
                    ATHROW => return self.throw(object),
                    _ => {
                        let state = self.state_for_lock();
                        self.lock(object, state)
                    }
                }
            }
            MONITOREXIT => return self.unlock(),
            _ => {
                self.shuffle(opcode);
                return Ok(());
            }
        };
        self.push(result);
        Ok(())
    }

    fn arithmetic(&mut self, op: Binary, ty: Type) -> Result<Value, Refusal> {
        let (right, left) = (self.pop(if op.is_shift() { Type::Int } else { ty }), self.pop(ty));
        if op == Binary::Remainder && ty.is_float() {
            let leaf = if ty == Type::Float {
                leaves::float_remainder as *const ()
            } else {
                leaves::double_remainder as *const ()
            };
            return Ok(self.folder.op(Op::Call(Callee::Leaf(leaf as usize, Writes::Nothing)), ty, &[left, right]));
        }
        if matches!(op, Binary::Divide | Binary::Remainder) && !ty.is_float() {
            let is_zero = self.folder.is_zero(right);
            self.check((is_zero, false), Reason::Zero, Helper::ThrowZero, &[])?;
        }
        Ok(self.folder.binary(op, left, right))
    }

    fn shuffle(&mut self, opcode: u8) {
        let super::Frame { slots, top, .. } = &mut self.frame;
        match opcode {
            POP | POP2 => *top -= 1 + usize::from(opcode - POP),
            DUP..=DUP2_X2 => {
                let (count, skipped) = (1 + usize::from(opcode - DUP) / 3, usize::from(opcode - DUP) % 3);
                slots.copy_within(*top - count..*top, *top);
                slots[*top - count - skipped..*top].rotate_right(count);
                *top += count;
            }
            SWAP => slots.swap(*top - 1, *top - 2),
            _ => {}
        }
    }

    /// Keeps the bits that a variable of this kind can hold.
    pub(super) fn narrow(&mut self, kind: Kind, value: Value) -> Value {
        match kind {
            Kind::Boolean => self.folder.binary_with(Binary::And, value, 1),
            Kind::Byte => self.folder.unary(Unary::ToByte, Type::Int, value),
            Kind::Char => self.folder.unary(Unary::ToChar, Type::Int, value),
            Kind::Short => self.folder.unary(Unary::ToShort, Type::Int, value),
            _ => value,
        }
    }
}
