//! Constant folding, algebraic identities and ranges of arithmetic.

use std::cmp::Ordering;

use super::Folder;
use crate::ir::{Binary, Op, Stamp, Type, Unary, Value};
use serval_classfile::Kind;

impl Folder<'_> {
    pub(super) fn simplify_unary(&mut self, value: Value, op: Unary) -> Option<Value> {
        let (ty, input) = (self.graph[value].ty, self.graph[value].inputs[0]);
        let (from, known) = (self.graph[input].ty, self.stamp(input));
        if let Some(bits) = self.graph.bits(input).and_then(|bits| evaluate_unary(op, from, ty, bits)) {
            return Some(self.graph.constant(ty, bits));
        }
        let range = match op {
            Unary::ToByte => Stamp::stored(Kind::Byte),
            Unary::ToChar => Stamp::stored(Kind::Char),
            Unary::ToShort => Stamp::stored(Kind::Short),
            Unary::LeadingZeros | Unary::TrailingZeros | Unary::BitCount => Stamp::range(0, from.bits().into()),
            Unary::Convert if !ty.is_float() && !from.is_float() && known.is_within(Stamp::any(ty)) => known,
            Unary::Negate if !ty.is_float() => fit(ty, -i128::from(known.high), -i128::from(known.low)),
            _ => Stamp::any(ty),
        };
        self.graph[value].stamp = range;
        let undone = (self.graph[input].op == Op::Unary(op)).then(|| self.graph.input(input, 0));
        match op {
            Unary::ToByte | Unary::ToChar | Unary::ToShort => known.is_within(range).then_some(input),
            Unary::Convert if (from, ty) == (Type::Long, Type::Int) => undone.filter(|&it| self.graph[it].ty == ty),
            Unary::Reinterpret | Unary::ReverseBytes => undone,
            _ => None,
        }
    }

    pub(super) fn simplify_binary(&mut self, value: Value, op: Binary) -> Option<Value> {
        let ty = self.graph[value].ty;
        let mut left = self.known_value(self.graph[value].inputs[0]);
        let mut right = self.known_value(self.graph[value].inputs[1]);
        if let (Some(left), Some(right)) = (self.graph.bits(left), self.graph.bits(right)) {
            return evaluate_binary(op, ty, left, right).map(|bits| self.graph.constant(ty, bits));
        }
        if ty.is_float() {
            return None;
        }
        let rank = |value| (self.graph.bits(value).is_some(), value);
        if op.commutes() && rank(left) > rank(right) {
            (left, right) = (right, left);
        }
        self.graph[value].inputs.copy_from_slice(&[left, right]);
        self.graph[value].stamp = binary_range(op, ty, self.stamp(left), self.stamp(right));
        match (op, self.graph.bits(right)) {
            (_, Some(constant)) => self.simplify_with_constant(op, left, constant),
            (Binary::Subtract | Binary::Xor, _) if left == right => Some(self.graph.constant(ty, 0)),
            (Binary::And | Binary::Or | Binary::Minimum | Binary::Maximum, _) if left == right => Some(left),
            (Binary::Or, _) => self.rotation(left, right).or_else(|| self.rotation(right, left)),
            (Binary::Subtract, _) if self.graph[left].op == Op::Binary(Binary::Add) => {
                let terms = [self.graph.input(left, 0), self.graph.input(left, 1)];
                terms.iter().position(|&term| term == right).map(|index| terms[1 - index])
            }
            _ => None,
        }
    }

    /// The operands of `value` if it is `op` with a constant.
    pub fn with_constant(&self, op: Binary, value: Value) -> Option<(Value, i64)> {
        if self.graph[value].op != Op::Binary(op) {
            return None;
        }
        Some((self.graph.input(value, 0), self.graph.bits(self.graph.input(value, 1))?))
    }

    fn simplify_with_constant(&mut self, op: Binary, left: Value, constant: i64) -> Option<Value> {
        let (ty, known) = (self.graph[left].ty, self.stamp(left));
        let is_power = constant > 0 && constant.count_ones() == 1;
        let is_mask = constant >= 0 && constant & constant.wrapping_add(1) == 0;
        let logarithm = i64::from(constant.trailing_zeros());
        Some(match op {
            Binary::Add | Binary::Or | Binary::Xor if constant == 0 => left,
            _ if op.is_shift() && constant & i64::from(ty.bits() - 1) == 0 => left,
            Binary::Subtract => self.binary_with(Binary::Add, left, constant.wrapping_neg()),
            Binary::And if constant == -1 || (is_mask && known.is_within(Stamp::range(0, constant))) => left,
            Binary::Multiply | Binary::Divide if constant == -1 => self.unary(Unary::Negate, ty, left),
            Binary::Multiply if is_power => self.binary_with(Binary::ShiftLeft, left, logarithm),
            Binary::Multiply if is_mask && constant > 3 && constant < 1 << 16 => {
                let shifted = self.binary_with(Binary::ShiftLeft, left, constant.count_ones().into());
                self.binary(Binary::Subtract, shifted, left)
            }
            Binary::Divide if constant == 1 => left,
            Binary::Divide if is_power && known.low >= 0 => self.binary_with(Binary::ShiftRight, left, logarithm),
            Binary::Remainder if is_power && known.low >= 0 => self.binary_with(Binary::And, left, constant - 1),
            Binary::Divide if constant > 1 => self.divide(left, constant),
            Binary::Remainder if constant > 1 => {
                let quotient = self.divide(left, constant);
                let product = self.binary_with(Binary::Multiply, quotient, constant);
                let remainder = self.binary(Binary::Subtract, left, product);
                self.refine(remainder, binary_range(op, ty, known, Stamp::range(constant, constant)));
                remainder
            }
            Binary::Add | Binary::And | Binary::Or | Binary::Xor => {
                let (inner, first) = self.with_constant(op, left)?;
                self.binary_with(op, inner, evaluate_binary(op, ty, first, constant)?)
            }
            _ => return None,
        })
    }

    /// Divides by a constant above 1, as a multiplication by its reciprocal (Granlund and Montgomery).
    fn divide(&mut self, dividend: Value, divisor: i64) -> Value {
        let ty = self.graph[dividend].ty;
        let logarithm = i64::from(64 - (divisor - 1).leading_zeros());
        let shift = i64::from(ty.bits()) - 1 + logarithm;
        let reciprocal = ((1u128 << shift) / divisor as u128 + 1) as i64;
        let floor = if ty == Type::Int {
            let wide = self.widen(dividend);
            let product = self.binary_with(Binary::Multiply, wide, reciprocal);
            let floor = self.binary_with(Binary::ShiftRight, product, shift);
            self.unary(Unary::Convert, ty, floor)
        } else {
            // The reciprocal has 64 bits, so as a signed number it is short by 2^64.
            let high = self.binary_with(Binary::MultiplyHigh, dividend, reciprocal);
            let high = self.binary(Binary::Add, high, dividend);
            self.binary_with(Binary::ShiftRight, high, logarithm - 1)
        };
        let sign = self.binary_with(Binary::ShiftRight, dividend, i64::from(ty.bits()) - 1);
        self.binary(Binary::Subtract, floor, sign)
    }

    fn rotation(&mut self, left: Value, right: Value) -> Option<Value> {
        let (source, up) = self.with_constant(Binary::ShiftLeft, left)?;
        let (other, down) = self.with_constant(Binary::ShiftRightUnsigned, right)?;
        let completes = (up + down) % i64::from(self.graph[source].ty.bits()) == 0;
        (source == other && completes).then(|| self.binary_with(Binary::RotateLeft, source, up))
    }

    pub(super) fn simplify_order(&mut self, value: Value, unordered: i8) -> Option<Value> {
        self.graph[value].stamp = Stamp::range(-1, 1);
        let (left, right) = (self.graph[value].inputs[0], self.graph[value].inputs[1]);
        let (ty, left, right) = (self.graph[left].ty, self.graph.bits(left)?, self.graph.bits(right)?);
        Some(self.int(order(ty, left, right).map_or(unordered.into(), |order| order as i32)))
    }
}

