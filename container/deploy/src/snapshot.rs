//! Tells whether a source has changed, from file metadata alone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use serval_webapp::{Format, Stamp};
use walkdir::WalkDir;

use crate::jars::Jars;
use crate::source::Source;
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

impl Snapshot {
    pub fn of(source: &Source) -> Snapshot {
        let mut hasher = DefaultHasher::new();
        let mut has_classes = false;
        for (path, stamp) in files(&source.path.join("WEB-INF/classes")) {
            has_classes |= path.extension().is_some_and(|extension| extension == "class");
            (path, stamp).hash(&mut hasher);
        }
        for folder in project::code_folders(&source.path).filter(|_| source.is_project) {
            contents::of(&folder).hash(&mut hasher);
        }
        let has_descriptor = source.path.join("WEB-INF/web.xml").exists();
        Snapshot { outline: outline(source), classes: hasher.finish(), has_classes, has_descriptor }
    }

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

/// Much cheaper than a whole snapshot.
pub(crate) fn outline(source: &Source) -> u64 {
    let mut hasher = DefaultHasher::new();
    let within = |name: &str| source.path.join(name);
    source.file_name.hash(&mut hasher);
    let descriptors_and_jars = |web: &Path| {
        let names = ["WEB-INF/web.xml", "WEB-INF/tomcat-web.xml", "META-INF/context.xml"];
        let descriptors = names.map(|it| Stamp::of(&web.join(it)).ok());
        (descriptors, Jars::within(web), source.is_developed.then(|| framework_descriptors(web)))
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

/// Frameworks read these once. Their text counts and not their stamps, or an app that writes one as it starts would never rest.
fn framework_descriptors(web: &Path) -> Vec<(String, u64)> {
    let mut found = contents::except(&web.join("WEB-INF"), &web.join("WEB-INF/classes"));
    found.retain(|name, _| name.ends_with(".xml") || name.ends_with(".tld"));
    found.into_iter().map(|(name, origin)| (name, contents::digest(std::fs::read(origin.path).ok()))).collect()
}

/// Differs for another folder at the same path, even if it reuses the inode.
pub(crate) type Identity = (u64, Option<SystemTime>);

pub(crate) fn identity(folder: &Path) -> Option<Identity> {
    folder.metadata().ok().map(|metadata| (metadata.ino(), metadata.created().ok()))
}

fn files(folder: &Path) -> impl Iterator<Item = (std::path::PathBuf, Option<Stamp>)> + use<> {
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| {
        let stamp = Stamp::of(entry.path()).ok();
        (entry.into_path(), stamp)
    })
}
