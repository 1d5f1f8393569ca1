//! Fields, arrays, allocation, casts and locks.

use serval_classfile::opcode::{GETFIELD, GETSTATIC, PUTFIELD, PUTSTATIC};
use serval_classfile::{Instruction, Kind};
use serval_runtime::compiled::{Helper, Reason};

use super::Builder;
use crate::Refusal;
use crate::ir::{
    Access, Address, Callee, ClassId, Condition, IfNull, Location, Node, Op, Stamp, StateId, Type, Value, Writes,
};
use crate::world::Field;

impl Builder<'_> {
    /// Translates an instruction that names something. One that the interpreter has not resolved is left to it.
    pub(super) fn linked(&mut self, instruction: Instruction) -> Result<(), Refusal> {
        let (world, method, bci) = (self.world, self.here.method, self.bci());
        match instruction {
            Instruction::Constant(index) if let Some((ty, literal)) = world.constant(method, index) => {
                let value = self.folder.literal(ty, literal);
                self.push(value);
            }
            Instruction::Field { opcode, .. } if let Some(field) = world.field_at(method, bci) => {
                self.field(opcode, field)?
            }
            Instruction::NewArray(_) | Instruction::NewReferenceArray(_)
                if let Some(class) = world.class_at(method, bci) =>
            {
                let length = self.pop(Type::Int);
                let is_negative = self.folder.compare_with(Condition::Less, length, 0);
                self.check((is_negative, false), Reason::Bounds, Helper::ThrowNegative, &[length])?;
                let array = self.new_array(class, length);
                self.push(array);
            }
            Instruction::New(_) if let Some(class) = world.class_at(method, bci) => {
                self.check_initialized(class);
                let object = self.allocate(Op::New(class), &[], Stamp::exactly(class));
                self.push(object);
            }
            Instruction::NewMultiArray(_, dimensions) if let Some(class) = world.class_at(method, bci) => {
                let mut arguments = vec![self.class_address(class), self.folder.int(dimensions.into())];
                arguments.extend(self.pop_all(&vec![Kind::Int; dimensions.into()]));
                let call = Node::new(Op::Call(Callee::Helper(Helper::AllocateNested)), Type::Ref, &arguments);
                let array = self.call(Node { stamp: Stamp::exactly(class), ..call })?;
                self.push(array);
            }
            Instruction::CheckCast(_) | Instruction::InstanceOf(_) => {
                let (object, is_cast) = (self.pop(Type::Ref), matches!(instruction, Instruction::CheckCast(_)));
                // With a state from here, a guard on the result need not compute it.
                self.state();
                let result = match world.class_at(method, bci) {
                    Some(class) if is_cast => self.check_cast(object, class).map(|()| object)?,
                    Some(class) => self.instance_of(object, class, IfNull::False),
                    // A test of null does not resolve its class.
                    None => {
                        let is_null = self.folder.is_zero(object);
                        self.guard(is_null, true, Reason::Unhandled);
                        if is_cast { self.folder.null() } else { self.folder.int(0) }
                    }
                };
                self.push(result);
            }
            _ => self.deoptimize(Reason::Unhandled),
        }
        Ok(())
    }

    fn field(&mut self, opcode: u8, field: Field) -> Result<(), Refusal> {
        let (kind, ty) = (field.access.kind, Type::of(field.access.kind));
        let stored = matches!(opcode, PUTFIELD | PUTSTATIC).then(|| self.pop(ty));
        let base = if matches!(opcode, GETFIELD | PUTFIELD) {
            self.pop(Type::Ref)
        } else {
            self.folder.graph.address(Address::Statics(field.holder))
        };
        match opcode {
            GETSTATIC | PUTSTATIC => self.check_initialized(field.holder),
            _ => self.check_not_null(base)?,
        }
        if let Some(value) = stored {
            let value = self.narrow(kind, value);
            if self.folder.graph.bits(value) == Some(0) && self.is_untouched(base, field.access) {
                return Ok(());
            }
            let is_private = self.is_new_since(base, self.history.private_from);
            self.store(field.access, &[base], value);
            if field.is_volatile && !is_private {
                self.folder.op(Op::Fence(true), Type::Void, &[]);
            }
            return Ok(());
        }
        let value = match field.constant {
            Some(literal) => self.folder.literal(ty, literal),
            None => self.folder.add(Node { stamp: field.stamp, ..Node::new(Op::Load(field.access), ty, &[base]) }),
        };
        if field.is_volatile && self.folder.graph[value].op == Op::Load(field.access) {
            self.folder.op(Op::Fence(false), Type::Void, &[]);
        }
        self.push(value);
        Ok(())
    }

    /// Whether a field of a new object still holds zero.
    fn is_untouched(&self, object: Value, field: Access) -> bool {
        let graph = &self.folder.graph;
        let is_harmless = |&&value: &&Value| match graph[value].op {
            Op::Store(other) => other.location != Location::Any && other.offset != field.offset,
            op => value != object && op.writes() == Writes::Nothing,
        };
        matches!(graph[object].op, Op::New(_))
            && graph[self.folder.block].nodes.iter().rev().find(|it| !is_harmless(it)) == Some(&object)
    }

    fn is_new_since(&self, object: Value, first: Value) -> bool {
        object >= first && matches!(self.folder.graph[object].op, Op::New(_) | Op::NewArray(_))
    }

    pub(super) fn store(&mut self, access: Access, address: &[Value], value: Value) {
        self.folder.op(Op::Store(access), Type::Void, &[address, &[value]].concat());
        self.note_write(address[0]);
    }

    /// A write to an object that is newer than the current state is no side effect: the interpreter makes another.
    pub(super) fn note_write(&mut self, object: Value) {
        if !self.is_new_since(object, self.history.private_from) {
            self.side_effect();
        }
        self.history.state.take_if(|state| object < state.1);
    }

    pub(super) fn load_element(&mut self, kind: Kind) -> Result<Value, Refusal> {
        let (index, array) = (self.pop(Type::Int), self.pop(Type::Ref));
        self.check_index(array, index)?;
        Ok(self.folder.op(Op::Load(Access::element(kind)), Type::of(kind), &[array, index]))
    }

    pub(super) fn store_element(&mut self, kind: Kind) -> Result<(), Refusal> {
        let (value, index, array) = (self.pop(Type::of(kind)), self.pop(Type::Int), self.pop(Type::Ref));
        self.check_index(array, index)?;
        let mut value = self.narrow(kind, value);
        if kind == Kind::Reference {
            self.check_store(array, value)?;
        } else if kind == Kind::Byte && !self.stamp(value).is_within(Stamp::BOOLEAN) {
            // The same instruction stores booleans, and then keeps only the lowest bit.
            let is_boolean = self.has_class(array, self.world.primitive_array(Kind::Boolean));
            let bit = self.narrow(Kind::Boolean, value);
            value = self.folder.op(Op::Select, Type::Int, &[is_boolean, bit, value]);
        }
        self.store(Access::element(kind), &[array, index], value);
        Ok(())
    }

    pub(super) fn allocate(&mut self, op: Op, inputs: &[Value], stamp: Stamp) -> Value {
        let node = Node { stamp, ..Node::new(op, Type::Ref, inputs) };
        if self.is_caught() { self.add_with_state(node) } else { self.folder.add(node) }
    }

    pub(super) fn new_array(&mut self, class: ClassId, length: Value) -> Value {
        let address = self.class_address(class);
        let kind = self.world.element_kind(class).unwrap_or(Kind::Reference);
        self.allocate(Op::NewArray(kind), &[address, length], Stamp::exactly(class))
    }

    pub(super) fn mirror(&mut self, class: ClassId) -> Value {
        self.folder.object(self.world.mirror(class))
    }

    /// The state in which the current instruction throws if it cannot take a lock, where that meets handlers or locks.
    pub(super) fn state_for_lock(&mut self) -> Option<StateId> {
        self.is_caught().then(|| self.capture(self.top_before, false))
    }

    pub(super) fn lock(&mut self, object: Value, state: Option<StateId>) -> Value {
        if self.tracks_locks() {
            self.frame.locks.push(object);
        } else {
            // Deoptimization could not take a lock that it does not know of, so the object has to stay.
            self.folder.op(Op::Fence(false), Type::Void, &[object]);
        }
        self.side_effect();
        self.folder.add(Node { state, ..Node::new(Op::Lock, Type::Void, &[object]) })
    }

    pub(super) fn unlock(&mut self) -> Result<(), Refusal> {
        let object = self.pop(Type::Ref);
        if self.tracks_locks() {
            let is_own = self.frame.locks.len() > usize::from(self.owns_method_lock());
            self.frame.locks.pop_if(|newest| is_own && *newest == object).ok_or(Refusal::UnbalancedLocks)?;
        } else {
            self.check_not_null(object)?;
        }
        self.effect(Op::Unlock, Type::Void, &[object]);
        Ok(())
    }

    /// Reads memory that nothing is known about.
    pub(super) fn load_raw(&mut self, kind: Kind, address: &[Value], offset: usize) -> Value {
        self.folder.op(Op::Load(Access::new(Location::Any, kind, offset)), Type::of(kind), address)
    }
}
