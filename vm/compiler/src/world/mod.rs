//! All that one compilation reads from the running VM, and what it comes to assume.
//!
//! The compiler's thread stays outside the VM, so that it never delays a collection, and steps inside only to read the
//! heap or a profile. It holds every class that it meets until its code is installed.
//!
//! A class is *foreign* if the compiled method's class does not keep it loaded: an app's class, say, that a profile
//! showed to a shared method. The code holds such a class weakly, and is invalidated when the class goes.

mod constants;
mod method;
mod profile;

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;
use serval_classfile::{Kind, descriptor};
use serval_runtime::class::{DISPLAY_DEPTH, Storage};
use serval_runtime::compiled::{Assembled, Compiled};
use serval_runtime::{Class, Obj, Thread, classes, vm};

use crate::ir::{Access, ClassId, Classes, Graph, Literal, ObjectId, Stamp, Type};
use constants::Constant;
pub use constants::{Field, Root};
pub use method::{Inlining, Method};
pub use profile::SeenClasses;

pub struct World<'a> {
    thread: &'a Thread,
    root: &'static serval_runtime::Method,
    is_inside: Cell<bool>,
    /// Each storage that has been met and can be unloaded, by its address.
    storages: RefCell<FxHashMap<*const Storage, Met>>,
    constants: RefCell<Vec<Constant>>,
    not_overridden: RefCell<Vec<&'static serval_runtime::Method>>,
    /// The stamps of descriptors, by their loader's id and their address. Loaders may share a class's bytes.
    declared: RefCell<FxHashMap<(u64, *const u8), Stamp>>,
    invalid: &'static AtomicU32,
    log: RefCell<String>,
}

struct Met {
    class: &'static Class,
    _held: Obj,
    is_foreign: bool,
}

/// How compiled code tests for a class.
#[derive(Clone, Copy)]
pub enum TypeTest {
    Exact,
    /// Every subtype has the class at this offset.
    Display(usize),
    /// A subtype that has been tested may have it at this offset. An interface has a bit that all subtypes have.
    Cached(usize, Option<u64>),
}

