//! The functions that the JDK's native libraries import from `libjvm.so`, which is the name that this program has for them.
//!
//! These are the few that C code calls on its own account.

mod unreached;

use std::ffi::{c_char, c_int, c_void};
use std::time::Instant;

use parking_lot::lock_api::RawMutex as _;
use parking_lot::{Mutex, RawMutex};
use serval_runtime::vm;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut c_void) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: *mut c_void) -> c_int;
}

/// Unlike `vsnprintf`, this gives -1 when the text is cut short.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: isize,
    format: *const c_char,
    list: *mut c_void,
) -> c_int {
    // SAFETY: the caller has made the promises that `vsnprintf` needs.
    let length = if size > 0 { unsafe { vsnprintf(buffer, size as usize, format, list) } } else { -1 };
    if length as isize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: *const c_char, list: *mut c_void) -> c_int {
    // SAFETY: the caller has made the promises that `vfprintf` needs.
    unsafe { vfprintf(file, format, list) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller has made the promises that `dlsym` needs.
    unsafe { libc::dlsym(library, name) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

/// `libnet` only subtracts one reading from another.
#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    vm().started.elapsed().as_nanos() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsUseContainerSupport() -> bool {
    true
}

/// The milliseconds since a full collection was first noticed here. RMI asks, to collect at least once an hour.
#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> i64 {
    static LATEST: Mutex<Option<(u64, Instant)>> = Mutex::new(None);
    let count = vm().heap.usage().full.count;
    let mut latest = LATEST.lock();
    latest.take_if(|(seen, _)| *seen != count);
    latest.get_or_insert_with(|| (count, Instant::now())).1.elapsed().as_millis() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Option<Box<RawMutex>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMutex) -> c_int {
    monitor.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMutex) {
    // SAFETY: the caller has entered it.
    unsafe { monitor.unlock() }
}
