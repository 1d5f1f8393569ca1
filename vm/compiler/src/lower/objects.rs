//! The usual paths of allocation and locking.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as cl, InstBuilder, types};
use serval_heap::{ARRAY_BASE, LENGTH_OFFSET, LOCKED, MARK_OFFSET, PARKED, SHAPE_OFFSET};
use serval_runtime::compiled::{Helper, layout};

use super::Lowering;
use super::memory::FLAGS;
use crate::ir::{Op, Value};
use crate::world::Symbol;

impl Lowering<'_> {
    /// Takes memory, which is already zero, from the thread's allocation buffer.
    pub(super) fn allocate(&mut self, at: Value) {
        let node = &self.graph[at];
        let bytes = match (node.op, node.inputs.get(1).map(|&length| (length, self.graph.bits(length)))) {
            (Op::New(class), _) => self.long(self.world.instance_bytes(class)),
            (Op::NewArray(kind), Some((_, Some(length)))) => {
                self.long((ARRAY_BASE + length as u32 as usize * kind.bytes()).next_multiple_of(8))
            }
            (Op::NewArray(kind), Some((length, None))) => {
                let length = self.value(length);
                let length = self.cursor.ins().uextend(types::I64, length);
                let bytes = self.cursor.ins().ishl_imm_u(length, i64::from(kind.bytes().trailing_zeros()));
                let bytes = self.cursor.ins().iadd_imm_s(bytes, ARRAY_BASE as i64 + 7);
                self.cursor.ins().band_imm_s(bytes, -8)
            }
            _ => unreachable!("{} is no allocation", node.op),
        };
        let describe = |this: &mut Self| match node.op {
            Op::New(class) => vec![this.symbol(Symbol::Address(class.into()))],
            _ => vec![this.value(node.inputs[0]), this.value(node.inputs[1])],
        };
        let (thread, rare) = (self.thread(), self.new_block(true));
        let object = self.load(types::I64, thread, layout::ALLOCATION_TOP);
        let top = self.cursor.ins().iadd(object, bytes);
        let end = self.load(types::I64, thread, layout::ALLOCATION_END);
        let is_full = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, top, end);
        self.leave_if(is_full, rare);
        self.store(top, thread, layout::ALLOCATION_TOP);
        let header = describe(self);
        self.cursor.ins().istore32(FLAGS, header[0], object, SHAPE_OFFSET as i32);
        header[1..].iter().for_each(|&length| self.store(length, object, LENGTH_OFFSET));
        let helper = if node.state.is_some() { Helper::TryAllocate } else { Helper::Allocate };
        let prepare = |this: &mut Self| {
            let header = describe(this);
            this.transfer_all(0, &header);
        };
        let object = self.rare_call(at, (rare, helper), Some(object), prepare, |this| {
            let object = this.transferred(types::I64, 0);
            this.exit_if(node, IntCC::Equal, object);
            Some(object)
        });
        object.into_iter().for_each(|object| self.define(at, object));
        self.held.newest = Some(at);
    }

    /// Sets the object's lock bit, and pushes it on the thread's lock stack.
    pub(super) fn lock(&mut self, at: Value) {
        let (object, entry, thread, top, rare) = self.begin_locking(at);
        let end = self.load(types::I64, thread, layout::LOCKS_END);
        let is_full = self.cursor.ins().icmp(IntCC::Equal, top, end);
        self.leave_if(is_full, rare);
        self.change_mark(object, LOCKED, 0, rare);
        self.store(entry, top, 0);
        let helper = if self.graph[at].state.is_some() { Helper::TryLock } else { Helper::Lock };
        self.finish_locking(at, (rare, helper), object, top, 8);
    }

    pub(super) fn unlock(&mut self, at: Value) {
        let (object, entry, _, top, rare) = self.begin_locking(at);
        let newest = self.cursor.ins().load(types::I64, FLAGS, top, -8);
        let differs = self.cursor.ins().icmp(IntCC::NotEqual, newest, entry);
        self.leave_if(differs, rare);
        self.change_mark(object, LOCKED | PARKED, LOCKED, rare);
        self.finish_locking(at, (rare, Helper::Unlock), object, top, -8);
    }

    fn begin_locking(&mut self, at: Value) -> (cl::Value, cl::Value, cl::Value, cl::Value, cl::Block) {
        let locked = self.graph[at].inputs[0];
        let (object, entry, thread) = (self.value(locked), self.compress(locked), self.thread());
        (object, entry, thread, self.load(types::I64, thread, layout::LOCKS_TOP), self.new_block(true))
    }

    /// Flips the lock bit if the mark's `tested` bits are as `wanted`, and otherwise goes to `rare`.
    fn change_mark(&mut self, object: cl::Value, tested: u32, wanted: u32, rare: cl::Block) {
        let mark = self.load(types::I32, object, MARK_OFFSET);
        let bits = self.cursor.ins().band_imm_u(mark, i64::from(tested));
        let differs = self.cursor.ins().icmp_imm_u(IntCC::NotEqual, bits, i64::from(wanted));
        self.leave_if(differs, rare);
        let new = self.cursor.ins().bxor_imm_u(mark, i64::from(LOCKED));
        let field = self.cursor.ins().iadd_imm_s(object, MARK_OFFSET as i64);
        let found = self.cursor.ins().atomic_cas(FLAGS, field, mark, new);
        let failed = self.cursor.ins().icmp(IntCC::NotEqual, found, mark);
        self.leave_if(failed, rare);
    }

    fn finish_locking(&mut self, at: Value, rare: (cl::Block, Helper), object: cl::Value, top: cl::Value, step: i64) {
        let (top, thread) = (self.cursor.ins().iadd_imm_s(top, step), self.thread());
        self.store(top, thread, layout::LOCKS_TOP);
        let prepare = |this: &mut Self| {
            // Leaving a monitor that was entered twice takes no locked instruction.
            if this.fencing.contains(&at) {
                this.fence();
            }
            this.transfer_all(0, &[object]);
        };
        self.rare_call(at, rare, None, prepare, |this| this.exit_if_told(at));
    }
}
