//! Starting the class library, and shutting it down.

use std::path::PathBuf;
use std::{fmt, io};

use serval_image::{Image, Jdk};
use serval_runtime::memory::mapped::Releasable;
use serval_runtime::thread::Attachment;
use serval_runtime::{Class, Config, KnownField, KnownMethod, Result, Thread, Vm, vm};

use crate::library::JdkLibrary;
use crate::reflect::member;
use crate::{Assertions, libraries, settings, signals, snapshot, threads};

pub struct BootOptions {
    pub jdk: Jdk,
    pub config: Config,
    /// System properties. A later one overrides an earlier one, and the VM's own.
    pub properties: Vec<(String, String)>,
    /// The entries of `-Xbootclasspath/a`.
    pub boot_class_path: Vec<PathBuf>,
    pub assertions: Assertions,
    /// The options as they were given, which `RuntimeMXBean` reports.
    pub vm_arguments: Vec<String>,
    /// Whether SIGINT, SIGTERM and SIGHUP run the shutdown hooks and exit. If not, they are left to the caller.
    pub handle_signals: bool,
    /// A [snapshot] to start from, if it is there and fits.
    pub snapshot: Option<PathBuf>,
}

impl BootOptions {
    pub fn new(jdk: Jdk) -> Self {
        Self {
            jdk,
            config: Config::default(),
            properties: Vec::new(),
            boot_class_path: Vec::new(),
            assertions: Assertions::default(),
            vm_arguments: Vec::new(),
            handle_signals: true,
            snapshot: None,
        }
    }
}

#[derive(Debug)]
pub struct BootError(pub(crate) String);

pub(crate) const SYSTEM: &str = "java/lang/System";
static PHASE_1: KnownMethod = KnownMethod::new(SYSTEM, "initPhase1", "()V");
static PHASE_2: KnownMethod = KnownMethod::new(SYSTEM, "initPhase2", "(ZZ)I");
static PHASE_3: KnownMethod = KnownMethod::new(SYSTEM, "initPhase3", "()V");

/// Creates the VM and boots the class library. The calling thread becomes "main", and is left inside the VM.
pub fn boot(options: BootOptions) -> std::result::Result<Attachment, BootError> {
    let file = snapshot::File::open(&options);
    let snapshot = file.as_ref().and_then(|file| file.read(&options));
    create_vm(options, |thread| {
        let has_modules = match snapshot {
            Some(snapshot) => snapshot.resume(thread)?,
            None => start_afresh(thread)?,
        };
        if has_modules {
            signals::start(thread)?;
            PHASE_3.call(thread, &[])?;
        }
        Ok(has_modules)
    })
}

/// `start` gives false when the module system has refused to start, and has printed why.
pub(crate) fn create_vm(
    options: BootOptions,
    start: impl FnOnce(&Thread) -> Result<bool>,
) -> std::result::Result<Attachment, BootError> {
    let image_path = options.jdk.image_path();
    let image = Image::open(&image_path).map_err(|error| BootError(format!("{}: {error}", image_path.display())))?;
    // SAFETY: the image is a file that is only read, and stays mapped.
    std::mem::forget(unsafe { Releasable::new(image.mapping().as_ptr(), image.mapping().len()) });
    let (config, library) = (options.config.clone(), JdkLibrary::new(image, &options)?);
    settings::install(options, image);
    Vm::create(config, Box::new(library))?;
    let thread = Thread::attach()?;
    serval_jni::install(serval_jni::Hooks {
        method_from_reflected: member::method_of,
        field_from_reflected: member::field_of,
        reflect_method: member::new_executable,
        reflect_field: member::new_field,
        make_thread: threads::new_thread_object,
    });
    libraries::load_java(settings().jdk.home()).map_err(BootError)?;
    let failure = match start(&thread) {
        Ok(true) => return Ok(thread),
        Ok(false) => "the module system could not start".into(),
        Err(thrown) => format!("{thrown:?}"),
    };
    // Ending the thread would run Java code in a library that is half set up.
    let _ = std::mem::ManuallyDrop::new(thread);
    Err(BootError(failure))
}

/// The first two of the library's three phases, which are what a snapshot stands in for.
pub(crate) fn start_afresh(thread: &Thread) -> Result<bool> {
    initialize(thread, &["java/lang/String", SYSTEM, "java/lang/Class"])?;
    set_machine_constants(thread)?;
    threads::create_main_thread(thread)?;
    // The library counts on the VM for these: they publish shared secrets, and start its service threads.
    initialize(thread, &["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    first_phase(thread)?;
    // These depend on each other, so two threads that came to them first from different sides would deadlock.
    initialize(
        thread,
        &["java/lang/invoke/MethodHandle", "java/lang/invoke/MemberName", "java/lang/invoke/MethodHandleNatives"],
    )?;
    let (print_to_stderr, print_stack_trace) = (false, vm().config.verbose_class);
    Ok(PHASE_2.call(thread, &[print_to_stderr.into(), print_stack_trace.into()])?.int() == 0)
}

/// Sets up the system properties and the standard streams.
pub(crate) fn first_phase(thread: &Thread) -> Result<()> {
    PHASE_1.call(thread, &[])?;
    vm().finish_boot(thread)
}

pub(crate) fn initialize(thread: &Thread, classes: &[&str]) -> Result<()> {
    classes.iter().try_for_each(|name| Class::boot(name).initialize(thread))
}

fn set_machine_constants(thread: &Thread) -> Result<()> {
    const CONSTANTS: &str = "jdk/internal/misc/UnsafeConstants";
    Class::boot(CONSTANTS).initialize(thread)?;
    KnownField::new(CONSTANTS, "ADDRESS_SIZE0").set_static(size_of::<usize>() as i32);
    // SAFETY: `sysconf` has no precondition.
    KnownField::new(CONSTANTS, "PAGE_SIZE").set_static(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as i32);
    KnownField::new(CONSTANTS, "UNALIGNED_ACCESS").set_static(true);
    Ok(())
}

/// Runs the shutdown hooks. It neither waits for other threads nor exits.
pub fn shut_down(thread: &Thread) {
    static SHUTDOWN: KnownMethod = KnownMethod::new("java/lang/Shutdown", "shutdown", "()V");
    // Hooks report their own failures, and nobody is left to hear of any other.
    let _ = SHUTDOWN.call(thread, &[]);
}

impl From<io::Error> for BootError {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for BootError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Error occurred during initialization of VM\n{}", self.0.trim_end())
    }
}

impl std::error::Error for BootError {}
