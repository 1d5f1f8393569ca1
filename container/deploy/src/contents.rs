//! The classes and resources of an app in development, by their names on the class path.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};

use serval_webapp::Stamp;
use walkdir::WalkDir;

pub(crate) type Contents = BTreeMap<String, Origin>;

/// The file that an entry is read from.
#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Origin {
    pub path: PathBuf,
    pub stamp: Stamp,
}

/// The files below a folder that may be absent, without the drafts and backups that editors leave.
pub(crate) fn of(folder: &Path) -> Contents {
    except(folder, Path::new(""))
}

/// As [`of`], without what is below `skipped`.
pub(crate) fn except(folder: &Path, skipped: &Path) -> Contents {
    let entries = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|it| it.path() != skipped).flatten();
    let files = entries.filter(|it| it.file_type().is_file() && !is_draft(&it.file_name().to_string_lossy()));
    let entry = |path: PathBuf| {
        let name = path.strip_prefix(folder).ok()?.to_string_lossy().into_owned();
        Some((name, Origin { stamp: Stamp::of(&path).ok()?, path }))
    };
    files.filter_map(|file| entry(file.into_path())).collect()
}

fn is_draft(name: &str) -> bool {
    ["#", ".#", "._", ".goutputstream-"].iter().any(|start| name.starts_with(start))
        || ["~", ".swp", ".swo", ".swx", ".kate-swp", ".tmp", "___", ".DS_Store"].iter().any(|end| name.ends_with(end))
}

pub(crate) fn is_class(name: &str) -> bool {
    name.ends_with(".class") && !name.ends_with("module-info.class")
}

/// Stands for listings, so that they need not be kept.
pub(crate) fn digest(listings: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(listings)
}

/// `None` if it is not a whole class file.
pub(crate) fn parse(bytes: &[u8]) -> Option<serval_classfile::ClassFile> {
    serval_classfile::parse(bytes, serval_classfile::Trust::UntrustedWithPreview).ok()
}
