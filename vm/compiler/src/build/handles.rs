//! `invokeBasic` and the `linkTo` methods, which all method handles come down to. With a known handle they are direct
//! calls, which inline like any other.

use serval_classfile::Kind;
use serval_runtime::class::Intrinsic;
use serval_runtime::compiled::Reason;

use super::Builder;
use super::branches::UNSEEN;
use super::flow::Edge;
use crate::Refusal;
use crate::ir::{Condition, ObjectId, Op, Type, Value};
use crate::world::{Method, SeenClasses};

impl Builder<'_> {
    /// `None` if the call is to be treated like any other.
    pub(super) fn handle_intrinsic(
        &mut self,
        linker: Method,
        arguments: &[Value],
    ) -> Result<Option<Vec<Edge>>, Refusal> {
        let (world, Some(intrinsic)) = (self.world, linker.intrinsic()) else { return Ok(None) };
        let (source, passed) = match (intrinsic, arguments) {
            (Intrinsic::InvokeBasic, [handle, ..]) => (*handle, arguments),
            (_, [passed @ .., member]) => (*member, passed),
            _ => return Err(Refusal::Malformed),
        };
        if let Some(target) = self.current_target(source).filter(|_| intrinsic == Intrinsic::InvokeBasic) {
            let (keeper, target) = (world.keeper_of(target), self.folder.object(target));
            let is_same = self.folder.compare(Condition::Equal, source, target);
            let changed = self.fork(is_same, true, 1.0 - UNSEEN);
            self.callee_keeper = Some(keeper);
            let mut edges = self.call_direct(linker, &[&[target], &passed[1..]].concat())?;
            self.callee_keeper = None;
            self.aside(changed, |this| {
                edges.extend(this.call_unknown(intrinsic, source, passed, linker)?.into_iter().flatten());
                Ok(())
            })?;
            return Ok(Some(edges));
        }
        let known = self.folder.graph.object(source).and_then(|object| world.linked_method(object, intrinsic));
        let fits = |target: &Method| {
            let types =
                target.parameters().iter().chain([&target.returns()]).map(|&kind| Type::of(kind)).collect::<Vec<_>>();
            passed.iter().map(|&argument| self.ty(argument)).chain([Type::of(linker.returns())]).eq(types)
        };
        let Some(target) = known.filter(fits) else { return self.call_unknown(intrinsic, source, passed, linker) };
        if world.is_foreign_method(target) {
            self.folder.op(Op::KeepAlive, Type::Void, &[source]);
        }
        if !target.is_static() {
            let is_null = self.folder.is_zero(passed[0]);
            self.guard(is_null, false, Reason::Unhandled);
        }
        // The forms have cast the arguments, but pass them as plain objects.
        for (&argument, stamp) in passed.iter().zip(world.parameter_stamps(target)) {
            if self.ty(argument) == Type::Ref && stamp.class.is_none_or(|class| !world.is_foreign(class)) {
                self.folder.refine(argument, stamp);
            }
        }
        match intrinsic {
            Intrinsic::LinkByReceiver => self.call_virtual(target, passed, SeenClasses::default()).map(Some),
            _ => self.call_direct(target, passed).map(Some),
        }
    }

    /// If a handle was read from a known mutable call site: the site's target now, which it will probably still be.
    fn current_target(&self, handle: Value) -> Option<ObjectId> {
        let node = &self.folder.graph[handle];
        let (Op::Load(access), &[site]) = (node.op, &node.inputs[..]) else { return None };
        self.world.call_site_target(self.folder.graph.object(site)?, access)
    }

    fn call_unknown(
        &mut self,
        intrinsic: Intrinsic,
        source: Value,
        passed: &[Value],
        linker: Method,
    ) -> Result<Option<Vec<Edge>>, Refusal> {
        let ([form, entry, target], is_static) =
            (self.world.offsets().handle, linker.library_name().is_some_and(|it| it.1 == "linkToStatic"));
        let member = match intrinsic {
            Intrinsic::LinkByReceiver => return Ok(None),
            Intrinsic::LinkDirectly => source,
            Intrinsic::InvokeBasic => {
                let form = self.load_raw(Kind::Reference, &[source], form);
                self.load_raw(Kind::Reference, &[form], entry)
            }
        };
        for object in [member].into_iter().chain(passed.first().copied().filter(|_| !is_static)) {
            let is_null = self.folder.is_zero(object);
            self.guard(is_null, false, Reason::Unhandled);
        }
        let address = self.load_raw(Kind::Int, &[member], target);
        let address = self.folder.widen(address);
        self.call_address(address, passed, linker).map(Some)
    }
}
