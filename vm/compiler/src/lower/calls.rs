//! Calls of Java methods, helpers and leaf routines, and the safepoint polls.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as cl, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use serval_runtime::compiled::{Helper, layout};

use super::backend::java_signature;
use super::{Lowering, machine_type, word_type};
use crate::ir::{Callee, End, MethodId, Node, Type, Value};
use crate::world::{Id, Symbol};

impl Lowering<'_> {
    pub(super) fn call(&mut self, value: Value, callee: Callee) {
        let node = &self.graph[value];
        let result = match callee {
            Callee::Method => {
                let method = self.value(node.inputs[0]);
                let entry = self.load(types::I64, method, layout::METHOD_ENTRY);
                self.call_java(value, (method, entry), &node.inputs[1..])
            }
            Callee::Interface(method) => {
                let target = self.find_implementation(method, node.inputs[0]);
                self.call_java(value, target, &node.inputs)
            }
            Callee::Helper(helper) => {
                let arguments: Vec<cl::Value> = node.inputs.iter().map(|&input| self.value(input)).collect();
                self.transfer_all(0, &arguments);
                let helper = self.helper(helper, false);
                let signature = self.cursor.func.dfg.ext_funcs[helper].signature;
                self.call_or_try(value, signature, |ins, table| match table {
                    Some(table) => ins.ins().try_call(helper, &[], table),
                    None => ins.ins().call(helper, &[]),
                });
                (node.ty != Type::Void).then(|| self.transferred(word_type(node.ty), 0))
            }
            Callee::Leaf(address, _) => self.call_leaf(address, node),
        };
        if let Some(result) = result {
            let result = self.reinterpret(result, machine_type(node.ty));
            self.define(value, result);
        }
    }

    fn call_java(
        &mut self,
        call: Value,
        (method, entry): (cl::Value, cl::Value),
        inputs: &[Value],
    ) -> Option<cl::Value> {
        let graph = self.graph;
        let mut arguments = vec![method];
        arguments.extend(inputs.iter().map(|&input| self.word(input)));
        if arguments.len() > 1 + layout::REGISTER_ARGUMENTS {
            self.transfer_all(0, &arguments.split_off(1 + layout::REGISTER_ARGUMENTS));
        }
        let signature = self.signature(java_signature(inputs.iter().map(|&input| graph[input].ty), graph[call].ty));
        self.call_or_try(call, signature, |cursor, table| match table {
            Some(table) => cursor.ins().try_call_indirect(entry, &arguments, table),
            None => cursor.ins().call_indirect(signature, entry, &arguments),
        })
    }

    /// Emits a call at a safepoint, with an edge to its block's handler if it has one.
    fn call_or_try(
        &mut self,
        call: Value,
        signature: cl::SigRef,
        emit: impl FnOnce(&mut cranelift_codegen::cursor::FuncCursor, Option<cl::ExceptionTable>) -> cl::Inst,
    ) -> Option<cl::Value> {
        let (id, block) = (self.graph[call].block, &self.graph[self.graph[call].block]);
        let (End::Catch([_, handler]), true) = (&block.end, block.nodes.last() == Some(&call)) else {
            let call = self.at_safepoint(call, |this| emit(&mut this.cursor, None));
            return self.cursor.func.dfg.inst_results(call).first().copied();
        };
        let (normal, caught) = (self.next_block(), self.new_block(true));
        let dfg = &mut self.cursor.func.dfg;
        let returned = dfg.signatures[signature].returns.first().map(|returned| returned.value_type);
        let result = returned.map(|ty| dfg.append_block_param(normal, ty));
        dfg.append_block_param(caught, types::I64);
        let returns = dfg.block_call(normal, result.map(|_| cl::BlockArg::TryCallRet(0)).as_slice());
        let throws = cl::ExceptionTableItem::Default(dfg.block_call(caught, &[cl::BlockArg::TryCallExn(0)]));
        let table = dfg.exception_tables.push(cl::ExceptionTableData::new(signature, returns, [throws]));
        self.at_safepoint(call, |this| emit(&mut this.cursor, Some(table)));
        self.arrive(id, *handler, caught);
        self.cursor.goto_bottom(normal);
        result
    }

    /// The method and entry point for an interface call: from the receiver class's table, or else a stub that searches.
    fn find_implementation(&mut self, method: MethodId, receiver: Value) -> (cl::Value, cl::Value) {
        let receiver = self.value(receiver);
        let class = self.class_of(receiver);
        let (missed, merged) = (self.new_block(true), self.next_block());
        // Tables only grow, so a mask is safe for any table that is read after it.
        let mask = self.load_unsigned(class, layout::INTERFACE_TABLE + 4);
        let table = self.load_unsigned(class, layout::INTERFACE_TABLE);
        let index = self.cursor.ins().band_imm_u(mask, i64::from(self.world.method(method).key() & i32::MAX as u32));
        let offset = self.cursor.ins().ishl_imm_u(index, 3);
        let entry = self.cursor.ins().iadd(table, offset);
        let key = self.load(types::I32, entry, 0);
        let method = Symbol::Address(Id::Method(method));
        let wanted = self.symbol_as(types::I32, method);
        let differs = self.cursor.ins().icmp(IntCC::NotEqual, key, wanted);
        self.leave_if(differs, missed);
        let target = self.load_unsigned(entry, 4);
        let entry = self.load(types::I64, target, layout::METHOD_ENTRY);
        self.cursor.ins().jump(merged, &[target.into(), entry.into()]);
        self.cursor.goto_bottom(missed);
        let (method, stub) = (self.symbol(method), self.symbol(Symbol::routine(layout::dispatch_stub())));
        self.cursor.ins().jump(merged, &[method.into(), stub.into()]);
        self.cursor.goto_bottom(merged);
        let dfg = &mut self.cursor.func.dfg;
        (dfg.append_block_param(merged, types::I64), dfg.append_block_param(merged, types::I64))
    }

    fn call_leaf(&mut self, address: usize, node: &Node) -> Option<cl::Value> {
        let mut signature = cl::Signature::new(CallConv::SystemV);
        let mut arguments = vec![];
        for &input in &node.inputs {
            let ty = self.graph[input].ty;
            arguments.push(if ty == Type::Ref { self.compress(input) } else { self.word(input) });
            signature.params.push(cl::AbiParam::new(word_type(ty)));
        }
        signature.returns.extend((node.ty != Type::Void).then(|| cl::AbiParam::new(word_type(node.ty))));
        let (signature, address) = (self.signature(signature), self.symbol(Symbol::routine(address)));
        let call = self.cursor.ins().call_indirect(signature, address, &arguments);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    fn signature(&mut self, signature: cl::Signature) -> cl::SigRef {
        *self.signatures.entry(signature).or_insert_with_key(|it| self.cursor.func.import_signature(it.clone()))
    }

    fn helper(&mut self, helper: Helper, keeps_registers: bool) -> cl::FuncRef {
        let signature =
            self.signature(cl::Signature::new(if keeps_registers { CallConv::PreserveAll } else { CallConv::Tail }));
        *self.helpers.entry((helper, keeps_registers)).or_insert_with(|| {
            let function = &mut *self.cursor.func;
            let name = cl::ExternalName::user(
                function.declare_imported_user_function(cl::UserExternalName::new(0, helper as u32)),
            );
            function.import_function(cl::ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }

    pub(super) fn call_helper(&mut self, helper: Helper) {
        let helper = self.helper(helper, true);
        self.cursor.ins().call(helper, &[]);
    }

    pub(super) fn enter(&mut self, at: Value) {
        let (thread, rare) = (self.thread(), self.new_block(true));
        let stack = self.cursor.ins().get_stack_pointer(types::I64);
        let limit = self.load(types::I64, thread, layout::STACK_LIMIT);
        let is_beyond = self.cursor.ins().icmp(IntCC::UnsignedLessThan, stack, limit);
        self.leave_if(is_beyond, rare);
        self.rare_call(at, (rare, Helper::Enter), None, |_| {}, |_| None);
    }

    /// Deoptimizes if the helper that has just run gave 1.
    pub(super) fn exit_if_told(&mut self, at: Value) -> Option<cl::Value> {
        let should_leave = self.transferred(types::I32, 0);
        self.exit_if(&self.graph[at], IntCC::NotEqual, should_leave);
        None
    }

    pub(super) fn poll(&mut self, at: Value) {
        let (thread, rare) = (self.thread(), self.new_block(true));
        let is_wanted = self.load(types::I8, thread, layout::POLL);
        self.leave_if(is_wanted, rare);
        self.rare_call(at, (rare, Helper::Poll), None, |_| {}, |this| this.exit_if_told(at));
    }
}
