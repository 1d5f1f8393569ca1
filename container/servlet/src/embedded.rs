//! The jars that are built into the program. Class loaders need them as files, so they are kept in `work/runtime`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

struct Embedded {
    name: &'static str,
    content: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub static PATH_LOADER_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/PathLoader.class"));
pub static SIGNED_JAR_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/SignedJar.class"));
pub static ROOT_HANDLERS_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/RootHandlers.class"));
pub static APP_HANDLERS_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/AppHandlers.class"));
pub static CONSOLE_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/Console.class"));
pub static LOG_SETUP_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/LogSetup.class"));
pub static LOG_HANDLER_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/LogHandler.class"));
pub static LAZY_MESSAGES_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot/LazyMessages.class"));

/// Makes a class of the Servlet API use `LazyMessages`. The two names are equally long, so nothing else in the file moves.
pub fn defer_messages(class: &mut [u8]) {
    let (eager, lazy) = (b"java/util/ResourceBundle", b"serval/boot/LazyMessages");
    for start in memchr::memmem::find_iter(class, eager).collect::<Vec<_>>() {
        class[start..][..eager.len()].copy_from_slice(lazy);
    }
}

/// The libraries that the container supplies to apps.
pub fn api_jars(work: &Path) -> io::Result<Vec<PathBuf>> {
    install(LIBRARIES, work)
}

/// The container's classes that apps see, followed by the libraries, of which they replace two classes.
pub fn common_jars(work: &Path) -> io::Result<Vec<PathBuf>> {
    Ok([install(SHARED, work)?, api_jars(work)?].concat())
}

/// The container's own classes, followed by its private libraries. What other builds have left is removed.
pub fn container_jars(work: &Path) -> io::Result<Vec<PathBuf>> {
    let jars = install(CONTAINER, work)?;
    for entry in fs::read_dir(work.join("runtime"))? {
        let entry = entry?;
        if entry.file_name() != VERSION && entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(jars)
}

fn install(jars: &[Embedded], work: &Path) -> io::Result<Vec<PathBuf>> {
    jars.iter().map(|jar| jar.install(work)).collect()
}

impl Embedded {
    /// The folder's name stands for the content. A file gets a fixed time, so that any later write to it shows.
    fn install(&self, work: &Path) -> io::Result<PathBuf> {
        let folder = std::path::absolute(work)?.join("runtime").join(VERSION);
        let path = folder.join(self.name);
        let time = UNIX_EPOCH + Duration::from_secs(1_000_000_000);
        let write = || {
            fs::create_dir_all(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(self.content)?;
            draft.as_file().set_modified(time)?;
            draft.as_file().sync_all()?;
            draft.persist(&path).map(drop).map_err(io::Error::from)
        };
        if !path
            .metadata()
            .is_ok_and(|file| file.len() == self.content.len() as u64 && file.modified().ok() == Some(time))
        {
            write()
                .map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))?;
        }
        Ok(path)
    }
}
