//! What the compiler tells the runtime about the machine code that it made.

use serde::{Deserialize, Serialize};

/// Everything needed to walk, unwind and deoptimize the frames of one piece of code.
#[derive(Default, Serialize, Deserialize)]
pub struct Metadata {
    /// Ascending by return offset.
    pub sites: Vec<Site>,
    /// The home slots that hold references, in ranges that sites name.
    pub references: Vec<u16>,
    /// How far below the frame pointer home slot 0 lies. A home slot holds an object's address in eight bytes.
    pub homes_below: u32,
    /// From the frame pointer down to the stack pointer.
    pub frame_bytes: u32,
    /// The compiled method first.
    pub scopes: Vec<Scope>,
    pub exits: Vec<Exit>,
    /// The classes and objects that frames name by their index here.
    pub addresses: Vec<u32>,
    /// Packed, since they would be several times the size of the code, and few are ever read.
    frames: Vec<u8>,
}

impl Metadata {
    /// Gives the number by which exits and inner frames name it.
    pub fn add_frame(&mut self, frame: &ExitFrame) -> u32 {
        let start = self.frames.len() as u32;
        self.frames = postcard::to_extend(frame, std::mem::take(&mut self.frames)).expect("a vector takes any frame");
        start
    }

    pub fn frame(&self, number: u32) -> ExitFrame {
        postcard::from_bytes(&self.frames[number as usize..]).expect("the number of a frame")
    }

    /// Copies of the exact size leave no gaps among the long-lived allocations.
    pub fn compact(&mut self) {
        let Metadata { sites, references, exits, frames, .. } = self;
        (*sites, *references, *exits, *frames) = (sites.clone(), references.clone(), exits.clone(), frames.clone());
    }
}

/// A call that can collect or throw.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub return_offset: u32,
    /// Where an exception goes, or 0 if it leaves the frame.
    pub handler_offset: u32,
    /// `None` while the interpreter finishes the frame's work.
    pub point: Option<Point>,
    pub references: std::ops::Range<u32>,
}

/// An instruction of the compiled method, or of one inlined in it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Point {
    pub scope: u16,
    pub bci: u16,
}

#[derive(Serialize, Deserialize)]
pub struct Scope {
    /// The method's address.
    pub method: u32,
    pub caller: Option<Point>,
    /// The index among the addresses of a class that stays loaded while the scope is active.
    pub keeper: Option<u32>,
}

/// A way from compiled code back to the interpreter.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exit {
    pub reason: Reason,
    /// Where the speculation was made.
    pub blame: Point,
    /// The innermost frame.
    pub frame: u32,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ExitFrame {
    pub point: Point,
    pub caller: Option<u32>,
    /// The locals, then the operand stack.
    pub slots: Box<[Source]>,
    pub locks: Box<[Source]>,
    /// The frame throws the top of its stack instead of running its instruction.
    pub throwing: bool,
    /// In the innermost frame: the objects to make first.
    pub objects: Box<[RemovedObject]>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RemovedObject {
    /// An index into the addresses.
    pub class: u32,
    pub length: i32,
    /// The offset, size and content of each piece of at most four bytes.
    pub pieces: Box<[(u16, u8, Source)]>,
}

/// Where 32 bits of an interpreter frame come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    Bits(u32),
    /// Half of a word in the thread's transfer area.
    Low(u16),
    High(u16),
    /// The address of an object, in a word of the transfer area.
    Address(u16),
    Home(u16),
    Null,
    /// An index into the addresses, for an object that never moves.
    Anchored(u32),
    /// The same, for an arena slot that holds the reference.
    Slot(u32),
    /// An index into the innermost frame's objects.
    Removed(u16),
}

/// Why compiled code gave up. The next compilation of the blamed instruction does not speculate in that way.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Reason {
    /// The interpreter had never taken this path.
    Unreached,
    Null,
    Bounds,
    Cast,
    Zero,
    /// An object's class was not the one that had always been seen.
    Receiver,
    /// An array's class was not its declared one.
    Covariant,
    /// A call had never thrown.
    Thrown,
    /// An intrinsic met a case that it leaves to the method itself.
    Intrinsic,
    /// A guard failed before its loop.
    Hoisted,
    /// A loop's indices were not all within their array.
    Range,
    /// A newly loaded class overrides a method that was called directly.
    Hierarchy,
    /// The compiler has nothing better to offer, so far: say, for a class that has not been initialized.
    Unhandled,
    /// Memory ran out, or the thread was told to stop. The code is as good as before.
    Interrupted,
}

/// A service of the runtime. Its arguments and its result are in the thread's transfer area, references as addresses.
/// Every helper preserves all registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
#[repr(u8)]
pub enum Helper {
    /// Throws if the stack is nearly full; otherwise stops at a safepoint.
    Enter,
    /// Stops at a safepoint. Gives 1 if the frame should deoptimize; the interpreter then throws what the poll did.
    Poll,
    /// Takes a class and a length.
    Allocate,
    /// Gives null instead of throwing.
    TryAllocate,
    /// Takes a class, and the lengths.
    AllocateNested,
    RegisterFinalizer,
    Lock,
    /// Gives 1 instead of throwing, as `Poll` does.
    TryLock,
    Unlock,
    /// Takes two classes. Cannot collect.
    IsSubtype,
    /// Takes the number of an exit, then its values. Gives the method's result.
    Deoptimize,
    Throw,
    ThrowNull,
    /// Takes the index and the length.
    ThrowIndex,
    /// Takes the object and the class.
    ThrowCast,
    /// Takes the object.
    ThrowStore,
    ThrowZero,
    /// Takes the length.
    ThrowNegative,
}

impl Helper {
    pub(super) const COUNT: u8 = Helper::ThrowNegative as u8 + 1;
}
