//! The constant pool. It keeps one offset for each entry and decodes the entry when asked.

use crate::reader::{Reader, Truncated};
use crate::{Bytes, Kind, Name};

/// The accessors for one kind of entry panic on an index of another kind. Every index that the parser or the verifier
/// has passed is of the kind that its place calls for.
#[derive(Clone, Debug)]
pub struct ConstantPool {
    pub(crate) file: Bytes,
}

/// Where each entry's tag is in the file; zero for an unusable index.
pub(crate) enum Offsets {
    /// Nearly every pool ends within 64 KB.
    Near(Box<[u16]>),
    Far(Box<[u32]>),
}

impl Default for Offsets {
    fn default() -> Self {
        Offsets::Near(Box::default())
    }
}

impl Offsets {
    pub fn new(offsets: Vec<u32>) -> Offsets {
        match offsets.iter().all(|&offset| offset <= u16::MAX.into()) {
            true => Offsets::Near(offsets.iter().map(|&offset| offset as u16).collect()),
            false => Offsets::Far(offsets.into()),
        }
    }

    fn len(&self) -> usize {
        match self {
            Offsets::Near(offsets) => offsets.len(),
            Offsets::Far(offsets) => offsets.len(),
        }
    }

    #[inline]
    fn get(&self, index: PoolIndex) -> Option<usize> {
        match self {
            Offsets::Near(offsets) => offsets.get(usize::from(index.0)).map(|&offset| offset.into()),
            Offsets::Far(offsets) => offsets.get(usize::from(index.0)).map(|&offset| offset as usize),
        }
    }
}

/// Any part of a class file leads to the constants.
impl Bytes {
    #[inline]
    fn entry(&self, index: PoolIndex) -> (u8, Reader<'_>) {
        match self.offsets().get(index) {
            None | Some(0) => (tag::UNUSABLE, Reader(&[])),
            Some(offset) => {
                let entry = &self.whole()[offset..];
                (entry[0], Reader(&entry[1..]))
            }
        }
    }

