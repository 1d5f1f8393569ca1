//! The graph's invariants, checked between passes in debug builds.

use super::{BlockId, End, Flow, Graph, Op, StateId, Type, Value};

/// Describes the first broken invariant.
pub fn check(graph: &Graph) -> Result<(), String> {
    let flow = Flow::new(graph);
    let mut checker = Checker { graph, flow: &flow, defined: vec![false; graph.nodes.len()] };
    for &block in &flow.order {
        checker.block(block).map_err(|problem| format!("{block}: {problem}"))?;
    }
    Ok(())
}

struct Checker<'a> {
    graph: &'a Graph,
    flow: &'a Flow,
    defined: Vec<bool>,
}

impl Checker<'_> {
    fn block(&mut self, id: BlockId) -> Result<(), String> {
        let (graph, block) = (self.graph, &self.graph[id]);
        for &value in block.phis.iter().chain(&block.nodes) {
            let node = &graph[value];
            require(node.block == id, || format!("{value} says that it is in {}", node.block))?;
            self.uses(id, &node.inputs, node.state).map_err(|problem| format!("{value}: {problem}"))?;
            require(self.is_well_typed(value), || format!("{value} has inputs of the wrong type"))?;
            require(!std::mem::replace(&mut self.defined[value.index()], true), || format!("{value} appears twice"))?;
        }
        self.uses(id, block.end.inputs(), block.end.state())?;
        if let Some(found) = self.flow.loop_at(id) {
            let entered_once = self.flow.predecessors(id).len() == found.latches.len() + 1;
            require(entered_once, || "the loop has several entries".into())?;
        }
        if let End::Goto(target, arguments) = &block.end {
            let types = |values: &[Value]| values.iter().map(|&value| graph[value].ty).collect::<Vec<_>>();
            let is_forward = self.flow.rank(*target) > self.flow.rank(id);
            require(is_forward || self.flow.dominates(*target, id), || format!("the loop at {target} is irreducible"))?;
            return require(types(arguments) == types(&graph[*target].phis), || {
                format!("wrong arguments for {target}")
            });
        }
        for &target in block.end.successors() {
            let is_plain = graph[target].phis.is_empty() && self.flow.predecessors(target).len() == 1;
            require(is_plain, || format!("the edge to {target} is critical"))?;
        }
        let ends_in_call = block.nodes.last().is_some_and(|&last| graph[last].op.calls_out());
        require(ends_in_call || !matches!(block.end, End::Catch(_)), || "there is no call to catch from".into())
    }

    fn uses(&self, block: BlockId, inputs: &[Value], state: Option<StateId>) -> Result<(), String> {
        let graph = self.graph;
        let is_described = |value| state.is_some_and(|state| graph[state].objects.iter().any(|it| it.object == value));
        for value in inputs.iter().copied().chain(graph.state_values(state)) {
            let available = match graph[value].op {
                Op::Virtual(..) => is_described(value) && !inputs.contains(&value),
                op => op.floats() || (self.defined[value.index()] && self.flow.dominates(graph[value].block, block)),
            };
            require(available, || format!("{value} is not available"))?;
        }
        Ok(())
    }

    fn is_well_typed(&self, value: Value) -> bool {
        let node = &self.graph[value];
        let types: Vec<Type> = node.inputs.iter().map(|&input| self.graph[input].ty).collect();
        match node.op {
            Op::Binary(op) => types == [node.ty, if op.is_shift() { Type::Int } else { node.ty }],
            Op::Compare(_) | Op::Order(_) => types.len() == 2 && types[0] == types[1],
            Op::Select => types == [Type::Int, node.ty, node.ty],
            Op::ClassOf | Op::Length | Op::InstanceOf(..) | Op::Lock | Op::Unlock => types == [Type::Ref],
            Op::Store(access) => types.last() == Some(&Type::of(access.kind)),
            Op::Load(access) => node.ty == Type::of(access.kind),
            Op::Guard(..) => types == [Type::Int] && node.state.is_some(),
            _ => true,
        }
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}
