//! Methods, as the compiler sees them.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;

use serval_classfile::{Code, Kind, descriptor};
use serval_runtime::Class;
use serval_runtime::class::{Dispatch, Implementation, Intrinsic, Trait};
use serval_runtime::compiled::Reason;

use super::{Topic, World};
use crate::ir::{ClassId, MethodId, Stamp, Type, Writes};

/// A method of a linked class that the compilation holds.
#[derive(Clone, Copy)]
pub struct Method {
    pub id: MethodId,
    pub(super) inner: &'static serval_runtime::Method,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Inlining {
    Forced,
    Allowed,
    Never,
}

impl Method {
    pub(super) fn of(inner: &'static serval_runtime::Method) -> Method {
        Method { id: MethodId(inner.address()), inner }
    }

    /// The body that a call of it runs.
    pub fn current(self) -> Method {
        Method::of(self.inner.current())
    }

    /// Whether it may get another body while code that has inlined it is running.
    pub fn is_swappable(self) -> bool {
        self.inner.class.is_swappable()
    }

    pub fn holder(self) -> ClassId {
        ClassId(self.inner.class.address())
    }

    pub fn code(self) -> &'static Code {
        self.inner.code.as_ref().expect("only methods with bytecode are translated")
    }

    /// The receiver first.
    pub fn parameters(self) -> &'static [Kind] {
        self.inner.body().parameters
    }

    pub fn returns(self) -> Kind {
        self.inner.returns
    }

    pub fn is_static(self) -> bool {
        self.inner.is_static()
    }

    pub fn is_synchronized(self) -> bool {
        self.inner.is_synchronized()
    }

    pub fn is_constructor(self) -> bool {
        self.inner.is_constructor()
    }

    /// Whether nothing can override it.
    pub fn is_final(self) -> bool {
        self.inner.dispatch() == Dispatch::Direct
    }

    /// Its place in a vtable, unless an interface declares it.
    pub fn table_offset(self) -> Option<usize> {
        if let Dispatch::Virtual(index) = self.inner.dispatch() {
            Some(index as usize * size_of::<u32>())
        } else {
            None
        }
    }

    /// Where a search of an interface table starts.
    pub fn key(self) -> u32 {
        self.inner.key
    }

    /// The names of its class and of itself, if it is part of the JDK's core.
    pub fn library_name(self) -> Option<(&'static str, &'static str)> {
        let text = |name: &'static [u8]| str::from_utf8(name).ok().filter(|_| self.inner.class.loader.is_bootstrap());
        text(&self.inner.class.name).zip(text(&self.inner.name))
    }

    pub fn intrinsic(self) -> Option<Intrinsic> {
        if let Implementation::Intrinsic(intrinsic) = self.inner.body().implementation { Some(intrinsic) } else { None }
    }

    /// The address of a routine that stands in for it.
    pub fn leaf(self) -> Option<usize> {
        self.inner.body().leaf.map(|leaf| leaf as usize)
    }

    /// What `Reflection.getCallerClass` gives in this method when `caller` calls it, unless that takes a look further.
    pub fn caller_class(self, caller: Method) -> Option<ClassId> {
        let is_machinery = ["java/lang/reflect/", "java/lang/invoke/", "jdk/internal/reflect/"]
            .iter()
            .any(|package| caller.inner.class.name.starts_with(package.as_bytes()));
        (self.inner.has_trait(Trait::CallerSensitive) && !is_machinery).then(|| caller.holder())
    }

    /// What its leaf may change.
    pub fn leaf_writes(self) -> Writes {
        let Some((class, name)) = self.library_name() else { return Writes::Anything };
        let on_arrays = ["java/lang/String", "java/util/Arrays", "jdk/internal/util/ArraysSupport"];
        let reads = ["equals", "compareTo", "hashCode", "indexOf", "lastIndexOf", "hasNegatives", "vectorizedMismatch"];
        match on_arrays.iter().any(|start| class.starts_with(start)) {
            true if reads.iter().any(|start| name.starts_with(start)) => Writes::Nothing,
            true => Writes::Elements,
            false if matches!(class, "java/lang/Math" | "java/lang/StrictMath") => Writes::Nothing,
            false => Writes::Anything,
        }
    }

    pub fn inlining(self) -> Inlining {
        let method = self.inner;
        let has_run = || method.body().invocations.load(SeqCst) > 0;
        if method.code.is_none()
            || method.must_be_interpreted()
            || method.has_trait(Trait::DontInline)
            || method.history().is_refused()
            || !has_run()
        {
            Inlining::Never
        } else if method.has_trait(Trait::ForceInline) || method.has_trait(Trait::LambdaForm) {
            Inlining::Forced
        } else {
            Inlining::Allowed
        }
    }

    /// How much of what made it hot was calls, and not its loops.
    pub fn share_of_calls(self) -> f32 {
        let calls = self.inner.body().invocations.load(SeqCst).max(1) as f32;
        calls / calls.max(serval_runtime::compiled::heat(self.inner) as f32)
    }

    /// The bytecode that went into its own compiled code.
    pub fn compiled_size(self) -> usize {
        self.inner.history().source_bytes()
    }

    pub fn refuse(self) {
        self.inner.history().refuse();
    }
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.inner.class, self.inner.name)
    }
}

