//! Running the collector: when, on which roots, and what follows from it.

pub mod history;
pub mod mapped;
pub mod references;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serval_heap::{CollectionKind, Request, Roots};

use crate::object::{global, intern, raw};
use crate::tenant::budget;
use crate::{Field, Obj, Ref, Thread, vm};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collection {
    /// The heap makes it a full one when it must.
    Minor,
    /// Also unloads classes.
    Full,
    ClearingSoftReferences,
    /// A full one that also forgets how large eden had grown.
    Shrinking,
}

/// Collects now. `cause` appears in the `-verbose:gc` log.
pub fn collect(thread: &Thread, collection: Collection, cause: &str) {
    references::prepare();
    thread.stop_world(|threads| collect_stopped(threads, collection, 0, cause));
}

/// The live objects in which a reference field is not null, found by tracing the whole heap.
///
/// # Safety
/// The world must be stopped.
pub unsafe fn holders_of(threads: &[&Thread], field: &Field) -> Vec<Obj> {
    let mut found = Vec::new();
    // SAFETY: by the caller; `AllRoots` visits every root.
    unsafe {
        vm().heap.measure(&[], &mut AllRoots(threads), &mut |object, _| {
            if raw::class_of(object).is_subtype_of(field.class)
                && !raw::load_reference(object.address() + field.offset as usize).is_null()
            {
                found.push(object);
            }
        });
    }
    found.into_iter().map(Obj::root).collect()
}

/// Zeroed memory for one object, collecting ever harder until it fits.
pub(crate) fn allocate(thread: &Thread, bytes: usize, has_references: bool) -> Option<usize> {
    let attempt = || {
        // SAFETY: the buffer is this thread's own.
        let buffer = unsafe { &mut *thread.tlab.get() };
        let unused = buffer.end - buffer.top;
        let start = vm().heap.allocate(buffer, bytes, has_references)?;
        let taken = (bytes + buffer.end - buffer.top).wrapping_sub(unused) as u64;
        thread.allocated_bytes.fetch_add(taken, Relaxed);
        budget::charge(thread, taken);
        Some(start)
    };
    if !budget::admits(thread, bytes) {
        return None;
    }
    let collections = || COLLECTIONS.load(Relaxed);
    loop {
        let seen = collections();
        if let Some(start) = attempt() {
            return Some(start);
        }
        references::prepare();
        // Of the threads that run out together, one collects and the others only wait for it.
        let Some(_collecting) = COLLECTING.try_lock() else {
            thread.outside(|| drop(COLLECTING.lock()));
            continue;
        };
        if collections() != seen {
            continue;
        }
        // Allocating within the pause keeps other threads from taking the room that it made.
        return thread.stop_world(|threads| {
            let collect = |collection| collect_stopped(threads, collection, bytes, "Allocation Failure");
            let was_full = collect(Collection::Minor) == CollectionKind::Full;
            let mut harder = [Collection::Full, Collection::ClearingSoftReferences].into_iter().skip(was_full.into());
            attempt().or_else(|| {
                harder.find_map(|collection| {
                    collect(collection);
                    attempt()
                })
            })
        });
    }
}

static COLLECTIONS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
static COLLECTING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

fn collect_stopped(threads: &[&Thread], collection: Collection, pending_bytes: usize, cause: &str) -> CollectionKind {
    let (vm, began) = (vm(), Instant::now());
    let kind = if collection == Collection::Minor { CollectionKind::Minor } else { CollectionKind::Full };
    let before = history::Reading::now();
    let clear_soft = collection == Collection::ClearingSoftReferences;
    let shrink = collection == Collection::Shrinking;
    // SAFETY: the world is stopped, and `AllRoots` visits every root.
    let collected = unsafe {
        for thread in threads {
            retire_buffer(thread);
            if kind == CollectionKind::Full {
                thread.clear_stale_locals();
            }
        }
        let request = Request { kind, clear_soft, shrink, pending_bytes, soft_clock: references::soft_clock() };
        let collected = vm.heap.collect(request, &mut AllRoots(threads));
        references::hand_over(&collected.pending);
        if collected.kind == CollectionKind::Full {
            vm.classes.unload(&collected.dead_arenas);
        }
        crate::compiled::collected();
        collected
    };
    let number = COLLECTIONS.fetch_add(1, Relaxed);
    history::record(collected.kind, cause, began, before);
    if vm.verbose_gc.load(Relaxed) {
        println!(
            "[{:.3}s][gc] GC({number}) Pause {} ({cause}) {}M->{}M({}M) {:.3}ms",
            vm.started.elapsed().as_secs_f64(),
            if collected.kind == CollectionKind::Full { "Full" } else { "Young" },
            collected.before_bytes >> 20,
            collected.after_bytes >> 20,
            vm.heap.usage().committed >> 20,
            began.elapsed().as_secs_f64() * 1e3,
        );
    }
    collected.kind
}

/// # Safety
/// The world must be stopped.
unsafe fn retire_buffer(thread: &Thread) {
    // SAFETY: its thread is stopped.
    let buffer = unsafe { &mut *thread.tlab.get() };
    thread.allocated_bytes.fetch_sub((buffer.end - buffer.top) as u64, Relaxed);
    vm().heap.retire(buffer);
}

/// The roots of a stopped world.
pub(crate) struct AllRoots<'a>(pub &'a [&'a Thread]);

impl Roots for AllRoots<'_> {
    fn strong(&mut self, visit: &mut dyn FnMut(&mut Ref)) {
        // SAFETY: the world is stopped.
        self.0.iter().for_each(|thread| unsafe { thread.visit_roots(visit) });
        global::STRONG.visit(visit);
        references::visit(visit);
    }

    fn weak(&mut self, is_minor: bool, visit: &mut dyn FnMut(&mut Ref)) {
        global::WEAK.visit(visit);
        intern::visit(is_minor, visit);
    }
}
