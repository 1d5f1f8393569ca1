//! The cache of jars: for each, a private copy, its index and its static files, shared by every app that has it.
//!
//! An item is built under another name and then renamed, so a crash leaves no partial one. One that is found damaged
//! is built again.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fs, io};

use parking_lot::Mutex;
use serval_classfile::digest;

use super::archive::{Archive, ArchiveLimits, Entry};
use super::library::{Contents, Library};
use super::{Budget, Stamp};
use crate::problem::{Place, Problem};

/// Part of every key. Raise it when a scan or a translation would give something else than before.
const INDEX_FORMAT: u32 = 3;
const JAR: &str = "library.jar";
/// The digest of what follows, then the packed [`Contents`].
const INDEX: &str = "index";
const RESOURCES: &str = "resources";

pub(crate) struct Store {
    folder: PathBuf,
    pub limits: ArchiveLimits,
    in_use: Mutex<HashMap<String, Weak<Mutex<()>>>>,
}

/// Keeps an item from being swept. Its lock is held while the item is built.
type Pin = Arc<Mutex<()>>;

pub(crate) struct Item {
    pub folder: PathBuf,
    pub pin: Pin,
}

pub(crate) enum Origin<'a> {
    File(&'a Path),
    Nested(&'a Archive, &'a Entry),
}

impl Store {
    pub fn open(folder: PathBuf, limits: ArchiveLimits) -> io::Result<Store> {
        fs::create_dir_all(&folder)?;
        Ok(Store { folder, limits, in_use: Mutex::default() })
    }

    /// The jar from `origin`, with its private copy at `link` if that is given.
    pub fn jar(&self, label: &str, origin: Origin, link: Option<&Path>, budget: &Budget) -> Result<Library, Problem> {
        let failed = |error: io::Error| Place::file(label).fatal(error);
        let mut hasher = DefaultHasher::new();
        let size = match origin {
            Origin::File(path) => Stamp::of(path).inspect(|stamp| stamp.hash(&mut hasher)).map_err(failed)?.size,
            Origin::Nested(_, entry) => {
                (&entry.name, entry.checksum, entry.size).hash(&mut hasher);
                entry.size
            }
        };
        let key = format!("{INDEX_FORMAT}-{:016x}", hasher.finish());
        let item = self.folder.join(&key);
        let pin = self.pin(&key);
        let building = pin.lock();
        let contents = match load(&item, size) {
            Some(contents) => budget.spend_bytes(contents.inflated_bytes).map(|()| contents)?,
            None => self.build(&item, label, &origin, budget)?,
        };
        drop(building);
        let mut path = item.join(JAR);
        if let Some(link) = link {
            // A link gives the jar its own name, which libraries look at.
            link_or_copy(&path, link).map_err(failed)?;
            path = link.to_owned();
        }
        let resources = contents.has_resources.then(|| item.join(RESOURCES));
        Ok(Library {
            label: label.to_owned(),
            path,
            is_jar: true,
            resources,
            contents,
            item: Some(Item { folder: item, pin }),
        })
    }

    fn pin(&self, key: &str) -> Pin {
        let mut in_use = self.in_use.lock();
        let pin = in_use.get(key).and_then(Weak::upgrade).unwrap_or_default();
        in_use.insert(key.to_owned(), Arc::downgrade(&pin));
        pin
    }

    fn build(&self, item: &Path, label: &str, origin: &Origin, budget: &Budget) -> Result<Contents, Problem> {
        let failed = |error: io::Error| Place::file(label).fatal(error);
        let draft = item.with_extension("draft");
        for stale in [item, &draft].into_iter().filter(|path| path.exists()) {
            fs::remove_dir_all(stale).map_err(failed)?;
        }
        fs::create_dir_all(&draft).map_err(failed)?;
        match origin {
            Origin::File(path) => fs::copy(path, draft.join(JAR)).map(drop).map_err(failed)?,
            Origin::Nested(archive, entry) => archive.extract(entry, &draft, JAR)?,
        }
        let jar = Archive::open(&draft.join(JAR), label, self.limits)?;
        let contents = Contents::scan_jar(&jar, &draft.join(RESOURCES), budget)?;
        let index = postcard::to_allocvec(&contents).map_err(|error| Place::file(label).fatal(error))?;
        fs::write(draft.join(INDEX), [&digest(&index).to_le_bytes()[..], &index].concat()).map_err(failed)?;
        fs::rename(&draft, item).map_err(failed)?;
        Ok(contents)
    }

    pub fn sweep(&self) -> io::Result<()> {
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, pin| pin.strong_count() > 0);
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !path.file_stem().and_then(|key| key.to_str()).is_some_and(|key| in_use.contains_key(key)) {
                fs::remove_dir_all(path)?;
            }
        }
        Ok(())
    }
}

/// Not every file system has links.
pub(super) fn link_or_copy(file: &Path, link: &Path) -> io::Result<()> {
    fs::hard_link(file, link).or_else(|_| fs::copy(file, link).map(drop))
}

fn load(item: &Path, size: u64) -> Option<Contents> {
    let index = fs::read(item.join(INDEX)).ok()?;
    let (_, packed) = index.split_first_chunk().filter(|(sum, packed)| u64::from_le_bytes(**sum) == digest(packed))?;
    let contents: Contents = postcard::from_bytes(packed).ok()?;
    let has_resources = item.join(RESOURCES).is_dir();
    (fs::metadata(item.join(JAR)).ok()?.len() == size && has_resources == contents.has_resources).then_some(contents)
}
