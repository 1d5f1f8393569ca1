//! Verification by type checking (JVMS 4.10.1): one pass, against the frames that the compiler recorded.

use std::ops::Range;

use super::constraints::Layout;
use super::frame::append;
use super::types::Type;
use super::{Fault, Result, Verifier, malformed, rejected, require};
use crate::attribute::Attribute;
use crate::opcode::{INVOKESPECIAL, NEW};
use crate::reader::{Reader, Truncated};
use crate::{Instruction, instructions};

/// A method's `StackMapTable`, expanded.
#[derive(Default)]
struct StackMap {
    /// In ascending order.
    frames: Vec<Recorded>,
    /// The frames' types. Frames with the same locals share them.
    slots: Vec<Type>,
}

struct Recorded {
    bci: u16,
    locals: Range<usize>,
    stack: Range<usize>,
    this_uninitialized: bool,
}

impl StackMap {
    fn at(&self, bci: u16) -> Result<&Recorded> {
        match self.frames.binary_search_by_key(&bci, |frame| frame.bci) {
            Ok(index) => Ok(&self.frames[index]),
            Err(_) => Err(rejected!("Expecting a stackmap frame at branch target {bci}")),
        }
    }
}

impl From<Truncated> for Fault {
    fn from(_: Truncated) -> Fault {
        malformed!("The StackMapTable is cut short")
    }
}

impl Verifier<'_, '_> {
    pub(super) fn check_with_stack_maps(&mut self, layout: &Layout) -> Result<()> {
        let map = self.read_stack_map(layout)?;
        let code = self.code;
        let mut recorded = map.frames.iter().peekable();
        // The frame and caught type of each handler that covers the instruction in hand.
        let mut handlers = Vec::new();
        // Handlers see only the locals, so they need no new check until those or the handlers change.
        let mut handlers_checked = false;
        let mut reached = true;
        for (bci, instruction) in instructions(&code.bytes) {
            self.bci = bci;
            if let Some(frame) = recorded.next_if(|frame| frame.bci == bci) {
                if reached {
                    self.check_arrival(&map, frame, None)?;
                }
                self.adopt(&map, frame)?;
                handlers_checked = false;
            } else {
                require!(reached, "Expecting a stackmap frame after an unconditional jump");
            }
            if layout.is(Layout::RANGE_EDGE, bci) {
                self.budget.visit(code.handlers().len())?;
                handlers.clear();
                for handler in code.handlers().filter(|handler| handler.covers(bci)) {
                    handlers.push((map.at(handler.target)?, self.caught_by(&handler)));
                }
                handlers_checked = false;
            }
            if !handlers_checked {
                self.check_handlers(&map, &handlers)?;
            }

            let this_uninitialized = self.frame.this_uninitialized;
            self.step(instruction)?;
            handlers_checked = !matches!(instruction, Instruction::Store(..) | Instruction::New(_));
            match instruction {
                // A constructor may throw before or after it has initialized the object.
                Instruction::Invoke { opcode: INVOKESPECIAL, .. } => {
                    let after = std::mem::replace(&mut self.frame.this_uninitialized, this_uninitialized);
                    self.check_handlers(&map, &handlers)?;
                    self.frame.this_uninitialized = after;
                }
                Instruction::Branch { .. } | Instruction::Goto(_) | Instruction::Switch(_) => {
                    instruction.targets().try_for_each(|target| self.check_arrival(&map, map.at(target)?, None))?;
                }
                _ => {}
            }
            reached = instruction.falls_through();
        }
        require!(!reached, "Control flow falls off the end of the code");
        Ok(())
    }

    #[inline]
    fn check_handlers(&mut self, map: &StackMap, handlers: &[(&Recorded, Type)]) -> Result<()> {
        handlers.iter().try_for_each(|&(frame, caught)| self.check_arrival(map, frame, Some(caught)))
    }

    /// Checks that control may pass to `target`: with the stack as it is, or with only an exception on it.
    fn check_arrival(&mut self, map: &StackMap, target: &Recorded, thrown: Option<Type>) -> Result<()> {
        let (locals, stack) = (&map.slots[target.locals.clone()], &map.slots[target.stack.clone()]);
        self.budget.visit(locals.len() + stack.len())?;
        let (frame, bci) = (&self.frame, target.bci);
        let actual_stack = if thrown.is_some() { thrown.as_slice() } else { &frame.stack };
        require!(
            actual_stack.len() == stack.len(),
            "The stack holds {} slots, but the stackmap frame at {bci} has {}",
            actual_stack.len(),
            stack.len()
        );
        for (place, actual, expected) in [("local", &frame.locals[..], locals), ("stack slot", actual_stack, stack)] {
            for (index, &expected) in expected.iter().enumerate() {
                let found = actual.get(index).copied().unwrap_or(Type::Top);
                require!(
                    self.types.is_assignable(found, expected)?,
                    "Bad type in {place} {index}: the stackmap frame at {bci} has {}, found {}",
                    self.types.describe(expected),
                    self.types.describe(found)
                );
            }
        }
        require!(
            target.this_uninitialized || !frame.this_uninitialized,
            "This is uninitialized, which the stackmap frame at {bci} does not allow"
        );
        Ok(())
    }

