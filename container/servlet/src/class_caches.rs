//! `work/classes`: for each jar, the classes that have been loaded from it, inflated, with the verifier's verdicts.
//!
//! A file is named by its jar's digest, in a folder for this build of the program. Without that folder there are no caches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::{fs, io};

use parking_lot::Mutex;
use serval_image::Jar;
use serval_vm::ClassCache;

use crate::jar::IndexedJar;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static OPEN: Mutex<BTreeMap<u64, Weak<ClassCache>>> = Mutex::new(BTreeMap::new());

/// Room for the verdicts of a small jar to be replaced many times, as the jars around it change.
const SPARE_BYTES: u64 = 256 << 10;

/// What other builds have left is removed, since their verifier may have judged differently.
pub fn enable(work: &Path) -> io::Result<()> {
    let build = format!("{:x}", serval_vm::build_stamp(&[])?);
    let folder = work.join("classes").join(&build);
    fs::create_dir_all(&folder)?;
    FOLDER.get_or_init(|| folder);
    for entry in fs::read_dir(work.join("classes"))? {
        let entry = entry?;
        if entry.file_name() != *build {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

pub fn open(jar: &Jar) -> Option<Arc<ClassCache>> {
    let mut open = OPEN.lock();
    open.get(&jar.digest()).and_then(Weak::upgrade).or_else(|| {
        let capacity = jar.total_size().saturating_mul(2).saturating_add(SPARE_BYTES);
        let cache = Arc::new(ClassCache::open(FOLDER.get()?.join(file_name(jar.digest())), capacity as usize)?);
        open.insert(jar.digest(), Arc::downgrade(&cache));
        Some(cache)
    })
}

/// Removes the caches of jars that no loader has.
pub fn sweep() -> io::Result<()> {
    let Some(folder) = FOLDER.get() else { return Ok(()) };
    let mut open = OPEN.lock();
    open.retain(|_, cache| cache.strong_count() > 0);
    let wanted: BTreeSet<String> = open.keys().copied().chain(IndexedJar::digests_in_use()).map(file_name).collect();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !wanted.contains(&*entry.file_name().to_string_lossy()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn file_name(digest: u64) -> String {
    format!("{digest:016x}")
}
