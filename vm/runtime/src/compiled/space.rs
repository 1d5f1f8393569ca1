//! The memory that holds machine code, and the way from an address in it to the code's description.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use parking_lot::Mutex;
use serval_heap::SpaceUsage;

use super::code::Code;

const BYTES: usize = 512 << 20;
/// Code starts at a multiple of this, so each such piece has one owner.
const GRANULE: usize = 128;
const PAGE: usize = 4096;

static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn usage() -> SpaceUsage {
    let used = USED_BYTES.load(Ordering::Relaxed);
    SpaceUsage { used, committed: used.next_multiple_of(PAGE), max: BYTES }
}

pub struct Space {
    start: usize,
    /// One for each granule. Read without a lock: only for addresses that are on a stack, whose code is not freed.
    owners: &'static [AtomicPtr<Code>],
    /// The end of each free range, by its start.
    free: Mutex<BTreeMap<usize, usize>>,
}

impl Space {
    pub fn new() -> io::Result<Space> {
        let start = map(BYTES, libc::PROT_EXEC)?;
        let owners = map(BYTES / GRANULE * size_of::<usize>(), 0)? as *const AtomicPtr<Code>;
        // SAFETY: the mapping is zeroed, large enough and never unmapped.
        let owners = unsafe { std::slice::from_raw_parts(owners, BYTES / GRANULE) };
        Ok(Space { start, owners, free: Mutex::new(BTreeMap::from([(start, start + BYTES)])) })
    }

    /// Takes the lowest free range that is large enough, and fills it with what `make` gives for its address.
    pub fn place(&self, bytes: usize, make: impl FnOnce(usize) -> Vec<u8>) -> Option<Range<usize>> {
        let (mut free, bytes) = (self.free.lock(), (bytes + 1).next_multiple_of(GRANULE));
        let (&start, &end) = free.iter().find(|(start, end)| *end - *start >= bytes)?;
        free.remove(&start);
        free.extend((start + bytes < end).then_some((start + bytes, end)));
        USED_BYTES.fetch_add(bytes, Ordering::Relaxed);
        let content = make(start);
        // SAFETY: the range was free, so no thread runs it.
        unsafe { std::slice::from_raw_parts_mut(start as *mut u8, bytes)[..content.len()].copy_from_slice(&content) };
        Some(start..start + bytes)
    }

    pub fn set_owner(&self, range: Range<usize>, code: *const Code) {
        let owners = &self.owners[(range.start - self.start) / GRANULE..(range.end - self.start) / GRANULE];
        owners.iter().for_each(|owner| owner.store(code.cast_mut(), Ordering::Release));
    }

    /// # Safety
    /// `address` must be a return address on a stack, and the result unused once that frame is gone.
    #[inline]
    pub unsafe fn owner<'a>(&self, address: usize) -> Option<&'a Code> {
        // SAFETY: code is freed only when it is on no stack.
        unsafe { self.owners.get(address.wrapping_sub(self.start) / GRANULE)?.load(Ordering::Acquire).as_ref() }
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

fn map(bytes: usize, extra_protection: i32) -> io::Result<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping.
    let start = unsafe {
        libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE | extra_protection, flags, -1, 0)
    };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as usize) }
}
