//! Lays out the files that a generation runs from, so that nothing done to `webapps/` can reach running code.
//!
//! | Format | In its lasting home | In its private folder | Served as static files |
//! |---|---|---|---|
//! | WAR | everything | `WEB-INF/lib/*.jar` | the home |
//! | Jar | its `META-INF/resources` | the jar and its `lib/*.jar` | the home |
//! | Folder | what the app writes to its class path | `WEB-INF/classes` and `WEB-INF/lib/*.jar` | the folder itself, so that edits show at once |

mod archive;
mod durable;
mod homes;
mod library;
mod packed;
mod repair;
mod resources;
mod stamp;
mod store;
mod translation;
mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::{io, thread};

use fs_err as fs;
use tempfile::TempDir;

pub(crate) use archive::Archive;
pub use archive::ArchiveLimits;
use archive::Entry;
pub use durable::{rename_durably, replace_durably, sync_folder};
use homes::Home;
pub(crate) use homes::{FOLDER_KEY, Turn};
pub use homes::{Homes, move_aside};
pub(crate) use library::{FRAGMENT, Library, is_jsp};
pub use repair::Altered;
use resources::Resources;
pub(crate) use resources::save as save_resources;
pub use stamp::Stamp;
pub(crate) use store::Store;
use store::{Item, Origin};
use tree::Tree;

use crate::Request;
use crate::problem::{Place, Problem, Severity};

pub(crate) const WEB_XML: &str = "WEB-INF/web.xml";
pub(crate) const TOMCAT_WEB_XML: &str = "WEB-INF/tomcat-web.xml";
pub(crate) const CLASSES: &str = "WEB-INF/classes";
pub(crate) const LIB: &str = "WEB-INF/lib";
/// Those that the container reads from an app's root.
pub const DESCRIPTORS: [&str; 3] = [WEB_XML, TOMCAT_WEB_XML, crate::context_xml::FILE];
const SCRATCH: &str = "scratch";

/// The most that a class file or a descriptor may have.
const MAX_PARSED_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    War,
    Jar,
    Folder,
}

impl Format {
    /// The format of an archive with this file name, and the name without its extension.
    pub fn of_archive(file_name: &str) -> Option<(Format, &str)> {
        let (stem, extension) = file_name.rsplit_once('.')?;
        match extension.to_ascii_lowercase().as_str() {
            "war" => Some((Format::War, stem)),
            "jar" => Some((Format::Jar, stem)),
            _ => None,
        }
    }
}

/// Whether the folder holds an app's sources, laid out as for Maven or Gradle, rather than the app.
pub fn is_project(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).is_dir();
    !has("WEB-INF") && ["java", "kotlin", "groovy", "webapp"].iter().any(|kind| has(&format!("src/main/{kind}")))
}

/// The places that stand in for a project's WAR.
pub struct Parts {
    /// Static files and descriptors. It may be absent.
    pub web: PathBuf,
    /// Each class and resource: its name on the class path, and its file.
    pub classes: Vec<(String, PathBuf)>,
    pub jars: Vec<PathBuf>,
    /// The folders that error pages quote from.
    pub sources: Vec<PathBuf>,
}

/// A generation's files. Its private folder is deleted when this is dropped, and its home may then be set aside.
pub struct Files {
    folder: TempDir,
    home: Arc<Home>,
    root: PathBuf,
    /// A file below an archive's root that the app had written when it was read.
    written: Option<PathBuf>,
    /// A folder has them.
    resources: Option<Resources>,
    _jars: Vec<Item>,
}

/// Whether it is named like the files in which the container holds the parts of a multipart request.
pub fn is_uploaded_part(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("upload-") && name.ends_with(".tmp")
}

impl Files {
    /// The folder that holds what outlasts the generation.
    pub fn home(&self) -> &Path {
        &self.home.folder
    }

    /// What `getRealPath("/")` names.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The root and the home, each of which other generations may have too.
    pub fn lasting_folders(&self) -> [&Path; 2] {
        [self.root(), self.home()]
    }

    /// A file that the app has left in one of these lasting folders. In a folder app's root, its files cannot be told
    /// from its owner's.
    pub fn written_file_in(&self, folders: &[&Path]) -> Option<PathBuf> {
        if !folders.contains(&self.home()) {
            return None;
        }
        let entries = self.temp_folder().read_dir().into_iter().flatten().flatten();
        let in_temp = entries.map(|entry| entry.path()).find(|path| !is_uploaded_part(path));
        in_temp.or_else(|| self.written.clone()).or_else(|| resources::any_saved(self.home()))
    }

    /// The private copy of a folder's `WEB-INF/classes`.
    pub fn copy_of_classes(&self) -> Option<&Path> {
        self.resources.as_ref().map(|resources| &*resources.copy)
    }

