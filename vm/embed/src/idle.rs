//! Giving memory back to the OS once the program has gone quiet.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serval_runtime::memory::mapped::{self, Releasable};
use serval_runtime::memory::{self, Collection};
use serval_runtime::{Thread, compiled, vm};

/// A program that keeps loading or compiling is tidied this often.
const MOST_BUSY_SECONDS: u32 = 5;

pub(crate) fn give_memory_back() {
    let _program = program_segments();
    // Loading, unloading and compiling leave much free memory in the C allocator, and touch much that is needed no more.
    let activity = || {
        let classes = &vm().classes;
        classes.loaded.load(Relaxed) + classes.unloaded.load(Relaxed) + compiled::compilations()
    };
    let (mut tidied_at, mut busy_seconds) = (0, 0);
    loop {
        let before = activity();
        std::thread::sleep(Duration::from_secs(1));
        let is_idle = vm().heap.wants_idle_collection();
        if is_idle && let Ok(thread) = Thread::attach() {
            memory::collect(&thread, Collection::Shrinking, "Idle");
        }
        let now = activity();
        busy_seconds += u32::from(now != tidied_at);
        if is_idle || now != tidied_at && (now == before || busy_seconds >= MOST_BUSY_SECONDS) {
            tidy();
            (tidied_at, busy_seconds) = (now, 0);
        }
    }
}

pub(crate) fn tidy() {
    crate::allocator::trim();
    mapped::release();
}

/// The program's code and constants, most of which serve only to start, load and compile.
fn program_segments() -> Vec<Releasable> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        const PAGE_BYTES: u64 = 4096;
        // SAFETY: the C library describes a loaded object, and the first is the program, which stays loaded. Pages that
        // a read-only segment has to itself are never written.
        unsafe {
            for segment in std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()) {
                let start = (*object).dlpi_addr + segment.p_vaddr;
                let pages = start.next_multiple_of(PAGE_BYTES)..(start + segment.p_filesz) / PAGE_BYTES * PAGE_BYTES;
                if segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0 && !pages.is_empty() {
                    let releasable = Releasable::new(pages.start as *const u8, (pages.end - pages.start) as usize);
                    (*found.cast::<Vec<Releasable>>()).push(releasable);
                }
            }
        }
        1
    }
    let mut found = Vec::new();
    // SAFETY: `visit` gets the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}
