//! What each instruction requires of the frame, and how it changes it. Control flow is the two verifiers' own.

use super::types::{OBJECT, THROWABLE, Type};
use super::{Mode, Result, Verifier, rejected, require};
use crate::effect::{self, Effect};
use crate::name::text;
use crate::opcode::*;
use crate::{Instruction, Kind, descriptor};

impl Verifier<'_, '_> {
    /// The instruction has passed the static constraints.
    pub(super) fn step(&mut self, instruction: Instruction) -> Result<()> {
        use Instruction::*;
        let result = match instruction {
            Load(kind, index) => self.load(kind, index)?,
            Store(kind, index) => {
                let is_address = matches!(self.frame.stack.last(), Some(Type::ReturnAddress(_)));
                let value = if is_address && kind == Kind::Reference { self.pop() } else { self.pop_kind(kind) }?;
                return self.store(index, value);
            }
            Increment(index, _) => return self.load(Kind::Int, index).map(drop),
            Int(_) => Type::Int,
            Long(_) => Type::Long,
            Float(_) => Type::Float,
            Double(_) => Type::Double,
            Null => Type::Null,
            Constant(index) => self.types.of(self.class.pool.loaded_type(index).unwrap_or_default()),
            Branch { opcode, .. } => return self.pop_operands(opcode, effect::branch_operands(opcode)),
            Goto(_) | Ret(_) => return Ok(()),
            Jsr(entry) => Type::ReturnAddress(entry),
            Switch(_) => return self.pop_kind(Kind::Int).map(drop),
            Return(kind) => return self.step_return(kind),
            Field { opcode, index } => return self.step_field(opcode, index),
            Invoke { opcode, index } => return self.step_invoke(opcode, index),
            InvokeDynamic(index) => return self.step_invoke(INVOKEDYNAMIC, index),
            New(_) => {
                // An object from an earlier run of this instruction must not be initialized along with the new one.
                let object = Type::Uninitialized(self.bci);
                self.replace(object, Type::Top)?;
                object
            }
            NewArray(kind) => {
                self.pop_kind(Kind::Int)?;
                const NAMES: [&[u8]; 8] = [b"[Z", b"[B", b"[C", b"[S", b"[I", b"[J", b"[F", b"[D"];
                self.types.of(NAMES[kind as usize])
            }
            NewReferenceArray(index) => {
                self.pop_kind(Kind::Int)?;
                let component = self.types.at(index);
                Type::Object(self.types.array_of(component))
            }
            NewMultiArray(index, lengths) => {
                (0..lengths).try_for_each(|_| self.pop_kind(Kind::Int).map(drop))?;
                Type::Object(self.types.at(index))
            }
            CheckCast(index) => {
                self.pop_as(Type::Object(OBJECT))?;
                Type::Object(self.types.at(index))
            }
            InstanceOf(_) => self.pop_as(Type::Object(OBJECT)).map(|_| Type::Int)?,
            Simple(opcode) => return self.step_simple(opcode),
        };
        self.push(result)
    }

    pub(super) fn replace(&mut self, old: Type, new: Type) -> Result<()> {
        self.budget.visit(self.frame.size())?;
        self.frame.replace(old, new);
        Ok(())
    }

    fn step_simple(&mut self, opcode: u8) -> Result<()> {
        match effect::simple(opcode) {
            _ if opcode == ATHROW => self.pop_as(Type::Object(THROWABLE)).map(drop),
            _ if opcode == ARRAYLENGTH => match self.pop()? {
                Type::Null => self.push(Type::Int),
                Type::Object(id) if self.types.element_kind(id).is_some() => self.push(Type::Int),
                other => Err(self.bad_operand(other, "an array")),
            },
            Effect::Compute(operands, result) => {
                self.pop_operands(opcode, operands)?;
                if result == Kind::Void { Ok(()) } else { self.push(Type::primitive(result)) }
            }
            Effect::ArrayLoad(kind) => {
                let element = self.pop_element(kind)?;
                self.push(element)
            }
            Effect::ArrayStore(kind) => {
                // Whether a reference suits the array is checked at run time.
                self.pop_as(if kind == Kind::Reference { Type::Object(OBJECT) } else { Type::primitive(kind) })?;
                self.pop_element(kind).map(drop)
            }
            Effect::Pop(slots) => {
                self.check_whole(slots)?;
                self.frame.stack.truncate(self.frame.stack.len() - slots);
                Ok(())
            }
            Effect::Duplicate { slots, under } => {
                self.check_whole(slots)?;
                self.check_whole(slots + under)?;
                effect::duplicate(&mut self.frame.stack, slots, under);
                self.check_height()
            }
            Effect::Swap => {
                self.check_whole(1)?;
                self.check_whole(2)?;
                let height = self.frame.stack.len();
                self.frame.stack.swap(height - 1, height - 2);
                Ok(())
            }
        }
    }

    #[inline]
    fn pop_operands(&mut self, opcode: u8, kinds: &[Kind]) -> Result<()> {
        for &kind in kinds.iter().rev() {
            // Before stack maps, an uninitialized object could only be moved and tested for null.
            if kind == Kind::Reference && self.types.mode == Mode::Inference && !matches!(opcode, IFNULL | IFNONNULL) {
                self.pop_as(Type::Object(OBJECT))?;
            } else {
                self.pop_kind(kind)?;
            }
        }
        Ok(())
    }

    /// Pops an index and an array of `kind`, and gives the type of the element.
    fn pop_element(&mut self, kind: Kind) -> Result<Type> {
        self.pop_kind(Kind::Int)?;
        let array = self.pop()?;
        let suits = |actual: Kind| actual == kind || (actual, kind) == (Kind::Boolean, Kind::Byte);
        match array {
            Type::Null if kind == Kind::Reference => Ok(Type::Null),
            Type::Null => Ok(Type::primitive(kind)),
            Type::Object(id) if self.types.element_kind(id).is_some_and(suits) => {
                Ok(self.types.component(id).map_or(Type::primitive(kind), Type::Object))
            }
            _ => Err(self.bad_operand(array, &format!("an array of {}", kind.keyword()))),
        }
    }

    fn step_return(&mut self, kind: Kind) -> Result<()> {
        let declared = descriptor::return_type(&self.method.descriptor);
        if Kind::of(declared).widened() != kind {
            return Err(rejected!(
                "Wrong return instruction: {} for the return type {}",
                kind.keyword(),
                text(declared)
            ));
        }
        require!(!self.frame.this_uninitialized, "Constructor must call super() or this() before return");
        if kind != Kind::Void {
            let declared = self.types.of(declared);
            self.pop_as(declared)?;
        }
        Ok(())
    }
}
