//! Keeping each tenant within its share of the heap.
//!
//! Measuring what a tenant holds takes a full collection, so it is done only when a limit could have been passed: a tenant
//! can have grown by no more than it has allocated, and by no more than the whole heap has grown. A tenant over its own
//! limit is refused memory; so is the one that holds most when the heap is nearly full, which leaves the rest to the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serval_heap::Group;

use super::Tenant;
use crate::memory::{self, Collection};
use crate::{Ref, Thread, vm};

/// The part of the heap that tenants can fill.
const FULL_PERCENT: usize = 90;
/// Past this, what only leaks hold should go.
const SHORT_PERCENT: usize = 75;
/// Errors that get memory for a stack trace each time that a tenant is refused. More would let it keep growing.
const DETAILED_ERRORS: u64 = 4;

/// How much may be allocated before a limit could be passed.
static UNTIL_REVIEW: AtomicI64 = AtomicI64::new(i64::MAX);
static IS_ANY_REFUSED: AtomicBool = AtomicBool::new(false);
static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { used_at_measure: 0, cost: Duration::ZERO, next_appeal: None });

struct Ledger {
    used_at_measure: usize,
    /// How long the last collection and measurement took.
    cost: Duration,
    /// When a refused tenant may next have itself measured again.
    next_appeal: Option<Instant>,
}

pub(super) fn review_soon() {
    UNTIL_REVIEW.store(0, Relaxed);
}

/// Counts memory that a thread has taken.
pub(crate) fn charge(thread: &Thread, bytes: u64) {
    UNTIL_REVIEW.fetch_sub(bytes as i64, Relaxed);
    if let Some(tenant) = &*thread.tenant.lock() {
        tenant.allocated_bytes.fetch_add(bytes, Relaxed);
    }
}

/// Whether the current thread may take this much more memory. This may collect.
#[inline]
pub(crate) fn admits(thread: &Thread, bytes: usize) -> bool {
    (UNTIL_REVIEW.load(Relaxed) >= bytes as i64 && !IS_ANY_REFUSED.load(Relaxed)) || review(thread, bytes)
}

#[cold]
fn review(thread: &Thread, bytes: usize) -> bool {
    let is_exempt = thread.is_initializing_shared_class.get() || thread.is_exempt_from_heap_limits.get();
    let asker = thread.running_tenant().filter(|_| !is_exempt);
    let is_refused = || asker.as_ref().is_some_and(|tenant| tenant.is_refused.load(Relaxed));
    if thread.is_out_of_memory.get() {
        return !is_refused() || asker.is_some_and(|tenant| tenant.refusals.fetch_add(1, Relaxed) < DETAILED_ERRORS);
    }
    if !is_refused() && UNTIL_REVIEW.load(Relaxed) >= bytes as i64 {
        return true;
    }
    let mut ledger = loop {
        match LEDGER.try_lock() {
            Some(ledger) => break ledger,
            None => thread.outside(|| drop(LEDGER.lock())),
        }
    };
    let fits = |ledger: &Ledger| ledger.headroom() >= bytes as i64;
    let mut must_measure = is_refused() && ledger.take_appeal();
    if !is_refused() && UNTIL_REVIEW.load(Relaxed) < bytes as i64 && !fits(&ledger) {
        memory::collect(thread, Collection::Minor, "Heap Limit");
        must_measure = !fits(&ledger);
    }
    if must_measure {
        ledger.settle(thread);
    }
    let smallest_limit = Tenant::all().iter().filter_map(|tenant| tenant.heap_limit).min();
    let least = smallest_limit.unwrap_or(usize::MAX).min(vm().heap.usage().max / 4) / 8;
    UNTIL_REVIEW.store(ledger.headroom().max(least as i64), Relaxed);
    let would_pass = |tenant: &Arc<Tenant>| {
        must_measure
            && bytes > least
            && tenant.heap_limit.is_some_and(|limit| tenant.live_bytes.load(Relaxed) as usize + bytes > limit)
    };
    !is_refused() && !asker.as_ref().is_some_and(would_pass)
}

fn percent_of_heap(percent: usize) -> usize {
    vm().heap.usage().max / 100 * percent
}

impl Ledger {
    /// How much can be allocated before a limit, other than one that is already being enforced, could be passed.
    fn headroom(&self) -> i64 {
        let usage = vm().heap.usage();
        let growth = usage.used.saturating_sub(self.used_at_measure) as u64;
        let left_to = |tenant: &Arc<Tenant>| {
            let allocated = tenant.allocated_bytes.load(Relaxed) - tenant.allocated_at_measure.load(Relaxed);
            let most = tenant.live_bytes.load(Relaxed) + growth.min(allocated);
            Some(tenant.heap_limit.filter(|_| !tenant.is_refused.load(Relaxed))? as i64 - most as i64)
        };
        // Once the heap is past the mark, look again when half of what is left is gone.
        let full = percent_of_heap(FULL_PERCENT);
        let mark = if self.used_at_measure < full { full } else { usize::midpoint(self.used_at_measure, usage.max) };
        Tenant::all().iter().filter_map(left_to).fold(mark as i64 - usage.used as i64, i64::min)
    }