/// Compares two constants.
pub(super) fn order(ty: Type, left: i64, right: i64) -> Option<Ordering> {
    if ty.is_float() { real(ty, left).partial_cmp(&real(ty, right)) } else { Some(left.cmp(&right)) }
}

fn real(ty: Type, bits: i64) -> f64 {
    if ty == Type::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// A double has over twice a float's precision, so rounding a basic operation twice gives the float result.
fn real_bits(ty: Type, number: f64) -> i64 {
    if ty == Type::Float { (number as f32).to_bits().into() } else { number.to_bits() as i64 }
}

fn evaluate_unary(op: Unary, from: Type, to: Type, bits: i64) -> Option<i64> {
    let unused = 64 - from.bits();
    Some(match (op, from.is_float(), to) {
        (Unary::Reinterpret, ..) => bits,
        (Unary::Convert, true, Type::Int) => (real(from, bits) as i32).into(),
        (Unary::Convert, true, Type::Long) => real(from, bits) as i64,
        (Unary::Convert, true, _) => real_bits(to, real(from, bits)),
        (Unary::Convert, false, Type::Float) => (bits as f32).to_bits().into(),
        (Unary::Convert, false, Type::Double) => real_bits(to, bits as f64),
        (Unary::Convert, false, _) => bits,
        (Unary::Negate, false, _) => bits.wrapping_neg(),
        (Unary::Absolute, false, _) => bits.wrapping_abs(),
        (Unary::ToByte, ..) => (bits as i8).into(),
        (Unary::ToChar, ..) => (bits as u16).into(),
        (Unary::ToShort, ..) => (bits as i16).into(),
        (Unary::LeadingZeros, ..) => (bits << unused).leading_zeros().min(from.bits()).into(),
        (Unary::TrailingZeros, ..) => bits.trailing_zeros().min(from.bits()).into(),
        (Unary::BitCount, ..) => (bits << unused).count_ones().into(),
        _ => return None,
    })
}

fn evaluate_binary(op: Binary, ty: Type, left: i64, right: i64) -> Option<i64> {
    if ty.is_float() {
        let (left, right) = (real(ty, left), real(ty, right));
        let result = match op {
            Binary::Add => left + right,
            Binary::Subtract => left - right,
            Binary::Multiply => left * right,
            Binary::Divide => left / right,
            _ => return None,
        };
        return (!result.is_nan()).then(|| real_bits(ty, result));
    }
    let distance = right as u32 & (ty.bits() - 1);
    let unsigned = left as u64 & (u64::MAX >> (64 - ty.bits()));
    Some(match op {
        Binary::Add => left.wrapping_add(right),
        Binary::Subtract => left.wrapping_sub(right),
        Binary::Multiply => left.wrapping_mul(right),
        Binary::MultiplyHigh => ((i128::from(left) * i128::from(right)) >> 64) as i64,
        Binary::Divide | Binary::Remainder if right == 0 => return None,
        Binary::Divide => left.wrapping_div(right),
        Binary::Remainder => left.wrapping_rem(right),
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::ShiftLeft => left << distance,
        Binary::ShiftRight => left >> distance,
        Binary::ShiftRightUnsigned => (unsigned >> distance) as i64,
        Binary::RotateLeft if ty == Type::Int => (left as u32).rotate_left(distance).into(),
        Binary::RotateLeft => left.rotate_left(distance),
        Binary::Minimum => left.min(right),
        Binary::Maximum => left.max(right),
    })
}

/// The range, unless a result in it could overflow.
fn fit(ty: Type, low: i128, high: i128) -> Stamp {
    let any = Stamp::any(ty);
    if low >= any.low.into() && high <= any.high.into() { Stamp::range(low as i64, high as i64) } else { any }
}

fn binary_range(op: Binary, ty: Type, left: Stamp, right: Stamp) -> Stamp {
    let [low, high, right_low, right_high] = [left.low, left.high, right.low, right.high].map(i128::from);
    let distance = right.constant().map(|distance| distance as u32 & (ty.bits() - 1));
    let (low, high) = match (op, distance) {
        (Binary::Add, _) => (low + right_low, high + right_high),
        (Binary::Subtract, _) => (low - right_high, high - right_low),
        (Binary::Multiply, _) => {
            let corners = [low * right_low, low * right_high, high * right_low, high * right_high];
            (corners.into_iter().fold(i128::MAX, i128::min), corners.into_iter().fold(i128::MIN, i128::max))
        }
        (Binary::Divide, _) if right_low > 0 => (low.min(0), high.max(0)),
        (Binary::Remainder, _) if right_low >= 0 && right_high > 0 => {
            (if low >= 0 { 0 } else { 1 - right_high }, right_high - 1)
        }
        (Binary::And, _) if low >= 0 && right_low >= 0 => (0, high.min(right_high)),
        (Binary::And, _) if low >= 0 || right_low >= 0 => (0, if low >= 0 { high } else { right_high }),
        (Binary::Or | Binary::Xor, _) if low >= 0 && right_low >= 0 => {
            (0, (high.max(right_high) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        (Binary::ShiftLeft, Some(distance)) => (low << distance, high << distance),
        (Binary::ShiftRight, Some(distance)) => (low >> distance, high >> distance),
        (Binary::ShiftRightUnsigned, Some(distance)) if low >= 0 => (low >> distance, high >> distance),
        (Binary::ShiftRightUnsigned, Some(distance)) => (0, ((1 << ty.bits()) - 1) >> distance),
        (Binary::ShiftRight | Binary::ShiftRightUnsigned, None) if low >= 0 => (0, high),
        (Binary::Minimum, _) => (low.min(right_low), high.min(right_high)),
        (Binary::Maximum, _) => (low.max(right_low), high.max(right_high)),
        _ => return Stamp::any(ty),
    };
    fit(ty, low, high)
}
