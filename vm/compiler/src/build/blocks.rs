//! Splits bytecode into basic blocks, and finds where each local variable is live.

use serval_classfile::{Code, Instruction, Kind, instructions, opcode};

use crate::Refusal;

/// A method's basic blocks, followed by one dispatch block for each distinct set of exception handlers.
pub struct Blocks {
    pub blocks: Vec<Block>,
    /// By bytecode index: the local that this instruction reads or writes is not read afterwards.
    pub is_last_use: Vec<bool>,
}

#[derive(Default)]
pub struct Block {
    /// A dispatch block has no instructions; it starts and ends at an index that its handlers cover.
    pub start: u16,
    pub end: u16,
    /// The index of the last instruction.
    pub last: u16,
    pub successors: Vec<usize>,
    /// Where an exception goes, if the block can throw one and the method might catch it.
    pub dispatch: Option<usize>,
    /// For a dispatch block: indices into the exception table, in order.
    pub handlers: Vec<usize>,
    pub live: Locals,
    pub assigned: Locals,
}

#[derive(Clone, Default, PartialEq)]
pub struct Locals(smallvec::SmallVec<[u64; 2]>);

impl Locals {
    pub fn contains(&self, local: usize) -> bool {
        self.0.get(local / 64).is_some_and(|word| word & 1 << (local % 64) != 0)
    }

    fn put(&mut self, local: u16, is_member: bool) {
        let (index, bit) = (usize::from(local / 64), local % 64);
        self.0.resize(self.0.len().max(index + 1), 0);
        self.0[index] = self.0[index] & !(1 << bit) | u64::from(is_member) << bit;
    }

    /// Says whether that added any.
    pub fn add_all(&mut self, other: &Locals) -> bool {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0
            .iter_mut()
            .zip(&other.0)
            .fold(false, |grew, (word, more)| (std::mem::replace(word, *word | more) != *word) | grew)
    }
}

impl Blocks {
    pub fn new(code: &Code) -> Result<Blocks, Refusal> {
        let decoded: Vec<(u16, Instruction)> = instructions(&code.bytes).collect();
        let mut starts = vec![0];
        starts.extend(code.handlers().flat_map(|handler| [handler.start, handler.end, handler.target]));
        for (index, (_, instruction)) in decoded.iter().enumerate() {
            if matches!(instruction, Instruction::Jsr(_) | Instruction::Ret(_)) {
                return Err(Refusal::Subroutines);
            }
            starts.extend(instruction.targets());
            if !instruction.falls_through() || matches!(instruction, Instruction::Branch { .. }) {
                starts.extend(decoded.get(index + 1).map(|next| next.0));
            }
        }
        starts.retain(|&start| usize::from(start) < code.bytes.len());
        starts.sort_unstable();
        starts.dedup();
        let at = |bci: u16| starts.partition_point(|&start| start < bci);
        let bodies: Vec<_> = decoded.chunk_by(|_, next| starts.binary_search(&next.0).is_err()).collect();
        let (mut blocks, mut dispatches, mut covers) = (vec![], Vec::<Block>::new(), vec![]);
        for (index, body) in bodies.iter().enumerate() {
            let (start, (last, instruction)) = (starts[index], body[body.len() - 1]);
            let mut successors: Vec<usize> = instruction.targets().map(at).collect();
            successors.extend(Some(index + 1).filter(|&next| instruction.falls_through() && next < starts.len()));
            successors.sort_unstable();
            successors.dedup();
            let is_covering = |&handler: &usize| code.handler(handler).covers(start);
            let handlers: Vec<usize> = (0..code.handlers().len()).filter(is_covering).collect();
            let cover = (!handlers.is_empty()).then(|| {
                let known = dispatches.iter().position(|dispatch| dispatch.handlers == handlers);
                bodies.len()
                    + known.unwrap_or_else(|| {
                        let successors = handlers.iter().map(|&handler| at(code.handler(handler).target)).collect();
                        dispatches.push(Block {
                            start,
                            end: start,
                            last: start,
                            successors,
                            handlers,
                            ..Block::default()
                        });
                        dispatches.len() - 1
                    })
            });
            covers.push(cover);
            let dispatch = cover.filter(|_| body.iter().any(|it| can_throw(it.1)));
            let end = starts.get(index + 1).copied().unwrap_or(code.bytes.len() as u16);
            blocks.push(Block { start, end, last, successors, dispatch, ..Block::default() });
        }
        blocks.append(&mut dispatches);
        let mut result = Blocks { blocks, is_last_use: vec![false; code.bytes.len()] };
        while result.spread_liveness(&bodies, &covers) {}
        Ok(result)
    }

    /// One backward pass. Says whether anything changed.
    fn spread_liveness(&mut self, bodies: &[&[(u16, Instruction)]], covers: &[Option<usize>]) -> bool {
        let mut changed = false;
        for index in (0..self.blocks.len()).rev() {
            let caught =
                covers.get(index).copied().flatten().map(|it| self.blocks[it].live.clone()).unwrap_or_default();
            let mut live = caught.clone();
            self.blocks[index].successors.iter().for_each(|&next| _ = live.add_all(&self.blocks[next].live));
            for &(bci, instruction) in bodies.get(index).copied().unwrap_or_default().iter().rev() {
                let (local, reads, writes) = match instruction {
                    Instruction::Load(_, local) => (local, true, false),
                    Instruction::Store(_, local) => (local, false, true),
                    Instruction::Increment(local, _) => (local, true, true),
                    _ => continue,
                };
                self.is_last_use[usize::from(bci)] = !live.contains(local.into());
                live.put(local, reads || caught.contains(local.into()));
                if writes {
                    self.blocks[index].assigned.put(local, true);
                }
            }
            changed |= self.blocks[index].live.add_all(&live);
        }
        changed
    }

    /// The kind of value in a local that is live at the start of a block, from an instruction that reads it.
    pub fn kind_of(&self, code: &Code, block: usize, local: u16) -> Option<Kind> {
        let (mut seen, mut pending) = (vec![false; self.blocks.len()], vec![block]);
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut seen[index], true) {
                continue;
            }
            let Block { start, end, successors, dispatch, .. } = &self.blocks[index];
            pending.extend(dispatch);
            let mut body = instructions(&code.bytes).skip_while(|it| it.0 < *start).take_while(|it| it.0 < *end);
            match body.find_map(|(_, instruction)| match instruction {
                Instruction::Load(kind, index) if index == local => Some(Some(kind)),
                Instruction::Increment(index, _) if index == local => Some(Some(Kind::Int)),
                Instruction::Store(_, index) if index == local => Some(None),
                _ => None,
            }) {
                Some(Some(kind)) => return Some(kind),
                Some(None) => {}
                None => pending.extend(successors),
            }
        }
        None
    }
}

/// Compiled code releases only locks that it is known to hold, so `monitorexit` is not counted.
fn can_throw(instruction: Instruction) -> bool {
    use {Instruction::*, opcode::*};
    matches!(
        instruction,
        Simple(IALOAD..=SALOAD | IASTORE..=SASTORE | IDIV | LDIV | IREM | LREM | ARRAYLENGTH | ATHROW | MONITORENTER)
            | Field { .. } | Invoke { .. } | InvokeDynamic(_) | CheckCast(_)
            | New(_) | NewArray(_) | NewReferenceArray(_) | NewMultiArray(..)
    )
}
