//! Fields, and the objects and values that are known while compiling.

use serval_classfile::{Constant as Entry, Kind, PoolIndex, descriptor};
use serval_runtime::class::{Intrinsic, Resolved, handle_keeper, handle_target, member_target};
use serval_runtime::{Class, KnownField, Obj, Value, classes, fields};

use super::questions::{Answer, Reply};
use super::{Method, Topic, World};
use crate::ir::{Access, ClassId, Classes, Literal, Location, ObjectId, Stability, Stamp, Type};

pub(super) struct Constant {
    handle: Obj,
    class: ClassId,
    keeper: Keeper,
    /// How many levels of elements never change once they are set.
    stable_levels: usize,
    /// The address of the arena slot that holds it for the code.
    slot: Option<usize>,
}

/// What keeps a constant alive.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Keeper {
    /// For as long as this is loaded, the object is there.
    class: ClassId,
    /// The class whose data led to it.
    owner: ClassId,
}

impl From<ClassId> for Keeper {
    fn from(class: ClassId) -> Keeper {
        Keeper { class, owner: class }
    }
}

/// Where the JDK's objects have the fields that the VM itself reads.
pub struct Offsets {
    pub referent: usize,
    pub class_in_mirror: usize,
    /// A handle's form, the form's entry, and that member's method.
    pub handle: [usize; 3],
}

impl Answer for Offsets {
    fn reply(&self) -> Reply {
        let [form, entry, target] = self.handle;
        Reply::hashed(None, [self.referent, self.class_in_mirror, form, entry, target].map(|offset| offset as u64))
    }
}

#[derive(Clone, Copy)]
pub struct Field {
    pub(super) inner: &'static serval_runtime::Field,
    pub holder: ClassId,
    pub access: Access,
    pub is_volatile: bool,
    pub stamp: Stamp,
    /// The value of a static field that can no longer change.
    pub constant: Option<Literal>,
}

const BOXES: [&str; 8] = ["Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double"];

/// Flags, offsets and ordinals are below this. They tell little, as do powers of two and their masks.
const SMALL: u64 = 1024;

/// Takes no more for constant than HotSpot does, since libraries change other final fields by reflection or `Unsafe`.
fn stability(field: &serval_runtime::Field) -> Stability {
    let holder = str::from_utf8(&field.class.name).ok().filter(|_| field.class.loader.is_bootstrap()).unwrap_or("");
    let is_box = holder.strip_prefix("java/lang/").is_some_and(|name| BOXES.contains(&name));
    let is_updater = holder.starts_with("java/util/concurrent/atomic/") && holder.contains("FieldUpdater");
    match holder {
        _ if !field.is_final() && field.is_stable() => Stability::Stable,
        _ if !field.is_final() => Stability::Mutable,
        "java/lang/System" if ["in", "out", "err"].iter().any(|name| field.name == *name) => Stability::Mutable,
        _ if field.is_trusted_final() || is_box || is_updater => Stability::Final,
        "java/lang/invoke/CallSite" | "java/lang/invoke/MethodHandles$Lookup" => Stability::Mutable,
        _ if holder.starts_with("java/lang/invoke/") => Stability::Final,
        "java/lang/String" => Stability::FinalWhenKnown,
        _ if field.is_stable() => Stability::Stable,
        _ => Stability::Mutable,
    }
}

