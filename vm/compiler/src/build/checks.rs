//! The checks that instructions make. One that has never failed is a guard; one that has throws in compiled code.

use serval_classfile::Kind;
use serval_runtime::class::State;
use serval_runtime::compiled::{Helper, Reason, layout};

use super::Builder;
use super::branches::UNSEEN;
use crate::Refusal;
use crate::ir::{Access, Address, Binary, ClassId, Classes, Condition, IfNull, Location, Op, Stamp, Type, Value};

impl Builder<'_> {
    /// Carries on only where the condition has the expected truth. Elsewhere, `helper` throws.
    pub(super) fn check(
        &mut self,
        (condition, expected): (Value, bool),
        reason: Reason,
        helper: Helper,
        arguments: &[Value],
    ) -> Result<(), Refusal> {
        if self.folder.decide(condition) == Some(expected) || self.may_speculate(reason) {
            self.guard(condition, expected, reason);
            return Ok(());
        }
        let fails = self.fork(condition, expected, 1.0 - UNSEEN);
        self.aside(fails, |this| this.raise(helper, arguments))
    }

    pub(super) fn check_not_null(&mut self, object: Value) -> Result<(), Refusal> {
        if self.stamp(object).excludes_zero() {
            return Ok(());
        }
        let is_null = self.folder.is_zero(object);
        self.check((is_null, false), Reason::Null, Helper::ThrowNull, &[])
    }

    pub(super) fn check_index(&mut self, array: Value, index: Value) -> Result<(), Refusal> {
        self.check_not_null(array)?;
        let length = self.length(array);
        let is_inside = self.folder.compare(Condition::Below, index, length);
        self.check((is_inside, true), Reason::Bounds, Helper::ThrowIndex, &[index, length])
    }

    pub(super) fn check_cast(&mut self, object: Value, class: ClassId) -> Result<(), Refusal> {
        let fits = self.instance_of(object, class, IfNull::True);
        let address = self.class_address(class);
        self.check((fits, true), Reason::Cast, Helper::ThrowCast, &[object, address])?;
        self.folder.refine(object, Stamp::instance(class, self.world));
        Ok(())
    }

    /// Tests an object's type. Where the instruction has only ever seen one class, guards on that instead.
    pub(super) fn instance_of(&mut self, object: Value, class: ClassId, if_null: IfNull) -> Value {
        let test = self.folder.op(Op::InstanceOf(class, if_null), Type::Int, &[object]);
        if self.folder.decide(test).is_some() || !self.may_speculate(Reason::Receiver) {
            return test;
        }
        let seen = self.world.seen_classes(self.here.method, self.bci());
        if seen.has_null || !self.may_speculate(Reason::Null) {
            return test;
        }
        let is_null = self.folder.is_zero(object);
        self.guard(is_null, false, Reason::Null);
        if let ([(only, _)], 0) = (&seen.classes[..], seen.others)
            && self.can_be(object, *only)
        {
            let is_same = self.has_class(object, *only);
            self.guard(is_same, true, Reason::Receiver);
        }
        self.folder.op(Op::InstanceOf(class, if_null), Type::Int, &[object])
    }

    /// Whether what is known of an object allows it to have exactly this class, so that testing for that is of use.
    pub(super) fn can_be(&self, object: Value, class: ClassId) -> bool {
        let known = self.stamp(object);
        let is_supertype = |supertype| self.world.guessing(|| self.world.is_subtype(class, supertype));
        known.class.into_iter().chain(known.interface).all(is_supertype)
            && known.exact_class().is_none_or(|it| it == class)
    }

    pub(super) fn has_class(&mut self, object: Value, class: ClassId) -> Value {
        let (actual, wanted) = (self.class_of(object), self.class_address(class));
        self.folder.compare(Condition::Equal, actual, wanted)
    }

    /// Checks that an array of references can hold a value.
    pub(super) fn check_store(&mut self, array: Value, value: Value) -> Result<(), Refusal> {
        if self.stamp(value).constant().is_some() {
            return Ok(());
        }
        let declared = self.stamp(array).class.filter(|&class| self.world.component(class).is_some());
        if let Some(declared) = declared.filter(|_| self.may_speculate(Reason::Covariant)) {
            let is_same = self.has_class(array, declared);
            self.guard(is_same, true, Reason::Covariant);
        }
        if let Some(component) = self.stamp(array).exact_class().and_then(|class| self.world.component(class)) {
            let fits = self.folder.op(Op::InstanceOf(component, IfNull::True), Type::Int, &[value]);
            return self.check((fits, true), Reason::Cast, Helper::ThrowStore, &[value]);
        }
        let is_null = self.folder.is_zero(value);
        let mut edges = Vec::from_iter(self.fork(is_null, false, 0.9));
        if !self.folder.stopped {
            let (array_class, class) = (self.class_of(array), self.class_of(value));
            let component = self.load_fixed(Kind::Long, array_class, layout::COMPONENT);
            let fits = self.folder.op(Op::IsSubtype, Type::Int, &[class, component]);
            self.check((fits, true), Reason::Cast, Helper::ThrowStore, &[value])?;
        }
        edges.extend(self.suspend());
        self.merge(edges)
    }

    /// Leaves to the interpreter the use of a class that is neither initialized nor being initialized by this thread.
    pub(super) fn check_initialized(&mut self, class: ClassId) {
        if self.world.is_initialized(class) {
            return;
        }
        let (address, thread) = (self.class_address(class), self.thread());
        let state = self.load_raw(Kind::Byte, &[address], layout::CLASS_STATE);
        let initializer = self.load_raw(Kind::Long, &[address], layout::INITIALIZER);
        let is_done = self.folder.compare_with(Condition::Equal, state, State::Initialized as i64);
        let is_mine = self.folder.compare(Condition::Equal, initializer, thread);
        let is_usable = self.folder.binary(Binary::Or, is_done, is_mine);
        self.guard(is_usable, true, Reason::Unhandled);
        self.folder.op(Op::Fence(false), Type::Void, &[]);
    }

    /// Keeps a frame that is running during a swap from entering the old body of an inlined method.
    pub(super) fn check_not_swapped(&mut self, method: crate::world::Method) {
        if method.is_swappable() {
            let flag = self.folder.graph.address(Address::InvalidationFlag);
            let is_invalid = self.load_raw(Kind::Int, &[flag], 0);
            let holds = self.folder.compare_with(Condition::Equal, is_invalid, 0);
            self.guard(holds, true, Reason::Hierarchy);
        }
    }

    pub(super) fn thread(&mut self) -> Value {
        self.folder.graph.intern(Op::Thread, Type::Long, Stamp::any(Type::Long))
    }

    pub(super) fn class_address(&mut self, class: ClassId) -> Value {
        self.folder.graph.address(Address::Class(class))
    }

    pub(super) fn class_of(&mut self, object: Value) -> Value {
        self.folder.op(Op::ClassOf, Type::Long, &[object])
    }

    pub(super) fn length(&mut self, array: Value) -> Value {
        self.folder.op(Op::Length, Type::Int, &[array])
    }

    /// Reads VM data that never changes.
    pub(super) fn load_fixed(&mut self, kind: Kind, base: Value, offset: usize) -> Value {
        self.folder.op(Op::Load(Access::new(Location::Fixed, kind, offset)), Type::of(kind), &[base])
    }

    /// Reads the 32-bit address of a class or method.
    pub(super) fn load_address(&mut self, base: Value, offset: usize) -> Value {
        let address = self.load_fixed(Kind::Int, base, offset);
        self.folder.widen(address)
    }
}
