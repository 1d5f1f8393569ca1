//! A jar on a class path.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hashbrown::HashTable;
use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::{damaged, in_file, inflate};

/// A jar that is read by position, never mapped, so that rewriting it cannot crash the process.
pub struct Jar {
    archive: ZipArchive<FileReader>,
    entries: Box<[Entry]>,
    /// Indices into `entries`.
    by_name: HashTable<u32>,
    digest: u64,
}

struct Entry {
    name: EntryName,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
}

/// A name by its 128-bit hash, which is smaller than the name and serves for a search of many jars.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EntryName([u64; 2]);

impl From<&str> for EntryName {
    fn from(name: &str) -> EntryName {
        let hash = xxh3_128(name.as_bytes());
        EntryName([hash as u64, (hash >> 64) as u64])
    }
}

/// Whether an entry of this name is a part of a jar's signature. The JDK ignores case here.
pub fn is_signature(name: &str) -> bool {
    let Some((folder, file)) = name.split_at_checked("META-INF/".len()) else { return false };
    let is_known = |(_, end): (&str, &str)| ["SF", "RSA", "DSA", "EC"].iter().any(|it| end.eq_ignore_ascii_case(it));
    folder.eq_ignore_ascii_case("META-INF/") && !file.contains('/') && file.rsplit_once('.').is_some_and(is_known)
}

/// Far above any class file, and far below what would endanger the process.
const MAX_ENTRY_BYTES: u64 = 256 << 20;

impl Jar {
    pub fn open(path: &Path) -> io::Result<Jar> {
        Jar::open_listing(path, |_| {})
    }

    /// Shows `visit` the name of each entry, since the jar does not keep them.
    pub fn open_listing(path: &Path, mut visit: impl FnMut(&str)) -> io::Result<Jar> {
        let mut index = |file| {
            let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
            let archive = ZipArchive::from_file(file, &mut buffer)?;
            let (mut entries, mut digest) = (Vec::new(), 0);
            let mut records = archive.entries(&mut buffer);
            while let Some(record) = records.next_entry()? {
                let path = record.file_path();
                let text = String::from_utf8_lossy(path.as_bytes());
                visit(&text);
                let name = EntryName::from(&*text);
                let facts = [name.0[0], record.crc32().into(), record.uncompressed_size_hint()];
                digest = xxh3_64_with_seed(facts.map(u64::to_le_bytes).as_flattened(), digest);
                entries.push(Entry { name, place: record.wayfinder(), method: record.compression_method() });
            }
            let mut by_name = HashTable::with_capacity(entries.len());
            let name = |index: &u32| entries[*index as usize].name;
            for index in 0..entries.len() as u32 {
                by_name.entry(name(&index).0[0], |it| name(it) == name(&index), |it| name(it).0[0]).insert(index);
            }
            Ok(Jar { archive, entries: entries.into(), by_name, digest })
        };
        let not_a_jar = |error: rawzip::Error| damaged(format!("not a jar: {error}"));
        File::open(path).and_then(|file| index(file).map_err(not_a_jar)).map_err(in_file(path))
    }

    /// A hash of the names, sizes and checksums of its entries.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// The inflated size of all entries.
    pub fn total_size(&self) -> u64 {
        self.entries.iter().map(|entry| entry.place.uncompressed_size_hint()).fold(0, u64::saturating_add)
    }

    /// The inflated size of an entry, if the jar has it.
    pub fn size(&self, name: impl Into<EntryName>) -> Option<u64> {
        self.find(name.into()).map(|entry| entry.place.uncompressed_size_hint())
    }

    fn find(&self, name: EntryName) -> Option<&Entry> {
        let entry = |index: &u32| &self.entries[*index as usize];
        self.by_name.find(name.0[0], |index| entry(index).name == name).map(entry)
    }

    pub fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(&Entry { place, method, .. }) = self.find(name.into()) else { return Ok(None) };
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
