//! Guards, and the cold code that hands a frame's values to the interpreter.
//!
//! Constants, and references that are in their homes, cost no code. Other values are stored in the thread's transfer
//! area, one step for each inlined frame, so that all exits from an inlined method share the steps for its callers.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self as cl, InstBuilder, types};
use rustc_hash::FxHashMap;
use serval_runtime::compiled::{Exit, ExitFrame, Helper, Reason, RemovedObject, Site, Source};

use super::{Lowering, point};
use crate::ir::{FrameState, Node, Op, Position, StateId, Type, Value};
use crate::world::{Id, Symbol};

#[derive(Default)]
pub struct Exits {
    steps: Vec<Step>,
    known_steps: FxHashMap<(Option<usize>, Stores), usize>,
    known_frames: FxHashMap<ExitFrame, u32>,
    /// For each exit: its open block, and its first step.
    starts: Vec<(cl::Block, Option<usize>)>,
    pub most_words: usize,
    /// What frames name by its index.
    pub addresses: Vec<Symbol>,
}

/// Values, with their words in the transfer area.
type Stores = Vec<(u16, cl::Value)>;

struct Step {
    stores: Stores,
    next: Option<usize>,
    users: usize,
    /// Only a step with several users has a block of its own.
    block: Option<cl::Block>,
}

/// The values of one exit that need storing, and the objects that it makes.
struct Plan<'a> {
    stores: Stores,
    innermost: &'a FrameState,
}

