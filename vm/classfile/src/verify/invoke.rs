//! Instructions that use a member: field access, calls and construction.

use smallvec::SmallVec;

use super::types::{ClassId, OBJECT, Type};
use super::{Mode, Result, Verifier, rejected, require};
use crate::name::text;
use crate::opcode::*;
use crate::pool::tag;
use crate::{Instruction, PoolIndex, descriptor, try_decode};

impl<'a> Verifier<'a, '_> {
    pub(super) fn step_field(&mut self, opcode: u8, index: PoolIndex) -> Result<()> {
        let (owner, name, descriptor) = self.class.pool.member_text(index);
        let value = self.types.of(descriptor);
        if matches!(opcode, PUTSTATIC | PUTFIELD) {
            self.pop_as(value)?;
        }
        if matches!(opcode, GETFIELD | PUTFIELD) {
            let owner = self.types.at(owner);
            let object = self.pop()?;
            // A constructor may set its class's own fields before it calls another.
            let is_early_store = opcode == PUTFIELD
                && object == Type::UninitializedThis
                && owner == self.types.this
                && self.class.field(name, descriptor).is_some();
            if !is_early_store {
                self.expect(object, Type::Object(owner))?;
                self.check_protected(object, owner, name, descriptor)?;
            }
        }
        if matches!(opcode, GETSTATIC | GETFIELD) { self.push(value) } else { Ok(()) }
    }

    pub(super) fn step_invoke(&mut self, opcode: u8, index: PoolIndex) -> Result<()> {
        let (owner, name, descriptor) = self.class.pool.member_text(index);
        self.budget.visit(descriptor.len() / 8)?;
        let is_construction = name == b"<init>";
        if opcode == INVOKESPECIAL && !is_construction {
            self.check_special_owner(owner, self.class.pool.tag(index) == tag::INTERFACE_METHOD)?;
        }
        let parameters: SmallVec<[&[u8]; 8]> = descriptor::parameters(descriptor).collect();
        for parameter in parameters.iter().rev() {
            let expected = self.types.of(parameter);
            self.pop_as(expected)?;
        }
        if !matches!(opcode, INVOKESTATIC | INVOKEDYNAMIC) {
            let owner = self.types.at(owner);
            if is_construction {
                return self.construct(owner, descriptor);
            }
            let receiver = self.pop_as(Type::Object(if opcode == INVOKESPECIAL { self.types.this } else { owner }))?;
            if opcode == INVOKEVIRTUAL {
                self.check_protected(receiver, owner, name, descriptor)?;
            }
        }
        match descriptor::return_type(descriptor) {
            b"V" => Ok(()),
            result => {
                let result = self.types.of(result);
                self.push(result)
            }
        }
    }

    /// `invokespecial` may name this class, a superclass or a direct superinterface.
    fn check_special_owner(&mut self, owner: PoolIndex, is_interface: bool) -> Result<()> {
        let name = self.class.pool.class_text(owner);
        let (this, owner) = (self.types.this, self.types.at(owner));
        let is_allowed = if owner == this || self.class.super_name.as_deref() == Some(name) {
            true
        } else if self.types.mode == Mode::Inference {
            !name.starts_with(b"[") && self.types.extends(this, owner)?
        } else {
            self.class.interfaces.iter().any(|interface| **interface == *name)
                || self.types.is_subtype(this, owner)? && !is_interface
        };
        require!(is_allowed, "Bad invokespecial: {} is neither a superclass nor a direct superinterface", text(name));
        Ok(())
    }

    fn construct(&mut self, owner: ClassId, descriptor: &'a [u8]) -> Result<()> {
        let object = self.pop()?;
        let wrong = |types: &super::Types, class| {
            let [owner, class] = [owner, class].map(|id| types.describe(Type::Object(id)));
            rejected!("Call to a constructor of {owner} on an uninitialized {class}")
        };
        let class = match object {
            Type::UninitializedThis => {
                if owner != self.types.this && self.class.super_name.as_deref() != Some(self.types.name(owner)) {
                    return Err(wrong(self.types, self.types.this));
                }
                self.frame.this_uninitialized = false;
                self.types.this
            }
            Type::Uninitialized(bci) => {
                let Some((Instruction::New(index), _)) = try_decode(&self.code.bytes, bci) else {
                    return Err(rejected!("There is no new instruction at offset {bci}"));
                };
                let class = self.types.at(index);
                if class != owner {
                    return Err(wrong(self.types, class));
                }
                self.check_protected(Type::Object(class), class, b"<init>", descriptor)?;
                class
            }
            other => return Err(self.bad_operand(other, "an uninitialized object")),
        };
        self.replace(object, Type::Object(class))
    }

    /// A protected member from another package may be used only on objects of this class (JVMS 4.10.1.8).
    fn check_protected(&mut self, object: Type, owner: ClassId, name: &[u8], descriptor: &[u8]) -> Result<()> {
        let this = self.types.this;
        let Type::Object(class) = object else { return Ok(()) };
        if class == this || owner == this || !self.types.is_foreign_protected(owner, name, descriptor)? {
            return Ok(());
        }
        let is_array_clone = owner == OBJECT && name == b"clone" && self.types.element_kind(class).is_some();
        // `Object` must not pass for this class merely because this is an interface.
        require!(
            is_array_clone || class != OBJECT && self.types.is_subtype(class, this)?,
            "Bad access to the protected member {} on a {}",
            text(name),
            self.types.describe(object)
        );
        Ok(())
    }
}
