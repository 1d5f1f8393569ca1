//! Which tenant holds each port, file lock and native library.

use std::collections::BTreeMap;
use std::fmt;
use std::os::fd::RawFd;
use std::sync::Arc;

use parking_lot::Mutex;
use serval_runtime::native::{Argument, Native};
use serval_runtime::{KnownField, Obj, Slot, Thread};

static DESCRIPTOR: KnownField<i32> = KnownField::new("java/io/FileDescriptor", "fd");

/// What `FileDispatcherImpl.lock0` returns when it has taken the lock.
const LOCKED: i32 = 0;

/// No table of this size is worth pruning.
const FEW: usize = 32;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resource {
    Port(i32),
    SocketFile(String),
    FileLock(Inode),
    Library(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Inode {
    pub device: u64,
    pub number: u64,
}

struct Claim {
    tenant: String,
    /// The claim ends when this descriptor no longer leads to this inode. So closing needs no watching.
    open_as: Option<(RawFd, Inode)>,
}

struct Claims {
    by_resource: BTreeMap<Resource, Vec<Claim>>,
    size_after_pruning: usize,
}

static CLAIMS: Mutex<Claims> = Mutex::new(Claims { by_resource: BTreeMap::new(), size_after_pruning: 0 });

/// Notes a collision with each tenant that has claimed the resource.
pub(super) fn note_refusal(thread: &Thread, resource: &Resource) {
    let holders: Vec<String> = {
        let claims = CLAIMS.lock();
        claims.by_resource.get(resource).into_iter().flatten().map(|claim| claim.tenant.clone()).collect()
    };
    for holder in holders {
        super::note(thread, resource.to_string(), Some(holder));
    }
}

/// `address` finds what is asked for among the arguments that follow the socket.
pub(super) fn observe_bind(bind: Native, address: fn(&[Slot]) -> Option<Resource>) -> Native {
    Arc::new(move |thread, slots| {
        let Some(resource) = address(&slots[1..]) else { return bind(thread, slots) };
        // Another process may have taken what a tenant has closed.
        if let Some(claims) = CLAIMS.lock().by_resource.get_mut(&resource) {
            claims.retain(Claim::is_held);
        }
        let outcome = bind(thread, slots);
        match &outcome {
            Ok(_) => claim(thread, resource, open_file(slots)),
            Err(thrown) if thrown.is("java/net/BindException") => note_refusal(thread, &resource),
            Err(_) => {}
        }
        outcome
    })
}

pub(super) fn port(arguments: &[Slot]) -> Option<Resource> {
    let port = arguments.last()?.int();
    (port != 0).then_some(Resource::Port(port))
}

pub(super) fn socket_file(mut arguments: &[Slot]) -> Option<Resource> {
    let path: Vec<i8> = Obj::pop(&mut arguments)?.to_vec();
    let path: Vec<u8> = path.into_iter().map(|byte| byte as u8).collect();
    Some(Resource::SocketFile(String::from_utf8_lossy(&path).into_owned()))
}

pub(super) fn observe_lock(lock: Native) -> Native {
    Arc::new(move |thread, slots| {
        let status = lock(thread, slots)?;
        if status as i32 == LOCKED
            && let Some((descriptor, inode)) = open_file(slots)
        {
            claim(thread, Resource::FileLock(inode), Some((descriptor, inode)));
        }
        Ok(status)
    })
}

pub(super) fn observe_load(load: Native) -> Native {
    Arc::new(move |thread, slots| {
        let is_loaded = load(thread, slots)?;
        if is_loaded as i32 != 0
            && let Some(library) = library(&slots[1..])
        {
            claim(thread, library, None);
        }
        Ok(is_loaded)
    })
}

pub(super) fn observe_unload(unload: Native) -> Native {
    Arc::new(move |thread, slots| {
        if let Some(library) = library(slots) {
            CLAIMS.lock().by_resource.remove(&library);
        }
        unload(thread, slots)
    })
}

fn library(mut arguments: &[Slot]) -> Option<Resource> {
    Some(Resource::Library(Obj::pop(&mut arguments)?.text()))
}

/// The first argument, which is a `FileDescriptor`.
fn open_file(mut arguments: &[Slot]) -> Option<(RawFd, Inode)> {
    let descriptor = DESCRIPTOR.get(&Obj::pop(&mut arguments)?);
    Some((descriptor, Inode::behind(descriptor)?))
}

fn claim(thread: &Thread, resource: Resource, open_as: Option<(RawFd, Inode)>) {
    let Some(tenant) = thread.acting_tenant() else { return };
    let claim = Claim { tenant: tenant.name.clone(), open_as };
    let mut claims = CLAIMS.lock();
    let rivals = claims.by_resource.entry(resource).or_default();
    rivals.retain(|rival| rival.open_as != claim.open_as && rival.is_held());
    rivals.push(claim);
    if claims.by_resource.len() > FEW + 2 * claims.size_after_pruning {
        claims.by_resource.retain(|_, rivals| rivals.iter().any(Claim::is_held));
        claims.size_after_pruning = claims.by_resource.len();
    }
}

impl Claim {
    fn is_held(&self) -> bool {
        self.open_as.is_none_or(|(descriptor, inode)| Inode::behind(descriptor) == Some(inode))
    }
}

impl Inode {
    fn behind(descriptor: RawFd) -> Option<Inode> {
        // SAFETY: a `stat` of zeros is valid, and the call only fills it in. A closed descriptor gives an error.
        unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            (libc::fstat(descriptor, &mut status) == 0)
                .then_some(Inode { device: status.st_dev, number: status.st_ino })
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Resource::Port(port) => write!(out, "port {port}"),
            Resource::SocketFile(path) => write!(out, "the socket {path:?}"),
            Resource::FileLock(inode) => write!(out, "a lock on the file with inode {}", inode.number),
            Resource::Library(path) => write!(out, "the native library {path:?}"),
        }
    }
}
