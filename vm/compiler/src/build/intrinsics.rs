//! Methods of the class library that become nodes instead of calls.

use serval_classfile::Kind;
use serval_heap::{HASH_SHIFT, MARK_OFFSET};
use serval_runtime::compiled::{Helper, Reason, layout, leaves};
use serval_runtime::object::hash;

use super::Builder;
use super::calls::Returns;
use super::flow::Edge;
use super::unsafe_access::UnsafeAccess;
use crate::Refusal;
use crate::ir::{
    Access, Binary, Callee, ClassId, Condition, IfNull, Location, Node, Op, Stamp, Type, Unary, Value, Writes,
};
use crate::world::Method;

#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// The operation, on the arguments.
    Pure(Op),
    RotateRight,
    Unsafe(UnsafeAccess),
    AllocateInstance,
    GetClass,
    IdentityHash,
    CurrentThread,
    ArrayCopy,
    Clone,
    NewArray,
    ArrayLength,
    IsInstance,
    IsAssignable,
    Cast,
    ClassQuery(&'static str),
    Construct,
    RefersTo,
    KeepAlive,
    CheckIndex,
    GetChar,
    PutChar,
    Box,
    ProfiledBoolean,
    CallerClass,
    IsConstant,
}

pub fn find(method: Method) -> Option<Intrinsic> {
    use Intrinsic::*;
    let (class, name) = method.library_name()?;
    let (unary, binary) = (|op| Pure(Op::Unary(op)), |op| Pure(Op::Binary(op)));
    let rounds = || is_x86_feature_detected!("sse4.1");
    Some(match (class, name) {
        ("jdk/internal/misc/Unsafe", "allocateInstance") => AllocateInstance,
        ("jdk/internal/misc/Unsafe", _) => Unsafe(UnsafeAccess::find(name, method.parameters())?),
        ("java/lang/Object", "getClass") => GetClass,
        ("java/lang/Object", "hashCode") | ("java/lang/System", "identityHashCode") => IdentityHash,
        ("java/lang/Object", "clone") => Clone,
        ("java/lang/System", "arraycopy") => ArrayCopy,
        ("java/lang/Thread", "currentThread") => CurrentThread,
        ("java/lang/Class", "isInstance") => IsInstance,
        ("java/lang/Class", "isAssignableFrom") => IsAssignable,
        ("java/lang/Class", "cast") => Cast,
        ("java/lang/Class", "isArray" | "isPrimitive" | "isInterface") => ClassQuery(name),
        ("java/lang/Object", "<init>") => Construct,
        ("java/lang/reflect/Array", "newArray") => NewArray,
        ("java/lang/reflect/Array", "getLength") => ArrayLength,
        ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "refersTo0") => RefersTo,
        ("java/lang/ref/Reference", "reachabilityFence") => KeepAlive,
        ("jdk/internal/util/Preconditions", "checkIndex") => CheckIndex,
        ("java/lang/StringUTF16", "getChar") => GetChar,
        ("java/lang/StringUTF16", "putChar") => PutChar,
        ("java/lang/invoke/MethodHandleImpl", "profileBoolean") => ProfiledBoolean,
        ("jdk/internal/reflect/Reflection", "getCallerClass") => CallerClass,
        ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => IsConstant,
        ("java/lang/Float", "floatToRawIntBits" | "intBitsToFloat")
        | ("java/lang/Double", "doubleToRawLongBits" | "longBitsToDouble") => unary(Unary::Reinterpret),
        ("java/lang/Integer" | "java/lang/Long" | "java/lang/Character" | "java/lang/Short", "valueOf") => {
            Some(Box).filter(|_| method.parameters()[0] != Kind::Reference)?
        }
        ("java/lang/Integer" | "java/lang/Long", _) => match name {
            "numberOfLeadingZeros" => unary(Unary::LeadingZeros),
            "numberOfTrailingZeros" => unary(Unary::TrailingZeros),
            "bitCount" => unary(Unary::BitCount),
            "reverseBytes" => unary(Unary::ReverseBytes),
            "rotateLeft" => binary(Binary::RotateLeft),
            "rotateRight" => RotateRight,
            _ => return None,
        },
        ("java/lang/Math" | "java/lang/StrictMath", _) => match name {
            "sqrt" => unary(Unary::SquareRoot),
            "abs" => unary(Unary::Absolute),
            "floor" if rounds() => unary(Unary::Floor),
            "ceil" if rounds() => unary(Unary::Ceiling),
            "rint" if rounds() => unary(Unary::Nearest),
            "min" => binary(Binary::Minimum),
            "max" => binary(Binary::Maximum),
            "multiplyHigh" => binary(Binary::MultiplyHigh),
            "fma" if is_x86_feature_detected!("fma") => Pure(Op::MultiplyAdd),
            _ => return None,
        },
        _ => return None,
    })
}

