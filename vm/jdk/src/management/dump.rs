//! The thread dump, laid out as the tools that read HotSpot's expect.

use std::fmt::{self, Write};
use std::time::Duration;

use rustc_hash::FxHashMap;
use serval_runtime::thread::Status;
use serval_runtime::{Obj, Thread, backtrace, fields};

use super::snapshot::{self, Detail, Snapshot};

/// The stack and locks of every thread, then any deadlocks. No Java code runs, and nothing is allocated in the heap.
pub fn thread_dump(thread: &Thread) -> String {
    text_of(|out| write_dump(out, &snapshots(thread)))
}

#[derive(Clone, Debug)]
pub struct ThreadFigures {
    pub id: i64,
    pub name: String,
    /// The name of a `Thread.State`.
    pub state: &'static str,
    pub is_daemon: bool,
    pub is_deadlocked: bool,
    /// The id of the tenant that it works for, or that started it.
    pub tenant: Option<u64>,
    pub cpu_time: Duration,
    /// Frames and locks, as the lines of a dump.
    pub stack: Vec<String>,
}

/// What [`thread_dump`] tells, thread by thread.
pub fn thread_figures(thread: &Thread) -> Vec<ThreadFigures> {
    let all = snapshots(thread);
    let deadlocked = snapshot::deadlocks(&all, true).concat();
    let times: FxHashMap<_, _> =
        Thread::map_attached(|peer| Some((peer.os_id, peer.cpu_nanos()?))).into_iter().collect();
    let describe = |(index, one): (usize, &Snapshot)| ThreadFigures {
        id: one.id(),
        name: plain_name(one),
        state: describe_status(one).1.split(' ').next().unwrap_or_default(),
        is_daemon: fields::THREAD_DAEMON.get(&one.object),
        is_deadlocked: deadlocked.contains(&index),
        tenant: one.tenant,
        cpu_time: Duration::from_nanos(times.get(&one.os_id).copied().unwrap_or(0)),
        stack: text_of(|out| write_stack(out, one)).lines().map(|line| line.trim_start().to_owned()).collect(),
    };
    all.iter().enumerate().map(describe).collect()
}

fn snapshots(thread: &Thread) -> Vec<Snapshot> {
    Snapshot::of_all(thread, &Detail { depth: &|_| backtrace::MAX_DEPTH, with_synchronizers: false })
}

fn text_of(write: impl FnOnce(&mut String) -> fmt::Result) -> String {
    let mut text = String::new();
    write(&mut text).expect("writing to a string succeeds");
    text
}

fn write_dump(out: &mut String, all: &[Snapshot]) -> fmt::Result {
    writeln!(out, "Full thread dump Serval ({}):\n", env!("CARGO_PKG_VERSION"))?;
    for one in all {
        let daemon = if fields::THREAD_DAEMON.get(&one.object) { " daemon" } else { "" };
        let (id, priority, (doing, state)) = (one.id(), fields::THREAD_PRIORITY.get(&one.object), describe_status(one));
        writeln!(out, "{} #{id}{daemon} prio={priority} tid={id:#018x} nid={:#x} {doing}", name(one), one.os_id)?;
        writeln!(out, "   java.lang.Thread.State: {state}")?;
        write_stack(out, one)?;
        writeln!(out)?;
    }
    let cycles = snapshot::deadlocks(all, true);
    for cycle in &cycles {
        writeln!(out, "Found one Java-level deadlock:\n=============================")?;
        for (index, holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let one = &all[*index];
            let wish = if one.is_parked() { "for ownable synchronizer" } else { "to lock monitor" };
            let lock = one.awaited.as_ref().map(describe_lock).unwrap_or_default();
            writeln!(out, "{}:\n  waiting {wish} {lock},\n  which is held by {}\n", name(one), name(&all[*holder]))?;
        }
        writeln!(out, "Java stack information for the threads listed above:\n{}", "=".repeat(51))?;
        for index in cycle {
            writeln!(out, "{}:", name(&all[*index]))?;
            write_stack(out, &all[*index])?;
        }
        writeln!(out)?;
    }
    match cycles.len() {
        0 => Ok(()),
        1 => writeln!(out, "Found 1 deadlock.\n"),
        count => writeln!(out, "Found {count} deadlocks.\n"),
    }
}

fn write_stack(out: &mut String, one: &Snapshot) -> fmt::Result {
    for (index, frame) in one.frames.iter().enumerate() {
        writeln!(out, "\tat {frame}")?;
        if let Some(lock) = one.awaited.as_ref().filter(|_| index == 0) {
            let doing = match one.has_status(Status::Blocked) {
                true => "waiting to lock",
                false if one.is_parked() => "parking to wait for ",
                false => "waiting on",
            };
            writeln!(out, "\t- {doing} {}", describe_lock(lock))?;
        }
        for (monitor, _) in one.monitors.iter().filter(|(_, entrant)| *entrant == Some(index)) {
            writeln!(out, "\t- locked {}", describe_lock(monitor))?;
        }
    }
    Ok(())
}

/// Quoted, with line ends escaped so that a name cannot pass for more of the dump.
fn name(one: &Snapshot) -> String {
    format!("{:?}", plain_name(one))
}

fn plain_name(one: &Snapshot) -> String {
    fields::THREAD_NAME.get(&one.object).map(|name| name.text()).unwrap_or_default()
}

fn describe_lock(lock: &Obj) -> String {
    format!("<{:#018x}> (a {})", lock.raw().address(), lock.class())
}

fn describe_status(one: &Snapshot) -> (&'static str, &'static str) {
    const WORDS: [(Status, &str, &str); 6] = [
        (Status::Sleeping, "waiting on condition", "TIMED_WAITING (sleeping)"),
        (Status::Waiting, "in Object.wait()", "WAITING (on object monitor)"),
        (Status::WaitingTimed, "in Object.wait()", "TIMED_WAITING (on object monitor)"),
        (Status::Parked, "waiting on condition", "WAITING (parking)"),
        (Status::ParkedTimed, "waiting on condition", "TIMED_WAITING (parking)"),
        (Status::Blocked, "waiting for monitor entry", "BLOCKED (on object monitor)"),
    ];
    let words = WORDS.iter().find(|(status, ..)| one.has_status(*status));
    words.map_or(("runnable", "RUNNABLE"), |(_, doing, state)| (doing, state))
}
