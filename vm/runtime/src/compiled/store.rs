//! A file of compiled code, from which later loaders and later processes take it in place of compiling.
//!
//! A record is found by the content of its method's class, and means nothing to the runtime: the compiler writes it, and
//! checks it before use. A method has a few versions, because code that was compiled again after deoptimizing often
//! names classes that a program has not loaded when the method first gets hot. Nothing here fails: what cannot be stored
//! or read is absent.

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::class::ClassCache;
use crate::{Method, Thread, vm};

const VERSIONS: u8 = 4;
const CAPACITY: usize = 128 << 20;
/// A file that is full or damaged is started anew with this much of its newest code.
const CARRIED_OVER: usize = CAPACITY / 2;
/// The key of the record that says which program and processor the code is for.
const MAKER: u64 = 0;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static RECORDS: RwLock<Option<Arc<ClassCache>>> = RwLock::new(None);

/// The compiler's hold on the file.
pub struct Store {
    path: PathBuf,
    maker: Vec<u8>,
    /// Only one process at a time has the folder.
    _lock: File,
}

/// Has code stored in this folder, unless the configuration has made a choice.
pub fn store_code_in(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

impl Store {
    pub fn folder() -> Option<&'static Path> {
        vm().config.code_store.as_deref().or(FOLDER.get().map(PathBuf::as_path)).filter(|&path| path != Path::new(""))
    }

    /// Drops the code of any other `maker`, and code that another user could have written.
    pub fn open(folder: &Path, maker: Vec<u8>) -> Option<Store> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
        let lock = File::open(folder).ok().filter(|lock| lock.try_lock().is_ok())?;
        let store = Store { path: folder.join("compiled-code"), maker, _lock: lock };
        match store.open_file().filter(|records| records.read(MAKER).is_some_and(|maker| maker == store.maker)) {
            Some(records) => {
                records.release();
                *RECORDS.write() = Some(Arc::new(records));
            }
            None => store.start_anew(),
        }
        Some(store)
    }

    fn open_file(&self) -> Option<ClassCache> {
        ClassCache::open(self.path.clone(), CAPACITY).filter(ClassCache::is_private)
    }

    fn start_anew(&self) {
        let _ = fs::remove_file(&self.path);
        let fresh = self.open_file().filter(|fresh| fresh.append(MAKER, &self.maker));
        if let (Some(old), Some(fresh)) = (records(), &fresh) {
            old.copy_newest(fresh, CARRIED_OVER);
        }
        *RECORDS.write() = fresh.map(Arc::new);
    }

    /// Gives what `adopt` makes of the latest version that it accepts, among those later than the method has had. It may
    /// reach a safepoint.
    pub fn find<T>(
        &self,
        thread: &Thread,
        method: &'static Method,
        mut adopt: impl FnMut(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let (records, next) = (records()?, &method.history().next_version);
        keys(method, next.load(Relaxed)).rev().find_map(|(version, key)| {
            let record = thread.outside(|| records.read(key))?;
            adopt(&record).inspect(|_| next.store(version + 1, Relaxed))
        })
    }

    /// Stores the method's next version.
    pub fn add(&self, method: &'static Method, record: &[u8]) {
        let (Some(records), next) = (records(), &method.history().next_version) else { return };
        let Some((version, key)) = keys(method, next.load(Relaxed).min(VERSIONS - 1)).next() else { return };
        next.store(version + 1, Relaxed);
        if !records.append(key, record) && records.is_abandoned() {
            self.start_anew();
            self::records().map(|records| records.append(key, record));
        }
    }
}

/// Whether there is a record of this version of the method or a later one.
pub(super) fn has(method: &Method, version: u8) -> bool {
    RECORDS.read().as_ref().is_some_and(|records| keys(method, version).any(|(_, key)| records.contains(key)))
}

fn records() -> Option<Arc<ClassCache>> {
    RECORDS.read().clone()
}

fn keys(method: &Method, first: u8) -> impl DoubleEndedIterator<Item = (u8, u64)> {
    let base = xxh3_64_with_seed(&method.index().to_le_bytes(), method.class.likeness());
    (first..VERSIONS).map(move |version| (version, base.wrapping_add(version.into())))
}
