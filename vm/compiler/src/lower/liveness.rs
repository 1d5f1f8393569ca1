//! Which references are live at each block's start and at each point where a collection can happen.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::{Block, BlockId, End, Flow, Graph, Node, Op, StateId, Type, Value};

pub struct Liveness {
    /// Conditions that are only branched on are evaluated at each branch, and never put in a register.
    fused: Vec<bool>,
    /// Each reference's number in the sets.
    numbers: Vec<Option<u32>>,
    references: Vec<Value>,
    at_start: Vec<Set>,
    across: FxHashMap<Value, Set>,
    /// By number: from the definition to the last point where it is live, counting nodes in block order.
    spans: Vec<Range<u32>>,
}

#[derive(Clone, PartialEq)]
struct Set(Vec<u64>);

impl Set {
    fn contains(&self, number: u32) -> bool {
        self.0[number as usize / 64] & 1 << (number % 64) != 0
    }

    fn put(&mut self, number: u32, is_member: bool) {
        let word = &mut self.0[number as usize / 64];
        *word = *word & !(1 << (number % 64)) | u64::from(is_member) << (number % 64);
    }

    fn members(&self) -> impl Iterator<Item = u32> {
        self.0.iter().zip(0..).flat_map(|(&word, index)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros())
        })
    }
}

/// Whether a collection can happen during the node, if only on a rare path.
pub fn is_safepoint(op: Op) -> bool {
    op.calls_out() || matches!(op, Op::New(_) | Op::NewArray(_) | Op::Lock | Op::Unlock | Op::Enter | Op::Poll)
}

impl Liveness {
    pub fn new(graph: &Graph, flow: &Flow) -> Liveness {
        let (mut numbers, mut references, mut spans, mut ends) =
            (vec![None; graph.nodes.len()], vec![], vec![], vec![]);
        let mut place = 0;
        for block in flow.order.iter().map(|&block| &graph[block]) {
            let phis = block.phis.iter().zip(std::iter::repeat(place));
            for (&value, place) in
                phis.chain(block.nodes.iter().zip(place + 1..)).filter(|it| graph[*it.0].ty == Type::Ref)
            {
                numbers[value.index()] = Some(references.len() as u32);
                references.push(value);
                spans.push(place..place);
            }
            place += block.nodes.len() as u32 + 2;
            ends.push(place - 1);
        }
        let at_start = vec![Set(vec![0; references.len().div_ceil(64)]); graph.blocks.len()];
        let fused = find_fused(graph, flow);
        let mut liveness = Liveness { fused, numbers, references, at_start, across: FxHashMap::default(), spans };
        for (&block, &end) in flow.order.iter().zip(&ends).rev() {
            liveness.scan(graph, flow, block, end);
        }
        // A reference that is live at a loop's header is live in the whole loop.
        for within in &flow.loops {
            let through = liveness.at_start[within.header.index()].clone();
            let add = |set: &mut Set| set.0.iter_mut().zip(&through.0).for_each(|(word, more)| *word |= more);
            for &block in &within.blocks {
                add(&mut liveness.at_start[block.index()]);
                for value in graph[block].nodes.iter().filter(|&&value| is_safepoint(graph[value].op)) {
                    liveness.across.entry(*value).and_modify(add);
                }
            }
            let end = within.blocks.last().map_or(0, |&last| ends[flow.rank(last)]);
            through.members().for_each(|number| liveness.extend(number, end));
        }
        liveness
    }

    fn extend(&mut self, number: u32, place: u32) {
        let span = &mut self.spans[number as usize];
        span.end = span.end.max(place);
    }