    #[inline]
    pub(crate) fn constant_text(&self, index: PoolIndex) -> Option<&[u8]> {
        let (tag::UTF8, mut body) = self.entry(index) else { return None };
        body.text().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PoolIndex(pub u16);

impl PoolIndex {
    /// `None` for zero, which stands for "absent" in the format.
    #[inline]
    pub(crate) fn nonzero(self) -> Option<PoolIndex> {
        (self.0 != 0).then_some(self)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Utf8(Name),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(PoolIndex),
    String(PoolIndex),
    Field {
        class: PoolIndex,
        name_and_type: PoolIndex,
    },
    Method {
        class: PoolIndex,
        name_and_type: PoolIndex,
    },
    InterfaceMethod {
        class: PoolIndex,
        name_and_type: PoolIndex,
    },
    NameAndType {
        name: PoolIndex,
        descriptor: PoolIndex,
    },
    MethodHandle {
        kind: u8,
        member: PoolIndex,
    },
    MethodType(PoolIndex),
    Dynamic {
        bootstrap: u16,
        name_and_type: PoolIndex,
    },
    InvokeDynamic {
        bootstrap: u16,
        name_and_type: PoolIndex,
    },
    /// Index zero, and the index after a `Long` or `Double`.
    Unusable,
}

/// A field, method or interface-method reference.
#[derive(Clone, Debug)]
pub struct MemberRef {
    pub class: PoolIndex,
    pub name: Name,
    pub descriptor: Name,
    pub is_interface: bool,
}

/// The `kind` of a method-handle constant.
pub mod reference_kind {
    pub const GET_FIELD: u8 = 1;
    pub const GET_STATIC: u8 = 2;
    pub const PUT_FIELD: u8 = 3;
    pub const PUT_STATIC: u8 = 4;
    pub const INVOKE_VIRTUAL: u8 = 5;
    pub const INVOKE_STATIC: u8 = 6;
    pub const INVOKE_SPECIAL: u8 = 7;
    pub const NEW_INVOKE_SPECIAL: u8 = 8;
    pub const INVOKE_INTERFACE: u8 = 9;
}

pub(crate) mod tag {
    pub const UNUSABLE: u8 = 0;
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

impl ConstantPool {
    /// One more than the highest index.
    #[allow(clippy::len_without_is_empty, reason = "index zero always counts")]
    pub fn len(&self) -> usize {
        self.file.offsets().len()
    }

    /// `None` past the end of the pool.
    pub fn get(&self, index: PoolIndex) -> Option<Constant> {
        self.file.offsets().get(index)?;
        self.decode(index).ok()
    }

    pub fn utf8(&self, index: PoolIndex) -> Name {
        self.name(self.text(index))
    }

    pub fn class_name(&self, index: PoolIndex) -> Name {
        self.name(self.class_text(index))
    }

    pub fn name_and_type(&self, index: PoolIndex) -> (Name, Name) {
        let (name, descriptor) = self.name_and_type_text(index);
        (self.name(name), self.name(descriptor))
    }

    pub fn member(&self, index: PoolIndex) -> MemberRef {
        let (class, name, descriptor) = self.member_text(index);
        let is_interface = self.tag(index) == tag::INTERFACE_METHOD;
        MemberRef { class, name: self.name(name), descriptor: self.name(descriptor), is_interface }
    }

    /// A `Utf8` entry, borrowed.
    #[inline]
    pub fn text(&self, index: PoolIndex) -> &[u8] {
        self.try_text(index).expect("a Utf8 constant")
    }

    /// The name in a `Class` entry, borrowed.
    #[inline]
    pub fn class_text(&self, index: PoolIndex) -> &[u8] {
        self.try_class_text(index).expect("a Class constant")
    }

    /// The name and descriptor of a member reference, `Dynamic` or `InvokeDynamic`, borrowed.
    #[inline]
    pub fn name_and_descriptor(&self, index: PoolIndex) -> (&[u8], &[u8]) {
        let (_, name, descriptor) = self.member_text(index);
        (name, descriptor)
    }

    /// The descriptor of the value that `ldc` and its kin push; `None` if the entry cannot be loaded.
    pub fn loaded_type(&self, index: PoolIndex) -> Option<&[u8]> {
        Some(match self.tag(index) {
            tag::INTEGER => b"I",
            tag::FLOAT => b"F",
            tag::LONG => b"J",
            tag::DOUBLE => b"D",
            tag::STRING => b"Ljava/lang/String;",
            tag::CLASS => b"Ljava/lang/Class;",
            tag::METHOD_HANDLE => b"Ljava/lang/invoke/MethodHandle;",
            tag::METHOD_TYPE => b"Ljava/lang/invoke/MethodType;",
            tag::DYNAMIC => self.name_and_descriptor(index).1,
            _ => return None,
        })
    }

    pub(crate) fn loaded_kind(&self, index: PoolIndex) -> Option<Kind> {
        self.loaded_type(index).map(Kind::of)
    }

    /// The whole class file that this pool is part of.
    pub fn file(&self) -> &Bytes {
        &self.file
    }

    #[inline]
    pub(crate) fn name(&self, text: &[u8]) -> Name {
        Name(self.file.share(text))
    }

    #[inline]
    fn entry(&self, index: PoolIndex) -> (u8, Reader<'_>) {
        self.file.entry(index)
    }

    #[inline]
    pub(crate) fn tag(&self, index: PoolIndex) -> u8 {
        self.entry(index).0
    }

    #[inline]
    pub(crate) fn try_text(&self, index: PoolIndex) -> Option<&[u8]> {
        self.file.constant_text(index)
    }

    #[inline]
    pub(crate) fn try_class_text(&self, index: PoolIndex) -> Option<&[u8]> {
        let (tag::CLASS, mut body) = self.entry(index) else { return None };
        self.try_text(body.index().ok()?)
    }

    #[inline]
    fn pair(&self, index: PoolIndex) -> (PoolIndex, PoolIndex) {
        let mut body = self.entry(index).1;
        body.index().ok().zip(body.index().ok()).expect("a constant of two indices")
    }

    #[inline]
    pub(crate) fn name_and_type_text(&self, index: PoolIndex) -> (&[u8], &[u8]) {
        let (name, descriptor) = self.pair(index);
        (self.text(name), self.text(descriptor))
    }

    #[inline]
    pub(crate) fn member_text(&self, index: PoolIndex) -> (PoolIndex, &[u8], &[u8]) {
        let (class, name_and_type) = self.pair(index);
        let (name, descriptor) = self.name_and_type_text(name_and_type);
        (class, name, descriptor)
    }

    fn decode(&self, index: PoolIndex) -> Result<Constant, Truncated> {
        let (tag, mut body) = self.entry(index);
        Ok(match tag {
            tag::UTF8 => Constant::Utf8(self.name(body.text()?)),
            tag::INTEGER => Constant::Integer(body.i32()?),
            tag::FLOAT => Constant::Float(f32::from_be_bytes(body.array()?)),
            tag::LONG => Constant::Long(i64::from_be_bytes(body.array()?)),
            tag::DOUBLE => Constant::Double(f64::from_be_bytes(body.array()?)),
            tag::CLASS => Constant::Class(body.index()?),
            tag::STRING => Constant::String(body.index()?),
            tag::FIELD => Constant::Field { class: body.index()?, name_and_type: body.index()? },
            tag::METHOD => Constant::Method { class: body.index()?, name_and_type: body.index()? },
            tag::INTERFACE_METHOD => Constant::InterfaceMethod { class: body.index()?, name_and_type: body.index()? },
            tag::NAME_AND_TYPE => Constant::NameAndType { name: body.index()?, descriptor: body.index()? },
            tag::METHOD_HANDLE => Constant::MethodHandle { kind: body.u8()?, member: body.index()? },
            tag::METHOD_TYPE => Constant::MethodType(body.index()?),
            tag::DYNAMIC => Constant::Dynamic { bootstrap: body.u16()?, name_and_type: body.index()? },
            tag::INVOKE_DYNAMIC => Constant::InvokeDynamic { bootstrap: body.u16()?, name_and_type: body.index()? },
            _ => Constant::Unusable,
        })
    }
}
