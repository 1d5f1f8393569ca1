//! `java.lang.Class` objects.
//!
//! A mirror sits in its class's arena and never moves, with the static fields after it. So compiled code names both by
//! constant addresses, and any reference to a mirror keeps its class loaded.

use std::sync::OnceLock;

use serval_classfile::ClassFile;

use super::layout::Layout;
use super::{Failure, Storage};
use crate::object::{raw, write_header};
use crate::{Class, KnownField, Obj, Ref, Stored, exception};

pub static PROTECTION_DOMAIN: KnownField<Option<Obj>> = KnownField::new("java/lang/Class", "protectionDomain");
pub static SIGNERS: KnownField<Option<Obj>> = KnownField::new("java/lang/Class", "signers");
pub static CLASS_DATA: KnownField<Option<Obj>> = KnownField::new("java/lang/Class", "classData");

/// The layout of `java.lang.Class`, which is needed before that class can be created.
pub struct MirrorLayout {
    /// Where the `u32` address of the [`Class`] is.
    pub class: u32,
    pub(super) bytes: u32,
    loader: u32,
    module: u32,
    component: u32,
    references: Vec<u32>,
}

static LAYOUT: OnceLock<MirrorLayout> = OnceLock::new();
static MIRROR_CLASS: OnceLock<&'static Class> = OnceLock::new();

pub fn layout() -> &'static MirrorLayout {
    LAYOUT.get().expect("the first classes are loaded")
}

pub(super) fn learn_layout(file: &ClassFile) -> Result<(), Failure> {
    let layout = Layout::new(file, true, None, 0);
    let offset = |name: &str| {
        let missing =
            || Failure::new(exception::NO_SUCH_FIELD, format!("this JDK has no field java.lang.Class.{name}"));
        layout.offset_of(name).ok_or_else(missing)
    };
    let learned = MirrorLayout {
        class: offset("vmClass")?,
        bytes: layout.instance_end.next_multiple_of(8),
        loader: offset("classLoader")?,
        module: offset("module")?,
        component: offset("componentType")?,
        references: layout.reference_offsets(false).collect(),
    };
    LAYOUT.get_or_init(|| learned);
    Ok(())
}

/// Gives their headers to the mirrors that were made before `java.lang.Class` itself.
pub(super) fn adopt_early_mirrors(mirror_class: &'static Class) {
    MIRROR_CLASS.get_or_init(|| mirror_class);
    for class in mirror_class.storage.classes() {
        // SAFETY: it is a mirror, and no Java code has run.
        unsafe { write_header(class.mirror.address(), mirror_class) };
    }
}

/// Room for a mirror and its statics, which end at `bytes`.
pub(super) fn allocate(storage: &Storage, bytes: u32, static_references: impl Iterator<Item = u32>) -> Ref {
    let start = storage.allocate(bytes as usize, 8);
    for offset in layout().references.iter().copied().chain(static_references) {
        storage.arena.declare_reference(start + offset as usize);
    }
    Ref::from_address(start)
}

pub(super) fn fill(class: &Class) {
    let (start, layout) = (class.mirror.address(), layout());
    // SAFETY: `allocate` made the mirror with this layout. No safepoint comes between reading and storing a reference.
    unsafe {
        if let Some(mirror_class) = MIRROR_CLASS.get() {
            write_header(start, mirror_class);
        }
        (class.address() as i32).store(start + layout.class as usize);
        raw::store_reference(
            start + layout.loader as usize,
            raw::load_reference(class.loader.object.address() as usize),
        );
        raw::store_reference(
            start + layout.component as usize,
            class.component.map_or(Ref::NULL, |component| component.mirror),
        );
    }
    update_module(class);
}

pub(super) fn update_module(class: &Class) {
    // SAFETY: as in `fill`.
    unsafe { raw::store_reference(class.mirror.address() + layout().module as usize, class.package.module_object()) };
}

impl Class {
    /// The class that a `java.lang.Class` stands for.
    #[inline]
    pub fn from_mirror(mirror: &Obj) -> &'static Class {
        assert!(MIRROR_CLASS.get() == Some(&mirror.class()), "a {} is not a Class", mirror.class());
        // SAFETY: it is a mirror.
        unsafe { Self::from_raw_mirror(mirror.raw()) }
    }

    /// # Safety
    /// `mirror` must be a live `java.lang.Class`.
    #[inline]
    pub unsafe fn from_raw_mirror(mirror: Ref) -> &'static Class {
        // SAFETY: `fill` wrote the address.
        unsafe { Class::at(i32::load(mirror.address() + layout().class as usize) as u32) }
    }
}
