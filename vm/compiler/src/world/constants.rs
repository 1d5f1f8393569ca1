//! Fields, and the objects and values that are known while compiling.

use serval_classfile::{Constant as Entry, Kind, PoolIndex, descriptor};
use serval_runtime::class::{Intrinsic, Resolved, handle_target, member_target};
use serval_runtime::{Class, KnownField, Obj, Value, classes, fields};

use super::{Method, World};
use crate::ir::{Access, ClassId, Classes, Literal, Location, ObjectId, Stability, Stamp, Type};

pub(super) struct Constant {
    handle: Obj,
    pub class: ClassId,
    /// A class that keeps the object alive.
    pub keeper: ClassId,
    /// How many levels of elements never change once they are set.
    stable_levels: usize,
    root: Option<Root>,
}

/// Where compiled code finds an object.
#[derive(Clone, Copy)]
pub enum Root {
    /// The object is at this address for good.
    Anchored(usize),
    /// The arena slot at this address holds it.
    Slot(usize),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub holder: ClassId,
    pub access: Access,
    pub is_volatile: bool,
    pub stamp: Stamp,
    /// The value of a static field that can no longer change.
    pub constant: Option<Literal>,
}

/// The JDK changes the final fields of these only in their constructors, and does not open them to reflection.
const TRUSTED: [&str; 12] = [
    "java/lang/invoke/",
    "java/lang/Boolean",
    "java/lang/Byte",
    "java/lang/Character",
    "java/lang/Short",
    "java/lang/Integer",
    "java/lang/Long",
    "java/lang/Float",
    "java/lang/Double",
    "java/lang/String",
    "java/lang/Enum",
    "java/util/concurrent/atomic/Atomic",
];

fn stability(field: &serval_runtime::Field) -> Stability {
    let holder = &field.class.name;
    let is_trusted =
        || field.class.loader.is_bootstrap() && TRUSTED.iter().any(|start| holder.starts_with(start.as_bytes()));
    let is_reassigned = match field.is_static() {
        true => *holder == "java/lang/System" && ["in", "out", "err"].iter().any(|name| field.name == *name),
        false => {
            *holder == "java/lang/invoke/CallSite" || *holder == "java/util/concurrent/atomic/AtomicReferenceArray"
        }
    };
    match field.is_final() && !is_reassigned && (field.is_trusted_final() || is_trusted()) {
        true => Stability::Final,
        false if field.is_stable() => Stability::Stable,
        false => Stability::Mutable,
    }
}

