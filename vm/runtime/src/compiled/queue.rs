//! When a method is compiled, and the queue of methods that are waiting for that.

use std::collections::VecDeque;
use std::fmt;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::code::{Code, Installed};
use super::history::COMPILATIONS;
use super::{Compiled, INSTALLED, Reason, installed, interpreter_entry, store};
use crate::{CompileMode, Method, Obj, Thread, vm};

/// The heat at which a method is compiled. A call counts 1.
pub(crate) const HOT: u32 = 1000;
const EARLY: u32 = 64;
const CALLS_A_REPORT: u32 = 64;
const BACK_EDGES_A_CALL: u32 = 8;
/// How often a running loop has to ask before it gets an entry of its own.
const LOOP_REQUESTS: u32 = 8;
/// A deoptimization costs about a hundredth of a compilation, so code is replaced only after this many.
const TOLERATED: u32 = 100;
/// What one counts for when it leaves a whole loop to the interpreter.
const LOOP_FAILURE: u32 = 25;
/// Taking a later version from the store costs a tenth of a compilation.
const TOLERATED_IF_STORED: u32 = 10;
const STACK_BYTES: usize = 16 << 20;

/// A method to compile, from its start or from the start of a loop's iteration.
#[derive(Clone, Copy, PartialEq)]
pub struct Task {
    pub method: &'static Method,
    pub loop_entry: Option<u16>,
    /// Otherwise it gets code only if the store has some that fits.
    pub is_hot: bool,
}

/// It keeps no class loaded.
struct Queue {
    hot: Vec<Task>,
    /// These are quick, and go first.
    stored: VecDeque<Task>,
}

static COMPILER: OnceLock<fn(&Thread)> = OnceLock::new();
static QUEUE: Mutex<Queue> = Mutex::new(Queue { hot: Vec::new(), stored: VecDeque::new() });
static QUEUED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// Has `run` compile, on a thread that starts when the first method is hot.
pub fn set_compiler(run: fn(&Thread)) {
    COMPILER.get_or_init(|| run);
}

/// Called at the first and then every 64th interpreted call of a method, and more often if it can be swapped. It may reach
/// a safepoint.
pub(crate) fn count_calls(thread: &Thread, method: &'static Method) {
    if method.quickened().unreported.load(Relaxed) == 0 {
        crate::class::swap::note_call(thread, method);
    }
    if has_code(method) {
        return;
    }
    if heat(method) >= if is_early() { EARLY } else { HOT } {
        enqueue(Task { method, loop_entry: None, is_hot: true });
        await_if_early(thread, method);
    } else {
        try_store(method);
    }
}

/// Stored code fits only once the method has resolved all that the code names, so it is tried more than once.
fn try_store(method: &'static Method) {
    let reports = method.body().invocations.load(Relaxed) / CALLS_A_REPORT;
    if reports.is_power_of_two() && store::has(method, 0) && method.history().looked_at.swap(reports, Relaxed) < reports
    {
        enqueue(Task { method, loop_entry: None, is_hot: false });
    }
}

/// Called at every 1,024th backward branch that is interpreted in a method, if the operand stack is empty. Gives the
/// entry of code that continues the method at the loop header `bci`. It may reach a safepoint before.
pub(crate) fn count_loop(thread: &Thread, method: &'static Method, bci: u16) -> Option<usize> {
    let (body, state) = (method.body(), method.history());
    if let Some(&entry) = state.loop_entries.lock().get(&bci) {
        return Some(entry);
    }
    if body.invocations.load(Relaxed) > 1 {
        count_calls(thread, method);
    }
    // Code for the whole method makes an entry needless unless the loop goes on for long.
    let needed = if is_early() { 1 } else { LOOP_REQUESTS } << (state.compilations.load(Relaxed) / 3).min(20);
    if !state.is_queued.load(Relaxed) && state.loop_requests.fetch_add(1, Relaxed) + 1 >= needed {
        enqueue(Task { method, loop_entry: Some(bci), is_hot: true });
        await_if_early(thread, method);
    }
    state.loop_entries.lock().get(&bci).copied()
}

/// Decides what becomes of code that has just deoptimized.
pub(super) fn count_deoptimization(code: &Code, reason: Reason) {
    if code.loop_entry.is_some() {
        // The interpreter runs on top of the frame that gave up, so entering again and again would fill the stack.
        return installed().withdraw(code);
    }
    let (method, body) = (code.method, code.method.body());
    if reason == Reason::Interrupted || method.entry.load(Relaxed) != code.entry() {
        return;
    }
    let weight = if matches!(reason, Reason::Hoisted | Reason::Range) { LOOP_FAILURE } else { 1 };
    let tolerated = if is_early() { 1 } else { TOLERATED } << (method.history().compilations.load(Relaxed) / 3).min(20);
    let failures = code.deoptimizations.fetch_add(weight, Relaxed).saturating_add(weight);
    if failures >= tolerated {
        body.invocations.fetch_add(weight * 8, Relaxed);
        enqueue(Task { method, loop_entry: None, is_hot: true });
    } else if failures == TOLERATED_IF_STORED && store::has(method, method.history().next_version.load(Relaxed)) {
        enqueue(Task { method, loop_entry: None, is_hot: false });
    }
}

