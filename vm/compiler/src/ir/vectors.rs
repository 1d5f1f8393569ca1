//! A loop that runs the first iterations of a scalar loop, several at a time.

use super::{Access, Binary, Condition, Unary, Value};

/// What an [`Op::Vectors`](super::Op::Vectors) does. The values in it are from before the loop, and are the node's inputs.
#[derive(Default)]
pub struct VectorLoop {
    pub limits: Vec<Limit>,
    pub streams: Vec<Stream>,
    /// Pairs of streams, in program order. The loop does not run if the second is ahead by less than a vector.
    pub hazards: Vec<[usize; 2]>,
    /// In order. A step's operands are earlier steps.
    pub steps: Vec<(Step, Lane)>,
    pub reductions: Vec<Reduction>,
}

/// A test in the scalar loop that `high - low + extra` iterations pass.
#[derive(Clone, Copy, PartialEq)]
pub struct Limit {
    pub low: Value,
    pub high: Value,
    pub extra: i64,
    pub is_signed: bool,
}

/// Consecutive elements of an array, one for each iteration.
#[derive(Clone, Copy, PartialEq)]
pub struct Stream {
    pub access: Access,
    pub array: Value,
    pub first: Value,
}

/// What a vector holds for one iteration: a floating-point number, or the low bytes of an integer.
#[derive(Clone, Copy)]
pub struct Lane {
    pub bytes: usize,
    pub is_float: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// The same value in each lane.
    Splat(Value),
    Load(usize),
    /// A stream, and the step that is stored.
    Store(usize, usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// The distance counts modulo the bits of a lane.
    Shift(Binary, usize, Value),
    /// To integers of twice the size.
    Widen {
        operand: usize,
        is_signed: bool,
    },
    /// To integers of half the size.
    Narrow(usize),
    /// All ones where the condition holds.
    Compare(Condition, usize, usize),
    Select([usize; 3]),
}

/// An integer that each iteration multiplies by `factor`, and then combines with a step. Only sums have a factor but 1.
pub struct Reduction {
    pub first: Value,
    pub op: Binary,
    pub factor: i64,
    pub step: usize,
    /// An `Op::Reduced` node.
    pub result: Value,
}

impl VectorLoop {
    pub const VECTOR_BYTES: usize = 16;

    /// The iterations that a vector holds. Steps with lanes narrower than the widest use only its low part.
    pub fn lanes(&self) -> usize {
        Self::VECTOR_BYTES / self.steps.iter().map(|step| step.1.bytes).fold(1, usize::max)
    }

    pub fn inputs(&self) -> impl Iterator<Item = Value> {
        let scalars = self.steps.iter().filter_map(|step| match step.0 {
            Step::Splat(value) | Step::Shift(_, _, value) => Some(value),
            _ => None,
        });
        (self.limits.iter().flat_map(|limit| [limit.low, limit.high]))
            .chain(self.streams.iter().flat_map(|stream| [stream.array, stream.first]))
            .chain(self.reductions.iter().map(|reduction| reduction.first))
            .chain(scalars)
    }
}
