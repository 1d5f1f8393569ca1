//! Turns arithmetic into steps on lanes, which are as narrow as the use of each value allows.

use serval_classfile::Kind;

use super::{MOST_NODES, Pass};
use crate::ir::{Binary, Lane, Node, Op, Reduction, Stamp, Step, Type, Unary, Value};

/// A reduction's variable times a factor, combined with a step unless there is none.
type Split = (i64, Option<usize>);

impl Pass<'_> {
    /// The step that gives the low `bytes` of a value, which has at least as many.
    pub(super) fn lanes(&mut self, value: Value, bytes: usize) -> Option<usize> {
        if let Some(&step) = self.known.get(&(value, bytes)) {
            return Some(step);
        }
        let step = self.translate(value, bytes)?;
        self.known.insert((value, bytes), step);
        Some(step)
    }

    fn translate(&mut self, value: Value, bytes: usize) -> Option<usize> {
        let Node { op, ty, inputs, .. } = self.graph[value].clone();
        let lane = Lane { bytes, is_float: ty.is_float() };
        if self.is_invariant(value) {
            return Some(self.step(Step::Splat(value), lane));
        }
        let from = self.graph[*inputs.first()?].ty;
        let (step, is_signed) = match op {
            Op::Load(access) => {
                (self.known[&(value, access.kind.bytes())], !matches!(access.kind, Kind::Boolean | Kind::Char))
            }
            Op::Unary(Unary::ToByte) => (self.lanes(inputs[0], 1)?, true),
            Op::Unary(op @ (Unary::ToChar | Unary::ToShort)) => {
                (self.lanes(inputs[0], bytes.min(2))?, op == Unary::ToShort)
            }
            Op::Unary(Unary::Convert) => match (from, ty) {
                (Type::Int | Type::Long, Type::Int | Type::Long) => (self.lanes(inputs[0], bytes.min(4))?, true),
                (Type::Int | Type::Float | Type::Double, Type::Float | Type::Double) => {
                    let operand = self.lanes(inputs[0], size(from))?;
                    (self.step(Step::Unary(Unary::Convert, operand), lane), true)
                }
                _ => return None,
            },
            Op::Unary(op @ (Unary::Negate | Unary::Absolute | Unary::SquareRoot)) => {
                let bytes = if op == Unary::Absolute { self.whole(&inputs, bytes) } else { bytes };
                let operand = self.lanes(inputs[0], bytes)?;
                (self.step(Step::Unary(op, operand), Lane { bytes, ..lane }), true)
            }
            Op::Binary(op) if op.is_shift() => (self.shift(op, inputs[0], inputs[1], bytes)?, true),
            Op::Binary(op) => {
                let bytes = match op {
                    Binary::Add | Binary::Subtract | Binary::And | Binary::Or | Binary::Xor => bytes,
                    Binary::Multiply | Binary::Divide if lane.is_float => bytes,
                    // Processors multiply no bytes, and longs no faster than one by one.
                    Binary::Multiply if bytes < 8 => bytes.max(2),
                    Binary::Minimum | Binary::Maximum => self.whole(&inputs, bytes),
                    _ => return None,
                };
                let (left, right) = (self.lanes(inputs[0], bytes)?, self.lanes(inputs[1], bytes)?);
                (self.binary(op, left, right), true)
            }
            Op::Select if !lane.is_float => {
                let Node { op: Op::Compare(condition), inputs: sides, .. } = self.graph[inputs[0]].clone() else {
                    return None;
                };
                matches!(self.graph[sides[0]].ty, Type::Int | Type::Long).then_some(())?;
                let compared = self.whole(&sides, 1);
                let (left, right) = (self.lanes(sides[0], compared)?, self.lanes(sides[1], compared)?);
                let mask = self.step(Step::Compare(condition, left, right), integers(compared));
                let operands =
                    [self.resize(mask, bytes, true), self.lanes(inputs[1], bytes)?, self.lanes(inputs[2], bytes)?];
                (self.step(Step::Select(operands), lane), true)
            }
            _ => return None,
        };
        Some(self.resize(step, bytes, is_signed))
    }

    /// A shift in lanes of at least `bytes`.
    fn shift(&mut self, op: Binary, value: Value, distance: Value, bytes: usize) -> Option<usize> {
        let (full, stamp) = (size(self.graph[value].ty), self.graph[value].stamp);
        self.is_invariant(distance).then_some(())?;
        let places = self.graph.bits(distance).map(|places| places as usize % (8 * full));
        let in_narrow_lanes = |narrow: usize| {
            let places = places.filter(|&places| places < 8 * narrow)?;
            let stays_within = |bytes_there: usize| places + 8 * bytes <= 8 * bytes_there;
            match op {
                Binary::RotateLeft => None,
                _ if op == Binary::ShiftLeft || stays_within(narrow) => Some(op),
                _ if stamp.is_within(Stamp::range(0, (1 << (8 * narrow)) - 1)) => Some(Binary::ShiftRightUnsigned),
                _ if fits(stamp, narrow) && (op == Binary::ShiftRight || stays_within(full)) => {
                    Some(Binary::ShiftRight)
                }
                _ => None,
            }
        };
        let mut narrower = [1, 2, 4].into_iter().filter(|narrow| (bytes..full).contains(narrow));
        let (op, bytes) = narrower.find_map(|narrow| Some((in_narrow_lanes(narrow)?, narrow))).unwrap_or((op, full));
        let operand = self.lanes(value, bytes)?;
        if op != Binary::RotateLeft {
            return Some(self.step(Step::Shift(op, operand, distance), integers(bytes)));
        }
        let back = self.graph.constant(Type::Int, -(places? as i64));
        let [high, low] = [(Binary::ShiftLeft, distance), (Binary::ShiftRightUnsigned, back)]
            .map(|(op, distance)| self.step(Step::Shift(op, operand, distance), integers(bytes)));
        Some(self.binary(Binary::Or, high, low))
    }

    /// The narrowest lanes of at least `bytes` that hold all of these values, with their signs.
    fn whole(&self, values: &[Value], bytes: usize) -> usize {
        let holds = |bytes: usize| values.iter().all(|&value| fits(self.graph[value].stamp, bytes));
        let full = size(self.graph[values[0]].ty);
        [1, 2, 4].into_iter().find(|&narrow| (bytes..full).contains(&narrow) && holds(narrow)).unwrap_or(full)
    }

    fn resize(&mut self, operand: usize, bytes: usize, is_signed: bool) -> usize {
        let resized = match self.plan.steps[operand].1.bytes {
            present if present < bytes => self.step(Step::Widen { operand, is_signed }, integers(present * 2)),
            present if present > bytes => self.step(Step::Narrow(operand), integers(present / 2)),
            _ => return operand,
        };
        self.resize(resized, bytes, is_signed)
    }

    /// Plans for a variable that gathers integers, and gives its value after the vector loop. Floating-point numbers have
    /// to be added in order, so they are left to the scalar loop.
    pub(super) fn reduction(&mut self, phi: Value, first: Value, next: Value) -> Option<Value> {
        let ty = Some(self.graph[phi].ty).filter(|ty| matches!(ty, Type::Int | Type::Long))?;
        let mut dependent = vec![phi];
        for &value in &self.nodes {
            if self.graph[value].inputs.iter().any(|input| dependent.contains(input)) {
                dependent.push(value);
            }
        }
        let op = match self.graph[next].op {
            Op::Binary(op @ (Binary::And | Binary::Or | Binary::Xor | Binary::Minimum | Binary::Maximum)) => op,
            _ => Binary::Add,
        };
        let (factor, step) = self.split(next, op, &dependent, &mut { MOST_NODES })?;
        (factor == 1 || (op, ty) == (Binary::Add, Type::Int)).then_some(())?;
        let result = self.graph.add_node(Node { block: self.subject.preheader, ..Node::new(Op::Reduced, ty, &[]) });
        self.plan.reductions.push(Reduction { first, op, factor, step: step?, result });
        Some(result)
    }

    /// `dependent` is the reduction's variable and all that is computed from it.
    fn split(&mut self, value: Value, combines: Binary, dependent: &[Value], fuel: &mut usize) -> Option<Split> {
        let Node { op, ty, inputs, .. } = self.graph[value].clone();
        *fuel = fuel.checked_sub(1)?;
        if !dependent.contains(&value) {
            return Some((0, Some(self.lanes(value, size(ty))?)));
        }
        let Op::Binary(op) = op else { return (value == dependent[0]).then_some((1, None)) };
        let (factor, left) = self.split(inputs[0], combines, dependent, fuel)?;
        if matches!((combines, op), (Binary::Add, Binary::Multiply | Binary::ShiftLeft)) && ty == Type::Int {
            let constant = self.graph.bits(inputs[1])?;
            let scale = if op == Binary::Multiply { constant } else { 1 << (constant & 31) };
            let splat = self.graph.constant(ty, scale);
            let scaled = left.and_then(|left| self.lanes(splat, 4).map(|it| self.binary(Binary::Multiply, left, it)));
            return Some((factor.wrapping_mul(scale), scaled));
        }
        let (other, right) = self.split(inputs[1], combines, dependent, fuel)?;
        let subtracts = (combines, op) == (Binary::Add, Binary::Subtract);
        let step = match (left, right) {
            _ if op != combines && !subtracts => return None,
            (Some(left), Some(right)) => Some(self.binary(op, left, right)),
            (None, Some(right)) if subtracts => Some(self.step(Step::Unary(Unary::Negate, right), integers(size(ty)))),
            _ => left.or(right),
        };
        Some((if subtracts { factor.wrapping_sub(other) } else { factor.wrapping_add(other) }, step))
    }

    fn binary(&mut self, op: Binary, left: usize, right: usize) -> usize {
        self.step(Step::Binary(op, left, right), self.plan.steps[left].1)
    }

    pub(super) fn step(&mut self, step: Step, lane: Lane) -> usize {
        self.plan.steps.push((step, lane));
        self.plan.steps.len() - 1
    }
}

fn integers(bytes: usize) -> Lane {
    Lane { bytes, is_float: false }
}

fn size(ty: Type) -> usize {
    ty.bits() as usize / 8
}

/// Whether a signed integer of `bytes`, which are at most 4, holds the whole range.
fn fits(stamp: Stamp, bytes: usize) -> bool {
    let half = 1 << (8 * bytes - 1);
    stamp.is_within(Stamp::range(-half, half - 1))
}
