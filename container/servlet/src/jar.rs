//! A jar as class loaders see it. Loaders that use the same jar share this.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serval_image::{Jar, is_signature};
use serval_vm::ClassCache;
use serval_webapp::manifest;

use crate::class_caches;

pub struct IndexedJar {
    jar: Jar,
    /// The manifest's main attributes that matter here, unfolded.
    attributes: Vec<(String, String)>,
    /// The versioned folders that apply, newest first.
    versions: Vec<String>,
    pub is_signed: bool,
    /// Opened when the first class is read.
    cache: OnceLock<Option<Arc<ClassCache>>>,
}

const ATTRIBUTES: [&str; 2] = ["Class-Path", "Multi-Release"];

/// The device, inode, length and time of the last write.
type Identity = (u64, u64, u64, i64, i64);
static IN_USE: Mutex<BTreeMap<Identity, Weak<IndexedJar>>> = Mutex::new(BTreeMap::new());

impl IndexedJar {
    pub fn shared(path: &Path) -> io::Result<Arc<IndexedJar>> {
        let file = path.metadata()?;
        let identity = (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        if let Some(known) = IN_USE.lock().get(&identity).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let jar = Arc::new(IndexedJar::open(path)?);
        let mut in_use = IN_USE.lock();
        in_use.retain(|_, jar| jar.strong_count() > 0);
        in_use.insert(identity, Arc::downgrade(&jar));
        Ok(jar)
    }

    pub fn digests_in_use() -> Vec<u64> {
        IN_USE.lock().values().filter_map(Weak::upgrade).map(|jar| jar.digest()).collect()
    }

    fn open(path: &Path) -> io::Result<IndexedJar> {
        let mut releases = BTreeSet::new();
        let mut is_signed = false;
        let jar = Jar::open_listing(path, |name| {
            releases.extend(manifest::release_of(name));
            is_signed |= is_signature(name);
        })?;
        let mut attributes = manifest::main_attributes(&jar.read(manifest::FILE)?.unwrap_or_default());
        attributes.retain(|(name, _)| ATTRIBUTES.iter().any(|wanted| wanted.eq_ignore_ascii_case(name)));
        let versions = manifest::versioned_folders(&attributes, &releases);
        Ok(IndexedJar { jar, attributes, versions, is_signed, cache: OnceLock::new() })
    }

    /// One of [`ATTRIBUTES`].
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    /// The entry that stands in for `name` in a multi-release jar. Folders have none, or scanners would list that alone.
    pub fn versioned(&self, name: &str) -> Option<String> {
        let applies = !name.starts_with("META-INF/") && !name.ends_with('/') && !name.is_empty();
        let candidates = self.versions.iter().filter(|_| applies).map(|folder| [folder, name].concat());
        candidates.into_iter().find(|entry| self.size(&**entry).is_some())
    }

    pub fn cache(&self) -> Option<&Arc<ClassCache>> {
        self.cache.get_or_init(|| class_caches::open(self)).as_ref()
    }
}

impl std::ops::Deref for IndexedJar {
    type Target = Jar;

    fn deref(&self) -> &Jar {
        &self.jar
    }
}
