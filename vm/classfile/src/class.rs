//! The parsed form of a class: immutable, and independent of any loader.

use std::sync::OnceLock;

use crate::attribute::{Attribute, Place};
use crate::reader::rows;
use crate::{Attributes, Bytes, ConstantPool, Name, PoolIndex, flags};

#[derive(Clone, Debug)]
pub struct ClassFile {
    pub major: u16,
    pub minor: u16,
    pub pool: ConstantPool,
    pub flags: u16,
    pub this_class: PoolIndex,
    pub name: Name,
    pub super_name: Option<Name>,
    pub interfaces: Vec<Name>,
    pub fields: Vec<FieldInfo>,
    pub methods: Vec<MethodInfo>,
    pub source_file: Option<Name>,
    pub bootstrap_methods: Vec<BootstrapMethod>,
    pub inner_classes: Vec<InnerClass>,
    /// A `Class`, and the `NameAndType` of a method of it.
    pub enclosing_method: Option<(PoolIndex, Option<PoolIndex>)>,
    pub nest_host: Option<PoolIndex>,
    pub nest_members: Vec<PoolIndex>,
    pub permitted_subclasses: Option<Vec<PoolIndex>>,
    pub record_components: Option<Vec<RecordComponent>>,
    pub(crate) attributes: u32,
    pub(crate) digest: OnceLock<u64>,
}

/// A hash of a class file's bytes that is the same in every process.
pub fn digest(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

impl ClassFile {
    pub fn attributes(&self) -> Attributes<'_> {
        Attributes::new(&self.pool.file, self.attributes, Place::Class)
    }

    /// Spares [`ClassFile::digest`] its work, if the caller has done it.
    pub fn with_digest(self, digest: Option<u64>) -> ClassFile {
        ClassFile { digest: digest.map_or(self.digest, OnceLock::from), ..self }
    }

    pub fn digest(&self) -> u64 {
        *self.digest.get_or_init(|| digest(&self.pool.file))
    }

    pub fn is_interface(&self) -> bool {
        self.flags & flags::INTERFACE != 0
    }

    pub fn field(&self, name: &[u8], descriptor: &[u8]) -> Option<&FieldInfo> {
        self.fields.iter().find(|field| *field.name == *name && *field.descriptor == *descriptor)
    }

    pub fn method(&self, name: &[u8], descriptor: &[u8]) -> Option<&MethodInfo> {
        self.methods.iter().find(|method| *method.name == *name && *method.descriptor == *descriptor)
    }
}

#[derive(Clone, Debug)]
pub struct FieldInfo {
    pub flags: u16,
    pub name: Name,
    pub descriptor: Name,
    /// Only static fields have one.
    pub constant_value: Option<PoolIndex>,
    pub(crate) attributes: u32,
}

impl FieldInfo {
    /// A field that is in no class file.
    pub fn synthetic(flags: u16, name: Name, descriptor: Name) -> FieldInfo {
        FieldInfo { flags: flags | flags::SYNTHETIC, name, descriptor, constant_value: None, attributes: 0 }
    }

    pub fn attributes(&self) -> Attributes<'_> {
        Attributes::new(&self.name.0, self.attributes, Place::InstanceField)
    }
}

/// A large app has a few hundred thousand of these, so they hold only what running needs.
#[derive(Clone, Debug)]
pub struct MethodInfo {
    pub flags: u16,
    pub name: Name,
    pub descriptor: Name,
    pub code: Option<Code>,
    pub(crate) attributes: u32,
}

impl MethodInfo {
    pub fn is_static(&self) -> bool {
        self.flags & flags::STATIC != 0
    }

    pub fn attributes(&self) -> Attributes<'_> {
        Attributes::new(&self.name.0, self.attributes, Place::Method)
    }
}

#[derive(Clone, Debug)]
pub struct Code {
    pub max_stack: u16,
    pub max_locals: u16,
    /// In the class file they are followed by the handlers, and then by the attributes.
    pub bytes: Bytes,
    pub(crate) handler_count: u16,
}

impl Code {
    /// In the order in which they are tried.
    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> {
        (0..self.handler_count.into()).map(|index| self.handler(index))
    }

    pub fn handler(&self, index: usize) -> Handler {
        let table = &self.bytes.following()[2..][..8 * usize::from(self.handler_count)];
        let [start, end, target, class] = rows(&table[8 * index..]).next().expect("the index of a handler");
        Handler { start, end, target, catch_type: PoolIndex(class).nonzero() }
    }

    /// The source line of the instruction at `bci`.
    pub fn line_at(&self, bci: u16) -> Option<u16> {
        let mut best = None;
        for [start, line] in self.rows(Attribute::LineNumberTable) {
            if start == bci {
                return Some(line);
            }
            if start < bci && best.is_none_or(|(best_start, _)| start >= best_start) {
                best = Some((start, line));
            }
        }
        best.map(|(_, line)| line)
    }

    pub(crate) fn attributes(&self) -> Attributes<'_> {
        let start = self.bytes.range_of(&self.bytes).end + 2 + 8 * u32::from(self.handler_count);
        Attributes::new(&self.bytes, start, Place::Code)
    }

    /// The rows of all of its tables of one kind.
    pub(crate) fn rows<const N: usize>(&self, table: Attribute) -> impl Iterator<Item = [u16; N]> {
        self.attributes().bodies(table).flat_map(|body| rows(&body[2..]))
    }
}

/// An exception handler for the instructions in `start..end`. Without a `catch_type` it catches everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub target: u16,
    pub catch_type: Option<PoolIndex>,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: u16) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

#[derive(Clone, Debug)]
pub struct BootstrapMethod {
    pub handle: PoolIndex,
    pub arguments: Vec<PoolIndex>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InnerClass {
    pub inner: PoolIndex,
    pub outer: Option<PoolIndex>,
    pub name: Option<Name>,
    pub flags: u16,
}

#[derive(Clone, Debug)]
pub struct RecordComponent {
    pub name: Name,
    pub descriptor: Name,
    pub(crate) attributes: u32,
}

impl RecordComponent {
    pub fn attributes(&self) -> Attributes<'_> {
        Attributes::new(&self.name.0, self.attributes, Place::RecordComponent)
    }
}
