//! Letting go of the pages of mapped files.
//!
//! Loading a class reads all of its file, and the kernel maps the pages around it too. Little of that is read again. A
//! released page stays in the kernel's cache, first in line to be reclaimed, and comes back when it is touched.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// Lengths, by address.
static MAPPINGS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// While it exists, [`release`] covers a range.
pub struct Releasable(usize);

impl Releasable {
    /// # Safety
    /// `start` must be the start of a page. The range must map a file, never be written, and outlast the result.
    pub unsafe fn new(start: *const u8, length: usize) -> Releasable {
        MAPPINGS.lock().insert(start as usize, length);
        Releasable(start as usize)
    }

    /// Lets go of this range alone.
    pub fn release(&self) {
        // SAFETY: the pages come back from the file as they were, and the range outlasts `self`.
        unsafe { libc::madvise(self.0 as *mut _, MAPPINGS.lock()[&self.0], libc::MADV_DONTNEED) };
    }
}

impl Drop for Releasable {
    fn drop(&mut self) {
        MAPPINGS.lock().remove(&self.0);
    }
}

pub fn release() {
    for (&start, &length) in MAPPINGS.lock().iter() {
        for advice in [libc::MADV_COLD, libc::MADV_DONTNEED] {
            // SAFETY: the pages come back from the file as they were, and the lock keeps the range mapped.
            unsafe { libc::madvise(start as *mut _, length, advice) };
        }
    }
}
