//! Java exceptions, as Rust errors.

use std::fmt;
use std::sync::OnceLock;

use crate::{Class, Global, KnownClass, KnownField, KnownMethod, Obj, Thread, backtrace};

pub type Result<T> = std::result::Result<T, Thrown>;

/// A `Throwable` on its way up the stack.
#[derive(Clone)]
pub struct Thrown(pub Obj);

/// Names of the throwables that the VM raises.
pub mod exception {
    macro_rules! names {
        ($($constant:ident $name:literal)*) => {$(pub const $constant: &str = concat!("java/lang/", $name);)*};
    }
    names! {
        ABSTRACT_METHOD "AbstractMethodError"
        ARITHMETIC "ArithmeticException"
        ARRAY_INDEX "ArrayIndexOutOfBoundsException"
        ARRAY_STORE "ArrayStoreException"
        BOOTSTRAP_METHOD "BootstrapMethodError"
        CLASS_CAST "ClassCastException"
        CLASS_CIRCULARITY "ClassCircularityError"
        CLASS_FORMAT "ClassFormatError"
        CLASS_NOT_FOUND "ClassNotFoundException"
        CLONE_NOT_SUPPORTED "CloneNotSupportedException"
        IN_INITIALIZER "ExceptionInInitializerError"
        ILLEGAL_ACCESS "IllegalAccessError"
        ILLEGAL_ARGUMENT "IllegalArgumentException"
        ILLEGAL_MONITOR_STATE "IllegalMonitorStateException"
        ILLEGAL_STATE "IllegalStateException"
        INCOMPATIBLE_CHANGE "IncompatibleClassChangeError"
        INSTANTIATION_ERROR "InstantiationError"
        INSTANTIATION "InstantiationException"
        INTERNAL "InternalError"
        INTERRUPTED "InterruptedException"
        LINKAGE "LinkageError"
        NEGATIVE_ARRAY_SIZE "NegativeArraySizeException"
        NO_CLASS_DEFINITION "NoClassDefFoundError"
        NO_SUCH_FIELD "NoSuchFieldError"
        NO_SUCH_METHOD "NoSuchMethodError"
        NULL_POINTER "NullPointerException"
        OUT_OF_MEMORY "OutOfMemoryError"
        SECURITY "SecurityException"
        UNSATISFIED_LINK "UnsatisfiedLinkError"
        UNSUPPORTED_OPERATION "UnsupportedOperationException"
        VERIFY "VerifyError"
    }
}

static MESSAGE: KnownField<Option<Obj>> = KnownField::new("java/lang/Throwable", "detailMessage");
static CAUSE: KnownField<Option<Obj>> = KnownField::new("java/lang/Throwable", "cause");
static OUT_OF_MEMORY: KnownClass = KnownClass::new(exception::OUT_OF_MEMORY);
static STACK_OVERFLOW: KnownClass = KnownClass::new("java/lang/StackOverflowError");
/// Thrown when there is no room even for a new error.
static LAST_RESORT: OnceLock<Global> = OnceLock::new();

impl Thrown {
    /// Whether this is an instance of the bootstrap class with this name.
    pub fn is(&self, class: &str) -> bool {
        self.0.class().ancestry().any(|ancestor| ancestor.name == class && ancestor.loader.is_bootstrap())
    }

    /// The detail message, read without running Java code.
    pub fn message(&self) -> Option<String> {
        MESSAGE.get(&self.0).map(|message| message.text())
    }

    pub fn cause(&self) -> Option<Thrown> {
        CAUSE.get(&self.0).filter(|cause| !cause.is(&self.0)).map(Thrown)
    }

    #[must_use]
    pub fn caused_by(self, cause: &Thrown) -> Self {
        // The shared error for a full heap must not keep anything alive.
        if !self.is(exception::OUT_OF_MEMORY) {
            CAUSE.set(&self.0, Some(cause.0.clone()));
        }
        self
    }
}

impl fmt::Display for Thrown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.0.class())?;
        self.message().map_or(Ok(()), |message| write!(out, ": {message}"))
    }
}

/// The stack trace with its causes, made without running Java code.
impl fmt::Debug for Thrown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Causes can form a cycle.
        for (depth, thrown) in std::iter::successors(Some(self.clone()), Thrown::cause).take(32).enumerate() {
            writeln!(out, "{}{thrown}", if depth == 0 { "" } else { "Caused by: " })?;
            backtrace::of(&thrown.0).iter().try_for_each(|frame| writeln!(out, "\tat {frame}"))?;
        }
        Ok(())
    }
}

