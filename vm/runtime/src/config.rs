//! The settings that a VM starts with.

#[derive(Clone)]
pub struct Config {
    pub heap: serval_heap::Config,
    /// What the heap's limit follows from, unless it is given as a size.
    pub memory_shares: serval_heap::MemoryShares,
    /// The limit on the memory of classes.
    pub max_metadata_bytes: Option<usize>,
    /// The stack of a thread that asks for no size of its own.
    pub stack_bytes: usize,
    pub compile: CompileMode,
    /// The folder in which compiled code is stored, in place of any that the embedder names. An empty path is none.
    pub code_store: Option<std::path::PathBuf>,
    /// Prints what is compiled and deoptimized.
    pub print_compilation: bool,
    /// Adds to that each call that was or was not inlined.
    pub print_inlining: bool,
    /// Adds the optimized graph of methods with this name.
    pub print_graph: Option<String>,
    /// Writes `/tmp/perf-PID.map`, from which `perf` names compiled code.
    pub perf_map: bool,
    pub verbose_class: bool,
    pub verbose_gc: bool,
    /// Whether classes from outside the JDK are verified.
    pub verify: bool,
    pub enable_preview: bool,
    /// Ends the process with status 3 instead of throwing `OutOfMemoryError`.
    pub exit_on_out_of_memory: bool,
    /// Dumps the heap at the first `OutOfMemoryError`.
    pub dump_on_out_of_memory: bool,
    /// The file or folder for that dump, in which `%p` is the process's id.
    pub heap_dump_path: String,
    /// Whether `System.gc()` collects.
    pub explicit_collections: bool,
    /// What `Runtime.availableProcessors()` gives in place of the machine's count.
    pub processors: Option<std::num::NonZeroU16>,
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
            memory_shares: serval_heap::MemoryShares::default(),
            max_metadata_bytes: None,
            stack_bytes: 1 << 20,
            compile: CompileMode::WhenHot,
            code_store: None,
            print_compilation: false,
            print_inlining: false,
            print_graph: None,
            perf_map: false,
            verbose_class: false,
            verbose_gc: false,
            verify: true,
            enable_preview: false,
            exit_on_out_of_memory: false,
            dump_on_out_of_memory: false,
            heap_dump_path: String::new(),
            explicit_collections: true,
            processors: None,
        }
    }
}
