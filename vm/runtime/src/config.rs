//! The settings that a VM starts with.

#[derive(Clone)]
pub struct Config {
    pub heap: serval_heap::Config,
    /// The stack of a thread that asks for no size of its own.
    pub stack_bytes: usize,
    pub compile: CompileMode,
    /// Prints what is compiled, inlined and deoptimized.
    pub print_compilation: bool,
    /// Writes `/tmp/perf-PID.map`, from which `perf` names compiled code.
    pub perf_map: bool,
    pub verbose_class: bool,
    pub verbose_gc: bool,
    /// Whether classes from outside the JDK are verified.
    pub verify: bool,
    pub enable_preview: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompileMode {
    Never,
    WhenHot,
    /// Compiles after very few calls, to test the compiler on much more code.
    Early,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            heap: serval_heap::Config::default(),
            stack_bytes: 1 << 20,
            compile: CompileMode::WhenHot,
            print_compilation: false,
            perf_map: false,
            verbose_class: false,
            verbose_gc: false,
            verify: true,
            enable_preview: false,
        }
    }
}
