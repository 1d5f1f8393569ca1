//! The operations of the SSA form.

use serval_classfile::Kind;
use serval_runtime::compiled::{Helper, Reason};

use super::{ClassId, MethodId, ObjectId, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    Constant(i64),
    /// An object that lives as long as the code does.
    Object(ObjectId),
    /// An object that only a foreign scope keeps alive. It is read in that scope, and is then an ordinary value.
    ForeignObject(ObjectId),
    /// The address of the running thread's state.
    Thread,
    /// Stands, in frame states, for a removed allocation of a class and length.
    Virtual(ClassId, i32),
    Parameter(u16),
    Phi,
    Replaced(Value),

    Unary(Unary),
    /// Integer division and remainder need a divisor that is not zero.
    Binary(Binary),
    MultiplyAdd,
    Compare(Condition),
    /// -1, 0 or 1; the given value if an operand is NaN.
    Order(i8),
    /// Inputs: a condition, the value if it is not zero, the value otherwise.
    Select,

    /// The class address of an object that is not null.
    ClassOf,
    Length,
    InstanceOf(ClassId, IfNull),
    /// Whether the first class address is a subtype of the second.
    IsSubtype,
    /// Whether the code's class-hierarchy assumptions still hold, asked at a time when the input object exists.
    HierarchyHolds,

    /// Inputs: a base and perhaps an index.
    Load(Access),
    /// Inputs: a base, perhaps an index, and the value.
    Store(Access),
    /// Inputs: a base, an offset, and the operands. Yields the old value.
    Atomic(Atomic, Kind),
    /// No access moves across a fence. With `true`, the processor does not move loads before earlier stores either.
    Fence(bool),

    /// Without a state, an allocation throws when memory runs out. With one it deoptimizes, so that handlers see that.
    New(ClassId),
    /// Inputs: the array class's address, and a length that is not negative.
    NewArray(Kind),
    Lock,
    Unlock,
    Call(Callee),
    /// The exception, at the start of a handler block.
    Caught,

    /// Deoptimizes unless the input's truth is as given.
    Guard(bool, Reason),
    /// In a preheader, holds the state that guards take when they move out of the loop.
    LoopEntry,
    /// Checks for stack overflow and for a safepoint request.
    Enter,
    Poll,
    KeepAlive,

    /// Runs one of the graph's vector loops, and yields the number of iterations done. Only lowering meets it.
    Vectors(u32),
    /// A result of the vector loop before it.
    Reduced,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Type {
    Int,
    /// Also addresses outside the heap.
    Long,
    Float,
    Double,
    Ref,
    Void,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Unary {
    Negate,
    Absolute,
    SquareRoot,
    Floor,
    Ceiling,
    Nearest,
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
    ToByte,
    ToChar,
    ToShort,
    /// Java's conversion from the input's type to the node's.
    Convert,
    /// The same bits as another type.
    Reinterpret,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    MultiplyHigh,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    RotateLeft,
    Minimum,
    Maximum,
}

/// Comparisons with NaN are false.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Condition {
    Equal,
    Less,
    /// Unsigned `Less`.
    Below,
    /// For floating point only: integers negate `Less` instead.
    AtMost,
}

/// What a type test answers for null.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum IfNull {
    False,
    True,
    Impossible,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Atomic {
    CompareExchange,
    Exchange,
    Add,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub location: Location,
    pub kind: Kind,
    /// From the base.
    pub offset: i32,
    pub stability: Stability,
}

impl Access {
    pub fn new(location: Location, kind: Kind, offset: usize) -> Access {
        Access { location, kind, offset: offset as i32, stability: Stability::Mutable }
    }

    pub fn element(kind: Kind) -> Access {
        Access::new(Location::Element, kind, serval_heap::ARRAY_BASE)
    }

    /// Whether two accesses can touch the same memory, given suitable bases and indices.
    pub fn overlaps(self, other: Access) -> bool {
        match (self.location, other.location) {
            (Location::Fixed, _) | (_, Location::Fixed) => false,
            (Location::Any, _) | (_, Location::Any) => true,
            (Location::Element, Location::Element) => {
                Type::of(self.kind) == Type::of(other.kind) && { self.kind.bytes() == other.kind.bytes() }
            }
            (mine, theirs) => mine == theirs && self.offset == other.offset,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Location {
    /// A field that this class declares.
    Field(ClassId),
    /// An array element; the index is an `Int` and counts elements.
    Element,
    /// VM data that never changes.
    Fixed,
    /// Memory outside the heap, or in a primitive array; the index is a `Long` and counts bytes.
    Bytes,
    /// Anything at all; the index is a `Long` and counts bytes. Never removed or moved.
    Any,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Stability {
    Mutable,
    /// A box's value, or a field that reflection refuses to change. No call is taken to change it.
    Final,
    /// Final in an object that is known while compiling. Libraries change it in objects that they have just made.
    FinalWhenKnown,
    /// Final once it is not zero; so are the elements, if it holds an array.
    Stable,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Callee {
    /// The first input is the method's address.
    Method,
    /// The receiver's implementation of an interface method.
    Interface(MethodId),
    Helper(Helper),
    /// A C function that cannot throw, block or collect, by its address.
    Leaf(usize, Writes),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Writes {
    Nothing,
    Elements,
    /// All but [final](Stability::Final) fields.
    Anything,
    /// Those too.
    EvenFinals,
}

impl Op {
    /// Whether the node is in no block.
    pub fn floats(self) -> bool {
        matches!(self, Op::Constant(_) | Op::Object(_) | Op::Thread | Op::Virtual(..))
    }

    /// Whether equal inputs give an equal result, with no other effect.
    pub fn is_pure(self) -> bool {
        match self {
            Op::Load(access) => access.location == Location::Fixed,
            Op::Unary(_) | Op::Binary(_) | Op::MultiplyAdd | Op::Order(_) | Op::Select | Op::ClassOf | Op::Length => {
                true
            }
            _ => self.is_condition(),
        }
    }

    pub fn is_condition(self) -> bool {
        matches!(self, Op::Compare(_) | Op::InstanceOf(..) | Op::IsSubtype | Op::HierarchyHolds)
    }

    /// Whether the node can go when nothing uses its value.
    pub fn is_removable(self) -> bool {
        match self {
            Op::Load(access) => access.location != Location::Any,
            Op::New(_)
            | Op::Phi
            | Op::ForeignObject(_)
            | Op::Parameter(_)
            | Op::Call(Callee::Leaf(_, Writes::Nothing)) => true,
            _ => self.is_pure(),
        }
    }

    /// What the node may change, or make visible from other threads, apart from a store's own location.
    pub fn writes(self) -> Writes {
        match self {
            Op::Call(Callee::Leaf(_, writes)) => writes,
            Op::Call(_) | Op::Atomic(..) | Op::Fence(_) | Op::Lock => Writes::Anything,
            Op::Store(access) if access.location == Location::Any => Writes::EvenFinals,
            Op::Store(access) if access.location == Location::Bytes => Writes::Elements,
            _ => Writes::Nothing,
        }
    }

    /// Whether the node calls code that may collect, other than on a rare path.
    pub fn calls_out(self) -> bool {
        matches!(self, Op::Call(Callee::Method | Callee::Interface(_) | Callee::Helper(_)))
    }
}

impl Type {
    pub fn of(kind: Kind) -> Type {
        match kind {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short | Kind::Int => Type::Int,
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Reference => Type::Ref,
            Kind::Void => Type::Void,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }

    /// Whether a value takes two interpreter slots.
    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    pub fn bits(self) -> u32 {
        if self.is_wide() { 64 } else { 32 }
    }

    /// Sign-extends the low bits that this type has.
    pub fn wrap(self, bits: i64) -> i64 {
        if self.is_wide() { bits } else { i64::from(bits as i32) }
    }
}

impl Binary {
    /// Whether the second operand is an `Int` distance, of which only the low bits count.
    pub fn is_shift(self) -> bool {
        matches!(self, Binary::ShiftLeft | Binary::ShiftRight | Binary::ShiftRightUnsigned | Binary::RotateLeft)
    }

    pub fn commutes(self) -> bool {
        !self.is_shift() && !matches!(self, Binary::Subtract | Binary::Divide | Binary::Remainder)
    }
}
