//! Keeps what a folder app writes to its class path, which is a private copy that goes with its generation.
//!
//! ```text
//! data/apps/NAME/folder/classes/       each file as the app has left it
//!                       classes.json   their names, with what the folder had then; a name without a file was deleted
//! ```
//!
//! Nothing is written back to the folder, which may be read-only or a build's output. Class files are not kept.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::homes::{Home, copy_aside};
use super::tree::checksum_of;
use super::{Stamp, files_below, replace_durably};

const SAVED: &str = "classes";
const INDEX: &str = "classes.json";
/// In a private folder, from a generation's start until its writes are saved.
const RECORD: &str = "running.json";

/// For each saved name, the checksum of the folder's own file, if it had one.
type Index = BTreeMap<String, Option<u32>>;

pub(super) struct Resources {
    pub copy: PathBuf,
    /// The checksums of the folder's own files.
    originals: BTreeMap<String, u32>,
}

/// All that saving needs, so that the next run can do it after a kill.
#[derive(Serialize, Deserialize)]
struct Record {
    home: PathBuf,
    copy: PathBuf,
    originals: BTreeMap<String, u32>,
    changed: BTreeMap<String, SystemTime>,
}

impl Resources {
    pub fn of(copy: PathBuf) -> io::Result<Resources> {
        let with_checksum = |name: String| checksum_of(&copy.join(&name)).map(|checksum| (name, checksum));
        let originals = resources_in(&copy)?.map(with_checksum).collect::<io::Result<_>>()?;
        Ok(Resources { copy, originals })
    }

    /// Puts the saved files into the copy. Those that the folder now has in another version are set aside: gives where.
    pub fn restore(&self, home: &Home, private: &Path) -> io::Result<Option<PathBuf>> {
        let saved = home.folder.join(SAVED);
        let (current, outdated): (Index, Index) = index_of(&home.folder)?
            .into_iter()
            .partition(|(name, original)| self.originals.get(name) == original.as_ref());
        let mut kept = None;
        if !outdated.is_empty() {
            kept = copy_aside(&home.folder, outdated.keys().map(|name| Path::new(SAVED).join(name)), &home.kept)?;
            write_index(&home.folder, &current)?;
            outdated.keys().try_for_each(|name| remove_if_present(&saved.join(name)))?;
        }
        for name in current.keys() {
            mirror(&saved.join(name), &self.copy.join(name))?;
        }
        let record = Record {
            home: std::path::absolute(&home.folder)?,
            copy: std::path::absolute(&self.copy)?,
            originals: self.originals.clone(),
            changed: change_times(&self.copy)?,
        };
        fs::write(private.join(RECORD), serde_json::to_vec(&record)?)?;
        Ok(kept)
    }
}

/// Saves what the generation that ran from this private folder has written, if that is still to be done.
pub(crate) fn save(private: &Path) -> io::Result<()> {
    if !private.join(RECORD).exists() {
        return Ok(());
    }
    let Record { home, copy, originals, changed } = serde_json::from_slice(&fs::read(private.join(RECORD))?)?;
    // A copy that is gone must not be taken for an app that has deleted each file.
    fs::metadata(&copy)?;
    let now = change_times(&copy)?;
    let written: BTreeSet<&String> =
        changed.keys().chain(now.keys()).filter(|name| changed.get(*name) != now.get(*name)).collect();
    if !written.is_empty() {
        let mut index = index_of(&home)?;
        for name in written {
            mirror(&copy.join(name), &home.join(SAVED).join(name))?;
            index.insert(name.clone(), originals.get(name).copied());
        }
        write_index(&home, &index)?;
    }
    fs::remove_file(private.join(RECORD))
}

pub(super) fn any_saved(home: &Path) -> Option<PathBuf> {
    Some(home.join(SAVED).join(index_of(home).ok()?.pop_first()?.0))
}

fn resources_in(copy: &Path) -> io::Result<impl Iterator<Item = String> + use<>> {
    Ok(files_below(copy)?.into_iter().filter(|name| !name.ends_with(".class")))
}

fn change_times(copy: &Path) -> io::Result<BTreeMap<String, SystemTime>> {
    resources_in(copy)?.map(|name| Stamp::of(&copy.join(&name)).map(|stamp| (name, stamp.changed()))).collect()
}

fn index_of(home: &Path) -> io::Result<Index> {
    let path = home.join(INDEX);
    if !path.exists() {
        return Ok(Index::new());
    }
    serde_json::from_slice(&fs::read(&path)?).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

fn write_index(home: &Path, index: &Index) -> io::Result<()> {
    replace_durably(&home.join(INDEX), &serde_json::to_vec(index)?)
}

/// Makes `target` what `file` is, which may be absent.
fn mirror(file: &Path, target: &Path) -> io::Result<()> {
    if file.is_file() { super::durable::copy_durably(file, target) } else { remove_if_present(target) }
}

fn remove_if_present(file: &Path) -> io::Result<()> {
    if file.is_file() { fs::remove_file(file) } else { Ok(()) }
}
