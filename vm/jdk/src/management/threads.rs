//! `ThreadMXBean`.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serval_runtime::memory::history::HISTORY;
use serval_runtime::native::{self, Native};
use serval_runtime::thread::{Status, TIMES_WAITS, WaitTimes, counts};
use serval_runtime::{Class, Kind, Obj, Result, Thread, Value, classes, vm};

use super::snapshot::{self, Detail, ID, Snapshot};
use super::{getter, setter};
use crate::builtins::stack_trace;

pub static MEASURES_TIME: AtomicBool = AtomicBool::new(true);
pub static MEASURES_ALLOCATION: AtomicBool = AtomicBool::new(true);

const SUSPENDED: i32 = 0x10_0000;
const IN_NATIVE: i32 = 0x40_0000;

pub fn builtin(name: &str) -> Option<Native> {
    Some(match name {
        "getThreads" => {
            native::builtin(|thread: &Thread| thread.new_array_of(classes::THREAD.get(), thread.all_threads(), Ok))
        }
        "getThreadInfo1" => native::builtin(|thread: &Thread, ids: Obj, depth: i32, result: Obj| {
            let infos = dump(thread, Some(ids), false, false, depth)?;
            thread.copy_array(&infos, 0, &result, 0, infos.length() as i32)
        }),
        "dumpThreads0" => native::builtin(dump),
        "findMonitorDeadlockedThreads0" => native::builtin(|thread: &Thread| deadlocked(thread, false)),
        "findDeadlockedThreads0" => native::builtin(|thread: &Thread| deadlocked(thread, true)),
        "getThreadTotalCpuTime0" => of_one(cpu_nanos),
        "getThreadTotalCpuTime1" => of_each(cpu_nanos),
        "getThreadUserCpuTime0" => of_one(user_nanos),
        "getThreadUserCpuTime1" => of_each(user_nanos),
        "getThreadAllocatedMemory0" => of_one(allocated_bytes),
        "getThreadAllocatedMemory1" => of_each(allocated_bytes),
        "getTotalThreadAllocatedMemory" => getter(total_allocated_bytes),
        "setThreadCpuTimeEnabled0" => setter(|on| MEASURES_TIME.store(on, Relaxed)),
        "setThreadAllocatedMemoryEnabled0" => setter(|on| MEASURES_ALLOCATION.store(on, Relaxed)),
        "resetPeakThreadCount0" => getter(|| _ = counts(true)),
        "setThreadContentionMonitoringEnabled0" => setter(|on| TIMES_WAITS.store(on, Relaxed)),
        // The JDK asks only for all threads at once.
        "resetContentionTimes0" => native::builtin(|thread: &Thread| {
            for object in thread.all_threads() {
                Thread::with_peer(&object, |peer| *peer.wait_times.lock() = WaitTimes::default());
            }
            Ok(())
        }),
        _ => return None,
    })
}

/// A `ThreadInfo` for each thread, or for each of `ids`, with null for one that is not alive.
fn dump(thread: &Thread, ids: Option<Obj>, with_monitors: bool, with_synchronizers: bool, depth: i32) -> Result<Obj> {
    let ids = ids.map(|ids| ids.to_vec::<i64>());
    let depth = usize::try_from(depth).unwrap_or(usize::MAX);
    let depth_of = |id| if ids.as_ref().is_none_or(|ids| ids.contains(&id)) { depth } else { 0 };
    let all = Snapshot::of_all(thread, &Detail { depth: &depth_of, with_synchronizers });
    let wanted: Vec<_> = match &ids {
        Some(ids) => ids.iter().map(|id| all.iter().find(|one| one.id() == *id)).collect(),
        None => all.iter().map(Some).collect(),
    };
    let class = Class::boot("java/lang/management/ThreadInfo");
    thread
        .new_array_of(class, wanted, |one| one.map(|one| new_info(thread, class, one, &all, with_monitors)).transpose())
}

