//! The invocation interface: the `JavaVM`, through which threads of native code attach.

use std::cell::Cell;

use serval_runtime::thread::Attachment;
use serval_runtime::{Name, Thread};

use crate::env::{Env, Handle, Text};
use crate::table::{Function, function};
use crate::{FAILED, OK, hooks};

const DETACHED: i32 = -2;
const BAD_VERSION: i32 = -3;
const EXISTS: i32 = -5;
const VERSION_1_1: i32 = 0x0001_0001;
const VERSION_10: i32 = 0x000a_0000;

type JavaVm = &'static [Function; 8];

pub static JAVA_VM: JavaVm = &[
    Function::RESERVED,
    Function::RESERVED,
    Function::RESERVED,
    function!(destroy),
    function!(attach::<false>),
    function!(detach),
    function!(get_env),
    function!(attach::<true>),
];

pub fn is_supported_version(version: i32) -> bool {
    matches!(version, VERSION_1_1 | 0x0001_0002 | 0x0001_0004 | 0x0001_0006 | 0x0001_0008 | 0x0009_0000 | VERSION_10)
}

pub extern "C" fn version() -> i32 {
    VERSION_10
}

pub unsafe extern "C" fn java_vm(_env: *const Env, result: *mut &JavaVm) -> i32 {
    // SAFETY: native code gives a place for it.
    unsafe { result.write(&JAVA_VM) };
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetCreatedJavaVMs(list: *mut &JavaVm, room: i32, count: Option<&mut i32>) -> i32 {
    if let Some(count) = count {
        *count = 1;
    }
    // SAFETY: native code gives a list with this much room.
    if room > 0 { unsafe { java_vm(std::ptr::null(), list) } } else { OK }
}

/// A process has one VM, which exists before any native library is loaded.
#[unsafe(no_mangle)]
extern "C" fn JNI_CreateJavaVM() -> i32 {
    EXISTS
}

/// The VM belongs to the program that started it, not to a library.
extern "C" fn destroy() -> i32 {
    FAILED
}

/// Of the `JavaVMInitArgs`, only the leading version matters.
#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(version: &i32) -> i32 {
    if is_supported_version(*version) && *version != VERSION_1_1 { OK } else { FAILED }
}

/// A `JavaVMAttachArgs`.
#[repr(C)]
struct AttachArguments {
    version: i32,
    name: Text,
    group: Handle,
}

thread_local! {
    /// A plain pointer has no destructor, so it is still there when a library detaches from a thread-exit destructor.
    static ATTACHMENT: Cell<*mut Attachment> = const { Cell::new(std::ptr::null_mut()) };
}

unsafe extern "C" fn attach<const DAEMON: bool>(
    vm: &JavaVm,
    result: *mut *const Env,
    arguments: Option<&AttachArguments>,
) -> i32 {
    if Thread::try_current().is_none() {
        let Ok(thread) = Thread::attach() else { return FAILED };
        let arguments = arguments.filter(|arguments| is_supported_version(arguments.version));
        let name = arguments.and_then(|arguments| arguments.name.bytes()).map(|name| Name::from(name).to_string());
        let group = arguments.and_then(|arguments| Env::current().get(arguments.group));
        if (hooks().make_thread)(&thread, name.as_deref(), group, DAEMON).is_err() {
            return FAILED;
        }
        // SAFETY: native code comes next.
        unsafe { thread.leave() };
        ATTACHMENT.set(Box::into_raw(Box::new(thread)));
    }
    // SAFETY: native code gives a place for it.
    unsafe { get_env(vm, result, VERSION_10) }
}

extern "C" fn detach() -> i32 {
    let Some(thread) = Thread::try_current() else { return OK };
    if ATTACHMENT.get().is_null() || thread.has_frames() {
        return FAILED;
    }
    thread.enter();
    if let Some(thrown) = Env::current().pending.take() {
        thread.dispatch_uncaught(thrown);
    }
    // SAFETY: it came from a box in `attach`.
    drop(unsafe { Box::from_raw(ATTACHMENT.replace(std::ptr::null_mut())) });
    OK
}

unsafe extern "C" fn get_env(_vm: &JavaVm, result: *mut *const Env, version: i32) -> i32 {
    let (env, status) = match Thread::try_current() {
        None => (std::ptr::null(), DETACHED),
        Some(_) if !is_supported_version(version) => (std::ptr::null(), BAD_VERSION),
        Some(_) => (std::ptr::from_ref(Env::current()), OK),
    };
    // SAFETY: native code gives a place for it.
    unsafe { result.write(env) };
    status
}
