//! A file that keeps class files, the verifier's verdicts or compiled code from one process to the next.
//!
//! It is mapped, so that its classes take none of the process's own memory and the kernel may drop those that are not in
//! use. Records are only ever appended, and each is checked whenever it is read. Nothing here fails: what cannot be
//! stored or read is absent.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_classfile::{Content, digest};

use crate::memory::mapped::Releasable;

pub struct ClassCache {
    path: PathBuf,
    file: File,
    mapping: Arc<Mapping>,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// Where the latest record of each key starts.
    records: FxHashMap<u64, u32>,
    end: usize,
    /// The file has been removed, so that the next process starts a new one.
    is_abandoned: bool,
}

/// A record's key, the digest of its content mixed with the key, and its length.
const HEADER_BYTES: usize = 20;
/// Opening reads every header, and keeps no more than this resident.
const SCANNED_BYTES: usize = 8 << 20;

/// It reaches beyond the end of the file, which grows into it.
struct Mapping {
    releasable: Releasable,
    memory: MmapRaw,
}

struct Record {
    mapping: Arc<Mapping>,
    start: usize,
    length: usize,
}

impl ClassCache {
    /// Opens or creates the file, which may grow to `capacity` bytes. Only one `ClassCache` at a time may have it open.
    pub fn open(path: PathBuf, capacity: usize) -> Option<ClassCache> {
        let capacity = capacity.min(u32::MAX as usize);
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let file = options.open(&path).ok()?;
        let memory = MmapOptions::new().len(capacity).map_raw_read_only(&file).ok()?;
        // SAFETY: the mapping is of a file and is only read, and the fields are dropped in order.
        let releasable = unsafe { Releasable::new(memory.as_ptr(), memory.len()) };
        let mapping = Arc::new(Mapping { releasable, memory });
        let (length, mut index) = (file.metadata().ok()?.len(), Index::default());
        let usable = capacity.min(length as usize);
        while index.end + HEADER_BYTES <= usable {
            let (key, _, length) = header(mapping.bytes(index.end, HEADER_BYTES));
            if index.end + HEADER_BYTES + length > usable {
                break;
            }
            index.records.insert(key, index.end as u32);
            if index.end % SCANNED_BYTES + HEADER_BYTES + length >= SCANNED_BYTES {
                mapping.releasable.release();
            }
            index.end += HEADER_BYTES + length;
        }
        if index.end as u64 != length {
            file.set_len(index.end as u64).ok()?;
        }
        Some(ClassCache { path, file, mapping, index: Mutex::new(index) })
    }

    /// Whether no other user can read or write the file.
    pub fn is_private(&self) -> bool {
        // SAFETY: the call has no precondition.
        self.file.metadata().is_ok_and(|file| file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o077 == 0)
    }

    pub fn contains(&self, key: u64) -> bool {
        self.start_of(key).is_some()
    }

    pub fn get(&self, key: u64) -> Option<Content> {
        let start = self.start_of(key)?;
        let (_, expected, length) = header(self.mapping.bytes(start, HEADER_BYTES));
        self.checked(Record { mapping: self.mapping.clone(), start: start + HEADER_BYTES, length }, expected)
            .map(Content::from_owner)
    }

    /// A copy, which leaves no page of the file resident.
    pub fn read(&self, key: u64) -> Option<Vec<u8>> {
        let (start, mut head) = (self.start_of(key)?, [0; HEADER_BYTES]);
        self.file.read_exact_at(&mut head, start as u64).ok()?;
        let (_, expected, length) = header(&head);
        let mut content = vec![0; length.min(self.mapping.memory.len())];
        self.file.read_exact_at(&mut content, (start + HEADER_BYTES) as u64).ok()?;
        self.checked(content, expected)
    }

    /// The digest of what [`ClassCache::get`] or [`ClassCache::put`] has given, without reading it again.
    pub fn digest_of(&self, content: &[u8]) -> Option<u64> {
        let start = content.as_ptr().addr().checked_sub(self.mapping.memory.as_ptr().addr() + HEADER_BYTES)?;
        let is_mapped = start + HEADER_BYTES + content.len() <= self.mapping.memory.len();
        let (key, digest, length) = header(is_mapped.then(|| self.mapping.bytes(start, HEADER_BYTES))?);
        (self.start_of(key) == Some(start) && length == content.len()).then_some(digest)
    }

    /// Gives the stored copy.
    pub fn put(&self, key: u64, content: &[u8]) -> Option<Content> {
        let start = self.write(key, content)? + HEADER_BYTES;
        Some(Content::from_owner(Record { mapping: self.mapping.clone(), start, length: content.len() }))
    }

    /// Tells whether the record was stored.
    pub fn append(&self, key: u64, content: &[u8]) -> bool {
        self.write(key, content).is_some()
    }

    /// Whether it takes no more records, because it is full or damaged.
    pub fn is_abandoned(&self) -> bool {
        self.index.lock().is_abandoned
    }

    /// Appends to `other` as many of the newest records as fit in `bytes`, leaving out the damaged and the replaced.
    pub fn copy_newest(&self, other: &ClassCache, mut bytes: usize) {
        let mut records: Vec<(u32, u64)> =
            self.index.lock().records.iter().map(|(&key, &start)| (start, key)).collect();
        records.sort_unstable();
        let mut kept = vec![];
        for &(_, key) in records.iter().rev() {
            let Some(content) = self.read(key) else { continue };
            let Some(rest) = bytes.checked_sub(HEADER_BYTES + content.len()) else { break };
            bytes = rest;
            kept.push(key);
        }
        // In their old order, so that the newest stay the newest.
        for key in kept.into_iter().rev() {
            self.read(key).map(|content| other.append(key, &content));
        }
    }