    /// Before a generation starts: gives a folder's class path what earlier generations have written to it. Where the
    /// folder has changed the same file since, the app's is set aside in the folder that this gives.
    pub fn restore_class_path(&self) -> io::Result<Option<PathBuf>> {
        let _turn = self.home.saving.lock();
        self.resources.as_ref().map_or(Ok(None), |resources| resources.restore(&self.home, self.folder.path()))
    }

    /// After a generation has stopped: keeps what it has written to a folder's class path.
    pub fn save_class_path(&self) -> io::Result<()> {
        let _turn = self.home.saving.lock();
        resources::save(self.folder.path())
    }

    /// For the app's own use. It outlasts the generation.
    pub fn temp_folder(&self) -> PathBuf {
        self.home.folder.join(tree::TEMP)
    }

    /// For what the container derives from the app's files, such as compiled pages. It starts empty.
    pub fn scratch_folder(&self) -> PathBuf {
        self.folder.path().join(SCRATCH)
    }

    /// The same for all archives with the same content, and for all folders.
    pub fn content_key(&self) -> &str {
        &self.home.key
    }
}

pub(crate) struct Unpacked {
    folder: TempDir,
    home: Arc<Home>,
    tree: Option<Tree>,
    /// The app's own static files.
    pub root: PathBuf,
    /// In class path order. The first is the app's own: its classes folder, or the jar that it is.
    pub libraries: Vec<Library>,
    pub web_xml: Option<Vec<u8>>,
    pub tomcat_web_xml: Option<Vec<u8>>,
    pub context_xml: Option<Vec<u8>>,
}

/// Where the parts of an app have been put.
struct Layout {
    home: Arc<Home>,
    /// An archive has one.
    tree: Option<Tree>,
    root: PathBuf,
    libraries: Vec<Library>,
    /// That of a jar, which is not below `root`.
    context_xml: Option<Vec<u8>>,
}

impl Unpacked {
    /// Gives the class path the names of Jakarta EE. What the app has written stays as it is. Gives the originals of
    /// signed jars.
    pub fn translate(&mut self, store: &Store, label: &str) -> Result<BTreeMap<PathBuf, PathBuf>, Problem> {
        let is_due = |name: &str| self.tree.as_ref().is_none_or(|tree| tree.wants(&format!("{CLASSES}/{name}")));
        let originals = translation::translate(store, label, &self.libraries, is_due)?;
        if let Some(tree) = &mut self.tree {
            tree.forget_checksums_below(CLASSES);
        }
        Ok(originals)
    }

    /// Tells of files that had to be unpacked again.
    pub fn warning(&self, label: &str) -> Option<Problem> {
        let folder = self.tree.as_ref()?.missing.as_ref()?;
        let message = format!("its files were missing from {}, and are unpacked again", folder.display());
        Some(Place::file(label).problem(Severity::Warning, message))
    }

    pub fn into_files(self, label: &str) -> Result<Files, Problem> {
        let failed = |error: io::Error| Place::file(label).fatal(error);
        let written = self.tree.as_ref().and_then(Tree::any_written);
        let resources = self.tree.is_none().then(|| Resources::of(self.libraries[0].path.clone()));
        let resources = resources.transpose().map_err(failed)?;
        self.tree.map_or(Ok(()), Tree::complete).map_err(failed)?;
        let jars = self.libraries.into_iter().filter_map(|library| library.item).collect();
        let files = Files { folder: self.folder, home: self.home, root: self.root, written, resources, _jars: jars };
        fs::create_dir_all(files.temp_folder()).map_err(failed)?;
        Ok(files)
    }
}

/// Without `homes`, nothing outlasts the result.
pub(crate) fn unpack(
    store: &Store,
    apps_folder: &Path,
    request: &Request,
    homes: Option<&mut Turn>,
) -> Result<Unpacked, Problem> {
    let path = request.path;
    let label = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let failed = |error: io::Error| Place::file(&label).fatal(error);
    let folder = TempDir::with_prefix_in(format!("{:.40}-", plain_name(&label)), apps_folder).map_err(failed)?;
    let copy = folder.path().join("app");
    fs::create_dir(folder.path().join(SCRATCH)).and_then(|()| fs::create_dir(&copy)).map_err(failed)?;
    let job = Job { store, copy: &copy, label: &label, budget: Budget::new(&label, store.limits) };
    let lay_out = |homes: &mut Turn| match request.format {
        Format::War => job.war(path, homes),
        Format::Jar => job.jar(path, homes),
        Format::Folder => job.folder(path, request.parts, homes),
    };
    let Layout { home, tree, root, libraries, context_xml } = match homes {
        Some(homes) => lay_out(homes)?,
        None => lay_out(&mut Homes::new(folder.path(), "app").take_turn())?,
    };
    let (web_xml, tomcat_web_xml, context_xml) = match request.format {
        Format::Jar => (None, None, context_xml),
        _ => (
            descriptor(&root, WEB_XML)?,
            descriptor(&root, TOMCAT_WEB_XML)?,
            descriptor(&root, crate::context_xml::FILE)?,
        ),
    };
    Ok(Unpacked { folder, home, tree, root, libraries, web_xml, tomcat_web_xml, context_xml })
}

