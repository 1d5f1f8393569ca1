//! The types of the locals and the operand stack at one instruction, and checked access to them.

use super::types::{OBJECT, Type};
use super::{Fault, Result, Verifier, rejected, require};
use crate::{Kind, descriptor};

#[derive(Clone, Default)]
pub(super) struct Frame {
    /// Those past the end are `Top`.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// A constructor has yet to call another one.
    pub this_uninitialized: bool,
    /// The subroutines that are running, outermost first.
    pub subroutines: Vec<Subroutine>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Subroutine {
    pub entry: u16,
    /// The locals that it may have changed; none past the end.
    pub changed: Vec<bool>,
}

impl Subroutine {
    pub fn has_changed(&self, index: usize) -> bool {
        self.changed.get(index) == Some(&true)
    }

    pub fn change(&mut self, index: usize) {
        *grown(&mut self.changed, index, false) = true;
    }
}

/// The item at `index`, after filling up to there.
#[inline]
fn grown<T: Clone>(items: &mut Vec<T>, index: usize, filler: T) -> &mut T {
    if items.len() <= index {
        items.resize(index + 1, filler);
    }
    &mut items[index]
}

impl Frame {
    #[inline]
    pub fn local(&self, index: usize) -> Type {
        self.locals.get(index).copied().unwrap_or(Type::Top)
    }

    /// The other half of a value that is overwritten may stay, since a load checks both.
    #[inline]
    pub fn set_local(&mut self, index: usize, value: Type) {
        *grown(&mut self.locals, index, Type::Top) = value;
        self.subroutines.iter_mut().for_each(|subroutine| subroutine.change(index));
    }

    /// Replaces one type wherever it is.
    pub fn replace(&mut self, old: Type, new: Type) {
        self.stack.iter_mut().filter(|slot| **slot == old).for_each(|slot| *slot = new);
        for index in 0..self.locals.len() {
            if self.locals[index] == old {
                self.set_local(index, new);
            }
        }
    }

    /// How much work it is to copy or compare this frame.
    pub fn size(&self) -> usize {
        self.locals.len() + self.stack.len() + self.subroutines.iter().map(|it| it.changed.len() + 4).sum::<usize>()
    }
}

/// Appends the one or two slots of a value.
#[inline]
pub(super) fn append(slots: &mut Vec<Type>, value: Type) {
    slots.push(value);
    if value.is_wide() {
        slots.push(Type::Upper);
    }
}

impl Verifier<'_, '_> {
    pub(super) fn enter_method(&mut self) -> Result<()> {
        let frame = &mut self.frame;
        frame.locals.clear();
        frame.stack.clear();
        frame.subroutines.clear();
        frame.this_uninitialized = self.method.name == "<init>" && self.types.this != OBJECT;
        if frame.this_uninitialized {
            frame.locals.push(Type::UninitializedThis);
        } else if !self.method.is_static() {
            frame.locals.push(Type::Object(self.types.this));
        }
        for parameter in descriptor::parameters(&self.method.descriptor) {
            append(&mut frame.locals, self.types.of(parameter));
        }
        require!(frame.locals.len() <= self.code.max_locals.into(), "The arguments do not fit into the locals");
        Ok(())
    }

    #[inline]
    pub(super) fn push(&mut self, value: Type) -> Result<()> {
        append(&mut self.frame.stack, value);
        self.check_height()
    }

    #[inline]
    pub(super) fn check_height(&self) -> Result<()> {
        let limit = self.code.max_stack;
        require!(self.frame.stack.len() <= limit.into(), "Operand stack overflow: max_stack is {limit}");
        Ok(())
    }

    /// Pops a whole value.
    #[inline]
    pub(super) fn pop(&mut self) -> Result<Type> {
        match self.frame.stack.pop() {
            Some(Type::Upper) => self.frame.stack.pop(),
            other => other,
        }
        .ok_or_else(underflow)
    }

    /// Pops a value that is assignable to `expected`, and gives its own type.
    #[inline]
    pub(super) fn pop_as(&mut self, expected: Type) -> Result<Type> {
        let found = self.pop()?;
        self.expect(found, expected)?;
        Ok(found)
    }

    #[inline]
    pub(super) fn expect(&mut self, found: Type, expected: Type) -> Result<()> {
        if self.types.is_assignable(found, expected)? {
            return Ok(());
        }
        Err(self.bad_operand(found, &self.types.describe(expected)))
    }

    /// Pops a value of a kind; a reference may be uninitialized.
    #[inline]
    pub(super) fn pop_kind(&mut self, kind: Kind) -> Result<Type> {
        let found = self.pop()?;
        if is_of_kind(found, kind) { Ok(found) } else { Err(self.bad_operand(found, kind.keyword())) }
    }

    #[cold]
    pub(super) fn bad_operand(&self, found: Type, expected: &str) -> Fault {
        rejected!("Bad type on operand stack: expected {expected}, found {}", self.types.describe(found))
    }

    /// Checks that the top `slots` slots are whole, usable values.
    pub(super) fn check_whole(&self, slots: usize) -> Result<()> {
        let start = self.frame.stack.len().checked_sub(slots).ok_or_else(underflow)?;
        match &self.frame.stack[start..] {
            [Type::Upper, ..] => Err(self.bad_operand(Type::Upper, "a whole value")),
            top if top.contains(&Type::Top) => Err(self.bad_operand(Type::Top, "a value")),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn load(&self, kind: Kind, index: u16) -> Result<Type> {
        let mut found = self.frame.local(index.into());
        if found.is_wide() && self.frame.local(usize::from(index) + 1) != Type::Upper {
            found = Type::Top;
        }
        let expected = kind.keyword();
        require!(
            is_of_kind(found, kind),
            "Bad type in local {index}: expected {expected}, found {}",
            self.types.describe(found)
        );
        Ok(found)
    }

    #[inline]
    pub(super) fn store(&mut self, index: u16, value: Type) -> Result<()> {
        let index = usize::from(index);
        self.budget.visit(index.saturating_sub(self.frame.locals.len()) + self.frame.subroutines.len() * index)?;
        self.frame.set_local(index, value);
        if value.is_wide() {
            self.frame.set_local(index + 1, Type::Upper);
        }
        Ok(())
    }
}

#[inline]
fn is_of_kind(found: Type, kind: Kind) -> bool {
    if kind == Kind::Reference { found.is_reference() } else { found == Type::primitive(kind) }
}

#[cold]
fn underflow() -> Fault {
    rejected!("Operand stack underflow")
}
