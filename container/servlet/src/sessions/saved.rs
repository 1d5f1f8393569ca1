//! An app's sessions that no generation holds. They wait outside the Java heap: the first in memory, the rest on disk.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::record::{self, Head, Record};

/// Up to this much stays in memory, so that most reloads never touch the disk.
const MEMORY_BYTES: usize = 8 << 20;

pub struct SavedSessions {
    /// Where the spool is made.
    folder: PathBuf,
    /// The app allows neither a spool nor a file.
    pub keeps_off_disk: bool,
    by_id: HashMap<Arc<str>, (Head, Place)>,
    by_deadline: BTreeSet<(i64, Arc<str>)>,
    /// Those that no client came back to, oldest first.
    unclaimed: BTreeSet<(i64, Arc<str>)>,
    bytes_in_memory: usize,
    bytes_on_disk: u64,
    /// A file without a name, and its length.
    spool: Option<(Arc<File>, u64)>,
}

/// Where a session's values are, as [`record::write_values`] lays them out.
pub enum Place {
    Memory(Vec<u8>),
    Disk { file: Arc<File>, offset: u64, length: u64 },
}

impl Place {
    pub fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Place::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Place::Disk { file, offset, length } => {
                let mut bytes = vec![0; *length as usize];
                file.read_exact_at(&mut bytes, *offset)?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}

impl SavedSessions {
    pub fn new(folder: PathBuf) -> SavedSessions {
        let (by_id, by_deadline, unclaimed) = Default::default();
        SavedSessions {
            folder,
            keeps_off_disk: false,
            by_id,
            by_deadline,
            unclaimed,
            bytes_in_memory: 0,
            bytes_on_disk: 0,
            spool: None,
        }
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn contains(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    /// The session that expires first, if it does so by `time`.
    pub fn first_due(&self, time: i64) -> Option<String> {
        self.by_deadline.first().filter(|(deadline, _)| *deadline <= time).map(|(_, id)| id.to_string())
    }

    pub fn oldest_unclaimed(&self) -> Option<String> {
        self.unclaimed.first().map(|(_, id)| id.to_string())
    }

    /// Those that last longest come first, which matters if a disk has no room for all.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Head, &Place)> {
        self.by_deadline.iter().rev().map(|(_, id)| {
            let (head, place) = &self.by_id[id];
            (&**id, head, place)
        })
    }

    pub fn put(&mut self, id: &str, record: Record) -> io::Result<()> {
        let mut bytes = Vec::new();
        record::write_values(&record.values, &mut bytes)?;
        drop(record.values);
        let place = if self.keeps_off_disk || self.bytes_in_memory + bytes.len() <= MEMORY_BYTES {
            Place::Memory(bytes)
        } else {
            self.compact();
            // A full or read-only disk must not cost a session.
            self.append_to_spool(&bytes).unwrap_or(Place::Memory(bytes))
        };
        self.insert(id, record.head, place);
        Ok(())
    }

    pub fn insert(&mut self, id: &str, head: Head, place: Place) {
        if self.contains(id) {
            self.remove(id);
        }
        let id: Arc<str> = id.into();
        self.by_deadline.insert((head.deadline(), id.clone()));
        if head.is_new {
            self.unclaimed.insert((head.created, id.clone()));
        }
        match &place {
            Place::Memory(bytes) => self.bytes_in_memory += bytes.len(),
            Place::Disk { length, .. } => self.bytes_on_disk += length,
        }
        self.by_id.insert(id, (head, place));
    }

    pub fn take(&mut self, id: &str) -> Option<io::Result<Record>> {
        let (head, place) = self.remove(id)?;
        let values = place.bytes().and_then(|bytes| record::read_values(&mut &*bytes));
        Some(values.map(|values| Record { head, values }))
    }

    pub fn clear(&mut self) {
        let empty = SavedSessions::new(std::mem::take(&mut self.folder));
        *self = SavedSessions { keeps_off_disk: self.keeps_off_disk, ..empty };
    }

    fn remove(&mut self, id: &str) -> Option<(Head, Place)> {
        let (id, (head, place)) = self.by_id.remove_entry(id)?;
        self.by_deadline.remove(&(head.deadline(), id.clone()));
        self.unclaimed.remove(&(head.created, id));
        match &place {
            Place::Memory(bytes) => self.bytes_in_memory -= bytes.len(),
            Place::Disk { length, .. } => self.bytes_on_disk -= length,
        }
        if self.is_empty() {
            self.clear();
        }
        Some((head, place))
    }

    fn append_to_spool(&mut self, bytes: &[u8]) -> io::Result<Place> {
        let (file, end) = match &mut self.spool {
            Some(spool) => spool,
            none => {
                fs::create_dir_all(&self.folder)?;
                none.insert((Arc::new(tempfile::tempfile_in(&self.folder)?), 0))
            }
        };
        file.write_all_at(bytes, *end)?;
        let (offset, length) = (*end, bytes.len() as u64);
        *end += length;
        Ok(Place::Disk { file: file.clone(), offset, length })
    }

    /// Moves to a new spool once most of the old one is of sessions that have been taken.
    fn compact(&mut self) {
        let most = 2 * self.bytes_on_disk + MEMORY_BYTES as u64;
        if self.spool.take_if(|(_, end)| *end > most).is_none() {
            return;
        }
        let mut sessions = std::mem::take(&mut self.by_id);
        for (_, place) in sessions.values_mut().filter(|(_, place)| matches!(place, Place::Disk { .. })) {
            // One that cannot be moved keeps its old file open.
            if let Ok(moved) = place.bytes().and_then(|bytes| self.append_to_spool(&bytes)) {
                *place = moved;
            }
        }
        self.by_id = sessions;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(seed: u8, length: usize) -> Record {
        let head =
            Head { created: seed.into(), max_inactive_seconds: seed.into(), is_new: seed > 1, ..Head::default() };
        Record { head, values: vec![("acart".into(), vec![seed; length]), ("nuser".into(), Vec::new())] }
    }

    #[test]
    fn sessions_beyond_the_memory_go_to_a_spool_that_does_not_grow_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let mut saved = SavedSessions::new(folder.path().join("sessions"));
        saved.put("in memory", record(0, MEMORY_BYTES - 100)).unwrap();
        saved.put("on disk", record(1, 1000)).unwrap();
        for seed in 2..40 {
            saved.put("passing", record(seed, 1 << 20)).unwrap();
            assert_eq!(saved.oldest_unclaimed().unwrap(), "passing");
            assert_eq!(saved.take("passing").unwrap().unwrap(), record(seed, 1 << 20));
            assert!(saved.spool.as_ref().unwrap().1 < MEMORY_BYTES as u64 + (2 << 20));
        }
        assert_eq!((saved.first_due(999), saved.first_due(1000)), (None, Some("on disk".into())));
        assert_eq!(saved.take("on disk").unwrap().unwrap(), record(1, 1000));
        assert_eq!((saved.len(), saved.oldest_unclaimed()), (1, None));
    }

    #[test]
    fn without_a_disk_sessions_stay_in_memory() {
        let not_a_folder = tempfile::NamedTempFile::new().unwrap();
        let mut saved = SavedSessions::new(not_a_folder.path().to_owned());
        saved.put("large", record(7, 2 * MEMORY_BYTES)).unwrap();
        assert_eq!(saved.take("large").unwrap().unwrap(), record(7, 2 * MEMORY_BYTES));
    }
}
