//! Translates bytecode into a graph, inlining as it goes.
//!
//! A guard deoptimizes to the state at the first guard since the last side effect, and the interpreter repeats the
//! harmless work between. So most guards share a state, and the code for it.

mod arithmetic;
mod blocks;
mod branches;
mod calls;
mod checks;
mod exceptions;
mod flow;
mod handles;
mod inline;
mod intrinsics;
mod objects;
mod plan;
mod unsafe_access;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use serval_classfile::{Instruction, Kind, decode};
use serval_runtime::compiled::Reason;

use crate::Refusal;
use crate::fold::Folder;
use crate::ir::{
    Binary, BlockId, ClassId, End, FrameState, Graph, MethodId, Node, Op, Scope, ScopeId, Stamp, StateId, Type, Value,
};
use crate::world::{Method, World};
use flow::Edge;
use plan::Plan;

/// Builds the graph of a method, from its start or from inside a loop. Also gives the amount of bytecode in it.
pub fn build<'a>(world: &'a World<'a>, method: Method, loop_entry: Option<u16>) -> Result<(Graph, usize), Refusal> {
    let mut graph = Graph::default();
    graph.add_block(1.0);
    graph.scopes.push(Scope {
        method: method.id,
        caller: None,
        foreign: false,
        keeper: None,
        is_library: method.library_name().is_some(),
    });
    let plan = Rc::new(branches::plan(world, method, loop_entry.unwrap_or(0))?);
    let mut builder = Builder {
        folder: Folder::new(&mut graph, world),
        world,
        frame: Frame::new(method),
        history: History::default(),
        here: Activation::new(method, plan, ScopeId(0), None, false),
        callers: vec![],
        plans: FxHashMap::default(),
        top_before: 0,
        next: 0,
        is_loop_entry: loop_entry.is_some(),
        inlined_bytes: 0,
        callee_keeper: None,
        weight: method.share_of_calls(),
    };
    match loop_entry {
        Some(bci) => builder.enter_loop(bci),
        None => builder.enter_method(),
    }
    builder.run_body()?;
    let source_bytes = builder.here.plan.size + builder.inlined_bytes;
    Ok((graph, source_bytes))
}

struct Builder<'a> {
    folder: Folder<'a>,
    world: &'a World<'a>,
    frame: Frame,
    history: History,
    here: Activation,
    /// The activations that `here` is inlined in, outermost first.
    callers: Vec<Activation>,
    plans: FxHashMap<MethodId, Option<Rc<Plan>>>,
    /// The top of the stack before the current instruction. Its operands stay in their slots until it pushes.
    top_before: usize,
    /// The index of the next instruction.
    next: u16,
    is_loop_entry: bool,
    inlined_bytes: usize,
    /// The [keeper](Scope::keeper) for the scope of the call that is being translated.
    callee_keeper: Option<ClassId>,
    /// Turns a block's frequency into its share of what made the method hot.
    weight: f32,
}

/// The interpreter's frame, with nodes for its values.
#[derive(Clone, Default)]
struct Frame {
    /// The locals, then the stack. Dead locals and the second halves of wide values are empty.
    slots: Vec<Option<Value>>,
    top: usize,
    locks: Vec<Value>,
}

/// What has happened lately on the current path.
#[derive(Clone, Copy, Default, PartialEq)]
struct History {
    /// A state with no side effect since, and how many nodes there were when it was made.
    state: Option<(StateId, Value)>,
    /// No other thread can have seen an object that this node or a later one allocates.
    private_from: Value,
}

/// One translation of a method's body.
struct Activation {
    method: Method,
    plan: Rc<Plan>,
    scope: ScopeId,
    caller_state: Option<StateId>,
    /// Whether a caller has work to do when this method throws.
    is_caught_outside: bool,
    step: usize,
    /// For each step, the paths that have reached it.
    pending: Vec<Vec<Edge>>,
    /// The loops that have been entered: their step, their header, the frame there, and the slots that have phis.
    headers: Vec<(usize, BlockId, Frame, Vec<usize>)>,
    /// Paths that leave with only their result, or their exception, in the frame.
    returns: Vec<Edge>,
    throws: Vec<Edge>,
}

impl Frame {
    fn new(method: Method) -> Frame {
        let locals = usize::from(method.code().max_locals);
        Frame { slots: vec![None; locals + usize::from(method.code().max_stack) + 1], top: locals, locks: vec![] }
    }

