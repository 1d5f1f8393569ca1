//! All that one compilation reads from the running VM, and what it comes to assume.
//!
//! The compiler's thread stays outside the VM, so that it never delays a collection, and steps inside only to read the
//! heap or a profile. It holds every class that it meets until its code is installed.
//!
//! A class is *foreign* if the compiled method's class does not keep it loaded: an app's class, say, that a profile
//! showed to a shared method. The code holds such a class weakly, and is invalidated when the class goes.
//!
//! Code that is to be stored is right only under what its [`journal`] holds. So whatever is read here is either asked as
//! a question, or covered by the description of a class or method, or of no consequence to whether code is right.

mod constants;
mod journal;
mod method;
mod profile;
mod questions;
mod symbols;

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;
use serval_classfile::{Kind, descriptor};
use serval_runtime::class::{DISPLAY_DEPTH, Storage};
use serval_runtime::compiled::{Assembled, Compiled, layout};
use serval_runtime::{Class, Loader, Obj, Thread, classes, vm};

use crate::ir::{Access, ClassId, Classes, Fixed, Graph, Literal, ObjectId, Stamp, Type};
use constants::Constant;
pub use constants::Field;
use journal::Journal;
pub use method::{Inlining, Method};
pub use profile::SeenClasses;
pub use questions::Id;
use questions::Topic;
pub use symbols::Symbol;

pub struct World<'a> {
    thread: &'a Thread,
    root: &'static serval_runtime::Method,
    is_inside: Cell<bool>,
    /// Each storage that has been met and can be unloaded, by its address.
    storages: RefCell<FxHashMap<*const Storage, Met>>,
    constants: RefCell<Vec<Constant>>,
    not_overridden: RefCell<Vec<&'static serval_runtime::Method>>,
    /// The classes of descriptors, by their loader's id and their address. Loaders may share a class's bytes.
    declared: RefCell<FxHashMap<(u64, *const u8), Option<ClassId>>>,
    invalid: &'static AtomicU32,
    is_flag_used: Cell<bool>,
    /// Whether the code goes into the store, or comes from there.
    is_stored: bool,
    journal: RefCell<Journal>,
    /// Whether questions go into the journal now.
    is_noting: Cell<bool>,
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
    /// A subtype that has been tested may have it in its cache. An interface has a bit that all subtypes have.
    Cached,
}

impl<'a> World<'a> {
    /// The thread is inside the VM, and holds the method's class.
    pub fn new(thread: &'a Thread, root: &'static serval_runtime::Method, is_stored: bool) -> World<'a> {
        let (storages, constants, not_overridden, declared, is_flag_used, journal, is_noting, log) = Default::default();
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
            is_flag_used,
            is_stored,
            journal,
            is_noting,
            log,
        };
        world.meet(root.class, false);
        if is_stored {
            world.begin_journal();
        }
        world
    }

    pub fn has_journal(&self) -> bool {
        self.is_noting.get()
    }

    /// The journal and its hash, for [`World::replay`].
    pub fn take_journal(&self) -> Option<(Vec<u8>, u64)> {
        let Journal { entries, hash, is_spoiled, .. } = self.journal.take();
        (self.is_noting.replace(false) && !is_spoiled).then_some((entries, hash))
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
        let mut loaders = std::iter::successors(Some(self.root.class.loader), |loader| Loader::parent_loader(loader));
        loaders.any(|loader| std::ptr::eq(loader.storage, class.storage))
    }

    /// Holds a class that another, which is held already, keeps loaded.
    fn meet_through(&self, class: &'static Class, keeper: &Class) -> ClassId {
        self.meet(class, self.is_held_weakly(keeper))
    }

    fn class(&self, id: ClassId) -> &'static Class {
        // SAFETY: an id comes from `meet`, or is of a class that such a class keeps loaded.
        unsafe { Class::at(id.0) }
    }

    /// What the verifier has proved of a value that `holder` declares with this descriptor.
    fn declared_stamp(&self, holder: &'static Class, field_descriptor: &'static [u8]) -> Stamp {
        match Kind::of(field_descriptor) {
            Kind::Reference => {
                let key = (holder.loader.id, field_descriptor.as_ptr());
                let known = self.declared.borrow().get(&key).copied();
                let class = known.unwrap_or_else(|| self.declared_class(holder, field_descriptor));
                let Some(class) = *self.declared.borrow_mut().entry(key).or_insert(class) else {
                    return Stamp::any(Type::Ref);
                };
                self.note_if_used(Topic::Declared(field_descriptor), ClassId(holder.address()).into(), class);
                self.guessing(|| Stamp::instance(class, self))
            }
            Kind::Boolean => Stamp::BOOLEAN,
            kind => Stamp::stored(kind),
        }
    }

    fn declared_class(&self, holder: &'static Class, field_descriptor: &[u8]) -> Option<ClassId> {
        let Some(component) = field_descriptor.strip_prefix(b"[") else {
            let name = descriptor::class_name(field_descriptor);
            let class =
                self.inside(|| holder.loader.find_loaded(name).map(|class| self.meet_through(class, holder)))?;
            // The verifier lets any object pass for an interface.
            return (!self.class(class).is_interface()).then_some(class);
        };
        self.guessing(|| match Kind::of(component) {
            Kind::Reference => {
                self.declared_class(holder, component).and_then(|it| self.array_of(it)).or(Some(self.object_array()))
            }
            kind => Some(self.primitive_array(kind)),
        })
    }

    pub fn is_foreign(&self, class: ClassId) -> bool {
        self.tell(Topic::IsForeign, &[class.into()], || self.is_held_weakly(self.class(class)))
    }

    fn is_held_weakly(&self, class: &Class) -> bool {
        !class.storage.is_permanent()
            && self.storages.borrow().get(&std::ptr::from_ref(class.storage)).is_none_or(|met| met.is_foreign)
    }

    pub fn is_initialized(&self, class: ClassId) -> bool {
        self.confirm(Topic::IsInitialized, class.into(), || self.class(class).is_initialized())
    }

    /// Whether `Unsafe.allocateInstance` does no more than `new` would.
    pub fn is_plainly_made(&self, id: ClassId) -> bool {
        let class = self.described(id);
        self.is_initialized(id) && class.file.is_some() && class.is_instantiable() && id != self.mirror_class()
    }

    pub fn instance_bytes(&self, class: ClassId) -> usize {
        self.described(class).instance_bytes as usize
    }

    /// `None` for a class that is not an array class.
    pub fn element_kind(&self, class: ClassId) -> Option<Kind> {
        self.described(class).component.map(|component| component.kind)
    }

    /// The class of arrays of `component`, if it has been made.
    pub fn array_of(&self, component: ClassId) -> Option<ClassId> {
        let find = || self.class(component).existing_array_class().map(|class| ClassId(class.address()));
        self.ask(Topic::ArrayOf, &[component.into()], find)
    }

    pub fn primitive_array(&self, kind: Kind) -> ClassId {
        self.tell(Topic::PrimitiveArray(kind.letter()), &[], || ClassId(Class::primitive_array(kind).address()))
    }

    pub fn object_array(&self) -> ClassId {
        self.tell(Topic::ObjectArray, &[], || ClassId(classes::OBJECT_ARRAY.get().address()))
    }

    pub fn mirror_class(&self) -> ClassId {
        self.tell(Topic::MirrorClass, &[], || ClassId(classes::CLASS.get().address()))
    }

    pub fn type_test(&self, id: ClassId) -> TypeTest {
        let class = self.described(id);
        match class.check_offset as usize {
            _ if self.is_final(id) => TypeTest::Exact,
            offset if usize::from(class.display_index) < DISPLAY_DEPTH => TypeTest::Display(offset),
            _ => TypeTest::Cached,
        }
    }

    pub fn assumptions(&self, assembled: Assembled, source_bytes: usize) -> Compiled {
        let foreign = self
            .storages
            .borrow()
            .values()
            .filter(|met| met.is_foreign || met.class.may_be_buried_under(self.root.class))
            .map(|met| met.class)
            .collect();
        self.is_flag_used.set(true);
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

impl Drop for World<'_> {
    fn drop(&mut self) {
        if !self.is_flag_used.get() {
            self.root.spare_invalidation_flag(self.invalid);
        }
    }
}

