//! Arenas: the non-moving memory of a class loader, which lives and dies as a whole.
//!
//! An arena holds shapes, anchored objects (`java.lang.Class` instances) and declared reference slots (statics,
//! resolved constants). A full collection reaches it when it is permanent, when a reference points into it, or when
//! a live object's shape lies in it; all its declared slots are then traced.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use crate::cards;
use crate::layout::{ARENA_END, ARENA_START, CARD_BYTES, KB, MB, PAGE_BYTES, SLOT_BYTES};
use crate::memory::{self, Mapping, Reservation, Table, page_down, page_up};
use crate::ranges::FreeRanges;
use crate::shape::Shape;

/// Drop it only once a collection has reported it dead, or if nothing ever referred to it.
///
/// Until an object leads to a new arena, keep it alive with a root that points at any aligned address in it.
pub struct Arena {
    id: ArenaId,
    space: Arc<ArenaSpace>,
    /// The unused rest of a chunk.
    free: Mutex<Range<usize>>,
    bytes: AtomicUsize,
}

/// Tells apart the arenas that exist at one time. A dropped arena's id is used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArenaId(pub u32);

impl ArenaId {
    /// The owner of addresses that no arena has.
    pub const NONE: ArenaId = ArenaId(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

const CHUNK_BYTES: Range<usize> = KB..64 * KB;
/// How much collectable metadata may appear, at least, before it is worth a full collection.
const MIN_GROWTH_BYTES: usize = 8 * MB;
/// The bytes that one word of the bitmap of declared slots covers.
const DECLARED_WORD_BYTES: usize = u64::BITS as usize * SLOT_BYTES;

impl Arena {
    pub(crate) fn new(space: &Arc<ArenaSpace>, permanent: bool) -> Arena {
        let mut registry = space.lock();
        let record = Record { state: if permanent { State::Permanent } else { State::Live }, ..Record::default() };
        let id = registry.unused_ids.pop().unwrap_or(ArenaId(registry.records.len() as u32));
        match registry.records.get_mut(id.index()) {
            Some(unused) => *unused = record,
            None => registry.records.push(record),
        }
        Arena { id, space: space.clone(), free: Mutex::new(0..0), bytes: AtomicUsize::new(0) }
    }

    pub fn id(&self) -> ArenaId {
        self.id
    }

    /// The memory that the arena has taken.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Zeroed memory below 2 GB, or `None` if the arenas have used up their addresses or the process its memory.
    pub fn allocate(&self, bytes: usize, align: usize) -> Option<usize> {
        let bytes = bytes.max(1);
        let mut free = self.free.lock();
        let start = free.start.next_multiple_of(align);
        if start.checked_add(bytes)? <= free.end {
            free.start = start + bytes;
            return Some(start);
        }
        let needed = bytes.checked_add(align.saturating_sub(CARD_BYTES))?.checked_next_multiple_of(CARD_BYTES)?;
        let usual = (self.bytes() / 2).clamp(CHUNK_BYTES.start, CHUNK_BYTES.end).next_multiple_of(CARD_BYTES);
        let chunk = self.add_chunk(needed.max(usual)).or_else(|| self.add_chunk(needed))?;
        let start = chunk.start.next_multiple_of(align);
        let rest = start + bytes..chunk.end;
        if rest.len() > free.len() {
            *free = rest;
        }
        Some(start)
    }

    fn add_chunk(&self, bytes: usize) -> Option<Range<usize>> {
        let mut registry = self.space.lock();
        let chunk = registry.free.take(bytes)?;
        if self.space.memory.commit(chunk.end).is_err() {
            registry.free.insert(chunk);
            return None;
        }
        self.space.set_owner(&chunk, self.id);
        registry.end = registry.end.max(chunk.end);
        self.space.used_bytes.fetch_add(bytes, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
        let record = &mut registry.records[self.id.index()];
        record.chunks.push(chunk.clone());
        if record.state == State::Live {
            registry.growth_bytes += bytes;
            self.space.overgrown.store(registry.growth_bytes > registry.allowed_growth_bytes, Relaxed);
        }
        Some(chunk)
    }

    /// From now on the `u32` at `address` holds a [`Ref`](crate::Ref). Stores to it need the card barrier.
    pub fn declare_reference(&self, address: usize) {
        assert!(
            self.space.owner(address) == self.id && address.is_multiple_of(SLOT_BYTES),
            "{address:#x} is not a slot of {:?}",
            self.id
        );
        let bit = 1 << (address % DECLARED_WORD_BYTES / SLOT_BYTES);
        self.space.declared[(address - ARENA_START) / DECLARED_WORD_BYTES].fetch_or(bit, Relaxed);
        cards::mark_card(address);
    }

    /// Gives the memory back, but keeps its addresses from reuse until the drop. The contents are gone.
    pub fn discard(&self) {
        let mut free = self.free.lock();
        *free = 0..0;
        let mut registry = self.space.lock();
        let bytes = self.bytes.swap(0, Relaxed);
        self.space.used_bytes.fetch_sub(bytes, Relaxed);
        let record = &mut registry.records[self.id.index()];
        self.space.retire(record);
        if bytes != 0 {
            // SAFETY: the chunks are this arena's, and its owner has given up their contents.
            record.chunks.iter().for_each(|chunk| unsafe { memory::release(chunk.clone()) });
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.discard();
        let mut registry = self.space.lock();
        for chunk in std::mem::take(&mut registry.records[self.id.index()].chunks) {
            self.space.set_owner(&chunk, ArenaId::NONE);
            let joined = registry.free.insert(chunk.clone());
            // A page shared with other chunks can go once all of them are free.
            for page in [page_down(chunk.start), page_up(chunk.end) - PAGE_BYTES] {
                if joined.start <= page && page + PAGE_BYTES <= joined.end {
                    // SAFETY: the page is free, and the lock keeps it so.
                    unsafe { memory::release(page..page + PAGE_BYTES) };
                }
            }
        }
        registry.unused_ids.push(self.id);
    }
}

/// The address range that all arenas share, and its side tables.
pub(crate) struct ArenaSpace {
    registry: Mutex<Registry>,
    /// The arena of each card.
    owners: Table<AtomicU32>,
    /// One bit for each slot.
    declared: Table<AtomicU64>,
    pub used_bytes: AtomicUsize,
    overgrown: AtomicBool,
    memory: Reservation,
    /// Held here because arenas, which dirty cards, may outlive the heap.
    _cards: Mapping,
}

pub(crate) struct Registry {
    records: Vec<Record>,
    unused_ids: Vec<ArenaId>,
    free: FreeRanges,
    /// No chunk has ever been beyond this.
    end: usize,
    /// What collectable arenas have taken since the last full collection.
    growth_bytes: usize,
    allowed_growth_bytes: usize,
}

#[derive(Default)]
struct Record {
    state: State,
    chunks: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    Permanent,
    Live,
    #[default]
    Dead,
}

impl ArenaSpace {
    /// The first card holds the heap's own shapes, for gaps of eight bytes and of more.
    pub const WORD_FILLER: usize = ARENA_START;
    pub const ARRAY_FILLER: usize = ARENA_START + size_of::<Shape>();

    pub fn new() -> io::Result<ArenaSpace> {
        let card_table = cards::reserve()?;
        let memory = Reservation::fixed(ARENA_START..ARENA_END)?;
        memory.commit(ARENA_START + CARD_BYTES)?;
        // SAFETY: the addresses were just mapped, are aligned, and are never handed to an arena.
        unsafe {
            (Self::WORD_FILLER as *mut Shape).write(Shape::instance(0, &[]));
            (Self::ARRAY_FILLER as *mut Shape).write(Shape::primitive_array(1));
        }
        let mut free = FreeRanges::default();
        let all = free.insert(ARENA_START + CARD_BYTES..ARENA_END);
        let registry = Registry {
            records: vec![Record::default()],
            unused_ids: Vec::new(),
            free,
            end: all.start,
            growth_bytes: 0,
            allowed_growth_bytes: MIN_GROWTH_BYTES,
        };
        Ok(ArenaSpace {
            registry: Mutex::new(registry),
            owners: Table::new((ARENA_END - ARENA_START) / CARD_BYTES)?,
            declared: Table::new((ARENA_END - ARENA_START) / DECLARED_WORD_BYTES)?,
            used_bytes: AtomicUsize::new(0),
            overgrown: AtomicBool::new(false),
            memory,
            _cards: card_table,
        })
    }

    fn lock(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock()
    }

    /// Holds off the creation, growth and dropping of arenas, which threads outside the VM may do at any time.
    pub fn freeze(&self) -> Arenas<'_> {
        Arenas { space: self, registry: self.lock() }
    }

    #[inline]
    pub fn owner(&self, address: usize) -> ArenaId {
        let owner = self.owners.get(address.wrapping_sub(ARENA_START) / CARD_BYTES);
        owner.map_or(ArenaId::NONE, |owner| ArenaId(owner.load(Relaxed)))
    }

    pub fn is_overgrown(&self) -> bool {
        self.overgrown.load(Relaxed)
    }

    fn set_owner(&self, chunk: &Range<usize>, id: ArenaId) {
        let owners = &self.owners[(chunk.start - ARENA_START) / CARD_BYTES..][..chunk.len() / CARD_BYTES];
        owners.iter().for_each(|owner| owner.store(id.0, Relaxed));
    }

    fn declared_words(&self, cards: &Range<usize>) -> &[AtomicU64] {
        &self.declared[(cards.start - ARENA_START) / DECLARED_WORD_BYTES..][..cards.len() / DECLARED_WORD_BYTES]
    }

    /// Makes sure that the arena is never traced again.
    fn retire(&self, record: &mut Record) {
        record.state = State::Dead;
        let words = record.chunks.iter().flat_map(|chunk| self.declared_words(chunk));
        words.filter(|word| word.load(Relaxed) != 0).for_each(|word| word.store(0, Relaxed));
    }
}

/// The collector's view of all arenas.
pub(crate) struct Arenas<'a> {
    pub space: &'a ArenaSpace,
    pub registry: MutexGuard<'a, Registry>,
}

impl Arenas<'_> {
    /// One more than the highest id.
    pub fn id_count(&self) -> usize {
        self.registry.records.len()
    }

    /// The addresses that chunks may have.
    pub fn range(&self) -> Range<usize> {
        ARENA_START..self.registry.end
    }

    pub fn permanent(&self) -> impl Iterator<Item = ArenaId> {
        let records = self.registry.records.iter().zip(0..);
        records.filter(|(record, _)| record.state == State::Permanent).map(|(_, id)| ArenaId(id))
    }

    pub fn is_live(&self, id: ArenaId) -> bool {
        self.registry.records[id.index()].state != State::Dead
    }

    /// Visits the address of each declared slot of an arena.
    pub fn slots_of(&self, id: ArenaId, mut visit: impl FnMut(usize)) {
        self.registry.records[id.index()].chunks.iter().for_each(|chunk| self.slots_within(chunk, &mut visit));
    }

    /// Visits the address of each declared slot in a range of whole cards.
    pub fn slots_within(&self, cards: &Range<usize>, mut visit: impl FnMut(usize)) {
        for (index, word) in self.space.declared_words(cards).iter().enumerate() {
            let mut bits = word.load(Relaxed);
            while bits != 0 {
                visit(cards.start + index * DECLARED_WORD_BYTES + bits.trailing_zeros() as usize * SLOT_BYTES);
                bits &= bits - 1;
            }
        }
    }

    /// Declares dead the arenas that a full collection did not reach, and returns them.
    pub fn sweep(&mut self, reached: &[bool]) -> Vec<ArenaId> {
        let mut dead = Vec::new();
        let mut live_bytes = 0;
        for (record, id) in self.registry.records.iter_mut().zip(0..).filter(|(record, _)| record.state == State::Live)
        {
            if reached[id as usize] {
                live_bytes += record.chunks.iter().map(Range::len).sum::<usize>();
            } else {
                self.space.retire(record);
                dead.push(ArenaId(id));
            }
        }
        self.registry.growth_bytes = 0;
        self.registry.allowed_growth_bytes = MIN_GROWTH_BYTES.max(live_bytes / 2);
        self.space.overgrown.store(false, Relaxed);
        dead
    }
}
