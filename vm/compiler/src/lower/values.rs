//! Constants, parameters and arithmetic.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as cl, InstBuilder, MemFlagsData, types};
use serval_runtime::compiled::layout;

use super::{Lowering, machine_type, word_type};
use crate::ir::{Address, Binary, Node, ObjectId, Op, Stamp, Type, Unary, Value};
use crate::world::{Id, Symbol};

impl Lowering<'_> {
    pub(super) fn define(&mut self, value: Value, lowered: cl::Value) {
        match self.graph[value].ty {
            Type::Ref => self.held.define(value, lowered),
            _ => self.values[value.index()] = Some(lowered),
        }
    }

    /// A value, at the current point. Constants are made at each use, where most become immediates.
    pub(super) fn value(&mut self, value: Value) -> cl::Value {
        match (self.graph[value].op, self.graph[value].ty) {
            (Op::Constant(bits), Type::Float) => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            (Op::Constant(bits), Type::Double) => self.cursor.ins().f64const(Ieee64::with_bits(bits as u64)),
            (Op::Constant(bits), Type::Int) => self.int(bits as i32),
            (Op::Constant(bits), _) if let Some(address) = self.graph.as_address(bits) => self.symbol(match address {
                Address::Class(class) => Symbol::Address(class.into()),
                Address::Method(method) => Symbol::Address(Id::Method(method)),
                Address::Statics(class) => Symbol::Statics(class.into()),
                Address::InvalidationFlag => Symbol::InvalidationFlag,
            }),
            (Op::Constant(bits), _) => self.cursor.ins().iconst(types::I64, bits),
            (Op::Object(object), _) => self.object(object),
            (Op::Thread, _) => self.thread(),
            (_, Type::Ref) => self.reference(value),
            _ => self.values[value.index()].expect("a value is lowered before its uses"),
        }
    }

    /// A value as it is passed and returned.
    pub(super) fn word(&mut self, value: Value) -> cl::Value {
        let lowered = self.value(value);
        self.reinterpret(lowered, word_type(self.graph[value].ty))
    }

    pub(super) fn reinterpret(&mut self, value: cl::Value, ty: cl::Type) -> cl::Value {
        let is_same = self.cursor.func.dfg.value_type(value) == ty;
        if is_same { value } else { self.cursor.ins().bitcast(ty, MemFlagsData::new(), value) }
    }

    pub(super) fn int(&mut self, number: i32) -> cl::Value {
        self.cursor.ins().iconst(types::I32, i64::from(number as u32))
    }

    pub(super) fn long(&mut self, number: usize) -> cl::Value {
        self.cursor.ins().iconst(types::I64, number as i64)
    }

    pub(super) fn symbol(&mut self, symbol: Symbol) -> cl::Value {
        self.symbol_as(types::I64, symbol)
    }

    pub(super) fn symbol_as(&mut self, ty: cl::Type, symbol: Symbol) -> cl::Value {
        let value = self.cursor.ins().iconst(ty, self.world.value_of(symbol) as i64);
        self.symbols.insert(value, symbol);
        value
    }

    pub(super) fn thread(&mut self) -> cl::Value {
        self.cursor.ins().get_pinned_reg(types::I64)
    }

    pub(super) fn object(&mut self, object: ObjectId) -> cl::Value {
        let root = self.symbol(Symbol::Address(object.into()));
        if self.world.is_anchored(object) { root } else { self.load_reference(root, 0) }
    }

    pub(super) fn parameter(&mut self, index: usize, ty: Type) -> cl::Value {
        let dfg = &self.cursor.func.dfg;
        let registers = dfg.block_params(self.cursor.func.layout.entry_block().expect("the entry is made first"));
        if !self.is_osr {
            return match registers.get(index + 1) {
                Some(&register) => self.reinterpret(register, machine_type(ty)),
                None => self.transferred(machine_type(ty), index - layout::REGISTER_ARGUMENTS),
            };
        }
        // An interpreter slot has 32 bits of a value in its low half.
        let (slots, offset) = (registers[1], index * 8);
        if ty == Type::Ref {
            return self.load_reference(slots, offset);
        }
        if !ty.is_wide() {
            return self.load(machine_type(ty), slots, offset);
        }
        let [low, high] = [offset, offset + 8].map(|offset| self.load_unsigned(slots, offset));
        let high = self.cursor.ins().ishl_imm_u(high, 32);
        let whole = self.cursor.ins().bor(low, high);
        self.reinterpret(whole, machine_type(ty))
    }

    pub(super) fn unary(&mut self, op: Unary, node: &Node) -> cl::Value {
        let (from, to, input) = (self.graph[node.inputs[0]].ty, machine_type(node.ty), self.value(node.inputs[0]));
        if op == Unary::Reinterpret {
            return self.reinterpret(input, to);
        }
        self.unary_as(op, from.is_float(), to, input)
    }

    pub(super) fn unary_as(&mut self, op: Unary, is_float: bool, to: cl::Type, input: cl::Value) -> cl::Value {
        let ins = self.cursor.ins();
        let result = match (op, is_float) {
            (Unary::Negate, true) => ins.fneg(input),
            (Unary::Negate, false) => ins.ineg(input),
            (Unary::Absolute, true) => ins.fabs(input),
            (Unary::Absolute, false) => ins.iabs(input),
            (Unary::SquareRoot, _) => ins.sqrt(input),
            (Unary::Floor, _) => ins.floor(input),
            (Unary::Ceiling, _) => ins.ceil(input),
            (Unary::Nearest, _) => ins.nearest(input),
            (Unary::LeadingZeros, _) => ins.clz(input),
            (Unary::TrailingZeros, _) => ins.ctz(input),
            (Unary::BitCount, _) => ins.popcnt(input),
            (Unary::ReverseBytes, _) => ins.bswap(input),
            (Unary::ToByte, _) => ins.ireduce(types::I8, input),
            (Unary::ToChar | Unary::ToShort, _) => ins.ireduce(types::I16, input),
            (_, true) if to == types::F64 => ins.fpromote(to, input),
            (_, true) if to == types::F32 => ins.fdemote(to, input),
            (_, true) => ins.fcvt_to_sint_sat(to, input),
            (_, false) if to.is_float() => ins.fcvt_from_sint(to, input),
            (_, false) => input,
        };
        match self.cursor.func.dfg.value_type(result).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => result,
            std::cmp::Ordering::Greater => self.cursor.ins().ireduce(to, result),
            std::cmp::Ordering::Less if op == Unary::ToChar => self.cursor.ins().uextend(to, result),
            std::cmp::Ordering::Less => self.cursor.ins().sextend(to, result),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, node: &Node) -> cl::Value {
        let (left, right) = (self.value(node.inputs[0]), self.value(node.inputs[1]));
        let can_overflow = Stamp::range(-1, -1).is_within(self.graph[node.inputs[1]].stamp)
            && self.graph[node.inputs[0]].stamp.low == Stamp::any(node.ty).low;
        if op != Binary::Divide || node.ty.is_float() || !can_overflow {
            return self.arithmetic(op, node.ty.is_float(), left, right);
        }
        // The processor traps on the least number divided by -1, where Java wraps.
        let negates = self.cursor.ins().icmp_imm_s(IntCC::Equal, right, -1);
        let (one, negated) = (self.cursor.ins().ineg(right), self.cursor.ins().ineg(left));
        let divisor = self.cursor.ins().select(negates, one, right);
        let dividend = self.cursor.ins().select(negates, negated, left);
        self.cursor.ins().sdiv(dividend, divisor)
    }

    /// On numbers, or on vectors of them.
    pub(super) fn arithmetic(&mut self, op: Binary, is_float: bool, left: cl::Value, right: cl::Value) -> cl::Value {
        let ins = self.cursor.ins();
        match (op, is_float) {
            (Binary::Add, true) => ins.fadd(left, right),
            (Binary::Subtract, true) => ins.fsub(left, right),
            (Binary::Multiply, true) => ins.fmul(left, right),
            (Binary::Divide, true) => ins.fdiv(left, right),
            (Binary::Minimum, true) => ins.fmin(left, right),
            (Binary::Maximum, true) => ins.fmax(left, right),
            (Binary::Add, _) => ins.iadd(left, right),
            (Binary::Subtract, _) => ins.isub(left, right),
            (Binary::Multiply, _) => ins.imul(left, right),
            (Binary::MultiplyHigh, _) => ins.smulhi(left, right),
            (Binary::Divide, _) => ins.sdiv(left, right),
            (Binary::Remainder, _) => ins.srem(left, right),
            (Binary::And, _) => ins.band(left, right),
            (Binary::Or, _) => ins.bor(left, right),
            (Binary::Xor, _) => ins.bxor(left, right),
            (Binary::ShiftLeft, _) => ins.ishl(left, right),
            (Binary::ShiftRight, _) => ins.sshr(left, right),
            (Binary::ShiftRightUnsigned, _) => ins.ushr(left, right),
            (Binary::RotateLeft, _) => ins.rotl(left, right),
            (Binary::Minimum, _) => ins.smin(left, right),
            (Binary::Maximum, _) => ins.smax(left, right),
        }
    }

    pub(super) fn order(&mut self, unordered: i8, node: &Node) -> cl::Value {
        let (left, right) = (self.value(node.inputs[0]), self.value(node.inputs[1]));
        let is_float = self.graph[node.inputs[0]].ty.is_float();
        let [above, below] = [(left, right, 1), (right, left, -1)].map(|(high, low, result)| match is_float {
            true if result == unordered => self.cursor.ins().fcmp(FloatCC::UnorderedOrGreaterThan, high, low),
            true => self.cursor.ins().fcmp(FloatCC::GreaterThan, high, low),
            false => self.cursor.ins().icmp(IntCC::SignedGreaterThan, high, low),
        });
        let order = self.cursor.ins().isub(above, below);
        self.cursor.ins().sextend(types::I32, order)
    }
}
