//! Bytecode verification (JVMS 4.9, 4.10): by stack maps from version 50, and by type inference before.
//!
//! Both verifiers share the static constraints (`constraints`) and the meaning of each instruction (`step`); they
//! differ in where the types at a branch target come from. A class is loaded only when a question about two different
//! names cannot be settled otherwise, in the same cases as in HotSpot, because programs rely on optional classes
//! staying unloaded.

mod constraints;
mod frame;
mod inference;
mod invoke;
mod stack_map;
mod step;
mod types;

use std::fmt;
use std::sync::Arc;

use self::constraints::Layout;
use self::frame::Frame;
use self::types::Types;
use crate::descriptor::binary_name;
use crate::parser::version::JAVA_6;
use crate::{ClassFile, Code, MethodInfo, Name};

/// Checks every method of a class that was parsed as untrusted, or is known to be well formed.
pub fn verify<H: Hierarchy>(class: &ClassFile, hierarchy: &mut H) -> Result<(), VerifyFailure<H::Error>> {
    verify_as(class, false, hierarchy)
}

/// As [`verify`], for a hidden class. Only its `Class` constants can name it: in a descriptor, its name is another class's.
pub fn verify_hidden<H: Hierarchy>(class: &ClassFile, hierarchy: &mut H) -> Result<(), VerifyFailure<H::Error>> {
    verify_as(class, true, hierarchy)
}

fn verify_as<H: Hierarchy>(
    class: &ClassFile,
    is_hidden: bool,
    hierarchy: &mut H,
) -> Result<(), VerifyFailure<H::Error>> {
    let mut classes = Adapter { hierarchy, error: None };
    verify_class(Types::new(class, is_hidden, &mut classes)).map_err(|fault| match *fault {
        VerifyFailure::Rejected(message) => VerifyFailure::Rejected(message),
        VerifyFailure::Malformed(message) => VerifyFailure::Malformed(message),
        VerifyFailure::Loading(()) => VerifyFailure::Loading(classes.error.expect("the error of the failed load")),
    })
}

/// The verifier's view of other classes. Two results are the same class if they come from one call of the parser.
/// The verified class itself is never asked for.
pub trait Hierarchy {
    type Error;

    /// Loads a class, which is not an array, through the verified class's loader.
    fn lookup(&mut self, name: &Name) -> Result<Arc<ClassFile>, Self::Error>;

    /// Loads a class likewise, and gives its superclasses, nearest first.
    fn superclasses(&mut self, name: &Name) -> Result<Vec<Arc<ClassFile>>, Self::Error>;

    /// Whether this superclass of the verified class has the same package and defining loader.
    fn same_runtime_package(&mut self, superclass: &Name) -> bool;
}

#[derive(Debug, PartialEq, Eq)]
pub enum VerifyFailure<E> {
    /// A `VerifyError`.
    Rejected(String),
    /// A `ClassFormatError`, in a table that can be checked only against the code.
    Malformed(String),
    Loading(E),
}

impl<E: fmt::Display> fmt::Display for VerifyFailure<E> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            VerifyFailure::Rejected(message) | VerifyFailure::Malformed(message) => out.write_str(message),
            VerifyFailure::Loading(error) => error.fmt(out),
        }
    }
}

/// Sets the caller's error aside, so that the verifiers need not be generic.
struct Adapter<'a, H: Hierarchy> {
    hierarchy: &'a mut H,
    error: Option<H::Error>,
}

impl<H: Hierarchy> Adapter<'_, H> {
    fn set_aside(&mut self, error: H::Error) -> Fault {
        self.error = Some(error);
        Box::new(VerifyFailure::Loading(()))
    }
}

