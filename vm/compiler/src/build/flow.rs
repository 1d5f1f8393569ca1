//! Paths through a method: how they split, merge, loop and return.

use serval_classfile::{Instruction, Kind, decode, opcode};

use super::{Builder, Frame, History};
use crate::Refusal;
use crate::fold::Memory;
use crate::ir::{BlockId, End, Node, Op, Type, Value};

/// At most this many instructions are repeated for each path to keep the paths apart.
const MOST_REPEATED: usize = 5;

/// Keeps the product of nested endless loops finite.
const MOST_FREQUENT: f32 = 1e12;

/// A path that has been set aside. Its block has no end yet.
pub struct Edge {
    block: BlockId,
    memory: Memory,
    pub frame: Frame,
    history: History,
}

impl Builder<'_> {
    /// Translates the current activation's method, starting with the current frame.
    pub(super) fn run_body(&mut self) -> Result<(), Refusal> {
        self.go_to_step(0)?;
        let plan = self.here.plan.clone();
        for (index, step) in plan.steps.iter().enumerate() {
            let (edges, block) = (std::mem::take(&mut self.here.pending[index]), &plan.blocks.blocks[step.block]);
            self.here.step = index;
            if edges.is_empty() {
                continue;
            }
            if step.heads.is_none() && block.handlers.is_empty() {
                if self.join(edges, block.start)? {
                    self.run_from(block.start)?;
                }
                continue;
            }
            self.merge(edges)?;
            self.move_to(block.start);
            if step.heads.is_some() {
                self.start_loop();
            }
            if block.handlers.is_empty() { self.run_from(block.start) } else { self.dispatch() }?;
        }
        for (_, header, ..) in &self.here.headers {
            self.folder.seal(*header);
        }
        self.finish_throws()
    }

    /// Sets the current path aside, if there is one.
    pub(super) fn suspend(&mut self) -> Option<Edge> {
        let (block, memory) = (self.folder.block, std::mem::take(&mut self.folder.memory));
        let is_live = !std::mem::replace(&mut self.folder.stopped, true);
        is_live.then(|| Edge { block, memory, frame: self.frame.clone(), history: self.history })
    }

    pub(super) fn resume(&mut self, edge: Edge) {
        self.folder.resume(edge.block, edge.memory);
        (self.frame, self.history) = (edge.frame, edge.history);
    }

    /// Ends the current block with `end`, which is given new blocks of these shares. Gives the path into each.
    pub(super) fn split(&mut self, shares: &[f32], end: impl FnOnce(&[BlockId]) -> End) -> Vec<Edge> {
        let (from, frequency, memory) = (self.folder.block, self.frequency(), self.folder.memory.clone());
        let blocks: Vec<BlockId> = shares.iter().map(|share| self.folder.graph.add_block(frequency * share)).collect();
        self.folder.graph[from].end = end(&blocks);
        let mut edges = vec![];
        for &block in &blocks {
            self.folder.start(block, [from], memory.clone());
            if let End::Branch(condition, [yes, _]) = self.folder.graph[from].end {
                self.folder.assume(condition, block == yes);
            }
            edges.extend(self.suspend());
        }
        edges
    }

    /// Carries on where the condition has the given truth, which it does in `share` of the runs. Gives the other path.
    pub(super) fn fork(&mut self, condition: Value, truth: bool, share: f32) -> Option<Edge> {
        let (condition, truth) = self.folder.plain_condition(condition, truth);
        match self.folder.decide(condition) {
            _ if self.folder.stopped => None,
            Some(known) => (known != truth).then(|| self.suspend()).flatten(),
            None => {
                let order = |blocks: &[BlockId]| [blocks[usize::from(!truth)], blocks[usize::from(truth)]];
                let mut edges = self.split(&[share, 1.0 - share], |blocks| End::Branch(condition, order(blocks)));
                self.resume(edges.remove(0));
                edges.pop()
            }
        }
    }

    /// Runs `work` on another path, and comes back to this one.
    pub(super) fn aside(
        &mut self,
        edge: Option<Edge>,
        work: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let Some(edge) = edge else { return Ok(()) };
        let (current, position, top_before, next) = (self.suspend(), self.folder.position, self.top_before, self.next);
        self.resume(edge);
        work(self)?;
        (self.folder.position, self.top_before, self.next) = (position, top_before, next);
        self.folder.stopped = true;
        current.into_iter().for_each(|current| self.resume(current));
        Ok(())
    }

    /// Ends the path at the start of the block at `bci`.
    pub(super) fn go_to(&mut self, bci: u16) -> Result<(), Refusal> {
        let blocks = &self.here.plan.blocks.blocks;
        let successors = &self.here.plan.steps[self.here.step].successors;
        let found = successors.iter().find(|next| blocks[next.0].start == bci && blocks[next.0].handlers.is_empty());
        self.go_to_step(found.ok_or(Refusal::Malformed)?.1)
    }

    pub(super) fn go_to_step(&mut self, step: usize) -> Result<(), Refusal> {
        if self.folder.stopped {
            return Ok(());
        }
        let Some((_, header, frame, slots)) = self.here.headers.iter().find(|header| header.0 == step) else {
            let live = &self.here.plan.blocks.blocks[self.here.plan.steps[step].block].live;
            for local in (0..self.here.method.code().max_locals.into()).filter(|&local| !live.contains(local)) {
                self.frame.slots[local] = None;
            }
            let edge = self.suspend();
            self.here.pending[step].extend(edge);
            return Ok(());
        };
        if frame.locks != self.frame.locks {
            return Err(Refusal::UnbalancedLocks);
        }
        let arguments: Option<Vec<Value>> = slots.iter().map(|&slot| self.frame.slots[slot]).collect();
        self.folder.goto(*header, arguments.ok_or(Refusal::Malformed)?);
        self.folder.stopped = true;
        Ok(())
    }

    /// Carries on at `bci` in the current block with several paths. Says whether they were merged for the caller to go on.
    ///
    /// Where the rest of the block only returns or tests a value that some path knows, each path does that itself.
    pub(super) fn join(&mut self, edges: Vec<Edge>, bci: u16) -> Result<bool, Refusal> {
        if edges.len() > 1 && self.is_worth_repeating(&edges, bci) {
            for edge in edges {
                self.resume(edge);
                self.run_from(bci)?;
            }
            return Ok(false);
        }
        self.merge(edges)?;
        Ok(!self.folder.stopped)
    }

    fn is_worth_repeating(&self, edges: &[Edge], mut bci: u16) -> bool {
        let (code, graph) = (self.here.method.code(), &self.folder.graph);
        let is_constant =
            |slot: usize| edges.iter().any(|edge| edge.frame.slots[slot].is_some_and(|it| graph[it].op.floats()));
        let top = edges[0].frame.top;
        let mut is_known = top > code.max_locals.into() && is_constant(top - 1);
        for _ in 0..MOST_REPEATED {
            if bci == self.here.block().end {
                return true;
            }
            let instruction;
            (instruction, bci) = decode(&code.bytes, bci);
            match instruction {
                Instruction::Branch { .. } => return is_known && edges.len() <= MOST_REPEATED,
                Instruction::Return(_) => return !self.callers.is_empty() && !self.here.method.is_synchronized(),
                Instruction::Load(_, local) => is_known |= is_constant(local.into()) && top == code.max_locals.into(),
                Instruction::Store(..)
                | Instruction::Int(_)
                | Instruction::Simple(opcode::DUP)
                | Instruction::Goto(_) => {}
                _ => return false,
            }
        }
        false
    }

    /// Makes one path of several, or of none.
    pub(super) fn merge(&mut self, mut edges: Vec<Edge>) -> Result<(), Refusal> {
        self.folder.stopped = true;
        if edges.len() <= 1 {
            edges.into_iter().for_each(|edge| self.resume(edge));
            return Ok(());
        }
        let graph = &mut *self.folder.graph;
        let block = graph.add_block(edges.iter().map(|edge| graph[edge.block].frequency).sum());
        let Edge { mut frame, mut history, mut memory, .. } =
            Edge { frame: edges[0].frame.clone(), memory: edges[0].memory.clone(), ..edges[0] };
        for other in &edges[1..] {
            if other.frame.locks != frame.locks {
                return Err(Refusal::UnbalancedLocks);
            }
            memory.intersect(&other.memory);
            history.state.take_if(|state| other.history.state != Some(*state));
            history.private_from = history.private_from.max(other.history.private_from);
        }
        let (mut varying, mut shared) = (vec![], vec![]);
        for (index, slot) in frame.slots[..frame.top].iter_mut().enumerate() {
            let Some(first) = *slot else { continue };
            let mut others = edges.iter().map(|edge| edge.frame.slots[index]);
            if others.clone().all(|other| other == *slot) {
                shared.extend(Some((first, None)).filter(|_| !graph[first].op.floats()));
            } else if others.all(|other| other.is_some_and(|other| graph[other].ty == graph[first].ty)) {
                *slot = Some(graph.add_phi(block, graph[first].ty));
                varying.push(index);
            } else {
                *slot = None;
            }
        }
        for edge in &mut edges {
            self.folder.resume(edge.block, Memory::default());
            for (value, known) in &mut shared {
                let stamp = self.folder.stamp(*value);
                *known = Some(known.map_or(stamp, |known: crate::ir::Stamp| known.union(stamp, self.world)));
            }
            self.folder.goto(block, varying.iter().filter_map(|&slot| edge.frame.slots[slot]).collect());
        }
        self.folder.start(block, edges.iter().map(|edge| edge.block), memory);
        self.folder.seal(block);
        for (value, known) in shared {
            known.into_iter().for_each(|known| self.folder.refine(value, known));
        }
        (self.frame, self.history) = (frame, history);
        Ok(())
    }

    /// Has paths together run as often as `frequency`, whatever the estimates of loops before them came to.
    pub(super) fn rescale(&mut self, edges: &[Edge], frequency: f32) {
        let graph = &mut *self.folder.graph;
        let total: f32 = edges.iter().map(|edge| graph[edge.block].frequency).sum();
        if total > 0.0 {
            edges.iter().for_each(|edge| graph[edge.block].frequency *= frequency / total);
        }
    }

    /// Makes the current block a preheader, and moves on to the header.
    fn start_loop(&mut self) {
        let plan = self.here.plan.clone();
        let Some(planned) = &plan.steps[self.here.step].heads else { return };
        let is_dispatch = !self.here.block().handlers.is_empty();
        let entered = Some(self.capture(self.frame.top, is_dispatch));
        self.folder.add(Node { state: entered, ..Node::new(Op::LoopEntry, Type::Void, &[]) });
        let (preheader, header) = (
            self.folder.block,
            self.folder.graph.add_block((self.frequency() * planned.iterations).min(MOST_FREQUENT)),
        );
        let locals = usize::from(self.here.method.code().max_locals);
        let (mut slots, mut arguments) = (vec![], vec![]);
        for slot in (0..self.frame.top).filter(|&slot| slot >= locals || planned.assigned.contains(slot)) {
            if let Some(first) = self.frame.slots[slot] {
                self.frame.slots[slot] = Some(self.folder.graph.add_phi(header, self.ty(first)));
                slots.push(slot);
                arguments.push(first);
            }
        }
        self.folder.goto(header, arguments);
        let mut memory = std::mem::take(&mut self.folder.memory);
        let is_constructor = self.here.method.is_constructor();
        memory.forget(|access| is_constructor || crate::ir::Writes::Anything.changes(access));
        self.folder.start(header, [preheader], memory);
        self.here.headers.push((self.here.step, header, self.frame.clone(), slots));
        self.side_effect();
        self.history.state = Some((self.capture(self.frame.top, is_dispatch), self.next_node()));
        self.add_with_state(Node::new(Op::Poll, Type::Void, &[]));
    }

    pub(super) fn leave_method(&mut self, kind: Kind) -> Result<(), Refusal> {
        let result = (kind != Kind::Void).then(|| self.pop(Type::of(kind)));
        let result = result.map(|result| self.narrow(self.here.method.returns(), result));
        self.release_method_lock()?;
        if self.callers.is_empty() {
            self.folder.stop(End::Return(result));
            return Ok(());
        }
        let edge = self.leave_with(result);
        self.here.returns.extend(edge);
        Ok(())
    }

    /// Sets the path aside with a frame that holds only `value`.
    pub(super) fn leave_with(&mut self, value: Option<Value>) -> Option<Edge> {
        if self.folder.graph[self.here.scope].foreign {
            // No state may mention a method after the last point that keeps its class loaded.
            self.history.state = None;
        }
        let frame = Frame { slots: vec![value], top: 1, locks: vec![] };
        self.suspend().map(|edge| Edge { frame, ..edge })
    }

    /// Unlocks a synchronized method, which must hold no other lock. The interpreter unlocks one that it entered.
    pub(super) fn release_method_lock(&mut self) -> Result<(), Refusal> {
        if self.frame.locks.len() != usize::from(self.owns_method_lock()) {
            return Err(Refusal::UnbalancedLocks);
        }
        if let Some(object) = self.frame.locks.pop() {
            self.effect(Op::Unlock, Type::Void, &[object]);
        }
        Ok(())
    }

    pub(super) fn owns_method_lock(&self) -> bool {
        self.here.method.is_synchronized() && self.tracks_locks()
    }

    /// A method that is entered at a loop may hold locks already. Its interpreter frame answers for them all.
    pub(super) fn tracks_locks(&self) -> bool {
        !self.is_loop_entry || !self.callers.is_empty()
    }
}
