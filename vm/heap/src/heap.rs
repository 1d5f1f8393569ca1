//! The heap as the runtime sees it: allocation, collection and figures.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::arena::{Arena, ArenaId, ArenaSpace, Arenas};
use crate::compact::Compactor;
use crate::large::{self, Block};
use crate::layout::{LARGE_OBJECT_BYTES, MAX_HEAP_BYTES, MB, OBJECT_ALIGNMENT, Ref};
use crate::machine::MemoryShares;
use crate::mark::Marks;
use crate::measure::{self, Group, Reach};
use crate::policy::Policy;
use crate::references::Discovery;
use crate::spaces::Spaces;
use crate::young::Young;
use crate::{check, memory, minor};

/// The process's one heap. A second cannot be made until the first and all its arenas are dropped.
pub struct Heap {
    /// Locked before the arenas.
    state: Mutex<State>,
    arenas: Arc<ArenaSpace>,
    /// A copy of the lowest address of a large object, for use without the lock.
    large_floor: AtomicUsize,
}

#[derive(Clone, Debug)]
pub struct Config {
    /// The limit on the bytes of all objects (`-Xmx`).
    pub max_bytes: usize,
    /// How far the heap grows before it spends time on staying small (`-Xms`).
    pub initial_bytes: Option<usize>,
    /// A fixed size for eden and the survivor spaces together (`-Xmn`).
    pub young_bytes: Option<usize>,
    /// The most minor collections that an object survives in the nursery; at most 15.
    pub tenuring_threshold: u8,
    /// Collect very often, poison freed memory, and check the heap before each collection.
    pub stress: bool,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            max_bytes: MemoryShares::default().max_heap_bytes(),
            initial_bytes: None,
            young_bytes: None,
            tenuring_threshold: 6,
            stress: false,
        }
    }
}

/// A thread's allocation buffer: zeroed memory from `top` to `end`, which the thread takes by raising `top`.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Tlab {
    pub top: usize,
    pub end: usize,
    /// Its size when it was filled; zero after a collection.
    bytes: usize,
}

/// A thread's buffers double from this size. Otherwise hundreds of threads that allocate little would fill eden with unused ones.
const FIRST_TLAB_BYTES: usize = 2 << 10;

/// The references into the heap from outside it, other than the arenas' declared slots.
///
/// Each method may be called several times in a collection, and visits each slot once in a call. Null is allowed.
/// The heap is locked meanwhile: of its methods and the arenas', only `arena_of`, `arena_bytes`, `is_young`, `id` and `bytes` work.
pub trait Roots {
    fn strong(&mut self, visit: &mut dyn FnMut(&mut Ref));