impl World<'_> {
    pub(super) fn field(&self, field: &'static serval_runtime::Field, user: &Class) -> Field {
        let (holder, stability) = (self.meet_through(field.class, user), stability(field));
        // The VM changes these for all threads to see, so no read of them may stand for another.
        let is_shared = [("java/lang/ref/Reference", "referent"), ("java/lang/invoke/CallSite", "target")]
            .iter()
            .any(|&(class, name)| field.name == name && field.class.name == class);
        let location = if field.is_volatile() || is_shared { Location::Any } else { Location::Field(holder) };
        let offset = if field.is_static() { field.static_address() } else { field.offset };
        let is_settled = field.is_static() && field.class.is_initialized();
        let constant = is_settled.then(|| self.inside(|| self.read_field(field, offset as usize, holder))).flatten();
        // A class's initializer may call code that reads a final static before it is set.
        let stability = if field.is_static() { Stability::Mutable } else { stability };
        let access = Access { stability, ..Access::new(location, field.kind, offset as usize) };
        Field {
            holder,
            access,
            is_volatile: field.is_volatile(),
            stamp: self.declared_stamp(field.class, &field.descriptor),
            constant,
        }
    }

    pub fn named_field(&self, holder: ClassId, name: &str) -> Option<Access> {
        let class = self.class(holder);
        class.fields().iter().find(|field| field.name == name).map(|field| self.field(field, class).access)
    }

    pub fn referent_offset(&self) -> usize {
        self.inside(|| fields::REFERENT.offset())
    }

    /// The offsets of a handle's form, of the form's entry, and of that member's method.
    pub fn handle_offsets(&self) -> [usize; 3] {
        self.inside(serval_runtime::class::handle_offsets)
    }

    /// Called inside the VM.
    fn read_field(&self, field: &serval_runtime::Field, address: usize, keeper: ClassId) -> Option<Literal> {
        let stability = Some(stability(field)).filter(|&stability| stability != Stability::Mutable)?;
        let levels = if field.is_stable() { descriptor::dimensions(&field.descriptor) } else { 0 };
        self.read_at(field.kind, address, keeper, levels)
            .filter(|&value| stability == Stability::Final || value != Literal::Bits(0))
    }

    fn read_at(&self, kind: Kind, address: usize, keeper: ClassId, stable_levels: usize) -> Option<Literal> {
        // SAFETY: callers are inside the VM, and pass the address of a field or element of this kind.
        Some(match unsafe { Value::load(kind, address) } {
            Value::Object(Some(object)) if object.may_be_buried_under(self.class(keeper)) => return None,
            Value::Object(Some(object)) => Literal::Object(self.intern(object, keeper, stable_levels)),
            value => Literal::Bits(value.bits() as i64),
        })
    }

    pub(super) fn read_constant(&self, object: ObjectId, access: Access, index: i64) -> Option<Literal> {
        let Constant { class, keeper, stable_levels, .. } = self.constants.borrow()[object.0 as usize];
        let address = || self.with_object(object, |object| object.raw().address()) + access.offset as usize;
        match access.location {
            Location::Any if self.class(class).ancestry().any(|it| it.name == "java/lang/invoke/ConstantCallSite") => {
                self.call_site_target(object, access).map(Literal::Object)
            }
            Location::Field(holder) if access.stability != Stability::Mutable && self.is_subtype(class, holder) => {
                let is_it = |field: &&serval_runtime::Field| !field.is_static() && field.offset as i32 == access.offset;
                let field = self.class(holder).fields().iter().find(is_it)?;
                self.inside(|| self.read_field(field, address(), keeper))
            }
            Location::Element if stable_levels > 0 && self.element_kind(class) == Some(access.kind) => {
                let offset =
                    (0..self.length(object)?.into()).contains(&index).then(|| index as usize * access.kind.bytes())?;
                let element = self.inside(|| self.read_at(access.kind, address() + offset, keeper, stable_levels - 1));
                element.filter(|&element| element != Literal::Bits(0))
            }
            _ => None,
        }
    }

    /// Called inside the VM.
    pub(super) fn intern(&self, handle: Obj, keeper: ClassId, stable_levels: usize) -> ObjectId {
        let class = self.meet_through(handle.class(), self.class(keeper));
        let mut constants = self.constants.borrow_mut();
        let index = constants.iter().position(|known| known.handle.is(&handle)).unwrap_or_else(|| {
            let root = Some(handle.raw().address()).filter(|_| class == self.mirror_class()).map(Root::Anchored);
            constants.push(Constant { handle, class, keeper, stable_levels, root });
            constants.len() - 1
        });
        let known = &mut constants[index];
        known.stable_levels = known.stable_levels.max(stable_levels);
        ObjectId(index as u32)
    }

    pub(super) fn with_object<T>(&self, object: ObjectId, work: impl FnOnce(&Obj) -> T) -> T {
        self.inside(|| work(&self.constants.borrow()[object.0 as usize].handle))
    }

    fn keeper(&self, object: ObjectId) -> &'static Class {
        self.class(self.constants.borrow()[object.0 as usize].keeper)
    }

    /// A slot for the object is made in the arena of the class that led to it, so the code keeps nothing else alive.
    pub fn root(&self, object: ObjectId) -> Root {
        let keeper = self.keeper(object);
        let Constant { handle, root, .. } = &mut self.constants.borrow_mut()[object.0 as usize];
        *root.get_or_insert_with(|| self.inside(|| Root::Slot(self.keep(handle, keeper))))
    }

    /// Called inside the VM. Gives the address of the slot.
    fn keep(&self, object: &Obj, keeper: &Class) -> usize {
        let is_foreign = self.is_foreign(ClassId(keeper.address()));
        if is_foreign { keeper.storage.new_root(Some(object)) } else { self.root.constant_root(object) }.address()
            as usize
    }

    /// What this access reads now, if that is the target of a call site.
    pub fn call_site_target(&self, site: ObjectId, access: Access) -> Option<ObjectId> {
        static TARGET: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/CallSite", "target");
        self.inside(|| {
            let is_site = self.class(self.class_of(site)).is_subtype_of(TARGET.field().class);
            (is_site && access.offset as usize == TARGET.offset() && access.kind == Kind::Reference).then_some(())?;
            let target = self.with_object(site, |site| TARGET.get(site))?;
            Some(self.intern(target, ClassId(self.keeper(site).address()), 0))
        })
    }

    /// Whether the code may keep a call site's old target alive. Code that apps share may not: it could be an app's.
    pub fn may_keep_targets(&self) -> bool {
        let class = self.root.class;
        (class.loader.is_builtin && !class.loader.is_privileged) || class.may_be_buried_under(classes::OBJECT.get())
    }

    /// What an `int[2]` holds now.
    pub fn pair_of_ints(&self, array: ObjectId) -> Option<[i32; 2]> {
        (self.element_kind(self.class_of(array))? == Kind::Int)
            .then(|| self.with_object(array, Obj::to_vec))?
            .try_into()
            .ok()
    }

    pub fn mirror(&self, class: ClassId) -> ObjectId {
        self.inside(|| self.intern(self.class(class).mirror(), class, 0))
    }

    pub fn class_of_mirror(&self, object: ObjectId) -> Option<ClassId> {
        let is_mirror = self.class_of(object) == self.mirror_class();
        is_mirror.then(|| self.meet_through(self.with_object(object, Class::from_mirror), self.keeper(object)))
    }

    /// The method that a known handle or member leads to.
    pub fn linked_method(&self, object: ObjectId, intrinsic: Intrinsic) -> Option<Method> {
        let class = self.class(self.class_of(object));
        self.inside(|| {
            let raw = self.with_object(object, Obj::raw);
            // SAFETY: the object is held, and its class is checked first.
            let target = unsafe {
                match intrinsic {
                    Intrinsic::InvokeBasic => {
                        class.is_subtype_of(classes::METHOD_HANDLE.get()).then(|| handle_target(raw))
                    }
                    _ => (class.name == "java/lang/invoke/MemberName").then(|| member_target(raw)),
                }
            }??;
            if target.class.may_be_buried_under(self.keeper(object)) {
                return None;
            }
            // A handle may be given another form, and then no longer keeps this one's class.
            if intrinsic == Intrinsic::InvokeBasic && !target.class.storage.is_permanent() {
                self.keep(&target.class.mirror(), self.keeper(object));
            }
            self.linked(target, self.keeper(object))
        })
    }

    /// What `ldc` pushes, if that has been resolved.
    pub fn constant(&self, method: Method, index: PoolIndex) -> Option<(Type, Literal)> {
        let (holder, entries) = (self.class(method.holder()), method.inner.pool());
        let pool = &entries.file.pool;
        let kind = match pool.get(index)? {
            Entry::Integer(number) => return Some((Type::Int, Literal::Bits(number.into()))),
            Entry::Long(number) => return Some((Type::Long, Literal::Bits(number))),
            Entry::Float(number) => return Some((Type::Float, Literal::Bits(number.to_bits().into()))),
            Entry::Double(number) => return Some((Type::Double, Literal::Bits(number.to_bits() as i64))),
            Entry::Dynamic { .. } => Kind::of(pool.name_and_descriptor(index).1),
            _ => Kind::Reference,
        };
        let literal = self.inside(|| match entries.resolved(index)? {
            Resolved::Class(class) => Some(Literal::Object(self.mirror(self.meet_through(class, holder)))),
            Resolved::Object(root) if kind == Kind::Reference => Some(
                root.get().map_or(Literal::Bits(0), |object| Literal::Object(self.intern(object, method.holder(), 0))),
            ),
            Resolved::Object(root) => {
                let boxed = root.get()?;
                let value = boxed.class().fields().iter().find(|field| field.name == "value")?.get_value(&boxed);
                Some(Literal::Bits(value.bits() as i64))
            }
            _ => None,
        });
        Some((Type::of(kind), literal?))
    }

    pub fn pool_class(&self, method: Method, index: PoolIndex) -> Option<ClassId> {
        let holder = self.class(method.holder());
        if let Resolved::Class(class) = method.inner.pool().resolved(index)? {
            Some(self.meet_through(class, holder))
        } else {
            None
        }
    }
}
