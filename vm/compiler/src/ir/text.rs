//! The text form of a graph, for logs and tests.

use std::fmt::{self, Display, Formatter};

use super::{Access, BlockId, End, Flow, Graph, Location, Op, Reduction, Stability, StateId, Type, Value, VectorLoop};

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for id in Flow::new(self).order {
            let block = &self[id];
            let phis: Vec<String> = block.phis.iter().map(|&phi| format!("{phi} {:?}", self[phi].ty)).collect();
            writeln!(out, "{id}({}) x{}", phis.join(", "), block.frequency)?;
            for &value in &block.nodes {
                let node = &self[value];
                let result = if node.ty == Type::Void { String::new() } else { format!("{value} {:?} = ", node.ty) };
                let state = node.state.map(|state| self.state_text(state)).unwrap_or_default();
                writeln!(out, "  {result}{}({}){state}", node.op, self.list(&node.inputs))?;
                if let Op::Vectors(index) = node.op {
                    self.write_vector_loop(&self.vector_loops[index as usize], out)?;
                }
            }
            let inputs = self.list(block.end.inputs());
            let targets: String = block.end.successors().iter().map(|target| format!(" {target}")).collect();
            match &block.end {
                End::Goto(..) => writeln!(out, "  Goto({inputs}){targets}"),
                End::Branch(..) => writeln!(out, "  Branch({inputs}){targets}"),
                End::Switch(_, cases, _) => writeln!(out, "  Switch({inputs}){targets} {cases:?}"),
                End::Catch(_) => writeln!(out, "  Catch(){targets}"),
                End::Return(_) => writeln!(out, "  Return({inputs})"),
                End::Deoptimize(state, why, _) => writeln!(out, "  Deoptimize.{why:?}(){}", self.state_text(*state)),
                End::Unreachable => writeln!(out, "  Unreachable()"),
            }?;
        }
        Ok(())
    }
}

impl Graph {
    fn operand(&self, value: Value) -> String {
        match (self[value].op, self[value].ty) {
            (Op::Constant(bits), Type::Int) => bits.to_string(),
            (Op::Constant(bits), Type::Long) => format!("{bits}L"),
            (Op::Constant(bits), Type::Float) => format!("{}F", f32::from_bits(bits as u32)),
            (Op::Constant(bits), Type::Double) => format!("{}D", f64::from_bits(bits as u64)),
            (Op::Constant(_), _) => "null".into(),
            (Op::Object(object), _) => format!("object{}", object.0),
            (Op::Thread, _) => "thread".into(),
            _ => value.to_string(),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.operand(value)).collect::<Vec<_>>().join(", ")
    }

    fn write_vector_loop(&self, plan: &VectorLoop, out: &mut Formatter<'_>) -> fmt::Result {
        for limit in &plan.limits {
            writeln!(out, "    limit({}) +{}", self.list(&[limit.low, limit.high]), limit.extra)?;
        }
        for stream in &plan.streams {
            writeln!(out, "    stream.{}({})", stream.access, self.list(&[stream.array, stream.first]))?;
        }
        plan.hazards.iter().try_for_each(|streams| writeln!(out, "    hazard{streams:?}"))?;
        for (index, (step, lane)) in plan.steps.iter().enumerate() {
            writeln!(out, "    {index}: {step:?} in {} bytes", lane.bytes)?;
        }
        plan.reductions.iter().try_for_each(|Reduction { first, op, factor, step, result }| {
            writeln!(out, "    {result} = {op:?}({} * {factor}, step {step})", self.operand(*first))
        })
    }

    fn state_text(&self, state: StateId) -> String {
        let mut text = String::new();
        for frame in self.frames(state) {
            let values: Vec<Value> = frame.slots.iter().flatten().copied().collect();
            text += &format!(" @{}[{}]", frame.position.bci, self.list(&values));
        }
        for object in &self[state].objects {
            let values: Vec<Value> = object.fields.iter().map(|field| field.1).collect();
            text += &format!(" {}{{{}}}", object.object, self.list(&values));
        }
        text
    }
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Op::Unary(op) => write!(out, "{op:?}"),
            Op::Binary(op) => write!(out, "{op:?}"),
            Op::Compare(condition) => write!(out, "{condition:?}"),
            Op::Parameter(index) => write!(out, "Parameter.{index}"),
            Op::InstanceOf(class, if_null) => write!(out, "InstanceOf.{}.{if_null:?}", class.0),
            Op::Load(access) => write!(out, "Load.{access}"),
            Op::Store(access) => write!(out, "Store.{access}"),
            Op::New(class) => write!(out, "New.{}", class.0),
            Op::NewArray(kind) => write!(out, "NewArray.{kind:?}"),
            Op::Guard(expected, reason) => write!(out, "Guard.{expected}.{reason:?}"),
            Op::Fence(is_full) => write!(out, "Fence.{is_full}"),
            Op::Call(callee) => write!(out, "Call.{callee:?}"),
            other => write!(out, "{other:?}"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.location {
            Location::Field(class) => write!(out, "{:?}.{}.{}", self.kind, class.0, self.offset),
            Location::Element => write!(out, "{:?}", self.kind),
            other => write!(out, "{:?}.{other:?}.{}", self.kind, self.offset),
        }?;
        if self.stability == Stability::Mutable { Ok(()) } else { write!(out, ".{:?}", self.stability) }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "v{}", self.0)
    }
}

impl Display for BlockId {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "b{}", self.0)
    }
}
