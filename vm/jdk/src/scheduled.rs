//! The JDK's C functions, as a thread with an active [`Scheduler`](serval_runtime::thread::Scheduler) calls them.
//!
//! Such a thread may be on another's kernel thread, which it must not block and where the JDK's signals miss it. So it goes home
//! before most of them. Reading and writing a socket is what handlers mostly wait for, and that it does without blocking.

use std::ffi::CStr;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use serval_runtime::native::{self, Native};
use serval_runtime::{KnownField, Method, Obj, Result, Thread, Thrown};

static DESCRIPTOR: KnownField<i32> = KnownField::new("java/io/FileDescriptor", "fd");

/// From `sun.nio.ch.IOStatus`. After the second, the JDK calls `Net.poll` and tries again, even for a socket that blocks.
const END_OF_FILE: i32 = -1;
const UNAVAILABLE: i32 = -2;

/// What a substitute returns, before it has done anything, to have the C function called.
const DECLINED: i32 = i32::MIN;

/// Whether the method's C function is brief, and the same on any kernel thread.
pub(crate) fn runs_anywhere(method: &Method) -> bool {
    match identify(method) {
        Some(("sun/nio/ch/NativeThread", "current" | "signal") | ("sun/nio/ch/Net", "available")) => true,
        Some(("sun/nio/ch/EventFD", "set0") | ("sun/nio/ch/IOUtil", "configureBlocking" | "fdVal")) => true,
        // Logging. A write that does block counts against its kind of request, as a long computation would.
        Some(("java/io/FileOutputStream", "writeBytes")) => true,
        Some((class, _)) if class.starts_with("java/lang/Process") => false,
        Some((class, _)) => class.starts_with("java/lang/") || class.starts_with("java/util/zip/"),
        None => false,
    }
}

/// Gives `original` what it needs for such threads, if anything.
pub(crate) fn adapt(method: &Method, original: Native) -> Native {
    match identify(method) {
        Some(("sun/nio/ch/SocketDispatcher", "read0")) => unless_declined(native::builtin(read), original),
        Some(("sun/nio/ch/FileDispatcherImpl", "write0")) => unless_declined(native::builtin(write), original),
        Some(("sun/nio/ch/Net", "poll")) => unless_declined(native::builtin(poll), original),
        Some(("sun/nio/ch/NativeThread", "signal")) => {
            let wake = native::builtin(signal);
            Arc::new(move |thread, slots| wake(thread, slots).and_then(|_| original(thread, slots)))
        }
        _ => original,
    }
}

fn unless_declined(substitute: Native, original: Native) -> Native {
    Arc::new(move |thread, slots| match thread.is_scheduled().then(|| substitute(thread, slots)).transpose()? {
        Some(result) if result as i32 != DECLINED => Ok(result),
        _ => original(thread, slots),
    })
}

fn identify(method: &Method) -> Option<(&str, &str)> {
    let names = (str::from_utf8(&method.class.name).ok()?, str::from_utf8(&method.name).ok()?);
    method.class.loader.is_bootstrap().then_some(names)
}

fn read(thread: &Thread, descriptor: Obj, address: i64, length: i32) -> Result<i32> {
    let socket = DESCRIPTOR.get(&descriptor);
    // SAFETY: the JDK passes a buffer of that length outside the heap.
    match system_call(thread, || unsafe { libc::recv(socket, address as _, length as usize, libc::MSG_DONTWAIT) }) {
        Ok(0) => Ok(END_OF_FILE),
        Ok(count) => Ok(count),
        Err(libc::EAGAIN) => Ok(UNAVAILABLE),
        Err(libc::ECONNRESET) => Err(thread.throw("sun/net/ConnectionResetException", "Connection reset")),
        Err(code) => Err(failure(thread, code)),
    }
}

fn write(thread: &Thread, descriptor: Obj, address: i64, length: i32) -> Result<i32> {
    let socket = DESCRIPTOR.get(&descriptor);
    let send = |from: i32, flags| {
        let (start, length) = (address + i64::from(from), (length - from) as usize);
        // SAFETY: the JDK passes a buffer of that length outside the heap.
        system_call(thread, || unsafe { libc::send(socket, start as _, length, flags | libc::MSG_NOSIGNAL) })
    };
    match send(0, libc::MSG_DONTWAIT) {
        Ok(count) if count == length => Ok(count),
        // A channel that blocks promises to write everything in one call.
        Ok(count) => {
            thread.go_home();
            Ok(count + send(count, 0).unwrap_or(0))
        }
        Err(libc::EAGAIN | libc::ENOTSOCK) => Ok(DECLINED),
        Err(code) => Err(failure(thread, code)),
    }
}

/// Callers that wait take no notice of the result, since a signal too ends the wait without any event.
fn poll(thread: &Thread, descriptor: Obj, events: i32, millis: i64) -> Result<i32> {
    let socket = DESCRIPTOR.get(&descriptor);
    if events != i32::from(libc::POLLIN) || millis == 0 || socket < 0 {
        return Ok(DECLINED);
    }
    // SAFETY: the JDK puts off closing a socket until its reader has left.
    thread
        .await_input(unsafe { BorrowedFd::borrow_raw(socket) }, u64::try_from(millis).ok().map(Duration::from_millis));
    Ok(0)
}

/// The JDK signals the reader of a socket that it closes.
fn signal(_: &Thread, os_thread: i64) -> Result<()> {
    Thread::map_attached(|peer| (peer.os_thread == os_thread as libc::pthread_t).then(|| peer.signal()));
    Ok(())
}

fn system_call(thread: &Thread, call: impl FnOnce() -> isize + Send) -> std::result::Result<i32, i32> {
    thread.outside(|| match call() {
        -1 => Err(io::Error::last_os_error().raw_os_error().unwrap_or_default()),
        count => Ok(count as i32),
    })
}

fn failure(thread: &Thread, code: i32) -> Thrown {
    // SAFETY: the text is terminated, and is copied before this thread asks for another.
    thread.throw("java/io/IOException", unsafe { CStr::from_ptr(libc::strerror(code)) }.to_string_lossy())
}
