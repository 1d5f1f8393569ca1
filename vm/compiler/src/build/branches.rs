//! Conditional branches and switches. A way that the interpreter never went becomes a way back to it.

use serval_classfile::opcode::*;
use serval_classfile::{Instruction, Switch, decode};
use serval_runtime::compiled::Reason;

use super::Builder;
use super::blocks::{Block, Blocks};
use super::plan::Plan;
use crate::Refusal;
use crate::ir::{Condition, End, Type};
use crate::world::{Method, World};

/// The share of a way that was never taken but has to be compiled.
pub const UNSEEN: f32 = 0.001;

/// More bytecode than this, counting only what has run, would hold up the compiler for too long.
const LARGEST: usize = 20_000;

/// Plans a method's translation from its profile.
pub fn plan(world: &World, method: Method, entry: u16) -> Result<Plan, Refusal> {
    let blocks = Blocks::new(method.code())?;
    let is_dispatch = |block: &Block| !block.handlers.is_empty();
    let ways: Vec<Vec<(u16, f32)>> = blocks
        .blocks
        .iter()
        .map(|block| if is_dispatch(block) { vec![] } else { shares(world, method, block.last) })
        .collect();
    let plan = Plan::new(blocks, entry, |blocks, from, to| {
        let to = &blocks.blocks[to];
        let share = || ways[from].iter().find(|way| way.0 == to.start).map_or(1.0, |way| way.1);
        if is_dispatch(&blocks.blocks[from]) || is_dispatch(to) { 0.0 } else { share() }
    })?;
    if plan.size > LARGEST { Err(Refusal::TooLarge) } else { Ok(plan) }
}

/// For a branch or a switch: each place that it can go to, with the share of the runs that went there.
fn shares(world: &World, method: Method, bci: u16) -> Vec<(u16, f32)> {
    let (instruction, next) = decode(&method.code().bytes, bci);
    let targets: Vec<u16> = match instruction {
        Instruction::Branch { target, .. } => vec![target, next],
        Instruction::Switch(_) => instruction.targets().collect(),
        _ => return vec![],
    };
    let counts = world.way_counts(method, bci);
    let total: f32 = counts.iter().map(|&count| count as f32).sum();
    let mut ways: Vec<(u16, f32)> = vec![];
    for (&target, &count) in targets.iter().zip(&counts) {
        let share = if total == 0.0 { 1.0 / targets.len() as f32 } else { count as f32 / total };
        match ways.iter_mut().find(|way| way.0 == target) {
            Some(way) => way.1 += share,
            None => ways.push((target, share)),
        }
    }
    ways
}

impl Builder<'_> {
    pub(super) fn branch(&mut self, opcode: u8, target: u16) -> Result<(), Refusal> {
        let ty = if opcode <= IF_ICMPLE { Type::Int } else { Type::Ref };
        let right =
            if (IF_ICMPEQ..=IF_ACMPNE).contains(&opcode) { self.pop(ty) } else { self.folder.graph.constant(ty, 0) };
        let left = self.pop(ty);
        let (condition, jumps_if) = match opcode {
            IFEQ | IF_ICMPEQ | IF_ACMPEQ | IFNULL => (self.folder.compare(Condition::Equal, left, right), true),
            IFNE | IF_ICMPNE | IF_ACMPNE | IFNONNULL => (self.folder.compare(Condition::Equal, left, right), false),
            IFLT | IF_ICMPLT => (self.folder.compare(Condition::Less, left, right), true),
            IFGE | IF_ICMPGE => (self.folder.compare(Condition::Less, left, right), false),
            IFGT | IF_ICMPGT => (self.folder.compare(Condition::Less, right, left), true),
            _ => (self.folder.compare(Condition::Less, right, left), false),
        };
        let (next, share) = (self.next, shares(self.world, self.here.method, self.bci())[0].1);
        if (share == 0.0 || share == 1.0)
            && self.folder.decide(condition).is_none()
            && self.may_speculate(Reason::Unreached)
        {
            if target != next {
                self.guard(condition, jumps_if == (share == 1.0), Reason::Unreached);
            }
            return self.go_to(if share == 1.0 { target } else { next });
        }
        let margin = if share == 0.0 || share == 1.0 { UNSEEN } else { 0.0 };
        let falls = self.fork(condition, jumps_if, share.clamp(margin, 1.0 - margin));
        self.go_to(target)?;
        self.aside(falls, |this| this.go_to(next))
    }

    pub(super) fn switch(&mut self, switch: Switch) -> Result<(), Refusal> {
        let value = self.pop(Type::Int);
        let known = self.stamp(value);
        let cases: Vec<(i32, u16)> =
            switch.cases().filter(|case| (known.low..=known.high).contains(&case.0.into())).collect();
        if known.constant().is_some() || cases.is_empty() {
            return self.go_to(cases.first().map_or(switch.default, |case| case.1));
        }
        let (mut ways, prunes) =
            (shares(self.world, self.here.method, self.bci()), self.may_speculate(Reason::Unreached));
        ways.retain(|way| way.0 == switch.default || cases.iter().any(|case| case.1 == way.0));
        // Targets that were never reached share one exit. The default is first.
        let mut targets: Vec<(Option<u16>, f32)> = vec![];
        let mut index_of = |bci: u16| {
            let share = ways.iter().find(|way| way.0 == bci).map_or(0.0, |way| way.1);
            let target = Some(bci).filter(|_| share > 0.0 || !prunes);
            targets.iter().position(|known| known.0 == target).unwrap_or_else(|| {
                targets.push((target, share.max(UNSEEN)));
                targets.len() - 1
            })
        };
        index_of(switch.default);
        let cases: Vec<(i32, usize)> =
            cases.iter().map(|case| (case.0, index_of(case.1))).filter(|case| case.1 != 0).collect();
        let shares: Vec<f32> = targets.iter().map(|target| target.1).collect();
        for (edge, (target, _)) in
            self.split(&shares, |blocks| End::Switch(value, cases, blocks.to_vec())).into_iter().zip(targets)
        {
            self.resume(edge);
            match target {
                Some(target) => self.go_to(target)?,
                None => self.deoptimize(Reason::Unreached),
            }
        }
        Ok(())
    }
}
