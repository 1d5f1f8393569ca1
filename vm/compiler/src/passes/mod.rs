//! The passes between graph building and lowering.

mod cleanup;
mod escape;
mod loops;
mod select;
mod simplify;
#[cfg(test)]
mod tests;
mod vectorize;

use serval_runtime::compiled::Reason;

use crate::ir::{self, Classes, Flow, Graph, Position};

/// Says whether code may speculate for this reason here: it may not where that has failed before.
pub type MaySpeculate<'a> = &'a dyn Fn(Position, Reason) -> bool;

/// Each round of escape analysis frees the objects that only the previous round's objects held.
const ESCAPE_ROUNDS: usize = 4;

/// Optimizes a graph and leaves it ready for lowering.
pub fn optimize(graph: &mut Graph, classes: &dyn Classes, may_speculate: MaySpeculate) {
    tidy(graph, "building");
    select::convert_branches(graph);
    let mut is_simple = false;
    for _ in 0..ESCAPE_ROUNDS {
        if escape::replace_allocations(graph, classes) {
            tidy(graph, "escape analysis");
        } else if is_simple {
            break;
        }
        simplify::simplify(graph, classes, may_speculate);
        tidy(graph, "simplifying");
        is_simple = true;
    }
    let flow = Flow::new(graph);
    cleanup::finish(graph, &flow);
    vectorize::vectorize(graph, &flow);
    verify(graph, "finishing");
}

fn tidy(graph: &mut Graph, after: &str) {
    cleanup::clean(graph);
    verify(graph, after);
}

fn verify(graph: &Graph, after: &str) {
    if cfg!(debug_assertions)
        && let Err(problem) = ir::check(graph)
    {
        panic!("after {after}: {problem}\n{graph}");
    }
}
