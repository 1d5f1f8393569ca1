//! Where fields go.
//!
//! The order is HotSpot's, since libraries that use `Unsafe` count on it: primitives from the largest to the smallest, then
//! references, each in the smallest gap that it fits, or else at the end. The header is four bytes shorter than HotSpot's.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_classfile::{ClassFile, FieldInfo};
use serval_heap::HEADER_BYTES;

use crate::{Class, Kind, Name, flags, vm};

const HOTSPOT_HEADER_BYTES: u32 = 12;

/// A class's declared fields and then its injected ones, each with its offset.
pub(super) struct Layout<'a> {
    pub fields: Vec<(&'a FieldInfo, u32)>,
    pub instance_end: u32,
    pub statics_end: u32,
}

impl<'a> Layout<'a> {
    pub fn new(file: &'a ClassFile, is_bootstrap: bool, superclass: Option<&Class>, statics_start: u32) -> Self {
        let mut instance = match superclass.filter(|parent| parent.fields_end > HEADER_BYTES as u32) {
            Some(parent) => Room::left_by(parent),
            None if has_guessed_offsets(file) => Room::after(HOTSPOT_HEADER_BYTES),
            None => Room::after(HEADER_BYTES as u32),
        };
        let mut statics = Room::after(statics_start);
        let injected = if is_bootstrap { injected_fields(&file.name) } else { &[] };
        let mut fields: Vec<_> = file.fields.iter().chain(injected).map(|field| (field, 0)).collect();
        let mut in_turn: Vec<_> = fields.iter_mut().enumerate().collect();
        // Injected fields come last, so that the others are where a class with the same declarations has them.
        in_turn.sort_by_key(|(index, (field, _))| {
            let kind = Kind::of(&field.descriptor);
            (*index >= file.fields.len(), kind == Kind::Reference, Reverse(kind.bytes()))
        });
        for (_, (field, offset)) in in_turn {
            let room = if is_static(field) { &mut statics } else { &mut instance };
            *offset = room.take(Kind::of(&field.descriptor).bytes() as u32);
        }
        Self { fields, instance_end: instance.end, statics_end: statics.end }
    }

    pub fn reference_offsets(&self, of_statics: bool) -> impl Iterator<Item = u32> {
        let is_wanted =
            move |field: &FieldInfo| is_static(field) == of_statics && Kind::of(&field.descriptor) == Kind::Reference;
        self.fields.iter().filter(move |(field, _)| is_wanted(field)).map(|(_, offset)| *offset)
    }

    pub fn offset_of(&self, name: &str) -> Option<u32> {
        self.fields.iter().find(|(field, _)| field.name == name).map(|(_, offset)| *offset)
    }
}

fn is_static(field: &FieldInfo) -> bool {
    field.flags & flags::STATIC != 0
}

/// Whether a class that inherits no field is, or is modelled on, `AccessibleObject` or `MethodHandles.Lookup`.
///
/// Reflection hides the fields of those two, and libraries write them all the same to get past access checks. Some have
/// HotSpot's offsets built in, and others ask for the offsets in a class of their own with the same first fields. So
/// both the originals and such copies get exactly HotSpot's offsets.
fn has_guessed_offsets(file: &ClassFile) -> bool {
    let fields = || file.fields.iter().filter(|field| !is_static(field));
    let mut kinds = fields().map(|field| Kind::of(&field.descriptor));
    let is_like_accessible =
        matches!([kinds.next(), kinds.next(), kinds.next()], [Some(Kind::Boolean), None | Some(Kind::Reference), None]);
    is_like_accessible || fields().any(|field| field.name == "allowedModes")
}

/// The bytes that no field has taken yet.
struct Room {
    gaps: Vec<Range<u32>>,
    end: u32,
}

impl Room {
    fn after(end: u32) -> Room {
        Room { gaps: Vec::new(), end }
    }

    fn left_by(class: &Class) -> Room {
        let fields = class.ancestry().flat_map(Class::fields).filter(|field| !field.is_static());
        let mut taken: Vec<_> = fields.map(|field| field.offset..field.offset + field.kind.bytes() as u32).collect();
        taken.sort_unstable_by_key(|bytes| bytes.start);
        let gaps = taken.windows(2).map(|pair| pair[0].end..pair[1].start).filter(|gap| !gap.is_empty());
        Room { gaps: gaps.collect(), end: class.fields_end }
    }

    /// Gives the offset of a new field, which is aligned to its size.
    fn take(&mut self, bytes: u32) -> u32 {
        let fits = |index: &usize| self.gaps[*index].start.next_multiple_of(bytes) + bytes <= self.gaps[*index].end;
        let free = match (0..self.gaps.len()).filter(fits).min_by_key(|index| self.gaps[*index].len()) {
            Some(index) => self.gaps.remove(index),
            None => {
                let start = self.end;
                self.end = start.next_multiple_of(bytes) + bytes;
                start..self.end
            }
        };
        let offset = free.start.next_multiple_of(bytes);
        self.gaps.extend([free.start..offset, offset + bytes..free.end].into_iter().filter(|gap| !gap.is_empty()));
        offset
    }
}

fn injected_fields(class: &Name) -> &'static [FieldInfo] {
    const OBJECT: &str = "Ljava/lang/Object;";
    let own: &[(&str, &str)] = match &class[..] {
        b"java/lang/Class" => &[("vmClass", "I"), ("protectionDomain", OBJECT), ("signers", OBJECT)],
        b"java/lang/ClassLoader" => &[("vmLoader", "J"), ("vmAnchor", OBJECT)],
        b"java/lang/Module" => &[("vmModule", "J")],
        b"java/lang/invoke/MethodHandle" => &[("vmKeeper", OBJECT)],
        b"java/lang/invoke/MemberName" => &[("vmTarget", "I")],
        _ => &[],
    };
    let from_library = vm().library.injected_fields(class);
    if own.is_empty() && from_library.is_empty() {
        return &[];
    }
    static MADE: LazyLock<Mutex<FxHashMap<Name, &'static [FieldInfo]>>> = LazyLock::new(Mutex::default);
    let field =
        |(name, descriptor): &(&str, &str)| FieldInfo::synthetic(flags::PRIVATE, (*name).into(), (*descriptor).into());
    MADE.lock()
        .entry(class.clone())
        .or_insert_with(|| own.iter().chain(from_library).map(field).collect::<Vec<_>>().leak())
}
