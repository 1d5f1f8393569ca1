//! The messages of JEP 358, which say what could not be done and which expression was null, in HotSpot's words.

use rustc_hash::FxHashMap;

use crate::attribute::Attribute;
use crate::descriptor::{self, binary_name, java_name};
use crate::effect::{self, Effect};
use crate::name::text;
use crate::opcode::*;
use crate::{ClassFile, Code, ConstantPool, Instruction, Kind, MethodInfo, PoolIndex, instructions, try_decode};

/// The message for a `NullPointerException` that arose at `bci` of verified code. `None` if the instruction there
/// cannot raise one, as when the program constructs the exception itself.
pub fn null_message(class: &ClassFile, method: &MethodInfo, bci: u16) -> Option<String> {
    let (pool, code) = (&class.pool, method.code.as_ref()?);
    let (action, depth) = failed_action(pool, try_decode(&code.bytes, bci)?.0)?;
    let explainer = Explainer { pool, method, code, states: trace(pool, code, bci) };
    let cause = explainer.expression(bci, depth, MAX_DETAIL).map(|expression| {
        let is_call = matches!(explainer.source(bci, depth), Some((_, Instruction::Invoke { .. })));
        format!(" because {}\"{expression}\" is null", if is_call { "the return value of " } else { "" })
    });
    Some(format!("Cannot {action}{}", cause.unwrap_or_default()))
}

/// How many steps of a chain such as `a.b.c` are shown.
const MAX_DETAIL: u32 = 5;

/// The analysis gives up once it has recorded this many stack slots.
const MAX_SLOTS: usize = 1_000_000;

/// What the instruction does, and how many slots lie above the reference that it needs.
fn failed_action(pool: &ConstantPool, instruction: Instruction) -> Option<(String, usize)> {
    let elements = |kind: Kind| if kind == Kind::Byte { "byte/boolean" } else { kind.keyword() };
    Some(match instruction {
        Instruction::Simple(ARRAYLENGTH) => ("read the array length".into(), 0),
        Instruction::Simple(ATHROW) => ("throw exception".into(), 0),
        Instruction::Simple(MONITORENTER) => ("enter synchronized block".into(), 0),
        Instruction::Simple(MONITOREXIT) => ("exit synchronized block".into(), 0),
        Instruction::Simple(opcode) => match effect::simple(opcode) {
            Effect::ArrayLoad(kind) => (format!("load from {} array", elements(kind)), 1),
            Effect::ArrayStore(kind) => (format!("store to {} array", elements(kind)), 1 + kind.slots()),
            _ => return None,
        },
        Instruction::Field { opcode: opcode @ (GETFIELD | PUTFIELD), index } => {
            let (name, descriptor) = pool.name_and_descriptor(index);
            let (verb, depth) = if opcode == GETFIELD { ("read", 0) } else { ("assign", Kind::of(descriptor).slots()) };
            (format!("{verb} field \"{}\"", text(name)), depth)
        }
        Instruction::Invoke { opcode, index } => {
            let (name, descriptor) = pool.name_and_descriptor(index);
            if opcode == INVOKESTATIC || name == b"<init>" {
                return None;
            }
            (format!("invoke \"{}\"", method_name(pool, index)), descriptor::parameter_slots(descriptor))
        }
        _ => return None,
    })
}

const SHORTENED: [&str; 2] = ["java.lang.Object", "java.lang.String"];

fn member_name(pool: &ConstantPool, index: PoolIndex) -> String {
    let (owner, name, _) = pool.member_text(index);
    let owner = binary_name(pool.class_text(owner));
    let start = if SHORTENED.contains(&&*owner) { "java.lang.".len() } else { 0 };
    format!("{}.{}", &owner[start..], text(name))
}