/// Folders' names end up in URLs, which not every library decodes.
fn plain_name(name: &str) -> String {
    name.chars().map(|it| if it.is_ascii_alphanumeric() || "._".contains(it) { it } else { '-' }).collect()
}

/// The classes and jars of the `common` loader.
pub(crate) fn common_libraries(store: &Store, lib: &Path) -> Result<Vec<Library>, Problem> {
    let budget = Budget::new("lib", ArchiveLimits { max_bytes: u64::MAX, ..store.limits });
    let jars = in_parallel(&jars_in(lib).map_err(|error| Place::file("lib").fatal(error))?, |name| {
        let path = lib.join(name);
        Ok(Library { path: path.clone(), ..store.jar(&format!("lib/{name}"), Origin::File(&path), None, &budget)? })
    })?;
    Ok([Library::scan_folder("lib", lib)?].into_iter().chain(jars).collect())
}

/// The unpacking of one app. `copy` is in its private folder.
struct Job<'a> {
    store: &'a Store,
    copy: &'a Path,
    label: &'a str,
    budget: Budget<'a>,
}

impl Job<'_> {
    fn failed(&self, error: io::Error) -> Problem {
        Place::file(self.label).fatal(error)
    }

    fn folder(&self, path: &Path, parts: Option<&Parts>, homes: &mut Turn) -> Result<Layout, Problem> {
        let (root, libraries) = match parts {
            Some(parts) => {
                let root = parts.web.canonicalize().unwrap_or_else(|_| self.copy.to_owned());
                (root, self.copy_class_path(&parts.classes, &parts.jars)?)
            }
            // As an ordinary folder, it would have its sources served as static files.
            None if is_project(path) => {
                let advice = "a project's sources are served only under --dev; package it as a WAR";
                return Err(Place::file(self.label).fatal(advice));
            }
            None => {
                let root = fs::canonicalize(path).map_err(|error| self.failed(error))?;
                let jars = jars_in(&root.join(LIB)).map_err(|error| Place::file(LIB).fatal(error))?;
                let jars: Vec<PathBuf> = jars.iter().map(|name| root.join(LIB).join(name)).collect();
                let classes = files_below(&root.join(CLASSES)).map_err(|error| Place::file(CLASSES).fatal(error))?;
                let classes: Vec<_> =
                    classes.into_iter().map(|name| (name.clone(), root.join(CLASSES).join(name))).collect();
                let libraries = self.copy_class_path(&classes, &jars)?;
                (root, libraries)
            }
        };
        let home = homes.open(FOLDER_KEY.to_owned()).map_err(|error| self.failed(error))?;
        Ok(Layout { home, tree: None, root, libraries, context_xml: None })
    }

    fn copy_class_path(&self, classes: &[(String, PathBuf)], jars: &[PathBuf]) -> Result<Vec<Library>, Problem> {
        let copy_classes = || -> io::Result<()> {
            for (name, file) in classes {
                let target = self.copy.join(CLASSES).join(name);
                fs::create_dir_all(target.parent().unwrap_or(self.copy))?;
                fs::copy(file, target)?;
            }
            fs::create_dir_all(self.copy.join(LIB))
        };
        copy_classes().map_err(|error| Place::file(CLASSES).fatal(error))?;
        let mut by_label = BTreeMap::new();
        for (position, jar) in jars.iter().enumerate() {
            // Two of a project's dependencies may have one file name.
            let name = jar.file_name().unwrap_or_default().display();
            let label = Some(format!("{LIB}/{name}")).filter(|label| !by_label.contains_key(label));
            by_label.insert(label.unwrap_or_else(|| format!("{LIB}/{position}-{name}")), jar);
        }
        let jars = in_parallel(&by_label.into_iter().collect::<Vec<_>>(), |(label, jar)| {
            self.store.jar(label, Origin::File(jar), Some(&self.copy.join(label)), &self.budget)
        })?;
        Ok([self.classes()?].into_iter().chain(jars).collect())
    }

    fn classes(&self) -> Result<Library, Problem> {
        let folder = self.copy.join(CLASSES);
        fs::create_dir_all(&folder).map_err(|error| Place::file(CLASSES).fatal(error))?;
        Library::scan_folder(CLASSES, &folder)
    }
}

