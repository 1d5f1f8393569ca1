//! Writes classes that `javac` would not. Statements are separated by `,`:
//!
//! - `class FLAGS NAME SUPER INTERFACES..`, `field FLAGS NAME DESCRIPTOR`, `method FLAGS NAME DESCRIPTOR`; flags are
//!   hexadecimal. In a descriptor, `$O` is `Object` and `$S` is `String`.
//! - Instructions by their names. Operands are bytes, `@label`, a class, or `CLASS NAME DESCRIPTOR`.
//!   A further word after a descriptor makes the class an interface.
//! - `label:`, `limits STACK LOCALS`, `catch FROM TO HANDLER [CLASS]`, `frame LOCALS.. / STACK..`, `bytes BYTES..`.

use std::collections::HashMap;

use serval_classfile::descriptor::parameter_slots;
use serval_classfile::opcode::*;

pub fn assemble(version: u16, source: &str) -> Vec<u8> {
    let source = source.replace("$O", "Ljava/lang/Object;").replace("$S", "Ljava/lang/String;");
    let statements: Vec<Vec<_>> = source.split(',').map(|it| it.split_whitespace().collect()).collect();
    let mut pool = Pool::default();
    let (mut header, mut fields, mut methods) = (Vec::new(), Vec::new(), Vec::new());
    for declaration in statements.chunk_by(|_, next| !matches!(next[0], "field" | "method")) {
        let (words, body) = (&declaration[0], &declaration[1..]);
        let flags = u16::from_str_radix(words[1], 16).unwrap();
        if words[0] == "class" {
            let interfaces = words[4..].iter().map(|name| shorts(&[pool.class(name)])).collect();
            header = [shorts(&[flags, pool.class(words[2]), pool.class(words[3])]), table(interfaces)].concat();
            continue;
        }
        let code = (!body.is_empty()).then(|| code(&mut pool, body));
        let member = [shorts(&[flags, pool.text(words[2]), pool.text(words[3])]), table(Vec::from_iter(code))].concat();
        if words[0] == "field" { &mut fields } else { &mut methods }.push(member);
    }
    let start = shorts(&[0xcafe, 0xbabe, 0, version, pool.indices.len() as u16 + 1]);
    [start, pool.bytes, header, table(fields), table(methods), vec![0, 0]].concat()
}

fn shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn table(rows: Vec<Vec<u8>>) -> Vec<u8> {
    [shorts(&[rows.len() as u16]), rows.concat()].concat()
}

fn sized(body: Vec<u8>) -> Vec<u8> {
    [(body.len() as u32).to_be_bytes().to_vec(), body].concat()
}

#[derive(Default)]
struct Pool {
    bytes: Vec<u8>,
    indices: HashMap<Vec<u8>, u16>,
}

impl Pool {
    fn add(&mut self, tag: u8, numbers: &[u16], text: &str) -> u16 {
        let next = self.indices.len() as u16 + 1;
        *self.indices.entry([&[tag], &*shorts(numbers), text.as_bytes()].concat()).or_insert_with_key(|entry| {
            self.bytes.extend(entry);
            next
        })
    }

    fn text(&mut self, text: &str) -> u16 {
        self.add(1, &[text.len() as u16], text)
    }

    fn class(&mut self, name: &str) -> u16 {
        let name = self.text(name);
        self.add(7, &[name], "")
    }

    fn member(&mut self, tag: u8, words: &[&str]) -> u16 {
        let name_and_type = [self.text(words[1]), self.text(words[2])];
        let parts = [self.class(words[0]), self.add(12, &name_and_type, "")];
        self.add(tag, &parts, "")
    }
}

fn opcode(name: &str) -> u8 {
    let (_, rest) =
        include_str!("../../src/opcode.rs").split_once(&format!(" {}: u8 = ", name.to_uppercase())).expect(name);
    rest.split_once(';').unwrap().0.parse().unwrap()
}

fn code(pool: &mut Pool, body: &[Vec<&str>]) -> Vec<u8> {
    // The first pass finds the labels.
    let mut labels = HashMap::new();
    code_pass(pool, body, &mut labels);
    let code = code_pass(pool, body, &mut labels);
    [shorts(&[pool.text("Code")]), sized(code)].concat()
}

fn code_pass<'a>(pool: &mut Pool, body: &[Vec<&'a str>], labels: &mut HashMap<&'a str, u16>) -> Vec<u8> {
    let (mut limits, mut code, mut handlers, mut frames, mut earliest) =
        ([8, 8], Vec::new(), Vec::new(), Vec::new(), 0);
    for words in body {
        let (here, operands) = (code.len() as u16, &words[1..]);
        let label = |word: &str| labels.get(word.trim_start_matches('@')).copied().unwrap_or(0);
        match words[0] {
            "limits" => limits = [0, 1].map(|i| operands[i].parse().unwrap()),
            "bytes" => code.extend(operands.iter().map(|word| word.parse::<u8>().unwrap())),
            "catch" => {
                let class = operands.get(3).map_or(0, |name| pool.class(name));
                handlers.push(shorts(&[label(operands[0]), label(operands[1]), label(operands[2]), class]));
            }
            "frame" => {
                let mut item =
                    |word: &&str| match ["top", "I", "F", "D", "J", "null", "this"].iter().position(|it| it == word) {
                        Some(tag) => vec![tag as u8],
                        None if word.starts_with('@') => [vec![8], shorts(&[label(word)])].concat(),
                        None => [vec![7], shorts(&[pool.class(word)])].concat(),
                    };
                let halves =
                    operands.split(|&word| word == "/").flat_map(|half| table(half.iter().map(&mut item).collect()));
                frames.push([vec![255], shorts(&[here - earliest]), halves.collect()].concat());
                earliest = here + 1;
            }
            word if word.ends_with(':') => drop(labels.insert(word.trim_end_matches(':'), here)),
            word => {
                let opcode = opcode(word);
                code.push(opcode);
                code.extend(match (opcode, operands) {
                    (_, [target]) if target.starts_with('@') => shorts(&[label(target).wrapping_sub(here)]),
                    (GETSTATIC..=PUTFIELD, _) => shorts(&[pool.member(9, operands)]),
                    (INVOKEVIRTUAL..=INVOKESTATIC, _) => shorts(&[pool.member(7 + operands.len() as u8, operands)]),
                    (INVOKEINTERFACE, _) => {
                        shorts(&[pool.member(11, operands), (parameter_slots(operands[2].as_bytes()) as u16 + 1) << 8])
                    }
                    _ => {
                        let operand =
                            |word: &&str| word.parse().map_or_else(|_| shorts(&[pool.class(word)]), |byte| vec![byte]);
                        operands.iter().flat_map(operand).collect()
                    }
                });
            }
        }
    }
    let stack_map =
        (!frames.is_empty()).then(|| [shorts(&[pool.text("StackMapTable")]), sized(table(frames))].concat());
    [shorts(&limits), sized(code), table(handlers), table(Vec::from_iter(stack_map))].concat()
}
