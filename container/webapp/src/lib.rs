//! Turns a WAR, a jar or a folder into one validated [`WebApp`]. Needs no VM and loads no class.
//!
//! [`Reader::read`] lays out the app's files (`files`), indexes its classes (`index`), reads and
//! merges its descriptors (`descriptor`), and checks the result (`validate`). It goes on after a fault where it can, so
//! that one pass finds every [`Problem`].

mod annotations;
mod assemble;
mod class_summary;
mod context_xml;
mod descriptor;
mod files;
mod index;
mod jar_filter;
pub mod javax;
mod linkage;
pub mod manifest;
mod model;
mod overrides;
mod placeholders;
mod plan;
mod problem;
mod tag_libraries;
mod tomcat_conf;
mod validate;
mod xml;

use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;

pub use files::{
    Altered, ArchiveLimits, DESCRIPTORS, Files, Format, Homes, Parts, Stamp, is_project, is_uploaded_part, jars_in,
};
pub use files::{move_aside, rename_durably, replace_durably, sync_folder};
pub use index::Duplicate;
pub use linkage::missing_classes;
pub use model::*;
pub use overrides::Overrides;
pub use placeholders::{Properties, expand};
pub use plan::Plan;
pub use problem::{Problem, Severity};
pub use tomcat_conf::{Listening, TomcatConf};

use files::{Archive, Library, Store, Turn};
use problem::Problems;

/// Reads apps for one server. Jars that it has seen before, in any app or earlier run, are not read again.
pub struct Reader {
    store: Store,
    apps_folder: PathBuf,
    leftovers: Vec<PathBuf>,
    /// The contents of `lib/`.
    common: Vec<Library>,
    /// Classes that the container supplies under Tomcat's names.
    container_classes: &'static [&'static str],
}

/// What became of reading an app.
#[derive(Default)]
pub struct Outcome {
    /// Absent if any problem is fatal.
    pub app: Option<(WebApp, Files)>,
    /// The gravest first.
    pub problems: Vec<Problem>,
    /// Classes that several of the app's jars hold, if the request asked for them.
    pub duplicates: Vec<Duplicate>,
}

/// An app to read.
pub struct Request<'a> {
    pub path: &'a Path,
    pub format: Format,
    /// For a project's folder.
    pub parts: Option<&'a Parts>,
    pub properties: Properties<'a>,
    pub overrides: &'a Overrides,
    pub find_duplicates: bool,
}

impl Reader {
    /// Takes over `apps/` and `jars/` below `work`, and indexes the shared libraries in `lib`.
    pub fn new(
        work: &Path,
        lib: &Path,
        limits: ArchiveLimits,
        container_classes: &'static [&'static str],
    ) -> io::Result<Reader> {
        let apps_folder = work.join("apps");
        fs::create_dir_all(&apps_folder)?;
        let mut leftovers = Vec::new();
        for entry in fs::read_dir(&apps_folder)? {
            match entry?.path() {
                folder if folder.join("temp").is_dir() => leftovers.push(folder),
                folder if files::save_resources(&folder).is_err() => leftovers.push(folder),
                folder if folder.is_dir() => fs::remove_dir_all(folder)?,
                _ => {}
            }
        }
        let store = Store::open(work.join("jars"), limits)?;
        let common = files::common_libraries(&store, lib).map_err(|problem| io::Error::other(problem.to_string()))?;
        Ok(Reader { store, apps_folder, leftovers, common, container_classes })
    }

    /// Private folders that may have what apps wrote: the first release's, and a killed server's that could not be saved.
    /// They are the caller's to move.
    pub fn leftovers(&self) -> &[PathBuf] {
        &self.leftovers
    }

    /// Reads an app that is not going to run. Nothing outlasts the result.
    pub fn read(&self, request: &Request) -> Outcome {
        self.read_with(request, None)
    }

    /// Reads an app to run it. It finds what earlier generations with the same content have written.
    pub fn read_into(&self, request: &Request, homes: &Homes) -> Outcome {
        self.read_with(request, Some(&mut homes.take_turn()))
    }

    /// What [`Files::content_key`] would be.
    pub fn content_key(&self, path: &Path, format: Format) -> Result<String, Problem> {
        match format {
            Format::Folder => Ok(files::FOLDER_KEY.to_owned()),
            _ => Archive::open(path, &path.to_string_lossy(), self.store.limits)?.content_key(format),
        }
    }

    fn read_with(&self, request: &Request, homes: Option<&mut Turn>) -> Outcome {
        let problems = Problems::default();
        let mut outcome = Outcome::default();
        let label = request.path.file_name().unwrap_or_default().to_string_lossy();
        match files::unpack(&self.store, &self.apps_folder, request, homes) {
            Ok(mut unpacked) => {
                unpacked.warning(&label).into_iter().for_each(|warning| problems.add(warning));
                let index = index::Index::new(&unpacked.libraries, &self.common);
                let mut app = assemble::assemble(self, request, &unpacked, &index, &problems);
                if app.namespace == Namespace::Javax && !problems.any_fatal() {
                    match unpacked.translate(&self.store, &label) {
                        Ok(originals) => app.signed_originals = originals,
                        Err(problem) => problems.add(problem),
                    }
                }
                if request.find_duplicates {
                    outcome.duplicates = index::duplicates(&unpacked.libraries);
                }
                if !problems.any_fatal() {
                    let files = unpacked.into_files(&label).map_err(|problem| problems.add(problem));
                    outcome.app = files.ok().map(|files| (app, files));
                }
            }
            Err(problem) => problems.add(problem),
        }
        outcome.problems = problems.into_sorted();
        outcome
    }

    /// Deletes the cached jars that no [`Files`] uses.
    pub fn sweep(&self) -> io::Result<()> {
        self.store.sweep()
    }
}
