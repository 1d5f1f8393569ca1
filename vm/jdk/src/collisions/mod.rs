//! Notices when a tenant is refused something that the process has only once, because another tenant holds it.
//!
//! What the tenant does with the error does not matter: the refusal is noted where the JDK makes it (`refusals`). Who
//! holds a port, a file lock or a native library is noted when it is taken (`claims`).
//!
//! Some clashes bring no refusal, so the host has to foresee them: from a tenant's native code (`native_locks`), and from
//! the files that it changes (`writes`).

mod claims;
mod native_locks;
mod refusals;
mod writes;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serval_runtime::native::Native;
use serval_runtime::tenant::Tenant;
use serval_runtime::{Method, Thread};

pub use native_locks::locking_library_of;
pub use writes::{WriteObserver, observe_writes_of};

#[derive(Clone, Debug)]
pub struct Collision {
    /// What was wanted, such as "port 9092".
    pub resource: String,
    /// The name of the tenant that holds it, if that can be told.
    pub holder: Option<String>,
    /// From the first refusal to the latest. It grows while the tenant keeps trying.
    pub lasted: Duration,
}

struct Noted {
    tenant: Weak<Tenant>,
    began: Instant,
    collision: Collision,
}

/// For each tenant and holder. A tenant that scans a range of ports may collide any number of times.
const MOST_NOTED: usize = 32;

static NOTED: Mutex<Vec<Noted>> = Mutex::new(Vec::new());

/// The tenant's collisions, the earliest first. This may be called outside the VM.
pub fn collisions_of(tenant: &Tenant) -> Vec<Collision> {
    let noted = NOTED.lock();
    let own = noted.iter().filter(|entry| std::ptr::eq(entry.tenant.as_ptr(), tenant));
    own.map(|entry| entry.collision.clone()).collect()
}

/// Wraps a native method that is about to be bound, if its calls tell of a claim, a refusal or a write.
pub(crate) fn observe(method: &'static Method, native: Native) -> Native {
    if !method.class.loader.is_bootstrap() {
        return native;
    }
    match (&method.class.name[..], &method.name[..]) {
        (b"java/lang/Throwable", b"fillInStackTrace") => refusals::observe_throwables(native),
        (b"sun/nio/ch/Net", b"bind0") => claims::observe_bind(native, claims::port),
        (b"sun/nio/ch/UnixDomainSockets", b"bind0") => claims::observe_bind(native, claims::socket_file),
        (b"sun/nio/ch/FileDispatcherImpl", b"lock0") => claims::observe_lock(native),
        (b"jdk/internal/loader/NativeLibraries", b"load") => native_locks::observe_load(claims::observe_load(native)),
        (b"jdk/internal/loader/NativeLibraries", b"unload") => claims::observe_unload(native),
        _ => writes::observe(method, native),
    }
}

/// Notes that the current thread has been refused `resource`.
fn note(thread: &Thread, resource: String, holder: Option<String>) {
    let Some(tenant) = thread.acting_tenant().filter(|tenant| holder.as_ref() != Some(&tenant.name)) else { return };
    let tenant = Arc::downgrade(&tenant);
    let mut noted = NOTED.lock();
    noted.retain(|entry| entry.tenant.strong_count() > 0);
    let is_alike = |entry: &Noted| entry.tenant.ptr_eq(&tenant) && entry.collision.holder == holder;
    if let Some(entry) = noted.iter_mut().find(|entry| is_alike(entry) && entry.collision.resource == resource) {
        entry.collision.lasted = entry.began.elapsed();
    } else if noted.iter().filter(|entry| is_alike(entry)).count() < MOST_NOTED {
        let collision = Collision { resource, holder, lasted: Duration::ZERO };
        noted.push(Noted { tenant, began: Instant::now(), collision });
    }
}
