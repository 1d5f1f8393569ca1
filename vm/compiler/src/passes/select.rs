//! Turns branches that only choose between values into selects, where a branch would predict badly or gain nothing.

use crate::ir::{Binary, BlockId, End, Flow, Graph, Node, Op, Type, Value};

/// The share of runs that the rarer side needs for the branch to count as unpredictable.
const UNPREDICTABLE: f32 = 0.2;

pub fn convert_branches(graph: &mut Graph) {
    for block in Flow::new(graph).order {
        convert(graph, block);
    }
}

fn convert(graph: &mut Graph, block: BlockId) -> Option<()> {
    let End::Branch(condition, sides) = graph[block].end else { return None };
    let (End::Goto(target, yes), End::Goto(other, no)) = (&graph[sides[0]].end, &graph[sides[1]].end) else {
        return None;
    };
    let is_cheap = |&value: &Value| match graph[value].op {
        Op::Binary(op) => !matches!(op, Binary::Divide | Binary::Remainder) && !graph[value].ty.is_float(),
        op => matches!(op, Op::Compare(_)),
    };
    let moved: Vec<Value> = sides.iter().flat_map(|&side| graph[side].nodes.iter().copied()).take(3).collect();
    if target != other
        || !matches!(graph[condition].op, Op::Compare(_))
        || moved.len() > 2
        || !moved.iter().all(is_cheap)
    {
        return None;
    }
    let (target, pairs) = (*target, yes.iter().copied().zip(no.iter().copied()).collect::<Vec<_>>());
    let choices = || pairs.iter().filter(|(yes, no)| yes != no);
    let is_flag = |value| graph.bits(value).is_some_and(|bits| bits == 0 || bits == 1);
    let [first, second] = sides.map(|side| graph[side].frequency);
    let pays =
        first.min(second) >= UNPREDICTABLE * (first + second) || choices().all(|it| is_flag(it.0) && is_flag(it.1));
    if !pays || choices().count() > 2 || choices().any(|it| !matches!(graph[it.0].ty, Type::Int | Type::Long)) {
        return None;
    }
    // The next simplify pass computes the moved nodes' stamps anew, without what the branch had established.
    for value in moved {
        graph[value].block = block;
        graph[block].nodes.push(value);
    }
    let choose = |(yes, no): (Value, Value)| {
        if yes == no {
            return yes;
        }
        let select = graph.add_node(Node { block, ..Node::new(Op::Select, graph[yes].ty, &[condition, yes, no]) });
        graph[block].nodes.push(select);
        select
    };
    graph[block].end = End::Goto(target, pairs.into_iter().map(choose).collect());
    Some(())
}
