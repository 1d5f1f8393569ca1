//! The paths of an app that are known to lead straight to a file, so that the event loop can answer them.
//!
//! The app decides what a path means: welcome files, filters and constraints are its business. When a request met nothing
//! but a file, the app notes that here, and later requests for the path do not reach it.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::{Description, Piece};
use crate::{Request, Response};

/// How long a file is trusted not to have changed.
const FRESH: Duration = Duration::from_millis(20);

/// After this the app is asked again, because a new file may now come first for the path.
const LIFE: Duration = Duration::from_secs(2);

const LARGEST_HELD_FILE: u64 = 512 << 10;
const MOST_HELD_BYTES: u64 = 16 << 20;
const MOST_ENTRIES: usize = 4096;

#[derive(Default)]
pub struct Cache {
    entries: RwLock<FxHashMap<String, Arc<Entry>>>,
}

struct Entry {
    file: PathBuf,
    version: Version,
    description: Description,
    content: Option<Bytes>,
    /// Those of the answer to a plain GET.
    headers: HeaderMap,
    made: Instant,
    checked: Mutex<Instant>,
}

/// The inode, the length, and the time of the last change.
#[derive(PartialEq)]
struct Version(u64, u64, i64, i64);

impl Version {
    fn of(file: &Metadata) -> Version {
        Version(file.ino(), file.len(), file.ctime(), file.ctime_nsec())
    }
}

impl Cache {
    /// Notes that `path` is answered with `file`. Reads it, if it is small.
    pub fn insert(&self, path: String, file: PathBuf, media_type: Option<&str>) -> std::io::Result<()> {
        let open = File::open(&file)?;
        let metadata = open.metadata()?;
        let content =
            (metadata.len() <= LARGEST_HELD_FILE).then(|| super::read(&open, 0, metadata.len())).transpose()?;
        let (version, description, now) =
            (Version::of(&metadata), Description::new(&metadata, media_type), Instant::now());
        let headers = description.select(&Method::GET, &HeaderMap::new()).0.into_parts().0.headers;
        let mut entry = Entry { file, version, description, content, headers, made: now, checked: Mutex::new(now) };
        let mut entries = self.entries.write();
        let mut held = 0;
        entries.retain(|_, entry| {
            let is_alive = now - entry.made < LIFE;
            held += if is_alive && entry.content.is_some() { entry.description.length } else { 0 };
            is_alive
        });
        entry.content.take_if(|_| held + metadata.len() > MOST_HELD_BYTES);
        if entries.len() < MOST_ENTRIES {
            entries.insert(path, Arc::new(entry));
        }
        Ok(())
    }

    /// `None` if the app must answer.
    pub fn answer(&self, request: &Request) -> Option<Response> {
        let method = &request.head.method;
        if !(method == Method::GET || method == Method::HEAD) || request.has_body() {
            return None;
        }
        let entry = self.entries.read().get(request.path())?.clone();
        if !entry.is_current() {
            return None;
        }
        if let Some(content) = &entry.content
            && method == Method::GET
            && !request.head.headers.keys().any(Description::depends_on)
        {
            let mut response = Response::new(content.clone().into());
            *response.headers_mut() = entry.headers.clone();
            return Some(response);
        }
        let (mut response, pieces) = entry.description.select(method, &request.head.headers);
        *response.body_mut() = match (&pieces[..], &entry.content) {
            // The app may have an error page for it.
            _ if response.status() >= StatusCode::BAD_REQUEST => return None,
            ([], _) => return Some(response),
            ([Piece::Range(range)], Some(content)) => content.slice(range.start as usize..range.end as usize).into(),
            _ => {
                let file = File::open(&entry.file).ok()?;
                (Version::of(&file.metadata().ok()?) == entry.version).then(|| super::body(file, pieces))?
            }
        };
        Some(response)
    }

    pub fn clear(&self) {
        *self.entries.write() = FxHashMap::default();
    }
}

impl Entry {
    fn is_current(&self) -> bool {
        let (now, mut checked) = (Instant::now(), self.checked.lock());
        if now - *checked >= FRESH {
            if now - self.made >= LIFE || !self.file.metadata().is_ok_and(|file| Version::of(&file) == self.version) {
                return false;
            }
            *checked = now;
        }
        true
    }
}
