//! The order in which a method's blocks are translated, and what is expected of its loops.
//!
//! Control that enters a loop other than at its header (an entry into a running loop does) goes through copies of the
//! loop's blocks until it reaches the header. So every loop of the plan has one entry.

use rustc_hash::FxHashMap;

use super::blocks::{Blocks, Locals};
use crate::Refusal;

/// Bounds the copies made for tangled loops, as a multiple of the method's blocks.
const MOST_COPIES: usize = 6;
const MOST_ITERATIONS: f32 = 100_000.0;

pub struct Plan {
    pub blocks: Blocks,
    /// In reverse postorder.
    pub steps: Vec<Step>,
    /// The bytes of bytecode on paths that have been taken.
    pub size: usize,
}

/// One copy of a block.
pub struct Step {
    pub block: usize,
    /// Each successor block with its step, the dispatch block included.
    pub successors: Vec<(usize, usize)>,
    pub heads: Option<LoopPlan>,
}

pub struct LoopPlan {
    pub assigned: Locals,
    /// The average, for each entry.
    pub iterations: f32,
}

impl Plan {
    /// `share` gives the share of a block's runs that go on to a successor.
    pub fn new(blocks: Blocks, entry: u16, share: impl Fn(&Blocks, usize, usize) -> f32) -> Result<Plan, Refusal> {
        let successors =
            |block: usize| blocks.blocks[block].successors.iter().copied().chain(blocks.blocks[block].dispatch);
        let mut graph: Vec<Vec<usize>> = (0..blocks.blocks.len()).map(|block| successors(block).collect()).collect();
        let mut originals: Vec<usize> = (0..graph.len()).collect();
        let mut shape = Shape::new(&graph);
        if entry != 0 || shape.has_side_entries {
            let entry = blocks.blocks.iter().position(|block| block.start == entry).ok_or(Refusal::Entry)?;
            (graph, originals) = copy_side_entries(&graph, &shape, entry)?;
            shape = Shape::new(&graph);
        }
        if shape.has_side_entries {
            return Err(Refusal::Tangled);
        }
        let mut rank = vec![0; graph.len()];
        shape.order.iter().enumerate().for_each(|(index, &node)| rank[node] = index);
        let step = |&node: &usize| {
            let successors = graph[node].iter().map(|&next| (originals[next], rank[next])).collect();
            Step { block: originals[node], successors, heads: None }
        };
        let mut plan = Plan { steps: shape.order.iter().map(step).collect(), blocks, size: 0 };
        let shares: Vec<Vec<f32>> = (plan.steps.iter())
            .map(|step| step.successors.iter().map(|next| share(&plan.blocks, step.block, next.0)).collect())
            .collect();
        for (header, body) in shape.loops.iter().rev() {
            let mut body: Vec<usize> = body.iter().map(|&node| rank[node]).collect();
            body.sort_unstable();
            let mut assigned = Locals::default();
            body.iter().for_each(|&step| _ = assigned.add_all(&plan.blocks.blocks[plan.steps[step].block].assigned));
            let repeats = plan.spread(&body, &shares).1;
            let iterations = 1.0 / (1.0 - repeats).max(1.0 / MOST_ITERATIONS);
            plan.steps[rank[*header]].heads = Some(LoopPlan { assigned, iterations });
        }
        let runs = plan.spread(&(0..plan.steps.len()).collect::<Vec<_>>(), &shares).0;
        let reached = plan.steps.iter().zip(runs).filter(|it| it.1 > 0.0).map(|it| &plan.blocks.blocks[it.0.block]);
        plan.size = reached.map(|block| usize::from(block.end - block.start)).sum();
        Ok(plan)
    }

