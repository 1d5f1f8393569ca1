//! The optimizing compiler: bytecode to an SSA form of its own, through passes, to Cranelift.
//!
//! | Module | Job |
//! |---|---|
//! | `world` | All that is read from the running VM: classes, profiles, constants |
//! | `build` | Translates bytecode, inlines, and speculates |
//! | `fold` | Simplifies nodes as they are added |
//! | `passes` | Loops, escape analysis, vectorization, clean-up |
//! | `lower` | Machine code and its metadata |
//! | `portable` | Storing code, and taking stored code in place of compiling |

mod build;
mod fold;
mod ir;
mod lower;
mod passes;
mod portable;
mod world;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::time::Instant;

use serval_runtime::compiled::{self, Compiled, Store, Task};
use serval_runtime::{Thread, vm};

use ir::{MethodId, Type};
use lower::Backend;
use portable::Portable;
use world::World;

/// Has the VM compile its hot methods from now on, unless its configuration says never to.
pub fn install() {
    compiled::set_compiler(run);
}

/// Why a method gets no code.
#[derive(Debug)]
enum Refusal {
    Subroutines,
    UnbalancedLocks,
    /// Its loops have too many entries.
    Tangled,
    /// The loop entry is not the start of a block.
    Entry,
    /// The bytecode has not been verified, and would not pass.
    Malformed,
    TooLarge,
    /// It is the VM that gives this method its meaning.
    Special,
    Backend(String),
    /// An inlined method has one of these faults.
    Callee(MethodId),
    /// Stored code rests on something that is no longer so.
    Differs(String),
}

fn run(thread: &Thread) {
    let mut backend = match Backend::new() {
        Ok(backend) => backend,
        Err(problem) => {
            return eprintln!("serval: cannot compile for this processor, so code is interpreted: {problem}");
        }
    };
    let mut store = None;
    loop {
        let (task, _loaded) = compiled::next_task(thread);
        if let Some(folder) = Store::folder().filter(|_| store.is_none()) {
            store = Some(thread.outside(|| portable::open_store(folder, &backend)));
        }
        let began = Instant::now();
        let store = store.as_ref().and_then(Option::as_ref).filter(|_| task.loop_entry.is_none());
        let stored = store.and_then(|store| store.find(thread, task.method, |record| reuse(thread, task, record)));
        match stored.or_else(|| task.is_hot.then(|| make(thread, &mut backend, task, store))?) {
            // The world holds the classes that the code knows.
            Some((_world, code)) => compiled::finish(task, Some(code)),
            None => compiled::finish(task, None),
        }
        vm().compile_nanos.fetch_add(began.elapsed().as_nanos() as u64, Ordering::Relaxed);
        if !compiled::has_tasks() {
            backend.release_buffers();
        }
    }
}

fn reuse<'a>(thread: &'a Thread, task: Task, record: &[u8]) -> Option<(World<'a>, Compiled)> {
    let (began, world) = (Instant::now(), World::new(thread, task.method, true));
    let adopt = || Portable::adopt(&world, record).map_err(Refusal::Differs);
    let result = without_panic(task, adopt);
    conclude("reuse", task, began, world, result)
}

fn make<'a>(
    thread: &'a Thread,
    backend: &mut Backend,
    task: Task,
    store: Option<&Store>,
) -> Option<(World<'a>, Compiled)> {
    let (began, world) = (Instant::now(), World::new(thread, task.method, store.is_some()));
    let work = || {
        let code = compile(backend, &world, task)?;
        Ok(match store {
            Some(store) => code.record(&world, |record| store.add(task.method, record)),
            None => code,
        })
    };
    let result = world.while_outside(|| without_panic(task, work));
    conclude("compile", task, began, world, result)
}

/// A fault in the compiler has changed nothing yet, and need not end the program.
fn without_panic(task: Task, work: impl FnOnce() -> Result<Portable, Refusal>) -> Result<Portable, Refusal> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        eprintln!("serval: the compiler failed on {task}, which may stay interpreted");
        if cfg!(debug_assertions) { std::process::abort() } else { Err(Refusal::Backend("it panicked".into())) }
    })
}

/// Logs the result, and makes any code ready to be installed.
fn conclude<'a>(
    verb: &str,
    task: Task,
    began: Instant,
    world: World<'a>,
    result: Result<Portable, Refusal>,
) -> Option<(World<'a>, Compiled)> {
    if vm().config.print_compilation {
        let outcome = result.as_ref().map_or_else(ToString::to_string, |code| {
            format!("{} bytes of bytecode, {} of code", code.source_bytes, code.assembled.bytes.len())
        });
        let (now, took) = (vm().started.elapsed().as_secs_f64(), began.elapsed().as_secs_f64() * 1e3);
        println!("[{now:.3}s][{verb}] {task}: {outcome}, {took:.2}ms{}", world.log());
    }
    let code = result.ok()?;
    let source_bytes = code.source_bytes;
    let compiled = world.assumptions(code.link(&world), source_bytes);
    Some((world, compiled))
}

fn compile(backend: &mut Backend, world: &World, task: Task) -> Result<Portable, Refusal> {
    let method = world.root_method().ok_or(Refusal::Special)?;
    let (mut graph, source_bytes) = loop {
        match build::build(world, method, task.loop_entry) {
            Err(Refusal::Callee(callee)) => world.method(callee).refuse(),
            built => break built?,
        }
    };
    let methods: Vec<MethodId> = graph.scopes.iter().map(|scope| scope.method).collect();
    passes::optimize(&mut graph, world, &|at, reason| world.may_speculate(methods[at.scope.index()], at.bci, reason));
    world.log_graph(&graph);
    let parameters: Vec<Type> = method.parameters().iter().map(|&kind| Type::of(kind)).collect();
    let parameters = task.loop_entry.is_none().then_some(&parameters[..]);
    Ok(Portable { source_bytes, ..backend.lower(&graph, world, parameters, Type::of(method.returns()))? })
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::Backend(problem) => write!(out, "not compiled: {problem}"),
            Refusal::Differs(difference) => write!(out, "does not fit: {difference}"),
            other => write!(out, "not compiled: {other:?}"),
        }
    }
}
