//! Writes random Java programs whose output depends only on the seed and on the language's rules.
//!
//! A program calls each of its methods many times in each of four phases, and prints a checksum for each method and
//! phase. The first phase is tame, so that a compiler speculates; later ones bring new receiver classes, untaken
//! branches, nulls, zero divisors and bad indices. `skeleton.txt` holds the parts that every program has.

mod expression;
pub mod loops;
mod statement;

use fastrand::Rng;

/// The source of the class `name`, which has a `main` whose argument is the number of calls in each phase.
pub fn program(name: &str, seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), methods: Vec::new(), scope: Scope::default() };
    let mut source = include_str!("skeleton.txt").replace("@NAME@", name);
    while let Some((before, after)) = source.split_once("@BODY@") {
        source = format!("{before}{}{after}", generator.small_body());
    }
    let methods: String = (0..METHODS).map(|_| generator.method()).collect();
    let calls: String =
        generator.methods.iter().enumerate().map(|(index, method)| driver_case(index, method)).collect();
    let fields = TYPES.map(|it| {
        let (name, letter) = (it.name(), it.letter());
        format!("    static {name} g{letter};\n    static {name}[] a{letter} = new {name}[8];\n")
    });
    let resets = TYPES.map(|it| format!("        g{0} = a{0}[round & 7] = any{0}();\n", it.letter()));
    source
        .replace("@FIELDS@", &fields.concat())
        .replace("@RESETS@", &resets.concat())
        .replace("@METHODS@", &methods)
        .replace("@CALLS@", &calls)
        .replace("@COUNT@", &METHODS.to_string())
}

const METHODS: usize = 16;

/// Roughly how many expressions one call of a method may evaluate, its callees' included.
const MAX_COST: usize = 1500;

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
}

use Type::*;

const TYPES: [Type; 8] = [Boolean, Byte, Char, Short, Int, Long, Float, Double];

impl Type {
    fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double"][self as usize]
    }

    /// Ends the names of the skeleton's variables and methods of this type.
    fn letter(self) -> char {
        b"ZBCSIJFD"[self as usize].into()
    }
}

struct Method {
    parameters: Vec<Type>,
    result: Type,
    cost: usize,
}

struct Generator {
    random: Rng,
    /// Only earlier methods are called, so every call ends.
    methods: Vec<Method>,
    scope: Scope,
}

/// What the code being written may use.
#[derive(Default)]
struct Scope {
    variables: Vec<(Type, String)>,
    /// The counters of the enclosing loops, which are never assigned.
    counters: Vec<String>,
    /// `None` in the bodies of virtual methods, which have no objects or arrays in locals and call nothing.
    result: Option<Type>,
    names: usize,
    /// How often the code being written may run in one call.
    repeats: usize,
    cost: usize,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn any_type(&mut self) -> Type {
        if self.random.bool() { self.pick(&[Int, Int, Long, Double]) } else { self.pick(&TYPES) }
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.scope.names += 1;
        format!("{prefix}{}", self.scope.names)
    }

    /// The body of a method `long (int x, double y)`.
    fn small_body(&mut self) -> String {
        self.scope = Scope { variables: vec![(Int, "x".into()), (Double, "y".into())], repeats: 1, ..Scope::default() };
        format!("return {};", self.expression(Long, 3))
    }

    fn method(&mut self) -> String {
        let parameters: Vec<_> = (0..self.random.usize(1..9)).map(|_| self.any_type()).collect();
        let result = self.any_type();
        let variables: Vec<_> = parameters.iter().zip(0..).map(|(&it, index)| (it, format!("p{index}"))).collect();
        let declared: Vec<_> = variables.iter().map(|(it, name)| format!("{} {name}", it.name())).collect();
        self.scope = Scope { variables, result: Some(result), repeats: 1, ..Scope::default() };

        let mut body =
            vec!["Node node = nodes[turn & 7];".into(), "Box box = new Box();".into(), "int[] row = aI;".into()];
        // Small methods get inlined; large ones run out of registers.
        let size = self.pick(&[0, 1, 4, 6, 10]);
        for _ in 0..size {
            let (kind, name) = (self.any_type(), self.fresh_name("v"));
            body.push(format!("{} {name} = {};", kind.name(), self.expression(kind, 2)));
            self.scope.variables.push((kind, name));
        }
        body.extend((0..size).map(|_| self.statement(3)));
        body.extend(self.scope.variables.iter().map(|(_, name)| format!("note({name});")));
        body.push(format!("return {};", self.expression(result, 3)));

        let modifier = if self.one_in(6) { "synchronized " } else { "" };
        let head = format!("static {modifier}{} m{}({})", result.name(), self.methods.len(), declared.join(", "));
        self.methods.push(Method { parameters, result, cost: self.scope.cost });
        indent(&format!("{head} {}", block(&body))) + "\n"
    }
}

fn driver_case(index: usize, method: &Method) -> String {
    let arguments: Vec<_> = method.parameters.iter().map(|it| format!("any{}()", it.letter())).collect();
    format!("            case {index} -> note(m{index}({}));\n", arguments.join(", "))
}

fn block(statements: &[String]) -> String {
    format!("{{\n{}}}", indent(&statements.join("\n")))
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}