    /// Roots that are set to null once not even a finalizer can reach their object. When `minor` is set, those that
    /// are not young may be skipped.
    fn weak(&mut self, minor: bool, visit: &mut dyn FnMut(&mut Ref));
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CollectionKind {
    #[default]
    Minor,
    Full,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// The least that is wanted.
    pub kind: CollectionKind,
    /// The last resort before running out of memory: a full collection that clears every soft reference it may.
    pub clear_soft: bool,
    /// The load that made eden grow is over, so it starts small again.
    pub shrink: bool,
    /// The size of the allocation that failed. It succeeds afterwards if the limit allows, and if no other comes first.
    pub pending_bytes: usize,
    /// The present time in milliseconds, on the clock of the soft references' timestamps.
    pub soft_clock: i64,
}

#[derive(Debug)]
pub struct Collected {
    pub kind: CollectionKind,
    /// Reference objects to enqueue. Final ones keep their referent and are their own `next`; the others are cleared.
    pub pending: Vec<Ref>,
    /// Arenas that nothing leads to any more. Each is reported once, and is readable until discarded or dropped.
    pub dead_arenas: Vec<ArenaId>,
    pub before_bytes: usize,
    pub after_bytes: usize,
}

/// Sizes in bytes, without the arenas.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub used: usize,
    pub committed: usize,
    pub max: usize,
    pub eden: SpaceUsage,
    pub survivor: SpaceUsage,
    /// Includes large objects.
    pub old: SpaceUsage,
    pub minor: Collections,
    pub full: Collections,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SpaceUsage {
    pub used: usize,
    /// What the space can hold before it is collected. Only the part that has been written to is resident.
    pub committed: usize,
    pub max: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Collections {
    pub count: u64,
    pub time: Duration,
}

impl Collections {
    fn add(&mut self, start: Instant) -> Duration {
        let pause = start.elapsed();
        self.count += 1;
        self.time += pause;
        pause
    }
}

impl Heap {
    pub fn new(config: Config) -> io::Result<Heap> {
        if !(MB..=MAX_HEAP_BYTES).contains(&config.max_bytes) {
            let (limit, asked) = (MAX_HEAP_BYTES / MB, config.max_bytes);
            let message = format!("the maximum heap size must be from 1 MB to {limit} MB, not {asked} bytes");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let arenas = Arc::new(ArenaSpace::new()?);
        let mut policy = Policy::new(&config);
        let mut spaces = Spaces::new(config.max_bytes, policy.max_eden_bytes)?;
        policy.set_allowances(&mut spaces, 0);
        let large_floor = AtomicUsize::new(spaces.large.floor);
        let (minor, full) = Default::default();
        let ranges = spaces.ranges();
        let (marks, compactor) = (Marks::new(&ranges)?, Compactor::new(&ranges)?);
        let state = State { spaces, policy, marks, compactor, minor, full };
        Ok(Heap { state: Mutex::new(state), arenas, large_floor })
    }

    pub fn new_arena(&self, permanent: bool) -> Arena {
        Arena::new(&self.arenas, permanent)
    }

    /// The memory that all arenas have taken.
    pub fn arena_bytes(&self) -> usize {
        self.arenas.used_bytes.load(Relaxed)
    }

    /// The arena that holds an address, or [`ArenaId::NONE`].
    #[inline]
    pub fn arena_of(&self, address: usize) -> ArenaId {
        self.arenas.owner(address)
    }

    /// Whether the next minor collection may move or free the object, which is null or live.
    #[inline]
    pub fn is_young(&self, object: Ref) -> bool {
        // SAFETY: an object between the floor and the nursery is large.
        object.is_young()
            || object.address() >= self.large_floor.load(Relaxed) && unsafe { large::is_unreached(object) }
    }

    /// Zeroed memory for an object, or `None` if a collection must come first. The caller writes the header before
    /// the next collection; until that collection, stores into the object need no barrier.
    pub fn allocate(&self, tlab: &mut Tlab, bytes: usize, may_hold_references: bool) -> Option<usize> {
        let bytes = bytes.checked_next_multiple_of(OBJECT_ALIGNMENT)?;
        let unused = tlab.top..tlab.end;
        if bytes <= unused.len() {
            tlab.top += bytes;
            return Some(unused.start);
        }
        let mut state = self.state.lock();
        if bytes >= LARGE_OBJECT_BYTES {
            let (pages, warm) = state.spaces.allocate_large(bytes, may_hold_references)?;
            self.large_floor.store(state.spaces.large.floor, Relaxed);
            drop(state);
            // SAFETY: the block is new.
            return Some(unsafe { Block::prepare(pages, warm) });
        }
        let tlab_bytes = (2 * tlab.bytes.max(bytes)).max(FIRST_TLAB_BYTES).min(state.policy.tlab_bytes(&state.spaces));
        // A buffer with much left in it is kept, and the object goes beside it.
        let refill = bytes < tlab_bytes && unused.len() <= tlab_bytes / 16;
        let (memory, stale) = state.spaces.allocate_young(bytes, if refill { tlab_bytes } else { bytes })?;
        drop(state);
        // SAFETY: the memory was just handed to this thread.
        unsafe { memory::fill(stale, 0) };
        if refill {
            *tlab = Tlab { top: memory.start + bytes, end: memory.end, bytes: tlab_bytes };
        }
        Some(memory.start)
    }

    /// Memory in the old space for the heap's first objects, none of them large, or `None` if it is not empty or too small.
    /// The caller writes them whole before the next collection.
    pub fn allocate_old(&self, sizes: impl Iterator<Item = usize> + Clone) -> Option<usize> {
        let State { spaces, policy, .. } = &mut *self.state.lock();
        let (start, bytes) = (spaces.old.top, sizes.clone().sum::<usize>());
        (spaces.used_bytes() == 0 && bytes <= spaces.free_bytes()).then(|| {
            sizes.for_each(|bytes| _ = spaces.old.allocate(bytes));
            policy.set_allowances(spaces, 0);
            start
        })
    }

    /// Empties a buffer, as each must be before a collection.
    pub fn retire(&self, tlab: &mut Tlab) {
        let Tlab { top, end, .. } = std::mem::take(tlab);
        if top < end {
            self.state.lock().spaces.return_young(top..end);
        }
    }

    /// Whether the program has gone quiet while holding memory that a full collection would give back to the OS.
    /// Ask about once a second.
    pub fn wants_idle_collection(&self) -> bool {
        let State { policy, spaces, .. } = &mut *self.state.lock();
        policy.wants_idle_collection(spaces)
    }

    /// # Safety
    /// No other thread touches objects or declared slots, every buffer is retired, every object has its header, every
    /// store of a reference had its barrier, and `roots` has every other reference that will be used again.
    pub unsafe fn collect(&self, request: Request, roots: &mut dyn Roots) -> Collected {
        let mut state = self.state.lock();
        // SAFETY: the caller's promise.
        let collected = unsafe { state.collect(&mut self.arenas.freeze(), request, roots) };
        self.large_floor.store(state.spaces.large.floor, Relaxed);
        collected
    }

    /// The live bytes that each group alone holds. Nothing is moved or freed. `visit` sees each strongly reachable object
    /// that is not anchored, with the index of the group that is charged for it.
    ///
    /// # Safety
    /// As for [`Heap::collect`], except that buffers need not be retired and roots may be left out.
    pub unsafe fn measure(
        &self,
        groups: &[Group],
        roots: &mut dyn Roots,
        visit: &mut dyn FnMut(Ref, Option<usize>),
    ) -> Vec<u64> {
        let mut state = self.state.lock();
        // SAFETY: the caller's promise.
        unsafe { measure::measure(groups, Reach::Strong, &self.arenas.freeze(), &mut state.marks.bitmap, roots, visit) }
    }

    /// Visits each object, not anchored, that the roots or these arenas lead to through references of any strength.
    ///
    /// # Safety
    /// As for [`Heap::measure`].
    pub unsafe fn visit_reachable(&self, arenas: &[ArenaId], roots: &mut dyn Roots, visit: &mut dyn FnMut(Ref)) {
        let groups = [Group { arenas: arenas.to_vec(), roots: Vec::new() }];
        let (bitmap, visit) = (&mut self.state.lock().marks.bitmap, &mut |object, _| visit(object));
        // SAFETY: the caller's promise.
        unsafe { measure::measure(&groups, Reach::Any, &self.arenas.freeze(), bitmap, roots, visit) };
    }

    /// Visits the address of each declared slot of an arena.
    pub fn visit_arena_slots(&self, arena: ArenaId, visit: impl FnMut(usize)) {
        self.arenas.freeze().slots_of(arena, visit);
    }

    /// The most that eden and the survivor spaces take together.
    pub fn max_young_bytes(&self) -> usize {
        Young::bytes_with_eden(self.state.lock().policy.max_eden_bytes)
    }

    pub fn usage(&self) -> Usage {
        let State { spaces, policy, minor, full, .. } = &*self.state.lock();
        let max = spaces.max_bytes;
        let used = spaces.used_bytes();
        // The spaces share what is free, so each is promised only what those before it leave.
        let mut free = max - used;
        let mut space = |used: usize, capacity: usize| {
            let unused = capacity.saturating_sub(used).min(free);
            free -= unused;
            SpaceUsage { used, committed: used + unused, max }
        };
        let eden = space(spaces.young.eden.used().len(), spaces.young.eden.capacity);
        let survivor = space(spaces.young.survivors.used().len(), spaces.young.survivors.capacity);
        let old = space(used - eden.used - survivor.used, policy.tenured_limit(spaces));
        Usage { used, committed: max - free, max, eden, survivor, old, minor: *minor, full: *full }
    }
}

struct State {
    spaces: Spaces,
    policy: Policy,
    marks: Marks,
    compactor: Compactor,
    minor: Collections,
    full: Collections,
}

impl State {
    unsafe fn collect(&mut self, arenas: &mut Arenas, request: Request, roots: &mut dyn Roots) -> Collected {
        let before_bytes = self.spaces.used_bytes();
        let mut roots = WithPending { roots, pending: Vec::new() };
        let mut dead_arenas = Vec::new();
        let mut full = request.kind == CollectionKind::Full
            || request.clear_soft
            || arenas.space.is_overgrown()
            || self.policy.prefers_full(&self.spaces);
        // SAFETY: the promise of `Heap::collect`.
        unsafe {
            if self.policy.stress {
                check::check(&self.spaces, arenas, &mut self.marks.bitmap, &mut roots);
            }
            if !full {
                roots.pending = self.collect_minor(arenas, request, roots.roots);
                full = !self.spaces.has_room(request.pending_bytes);
            }
            if full {
                dead_arenas = self.collect_full(arenas, request, &mut roots);
            }
        }
        if request.shrink {
            self.policy.shrink_eden();
        }
        self.policy.set_allowances(&mut self.spaces, request.pending_bytes);
        if full || self.policy.stress {
            self.spaces.large.trim();
        }
        if !self.policy.stress {
            // Eden's pages are worth keeping only for a program that is busy allocating.
            self.spaces.young.trim(full && request.pending_bytes == 0);
        }
        let kind = if full { CollectionKind::Full } else { CollectionKind::Minor };
        Collected { kind, pending: roots.pending, dead_arenas, before_bytes, after_bytes: self.spaces.used_bytes() }
    }

    unsafe fn collect_minor(&mut self, arenas: &Arenas, request: Request, roots: &mut dyn Roots) -> Vec<Ref> {
        let start = Instant::now();
        let discovery = Discovery::new(self.policy.soft_deadline(request.soft_clock));
        // SAFETY: the promise of `Heap::collect`; the flip comes after the copying.
        let (pending, ages) = unsafe {
            let outcome = minor::collect(&mut self.spaces, arenas, roots, discovery, self.policy.tenuring_age);
            self.spaces.young.flip(self.policy.stress);
            outcome
        };
        self.policy.after_minor(self.minor.add(start), &ages, self.spaces.young.survivors.capacity);
        pending
    }

    unsafe fn collect_full(&mut self, arenas: &mut Arenas, request: Request, roots: &mut WithPending) -> Vec<ArenaId> {
        let start = Instant::now();
        let State { spaces, policy, marks, compactor, .. } = self;
        let soft_deadline = if request.clear_soft { i64::MAX } else { policy.soft_deadline(request.soft_clock) };
        let squeezed = request.clear_soft || !spaces.has_room(request.pending_bytes);
        let max_filler_bytes =
            policy.max_filler_bytes(spaces).min(spaces.free_bytes().saturating_sub(request.pending_bytes));
        // SAFETY: the promise of `Heap::collect`; each step comes after those that it depends on.
        let dead_arenas = unsafe {
            let (pending, reached) = marks.mark(spaces.large.floor, arenas, roots, Discovery::new(soft_deadline));
            roots.pending.extend(pending);
            let dead_arenas = arenas.sweep(&reached);
            spaces.large.sweep(true, |object| marks.bitmap.is_marked(object.address()));
            compactor.compact(spaces, marks, arenas, roots, if squeezed { 0 } else { max_filler_bytes });
            spaces.young.flip(policy.stress);
            dead_arenas
        };
        marks.reset();
        policy.after_full(self.full.add(start), spaces, request.pending_bytes != 0);
        dead_arenas
    }
}

/// The runtime's roots, and the reference objects that this collection is going to hand it.
struct WithPending<'a> {
    roots: &'a mut dyn Roots,
    pending: Vec<Ref>,
}

impl Roots for WithPending<'_> {
    fn strong(&mut self, visit: &mut dyn FnMut(&mut Ref)) {
        self.roots.strong(visit);
        self.pending.iter_mut().for_each(visit);
    }

    fn weak(&mut self, minor: bool, visit: &mut dyn FnMut(&mut Ref)) {
        self.roots.weak(minor, visit);
    }
}
