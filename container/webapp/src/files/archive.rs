//! Reads zip archives. The file is never mapped, since it may be overwritten meanwhile, and every entry's size and
//! checksum are verified.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use fs_err as fs;
use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Format, MAX_PARSED_BYTES, too_large_to_parse};
use crate::problem::{Place, Problem};

/// Entries up to this size are inflated in one piece, which is cheaper than a stream for each.
const SMALL_BYTES: u64 = 1 << 20;

/// Bounds on what one app may unpack to.
#[derive(Debug, Clone, Copy)]
pub struct ArchiveLimits {
    /// The inflated size of the archive's files, plus that of the classes and static files in its jars.
    pub max_bytes: u64,
    /// Entries in any one archive.
    pub max_entries: usize,
}

impl Default for ArchiveLimits {
    fn default() -> Self {
        ArchiveLimits { max_bytes: 1 << 30, max_entries: 200_000 }
    }
}

pub(crate) struct Archive {
    zip: ZipArchive<FileReader>,
    /// How messages name the archive.
    label: String,
    modified: SystemTime,
    pub entries: Vec<Entry>,
}

pub(crate) struct Entry {
    /// With forward slashes. A folder's ends in one.
    pub name: String,
    pub size: u64,
    pub checksum: u32,
    method: CompressionMethod,
    encrypted: bool,
    position: ZipArchiveEntryWayfinder,
}

impl Archive {
    pub fn open(path: &Path, label: &str, limits: ArchiveLimits) -> Result<Archive, Problem> {
        let place = Place::file(label);
        let damaged = |error| place.fatal(format!("not a zip archive, or cut short or still being copied ({error})"));
        let file = File::open(path).map_err(|error| place.fatal(error))?;
        let modified = file.metadata().and_then(|metadata| metadata.modified()).map_err(|error| place.fatal(error))?;
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let zip = ZipArchive::from_file(file, &mut buffer).map_err(damaged)?;
        // Cut off soon after an uncompressed nested jar, an archive would pass for that jar. Its offsets give it away.
        let mut first_offset = u64::MAX;
        let mut entries = Vec::new();
        let mut records = zip.entries(&mut buffer);
        while let Some(record) = records.next_entry().map_err(damaged)? {
            if entries.len() == limits.max_entries {
                return Err(place.fatal(format!("more than {} entries (deploy.max-entries)", limits.max_entries)));
            }
            first_offset = first_offset.min(record.local_header_offset());
            // Some Windows tools write backslashes, and some archivers a leading "./".
            let name = String::from_utf8_lossy(record.file_path().as_bytes()).replace('\\', "/");
            entries.push(Entry {
                name: name.trim_start_matches("./").to_owned(),
                size: record.uncompressed_size_hint(),
                checksum: record.crc32(),
                method: record.compression_method(),
                encrypted: record.flags().is_encrypted(),
                position: record.wayfinder(),
            });
        }
        let mut magic = [0; 4];
        let starts_as_zip =
            File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"PK\x03\x04";
        if starts_as_zip && first_offset != 0 {
            return Err(place.fatal("the archive is cut short or still being copied"));
        }
        Ok(Archive { zip, label: label.to_owned(), modified, entries })
    }

    /// Stands for the names and contents of the entries, whatever their times, order and compression.
    pub fn content_key(&self, format: Format) -> Result<String, Problem> {
        let by_name: BTreeMap<&str, &Entry> = self.entries.iter().map(|entry| (entry.name.as_str(), entry)).collect();
        let mut hasher = Xxh3Default::new();
        hasher.update(if format == Format::Jar { b"jar" } else { b"war" });
        for (name, entry) in by_name.into_iter().filter(|(name, _)| !name.ends_with('/')) {
            hasher.update(&[name.as_bytes(), &[0], &entry.size.to_le_bytes(), &entry.checksum.to_le_bytes()].concat());
            // Checksums do for code, which is most of an app. But all files that end in their own checksum have the same.
            if !name.ends_with(".class") && !name.ends_with(".jar") {
                self.inflate(entry, &mut hasher).map_err(|error| self.place_of(entry).fatal(error))?;
            }
        }
        Ok(format!("{:016x}", hasher.digest()))
    }

    pub fn place_of(&self, entry: &Entry) -> Place {
        Place::file(format!("{}!/{}", self.label, entry.name))
    }

    /// The contents of a class or a descriptor.
    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>, Problem> {
        if entry.size > MAX_PARSED_BYTES {
            return Err(self.place_of(entry).fatal(too_large_to_parse()));
        }
        let mut bytes = Vec::with_capacity(entry.size as usize);
        self.inflate(entry, &mut bytes).map_err(|error| self.place_of(entry).fatal(error))?;
        Ok(bytes)
    }

    /// Writes the entry to `name` below `folder`.
    ///
    /// The file gets the archive's time, not the entry's: reproducible builds give every version of a file the same
    /// time, and browsers would keep the old one.
    pub fn extract(&self, entry: &Entry, folder: &Path, name: &str) -> Result<(), Problem> {
        let place = self.place_of(entry);
        if name.starts_with('/') || name.split('/').any(|segment| segment == "..") {
            return Err(place.fatal("the entry's name leads outside the app"));
        }
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(place.fatal("the entry's name is not UTF-8; pack the archive with jar, Maven or Gradle"));
        }
        let target = folder.join(name);
        let write = || {
            if name.is_empty() || name.ends_with('/') {
                return fs::create_dir_all(&target);
            }
            let mut file = fs::File::create(&target).or_else(|_| {
                fs::create_dir_all(target.parent().unwrap_or(folder))?;
                fs::File::create(&target)
            })?;
            self.inflate(entry, &mut file)?;
            file.file().set_modified(self.modified)
        };
        write().map_err(|error| place.fatal(error))
    }

    pub fn inflate(&self, entry: &Entry, out: &mut impl Write) -> io::Result<()> {
        if entry.encrypted {
            return Err(io::Error::other("the entry is encrypted"));
        }
        let stored = self.zip.get_entry(entry.position).map_err(io::Error::other)?;
        let inflated: Box<dyn Read> = match entry.method {
            CompressionMethod::STORE => Box::new(stored.reader()),
            CompressionMethod::DEFLATE if entry.size <= SMALL_BYTES => {
                Box::new(io::Cursor::new(serval_image::inflate(stored.reader(), entry.size as usize)?))
            }
            CompressionMethod::DEFLATE => Box::new(flate2::read::DeflateDecoder::new(stored.reader())),
            other => return Err(io::Error::other(format!("compressed by {other}; Java reads only deflate"))),
        };
        // One byte more than stated is enough to show that the stated size is false.
        let mut verified = stored.verifying_reader(inflated).take(entry.size.saturating_add(1));
        match io::copy(&mut verified, out)? == entry.size {
            true => Ok(()),
            false => Err(io::Error::other("the entry is damaged: it does not have its stated size")),
        }
    }
}
