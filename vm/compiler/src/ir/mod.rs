//! The compiler's SSA form: blocks of scheduled nodes, with the interpreter states that guards fall back to.
//!
//! Only `Goto` passes values to a block's phis, and only a block that is entered by `Goto` has several predecessors, so
//! there are no critical edges. Every loop has one header and is entered from one block, its preheader. Constants belong
//! to no block.

mod check;
mod flow;
mod op;
mod stamp;
mod text;
mod vectors;

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use serval_runtime::compiled::Reason;
use smallvec::SmallVec;

pub use check::check;
pub use flow::{Flow, Loop};
pub use op::*;
pub use stamp::{Classes, Fixed, Literal, Stamp};
pub use vectors::*;

/// One compilation unit: a method and all that was inlined into it.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub states: Vec<FrameState>,
    pub scopes: Vec<Scope>,
    pub vector_loops: Vec<VectorLoop>,
    constants: FxHashMap<(Op, Type), Value>,
    /// By the bits of the constants that stand for them.
    addresses: FxHashMap<i64, Address>,
}

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident, $field:ident, $item:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug, Default)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Graph {
            type Output = $item;
            fn index(&self, id: $name) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$name> for Graph {
            fn index_mut(&mut self, id: $name) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    };
}

index_type!(
    /// A node, and the value that it yields.
    Value, nodes, Node
);
index_type!(BlockId, blocks, Block);
index_type!(StateId, states, FrameState);
index_type!(ScopeId, scopes, Scope);

/// A loaded class, by the address that object headers hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ClassId(pub u32);

/// Something in the VM whose address is known. Its constant has bits of its own, so that code can be given another.
#[derive(Clone, Copy)]
pub enum Address {
    Class(ClassId),
    Method(MethodId),
    /// What the offsets of a class's static fields count from.
    Statics(ClassId),
    InvalidationFlag,
}

/// A method, by its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MethodId(pub u32);

/// An object that is known while compiling. Two ids are equal exactly when their objects are the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ObjectId(pub u32);

pub type Inputs = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub inputs: Inputs,
    /// Where the interpreter resumes if this node gives up.
    pub state: Option<StateId>,
    pub position: Position,
    pub block: BlockId,
    pub stamp: Stamp,
}

impl Node {
    pub fn new(op: Op, ty: Type, inputs: &[Value]) -> Node {
        let (position, block) = Default::default();
        Node { op, ty, inputs: inputs.into(), state: None, position, block, stamp: Stamp::any(ty) }
    }
}

#[derive(Default)]
pub struct Block {
    pub phis: Vec<Value>,
    pub nodes: Vec<Value>,
    pub end: End,
    /// Expected runs for each entry into the compiled code.
    pub frequency: f32,
}

/// How control leaves a block.
#[derive(Clone, Default)]
pub enum End {
    Goto(BlockId, Vec<Value>),
    /// To the first block if the value is not zero.
    Branch(Value, [BlockId; 2]),
    /// Ascending keys with an index into the targets; the first target is the default.
    Switch(Value, Vec<(i32, usize)>, Vec<BlockId>),
    /// To the second block, which starts with `Op::Caught`, if the call that is this block's last node throws.
    Catch([BlockId; 2]),
    Return(Option<Value>),
    Deoptimize(StateId, Reason, Position),
    #[default]
    Unreachable,
}

impl End {
    pub fn successors(&self) -> &[BlockId] {
        match self {
            End::Goto(target, _) => std::slice::from_ref(target),
            End::Branch(_, targets) | End::Catch(targets) => targets,
            End::Switch(_, _, targets) => targets,
            End::Return(_) | End::Deoptimize(..) | End::Unreachable => &[],
        }
    }

    pub fn inputs(&self) -> &[Value] {
        match self {
            End::Goto(_, arguments) => arguments,
            End::Branch(value, _) | End::Switch(value, ..) | End::Return(Some(value)) => std::slice::from_ref(value),
            _ => &[],
        }
    }

    pub fn inputs_mut(&mut self) -> &mut [Value] {
        match self {
            End::Goto(_, arguments) => arguments,
            End::Branch(value, _) | End::Switch(value, ..) | End::Return(Some(value)) => std::slice::from_mut(value),
            _ => &mut [],
        }
    }

    pub fn state(&self) -> Option<StateId> {
        if let End::Deoptimize(state, ..) = self { Some(*state) } else { None }
    }
}

