//! Whether an app's tag libraries may declare a listener. It runs even if the app has no page, and only Jasper reads them.

use walkdir::WalkDir;

use crate::files::{CLASSES, LIB, Library, Unpacked, read_parsed};
use crate::jar_filter::JarFilter;
use crate::model::JspConfig;

pub(crate) fn may_have_listeners(unpacked: &Unpacked, common: &[Library], jsp: &JspConfig, filter: &JarFilter) -> bool {
    let is_scanned = |library: &&Library| !library.is_jar || filter.admits(library.file_name());
    let mut libraries = unpacked.libraries.iter().chain(common).filter(is_scanned);
    let is_class_path = |entry: &walkdir::DirEntry| [CLASSES, LIB].iter().any(|it| entry.path().ends_with(it));
    let files = WalkDir::new(unpacked.root.join("WEB-INF")).into_iter().filter_entry(|entry| !is_class_path(entry));
    let mut loose = files.flatten().filter(|file| file.file_name().as_encoded_bytes().ends_with(b".tld"));
    !jsp.taglibs.is_empty()
        || libraries.any(|library| library.contents.has_tag_listeners)
        || loose.any(|file| read_parsed(file.path()).is_ok_and(|bytes| mentions_listener(&bytes)))
}

pub(crate) fn mentions_listener(descriptor: &[u8]) -> bool {
    // Without its zeros, UTF-16 has the name as the other encodings do.
    let narrow: Vec<u8> = descriptor.iter().copied().filter(|&byte| byte != 0).collect();
    memchr::memmem::find(&narrow, b"listener-class").is_some()
}