    /// Lets go of the pages that are resident.
    pub fn release(&self) {
        self.mapping.releasable.release();
    }

    fn start_of(&self, key: u64) -> Option<usize> {
        self.index.lock().records.get(&key).map(|&start| start as usize)
    }

    fn checked<T: AsRef<[u8]>>(&self, content: T, expected: u64) -> Option<T> {
        if digest(content.as_ref()) == expected {
            return Some(content);
        }
        self.abandon(&mut self.index.lock());
        None
    }

    /// Gives the start of the record.
    fn write(&self, key: u64, content: &[u8]) -> Option<usize> {
        let (checksum, length) = (digest(content) ^ key, u32::try_from(content.len()).ok()?);
        let record = [&key.to_le_bytes()[..], &checksum.to_le_bytes(), &length.to_le_bytes(), content].concat();
        let mut index = self.index.lock();
        let start = index.end;
        if start + record.len() > self.mapping.memory.len() {
            self.abandon(&mut index);
        }
        if index.is_abandoned || self.file.write_all_at(&record, start as u64).is_err() {
            return None;
        }
        index.records.insert(key, start as u32);
        index.end += record.len();
        Some(start)
    }

    fn abandon(&self, index: &mut Index) {
        if !std::mem::replace(&mut index.is_abandoned, true) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Mapping {
    fn bytes(&self, start: usize, length: usize) -> &[u8] {
        assert!(start + length <= self.memory.len());
        // SAFETY: callers name whole records, which are in the file and are never written again.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().add(start), length) }
    }
}

/// The key, the digest and the length.
fn header(bytes: &[u8]) -> (u64, u64, usize) {
    let (words, length) = bytes.as_chunks();
    let [key, checksum] = [words[0], words[1]].map(u64::from_le_bytes);
    (key, checksum ^ key, u32::from_le_bytes(length.as_chunks().0[0]) as usize)
}

impl AsRef<[u8]> for Record {
    fn as_ref(&self) -> &[u8] {
        self.mapping.bytes(self.start, self.length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTENTS: [&[u8]; 3] = [b"first", b"", &[7; 40]];

    fn filled(path: PathBuf) -> ClassCache {
        let cache = ClassCache::open(path, 1000).unwrap();
        for (key, content) in (0..).zip(CONTENTS) {
            let found = cache.get(key).or_else(|| cache.put(key, content));
            assert!(found.is_none_or(|found| found == content));
        }
        cache
    }

    #[test]
    fn the_latest_record_of_a_key_lasts() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cache");
        assert_eq!(filled(path.clone()).put(0, b"second").unwrap(), b"second"[..]);
        let cache = ClassCache::open(path, 1000).unwrap();
        assert_eq!([0, 2, 3].map(|key| cache.get(key)), [Some("second".into()), Some(CONTENTS[2].into()), None]);
    }

    #[test]
    fn only_a_whole_record_has_a_known_digest() {
        let folder = tempfile::tempdir().unwrap();
        let cache = filled(folder.path().join("cache"));
        let record = cache.get(2).unwrap();
        assert_eq!(cache.read(2).unwrap(), CONTENTS[2]);
        assert_eq!(cache.digest_of(&record), Some(digest(CONTENTS[2])));
        assert_eq!([&record[1..], &record[..39], CONTENTS[2]].map(|other| cache.digest_of(other)), [None; 3]);
    }

    #[test]
    fn the_newest_records_are_copied_in_their_order() {
        let folder = tempfile::tempdir().unwrap();
        let [second, third] = ["second", "third"].map(|name| ClassCache::open(folder.path().join(name), 1000).unwrap());
        let first = filled(folder.path().join("first"));
        first.put(0, b"later");
        first.copy_newest(&second, 2 * HEADER_BYTES + 45);
        assert_eq!([0, 1, 2].map(|key| second.read(key)), [Some(b"later".to_vec()), None, Some(CONTENTS[2].to_vec())]);
        second.copy_newest(&third, 2 * HEADER_BYTES + 44);
        assert_eq!([0, 2].map(|key| third.contains(key)), [true, false]);
    }

    #[test]
    fn any_damage_is_noticed_and_mended() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cache");
        filled(path.clone());
        let whole = fs::read(&path).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 0x11;
            for damaged in [&flipped, &whole[..place]] {
                fs::write(&path, damaged).unwrap();
                filled(path.clone());
                let cache = filled(path.clone());
                assert_eq!([0, 1, 2].map(|key| cache.get(key).unwrap()), CONTENTS, "{place}");
            }
        }
    }

    #[test]
    fn a_full_cache_starts_again_and_keeps_what_it_gave() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cache");
        let cache = filled(path.clone());
        let first = cache.get(0).unwrap();
        assert_eq!(cache.put(9, &[0; 1000]), None);
        drop(cache);
        assert_eq!(ClassCache::open(path, 1000).unwrap().get(0), None);
        assert_eq!(first, CONTENTS[0]);
    }
}
