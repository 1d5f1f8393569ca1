//! Turns an optimized graph into machine code, through Cranelift.
//!
//! Cranelift selects instructions and allocates registers; its optimizer is off. So it never moves, merges or removes a
//! store, nor moves a load across a store or a call, and x86's own ordering gives all that Java's memory model asks
//! but for one fence after a volatile store. References are plain addresses in registers, and this module, not
//! Cranelift, keeps them safe across collections: see [`references`].

mod backend;
mod calls;
mod conditions;
mod exits;
mod liveness;
mod memory;
mod objects;
mod patches;
mod references;
mod values;
mod vectors;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as cl, InstBuilder, types};
use rustc_hash::FxHashMap;
use serval_runtime::compiled::{Helper, Metadata, Point};

use crate::ir::{BlockId, End, Flow, Graph, Op, Position, Type, Value};
use crate::world::{Symbol, World};
pub use backend::Backend;
use exits::Exits;
use liveness::Liveness;
use references::{Held, Homes};

/// A block that runs in less than this share of its loop's iterations, or of the calls, is placed out of line.
const COLD: f32 = 0.01;

struct Lowering<'a> {
    graph: &'a Graph,
    flow: &'a Flow,
    world: &'a World<'a>,
    cursor: FuncCursor<'a>,
    liveness: Liveness,
    /// The lowered form of each value that is not a reference.
    values: Vec<Option<cl::Value>>,
    /// The live references on the path being lowered.
    held: Held,
    homes: Homes,
    /// For each block, the paths that have reached it. Their last Cranelift blocks are still open.
    arrivals: Vec<Vec<Arrival>>,
    /// For each loop header: its Cranelift block, and how it expects references to be held.
    headers: FxHashMap<BlockId, (cl::Block, Held)>,
    exits: Exits,
    /// The nodes that an earlier fence has been left to.
    fencing: Vec<Value>,
    helpers: FxHashMap<(Helper, bool), cl::FuncRef>,
    /// The constants that stand for symbols.
    symbols: FxHashMap<cl::Value, Symbol>,
    signatures: FxHashMap<cl::Signature, cl::SigRef>,
    /// The sites are in the order of their source locations until the code is emitted.
    metadata: Metadata,
    is_osr: bool,
}

struct Arrival {
    from: BlockId,
    block: cl::Block,
    held: Held,
}

