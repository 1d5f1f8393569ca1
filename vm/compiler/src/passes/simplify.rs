//! Runs a whole graph through a folder again, and optimizes each loop on the way into it.

use super::{MaySpeculate, loops};
use crate::fold::{Folder, Memory};
use crate::ir::{BlockId, Classes, End, Flow, Graph, Op};

pub fn simplify(graph: &mut Graph, classes: &dyn Classes, may_speculate: MaySpeculate) {
    let flow = Flow::new(graph);
    // For each block, the predecessors that can still reach it, with their memory.
    let mut arrivals: Vec<Vec<(BlockId, Memory)>> = vec![vec![]; graph.blocks.len()];
    let mut folder = Folder::new(graph, classes);
    for &block in &flow.order {
        if block != Graph::ENTRY && !start(&mut folder, &flow, block, std::mem::take(&mut arrivals[block.index()])) {
            continue;
        }
        for value in std::mem::take(&mut folder.graph[block].nodes) {
            if !folder.stopped && !matches!(folder.graph[value].op, Op::Replaced(_)) {
                folder.position = folder.graph[value].position;
                folder.place(value);
            }
        }
        if let End::Goto(target, _) = folder.graph[block].end
            && let Some(entered) = flow.loop_at(target).filter(|entered| entered.preheader == block)
        {
            loops::optimize(&mut folder, &flow, entered, may_speculate);
        }
        if !folder.stopped {
            simplify_end(&mut folder);
            for successor in folder.graph[block].end.successors() {
                arrivals[successor.index()].push((block, folder.memory.clone()));
            }
        }
    }
    for finished in &flow.loops {
        folder.seal(finished.header);
    }
}

/// Moves to a block, unless nothing reaches it any more.
fn start(folder: &mut Folder, flow: &Flow, block: BlockId, mut arrivals: Vec<(BlockId, Memory)>) -> bool {
    let Some((first, mut memory)) = arrivals.pop() else { return false };
    arrivals.iter().for_each(|other| memory.intersect(&other.1));
    let predecessors = || arrivals.iter().map(|arrival| arrival.0).chain([first]);
    folder.start(block, predecessors(), memory);
    if let End::Branch(condition, [yes, _]) = folder.graph[first].end {
        folder.assume(condition, block == yes);
    }
    if flow.loop_at(block).is_none() {
        folder.seal(block);
        for index in 0..folder.graph[block].phis.len() {
            let argument = |from: BlockId| folder.graph[from].end.inputs()[index];
            if predecessors().all(|from| argument(from) == argument(first)) {
                let (phi, only) = (folder.graph[block].phis[index], argument(first));
                folder.refine(only, folder.graph[phi].stamp);
                folder.graph.replace(phi, only);
            }
        }
    }
    true
}

fn simplify_end(folder: &mut Folder) {
    let block = folder.block;
    folder.graph[block].end = match std::mem::take(&mut folder.graph[block].end) {
        End::Goto(target, arguments) => return folder.goto(target, arguments),
        End::Branch(condition, [yes, no]) => {
            let (condition, sense) = folder.plain_condition(folder.graph.resolve(condition), true);
            match folder.decide(condition) {
                Some(truth) => End::Goto(if truth == sense { yes } else { no }, vec![]),
                None => End::Branch(condition, if sense { [yes, no] } else { [no, yes] }),
            }
        }
        End::Switch(value, cases, targets) => match folder.stamp(folder.graph.resolve(value)).constant() {
            Some(key) => {
                let case = cases.iter().find(|case| i64::from(case.0) == key);
                End::Goto(targets[case.map_or(0, |case| case.1)], vec![])
            }
            None => End::Switch(value, cases, targets),
        },
        end => end,
    };
}
