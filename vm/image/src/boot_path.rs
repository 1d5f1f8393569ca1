//! The folders and jars that `-Xbootclasspath/a` appends to the bootstrap loader's search.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder};

use crate::{damaged, in_file, inflate};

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

/// A jar that is read by position, never mapped, so that rewriting it cannot crash the process.
pub struct Jar {
    archive: ZipArchive<FileReader>,
    entries: HashMap<Box<str>, (ZipArchiveEntryWayfinder, CompressionMethod)>,
}

/// Far above any class file, and far below what would endanger the process.
const MAX_ENTRY_BYTES: u64 = 256 << 20;

impl Jar {
    pub fn open(path: &Path) -> io::Result<Jar> {
        let index = |file| {
            let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
            let archive = ZipArchive::from_file(file, &mut buffer)?;
            let mut entries = HashMap::new();
            let mut records = archive.entries(&mut buffer);
            while let Some(record) = records.next_entry()? {
                let name = String::from_utf8_lossy(record.file_path().as_bytes()).into();
                entries.insert(name, (record.wayfinder(), record.compression_method()));
            }
            Ok(Jar { archive, entries })
        };
        let not_a_jar = |error: rawzip::Error| damaged(format!("not a jar: {error}"));
        File::open(path).and_then(|file| index(file).map_err(not_a_jar)).map_err(in_file(path))
    }

    /// In no particular order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(|name| &**name)
    }

    /// The inflated size of an entry, if the jar has it.
    pub fn size(&self, name: &str) -> Option<u64> {
        self.entries.get(name).map(|(place, _)| place.uncompressed_size_hint())
    }

    pub fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(&(place, method)) = self.entries.get(name) else { return Ok(None) };
        if place.uncompressed_size_hint() > MAX_ENTRY_BYTES {
            return Err(damaged(format!("{name} is larger than {} MB", MAX_ENTRY_BYTES >> 20)));
        }
        let entry = self.archive.get_entry(place).map_err(damaged)?;
        let size = place.uncompressed_size_hint() as usize;
        let content = match method {
            CompressionMethod::STORE => {
                let mut content = Vec::with_capacity(size);
                entry.reader().take(MAX_ENTRY_BYTES + 1).read_to_end(&mut content).map(|_| content)?
            }
            CompressionMethod::DEFLATE => inflate(entry.reader(), size)?,
            other => return Err(damaged(format!("{name} uses the compression {other}, which is not supported"))),
        };
        io::copy(&mut entry.verifying_reader(&content[..]), &mut io::sink())?;
        Ok(Some(content))
    }
}
