//! Decides conditions from what is known, and learns from those that control has passed.

use std::cmp::Ordering;

use super::{Folder, arithmetic::order};
use crate::ir::{Binary, ClassId, Condition, IfNull, Op, Stamp, Type, Value};

impl Folder<'_> {
    pub(super) fn simplify_condition(&mut self, value: Value) -> Option<Value> {
        self.graph[value].stamp = Stamp::BOOLEAN;
        if let Some(truth) = self.decide(value) {
            return Some(self.int(truth.into()));
        }
        let first = self.graph[value].inputs[0];
        match self.graph[value].op {
            Op::Compare(condition) => return self.simplify_compare(value, condition),
            Op::InstanceOf(class, if_null) => {
                let known = self.stamp(first);
                match (known.is_instance(class, self.classes), if_null) {
                    (Some(true), IfNull::False) => {
                        let is_null = self.is_zero(first);
                        return Some(self.is_zero(is_null));
                    }
                    (Some(false), IfNull::True) => return Some(self.is_zero(first)),
                    _ if known.excludes_zero() => self.graph[value].op = Op::InstanceOf(class, IfNull::Impossible),
                    _ => {}
                }
            }
            Op::IsSubtype if self.graph[first].op == Op::ClassOf => {
                let class = self.class_constant(self.graph[value].inputs[1])?;
                let object = self.graph.input(first, 0);
                return Some(self.op(Op::InstanceOf(class, IfNull::Impossible), Type::Int, &[object]));
            }
            _ => {}
        }
        None
    }

    fn simplify_compare(&mut self, value: Value, condition: Condition) -> Option<Value> {
        let rank = |value: Value| (self.graph[value].op.floats(), self.graph.bits(value).is_some(), value);
        if condition == Condition::Equal && rank(self.graph[value].inputs[0]) > rank(self.graph[value].inputs[1]) {
            self.graph[value].inputs.swap(0, 1);
        }
        let (left, right) = (self.graph[value].inputs[0], self.graph[value].inputs[1]);
        let (order, greater) = match (self.graph.bits(left), self.graph.bits(right)) {
            (_, Some(1)) if condition == Condition::Equal && self.graph[left].op.is_condition() => return Some(left),
            (_, Some(0)) => (left, false),
            (Some(0), _) => (right, true),
            _ => return None,
        };
        // A three-way comparison that is only tested against zero becomes a direct one.
        let Op::Order(unordered) = self.graph[order].op else { return None };
        let (mut low, mut high) = (self.graph.input(order, 0), self.graph.input(order, 1));
        if greater {
            (low, high) = (high, low);
        }
        let holds_for_nan = self.graph[low].ty.is_float() && (unordered > 0) == greater;
        match condition {
            Condition::Less if holds_for_nan => {
                let opposite = self.compare(Condition::AtMost, high, low);
                Some(self.is_zero(opposite))
            }
            Condition::Less | Condition::Equal => Some(self.compare(condition, low, high)),
            _ => None,
        }
    }

    pub(super) fn simplify_select(&mut self, value: Value) -> Option<Value> {
        let (condition, sense) = self.plain_condition(self.graph[value].inputs[0], true);
        let inputs = &mut self.graph[value].inputs;
        inputs[0] = condition;
        if !sense {
            inputs.swap(1, 2);
        }
        let (yes, no) = (inputs[1], inputs[2]);
        self.graph[value].stamp = self.stamp(yes).union(self.stamp(no), self.classes);
        let is_boolean = self.graph[value].ty == Type::Int && self.stamp(condition).is_within(Stamp::BOOLEAN);
        match (self.decide(condition), self.graph.bits(yes), self.graph.bits(no)) {
            (Some(truth), ..) => Some(if truth { yes } else { no }),
            (_, Some(1), Some(0)) if is_boolean => Some(condition),
            (_, Some(0), Some(1)) if is_boolean => Some(self.is_zero(condition)),
            _ => (yes == no).then_some(yes),
        }
    }

    /// Strips negations from a condition, adjusting the truth that is wanted of it.
    pub fn plain_condition(&self, mut condition: Value, mut truth: bool) -> (Value, bool) {
        while self.graph[condition].op == Op::Compare(Condition::Equal) {
            let (inner, other) = (self.graph.input(condition, 0), self.graph.input(condition, 1));
            if self.graph[inner].ty != Type::Int || self.graph.bits(other) != Some(0) {
                break;
            }
            (condition, truth) = (inner, !truth);
        }
        (condition, truth)
    }

    pub fn class_constant(&self, address: Value) -> Option<ClassId> {
        self.graph.bits(address).filter(|&bits| bits != 0).map(|bits| ClassId(bits as u32))
    }

    /// Whether a value is known here to be other than zero, or known to be zero.
    pub fn decide(&self, condition: Value) -> Option<bool> {
        let known = self.stamp(condition);
        if known.excludes_zero() || known.constant().is_some() {
            return Some(known.excludes_zero());
        }
        let input = |index| self.graph.input(condition, index);
        match self.graph[condition].op {
            Op::Compare(condition) => self.decide_compare(condition, input(0), input(1)),
            Op::InstanceOf(class, if_null) => {
                let object = self.stamp(input(0));
                let for_null = if_null == IfNull::True;
                if object.constant() == Some(0) {
                    return Some(for_null);
                }
                let answer = object.is_instance(class, self.classes)?;
                (answer == for_null || object.excludes_zero() || if_null == IfNull::Impossible).then_some(answer)
            }
            Op::IsSubtype => {
                Some(self.classes.is_subtype(self.class_constant(input(0))?, self.class_constant(input(1))?))
            }
            // The entry point is withdrawn before a class that breaks an assumption can have an instance.
            Op::HierarchyHolds => matches!(self.graph[input(0)].op, Op::Parameter(_) | Op::Object(_)).then_some(true),
            _ => None,
        }
    }

    pub fn decide_compare(&self, condition: Condition, left: Value, right: Value) -> Option<bool> {
        let ty = self.graph[left].ty;
        if ty.is_float() {
            let order = order(ty, self.graph.bits(left)?, self.graph.bits(right)?);
            return Some(match order {
                Some(Ordering::Equal) => condition != Condition::Less,
                Some(Ordering::Less) => condition != Condition::Equal,
                _ => false,
            });
        }
        if left == right {
            return Some(condition == Condition::Equal);
        }
        let (first, second) = (self.stamp(left), self.stamp(right));
        let passed = |condition, inputs: [Value; 2]| {
            let found = self.find(Op::Compare(condition), Type::Int, &inputs)?;
            self.stamp(found).constant().map(|truth| truth != 0)
        };
        match condition {
            Condition::Equal if first.high < second.low || second.high < first.low => Some(false),
            Condition::Equal if first.constant().is_some() && second.constant().is_some() => Some(true),
            Condition::Equal if ty == Type::Ref => self.decide_same(left, right),
            Condition::Equal if self.graph[left].op == Op::ClassOf => {
                let (object, class) = (self.stamp(self.graph.input(left, 0)), self.class_constant(right)?);
                (!self.classes.is_subtype(class, object.class?)).then_some(false)
            }
            Condition::Less if first.high < second.low => Some(true),
            Condition::Less if first.low >= second.high => Some(false),
            Condition::Less if second.low >= 0 && passed(Condition::Below, [left, right]) == Some(true) => Some(true),
            Condition::Less if passed(Condition::Less, [right, left]) == Some(true) => Some(false),
            Condition::Less if self.is_under(left, right) => Some(true),
            Condition::Less => passed(condition, [left, right]),
            Condition::Below if first.low >= 0 && second.low >= 0 => {
                self.decide_compare(Condition::Less, left, right).or_else(|| passed(condition, [left, right]))
            }
            Condition::Below if second.low > 0 && self.is_masked_by(left, right) => Some(true),
            Condition::Below => passed(condition, [left, right]),
            _ => None,
        }
    }

    /// Whether `value` is `limit` less a positive constant, or a remainder of division by it.
    fn is_under(&self, value: Value, limit: Value) -> bool {
        let is_less = self.with_constant(Binary::Add, value).is_some_and(|(base, step)| base == limit && step < 0);
        let is_rest = self.graph[value].op == Op::Binary(Binary::Remainder) && self.graph.input(value, 1) == limit;
        self.stamp(limit).low >= 0
            && (is_less || is_rest || (self.stamp(limit).low > 0 && self.is_masked_by(value, limit)))
    }

    /// Whether `value` is `x & (length - 1)`.
    fn is_masked_by(&self, value: Value, length: Value) -> bool {
        let is_mask = |index| self.with_constant(Binary::Add, self.graph.input(value, index)) == Some((length, -1));
        self.graph[value].op == Op::Binary(Binary::And) && (is_mask(0) || is_mask(1))
    }

    fn decide_same(&self, left: Value, right: Value) -> Option<bool> {
        if let (Some(left), Some(right)) = (self.graph.object(left), self.graph.object(right)) {
            return Some(self.classes.are_same(left, right));
        }
        let (first, second) = (self.stamp(left), self.stamp(right));
        let excludes =
            |one: Stamp, other: Stamp| other.class.and_then(|it| one.is_instance(it, self.classes)) == Some(false);
        let differ =
            (first.excludes_zero() || second.excludes_zero()) && (excludes(first, second) || excludes(second, first));
        (differ || self.are_distinct(left, right)).then_some(false)
    }

    /// Whether one of two references is a new object that the other cannot be.
    pub(super) fn are_distinct(&self, left: Value, right: Value) -> bool {
        let is_new = |value: Value| matches!(self.graph[value].op, Op::New(_) | Op::NewArray(_));
        let is_old = |value: Value| matches!(self.graph[value].op, Op::Parameter(_) | Op::Object(_));
        left != right && ((is_new(left) && (is_new(right) || is_old(right))) || (is_new(right) && is_old(left)))
    }

    /// Records that control gets here only when the condition has this truth.
    pub fn assume(&mut self, condition: Value, truth: bool) {
        if truth {
            self.exclude(condition, 0);
        } else {
            self.refine(condition, Stamp::range(0, 0));
        }
        match self.graph[condition].op {
            Op::Compare(kind) => {
                let (left, right) = (self.graph.input(condition, 0), self.graph.input(condition, 1));
                if !self.graph[left].ty.is_float() {
                    self.assume_compare(kind, left, right, truth);
                }
            }
            Op::InstanceOf(class, if_null) => {
                let object = self.graph.input(condition, 0);
                if truth {
                    self.refine(object, Stamp::instance(class, self.classes));
                }
                if truth != (if_null == IfNull::True) {
                    self.refine(object, Stamp::NOT_NULL);
                }
            }
            _ => {}
        }
    }

    fn assume_compare(&mut self, condition: Condition, left: Value, right: Value, truth: bool) {
        let (first, second) = (self.stamp(left), self.stamp(right));
        match (condition, truth) {
            (Condition::Equal, true) => {
                self.refine(left, second);
                self.refine(right, first);
                if let (Op::ClassOf, Some(class)) = (self.graph[left].op, self.class_constant(right)) {
                    self.refine(self.graph.input(left, 0), Stamp::exactly(class));
                }
            }
            (Condition::Equal, false) => second.constant().into_iter().for_each(|other| self.exclude(left, other)),
            (Condition::Less, true) => {
                self.refine(left, Stamp::range(i64::MIN, second.high.saturating_sub(1)));
                self.refine(right, Stamp::range(first.low.saturating_add(1), i64::MAX));
            }
            (Condition::Less, false) => {
                self.refine(left, Stamp::range(second.low, i64::MAX));
                self.refine(right, Stamp::range(i64::MIN, first.high));
            }
            (Condition::Below, true) if second.low >= 0 && second.high > 0 => {
                self.refine(left, Stamp::range(0, second.high - 1));
                self.refine(right, Stamp::range(first.low.max(0).saturating_add(1), i64::MAX));
            }
            _ => {}
        }
    }

    fn exclude(&mut self, value: Value, number: i64) {
        let Stamp { low, high, .. } = self.stamp(value);
        if low < high && (low == number || high == number) {
            self.refine(value, if low == number { Stamp::range(low + 1, high) } else { Stamp::range(low, high - 1) });
        }
    }
}
