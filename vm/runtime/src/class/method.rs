//! A method of a loaded class, and what it needs in order to run.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, Ordering};

use serval_classfile::{MethodInfo, annotation_types, descriptor};
use smallvec::SmallVec;

use super::{Dispatch, Intrinsic};
use crate::interpreter::Quickened;
use crate::native::{Leaf, Native};
use crate::{Class, Kind, Result, Thread, compiled, flags, vm};

/// Its name, descriptor, flags and code are those of the [`MethodInfo`] that it derefs to.
#[repr(C)]
pub struct Method {
    /// What a compiled caller calls: compiled code, or the stub that enters the interpreter.
    pub entry: AtomicUsize,
    pub class: &'static Class,
    pub(super) info: &'static MethodInfo,
    /// The address of its [`Body`] in the arena, or zero.
    body: AtomicU32,
    /// A hash of the name and descriptor.
    pub key: u32,
    pub(super) vtable_index: AtomicU32,
    /// Set when a class that overrides it is linked, and so before that class has instances.
    pub is_overridden: AtomicBool,
    pub returns: Kind,
    traits: AtomicU8,
    /// Whether a [swap](super::swap) made it.
    pub(super) is_revised: bool,
}

/// Made when a method is first called.
pub struct Body {
    pub implementation: Implementation,
    /// The kinds of the arguments, the receiver first.
    pub parameters: &'static [Kind],
    pub argument_slots: usize,
    pub leaf: Option<Leaf>,
    /// Racing threads may lose counts.
    pub invocations: AtomicU32,
    pub back_edges: AtomicU32,
    /// Few methods ever interest the compiler.
    compiled: AtomicPtr<compiled::MethodState>,
}

pub enum Implementation {
    Bytecode(Quickened),
    Native(AtomicPtr<Native>),
    Intrinsic(Intrinsic),
    Abstract,
}

/// What the JDK's own annotations tell the VM about a method.
#[derive(Clone, Copy)]
pub enum Trait {
    CallerSensitive,
    Hidden,
    ForceInline,
    DontInline,
    LambdaForm,
    IntrinsicCandidate,
}

const TRAIT_ANNOTATIONS: [&str; 6] = [
    "Ljdk/internal/reflect/CallerSensitive;",
    "Ljdk/internal/vm/annotation/Hidden;",
    "Ljdk/internal/vm/annotation/ForceInline;",
    "Ljdk/internal/vm/annotation/DontInline;",
    "Ljava/lang/invoke/LambdaForm$Compiled;",
    "Ljdk/internal/vm/annotation/IntrinsicCandidate;",
];
const TRAITS_READ: u8 = 0x80;
pub(super) const NO_VTABLE_INDEX: u32 = u32::MAX;

pub(super) fn key_of(name: &[u8], descriptor: &[u8]) -> u32 {
    use std::hash::BuildHasher;
    rustc_hash::FxBuildHasher.hash_one((name, descriptor)) as u32
}

impl Method {
    pub(super) fn new(class: &'static Class, info: &'static MethodInfo) -> Self {
        Self {
            entry: AtomicUsize::new(compiled::interpreter_entry()),
            class,
            info,
            body: AtomicU32::new(0),
            key: key_of(&info.name, &info.descriptor),
            vtable_index: AtomicU32::new(NO_VTABLE_INDEX),
            is_overridden: AtomicBool::new(false),
            returns: Kind::of(descriptor::return_type(&info.descriptor)),
            traits: AtomicU8::new(0),
            is_revised: false,
        }
    }

