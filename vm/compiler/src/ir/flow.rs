//! Block order, predecessors, dominators and loops of a graph.

use smallvec::SmallVec;

use super::{BlockId, Graph};

/// A snapshot of the control flow. Unreachable blocks are left out.
pub struct Flow {
    /// Reverse postorder.
    pub order: Vec<BlockId>,
    /// Outer loops come before the loops inside them.
    pub loops: Vec<Loop>,
    blocks: Vec<Place>,
}

pub struct Loop {
    pub header: BlockId,
    pub preheader: BlockId,
    /// The blocks that jump back to the header.
    pub latches: Vec<BlockId>,
    /// In order, with those of inner loops.
    pub blocks: Vec<BlockId>,
    pub is_innermost: bool,
    parent: Option<usize>,
}

#[derive(Clone, Default)]
struct Place {
    rank: usize,
    /// In order, so a header's preheader is first.
    predecessors: SmallVec<[BlockId; 2]>,
    dominator: BlockId,
    innermost_loop: Option<usize>,
}

impl Flow {
    pub fn new(graph: &Graph) -> Flow {
        let mut flow =
            Flow { order: postorder(graph), loops: vec![], blocks: vec![Place::default(); graph.blocks.len()] };
        flow.order.reverse();
        for (rank, &block) in flow.order.iter().enumerate() {
            flow.blocks[block.index()].rank = rank;
            for successor in graph[block].end.successors() {
                flow.blocks[successor.index()].predecessors.push(block);
            }
        }
        for rank in 1..flow.order.len() {
            let block = flow.order[rank];
            let forward = flow.predecessors(block).iter().copied().filter(|&from| flow.rank(from) < rank);
            let dominator = forward.reduce(|first, second| flow.common_dominator(first, second));
            flow.blocks[block.index()].dominator = dominator.unwrap_or_default();
            flow.find_loop(block);
        }
        flow
    }

    fn find_loop(&mut self, header: BlockId) {
        let is_back = |from: &BlockId| self.rank(*from) >= self.rank(header);
        let latches: Vec<BlockId> = self.predecessors(header).iter().copied().filter(is_back).collect();
        if latches.is_empty() {
            return;
        }
        let id = Some(self.loops.len());
        let parent = std::mem::replace(&mut self.blocks[header.index()].innermost_loop, id);
        if let Some(parent) = parent {
            self.loops[parent].is_innermost = false;
        }
        let (mut blocks, mut pending) = (vec![header], latches.clone());
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.blocks[block.index()].innermost_loop, id) != id {
                blocks.push(block);
                pending.extend(self.predecessors(block));
            }
        }
        blocks.sort_unstable_by_key(|&block| self.rank(block));
        let preheader = self.predecessors(header)[0];
        self.loops.push(Loop { header, preheader, latches, blocks, is_innermost: true, parent });
    }

    pub fn rank(&self, block: BlockId) -> usize {
        self.blocks[block.index()].rank
    }

    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.blocks[block.index()].predecessors
    }

    fn common_dominator(&self, mut first: BlockId, mut second: BlockId) -> BlockId {
        while first != second {
            let later = if self.rank(first) > self.rank(second) { &mut first } else { &mut second };
            *later = self.blocks[later.index()].dominator;
        }
        first
    }

    pub fn dominates(&self, dominator: BlockId, mut block: BlockId) -> bool {
        while self.rank(block) > self.rank(dominator) {
            block = self.blocks[block.index()].dominator;
        }
        block == dominator
    }

    /// The loop that `block` is the header of.
    pub fn loop_at(&self, block: BlockId) -> Option<&Loop> {
        self.innermost_loop(block).filter(|found| found.header == block)
    }

    pub fn innermost_loop(&self, block: BlockId) -> Option<&Loop> {
        self.blocks[block.index()].innermost_loop.map(|id| &self.loops[id])
    }

    pub fn contains(&self, outer: &Loop, block: BlockId) -> bool {
        std::iter::successors(self.blocks[block.index()].innermost_loop, |&id| self.loops[id].parent)
            .any(|id| self.loops[id].header == outer.header)
    }

    /// Whether every complete iteration of the loop passes through `block`.
    pub fn always_runs(&self, within: &Loop, block: BlockId) -> bool {
        within.latches.iter().all(|&latch| self.dominates(block, latch))
    }
}

fn postorder(graph: &Graph) -> Vec<BlockId> {
    let mut seen = vec![false; graph.blocks.len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut path = vec![(Graph::ENTRY, graph[Graph::ENTRY].end.successors().iter())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.next_back() {
            Some(&next) if std::mem::replace(&mut seen[next.index()], true) => {}
            Some(&next) => path.push((next, graph[next].end.successors().iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order
}
