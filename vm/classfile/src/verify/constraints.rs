//! The static constraints (JVMS 4.9.1): what must hold of every instruction, whether or not it can be reached.

use super::types::{THROWABLE, Type};
use super::{Mode, Result, Verifier, malformed, rejected, require};
use crate::attribute::Attribute;
use crate::descriptor::{dimensions, parameter_slots};
use crate::name::text;
use crate::opcode::*;
use crate::parser::version::*;
use crate::pool::tag;
use crate::{Handler, Instruction, Kind, PoolIndex, try_decode};

/// What begins at each offset of the code, and at its end.
pub(super) struct Layout(Vec<u8>);

impl Layout {
    pub const INSTRUCTION: u8 = 1;
    /// Control can arrive here other than from the instruction before.
    pub const TARGET: u8 = 2;
    /// A handler's range starts or ends here.
    pub const RANGE_EDGE: u8 = 4;

    #[inline]
    pub fn is(&self, what: u8, bci: impl Into<usize>) -> bool {
        self.0.get(bci.into()).is_some_and(|marks| marks & what != 0)
    }

    #[inline]
    fn mark(&mut self, what: u8, bci: u16) {
        self.0[usize::from(bci)] |= what;
    }

    fn is_boundary(&self, bci: usize) -> bool {
        self.is(Layout::INSTRUCTION, bci) || bci + 1 == self.0.len()
    }
}

impl Verifier<'_, '_> {
    pub(super) fn check_constraints(&mut self) -> Result<Layout> {
        let code = &*self.code.bytes;
        let mut layout = Layout(vec![0; code.len() + 1]);
        while usize::from(self.bci) < code.len() {
            let (instruction, next) = try_decode(code, self.bci).ok_or_else(|| {
                let opcode = code[usize::from(self.bci)];
                rejected!("Bad instruction: opcode {opcode} is unknown, cut off, or has an operand out of range")
            })?;
            layout.mark(Layout::INSTRUCTION, self.bci);
            self.check_operands(instruction, &code[self.bci.into()..next.into()], &mut layout)?;
            self.bci = next;
        }
        if let Some(target) = layout.0.iter().position(|&marks| marks == Layout::TARGET) {
            self.bci = target as u16;
            return Err(rejected!("A branch leads into the middle of an instruction"));
        }
        for handler in self.code.handlers() {
            self.check_handler(&handler, &mut layout)?;
        }
        self.bci = 0;
        if self.types.mode == Mode::StackMaps {
            for [start, length, ..] in self.code.rows::<5>(Attribute::LocalVariableTable) {
                if !layout.is(Layout::INSTRUCTION, start)
                    || !layout.is_boundary(usize::from(start) + usize::from(length))
                {
                    self.bci = start;
                    return Err(self.misfit("Illegal range in the local variable table"));
                }
            }
        }
        Ok(layout)
    }

    fn check_handler(&mut self, handler: &Handler, layout: &mut Layout) -> Result<()> {
        let Handler { start, end, target, .. } = *handler;
        self.bci = target;
        if ![start, end, target].iter().all(|&bci| layout.is_boundary(bci.into())) {
            return Err(malformed!("The exception table entry for {start}..{end} does not fall on instructions"));
        }
        layout.mark(Layout::RANGE_EDGE, start);
        layout.mark(Layout::RANGE_EDGE, end);
        layout.mark(Layout::TARGET, target);
        let caught = self.caught_by(handler);
        require!(
            self.types.is_assignable(caught, Type::Object(THROWABLE))?,
            "Catch type {} is not a subclass of Throwable",
            self.types.describe(caught)
        );
        Ok(())
    }

    pub(super) fn caught_by(&mut self, handler: &Handler) -> Type {
        Type::Object(handler.catch_type.map_or(THROWABLE, |index| self.types.at(index)))
    }

