//! Keeps references safe across collections.
//!
//! The collector sees only a frame's home slots. A live reference is stored in its home before a call, once, and is
//! loaded again when it is next used. A rare path (a poll, a full allocation buffer) stores and reloads within its own
//! cold block, so the usual path keeps its references in registers and pays nothing.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self as cl, InstBuilder, types};
use rustc_hash::{FxHashMap, FxHashSet};
use serval_runtime::compiled::{Helper, Site};

use super::liveness::is_safepoint;
use super::{Arrival, Lowering, point};
use crate::ir::{BlockId, Loop, Value};

/// Paths that together run less often than this give way to the others, in where they hold references.
const RARE: f32 = 0.1;

/// Where the references are, on one path.
#[derive(Clone, Default)]
pub struct Held {
    places: Vec<Place>,
    /// The object allocated since the last safepoint: stores into it need no barrier.
    pub newest: Option<Value>,
}

#[derive(Clone, Copy)]
pub struct Place {
    reference: Value,
    pub register: Option<cl::Value>,
    pub is_home: bool,
}

/// The frame's home slots. References whose lives do not overlap share one.
pub struct Homes {
    area: cl::StackSlot,
    assigned: FxHashMap<Value, u16>,
    busy_until: Vec<u32>,
}

impl Homes {
    pub fn new(area: cl::StackSlot) -> Homes {
        Homes { area, assigned: FxHashMap::default(), busy_until: vec![] }
    }

    pub fn bytes(&self) -> u32 {
        self.busy_until.len() as u32 * 8
    }
}

impl Held {
    pub fn define(&mut self, reference: Value, register: cl::Value) {
        self.places.push(Place { reference, register: Some(register), is_home: false });
    }

    fn position(&self, reference: Value) -> usize {
        self.places.iter().rposition(|place| place.reference == reference).expect("a live reference is held")
    }

    pub fn place(&self, reference: Value) -> Place {
        self.places[self.position(reference)]
    }
}