/// What is left of an app's limit on inflated bytes. Sizes are counted as stated, before anything is inflated.
pub(crate) struct Budget<'a> {
    label: &'a str,
    limit: u64,
    left: AtomicU64,
}

impl<'a> Budget<'a> {
    fn new(label: &'a str, limits: ArchiveLimits) -> Self {
        Budget { label, limit: limits.max_bytes, left: AtomicU64::new(limits.max_bytes) }
    }

    fn spend<'e>(&self, entries: impl Iterator<Item = &'e Entry>) -> Result<u64, Problem> {
        let bytes = entries.fold(0u64, |sum, entry| sum.saturating_add(entry.size));
        self.spend_bytes(bytes).map(|()| bytes)
    }

    fn spend_bytes(&self, bytes: u64) -> Result<(), Problem> {
        let spent = self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes));
        let message = || format!("inflates to more than the limit of {} bytes (deploy.max-unpacked-size)", self.limit);
        spent.map(drop).map_err(|_| Place::file(self.label).fatal(message()))
    }
}

/// Reads a descriptor that may be absent. One whose name is in the wrong case would be skipped with all that it
/// protects, so it is refused.
fn descriptor(root: &Path, name: &str) -> Result<Option<Vec<u8>>, Problem> {
    match read_parsed(&root.join(name)) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let found = walkdir::WalkDir::new(root).max_depth(2).into_iter().filter_entry(|entry| {
                entry.depth() == 0 || name.split('/').any(|part| entry.file_name().eq_ignore_ascii_case(part))
            });
            let names = found.flatten().filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
            match names.into_iter().find(|found| found.as_os_str().eq_ignore_ascii_case(name)) {
                Some(found) if found == Path::new(name) => Err(Place::file(name).fatal(error)),
                Some(found) => Err(Place::file(found.display()).fatal(format!("the name must be exactly {name}"))),
                None => Ok(None),
            }
        }
        Err(error) => Err(Place::file(name).fatal(error)),
    }
}

pub(crate) fn read_parsed(path: &Path) -> io::Result<Vec<u8>> {
    match fs::metadata(path)? {
        metadata if !metadata.is_file() => Err(io::Error::other("not a regular file")),
        metadata if metadata.len() > MAX_PARSED_BYTES => Err(io::Error::other(too_large_to_parse())),
        _ => fs::read(path),
    }
}

fn too_large_to_parse() -> String {
    format!("larger than the {} MB that a class or descriptor may have", MAX_PARSED_BYTES >> 20)
}

/// The resource forks and folder settings that macOS adds.
fn is_clutter(name: &str) -> bool {
    name.split('/').any(|segment| segment.starts_with("._") || segment == "__MACOSX" || segment == ".DS_Store")
}

fn is_jar_in(folder: &str, name: &str) -> bool {
    name.rsplit_once('/').is_some_and(|(parent, file)| parent == folder && is_jar(file))
}

fn is_jar(file_name: &str) -> bool {
    matches!(Format::of_archive(file_name), Some((Format::Jar, _))) && !is_clutter(file_name)
}

/// The sorted names of the jars in a folder that may be absent.
pub fn jars_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = names_below(folder, 1)?;
    names.retain(|name| is_jar(name));
    Ok(names)
}

fn files_below(folder: &Path) -> io::Result<Vec<String>> {
    names_below(folder, usize::MAX)
}

/// The sorted relative names of the regular files below a folder that may be absent. Follows links.
fn names_below(folder: &Path, depth: usize) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    if folder.is_dir() {
        for entry in walkdir::WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name() {
            let entry = entry?;
            if let (true, Ok(name)) = (entry.file_type().is_file(), entry.path().strip_prefix(folder)) {
                names.push(name.to_string_lossy().into_owned());
            }
        }
    }
    Ok(names)
}

/// Maps `items` on all cores, keeping their order.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, Problem> + Sync,
) -> Result<Vec<R>, Problem> {
    let next = AtomicUsize::new(0);
    let results = parking_lot::Mutex::new(BTreeMap::new());
    let run = || {
        while let (index, Some(item)) = {
            let index = next.fetch_add(1, Ordering::Relaxed);
            (index, items.get(index))
        } {
            let result = work(item);
            results.lock().insert(index, result);
        }
    };
    thread::scope(|scope| {
        for _ in 1..items.len().min(thread::available_parallelism().map_or(1, usize::from)) {
            scope.spawn(run);
        }
        run();
    });
    results.into_inner().into_values().collect()
}