/// One activation of a method in the compiled code. Scope 0 is the method being compiled.
pub struct Scope {
    pub method: MethodId,
    pub caller: Option<Position>,
    /// The method's class, or a caller's, may be unloaded before the compiled code is.
    pub foreign: bool,
    /// A class that stays loaded while the scope is active, besides that of its method.
    pub keeper: Option<ClassId>,
    /// The method is part of the JDK's core.
    pub is_library: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Position {
    pub scope: ScopeId,
    pub bci: u16,
}

/// An interpreter frame. The innermost one runs its instruction again; its callers are waiting for a result.
#[derive(Clone, Default)]
pub struct FrameState {
    pub position: Position,
    pub caller: Option<StateId>,
    /// The locals, then the operand stack. Dead slots and the second halves of wide values are empty.
    pub slots: Vec<Option<Value>>,
    /// The objects that this frame has locked, oldest first.
    pub locks: Vec<Value>,
    /// The frame throws the top of its stack instead of running the instruction.
    pub throwing: bool,
    /// In an innermost state: the contents of every removed allocation that the frames can reach.
    pub objects: Vec<VirtualObject>,
}

/// An allocation that was replaced by its fields, to be made only if the code deoptimizes.
#[derive(Clone)]
pub struct VirtualObject {
    /// An `Op::Virtual` node.
    pub object: Value,
    pub fields: Vec<(Access, Value)>,
}

impl FrameState {
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let fields = self.objects.iter().flat_map(|object| object.fields.iter().map(|field| field.1));
        self.slots.iter().flatten().chain(&self.locks).copied().chain(fields)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let fields = self.objects.iter_mut().flat_map(|object| object.fields.iter_mut().map(|field| &mut field.1));
        self.slots.iter_mut().flatten().chain(&mut self.locks).chain(fields)
    }
}

impl Graph {
    pub const ENTRY: BlockId = BlockId(0);

    /// Adds a node that is in no block yet.
    pub fn add_node(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        Value(self.nodes.len() as u32 - 1)
    }

    pub fn add_block(&mut self, frequency: f32) -> BlockId {
        self.blocks.push(Block { frequency, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_state(&mut self, state: FrameState) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    pub fn add_phi(&mut self, block: BlockId, ty: Type) -> Value {
        let phi = self.add_node(Node { block, ..Node::new(Op::Phi, ty, &[]) });
        self[block].phis.push(phi);
        phi
    }

    /// The one node of a constant operation.
    pub fn intern(&mut self, op: Op, ty: Type, stamp: Stamp) -> Value {
        let next = Value(self.nodes.len() as u32);
        let value = *self.constants.entry((op, ty)).or_insert(next);
        if value == next {
            self.nodes.push(Node { stamp, ..Node::new(op, ty, &[]) });
        }
        value
    }

    /// A number, or null. Floating-point numbers are given by their bits.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = ty.wrap(bits);
        let stamp = if ty.is_float() { Stamp::any(ty) } else { Stamp::range(bits, bits) };
        self.intern(Op::Constant(bits), ty, stamp)
    }

    /// The constant has the id in its low half, and in its high half a mark that sets it apart from a program's numbers.
    pub fn address(&mut self, address: Address) -> Value {
        const MARK: i64 = 0x51c7_93e4;
        let (sort, id) = match address {
            Address::Class(class) => (0, class.0),
            Address::Method(method) => (1, method.0),
            Address::Statics(class) => (2, class.0),
            Address::InvalidationFlag => (3, 0x4e1d_a7b3),
        };
        let bits = (MARK + sort) << 32 | i64::from(id);
        self.addresses.insert(bits, address);
        self.constant(Type::Long, bits)
    }

    pub fn as_address(&self, bits: i64) -> Option<Address> {
        self.addresses.get(&bits).copied()
    }

    pub fn bits(&self, value: Value) -> Option<i64> {
        if let Op::Constant(bits) = self[value].op { Some(bits) } else { None }
    }

    pub fn object(&self, value: Value) -> Option<ObjectId> {
        if let Op::Object(object) | Op::ForeignObject(object) = self[value].op { Some(object) } else { None }
    }

    /// Makes every use of `old` mean `new`. Uses are rewritten by [`Graph::resolve_all`].
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert!(self.resolve(new) != old);
        let node = &mut self[old];
        (node.op, node.state) = (Op::Replaced(new), None);
        node.inputs.clear();
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Op::Replaced(next) = self[value].op {
            value = next;
        }
        value
    }

    /// A node's input, after replacements.
    pub fn input(&self, value: Value, index: usize) -> Value {
        self.resolve(self[value].inputs[index])
    }

    /// Rewrites all uses of replaced nodes, and takes those nodes out of their blocks.
    pub fn resolve_all(&mut self) {
        let targets: Vec<Value> = (0..self.nodes.len() as u32).map(|index| self.resolve(Value(index))).collect();
        let rewrite = |value: &mut Value| *value = targets[value.index()];
        self.nodes.iter_mut().flat_map(|node| &mut node.inputs).for_each(rewrite);
        self.states.iter_mut().flat_map(FrameState::values_mut).for_each(rewrite);
        for block in &mut self.blocks {
            block.end.inputs_mut().iter_mut().for_each(rewrite);
            block.nodes.retain(|&value| targets[value.index()] == value);
        }
    }

    /// A state and its callers, innermost first.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = &FrameState> {
        std::iter::successors(Some(&self[state]), |state| state.caller.map(|caller| &self[caller]))
    }

    /// Every value that resuming at `state` needs.
    pub fn state_values(&self, state: Option<StateId>) -> impl Iterator<Item = Value> {
        state.into_iter().flat_map(|state| self.frames(state)).flat_map(FrameState::values)
    }
}
