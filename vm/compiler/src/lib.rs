//! The optimizing compiler: bytecode to an SSA form of its own, through passes, to Cranelift.
//!
//! | Module | Job |
//! |---|---|
//! | `world` | All that is read from the running VM: classes, profiles, constants |
//! | `build` | Translates bytecode, inlines, and speculates |
//! | `fold` | Simplifies nodes as they are added |
//! | `passes` | Loops, escape analysis, clean-up |
//! | `lower` | Machine code and its metadata |

mod build;
mod fold;
mod ir;
mod lower;
mod passes;
mod world;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::time::Instant;

use serval_runtime::compiled::{self, Assembled, Task};
use serval_runtime::{Thread, vm};

use ir::{MethodId, Type};
use lower::Backend;
use world::World;

/// Has the VM compile its hot methods from now on, unless its configuration says never to.
pub fn install() {
    compiled::set_compiler(run);
}

/// Why a method stays interpreted.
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
}

fn run(thread: &Thread) {
    let mut backend = match Backend::new() {
        Ok(backend) => backend,
        Err(problem) => {
            return eprintln!("serval: cannot compile for this processor, so code is interpreted: {problem}");
        }
    };
    loop {
        let (task, _loaded) = compiled::next_task(thread);
        let began = Instant::now();
        let world = World::new(thread, task.method);
        let result = world.while_outside(|| {
            // A fault in the compiler has changed nothing yet, and need not end the program.
            catch_unwind(AssertUnwindSafe(|| compile(&mut backend, &world, task))).unwrap_or_else(|_| {
                eprintln!("serval: the compiler failed on {task}, which stays interpreted");
                if cfg!(debug_assertions) { std::process::abort() } else { Err(Refusal::Backend("it panicked".into())) }
            })
        });
        vm().compile_nanos.fetch_add(began.elapsed().as_nanos() as u64, Ordering::Relaxed);
        if vm().config.print_compilation {
            let outcome = result.as_ref().map_or_else(Refusal::to_string, |(code, bytes)| {
                format!("{bytes} bytes of bytecode, {} of code", code.bytes.len())
            });
            let (now, took) = (vm().started.elapsed().as_secs_f64(), began.elapsed().as_secs_f64() * 1e3);
            println!("[{now:.3}s][compile] {task}: {outcome}, {took:.2}ms{}", world.log());
        }
        compiled::finish(task, result.ok().map(|(code, bytes)| world.assumptions(code, bytes)));
        if !compiled::has_tasks() {
            backend.release_buffers();
        }
    }
}

/// Gives the code, and the amount of bytecode that went into it.
fn compile(backend: &mut Backend, world: &World, task: Task) -> Result<(Assembled, usize), Refusal> {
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
    Ok((backend.lower(&graph, world, parameters, Type::of(method.returns()))?, source_bytes))
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::Backend(problem) => write!(out, "not compiled: {problem}"),
            other => write!(out, "not compiled: {other:?}"),
        }
    }
}
