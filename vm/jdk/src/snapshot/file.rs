//! The snapshot's file, and whether a start may use it. All of that is settled before the VM exists.

use std::{fs, io};

use memmap2::{Mmap, MmapOptions};
use serval_image::Jdk;
use serval_runtime::build_stamp;
use serval_runtime::class::digest;

use super::{ADDING_PROPERTIES, MODULE_PROPERTY, OPENS_PROPERTY, OUTCOME, Outcome, Snapshot, values_of};
use crate::BootOptions;

/// A smaller heap has no room to spare for what a restore leaves behind.
const LEAST_HEAP_BYTES: usize = 8 << 20;

/// A [`seal`], then the snapshot.
pub(crate) struct File(Option<Mmap>);

impl File {
    /// `None` if no snapshot can suit these options.
    pub fn open(options: &BootOptions) -> Option<File> {
        let changes_modules =
            |key: &str| key.starts_with(MODULE_PROPERTY) && !ADDING_PROPERTIES.iter().any(|it| key.starts_with(it));
        let is_plain = options.boot_class_path.is_empty()
            && !options.assertions.may_reach_system()
            && !options.properties.iter().any(|(key, _)| changes_modules(key))
            && options.config.heap.max_bytes >= LEAST_HEAP_BYTES;
        let path = options.snapshot.as_ref().filter(|_| is_plain)?;
        // Opening a pipe would wait for ever.
        let file = path.is_file().then(|| fs::File::open(path).ok()).flatten();
        // SAFETY: the file is only ever replaced, not written to, and is mapped only during the boot.
        Some(File(file.and_then(|file| unsafe { MmapOptions::new().populate().map(&file) }.ok())))
    }

    pub fn read(&self, options: &BootOptions) -> Option<Snapshot<'_>> {
        let snapshot = self.intact(&options.jdk);
        let outcome = match &snapshot {
            None => Outcome::Lacking,
            Some(snapshot) if snapshot.suits(&options.properties) => Outcome::Restored,
            Some(_) => Outcome::Unsuited,
        };
        OUTCOME.get_or_init(|| outcome);
        snapshot.filter(|_| outcome == Outcome::Restored)
    }

    fn intact(&self, jdk: &Jdk) -> Option<Snapshot<'_>> {
        let (found, content) = self.0.as_deref()?.split_first_chunk()?;
        (*found == seal(jdk, content).ok()?).then(|| postcard::from_bytes(content).ok())?
    }
}

impl Snapshot<'_> {
    fn suits(&self, properties: &[(String, String)]) -> bool {
        self.opens.iter().all(|applied| values_of(properties, OPENS_PROPERTY).any(|wanted| wanted == *applied))
            && !properties.iter().any(|(key, _)| self.assumed_absent.binary_search(&&key[..]).is_ok())
    }

    pub(super) fn to_bytes(&self, jdk: &Jdk) -> io::Result<Vec<u8>> {
        let content = postcard::to_allocvec(self).map_err(io::Error::other)?;
        Ok([&seal(jdk, &content)?[..], &content].concat())
    }
}

/// One digest of the content, and of the files of the program and the JDK that it belongs to.
fn seal(jdk: &Jdk, content: &[u8]) -> io::Result<[u8; 8]> {
    let build = build_stamp(&[&jdk.image_path(), &jdk.home().join("lib/libjava.so")])?;
    Ok(digest([digest(content), build].map(u64::to_le_bytes).as_flattened()).to_le_bytes())
}
