//! An archive's files in its home. They are unpacked once, and from then on they are the app's to change.
//!
//! The manifest tells the archive's files from those that the app has written. The files themselves are not synced, which
//! would be slow. Instead, one that a power cut has shortened is recognized and unpacked again.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err::{self as fs, File};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::archive::{Archive, Entry};
use super::store::INDEX_FORMAT;
use super::{CLASSES, LIB, Stamp, replace_durably};
use crate::problem::Problem;

pub(super) const ROOT: &str = "app";
/// Made only after the manifest, so a home that has neither was never run from.
pub(super) const TEMP: &str = "temp";
const MANIFEST: &str = "manifest";

pub(crate) struct Tree {
    home: PathBuf,
    pub root: PathBuf,
    manifest: Manifest,
    /// What the app has added, changed or deleted. Unless the tree is being unpacked, only its class path is searched for additions.
    pub written: BTreeSet<String>,
    /// A folder that had lost all the archive's files, and gets them again.
    pub missing: Option<PathBuf>,
    /// Whether every file that is not `written` is to be unpacked, and the tree then [completed](Tree::complete).
    is_unpacking: bool,
    /// Of the files that have just been unpacked, as the archive states them.
    checksums: BTreeMap<String, u32>,
}

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    /// Of the translation that the classes may have had.
    index_format: u32,
    files: BTreeMap<String, Unpacked>,
    /// While the files are unpacked again: those that are spared, because the app has written them.
    spared: Option<BTreeSet<String>>,
}

/// A file as it was when the app got it.
#[derive(Serialize, Deserialize)]
struct Unpacked {
    size: u64,
    checksum: u32,
    changed: SystemTime,
}

enum Condition {
    Intact,
    /// Nobody has touched it, and yet it has another size.
    Damaged,
    Written,
}

impl Tree {
    pub fn open(home: &Path) -> io::Result<Tree> {
        let manifest = Manifest::of(home)?;
        let (home, root) = (home.to_owned(), home.join(ROOT));
        let (written, checksums) = Default::default();
        let mut tree = Tree { home, root, manifest, written, missing: None, is_unpacking: true, checksums };
        if let Some(spared) = tree.manifest.spared.take() {
            tree.written = spared;
        } else if tree.survey() || tree.manifest.index_format != INDEX_FORMAT {
            tree.written.extend(tree.added_below("")?);
            tree.manifest.spared = Some(tree.written.clone());
            tree.save_manifest()?;
        } else {
            tree.written.extend([tree.added_below(CLASSES)?, tree.added_below(LIB)?].concat());
            tree.is_unpacking = false;
        }
        fs::create_dir_all(&tree.root)?;
        Ok(tree)
    }

    /// Whether the file with this name is to be unpacked now.
    pub fn wants(&self, name: &str) -> bool {
        self.is_unpacking && !self.written.contains(name)
    }

    /// Gives the entry's file this name, if that is wanted.
    pub fn unpack(&mut self, archive: &Archive, entry: &Entry, name: &str) -> Result<(), Problem> {
        if self.wants(name) {
            archive.extract(entry, &self.root, name)?;
            self.checksums.insert(name.to_owned(), entry.checksum);
        }
        Ok(())
    }

    /// As [`Tree::unpack`], for an entry that has been inflated already.
    pub fn copy_in(&mut self, file: &Path, entry: &Entry) -> io::Result<()> {
        let name = &entry.name;
        if self.wants(name) {
            let target = self.root.join(name);
            fs::create_dir_all(target.parent().unwrap_or(&self.root))?;
            fs::copy(file, target)?;
            self.checksums.insert(name.clone(), entry.checksum);
        }
        Ok(())
    }

    /// To be called when files there may have changed since they were unpacked.
    pub fn forget_checksums_below(&mut self, folder: &str) {
        self.checksums.retain(|name, _| !Path::new(name).starts_with(folder));
    }

    /// Notes which of the archive's files the app has changed or deleted. True if any has to be unpacked again.
    fn survey(&mut self) -> bool {
        let has_lost = |folder: &&str| {
            let mut names = self.manifest.files.keys().filter(|name| Path::new(name).starts_with(folder)).peekable();
            names.peek().is_some() && names.all(|name| !self.root.join(name).exists())
        };
        // No app means to delete itself.
        let lost = Some(if self.root.exists() { "WEB-INF" } else { "" }).filter(has_lost);
        self.missing = lost.map(|folder| self.root.join(folder));
        let mut is_damaged = lost.is_some();
        for (name, file) in &self.manifest.files {
            match file.condition(&self.root.join(name)) {
                Condition::Intact => {}
                Condition::Damaged => is_damaged = true,
                Condition::Written if lost.is_some_and(|folder| Path::new(name).starts_with(folder)) => {}
                Condition::Written => _ = self.written.insert(name.clone()),
            }
        }
        is_damaged
    }

