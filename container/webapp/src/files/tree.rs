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
    /// What the app has added, changed or deleted. Unless the tree is being unpacked, only its class path is looked at.
    pub written: BTreeSet<String>,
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

impl Tree {
    pub fn open(home: &Path) -> io::Result<Tree> {
        let manifest = Manifest::of(home)?;
        let (home, root) = (home.to_owned(), home.join(ROOT));
        let mut tree =
            Tree { home, root, manifest, written: BTreeSet::new(), is_unpacking: true, checksums: BTreeMap::new() };
        if let Some(spared) = tree.manifest.spared.take() {
            tree.written = spared;
        } else if tree.is_stale() {
            tree.written = tree.written_below("")?;
            tree.manifest.spared = Some(tree.written.clone());
            tree.save_manifest()?;
        } else {
            tree.written = &tree.written_below(CLASSES)? | &tree.written_below(LIB)?;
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

    fn is_stale(&self) -> bool {
        let is_damaged = |(name, file): (&String, &Unpacked)| file.is_damaged(&self.root.join(name));
        self.manifest.index_format != INDEX_FORMAT || self.manifest.files.iter().any(is_damaged)
    }

    fn written_below(&self, folder: &str) -> io::Result<BTreeSet<String>> {
        let within = |name: String| Path::new(folder).join(name).to_string_lossy().into_owned();
        let present = files_in(&self.root.join(folder))?.into_iter().map(within);
        let unpacked = self.manifest.files.keys().filter(|name| Path::new(name).starts_with(folder)).cloned();
        let mut names: BTreeSet<String> = present.chain(unpacked).collect();
        names.retain(|name| self.manifest.files.get(name).is_none_or(|file| file.is_written(&self.root.join(name))));
        Ok(names)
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
    /// Nobody has touched it, and yet it has another size.
    fn is_damaged(&self, path: &Path) -> bool {
        Stamp::of(path).is_ok_and(|stamp| stamp.changed() == self.changed && stamp.size != self.size)
    }

    /// A copy of `data/` has other times, so these alone do not tell.
    fn is_written(&self, path: &Path) -> bool {
        let is_untouched = Stamp::of(path).is_ok_and(|stamp| stamp.changed() == self.changed);
        !is_untouched && !self.has_same_contents(path)
    }

    fn has_same_contents(&self, path: &Path) -> bool {
        Stamp::of(path).is_ok_and(|stamp| stamp.size == self.size)
            && checksum_of(path).is_ok_and(|checksum| checksum == self.checksum)
    }
}

/// As an archive states it for an [`Entry`].
fn checksum_of(path: &Path) -> io::Result<u32> {
    let mut reader = flate2::CrcReader::new(BufReader::with_capacity(64 << 10, File::open(path)?));
    io::copy(&mut reader, &mut io::sink())?;
    Ok(reader.crc().sum())
}
