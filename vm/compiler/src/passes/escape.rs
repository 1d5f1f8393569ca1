//! Replaces objects that never leave the compiled code with their fields, and drops their locks.
//!
//! An object that a frame state mentions does not escape: the state describes it, and deoptimization makes it. A store
//! to such an object always ends the reuse of a state, so one description serves all the guards that share the state.

use rustc_hash::FxHashMap;

use crate::ir::{
    Access, BlockId, ClassId, Classes, Condition, End, Flow, Graph, Location, Op, StateId, Type, Value, VirtualObject,
};

const LONGEST_ARRAY: i64 = 16;

/// Says whether any allocation was removed.
pub fn replace_allocations(graph: &mut Graph, classes: &dyn Classes) -> bool {
    let flow = Flow::new(graph);
    let mut objects = find_local_objects(graph, &flow, classes);
    if objects.is_empty() {
        return false;
    }
    let mut fields = vec![];
    for &block in &flow.order {
        for value in &graph[block].nodes {
            if let Some(object) = objects.get_mut(value) {
                object.first_field = fields.len();
                fields.extend(object.fields.iter().map(|&access| (block, Type::of(access.kind))));
            }
        }
    }
    let described = vec![false; graph.states.len()];
    Replacer { graph, flow: &flow, objects: &objects, fields, described }.run();
    for (&value, object) in &objects {
        let node = &mut graph[value];
        (node.op, node.state) = (Op::Virtual(object.class, object.length), None);
        node.inputs.clear();
    }
    true
}

struct Object {
    class: ClassId,
    length: i32,
    /// The fields or elements that the code uses, each with its whole offset.
    fields: Vec<Access>,
    /// Where its fields start among those of all objects.
    first_field: usize,
}

fn find_local_objects(graph: &Graph, flow: &Flow, classes: &dyn Classes) -> FxHashMap<Value, Object> {
    let mut objects = FxHashMap::default();
    for &block in &flow.order {
        for &value in &graph[block].nodes {
            let node = &graph[value];
            for (index, input) in node.inputs.iter().enumerate() {
                if objects.get_mut(input).is_some_and(|object| !stays_local(graph, value, index, object)) {
                    objects.remove(input);
                }
            }
            let shape = match node.op {
                Op::New(class) => Some((class, 0)),
                Op::NewArray(_) => {
                    graph.bits(node.inputs[0]).map(|it| ClassId(it as u32)).zip(graph.bits(node.inputs[1]))
                }
                _ => None,
            };
            if let Some((class, length @ 0..=LONGEST_ARRAY)) = shape.filter(|shape| classes.is_replaceable(shape.0)) {
                objects.insert(value, Object { class, length: length as i32, fields: vec![], first_field: 0 });
            }
        }
        for input in graph[block].end.inputs() {
            objects.remove(input);
        }
    }
    objects
}

/// Whether being input `index` of `user` lets the object go; if so, notes the field that is used.
fn stays_local(graph: &Graph, user: Value, index: usize, object: &mut Object) -> bool {
    match graph[user].op {
        Op::Lock | Op::Unlock | Op::KeepAlive | Op::Compare(Condition::Equal) => true,
        Op::Load(_) | Op::Store(_) if index == 0 => {
            let Some(access) = whole_access(graph, user, object) else { return false };
            let end = |access: &Access| access.offset + access.kind.bytes() as i32;
            match object.fields.iter().find(|field| field.offset < end(&access) && access.offset < end(field)) {
                Some(field) => (field.offset, field.kind) == (access.offset, access.kind),
                None => {
                    object.fields.push(access);
                    true
                }
            }
        }
        _ => false,
    }
}

/// A load's or store's access with its index folded into the offset, if that is a fixed place in the object.
fn whole_access(graph: &Graph, value: Value, object: &Object) -> Option<Access> {
    let node = &graph[value];
    let (access, is_indexed) = match node.op {
        Op::Load(access) => (access, node.inputs.len() == 2),
        Op::Store(access) => (access, node.inputs.len() == 3),
        _ => return None,
    };
    if access.location != Location::Element {
        // An exit describes a field by a 16-bit offset.
        return (!is_indexed && access.offset <= i16::MAX.into()).then_some(access);
    }
    let index = graph.bits(node.inputs[1]).filter(|index| (0..object.length.into()).contains(index))?;
    Some(Access { offset: access.offset + index as i32 * access.kind.bytes() as i32, ..access })
}

