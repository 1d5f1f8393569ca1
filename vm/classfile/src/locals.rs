//! Which locals hold references, for entering compiled code in the middle of a method.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Code, Instruction, Kind, MethodInfo, decode, descriptor, instructions};

/// For each local of verified code, whether it holds a reference on every path to `bci`.
/// `None` if the method has subroutines, or no path leads there.
pub fn reference_locals(code: &Code, method: &MethodInfo, bci: u16) -> Option<Vec<bool>> {
    let mut targets: FxHashSet<u16> = code.handlers().map(|handler| handler.target).chain([bci]).collect();
    for (_, instruction) in instructions(&code.bytes) {
        if matches!(instruction, Instruction::Jsr(_)) {
            return None;
        }
        targets.extend(instruction.targets());
    }
    let receiver = (!method.is_static()).then_some(Kind::Reference);
    let arguments = receiver.into_iter().chain(descriptor::parameters(&method.descriptor).map(Kind::of));
    let mut locals: Vec<_> = arguments.flat_map(|kind| vec![kind == Kind::Reference; kind.slots()]).collect();
    locals.resize(code.max_locals.into(), false);

    let mut flow = Flow::default();
    flow.arrive(0, &locals);
    while let Some(mut at) = flow.pending.pop_first() {
        locals.clone_from(&flow.states[&at]);
        loop {
            for handler in code.handlers().filter(|handler| handler.covers(at)) {
                flow.arrive(handler.target, &locals);
            }
            let (instruction, next) = decode(&code.bytes, at);
            if let Instruction::Store(kind, index) = instruction {
                locals[index.into()..][..kind.slots()].fill(kind == Kind::Reference);
            }
            instruction.targets().for_each(|target| flow.arrive(target, &locals));
            if !instruction.falls_through() {
                break;
            }
            if targets.contains(&next) {
                flow.arrive(next, &locals);
                break;
            }
            at = next;
        }
    }
    flow.states.remove(&bci)
}

#[derive(Default)]
struct Flow {
    states: FxHashMap<u16, Vec<bool>>,
    pending: BTreeSet<u16>,
}

impl Flow {
    fn arrive(&mut self, target: u16, locals: &[bool]) {
        let mut changed = false;
        let state = self.states.entry(target).or_insert_with(|| {
            changed = true;
            locals.to_vec()
        });
        for (old, &new) in state.iter_mut().zip(locals) {
            changed |= *old && !new;
            *old &= new;
        }
        if changed {
            self.pending.insert(target);
        }
    }
}
