//! Tenants: parts of the process that must not harm each other, and that can be made to leave.
//!
//! A tenant is a class loader with all loaders below it, their classes and those classes' instances. Its threads are the
//! ones that were given to it or that it started; but a shared thread also acts for a tenant while it runs its code.

pub(crate) mod budget;
mod eviction;
mod graph;
mod holders;
mod instances;
mod tombstone;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

pub(crate) use budget::survey;
pub use budget::{is_memory_short, measure};
pub use eviction::Force;
pub(crate) use eviction::{Eviction, Point};
pub(crate) use graph::prepare as prepare_search;
pub use holders::{Cause, Hold, Link, Step, THREAD_TARGET};
pub(crate) use instances::find_held;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{Class, Field, Global, Loader, Method, Obj, Root, Thread, Thrown, vm};

pub struct Tenant {
    /// That of its first loader.
    pub id: u64,
    pub name: String,
    heap_limit: Option<usize>,
    /// Called in place of ending the process.
    on_exit: Box<dyn Fn() + Send + Sync>,
    /// By its threads, counted a buffer at a time.
    pub allocated_bytes: AtomicU64,
    /// As last [measured](measure).
    pub live_bytes: AtomicU64,
    allocated_at_measure: AtomicU64,
    /// Its code gets `OutOfMemoryError` until a measurement shows that it holds less.
    is_refused: AtomicBool,
    refusals: AtomicU64,
    ended_threads_cpu_nanos: AtomicU64,
    /// `None` once it is [released](Tenant::release).
    lease: Mutex<Option<Lease>>,
}

struct Lease {
    loader: Global,
    /// Its own values of the JDK's per-tenant statics, by the field's address.
    statics: FxHashMap<u32, Root>,
}

static TENANTS: Mutex<Vec<Weak<Tenant>>> = Mutex::new(Vec::new());

impl Tenant {
    /// Makes a tenant of a `ClassLoader` that has no loaders below it yet, and keeps that loader until it is released.
    pub fn new(
        loader: &Obj,
        name: String,
        heap_limit: Option<usize>,
        on_exit: Box<dyn Fn() + Send + Sync>,
    ) -> Arc<Self> {
        let first = Loader::of(Some(loader));
        let tenant = first.tenant.get_or_init(|| {
            Arc::new(Self {
                id: first.id,
                name,
                heap_limit,
                on_exit,
                allocated_bytes: AtomicU64::new(0),
                live_bytes: AtomicU64::new(0),
                allocated_at_measure: AtomicU64::new(0),
                is_refused: AtomicBool::new(false),
                refusals: AtomicU64::new(0),
                ended_threads_cpu_nanos: AtomicU64::new(0),
                lease: Mutex::new(Some(Lease { loader: Global::new(loader), statics: FxHashMap::default() })),
            })
        });
        let mut tenants = TENANTS.lock();
        tenants.retain(|other| other.strong_count() > 0 && !std::ptr::eq(other.as_ptr(), &**tenant));
        tenants.push(Arc::downgrade(tenant));
        budget::review_soon();
        tenant.clone()
    }

    fn all() -> Vec<Arc<Tenant>> {
        TENANTS.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Lets its loader go.
    pub fn release(&self) {
        self.lease.lock().take();
    }

    /// Whether its memory has been freed. This may be called outside the VM.
    pub fn is_unloaded(&self) -> bool {
        vm().classes.loader(self.id).is_none()
    }

    /// The loader above its first one, while that is loaded.
    pub fn parent_loader(&self) -> Option<&'static Loader> {
        vm().classes.loader(vm().classes.loader(self.id)?.parent?)
    }

    pub fn has_loader(&self, loader: &Loader) -> bool {
        loader.tenant.get().is_some_and(|tenant| tenant.id == self.id)
    }

    pub fn has_class(&self, class: &Class) -> bool {
        self.has_loader(class.loader)
    }

    /// Whether the thread works for it or was started by it.
    pub fn has_thread(&self, thread: &Thread) -> bool {
        thread.tenant_id() == Some(self.id)
    }