    /// A tenant that has just let go of its memory is heard at once, but appeals take at most a fifth of the time.
    fn take_appeal(&mut self) -> bool {
        let (now, interval) = (Instant::now(), (self.cost * 5).max(Duration::from_millis(50)));
        let is_due = self.next_appeal.is_none_or(|next| next <= now + interval);
        if is_due {
            self.next_appeal = Some(self.next_appeal.map_or(now, |next| next.max(now)) + interval);
        }
        is_due
    }

    /// Collects, measures, and decides who is refused.
    fn settle(&mut self, thread: &Thread) {
        let began = Instant::now();
        let is_full = || vm().heap.usage().used >= percent_of_heap(FULL_PERCENT);
        memory::collect(thread, Collection::Full, "Heap Limit");
        if is_full() {
            memory::collect(thread, Collection::ClearingSoftReferences, "Heap Limit");
        }
        let is_full = is_full();
        let tenants = self.measure(thread);
        let live = |tenant: &Arc<Tenant>| tenant.live_bytes.load(Relaxed) as usize;
        let largest = tenants.iter().filter(|_| is_full).max_by_key(|tenant| live(tenant)).map(|tenant| tenant.id);
        for tenant in &tenants {
            let is_over = largest == Some(tenant.id) || tenant.heap_limit.is_some_and(|limit| live(tenant) > limit);
            if !tenant.is_refused.swap(is_over, Relaxed) {
                tenant.refusals.store(0, Relaxed);
            }
        }
        IS_ANY_REFUSED.store(tenants.iter().any(|tenant| tenant.is_refused.load(Relaxed)), Relaxed);
        self.cost = began.elapsed();
    }

    fn measure(&mut self, thread: &Thread) -> Vec<Arc<Tenant>> {
        self.used_at_measure = vm().heap.usage().used;
        let tenants = measure(thread);
        for tenant in &tenants {
            tenant.allocated_at_measure.store(tenant.allocated_bytes.load(Relaxed), Relaxed);
        }
        tenants
    }
}

/// Brings the `live_bytes` of every tenant up to date. Nothing is collected.
pub fn measure(thread: &Thread) -> Vec<Arc<Tenant>> {
    survey(thread, "Measurement", &mut |_, _| {})
}

/// As [`measure`]. While the world is stopped, `visit` sees each live object with the tenant that is charged for it.
pub(crate) fn survey(thread: &Thread, cause: &str, visit: &mut impl FnMut(Ref, Option<&Tenant>)) -> Vec<Arc<Tenant>> {
    let tenants = Tenant::all();
    thread.stop_world(|threads| {
        let began = Instant::now();
        let mut groups: Vec<Group> = tenants.iter().map(|tenant| tenant.group()).collect();
        let mut shared = Vec::new();
        for other in threads {
            let owner = other.running_tenant().or_else(|| other.tenant.lock().clone());
            match owner.and_then(|owner| tenants.iter().position(|tenant| tenant.id == owner.id)) {
                // SAFETY: the world is stopped.
                Some(index) => unsafe { other.visit_roots(&mut |root| groups[index].roots.push(*root)) },
                None => shared.push(*other),
            }
        }
        let visit = &mut |object, group: Option<usize>| visit(object, group.map(|index| &*tenants[index]));
        // SAFETY: the world is stopped.
        let sizes = unsafe { vm().heap.measure(&groups, &mut memory::AllRoots(&shared), visit) };
        tenants.iter().zip(sizes).for_each(|(tenant, bytes)| tenant.live_bytes.store(bytes, Relaxed));
        memory::history::record_inspection(cause, began);
    });
    tenants
}

impl Tenant {
    fn group(&self) -> Group {
        let mut group = Group::default();
        for (storage, loader) in vm().classes.storages().into_iter().filter(|(_, loader)| self.has_loader(loader)) {
            group.arenas.push(storage.arena.id());
            group.roots.extend(loader.object().map(|object| object.raw()));
        }
        group
    }
}

/// Whether the heap or the room for classes is close to its limit, given that a full collection has just run.
pub fn is_memory_short() -> bool {
    let classes = &vm().classes;
    vm().heap.usage().used > percent_of_heap(SHORT_PERCENT)
        || classes.metadata_bytes() > classes.metadata_limit() / 100 * SHORT_PERCENT
}
