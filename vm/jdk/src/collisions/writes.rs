//! Tells who asks which files a tenant is about to create, write, rename or delete through the class library.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use serval_runtime::native::{Argument, Native};
use serval_runtime::tenant::Tenant;
use serval_runtime::{Method, Obj, Slot};

use crate::retire::read;

/// Is given a path as the tenant wrote it, which may be relative. It is called outside the VM.
pub type WriteObserver = Arc<dyn Fn(&Path) + Send + Sync>;

/// Finds the files that a call changes among its arguments.
type Targets = fn(&[Slot]) -> Option<Vec<PathBuf>>;

/// `RandomAccessFile.O_RDWR`.
const READ_WRITE: i32 = 2;

static OBSERVERS: RwLock<Vec<(Weak<Tenant>, WriteObserver)>> = RwLock::new(Vec::new());

pub fn observe_writes_of(tenant: &Arc<Tenant>, observer: WriteObserver) {
    let mut observers = OBSERVERS.write();
    observers.retain(|(tenant, _)| tenant.strong_count() > 0);
    observers.push((Arc::downgrade(tenant), observer));
}

/// Wraps a native method of the bootstrap loader, if it changes files.
pub(super) fn observe(method: &Method, native: Native) -> Native {
    let Some(targets) = targets_of(method) else { return native };
    Arc::new(move |thread, slots| {
        if let Some(paths) = targets(slots)
            && let Some(observer) = thread.acting_tenant().and_then(|tenant| observer_of(&tenant))
        {
            thread.outside(|| paths.iter().for_each(|path| observer(path)));
        }
        native(thread, slots)
    })
}

fn observer_of(tenant: &Tenant) -> Option<WriteObserver> {
    let observers = OBSERVERS.read();
    observers.iter().find(|(other, _)| std::ptr::eq(other.as_ptr(), tenant)).map(|(_, observer)| observer.clone())
}

fn targets_of(method: &Method) -> Option<Targets> {
    const FILE_SYSTEM: &[u8] = b"java/io/UnixFileSystem";
    const DISPATCHER: &[u8] = b"sun/nio/fs/UnixNativeDispatcher";
    // Updates of the JDK add this digit to a native method when they give it a wrapper.
    let name = method.name.strip_suffix(b"0").unwrap_or(&method.name[..]);
    Some(match (&method.class.name[..], name) {
        (b"java/io/FileOutputStream", b"open") | (FILE_SYSTEM, b"createFileExclusively") => {
            |slots| Some(vec![string(&mut &slots[1..])?])
        }
        (b"java/io/RandomAccessFile", b"open") => |slots| {
            let is_for_writing = slots.last()?.int() & READ_WRITE != 0;
            is_for_writing.then(|| Some(vec![string(&mut &slots[1..])?]))?
        },
        (FILE_SYSTEM, b"delete" | b"createDirectory") => |slots| Some(vec![file(&mut &slots[1..])?]),
        (FILE_SYSTEM, b"rename") => |slots| {
            let mut files = &slots[1..];
            Some(vec![file(&mut files)?, file(&mut files)?])
        },
        (DISPATCHER, b"open") => |mut slots| {
            let address = i64::pop(&mut slots)?;
            let is_for_writing = i32::pop(&mut slots)? & libc::O_ACCMODE != libc::O_RDONLY;
            is_for_writing.then(|| vec![buffer(address)])
        },
        (DISPATCHER, b"unlink" | b"mkdir" | b"rmdir") => |mut slots| Some(vec![buffer(i64::pop(&mut slots)?)]),
        (DISPATCHER, b"rename") => |mut slots| Some(vec![buffer(i64::pop(&mut slots)?), buffer(i64::pop(&mut slots)?)]),
        (DISPATCHER, b"link" | b"symlink") => |mut slots| {
            let _existing = i64::pop(&mut slots)?;
            Some(vec![buffer(i64::pop(&mut slots)?)])
        },
        _ => return None,
    })
}

fn string(arguments: &mut &[Slot]) -> Option<PathBuf> {
    Some(Obj::pop(arguments)?.text().into())
}

fn file(arguments: &mut &[Slot]) -> Option<PathBuf> {
    Some(read(&Obj::pop(arguments)?, "path")?.text().into())
}

fn buffer(address: i64) -> PathBuf {
    // SAFETY: the class library passes the address of a terminated string, which the system call is about to read.
    let path = unsafe { CStr::from_ptr(address as *const libc::c_char) };
    OsStr::from_bytes(path.to_bytes()).into()
}
