//! Moves invariant work out of a loop, replaces its range checks with one test before it, and drops needless polls.
//!
//! A guard that moves may fail where the original would not have run. It then blames the loop, which keeps its guards
//! when the method is compiled again.

use serval_runtime::compiled::Reason;

use super::MaySpeculate;
use crate::fold::Folder;
use crate::ir::{
    Access, Binary, BlockId, Callee, Condition, End, Flow, IfNull, Location, Loop, Node, Op, Position, Stamp, StateId,
    Type, Value, Writes,
};

/// Work stays in blocks that run in less than this share of the iterations.
const OFTEN: f32 = 0.3;
/// A loop needs this many iterations on average to repay a test of its whole range.
const LONG_LOOP: f32 = 4.0;
/// A loop with at most this many iterations needs no safepoint poll.
const SHORT_LOOP: i64 = 4096;

/// Optimizes a loop, with the folder at the end of its preheader. Leaves only the memory that the loop preserves.
pub fn optimize(folder: &mut Folder, flow: &Flow, subject: &Loop, may_speculate: MaySpeculate) {
    let graph = &*folder.graph;
    let nodes: Vec<Value> = subject.blocks.iter().flat_map(|&block| graph[block].nodes.iter().copied()).collect();
    let (mut writes, mut stores) = (vec![], vec![]);
    for &value in &nodes {
        match (graph[value].op, graph[value].op.writes()) {
            (Op::Store(access), Writes::Nothing) if !stores.contains(&access) => stores.push(access),
            (_, effect) if !writes.contains(&effect) => writes.push(effect),
            _ => {}
        }
    }
    let changes = |access: Access| {
        writes.iter().any(|effect| effect.changes(access)) || stores.iter().any(|store| store.overlaps(access))
    };
    let entry = graph[folder.block].nodes.iter().rfind(|&&value| graph[value].op == Op::LoopEntry);
    if let Some(&Node { state: Some(state), position, .. }) = entry.map(|&entry| &graph[entry]) {
        folder.position = position;
        let mut pass = Pass { folder, flow, subject, may_speculate, nodes, state, position, tested: vec![] };
        pass.hoist(&changes);
        let is_bounded = pass.counters().iter().fold(false, |bounded, counter| pass.use_counter(counter) | bounded);
        pass.remove_poll(is_bounded);
    }
    folder.memory.forget(changes);
}

struct Pass<'a, 'b> {
    folder: &'a mut Folder<'b>,
    flow: &'a Flow,
    subject: &'a Loop,
    may_speculate: MaySpeculate<'a>,
    nodes: Vec<Value>,
    state: StateId,
    position: Position,
    /// References that a condition inside the loop tests. What the loop does with them may depend on the answer.
    tested: Vec<Value>,
}

/// A variable that changes by a constant in each iteration, while a test against a limit holds.
struct Counter {
    phi: Value,
    first: Value,
    step: i64,
    limit: Value,
    /// The last value that passes the test, less the limit.
    slack: i64,
    /// The test has passed in this block, from this node on.
    passed: (BlockId, usize),
}

impl Pass<'_, '_> {
    fn is_invariant(&self, value: Value) -> bool {
        let node = &self.folder.graph[self.folder.graph.resolve(value)];
        node.op.floats() || node.block == self.folder.block || !self.flow.contains(self.subject, node.block)
    }

    fn runs_often(&self, block: BlockId) -> bool {
        let graph = &self.folder.graph;
        graph[block].frequency >= OFTEN * graph[self.subject.header].frequency
            || self.flow.always_runs(self.subject, block)
    }

