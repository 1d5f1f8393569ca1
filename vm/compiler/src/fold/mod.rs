//! Simplifies each node as it is put in a block, using all that is known at that point.
//!
//! The graph builder adds every node through a [`Folder`], so inlining decisions see folded constants and exact types.
//! The simplify pass runs a finished graph through one again, when the effects of its loops are known.

mod arithmetic;
mod conditions;
mod memory;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{
    Address, Binary, BlockId, Classes, Condition, End, Graph, Inputs, Literal, Node, ObjectId, Op, Position, Stamp,
    Type, Unary, Value,
};
pub use memory::Memory;

pub struct Folder<'a> {
    pub graph: &'a mut Graph,
    pub classes: &'a dyn Classes,
    /// Where nodes go.
    pub block: BlockId,
    /// The position that new nodes get.
    pub position: Position,
    pub memory: Memory,
    /// There is no current path. Nodes that are added meanwhile go nowhere.
    pub stopped: bool,
    /// The immediate dominator and dominator depth of each block that has been started.
    dominators: Vec<(BlockId, usize)>,
    /// The current block's dominators, by depth.
    path: Vec<BlockId>,
    numbered: FxHashMap<(Op, Type, Inputs), SmallVec<[Value; 2]>>,
    /// For each value, what is known of it in the blocks that some block dominates.
    facts: Vec<Vec<(BlockId, Stamp)>>,
    /// For each phi, what holds for all the values that it has been passed.
    arrivals: FxHashMap<Value, Stamp>,
}