impl World<'_> {
    /// `None` for a method whose bytecode is not all that it does.
    pub fn root_method(&self) -> Option<Method> {
        (self.root.code.is_some() && !self.root.must_be_interpreted()).then(|| Method::of(self.root))
    }

    pub fn method(&self, id: MethodId) -> Method {
        // SAFETY: an id comes from a method whose class is held.
        Method::of(unsafe { serval_runtime::Method::at(id.0) })
    }

    /// Holds a method that `keeper` keeps loaded. `None` if its class has not been linked.
    pub(super) fn linked(&self, method: &'static serval_runtime::Method, keeper: &Class) -> Option<Method> {
        self.meet_through(method.class, keeper);
        method.class.is_linked().then(|| self.inside(|| method.body())).map(|_| Method::of(method))
    }

    pub fn is_foreign_method(&self, method: Method) -> bool {
        self.is_foreign(method.holder())
    }

    /// What a virtual call of `declared` runs on an instance of exactly this class, unless that throws.
    pub fn select(&self, class: ClassId, declared: Method) -> Option<Method> {
        self.ask(Topic::Select, &[class.into(), declared.into()], || {
            let class =
                Some(self.class(class)).filter(|it| it.is_linked() && it.is_subtype_of(declared.inner.class))?;
            self.linked(self.inside(|| class.selection(declared.inner))?, class)
        })
    }

    /// Says whether the method has no override, and if so has the code invalidated when it gets one.
    pub fn assume_not_overridden(&self, method: Method) -> bool {
        let inner = method.inner;
        let holds = self.confirm(Topic::NotOverridden, method.into(), || {
            method.table_offset().is_some() && !inner.is_abstract() && !inner.is_overridden.load(SeqCst)
        });
        let mut assumed = self.not_overridden.borrow_mut();
        if holds && !assumed.contains(&inner) {
            assumed.push(inner);
        }
        holds
    }

    pub fn may_speculate(&self, method: MethodId, bci: u16, reason: Reason) -> bool {
        self.method(method).inner.history().may_speculate(bci, reason)
    }

    pub fn parameter_stamps(&self, method: Method) -> Vec<Stamp> {
        let receiver = (!method.is_static()).then(|| Stamp::instance(method.holder(), self).not_null());
        // The verifier takes any int for a smaller integer.
        let stamp = |parameter| match Kind::of(parameter) {
            Kind::Reference => self.declared_stamp(method.inner.class, parameter),
            kind => Stamp::any(Type::of(kind)),
        };
        receiver.into_iter().chain(descriptor::parameters(&method.inner.descriptor).map(stamp)).collect()
    }

    pub fn return_stamp(&self, method: Method) -> Stamp {
        self.declared_stamp(method.inner.class, descriptor::return_type(&method.inner.descriptor))
    }
}