fn method_name(pool: &ConstantPool, index: PoolIndex) -> String {
    // Among parameters HotSpot goes by prefix, so `StringBuilder` is shortened too.
    let shorten = |name: String| match SHORTENED.iter().any(|prefix| name.starts_with(prefix)) {
        true => name["java.lang.".len()..].to_owned(),
        false => name,
    };
    let parameters: Vec<_> =
        descriptor::parameters(pool.name_and_descriptor(index).1).map(java_name).map(shorten).collect();
    format!("{}({})", member_name(pool, index), parameters.join(", "))
}

/// What is known before one instruction.
#[derive(Clone, Default)]
struct State {
    /// For each slot, the instruction that pushed it, if only one can have.
    stack: Vec<Option<u16>>,
    /// A bit for each of the first 64 locals that may have been assigned.
    assigned: u64,
}

/// Follows the code forward until it has passed `goal`.
fn trace(pool: &ConstantPool, code: &Code, goal: u16) -> FxHashMap<u16, State> {
    let mut states = FxHashMap::from_iter([(0, State::default())]);
    states.extend(code.handlers().map(|handler| (handler.target, State { stack: vec![None], assigned: 0 })));
    let mut recorded = 0;
    loop {
        let known = states.len();
        let mut instructions = instructions(&code.bytes).peekable();
        while let Some((bci, instruction)) = instructions.next() {
            let Some(mut state) = states.get(&bci).cloned() else { continue };
            recorded += state.stack.len() + 1;
            if bci == goal || recorded > MAX_SLOTS || state.step(pool, bci, instruction).is_none() {
                return states;
            }
            let next = instructions.peek().map(|&(next, _)| next);
            for target in instruction.targets().chain(next.filter(|_| instruction.falls_through())) {
                recorded += state.stack.len();
                states.entry(target).and_modify(|old| old.merge(&state)).or_insert_with(|| state.clone());
            }
        }
        if states.len() == known {
            return states;
        }
    }
}

impl State {
    fn merge(&mut self, other: &State) {
        self.assigned |= other.assigned;
        self.stack.iter_mut().zip(&other.stack).filter(|(old, new)| old != new).for_each(|(old, _)| *old = None);
    }

    /// `None` if the stack is too low, which it can be in unreachable code of old classes.
    fn step(&mut self, pool: &ConstantPool, bci: u16, instruction: Instruction) -> Option<()> {
        use Instruction::*;
        let slots = |kinds: &[Kind]| kinds.iter().map(|kind| kind.slots()).sum::<usize>();
        let height = self.stack.len();
        let (popped, pushed) = match instruction {
            Load(kind, _) => (0, kind.slots()),
            Store(kind, index) => {
                self.assigned |= ((1u64 << kind.slots()) - 1).unbounded_shl(index.into());
                (kind.slots(), 0)
            }
            // A cast leaves the expression that it was applied to.
            Increment(..) | Goto(_) | Ret(_) | Return(_) | CheckCast(_) => (0, 0),
            Int(_) | Float(_) | Null | Jsr(_) | New(_) => (0, 1),
            Long(_) | Double(_) => (0, 2),
            Constant(index) => (0, pool.loaded_kind(index)?.slots()),
            Branch { opcode, .. } => (slots(effect::branch_operands(opcode)), 0),
            Switch(_) => (1, 0),
            Field { opcode, index } => {
                let (object, value) =
                    (usize::from(opcode >= GETFIELD), Kind::of(pool.name_and_descriptor(index).1).slots());
                if matches!(opcode, GETSTATIC | GETFIELD) { (object, value) } else { (object + value, 0) }
            }
            Invoke { index, .. } | InvokeDynamic(index) => {
                let descriptor = pool.name_and_descriptor(index).1;
                let receiver = usize::from(matches!(instruction, Invoke { opcode, .. } if opcode != INVOKESTATIC));
                (
                    receiver + descriptor::parameter_slots(descriptor),
                    Kind::of(descriptor::return_type(descriptor)).slots(),
                )
            }
            NewArray(_) | NewReferenceArray(_) | InstanceOf(_) => (1, 1),
            NewMultiArray(_, lengths) => (lengths.into(), 1),
            Simple(opcode) => match effect::simple(opcode) {
                Effect::Compute(operands, result) => (slots(operands), result.slots()),
                Effect::ArrayLoad(kind) => (2, kind.slots()),
                Effect::ArrayStore(kind) => (2 + kind.slots(), 0),
                Effect::Pop(slots) => (slots, 0),
                Effect::Duplicate { slots, under } => {
                    return (height >= slots + under).then(|| effect::duplicate(&mut self.stack, slots, under));
                }
                Effect::Swap => return (height >= 2).then(|| self.stack.swap(height - 1, height - 2)),
            },
        };
        self.stack.truncate(height.checked_sub(popped)?);
        self.stack.extend(std::iter::repeat_n(Some(bci), pushed));
        Some(())
    }
}

