//! Expressions. Each is in parentheses or is primary, and has exactly the type asked for.

use super::Type::{self, *};
use super::{Generator, MAX_COST};

impl Generator {
    pub(super) fn expression(&mut self, kind: Type, depth: u32) -> String {
        self.scope.cost += self.scope.repeats;
        if depth == 0 || self.one_in(8) {
            return if self.one_in(4) { self.literal(kind) } else { self.variable(kind) };
        }
        let depth = depth - 1;
        match (self.random.u32(..20), kind) {
            (0, _) => {
                let [condition, yes, no] = [Boolean, kind, kind].map(|it| self.expression(it, depth));
                format!("({condition} ? {yes} : {no})")
            }
            (1..4, _) => self.place(kind, depth),
            (4 | 5, _) if self.scope.result.is_some() => self.call(kind, depth),
            (6, _) if self.scope.result.is_some() => self.object_use(kind, depth),
            (_, Boolean) => self.condition(depth),
            (7..10, _) | (_, Byte | Char | Short) => {
                let from = self.pick(&[Byte, Char, Short, Int, Int, Long, Long, Float, Double]);
                convert(self.expression(from, depth), from, kind)
            }
            (10 | 11, _) => self.library_call(kind, depth),
            (12, _) if self.one_in(2) => format!("({}{})", self.place(kind, depth), self.pick(&["++", "--"])),
            (12, Int | Long) => format!("({}{})", self.pick(&["-", "~"]), self.expression(kind, depth)),
            (12, _) => format!("(-{})", self.expression(kind, depth)),
            _ => {
                let left = self.expression(kind, depth);
                let (operator, right) = self.operation(kind, depth);
                format!("({left} {operator} {right})")
            }
        }
    }

    /// An operator and a right operand for a left operand of `kind`.
    pub(super) fn operation(&mut self, kind: Type, depth: u32) -> (&'static str, String) {
        let operator = match kind {
            Boolean => self.pick(&["&", "|", "^"]),
            Float | Double => self.pick(&["+", "-", "*", "/", "+", "-", "*", "%"]),
            _ => self.pick(&["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", ">>>", "+", "-"]),
        };
        let right = match operator {
            "/" | "%" if !matches!(kind, Float | Double) => match self.random.bool() {
                true => format!("({})", self.pick(&[-1, 1, 2, 3, 7, -8, 10, 64, 1000, i32::MIN, i32::MAX])),
                false => format!("({} | odd)", self.expression(kind, depth)),
            },
            "<<" | ">>" | ">>>" if self.random.bool() => self.pick(&[0, 1, 5, 16, 31, 32, 33, 63, 64]).to_string(),
            _ => self.expression(kind, depth),
        };
        (operator, right)
    }

    fn literal(&mut self, kind: Type) -> String {
        let edges = [0, 1, -1, 2, 127, -128, 255, 32768, 65535, i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN];
        let whole = if self.one_in(3) { self.random.i64(..) >> self.random.u32(..64) } else { self.pick(&edges) };
        let real =
            ["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0", "0.1", "-2.5", "3e9", "1e19", "1e-40", "0.0 / 0", "-1.0 / 0"];
        match kind {
            Boolean => self.random.bool().to_string(),
            Int => format!("({})", whole as i32),
            Long => format!("({whole}L)"),
            Float | Double => format!("(({}) ({}))", kind.name(), self.pick(&real)),
            _ => format!("(({}) ({whole}L))", kind.name()),
        }
    }

    fn variable(&mut self, kind: Type) -> String {
        if kind == Int && !self.scope.counters.is_empty() && self.one_in(3) {
            return self.random.choice(&self.scope.counters).unwrap().clone();
        }
        self.local(kind).unwrap_or_else(|| {
            let (from, name) = self.random.choice(&self.scope.variables).unwrap();
            convert(name.clone(), *from, kind)
        })
    }

    pub(super) fn local(&mut self, kind: Type) -> Option<String> {
        let suitable: Vec<_> = self.scope.variables.iter().filter(|(it, _)| *it == kind).collect();
        self.random.choice(suitable).map(|(_, name)| name.clone())
    }

    /// Something that can be assigned to.
    pub(super) fn place(&mut self, kind: Type, depth: u32) -> String {
        let (letter, has_objects) = (kind.letter(), self.scope.result.is_some());
        match self.random.u32(..8) {
            0 | 1 => format!("a{letter}[{}]", self.index(depth)),
            2 if has_objects => format!("node.f{letter}"),
            3 | 4 if has_objects => format!("box.f{letter}"),
            5 if has_objects && kind == Int => format!("row[{}]", self.index(depth)),
            6 => format!("g{letter}"),
            _ => self.local(kind).unwrap_or(format!("g{letter}")),
        }
    }

    /// In range for an array of 8, except in wild rounds.
    pub(super) fn index(&mut self, depth: u32) -> String {
        match self.random.u32(..6) {
            0 => self.random.u32(..8).to_string(),
            1 | 2 if !self.scope.counters.is_empty() => self.scope.counters.last().unwrap().clone(),
            3 => format!("{} & mask", self.expression(Int, depth)),
            _ => format!("{} & 7", self.expression(Int, depth)),
        }
    }

