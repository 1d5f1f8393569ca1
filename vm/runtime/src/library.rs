//! What the runtime asks of the JDK's class library.

use std::borrow::Cow;
use std::sync::Arc;

use crate::native::{Leaf, Native};
use crate::{Class, Method, Name, Obj, Result, Thread};

pub trait Library: Send + Sync {
    /// The class file of a bootstrap class. This must not touch the heap.
    fn find_boot_class(&self, name: &Name) -> Option<BootClass>;

    /// Names and descriptors of fields, hidden from reflection, to add to a bootstrap class.
    fn injected_fields(&self, class: &Name) -> &'static [(&'static str, &'static str)];

    /// The private static reference fields of a bootstrap class that each tenant has its own value of.
    fn per_tenant_statics(&self, class: &Name) -> &'static [&'static str];

    /// The implementation of a native method, asked for at its first call.
    fn bind_native(&self, thread: &Thread, method: &'static Method) -> Result<Native>;

    /// A faster equivalent of a bootstrap class's method, native or not. This must not touch the heap.
    fn leaf(&self, method: &'static Method) -> Option<Leaf>;

    fn method_type(&self, thread: &Thread, returns: &'static Class, parameters: &[&'static Class]) -> Result<Obj>;

    /// The value of a `CONSTANT_MethodHandle`; `member_type` is a `MethodType`, or a `Class` for a field.
    fn method_handle(
        &self,
        thread: &Thread,
        caller: &'static Class,
        kind: u8,
        owner: &'static Class,
        name: &Name,
        member_type: Obj,
    ) -> Result<Obj>;

    /// Runs the bootstrap method of an `invokedynamic`. The static `arguments` are a boxed `Object[]`.
    fn link_call_site(
        &self,
        thread: &Thread,
        caller: &'static Class,
        bootstrap: Obj,
        name: &Name,
        method_type: Obj,
        arguments: Obj,
    ) -> Result<Linkage>;

    /// Runs the bootstrap method of a `CONSTANT_Dynamic`, and gives its boxed value.
    fn link_constant(
        &self,
        thread: &Thread,
        caller: &'static Class,
        bootstrap: Obj,
        name: &Name,
        constant_type: &'static Class,
        arguments: Obj,
    ) -> Result<Option<Obj>>;

    /// Links a call of a signature-polymorphic method of `MethodHandle` or `VarHandle`.
    fn link_polymorphic(
        &self,
        thread: &Thread,
        caller: &'static Class,
        owner: &'static Class,
        name: &Name,
        method_type: Obj,
    ) -> Result<Linkage>;
}

pub struct BootClass {
    pub bytes: Cow<'static, [u8]>,
    pub source: Arc<str>,
    /// Part of the JDK, so that it needs no verification.
    pub trusted: bool,
}

/// What a dynamic call site calls: the static method of a `MemberName`, with `appendix` as its last argument.
pub struct Linkage {
    pub member: Obj,
    pub appendix: Option<Obj>,
}