    /// How often each step runs when the first of `steps` runs once, and how often control returns to that one.
    fn spread(&self, steps: &[usize], shares: &[Vec<f32>]) -> (Vec<f32>, f32) {
        let (mut runs, mut repeats) = (vec![0.0; self.steps.len()], 0.0);
        runs[steps[0]] = 1.0;
        for &step in steps {
            runs[step] *= self.steps[step].heads.as_ref().map_or(1.0, |inner| inner.iterations);
            for (&(_, next), share) in self.steps[step].successors.iter().zip(&shares[step]) {
                if next == steps[0] {
                    repeats += runs[step] * share;
                } else if next > step {
                    runs[next] += runs[step] * share;
                }
            }
        }
        (runs, repeats)
    }
}

/// The order and loops of a graph that starts at node 0.
struct Shape {
    order: Vec<usize>,
    /// Each header with its loop's nodes; outer loops first.
    loops: Vec<(usize, Vec<usize>)>,
    has_side_entries: bool,
}

impl Shape {
    fn new(graph: &[Vec<usize>]) -> Shape {
        // When the search entered and left each node.
        let (mut spans, mut clock) = (vec![(0, 0); graph.len()], 1);
        let (mut order, mut path) = (vec![], vec![(0, graph[0].iter())]);
        let mut predecessors = vec![vec![]; graph.len()];
        spans[0].0 = 1;
        while let Some((node, successors)) = path.last_mut() {
            clock += 1;
            if let Some(&next) = successors.next_back() {
                predecessors[next].push(*node);
                if spans[next].0 == 0 {
                    spans[next].0 = clock;
                    path.push((next, graph[next].iter()));
                }
            } else {
                spans[*node].1 = clock;
                order.extend(path.pop().map(|left| left.0));
            }
        }
        order.reverse();
        let (mut loops, mut has_side_entries) = (vec![], false);
        let mut claimed = vec![usize::MAX; graph.len()];
        for &header in &order {
            let is_below = |node: &usize| spans[header].0 <= spans[*node].0 && spans[*node].1 <= spans[header].1;
            let mut pending: Vec<usize> = predecessors[header].iter().copied().filter(is_below).collect();
            if pending.is_empty() {
                continue;
            }
            let mut body = vec![header];
            claimed[header] = header;
            while let Some(node) = pending.pop() {
                if !is_below(&node) {
                    has_side_entries = true;
                } else if std::mem::replace(&mut claimed[node], header) != header {
                    body.push(node);
                    pending.extend(&predecessors[node]);
                }
            }
            loops.push((header, body));
        }
        Shape { order, loops, has_side_entries }
    }
}

/// Makes a graph with a copy of each node for each set of loops that control is in without having passed their headers.
/// Also gives each copy's original.
fn copy_side_entries(
    graph: &[Vec<usize>],
    shape: &Shape,
    entry: usize,
) -> Result<(Vec<Vec<usize>>, Vec<usize>), Refusal> {
    let mut headers = vec![vec![]; graph.len()];
    for (header, body) in &shape.loops {
        body.iter().for_each(|&node| headers[node].push(*header));
    }
    let first = (entry, headers[entry].iter().copied().filter(|&header| header != entry).collect::<Vec<_>>());
    let (mut numbers, mut copies) = (FxHashMap::from_iter([(first.clone(), 0)]), vec![first]);
    let mut result: Vec<Vec<usize>> = vec![];
    while let Some((node, skipped)) = copies.get(result.len()).cloned() {
        if copies.len() > MOST_COPIES * graph.len() {
            return Err(Refusal::Tangled);
        }
        let copy = |&next: &usize| {
            let is_skipped =
                |header: &usize| *header != next && (skipped.contains(header) || !headers[node].contains(header));
            *numbers.entry((next, headers[next].iter().copied().filter(is_skipped).collect())).or_insert_with_key(
                |copy| {
                    copies.push(copy.clone());
                    copies.len() - 1
                },
            )
        };
        result.push(graph[node].iter().map(copy).collect());
    }
    Ok((result, copies.into_iter().map(|copy| copy.0).collect()))
}