    fn added_below(&self, folder: &str) -> io::Result<Vec<String>> {
        let within = |name: String| Path::new(folder).join(name).to_string_lossy().into_owned();
        let present = files_in(&self.root.join(folder))?.into_iter().map(within);
        Ok(present.filter(|name| !self.manifest.files.contains_key(name)).collect())
    }

    /// Whether the tree has a file with this name, and the archive has none.
    pub fn is_added(&self, name: &str) -> bool {
        !self.is_unpacking && !self.manifest.files.contains_key(name) && self.root.join(name).is_file()
    }

    /// One file that the app has added, changed or deleted. It looks no further, since there may be millions.
    pub fn any_written(&self) -> Option<PathBuf> {
        let is_added = |path: &PathBuf| {
            let name = path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy();
            !self.manifest.files.contains_key(&*name)
        };
        let files = WalkDir::new(&self.root).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
        let changed = self.written.first().map(|name| self.root.join(name));
        changed.or_else(|| files.map(walkdir::DirEntry::into_path).take_while(|_| !self.is_unpacking).find(is_added))
    }

    /// Notes what has been unpacked.
    pub fn complete(mut self) -> io::Result<()> {
        if !self.is_unpacking {
            return Ok(());
        }
        for name in files_in(&self.root)?.into_iter().filter(|name| !self.written.contains(name)) {
            let path = self.root.join(&name);
            let checksum = self.checksums.get(&name).map_or_else(|| checksum_of(&path), |checksum| Ok(*checksum))?;
            let stamp = Stamp::of(&path)?;
            self.manifest.files.insert(name, Unpacked { size: stamp.size, checksum, changed: stamp.changed() });
        }
        self.manifest.index_format = INDEX_FORMAT;
        self.manifest.spared = None;
        self.save_manifest()
    }

    fn save_manifest(&self) -> io::Result<()> {
        replace_durably(&self.home.join(MANIFEST), &serde_json::to_vec(&self.manifest)?)
    }
}

/// Leaves of a home what the app has written. If that is nothing, the folder goes too.
pub(super) fn delete_unpacked_files(home: &Path) -> io::Result<()> {
    let manifest = Manifest::of(home)?;
    let root = home.join(ROOT);
    let is_unpacked = |path: &Path| {
        let Some(name) = path.strip_prefix(&root).ok().and_then(Path::to_str) else {
            return path.with_extension("") == home.join(MANIFEST);
        };
        match &manifest.spared {
            Some(spared) => !spared.contains(name),
            None => manifest.files.get(name).is_some_and(|file| file.has_same_contents(path)),
        }
    };
    for entry in WalkDir::new(home).contents_first(true) {
        let entry = entry?;
        if entry.file_type().is_dir() {
            // One that is not empty stays.
            let _ = fs::remove_dir(entry.path());
        } else if entry.file_type().is_file() && is_unpacked(entry.path()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// The relative names of all but folders, below a folder that may be absent. The app's links are not followed.
fn files_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    if !folder.is_dir() {
        return Ok(names);
    }
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if let (false, Ok(name)) = (entry.file_type().is_dir(), entry.path().strip_prefix(folder)) {
            names.push(name.to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

impl Manifest {
    fn of(home: &Path) -> io::Result<Manifest> {
        let text = match fs::read(home.join(MANIFEST)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            text => text?,
        };
        if let Ok(manifest) = serde_json::from_slice(&text) {
            return Ok(manifest);
        }
        // If the manifest has been lost, any file may be the app's.
        let has_run = !text.is_empty() || home.join(TEMP).exists();
        let spared = if has_run { files_in(&home.join(ROOT))? } else { Vec::new() };
        Ok(Manifest { spared: Some(spared.into_iter().collect()), ..Manifest::default() })
    }
}

impl Unpacked {
    fn condition(&self, path: &Path) -> Condition {
        match Stamp::of(path).ok().filter(|stamp| stamp.changed() == self.changed) {
            Some(untouched) if untouched.size == self.size => Condition::Intact,
            Some(_) => Condition::Damaged,
            // A copy of `data/` has other times, so these alone do not tell.
            None if self.has_same_contents(path) => Condition::Intact,
            None => Condition::Written,
        }
    }

    fn has_same_contents(&self, path: &Path) -> bool {
        Stamp::of(path).is_ok_and(|stamp| stamp.size == self.size)
            && checksum_of(path).is_ok_and(|checksum| checksum == self.checksum)
    }
}

/// As an archive states it for an [`Entry`].
pub(super) fn checksum_of(path: &Path) -> io::Result<u32> {
    let mut reader = flate2::CrcReader::new(BufReader::with_capacity(64 << 10, File::open(path)?));
    io::copy(&mut reader, &mut io::sink())?;
    Ok(reader.crc().sum())
}