impl<'a> World<'a> {
    /// The thread is inside the VM, and holds the method's class.
    pub fn new(thread: &'a Thread, root: &'static serval_runtime::Method) -> World<'a> {
        let (storages, constants, not_overridden, declared, log) = Default::default();
        let invalid = root.invalidation_flag();
        let world = World {
            thread,
            root,
            is_inside: Cell::new(true),
            storages,
            constants,
            not_overridden,
            declared,
            invalid,
            log,
        };
        world.meet(root.class, false);
        world
    }

    pub fn while_outside<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: this module uses its handles and the heap only in `inside`.
        unsafe { self.thread.leave() };
        self.is_inside.set(false);
        let result = work();
        self.thread.enter();
        self.is_inside.set(true);
        result
    }

    fn inside<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_inside.replace(true) {
            return work();
        }
        self.thread.enter();
        let result = work();
        // SAFETY: as in `while_outside`.
        unsafe { self.thread.leave() };
        self.is_inside.set(false);
        result
    }

    /// Holds a class. `is_weak` says that what led to it is a profile, or is foreign.
    fn meet(&self, class: &'static Class, is_weak: bool) -> ClassId {
        if !class.storage.is_permanent() {
            let mut storages = self.storages.borrow_mut();
            let met = storages.entry(class.storage).or_insert_with(|| {
                self.inside(|| Met { class, _held: class.mirror(), is_foreign: !self.is_ancestor_storage(class) })
            });
            met.is_foreign &= is_weak;
        }
        ClassId(class.address())
    }

    /// Whether the class is stored with the compiled method's loader, or with one of that loader's parents.
    fn is_ancestor_storage(&self, class: &Class) -> bool {
        let mut loaders =
            std::iter::successors(Some(self.root.class.loader), |loader| vm().classes.loader(loader.parent?));
        loaders.any(|loader| std::ptr::eq(loader.storage, class.storage))
    }

    /// Holds a class that another, which is held already, keeps loaded.
    fn meet_through(&self, class: &'static Class, keeper: &Class) -> ClassId {
        self.meet(class, self.is_foreign(ClassId(keeper.address())))
    }

    fn class(&self, id: ClassId) -> &'static Class {
        // SAFETY: an id comes from `meet`, or is of a class that such a class keeps loaded.
        unsafe { Class::at(id.0) }
    }

    /// What the verifier has proved of a value that `holder` declares with this descriptor.
    fn declared_stamp(&self, holder: &'static Class, field_descriptor: &'static [u8]) -> Stamp {
        let find = || {
            let name = descriptor::class_name(field_descriptor);
            let class =
                self.inside(|| holder.loader.find_loaded(name).map(|class| self.meet_through(class, holder)))?;
            // The verifier lets any object pass for an interface.
            (!self.class(class).element().is_interface()).then(|| Stamp::instance(class, self))
        };
        match Kind::of(field_descriptor) {
            Kind::Reference => {
                let key = (holder.loader.id, field_descriptor.as_ptr());
                let known = self.declared.borrow().get(&key).copied();
                let stamp = known
                    .or_else(|| self.array_stamp(holder, field_descriptor))
                    .or_else(find)
                    .unwrap_or(Stamp::any(Type::Ref));
                *self.declared.borrow_mut().entry(key).or_insert(stamp)
            }
            Kind::Boolean => Stamp::BOOLEAN,
            kind => Stamp::stored(kind),
        }
    }

    fn array_stamp(&self, holder: &'static Class, field_descriptor: &'static [u8]) -> Option<Stamp> {
        let component = field_descriptor.strip_prefix(b"[")?;
        let class = match Kind::of(component) {
            Kind::Reference => self
                .declared_stamp(holder, component)
                .class
                .and_then(|it| self.array_of(it))
                .unwrap_or(self.object_array()),
            kind => self.primitive_array(kind),
        };
        Some(Stamp::instance(class, self))
    }

    pub fn is_foreign(&self, class: ClassId) -> bool {
        let storage = self.class(class).storage;
        !storage.is_permanent()
            && self.storages.borrow().get(&std::ptr::from_ref(storage)).is_none_or(|met| met.is_foreign)
    }

    pub fn is_initialized(&self, class: ClassId) -> bool {
        self.class(class).is_initialized()
    }

    /// Whether `Unsafe.allocateInstance` does no more than `new` would.
    pub fn is_plainly_made(&self, id: ClassId) -> bool {
        let class = self.class(id);
        class.is_initialized() && class.file.is_some() && class.is_instantiable() && id != self.mirror_class()
    }

    pub fn instance_bytes(&self, class: ClassId) -> usize {
        self.class(class).instance_bytes as usize
    }

    /// `None` for a class that is not an array class.
    pub fn element_kind(&self, class: ClassId) -> Option<Kind> {
        self.class(class).component.map(|component| component.kind)
    }

    /// The class of arrays of `component`, if it has been made.
    pub fn array_of(&self, component: ClassId) -> Option<ClassId> {
        self.class(component).existing_array_class().map(|class| ClassId(class.address()))
    }

    pub fn primitive_array(&self, kind: Kind) -> ClassId {
        ClassId(Class::primitive_array(kind).address())
    }

    pub fn object_array(&self) -> ClassId {
        ClassId(classes::OBJECT_ARRAY.get().address())
    }

    pub fn mirror_class(&self) -> ClassId {
        ClassId(classes::CLASS.get().address())
    }

    /// Where a mirror has the address of its class.
    pub fn mirror_class_offset(&self) -> usize {
        serval_runtime::class::mirror::layout().class as usize
    }

    pub fn type_test(&self, id: ClassId) -> TypeTest {
        let class = self.class(id);
        match class.check_offset as usize {
            _ if self.is_final(id) => TypeTest::Exact,
            offset if usize::from(class.display_index) < DISPLAY_DEPTH => TypeTest::Display(offset),
            offset => TypeTest::Cached(offset, class.is_interface().then_some(class.interface_bit)),
        }
    }

    /// The address of a word that is zero for as long as the code's assumptions hold.
    pub fn invalidation_flag(&self) -> usize {
        self.invalid.as_ptr() as usize
    }

    pub fn assumptions(&self, assembled: Assembled, source_bytes: usize) -> Compiled {
        let foreign = self
            .storages
            .borrow()
            .values()
            .filter(|met| met.is_foreign || met.class.may_be_buried_under(self.root.class))
            .map(|met| met.class)
            .collect();
        Compiled { assembled, invalid: self.invalid, not_overridden: self.not_overridden.take(), foreign, source_bytes }
    }

    pub fn log_call(&self, depth: usize, callee: Method, verdict: &str) {
        if vm().config.print_inlining {
            _ = write!(self.log.borrow_mut(), "\n{:indent$}{callee}: {verdict}", "", indent = 2 * depth + 2);
        }
    }

    pub fn log_graph(&self, graph: &Graph) {
        if vm().config.print_graph.as_ref().is_some_and(|name| self.root.name == name.as_str()) {
            _ = write!(self.log.borrow_mut(), "\n{graph}");
        }
    }

    pub fn log(&self) -> String {
        self.log.take()
    }
}

impl Classes for World<'_> {
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        self.class(class).is_subtype_of(self.class(of))
    }

    fn is_interface(&self, class: ClassId) -> bool {
        self.class(class).is_interface()
    }

    fn is_final(&self, class: ClassId) -> bool {
        let element = self.class(class).element();
        element.is_final() || element.is_primitive()
    }

    /// The collector has to see a weak reference, and a state may outlive a foreign class.
    fn is_replaceable(&self, class: ClassId) -> bool {
        !self.class(class).is_reference_object() && !self.is_foreign(class)
    }

    fn superclass(&self, id: ClassId) -> Option<ClassId> {
        let (class, covariant) =
            (self.class(id), self.component(id).and_then(|it| self.array_of(self.superclass(it)?)));
        covariant.or_else(|| class.superclass.map(|parent| self.meet_through(parent, class)))
    }

    fn component(&self, id: ClassId) -> Option<ClassId> {
        self.class(id)
            .component
            .filter(|component| !component.is_primitive())
            .map(|component| ClassId(component.address()))
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.constants.borrow()[object.0 as usize].class
    }

    fn is_foreign_object(&self, object: ObjectId) -> bool {
        self.is_foreign(self.constants.borrow()[object.0 as usize].keeper)
    }

    fn length(&self, array: ObjectId) -> Option<i32> {
        self.element_kind(self.class_of(array)).map(|_| self.with_object(array, |array| array.length() as i32))
    }

    fn read_fixed(&self, address: usize, kind: Kind) -> Option<i64> {
        // SAFETY: the builder makes such loads only from a class's own fields and from its vtable.
        (kind != Kind::Reference).then(|| unsafe { serval_runtime::Value::load(kind, address) }.bits() as i64)
    }

    fn read(&self, object: ObjectId, access: Access, index: i64) -> Option<Literal> {
        self.read_constant(object, access, index)
    }
}
