//! Java values, as the interpreter and as Rust code hold them.

use crate::{Class, Kind, Obj, Ref};

/// A local variable or operand. The top bit marks a reference, so the collector needs no map of interpreted frames.
/// A `long` or `double` takes two slots, low half first, and so never sets that bit.
#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slot(pub u64);

impl Slot {
    pub const REFERENCE_TAG: u64 = 1 << 63;

    #[inline(always)]
    pub fn from_int(value: i32) -> Self {
        Self(u64::from(value as u32))
    }

    #[inline(always)]
    pub fn from_reference(value: Ref) -> Self {
        Self(u64::from(value.0) | Self::REFERENCE_TAG)
    }

    #[inline(always)]
    pub fn split(bits: u64) -> [Self; 2] {
        [Self(bits & 0xffff_ffff), Self(bits >> 32)]
    }

    #[inline(always)]
    pub fn join(low: Self, high: Self) -> u64 {
        low.0 | high.0 << 32
    }

    #[inline(always)]
    pub fn int(self) -> i32 {
        self.0 as i32
    }

    #[inline(always)]
    pub fn reference(self) -> Ref {
        Ref(self.0 as u32)
    }

    #[inline(always)]
    pub fn is_reference(self) -> bool {
        self.0 & Self::REFERENCE_TAG != 0
    }

    /// The raw bits of the value of this kind that starts at `slots[0]`.
    #[inline]
    pub fn bits(slots: &[Self], kind: Kind) -> u64 {
        if kind.slots() == 2 { Self::join(slots[0], slots[1]) } else { slots[0].0 & 0xffff_ffff }
    }

    /// Writes a value given as raw bits, and returns the place after it.
    ///
    /// # Safety
    /// `at` must have room for the value.
    #[inline(always)]
    pub(crate) unsafe fn write(at: *mut Self, kind: Kind, bits: u64) -> *mut Self {
        // SAFETY: the caller gives room.
        unsafe {
            match kind {
                Kind::Void => return at,
                Kind::Long | Kind::Double => {
                    at.cast::<[Self; 2]>().write(Self::split(bits));
                    return at.add(2);
                }
                Kind::Reference => at.write(Self::from_reference(Ref(bits as u32))),
                _ => at.write(Self::from_int(bits as i32)),
            }
            at.add(1)
        }
    }
}

/// An argument or result of a call from Rust. `boolean`, `byte`, `char` and `short` are `Int`.
#[derive(Clone)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Object(Option<Obj>),
}

impl Value {
    /// # Safety
    /// For a reference, `bits` must be null or a live object, and the thread must be inside the VM.
    pub unsafe fn from_bits(kind: Kind, bits: u64) -> Self {
        match kind {
            Kind::Void => Self::Void,
            Kind::Long => Self::Long(bits as i64),
            Kind::Float => Self::Float(f32::from_bits(bits as u32)),
            Kind::Double => Self::Double(f64::from_bits(bits)),
            // SAFETY: by the caller.
            Kind::Reference => Self::Object(unsafe { Obj::new(Ref(bits as u32)) }),
            _ => Self::Int(bits as i32),
        }
    }

    /// The raw form, which for an object is valid until the next safepoint.
    pub fn bits(&self) -> u64 {
        match self {
            Self::Void | Self::Object(None) => 0,
            Self::Int(value) => u64::from(*value as u32),
            Self::Long(value) => *value as u64,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Object(Some(object)) => object.raw().0.into(),
        }
    }

    pub fn fits(&self, kind: Kind) -> bool {
        match self {
            Self::Void => kind == Kind::Void,
            Self::Int(_) => matches!(kind, Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short | Kind::Int),
            Self::Long(_) => kind == Kind::Long,
            Self::Float(_) => kind == Kind::Float,
            Self::Double(_) => kind == Kind::Double,
            Self::Object(_) => kind == Kind::Reference,
        }
    }

    /// The object, or `None` for null and for any other kind of value.
    pub fn object(self) -> Option<Obj> {
        if let Self::Object(object) = self { object } else { None }
    }

    pub fn int(&self) -> i32 {
        self.bits() as i32
    }

    pub fn long(&self) -> i64 {
        self.bits() as i64
    }
}

macro_rules! value_from {
    ($($type:ty => |$value:ident| $result:expr;)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $result
            }
        }
    )*};
}

value_from! {
    () => |_value| Self::Void;
    bool => |value| Self::Int(value.into());
    i8 => |value| Self::Int(value.into());
    i16 => |value| Self::Int(value.into());
    u16 => |value| Self::Int(value.into());
    i32 => |value| Self::Int(value);
    i64 => |value| Self::Long(value);
    f32 => |value| Self::Float(value);
    f64 => |value| Self::Double(value);
    Obj => |value| Self::Object(Some(value));
    &Obj => |value| Self::Object(Some(value.clone()));
    Option<Obj> => |value| Self::Object(value);
    Option<&Obj> => |value| Self::Object(value.cloned());
    &Class => |value| Self::Object(Some(value.mirror()));
    Option<&Class> => |value| Self::Object(value.map(Class::mirror));
}