impl Lowering<'_> {
    pub(super) fn home(&mut self, reference: Value) -> u16 {
        let Homes { assigned, busy_until, .. } = &mut self.homes;
        *assigned.entry(reference).or_insert_with(|| {
            let span = self.liveness.span(reference);
            let free = busy_until.iter().position(|&until| until < span.start).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(free + 1), 0);
            busy_until[free] = span.end;
            free as u16
        })
    }

    /// A reference in a register.
    pub(super) fn reference(&mut self, reference: Value) -> cl::Value {
        let index = self.held.position(reference);
        let register = self.held.places[index].register.unwrap_or_else(|| {
            let offset = i32::from(self.home(reference)) * 8;
            self.cursor.ins().stack_load(types::I64, types::I64, self.homes.area, offset)
        });
        *self.held.places[index].register.insert(register)
    }

    fn send_home(&mut self, index: usize) {
        if let Place { reference, register: Some(register), is_home: false } = self.held.places[index] {
            let offset = i32::from(self.home(reference)) * 8;
            self.cursor.ins().stack_store(types::I64, register, self.homes.area, offset);
            self.held.places[index].is_home = true;
        }
    }

    fn drop_dead(&mut self, safepoint: Value) {
        self.held.places.retain(|place| self.liveness.is_live_across(place.reference, safepoint));
        self.held.newest = None;
    }

    /// Makes the call that `emit` emits a safepoint of the node `at`.
    pub(super) fn at_safepoint<T>(&mut self, at: Value, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.drop_dead(at);
        let first = self.metadata.references.len() as u32;
        for index in 0..self.held.places.len() {
            self.send_home(index);
            self.held.places[index].register = None;
            let home = self.home(self.held.places[index].reference);
            self.metadata.references.push(home);
        }
        let references = first..self.metadata.references.len() as u32;
        let point = Some(point(self.graph[at].position));
        self.at_site(Site { return_offset: 0, handler_offset: 0, point, references }, emit)
    }

    /// Tags a call with its site, by a source location, which survives code generation.
    pub(super) fn at_site<T>(&mut self, site: Site, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.cursor.set_srcloc(cl::SourceLoc::new(self.metadata.sites.len() as u32));
        self.metadata.sites.push(site);
        let result = emit(self);
        self.cursor.set_srcloc(cl::SourceLoc::default());
        result
    }

    /// Ends the usual path of the node `at`, fills in the cold block `rare` with a call of `helper`, and joins the two.
    /// `prepare` stores the helper's arguments. `finish` runs after it, and gives what stands for `result` on that path.
    pub(super) fn rare_call(
        &mut self,
        at: Value,
        (rare, helper): (cl::Block, Helper),
        result: Option<cl::Value>,
        prepare: impl FnOnce(&mut Self),
        finish: impl FnOnce(&mut Self) -> Option<cl::Value>,
    ) -> Option<cl::Value> {
        let (merged, usual) = (self.next_block(), self.current_block());
        self.drop_dead(at);
        let mut held = self.held.clone();
        for register in held.places.iter_mut().filter_map(|place| place.register.as_mut()) {
            *register = self.cursor.func.dfg.append_block_param(merged, types::I64);
        }
        let before = self.held.clone();
        self.cursor.goto_bottom(rare);
        prepare(self);
        self.at_safepoint(at, |this| this.call_helper(helper));
        let paths = [(finish(self), self.current_block(), self.held.clone()), (result, usual, before)];
        for (result, block, path) in paths {
            self.cursor.goto_bottom(block);
            self.held = path;
            let mut arguments = self.conform(&held, merged);
            arguments.extend(result.map(cl::BlockArg::from));
            self.cursor.ins().jump(merged, &arguments);
        }
        self.cursor.goto_bottom(merged);
        self.held = held;
        result.map(|_| self.cursor.func.dfg.append_block_param(merged, types::I64))
    }

    /// Puts references where `wanted` has them, and gives those that are parameters of `merged`.
    pub(super) fn conform(&mut self, wanted: &Held, merged: cl::Block) -> Vec<cl::BlockArg> {
        let mut arguments = vec![];
        for place in &wanted.places {
            if place.is_home {
                self.send_home(self.held.position(place.reference));
            }
            let is_parameter =
                |it| matches!(self.cursor.func.dfg.value_def(it), cl::ValueDef::Param(of, _) if of == merged);
            if place.register.is_some_and(is_parameter) {
                arguments.push(self.reference(place.reference).into());
            }
        }
        arguments
    }

    /// Chooses where references are after a merge: in a register if the usual paths have them in one.
    pub(super) fn plan_merge(&mut self, block: BlockId, arrivals: &[Arrival], merged: cl::Block) -> Held {
        let weight = |arrival: &Arrival| self.graph[arrival.from].frequency + f32::MIN_POSITIVE;
        let total: f32 = arrivals.iter().map(weight).sum();
        let mut held = Held::default();
        for reference in self.liveness.at_start(block) {
            let place = |arrival: &Arrival| arrival.held.place(reference);
            let share =
                |test: fn(Place) -> bool| arrivals.iter().filter(|it| test(place(it))).map(weight).sum::<f32>() / total;
            let mut register = place(&arrivals[0]).register;
            if arrivals.iter().any(|arrival| place(arrival).register != register) {
                let stays = share(|place| place.register.is_none()) < RARE;
                register = stays.then(|| self.cursor.func.dfg.append_block_param(merged, types::I64));
            }
            held.places.push(Place {
                reference,
                register,
                is_home: register.is_none() || share(|it| !it.is_home) < RARE,
            });
        }
        held
    }

    /// Chooses where references are at a loop's header: in a register if the loop uses them and seldom calls out.
    pub(super) fn plan_loop(&mut self, entered: &Loop, before: &Held, header: cl::Block) -> Held {
        let graph = self.graph;
        let (mut used, mut collects, mut calls) = (FxHashSet::default(), false, 0.0);
        for block in entered.blocks.iter().map(|&block| &graph[block]) {
            let nodes = || block.nodes.iter().map(|&value| &graph[value]);
            collects |= nodes().any(|node| is_safepoint(node.op));
            calls += if nodes().any(|node| node.op.calls_out()) { block.frequency } else { 0.0 };
            if block.frequency >= RARE * graph[entered.header].frequency {
                let inputs = nodes().map(|node| &node.inputs[..]).chain([block.end.inputs()]);
                used.extend(inputs.flat_map(|inputs| self.liveness.operands(graph, inputs)));
            }
        }
        let seldom_calls = calls <= 3.0 * RARE * graph[entered.header].frequency;
        let mut held = Held::default();
        for reference in self.liveness.at_start(entered.header) {
            let stays = seldom_calls && used.contains(&reference);
            let register = stays.then(|| self.cursor.func.dfg.append_block_param(header, types::I64));
            held.places.push(Place {
                reference,
                register,
                is_home: collects || !stays || before.place(reference).is_home,
            });
        }
        held
    }
}
