//! `Thread`.

use std::time::Duration;

use serval_runtime::native::{Leaf, Native, builtin};
use serval_runtime::thread::STILLBORN;
use serval_runtime::{Class, KnownField, Obj, Result, StackFrame, Thread, Thrown, classes, exception};

use super::{constant, new_leaf, stack_trace};

static STACK_SIZE: KnownField<i64> = KnownField::new("java/lang/Thread", "stackSize");

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "start0" => builtin(|thread: &Thread, this: Obj| {
            thread.start(&this, usize::try_from(STACK_SIZE.get(&this)).ok().filter(|bytes| *bytes != 0))
        }),
        "yield" => builtin(|thread: &Thread| {
            thread.give_way();
            Ok(())
        }),
        "sleep" => builtin(|thread: &Thread, millis: i64| thread.sleep(timeout(thread, millis)?)),
        "holdsLock" => builtin(|thread: &Thread, object: Obj| Ok(thread.holds_lock(&object))),
        "interrupt0" => on_peer(Thread::wake),
        "stop0" => builtin(stop),
        "suspend0" => builtin(suspend),
        "resume0" => on_peer(Thread::resume),
        // Only in earlier updates of JDK 17.
        "isAlive" => builtin(|_: &Thread, this: Obj| Ok(Thread::with_peer(&this, |_| ()).is_some())),
        // Priorities have no effect on Linux.
        "setPriority0" | "clearInterruptEvent" => constant(()),
        "setNativeName" => builtin(set_native_name),
        "getThreads" => builtin(|thread: &Thread| thread.new_array_of(classes::THREAD.get(), thread.all_threads(), Ok)),
        "dumpThreads" => builtin(stack_traces),
        _ => return None,
    })
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    (name == "currentThread").then_some(new_leaf!(|_| Thread::current().object.get().0.into()))
}

pub(super) fn timeout(thread: &Thread, millis: i64) -> Result<Duration> {
    let negative = |_| thread.throw(exception::ILLEGAL_ARGUMENT, "timeout value is negative");
    u64::try_from(millis).map(Duration::from_millis).map_err(negative)
}

/// A method that does nothing to a thread that is not alive.
fn on_peer(action: fn(&Thread)) -> Native {
    builtin(move |_: &Thread, this: Obj| {
        Thread::with_peer(&this, action);
        Ok(())
    })
}

fn suspend(thread: &Thread, this: Obj) -> Result<()> {
    Thread::with_peer(&this, Thread::suspend);
    while Thread::with_peer(&this, Thread::is_suspending) == Some(true) {
        thread.give_way();
        thread.poll()?;
    }
    Ok(())
}

fn is_current(thread: &Thread, object: &Obj) -> bool {
    thread.object.get() == object.raw()
}

fn stop(thread: &Thread, this: Obj, throwable: Obj) -> Result<()> {
    if is_current(thread, &this) {
        return Err(Thrown(throwable));
    }
    if Thread::with_peer(&this, |peer| peer.post_exception(&throwable)).is_none() {
        STILLBORN.set(&this, true);
    }
    Ok(())
}

fn set_native_name(thread: &Thread, this: Obj, name: Obj) -> Result<()> {
    // Renaming the first thread would rename the process.
    if is_current(thread, &this) && thread.os_id as u32 != std::process::id() {
        let name = name.text() + "\0";
        thread.go_home();
        // SAFETY: the name is terminated, and the kernel cuts it to length.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
    Ok(())
}

/// The stack of each thread at one moment; null for one that is not alive.
fn stack_traces(thread: &Thread, threads: Obj) -> Result<Obj> {
    let mut loaded = rustc_hash::FxHashMap::default();
    let stacks: Vec<Option<Vec<StackFrame>>> = thread.stop_world(|_| {
        let mut stacks: Vec<_> = threads.objects().map(|object| Thread::with_peer(&object?, Thread::stack)).collect();
        for stack in stacks.iter_mut().flatten() {
            stack.truncate(serval_runtime::backtrace::MAX_DEPTH);
            // The threads run on, so their frames no longer keep these classes from unloading.
            loaded.extend(stack.iter().map(|frame| (frame.method.class.address(), frame.method.class.mirror())));
        }
        stacks
    });
    let trace = |stack: Option<Vec<_>>| stack.map(|stack| stack_trace::new_trace(thread, &stack)).transpose();
    thread.new_array_of(Class::boot("[Ljava/lang/StackTraceElement;"), stacks, trace)
}
