//! Reserved address ranges and raw access to them. A page costs nothing until it is touched.

use std::io;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{ptr, slice};

use crate::layout::{MB, PAGE_BYTES};

const WRITABLE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Zeroed address space, unmapped on drop.
pub struct Mapping(Range<usize>);

impl Mapping {
    /// Maps exactly `range` for writing, and fails if any of it is in use.
    pub fn fixed(range: Range<usize>) -> io::Result<Mapping> {
        Ok(Mapping::new(Some(range.start), range.len(), WRITABLE)?.with_small_pages())
    }

    fn new(start: Option<usize>, bytes: usize, protection: libc::c_int) -> io::Result<Mapping> {
        let placement = if start.is_some() { libc::MAP_FIXED_NOREPLACE } else { 0 };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
        // SAFETY: without MAP_FIXED, no existing mapping is replaced.
        let mapped = unsafe { libc::mmap(start.unwrap_or(0) as *mut _, bytes, protection, flags, -1, 0) };
        if mapped == libc::MAP_FAILED {
            let error = io::Error::last_os_error();
            let remedy = match error.kind() {
                io::ErrorKind::OutOfMemory => "; lower the maximum heap size, or raise `ulimit -v` and `ulimit -d`",
                _ => "",
            };
            let message = format!("cannot reserve {bytes} bytes of address space: {error}{remedy}");
            return Err(io::Error::new(error.kind(), message));
        }
        let mapping = Mapping(mapped as usize..mapped as usize + bytes);
        // Kernels before 4.17 take the address as a hint.
        match start.filter(|start| *start != mapping.0.start) {
            Some(start) => Err(io::Error::other(format!("the heap's addresses from {start:#x} are in use"))),
            None => Ok(mapping),
        }
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Where huge pages are the default, one touched byte would cost 2 MB.
    fn with_small_pages(self) -> Mapping {
        self.advise(self.range(), libc::MADV_NOHUGEPAGE);
        self
    }

    /// Asks for huge pages except in the first `head` and last `tail` bytes, which is all that a small heap touches.
    pub fn with_huge_pages(self, head: usize, tail: usize) -> Mapping {
        self.advise(self.0.start + head..self.0.end - tail, libc::MADV_HUGEPAGE);
        self
    }

    fn advise(&self, range: Range<usize>, page_size_advice: libc::c_int) {
        if !range.is_empty() {
            // SAFETY: advice on page sizes changes no contents. A kernel without huge pages refuses it, harmlessly.
            unsafe { libc::madvise(range.start as *mut _, range.len(), page_size_advice) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}

/// Addresses that become usable from the bottom up. The rest count against no limit on writable memory.
pub struct Reservation {
    mapping: Mapping,
    protection: libc::c_int,
    usable_end: AtomicUsize,
}

impl Reservation {
    /// How much becomes usable at a time.
    const STEP_BYTES: usize = 4 * MB;

    pub(crate) fn fixed(range: Range<usize>) -> io::Result<Reservation> {
        let mapping = Mapping::new(Some(range.start), range.len(), libc::PROT_NONE)?.with_small_pages();
        Ok(Reservation { mapping, protection: WRITABLE, usable_end: range.start.into() })
    }

    pub fn for_code(bytes: usize) -> io::Result<Reservation> {
        let mapping = Mapping::new(None, bytes, libc::PROT_NONE)?;
        Ok(Reservation { usable_end: mapping.0.start.into(), mapping, protection: WRITABLE | libc::PROT_EXEC })
    }

    pub fn start(&self) -> usize {
        self.mapping.0.start
    }

    /// Makes all addresses below `end` usable.
    pub fn commit(&self, end: usize) -> io::Result<()> {
        let start = self.usable_end.load(Acquire);
        if end <= start {
            return Ok(());
        }
        let end = end.next_multiple_of(Self::STEP_BYTES).min(self.mapping.0.end);
        // SAFETY: the range is this value's own, and only gains rights.
        if unsafe { libc::mprotect(start as *mut _, end - start, self.protection) } != 0 {
            return Err(io::Error::last_os_error());
        }
        self.usable_end.fetch_max(end, Release);
        Ok(())
    }
}

/// A side table of integers, all zero at first.
pub struct Table<T>(Mapping, PhantomData<T>);

/// Types of which zero bytes are a value.
pub trait Integer {}
impl Integer for u16 {}
impl Integer for u32 {}
impl Integer for u64 {}
impl Integer for std::sync::atomic::AtomicU32 {}
impl Integer for std::sync::atomic::AtomicU64 {}

impl<T: Integer> Table<T> {
    pub fn new(length: usize) -> io::Result<Table<T>> {
        Ok(Table(Mapping::new(None, length * size_of::<T>(), WRITABLE)?.with_small_pages(), PhantomData))
    }

    /// Zeroes the entries, giving whole pages back.
    pub fn clear(&mut self, entries: Range<usize>) {
        let entries = self[entries].as_mut_ptr_range();
        // SAFETY: the entries are borrowed exclusively, and zero is a value of theirs.
        unsafe { release(entries.start as usize..entries.end as usize) }
    }

    /// Zeroes the table and gives all of its pages back.
    pub fn reset(&mut self) {
        self.clear(0..self.len());
    }
}

impl<T: Integer> Deref for Table<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let range = &self.0.0;
        // SAFETY: the mapping is this table's own, page-aligned and initialized.
        unsafe { slice::from_raw_parts(range.start as *const T, range.end.wrapping_sub(range.start) / size_of::<T>()) }
    }
}

impl<T: Integer> DerefMut for Table<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the table is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.0.0.start as *mut T, self.len()) }
    }
}

/// # Safety
/// `address` is mapped, aligned and holds a `T`.
#[inline(always)]
pub unsafe fn load<T: Copy>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address as *const T).read() }
}

/// # Safety
/// `address` is mapped and aligned, and no other thread uses it.
#[inline(always)]
pub unsafe fn store<T: Copy>(address: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { (address as *mut T).write(value) }
}

/// # Safety
/// The range is mapped and no other thread uses it.
#[inline]
pub unsafe fn fill(range: Range<usize>, byte: u8) {
    // SAFETY: the caller's promise.
    unsafe { ptr::write_bytes(range.start as *mut u8, byte, range.len()) }
}

/// Overwrites freed memory with what is neither a shape's address nor a length.
///
/// # Safety
/// As for [`fill`].
pub unsafe fn poison(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { fill(range, 0xAB) }
}

/// Zeroes the range, giving its whole pages back to the OS.
///
/// # Safety
/// As for [`fill`].
pub unsafe fn release(range: Range<usize>) {
    let pages = page_up(range.start)..page_down(range.end);
    // SAFETY: all of these lie in the caller's range. Locked pages cannot be dropped, and are zeroed by hand.
    unsafe {
        if !pages.is_empty() && libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED) == 0 {
            fill(range.start..pages.start, 0);
            fill(pages.end..range.end, 0);
        } else {
            fill(range, 0);
        }
    }
}

#[inline(always)]
pub fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}

pub fn page_up(address: usize) -> usize {
    address.next_multiple_of(PAGE_BYTES)
}

pub fn page_down(address: usize) -> usize {
    address & !(PAGE_BYTES - 1)
}
