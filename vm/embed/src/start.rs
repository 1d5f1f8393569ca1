//! Putting the VM together: class library, compiler and service thread.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, io};

use serval_jdk::BootOptions;
use serval_runtime::memory::{self, Collection};
use serval_runtime::thread::{Attachment, native_stack_bytes};
use serval_runtime::{Thread, compiled, vm};

use crate::fault;

/// Why the VM did not start, as a whole message for the user.
#[derive(Debug)]
pub struct StartError(pub(crate) String);

/// Boots on a new thread, whose stack has the size that the options ask for, and runs `work` there as the thread "main".
pub fn boot_then<T: Send + 'static>(
    options: BootOptions,
    work: impl FnOnce(Attachment) -> T + Send + 'static,
) -> Result<T, StartError> {
    crate::allocator::limit_arenas();
    fault::install();
    let builder = std::thread::Builder::new().name("main".into());
    let main = builder.stack_size(native_stack_bytes(options.config.stack_bytes)).spawn(|| {
        serval_compiler::install();
        let main = serval_jdk::boot(options).map_err(|error| StartError(error.to_string()))?;
        std::thread::Builder::new().name("VM Service".into()).spawn(collect_when_idle)?;
        Ok(work(main))
    });
    main?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Gives memory back to the OS once the program has gone quiet.
fn collect_when_idle() {
    // Loading, unloading and compiling leave much free memory in the C allocator.
    let activity = || {
        let classes = &vm().classes;
        classes.loaded.load(Relaxed) + classes.unloaded.load(Relaxed) + compiled::compilations()
    };
    let (mut trimmed_at, mut busy_seconds) = (0, 0);
    loop {
        let before = activity();
        std::thread::sleep(Duration::from_secs(1));
        let now = activity();
        busy_seconds += u32::from(now != trimmed_at);
        if now != trimmed_at && (now == before || busy_seconds >= 10) {
            crate::allocator::trim();
            (trimmed_at, busy_seconds) = (now, 0);
        }
        if vm().heap.wants_idle_collection()
            && let Ok(thread) = Thread::attach()
        {
            memory::collect(&thread, Collection::Full, "Idle");
        }
    }
}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        Self(format!("cannot start a thread for the VM: {error}"))
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for StartError {}
