//! Removes loads whose value is known: from an earlier load or store, or from an object that cannot change.

use serval_classfile::Kind;

use super::Folder;
use crate::ir::{Access, Address, Fixed, Location, Op, Stability, Stamp, Value, Writes};

/// The memory cells whose contents are known at some point.
#[derive(Clone, Default)]
pub struct Memory(Vec<Cell>);

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    access: Access,
    base: Value,
    index: Option<Value>,
    value: Value,
}

/// Bounds the cost of searching and merging; the oldest cell goes first.
const MOST_CELLS: usize = 48;

impl Memory {
    /// Keeps what is also known on another path.
    pub fn intersect(&mut self, other: &Memory) {
        self.0.retain(|cell| other.0.contains(cell));
    }

    /// Forgets the cells that `changes` says may be written.
    pub fn forget(&mut self, changes: impl Fn(Access) -> bool) {
        self.0.retain(|cell| !changes(cell.access));
    }
}

impl Writes {
    pub fn changes(self, access: Access) -> bool {
        match self {
            Writes::Nothing => false,
            Writes::Elements => access.location == Location::Element,
            Writes::Anything => access.stability != Stability::Final && access.location != Location::Fixed,
            Writes::EvenFinals => access.location != Location::Fixed,
        }
    }
}

impl Folder<'_> {
    pub(super) fn simplify_load(&mut self, value: Value, access: Access) -> Option<Value> {
        let (ty, base) = (self.graph[value].ty, self.graph[value].inputs[0]);
        let index = self.graph[value].inputs.get(1).copied();
        if access.kind != Kind::Reference {
            self.graph[value].stamp = self.graph[value].stamp.intersect(Stamp::stored(access.kind), self.classes);
        } else if access.location == Location::Element {
            let component = self.stamp(base).class.and_then(|array| self.classes.component(array));
            self.graph[value].stamp = component.map_or(Stamp::any(ty), |class| Stamp::instance(class, self.classes));
        }
        if let (Location::Fixed, Some(class)) = (access.location, self.class_constant(base)) {
            return Some(match self.classes.read_fixed(class, access.offset as usize)? {
                Fixed::Bits(bits) => self.graph.constant(ty, bits),
                Fixed::Class(class) => self.graph.address(Address::Class(class)),
            });
        }
        if let Some(object) = self.graph.object(base)
            && let Some(index) = index.map_or(Some(0), |index| self.stamp(index).constant())
            && let Some(literal) = self.classes.read(object, access, index)
        {
            return Some(self.literal(ty, literal));
        }
        let known =
            self.memory.0.iter().find(|cell| (cell.base, cell.index, cell.access) == (base, index, access))?.value;
        self.refine(known, self.graph[value].stamp);
        Some(known)
    }

    pub(super) fn simplify_length(&mut self, value: Value) -> Option<Value> {
        self.graph[value].stamp = Stamp::LENGTH;
        let array = self.graph[value].inputs[0];
        if let Op::NewArray(_) = self.graph[array].op {
            return Some(self.graph.input(array, 1));
        }
        self.classes.length(self.graph.object(array)?).map(|length| self.int(length))
    }

    pub(super) fn update_memory(&mut self, value: Value) {
        let node = &self.graph[value];
        let writes = node.op.writes();
        if writes != Writes::Nothing {
            return self.memory.forget(|access| writes.changes(access));
        }
        let (access, address, content) = match (node.op, &node.inputs[..]) {
            (Op::Load(access), address) => (access, address, value),
            (Op::Store(access), [address @ .., content]) => (access, address, *content),
            _ => return,
        };
        let cell = Cell { access, base: address[0], index: address.get(1).copied(), value: content };
        let mut cells = std::mem::take(&mut self.memory.0);
        if content != value {
            cells.retain(|other| !self.may_alias(&cell, other));
        }
        // A store of a small integer keeps only its low bits.
        let is_exact = self.stamp(content).is_within(Stamp::stored(access.kind));
        if is_exact && matches!(access.location, Location::Field(_) | Location::Element) {
            if cells.len() >= MOST_CELLS {
                cells.remove(0);
            }
            cells.push(cell);
        }
        self.memory.0 = cells;
    }

    /// Records what a field holds.
    pub fn assume_field(&mut self, base: Value, access: Access, value: Value) {
        self.memory.0.insert(0, Cell { access, base, index: None, value });
    }

    fn may_alias(&self, first: &Cell, second: &Cell) -> bool {
        let are_apart = |(first, second): (Value, Value)| {
            let (first, second) = (self.stamp(first), self.stamp(second));
            first.high < second.low || second.high < first.low
        };
        first.access.overlaps(second.access)
            && !self.are_distinct(first.base, second.base)
            && !first.index.zip(second.index).is_some_and(are_apart)
    }
}