fn new_info(
    thread: &Thread,
    class: &'static Class,
    one: &Snapshot,
    all: &[Snapshot],
    with_monitors: bool,
) -> Result<Obj> {
    const CONSTRUCTOR: &str = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ\
                               [Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    let millis = |time: Duration| Value::Long(if TIMES_WAITS.load(Relaxed) { time.as_millis() as i64 } else { -1 });
    let is_listed = |frame: &Option<usize>| with_monitors && frame.is_none_or(|index| index < one.frames.len());
    let (monitors, depths): (Vec<_>, Vec<_>) = (one.monitors.iter().filter(|(_, frame)| is_listed(frame)))
        .map(|(monitor, frame)| (monitor.clone(), frame.map_or(-1, |index| index as i32)))
        .unzip();
    let is_in_native = one.has_status(Status::Runnable)
        && one.frames.first().is_some_and(|frame| frame.method.is_native())
        && Thread::with_peer(&one.object, |peer| !peer.is_inside()) == Some(true);
    let arguments = [
        (&one.object).into(),
        Value::Int(
            one.status | if is_in_native { IN_NATIVE } else { 0 } | if one.is_suspended { SUSPENDED } else { 0 },
        ),
        one.awaited.as_ref().into(),
        one.owner.map(|owner| &all[owner].object).into(),
        Value::Long(one.blocked_count as i64),
        millis(one.wait_times.blocked),
        Value::Long(one.waited_count as i64),
        millis(one.wait_times.waited),
        stack_trace::new_trace(thread, &one.frames)?.into(),
        thread.new_array_of(classes::OBJECT.get(), monitors, Ok)?.into(),
        thread.new_array_from(Kind::Int, &depths)?.into(),
        thread.new_array_of(classes::OBJECT.get(), one.synchronizers.iter().cloned(), Ok)?.into(),
    ];
    thread.construct(class, CONSTRUCTOR, &arguments)
}

fn deadlocked(thread: &Thread, with_synchronizers: bool) -> Result<Option<Obj>> {
    let all = Snapshot::of_all(thread, &Detail { depth: &|_| 0, with_synchronizers: false });
    let indexes = Some(snapshot::deadlocks(&all, with_synchronizers).concat()).filter(|indexes| !indexes.is_empty());
    let object = |index: usize| Ok(all[index].object.clone());
    indexes.map(|indexes| thread.new_array_of(classes::THREAD.get(), indexes, object)).transpose()
}

type Figure = fn(&Thread) -> Option<i64>;

/// The id zero stands for the current thread.
fn of_one(figure: Figure) -> Native {
    native::builtin(move |thread: &Thread, id: i64| {
        Ok(if id == 0 { figure(thread).unwrap_or(-1) } else { figures(thread, &[id], figure)[0] })
    })
}

fn of_each(figure: Figure) -> Native {
    native::builtin(move |thread: &Thread, ids: Obj, result: Obj| {
        let figures = figures(thread, &ids.to_vec(), figure);
        figures.into_iter().enumerate().for_each(|(index, figure)| result.set_element(index, figure));
        Ok(())
    })
}

/// -1 for a thread that is not alive.
fn figures(thread: &Thread, ids: &[i64], figure: Figure) -> Vec<i64> {
    let threads = thread.all_threads();
    let find = |id: &i64| Thread::with_peer(threads.iter().find(|object| ID.get(object) == *id)?, figure)?;
    ids.iter().map(|id| find(id).unwrap_or(-1)).collect()
}

fn cpu_nanos(peer: &Thread) -> Option<i64> {
    peer.cpu_nanos().map(|nanos| nanos as i64)
}

fn user_nanos(peer: &Thread) -> Option<i64> {
    peer.user_nanos().map(|nanos| nanos as i64)
}

/// Exact for the current thread; for another, it includes the unused part of its buffer.
fn allocated_bytes(peer: &Thread) -> Option<i64> {
    // SAFETY: a thread may read its own buffer.
    let buffer = (peer.id == Thread::current().id).then(|| unsafe { &*peer.tlab.get() });
    Some(peer.allocated_bytes.load(Relaxed) as i64 - buffer.map_or(0, |buffer| (buffer.end - buffer.top) as i64))
}

fn total_allocated_bytes() -> i64 {
    static HIGHEST: AtomicU64 = AtomicU64::new(0);
    let total = vm().heap.usage().used as u64 + HISTORY.lock().reclaimed_bytes;
    HIGHEST.fetch_max(total, Relaxed).max(total) as i64
}