    fn hoist(&mut self, changes: &dyn Fn(Access) -> bool) {
        for &block in &self.subject.blocks {
            let runs_often = self.runs_often(block);
            let mut nodes = std::mem::take(&mut self.folder.graph[block].nodes);
            nodes.retain(|&value| {
                let moves = runs_often && !self.folder.stopped && self.can_move(value, changes);
                match self.folder.graph[value].op {
                    Op::Guard(expected, _) if moves => {
                        self.guard(self.folder.graph.input(value, 0), expected, Reason::Hoisted)
                    }
                    Op::Guard(..) => self.tested.extend(self.subjects(self.folder.graph.input(value, 0))),
                    _ if moves => drop(self.folder.place(value)),
                    _ => {}
                }
                !moves
            });
            self.folder.graph[block].nodes = nodes;
            if let End::Branch(condition, _) = self.folder.graph[block].end {
                self.tested.extend(self.subjects(self.folder.graph.resolve(condition)));
            }
        }
    }

    fn guard(&mut self, condition: Value, expected: bool, reason: Reason) {
        self.folder
            .add(Node { state: Some(self.state), ..Node::new(Op::Guard(expected, reason), Type::Void, &[condition]) });
    }

    /// The references that a condition tells something about.
    fn subjects(&self, condition: Value) -> Vec<Value> {
        let graph = &self.folder.graph;
        let (mut found, mut pending) = (vec![], vec![condition]);
        while let Some(value) = pending.pop() {
            let node = &graph[value];
            let reads_class = matches!(node.op, Op::Load(access) if access.location == Location::Fixed);
            if node.ty == Type::Ref {
                found.push(value);
            } else if node.op.is_condition() || node.op == Op::ClassOf || reads_class {
                pending.extend(node.inputs.iter().map(|&input| graph.resolve(input)));
            }
        }
        found.retain(|&value| !graph[value].op.floats());
        found
    }

    fn can_move(&self, value: Value, changes: &dyn Fn(Access) -> bool) -> bool {
        let (folder, node) = (&self.folder, &self.folder.graph[value]);
        let is_foreign = node.position.scope != self.position.scope && folder.graph[node.position.scope].foreign;
        if is_foreign || !node.inputs.iter().all(|&input| self.is_invariant(input)) {
            return false;
        }
        let input = |index| folder.graph.input(value, index);
        let is_object = || folder.stamp(input(0)).excludes_zero();
        let is_untested = || !self.tested.contains(&input(0));
        match node.op {
            Op::Guard(expected, _) if let Some(truth) = folder.decide(input(0)) => truth == expected,
            Op::Guard(_, reason) => {
                let is_certain = self.flow.always_runs(self.subject, node.block);
                let is_independent = || self.subjects(input(0)).iter().all(|subject| !self.tested.contains(subject));
                let is_likely = (reason != Reason::Unreached || is_certain) && is_independent();
                is_likely && (self.may_speculate)(self.position, Reason::Hoisted)
            }
            Op::Load(access) if changes(access) => false,
            Op::Load(Access { location: Location::Field(holder), .. }) => {
                let is_holder = || folder.stamp(input(0)).is_instance(holder, folder.classes) == Some(true);
                folder.graph[input(0)].ty != Type::Ref || (is_object() && (is_untested() || is_holder()))
            }
            Op::Load(Access { location: Location::Element, .. }) => {
                let length = folder.find(Op::Length, Type::Int, &[input(0)]);
                is_untested()
                    && length.and_then(|it| folder.decide_compare(Condition::Below, input(1), it)) == Some(true)
            }
            Op::Load(access) => access.location == Location::Fixed && folder.graph[input(0)].op == Op::Thread,
            Op::Length => is_object() && is_untested(),
            Op::ClassOf | Op::InstanceOf(_, IfNull::Impossible) => is_object(),
            Op::Binary(Binary::Divide | Binary::Remainder) => {
                node.ty.is_float() || folder.stamp(input(1)).excludes_zero()
            }
            op => op.is_pure(),
        }
    }

    fn counters(&self) -> Vec<Counter> {
        let graph = &self.folder.graph;
        let passed_on = |from: BlockId, index: usize| graph.resolve(graph[from].end.inputs()[index]);
        let mut counters = vec![];
        if self.folder.stopped {
            return counters;
        }
        for (index, &phi) in graph[self.subject.header].phis.iter().enumerate() {
            let mut steps = self.subject.latches.iter().map(|&latch| {
                let sum = self.folder.with_constant(Binary::Add, passed_on(latch, index));
                sum.filter(|sum| sum.0 == phi && graph[phi].ty == Type::Int).map(|sum| sum.1)
            });
            if let Some(Some(step)) = steps.next()
                && steps.all(|other| other == Some(step))
            {
                counters.extend(self.find_test(phi, passed_on(self.subject.preheader, index), step));
            }
        }
        counters
    }

