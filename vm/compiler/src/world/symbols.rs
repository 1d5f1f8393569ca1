//! The numbers in machine code that differ between loaders and between processes.

use serde::{Deserialize, Serialize};
use serval_runtime::compiled::layout;

use super::{Id, World};

/// In stored code, `T` is a number from the journal.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Symbol<T = Id> {
    /// The address of a class or a method, or the [root](World::root) of an object.
    Address(T),
    /// The address that the offsets of a class's static fields count from.
    Statics(T),
    /// Where a subtype that has been tested may have the class.
    CheckOffset(T),
    /// The address of a word that is zero for as long as the code's assumptions hold.
    InvalidationFlag,
    /// A routine of the VM, by its distance from another. Only this sort takes more than 31 bits.
    Routine(i64),
}

impl Symbol {
    pub fn routine(address: usize) -> Symbol {
        Symbol::Routine(Symbol::distance_in_program(address))
    }

    pub(super) fn distance_in_program(address: usize) -> i64 {
        address.wrapping_sub(layout::dispatch_stub()) as i64
    }
}

impl<T> Symbol<T> {
    fn map<U>(self, change: impl FnOnce(T) -> Option<U>) -> Option<Symbol<U>> {
        Some(match self {
            Symbol::Address(it) => Symbol::Address(change(it)?),
            Symbol::Statics(it) => Symbol::Statics(change(it)?),
            Symbol::CheckOffset(it) => Symbol::CheckOffset(change(it)?),
            Symbol::InvalidationFlag => Symbol::InvalidationFlag,
            Symbol::Routine(distance) => Symbol::Routine(distance),
        })
    }
}

impl World<'_> {
    pub fn value_of(&self, symbol: Symbol) -> usize {
        match symbol {
            Symbol::Address(Id::Class(class)) => class.0 as usize,
            Symbol::Address(Id::Method(method)) => method.0 as usize,
            Symbol::Address(Id::Object(object)) => self.root(object),
            Symbol::Statics(Id::Class(class)) => self.class(class).mirror.address(),
            Symbol::CheckOffset(Id::Class(class)) => self.class(class).check_offset as usize,
            Symbol::Statics(_) | Symbol::CheckOffset(_) => unreachable!("{symbol:?} is not of a class"),
            Symbol::InvalidationFlag => self.invalid.as_ptr() as usize,
            Symbol::Routine(distance) => layout::dispatch_stub().wrapping_add(distance as usize),
        }
    }

    /// The symbol as a world that has replayed this one's journal can [read](World::import) it.
    pub fn export(&self, symbol: Symbol) -> Option<Symbol<u16>> {
        symbol.map(|id| Some(self.number(id)).filter(|&number| number != 0))
    }

    pub fn import(&self, symbol: Symbol<u16>) -> Option<Symbol> {
        symbol.map(|number| self.journal.borrow().id(number))
    }
}