impl Classes for World<'_> {
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        let find = || self.class(class).is_subtype_of(self.class(of));
        class == of || self.tell(Topic::IsSubtype, &[class.into(), of.into()], find)
    }

    fn is_interface(&self, class: ClassId) -> bool {
        self.described(class).is_interface()
    }

    fn is_final(&self, class: ClassId) -> bool {
        let element = self.described(class).element();
        element.is_final() || element.is_primitive()
    }

    /// The collector has to see a weak reference, and a state may outlive a foreign class.
    fn is_replaceable(&self, class: ClassId) -> bool {
        !self.described(class).is_reference_object() && !self.is_foreign(class)
    }

    fn superclass(&self, id: ClassId) -> Option<ClassId> {
        self.ask(Topic::Superclass, &[id.into()], || {
            let (class, covariant) =
                (self.class(id), self.component(id).and_then(|it| self.array_of(self.superclass(it)?)));
            covariant.or_else(|| class.superclass.map(|parent| self.meet_through(parent, class)))
        })
    }

    fn component(&self, id: ClassId) -> Option<ClassId> {
        self.described(id)
            .component
            .filter(|component| !component.is_primitive())
            .map(|component| ClassId(component.address()))
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.number(object.into());
        self.constant_class(object)
    }

    fn is_foreign_object(&self, object: ObjectId) -> bool {
        self.tell(Topic::IsForeignObject, &[object.into()], || self.is_held_weakly(self.keeper(object)))
    }

    fn are_same(&self, first: ObjectId, second: ObjectId) -> bool {
        first == second
            || self.tell(Topic::AreSame, &[first.into(), second.into()], || self.is_one_object(first, second))
    }

    fn length(&self, array: ObjectId) -> Option<i32> {
        self.ask(Topic::Length, &[array.into()], || {
            self.element_kind(self.class_of(array)).map(|_| self.with_object(array, |array| array.length() as i32))
        })
    }

    fn read_fixed(&self, class: ClassId, offset: usize) -> Option<Fixed> {
        let class = self.described(class);
        Some(match offset {
            layout::COMPONENT => class.component.map_or(Fixed::Bits(0), |it| Fixed::Class(ClassId(it.address()))),
            layout::CLASS_KIND => Fixed::Bits(class.kind as i64),
            layout::CLASS_FLAGS => Fixed::Bits(class.flags.into()),
            layout::HAS_FINALIZER => Fixed::Bits(class.has_finalizer.into()),
            _ => return None,
        })
    }

    fn read(&self, object: ObjectId, access: Access, index: i64) -> Option<Literal> {
        self.read_constant(object, access, index)
    }
}
