//! The running VM, as any thread may see it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serval_runtime::thread::{counts, native_stack_bytes};

use crate::{Env, JavaError, LoaderFigures, Options, SpaceUsage, StartError, Value, natives, start};

/// The process's one VM.
pub struct Vm(());

#[derive(Clone, Copy, Debug)]
pub struct HeapFigures {
    pub used_bytes: u64,
    pub committed_bytes: u64,
    pub max_bytes: u64,
    pub eden: SpaceUsage,
    pub survivor: SpaceUsage,
    /// With the large objects.
    pub old: SpaceUsage,
    /// Minor and full ones.
    pub collections: u64,
    pub full_collections: u64,
    pub pause_time: Duration,
    /// Since the start, including those that have been unloaded.
    pub classes_loaded: u64,
    pub classes_unloaded: u64,
    pub metadata_bytes: u64,
    pub threads: u64,
}

impl Vm {
    /// Boots the VM, on a thread of its own. SIGINT, SIGTERM and SIGHUP are left to the caller.
    pub fn start(options: Options) -> Result<&'static Vm, StartError> {
        let mut options = options.resolve()?;
        options.handle_signals = false;
        start::boot_then(options, |_main| &Vm(()))
    }

    /// Gives the calling thread a daemon `java.lang.Thread` until the result is dropped. A thread that is already attached
    /// stays as it is.
    pub fn attach(&self, thread_name: &str) -> Result<Env, JavaError> {
        Env::attach(thread_name)
    }

    /// The size of stack to give a thread that will attach.
    pub fn stack_bytes(&self) -> usize {
        native_stack_bytes(serval_runtime::vm().config.stack_bytes)
    }

    /// Supplies a native method, for the classes of loaders that [`Env::define_class`] is used with. The function gets the
    /// receiver, if any, first. It runs outside the VM and may block.
    pub fn register_native(
        &self,
        class: &str,
        method: &str,
        descriptor: &str,
        function: impl Fn(&Env, &[Value]) -> Result<Value, JavaError> + Send + Sync + 'static,
    ) {
        natives::register(class, method, descriptor, Arc::new(function));
    }

    /// Each loader whose memory has not been freed, oldest first. The bootstrap loader has the id 0.
    pub fn loaders(&self) -> Vec<LoaderFigures> {
        serval_runtime::vm().classes.figures()
    }

    pub fn heap(&self) -> HeapFigures {
        let serval_runtime::Vm { heap, classes, .. } = serval_runtime::vm();
        let usage = heap.usage();
        HeapFigures {
            used_bytes: usage.used as u64,
            committed_bytes: usage.committed as u64,
            max_bytes: usage.max as u64,
            eden: usage.eden,
            survivor: usage.survivor,
            old: usage.old,
            collections: usage.minor.count + usage.full.count,
            full_collections: usage.full.count,
            pause_time: usage.minor.time + usage.full.time,
            classes_loaded: classes.loaded.load(Relaxed),
            classes_unloaded: classes.unloaded.load(Relaxed),
            metadata_bytes: classes.metadata_bytes() as u64,
            threads: counts(false).live,
        }
    }
}
