//! Rewrites the class path of a `javax` app. A translated jar is cached beside its original.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use fs_err as fs;
use rawzip::{CompressionMethod, ZipArchiveWriter};
use serval_image::is_signature;

use super::archive::Archive;
use super::store::{JAR, link_or_copy, seal};
use super::{Budget, Library, MAX_PARSED_BYTES, Store, files_below, in_parallel};
use crate::javax::{self, Change};
use crate::problem::{Place, Problem};

/// In a cached item. Empty if the jar needs no change.
const TRANSLATED: &str = "translated.jar";

/// The JDK would refuse the changed entries of a jar that is still signed, so a translated jar has no signature. Gives the
/// original of each that had one, for the loader to verify. `is_due` picks among the files of the classes folder.
pub(super) fn translate(
    store: &Store,
    label: &str,
    libraries: &[Library],
    is_due: impl Fn(&str) -> bool + Sync,
) -> Result<BTreeMap<PathBuf, PathBuf>, Problem> {
    let budget = Budget::new(label, store.limits);
    let translate = |library: &Library| {
        let failed = |error: io::Error| Place::file(&library.label).fatal(error);
        let Some(item) = &library.item else { return folder(&library.path, &is_due).map(|()| None).map_err(failed) };
        let translated = item.folder.join(TRANSLATED);
        let _building = item.pin.lock();
        if !translated.exists() {
            let jar = Archive::open(&library.path, &library.label, store.limits)?;
            let changes = changes(&jar, &budget)?;
            let draft = tempfile::NamedTempFile::new_in(&item.folder).map_err(failed)?;
            if !changes.is_empty() {
                budget.spend(jar.entries.iter().filter(|entry| !javax::concerns(&entry.name)))?;
                let cannot_write =
                    |error| Place::file(&library.label).fatal(format!("{}: {error}", translated.display()));
                write(&jar, &changes, draft.as_file()).map_err(cannot_write)?;
            }
            draft.persist(&translated).map_err(|error| failed(error.into()))?;
            seal(&item.folder).map_err(failed)?;
        }
        if translated.metadata().map_err(failed)?.len() == 0 {
            return Ok(None);
        }
        fs::remove_file(&library.path).and_then(|()| link_or_copy(&translated, &library.path)).map_err(failed)?;
        Ok(library.contents.is_signed.then(|| (library.path.clone(), item.folder.join(JAR))))
    };
    Ok(in_parallel(libraries, translate)?.into_iter().flatten().collect())
}

fn folder(root: &Path, is_due: impl Fn(&str) -> bool) -> io::Result<()> {
    for old_name in files_below(root)?.iter().filter(|name| javax::concerns(name) && is_due(name)) {
        let path = root.join(old_name);
        if path.metadata()?.len() <= MAX_PARSED_BYTES
            && let Some(change) = javax::file(old_name, &fs::read(&path)?)
        {
            fs::remove_file(path)?;
            if let Change::Replaced { name, content } = change {
                fs::create_dir_all(root.join(&name).parent().unwrap_or(root))?;
                fs::write(root.join(name), content)?;
            }
        }
    }
    Ok(())
}

/// By the entry's position.
fn changes(jar: &Archive, budget: &Budget) -> Result<HashMap<usize, Change>, Problem> {
    let concerned = || jar.entries.iter().enumerate().filter(|(_, entry)| javax::concerns(&entry.name));
    budget.spend(concerned().map(|(_, entry)| entry))?;
    let mut changes = HashMap::new();
    for (position, entry) in concerned().filter(|(_, entry)| entry.size <= MAX_PARSED_BYTES) {
        changes.extend(javax::file(&entry.name, &jar.read(entry)?).map(|change| (position, change)));
    }
    Ok(changes)
}

fn write(jar: &Archive, changes: &HashMap<usize, Change>, file: &File) -> io::Result<()> {
    let mut archive = ZipArchiveWriter::new(BufWriter::new(file));
    let mut written = HashSet::new();
    for (position, entry) in jar.entries.iter().enumerate().filter(|(_, entry)| !is_signature(&entry.name)) {
        let (name, content) = match changes.get(&position) {
            Some(Change::Dropped) => continue,
            Some(Change::Replaced { name, content }) => (name, Some(content)),
            None => (&entry.name, None),
        };
        // A jar may have a service file under both names.
        if name.is_empty() || !written.insert(name) {
            continue;
        }
        if name.ends_with('/') {
            archive.new_dir(name.as_str()).create().map_err(io::Error::other)?;
            continue;
        }
        let start = archive.new_file(name.as_str()).compression_method(CompressionMethod::DEFLATE).start();
        let (mut stored, config) = start.map_err(io::Error::other)?;
        let mut data = config.wrap(DeflateEncoder::new(&mut stored, Compression::fast()));
        match content {
            Some(content) => data.write_all(content)?,
            None => jar.inflate(entry, &mut data)?,
        }
        let (encoder, descriptor) = data.finish().map_err(io::Error::other)?;
        encoder.finish()?;
        stored.finish(descriptor).map_err(io::Error::other)?;
    }
    archive.finish().map_err(io::Error::other)?.flush()
}
