//! Tenants: what keeps one app from harming the others, and unloads it whatever it left behind.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use serval_jdk::{Collision, Leak};
use serval_runtime::tenant;

use crate::{Env, Object};

/// A class loader with all loaders below it, and the threads that work for it or that it starts.
#[derive(Clone)]
pub struct Tenant(pub(crate) Arc<tenant::Tenant>);

#[derive(Clone, Copy, Debug, Default)]
pub struct TenantFigures {
    /// As of the last [`Env::measure_tenants`].
    pub live_bytes: u64,
    pub allocated_bytes: u64,
    pub cpu_time: Duration,
    pub threads: u64,
}

impl Tenant {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether its memory has been freed.
    pub fn loader_id(&self) -> u64 {
        self.0.id
    }

    pub fn is_unloaded(&self) -> bool {
        self.0.is_unloaded()
    }

    /// What it has been refused because another tenant holds it, such as a port or a file lock.
    pub fn collisions(&self) -> Vec<Collision> {
        serval_jdk::collisions_of(&self.0)
    }

    /// The path of a native library of its own that may lock files or bind addresses, which no collision would show.
    pub fn locking_library(&self) -> Option<String> {
        serval_jdk::locking_library_of(&self.0)
    }

    /// Has the observer told of each file that the tenant's Java code is about to change.
    pub fn observe_writes(&self, observer: serval_jdk::WriteObserver) {
        serval_jdk::observe_writes_of(&self.0, observer);
    }

    pub fn figures(&self) -> TenantFigures {
        let (threads, cpu_nanos) = self.0.thread_figures();
        TenantFigures {
            live_bytes: self.0.live_bytes.load(Relaxed),
            allocated_bytes: self.0.allocated_bytes.load(Relaxed),
            cpu_time: Duration::from_nanos(cpu_nanos),
            threads: threads as u64,
        }
    }
}

impl Env {
    /// Makes a tenant of a loader whose code has not run yet. The loader stays until the tenant is [evicted](Env::evict).
    ///
    /// Its code gets `OutOfMemoryError` when it holds more than `heap_limit`, or most of a full heap. When it tries to end the
    /// process, `on_exit` is called instead, inside the VM: it must neither block nor use an `Env`.
    pub fn add_tenant(
        &self,
        loader: &Object,
        name: &str,
        heap_limit: Option<u64>,
        on_exit: impl Fn() + Send + Sync + 'static,
    ) -> Tenant {
        self.inside(|_| {
            serval_jdk::remember_standard_streams();
            let heap_limit = heap_limit.map(|limit| limit as usize);
            Tenant(tenant::Tenant::new(&loader.get(), name.to_owned(), heap_limit, Box::new(on_exit)))
        })
    }

    /// Charges this thread to a tenant, which also gets the threads that it starts.
    pub fn work_for(&self, tenant: &Tenant) {
        self.inside(|thread| drop(thread.work_for(Some(tenant.0.clone()))));
    }

    /// From now on this thread gets memory as long as the heap has any, even in a tenant that is refused it.
    pub fn exempt_from_heap_limits(&self) {
        self.inside(|thread| thread.is_exempt_from_heap_limits.set(true));
    }

    /// The tenant whose code is innermost on this thread's stack, or else the one that the thread works for.
    pub fn acting_tenant(&self) -> Option<Tenant> {
        self.inside(|thread| thread.acting_tenant().map(Tenant))
    }

    /// Runs the tenant's shutdown hooks, ends the threads that it started, unwinds all others out of its code, and lets go
    /// of its loader. This takes some seconds at most. It gives sentences about what the tenant had left running.
    pub fn evict(&self, tenant: &Tenant) -> Vec<String> {
        self.inside(|thread| serval_jdk::evict(thread, &tenant.0))
    }

    /// For an evicted tenant that a [collection](Env::collect) did not unload: finds what holds it, and cuts what is safe to
    /// cut. With `force`, or when memory is short, it also cuts what shared code's own data holds. Collect again afterwards.
    pub fn sweep(&self, tenant: &Tenant, force: bool) -> Vec<Leak> {
        self.inside(|thread| serval_jdk::sweep(thread, &tenant.0, force || tenant::is_memory_short()))
    }

    /// Measures the live heap of every tenant, in one pass over the heap.
    pub fn measure_tenants(&self) {
        self.inside(|thread| drop(tenant::measure(thread)));
    }
}

impl crate::Vm {
    /// Whether the heap or the room for classes is so full that a [sweep](Env::sweep) would use force.
    pub fn is_memory_short(&self) -> bool {
        tenant::is_memory_short()
    }
}
