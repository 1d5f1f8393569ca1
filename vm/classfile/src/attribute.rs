//! Reading attributes when they are asked for. Few ever are, so the parser only checks them and notes where they start.

use crate::parser::version::*;
use crate::reader::{Reader, rows};
use crate::{Bytes, Name, PoolIndex};

/// A table of attributes that the parser has checked. Annotations are the raw bodies of the run-time visible ones.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    /// Any part of the class file.
    file: &'a Bytes,
    /// Zero if there is no table.
    start: u32,
    place: Place,
}

/// An entry of `MethodParameters`. Its index is unchecked, because a bad one is reflection's to report.
#[derive(Clone, Copy, Debug)]
pub struct MethodParameter {
    pub name: Option<PoolIndex>,
    pub flags: u16,
}

impl<'a> Attributes<'a> {
    pub(crate) fn new(file: &'a Bytes, start: u32, place: Place) -> Self {
        Attributes { file, start, place }
    }

    pub fn signature(self) -> Option<Name> {
        let index = Reader(self.last(Attribute::Signature)?).index().ok()?;
        Some(Name(self.file.share(self.file.constant_text(index)?)))
    }

    pub fn annotations(self) -> Option<&'a [u8]> {
        self.last(Attribute::Annotations)
    }

    pub fn type_annotations(self) -> Option<&'a [u8]> {
        self.last(Attribute::TypeAnnotations)
    }

    pub fn parameter_annotations(self) -> Option<&'a [u8]> {
        self.last(Attribute::ParameterAnnotations)
    }

    pub fn annotation_default(self) -> Option<&'a [u8]> {
        self.last(Attribute::AnnotationDefault)
    }

    /// The classes of a method's `throws` clause.
    pub fn exceptions(self) -> Vec<PoolIndex> {
        let table = self.last(Attribute::Exceptions).map_or(&[][..], |body| &body[2..]);
        rows(table).map(|[index]| PoolIndex(index)).collect()
    }

    pub fn parameters(self) -> Option<Vec<MethodParameter>> {
        let table = &self.last(Attribute::MethodParameters)?[1..];
        Some(rows(table).map(|[name, flags]| MethodParameter { name: PoolIndex(name).nonzero(), flags }).collect())
    }

    fn last(self, wanted: Attribute) -> Option<&'a [u8]> {
        self.bodies(wanted).last()
    }

    pub(crate) fn bodies(self, wanted: Attribute) -> impl Iterator<Item = &'a [u8]> {
        let whole = self.file.whole();
        let mut reader = Reader(if self.start == 0 { &[] } else { &whole[self.start as usize..] });
        let kind = move |name| {
            let major = u16::from_be_bytes([whole[6], whole[7]]);
            Attribute::recognize(self.file.constant_text(name)?, self.place, major)
        };
        (0..reader.u16().unwrap_or(0))
            .map_while(move |_| reader.attribute().ok())
            .filter_map(move |(name, body)| (kind(name) == Some(wanted)).then_some(body))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attribute {
    AnnotationDefault,
    Annotations,
    BootstrapMethods,
    Code,
    ConstantValue,
    Deprecated,
    EnclosingMethod,
    Exceptions,
    InnerClasses,
    InvisibleAnnotations,
    InvisibleParameterAnnotations,
    InvisibleTypeAnnotations,
    LineNumberTable,
    LocalVariableTable,
    LocalVariableTypeTable,
    MethodParameters,
    NestHost,
    NestMembers,
    ParameterAnnotations,
    PermittedSubclasses,
    Record,
    Signature,
    SourceDebugExtension,
    SourceFile,
    StackMapTable,
    Synthetic,
    TypeAnnotations,
}

/// What an attribute table belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Class,
    StaticField,
    InstanceField,
    Method,
    Code,
    RecordComponent,
}

impl Attribute {
    /// An attribute has its meaning only in its own place, and from the version that introduced it.
    pub fn recognize(name: &[u8], place: Place, major: u16) -> Option<Attribute> {
        use Attribute::*;
        let (attribute, since) = match (place, name) {
            (Place::Code, b"LineNumberTable") => (LineNumberTable, JAVA_1),
            (Place::Code, b"LocalVariableTable") => (LocalVariableTable, JAVA_1),
            (Place::Code, b"LocalVariableTypeTable") => (LocalVariableTypeTable, JAVA_5),
            (Place::Code, b"StackMapTable") => (StackMapTable, JAVA_6),
            (Place::Code, _) => return None,
            (Place::Method, b"Code") => (Code, JAVA_1),
            (Place::Method, b"Exceptions") => (Exceptions, JAVA_1),
            (Place::Method, b"MethodParameters") => (MethodParameters, JAVA_1),
            (Place::Method, b"AnnotationDefault") => (AnnotationDefault, JAVA_5),
            (Place::Method, b"RuntimeVisibleParameterAnnotations") => (ParameterAnnotations, JAVA_5),
            (Place::Method, b"RuntimeInvisibleParameterAnnotations") => (InvisibleParameterAnnotations, JAVA_5),
            (Place::StaticField, b"ConstantValue") => (ConstantValue, JAVA_1),
            (Place::Class, b"SourceFile") => (SourceFile, JAVA_1),
            (Place::Class, b"SourceDebugExtension") => (SourceDebugExtension, JAVA_1),
            (Place::Class, b"InnerClasses") => (InnerClasses, JAVA_1),
            (Place::Class, b"EnclosingMethod") => (EnclosingMethod, JAVA_5),
            (Place::Class, b"BootstrapMethods") => (BootstrapMethods, JAVA_7),
            (Place::Class, b"NestHost") => (NestHost, JAVA_11),
            (Place::Class, b"NestMembers") => (NestMembers, JAVA_11),
            (Place::Class, b"Record") => (Record, JAVA_16),
            (Place::Class, b"PermittedSubclasses") => (PermittedSubclasses, JAVA_17),
            (_, b"Signature") => (Signature, JAVA_5),
            (_, b"RuntimeVisibleAnnotations") => (Annotations, JAVA_5),
            (_, b"RuntimeInvisibleAnnotations") => (InvisibleAnnotations, JAVA_5),
            (_, b"RuntimeVisibleTypeAnnotations") => (TypeAnnotations, JAVA_5),
            (_, b"RuntimeInvisibleTypeAnnotations") => (InvisibleTypeAnnotations, JAVA_5),
            (Place::RecordComponent, _) => return None,
            (_, b"Synthetic") => (Synthetic, JAVA_1),
            (_, b"Deprecated") => (Deprecated, JAVA_1),
            _ => return None,
        };
        (major >= since).then_some(attribute)
    }

    pub fn may_repeat(self) -> bool {
        use Attribute::*;
        matches!(
            self,
            Deprecated | Exceptions | LineNumberTable | LocalVariableTable | LocalVariableTypeTable | Synthetic
        )
    }
}
