//! The bootstrap loader's classes and the objects that they hold, in a form that another process can restore.
//!
//! A class is kept as its name, its state and the content of its mirror; the restoring VM loads and links it as usual.
//! Nothing here knows which state may outlive a process: the caller does.

mod capture;
mod restore;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serval_heap::{ARRAY_BASE, LENGTH_OFFSET};

use crate::{Class, Kind, Ref};

/// In `objects` and in mirrors, each reference is a [`Link`], and a header has its class's number for its address.
#[derive(Serialize, Deserialize, Default)]
pub struct Graph<'a> {
    /// Each comes after those that it needs in order to be made.
    #[serde(borrow)]
    classes: Vec<SavedClass<'a>>,
    #[serde(borrow)]
    objects: Cow<'a, [u8]>,
    root: Link,
    interned: Vec<Link>,
    /// How many the identity hashes of the saved objects may have used.
    hash_numbers: u32,
    #[serde(borrow)]
    targets: Vec<Target<'a>>,
}

#[derive(Serialize, Deserialize)]
struct SavedClass<'a> {
    #[serde(borrow)]
    origin: Origin<'a>,
    is_initialized: bool,
    #[serde(borrow)]
    mirror: Cow<'a, [u8]>,
}

#[derive(Serialize, Deserialize)]
enum Origin<'a> {
    /// By the letter of its descriptor.
    Primitive(u8),
    ArrayOf(u32),
    Library(#[serde(borrow)] Cow<'a, [u8]>),
    Generated {
        #[serde(borrow)]
        file: Cow<'a, [u8]>,
        source: Option<String>,
        is_hidden: bool,
        is_strong: bool,
        nest_host: Option<u32>,
    },
}

/// The method that a `MemberName` has been resolved to.
#[derive(Serialize, Deserialize)]
struct Target<'a> {
    member: Link,
    class: u32,
    #[serde(borrow)]
    name: Cow<'a, [u8]>,
    #[serde(borrow)]
    descriptor: Cow<'a, [u8]>,
}

/// Null if zero, a mirror if odd, and else one of the objects.
#[derive(Serialize, Deserialize, Clone, Copy, Default)]
struct Link(u32);

impl Link {
    fn to_mirror(class: u32) -> Link {
        Link(class * 2 + 1)
    }

    fn to_object(offset: usize) -> Link {
        Link(offset as u32 + 2)
    }

    /// `objects` is the address of the first object.
    fn follow(self, classes: &[&Class], objects: usize) -> Ref {
        match self.0 as usize {
            0 => Ref::NULL,
            link if link % 2 == 1 => classes[link / 2].mirror,
            link => Ref::from_address(objects + link - 2),
        }
    }
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_ne_bytes(*bytes[offset..].first_chunk().expect("a word lies within its object"))
}

/// The size of the object with which `bytes` start.
fn object_bytes(class: &Class, bytes: &[u8]) -> usize {
    match class.is_array() {
        true => class.shape.array_bytes(word(bytes, LENGTH_OFFSET) as usize),
        false => class.instance_bytes as usize,
    }
}

/// Finds the references in objects, weak ones too, which are saved as if no collection had come yet.
struct Slots {
    /// By class number, those of an instance.
    of_instances: Vec<Vec<usize>>,
}

impl Slots {
    fn add(&mut self, class: &Class) {
        self.of_instances.push(reference_fields(class.ancestry(), false).collect());
    }

    fn of_object(&self, number: u32, class: &Class, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let has_elements = class.component.is_some_and(|component| component.kind == Kind::Reference);
        let elements = 0..if has_elements { word(bytes, LENGTH_OFFSET) as usize } else { 0 };
        self.of_instances[number as usize].iter().copied().chain(elements.map(|index| ARRAY_BASE + index * 4))
    }

    fn of_mirror(class: &Class) -> impl Iterator<Item = usize> {
        reference_fields([crate::classes::CLASS.get()], false).chain(reference_fields([class], true))
    }
}

fn reference_fields<'a>(classes: impl IntoIterator<Item = &'a Class>, are_static: bool) -> impl Iterator<Item = usize> {
    (classes.into_iter().flat_map(Class::fields))
        .filter(move |field| field.kind == Kind::Reference && field.is_static() == are_static)
        .map(|field| field.offset as usize)
}
