//! The process's one VM.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use serval_heap::Heap;

use crate::class::{Classes, boot};
use crate::{Config, Library};

pub struct Vm {
    pub config: Config,
    pub heap: Heap,
    pub library: Box<dyn Library>,
    pub classes: Classes,
    pub started: Instant,
    /// The time that the compiler has worked.
    pub compile_nanos: AtomicU64,
    /// These two start as in `config`, and the management beans change them.
    pub verbose_class: AtomicBool,
    pub verbose_gc: AtomicBool,
}

static VM: OnceLock<Vm> = OnceLock::new();

/// The VM, which must have been [created](Vm::create).
#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has not been created")
}

impl Vm {
    /// Maps the heap and loads the few classes that everything else needs. No Java code runs yet: the caller attaches a
    /// thread, boots the class library, and then calls [`Vm::finish_boot`].
    pub fn create(config: Config, library: Box<dyn Library>) -> io::Result<&'static Vm> {
        let heap = Heap::new(config.heap.clone())?;
        let classes = Classes::new(&heap);
        let (verbose_class, verbose_gc) = (config.verbose_class.into(), config.verbose_gc.into());
        VM.set(Vm {
            config,
            heap,
            library,
            classes,
            started: Instant::now(),
            compile_nanos: 0.into(),
            verbose_class,
            verbose_gc,
        })
        .map_err(|_| io::Error::other("a process can hold only one VM"))?;
        boot::load_first_classes().map_err(|failure| io::Error::other(failure.message))?;
        Ok(vm())
    }

    /// Prepares what must be ready before memory or stack runs out. Call it once `java.lang.System` is initialized.
    pub fn finish_boot(&self, thread: &crate::Thread) -> crate::Result<()> {
        crate::error::prepare_for_exhaustion(thread)
    }
}