    fn adopt(&mut self, map: &StackMap, frame: &Recorded) -> Result<()> {
        map.slots[frame.locals.clone()].clone_into(&mut self.frame.locals);
        map.slots[frame.stack.clone()].clone_into(&mut self.frame.stack);
        self.frame.this_uninitialized = frame.this_uninitialized;
        self.budget.visit(self.frame.size())
    }

    fn read_stack_map(&mut self, layout: &Layout) -> Result<StackMap> {
        let table = self.code.attributes().bodies(Attribute::StackMapTable).next();
        let Some(reader) = &mut table.filter(|table| !table.is_empty()).map(Reader) else {
            return Ok(StackMap::default());
        };
        let mut slots = self.frame.locals.clone();
        let mut locals = 0..slots.len();
        let mut earliest = 0;
        let frames = reader.list(|reader| {
            let kind = reader.u8()?;
            let distance = match kind {
                0..128 => u16::from(kind % 64),
                128..247 => return Err(malformed!("Reserved frame type {kind} in the StackMapTable")),
                _ => reader.u16()?,
            };
            match kind {
                248..=250 => {
                    for _ in kind..251 {
                        let width = if slots[locals.clone()].ends_with(&[Type::Upper]) { 2 } else { 1 };
                        if locals.len() < width {
                            return Err(self.misfit("The StackMapTable drops more locals than there are"));
                        }
                        locals.end -= width;
                    }
                }
                252..=254 => {
                    if locals.end != slots.len() {
                        self.budget.store(locals.len())?;
                        slots.extend_from_within(locals.clone());
                        locals.start = slots.len() - locals.len();
                    }
                    locals.end = self.read_types(reader, u16::from(kind - 251), &mut slots, layout)?.end;
                }
                255 => {
                    let count = reader.u16()?;
                    locals = self.read_types(reader, count, &mut slots, layout)?;
                }
                _ => {}
            }
            if locals.len() > self.code.max_locals.into() {
                return Err(self.misfit("A stackmap frame has more locals than max_locals"));
            }
            let count = if kind == 255 { reader.u16()? } else { matches!(kind, 64..128 | 247).into() };
            let stack = self.read_types(reader, count, &mut slots, layout)?;
            if stack.len() > self.code.max_stack.into() {
                return Err(self.misfit("A stackmap frame has a higher stack than max_stack"));
            }
            let bci = earliest + usize::from(distance);
            require!(layout.is(Layout::INSTRUCTION, bci), "A stackmap frame is at {bci}, where no instruction starts");
            earliest = bci + 1;
            self.budget.visit(locals.len())?;
            let this_uninitialized = slots[locals.clone()].contains(&Type::UninitializedThis);
            Ok(Recorded { bci: bci as u16, locals: locals.clone(), stack, this_uninitialized })
        })?;
        if !reader.0.is_empty() {
            return Err(malformed!("Extra bytes at the end of the StackMapTable"));
        }
        Ok(StackMap { frames, slots })
    }

    fn read_types(
        &mut self,
        reader: &mut Reader,
        count: u16,
        slots: &mut Vec<Type>,
        layout: &Layout,
    ) -> Result<Range<usize>> {
        const PLAIN: [Type; 7] =
            [Type::Top, Type::Int, Type::Float, Type::Double, Type::Long, Type::Null, Type::UninitializedThis];
        let start = slots.len();
        for _ in 0..count {
            let value = match reader.u8()? {
                7 => match reader.index()? {
                    index if self.class.pool.try_class_text(index).is_some() => Type::Object(self.types.at(index)),
                    index => return Err(malformed!("Bad class index {} in the StackMapTable", index.0)),
                },
                8 => match reader.u16()? {
                    bci if layout.is(Layout::INSTRUCTION, bci) && self.code.bytes[usize::from(bci)] == NEW => {
                        Type::Uninitialized(bci)
                    }
                    bci => return Err(self.misfit(&format!("The StackMapTable expects a new instruction at {bci}"))),
                },
                tag => *PLAIN.get(usize::from(tag)).ok_or_else(|| malformed!("Bad type {tag} in the StackMapTable"))?,
            };
            append(slots, value);
        }
        Ok(start..slots.len())
    }
}
