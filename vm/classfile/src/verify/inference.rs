//! Verification by type inference (JVMS 4.10.2), for class files that have no stack maps.
//!
//! Frames are kept only at branch targets, and merged until none changes. A subroutine is analysed once for all its
//! callers: at its `ret`, the locals that it did not change take the types that they had at each `jsr`.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::constraints::Layout;
use super::frame::{Frame, Subroutine};
use super::types::Type;
use super::{Result, Verifier, rejected, require};
use crate::opcode::INVOKESPECIAL;
use crate::{Handler, Instruction, decode};

#[derive(Default)]
struct Flow {
    frames: FxHashMap<u16, Frame>,
    /// The frames that have changed since the code was last followed from them.
    pending: BTreeSet<u16>,
    /// By the offset at which each starts.
    subroutines: FxHashMap<u16, Calls>,
}

#[derive(Default)]
struct Calls {
    /// The offset after each `jsr` that has been reached, and the locals at it.
    callers: FxHashMap<u16, Frame>,
    /// The one `ret`, and the frame at it.
    exit: Option<(u16, Frame)>,
}

impl Verifier<'_, '_> {
    pub(super) fn infer(&mut self, layout: &Layout) -> Result<()> {
        let mut flow = Flow::default();
        self.arrive(&mut flow, 0)?;
        // Sweeping forward, as HotSpot does, meets the same pairs of classes and so loads the same ones.
        while let Some(&start) = flow.pending.range(self.bci..).next().or(flow.pending.first()) {
            flow.pending.remove(&start);
            self.frame.clone_from(&flow.frames[&start]);
            self.budget.visit(self.frame.size())?;
            self.follow(&mut flow, layout, start)?;
        }
        Ok(())
    }

    /// Runs from `start` to the next jump or branch target.
    fn follow(&mut self, flow: &mut Flow, layout: &Layout, start: u16) -> Result<()> {
        let code = self.code;
        let mut handlers = Vec::new();
        let mut handlers_reached = false;
        self.bci = start;
        loop {
            let (instruction, next) = decode(&code.bytes, self.bci);
            self.budget.visit(4)?;
            if self.bci == start || layout.is(Layout::RANGE_EDGE, self.bci) {
                self.budget.visit(code.handlers().len())?;
                handlers = code.handlers().filter(|handler| handler.covers(self.bci)).collect();
                handlers_reached = false;
            }
            if !handlers_reached {
                self.arrive_at_handlers(flow, &handlers)?;
            }
            self.step(instruction)?;
            handlers_reached = !matches!(instruction, Instruction::Store(..) | Instruction::New(_));
            match instruction {
                // A constructor may throw before or after it has initialized the object.
                Instruction::Invoke { opcode: INVOKESPECIAL, .. } => self.arrive_at_handlers(flow, &handlers)?,
                Instruction::Jsr(entry) => self.call(flow, entry, next)?,
                Instruction::Ret(local) => self.leave(flow, local)?,
                _ => instruction.targets().try_for_each(|target| self.arrive(flow, target))?,
            }
            if !instruction.falls_through() {
                return Ok(());
            }
            if layout.is(Layout::TARGET, next) || usize::from(next) == code.bytes.len() {
                return self.arrive(flow, next);
            }
            self.bci = next;
        }
    }

    fn arrive_at_handlers(&mut self, flow: &mut Flow, handlers: &[Handler]) -> Result<()> {
        for handler in handlers {
            let caught = self.caught_by(handler);
            let stack = std::mem::take(&mut self.frame.stack);
            self.push(caught)?;
            self.arrive(flow, handler.target)?;
            self.frame.stack = stack;
        }
        Ok(())
    }

