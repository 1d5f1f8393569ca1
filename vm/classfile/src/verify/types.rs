//! Verification types, and the questions about them that may need other classes.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fault, Hierarchy, Mode, Result};
use crate::descriptor::{binary_name, class_name, java_name};
use crate::{ClassFile, Kind, Name, PoolIndex, flags};

/// The type of one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// Unusable.
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The second slot of a `Long` or `Double`.
    Upper,
    Null,
    UninitializedThis,
    /// Made by the `new` at this offset.
    Uninitialized(u16),
    Object(ClassId),
    /// Leads out of the subroutine that starts at this offset.
    ReturnAddress(u16),
}

impl Type {
    /// Of any kind but `Reference` and `Void`.
    #[inline]
    pub fn primitive(kind: Kind) -> Type {
        match kind {
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            _ => Type::Int,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    #[inline]
    pub fn is_reference(self) -> bool {
        matches!(self, Type::Null | Type::UninitializedThis | Type::Uninitialized(_) | Type::Object(_))
    }
}

/// Stands for the name of a class, interface or array type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClassId(u32);

const WELL_KNOWN: [&[u8]; 4] =
    [b"java/lang/Object", b"java/lang/Throwable", b"java/lang/Cloneable", b"java/io/Serializable"];
pub(super) const OBJECT: ClassId = ClassId(0);
pub(super) const THROWABLE: ClassId = ClassId(1);
const ARRAY_INTERFACES: [ClassId; 2] = [ClassId(2), ClassId(3)];

/// What is learned about names while one class is verified.
pub(super) struct Types<'a> {
    pub class: &'a ClassFile,
    pub this: ClassId,
    pub mode: Mode,
    hierarchy: &'a mut dyn Hierarchy<Error = Fault>,
    entries: Vec<Entry<'a>>,
    ids: FxHashMap<Cow<'a, [u8]>, ClassId>,
    by_index: Vec<Option<ClassId>>,
    /// Pairs of (from, to) that have proved assignable.
    assignable: FxHashSet<(ClassId, ClassId)>,
}

struct Entry<'a> {
    name: Cow<'a, [u8]>,
    file: Option<Arc<ClassFile>>,
    superclasses: Option<Rc<[Arc<ClassFile>]>>,
}

