//! The folders and jars that `-Xbootclasspath/a` appends to the bootstrap loader's search.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::{Jar, in_file};

#[derive(Default)]
pub struct BootPath {
    /// A folder has no jar.
    entries: Vec<(PathBuf, Option<Jar>)>,
}

impl BootPath {
    /// Opens a list of entries separated by `:`.
    pub fn new(list: impl AsRef<OsStr>) -> io::Result<BootPath> {
        let mut path = BootPath::default();
        std::env::split_paths(&list).try_for_each(|entry| path.append(entry))?;
        Ok(path)
    }

    /// An entry that does not exist is skipped, as on any class path. A file that is not a jar is an error.
    pub fn append(&mut self, entry: PathBuf) -> io::Result<()> {
        if entry.exists() {
            let jar = if entry.is_dir() { None } else { Some(Jar::open(&entry)?) };
            self.entries.push((entry, jar));
        }
        Ok(())
    }

    /// The first resource of a name such as `a/B.class`, and the folder or jar that it came from.
    pub fn find(&self, name: &str) -> io::Result<Option<(Vec<u8>, &Path)>> {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Ok(None);
        }
        for (path, jar) in &self.entries {
            let content = match jar {
                Some(jar) => jar.read(name),
                None => read_file(&path.join(name)),
            };
            if let Some(content) = content.map_err(in_file(path))? {
                return Ok(Some((content, path)));
            }
        }
        Ok(None)
    }
}

fn read_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    use ErrorKind::*;
    match fs::read(path) {
        Err(error)
            if matches!(error.kind(), NotFound | NotADirectory | IsADirectory | InvalidFilename | InvalidInput) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}