/// A call that is being replaced. Cases that the intrinsic leaves to the method return on paths of their own.
struct Call<'a> {
    target: Method,
    arguments: &'a [Value],
    others: Vec<Edge>,
}

impl Builder<'_> {
    /// `None` if the call is to be treated like any other.
    pub(super) fn intrinsic(&mut self, target: Method, arguments: &[Value]) -> Result<Option<Vec<Edge>>, Refusal> {
        let Some(intrinsic) = find(target) else { return Ok(None) };
        let mut call = Call { target, arguments, others: vec![] };
        let ty = Type::of(target.returns());
        let class_at = |index: usize| self.world.class_of_mirror(self.folder.graph.object(*arguments.get(index)?)?);
        let (first_class, second_class) = (class_at(0), class_at(1));
        let result = match intrinsic {
            Intrinsic::Pure(op) => self.folder.op(op, ty, arguments),
            Intrinsic::RotateRight => {
                let distance = self.folder.unary(Unary::Negate, Type::Int, arguments[1]);
                self.folder.binary(Binary::RotateLeft, arguments[0], distance)
            }
            Intrinsic::Unsafe(access) => self.unsafe_access(access, &arguments[1..]),
            Intrinsic::AllocateInstance
                if let Some(class) = second_class.filter(|&it| self.world.is_plainly_made(it)) =>
            {
                self.allocate(Op::New(class), &[], Stamp::exactly(class))
            }
            Intrinsic::GetClass => self.get_class(arguments[0]),
            Intrinsic::IdentityHash => self.identity_hash(&mut call)?,
            Intrinsic::CurrentThread => {
                let thread = self.thread();
                let object = self.load_fixed(Kind::Reference, thread, layout::THREAD_OBJECT);
                self.folder.refine(object, self.world.return_stamp(target).not_null());
                object
            }
            Intrinsic::ArrayCopy => self.array_copy(&mut call)?,
            Intrinsic::Clone
                if let Some(class) =
                    self.stamp(arguments[0]).class.filter(|&it| self.world.element_kind(it).is_some()) =>
            {
                self.clone_array(class, arguments[0])
            }
            Intrinsic::Clone => self.clone_object(&mut call)?,
            Intrinsic::NewArray => self.reflected_array(&mut call, first_class)?,
            Intrinsic::ArrayLength
                if self.stamp(arguments[0]).class.is_some_and(|it| self.world.element_kind(it).is_some()) =>
            {
                self.require_object(&mut call, 0)?;
                self.length(arguments[0])
            }
            Intrinsic::IsInstance => return self.is_instance(first_class, arguments).map(Some),
            Intrinsic::IsAssignable => {
                self.require_object(&mut call, 1)?;
                let classes = [arguments[1], arguments[0]].map(|mirror| self.class_behind(mirror));
                self.folder.op(Op::IsSubtype, Type::Int, &classes)
            }
            Intrinsic::Cast if let Some(class) = first_class => {
                let fits = self.folder.op(Op::InstanceOf(class, IfNull::True), Type::Int, &arguments[1..]);
                self.insist(&mut call, fits, true)?;
                arguments[1]
            }
            Intrinsic::ClassQuery(query) => self.class_query(query, arguments[0]),
            Intrinsic::Construct => self.construct(&mut call)?,
            Intrinsic::RefersTo => {
                let referent = self.load_raw(Kind::Reference, &arguments[..1], self.world.offsets().referent);
                self.folder.compare(Condition::Equal, referent, arguments[1])
            }
            Intrinsic::KeepAlive => self.folder.op(Op::KeepAlive, Type::Void, arguments),
            Intrinsic::CheckIndex if self.may_speculate(Reason::Bounds) => {
                let is_negative = self.folder.compare_with(Condition::Less, arguments[1], 0);
                self.guard(is_negative, false, Reason::Bounds);
                let is_inside = self.folder.compare(Condition::Below, arguments[0], arguments[1]);
                self.guard(is_inside, true, Reason::Bounds);
                arguments[0]
            }
            Intrinsic::GetChar | Intrinsic::PutChar => self.string_char(arguments),
            Intrinsic::Box => return self.boxed(target, arguments),
            Intrinsic::ProfiledBoolean => self.profiled_boolean(arguments[0], arguments[1]),
            Intrinsic::CallerClass
                if let Some(caller) = self.callers.last().and_then(|it| self.here.method.caller_class(it.method)) =>
            {
                self.mirror(caller)
            }
            Intrinsic::IsConstant => self.folder.int(self.folder.graph.object(arguments[0]).is_some().into()),
            _ => return Ok(None),
        };
        call.others.extend(self.give(Some(result).filter(|_| ty != Type::Void)));
        Ok(Some(call.others))
    }

    fn insist(&mut self, call: &mut Call, condition: Value, expected: bool) -> Result<(), Refusal> {
        call.others.extend(self.require(condition, expected, call.target, call.arguments)?);
        Ok(())
    }

    fn require_object(&mut self, call: &mut Call, index: usize) -> Result<(), Refusal> {
        let is_null = self.folder.is_zero(call.arguments[index]);
        self.insist(call, is_null, false)
    }

    fn get_class(&mut self, object: Value) -> Value {
        let class = self.class_of(object);
        let mirror = match self.folder.class_constant(class) {
            Some(class) => self.mirror(class),
            None => self.load_fixed(Kind::Reference, class, layout::MIRROR),
        };
        self.folder.refine(mirror, Stamp::exactly(self.world.mirror_class()));
        self.folder.op(Op::KeepAlive, Type::Void, &[object]);
        mirror
    }

    /// The address of the class that a `java.lang.Class` stands for.
    fn class_behind(&mut self, mirror: Value) -> Value {
        let graph = &self.folder.graph;
        if graph[mirror].op == Op::Load(Access::new(Location::Fixed, Kind::Reference, layout::MIRROR))
            && graph[graph[mirror].inputs[0]].op == Op::ClassOf
        {
            return graph[mirror].inputs[0];
        }
        match graph.object(mirror).and_then(|object| self.world.class_of_mirror(object)) {
            Some(class) => self.class_address(class),
            None => self.load_address(mirror, self.world.offsets().class_in_mirror),
        }
    }

    fn class_query(&mut self, query: &str, mirror: Value) -> Value {
        let class = self.class_behind(mirror);
        let difference = match query {
            "isArray" => self.load_fixed(Kind::Long, class, layout::COMPONENT),
            "isPrimitive" => {
                let kind = self.load_fixed(Kind::Byte, class, layout::CLASS_KIND);
                self.folder.binary_with(Binary::Xor, kind, Kind::Reference as i64)
            }
            _ => {
                let flags = self.load_fixed(Kind::Char, class, layout::CLASS_FLAGS);
                self.folder.binary_with(Binary::And, flags, serval_classfile::flags::INTERFACE.into())
            }
        };
        let is_not = self.folder.is_zero(difference);
        self.folder.is_zero(is_not)
    }

    /// `Object`'s constructor does nothing, but to register an object that has a finalizer.
    fn construct(&mut self, call: &mut Call) -> Result<Value, Refusal> {
        let class = self.class_of(call.arguments[0]);
        let has_finalizer = self.load_fixed(Kind::Boolean, class, layout::HAS_FINALIZER);
        if self.folder.decide(has_finalizer).is_none() && self.may_speculate(Reason::Intrinsic) {
            self.guard(has_finalizer, false, Reason::Intrinsic);
        }
        let finalized = self.fork(has_finalizer, false, 0.9);
        self.aside(finalized, |this| {
            this.call(Node::new(Op::Call(Callee::Helper(Helper::RegisterFinalizer)), Type::Void, call.arguments))?;
            call.others.extend(this.give(None));
            Ok(())
        })?;
        Ok(class)
    }

    fn is_instance(&mut self, known: Option<ClassId>, arguments: &[Value]) -> Returns {
        if let Some(class) = known {
            let answer = self.folder.op(Op::InstanceOf(class, IfNull::False), Type::Int, &arguments[1..]);
            return Ok(self.give(Some(answer)));
        }
        let (is_null, no) = (self.folder.is_zero(arguments[1]), self.folder.int(0));
        let null = self.fork(is_null, false, 0.9);
        let classes = [self.class_of(arguments[1]), self.class_behind(arguments[0])];
        let answer = self.folder.op(Op::IsSubtype, Type::Int, &classes);
        let mut edges = self.give(Some(answer));
        self.aside(null, |this| {
            edges.extend(this.give(Some(no)));
            Ok(())
        })?;
        Ok(edges)
    }

    fn identity_hash(&mut self, call: &mut Call) -> Result<Value, Refusal> {
        self.require_object(call, 0)?;
        let mark = self.load_raw(Kind::Int, &call.arguments[..1], MARK_OFFSET);
        let stored = self.folder.binary_with(Binary::ShiftRightUnsigned, mark, HASH_SHIFT.into());
        let is_unset = self.folder.is_zero(stored);
        call.others.extend(self.otherwise_call(is_unset, false, call.target, call.arguments)?);
        Ok(self.folder.binary_with(Binary::Multiply, stored, hash::SPREAD.into()))
    }

    fn array_copy(&mut self, call: &mut Call) -> Result<Value, Refusal> {
        let &[source, from, target, to, count] = call.arguments else { return Err(Refusal::Malformed) };
        let [kind, other] =
            [source, target].map(|array| self.stamp(array).class.and_then(|it| self.world.element_kind(it)));
        let leaf = |address: *const ()| Op::Call(Callee::Leaf(address as usize, Writes::Elements));
        let Some(kind) =
            kind.filter(|&it| kind == other && it != Kind::Reference && self.may_speculate(Reason::Intrinsic))
        else {
            let is_done = self.folder.op(leaf(leaves::try_copy as *const ()), Type::Int, call.arguments);
            self.insist(call, is_done, true)?;
            self.side_effect();
            return Ok(is_done);
        };
        self.require_object(call, 0)?;
        self.require_object(call, 2)?;
        // No operand may be negative, nor the room that is left in either array. Only the sign bits count.
        let mut terms = vec![from, to, count];
        for (array, start) in [(source, from), (target, to)] {
            let length = self.length(array);
            let rest = self.folder.binary(Binary::Subtract, length, start);
            terms.extend([rest, self.folder.binary(Binary::Subtract, rest, count)]);
        }
        terms.retain(|&term| self.stamp(term).low < 0);
        if let Some(signs) = terms.into_iter().reduce(|all, term| self.folder.binary(Binary::Or, all, term)) {
            let is_outside = self.folder.compare_with(Condition::Less, signs, 0);
            self.insist(call, is_outside, false)?;
        }
        let copied = self.folder.op(leaf(leaves::copier(kind)), Type::Void, call.arguments);
        self.note_write(target);
        Ok(copied)
    }

    fn clone_array(&mut self, class: ClassId, array: Value) -> Value {
        let kind = self.world.element_kind(class).unwrap_or(Kind::Reference);
        let (actual, length, zero) = (self.class_of(array), self.length(array), self.folder.int(0));
        let copy = self.allocate(Op::NewArray(kind), &[actual, length], self.stamp(array));
        let leaf = Callee::Leaf(leaves::copier(kind) as usize, Writes::Elements);
        self.folder.op(Op::Call(leaf), Type::Void, &[array, zero, copy, zero, length]);
        copy
    }

    fn clone_object(&mut self, call: &mut Call) -> Result<Value, Refusal> {
        let (leaf, thread) = (Callee::Leaf(leaves::try_clone as *const () as usize, Writes::Nothing), self.thread());
        let address = self.folder.op(Op::Call(leaf), Type::Long, &[thread, call.arguments[0]]);
        let has_failed = self.folder.is_zero(address);
        call.others.extend(self.otherwise_call(has_failed, false, call.target, call.arguments)?);
        let copy = self.folder.unary(Unary::Reinterpret, Type::Ref, address);
        self.folder.refine(copy, self.stamp(call.arguments[0]));
        Ok(copy)
    }

    /// Handles share their forms, so each `guardWithTest` counts its own outcomes, false and true, in an array.
    fn profiled_boolean(&mut self, outcome: Value, counts: Value) -> Value {
        if let Some([no, yes]) = self.folder.graph.object(counts).and_then(|counts| self.world.pair_of_ints(counts))
            && (no == 0) != (yes == 0)
        {
            self.guard(outcome, no == 0, Reason::Unhandled);
        }
        outcome
    }

    fn reflected_array(&mut self, call: &mut Call, component: Option<ClassId>) -> Result<Value, Refusal> {
        let length = call.arguments[1];
        let is_negative = self.folder.compare_with(Condition::Less, length, 0);
        self.insist(call, is_negative, false)?;
        if let Some(class) = component.and_then(|component| self.world.array_of(component)) {
            return Ok(self.new_array(class, length));
        }
        self.require_object(call, 0)?;
        let component = self.class_behind(call.arguments[0]);
        let is_primitive = self.class_query("isPrimitive", call.arguments[0]);
        self.insist(call, is_primitive, false)?;
        let class = self.load_raw(Kind::Long, &[component], layout::ARRAY_CLASS);
        let is_missing = self.folder.is_zero(class);
        self.insist(call, is_missing, false)?;
        let stamp = Stamp::instance(self.world.object_array(), self.world).not_null();
        let array = self.allocate(Op::NewArray(Kind::Reference), &[class, length], stamp);
        self.folder.op(Op::KeepAlive, Type::Void, &call.arguments[..1]);
        Ok(array)
    }

    /// Reads or writes a character in a string's bytes. The callers have checked the index.
    fn string_char(&mut self, arguments: &[Value]) -> Value {
        let index = self.folder.widen(arguments[1]);
        let address = [arguments[0], self.folder.binary_with(Binary::ShiftLeft, index, 1)];
        let Some(&stored) = arguments.get(2) else {
            return self.load_raw(Kind::Char, &address, serval_heap::ARRAY_BASE);
        };
        self.store(Access::new(Location::Bytes, Kind::Char, serval_heap::ARRAY_BASE), &address, stored);
        stored
    }

    /// Inlines `valueOf`, and remembers what its result holds, cached or new. A box that is only unboxed then goes.
    fn boxed(&mut self, target: Method, arguments: &[Value]) -> Result<Option<Vec<Edge>>, Refusal> {
        let Ok(plan) = self.plan_inlining(target, arguments, 1.0) else { return Ok(None) };
        let edges = self.inline(target, plan, arguments)?;
        self.merge(edges)?;
        if !self.folder.stopped
            && let (Some(object), Some(field)) =
                (self.frame.slots[self.frame.top - 1], self.world.named_field(target.holder(), "value"))
        {
            self.folder.refine(object, Stamp::exactly(target.holder()));
            self.folder.assume_field(object, field, arguments[0]);
        }
        Ok(Some(Vec::from_iter(self.suspend())))
    }
}
