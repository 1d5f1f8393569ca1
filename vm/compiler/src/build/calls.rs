//! Chooses the targets of calls: from the receiver's known class, the class hierarchy, or the profile.

use serval_classfile::Kind;
use serval_classfile::opcode::{INVOKEDYNAMIC, INVOKESPECIAL, INVOKESTATIC};
use serval_runtime::compiled::{Reason, layout};
use serval_runtime::native::LEAF_DECLINED;

use super::Builder;
use super::branches::UNSEEN;
use super::flow::Edge;
use crate::Refusal;
use crate::ir::{Address, Binary, Callee, ClassId, Classes, Condition, Node, Op, Type, Unary, Value, Writes};
use crate::world::{Method, SeenClasses};

/// The paths on which a call returns, each with the result pushed.
pub type Returns = Result<Vec<Edge>, Refusal>;

/// Among many receiver classes, one gets a path of its own if it has this share of the calls.
const COMMON: f32 = 0.3;

impl Builder<'_> {
    pub(super) fn invoke(&mut self, opcode: u8) -> Result<(), Refusal> {
        let Some(site) = self.world.call_at(self.here.method, self.bci()) else {
            self.deoptimize(Reason::Unhandled);
            return Ok(());
        };
        let (target, next) = (site.target, self.next);
        let mut arguments =
            self.pop_all(&target.parameters()[..target.parameters().len() - usize::from(site.appendix.is_some())]);
        arguments.extend(site.appendix.map(|appendix| self.folder.object(appendix)));
        if !matches!(opcode, INVOKESTATIC | INVOKEDYNAMIC) {
            self.check_not_null(arguments[0])?;
        }
        if !target.is_static()
            && self.world.is_interface(target.holder())
            && (target.is_final() || opcode == INVOKESPECIAL)
        {
            let is_special = opcode == INVOKESPECIAL && self.world.is_interface(self.here.method.holder());
            self.guard_instance(arguments[0], if is_special { self.here.method.holder() } else { target.holder() });
        }
        let edges = if target.is_static() || opcode == INVOKESPECIAL {
            self.call_direct(target, &arguments)?
        } else {
            let seen = self.world.seen_classes(self.here.method, self.bci());
            self.call_virtual(target, &arguments, seen)?
        };
        self.join(edges, next).map(drop)
    }

    /// Leaves it to the interpreter to reject a receiver that does not implement an interface.
    fn guard_instance(&mut self, receiver: Value, interface: ClassId) {
        let fits = self.folder.op(Op::InstanceOf(interface, crate::ir::IfNull::Impossible), Type::Int, &[receiver]);
        self.guard(fits, true, Reason::Unhandled);
    }

    /// Ends the path with a call's result.
    pub(super) fn give(&mut self, result: Option<Value>) -> Vec<Edge> {
        let frame = self.frame.clone();
        result.into_iter().for_each(|result| self.push(result));
        let edges = Vec::from_iter(self.suspend());
        self.frame = frame;
        edges
    }

    pub(super) fn call_virtual(&mut self, declared: Method, arguments: &[Value], mut seen: SeenClasses) -> Returns {
        let (world, receiver) = (self.world, arguments[0]);
        let known = self.stamp(receiver);
        let nearest = known.class.and_then(|class| world.select(class, declared));
        if let Some(target) =
            nearest.filter(|target| known.exact || target.is_final()).or(Some(declared).filter(|it| it.is_final()))
        {
            return self.call_direct(target, arguments);
        }
        let nearest = nearest.unwrap_or(declared);
        if world.assume_not_overridden(nearest) {
            let holds = self.folder.op(Op::HierarchyHolds, Type::Int, &[receiver]);
            self.guard(holds, true, Reason::Hierarchy);
            return self.call_direct(nearest, arguments);
        }
        seen.classes.retain(|class| self.can_be(receiver, class.0));
        let mut rest = seen.classes.iter().map(|class| class.1 as f32).sum::<f32>() + seen.others as f32;
        let (mut is_complete, total, mut edges) =
            (seen.others == 0 && self.may_speculate(Reason::Receiver), rest, vec![]);
        for (index, &(class, count)) in seen.classes.iter().enumerate() {
            let share = count as f32 / rest;
            let pays = |target: &Method| {
                (is_complete || count as f32 >= COMMON * total) && self.gains_from_knowing(*target, arguments, share)
            };
            let is_worth_testing = world.guessing(|| world.select(class, declared).filter(pays).is_some());
            let Some(target) = is_worth_testing.then(|| world.select(class, declared)).flatten() else {
                is_complete = false;
                continue;
            };
            let is_same = self.has_class(receiver, class);
            let other = match is_complete && index + 1 == seen.classes.len() {
                true => self.guard_receiver(is_same),
                false => self.fork(is_same, true, share.clamp(UNSEEN, 1.0 - UNSEEN)),
            };
            edges.extend(self.call_direct(target, arguments)?);
            let Some(other) = other else { return Ok(edges) };
            self.resume(other);
            rest -= count as f32;
        }
        let prefers_nearest = declared.table_offset().is_none() && nearest.table_offset().is_some();
        edges.extend(self.call_through_table(if prefers_nearest { nearest } else { declared }, arguments)?);
        Ok(edges)
    }

    fn guard_receiver(&mut self, is_same: Value) -> Option<Edge> {
        self.guard(is_same, true, Reason::Receiver);
        None
    }

    fn call_through_table(&mut self, declared: Method, arguments: &[Value]) -> Returns {
        let Some(slot) = declared.table_offset() else {
            return self.call_out(Callee::Interface(declared.id), arguments.to_vec(), declared);
        };
        let class = self.class_of(arguments[0]);
        let table = self.load_fixed(Kind::Long, class, layout::VTABLE);
        let target = self.load_address(table, slot);
        self.call_address(target, arguments, declared)
    }

    /// Calls exactly this method.
    pub(super) fn call_direct(&mut self, target: Method, arguments: &[Value]) -> Returns {
        if self.folder.stopped {
            return Ok(vec![]);
        }
        let target = target.current();
        if target.is_static() {
            self.check_initialized(target.holder());
        }
        if let Some(edges) = self.handle_intrinsic(target, arguments)? {
            return Ok(edges);
        }
        if let Some(edges) = self.intrinsic(target, arguments)? {
            return Ok(edges);
        }
        if let Some(leaf) = target.leaf() {
            return self.call_leaf(leaf, target, arguments);
        }
        match self.plan_inlining(target, arguments, 1.0) {
            Ok(plan) => {
                self.check_not_swapped(target);
                self.inline(target, plan, arguments)
            }
            Err(why) => {
                self.world.log_call(self.callers.len(), target, why);
                self.call_plainly(target, arguments)
            }
        }
    }

    pub(super) fn call_plainly(&mut self, target: Method, arguments: &[Value]) -> Returns {
        let address = self.folder.graph.address(Address::Method(target.id));
        self.call_address(address, arguments, target)
    }

    /// Calls the method at an address, which has the signature of `like`.
    pub(super) fn call_address(&mut self, address: Value, arguments: &[Value], like: Method) -> Returns {
        self.call_out(Callee::Method, [&[address], arguments].concat(), like)
    }

    fn call_out(&mut self, callee: Callee, inputs: Vec<Value>, like: Method) -> Returns {
        if self.folder.stopped {
            return Ok(vec![]);
        }
        let stamp = self.world.return_stamp(like);
        let result = self.call(Node { stamp, ..Node::new(Op::Call(callee), Type::of(like.returns()), &inputs) })?;
        Ok(self.give(Some(result)))
    }

    fn call_leaf(&mut self, leaf: usize, target: Method, arguments: &[Value]) -> Returns {
        let bits = self.folder.op(Op::Call(Callee::Leaf(leaf, target.leaf_writes())), Type::Long, arguments);
        let is_declined = self.folder.compare_with(Condition::Equal, bits, LEAF_DECLINED as i64);
        let mut edges = self.require(is_declined, false, target, arguments)?;
        if target.leaf_writes() != Writes::Nothing {
            self.side_effect();
        }
        let ty = Type::of(target.returns());
        let low = |this: &mut Self| this.folder.unary(Unary::Convert, Type::Int, bits);
        let result = match ty {
            Type::Void => None,
            Type::Long => Some(bits),
            Type::Int => Some(low(self)),
            Type::Float => Some(low(self)).map(|low| self.folder.unary(Unary::Reinterpret, ty, low)),
            Type::Double => Some(self.folder.unary(Unary::Reinterpret, ty, bits)),
            Type::Ref => {
                let compressed = self.folder.binary_with(Binary::And, bits, u32::MAX.into());
                let address = self.folder.binary_with(Binary::ShiftLeft, compressed, serval_heap::REF_SHIFT.into());
                Some(self.folder.unary(Unary::Reinterpret, ty, address))
            }
        };
        result.into_iter().for_each(|result| self.folder.refine(result, self.world.return_stamp(target)));
        edges.extend(self.give(result));
        Ok(edges)
    }

    /// Carries on where an intrinsic's condition holds. Elsewhere the method itself runs; gives the paths from there.
    pub(super) fn require(&mut self, condition: Value, expected: bool, target: Method, arguments: &[Value]) -> Returns {
        if self.may_speculate(Reason::Intrinsic) {
            self.guard(condition, expected, Reason::Intrinsic);
            return Ok(vec![]);
        }
        self.otherwise_call(condition, expected, target, arguments)
    }

    pub(super) fn otherwise_call(
        &mut self,
        condition: Value,
        expected: bool,
        target: Method,
        arguments: &[Value],
    ) -> Returns {
        let (other, mut edges) = (self.fork(condition, expected, 1.0 - UNSEEN), vec![]);
        self.aside(other, |this| this.call_plainly(target, arguments).map(|called| edges = called))?;
        Ok(edges)
    }
}