    pub(super) fn condition(&mut self, depth: u32) -> String {
        match self.random.u32(..10) {
            0 => format!("(!{})", self.expression(Boolean, depth)),
            1 | 2 => {
                let [left, right] = [Boolean; 2].map(|it| self.expression(it, depth));
                format!("({left} {} {right})", self.pick(&["&&", "||", "^", "=="]))
            }
            3 => format!("(phase > {})", self.random.u32(..3)),
            4 if self.scope.result.is_some() => {
                let test = ["== null", "instanceof Second", "instanceof Third", "instanceof Runnable", "!= nodes[0]"];
                format!("((Object) {} {})", self.node(depth), self.pick(&test))
            }
            _ => {
                let kind = self.pick(&[Int, Int, Int, Long, Float, Double, Char]);
                let [left, right] = [kind; 2].map(|it| self.expression(it, depth));
                format!("({left} {} {right})", self.pick(&["<", "<=", ">", ">=", "==", "!="]))
            }
        }
    }

    pub(super) fn node(&mut self, depth: u32) -> String {
        match self.random.u32(..8) {
            0 => "new First()".into(),
            1 => "node.next".into(),
            2..5 => format!("nodes[{}]", self.index(depth)),
            _ => "node".into(),
        }
    }

    fn call(&mut self, kind: Type, depth: u32) -> String {
        let affordable = |cost: usize| self.scope.cost + cost * self.scope.repeats < MAX_COST;
        let callees: Vec<_> = (0..self.methods.len()).filter(|&index| affordable(self.methods[index].cost)).collect();
        if let Some(index) = self.random.choice(callees).filter(|_| self.random.bool()) {
            let callee = &self.methods[index];
            let (parameters, result) = (callee.parameters.clone(), callee.result);
            self.scope.cost += callee.cost * self.scope.repeats;
            let arguments: Vec<_> = parameters.iter().map(|&it| self.expression(it, depth.min(1))).collect();
            return convert(format!("m{index}({})", arguments.join(", ")), result, kind);
        }
        self.scope.cost += 10 * self.scope.repeats;
        let target = match self.random.u32(..8) {
            0 => format!("((Operation) {}).{}", self.node(depth), self.pick(&["apply", "twice"])),
            1 | 2 => format!("operations[{}].{}", self.index(depth), self.pick(&["apply", "twice"])),
            3 => format!("offset({}).apply", self.expression(Long, depth)),
            _ => format!("{}.{}", self.node(depth), self.pick(&["apply", "twice", "late", "locked"])),
        };
        let [x, y] = [Int, Double].map(|it| self.expression(it, depth));
        convert(format!("{target}({x}, {y})"), Long, kind)
    }

    fn object_use(&mut self, kind: Type, depth: u32) -> String {
        let letter = kind.letter();
        match self.random.u32(..7) {
            0 => {
                let elements = [kind; 2].map(|it| self.expression(it, depth)).join(", ");
                format!("(new {}[] {{{elements}}})[{} & 1]", kind.name(), self.expression(Int, depth))
            }
            1 => format!("(({}) (Object) {})", kind.name(), self.expression(kind, depth)),
            2 => format!(
                "((First) {}).f{letter}",
                self.pick(&["nodes[turn & mask & 8]", "new First()", "(wild ? node : nodes[0])"])
            ),
            3 => convert(format!("(new long[({} & 7) - 1 + odd][2]).length", self.expression(Int, depth)), Int, kind),
            4 => convert(format!("\"héllo w\\u20acrld\".charAt({})", self.index(depth)), Char, kind),
            5 => convert(format!("(\"n\" + {}).hashCode()", self.expression(Long, depth)), Int, kind),
            _ => format!("{}.f{letter}", self.node(depth)),
        }
    }

    /// The library methods that compilers replace with instructions, and whose results are specified exactly.
    fn library_call(&mut self, kind: Type, depth: u32) -> String {
        const INT: &[(&str, &[Type])] = &[
            ("Integer.bitCount", &[Int]),
            ("Integer.numberOfLeadingZeros", &[Int]),
            ("Long.numberOfTrailingZeros", &[Long]),
            ("Integer.reverseBytes", &[Int]),
            ("Integer.rotateLeft", &[Int, Int]),
            ("Integer.compareUnsigned", &[Int, Int]),
            ("Long.compare", &[Long, Long]),
            ("Double.compare", &[Double, Double]),
            ("Float.floatToIntBits", &[Float]),
            ("Math.round", &[Float]),
        ];
        const LONG: &[(&str, &[Type])] = &[
            ("Long.rotateRight", &[Long, Int]),
            ("Long.reverseBytes", &[Long]),
            ("Math.multiplyHigh", &[Long, Long]),
            ("Double.doubleToLongBits", &[Double]),
            ("Math.round", &[Double]),
        ];
        const DOUBLE: &[(&str, &[Type])] =
            &[("Math.sqrt", &[Double]), ("Math.floor", &[Double]), ("Math.ceil", &[Double]), ("Math.rint", &[Double])];
        let pair = [kind; 2];
        let (name, parameters) = match kind {
            Int if self.random.bool() => self.pick(INT),
            Long if self.random.bool() => self.pick(LONG),
            Double if self.random.bool() => self.pick(DOUBLE),
            _ => self.pick(&[("Math.abs", &pair[..1]), ("Math.min", &pair), ("Math.max", &pair)]),
        };
        let arguments: Vec<_> = parameters.iter().map(|&it| self.expression(it, depth)).collect();
        format!("{name}({})", arguments.join(", "))
    }
}

fn convert(value: String, from: Type, to: Type) -> String {
    match (from, to) {
        _ if from == to => value,
        (_, Boolean) => format!("({value} > 0)"),
        (Boolean, _) => format!("(({}) ({value} ? 1 : 0))", to.name()),
        _ => format!("(({}) {value})", to.name()),
    }
}
