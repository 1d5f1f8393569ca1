//! A method's code as text that depends neither on the order of the constant pool nor on the names of lambda bodies.

use std::fmt::Write;

use crate::{ClassFile, Constant, ConstantPool, Instruction, MethodInfo, PoolIndex, instructions};

/// How many constants one method's listing may spell out. Dynamic constants can refer to one another without end.
const MOST_CONSTANTS: usize = 1 << 20;
const DEEPEST_CONSTANT: usize = 16;

#[derive(Default)]
pub(super) struct Listing {
    pub text: String,
    /// That of each instruction.
    pub lines: Vec<Option<u16>>,
    /// The indexes of the lambda bodies that it names, in order.
    pub lambdas: Vec<usize>,
    constants: usize,
}

impl Listing {
    /// One for each method. The code need not have been verified.
    pub fn of_all(file: &ClassFile) -> Result<Vec<Listing>, String> {
        let list = |method| Listing::of(file, method).ok_or_else(|| format!("has malformed code in {}", method.name));
        file.methods.iter().map(list).collect()
    }

    fn of(file: &ClassFile, method: &MethodInfo) -> Option<Listing> {
        let mut listing =
            Listing { text: format!("{} {}", method.is_static(), method.descriptor), ..Listing::default() };
        let Some(code) = &method.code else { return Some(listing) };
        // Offsets shift when a constant's index needs another byte.
        let starts: Vec<u16> = instructions(&code.bytes).map(|(bci, _)| bci).collect();
        let place = |bci: u16| starts.partition_point(|start| *start < bci);
        for (bci, instruction) in instructions(&code.bytes) {
            use Instruction::*;
            let targets: Vec<usize> = instruction.targets().map(place).collect();
            let (operation, constant) = match instruction {
                Branch { opcode, .. } => (opcode.to_string(), None),
                Goto(_) | Jsr(_) => (String::new(), None),
                Switch(switch) => (format!("{:?}", switch.cases().map(|(key, _)| key).collect::<Vec<_>>()), None),
                Field { opcode, index } | Invoke { opcode, index } => (opcode.to_string(), Some(index)),
                NewMultiArray(index, dimensions) => (dimensions.to_string(), Some(index)),
                Constant(index)
                | InvokeDynamic(index)
                | New(index)
                | NewReferenceArray(index)
                | CheckCast(index)
                | InstanceOf(index) => (String::new(), Some(index)),
                other => (format!("{other:?}"), None),
            };
            write!(listing.text, "\n{:?} {operation} {targets:?}", std::mem::discriminant(&instruction)).ok()?;
            constant.map_or(Some(()), |index| listing.add_constant(file, index, 0))?;
            listing.lines.push(code.line_at(bci));
        }
        for handler in code.handlers() {
            let caught = handler.catch_type.map(|index| file.pool.class_name(index));
            write!(listing.text, "\n{:?} {caught:?}", [handler.start, handler.end, handler.target].map(place)).ok()?;
        }
        crate::try_decode(&code.bytes, *starts.last()?).filter(|(_, end)| usize::from(*end) == code.bytes.len())?;
        Some(listing)
    }

    fn add_constant(&mut self, file: &ClassFile, index: PoolIndex, depth: usize) -> Option<()> {
        let pool = &file.pool;
        self.constants += 1;
        match pool.get(index).filter(|_| self.constants < MOST_CONSTANTS && depth < DEEPEST_CONSTANT)? {
            Constant::Field { .. } | Constant::Method { .. } | Constant::InterfaceMethod { .. } => {
                let member = pool.member(index);
                let class = pool.class_name(member.class);
                let is_named = |method: &MethodInfo| {
                    method.name == member.name && method.descriptor == member.descriptor && method.is_lambda_body()
                };
                let lambda = (class == file.name).then(|| file.methods.iter().position(is_named)).flatten();
                self.lambdas.extend(lambda);
                let name = lambda.is_none().then_some(member.name);
                write!(self.text, " {:?}", (class, name, member.descriptor, member.is_interface)).ok()
            }
            Constant::MethodHandle { kind, member } => {
                write!(self.text, " handle {kind}").ok()?;
                self.add_constant(file, member, depth + 1)
            }
            Constant::Dynamic { bootstrap, name_and_type } | Constant::InvokeDynamic { bootstrap, name_and_type } => {
                let specifier = file.bootstrap_methods.get(usize::from(bootstrap))?;
                write!(self.text, " {:?} {}", pool.name_and_type(name_and_type), specifier.arguments.len()).ok()?;
                let mut parts = std::iter::once(&specifier.handle).chain(&specifier.arguments);
                parts.try_for_each(|part| self.add_constant(file, *part, depth + 1))
            }
            _ => write!(self.text, " {}", plain_constant(pool, index)).ok(),
        }
    }
}

/// A number, string, class or method type. Text is given as bytes, since lone surrogates would all print alike.
pub(super) fn plain_constant(pool: &ConstantPool, index: PoolIndex) -> String {
    match pool.get(index) {
        Some(Constant::String(text)) => format!("string \"{}\"", pool.text(text).escape_ascii()),
        Some(Constant::Class(text)) => format!("class {}", pool.text(text).escape_ascii()),
        Some(Constant::MethodType(text)) => format!("type {}", pool.text(text).escape_ascii()),
        other => format!("{other:?}"),
    }
}
