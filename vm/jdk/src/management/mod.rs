//! The native methods behind `java.lang.management` and `com.sun.management`, and the thread dump.
//!
//! Only the operating system's bean runs the JDK's own native code.

mod dump;
mod memory;
mod notifications;
mod options;
mod snapshot;
mod threads;

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

pub use dump::{ThreadFigures, thread_dump, thread_figures};
use serval_runtime::memory::{Collection, collect};
use serval_runtime::native::{self, Native};
use serval_runtime::thread::{TIMES_WAITS, counts};
use serval_runtime::{Class, Obj, Result, Thread, Value, inspect, vm};

use crate::builtins::runtime::{self, new_strings};
use crate::builtins::unsupported;

const VM_MANAGEMENT: &str = "sun/management/VMManagementImpl";

pub fn builtin(class: &str, name: &str, _descriptor: &str) -> Option<Native> {
    let simple_name = class.strip_prefix("sun/management/").or(class.strip_prefix("com/sun/management/internal/"))?;
    Some(match (simple_name, name) {
        ("VMManagementImpl", _) => vm_builtin(name)?,
        ("ThreadImpl", _) => threads::builtin(name)?,
        ("Flag", _) => options::builtin(name)?,
        ("ClassLoadingImpl", "setVerboseClass") => setter(|on| vm().verbose_class.store(on, Relaxed)),
        ("MemoryImpl", "setVerboseGC") => native::builtin(|_: &Thread, _: Obj, on: bool| {
            vm().verbose_gc.store(on, Relaxed);
            Ok(())
        }),
        ("HotSpotDiagnostic", "dumpHeap0") => native::builtin(dump_heap),
        ("HotspotThread" | "DiagnosticCommandImpl", _) => unsupported("HotSpot's internal management beans"),
        ("OperatingSystemImpl", _) => return None,
        _ => memory::builtin(simple_name, name).or_else(|| notifications::builtin(name))?,
    })
}

fn vm_builtin(name: &str) -> Option<Native> {
    Some(match name {
        "getVersion0" => native::builtin(|thread: &Thread| thread.new_string("3.0")),
        "initOptionalSupportFields" => getter(declare_support),
        "isThreadContentionMonitoringEnabled" => getter(|| TIMES_WAITS.load(Relaxed)),
        "isThreadCpuTimeEnabled" => getter(|| threads::MEASURES_TIME.load(Relaxed)),
        "isThreadAllocatedMemoryEnabled" => getter(|| threads::MEASURES_ALLOCATION.load(Relaxed)),
        "getTotalClassCount" => getter(|| vm().classes.loaded.load(Relaxed) as i64),
        "getUnloadedClassCount" => getter(|| vm().classes.unloaded.load(Relaxed) as i64),
        "getVerboseClass" => getter(|| vm().verbose_class.load(Relaxed)),
        "getVerboseGC" => getter(|| vm().verbose_gc.load(Relaxed)),
        "getProcessId" => getter(|| std::process::id() as i32),
        "getVmArguments0" => native::builtin(|thread: &Thread| new_strings(thread, &crate::settings().vm_arguments)),
        "getStartupTime" => getter(|| *START_MILLIS),
        "getUptime0" => getter(|| vm().started.elapsed().as_millis() as i64),
        "getAvailableProcessors" => getter(runtime::processors),
        "getTotalCompileTime" => getter(|| (vm().compile_nanos.load(Relaxed) / 1_000_000) as i64),
        "getTotalThreadCount" => getter(|| counts(false).started as i64),
        "getLiveThreadCount" => getter(|| counts(false).live as i32),
        "getPeakThreadCount" => getter(|| counts(false).peak as i32),
        "getDaemonThreadCount" => getter(|| counts(false).daemons as i32),
        _ => unsupported("HotSpot's internal counters"),
    })
}

fn dump_heap(thread: &Thread, _bean: Obj, path: Obj, collects_first: bool) -> Result<()> {
    if collects_first {
        collect(thread, Collection::Full, "Heap Dump");
    }
    let path = path.text();
    inspect::dump::save(thread, path.as_ref())
        .map_err(|error| thread.throw("java/io/IOException", format!("{path}: {error}")))
}

/// When the VM started, from the epoch.
static START_MILLIS: LazyLock<i64> = LazyLock::new(|| {
    let started = SystemTime::now() - vm().started.elapsed();
    started.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
});

fn declare_support() {
    const SUPPORTED: [&str; 8] = [
        "threadContentionMonitoringSupport",
        "compTimeMonitoringSupport",
        "currentThreadCpuTimeSupport",
        "otherThreadCpuTimeSupport",
        "objectMonitorUsageSupport",
        "synchronizerUsageSupport",
        "threadAllocatedMemorySupport",
        "gcNotificationSupport",
    ];
    let class = Class::boot(VM_MANAGEMENT);
    let fields = SUPPORTED.iter().filter_map(|name| class.find_field(name.as_bytes(), b"Z"));
    fields.for_each(|field| field.set(&class.mirror(), true));
}

/// A method that ignores its arguments.
fn getter<T: Into<Value> + 'static>(get: fn() -> T) -> Native {
    native::builtin(move |_: &Thread| Ok(get()))
}

/// A static method that takes a switch's position.
fn setter(set: fn(bool)) -> Native {
    native::builtin(move |_: &Thread, on: bool| {
        set(on);
        Ok(())
    })
}

/// `libmanagement_ext` refuses to load without this table. It uses only the third entry, since every method
/// that would use another is a builtin.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(_version: i32) -> &'static [Option<extern "C" fn() -> i32>; 3] {
    extern "C" fn version() -> i32 {
        0x2003_0000
    }
    &[None, None, Some(version)]
}