fn is_early() -> bool {
    vm().config.compile == CompileMode::Early
}

/// Waiting for the compiler makes tests repeatable.
pub(super) fn await_if_early(thread: &Thread, method: &'static Method) {
    let is_queued = &method.history().is_queued;
    if is_early() && IS_RUNNING.load(Relaxed) {
        thread.outside(|| FINISHED.wait_while(&mut QUEUE.lock(), |_| is_queued.load(Relaxed)));
    }
}

fn has_code(method: &Method) -> bool {
    method.entry.load(Relaxed) != interpreter_entry()
}

/// How much a method has been interpreted, in calls.
pub fn heat(method: &'static Method) -> u32 {
    let body = method.body();
    body.invocations.load(Relaxed).saturating_add(body.back_edges.load(Relaxed) / BACK_EDGES_A_CALL)
}

fn enqueue(task: Task) {
    static STARTED: Once = Once::new();
    let state = task.method.history();
    let Some(&run) = COMPILER.get().filter(|_| vm().config.compile != CompileMode::Never) else { return };
    if state.is_refused() || state.is_queued.load(Relaxed) || state.is_queued.swap(true, Relaxed) {
        return;
    }
    if task.is_hot {
        QUEUE.lock().hot.push(task)
    } else {
        QUEUE.lock().stored.push_back(task)
    }
    QUEUED.notify_one();
    STARTED.call_once(|| {
        let work = move || {
            let space = Installed::new()?;
            INSTALLED.get_or_init(|| space);
            Thread::attach().map(|thread| run(&thread))
        };
        let report =
            |error: std::io::Error| eprintln!("serval: the compiler cannot start, so code is interpreted: {error}");
        let builder = std::thread::Builder::new().name("compiler".into()).stack_size(STACK_BYTES);
        builder.spawn(move || work().unwrap_or_else(report)).map_or_else(report, drop);
    });
}

pub fn has_tasks() -> bool {
    !QUEUE.lock().is_empty()
}

/// Waits for work, and gives the most pressing task with a handle that keeps its method loaded.
pub fn next_task(thread: &Thread) -> (Task, Obj) {
    IS_RUNNING.store(true, Relaxed);
    loop {
        thread.outside(|| QUEUED.wait_while(&mut QUEUE.lock(), |queue| queue.is_empty()));
        if let Some(task) = QUEUE.lock().take() {
            COMPILATIONS.fetch_add(1, Relaxed);
            return (task, task.method.class.mirror());
        }
    }
}

/// Ends a task, without code if trying again would not help. The thread is inside the VM, and holds every class that the code knows.
pub fn finish(task: Task, outcome: Option<Compiled>) {
    let state = task.method.history();
    match outcome {
        Some(compiled) => {
            if task.loop_entry.is_none() {
                state.source_bytes.store(compiled.source_bytes as u32, Relaxed);
            }
            if let Some(memory) = installed().install(task, compiled).filter(|_| vm().config.perf_map) {
                name_for_perf(task, memory);
            }
        }
        None if !task.is_hot => return end(task),
        None if task.loop_entry.is_none() => state.refuse(),
        None => drop(state.compilations.fetch_add(15, Relaxed)),
    }
    state.compilations.fetch_add(1, Relaxed);
    state.loop_requests.store(0, Relaxed);
    end(task);
}

fn end(task: Task) {
    let _queue = QUEUE.lock();
    task.method.history().is_queued.store(false, Relaxed);
    FINISHED.notify_all();
}

fn name_for_perf(task: Task, memory: std::ops::Range<usize>) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let line = format!("{:x} {:x} {task}\n", memory.start, memory.len());
    let file = std::fs::File::options().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        eprintln!("serval: cannot write {path}: {error}");
    }
}

pub(super) fn forget_dead() {
    let is_alive = |task: &Task| !task.method.class.storage.is_dead();
    let mut queue = QUEUE.lock();
    queue.hot.retain(is_alive);
    queue.stored.retain(is_alive);
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.hot.is_empty() && self.stored.is_empty()
    }

    fn take(&mut self) -> Option<Task> {
        let hottest = |hot: &[Task]| (0..hot.len()).max_by_key(|&index| heat(hot[index].method));
        self.stored.pop_front().or_else(|| Some(self.hot.swap_remove(hottest(&self.hot)?)))
    }
}

impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}{}", self.method.class, self.method.name, self.method.descriptor)?;
        self.loop_entry.map_or(Ok(()), |bci| write!(out, " @{bci}"))
    }
}
