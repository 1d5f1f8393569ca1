//! Removes trivial phis, unused nodes and needless block boundaries.

use crate::ir::{BlockId, End, Flow, Graph, ObjectId, Op, ScopeId, StateId, Type, Value};

pub fn clean(graph: &mut Graph) {
    let flow = Flow::new(graph);
    while replace_trivial_phis(graph, &flow) {}
    graph.resolve_all();
    remove_unused(graph, &flow);
    join_blocks(graph, &flow);
}

/// Drops what only the passes needed.
pub fn finish(graph: &mut Graph, flow: &Flow) {
    let Graph { blocks, nodes, .. } = graph;
    for block in blocks {
        block.nodes.retain(|value| nodes[value.index()].op != Op::LoopEntry);
    }
    spare_foreign_reads(graph);
    remove_unused(graph, flow);
}

/// Within the scope that has read a foreign object, it stays alive and can be read again. So it needs no register there:
/// a state names its slot, as it does that of any other constant.
fn spare_foreign_reads(graph: &mut Graph) {
    for index in 0..graph.states.len() {
        let scope = graph.states[index].position.scope;
        let mut values: Vec<Value> = graph.states[index].values().collect();
        for value in &mut values {
            if let Some(object) = foreign_object_kept_in(graph, *value, scope) {
                *value = graph.intern(Op::Object(object), Type::Ref, graph[*value].stamp);
            }
        }
        graph.states[index].values_mut().zip(values).for_each(|(place, value)| *place = value);
    }
    for index in 0..graph.blocks.len() {
        let mut nodes = std::mem::take(&mut graph.blocks[index].nodes);
        nodes.retain(|&value| {
            let node = &graph[value];
            node.op != Op::KeepAlive || foreign_object_kept_in(graph, node.inputs[0], node.position.scope).is_none()
        });
        graph.blocks[index].nodes = nodes;
    }
}

fn foreign_object_kept_in(graph: &Graph, value: Value, scope: ScopeId) -> Option<ObjectId> {
    let (Op::ForeignObject(object), reader) = (graph[value].op, graph[value].position.scope) else { return None };
    let mut active = std::iter::successors(Some(scope), |&scope| graph[scope].caller.map(|caller| caller.scope));
    (graph[reader].foreign && active.any(|scope| scope == reader)).then_some(object)
}

fn arguments<'a>(graph: &'a Graph, flow: &'a Flow, block: BlockId, index: usize) -> impl Iterator<Item = Value> + 'a {
    flow.predecessors(block).iter().map(move |&from| graph.resolve(graph[from].end.inputs()[index]))
}

fn replace_trivial_phis(graph: &mut Graph, flow: &Flow) -> bool {
    let mut changed = false;
    for &block in &flow.order {
        for index in 0..graph[block].phis.len() {
            let phi = graph[block].phis[index];
            let mut others = arguments(graph, flow, block, index).filter(|&argument| argument != phi);
            let only = others.next().filter(|&first| graph[phi].op == Op::Phi && others.all(|other| other == first));
            drop(others);
            if let Some(only) = only {
                graph.replace(phi, only);
                changed = true;
            }
        }
    }
    changed
}

fn remove_unused(graph: &mut Graph, flow: &Flow) {
    let used = find_used(graph, flow);
    for &block in &flow.order {
        graph[block].nodes.retain(|value| used[value.index()]);
        if graph[block].phis.iter().all(|phi| used[phi.index()]) {
            continue;
        }
        let phis = std::mem::take(&mut graph[block].phis);
        for &from in flow.predecessors(block) {
            if let End::Goto(_, arguments) = &mut graph[from].end {
                let mut phis = phis.iter();
                arguments.retain(|_| phis.next().is_some_and(|phi| used[phi.index()]));
            }
        }
        graph[block].phis = phis.into_iter().filter(|phi| used[phi.index()]).collect();
    }
}

fn find_used(graph: &Graph, flow: &Flow) -> Vec<bool> {
    let mut used = vec![false; graph.nodes.len()];
    let mut used_states = vec![false; graph.states.len()];
    let mut use_state = |mut state: Option<StateId>, pending: &mut Vec<Value>| {
        while let Some(id) = state.filter(|id| !std::mem::replace(&mut used_states[id.index()], true)) {
            pending.extend(graph[id].values());
            state = graph[id].caller;
        }
    };
    let mut pending = vec![];
    for &block in &flow.order {
        let block = &graph[block];
        pending.extend(block.nodes.iter().filter(|&&value| !graph[value].op.is_removable()));
        if !matches!(block.end, End::Goto(..)) {
            pending.extend(block.end.inputs());
        }
        use_state(block.end.state(), &mut pending);
    }
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut used[value.index()], true) {
            continue;
        }
        let node = &graph[value];
        pending.extend(&node.inputs);
        use_state(node.state, &mut pending);
        if node.op == Op::Phi
            && let Some(index) = graph[node.block].phis.iter().position(|&phi| phi == value)
        {
            pending.extend(arguments(graph, flow, node.block, index));
        }
    }
    used
}

fn join_blocks(graph: &mut Graph, flow: &Flow) {
    for &block in &flow.order {
        while let End::Goto(next, _) = graph[block].end
            && flow.predecessors(next).len() == 1
        {
            let next = std::mem::take(&mut graph[next]);
            for &value in &next.nodes {
                graph[value].block = block;
            }
            graph[block].nodes.extend(next.nodes);
            graph[block].end = next.end;
        }
    }
}