    fn set(&mut self, slot: usize, value: Value, ty: Type) {
        self.slots[slot] = Some(value);
        if ty.is_wide() {
            self.slots[slot + 1] = None;
        }
    }
}

impl Activation {
    fn new(
        method: Method,
        plan: Rc<Plan>,
        scope: ScopeId,
        caller_state: Option<StateId>,
        is_caught_outside: bool,
    ) -> Self {
        let pending = plan.steps.iter().map(|_| vec![]).collect();
        let (headers, returns, throws) = Default::default();
        Activation { method, plan, scope, caller_state, is_caught_outside, step: 0, pending, headers, returns, throws }
    }

    fn block(&self) -> &blocks::Block {
        &self.plan.blocks.blocks[self.plan.steps[self.step].block]
    }
}

impl Builder<'_> {
    fn enter_method(&mut self) {
        let method = self.here.method;
        let mut parameters = vec![];
        for (index, (&kind, stamp)) in method.parameters().iter().zip(self.world.parameter_stamps(method)).enumerate() {
            parameters
                .push(self.folder.add(Node { stamp, ..Node::new(Op::Parameter(index as u16), Type::of(kind), &[]) }));
        }
        self.folder.op(Op::Enter, Type::Void, &[]);
        self.take_arguments(&parameters, None);
    }

    /// Puts a method's arguments in its locals, and takes its lock.
    fn take_arguments(&mut self, arguments: &[Value], state_for_lock: Option<StateId>) {
        let (method, mut slot) = (self.here.method, 0);
        for &argument in arguments {
            self.frame.set(slot, argument, self.ty(argument));
            slot += 1 + usize::from(self.ty(argument).is_wide());
        }
        if method.is_synchronized() {
            let object = if method.is_static() { self.mirror(method.holder()) } else { arguments[0] };
            self.lock(object, state_for_lock);
        }
    }

    /// The interpreter's frame has checked the stack already.
    fn enter_loop(&mut self, bci: u16) {
        let (plan, code) = (self.here.plan.clone(), self.here.method.code());
        self.folder.position.bci = bci;
        for local in 0..code.max_locals {
            let is_live = self.here.block().live.contains(local.into());
            if let Some(kind) = is_live.then(|| plan.blocks.kind_of(code, plan.steps[0].block, local)).flatten() {
                self.frame.slots[usize::from(local)] = Some(self.folder.op(Op::Parameter(local), Type::of(kind), &[]));
            }
        }
    }

    /// Translates from `bci` to the end of the current block, or until the path ends.
    fn run_from(&mut self, mut bci: u16) -> Result<(), Refusal> {
        let (code, end) = (self.here.method.code(), self.here.block().end);
        while !self.folder.stopped {
            if bci == end {
                return self.go_to(end);
            }
            let instruction;
            (instruction, self.next) = decode(&code.bytes, bci);
            self.move_to(bci);
            bci = self.next;
            self.instruction(instruction)?;
        }
        Ok(())
    }

    fn move_to(&mut self, bci: u16) {
        self.folder.position = crate::ir::Position { scope: self.here.scope, bci };
        self.top_before = self.frame.top;
    }

    fn bci(&self) -> u16 {
        self.folder.position.bci
    }

    fn instruction(&mut self, instruction: Instruction) -> Result<(), Refusal> {
        let is_last_use = self.here.plan.blocks.is_last_use[usize::from(self.bci())];
        let result = match instruction {
            Instruction::Load(_, local) => {
                let slot = &mut self.frame.slots[usize::from(local)];
                if is_last_use { slot.take() } else { *slot }.ok_or(Refusal::Malformed)?
            }
            Instruction::Store(kind, local) => {
                let value = self.pop(Type::of(kind));
                self.frame.set(local.into(), value, Type::of(kind));
                self.frame.slots[usize::from(local)].take_if(|_| is_last_use);
                return Ok(());
            }
            Instruction::Increment(local, step) => {
                let value = self.frame.slots[usize::from(local)].ok_or(Refusal::Malformed)?;
                self.frame.slots[usize::from(local)] =
                    (!is_last_use).then(|| self.folder.binary_with(Binary::Add, value, step.into()));
                return Ok(());
            }
            Instruction::Int(number) => self.folder.int(number),
            Instruction::Long(number) => self.folder.long(number),
            Instruction::Float(number) => self.folder.graph.constant(Type::Float, number.to_bits().into()),
            Instruction::Double(number) => self.folder.graph.constant(Type::Double, number.to_bits() as i64),
            Instruction::Null => self.folder.null(),
            Instruction::Branch { opcode, target } => return self.branch(opcode, target),
            Instruction::Goto(target) => return self.go_to(target),
            Instruction::Switch(switch) => return self.switch(switch),
            Instruction::Return(kind) => return self.leave_method(kind),
            Instruction::Invoke { opcode, .. } => return self.invoke(opcode),
            Instruction::InvokeDynamic(_) => return self.invoke(serval_classfile::opcode::INVOKEDYNAMIC),
            Instruction::Simple(opcode) => return self.simple(opcode),
            Instruction::Jsr(_) | Instruction::Ret(_) => return Err(Refusal::Subroutines),
            _ => return self.linked(instruction),
        };
        self.push(result);
        Ok(())
    }

    fn ty(&self, value: Value) -> Type {
        self.folder.graph[value].ty
    }

    fn push(&mut self, value: Value) {
        let ty = self.ty(value);
        if ty != Type::Void && !self.folder.stopped {
            self.frame.set(self.frame.top, value, ty);
            self.frame.top += 1 + usize::from(ty.is_wide());
        }
    }

    fn pop(&mut self, ty: Type) -> Value {
        self.frame.top -= 1 + usize::from(ty.is_wide());
        self.frame.slots[self.frame.top].expect("verified code pops what it pushed")
    }

    fn pop_all(&mut self, kinds: &[Kind]) -> Vec<Value> {
        let mut values: Vec<Value> = kinds.iter().rev().map(|&kind| self.pop(Type::of(kind))).collect();
        values.reverse();
        values
    }

    /// The current frame, with its stack up to `top`.
    fn capture(&mut self, top: usize, throwing: bool) -> StateId {
        let (slots, locks) = (self.frame.slots[..top].to_vec(), self.frame.locks.clone());
        let (position, caller) = (self.folder.position, self.here.caller_state);
        self.folder.graph.add_state(FrameState { position, caller, slots, locks, throwing, objects: vec![] })
    }

    /// A state from which the interpreter gets to the current instruction again.
    fn state(&mut self) -> StateId {
        let known = self.history.state.unwrap_or_else(|| (self.capture(self.top_before, false), self.next_node()));
        self.history.state.insert(known).0
    }

    fn next_node(&self) -> Value {
        Value(self.folder.graph.nodes.len() as u32)
    }

    /// Notes that what was just done cannot be done again.
    fn side_effect(&mut self) {
        self.history = History { state: None, private_from: self.next_node() };
    }

    fn effect(&mut self, op: Op, ty: Type, inputs: &[Value]) -> Value {
        let value = self.folder.op(op, ty, inputs);
        self.side_effect();
        value
    }

    fn add_with_state(&mut self, node: Node) -> Value {
        let state = Some(self.state());
        self.folder.add(Node { state, ..node })
    }

    fn may_speculate(&self, reason: Reason) -> bool {
        self.world.may_speculate(self.here.method.id, self.bci(), reason)
    }

    fn guard(&mut self, condition: Value, expected: bool, reason: Reason) {
        if self.folder.decide(condition) == Some(expected) {
            return;
        }
        let (is_new, state) = (self.history.state.is_none(), self.state());
        let (plain, truth) = self.folder.plain_condition(condition, expected);
        if is_new && self.folder.graph[plain].op.is_condition() && self.folder.graph[state].slots.contains(&Some(plain))
        {
            // The guard knows its condition when it fails, so that need not be put in a register.
            let failed = self.folder.int((!truth).into());
            self.folder.graph[state]
                .slots
                .iter_mut()
                .flatten()
                .filter(|slot| **slot == plain)
                .for_each(|slot| *slot = failed);
            self.history.state = None;
        }
        self.folder
            .add(Node { state: Some(state), ..Node::new(Op::Guard(expected, reason), Type::Void, &[condition]) });
    }

    /// Leaves the rest of this path to the interpreter.
    fn deoptimize(&mut self, reason: Reason) {
        let state = self.state();
        self.folder.stop(End::Deoptimize(state, reason, self.folder.position));
    }

    fn frequency(&self) -> f32 {
        self.folder.graph[self.folder.block].frequency
    }

    fn stamp(&self, value: Value) -> Stamp {
        self.folder.stamp(value)
    }
}