struct Explainer<'a> {
    pool: &'a ConstantPool,
    method: &'a MethodInfo,
    code: &'a Code,
    states: FxHashMap<u16, State>,
}

impl Explainer<'_> {
    /// The instruction that pushed the slot that is `depth` below the top at `bci`.
    fn source(&self, bci: u16, depth: usize) -> Option<(u16, Instruction<'_>)> {
        let source = (*self.states.get(&bci)?.stack.iter().rev().nth(depth)?)?;
        Some((source, try_decode(&self.code.bytes, source)?.0))
    }

    /// That slot as Java source.
    fn expression(&self, bci: u16, depth: usize, detail: u32) -> Option<String> {
        self.nested_expression(bci, depth, detail, &mut 200)
    }

    /// An index keeps the detail of its array, so `parts` bounds the nesting.
    fn nested_expression(&self, bci: u16, depth: usize, detail: u32, parts: &mut u32) -> Option<String> {
        let less = detail.checked_sub(1)?;
        *parts = parts.checked_sub(1)?;
        let (source, instruction) = self.source(bci, depth)?;
        Some(match instruction {
            Instruction::Load(Kind::Int | Kind::Reference, index) => {
                let is_assigned = index >= 64 || self.states[&bci].assigned >> index & 1 != 0;
                self.variable(source, index, is_assigned)
            }
            Instruction::Null => "null".into(),
            Instruction::Int(value) => value.to_string(),
            Instruction::Simple(IALOAD | AALOAD) => {
                let array = self.nested_expression(source, 1, less, parts).unwrap_or("<array>".into());
                let index = self.nested_expression(source, 0, detail, parts).unwrap_or("...".into());
                format!("{array}[{index}]")
            }
            Instruction::Field { opcode: GETSTATIC, index } => member_name(self.pool, index),
            Instruction::Field { index, .. } => {
                let object = self.nested_expression(source, 0, less, parts).map(|object| object + ".");
                object.unwrap_or_default() + &text(self.pool.name_and_descriptor(index).0)
            }
            Instruction::Invoke { index, .. } => method_name(self.pool, index),
            _ => return None,
        })
    }

    fn variable(&self, bci: u16, index: u16, is_assigned: bool) -> String {
        let mut declared = self.code.rows(Attribute::LocalVariableTable);
        let is_it = |&[start, length, _, _, slot]: &[u16; 5]| slot == index && bci >= start && bci - start <= length;
        if let Some([_, _, name, _, _]) = declared.find(is_it) {
            return text(self.pool.text(PoolIndex(name))).into_owned();
        }
        if !is_assigned {
            let Some(slot) = usize::from(index).checked_sub(usize::from(!self.method.is_static())) else {
                return "this".into();
            };
            let parameters = descriptor::parameters(&self.method.descriptor).zip(1..);
            let mut numbers = parameters.flat_map(|(it, number)| std::iter::repeat_n(number, Kind::of(it).slots()));
            if let Some(number) = numbers.nth(slot) {
                return format!("<parameter{number}>");
            }
        }
        format!("<local{index}>")
    }
}