    /// # Safety
    /// `address` must come from [`Method::address`] of a method whose class is still loaded.
    #[inline(always)]
    pub unsafe fn at(address: u32) -> &'static Method {
        // SAFETY: by the caller.
        unsafe { &*(address as usize as *const Method) }
    }

    #[inline(always)]
    pub fn address(&self) -> u32 {
        std::ptr::from_ref(self) as usize as u32
    }

    #[inline]
    pub fn has_flag(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub fn is_native(&self) -> bool {
        self.has_flag(flags::NATIVE)
    }

    pub fn is_abstract(&self) -> bool {
        self.has_flag(flags::ABSTRACT)
    }

    pub fn is_private(&self) -> bool {
        self.has_flag(flags::PRIVATE)
    }

    /// The flag means nothing on a class initializer.
    pub fn is_synchronized(&self) -> bool {
        self.has_flag(flags::SYNCHRONIZED) && self.name != "<clinit>"
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    /// Whether stack traces leave it out.
    pub fn is_hidden(&self) -> bool {
        self.class.is_hidden || self.has_trait(Trait::Hidden)
    }

    /// Whether [`Thread::local_of`] reads its frames.
    pub fn shows_its_locals(&self) -> bool {
        match (&self.name[..], &self.class.name[..]) {
            (b"executePrivileged", b"java/security/AccessController") => true,
            // The arguments of these tell what a tenant has been refused.
            (b"checkList", b"sun/nio/ch/FileLockTable") | (b"addMBean", b"com/sun/jmx/mbeanserver/Repository") => true,
            (b"loadLibrary", b"jdk/internal/loader/NativeLibraries") => {
                self.descriptor.starts_with(b"(Ljava/lang/Class;Ljava/lang/String;Z)")
            }
            _ => false,
        }
    }

    /// Whether it must be neither compiled nor inlined.
    pub fn must_be_interpreted(&self) -> bool {
        self.shows_its_locals() || self.uses_per_tenant_static()
    }

    pub fn has_trait(&self, wanted: Trait) -> bool {
        let mut traits = self.traits.load(Ordering::Relaxed);
        if traits == 0 {
            traits = TRAITS_READ;
            if let Some(annotations) =
                self.class.loader.is_privileged.then(|| self.attributes().annotations()).flatten()
            {
                for annotation in annotation_types(&self.class.class_file().pool, annotations) {
                    traits |= TRAIT_ANNOTATIONS.iter().position(|name| annotation == *name).map_or(0, |bit| 1 << bit);
                }
            }
            self.traits.store(traits, Ordering::Relaxed);
        }
        traits & 1 << wanted as u8 != 0
    }

    /// Its place in [`Class::methods`]. The lambda bodies that swaps have added follow those; a method's new body has none.
    pub fn index(&self) -> usize {
        if self.is_revised
            && let Some(place) = self.class.added_methods().iter().position(|added| *added == self)
        {
            return self.class.methods().len() + place;
        }
        (self.address() as usize).wrapping_sub(self.class.methods().as_ptr() as usize) / size_of::<Method>()
    }

    /// How a virtual call of it finds its target. Its class must be linked.
    #[inline]
    pub fn dispatch(&self) -> Dispatch {
        match self.vtable_index.load(Ordering::Relaxed) {
            NO_VTABLE_INDEX if self.class.is_interface() && !self.has_flag(flags::PRIVATE | flags::STATIC) => {
                Dispatch::Interface
            }
            NO_VTABLE_INDEX => Dispatch::Direct,
            _ if self.has_flag(flags::FINAL) || self.class.is_final() => Dispatch::Direct,
            index => Dispatch::Virtual(index),
        }
    }

    /// Its class must be linked. This reaches no safepoint.
    #[inline(always)]
    pub fn body(&'static self) -> &'static Body {
        self.existing_body().unwrap_or_else(|| self.make_body(None))
    }

    /// The body, if it has been called or asked for.
    #[inline(always)]
    pub fn existing_body(&self) -> Option<&Body> {
        // SAFETY: a body is set once, and freed with the method.
        unsafe { (self.body.load(Ordering::Acquire) as usize as *const Body).as_ref() }
    }

    #[cold]
    pub(super) fn make_body(&'static self, intrinsic: Option<Intrinsic>) -> &'static Body {
        let receiver = (!self.is_static()).then_some(Kind::Reference);
        let parameters: SmallVec<[Kind; 16]> =
            receiver.into_iter().chain(descriptor::parameters(&self.descriptor).map(Kind::of)).collect();
        let parameters = self.class.storage.place_all(parameters.into_iter());
        let body = self.class.storage.place(Body {
            implementation: match (intrinsic, &self.code) {
                (Some(intrinsic), _) => Implementation::Intrinsic(intrinsic),
                (_, Some(code)) => Implementation::Bytecode(Quickened::new(self, code)),
                _ if self.is_native() => Implementation::Native(AtomicPtr::default()),
                _ => Implementation::Abstract,
            },
            argument_slots: parameters.iter().map(|kind| kind.slots()).sum(),
            parameters,
            leaf: self.class.loader.is_bootstrap().then(|| vm().library.leaf(self)).flatten(),
            invocations: AtomicU32::new(0),
            back_edges: AtomicU32::new(0),
            compiled: AtomicPtr::default(),
        });
        // Of racing threads, the first decides.
        let _ = self.body.compare_exchange(
            0,
            std::ptr::from_ref(body) as usize as u32,
            Ordering::AcqRel,
            Ordering::Acquire,
        );
        self.body()
    }

    /// What the compiler remembers of it. Its class must be linked.
    pub fn history(&'static self) -> &'static compiled::MethodState {
        let state = &self.body().compiled;
        if state.load(Ordering::Acquire).is_null() {
            let made = std::ptr::from_ref(self.class.storage.own(compiled::MethodState::default())).cast_mut();
            let _ = state.compare_exchange(std::ptr::null_mut(), made, Ordering::AcqRel, Ordering::Acquire);
        }
        // SAFETY: it has just been set, and the storage keeps it.
        unsafe { &*state.load(Ordering::Acquire) }
    }

    /// The implementation of a native method, bound at the first call.
    #[inline]
    pub fn native(&'static self, thread: &Thread) -> Result<&'static Native> {
        let Implementation::Native(bound) = &self.body().implementation else { panic!("{self} is not native") };
        loop {
            // SAFETY: the storage keeps every implementation that was ever bound.
            if let Some(native) = unsafe { bound.load(Ordering::Acquire).as_ref() } {
                return Ok(native);
            }
            self.bind_native(Some(vm().library.bind_native(thread, self)?));
        }
    }

    /// Replaces the implementation of a native method; after `None`, the next call looks it up again.
    pub fn bind_native(&'static self, native: Option<Native>) {
        if let Implementation::Native(bound) = &self.body().implementation {
            let kept = native.map(|native| std::ptr::from_ref(self.class.storage.own(native)).cast_mut());
            bound.store(kept.unwrap_or_default(), Ordering::Release);
        }
    }
}

impl std::ops::Deref for Method {
    type Target = MethodInfo;

    #[inline]
    fn deref(&self) -> &MethodInfo {
        self.info
    }
}

impl PartialEq for Method {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Method {}

/// As in Java source: `int java.lang.String.indexOf(int, int)`.
impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&super::describe::method(Some(self.class), &self.name, &self.descriptor))
    }
}
