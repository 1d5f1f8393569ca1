//! Loads, stores and atomic operations, with reference compression and the card barrier.

use cranelift_codegen::ir::{self as cl, InstBuilder, MemFlagsData, types};
use serval_classfile::Kind;
use serval_heap::{CARD_SHIFT, CARD_TABLE, DIRTY, SHAPE_OFFSET};
use serval_runtime::compiled::layout;

use super::{Lowering, machine_type};
use crate::ir::{Access, Atomic, Block, End, Location, Node, Op, Type, Unary, Value};

pub(super) const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();

const REFERENCE_SHIFT: i64 = serval_heap::REF_SHIFT as i64;
/// A reference that was loaded at most this many instructions ago is stored without compressing it again.
const RECENT: usize = 24;

impl Lowering<'_> {
    pub(super) fn load(&mut self, ty: cl::Type, base: cl::Value, offset: usize) -> cl::Value {
        self.cursor.ins().load(ty, FLAGS, base, offset as i32)
    }

    /// 32 bits, extended to 64.
    pub(super) fn load_unsigned(&mut self, base: cl::Value, offset: usize) -> cl::Value {
        self.cursor.ins().uload32(FLAGS, base, offset as i32)
    }

    pub(super) fn store(&mut self, value: cl::Value, base: cl::Value, offset: usize) {
        self.cursor.ins().store(FLAGS, value, base, offset as i32);
    }

    pub(super) fn load_reference(&mut self, base: cl::Value, offset: usize) -> cl::Value {
        let compressed = self.load_unsigned(base, offset);
        self.cursor.ins().ishl_imm_u(compressed, REFERENCE_SHIFT)
    }

    /// A reference as the heap holds it, in 64 bits.
    pub(super) fn compress(&mut self, reference: Value) -> cl::Value {
        if self.graph.bits(reference).is_some() {
            return self.long(0);
        }
        let address = self.value(reference);
        let dfg = &self.cursor.func.dfg;
        match dfg.value_def(address).inst().filter(|inst| inst.as_u32() as usize + RECENT > dfg.num_insts()) {
            Some(inst) if dfg.insts[inst].opcode() == cl::Opcode::Ishl => dfg.inst_args(inst)[0],
            _ => self.cursor.ins().ushr_imm_u(address, REFERENCE_SHIFT),
        }
    }

    pub(super) fn class_of(&mut self, object: cl::Value) -> cl::Value {
        self.load_unsigned(object, SHAPE_OFFSET)
    }

    /// Stores a word of the thread's transfer area.
    pub(super) fn transfer(&mut self, thread: cl::Value, word: usize, value: cl::Value) {
        self.store(value, thread, layout::TRANSFER + word * 8);
    }

    pub(super) fn transfer_all(&mut self, first: usize, values: &[cl::Value]) {
        let thread = self.thread();
        values.iter().zip(first..).for_each(|(&value, word)| self.transfer(thread, word, value));
    }

    pub(super) fn transferred(&mut self, ty: cl::Type, word: usize) -> cl::Value {
        let thread = self.thread();
        self.load(ty, thread, layout::TRANSFER + word * 8)
    }

    /// The address that an access's offset counts from.
    pub(super) fn locate(&mut self, access: Access, address: &[Value]) -> (cl::Value, i32) {
        let (base, bytes) = (self.value(address[0]), access.kind.bytes());
        let Some(&index) = address.get(1) else { return (base, access.offset) };
        if let (Location::Element, Some(index @ 0..0x100_0000)) = (access.location, self.graph.bits(index)) {
            return (base, access.offset + index as i32 * bytes as i32);
        }
        let mut distance = self.value(index);
        if access.location == Location::Element {
            distance = self.cursor.ins().uextend(types::I64, distance);
            if bytes > 1 {
                distance = self.cursor.ins().ishl_imm_u(distance, i64::from(bytes.trailing_zeros()));
            }
        }
        // Of two shifted terms, Cranelift takes the first into the addressing mode.
        (self.cursor.ins().iadd(distance, base), access.offset)
    }

    pub(super) fn read(&mut self, access: Access, node: &Node) -> cl::Value {
        let (base, offset) = self.locate(access, &node.inputs);
        let ins = self.cursor.ins();
        match access.kind {
            Kind::Boolean => ins.uload8(types::I32, FLAGS, base, offset),
            Kind::Byte => ins.sload8(types::I32, FLAGS, base, offset),
            Kind::Char => ins.uload16(types::I32, FLAGS, base, offset),
            Kind::Short => ins.sload16(types::I32, FLAGS, base, offset),
            Kind::Reference => self.load_reference(base, offset as usize),
            _ => ins.load(machine_type(node.ty), FLAGS, base, offset),
        }
    }

    pub(super) fn write(&mut self, access: Access, node: &Node) {
        let (&(mut stored), address) = node.inputs.split_last().expect("a store has a value");
        if let (Op::Unary(Unary::ToByte), 1) | (Op::Unary(Unary::ToChar | Unary::ToShort), 1 | 2) =
            (self.graph[stored].op, access.kind.bytes())
        {
            stored = self.graph[stored].inputs[0];
        }
        let value = if access.kind == Kind::Reference { self.compress(stored) } else { self.value(stored) };
        let (base, offset) = self.locate(access, address);
        let ins = self.cursor.ins();
        match access.kind {
            Kind::Boolean | Kind::Byte => ins.istore8(FLAGS, value, base, offset),
            Kind::Char | Kind::Short => ins.istore16(FLAGS, value, base, offset),
            Kind::Reference => ins.istore32(FLAGS, value, base, offset),
            _ => ins.store(FLAGS, value, base, offset),
        };
        if access.kind == Kind::Reference && self.graph.bits(stored).is_none() && self.held.newest != Some(address[0]) {
            let field = self.cursor.ins().iadd_imm_s(base, i64::from(offset));
            self.mark_card(field);
        }
    }

    fn mark_card(&mut self, field: cl::Value) {
        let card = self.cursor.ins().ushr_imm_u(field, CARD_SHIFT as i64);
        let dirty = self.cursor.ins().iconst(types::I8, i64::from(DIRTY));
        self.store(dirty, card, CARD_TABLE);
    }

    pub(super) fn atomic(&mut self, op: Atomic, kind: Kind, node: &Node) -> cl::Value {
        let (field, _) = self.locate(Access::new(Location::Any, kind, 0), &node.inputs[..2]);
        let mut operands = vec![];
        for &operand in &node.inputs[2..] {
            let lowered = if node.ty == Type::Ref { self.compress(operand) } else { self.value(operand) };
            operands.push(if node.ty == Type::Ref { self.cursor.ins().ireduce(types::I32, lowered) } else { lowered });
        }
        let (ty, ins) = (if node.ty.is_wide() { types::I64 } else { types::I32 }, self.cursor.ins());
        let old = match op {
            Atomic::CompareExchange => ins.atomic_cas(FLAGS, field, operands[0], operands[1]),
            Atomic::Exchange => ins.atomic_rmw(ty, FLAGS, cl::AtomicRmwOp::Xchg, field, operands[0]),
            Atomic::Add => ins.atomic_rmw(ty, FLAGS, cl::AtomicRmwOp::Add, field, operands[0]),
        };
        if node.ty != Type::Ref {
            return old;
        }
        self.mark_card(field);
        let old = self.cursor.ins().uextend(types::I64, old);
        self.cursor.ins().ishl_imm_u(old, REFERENCE_SHIFT)
    }

    /// Leaves a full fence to a later locked instruction, if there is one.
    pub(super) fn fence_unless_later(&mut self, fence: Value) {
        match self.later_fence(fence) {
            Some(later) => self.fencing.push(later),
            None => self.fence(),
        }
    }

    /// A node with a locked instruction that follows before anything that could be a volatile read.
    fn later_fence(&self, fence: Value) -> Option<Value> {
        let graph = self.graph;
        // A jump back leads to nodes that have been lowered already.
        let next = |block: &&Block| match block.end {
            End::Goto(next, _) if !self.headers.contains_key(&next) => Some(&graph[next]),
            _ => None,
        };
        let nodes =
            std::iter::successors(Some(&graph[graph[fence].block]), next).take(4).flat_map(|block| &block.nodes);
        let mut later = nodes.skip_while(|&&value| value != fence).skip(1).copied();
        let is_passed = |value: Value| match graph[value].op {
            Op::Load(access) => access.location != Location::Any,
            op => op.is_pure() || matches!(op, Op::Store(_)),
        };
        later
            .find(|&value| !is_passed(value))
            .filter(|&it| matches!(graph[it].op, Op::Unlock | Op::Atomic(..) | Op::Fence(true)))
    }

    /// A locked addition of nothing, which is much cheaper than `mfence`.
    pub(super) fn fence(&mut self) {
        let (thread, zero) = (self.thread(), self.int(0));
        let word = self.cursor.ins().iadd_imm_s(thread, layout::TRANSFER as i64);
        self.cursor.ins().atomic_rmw(types::I32, FLAGS, cl::AtomicRmwOp::Add, word, zero);
    }
}