impl<H: Hierarchy> Hierarchy for Adapter<'_, H> {
    type Error = Fault;

    fn lookup(&mut self, name: &Name) -> Result<Arc<ClassFile>> {
        self.hierarchy.lookup(name).map_err(|error| self.set_aside(error))
    }

    fn superclasses(&mut self, name: &Name) -> Result<Vec<Arc<ClassFile>>> {
        self.hierarchy.superclasses(name).map_err(|error| self.set_aside(error))
    }

    fn same_runtime_package(&mut self, superclass: &Name) -> bool {
        self.hierarchy.same_runtime_package(superclass)
    }
}

type Fault = Box<VerifyFailure<()>>;
type Result<T, E = Fault> = std::result::Result<T, E>;

macro_rules! rejected {
    ($($message:tt)*) => { Box::new($crate::VerifyFailure::Rejected(format!($($message)*))) };
}

macro_rules! malformed {
    ($($message:tt)*) => { Box::new($crate::VerifyFailure::Malformed(format!($($message)*))) };
}

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::verify::rejected!($($message)*));
        }
    };
}

use {malformed, rejected, require};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    StackMaps,
    Inference,
}

fn verify_class(mut types: Types) -> Result<()> {
    let class = types.class;
    if class.major >= JAVA_6 {
        match verify_methods(&mut types) {
            // Tools of Java 6's time wrote version 50 with stale stack maps or none.
            Err(fault) if class.major == JAVA_6 && matches!(*fault, VerifyFailure::Rejected(_)) => {}
            verdict => return verdict,
        }
    }
    types.mode = Mode::Inference;
    verify_methods(&mut types)
}

fn verify_methods(types: &mut Types) -> Result<()> {
    let class = types.class;
    let mut frame = Frame::default();
    for method in &class.methods {
        let Some(code) = &method.code else { continue };
        let budget = Budget::new(code);
        let mut verifier = Verifier { types, class, method, code, bci: 0, frame, budget };
        verifier.run().map_err(|mut fault| {
            if let VerifyFailure::Rejected(message) | VerifyFailure::Malformed(message) = &mut *fault {
                let (class, MethodInfo { name, descriptor, .. }) = (binary_name(&class.name), method);
                *message = format!("{class}.{name}{descriptor} at offset {}: {message}", verifier.bci);
            }
            fault
        })?;
        frame = verifier.frame;
    }
    Ok(())
}

/// The verification of one method.
struct Verifier<'a, 't> {
    types: &'t mut Types<'a>,
    class: &'a ClassFile,
    method: &'a MethodInfo,
    code: &'a Code,
    /// The instruction in hand, and the types before it; after `step`, those after it.
    bci: u16,
    frame: Frame,
    budget: Budget,
}

impl Verifier<'_, '_> {
    /// A table that is readable but does not suit the code. Version 50 then gets its second chance.
    fn misfit(&self, problem: &str) -> Fault {
        if self.class.major == JAVA_6 { rejected!("{problem}") } else { malformed!("{problem}") }
    }

    fn run(&mut self) -> Result<()> {
        let layout: Layout = self.check_constraints()?;
        self.enter_method()?;
        match self.types.mode {
            Mode::StackMaps => self.check_with_stack_maps(&layout),
            Mode::Inference => self.infer(&layout),
        }
    }
}

/// Instructions, handlers and locals multiply, so a small crafted method could take hours or gigabytes. The limits
/// are counted in slots, and lie far above what compilers produce.
struct Budget {
    visits: usize,
    storage: usize,
}

impl Budget {
    fn new(code: &Code) -> Budget {
        Budget { visits: (1 << 24) + 4096 * code.bytes.len(), storage: 1 << 24 }
    }

    #[inline]
    fn visit(&mut self, slots: usize) -> Result<()> {
        spend(&mut self.visits, slots + 1)
    }

    fn store(&mut self, slots: usize) -> Result<()> {
        spend(&mut self.storage, slots)
    }
}

#[inline]
fn spend(left: &mut usize, amount: usize) -> Result<()> {
    require!(amount <= *left, "The method has too many locals, branches and handlers to be verified");
    *left -= amount;
    Ok(())
}