    /// Merges the frame in hand into the one at `target`.
    fn arrive(&mut self, flow: &mut Flow, target: u16) -> Result<()> {
        require!(usize::from(target) < self.code.bytes.len(), "Control flow falls off the end of the code");
        let new = &self.frame;
        self.budget.visit(new.size())?;
        let Some(old) = flow.frames.get_mut(&target) else {
            self.budget.store(new.size())?;
            flow.frames.insert(target, new.clone());
            flow.pending.insert(target);
            return Ok(());
        };
        let mut changed = new.this_uninitialized && !old.this_uninitialized;
        old.this_uninitialized |= new.this_uninitialized;

        let heights = (old.stack.len(), new.stack.len());
        require!(heights.0 == heights.1, "Inconsistent stack height at {target}: {} and {}", heights.0, heights.1);
        for (old, &new) in old.stack.iter_mut().zip(&new.stack) {
            let merged = self.types.merge(*old, new)?;
            let describe = |it| self.types.describe(it);
            require!(
                merged != Type::Top || *old == new,
                "Mismatched stack types at {target}: {} and {}",
                describe(*old),
                describe(new)
            );
            changed |= std::mem::replace(old, merged) != merged;
        }
        changed |= old.locals.len() > new.locals.len();
        old.locals.truncate(new.locals.len());
        for (old, &new) in old.locals.iter_mut().zip(&new.locals) {
            let merged = self.types.merge(*old, new)?;
            changed |= std::mem::replace(old, merged) != merged;
        }
        if old.subroutines != new.subroutines {
            let size = old.size();
            self.budget.visit(size + old.subroutines.len() * new.subroutines.len())?;
            changed |= merge_subroutines(&mut old.subroutines, &new.subroutines);
            self.budget.store(old.size().saturating_sub(size))?;
        }
        if changed {
            flow.pending.insert(target);
        }
        Ok(())
    }

    fn call(&mut self, flow: &mut Flow, entry: u16, next: u16) -> Result<()> {
        require!(
            self.frame.subroutines.iter().all(|it| it.entry != entry),
            "Recursive call to the subroutine at {entry}"
        );
        if flow.subroutines.entry(entry).or_default().callers.insert(next, self.frame.clone()).is_none() {
            self.budget.store(2 * self.frame.size())?;
        }
        self.forget_uninitialized();
        self.frame.subroutines.push(Subroutine { entry, changed: Vec::new() });
        self.arrive(flow, entry)?;
        self.resume(flow, entry, next)
    }

    fn leave(&mut self, flow: &mut Flow, local: u16) -> Result<()> {
        let Type::ReturnAddress(entry) = self.frame.local(local.into()) else {
            return Err(rejected!("Local {local} does not hold a return address"));
        };
        self.forget_uninitialized();
        let calls = flow.subroutines.entry(entry).or_default();
        match calls.exit.replace((self.bci, self.frame.clone())) {
            Some((other, _)) => require!(other == self.bci, "The subroutine at {entry} has more than one ret"),
            None => self.budget.store(self.frame.size())?,
        }
        let callers: BTreeSet<u16> = calls.callers.keys().copied().collect();
        callers.into_iter().try_for_each(|next| self.resume(flow, entry, next))
    }

    /// Continues after one `jsr`, once its subroutine is known to return.
    fn resume(&mut self, flow: &mut Flow, entry: u16, next: u16) -> Result<()> {
        let calls = &flow.subroutines[&entry];
        let Some((_, exit)) = &calls.exit else { return Ok(()) };
        let caller = &calls.callers[&next];
        let Some(subroutine) = exit.subroutines.iter().find(|it| it.entry == entry) else {
            return Err(rejected!("Return from the subroutine at {entry}, which may not be running"));
        };
        self.frame.clone_from(caller);
        self.frame.stack.clone_from(&exit.stack);
        self.frame.this_uninitialized &= exit.this_uninitialized;
        self.budget.visit(subroutine.changed.len() * (caller.subroutines.len() + 1))?;
        for index in (0..subroutine.changed.len()).filter(|&index| subroutine.has_changed(index)) {
            self.frame.set_local(index, exit.local(index));
        }
        self.arrive(flow, next)
    }

    /// No uninitialized object passes into or out of a subroutine: initializing it would miss the caller's copies.
    fn forget_uninitialized(&mut self) {
        for slot in self.frame.locals.iter_mut().chain(&mut self.frame.stack) {
            if matches!(slot, Type::Uninitialized(_)) {
                *slot = Type::Top;
            }
        }
    }
}

/// Keeps the subroutines that run on both paths, with the changes of both. Tells whether that altered `old`.
fn merge_subroutines(old: &mut Vec<Subroutine>, mut new: &[Subroutine]) -> bool {
    let mut altered = false;
    old.retain_mut(|old| {
        let Some(position) = new.iter().position(|new| new.entry == old.entry) else {
            altered = true;
            return false;
        };
        for index in 0..new[position].changed.len() {
            if new[position].has_changed(index) && !old.has_changed(index) {
                old.change(index);
                altered = true;
            }
        }
        new = &new[position + 1..];
        true
    });
    altered
}
