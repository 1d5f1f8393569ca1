//! What a [journal](super::journal) can hold, and asking it all again.

use serde::{Deserialize, Serialize};
use serval_classfile::{Kind, PoolIndex};
use serval_runtime::class::Intrinsic;
use xxhash_rust::xxh3::xxh3_64;

use super::journal::Entry;
use super::{Method, World};
use crate::ir::{Access, ClassId, Classes, Literal, Location, MethodId, ObjectId};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Id {
    Class(ClassId),
    Method(MethodId),
    Object(ObjectId),
}

/// A question, without the things that it is about. A `u16` is a bytecode or pool index, and a `u8` the letter of a kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(super) enum Topic<'a> {
    FieldAt(u16),
    StaticAt(u16),
    ClassAt(u16),
    CallAt(u16),
    Constant(u16),
    PoolClass(u16),
    /// A class that a profile has shown.
    Seen {
        bci: u16,
        kin: u32,
    },
    /// The class that a descriptor names.
    Declared(&'a [u8]),
    NamedField(&'a str),
    Select,
    NotOverridden,
    IsInitialized,
    IsSubtype,
    IsForeign,
    IsForeignObject,
    Superclass,
    ArrayOf,
    PrimitiveArray(u8),
    ObjectArray,
    MirrorClass,
    Offsets,
    Keeper,
    AreSame,
    Mirror,
    ClassOfMirror,
    Length,
    ReadField(i32),
    ReadElement(u8, i64),
    CallSiteTarget(i32),
    ConstantTarget(i32),
    LinkedMethod {
        is_handle: bool,
    },
}

/// An answer, as the things that it names and the rest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reply {
    pub ids: [Option<Id>; 2],
    pub bits: u64,
}

pub(super) trait Answer {
    fn reply(&self) -> Reply;
}

impl World<'_> {
    /// Asks the questions of another world's journal. Fails with the first that has another answer.
    pub fn replay(&self, mut entries: &[u8], hash: u64) -> Result<(), String> {
        // A body that was swapped in has other instructions than the questions name.
        while !entries.is_empty() && !self.journal.borrow().is_spoiled {
            let (Entry { topic, subjects, check }, rest) =
                postcard::take_from_bytes(entries).map_err(|error| error.to_string())?;
            let subjects = subjects.map(|number| self.journal.borrow().id(number));
            self.ask_again(topic, subjects);
            if self.journal.borrow().check() != check {
                return Err(self.name_question(topic, subjects));
            }
            entries = rest;
        }
        let journal = self.journal.borrow();
        if journal.hash == hash && !journal.is_spoiled { Ok(()) } else { Err("a method has changed".into()) }
    }

    fn ask_again(&self, topic: Topic, subjects: [Option<Id>; 2]) {
        use Id::{Class, Method, Object};
        let found = |subject: Id, answer: Option<Reply>| {
            answer.into_iter().for_each(|reply| self.write(&mut self.journal.borrow_mut(), topic, &[subject], reply));
        };
        let target = |offset| Access::new(Location::Any, Kind::Reference, offset as usize);
        match (topic, subjects) {
            (Topic::FieldAt(bci), [Some(Method(it)), _]) => _ = self.resolved_field(self.method(it), bci),
            (Topic::StaticAt(bci), [Some(Method(it)), _]) => _ = self.static_at(self.method(it), bci),
            (Topic::ClassAt(bci), [Some(Method(it)), _]) => _ = self.class_at(self.method(it), bci),
            (Topic::CallAt(bci), [Some(Method(it)), _]) => _ = self.call_at(self.method(it), bci),
            (Topic::Constant(index), [Some(Method(it)), _]) => _ = self.constant(self.method(it), PoolIndex(index)),
            (Topic::PoolClass(index), [Some(Method(it)), _]) => _ = self.pool_class(self.method(it), PoolIndex(index)),
            (Topic::Seen { bci, kin }, [Some(subject @ Method(it)), _]) => {
                found(subject, self.class_like_seen(self.method(it), bci, kin).map(|class| class.reply()))
            }
            (Topic::Declared(descriptor), [Some(subject @ Class(it)), _]) => {
                found(subject, self.declared_class(self.class(it), descriptor).map(|class| class.reply()))
            }
            (Topic::NamedField(name), [Some(subject @ Class(it)), _]) => {
                found(subject, self.find_named_field(it, name).map(|field| field.reply()))
            }
            (Topic::Select, [Some(Class(class)), Some(Method(it))]) => _ = self.select(class, self.method(it)),
            (Topic::NotOverridden, [Some(Method(it)), _]) => _ = self.assume_not_overridden(self.method(it)),
            (Topic::IsInitialized, [Some(Class(it)), _]) => _ = self.is_initialized(it),
            (Topic::IsSubtype, [Some(Class(it)), Some(Class(of))]) => _ = self.is_subtype(it, of),
            (Topic::IsForeign, [Some(Class(it)), _]) => _ = self.is_foreign(it),
            (Topic::IsForeignObject, [Some(Object(it)), _]) => _ = self.is_foreign_object(it),
            (Topic::Superclass, [Some(Class(it)), _]) => _ = self.superclass(it),
            (Topic::ArrayOf, [Some(Class(it)), _]) => _ = self.array_of(it),
            (Topic::PrimitiveArray(letter), _) => _ = self.primitive_array(Kind::of(&[letter])),
            (Topic::ObjectArray, _) => _ = self.object_array(),
            (Topic::MirrorClass, _) => _ = self.mirror_class(),
            (Topic::Offsets, _) => _ = self.offsets(),
            (Topic::Keeper, [Some(Object(it)), _]) => _ = self.keeper_of(it),
            (Topic::AreSame, [Some(Object(it)), Some(Object(other))]) => _ = self.are_same(it, other),
            (Topic::Mirror, [Some(Class(it)), _]) => _ = self.mirror(it),
            (Topic::ClassOfMirror, [Some(Object(it)), _]) => _ = self.class_of_mirror(it),
            (Topic::Length, [Some(Object(it)), _]) => _ = self.length(it),
            (Topic::ReadField(offset), [Some(Object(it)), Some(Class(holder))]) => {
                _ = self.constant_field(it, holder, offset)
            }
            (Topic::ReadElement(letter, index), [Some(Object(it)), _]) => {
                _ = self.constant_element(it, Kind::of(&[letter]), index)
            }
            (Topic::CallSiteTarget(offset), [Some(Object(it)), _]) => _ = self.call_site_target(it, target(offset)),
            (Topic::ConstantTarget(offset), [Some(Object(it)), _]) => _ = self.read(it, target(offset), 0),
            (Topic::LinkedMethod { is_handle }, [Some(Object(it)), _]) => {
                _ = self.linked_method(it, if is_handle { Intrinsic::InvokeBasic } else { Intrinsic::LinkDirectly })
            }
            _ => {}
        }
    }

    /// For the log.
    fn name_question(&self, topic: Topic, subjects: [Option<Id>; 2]) -> String {
        if !serval_runtime::vm().config.print_compilation {
            return String::new();
        }
        let name = |id: Id| match id {
            Id::Class(class) => self.class(class).to_string(),
            Id::Method(method) => self.method(method).to_string(),
            Id::Object(object) => format!("a {}", self.class(self.constant_class(object))),
        };
        let subjects = subjects.into_iter().flatten().map(name).collect::<Vec<_>>().join(", ");
        match topic {
            Topic::Declared(descriptor) => format!("Declared({}) of {subjects}", descriptor.escape_ascii()),
            _ => format!("{topic:?} of {subjects}"),
        }
    }
}

