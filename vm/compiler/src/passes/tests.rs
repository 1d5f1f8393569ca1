//! Runs each graph in `tests/passes/*.ir` through the passes, and compares the result with the text after its `=>` line.
//!
//! `RECORD=1 cargo test -p serval-compiler` rewrites the expected text. Classes are numbers: 1 is the root, 3 extends 2,
//! 4 is final, and 5 is an interface that 3 implements.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serval_classfile::Kind;
use serval_runtime::compiled::Reason;

use crate::ir::*;

#[test]
fn graphs_come_out_as_recorded() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes")).unwrap();
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let (input, expected) = text.split_once("=>\n").unwrap_or((&text, ""));
        let mut graph = Parser::default().parse(input);
        super::optimize(&mut graph, &Hierarchy, &|_, _| !input.contains("without speculation"));
        if std::env::var_os("RECORD").is_some() {
            fs::write(&path, format!("{input}=>\n{graph}")).unwrap();
        } else {
            assert!(graph.to_string() == expected, "{} gives\n{graph}", path.display());
        }
    }
}

struct Hierarchy;

impl Classes for Hierarchy {
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        class == of || of.0 == 1 || matches!((class.0, of.0), (3, 2 | 5))
    }

    fn is_interface(&self, class: ClassId) -> bool {
        class.0 == 5
    }

    fn is_final(&self, class: ClassId) -> bool {
        class.0 == 4
    }

    fn is_replaceable(&self, _: ClassId) -> bool {
        true
    }

    fn superclass(&self, class: ClassId) -> Option<ClassId> {
        (class.0 != 1).then_some(ClassId(if class.0 == 3 { 2 } else { 1 }))
    }

    fn component(&self, _: ClassId) -> Option<ClassId> {
        None
    }

    fn class_of(&self, _: ObjectId) -> ClassId {
        ClassId(1)
    }

    fn is_foreign_object(&self, _: ObjectId) -> bool {
        false
    }

    fn are_same(&self, first: ObjectId, second: ObjectId) -> bool {
        first == second
    }

    fn length(&self, _: ObjectId) -> Option<i32> {
        None
    }

    fn read_fixed(&self, _: ClassId, _: usize) -> Option<Fixed> {
        None
    }

    fn read(&self, _: ObjectId, _: Access, _: i64) -> Option<Literal> {
        None
    }
}

/// Reads the form that graphs are printed in.
#[derive(Default)]
struct Parser<'a> {
    graph: Graph,
    values: HashMap<&'a str, Value>,
}

/// The choice that is printed as `name`.
fn named<T: std::fmt::Debug + Copy>(name: &str, choices: &[T]) -> Option<T> {
    choices.iter().copied().find(|choice| format!("{choice:?}") == name)
}

fn block_named(name: &str) -> BlockId {
    BlockId(name[1..].parse().unwrap())
}

impl<'a> Parser<'a> {
    fn parse(mut self, text: &'a str) -> Graph {
        self.graph.scopes.push(Scope {
            method: MethodId(0),
            caller: None,
            foreign: false,
            keeper: None,
            is_library: true,
        });
        let mut block = Graph::ENTRY;
        for line in text.lines().filter(|line| !line.starts_with('#') && !line.is_empty()) {
            let (head, rest) = line.trim().split_once('(').unwrap();
            let (list, tail) = rest.split_once(')').unwrap();
            if line.starts_with(' ') {
                self.instruction(block, head, list, tail.trim());
                continue;
            }
            block = block_named(head);
            self.graph.blocks.resize_with(self.graph.blocks.len().max(block.index() + 1), Block::default);
            self.graph[block].frequency = tail[2..].parse().unwrap();
            for (name, ty) in list.split(", ").filter_map(|phi| phi.split_once(' ')) {
                self.values.insert(name, self.graph.add_phi(block, Self::ty(ty)));
            }
        }
        self.graph
    }

    fn ty(name: &str) -> Type {
        named(name, &[Type::Int, Type::Long, Type::Ref]).unwrap_or(Type::Void)
    }

    fn list(&mut self, text: &str) -> Vec<Value> {
        let value = |name: &str| match (self.values.get(name), name.strip_suffix('L')) {
            (Some(&value), _) => value,
            _ if name == "null" => self.graph.constant(Type::Ref, 0),
            (_, Some(number)) => self.graph.constant(Type::Long, number.parse().unwrap()),
            _ => self.graph.constant(Type::Int, name.parse().unwrap()),
        };
        text.split(", ").filter(|name| !name.is_empty()).map(value).collect()
    }

    fn instruction(&mut self, block: BlockId, head: &'a str, list: &str, tail: &str) {
        let (result, op) = head.split_once(" = ").unwrap_or(("", head));
        let inputs = self.list(list);
        let targets = || tail.split(' ').map(block_named).collect::<Vec<_>>();
        self.graph[block].end = match op {
            "Goto" => End::Goto(targets()[0], inputs),
            "Branch" => End::Branch(inputs[0], [targets()[0], targets()[1]]),
            "Return" => End::Return(inputs.first().copied()),
            _ => {
                let state = tail.strip_prefix("@0[").map(|slots| {
                    let slots = self.list(slots.trim_end_matches(']')).into_iter().map(Some).collect();
                    self.graph.add_state(FrameState { slots, ..FrameState::default() })
                });
                let (name, ty) = result.split_once(' ').unwrap_or_default();
                let mut node = Node { block, state, ..Node::new(Self::op(op), Self::ty(ty), &inputs) };
                if let Op::New(class) = node.op {
                    node.stamp = Stamp::exactly(class);
                }
                let value = self.graph.add_node(node);
                self.graph[block].nodes.push(value);
                self.values.insert(name, value);
                End::Unreachable
            }
        };
    }

    fn op(text: &str) -> Op {
        use {Binary::*, Reason::*};
        let parts: Vec<&str> = text.split('.').collect();
        let class = |index: usize| ClassId(parts[index].parse().unwrap());
        let access = || match (named(parts[1], &[Kind::Int, Kind::Reference]).unwrap(), parts.len()) {
            (kind, 2) => Access::element(kind),
            (kind, _) => Access::new(Location::Field(class(2)), kind, parts[3].parse().unwrap()),
        };
        match parts[0] {
            "Parameter" => Op::Parameter(parts[1].parse().unwrap()),
            "Load" => Op::Load(access()),
            "Store" => Op::Store(access()),
            "New" => Op::New(class(1)),
            "InstanceOf" => Op::InstanceOf(class(1), named(parts[2], &[IfNull::False, IfNull::True]).unwrap()),
            "Guard" => Op::Guard(parts[1] == "true", named(parts[2], &[Null, Bounds, Cast, Unreached]).unwrap()),
            "Call" => Op::Call(Callee::Method),
            "Fence" => Op::Fence(false),
            name => (named(name, &[Add, Subtract, Multiply, Divide, Remainder, And]).map(Op::Binary))
                .or(named(name, &[Condition::Equal, Condition::Less, Condition::Below]).map(Op::Compare))
                .or(named(name, &[Op::Length, Op::Lock, Op::Unlock, Op::LoopEntry, Op::Poll]))
                .unwrap_or_else(|| panic!("tests cannot use {name}")),
        }
    }
}
