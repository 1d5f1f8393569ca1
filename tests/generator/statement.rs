//! Statements. Each can complete normally in the eyes of `javac`, so none makes the next unreachable.

use super::Type::*;
use super::{Generator, MAX_COST, block};

impl Generator {
    pub(super) fn statement(&mut self, depth: u32) -> String {
        if depth == 0 || self.scope.cost > MAX_COST {
            return self.simple_statement();
        }
        let depth = depth - 1;
        match self.random.u32(..14) {
            0 => format!("if ({}) {}", self.condition(2), self.body(depth)),
            1 => format!("if ({}) {} else {}", self.condition(2), self.body(depth), self.body(depth)),
            2..5 if self.scope.counters.len() < 2 => self.repetition(depth),
            5 => self.switch(depth),
            6 | 7 => self.attempt(depth),
            8 => format!("synchronized ({}) {}", self.pick(&["node", "box", "row", "nodes"]), self.body(depth)),
            _ => self.simple_statement(),
        }
    }

    fn statements(&mut self, depth: u32) -> Vec<String> {
        (0..self.random.usize(1..4)).map(|_| self.statement(depth)).collect()
    }

    fn body(&mut self, depth: u32) -> String {
        block(&self.statements(depth))
    }

    fn simple_statement(&mut self) -> String {
        let kind = self.any_type();
        match self.random.u32(..20) {
            0 | 1 => format!("note({});", self.expression(kind, 3)),
            2 => format!("node = {};", self.node(1)),
            3 => self.reference_statement(),
            4 => format!("if (wild && {}) throw new Failure({});", self.condition(1), self.expression(Int, 1)),
            5 if self.one_in(2) => {
                let result = self.scope.result.expect("a method's body");
                format!("if ({} % 8 == 1) return {};", self.expression(Int, 1), self.expression(result, 2))
            }
            6 | 7 if !self.scope.counters.is_empty() => {
                let counter = self.random.choice(&self.scope.counters).unwrap().clone();
                format!("if ({}) {} over_{counter};", self.condition(1), self.pick(&["break", "continue"]))
            }
            choice => {
                let local = self.local(kind).filter(|_| self.random.bool());
                let place = local.unwrap_or_else(|| self.place(kind, 1));
                let (operator, value) =
                    if choice % 2 == 0 { ("", self.expression(kind, 3)) } else { self.operation(kind, 2) };
                format!("{place} {operator}= {value};")
            }
        }
    }

    fn reference_statement(&mut self) -> String {
        match self.random.u32(..8) {
            0 => "box = new Box();".into(),
            1 => "box = kept;".into(),
            2 => format!("if ({}) kept = box;", self.condition(1)),
            3 => format!(
                "row = {};",
                self.pick(&["row.clone()", "new int[8]", "aI", "wild ? null : row", "new int[7 + odd]"])
            ),
            4 => {
                format!("System.arraycopy(row, {}, aI, {} & 3, 1 + (turn & odd));", self.random.u32(..7), self.index(1))
            }
            5 => format!("((Object[]) spare)[{}] = wild ? box : {};", self.index(1), self.node(1)),
            6 => "note(box == kept);".into(),
            _ => format!("node.next = {};", self.node(1)),
        }
    }

    /// A loop whose counter stays within 0..8, except in wild rounds.
    fn repetition(&mut self, depth: u32) -> String {
        let counter = self.fresh_name("i");
        let bound = match self.random.u32(..4) {
            0 => "row.length".into(),
            1 => "(mask & 9) + 3".into(),
            2 => "(turn & 7)".into(),
            _ => self.random.u32(1..9).to_string(),
        };
        let repeats = self.scope.repeats;
        self.scope.repeats *= 5;
        self.scope.counters.push(counter.clone());
        let body = self.body(depth);
        self.scope.counters.pop();
        self.scope.repeats = repeats;
        let label = format!("over_{counter}:");
        match self.random.u32(..5) {
            0 => format!("{label} for (int {counter} = {bound} - 1; {counter} >= 0; {counter}--) {body}"),
            1 => format!("{label} for (int {counter} = 1; {counter} <= {bound} - 1; {counter} += 2) {body}"),
            2 => format!("int {counter} = 0;\n{label} do {body} while (++{counter} < {bound});"),
            _ => format!("{label} for (int {counter} = 0; {counter} < {bound}; {counter}++) {body}"),
        }
    }

    fn switch(&mut self, depth: u32) -> String {
        // A large step makes a `lookupswitch` of what would be a `tableswitch`.
        let (step, first) = (self.pick(&[1, 1, 1000]), self.pick(&[0, -3, i32::MAX - 7000]));
        let selector = format!("({} & 7) * {step} + ({first})", self.expression(Int, 2));
        let mut labels: Vec<_> =
            (0..self.random.i32(2..6)).map(|case| format!("case {}:", first + case * step)).collect();
        labels.push("default:".into());
        self.random.shuffle(&mut labels);
        let cases = labels.into_iter().map(|label| {
            let body = self.body(depth.min(1));
            format!("{label} {body}{}", self.pick(&[" break;", " break;", ""]))
        });
        format!("switch ({selector}) {}", block(&cases.collect::<Vec<_>>()))
    }

    fn attempt(&mut self, depth: u32) -> String {
        let mut text = format!("try {}", self.body(depth));
        let has_finally = self.one_in(3);
        if !has_finally || self.random.bool() {
            let caught = self.pick(&[
                "RuntimeException",
                "RuntimeException",
                "Failure",
                "IndexOutOfBoundsException",
                "ArithmeticException | NullPointerException",
            ]);
            let name = self.fresh_name("e");
            let mut body = vec![format!("note({name});")];
            body.extend(self.statements(0));
            body.extend(self.one_in(4).then(|| format!("if ({}) throw {name};", self.condition(1))));
            text += &format!(" catch ({caught} {name}) {}", block(&body));
        }
        if has_finally {
            text += &format!(" finally {}", block(&[self.simple_statement()]));
        }
        text
    }
}