    /// How many threads it has, and the CPU time in nanoseconds that they and its ended ones have used.
    pub fn thread_figures(&self) -> (usize, u64) {
        let times = Thread::map_attached(|other| self.has_thread(other).then(|| other.cpu_nanos_for_tenant()));
        (times.len(), times.iter().sum::<u64>() + self.ended_threads_cpu_nanos.load(Relaxed))
    }
}

impl Thread {
    /// Makes the current thread work for a tenant from now on, or for none. Gives the one that it worked for.
    pub fn work_for(&self, tenant: Option<Arc<Tenant>>) -> Option<Arc<Tenant>> {
        let spent = self.cpu_nanos_for_tenant();
        self.cpu_nanos_charged.fetch_add(spent, Relaxed);
        let former = std::mem::replace(&mut *self.tenant.lock(), tenant);
        former.inspect(|former| _ = former.ended_threads_cpu_nanos.fetch_add(spent, Relaxed))
    }

    /// The id of the tenant that it works for, or that started it. Any thread may ask.
    pub fn tenant_id(&self) -> Option<u64> {
        self.tenant.lock().as_ref().map(|tenant| tenant.id)
    }

    /// Takes a thread, which may be another than the caller, from the tenant that started it.
    pub fn disown(&self) {
        self.tenant.lock().take();
    }

    fn cpu_nanos_for_tenant(&self) -> u64 {
        self.cpu_nanos().unwrap_or(0).saturating_sub(self.cpu_nanos_charged.load(Relaxed))
    }

    /// The tenant whose code is innermost on the stack. The thread is the current one, or the world is stopped.
    fn running_tenant(&self) -> Option<Arc<Tenant>> {
        let mut found = None;
        self.walk(|frame| {
            found = frame.method.class.loader.tenant.get().cloned();
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    /// The tenant on whose behalf the current thread runs now.
    pub fn acting_tenant(&self) -> Option<Arc<Tenant>> {
        self.running_tenant().or_else(|| self.tenant.lock().clone())
    }

    /// If a tenant is about to end the process, tells its owner instead, and gives the error that unwinds the thread.
    pub fn refuse_exit(&self) -> Option<Thrown> {
        let tenant = self.acting_tenant()?;
        (tenant.on_exit)();
        Some(self.thread_death(&format!("{} asked to exit, and is being stopped", tenant.name)))
    }

    /// Where the current thread finds a per-tenant static field. A tenant shares the process's value until it stores one.
    pub(crate) fn tenant_static_address(&self, field: &Field, is_store: bool) -> u32 {
        let own = || {
            let tenant = self.acting_tenant().filter(|_| field.class.is_initialized())?;
            let mut lease = tenant.lease.lock();
            let Lease { loader, statics } = lease.as_mut()?;
            if is_store {
                statics.entry(field.address()).or_insert_with(|| {
                    let shared: Option<Obj> = field.get(&field.class.mirror());
                    Loader::of(Some(&loader.get())).storage.new_root(shared.as_ref())
                });
            }
            statics.get(&field.address()).map(|root| root.address())
        };
        own().unwrap_or_else(|| field.static_address())
    }
}

impl Field {
    pub(crate) fn is_per_tenant(&self) -> bool {
        self.class.loader.is_bootstrap()
            && vm().library.per_tenant_statics(&self.class.name).iter().any(|name| self.name == *name)
    }
}

impl Method {
    /// Whether it reads or writes a per-tenant static, whose address differs from one run to the next.
    pub(crate) fn uses_per_tenant_static(&self) -> bool {
        let names =
            if self.class.loader.is_bootstrap() { vm().library.per_tenant_statics(&self.class.name) } else { &[] };
        let is_use = |(_, instruction)| match instruction {
            serval_classfile::Instruction::Field { index, .. } => {
                let name = self.pool().file.pool.member(index).name;
                names.iter().any(|listed| name == *listed)
            }
            _ => false,
        };
        !names.is_empty()
            && self.code.as_ref().is_some_and(|code| serval_classfile::instructions(&code.bytes).any(is_use))
    }
}