    /// Finds a comparison that stops the loop before `phi` runs past a limit.
    fn find_test(&self, phi: Value, first: Value, step: i64) -> Option<Counter> {
        let graph = &self.folder.graph;
        let counter = |condition: Value, truth: bool, passed| {
            let condition = graph.resolve(condition);
            (graph[condition].op == Op::Compare(Condition::Less)).then_some(())?;
            // While the loop runs, `low < high` if the condition is true, and `low <= high` if it is false.
            let (low, high) = (graph.input(condition, usize::from(!truth)), graph.input(condition, usize::from(truth)));
            let (counted, limit) = if step > 0 { (low, high) } else { (high, low) };
            (counted == phi).then_some(Counter {
                phi,
                first,
                step,
                limit,
                slack: -step.signum() * i64::from(truth),
                passed,
            })
        };
        self.subject.blocks.iter().filter(|&&block| self.flow.always_runs(self.subject, block)).find_map(|&block| {
            let guarded = graph[block].nodes.iter().enumerate().find_map(|(index, &value)| match graph[value].op {
                Op::Guard(truth, _) => counter(graph[value].inputs[0], truth, (block, index)),
                _ => None,
            });
            let End::Branch(condition, [yes, no]) = graph[block].end else { return guarded };
            let [yes_stays, no_stays] = [yes, no].map(|side| self.flow.contains(self.subject, side));
            guarded.or_else(|| {
                counter(condition, yes_stays, (if yes_stays { yes } else { no }, 0)).filter(|_| yes_stays != no_stays)
            })
        })
    }

    /// Narrows a counter's range and removes the range checks on it. Says whether it keeps the loop short.
    fn use_counter(&mut self, counter: &Counter) -> bool {
        let (any, rises) = (Stamp::any(Type::Int), counter.step > 0);
        let is_fixed = self.is_invariant(counter.limit);
        let may_speculate = is_fixed && (self.may_speculate)(self.position, Reason::Range);
        let limit = if is_fixed { self.folder.stamp(counter.limit) } else { any };
        let reach = counter.slack + counter.step;
        if !Stamp::range(limit.low + reach.min(0), limit.high + reach.max(0)).is_within(any) {
            if !may_speculate {
                return false;
            }
            let bound = self.folder.int((if rises { any.high } else { any.low } - reach) as i32);
            let (low, high) = if rises { (bound, counter.limit) } else { (counter.limit, bound) };
            let overflows = self.folder.compare(Condition::Less, low, high);
            self.guard(overflows, false, Reason::Range);
        }
        let first = self.folder.stamp(counter.first);
        let range = match rises {
            true => Stamp::range(first.low, first.high.max(limit.high + reach)),
            false => Stamp::range(first.low.min(limit.low + reach), first.high),
        };
        let graph = &mut *self.folder.graph;
        graph[counter.phi].stamp = graph[counter.phi].stamp.intersect(range, self.folder.classes);
        let is_long = graph[self.subject.header].frequency >= LONG_LOOP * graph[self.subject.preheader].frequency;

        let mut is_bounded = range.high - range.low <= SHORT_LOOP || self.folder.graph[counter.limit].op == Op::Length;
        for guard in self.nodes.clone() {
            if let Some((offset, length)) = self.range_check(guard, counter) {
                is_bounded = true;
                let is_implied =
                    rises && first.low >= 0 && counter.slack < 0 && length == counter.limit && offset == (None, 0);
                if may_speculate && is_long && !is_implied && !self.folder.stopped {
                    self.check_before_loop(counter, offset, length);
                    let nothing = self.folder.int(0);
                    self.folder.graph.replace(guard, nothing);
                }
            }
        }
        is_bounded
    }

