//! Puts a vector loop before each innermost loop that works through arrays element by element.
//!
//! The vector loop runs only whole iterations that would pass every test in the scalar loop, so it never leaves, throws
//! or deoptimizes. The scalar loop stays as it is, and starts where the vector loop has stopped.

mod lanes;

use rustc_hash::FxHashMap;

use crate::ir::{
    Access, Binary, Condition, End, Flow, Graph, Lane, Limit, Location, Loop, Node, Op, Step, Stream, Type, Value,
    VectorLoop,
};

/// A loop needs this many iterations on average to repay the tests before its vector loop.
const LONG_LOOP: f32 = 8.0;
/// Bounds the time that compiling a loop takes.
const MOST_NODES: usize = 64;

pub fn vectorize(graph: &mut Graph, flow: &Flow) {
    for subject in flow.loops.iter().filter(|subject| subject.is_innermost && subject.latches.len() == 1) {
        let nodes = subject.blocks.iter().flat_map(|&block| graph[block].nodes.iter().copied());
        // The vector loop needs no poll, since an array's length bounds it.
        let is_allowed = |value: Value| match graph[value].op {
            Op::Load(access) | Op::Store(access) => access.location == Location::Element,
            op => op.is_pure() || matches!(op, Op::Guard(..) | Op::Poll),
        };
        if graph[subject.header].frequency >= LONG_LOOP * graph[subject.preheader].frequency
            && subject.blocks.iter().all(|&block| flow.always_runs(subject, block))
            && nodes.clone().count() <= MOST_NODES
            && nodes.clone().all(is_allowed)
        {
            let nodes = nodes.collect();
            let (plan, added, counted, known) = Default::default();
            Pass { graph, flow, subject, nodes, plan, added, counted, known }.run();
        }
    }
}

struct Pass<'a> {
    graph: &'a mut Graph,
    flow: &'a Flow,
    subject: &'a Loop,
    nodes: Vec<Value>,
    plan: VectorLoop,
    /// The nodes that the preheader gets if all goes well.
    added: Vec<Value>,
    /// The `Int`s that change by a constant in each iteration: their first values, and those constants.
    counted: FxHashMap<Value, (Value, i64)>,
    /// The steps that give a value in lanes of so many bytes.
    known: FxHashMap<(Value, usize), usize>,
}