impl<'a> Types<'a> {
    pub fn new(class: &'a ClassFile, is_hidden: bool, hierarchy: &'a mut dyn Hierarchy<Error = Fault>) -> Types<'a> {
        let expected = class.pool.len() / 8 + WELL_KNOWN.len();
        let mut types = Types {
            class,
            this: OBJECT,
            mode: Mode::StackMaps,
            hierarchy,
            entries: Vec::with_capacity(expected),
            ids: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
            by_index: vec![None; class.pool.len()],
            assignable: FxHashSet::default(),
        };
        for name in WELL_KNOWN {
            types.named(name);
        }
        // No descriptor has a dot in it.
        types.this =
            if is_hidden { types.named([&class.name, &b".hidden"[..]].concat()) } else { types.named(&*class.name) };
        types
    }

    pub fn named(&mut self, name: impl Into<Cow<'a, [u8]>>) -> ClassId {
        *self.ids.entry(name.into()).or_insert_with_key(|name| {
            self.entries.push(Entry { name: name.clone(), file: None, superclasses: None });
            ClassId(self.entries.len() as u32 - 1)
        })
    }

    /// The type that a `Class` constant names.
    #[inline]
    pub fn at(&mut self, index: PoolIndex) -> ClassId {
        self.by_index[usize::from(index.0)].unwrap_or_else(|| {
            let name = self.class.pool.class_text(index);
            let id = if *name == *self.class.name { self.this } else { self.named(name) };
            self.by_index[usize::from(index.0)] = Some(id);
            id
        })
    }

    /// The type of a field descriptor.
    #[inline]
    pub fn of(&mut self, descriptor: &'a [u8]) -> Type {
        match Kind::of(descriptor) {
            Kind::Reference => Type::Object(self.named(class_name(descriptor))),
            kind => Type::primitive(kind),
        }
    }

    pub fn name(&self, id: ClassId) -> &[u8] {
        &self.entries[id.0 as usize].name
    }

    /// The kind of the elements, if this is an array type.
    #[inline]
    pub fn element_kind(&self, id: ClassId) -> Option<Kind> {
        self.name(id).strip_prefix(b"[").map(Kind::of)
    }

    /// The element type, if this is an array of references.
    pub fn component(&mut self, id: ClassId) -> Option<ClassId> {
        if self.element_kind(id)? != Kind::Reference {
            return None;
        }
        let name: Cow<[u8]> = match &self.entries[id.0 as usize].name {
            &Cow::Borrowed(name) => class_name(&name[1..]).into(),
            Cow::Owned(name) => class_name(&name[1..]).to_vec().into(),
        };
        Some(self.named(name))
    }

    pub fn array_of(&mut self, id: ClassId) -> ClassId {
        let name = self.name(id);
        self.named(if name.starts_with(b"[") { [b"[", name].concat() } else { [b"[L", name, b";"].concat() })
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Result<bool> {
        match (from, to) {
            _ if from == to => Ok(true),
            (_, Type::Top) | (Type::Null, Type::Object(_)) => Ok(true),
            (Type::Object(from), Type::Object(to)) => self.is_subtype(from, to),
            _ => Ok(false),
        }
    }

    /// Any class passes for any interface, as before stack maps an array of primitives did; calls check at run time.
    pub fn is_subtype(&mut self, from: ClassId, to: ClassId) -> Result<bool> {
        if from == to || to == OBJECT || self.assignable.contains(&(from, to)) {
            return Ok(true);
        }
        let answer = match (self.element_kind(from), self.element_kind(to)) {
            (Some(_), None) if ARRAY_INTERFACES.contains(&to) => true,
            (Some(Kind::Reference), None) if self.mode == Mode::Inference => false,
            (Some(_), None) => self.file(to)?.is_interface() && self.mode == Mode::Inference,
            (None, None) => self.file(to)?.is_interface() || self.extends(from, to)?,
            _ => match (self.component(from), self.component(to)) {
                (Some(from), Some(to)) => self.is_subtype(from, to)?,
                _ => false,
            },
        };
        if answer {
            self.assignable.insert((from, to));
        }
        Ok(answer)
    }

    /// The most exact type that both are assignable to.
    #[inline]
    pub fn merge(&mut self, old: Type, new: Type) -> Result<Type> {
        Ok(match (old, new) {
            _ if old == new => old,
            (Type::Null, object @ Type::Object(_)) | (object @ Type::Object(_), Type::Null) => object,
            (Type::Object(old), Type::Object(new)) => Type::Object(self.common_supertype(old, new)?),
            _ => Type::Top,
        })
    }

    fn common_supertype(&mut self, old: ClassId, new: ClassId) -> Result<ClassId> {
        if old == new {
            return Ok(old);
        }
        if old == OBJECT || new == OBJECT {
            return Ok(OBJECT);
        }
        // Classes and arrays alike pass for these.
        if let Some(interface) = [old, new].into_iter().find(|id| ARRAY_INTERFACES.contains(id)) {
            return Ok(interface);
        }
        if self.element_kind(old).is_some() || self.element_kind(new).is_some() {
            let (Some(old), Some(new)) = (self.component(old), self.component(new)) else { return Ok(OBJECT) };
            let component = self.common_supertype(old, new)?;
            return Ok(self.array_of(component));
        }
        for (narrow, wide) in [(new, old), (old, new)] {
            if self.is_subtype(narrow, wide)? {
                return Ok(wide);
            }
        }
        let (old, new) = (self.superclasses(old)?, self.superclasses(new)?);
        let shared = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| is_same(old, new)).last();
        Ok(shared.map_or(OBJECT, |(class, _)| self.named(class.name.to_vec())))
    }

    /// Whether using this member of `owner` falls under JVMS 4.10.1.8: it is protected, and declared by a superclass
    /// in another run-time package.
    pub fn is_foreign_protected(&mut self, owner: ClassId, name: &[u8], descriptor: &[u8]) -> Result<bool> {
        let superclasses = self.superclasses(self.this)?;
        let Some(start) = superclasses.iter().position(|class| *class.name == *self.name(owner)) else {
            return Ok(false);
        };
        let declared = superclasses[start..].iter().find_map(|class| {
            let flags = if descriptor.starts_with(b"(") {
                class.method(name, descriptor)?.flags
            } else {
                class.field(name, descriptor)?.flags
            };
            Some((class, flags))
        });
        Ok(declared.is_some_and(|(class, flags)| {
            flags & flags::PROTECTED != 0 && !self.hierarchy.same_runtime_package(&class.name)
        }))
    }

    /// Whether `to` is a proper superclass of `from`. Neither is an array.
    pub fn extends(&mut self, from: ClassId, to: ClassId) -> Result<bool> {
        let superclasses = self.superclasses(from)?;
        let to = self.file(to)?;
        Ok(superclasses.iter().any(|class| is_same(class, to)))
    }

    fn file(&mut self, id: ClassId) -> Result<&ClassFile> {
        if id == self.this {
            return Ok(self.class);
        }
        let entry = &mut self.entries[id.0 as usize];
        Ok(match &mut entry.file {
            Some(file) => file,
            empty => empty.insert(self.hierarchy.lookup(&Name::from(&*entry.name))?),
        })
    }

    fn superclasses(&mut self, id: ClassId) -> Result<Rc<[Arc<ClassFile>]>> {
        let entry = &mut self.entries[id.0 as usize];
        if let Some(known) = &entry.superclasses {
            return Ok(known.clone());
        }
        let superclasses = match &self.class.super_name {
            _ if id != self.this => self.hierarchy.superclasses(&Name::from(&*entry.name))?.into(),
            Some(parent) => {
                [self.hierarchy.lookup(parent)?].into_iter().chain(self.hierarchy.superclasses(parent)?).collect()
            }
            None => Rc::default(),
        };
        Ok(entry.superclasses.insert(superclasses).clone())
    }

    pub fn describe(&self, subject: Type) -> String {
        match subject {
            Type::Top => "an unusable value".into(),
            Type::Int => "int".into(),
            Type::Float => "float".into(),
            Type::Long => "long".into(),
            Type::Double => "double".into(),
            Type::Upper => "half of a long or double".into(),
            Type::Null => "null".into(),
            Type::UninitializedThis => "the uninitialized this".into(),
            Type::Uninitialized(bci) => format!("the uninitialized object from offset {bci}"),
            Type::Object(id) if self.element_kind(id).is_some() => java_name(self.name(id)),
            Type::Object(id) => binary_name(self.name(id)),
            Type::ReturnAddress(_) => "a return address".into(),
        }
    }
}

/// Names will not do: a superclass may come from another loader, which has its own class of the same name.
fn is_same(one: &ClassFile, other: &ClassFile) -> bool {
    one.pool.file().shares_buffer(other.pool.file())
}