    /// If `guard` checks the counter plus invariants against an invariant length: those invariants and the length.
    fn range_check(&self, guard: Value, counter: &Counter) -> Option<((Option<Value>, i64), Value)> {
        let (graph, block) = (&self.folder.graph, self.folder.graph[guard].block);
        // An inner loop moves its own checks out, and needs them to move the loads that they protect.
        let is_nested = || self.flow.innermost_loop(block).is_some_and(|inner| inner.header != self.subject.header);
        if graph[guard].op != Op::Guard(true, Reason::Bounds) || !self.runs_often(block) || is_nested() {
            return None;
        }
        let place = graph[block].nodes.iter().position(|&value| value == guard)?;
        let is_after_test = match block == counter.passed.0 {
            true => place >= counter.passed.1,
            false => self.flow.dominates(counter.passed.0, block),
        };
        let condition = graph.input(guard, 0);
        (is_after_test && graph[condition].op == Op::Compare(Condition::Below)).then_some(())?;
        let (index, length) = (graph.input(condition, 0), graph.input(condition, 1));
        let (index, constant) = self.folder.with_constant(Binary::Add, index).unwrap_or((index, 0));
        let mut addend = None;
        if index != counter.phi {
            (graph[index].op == Op::Binary(Binary::Add)).then_some(())?;
            let terms = [graph.input(index, 0), graph.input(index, 1)];
            addend = Some(terms[1 - terms.iter().position(|&term| term == counter.phi)?]);
        }
        addend.into_iter().chain([length]).all(|value| self.is_invariant(value)).then_some(((addend, constant), length))
    }

    /// Guards that the loop does not run, or that its lowest and highest index are both within `length`.
    fn check_before_loop(&mut self, counter: &Counter, (addend, constant): (Option<Value>, i64), length: Value) {
        let folder = &mut *self.folder;
        let [first, limit, length] = [counter.first, counter.limit, length].map(|value| folder.widen(value));
        let last = folder.binary_with(Binary::Add, limit, counter.slack);
        let (low, high) = if counter.step > 0 { (first, last) } else { (last, first) };
        let offset = addend.map(|addend| folder.widen(addend));
        let [lowest, beyond] = [(low, constant), (high, constant + 1)].map(|(end, constant)| {
            let end = offset.map_or(end, |offset| folder.binary(Binary::Add, end, offset));
            folder.binary_with(Binary::Add, end, constant)
        });
        // Only sign bits count: the room at either end is negative if an index is outside, the span if the loop is empty.
        let room = folder.binary(Binary::Subtract, length, beyond);
        let outside = if folder.stamp(lowest).low >= 0 { room } else { folder.binary(Binary::Or, lowest, room) };
        let span = folder.binary(Binary::Subtract, high, low);
        let runs = folder.binary_with(Binary::Xor, span, -1);
        let fails = folder.binary(Binary::And, outside, runs);
        let fails = folder.compare_with(Condition::Less, fails, 0);
        self.guard(fails, false, Reason::Range);
    }

    /// A loop needs no poll of its own if it is short, or if it always calls a method, which polls on entry. An app's
    /// loop keeps it even then, since a thread is evicted from an app only at a poll in the app's own code.
    fn remove_poll(&mut self, is_bounded: bool) {
        let Pass { folder, flow, subject, nodes, position, .. } = self;
        let graph = &*folder.graph;
        let polls = |&value: &Value| {
            matches!(graph[value].op, Op::Call(Callee::Method | Callee::Interface(_)))
                && flow.always_runs(subject, graph[value].block)
        };
        let poll = graph[subject.header]
            .nodes
            .iter()
            .position(|&it| graph[it].op == Op::Poll && graph[it].position == *position);
        if let Some(poll) = poll.filter(|_| {
            (is_bounded && subject.is_innermost) || (graph[position.scope].is_library && nodes.iter().any(polls))
        }) {
            folder.graph[subject.header].nodes.remove(poll);
        }
    }
}
