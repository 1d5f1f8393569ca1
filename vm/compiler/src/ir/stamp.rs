//! What is known about a value: its range, or its class and whether it can be null.

use serval_classfile::Kind;

use super::{Access, ClassId, ObjectId, Type};

/// References use the range too: 0 stands for null, and 1 to 2 for objects.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Stamp {
    pub low: i64,
    pub high: i64,
    /// A supertype of the object that is not an interface.
    pub class: Option<ClassId>,
    /// The object's class is `class` itself.
    pub exact: bool,
    pub interface: Option<ClassId>,
}

/// What the optimizer may ask about the running program.
pub trait Classes {
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool;
    fn is_interface(&self, class: ClassId) -> bool;
    /// Whether the class can never have a subtype.
    fn is_final(&self, class: ClassId) -> bool;
    /// Whether an instance that does not escape may be replaced by its fields.
    fn is_replaceable(&self, class: ClassId) -> bool;
    fn superclass(&self, class: ClassId) -> Option<ClassId>;
    /// The element class of an array of references.
    fn component(&self, class: ClassId) -> Option<ClassId>;
    fn class_of(&self, object: ObjectId) -> ClassId;
    fn is_foreign_object(&self, object: ObjectId) -> bool;
    fn are_same(&self, first: ObjectId, second: ObjectId) -> bool;
    fn length(&self, array: ObjectId) -> Option<i32>;
    /// What never changes in the VM's record of a class.
    fn read_fixed(&self, class: ClassId, offset: usize) -> Option<Fixed>;
    /// A field or element of a known object, if it can no longer change.
    fn read(&self, object: ObjectId, access: Access, index: i64) -> Option<Literal>;
}

pub enum Fixed {
    Bits(i64),
    Class(ClassId),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Literal {
    /// A number, or null.
    Bits(i64),
    Object(ObjectId),
}

impl Stamp {
    pub const BOOLEAN: Stamp = Stamp::range(0, 1);
    pub const NOT_NULL: Stamp = Stamp::range(1, 2);
    pub const LENGTH: Stamp = Stamp::range(0, i32::MAX as i64);

    pub const fn range(low: i64, high: i64) -> Stamp {
        Stamp { low, high, class: None, exact: false, interface: None }
    }

    pub fn any(ty: Type) -> Stamp {
        match ty {
            Type::Int => Stamp::range(i32::MIN.into(), i32::MAX.into()),
            Type::Ref => Stamp::range(0, 2),
            _ => Stamp::range(i64::MIN, i64::MAX),
        }
    }

    /// All that memory of this kind can hold.
    pub fn stored(kind: Kind) -> Stamp {
        match kind {
            Kind::Boolean => Stamp::range(0, 255),
            Kind::Byte => Stamp::range(-128, 127),
            Kind::Char => Stamp::range(0, 65535),
            Kind::Short => Stamp::range(-32768, 32767),
            _ => Stamp::any(Type::of(kind)),
        }
    }

    /// An object of exactly this class.
    pub fn exactly(class: ClassId) -> Stamp {
        Stamp { class: Some(class), exact: true, ..Stamp::NOT_NULL }
    }

    /// Null or an instance of `class`.
    pub fn instance(class: ClassId, classes: &dyn Classes) -> Stamp {
        let any = Stamp::any(Type::Ref);
        if classes.is_interface(class) {
            Stamp { interface: Some(class), ..any }
        } else {
            Stamp { class: Some(class), exact: classes.is_final(class), ..any }
        }
    }

    pub fn not_null(self) -> Stamp {
        Stamp { low: 1, ..self }
    }

    pub fn constant(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn excludes_zero(self) -> bool {
        self.low > 0 || self.high < 0
    }

    pub fn is_within(self, other: Stamp) -> bool {
        self.low >= other.low && self.high <= other.high
    }

    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.exact)
    }

    /// Whether the object, if there is one, is an instance of `class`.
    pub fn is_instance(self, class: ClassId, classes: &dyn Classes) -> Option<bool> {
        if [self.class, self.interface].into_iter().flatten().any(|known| classes.is_subtype(known, class)) {
            return Some(true);
        }
        let known = self.class?;
        let is_plain = |class| !classes.is_interface(class) && classes.component(class).is_none();
        let disjoint = self.exact || (is_plain(known) && is_plain(class) && !classes.is_subtype(class, known));
        disjoint.then_some(false)
    }

    /// What holds when both stamps do. They contradict each other only in code that cannot run.
    pub fn intersect(self, other: Stamp, classes: &dyn Classes) -> Stamp {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        let (low, high) = if low <= high { (low, high) } else { (other.low, other.high) };
        let keeps_class = match (self.class, other.class) {
            (Some(mine), Some(theirs)) => self.exact || (!other.exact && classes.is_subtype(mine, theirs)),
            (_, theirs) => theirs.is_none(),
        };
        let typed = if keeps_class { self } else { other };
        Stamp { low, high, class: typed.class, exact: typed.exact, interface: other.interface.or(self.interface) }
    }

    /// What holds when either stamp does.
    pub fn union(self, other: Stamp, classes: &dyn Classes) -> Stamp {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        if self.constant() == Some(0) || other.constant() == Some(0) {
            return Stamp { low, high, ..if self.constant() == Some(0) { other } else { self } };
        }
        let class = other.class.and_then(|theirs| {
            std::iter::successors(self.class, |&class| classes.superclass(class))
                .find(|&class| classes.is_subtype(theirs, class))
        });
        let exact = self.exact && other.exact && self.class == other.class;
        Stamp { low, high, class, exact, interface: self.interface.filter(|_| self.interface == other.interface) }
    }
}