impl<'a> Folder<'a> {
    /// Starts in the entry block.
    pub fn new(graph: &'a mut Graph, classes: &'a dyn Classes) -> Folder<'a> {
        Folder {
            graph,
            classes,
            block: Graph::ENTRY,
            position: Position::default(),
            memory: Memory::default(),
            stopped: false,
            dominators: vec![(Graph::ENTRY, 0)],
            path: vec![Graph::ENTRY],
            numbered: FxHashMap::default(),
            facts: vec![],
            arrivals: FxHashMap::default(),
        }
    }

    /// Moves to a new block, given all its predecessors but for loop latches.
    pub fn start(&mut self, block: BlockId, predecessors: impl IntoIterator<Item = BlockId>, memory: Memory) {
        let dominator = predecessors.into_iter().reduce(|first, second| self.common_dominator(first, second));
        let dominator = dominator.unwrap_or_default();
        self.dominators.resize(self.graph.blocks.len(), (Graph::ENTRY, 0));
        self.dominators[block.index()] = (dominator, self.dominators[dominator.index()].1 + 1);
        self.resume(block, memory);
    }

    /// Moves back to the end of a block that has no successor yet.
    pub fn resume(&mut self, mut block: BlockId, memory: Memory) {
        (self.block, self.memory, self.stopped) = (block, memory, false);
        self.path.resize(self.dominators[block.index()].1 + 1, Graph::ENTRY);
        while !self.is_dominated_by(block) {
            let (dominator, depth) = self.dominators[block.index()];
            self.path[depth] = block;
            block = dominator;
        }
    }

    /// Ends the current block with a jump.
    pub fn goto(&mut self, target: BlockId, mut arguments: Vec<Value>) {
        for (index, argument) in arguments.iter_mut().enumerate() {
            *argument = self.graph.resolve(*argument);
            let stamp = self.stamp(*argument);
            let known = self.arrivals.entry(self.graph[target].phis[index]).or_insert(stamp);
            *known = known.union(stamp, self.classes);
        }
        self.graph[self.block].end = End::Goto(target, arguments);
    }

    /// Gives a block's phis their stamps, once every jump to it has been made.
    pub fn seal(&mut self, block: BlockId) {
        for index in 0..self.graph[block].phis.len() {
            let phi = self.graph[block].phis[index];
            if let Some(stamp) = self.arrivals.remove(&phi) {
                self.graph[phi].stamp = self.graph[phi].stamp.intersect(stamp, self.classes);
            }
        }
    }

    fn common_dominator(&self, mut first: BlockId, mut second: BlockId) -> BlockId {
        while first != second {
            let first_is_deeper = self.dominators[first.index()].1 > self.dominators[second.index()].1;
            let deeper = if first_is_deeper { &mut first } else { &mut second };
            *deeper = self.dominators[deeper.index()].0;
        }
        first
    }

    fn is_dominated_by(&self, block: BlockId) -> bool {
        self.path.get(self.dominators[block.index()].1) == Some(&block)
    }

    /// All that is known of a value here.
    pub fn stamp(&self, value: Value) -> Stamp {
        let facts = self.facts.get(value.index()).map_or(&[][..], Vec::as_slice);
        let latest = facts.iter().rev().find(|fact| self.is_dominated_by(fact.0));
        latest.map_or(self.graph[value].stamp, |fact| fact.1)
    }

    /// Records that `stamp` holds for a value from here on.
    pub fn refine(&mut self, value: Value, stamp: Stamp) {
        let known = self.stamp(value);
        let refined = known.intersect(stamp, self.classes);
        if refined != known && !self.stopped && !self.graph[value].op.floats() {
            if self.facts.len() <= value.index() {
                self.facts.resize(self.graph.nodes.len(), vec![]);
            }
            self.facts[value.index()].push((self.block, refined));
        }
    }

    /// Adds a node, or yields an equivalent value.
    pub fn add(&mut self, node: Node) -> Value {
        let value = self.graph.add_node(Node { position: self.position, ..node });
        self.place(value)
    }

    /// Puts an existing node at the end of the current block, or replaces it with an equivalent value.
    pub fn place(&mut self, value: Value) -> Value {
        if self.stopped {
            return value;
        }
        for index in 0..self.graph[value].inputs.len() {
            self.graph[value].inputs[index] = self.graph.input(value, index);
        }
        self.graph[value].block = self.block;
        let simpler = self.simplify(value).or_else(|| self.number(value)).map(|found| self.known_value(found));
        match simpler {
            Some(simpler) => self.graph.replace(value, simpler),
            None => {
                self.graph[self.block].nodes.push(value);
                self.remember(value);
            }
        }
        simpler.unwrap_or(value)
    }

    /// The constant that a value is known to be here, or else the value.
    pub fn known_value(&mut self, value: Value) -> Value {
        let ty = self.graph[value].ty;
        self.stamp(value).constant().map_or(value, |bits| self.graph.constant(ty, bits))
    }

    /// Finds a simpler value for a node, or else brings the node to its canonical form and computes its stamp.
    fn simplify(&mut self, value: Value) -> Option<Value> {
        let Node { op, ty, .. } = self.graph[value];
        let simpler = match op {
            Op::Unary(op) => self.simplify_unary(value, op),
            Op::Binary(op) => self.simplify_binary(value, op),
            Op::Order(unordered) => self.simplify_order(value, unordered),
            Op::Select => self.simplify_select(value),
            Op::Load(access) => self.simplify_load(value, access),
            Op::Length => self.simplify_length(value),
            Op::ClassOf => {
                let class = self.stamp(self.graph[value].inputs[0]).exact_class()?;
                Some(self.graph.address(Address::Class(class)))
            }
            Op::Guard(expected, reason) => {
                let (condition, expected) = self.plain_condition(self.graph[value].inputs[0], expected);
                let node = &mut self.graph[value];
                (node.op, node.inputs[0]) = (Op::Guard(expected, reason), condition);
                if self.decide(condition)? != expected {
                    let Node { state, position, .. } = self.graph[value];
                    self.stop(End::Deoptimize(state?, reason, position));
                }
                Some(self.int(0))
            }
            _ if op.is_condition() => self.simplify_condition(value),
            _ => None,
        };
        let constant = self.graph[value].stamp.constant().filter(|_| op.is_pure());
        simpler.or_else(|| constant.map(|bits| self.graph.constant(ty, bits)))
    }

    /// Ends the block for good.
    pub fn stop(&mut self, end: End) {
        if !std::mem::replace(&mut self.stopped, true) {
            self.graph[self.block].end = end;
        }
    }

    /// Finds an equal node that dominates this point, or else enters this one.
    fn number(&mut self, value: Value) -> Option<Value> {
        let node = &self.graph[value];
        if !node.op.is_pure() {
            return None;
        }
        let equals = self.numbered.entry((node.op, node.ty, node.inputs.clone())).or_default();
        let dominates = |block: BlockId| self.path.get(self.dominators[block.index()].1) == Some(&block);
        let found = equals.iter().copied().find(|&equal| dominates(self.graph[equal].block));
        match found {
            Some(equal) => self.refine(equal, self.graph[value].stamp),
            None => equals.push(value),
        }
        found
    }

    /// An existing node for a pure operation, if one dominates this point.
    pub fn find(&self, op: Op, ty: Type, inputs: &[Value]) -> Option<Value> {
        let equals = self.numbered.get(&(op, ty, inputs.into()))?;
        equals.iter().copied().find(|&equal| self.is_dominated_by(self.graph[equal].block))
    }

    fn remember(&mut self, value: Value) {
        match self.graph[value].op {
            Op::Guard(expected, _) => self.assume(self.graph[value].inputs[0], expected),
            _ => self.update_memory(value),
        }
    }

    pub fn op(&mut self, op: Op, ty: Type, inputs: &[Value]) -> Value {
        self.add(Node::new(op, ty, inputs))
    }

    pub fn int(&mut self, number: i32) -> Value {
        self.graph.constant(Type::Int, number.into())
    }

    pub fn long(&mut self, number: i64) -> Value {
        self.graph.constant(Type::Long, number)
    }

    pub fn null(&mut self) -> Value {
        self.graph.constant(Type::Ref, 0)
    }

    pub fn object(&mut self, object: ObjectId) -> Value {
        let stamp = Stamp::exactly(self.classes.class_of(object));
        if self.classes.is_foreign_object(object) {
            return self.add(Node { stamp, ..Node::new(Op::ForeignObject(object), Type::Ref, &[]) });
        }
        self.graph.intern(Op::Object(object), Type::Ref, stamp)
    }

    pub fn literal(&mut self, ty: Type, literal: Literal) -> Value {
        match literal {
            Literal::Bits(bits) => self.graph.constant(ty, bits),
            Literal::Object(object) => self.object(object),
        }
    }

    pub fn unary(&mut self, op: Unary, ty: Type, input: Value) -> Value {
        self.op(Op::Unary(op), ty, &[input])
    }

    pub fn binary(&mut self, op: Binary, left: Value, right: Value) -> Value {
        self.op(Op::Binary(op), self.graph[left].ty, &[left, right])
    }

    /// A binary operation whose second operand is a constant.
    pub fn binary_with(&mut self, op: Binary, left: Value, right: i64) -> Value {
        let right = self.graph.constant(if op.is_shift() { Type::Int } else { self.graph[left].ty }, right);
        self.binary(op, left, right)
    }

    pub fn widen(&mut self, int: Value) -> Value {
        self.unary(Unary::Convert, Type::Long, int)
    }

    pub fn compare(&mut self, condition: Condition, left: Value, right: Value) -> Value {
        self.op(Op::Compare(condition), Type::Int, &[left, right])
    }

    pub fn compare_with(&mut self, condition: Condition, left: Value, right: i64) -> Value {
        let right = self.graph.constant(self.graph[left].ty, right);
        self.compare(condition, left, right)
    }

    /// Whether a value is zero or null.
    pub fn is_zero(&mut self, value: Value) -> Value {
        self.compare_with(Condition::Equal, value, 0)
    }
}
