//! The cache of jars: for each, a private copy, its index and its static files, shared by every app that has it.
//!
//! An item is sealed with a digest of all its files, which a process checks before it first uses the item, and again if
//! the index has been touched since. One that is partial or damaged is built again.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use fs_err as fs;
use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3Default;

use super::archive::{Archive, ArchiveLimits, Entry};
use super::library::{Contents, Library};
use super::{Budget, Stamp, files_below};
use crate::problem::{Place, Problem};

/// Part of every key. Raise it when a scan or a translation would give something else than before.
pub(super) const INDEX_FORMAT: u32 = 6;
pub(super) const JAR: &str = "library.jar";
/// The packed [`Contents`].
const INDEX: &str = "index";
const RESOURCES: &str = "resources";
const SEAL: &str = "seal";

pub(crate) struct Store {
    folder: PathBuf,
    pub limits: ArchiveLimits,
    in_use: Mutex<HashMap<String, Weak<Mutex<Option<Stamp>>>>>,
}

/// Keeps an item from being swept. Its lock is held while the item is built, and guards the stamp that its index had when
/// it was last found sound.
type Pin = Arc<Mutex<Option<Stamp>>>;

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
        let (mut checked, index_stamp) = (pin.lock(), || Stamp::of(&item.join(INDEX)).ok());
        let is_sound = checked.is_some() && *checked == index_stamp() || is_sealed(&item);
        let contents = match is_sound.then(|| load(&item, size)).flatten() {
            Some(contents) => budget.spend_bytes(contents.inflated_bytes).map(|()| contents)?,
            None => self.build(&item, label, &origin, budget)?,
        };
        *checked = index_stamp();
        drop(checked);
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
        fs::write(draft.join(INDEX), index).map_err(failed)?;
        seal(&draft).and_then(|()| fs::rename(&draft, item)).map_err(failed)?;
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

/// To be called after each change to an item's files.
pub(super) fn seal(item: &Path) -> io::Result<()> {
    fs::write(item.join(SEAL), digest(item)?)
}

fn is_sealed(item: &Path) -> bool {
    fs::read(item.join(SEAL)).is_ok_and(|seal| digest(item).is_ok_and(|digest| seal == digest))
}

fn digest(item: &Path) -> io::Result<[u8; 8]> {
    let mut hasher = Xxh3Default::new();
    for name in files_below(item)?.iter().filter(|name| *name != SEAL) {
        hasher.update(name.as_bytes());
        io::copy(&mut io::BufReader::with_capacity(64 << 10, fs::File::open(item.join(name))?), &mut hasher)?;
    }
    Ok(hasher.digest().to_le_bytes())
}

fn load(item: &Path, size: u64) -> Option<Contents> {
    let contents: Contents = postcard::from_bytes(&fs::read(item.join(INDEX)).ok()?).ok()?;
    let has_resources = item.join(RESOURCES).is_dir();
    (fs::metadata(item.join(JAR)).ok()?.len() == size && has_resources == contents.has_resources).then_some(contents)
}
