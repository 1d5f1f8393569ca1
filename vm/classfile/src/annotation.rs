//! Reading annotations without loading any class. The parser does not check them (JVMS 4.8), so this module does.

use crate::reader::{Reader, Truncated};
use crate::{Constant, ConstantPool, Name};

#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    /// A field descriptor, such as `Ljava/lang/Deprecated;`.
    pub descriptor: Name,
    /// The elements that were written; those left at their defaults are absent.
    pub elements: Vec<(Name, ElementValue)>,
}

impl Annotation {
    pub fn get(&self, element: &str) -> Option<&ElementValue> {
        self.elements.iter().find(|(name, _)| name == element).map(|(_, value)| value)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ElementValue {
    Boolean(bool),
    /// Also a `byte`, `char` or `short`.
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    String(Name),
    Enum {
        descriptor: Name,
        constant: Name,
    },
    /// A field descriptor, or `V`.
    Class(Name),
    Annotation(Annotation),
    Array(Vec<ElementValue>),
}

/// The annotations in the body of a `RuntimeVisibleAnnotations` attribute; `None` if it is malformed.
pub fn read_annotations(pool: &ConstantPool, annotations: &[u8]) -> Option<Vec<Annotation>> {
    Reader(annotations).list(|reader| annotation(pool, reader, 0)).ok()
}

/// The descriptor of each annotation's type, as far as the attribute is well formed.
pub fn annotation_types<'a>(pool: &'a ConstantPool, annotations: &'a [u8]) -> impl Iterator<Item = Name> + 'a {
    let mut reader = Reader(annotations);
    (0..reader.u16().unwrap_or(0)).map_while(move |_| Some(annotation(pool, &mut reader, 0).ok()?.descriptor))
}

/// The body of a `RuntimeVisibleParameterAnnotations` attribute, as text without pool indexes.
pub(crate) fn describe_parameter_annotations(pool: &ConstantPool, body: &[u8]) -> String {
    let mut reader = Reader(body);
    let lists = (0..reader.u8().unwrap_or(0)).map(|_| reader.list(|reader| annotation(pool, reader, 0)).ok());
    format!("{:?}", lists.collect::<Vec<_>>())
}

/// The same for an `AnnotationDefault` attribute.
pub(crate) fn describe_default(pool: &ConstantPool, body: &[u8]) -> String {
    format!("{:?}", value(pool, &mut Reader(body), 0).ok())
}

/// The same for a `RuntimeVisibleTypeAnnotations` attribute outside code (JVMS 4.7.20).
pub(crate) fn describe_type_annotations(pool: &ConstantPool, body: &[u8]) -> String {
    let annotations = Reader(body).list(|reader| {
        let sort = reader.u8()?;
        let target = reader.take(match sort {
            0x13..=0x15 => 0,
            0x00 | 0x01 | 0x16 => 1,
            _ => 2,
        })?;
        let steps = usize::from(reader.u8()?);
        Ok::<_, Malformed>((sort, target, reader.take(2 * steps)?, annotation(pool, reader, 0)?))
    });
    format!("{:?}", annotations.ok())
}

/// Bounds the recursion. Source code cannot nest an annotation type in itself, so real ones stay far below.
const MAX_DEPTH: u32 = 64;

struct Malformed;

impl From<Truncated> for Malformed {
    fn from(_: Truncated) -> Malformed {
        Malformed
    }
}

fn annotation(pool: &ConstantPool, reader: &mut Reader, depth: u32) -> Result<Annotation, Malformed> {
    let descriptor = name(pool, reader)?;
    let elements = reader.list(|reader| Ok::<_, Malformed>((name(pool, reader)?, value(pool, reader, depth + 1)?)))?;
    Ok(Annotation { descriptor, elements })
}

fn name(pool: &ConstantPool, reader: &mut Reader) -> Result<Name, Malformed> {
    Ok(pool.name(pool.try_text(reader.index()?).ok_or(Malformed)?))
}

fn value(pool: &ConstantPool, reader: &mut Reader, depth: u32) -> Result<ElementValue, Malformed> {
    if depth > MAX_DEPTH {
        return Err(Malformed);
    }
    Ok(match reader.u8()? {
        b's' => ElementValue::String(name(pool, reader)?),
        b'e' => ElementValue::Enum { descriptor: name(pool, reader)?, constant: name(pool, reader)? },
        b'c' => ElementValue::Class(name(pool, reader)?),
        b'@' => ElementValue::Annotation(annotation(pool, reader, depth)?),
        b'[' => ElementValue::Array(reader.list(|reader| value(pool, reader, depth + 1))?),
        tag => match (tag, pool.get(reader.index()?).ok_or(Malformed)?) {
            (b'Z', Constant::Integer(value)) => ElementValue::Boolean(value != 0),
            (b'B' | b'C' | b'S' | b'I', Constant::Integer(value)) => ElementValue::Int(value),
            (b'J', Constant::Long(value)) => ElementValue::Long(value),
            (b'F', Constant::Float(value)) => ElementValue::Float(value),
            (b'D', Constant::Double(value)) => ElementValue::Double(value),
            _ => return Err(Malformed),
        },
    })
}
