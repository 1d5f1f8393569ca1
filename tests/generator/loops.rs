//! Programs of loops over arrays, most of which can be vectorized. `loops.txt` calls them with arrays that overlap,
//! and with indices that run out of them.

use fastrand::Rng;

use super::Type::{self, *};
use super::{Generator, Scope, TYPES, block, indent};

const LOOPS: usize = 40;
const ARRAYS: [&str; 3] = ["a", "b", "c"];

/// Like [`super::program`].
pub fn program(name: &str, seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), methods: Vec::new(), scope: Scope::default() };
    let (mut methods, mut types, mut calls) = (String::new(), String::new(), String::new());
    for index in 0..LOOPS {
        let usual = generator.pick(&TYPES[1..]);
        let elements = [(); 3].map(|()| if generator.one_in(3) { generator.pick(&TYPES[1..]) } else { usual });
        let [a, b, c] = elements.map(Type::name);
        let parameters = format!("{a}[] a, {b}[] b, {c}[] c, int n, int p, int q, int r, int x, long y, double z");
        methods += &indent(&format!("static long m{index}({parameters}) {}", generator.array_loop(elements)));
        types += &format!("        {{{}}},\n", elements.map(|it| (it as usize).to_string()).join(", "));
        let arrays = format!("({a}[]) arrays[0], ({b}[]) arrays[1], ({c}[]) arrays[2]");
        calls += &format!("            case {index} -> m{index}({arrays}, n, p, q, r, x, y, z);\n");
    }
    include_str!("loops.txt")
        .replace("@NAME@", name)
        .replace("@METHODS@", &methods)
        .replace("@TYPES@", &types)
        .replace("@CALLS@", &calls)
        .replace("@COUNT@", &LOOPS.to_string())
}

impl Generator {
    fn array_loop(&mut self, elements: [Type; 3]) -> String {
        let (head, indices): (_, &[&str]) = match self.random.u32(..6) {
            0 => ("for (int i = r; i <= n; i++)", &["i", "i", "i + 1", "i - 2", "i - r + p"]),
            1 => ("for (int i = 0; i < n; i++, q++, r++)", &["i", "q", "r", "q + 3"]),
            2 => ("for (; n-- > 0; p++, q++, r++)", &["p", "q", "r", "r - 1"]),
            3 => ("for (int i = 0; i < a.length - 21; i++)", &["i", "i", "i + 16", "i + 3", "p + i"]),
            _ => ("for (int i = 0; i < n; i++)", &["i", "i", "i + p", "q + i", "r + i + 1"]),
        };
        self.scope = Scope::default();
        for (kind, array) in elements.into_iter().zip(ARRAYS).cycle().take(5) {
            let element = format!("{array}[{}]", self.pick(indices));
            self.scope.variables.push((kind, element));
        }
        let body: Vec<String> = (0..self.pick(&[1, 1, 2, 3])).map(|_| self.loop_statement()).collect();
        let repetition = format!("{head} {}", block(&body));
        block(&["int s = x;".into(), "long t = y;".into(), repetition, "return s + 3 * t + 5 * q + n;".into()])
    }

    fn loop_statement(&mut self) -> String {
        let depth = self.random.u32(..4);
        if self.one_in(4) {
            let (kind, name) = self.pick(&[(Int, "s"), (Int, "s"), (Long, "t")]);
            let forms = ["# += $", "# -= $", "# ^= $", "# &= $", "# |= $", "# = Math.max(#, $)", "# = Math.min($, #)"];
            let hashes = ["# = 31 * # + $", "# = (# + $) * 1000003", "# = $ - (# << 3) - #", "# = $"];
            let form = self.pick(&[&forms[..], &hashes].concat());
            return form.replace('#', name).replace('$', &self.lane_expression(kind, depth.min(2))) + ";";
        }
        let (kind, element) = self.random.choice(&self.scope.variables).unwrap().clone();
        format!("{element} = ({}) {};", kind.name(), self.lane_expression(promoted(kind), depth))
    }

    /// An expression of a type that is at least an `int`.
    fn lane_expression(&mut self, kind: Type, depth: u32) -> String {
        let is_real = matches!(kind, Float | Double);
        if depth == 0 {
            let (from, element) = self.random.choice(&self.scope.variables).unwrap().clone();
            // Only scalar loops turn floating-point numbers into integers.
            let is_fixed = self.one_in(4) || (!is_real && matches!(from, Float | Double) && !self.one_in(8));
            let fixed = self.pick(&["x", "y", "z", "3", "-1", "15", "127", "255", "-129", "65535", "0x80000000"]);
            return format!("({}) {}", kind.name(), if is_fixed { fixed } else { &element });
        }
        let forms: &[&str] = match self.random.u32(..4) {
            0 => &["($ + $)", "($ - $)", "($ * $)", "(- $)", "Math.min($, $)", "Math.max($, $)", "Math.abs($)"],
            _ if is_real => &["($ + $)", "($ * $)", "($ / $)", "Math.sqrt($)", "(float) $", "?"],
            1 => &["($ & $)", "($ | $)", "($ ^ $)", "(~ $)", "($ & 255)", "($ < $ ? x : 7)", "($ == $ ? 1 : 0)"],
            2 => &["($ << #)", "($ >> #)", "($ >>> #)", "Integer.rotateLeft((int) $, #)", "Long.rotateLeft($, #)"],
            _ => &["(byte) $", "(char) $", "(short) $", "(int) $", "?"],
        };
        let distance = match self.random.u32(..4) {
            0 => "x".into(),
            1 => self.random.i32(-70..70).to_string(),
            _ => self.pick(&[1, 4, 7, 8, 9, 15, 16, 17, 24, 25, 31, 32]).to_string(),
        };
        let mut text = self.pick(forms).replace('#', &distance);
        if text == "?" {
            let other = if is_real { self.pick(&[Int, Float, Double]) } else { self.pick(&[Int, Long]) };
            text = self.lane_expression(other, depth - 1);
        }
        while text.contains('$') {
            let depth = self.random.u32(depth / 2..depth);
            text = text.replacen('$', &self.lane_expression(kind, depth), 1);
        }
        format!("({}) {text}", kind.name())
    }
}

fn promoted(kind: Type) -> Type {
    if matches!(kind, Byte | Char | Short) { Int } else { kind }
}
