//! What the VM adds to the JDK's method handles.
//!
//! The JDK turns every handle into bytecode (a `LambdaForm`). That bytecode needs just two things: `invokeBasic`, which
//! calls a handle's form, and the `linkTo` methods, which call the method that their last argument, a `MemberName`, names.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_classfile::{MethodInfo, descriptor};

use crate::object::raw;
use crate::{Class, Kind, KnownField, Linkage, Method, Name, Obj, Ref, Result, Root, Stored, Thread, exception, flags};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Intrinsic {
    InvokeBasic,
    /// `linkToStatic` and `linkToSpecial`: calls the member's method itself.
    LinkDirectly,
    /// `linkToVirtual` and `linkToInterface`: calls the receiver's override of it.
    LinkByReceiver,
}

/// A dynamic call site: a call of `target`, with the object in `appendix` added as the last argument.
#[derive(Clone, Copy)]
pub struct Linked {
    pub target: &'static Method,
    pub appendix: Option<Root>,
}

static TARGET: KnownField<i32> = KnownField::new("java/lang/invoke/MemberName", "vmTarget");
static FORM: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/MethodHandle", "form");
static ENTRY: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/LambdaForm", "vmentry");

/// Makes a `MemberName` name a method. Its `clazz` field must keep the method's class loaded.
pub fn set_member_target(member: &Obj, method: &'static Method) {
    TARGET.set(member, method.address() as i32);
}

/// The method that a `MemberName` names, if it has been resolved to one.
///
/// # Safety
/// `member` must be null or a live `MemberName`.
#[inline]
pub unsafe fn member_target(member: Ref) -> Option<&'static Method> {
    // SAFETY: by the caller, and by `set_member_target`.
    unsafe {
        let address = (!member.is_null()).then(|| i32::load(member.address() + TARGET.offset()))?;
        (address != 0).then(|| Method::at(address as u32))
    }
}

/// The offsets that lead from a handle to its form, to that form's entry, and to the entry's method.
pub fn handle_offsets() -> [usize; 3] {
    [FORM.offset(), ENTRY.offset(), TARGET.offset()]
}

/// The method that `invokeBasic` runs for a handle.
///
/// # Safety
/// `handle` must be a live `MethodHandle`.
#[inline]
pub unsafe fn handle_target(handle: Ref) -> Option<&'static Method> {
    // SAFETY: by the caller; a handle always has a form.
    unsafe {
        let form = raw::load_reference(handle.address() + FORM.offset());
        member_target(raw::load_reference(form.address() + ENTRY.offset()))
    }
}

impl Class {
    /// The signature-polymorphic method with this name, if the class declares one (JVMS 2.9.3).
    pub fn polymorphic_method(&self, name: &[u8]) -> Option<&'static Method> {
        if self.name != "java/lang/invoke/MethodHandle" && self.name != "java/lang/invoke/VarHandle" {
            return None;
        }
        let is_polymorphic = |method: &&Method| {
            method.is_native()
                && method.has_flag(flags::VARARGS)
                && method.descriptor.starts_with(b"([Ljava/lang/Object;)")
        };
        self.methods().iter().filter(is_polymorphic).find(|method| method.name[..] == *name)
    }
}

impl Method {
    /// For `invokeBasic` or a `linkTo` method, its instance for a call with this descriptor; `None` for any other.
    pub fn intrinsic_instance(&'static self, call_descriptor: &[u8]) -> Option<&'static Method> {
        type Instances = FxHashMap<(u32, Vec<u8>), &'static Method>;
        static INSTANCES: LazyLock<Mutex<Instances>> = LazyLock::new(Mutex::default);
        let intrinsic = match &self.name[..] {
            b"invokeBasic" => Intrinsic::InvokeBasic,
            b"linkToStatic" | b"linkToSpecial" => Intrinsic::LinkDirectly,
            b"linkToVirtual" | b"linkToInterface" => Intrinsic::LinkByReceiver,
            _ => return None,
        };
        let erase = |type_descriptor: &[u8]| match Kind::of(type_descriptor) {
            Kind::Reference => b"Ljava/lang/Object;".to_vec(),
            kind => vec![kind.widened().letter()],
        };
        let parameters: Vec<u8> = descriptor::parameters(call_descriptor).flat_map(erase).collect();
        let erased = [b"(", &parameters[..], b")", &erase(descriptor::return_type(call_descriptor))].concat();
        let mut instances = INSTANCES.lock();
        Some(instances.entry((self.address(), erased)).or_insert_with_key(|(_, erased)| {
            let mut info = MethodInfo::clone(self);
            info.descriptor = Name::from(&erased[..]);
            info.flags = (info.flags & !flags::VARARGS) | flags::SYNTHETIC | flags::FINAL;
            let storage = self.class.storage;
            let instance = &storage.place_all(std::iter::once(Method::new(self.class, storage.own(info))))[0];
            instance.make_body(Some(intrinsic));
            instance
        }))
    }
}

impl Linked {
    /// Keeps what the JDK linked a site in `class` to, for as long as that class is loaded.
    pub(super) fn keep(thread: &Thread, class: &Class, linkage: &Linkage) -> Result<&'static Linked> {
        // SAFETY: the library gives a `MemberName`.
        let target = unsafe { member_target(linkage.member.raw()) }
            .ok_or_else(|| thread.throw(exception::INTERNAL, "a call site was linked to an unresolved member"))?;
        target.class.initialize(thread)?;
        class.storage.new_root(Some(&target.class.mirror()));
        let appendix = linkage.appendix.as_ref().map(|appendix| class.storage.new_root(Some(appendix)));
        Ok(class.storage.place(Linked { target, appendix }))
    }
}