struct Replacer<'a> {
    graph: &'a mut Graph,
    flow: &'a Flow,
    objects: &'a FxHashMap<Value, Object>,
    /// For each field of each object: the block that allocates the object, and the field's type.
    fields: Vec<(BlockId, Type)>,
    described: Vec<bool>,
}

impl Replacer<'_> {
    fn run(&mut self) {
        let zeros: Vec<Value> = self.fields.iter().map(|field| self.graph.constant(field.1, 0)).collect();
        let mut at_end: Vec<Vec<Value>> = vec![vec![]; self.graph.blocks.len()];
        let mut new_phis = vec![];
        for &block in &self.flow.order {
            let predecessors = self.flow.predecessors(block);
            let mut contents = predecessors.first().map_or(&zeros, |first| &at_end[first.index()]).clone();
            let stored = self.stored_in_loop(block);
            for field in (0..contents.len()).filter(|_| predecessors.len() > 1) {
                let differs = |from: &BlockId| at_end[from.index()].get(field).is_some_and(|&it| it != contents[field]);
                let (allocated, ty) = self.fields[field];
                let varies = stored.contains(&field) || predecessors.iter().any(differs);
                if varies && allocated != block && self.flow.dominates(allocated, block) {
                    contents[field] = self.graph.add_phi(block, ty);
                    new_phis.push((block, field));
                }
            }
            let mut nodes = std::mem::take(&mut self.graph[block].nodes);
            nodes.retain(|&value| self.visit(value, &mut contents, &zeros));
            self.graph[block].nodes = nodes;
            self.describe(self.graph[block].end.state(), &contents);
            at_end[block.index()] = contents;
        }
        for (block, field) in new_phis {
            for &from in self.flow.predecessors(block) {
                if let End::Goto(_, arguments) = &mut self.graph[from].end {
                    arguments.push(at_end[from.index()][field]);
                }
            }
        }
    }

    /// The field of a local object that a load or store uses.
    fn field(&self, value: Value) -> Option<usize> {
        let object = self.objects.get(self.graph[value].inputs.first()?)?;
        let offset = whole_access(self.graph, value, object)?.offset;
        Some(object.first_field + object.fields.iter().position(|field| field.offset == offset)?)
    }

    fn stored_in_loop(&self, header: BlockId) -> Vec<usize> {
        let blocks = self.flow.loop_at(header).into_iter().flat_map(|found| &found.blocks);
        let nodes = blocks.flat_map(|&block| &self.graph[block].nodes);
        nodes
            .filter(|&&value| matches!(self.graph[value].op, Op::Store(_)))
            .filter_map(|&store| self.field(store))
            .collect()
    }

    /// Applies a node to the fields' contents. Says whether the node stays.
    fn visit(&mut self, value: Value, contents: &mut [Value], zeros: &[Value]) -> bool {
        if let Some(object) = self.objects.get(&value) {
            let fields = object.first_field..object.first_field + object.fields.len();
            contents[fields.clone()].copy_from_slice(&zeros[fields]);
            return false;
        }
        let node = &self.graph[value];
        if !node.inputs.iter().any(|input| self.objects.contains_key(input)) {
            self.describe(node.state, contents);
            return true;
        }
        match (node.op, self.field(value)) {
            (Op::Load(_), Some(field)) => self.graph.replace(value, contents[field]),
            (Op::Store(_), Some(field)) => contents[field] = node.inputs[node.inputs.len() - 1],
            (Op::Compare(_), _) => {
                let same = self.graph.constant(Type::Int, (node.inputs[0] == node.inputs[1]).into());
                self.graph.replace(value, same);
            }
            _ => {}
        }
        false
    }

    fn describe(&mut self, state: Option<StateId>, contents: &[Value]) {
        let Some(id) = state.filter(|id| !std::mem::replace(&mut self.described[id.index()], true)) else { return };
        let mut mentioned: Vec<Value> =
            self.graph.state_values(state).filter(|it| self.objects.contains_key(it)).collect();
        mentioned.sort_unstable();
        mentioned.dedup();
        for value in mentioned {
            let object = &self.objects[&value];
            let fields = object.fields.iter().copied().zip(contents[object.first_field..].iter().copied()).collect();
            self.graph[id].objects.push(VirtualObject { object: value, fields });
        }
    }
}