impl Lowering<'_> {
    fn run(&mut self) {
        let entry = self.new_block(false);
        for index in 0..self.cursor.func.signature.params.len() {
            let ty = self.cursor.func.signature.params[index].value_type;
            self.cursor.func.dfg.append_block_param(entry, ty);
        }
        self.cursor.goto_bottom(entry);
        for &block in &self.flow.order {
            if block != Graph::ENTRY {
                self.begin(block);
            }
            for &value in &self.graph[block].nodes {
                self.node(value);
            }
            self.end(block);
        }
        self.emit_exits();
    }

    fn begin(&mut self, block: BlockId) {
        let mut arrivals = std::mem::take(&mut self.arrivals[block.index()]);
        let entered = self.flow.loop_at(block);
        if arrivals.len() == 1 && entered.is_none() && self.graph[block].phis.is_empty() {
            return self.resume(arrivals.remove(0));
        }
        let merged = self.new_block(self.is_cold(block));
        let mut held = match entered {
            Some(entered) => self.plan_loop(entered, &arrivals[0].held, merged),
            None => self.plan_merge(block, &arrivals, merged),
        };
        for arrival in arrivals {
            let from = arrival.from;
            self.resume(arrival);
            self.jump(from, merged, &held);
        }
        if entered.is_some() {
            self.headers.insert(block, (merged, held.clone()));
        }
        self.cursor.goto_bottom(merged);
        std::mem::swap(&mut self.held, &mut held);
        for &phi in &self.graph[block].phis {
            let parameter = self.cursor.func.dfg.append_block_param(merged, machine_type(self.graph[phi].ty));
            self.define(phi, parameter);
        }
    }

    fn resume(&mut self, arrival: Arrival) {
        self.cursor.goto_bottom(arrival.block);
        self.held = arrival.held;
    }

    /// Ends the current path, which ends the block `from`, at a merge that holds references as `held` says.
    fn jump(&mut self, from: BlockId, merged: cl::Block, held: &Held) {
        let mut arguments = self.conform(held, merged);
        for &argument in self.graph[from].end.inputs() {
            arguments.push(self.value(argument).into());
        }
        self.cursor.ins().jump(merged, &arguments);
    }

    fn arrive(&mut self, from: BlockId, target: BlockId, block: cl::Block) {
        self.arrivals[target.index()].push(Arrival { from, block, held: self.held.clone() });
    }

    fn end(&mut self, block: BlockId) {
        let graph = self.graph;
        match &graph[block].end {
            End::Goto(target, _) => match self.headers.get(target).cloned() {
                Some((header, held)) => self.jump(block, header, &held),
                None => self.arrive(block, *target, self.current_block()),
            },
            End::Branch(condition, targets) => {
                let sides = targets.map(|target| self.new_block(self.is_cold(target)));
                self.branch(*condition, sides, graph[targets[0]].frequency >= graph[targets[1]].frequency);
                targets.iter().zip(sides).for_each(|(&target, side)| self.arrive(block, target, side));
            }
            End::Switch(value, cases, targets) => {
                let sides: Vec<cl::Block> =
                    targets.iter().map(|&target| self.new_block(self.is_cold(target))).collect();
                let shares = targets.iter().map(|&target| graph[target].frequency / graph[block].frequency);
                self.switch(*value, cases, &sides, &shares.collect::<Vec<f32>>());
                targets.iter().zip(sides).for_each(|(&target, side)| self.arrive(block, target, side));
            }
            // The call has already left for the handler's block.
            End::Catch([normal, _]) => self.arrive(block, *normal, self.current_block()),
            End::Return(result) => {
                let result: Vec<cl::Value> = result.iter().map(|&result| self.word(result)).collect();
                self.cursor.ins().return_(&result);
            }
            End::Deoptimize(state, reason, position) => self.exit(self.current_block(), *state, *reason, *position),
            End::Unreachable => drop(self.cursor.ins().trap(cl::TrapCode::unwrap_user(1))),
        }
    }

    fn node(&mut self, value: Value) {
        let node = &self.graph[value];
        let result = match node.op {
            Op::Parameter(index) => self.parameter(index.into(), node.ty),
            Op::ForeignObject(object) => self.object(object),
            Op::Unary(op) => self.unary(op, node),
            Op::Binary(op) => self.binary(op, node),
            Op::MultiplyAdd => {
                let [first, second, addend] = [0, 1, 2].map(|index| self.value(node.inputs[index]));
                self.cursor.ins().fma(first, second, addend)
            }
            Op::Order(unordered) => self.order(unordered, node),
            Op::Select => self.select(node),
            op if op.is_condition() && self.liveness.is_fused(value) => return,
            Op::Compare(_) | Op::InstanceOf(..) | Op::IsSubtype | Op::HierarchyHolds => self.truth(value),
            Op::ClassOf => {
                let object = self.value(node.inputs[0]);
                self.class_of(object)
            }
            Op::Length => {
                let array = self.value(node.inputs[0]);
                self.load(types::I32, array, serval_heap::LENGTH_OFFSET)
            }
            Op::Load(access) => self.read(access, node),
            Op::Store(access) => return self.write(access, node),
            Op::Atomic(op, kind) => self.atomic(op, kind, node),
            Op::Fence(true) => return self.fence_unless_later(value),
            Op::New(_) | Op::NewArray(_) => return self.allocate(value),
            Op::Lock => return self.lock(value),
            Op::Unlock => return self.unlock(value),
            Op::Call(callee) => return self.call(value, callee),
            Op::Caught => self.cursor.func.dfg.block_params(self.current_block())[0],
            Op::Guard(expected, reason) => return self.guard(node, expected, reason),
            Op::Enter => return self.enter(value),
            Op::Poll => return self.poll(value),
            Op::Vectors(index) => self.vector_loop(&self.graph.vector_loops[index as usize], node),
            Op::Fence(_) | Op::KeepAlive | Op::LoopEntry | Op::Reduced => return,
            Op::Constant(_) | Op::Object(_) | Op::Thread | Op::Virtual(..) | Op::Phi | Op::Replaced(_) => {
                unreachable!("{} is among a block's nodes", node.op)
            }
        };
        self.define(value, result);
    }

    fn is_cold(&self, block: BlockId) -> bool {
        let context =
            self.flow.innermost_loop(block).map_or(1.0, |within| self.graph[within.header].frequency.max(1.0));
        self.graph[block].frequency < COLD * context
    }

    fn new_block(&mut self, is_cold: bool) -> cl::Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    /// A block that carries on from the current one.
    fn next_block(&mut self) -> cl::Block {
        self.new_block(self.cursor.func.layout.is_cold(self.current_block()))
    }

    fn current_block(&self) -> cl::Block {
        self.cursor.current_block().expect("the cursor is in a block")
    }
}

fn point(position: Position) -> Point {
    Point { scope: position.scope.0 as u16, bci: position.bci }
}

fn machine_type(ty: Type) -> cl::Type {
    match ty {
        Type::Int => types::I32,
        Type::Float => types::F32,
        Type::Double => types::F64,
        Type::Long | Type::Ref | Type::Void => types::I64,
    }
}

/// The type that a value is passed and returned as: always in a general register.
fn word_type(ty: Type) -> cl::Type {
    machine_type(ty).as_int()
}
