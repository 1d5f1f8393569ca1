//! Surviving an access to a mapped file that has been truncated, or whose disk is full.
//!
//! The access cannot throw where it is, so it is finished on a stand-in page. At its next poll the thread puts the file's
//! page back and throws `InternalError`, as HotSpot does.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::{Thread, Thrown, exception};

const PAGE_BYTES: usize = 4096;

/// For each page that has a stand-in, a second mapping of the file's page. A private mapping cannot be given one.
static DISPLACED: Mutex<BTreeMap<usize, Option<usize>>> = Mutex::new(BTreeMap::new());

impl Thread {
    /// Gives whether the access that has faulted can be tried again.
    ///
    /// # Safety
    /// This thread must be handling a SIGBUS for which the kernel has found nothing behind `address`.
    pub unsafe fn survive_mapping_fault(&self, address: usize) -> bool {
        let page = address & !(PAGE_BYTES - 1);
        let mut displaced = DISPLACED.lock();
        if let std::collections::btree_map::Entry::Vacant(entry) = displaced.entry(page) {
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: the page has no content to lose. An old size of zero asks for a second mapping.
            let (copy, stand_in) = unsafe {
                let copy = libc::mremap(page as _, 0, PAGE_BYTES, libc::MREMAP_MAYMOVE);
                (copy, libc::mmap(page as _, PAGE_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0))
            };
            if stand_in == libc::MAP_FAILED {
                return false;
            }
            entry.insert((copy != libc::MAP_FAILED).then_some(copy as usize));
        }
        self.arm(super::safepoint::MAPPING_FAULT);
        true
    }

    pub(super) fn throw_mapping_fault(&self) -> Thrown {
        let mut displaced = DISPLACED.lock();
        while let Some((page, copy)) = displaced.pop_first() {
            if let Some(copy) = copy {
                let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
                // SAFETY: it moves the file's page back over its stand-in.
                unsafe { libc::mremap(copy as _, PAGE_BYTES, PAGE_BYTES, flags, page) };
            }
        }
        drop(displaced);
        self.throw(exception::INTERNAL, "a fault occurred in a recent unsafe memory access operation")
    }
}
