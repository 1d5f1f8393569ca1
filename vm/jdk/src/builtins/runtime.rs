//! The process and its clocks: `System`, `Runtime`, `Shutdown` and `VM`.

use serval_runtime::memory::{self, Collection};
use serval_runtime::native::{Leaf, Native, builtin};
use serval_runtime::{KnownField, Obj, Result, Thread, classes, vm};

use super::{constant, new_leaf, unsupported};
use crate::settings;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "arraycopy" => builtin(|thread: &Thread, source: Obj, from: i32, target: Obj, to: i32, count: i32| {
            thread.copy_array(&source, from, &target, to, count)
        }),
        "setIn0" => stream_setter("in"),
        "setOut0" => stream_setter("out"),
        "setErr0" => stream_setter("err"),
        "availableProcessors" => builtin(|_: &Thread| Ok(processors())),
        "freeMemory" => builtin(|_: &Thread| {
            let usage = vm().heap.usage();
            Ok(usage.committed.saturating_sub(usage.used) as i64)
        }),
        "totalMemory" => builtin(|_: &Thread| Ok(vm().heap.usage().committed as i64)),
        "maxMemory" => builtin(|_: &Thread| Ok(vm().heap.usage().max as i64)),
        "gc" => builtin(|thread: &Thread| {
            if vm().config.explicit_collections {
                memory::collect(thread, Collection::Full, "System.gc()");
            }
            Ok(())
        }),
        "beforeHalt" => builtin(|thread: &Thread| thread.refuse_exit().map_or(Ok(()), Err)),
        "initialize" => constant(()),
        "halt0" => {
            builtin(|thread: &Thread, status: i32| -> Result<()> { thread.outside(|| std::process::exit(status)) })
        }
        "getNanoTimeAdjustment" => builtin(|_: &Thread, offset_seconds: i64| {
            let now = clock(libc::CLOCK_REALTIME);
            let seconds = now.tv_sec.checked_sub(offset_seconds).filter(|seconds| seconds.unsigned_abs() < 1 << 32);
            Ok(seconds.map_or(-1, |seconds| seconds * NANOS_PER_SECOND + now.tv_nsec))
        }),
        "getRuntimeArguments" => builtin(|thread: &Thread| new_strings(thread, &settings().vm_arguments)),
        "vmProperties" => builtin(|thread: &Thread| {
            new_strings(thread, settings().properties.iter().flat_map(|(key, value)| [key, value]))
        }),
        "getVMTemporaryDirectory" => builtin(|thread: &Thread| thread.new_string("/tmp")),
        "initAgentProperties" => builtin(|_: &Thread, properties: Obj| Ok(properties)),
        // No vector registers: the Vector API falls back on its own loops.
        "getMaxLaneCount" => constant(-1),
        "VMSupportsCS8" => constant(true),
        _ => return None,
    })
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    Some(match name {
        "currentTimeMillis" => new_leaf!(|_| (nanoseconds(libc::CLOCK_REALTIME) / 1_000_000) as u64),
        "nanoTime" => new_leaf!(|_| nanoseconds(libc::CLOCK_MONOTONIC) as u64),
        _ => return None,
    })
}

/// `CDS`, which asks about HotSpot's class archive. There is none.
pub(super) fn find_archive(name: &str) -> Option<Native> {
    Some(match name {
        "isDumpingClassList0" | "isDumpingArchive0" | "isSharingEnabled0" => constant(false),
        // Unless it is zero, this stands in for the clock in the salt of the immutable collections.
        "getRandomSeedForDumping" => constant(i64::from(crate::snapshot::journal::is_kept())),
        "initializeFromArchive" => constant(()),
        _ => unsupported("class data sharing"),
    })
}

/// The processors that this process may use, within its affinity and its cgroup's quota.
pub(crate) fn processors() -> i32 {
    vm().config.processors.map_or_else(|| serval_heap::processors() as i32, |count| count.get().into())
}

pub(crate) fn new_strings(thread: &Thread, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Obj> {
    let texts: Vec<_> = texts.into_iter().collect();
    thread.new_array_of(classes::STRING.get(), texts, |text| thread.new_string(text.as_ref()))
}

/// Sets one of the fields of `System` that are final to Java code.
fn stream_setter(name: &'static str) -> Native {
    let field = KnownField::new("java/lang/System", name);
    builtin(move |_: &Thread, stream: Option<Obj>| {
        field.set_static(stream);
        Ok(())
    })
}

fn clock(id: libc::clockid_t) -> libc::timespec {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(id, &mut time) };
    time
}

pub(super) fn nanoseconds(id: libc::clockid_t) -> i64 {
    let time = clock(id);
    time.tv_sec * NANOS_PER_SECOND + time.tv_nsec
}
