//! Translating bytecode into the words that the interpreter runs.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};

use serval_classfile::{Code, Instruction, Switch, instructions};

use super::op;
use crate::class::Implementation;
use crate::thread::Frame;
use crate::{Class, Kind, Method};

pub struct Quickened {
    pub(super) words: &'static [Word],
    pub(super) max_locals: u16,
    /// Locals, frame record, operands, and an appendix.
    pub(super) frame_slots: u32,
    pub(super) is_synchronized: bool,
    /// Whether one of its handlers has caught something.
    pub has_caught: AtomicBool,
    /// A call is [reported](crate::compiled::count_calls) if the count of earlier ones has none of these bits.
    pub(crate) unreported: AtomicU8,
    /// The address of the method that a swap has replaced this one with, or zero.
    pub(crate) successor: AtomicU32,
}

/// An instruction is quickened by writing its operand and then its operation, which are read in the opposite order.
#[repr(C)]
pub(crate) struct Word {
    pub(super) op: AtomicU8,
    /// Beside `RESOLVE`, the quick form that must wait for a class to be initialized. Beside a switch's target, a count.
    pub(super) extra: AtomicU8,
    pub bci: u16,
    pub(super) operand: AtomicU32,
}

impl Word {
    pub(super) const fn new(op: u8, bci: u16, operand: u32) -> Self {
        Self { op: AtomicU8::new(op), extra: AtomicU8::new(0), bci, operand: AtomicU32::new(operand) }
    }

    #[inline(always)]
    pub(super) fn operand(&self) -> u32 {
        self.operand.load(Relaxed)
    }
}

impl Method {
    /// The translated code of a method that has bytecode.
    pub fn quickened(&'static self) -> &'static Quickened {
        let Implementation::Bytecode(code) = &self.body().implementation else { panic!("{self} has no bytecode") };
        code
    }
}

impl Quickened {
    pub(crate) const UNREPORTED: u8 = 63;

    pub(crate) fn new(method: &Method, code: &Code) -> Self {
        let mut translator = Translator { words: Vec::with_capacity(code.bytes.len()), jumps: Vec::new(), bci: 0 };
        for (bci, instruction) in instructions(&code.bytes) {
            translator.bci = bci;
            translator.translate(instruction, method.returns);
        }
        let Translator { mut words, jumps, .. } = translator;
        for (word, origin, target) in jumps {
            *words[word].operand.get_mut() = index_of(&words, target).wrapping_sub(origin) as u32;
        }
        Self {
            words: method.class.storage.place_all(words.into_iter()),
            max_locals: code.max_locals,
            frame_slots: u32::from(code.max_locals) + Frame::SLOTS as u32 + u32::from(code.max_stack) + 1,
            is_synchronized: method.is_synchronized(),
            has_caught: AtomicBool::new(false),
            unreported: AtomicU8::new(if method.class.is_swappable() { 0 } else { Self::UNREPORTED }),
            successor: AtomicU32::new(0),
        }
    }

    /// The words from the instruction at `bci` on.
    pub(super) fn words_from(&self, bci: u16) -> &[Word] {
        &self.words[index_of(self.words, bci)..]
    }

    pub(super) fn word_at(&self, bci: u16) -> *const Word {
        self.words_from(bci).as_ptr()
    }
}

fn index_of(words: &[Word], bci: u16) -> usize {
    words.partition_point(|word| word.bci < bci)
}

struct Translator {
    words: Vec<Word>,
    /// A word whose operand is to be a distance, the word that it counts from, and the target's bytecode index.
    jumps: Vec<(usize, usize, u16)>,
    bci: u16,
}

impl Translator {
    fn emit(&mut self, op: u8, operand: u32) {
        self.words.push(Word::new(op, self.bci, operand));
    }

    fn emit_jump(&mut self, op: u8, origin: usize, target: u16) {
        self.jumps.push((self.words.len(), origin, target));
        self.emit(op, 0);
    }

    fn emit_pair(&mut self, bits: u64) {
        self.emit(op::CONSTANT, bits as u32);
        self.emit(op::CONSTANT, (bits >> 32) as u32);
    }

    fn translate(&mut self, instruction: Instruction<'_>, returns: Kind) {
        let here = self.words.len();
        match instruction {
            Instruction::Load(kind, local) => {
                self.emit(if kind.slots() == 2 { op::LOAD_PAIR } else { op::LOAD }, local.into())
            }
            Instruction::Store(kind, local) => {
                self.emit(if kind.slots() == 2 { op::STORE_PAIR } else { op::STORE }, local.into())
            }
            Instruction::Increment(local, step) => self.emit(op::IINC, u32::from(local) | (step as u32) << 16),
            Instruction::Int(value) => self.emit(op::CONSTANT, value as u32),
            Instruction::Float(value) => self.emit(op::CONSTANT, value.to_bits()),
            Instruction::Long(value) => self.emit_pair(value as u64),
            Instruction::Double(value) => self.emit_pair(value.to_bits()),
            Instruction::Null => self.emit(op::CONSTANT_REFERENCE, 0),
            Instruction::Branch { opcode, target } => {
                self.emit_jump(opcode, here, target);
                self.emit(op::DATA, 0);
            }
            Instruction::Goto(target) => {
                self.emit_jump(if target <= self.bci { op::LOOP } else { op::GOTO }, here, target)
            }
            Instruction::Jsr(target) => self.emit_jump(op::JSR, here, target),
            Instruction::Ret(local) => self.emit(op::RET, local.into()),
            Instruction::Switch(switch) => self.translate_switch(&switch),
            Instruction::Return(Kind::Void) => self.emit(op::RETURN, 0),
            Instruction::Return(kind) if kind.slots() == 2 => self.emit(op::RETURN_PAIR, 0),
            Instruction::Return(_) if returns.widened() != returns => self.emit(op::RETURN_NARROWED, 0),
            Instruction::Return(_) => self.emit(op::RETURN_ONE, 0),
            Instruction::NewArray(kind) => self.emit(op::NEW_ARRAY, Class::primitive_array(kind).address()),
            Instruction::NewMultiArray(_, dimensions) => {
                self.emit(op::RESOLVE, 0);
                self.emit(op::DATA, dimensions.into());
            }
            Instruction::Simple(opcode) => self.emit(opcode, 0),
            _ => self.emit(op::RESOLVE, 0),
        }
    }

    /// The number of cases; a target for each, then the default; then the first key of a table, or every key.
    fn translate_switch(&mut self, switch: &Switch<'_>) {
        let here = self.words.len();
        let keys: Vec<i32> = switch.cases().map(|(key, _)| key).collect();
        let is_table = !keys.is_empty() && keys.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
        self.emit(if is_table { op::TABLESWITCH } else { op::LOOKUPSWITCH }, keys.len() as u32);
        for target in switch.cases().map(|(_, target)| target).chain([switch.default]) {
            self.emit_jump(op::DATA, here, target);
        }
        for key in if is_table { &keys[..1] } else { &keys } {
            self.emit(op::DATA, *key as u32);
        }
    }
}