impl Thread {
    /// A new throwable of a bootstrap class, or whatever went wrong in making it.
    #[cold]
    pub fn throw(&self, class: &str, message: impl AsRef<str>) -> Thrown {
        self.try_throw(class, Some(message.as_ref())).unwrap_or_else(|thrown| thrown)
    }

    #[cold]
    pub fn throw_without_message(&self, class: &str) -> Thrown {
        self.try_throw(class, None).unwrap_or_else(|thrown| thrown)
    }

    fn try_throw(&self, name: &str, message: Option<&str>) -> Result<Thrown> {
        let class = Class::boot(name);
        let throwable = match message {
            Some(message) => self.construct(class, "(Ljava/lang/String;)V", &[self.new_string(message)?.into()]),
            None => self.construct(class, "()V", &[]),
        };
        throwable.map(Thrown)
    }

    #[cold]
    pub fn null_pointer(&self) -> Thrown {
        self.throw_without_message(exception::NULL_POINTER)
    }

    #[cold]
    pub fn division_by_zero(&self) -> Thrown {
        self.throw(exception::ARITHMETIC, "/ by zero")
    }

    #[cold]
    pub fn index_out_of_bounds(&self, index: i32, length: i32) -> Thrown {
        self.throw(exception::ARRAY_INDEX, format!("Index {index} out of bounds for length {length}"))
    }

    #[cold]
    pub fn array_store_failed(&self, value: &Class) -> Thrown {
        self.throw(exception::ARRAY_STORE, value.java_name())
    }

    #[cold]
    pub fn cast_failed(&self, from: &Class, to: &Class) -> Thrown {
        let places = crate::class::describe::places(from, to);
        self.throw(exception::CLASS_CAST, format!("class {from} cannot be cast to class {to} ({places})"))
    }

    /// Runs no Java code, for which there is no stack.
    #[cold]
    pub fn stack_overflow(&self) -> Thrown {
        self.unconstructed_error(STACK_OVERFLOW.get(), None).unwrap_or_else(|thrown| thrown)
    }

    #[cold]
    pub fn out_of_memory(&self, what: &str) -> Thrown {
        let Some(last_resort) = LAST_RESORT.get() else {
            eprintln!("Error occurred during initialization of VM\njava.lang.OutOfMemoryError: {what}");
            std::process::exit(1);
        };
        crate::inspect::dump::on_out_of_memory(self, what);
        // One tenant's appetite must not end the others.
        if crate::vm().config.exit_on_out_of_memory && self.acting_tenant().is_none() {
            println!("Terminating due to java.lang.OutOfMemoryError: {what}");
            std::process::exit(3);
        }
        if self.is_out_of_memory.replace(true) {
            return Thrown(last_resort.get());
        }
        let thrown = self.unconstructed_error(OUT_OF_MEMORY.get(), Some(what)).unwrap_or_else(|thrown| thrown);
        self.is_out_of_memory.set(false);
        thrown
    }

    /// The error that unwinds a thread, about which the default handler is silent.
    pub(crate) fn thread_death(&self, message: &str) -> Thrown {
        let class = Class::boot("java/lang/ThreadDeath");
        class
            .initialize(self)
            .and_then(|()| self.unconstructed_error(class, Some(message)))
            .unwrap_or_else(|thrown| thrown)
    }

    fn unconstructed_error(&self, class: &'static Class, message: Option<&str>) -> Result<Thrown> {
        let error = self.allocate_instance(class)?;
        MESSAGE.set(&error, message.map(|message| self.new_string(message)).transpose()?);
        backtrace::fill_in(self, &error)?;
        Ok(Thrown(error))
    }

    /// Hands an exception that ended this thread to its handler.
    pub fn dispatch_uncaught(&self, thrown: Thrown) {
        static DISPATCH: KnownMethod =
            KnownMethod::new("java/lang/Thread", "dispatchUncaughtException", "(Ljava/lang/Throwable;)V");
        if let Err(second) = DISPATCH.call(self, &[self.object().into(), thrown.0.into()]) {
            let (class, name) = (second.0.class(), self.name());
            eprintln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
        }
    }
}

pub(crate) fn prepare_for_exhaustion(thread: &Thread) -> Result<()> {
    STACK_OVERFLOW.get().initialize(thread)?;
    OUT_OF_MEMORY.get().initialize(thread)?;
    let error = thread.allocate_instance(OUT_OF_MEMORY.get())?;
    MESSAGE.set(&error, Some(thread.new_string("Java heap space")?));
    LAST_RESORT.get_or_init(|| Global::new(&error));
    Ok(())
}
