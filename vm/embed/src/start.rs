//! Putting the VM together: class library, compiler and service thread.

use std::{fmt, io};

use serval_jdk::BootOptions;
use serval_runtime::thread::{Attachment, native_stack_bytes};

use crate::{fault, idle};

/// Why the VM did not start, as a whole message for the user.
#[derive(Debug)]
pub struct StartError(pub(crate) String);

/// Boots on a new thread, and runs `work` there as the thread "main".
pub fn boot_then<T: Send + 'static>(
    options: BootOptions,
    work: impl FnOnce(Attachment) -> T + Send + 'static,
) -> Result<T, StartError> {
    on_main_thread(options, |options| {
        let main = serval_jdk::boot(options).map_err(|error| StartError(error.to_string()))?;
        std::thread::Builder::new().name("VM Service".into()).spawn(idle::give_memory_back)?;
        Ok(work(main))
    })?
}

/// Prepares the process for a VM, and runs `boot` on a new thread whose stack has the size that the options ask for.
pub(crate) fn on_main_thread<T: Send + 'static>(
    options: BootOptions,
    boot: impl FnOnce(BootOptions) -> T + Send + 'static,
) -> Result<T, StartError> {
    crate::allocator::limit_arenas();
    fault::install();
    let builder = std::thread::Builder::new().name("main".into());
    let main = builder.stack_size(native_stack_bytes(options.config.stack_bytes)).spawn(|| {
        serval_compiler::install();
        boot(options)
    });
    Ok(main?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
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
