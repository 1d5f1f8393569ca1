//! Comparisons, type tests and switches, as branches.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self as cl, InstBuilder, types};
use serval_runtime::compiled::{Helper, layout};

use super::Lowering;
use crate::ir::{ClassId, Classes, Condition, IfNull, Node, Op, Value};
use crate::world::{Symbol, TypeTest};

/// A jump table needs this many cases, and a case for every few keys in its range.
const TABLE_CASES: usize = 5;
const TABLE_KEYS_A_CASE: i64 = 6;

impl Lowering<'_> {
    /// Ends the current block. Goes to the first side if the condition holds.
    pub(super) fn branch(&mut self, condition: Value, sides: [cl::Block; 2], is_likely: bool) {
        if self.liveness.is_fused(condition) {
            return self.test(condition, sides, is_likely);
        }
        let truth = self.value(condition);
        self.branch_with(IntCC::NotEqual, truth, 0, sides, is_likely);
    }

    /// Cranelift lays a branch's second target out next, so the unlikely one goes first.
    fn branch_on(&mut self, unlikely_holds: cl::Value, [yes, no]: [cl::Block; 2], is_likely: bool) {
        let (unlikely, likely) = if is_likely { (no, yes) } else { (yes, no) };
        self.cursor.ins().brif(unlikely_holds, unlikely, &[], likely, &[]);
    }

    fn branch_with(&mut self, code: IntCC, left: cl::Value, right: i64, sides: [cl::Block; 2], is_likely: bool) {
        let holds = self.cursor.ins().icmp_imm_s(if is_likely { code.complement() } else { code }, left, right);
        self.branch_on(holds, sides, is_likely);
    }

    /// Goes to `target` if a seldom true condition holds, and otherwise carries on.
    pub(super) fn leave_if(&mut self, holds: cl::Value, target: cl::Block) {
        let next = self.next_block();
        self.branch_on(holds, [target, next], false);
        self.cursor.goto_bottom(next);
    }

    fn compare(&mut self, condition: Condition, node: &Node, is_negated: bool) -> cl::Value {
        let (left, right) = (self.value(node.inputs[0]), self.value(node.inputs[1]));
        let (int, float) = codes(condition);
        let (int, float) = if is_negated { (int.complement(), float.complement()) } else { (int, float) };
        let ins = self.cursor.ins();
        if self.graph[node.inputs[0]].ty.is_float() { ins.fcmp(float, left, right) } else { ins.icmp(int, left, right) }
    }

    fn test(&mut self, condition: Value, sides @ [yes, no]: [cl::Block; 2], is_likely: bool) {
        let node = &self.graph[condition];
        match node.op {
            Op::Compare(condition) => {
                let holds = self.compare(condition, node, is_likely);
                self.branch_on(holds, sides, is_likely);
            }
            Op::InstanceOf(wanted, if_null) => {
                let object = self.value(node.inputs[0]);
                if if_null != IfNull::Impossible {
                    let is_null = self.cursor.ins().icmp_imm_s(IntCC::Equal, object, 0);
                    self.leave_if(is_null, if if_null == IfNull::True { yes } else { no });
                }
                let class = self.class_of(object);
                self.test_class(class, wanted, sides, is_likely);
            }
            Op::IsSubtype => {
                let (class, wanted) = (self.value(node.inputs[0]), self.value(node.inputs[1]));
                self.test_classes(class, wanted, sides);
            }
            _ => {
                let flag = self.symbol(Symbol::InvalidationFlag);
                let is_invalid = self.load(types::I32, flag, 0);
                self.branch_with(IntCC::Equal, is_invalid, 0, sides, is_likely);
            }
        }
    }

    fn test_class(&mut self, class: cl::Value, wanted: ClassId, sides @ [yes, no]: [cl::Block; 2], is_likely: bool) {
        let (test, address) = (self.world.type_test(wanted), Symbol::Address(wanted.into()));
        let found = match test {
            TypeTest::Exact => class,
            TypeTest::Display(offset) => self.load(types::I32, class, offset),
            TypeTest::Cached => {
                let offset = self.symbol(Symbol::CheckOffset(wanted.into()));
                let entry = self.cursor.ins().iadd(class, offset);
                self.load(types::I32, entry, 0)
            }
        };
        let expected = self.symbol_as(self.cursor.func.dfg.value_type(found), address);
        let unlikely = self.cursor.ins().icmp(if is_likely { IntCC::NotEqual } else { IntCC::Equal }, found, expected);
        let TypeTest::Cached = test else { return self.branch_on(unlikely, sides, is_likely) };
        let (unknown, missed) = (self.new_block(is_likely), self.new_block(true));
        self.branch_on(unlikely, [yes, unknown], is_likely);
        self.cursor.goto_bottom(unknown);
        if self.world.is_interface(wanted) {
            let interface = self.symbol(address);
            let bit = self.load(types::I64, interface, layout::INTERFACE_BIT);
            let bits = self.load(types::I64, class, layout::INTERFACE_BITS);
            let masked = self.cursor.ins().band(bits, bit);
            self.branch_with(IntCC::Equal, masked, 0, [no, missed], true);
        } else {
            // Only an array can be an instance of an array class, and only an object of a deep class.
            let component = self.load(types::I64, class, layout::COMPONENT);
            let is_array = self.world.component(wanted).is_some();
            self.branch_with(if is_array { IntCC::Equal } else { IntCC::NotEqual }, component, 0, [no, missed], true);
        }
        self.cursor.goto_bottom(missed);
        let wanted = self.symbol(address);
        self.ask_subtype(class, wanted, sides);
    }

    /// Tests against a class that is known only at run time.
    fn test_classes(&mut self, class: cl::Value, wanted: cl::Value, sides @ [yes, no]: [cl::Block; 2]) {
        let offset = self.load_unsigned(wanted, layout::CHECK_OFFSET);
        let entry = self.cursor.ins().iadd(class, offset);
        let found = self.load_unsigned(entry, 0);
        let differs = self.cursor.ins().icmp(IntCC::NotEqual, found, wanted);
        let (unknown, missed) = (self.new_block(true), self.new_block(true));
        self.branch_on(differs, [yes, unknown], true);
        self.cursor.goto_bottom(unknown);
        self.branch_with(IntCC::UnsignedLessThan, offset, layout::SUPERTYPE_CACHE as i64, [no, missed], true);
        self.cursor.goto_bottom(missed);
        self.ask_subtype(class, wanted, sides);
    }

    fn ask_subtype(&mut self, class: cl::Value, wanted: cl::Value, sides: [cl::Block; 2]) {
        self.transfer_all(0, &[class, wanted]);
        self.call_helper(Helper::IsSubtype);
        let answer = self.transferred(types::I32, 0);
        self.branch_with(IntCC::NotEqual, answer, 0, sides, true);
    }

    /// A condition as 0 or 1.
    pub(super) fn truth(&mut self, condition: Value) -> cl::Value {
        if let Op::Compare(kind) = self.graph[condition].op {
            let holds = self.compare(kind, &self.graph[condition], false);
            return self.cursor.ins().uextend(types::I32, holds);
        }
        let (sides, merged) = ([self.next_block(), self.next_block()], self.next_block());
        self.test(condition, sides, true);
        for (side, truth) in sides.into_iter().zip([1, 0]) {
            self.cursor.goto_bottom(side);
            let truth = self.int(truth);
            self.cursor.ins().jump(merged, &[truth.into()]);
        }
        self.cursor.goto_bottom(merged);
        self.cursor.func.dfg.append_block_param(merged, types::I32)
    }

    pub(super) fn select(&mut self, node: &Node) -> cl::Value {
        let (condition, yes, no) = (node.inputs[0], self.value(node.inputs[1]), self.value(node.inputs[2]));
        let holds = match self.graph[condition].op {
            Op::Compare(kind) if self.liveness.is_fused(condition) => self.compare(kind, &self.graph[condition], false),
            _ => self.value(condition),
        };
        self.cursor.ins().select(holds, yes, no)
    }

    /// `shares` says how often each side is taken.
    pub(super) fn switch(&mut self, value: Value, cases: &[(i32, usize)], sides: &[cl::Block], shares: &[f32]) {
        let value = self.value(value);
        let usual = shares.iter().position(|&share| share > 0.5);
        if let [key] = cases.iter().filter(|case| Some(case.1) == usual).collect::<Vec<_>>()[..] {
            let rest = self.next_block();
            self.branch_with(IntCC::Equal, value, key.0.into(), [sides[key.1], rest], true);
            self.cursor.goto_bottom(rest);
        }
        self.search(value, cases, sides);
    }

    fn search(&mut self, value: cl::Value, cases: &[(i32, usize)], sides: &[cl::Block]) {
        let (low, high) = (cases.first().map_or(0, |case| case.0), cases.last().map_or(0, |case| case.0));
        let keys = i64::from(high) - i64::from(low) + 1;
        if cases.len() >= TABLE_CASES && keys <= TABLE_KEYS_A_CASE * cases.len() as i64 {
            let dfg = &mut self.cursor.func.dfg;
            let mut chosen = vec![0; keys as usize + 1];
            cases.iter().for_each(|case| chosen[case.0.abs_diff(low) as usize + 1] = case.1);
            let calls: Vec<cl::BlockCall> = chosen.iter().map(|&side| dfg.block_call(sides[side], &[])).collect();
            let table = self.cursor.func.create_jump_table(cl::JumpTableData::new(calls[0], &calls[1..]));
            let low = self.int(low);
            let index = self.cursor.ins().isub(value, low);
            self.cursor.ins().br_table(index, table);
        } else if cases.len() > 3 {
            let (halves, (below, above)) = ([self.next_block(), self.next_block()], cases.split_at(cases.len() / 2));
            self.branch_with(IntCC::SignedLessThan, value, above[0].0.into(), halves, true);
            for (half, cases) in halves.into_iter().zip([below, above]) {
                self.cursor.goto_bottom(half);
                self.search(value, cases, sides);
            }
        } else {
            for &(key, side) in cases {
                let matches = self.cursor.ins().icmp_imm_s(IntCC::Equal, value, i64::from(key));
                self.leave_if(matches, sides[side]);
            }
            self.cursor.ins().jump(sides[0], &[]);
        }
    }
}

/// A condition for integers, and for floating-point numbers.
pub(super) fn codes(condition: Condition) -> (IntCC, FloatCC) {
    match condition {
        Condition::Equal => (IntCC::Equal, FloatCC::Equal),
        Condition::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
        Condition::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
        Condition::AtMost => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
    }
}
