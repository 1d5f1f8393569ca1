//! Telling builds of the program apart, for the caches that are right for only one.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::class::digest;

/// A number that changes when this program or one of the `others` is replaced.
pub fn build_stamp(others: &[&Path]) -> io::Result<u64> {
    let mut facts = Vec::new();
    for path in [Path::new("/proc/self/exe")].iter().chain(others) {
        let file = path.metadata()?;
        // Some package managers give all files the same time of modification, but nobody sets the time of change.
        facts.extend([file.len() as i64, file.ctime(), file.ctime_nsec()].map(i64::to_le_bytes));
    }
    Ok(digest(facts.as_flattened()))
}