impl Lowering<'_> {
    pub(super) fn guard(&mut self, node: &Node, expected: bool, reason: Reason) {
        let (passed, failed) = (self.next_block(), self.new_block(true));
        self.branch(node.inputs[0], if expected { [passed, failed] } else { [failed, passed] }, expected);
        self.exit(failed, node.state.expect("a guard has a state"), reason, node.position);
        self.cursor.goto_bottom(passed);
    }

    /// In a node's rare path: deoptimizes if the node has a state and the helper's result calls for that.
    pub(super) fn exit_if(&mut self, node: &Node, condition: cl::condcodes::IntCC, result: cl::Value) {
        if let Some(state) = node.state {
            let failed = self.new_block(true);
            let fails = self.cursor.ins().icmp_imm_s(condition, result, 0);
            self.leave_if(fails, failed);
            self.exit(failed, state, Reason::Interrupted, node.position);
        }
    }

    /// Has the open block `start` deoptimize to a state, with references where they are now.
    pub(super) fn exit(&mut self, start: cl::Block, state: StateId, reason: Reason, blame: Position) {
        let graph = self.graph;
        let mut plan = Plan { stores: vec![], innermost: &graph[state] };
        let (mut step, mut caller) = (None, None);
        for (depth, frame) in graph.frames(state).enumerate().collect::<Vec<_>>().into_iter().rev() {
            let stored = plan.stores.len();
            let frame = ExitFrame { caller, ..self.describe(frame, depth == 0, &mut plan) };
            let metadata = &mut self.metadata;
            caller = Some(*self.exits.known_frames.entry(frame).or_insert_with_key(|frame| metadata.add_frame(frame)));
            if stored < plan.stores.len() {
                step = Some(self.exits.step(plan.stores[stored..].to_vec(), step));
            }
        }
        self.exits.most_words = self.exits.most_words.max(plan.stores.len() + 1);
        self.exits.add_user(step);
        self.exits.starts.push((start, step));
        self.metadata.exits.push(Exit { reason, blame: point(blame), frame: caller.unwrap_or_default() });
    }

    fn describe(&mut self, frame: &FrameState, is_innermost: bool, plan: &mut Plan) -> ExitFrame {
        let mut slots = vec![Source::Bits(0); frame.slots.len()];
        for (index, value) in frame.slots.iter().enumerate().filter_map(|(index, slot)| Some((index, (*slot)?))) {
            let halves = self.sources(value, plan);
            let count = 1 + usize::from(self.graph[value].ty.is_wide());
            slots[index..index + count].copy_from_slice(&halves[..count]);
        }
        let locks = frame.locks.iter().map(|&lock| self.sources(lock, plan)[0]).collect();
        let mut objects = vec![];
        for object in frame.objects.iter().filter(|_| is_innermost) {
            let Op::Virtual(class, length) = self.graph[object.object].op else { unreachable!("it was removed") };
            let mut pieces = vec![];
            for &(access, value) in &object.fields {
                let (offset, bytes) = (access.offset as u16, access.kind.bytes() as u8);
                let [low, high] = self.sources(value, plan);
                pieces.push((offset, bytes.min(4), low));
                pieces.extend((bytes == 8).then_some((offset + 4, 4, high)));
            }
            objects.push(RemovedObject { class: self.exits.address(class.into()), length, pieces: pieces.into() });
        }
        let (point, throwing) = (point(frame.position), frame.throwing);
        ExitFrame { point, caller: None, slots: slots.into(), locks, throwing, objects: objects.into() }
    }

    /// Where the low and high half of a value will be found.
    fn sources(&mut self, value: Value, plan: &mut Plan) -> [Source; 2] {
        let node = &self.graph[value];
        let mut word = |lowered: cl::Value| {
            let known = plan.stores.iter().position(|store| store.1 == lowered).unwrap_or_else(|| {
                plan.stores.push((plan.stores.len() as u16 + 1, lowered));
                plan.stores.len() - 1
            });
            plan.stores[known].0
        };
        [match (node.op, node.ty) {
            (Op::Constant(_), Type::Ref) => Source::Null,
            (Op::Constant(bits), _) => return [Source::Bits(bits as u32), Source::Bits((bits >> 32) as u32)],
            (Op::Object(object), _) if self.world.is_anchored(object) => {
                Source::Anchored(self.exits.address(object.into()))
            }
            (Op::Object(object), _) => Source::Slot(self.exits.address(object.into())),
            (Op::Virtual(..), _) => {
                let index = plan.innermost.objects.iter().position(|object| object.object == value);
                Source::Removed(index.expect("a state describes its removed objects") as u16)
            }
            (_, Type::Ref) => match self.held.place(value) {
                super::references::Place { register: Some(register), is_home: false, .. } => {
                    Source::Address(word(register))
                }
                _ => Source::Home(self.home(value)),
            },
            _ => {
                let word = word(self.value(value));
                return [Source::Low(word), Source::High(word)];
            }
        }; 2]
    }

    pub(super) fn emit_exits(&mut self) {
        if self.exits.starts.is_empty() {
            return;
        }
        let last = self.new_block(true);
        for index in 0..self.exits.steps.len() {
            if self.exits.steps[index].users > 1 {
                let block = self.new_block(true);
                self.cursor.goto_bottom(block);
                let thread = self.thread();
                self.emit_steps(thread, Some(index), last);
                self.exits.steps[index].block = Some(block);
            }
        }
        for (number, (start, step)) in std::mem::take(&mut self.exits.starts).into_iter().enumerate() {
            self.cursor.goto_bottom(start);
            let (thread, number) = (self.thread(), self.cursor.ins().iconst(types::I32, number as i64));
            self.transfer(thread, 0, number);
            self.emit_steps(thread, step, last);
        }
        self.cursor.goto_bottom(last);
        let hidden = Site { return_offset: 0, handler_offset: 0, point: None, references: 0..0 };
        self.at_site(hidden, |this| this.call_helper(Helper::Deoptimize));
        let returns = self.cursor.func.signature.returns.first().map(|returned| returned.value_type);
        let result: Vec<cl::Value> = returns.into_iter().map(|ty| self.transferred(ty, 0)).collect();
        self.cursor.ins().return_(&result);
    }

    fn emit_steps(&mut self, thread: cl::Value, mut step: Option<usize>, last: cl::Block) {
        while let Some(index) = step.filter(|&index| self.exits.steps[index].block.is_none()) {
            for (word, value) in std::mem::take(&mut self.exits.steps[index].stores) {
                self.transfer(thread, word.into(), value);
            }
            step = self.exits.steps[index].next;
        }
        self.cursor.ins().jump(step.and_then(|index| self.exits.steps[index].block).unwrap_or(last), &[]);
    }
}

impl Exits {
    pub fn address(&mut self, id: Id) -> u32 {
        let symbol = Symbol::Address(id);
        self.addresses.iter().position(|&known| known == symbol).unwrap_or_else(|| {
            self.addresses.push(symbol);
            self.addresses.len() - 1
        }) as u32
    }

    fn step(&mut self, stores: Stores, next: Option<usize>) -> usize {
        let count = self.steps.len();
        let index = *self.known_steps.entry((next, stores.clone())).or_insert(count);
        if index == count {
            self.steps.push(Step { stores, next, users: 0, block: None });
            self.add_user(next);
        }
        index
    }

    fn add_user(&mut self, step: Option<usize>) {
        if let Some(index) = step {
            self.steps[index].users += 1;
        }
    }
}
