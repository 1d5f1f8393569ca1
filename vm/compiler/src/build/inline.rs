//! Decides which calls to inline, and inlines them.

use std::rc::Rc;

use super::calls::Returns;
use super::plan::Plan;
use super::{Activation, Builder, Frame, branches};
use crate::Refusal;
use crate::ir::{Op, Scope, ScopeId, Type, Value};
use crate::world::{Inlining, Method};

/// Sizes are bytes of bytecode that has been reached. A method this small is no larger than its call.
const TRIVIAL: usize = 12;
/// The largest callee for a call that runs at least so often, for each call or eight iterations of the method.
const SIZE_BY_FREQUENCY: [(f32, usize); 4] = [(0.5, 325), (0.15, 120), (0.03, 40), (0.0, TRIVIAL)];
/// After this much, only small methods are inlined; after as much again, only trivial ones.
const BUDGET: usize = 2500;
/// A call that runs this often has twice the budget, so that the code before its loop cannot starve it.
const HOT_LOOP: f32 = 3.0;
const SMALL: usize = 40;
/// A callee whose own compiled code took in more than this is called instead of being translated again.
const LARGE_WHEN_COMPILED: usize = 700;
const DEEPEST: usize = 16;
/// For methods that ask to be inlined, such as the parts of a method handle.
const DEEPEST_FORCED: usize = 64;
const MOST_NODES: usize = 40_000;

impl Builder<'_> {
    /// Whether a direct call of `target` in this share of the runs would become more than a call.
    pub(super) fn gains_from_knowing(&mut self, target: Method, arguments: &[Value], share: f32) -> bool {
        super::intrinsics::find(target).is_some() || self.plan_inlining(target.current(), arguments, share).is_ok()
    }

    /// The plan for inlining a method here, or why not.
    pub(super) fn plan_inlining(
        &mut self,
        target: Method,
        arguments: &[Value],
        share: f32,
    ) -> Result<Rc<Plan>, &'static str> {
        let active = || self.callers.iter().chain([&self.here]).map(|activation| activation.method);
        let is_forced = match target.inlining() {
            Inlining::Never => return Err("cannot be inlined"),
            _ if self.callers.len() >= DEEPEST_FORCED || self.folder.graph.nodes.len() > MOST_NODES => {
                return Err("no room");
            }
            Inlining::Forced => true,
            Inlining::Allowed if active().filter(|method| method.id == target.id).count() > 1 => {
                return Err("recursive");
            }
            Inlining::Allowed => false,
        };
        let frequency = self.frequency() * self.weight * share;
        let mut limit = SIZE_BY_FREQUENCY.iter().find(|row| frequency >= row.0).map_or(TRIVIAL, |row| row.1);
        // An object that was made here may need no allocation, and may tell the callee its targets.
        let takes_new = arguments.iter().any(|&argument| matches!(self.folder.graph[argument].op, Op::New(_)));
        if takes_new && frequency >= 0.01 {
            limit = limit.max(SMALL);
        }
        let is_deep = active().filter(|method| method.inlining() != Inlining::Forced).count() > DEEPEST;
        let budget = if frequency >= HOT_LOOP { 2 * BUDGET } else { BUDGET };
        if is_deep || self.inlined_bytes > budget + BUDGET {
            limit = TRIVIAL;
        } else if self.inlined_bytes > budget {
            limit = limit.min(SMALL);
        }
        if !is_forced && target.code().bytes.len() > 4 * limit {
            return Err("too large");
        }
        let world = self.world;
        let plan = self.plans.entry(target.id).or_insert_with(|| branches::plan(world, target, 0).ok().map(Rc::new));
        let plan = plan.clone().ok_or("cannot be compiled")?;
        match is_forced {
            false if plan.size > limit => Err("too large"),
            false
                if plan.size > TRIVIAL
                    && target.compiled_size() > LARGE_WHEN_COMPILED * (1 + usize::from(takes_new)) =>
            {
                Err("compiled already")
            }
            _ => Ok(plan),
        }
    }

    pub(super) fn inline(&mut self, target: Method, plan: Rc<Plan>, arguments: &[Value]) -> Returns {
        self.world.log_call(self.callers.len(), target, "inlined");
        if target.inlining() != Inlining::Forced {
            self.inlined_bytes += plan.size;
        }
        let (position, top_before, next, frequency) =
            (self.folder.position, self.top_before, self.next, self.frequency());
        let is_foreign = self.world.is_foreign_method(target);
        if is_foreign && !target.is_static() {
            // Until the callee's scope is active, only its receiver keeps its class loaded.
            self.folder.op(Op::KeepAlive, Type::Void, &arguments[..1]);
        }
        let state_for_lock = target.is_synchronized().then(|| self.state_for_lock()).flatten();
        let scope = ScopeId(self.folder.graph.scopes.len() as u32);
        let keeper = self.callee_keeper.take();
        let foreign = is_foreign || keeper.is_some() || self.folder.graph[self.here.scope].foreign;
        self.folder.graph.scopes.push(Scope {
            method: target.id,
            caller: Some(position),
            foreign,
            keeper,
            is_library: target.library_name().is_some(),
        });
        let callee = Activation::new(target, plan, scope, Some(self.capture(self.frame.top, false)), self.is_caught());
        self.callers.push(std::mem::replace(&mut self.here, callee));
        let frame = std::mem::replace(&mut self.frame, Frame::new(target));
        self.move_to(0);
        for (&argument, stamp) in arguments.iter().zip(self.world.parameter_stamps(target)) {
            if self.ty(argument) == Type::Ref {
                self.folder.refine(argument, stamp);
            }
        }
        self.take_arguments(arguments, state_for_lock);
        self.run_body().map_err(|refusal| match refusal {
            Refusal::Callee(_) => refusal,
            _ => Refusal::Callee(target.id),
        })?;
        let caller = self.callers.pop().expect("the caller was pushed");
        let Activation { returns, throws, .. } = std::mem::replace(&mut self.here, caller);
        (self.folder.position, self.top_before, self.next) = (position, top_before, next);

        for edge in throws {
            self.resume(edge);
            let exception = self.pop(Type::Ref);
            self.frame = frame.clone();
            self.throw(exception)?;
        }
        let mut edges = vec![];
        for edge in returns {
            self.resume(edge);
            let result = std::mem::replace(&mut self.frame, frame.clone()).slots[0];
            edges.extend(self.give(result));
        }
        self.frame = frame;
        self.rescale(&edges, frequency);
        Ok(edges)
    }
}