impl Reply {
    pub fn new(first: Option<Id>, second: Option<Id>, bits: u64) -> Reply {
        Reply { ids: [first, second], bits }
    }

    /// For an answer that has more than 64 bits.
    pub fn hashed<const N: usize>(id: Option<Id>, words: [u64; N]) -> Reply {
        Reply::new(id, None, xxh3_64(words.map(u64::to_le_bytes).as_flattened()))
    }
}

impl From<ClassId> for Id {
    fn from(class: ClassId) -> Id {
        Id::Class(class)
    }
}

impl From<Method> for Id {
    fn from(method: Method) -> Id {
        Id::Method(method.id)
    }
}

impl From<ObjectId> for Id {
    fn from(object: ObjectId) -> Id {
        Id::Object(object)
    }
}

impl<T: Copy + Into<Id>> Answer for T {
    fn reply(&self) -> Reply {
        Reply::new(Some((*self).into()), None, 0)
    }
}

impl Answer for bool {
    fn reply(&self) -> Reply {
        Reply::new(None, None, (*self).into())
    }
}

impl Answer for i32 {
    fn reply(&self) -> Reply {
        Reply::new(None, None, *self as u64)
    }
}

impl Answer for Literal {
    fn reply(&self) -> Reply {
        match *self {
            Literal::Bits(bits) => Reply::new(None, None, bits as u64),
            Literal::Object(object) => object.reply(),
        }
    }
}

impl Answer for super::Field {
    fn reply(&self) -> Reply {
        let Access { location, kind, offset, stability } = self.access;
        let is_ordered = u64::from(location == Location::Any);
        let words = [
            is_ordered,
            kind as u64,
            offset as u64,
            stability as u64,
            self.inner.flags.into(),
            xxh3_64(&self.inner.descriptor),
        ];
        Reply::hashed(Some(self.holder.into()), words)
    }
}
