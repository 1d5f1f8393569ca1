//! Changes to files that outlast a power cut.

use std::io::{self, Write};
use std::path::Path;

use fs_err::{self as fs, File};

/// Gives the file new contents in one step. Callers take turns, since they share the draft.
pub fn replace_durably(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let mut file = File::create(&draft)?;
    file.write_all(contents)?;
    rename_durably(&file, path)
}

/// Copies a file in one step, and makes the folders that it needs.
pub(super) fn copy_durably(file: &Path, target: &Path) -> io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(file, &draft)?;
    rename_durably(&File::open(draft.path())?, target)
}

/// Moves a file that has just been written.
pub fn rename_durably(file: &File, target: &Path) -> io::Result<()> {
    file.sync_all()?;
    fs::rename(file.path(), target)?;
    target.parent().map_or(Ok(()), sync_folder)
}

/// To be called after entries of the folder have been renamed or deleted.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder)?.sync_all() {
        // Not every file system can.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        outcome => outcome,
    }
}