    /// `bytes` are the instruction's own, for what the normal form leaves out.
    #[inline]
    fn check_operands(&self, instruction: Instruction, bytes: &[u8], layout: &mut Layout) -> Result<()> {
        use Instruction::*;
        let pool = &self.class.pool;
        match instruction {
            Load(kind, index) | Store(kind, index) => self.check_local(kind, index)?,
            Increment(index, _) => self.check_local(Kind::Int, index)?,
            Jsr(_) | Ret(_) if self.types.mode == Mode::StackMaps => {
                return Err(rejected!("Bad instruction: jsr and ret are not allowed from class file version 51"));
            }
            Ret(index) => self.check_local(Kind::Int, index)?,
            Branch { target, .. } | Goto(target) | Jsr(target) => layout.mark(Layout::TARGET, target),
            Switch(switch) => {
                let padding = &bytes[1..][..usize::from(3 - self.bci % 4)];
                require!(
                    self.class.major >= JAVA_7 || padding.iter().all(|&it| it == 0),
                    "Nonzero padding in a switch"
                );
                require!(switch.cases().is_sorted_by(|a, b| a.0 < b.0), "The keys of a lookupswitch do not ascend");
                instruction.targets().for_each(|target| layout.mark(Layout::TARGET, target));
            }
            Constant(index) => {
                let fits = pool.loaded_kind(index).is_some_and(|kind| (kind.slots() == 2) == (bytes[0] == LDC2_W));
                let is_too_new = pool.tag(index) == tag::CLASS && self.class.major < JAVA_5;
                require!(fits && !is_too_new, "Constant {} cannot be loaded by this instruction", index.0);
            }
            Field { opcode, index } => {
                require!(pool.tag(index) == tag::FIELD, "Constant {} is not a field reference", index.0);
                let is_static = opcode < GETFIELD;
                require!(is_static || self.array_depth(pool.member_text(index).0)? == 0, "An array has no fields");
            }
            Invoke { opcode, index } => self.check_invoke(opcode, index, bytes)?,
            InvokeDynamic(index) => {
                require!(pool.tag(index) == tag::INVOKE_DYNAMIC, "Constant {} is not a dynamic call site", index.0);
                require!(bytes[3..] == [0, 0], "The last two bytes of invokedynamic must be zero");
                require!(!pool.name_and_descriptor(index).0.starts_with(b"<"), "Illegal call to an initializer");
            }
            New(index) => require!(self.array_depth(index)? == 0, "An array cannot be made by new"),
            NewReferenceArray(index) => require!(self.array_depth(index)? < 255, "Array with too many dimensions"),
            NewMultiArray(index, given) => {
                let depth = self.array_depth(index)?;
                require!((1..=depth).contains(&given.into()), "{given} lengths for an array of {depth} dimensions");
            }
            CheckCast(index) | InstanceOf(index) => drop(self.array_depth(index)?),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn check_local(&self, kind: Kind, index: u16) -> Result<()> {
        let limit = self.code.max_locals;
        require!(usize::from(index) + kind.slots() <= limit.into(), "Illegal local {index}: max_locals is {limit}");
        Ok(())
    }

    /// The dimensions of the type in a `Class` constant.
    fn array_depth(&self, index: PoolIndex) -> Result<usize> {
        self.class
            .pool
            .try_class_text(index)
            .map(dimensions)
            .ok_or_else(|| rejected!("Constant {} is not a class", index.0))
    }

    fn check_invoke(&self, opcode: u8, index: PoolIndex, bytes: &[u8]) -> Result<()> {
        let pool = &self.class.pool;
        let fits = match (opcode, pool.tag(index)) {
            (INVOKESPECIAL | INVOKESTATIC, tag::INTERFACE_METHOD) => self.class.major >= JAVA_8,
            (INVOKEINTERFACE, tag) => tag == tag::INTERFACE_METHOD,
            (_, tag) => tag == tag::METHOD,
        };
        require!(fits, "Constant {} is not the kind of method reference that this call needs", index.0);
        let (name, descriptor) = pool.name_and_descriptor(index);
        let is_construction = opcode == INVOKESPECIAL && name == b"<init>";
        require!(!name.starts_with(b"<") || is_construction, "Illegal call to {}", text(name));
        if let [_, _, _, count, zero] = *bytes {
            require!(usize::from(count) == parameter_slots(descriptor) + 1, "Wrong argument count in invokeinterface");
            require!(zero == 0, "The last byte of invokeinterface must be zero");
        }
        Ok(())
    }
}
