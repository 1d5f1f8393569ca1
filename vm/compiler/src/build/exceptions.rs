//! Throwing and catching. Handlers are compiled only once an exception has passed through their method.

use serval_classfile::Kind;
use serval_runtime::compiled::{Helper, Reason, layout};

use super::Builder;
use super::branches::UNSEEN;
use crate::Refusal;
use crate::ir::{Callee, End, IfNull, Node, Op, Position, Stamp, Type, Value};

impl Builder<'_> {
    /// Whether an exception from the current instruction meets a handler or a lock in the compiled code.
    pub(super) fn is_caught(&self) -> bool {
        self.here.block().dispatch.is_some() || self.here.is_caught_outside || !self.frame.locks.is_empty()
    }

    /// Adds a call that can throw.
    pub(super) fn call(&mut self, call: Node) -> Result<Value, Refusal> {
        let result = self.folder.add(call);
        self.side_effect();
        if self.is_caught() && !self.folder.stopped {
            let mut edges = self.split(&[1.0, UNSEEN], |blocks| End::Catch([blocks[0], blocks[1]]));
            self.resume(edges.remove(0));
            self.aside(edges.pop(), |this| {
                let exception =
                    this.folder.add(Node { stamp: Stamp::NOT_NULL, ..Node::new(Op::Caught, Type::Ref, &[]) });
                this.throw(exception)
            })?;
        }
        Ok(result)
    }

    /// Ends the path with a helper that makes an exception and throws it.
    pub(super) fn raise(&mut self, helper: Helper, arguments: &[Value]) -> Result<(), Refusal> {
        self.call(Node::new(Op::Call(Callee::Helper(helper)), Type::Void, arguments))?;
        self.folder.stop(End::Unreachable);
        Ok(())
    }

    /// Ends the path by throwing from the current instruction.
    pub(super) fn throw(&mut self, exception: Value) -> Result<(), Refusal> {
        let Some(dispatch) = self.here.block().dispatch else { return self.throw_out(exception) };
        self.frame.top = self.here.method.code().max_locals.into();
        self.push(exception);
        let successors = &self.here.plan.steps[self.here.step].successors;
        self.go_to_step(successors.iter().find(|next| next.0 == dispatch).ok_or(Refusal::Malformed)?.1)
    }

    /// Ends the path by throwing from the current method.
    fn throw_out(&mut self, exception: Value) -> Result<(), Refusal> {
        if self.folder.stopped {
            return Ok(());
        }
        if self.frame.locks.len() != usize::from(self.owns_method_lock()) {
            return Err(Refusal::UnbalancedLocks);
        }
        let lock = self.frame.locks.pop();
        if lock.is_none() && !self.here.is_caught_outside {
            self.rethrow(exception);
        } else if let Some(mut edge) = self.leave_with(Some(exception)) {
            edge.frame.locks.extend(lock);
            self.here.throws.push(edge);
        }
        Ok(())
    }

    fn rethrow(&mut self, exception: Value) {
        self.folder.op(Op::Call(Callee::Helper(Helper::Throw)), Type::Void, &[exception]);
        self.folder.stop(End::Unreachable);
    }

    /// Merges the paths that throw from the current method, and unlocks. Keeps that path if a caller has work for it.
    pub(super) fn finish_throws(&mut self) -> Result<(), Refusal> {
        let throws = std::mem::take(&mut self.here.throws);
        self.merge(throws)?;
        if !self.folder.stopped {
            self.folder.position = Position { scope: self.here.scope, bci: 0 };
            self.release_method_lock()?;
            if !self.here.is_caught_outside {
                let exception = self.pop(Type::Ref);
                self.rethrow(exception);
            }
        }
        let edge = self.suspend();
        self.here.throws.extend(edge);
        Ok(())
    }

    /// Sends the exception on the stack to the first handler that takes it.
    pub(super) fn dispatch(&mut self) -> Result<(), Refusal> {
        let (method, exception) = (self.here.method, self.frame.slots[self.frame.top - 1].ok_or(Refusal::Malformed)?);
        if !self.world.has_caught(method) && self.world.may_speculate(method.id, 0, Reason::Thrown) {
            self.throw_in_interpreter(Reason::Thrown, 0);
            return Ok(());
        }
        // Whether a thread that is being evicted may still catch is for the interpreter to say.
        let thread = self.thread();
        let (poll, state) =
            (self.load_raw(Kind::Boolean, &[thread], layout::POLL), Some(self.capture(self.frame.top, true)));
        self.folder.add(Node { state, ..Node::new(Op::Guard(false, Reason::Interrupted), Type::Void, &[poll]) });
        for index in self.here.block().handlers.clone() {
            let handler = method.code().handler(index);
            let Some(catch_type) = handler.catch_type else { return self.go_to(handler.target) };
            let Some(class) = self.world.pool_class(method, catch_type) else {
                self.throw_in_interpreter(Reason::Unhandled, self.bci());
                return Ok(());
            };
            let matches = self.folder.op(Op::InstanceOf(class, IfNull::Impossible), Type::Int, &[exception]);
            let caught = self.fork(matches, false, 0.5);
            self.aside(caught, |this| this.go_to(handler.target))?;
        }
        self.throw_out(exception)
    }

    fn throw_in_interpreter(&mut self, reason: Reason, bci: u16) {
        let state = self.capture(self.frame.top, true);
        self.folder.stop(End::Deoptimize(state, reason, Position { scope: self.here.scope, bci }));
    }
}
