//! Tells whether a source has changed, from file metadata alone.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use serval_webapp::{DESCRIPTORS, Format, Stamp};
use walkdir::WalkDir;

use crate::jars::Jars;
use crate::source::Source;
use crate::state::Shared;
use crate::{contents, project};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Snapshot {
    /// Covers what always calls for a redeploy: the archive; or the folder's identity, descriptors and jars.
    pub outline: u64,
    /// Covers each file below `WEB-INF/classes`, or a project's sources and classes.
    classes: u64,
    has_classes: bool,
    has_descriptor: bool,
}

/// The names below `WEB-INF` of those that frameworks read, with a digest of each.
pub(crate) type Descriptors = BTreeSet<(String, u64)>;

/// In development: the files that apps have written where a change starts a new generation, which would write them
/// again. Each goes on counting as it was before: by its digest, or as absent.
#[derive(Default)]
pub(crate) struct OwnFiles(Mutex<HashMap<PathBuf, Option<u64>>>);

impl OwnFiles {
    /// The app is about to change the file with this name in its root, whose path has no links.
    pub fn note(&self, app: &str, root: &Path, name: &Path) {
        let digest = match name.strip_prefix("WEB-INF") {
            Ok(below) if below.starts_with("classes") => digest_of_stamp,
            Ok(below) if is_framework_descriptor(&below.to_string_lossy()) && !is_container_descriptor(name) => {
                digest_of_text
            }
            _ => return,
        };
        let path = root.join(name);
        if !path.is_dir()
            && let Entry::Vacant(entry) = self.0.lock().entry(path)
        {
            tracing::info!(
                app,
                "the app writes {name:?}, so changes to it now start no generation; use `serval reload`"
            );
            let earlier = digest(entry.key());
            entry.insert(earlier);
        }
    }

    /// The digests of the files with these names in a folder, without those that count as absent.
    fn digests(&self, folder: &Path, names: Vec<String>, digest: fn(&Path) -> Option<u64>) -> Descriptors {
        let Ok(folder) = folder.canonicalize() else { return Descriptors::new() };
        let mut digests: HashMap<_, _> =
            names.into_iter().map(|name| (name.clone(), digest(&folder.join(name)))).collect();
        // This comes second, since a file is noted before it is written.
        for (path, earlier) in self.0.lock().iter() {
            let name = path.strip_prefix(&folder).ok().map(|name| name.to_string_lossy().into_owned());
            digests.extend(name.map(|name| (name, *earlier)));
        }
        digests.into_iter().filter_map(|(name, digest)| Some((name, digest?))).collect()
    }
}

impl Shared {
    pub(crate) fn snapshot(&self, source: &Source) -> Snapshot {
        let mut hasher = DefaultHasher::new();
        let classes = source.path.join("WEB-INF/classes");
        let names = files(&classes);
        let has_classes = names.iter().any(|name| name.ends_with(".class"));
        self.own_files.digests(&classes, names, digest_of_stamp).hash(&mut hasher);
        for folder in project::code_folders(&source.path).filter(|_| source.is_project) {
            contents::of(&folder).hash(&mut hasher);
        }
        let has_descriptor = source.path.join("WEB-INF/web.xml").exists();
        Snapshot { outline: self.outline(source), classes: hasher.finish(), has_classes, has_descriptor }
    }

    /// Much cheaper than a whole snapshot.
    pub(crate) fn outline(&self, source: &Source) -> u64 {
        contents::digest((outline(source), framework_descriptors(source, &self.own_files)))
    }
}

impl Snapshot {
    /// What `earlier` had and this lacks altogether, as happens while a folder is being cleaned or deleted.
    pub fn lost_since(&self, earlier: &Snapshot) -> Option<&'static str> {
        if earlier.has_descriptor && !self.has_descriptor {
            Some("WEB-INF/web.xml is gone")
        } else if earlier.has_classes && !self.has_classes {
            Some("WEB-INF/classes has lost all its classes")
        } else {
            None
        }
    }
}

fn outline(source: &Source) -> u64 {
    let mut hasher = DefaultHasher::new();
    let within = |name: &str| source.path.join(name);
    source.file_name.hash(&mut hasher);
    let descriptors_and_jars = |web: &Path| {
        let descriptors = DESCRIPTORS.map(|it| Stamp::of(&web.join(it)).ok());
        (descriptors, Jars::within(web))
    };
    if source.is_project {
        [&source.path, &within(project::WEB)].map(|folder| identity(folder)).hash(&mut hasher);
        project::build_stamps(&source.path).hash(&mut hasher);
        descriptors_and_jars(&within(project::WEB)).hash(&mut hasher);
    } else if source.format == Format::Folder {
        [&source.path, &within("WEB-INF/classes")].map(|folder| identity(folder)).hash(&mut hasher);
        descriptors_and_jars(&source.path).hash(&mut hasher);
    } else {
        Stamp::of(&source.path).ok().hash(&mut hasher);
    }
    hasher.finish()
}

/// Frameworks read these once, so they count in development. Their text counts, since builds write them anew.
pub(crate) fn framework_descriptors(source: &Source, own_files: &OwnFiles) -> Descriptors {
    if !source.is_developed {
        return Descriptors::new();
    }
    let web = if source.is_project { source.path.join(project::WEB) } else { source.path.clone() };
    let folder = web.join("WEB-INF");
    let names = contents::except(&folder, &folder.join("classes")).into_keys();
    let mut found =
        own_files.digests(&folder, names.filter(|name| is_framework_descriptor(name)).collect(), digest_of_text);
    found.retain(|(name, _)| !name.starts_with("classes/"));
    found
}

fn is_framework_descriptor(name: &str) -> bool {
    name.ends_with(".xml") || name.ends_with(".tld")
}

fn is_container_descriptor(name: &Path) -> bool {
    DESCRIPTORS.iter().any(|descriptor| name == Path::new(descriptor))
}

fn digest_of_text(file: &Path) -> Option<u64> {
    std::fs::read(file).ok().map(contents::digest)
}

fn digest_of_stamp(file: &Path) -> Option<u64> {
    Stamp::of(file).ok().map(contents::digest)
}

/// Differs for another folder at the same path, even if it reuses the inode.
pub(crate) type Identity = (u64, Option<SystemTime>);

pub(crate) fn identity(folder: &Path) -> Option<Identity> {
    folder.metadata().ok().map(|metadata| (metadata.ino(), metadata.created().ok()))
}

fn files(folder: &Path) -> Vec<String> {
    let entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_string_lossy().into_owned())).collect()
}
