//! A copy of the archive that served last. It stands in, after a restart too, for one that has replaced it and does not start.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use fs_err::{self as fs, File};
use serval_webapp::{Homes, Reader};

use crate::source::Source;
use crate::state::{Deployment, Version};

const FOLDER: &str = "last-good";
/// Lines: the content's key, the file's name, and each servlet that failed to start. It is there only while the archive is whole.
const RECORD: &str = "record";

pub(crate) struct LastGood {
    pub content_key: String,
    /// What it was in `webapps`.
    pub source: Source,
    pub path: PathBuf,
    pub failed_servlets: Vec<String>,
}

impl LastGood {
    pub fn of(homes: &Homes, webapps: &Path) -> Option<LastGood> {
        let folder = homes.folder().join(FOLDER);
        let record = fs::read_to_string(folder.join(RECORD)).ok()?;
        let mut lines = record.lines().map(str::to_owned);
        let content_key = lines.next()?;
        let source = Source::named(webapps, &lines.next()?, false)?;
        Some(LastGood { content_key, path: folder.join(&source.file_name), source, failed_servlets: lines.collect() })
    }

    /// Makes it the archive of this generation. An app that is a folder has none.
    pub fn update(homes: &Homes, reader: &Reader, serving: &Deployment) -> io::Result<()> {
        let version = &serving.version;
        let Some(archive) = version.archive.as_ref() else { return LastGood::forget(homes) };
        let (folder, key) = (homes.folder().join(FOLDER), version.files.content_key());
        let heading = format!("{key}\n{}\n", version.source.file_name);
        let earlier = fs::read_to_string(folder.join(RECORD)).unwrap_or_default();
        if !earlier.starts_with(&heading) {
            LastGood::forget(homes)?;
            if let Err(error) = copy(archive, &folder, version, reader) {
                // Half a copy only takes room, which may be what is short.
                return LastGood::forget(homes).and(Err(error));
            }
        }
        let record = heading + &serving.failed_servlets.get().map_or_else(String::new, |names| names.join("\n"));
        if record == earlier { Ok(()) } else { serval_webapp::replace_durably(&folder.join(RECORD), record.as_bytes()) }
    }

    pub fn forget(homes: &Homes) -> io::Result<()> {
        let folder = homes.folder().join(FOLDER);
        let unless_absent =
            |error: io::Error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) };
        fs::remove_file(folder.join(RECORD)).or_else(unless_absent)?;
        fs::remove_dir_all(folder).or_else(unless_absent)
    }
}

fn copy(mut archive: &std::fs::File, folder: &Path, version: &Version, reader: &Reader) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut copy = File::create(folder.join(&version.source.file_name))?;
    archive.rewind()?;
    io::copy(&mut archive, copy.file_mut())?;
    copy.sync_all()?;
    match reader.content_key(copy.path(), version.source.format) {
        Ok(key) if key == version.files.content_key() => Ok(()),
        _ => Err(io::Error::other("it has been overwritten")),
    }
}