impl World<'_> {
    /// Says nothing yet of its value.
    pub(super) fn field(&self, field: &'static serval_runtime::Field, user: &Class) -> Field {
        let (holder, stability) = (self.meet_through(field.class, user), stability(field));
        // The VM changes these for all threads to see, so no read of them may stand for another.
        let is_shared = [("java/lang/ref/Reference", "referent"), ("java/lang/invoke/CallSite", "target")]
            .iter()
            .any(|&(class, name)| field.name == name && field.class.name == class);
        let location = if field.is_volatile() || is_shared { Location::Any } else { Location::Field(holder) };
        // A class's initializer may call code that reads a final static before it is set.
        let stability = if field.is_static() { Stability::Mutable } else { stability };
        let access = Access { stability, ..Access::new(location, field.kind, field.offset as usize) };
        let (is_volatile, stamp) = (field.is_volatile(), Stamp::any(Type::of(field.kind)));
        Field { inner: field, holder, access, is_volatile, stamp, constant: None }
    }

    /// Called inside the VM, once the field's class has been met.
    pub(super) fn static_constant(&self, field: &serval_runtime::Field) -> Option<Literal> {
        (field.is_static() && field.class.is_initialized()).then_some(())?;
        self.read_field(field, field.static_address() as usize, ClassId(field.class.address()).into())
    }

    pub fn named_field(&self, holder: ClassId, name: &'static str) -> Option<Access> {
        let field = self.ask(Topic::NamedField(name), &[holder.into()], || self.find_named_field(holder, name));
        field.map(|field| field.access)
    }

    pub(super) fn find_named_field(&self, holder: ClassId, name: &str) -> Option<Field> {
        let class = self.class(holder);
        class.fields().iter().find(|field| field.name == name).map(|field| self.field(field, class))
    }

    pub fn offsets(&self) -> Offsets {
        let find = || Offsets {
            referent: fields::REFERENT.offset(),
            class_in_mirror: serval_runtime::class::mirror::layout().class as usize,
            handle: serval_runtime::class::handle_offsets(),
        };
        self.tell(Topic::Offsets, &[], || self.inside(find))
    }

    /// Called inside the VM.
    fn read_field(&self, field: &serval_runtime::Field, address: usize, keeper: Keeper) -> Option<Literal> {
        let stability = Some(stability(field)).filter(|&stability| stability != Stability::Mutable)?;
        let levels = if field.is_stable() { descriptor::dimensions(&field.descriptor) } else { 0 };
        self.read_at(field.kind, address, keeper, levels)
            .filter(|&value| stability != Stability::Stable || value != Literal::Bits(0))
    }

    fn read_at(&self, kind: Kind, address: usize, keeper: Keeper, stable_levels: usize) -> Option<Literal> {
        // SAFETY: callers are inside the VM, and pass the address of a field or element of this kind.
        Some(match unsafe { Value::load(kind, address) } {
            Value::Object(Some(object)) if object.may_be_buried_under(self.class(keeper.owner)) => return None,
            Value::Object(Some(object)) => Literal::Object(self.intern(object, keeper, stable_levels)),
            value => self.unless_telling(kind, value)?,
        })
    }

    /// A number that the program has computed, unless it could be a seed or a secret and the code is to be stored.
    fn unless_telling(&self, kind: Kind, value: Value) -> Option<Literal> {
        let bits = value.bits() as i64;
        let size = Type::of(kind).wrap(bits).unsigned_abs();
        let is_plain = size < SMALL || size.is_power_of_two() || (size + 1).is_power_of_two();
        (is_plain || !self.is_stored).then_some(Literal::Bits(bits))
    }

    pub(super) fn read_constant(&self, object: ObjectId, access: Access, index: i64) -> Option<Literal> {
        let is_constant_site = || {
            self.class(self.constant_class(object)).ancestry().any(|it| it.name == "java/lang/invoke/ConstantCallSite")
        };
        match access.location {
            Location::Any if is_constant_site() => self.constant_target(object, access).map(Literal::Object),
            Location::Field(holder) if access.stability != Stability::Mutable => {
                self.constant_field(object, holder, access.offset)
            }
            Location::Element if access.offset == Access::element(access.kind).offset => {
                self.constant_element(object, access.kind, index)
            }
            _ => None,
        }
    }

    pub(super) fn constant_field(&self, object: ObjectId, holder: ClassId, offset: i32) -> Option<Literal> {
        self.ask(Topic::ReadField(offset), &[object.into(), holder.into()], || {
            let Constant { class, keeper, .. } = self.constants.borrow()[object.0 as usize];
            let is_it = |field: &&serval_runtime::Field| !field.is_static() && field.offset as i32 == offset;
            let field = self.class(holder).fields().iter().find(is_it).filter(|_| self.is_subtype(class, holder))?;
            self.inside(|| self.read_field(field, self.address_in(object, offset as usize), keeper))
        })
    }

    pub(super) fn constant_element(&self, array: ObjectId, kind: Kind, index: i64) -> Option<Literal> {
        self.ask(Topic::ReadElement(kind.letter(), index), &[array.into()], || {
            let Constant { class, keeper, stable_levels, .. } = self.constants.borrow()[array.0 as usize];
            let is_stable = stable_levels > 0 && self.element_kind(class) == Some(kind);
            // Many small numbers, such as the bytes of a string, tell as much as a large one.
            let is_telling = self.is_stored && kind != Kind::Reference;
            (is_stable && !is_telling && (0..self.length(array)?.into()).contains(&index)).then_some(())?;
            let offset = serval_heap::ARRAY_BASE + index as usize * kind.bytes();
            let element = self.inside(|| self.read_at(kind, self.address_in(array, offset), keeper, stable_levels - 1));
            element.filter(|&element| element != Literal::Bits(0))
        })
    }

    /// It holds for as long as the thread stays inside the VM.
    fn address_in(&self, object: ObjectId, offset: usize) -> usize {
        self.with_object(object, |object| object.raw().address()) + offset
    }

    pub(super) fn constant_class(&self, object: ObjectId) -> ClassId {
        self.constants.borrow()[object.0 as usize].class
    }

    /// Called inside the VM.
    pub(super) fn intern(&self, handle: Obj, keeper: Keeper, stable_levels: usize) -> ObjectId {
        let class = self.meet_through(handle.class(), self.class(keeper.class));
        let mut constants = self.constants.borrow_mut();
        // A slot in the arena of a foreign class is good only where that class is kept loaded.
        let serves = |known: Keeper| known == keeper || !self.is_held_weakly(self.class(known.class));
        let index = constants.iter().position(|known| known.handle.is(&handle) && serves(known.keeper));
        let index = index.unwrap_or_else(|| {
            constants.push(Constant { handle, class, keeper, stable_levels, slot: None });
            constants.len() - 1
        });
        let known = &mut constants[index];
        known.stable_levels = known.stable_levels.max(stable_levels);
        ObjectId(index as u32)
    }

    pub(super) fn with_object<T>(&self, object: ObjectId, work: impl FnOnce(&Obj) -> T) -> T {
        self.inside(|| work(&self.constants.borrow()[object.0 as usize].handle))
    }

    pub(super) fn keeper(&self, object: ObjectId) -> &'static Class {
        self.class(self.constants.borrow()[object.0 as usize].keeper.class)
    }

    fn owner(&self, object: ObjectId) -> ClassId {
        self.constants.borrow()[object.0 as usize].keeper.owner
    }

    /// The class that has to be kept loaded wherever the object, or what it leads to, is read.
    pub fn keeper_of(&self, object: ObjectId) -> ClassId {
        self.tell(Topic::Keeper, &[object.into()], || ClassId(self.keeper(object).address()))
    }

    /// An object has several ids if several foreign classes keep it.
    pub(super) fn is_one_object(&self, first: ObjectId, second: ObjectId) -> bool {
        self.with_object(first, |first| self.with_object(second, |second| first.is(second)))
    }

    /// Whether the object is at one address for good.
    pub fn is_anchored(&self, object: ObjectId) -> bool {
        self.class(self.constant_class(object)) == classes::CLASS.get()
    }

    /// The address of an anchored object, or else of a slot that holds it. That is made in the arena of the class that
    /// led to the object, so the code keeps nothing else alive.
    pub(super) fn root(&self, object: ObjectId) -> usize {
        if self.is_anchored(object) {
            return self.address_in(object, 0);
        }
        let keeper = self.keeper(object);
        let Constant { handle, slot, .. } = &mut self.constants.borrow_mut()[object.0 as usize];
        *slot.get_or_insert_with(|| self.inside(|| self.keep(handle, keeper)))
    }

    /// Called inside the VM. Gives the address of the slot.
    fn keep(&self, object: &Obj, keeper: &Class) -> usize {
        let is_foreign = self.is_held_weakly(keeper);
        if is_foreign { keeper.storage.new_root(Some(object)) } else { self.root.constant_root(object) }.address()
            as usize
    }

    /// What this access reads now, if that is the target of a call site. Called inside the VM.
    fn read_target(&self, site: ObjectId, access: Access) -> Option<Obj> {
        static TARGET: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/CallSite", "target");
        let is_site = self.class(self.class_of(site)).is_subtype_of(TARGET.field().class);
        (is_site && access.offset as usize == TARGET.offset() && access.kind == Kind::Reference).then_some(())?;
        self.with_object(site, |site| TARGET.get(site))
    }

    fn constant_target(&self, site: ObjectId, access: Access) -> Option<ObjectId> {
        let keeper = self.constants.borrow()[site.0 as usize].keeper;
        let find = || Some(self.intern(self.read_target(site, access)?, keeper, 0));
        self.ask(Topic::ConstantTarget(access.offset), &[site.into()], || self.inside(find))
    }

    /// The present target of a site that may get another. The code holds it weakly, and then reads null in its place.
    pub fn call_site_target(&self, site: ObjectId, access: Access) -> Option<ObjectId> {
        let find = || {
            let target = self.read_target(site, access)?;
            let class = self.meet(Class::from_mirror(&handle_keeper(self.thread, &target).ok()?), true);
            Some(self.intern(target, Keeper { class, owner: self.owner(site) }, 0))
        };
        self.ask(Topic::CallSiteTarget(access.offset), &[site.into()], || self.inside(find))
    }

    /// What an `int[2]` holds now.
    pub fn pair_of_ints(&self, array: ObjectId) -> Option<[i32; 2]> {
        (self.element_kind(self.class_of(array))? == Kind::Int)
            .then(|| self.with_object(array, Obj::to_vec))?
            .try_into()
            .ok()
    }

    pub fn mirror(&self, class: ClassId) -> ObjectId {
        self.tell(Topic::Mirror, &[class.into()], || {
            self.inside(|| self.intern(self.class(class).mirror(), class.into(), 0))
        })
    }

    pub fn class_of_mirror(&self, object: ObjectId) -> Option<ClassId> {
        let find = || self.meet_through(self.with_object(object, Class::from_mirror), self.keeper(object));
        self.ask(Topic::ClassOfMirror, &[object.into()], || self.is_anchored(object).then(find))
    }

    /// The method that a known handle or member leads to.
    pub fn linked_method(&self, object: ObjectId, intrinsic: Intrinsic) -> Option<Method> {
        let class = self.class(self.class_of(object));
        let find = || {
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
            if target.class.may_be_buried_under(self.class(self.owner(object))) {
                return None;
            }
            // A handle may be given another form, and then no longer keeps this one's class.
            if intrinsic == Intrinsic::InvokeBasic && !target.class.storage.is_permanent() {
                self.keep(&target.class.mirror(), self.keeper(object));
            }
            self.linked(target, self.keeper(object))
        };
        let topic = Topic::LinkedMethod { is_handle: intrinsic == Intrinsic::InvokeBasic };
        self.ask(topic, &[object.into()], || self.inside(find))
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
        let find = || match entries.resolved(index)? {
            Resolved::Class(class) => Some(Literal::Object(self.mirror(self.meet_through(class, holder)))),
            Resolved::Object(root) if kind == Kind::Reference => Some(
                root.get()
                    .map_or(Literal::Bits(0), |object| Literal::Object(self.intern(object, method.holder().into(), 0))),
            ),
            Resolved::Object(root) => {
                let boxed = root.get()?;
                let value = boxed.class().fields().iter().find(|field| field.name == "value")?.get_value(&boxed);
                self.unless_telling(kind, value)
            }
            _ => None,
        };
        Some((Type::of(kind), self.ask(Topic::Constant(index.0), &[method.into()], || self.inside(find))?))
    }

    pub fn pool_class(&self, method: Method, index: PoolIndex) -> Option<ClassId> {
        let holder = self.class(method.holder());
        self.ask(Topic::PoolClass(index.0), &[method.into()], || match method.inner.pool().resolved(index)? {
            Resolved::Class(class) => Some(self.meet_through(class, holder)),
            _ => None,
        })
    }
}