    /// Goes backwards through a block, ignoring jumps back to loop headers.
    fn scan(&mut self, graph: &Graph, flow: &Flow, id: BlockId, end: u32) {
        let Block { phis, nodes, end: last, .. } = &graph[id];
        let mut live = self.at_start[id.index()].clone();
        for successor in last.successors().iter().filter(|&&next| flow.rank(next) > flow.rank(id)) {
            live.0.iter_mut().zip(&self.at_start[successor.index()].0).for_each(|(word, more)| *word |= more);
        }
        live.members().for_each(|number| self.extend(number, end));
        let mut last_state = None;
        self.use_state(graph, last.state(), &mut last_state, &mut live, end);
        self.use_inputs(graph, last.inputs(), &mut live, end);
        for (&value, place) in nodes.iter().rev().zip((0..end).rev()) {
            let node = &graph[value];
            if let Some(number) = self.numbers[value.index()] {
                live.put(number, false);
            }
            self.use_state(graph, node.state, &mut last_state, &mut live, place);
            if is_safepoint(node.op) {
                self.across.insert(value, live.clone());
            }
            if !self.fused[value.index()] {
                self.use_inputs(graph, &node.inputs, &mut live, place);
            }
        }
        phis.iter().filter_map(|phi| self.numbers[phi.index()]).for_each(|number| live.put(number, false));
        self.at_start[id.index()] = live;
    }

    fn use_state(
        &mut self,
        graph: &Graph,
        state: Option<StateId>,
        last: &mut Option<StateId>,
        live: &mut Set,
        place: u32,
    ) {
        if state.is_some() && std::mem::replace(last, state) != state {
            graph.state_values(state).for_each(|value| self.use_value(value, live, place));
        }
    }

    fn use_inputs(&mut self, graph: &Graph, inputs: &[Value], live: &mut Set, place: u32) {
        for value in operands(graph, &self.fused, inputs).collect::<smallvec::SmallVec<[Value; 8]>>() {
            self.use_value(value, live, place);
        }
    }

    fn use_value(&mut self, value: Value, live: &mut Set, place: u32) {
        if let Some(number) = self.numbers[value.index()] {
            live.put(number, true);
            self.extend(number, place);
        }
    }

    pub fn is_fused(&self, value: Value) -> bool {
        self.fused[value.index()]
    }

    /// The values that using `inputs` reads.
    pub fn operands<'a>(&'a self, graph: &'a Graph, inputs: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
        operands(graph, &self.fused, inputs)
    }

    /// Without the block's phis.
    pub fn at_start(&self, block: BlockId) -> impl Iterator<Item = Value> {
        self.at_start[block.index()].members().map(|number| self.references[number as usize])
    }

    pub fn is_live_across(&self, reference: Value, safepoint: Value) -> bool {
        self.numbers[reference.index()].is_some_and(|number| self.across[&safepoint].contains(number))
    }

    pub fn span(&self, reference: Value) -> Range<u32> {
        self.numbers[reference.index()].map_or(0..u32::MAX, |number| self.spans[number as usize].clone())
    }
}

fn operands<'a>(graph: &'a Graph, fused: &'a [bool], inputs: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
    let read =
        |input: &'a Value| if fused[input.index()] { &graph[*input].inputs[..] } else { std::slice::from_ref(input) };
    inputs.iter().flat_map(read).copied()
}

fn find_fused(graph: &Graph, flow: &Flow) -> Vec<bool> {
    let mut fused: Vec<bool> = graph.nodes.iter().map(|node| node.op.is_condition()).collect();
    let mut seen = vec![false; graph.states.len()];
    let mut read = |inputs: &[Value], mut state: Option<StateId>| {
        inputs.iter().for_each(|input| fused[input.index()] = false);
        while let Some(id) = state.filter(|id| !std::mem::replace(&mut seen[id.index()], true)) {
            graph[id].values().for_each(|value| fused[value.index()] = false);
            state = graph[id].caller;
        }
    };
    for block in flow.order.iter().map(|&block| &graph[block]) {
        for Node { op, inputs, state, .. } in block.nodes.iter().map(|&value| &graph[value]) {
            let branches =
                matches!(op, Op::Guard(..)) || (*op == Op::Select && matches!(graph[inputs[0]].op, Op::Compare(_)));
            read(&inputs[usize::from(branches)..], *state);
        }
        read(if matches!(block.end, End::Branch(..)) { &[] } else { block.end.inputs() }, block.end.state());
    }
    fused
}