impl Pass<'_> {
    fn run(mut self) -> Option<()> {
        let Loop { header, preheader, .. } = *self.subject;
        let phis = self.graph[header].phis.clone();
        let mut firsts = self.graph[preheader].end.inputs().to_vec();
        let nexts = self.graph[self.subject.latches[0]].end.inputs().to_vec();
        for ((&phi, &first), &next) in phis.iter().zip(&firsts).zip(&nexts) {
            if let Node { op: Op::Binary(Binary::Add), ty: Type::Int, inputs, .. } = &self.graph[next]
                && let Some(stride) = self.graph.bits(inputs[1]).filter(|_| inputs[0] == phi)
            {
                self.counted.insert(phi, (first, stride));
            }
        }
        self.plan_body()?;
        let mut results = vec![];
        for (index, &phi) in phis.iter().enumerate() {
            if !self.counted.contains_key(&phi) {
                firsts[index] = self.reduction(phi, firsts[index], nexts[index])?;
                results.push(firsts[index]);
            }
        }
        let work = self.plan.steps.iter().filter(|step| !matches!(step.0, Step::Splat(_))).count();
        let pays = work < self.plan.lanes() * self.nodes.len();
        (pays && !self.plan.streams.is_empty() && !self.plan.limits.is_empty()).then_some(())?;

        let mut inputs: Vec<Value> = self.plan.inputs().collect();
        inputs.sort_unstable();
        inputs.dedup();
        let done = self.add(Node::new(Op::Vectors(self.graph.vector_loops.len() as u32), Type::Int, &inputs));
        self.added.extend(results);
        for (phi, first) in phis.iter().zip(&mut firsts) {
            if let Some(&(_, stride)) = self.counted.get(phi) {
                let stride = self.graph.constant(Type::Int, stride);
                let advance = self.scalar(Binary::Multiply, done, stride);
                *first = self.scalar(Binary::Add, *first, advance);
            }
        }
        self.graph[preheader].nodes.extend(self.added);
        self.graph[preheader].end = End::Goto(header, firsts);
        self.graph.vector_loops.push(self.plan);
        Some(())
    }

    /// Turns the tests into limits, and the accesses into steps in the same order.
    fn plan_body(&mut self) -> Option<()> {
        let mut accesses: Vec<(usize, bool)> = vec![];
        for value in self.nodes.clone() {
            let Node { op, ty, inputs, .. } = self.graph[value].clone();
            match op {
                Op::Binary(op @ (Binary::Add | Binary::Subtract)) if ty == Type::Int => {
                    if let Some((left, right)) = self.count(inputs[0]).zip(self.count(inputs[1])) {
                        let stride = if op == Binary::Add { left.1 + right.1 } else { left.1 - right.1 };
                        let first = self.scalar(op, left.0, right.0);
                        self.counted.insert(value, (first, Type::Int.wrap(stride)));
                    }
                }
                Op::Guard(truth, _) => self.limit(inputs[0], truth)?,
                Op::Load(access) | Op::Store(access) => {
                    let (stream, stores) = (self.stream(access, &inputs)?, matches!(op, Op::Store(_)));
                    let bytes = access.kind.bytes();
                    let step =
                        if stores { Step::Store(stream, self.lanes(inputs[2], bytes)?) } else { Step::Load(stream) };
                    let step = self.step(step, Lane { bytes, is_float: Type::of(access.kind).is_float() });
                    self.known.insert((value, bytes), step);
                    for &(earlier, stored) in &accesses {
                        let may_meet = earlier != stream && self.plan.streams[earlier].access.overlaps(access);
                        if may_meet && (stores || stored) {
                            place_in(&mut self.plan.hazards, [earlier, stream]);
                        }
                    }
                    accesses.push((stream, stores));
                }
                _ => {}
            }
        }
        self.subject.blocks.iter().try_for_each(|&block| match self.graph[block].end {
            End::Goto(..) => Some(()),
            End::Branch(condition, sides) => {
                let [yes_stays, no_stays] = sides.map(|side| self.flow.contains(self.subject, side));
                (yes_stays != no_stays).then(|| self.limit(condition, yes_stays))?
            }
            _ => None,
        })
    }

    fn is_invariant(&self, value: Value) -> bool {
        self.graph[value].op.floats() || !self.flow.contains(self.subject, self.graph[value].block)
    }

    fn count(&self, value: Value) -> Option<(Value, i64)> {
        let is_fixed = self.is_invariant(value) && self.graph[value].ty == Type::Int;
        if is_fixed { Some((value, 0)) } else { self.counted.get(&value).copied() }
    }

    /// The loop goes on while `condition` has this truth. One side has to near the other by one, so neither overflows.
    fn limit(&mut self, condition: Value, truth: bool) -> Option<()> {
        let Node { op: Op::Compare(kind @ (Condition::Less | Condition::Below)), inputs, .. } = &self.graph[condition]
        else {
            return None;
        };
        let (low, high) = (self.count(inputs[usize::from(!truth)])?, self.count(inputs[usize::from(truth)])?);
        let limit = Limit { low: low.0, high: high.0, extra: (!truth).into(), is_signed: *kind == Condition::Less };
        matches!((low.1, high.1), (1, 0) | (0, -1)).then(|| _ = place_in(&mut self.plan.limits, limit))
    }

    fn stream(&mut self, access: Access, inputs: &[Value]) -> Option<usize> {
        let (array, (first, stride)) = (inputs[0], self.count(*inputs.get(1)?)?);
        (self.is_invariant(array) && stride == 1 && Type::of(access.kind) != Type::Ref)
            .then(|| place_in(&mut self.plan.streams, Stream { access, array, first }))
    }

    /// Arithmetic in the preheader.
    fn scalar(&mut self, op: Binary, left: Value, right: Value) -> Value {
        match (op, self.graph.bits(left), self.graph.bits(right)) {
            (Binary::Add, Some(0), _) => right,
            (Binary::Add, _, Some(0)) | (Binary::Multiply, _, Some(1)) => left,
            _ => self.add(Node::new(Op::Binary(op), Type::Int, &[left, right])),
        }
    }

    fn add(&mut self, node: Node) -> Value {
        let value = self.graph.add_node(Node { block: self.subject.preheader, ..node });
        self.added.push(value);
        value
    }
}

/// The index of `item`, which is added if it is new.
fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
