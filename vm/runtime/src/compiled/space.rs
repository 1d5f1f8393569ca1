//! The memory that holds machine code, and the way from an address in it to the code's description.

use std::collections::BTreeMap;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use memmap2::MmapOptions;
use parking_lot::Mutex;
use serval_heap::{Reservation, SpaceUsage};

use super::code::Code;

pub const MAX_CODE_BYTES: usize = 512 << 20;
/// Code starts at a multiple of this, so each such piece has one owner.
const GRANULE: usize = 128;
const PAGE: usize = 4096;

static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn usage() -> SpaceUsage {
    let used = USED_BYTES.load(Ordering::Relaxed);
    SpaceUsage { used, committed: used.next_multiple_of(PAGE), max: MAX_CODE_BYTES }
}

pub struct Space {
    memory: Reservation,
    /// One for each granule. Read without a lock: only for addresses that are on a stack, whose code is not freed.
    owners: &'static [AtomicPtr<Code>],
    /// The end of each free range, by its start.
    free: Mutex<BTreeMap<usize, usize>>,
}

impl Space {
    pub fn new() -> io::Result<Space> {
        const GRANULES: usize = MAX_CODE_BYTES / GRANULE;
        let memory = Reservation::for_code(MAX_CODE_BYTES)?;
        let owners = MmapOptions::new().len(GRANULES * size_of::<usize>()).no_reserve_swap().map_anon()?;
        let owners = ManuallyDrop::new(owners).as_mut_ptr().cast::<AtomicPtr<Code>>();
        // SAFETY: the mapping is zeroed, large enough and never unmapped.
        let owners = unsafe { std::slice::from_raw_parts(owners, GRANULES) };
        let free = BTreeMap::from([(memory.start(), memory.start() + MAX_CODE_BYTES)]);
        Ok(Space { memory, owners, free: Mutex::new(free) })
    }

    /// Takes the lowest free range that is large enough, and fills it with what `make` gives for its address.
    pub fn place(&self, bytes: usize, make: impl FnOnce(usize) -> Vec<u8>) -> Option<Range<usize>> {
        let (mut free, bytes) = (self.free.lock(), (bytes + 1).next_multiple_of(GRANULE));
        let (&start, &end) = free.iter().find(|(start, end)| *end - *start >= bytes)?;
        self.memory.commit(start + bytes).ok()?;
        free.remove(&start);
        free.extend((start + bytes < end).then_some((start + bytes, end)));
        USED_BYTES.fetch_add(bytes, Ordering::Relaxed);
        let content = make(start);
        // SAFETY: the range was free, so no thread runs it.
        unsafe { std::slice::from_raw_parts_mut(start as *mut u8, bytes)[..content.len()].copy_from_slice(&content) };
        Some(start..start + bytes)
    }

    pub fn set_owner(&self, range: Range<usize>, code: *const Code) {
        let owners =
            &self.owners[(range.start - self.memory.start()) / GRANULE..(range.end - self.memory.start()) / GRANULE];
        owners.iter().for_each(|owner| owner.store(code.cast_mut(), Ordering::Release));
    }

    /// # Safety
    /// `address` must be a return address on a stack, and the result unused once that frame is gone.
    #[inline]
    pub unsafe fn owner<'a>(&self, address: usize) -> Option<&'a Code> {
        // SAFETY: code is freed only when it is on no stack.
        unsafe {
            self.owners.get(address.wrapping_sub(self.memory.start()) / GRANULE)?.load(Ordering::Acquire).as_ref()
        }
    }

    /// # Safety
    /// No thread may run the range again.
    pub unsafe fn release(&self, range: Range<usize>) {
        USED_BYTES.fetch_sub(range.len(), Ordering::Relaxed);
        let mut free = self.free.lock();
        let start = free
            .range(..range.start)
            .next_back()
            .filter(|before| *before.1 == range.start)
            .map_or(range.start, |it| *it.0);
        let end = free.remove(&range.end).unwrap_or(range.end);
        free.insert(start, end);
        let pages = start.max(range.start - range.start % PAGE).next_multiple_of(PAGE)
            ..end.min(range.end + PAGE - 1) / PAGE * PAGE;
        if !pages.is_empty() {
            // SAFETY: these pages are wholly free.
            unsafe { libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED) };
        }
    }
}
