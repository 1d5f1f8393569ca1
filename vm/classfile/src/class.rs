//! The parsed form of a class: immutable, and independent of any loader.

use crate::reader::{Reader, rows};
use crate::{Bytes, ConstantPool, Name, PoolIndex, flags};

/// Annotation fields hold the raw body of the attribute with the run-time visible annotations.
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
    pub signature: Option<Name>,
    pub bootstrap_methods: Vec<BootstrapMethod>,
    pub inner_classes: Vec<InnerClass>,
    /// A `Class`, and the `NameAndType` of a method of it.
    pub enclosing_method: Option<(PoolIndex, Option<PoolIndex>)>,
    pub nest_host: Option<PoolIndex>,
    pub nest_members: Vec<PoolIndex>,
    pub permitted_subclasses: Option<Vec<PoolIndex>>,
    pub record_components: Option<Vec<RecordComponent>>,
    pub annotations: Option<Bytes>,
    pub type_annotations: Option<Bytes>,
}

impl ClassFile {
    pub fn is_interface(&self) -> bool {
        self.flags & flags::INTERFACE != 0
    }

    /// Whether the class depends on preview features, and so may load only under `--enable-preview`.
    pub fn uses_preview(&self) -> bool {
        self.major >= 56 && self.minor == u16::MAX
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
    pub signature: Option<Name>,
    pub annotations: Option<Bytes>,
    pub type_annotations: Option<Bytes>,
}

#[derive(Clone, Debug)]
pub struct MethodInfo {
    pub flags: u16,
    pub name: Name,
    pub descriptor: Name,
    pub code: Option<Code>,
    pub(crate) details: Option<Box<MethodDetails>>,
}

/// What most methods lack, and only reflection reads.
#[derive(Clone, Debug, Default)]
pub(crate) struct MethodDetails {
    pub exceptions: Box<[PoolIndex]>,
    pub signature: Option<Name>,
    pub annotations: Option<Bytes>,
    pub parameter_annotations: Option<Bytes>,
    pub annotation_default: Option<Bytes>,
    pub type_annotations: Option<Bytes>,
    pub parameters: Option<Box<[MethodParameter]>>,
}

impl MethodInfo {
    pub fn is_static(&self) -> bool {
        self.flags & flags::STATIC != 0
    }

    /// The classes of the `throws` clause.
    pub fn exceptions(&self) -> &[PoolIndex] {
        self.details.as_ref().map_or(&[], |details| &details.exceptions)
    }

    pub fn signature(&self) -> Option<&Name> {
        self.details.as_ref()?.signature.as_ref()
    }

    pub fn annotations(&self) -> Option<&Bytes> {
        self.details.as_ref()?.annotations.as_ref()
    }

    pub fn parameter_annotations(&self) -> Option<&Bytes> {
        self.details.as_ref()?.parameter_annotations.as_ref()
    }

    pub fn annotation_default(&self) -> Option<&Bytes> {
        self.details.as_ref()?.annotation_default.as_ref()
    }

    pub fn type_annotations(&self) -> Option<&Bytes> {
        self.details.as_ref()?.type_annotations.as_ref()
    }

    pub fn parameters(&self) -> Option<&[MethodParameter]> {
        self.details.as_ref()?.parameters.as_deref()
    }
}

/// An entry of `MethodParameters`. Its index is unchecked, because a bad one is reflection's to report.
#[derive(Clone, Copy, Debug)]
pub struct MethodParameter {
    pub name: Option<PoolIndex>,
    pub flags: u16,
}

#[derive(Clone, Debug)]
pub struct Code {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytes: Bytes,
    pub handlers: Box<[Handler]>,
    /// Rows of (first offset, line).
    pub(crate) lines: Option<Bytes>,
}

impl Code {
    /// The source line of the instruction at `bci`.
    pub fn line_at(&self, bci: u16) -> Option<u16> {
        let mut best = None;
        for [start, line] in rows(self.lines.as_ref()?) {
            if start == bci {
                return Some(line);
            }
            if start < bci && best.is_none_or(|(best_start, _)| start >= best_start) {
                best = Some((start, line));
            }
        }
        best.map(|(_, line)| line)
    }

    /// The bodies of this code's attributes of the given name. They follow the handlers in the class file.
    pub(crate) fn attributes<'a>(&'a self, pool: &'a ConstantPool, name: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut reader = Reader(self.bytes.following().get(2 + 8 * self.handlers.len()..).unwrap_or_default());
        (0..reader.u16().unwrap_or(0))
            .map_while(move |_| reader.attribute().ok())
            .filter(move |&(index, _)| pool.try_text(index) == Some(name))
            .map(|(_, body)| body)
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
    pub signature: Option<Name>,
    pub annotations: Option<Bytes>,
    pub type_annotations: Option<Bytes>,
}
