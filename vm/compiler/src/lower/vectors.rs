//! Vector loops. They make no calls, so no vector has to be saved and no array moves meanwhile.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as cl, InstBuilder, MemFlagsData, types};

use super::memory::FLAGS;
use super::{Lowering, machine_type};
use crate::ir::{Binary, Lane, Limit, Node, Reduction, Step, Type, Unary, VectorLoop};

/// A round of the loop does at least this many iterations, in as many vectors as that takes.
const ROUND: usize = 8;
/// Gathering a reduction's lanes has to be repaid: by this many iterations, divided by the number of lanes.
const LEAST_REDUCED: usize = 64;

impl Lowering<'_> {
    /// Gives the number of iterations that were done, and defines the results of the reductions.
    pub(super) fn vector_loop(&mut self, plan: &VectorLoop, node: &Node) -> cl::Value {
        // All paths have to find the arrays in registers.
        node.inputs.iter().for_each(|&input| _ = self.value(input));
        let (round, after) = (plan.lanes().max(ROUND), self.next_block());
        let mut untouched = vec![self.int(0).into()];
        untouched.extend(plan.reductions.iter().map(|reduction| cl::BlockArg::from(self.value(reduction.first))));
        let skip_if = |this: &mut Self, condition, value, bound: usize| {
            let (holds, next) = (this.cursor.ins().icmp_imm_s(condition, value, bound as i64), this.next_block());
            this.cursor.ins().brif(holds, after, &untouched, next, &[]);
            this.cursor.goto_bottom(next);
        };

        let counts: Vec<cl::Value> = plan.limits.iter().map(|limit| self.iterations(limit)).collect();
        let count = counts.into_iter().reduce(|one, other| self.cursor.ins().smin(one, other)).expect("it has a limit");
        let least = if plan.reductions.is_empty() { round } else { round.max(LEAST_REDUCED / plan.lanes()) };
        skip_if(self, IntCC::SignedLessThan, count, least);
        let starts: Vec<_> = plan.streams.iter().map(|it| self.locate(it.access, &[it.array, it.first])).collect();
        for &[earlier, later] in &plan.hazards {
            let distance = self.cursor.ins().isub(starts[later].0, starts[earlier].0);
            let gap =
                self.cursor.ins().iadd_imm_s(distance, i64::from(starts[later].1) - i64::from(starts[earlier].1) - 1);
            skip_if(self, IntCC::UnsignedLessThan, gap, plan.lanes() * plan.streams[later].access.kind.bytes() - 1);
        }
        let end = self.cursor.ins().band_imm_s(count, -(round as i64));

        let mut results = vec![self.cursor.ins().ireduce(types::I32, end).into()];
        let gathered = self.rounds(plan, round, &starts, end);
        for (reduction, vectors) in plan.reductions.iter().zip(gathered.chunks(round / plan.lanes())) {
            results.push(self.gather(reduction, plan.lanes(), vectors).into());
        }
        self.cursor.ins().jump(after, &results);
        self.cursor.goto_bottom(after);
        let done = self.cursor.func.dfg.append_block_param(after, types::I32);
        for reduction in &plan.reductions {
            let result = self.cursor.func.dfg.append_block_param(after, machine_type(self.graph[reduction.result].ty));
            self.define(reduction.result, result);
        }
        done
    }

    fn iterations(&mut self, limit: &Limit) -> cl::Value {
        let [high, low] = [limit.high, limit.low].map(|side| match (self.graph.bits(side), self.value(side)) {
            (Some(number @ 0..), _) => self.long(number as usize),
            (_, side) if limit.is_signed => self.cursor.ins().sextend(types::I64, side),
            (_, side) => self.cursor.ins().uextend(types::I64, side),
        });
        let span = if self.graph.bits(limit.low) == Some(0) { high } else { self.cursor.ins().isub(high, low) };
        if limit.extra == 0 { span } else { self.cursor.ins().iadd_imm_s(span, limit.extra) }
    }

    /// The loop itself. Gives what each reduction has gathered, in a vector for each part of a round.
    fn rounds(
        &mut self,
        plan: &VectorLoop,
        round: usize,
        starts: &[(cl::Value, i32)],
        end: cl::Value,
    ) -> Vec<cl::Value> {
        let (lanes, body, done) = (plan.lanes(), self.next_block(), self.next_block());
        let (parts, mut entering) = (round / lanes, vec![self.long(0)]);
        let mut vectors: Vec<cl::Value> = (plan.steps.iter())
            .map(|&(step, lane)| match step {
                Step::Splat(value) => {
                    let value = self.value(value);
                    self.splat(value, vector_type(lane))
                }
                _ => end,
            })
            .collect();
        let mut factors = vec![];
        for reduction in &plan.reductions {
            let (ty, first) = (vector_type(plan.steps[reduction.step].1), self.value(reduction.first));
            // A sum counts its first value once, as the latest so far. To the others, repeating it does no harm.
            let counts_once = matches!(reduction.op, Binary::Add | Binary::Xor);
            let filler = if counts_once { self.long(0) } else { first };
            let filled = self.splat(filler, ty);
            entering.extend(std::iter::repeat_n(filled, parts - 1));
            entering.push(self.cursor.ins().insertlane(filled, first, lanes as u8 - 1));
            factors.push(self.power(reduction, round, ty));
        }
        self.cursor.ins().jump(body, &arguments(&entering));

        self.cursor.goto_bottom(body);
        let dfg = &mut self.cursor.func.dfg;
        let mut carried: Vec<_> = entering.iter().map(|&it| dfg.append_block_param(body, dfg.value_type(it))).collect();
        for part in 0..parts {
            for (index, &(step, lane)) in plan.steps.iter().enumerate() {
                let (Step::Load(stream) | Step::Store(stream, _)) = step else {
                    vectors[index] = self.compute(step, lane, &vectors).unwrap_or(vectors[index]);
                    continue;
                };
                let distance = self.cursor.ins().ishl_imm_u(carried[0], i64::from(lane.bytes.trailing_zeros()));
                let base = self.cursor.ins().iadd(distance, starts[stream].0);
                let address = (base, starts[stream].1 + (part * lanes * lane.bytes) as i32);
                match step {
                    Step::Store(_, stored) => self.store_lanes(vectors[stored], lanes * lane.bytes, address),
                    _ => vectors[index] = self.load_lanes(vector_type(lane), lanes * lane.bytes, address),
                }
            }
            for (index, reduction) in plan.reductions.iter().enumerate() {
                let gathered = &mut carried[1 + index * parts + part];
                *gathered = self.accumulate(reduction.op, *gathered, factors[index], vectors[reduction.step]);
            }
        }
        carried[0] = self.cursor.ins().iadd_imm_s(carried[0], round as i64);
        let is_done = self.cursor.ins().icmp(IntCC::Equal, carried[0], end);
        self.cursor.ins().brif(is_done, done, &[], body, &arguments(&carried));
        self.cursor.goto_bottom(done);
        carried.split_off(1)
    }

    /// A step that needs only earlier steps.
    fn compute(&mut self, step: Step, lane: Lane, vectors: &[cl::Value]) -> Option<cl::Value> {
        let ty = vector_type(lane);
        Some(match step {
            Step::Splat(_) | Step::Load(_) | Step::Store(..) => return None,
            Step::Unary(Unary::Convert, operand) => self.convert_lanes(vectors[operand], ty),
            Step::Unary(op, operand) => self.unary_as(op, lane.is_float, ty, vectors[operand]),
            Step::Binary(op, left, right) => self.arithmetic(op, lane.is_float, vectors[left], vectors[right]),
            Step::Shift(op, operand, distance) => {
                let distance = self.value(distance);
                self.arithmetic(op, false, vectors[operand], distance)
            }
            Step::Widen { operand, is_signed: true } => self.cursor.ins().swiden_low(vectors[operand]),
            Step::Widen { operand, is_signed: false } => self.cursor.ins().uwiden_low(vectors[operand]),
            Step::Narrow(operand) => self.narrow(vectors[operand], lane),
            Step::Compare(condition, left, right) => {
                self.cursor.ins().icmp(super::conditions::codes(condition).0, vectors[left], vectors[right])
            }
            Step::Select([mask, yes, no]) => self.cursor.ins().bitselect(vectors[mask], vectors[yes], vectors[no]),
        })
    }

    fn convert_lanes(&mut self, vector: cl::Value, to: cl::Type) -> cl::Value {
        match (self.cursor.func.dfg.value_type(vector), to) {
            (types::F32X4, _) => self.cursor.ins().fvpromote_low(vector),
            (types::F64X2, _) => self.cursor.ins().fvdemote(vector),
            (_, types::F32X4) => self.cursor.ins().fcvt_from_sint(to, vector),
            _ => {
                let wide = self.cursor.ins().swiden_low(vector);
                self.cursor.ins().fcvt_from_sint(to, wide)
            }
        }
    }

    /// Uses only what every x86-64 processor has, which a shuffle of single bytes is not.
    fn narrow(&mut self, vector: cl::Value, to: Lane) -> cl::Value {
        if to.bytes == 4 {
            let even_words = [0, 1, 2, 3, 8, 9, 10, 11].repeat(2);
            let (bytes, mask) =
                (self.view(vector, types::I8X16), self.cursor.func.dfg.immediates.push(even_words.into()));
            let shuffled = self.cursor.ins().shuffle(bytes, bytes, mask);
            return self.view(shuffled, types::I32X4);
        }
        // Packing saturates, so the halves that go are made copies of the sign first.
        let half = self.int(8 * to.bytes as i32);
        let raised = self.cursor.ins().ishl(vector, half);
        let extended = self.cursor.ins().sshr(raised, half);
        self.cursor.ins().snarrow(extended, extended)
    }

    fn load_lanes(&mut self, ty: cl::Type, bytes: usize, (base, offset): (cl::Value, i32)) -> cl::Value {
        if bytes == VectorLoop::VECTOR_BYTES {
            return self.cursor.ins().load(ty, FLAGS, base, offset);
        }
        let whole = vector_type(Lane { bytes, is_float: false });
        let low = self.cursor.ins().load(whole.lane_type(), FLAGS, base, offset);
        let vector = self.cursor.ins().scalar_to_vector(whole, low);
        self.view(vector, ty)
    }

    fn store_lanes(&mut self, mut vector: cl::Value, bytes: usize, (base, offset): (cl::Value, i32)) {
        if bytes < VectorLoop::VECTOR_BYTES {
            let whole = self.view(vector, vector_type(Lane { bytes, is_float: bytes >= 4 }));
            vector = self.cursor.ins().extractlane(whole, 0);
        }
        self.cursor.ins().store(FLAGS, vector, base, offset);
    }

    /// Combines the lanes of a reduction in the order of their iterations.
    fn gather(&mut self, reduction: &Reduction, lanes: usize, vectors: &[cl::Value]) -> cl::Value {
        let (op, ty) = (reduction.op, self.cursor.func.dfg.value_type(vectors[0]));
        let factor = self.power(reduction, lanes, ty);
        let vector = vectors[1..].iter().fold(vectors[0], |so_far, &next| self.accumulate(op, so_far, factor, next));
        let mut terms: Vec<_> = (0..lanes as u8).map(|lane| self.cursor.ins().extractlane(vector, lane)).collect();
        while terms.len() > 1 {
            let factor = self.power(reduction, lanes / terms.len(), ty.lane_type());
            terms = terms.chunks(2).map(|pair| self.accumulate(op, pair[0], factor, pair[1])).collect();
        }
        terms[0]
    }

    fn accumulate(&mut self, op: Binary, so_far: cl::Value, factor: Option<cl::Value>, next: cl::Value) -> cl::Value {
        let scaled = factor.map_or(so_far, |factor| self.cursor.ins().imul(so_far, factor));
        self.arithmetic(op, false, scaled, next)
    }

    /// What so many iterations multiply a reduction by, unless they leave it as it is.
    fn power(&mut self, reduction: &Reduction, iterations: usize, ty: cl::Type) -> Option<cl::Value> {
        debug_assert!(reduction.factor == 1 || self.graph[reduction.result].ty == Type::Int);
        let power =
            (reduction.factor != 1).then(|| self.int((reduction.factor as i32).wrapping_pow(iterations as u32)))?;
        Some(if ty.is_vector() { self.splat(power, ty) } else { power })
    }

    fn splat(&mut self, mut value: cl::Value, ty: cl::Type) -> cl::Value {
        if self.cursor.func.dfg.value_type(value) != ty.lane_type() {
            value = self.cursor.ins().ireduce(ty.lane_type(), value);
        }
        self.cursor.ins().splat(ty, value)
    }

    /// The same bytes as other lanes.
    fn view(&mut self, vector: cl::Value, ty: cl::Type) -> cl::Value {
        self.cursor.ins().bitcast(ty, MemFlagsData::new().with_endianness(cl::Endianness::Little), vector)
    }
}

fn vector_type(lane: Lane) -> cl::Type {
    match (lane.bytes, lane.is_float) {
        (1, _) => types::I8X16,
        (2, _) => types::I16X8,
        (4, false) => types::I32X4,
        (4, true) => types::F32X4,
        (_, false) => types::I64X2,
        (_, true) => types::F64X2,
    }
}

fn arguments(values: &[cl::Value]) -> Vec<cl::BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}
