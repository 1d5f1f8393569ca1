//! The memory accesses of `jdk.internal.misc.Unsafe`.

use serval_classfile::Kind;

use super::Builder;
use crate::ir::{Access, Atomic, Condition, Location, Op, Type, Value};

#[derive(Clone, Copy)]
pub enum UnsafeAccess {
    Get(Kind, Order),
    Put(Kind, Order),
    Atomic(Atomic, Kind),
    CompareAndSet(Kind),
    Fence(bool),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Plain,
    /// Acquire, release or opaque, which x86 gives for nothing.
    Ordered,
    Volatile,
}

const KINDS: [(&str, Kind); 9] = [
    ("Reference", Kind::Reference),
    ("Boolean", Kind::Boolean),
    ("Byte", Kind::Byte),
    ("Char", Kind::Char),
    ("Short", Kind::Short),
    ("Int", Kind::Int),
    ("Long", Kind::Long),
    ("Float", Kind::Float),
    ("Double", Kind::Double),
];

impl UnsafeAccess {
    /// Reads a method's name as a verb, a kind and an order. `parameters` includes the receiver.
    pub fn find(name: &str, parameters: &[Kind]) -> Option<UnsafeAccess> {
        if matches!(name, "loadFence" | "storeFence" | "fullFence") {
            return Some(UnsafeAccess::Fence(name == "fullFence"));
        }
        let (verb, kind, suffix) =
            KINDS.iter().find_map(|&(word, kind)| name.split_once(word).map(|(verb, suffix)| (verb, kind, suffix)))?;
        let order = match suffix {
            "" | "Plain" | "Unaligned" => Order::Plain,
            "Acquire" | "Release" | "Opaque" => Order::Ordered,
            "Volatile" => Order::Volatile,
            _ => return None,
        };
        let operands = parameters.get(1..)?.strip_prefix(&[Kind::Reference, Kind::Long])?.len();
        let is_word = matches!(kind, Kind::Int | Kind::Long | Kind::Reference);
        Some(match (verb, operands) {
            ("get", 0) => UnsafeAccess::Get(kind, order),
            ("put", 1) => UnsafeAccess::Put(kind, order),
            ("compareAndSet" | "weakCompareAndSet", 2) if is_word => UnsafeAccess::CompareAndSet(kind),
            ("compareAndExchange", 2) if is_word => UnsafeAccess::Atomic(Atomic::CompareExchange, kind),
            ("getAndSet", 1) if is_word => UnsafeAccess::Atomic(Atomic::Exchange, kind),
            ("getAndAdd", 1) if is_word => UnsafeAccess::Atomic(Atomic::Add, kind),
            _ => return None,
        })
    }
}

impl Builder<'_> {
    /// `arguments` are an object or null, an offset, and the operands.
    pub(super) fn unsafe_access(&mut self, access: UnsafeAccess, arguments: &[Value]) -> Value {
        let fence = |this: &mut Self, is_full| this.folder.op(Op::Fence(is_full), Type::Void, &[]);
        match access {
            UnsafeAccess::Fence(is_full) => fence(self, is_full),
            UnsafeAccess::Get(kind, order) => {
                let (access, address) = self.raw_address(kind, arguments);
                let mut value = self.folder.op(Op::Load(access), Type::of(kind), address);
                if kind == Kind::Boolean {
                    let is_false = self.folder.is_zero(value);
                    value = self.folder.is_zero(is_false);
                }
                if order != Order::Plain {
                    fence(self, false);
                }
                value
            }
            UnsafeAccess::Put(kind, order) => {
                let ((access, address), value) = (self.raw_address(kind, arguments), self.narrow(kind, arguments[2]));
                self.store(access, address, value);
                if order == Order::Volatile { fence(self, true) } else { value }
            }
            UnsafeAccess::Atomic(op, kind) => self.effect(Op::Atomic(op, kind), Type::of(kind), arguments),
            UnsafeAccess::CompareAndSet(kind) => {
                let old = self.effect(Op::Atomic(Atomic::CompareExchange, kind), Type::of(kind), arguments);
                self.folder.compare(Condition::Equal, old, arguments[2])
            }
        }
    }

    fn raw_address<'a>(&self, kind: Kind, arguments: &'a [Value]) -> (Access, &'a [Value]) {
        let base = self.stamp(arguments[0]);
        let elements = base.class.and_then(|class| self.world.element_kind(class));
        let is_bytes =
            kind != Kind::Reference && (base.constant().is_some() || elements.is_some_and(|it| it != Kind::Reference));
        let location = if is_bytes { Location::Bytes } else { Location::Any };
        match self.folder.graph.bits(arguments[1]).and_then(|offset| u16::try_from(offset).ok()) {
            Some(offset) => (Access::new(location, kind, offset.into()), &arguments[..1]),
            None => (Access::new(location, kind, 0), &arguments[..2]),
        }
    }
}
