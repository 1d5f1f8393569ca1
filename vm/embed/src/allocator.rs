//! Keeping the C allocator's memory close to what is in use. Parsed class files and the compiler's work are there.

/// Each generation loads its classes on new threads. With glibc's default of eight arenas a core, what outlives them is
/// scattered over all of those, and resident memory grows with each redeploy.
pub(crate) fn limit_arenas() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // SAFETY: the call has no preconditions.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, cores.max(2) as i32) };
}

/// Gives back the free pages in the middle of the arenas, which glibc keeps by default.
pub(crate) fn trim() {
    // SAFETY: the call has no preconditions.
    unsafe { libc::malloc_trim(0) };
}
