//! Reading field and method descriptors. The input is taken to be well formed; other input gives no panic.

use crate::name::text;

/// The type of a value, with all reference types as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

impl Kind {
    /// The kind of a field descriptor or return type.
    #[inline]
    pub fn of(descriptor: &[u8]) -> Kind {
        match descriptor.first() {
            Some(b'Z') => Kind::Boolean,
            Some(b'B') => Kind::Byte,
            Some(b'C') => Kind::Char,
            Some(b'S') => Kind::Short,
            Some(b'I') => Kind::Int,
            Some(b'J') => Kind::Long,
            Some(b'F') => Kind::Float,
            Some(b'D') => Kind::Double,
            Some(b'V') => Kind::Void,
            _ => Kind::Reference,
        }
    }

    /// Local-variable or operand-stack slots that a value takes.
    #[inline]
    pub const fn slots(self) -> usize {
        match self {
            Kind::Void => 0,
            Kind::Long | Kind::Double => 2,
            _ => 1,
        }
    }

    /// The size of a field or array element. References are compressed.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Kind::Void => 0,
            Kind::Boolean | Kind::Byte => 1,
            Kind::Char | Kind::Short => 2,
            Kind::Int | Kind::Float | Kind::Reference => 4,
            Kind::Long | Kind::Double => 8,
        }
    }

    /// The kind as it is on the operand stack, where the small integers are `Int`.
    #[inline]
    pub const fn widened(self) -> Kind {
        match self {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short => Kind::Int,
            other => other,
        }
    }

    /// The first letter of its descriptor.
    pub const fn letter(self) -> u8 {
        b"ZBCSIJFDLV"[self as usize]
    }

    /// The Java keyword, or `object` for references.
    pub const fn keyword(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "object", "void"][self as usize]
    }
}

/// The descriptor of each parameter of a method descriptor.
pub fn parameters(descriptor: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut rest = descriptor.get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let dimensions = dimensions(rest);
        let last = match rest.get(dimensions)? {
            b')' => return None,
            b'L' => rest.iter().position(|&byte| byte == b';')?,
            _ => dimensions,
        };
        rest.split_off(..=last)
    })
}

/// The slots that a method's parameters take, without a receiver.
pub fn parameter_slots(descriptor: &[u8]) -> usize {
    parameters(descriptor).map(|parameter| Kind::of(parameter).slots()).sum()
}

pub fn return_type(descriptor: &[u8]) -> &[u8] {
    // A class name may contain ')', so searching for that will not do.
    let length: usize = parameters(descriptor).map(<[u8]>::len).sum();
    descriptor.get(length + 2..).unwrap_or_default()
}

/// How many array dimensions a field descriptor or class name has.
#[inline]
pub fn dimensions(descriptor: &[u8]) -> usize {
    descriptor.iter().take_while(|&&byte| byte == b'[').count()
}

/// The class that a reference descriptor names, as a `Class` constant would: `java/lang/String`, `[I`.
#[inline]
pub fn class_name(descriptor: &[u8]) -> &[u8] {
    match descriptor {
        [b'L', name @ .., b';'] => name,
        array => array,
    }
}

/// A field descriptor as Java source would write it: `int[]`, `java.lang.String`.
pub fn java_name(descriptor: &[u8]) -> String {
    let (brackets, element) = descriptor.split_at(dimensions(descriptor));
    let name = match Kind::of(element) {
        Kind::Reference => binary_name(class_name(element)),
        primitive => primitive.keyword().to_owned(),
    };
    name + &"[]".repeat(brackets.len())
}

/// An internal class name as `Class.getName` gives it: `java.lang.String`, `[Ljava.lang.String;`.
pub fn binary_name(name: &[u8]) -> String {
    text(name).replace('/', ".")
}

/// The parameter types of a method descriptor as Java source would write them: `int, java.lang.String[]`.
pub fn java_parameters(descriptor: &[u8]) -> String {
    parameters(descriptor).map(java_name).collect::<Vec<_>>().join(", ")
}
