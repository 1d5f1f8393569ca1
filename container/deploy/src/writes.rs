//! Which of the folders that outlast a generation an app has written to. Two generations must not share such a folder.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::host::WriteObserver;
use crate::snapshot::OwnFiles;
use crate::state::Version;

/// For each [lasting folder](serval_webapp::Files::lasting_folders), the first file that was written.
#[derive(Default)]
pub(crate) struct Writes(Mutex<HashMap<PathBuf, PathBuf>>);

impl Writes {
    pub fn first_in(&self, folders: &[&Path]) -> Option<PathBuf> {
        let written = self.0.lock();
        folders.iter().find_map(|folder| written.get(*folder).cloned())
    }

    fn note(&self, folder: &Path, file: &Path) {
        let mut written = self.0.lock();
        if !written.contains_key(folder) {
            written.insert(folder.to_owned(), file.to_owned());
        }
    }
}

/// Notes the writes of a generation of this version in each of the records.
pub(crate) fn observer(version: &Version, records: [Arc<Writes>; 2], own_files: Arc<OwnFiles>) -> WriteObserver {
    let (files, source) = (&version.files, version.source.clone());
    let [root, home] = files.lasting_folders().map(Path::to_owned);
    let mut places =
        vec![(root.clone(), root.clone()), (source.path, root.clone()), (files.temp_folder(), home.clone())];
    places.extend(files.copy_of_classes().map(|classes| (classes.to_owned(), home)));
    // Looking up the links in each path that is written would slow requests, so both spellings of a place are listed.
    let spellings = |(place, folder): (PathBuf, PathBuf)| {
        [normalize(&place), place.canonicalize().ok()].into_iter().flatten().map(move |place| (place, folder.clone()))
    };
    let places: Vec<_> = places.into_iter().flat_map(spellings).collect();
    Arc::new(move |path| {
        let Some(file) = normalize(path).filter(|file| !serval_webapp::is_uploaded_part(file)) else { return };
        let within = places.iter().find_map(|(place, folder)| Some((file.strip_prefix(place).ok()?, folder)));
        let Some((name, folder)) = within.filter(|(name, _)| *name != Path::new("")) else { return };
        records.iter().for_each(|record| record.note(folder, &file));
        if source.is_developed && *folder == root {
            own_files.note(&source.name, &root, name);
        }
    })
}

/// Makes it absolute, and takes out each `..`.
fn normalize(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).ok()?.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    Some(normal)
}
