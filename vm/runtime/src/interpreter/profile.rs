//! What the interpreter learns about a method as it runs it, and how the compiler reads that.
//!
//! Counts are small and halve together when one is full, so they keep their ratios, and zero always means never. Racing
//! threads may lose some.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32};

use serval_classfile::{Instruction, decode};

use super::{Word, op};
use crate::class::{Implementation, Linked, Loadable, Resolved};
use crate::{Class, Field, Method};

/// What is known about one instruction.
pub enum Site {
    /// It has not run, or has only failed to resolve; or it is of a kind that has nothing to tell.
    Unreached,
    Branch {
        taken: u32,
        not_taken: u32,
    },
    /// A count for each case, in order, and last for the default. They stop at 255.
    Switch(Vec<u8>),
    /// A static field's class may be uninitialized.
    Field(&'static Field),
    /// A call of exactly this method. Unless it is static, the receiver needs a null check. A static method's class may be
    /// uninitialized.
    DirectCall(&'static Method),
    /// A call of the receiver's override. For `invokeinterface`, the receiver must implement `interface`.
    VirtualCall {
        method: &'static Method,
        interface: Option<&'static Class>,
        receivers: Receivers,
    },
    LinkedCall(&'static Linked),
    /// The class of the object or array that is made. It may be uninitialized.
    New(&'static Class),
    /// `checkcast` or `instanceof`.
    TypeTest {
        class: &'static Class,
        operands: Receivers,
    },
    Constant(Loadable),
}

/// The classes seen at a site. They are valid until the next safepoint, unless the reader roots their mirrors.
pub struct Receivers {
    /// Up to two, the more frequent first, each with its count.
    pub classes: Vec<(&'static Class, u32)>,
    pub others: u32,
    pub saw_null: bool,
}

/// The operand of a virtual call, an interface call or a type test. It holds the classes that it has seen weakly.
#[derive(Default)]
pub(super) struct ProfiledSite {
    /// The class to test for.
    pub class: u32,
    pub method: u32,
    pub vtable_index: u32,
    pub argument_slots: u8,
    pub saw_null: AtomicBool,
    counts: [AtomicU16; 3],
    seen: [AtomicU32; 2],
}

impl ProfiledSite {
    /// # Safety
    /// `operand` must be that of an instruction that has a site, in a method that is still loaded.
    #[inline(always)]
    pub unsafe fn at(operand: u32) -> &'static Self {
        // SAFETY: by the caller.
        unsafe { &*(operand as usize as *const Self) }
    }

    pub fn new(class: Option<&Class>, method: Option<&Method>, vtable_index: u32, argument_slots: u8) -> Self {
        let (class, method) = (class.map_or(0, Class::address), method.map_or(0, Method::address));
        Self { class, method, vtable_index, argument_slots, ..Self::default() }
    }

    #[inline(always)]
    pub fn record(&self, class: &Class) {
        let row = if self.seen[0].load(Relaxed) == class.address() { 0 } else { self.other_row(class) };
        match self.counts[row].load(Relaxed) {
            u16::MAX => self.counts.iter().for_each(|count| count.store(count.load(Relaxed).div_ceil(2), Relaxed)),
            count => self.counts[row].store(count + 1, Relaxed),
        }
    }

    #[inline]
    fn other_row(&self, class: &Class) -> usize {
        let row_with = |address: u32| self.seen.iter().position(|seen| seen.load(Relaxed) == address);
        let claim = || row_with(0).inspect(|row| self.seen[*row].store(class.address(), Relaxed));
        row_with(class.address()).or_else(claim).unwrap_or(2)
    }

    fn rows(&self) -> impl Iterator<Item = (usize, &'static Class)> {
        let rows = self.seen.iter().map(|seen| seen.load(Relaxed)).enumerate().filter(|(_, address)| *address != 0);
        // SAFETY: a class is forgotten before it is freed.
        rows.map(|(row, address)| (row, unsafe { Class::at(address) }))
    }

    fn receivers(&self) -> Receivers {
        let count = |row: usize| u32::from(self.counts[row].load(Relaxed));
        let mut classes: Vec<_> = self.rows().map(|(row, class)| (class, count(row).max(1))).collect();
        classes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Receivers { classes, others: count(2), saw_null: self.saw_null.load(Relaxed) }
    }
}

impl Word {
    /// Counts a branch in this, its second word: taken in the high half, not taken in the low.
    #[inline(always)]
    pub(super) fn count_branch(&self, is_taken: bool) {
        let mut counts = self.operand() + if is_taken { 1 << 16 } else { 1 };
        if counts & 0x8000_8000 != 0 {
            counts = ((counts + 0x0001_0001) >> 1) & 0x7fff_7fff;
        }
        self.operand.store(counts, Relaxed);
    }

    fn profiled_site(&self) -> Option<&'static ProfiledSite> {
        let has_site =
            matches!(self.op.load(Acquire), op::INVOKEVIRTUAL | op::INVOKEINTERFACE | op::CHECKCAST | op::INSTANCEOF);
        // SAFETY: these operations have a site.
        has_site.then(|| unsafe { ProfiledSite::at(self.operand()) })
    }
}

impl Method {
    /// What is known about the instruction at `bci`. The thread must be inside the VM; this reaches no safepoint.
    pub fn site(&'static self, bci: u16) -> Site {
        let (Some(code), words) = (&self.code, self.quickened().words_from(bci)) else { return Site::Unreached };
        let operation = match words[0].op.load(Acquire) {
            op::RESOLVE => words[0].extra.load(Acquire),
            operation => operation,
        };
        let operand = words[0].operand();
        // SAFETY: each operation is quickened with the address of what is read here.
        unsafe {
            match (decode(&code.bytes, bci).0, operation) {
                (Instruction::Constant(index), _) => {
                    self.pool().constant(index).map_or(Site::Unreached, Site::Constant)
                }
                (Instruction::Branch { .. }, _) => {
                    Site::Branch { taken: words[1].operand() >> 16, not_taken: words[1].operand() & 0xffff }
                }
                (Instruction::Switch(_), _) => {
                    Site::Switch(words[1..=operand as usize + 1].iter().map(|word| word.extra.load(Relaxed)).collect())
                }
                (_, op::NOP) => Site::Unreached,
                (Instruction::Field { index, .. }, _) => match self.pool().resolved(index) {
                    Some(Resolved::Field(field)) => Site::Field(field),
                    _ => Site::Unreached,
                },
                (_, op::CALL | op::CALL_ON_RECEIVER | op::CONSTRUCT_OBJECT) => Site::DirectCall(Method::at(operand)),
                (_, op::CALL_LINKED) => Site::LinkedCall(&*(operand as usize as *const Linked)),
                (_, op::NEW | op::NEW_ARRAY | op::MULTIANEWARRAY) => Site::New(Class::at(operand)),
                (_, op::INVOKEVIRTUAL | op::INVOKEINTERFACE) => {
                    let site = ProfiledSite::at(operand);
                    let interface = (site.class != 0).then(|| Class::at(site.class));
                    Site::VirtualCall { method: Method::at(site.method), interface, receivers: site.receivers() }
                }
                (_, op::CHECKCAST | op::INSTANCEOF) => {
                    let site = ProfiledSite::at(operand);
                    Site::TypeTest { class: Class::at(site.class), operands: site.receivers() }
                }
                _ => Site::Unreached,
            }
        }
    }
}

/// Frees the rows of classes that are being unloaded, for the classes that replace them.
pub(crate) fn forget_dead_receivers(method: &Method) {
    let Some(Implementation::Bytecode(code)) = method.existing_body().map(|body| &body.implementation) else { return };
    for site in code.words.iter().filter_map(Word::profiled_site) {
        for (row, _) in site.rows().filter(|(_, class)| class.storage.is_dead()) {
            site.seen[row].store(0, Relaxed);
            site.counts[row].store(0, Relaxed);
        }
    }
}
