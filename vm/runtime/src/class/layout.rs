//! Where fields go.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_classfile::{ClassFile, FieldInfo};

use crate::{Kind, Name, flags, vm};

/// A class's declared fields and then its injected ones, each with its offset.
pub(super) struct Layout<'a> {
    pub fields: Vec<(&'a FieldInfo, u32)>,
    pub instance_end: u32,
    pub statics_end: u32,
}

impl<'a> Layout<'a> {
    pub fn new(file: &'a ClassFile, is_bootstrap: bool, instance_start: u32, statics_start: u32) -> Self {
        let injected = if is_bootstrap { injected_fields(&file.name) } else { &[] };
        let mut fields: Vec<_> = file.fields.iter().chain(injected).map(|field| (field, 0)).collect();
        let instance_end = pack(&mut fields, false, instance_start);
        let statics_end = pack(&mut fields, true, statics_start);
        Self { fields, instance_end, statics_end }
    }

    pub fn reference_offsets(&self, is_static: bool) -> impl Iterator<Item = u32> {
        let is_wanted = move |field: &FieldInfo| {
            (field.flags & flags::STATIC != 0) == is_static && Kind::of(&field.descriptor) == Kind::Reference
        };
        self.fields.iter().filter(move |(field, _)| is_wanted(field)).map(|(_, offset)| *offset)
    }

    pub fn offset_of(&self, name: &str) -> Option<u32> {
        self.fields.iter().find(|(field, _)| field.name == name).map(|(_, offset)| *offset)
    }
}

/// Takes at each step the largest field that is aligned, so that small ones fill the gap after a superclass.
fn pack(fields: &mut [(&FieldInfo, u32)], is_static: bool, mut end: u32) -> u32 {
    const SIZES: [u32; 5] = [8, 4, 4, 2, 1];
    let mut waiting: [Vec<usize>; 5] = Default::default();
    for (index, (field, _)) in fields.iter().enumerate().rev() {
        if (field.flags & flags::STATIC != 0) == is_static {
            let group = match Kind::of(&field.descriptor) {
                Kind::Long | Kind::Double => 0,
                Kind::Reference => 1,
                Kind::Int | Kind::Float => 2,
                Kind::Char | Kind::Short => 3,
                _ => 4,
            };
            waiting[group].push(index);
        }
    }
    while waiting.iter().any(|group| !group.is_empty()) {
        let mut aligned = waiting.iter_mut().zip(SIZES).filter(|(_, size)| end.is_multiple_of(*size));
        match aligned.find_map(|(group, size)| Some((group.pop()?, size))) {
            Some((index, size)) => {
                fields[index].1 = end;
                end += size;
            }
            None => end += 1,
        }
    }
    end
}

fn injected_fields(class: &Name) -> &'static [FieldInfo] {
    const OBJECT: &str = "Ljava/lang/Object;";
    let own: &[(&str, &str)] = match &class[..] {
        b"java/lang/Class" => &[("vmClass", "I"), ("protectionDomain", OBJECT), ("signers", OBJECT)],
        b"java/lang/ClassLoader" => &[("vmLoader", "J"), ("vmAnchor", OBJECT)],
        b"java/lang/Module" => &[("vmModule", "J")],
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
