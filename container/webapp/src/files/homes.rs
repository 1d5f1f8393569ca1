//! The lasting folders of one app. There is a home for each archive's content, which all generations of that content share.
//!
//! ```text
//! data/apps/NAME/KEY/app/       what `getRealPath("/")` names: the archive's files, and what the app has made of them
//!                    temp/      `ServletContext.TEMPDIR`
//!                    manifest   which files came from the archive
//! data/kept/NAME/TIME-KEY/      what the app had written in a home that is no longer wanted
//! ```
//!
//! Two servers may share `data`, as in a rolling update. File locks on the folders keep each from what the other is using,
//! where the file system has them.

use std::collections::HashMap;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use fs_err as fs;
use parking_lot::{Mutex, MutexGuard};

use super::durable::copy_durably;
use super::{plain_name, sync_folder, tree};

/// The key of an app that is a folder. Its home has only `temp`, and what it has written to its class path.
pub(crate) const FOLDER_KEY: &str = "folder";

pub struct Homes {
    folder: PathBuf,
    kept: PathBuf,
    /// By key. Locked for as long as a home is unpacked or set aside.
    in_use: Mutex<HashMap<String, Weak<Home>>>,
}

/// It stays in place while this exists.
pub(crate) struct Home {
    pub folder: PathBuf,
    pub key: String,
    /// Where the app's files are set aside.
    pub kept: PathBuf,
    /// Held while a folder app's writes to its class path are saved or restored.
    pub saving: Mutex<()>,
    _shared_lock: Option<File>,
}

/// The sole right to change an app's homes.
pub(crate) struct Turn<'a> {
    folder: &'a Path,
    kept: &'a Path,
    in_use: MutexGuard<'a, HashMap<String, Weak<Home>>>,
    /// On `folder`, once that is needed.
    lock: Option<File>,
}

impl Homes {
    /// There must be only one for each app.
    pub fn new(data: &Path, app: &str) -> Homes {
        let name = Homes::folder_name(app);
        Homes { folder: data.join("apps").join(&name), kept: data.join("kept").join(name), in_use: Mutex::default() }
    }

    /// What the app's folders are called. Given such a name, it gives the same.
    pub fn folder_name(app: &str) -> String {
        match plain_name(app) {
            plain if plain == app => plain,
            plain => format!("{plain:.40}-{:016x}", xxhash_rust::xxh3::xxh3_64(app.as_bytes())),
        }
    }

    /// The folder that holds the homes.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn kept(&self) -> &Path {
        &self.kept
    }

    pub(crate) fn take_turn(&self) -> Turn<'_> {
        Turn { folder: &self.folder, kept: &self.kept, in_use: self.in_use.lock(), lock: None }
    }

    /// The keys of the homes that no generation uses.
    pub fn idle(&self) -> io::Result<Vec<String>> {
        let turn = self.take_turn();
        let mut keys = Vec::new();
        if self.folder.exists() {
            for entry in fs::read_dir(&self.folder)? {
                keys.push(entry?.file_name().to_string_lossy().into_owned());
            }
        }
        let is_key = |name: &str| name == FOLDER_KEY || name.len() == 16 && u64::from_str_radix(name, 16).is_ok();
        keys.retain(|key| is_key(key) && turn.home_in_use(key).is_none());
        Ok(keys)
    }

    /// Gives up a home, unless it is in use again. Gives the folder that now has what the app wrote, if it wrote anything.
    pub fn set_aside(&self, key: &str) -> io::Result<Option<PathBuf>> {
        let mut turn = self.take_turn();
        turn.exclude_other_servers();
        let home = self.folder.join(key);
        let is_locked = || File::open(&home).is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)));
        if turn.home_in_use(key).is_some() || is_locked() {
            return Ok(None);
        }
        // It moves before anything is deleted, or a kill could leave a home that lacks files.
        let kept = move_aside(&home, &self.kept)?;
        drop(turn);
        tree::delete_unpacked_files(&kept)?;
        if kept.exists() {
            return Ok(Some(kept));
        }
        // It stays if something else is kept there.
        let _ = fs::remove_dir(&self.kept);
        Ok(None)
    }

    /// Removes the app's folder if nothing is left in it.
    pub fn remove_if_empty(&self) {
        let _turn = self.take_turn();
        let _ = fs::remove_dir(&self.folder);
    }
}

impl Turn<'_> {
    pub fn open(&mut self, key: String) -> io::Result<Arc<Home>> {
        if let Some(home) = self.home_in_use(&key) {
            return Ok(home);
        }
        create_private_folder(self.folder)?;
        self.exclude_other_servers();
        let folder = self.folder.join(&key);
        create_private_folder(&folder)?;
        let lock = File::open(&folder).ok().filter(|folder| folder.lock_shared().is_ok());
        let (kept, saving) = (self.kept.to_owned(), Mutex::default());
        let home = Arc::new(Home { folder, key: key.clone(), kept, saving, _shared_lock: lock });
        self.in_use.retain(|_, other| other.strong_count() > 0);
        self.in_use.insert(key, Arc::downgrade(&home));
        Ok(home)
    }

    fn exclude_other_servers(&mut self) {
        if self.lock.is_none() {
            self.lock = File::open(self.folder).ok().filter(|folder| folder.lock().is_ok());
        }
    }

    fn home_in_use(&self, key: &str) -> Option<Arc<Home>> {
        self.in_use.get(key)?.upgrade()
    }
}

/// Moves a folder into `kept`, under a new name that begins with the time in UTC.
pub fn move_aside(folder: &Path, kept: &Path) -> io::Result<PathBuf> {
    let target = place_in(kept, folder)?;
    fs::rename(folder, &target)?;
    sync_folder(kept)?;
    Ok(target)
}

/// As [`move_aside`], for copies of some of a folder's files. `None` if none of them exists.
pub(super) fn copy_aside(
    folder: &Path,
    names: impl Iterator<Item = PathBuf>,
    kept: &Path,
) -> io::Result<Option<PathBuf>> {
    let present: Vec<PathBuf> = names.filter(|name| folder.join(name).is_file()).collect();
    if present.is_empty() {
        return Ok(None);
    }
    let target = place_in(kept, folder)?;
    present.iter().try_for_each(|name| copy_durably(&folder.join(name), &target.join(name)))?;
    Ok(Some(target))
}

fn place_in(kept: &Path, folder: &Path) -> io::Result<PathBuf> {
    create_private_folder(kept)?;
    let time = humantime::format_rfc3339_micros(std::time::SystemTime::now()).to_string().replace(':', "");
    Ok(kept.join(format!("{time}-{}", folder.file_name().unwrap_or_default().display())))
}

/// Apps keep passwords and users' uploads there.
fn create_private_folder(folder: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o750).create(folder);
    created.map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", folder.display())))
}
