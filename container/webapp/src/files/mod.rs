//! Makes the private copy that a generation runs from, so that nothing done to `webapps/` can reach running code.
//!
//! | Format | Copied | Served as static files |
//! |---|---|---|
//! | WAR | everything | the copy |
//! | Jar | the jar and its `lib/*.jar` | each jar's `META-INF/resources` |
//! | Folder | `WEB-INF/classes` and `WEB-INF/lib/*.jar` | the folder itself, so that edits show at once |

mod archive;
mod library;
mod stamp;
mod store;
mod translation;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::{fs, io, thread};

use tempfile::TempDir;

pub use archive::ArchiveLimits;
use archive::{Archive, Entry};
pub(crate) use library::{FRAGMENT, Library, is_jsp};
pub use stamp::Stamp;
pub(crate) use store::Store;
use store::{Item, Origin};
pub(crate) use translation::translate;

use crate::Request;
use crate::problem::{Place, Problem};

pub(crate) const WEB_XML: &str = "WEB-INF/web.xml";
const CLASSES: &str = "WEB-INF/classes";
const LIB: &str = "WEB-INF/lib";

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

/// A generation's private files. They are deleted when this is dropped.
pub struct Files {
    folder: TempDir,
    _jars: Vec<Item>,
}

impl Files {
    /// An empty folder for the generation's own use.
    pub fn temp_folder(&self) -> PathBuf {
        self.folder.path().join("temp")
    }
}

pub(crate) struct Unpacked {
    folder: TempDir,
    /// The folder that holds `WEB-INF`. A jar app has none.
    pub root: Option<PathBuf>,
    /// In class path order. The first is the app's own: its classes folder, or the jar that it is.
    pub libraries: Vec<Library>,
    pub web_xml: Option<Vec<u8>>,
    pub context_xml: Option<Vec<u8>>,
}

impl Unpacked {
    pub fn into_files(self) -> Files {
        Files { folder: self.folder, _jars: self.libraries.into_iter().filter_map(|library| library.item).collect() }
    }
}

pub(crate) fn unpack(store: &Store, apps_folder: &Path, request: &Request) -> Result<Unpacked, Problem> {
    let path = request.path;
    let label = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let failed = |error: io::Error| Place::file(&label).fatal(error);
    // The name ends up in URLs, which not every library decodes.
    let prefix: String = label.chars().take(40).map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).collect();
    let folder = TempDir::with_prefix_in(prefix + "-", apps_folder).map_err(failed)?;
    let copy = folder.path().join("app");
    fs::create_dir(folder.path().join("temp")).and_then(|()| fs::create_dir(&copy)).map_err(failed)?;
    let job = Job { store, copy: &copy, label: &label, budget: Budget::new(&label, store.limits) };
    let (root, libraries) = match (request.format, request.parts) {
        (Format::War, _) => (copy.clone(), job.war(path)?),
        (Format::Folder, Some(parts)) => {
            (parts.web.canonicalize().unwrap_or_else(|_| copy.clone()), job.folder(&parts.classes, &parts.jars)?)
        }
        // As an ordinary folder, it would have its sources served as static files.
        (Format::Folder, None) if is_project(path) => {
            return Err(
                Place::file(&label).fatal("a project's sources are served only under --dev; package it as a WAR")
            );
        }
        (Format::Folder, None) => {
            let root = path.canonicalize().map_err(failed)?;
            let jars = jars_in(&root.join(LIB)).map_err(|error| Place::file(LIB).fatal(error))?;
            let jars: Vec<PathBuf> = jars.iter().map(|name| root.join(LIB).join(name)).collect();
            let classes = files_below(&root.join(CLASSES)).map_err(|error| Place::file(CLASSES).fatal(error))?;
            let classes: Vec<_> =
                classes.into_iter().map(|name| (name.clone(), root.join(CLASSES).join(name))).collect();
            (root.clone(), job.folder(&classes, &jars)?)
        }
        (Format::Jar, _) => {
            let (libraries, context_xml) = job.jar(path)?;
            return Ok(Unpacked { folder, root: None, libraries, web_xml: None, context_xml });
        }
    };
    let (web_xml, context_xml) = (descriptor(&root, WEB_XML)?, descriptor(&root, crate::context_xml::FILE)?);
    Ok(Unpacked { folder, root: Some(root), libraries, web_xml, context_xml })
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

/// The unpacking of one app into `copy`.
struct Job<'a> {
    store: &'a Store,
    copy: &'a Path,
    label: &'a str,
    budget: Budget<'a>,
}

impl Job<'_> {
    fn war(&self, path: &Path) -> Result<Vec<Library>, Problem> {
        let war = Archive::open(path, self.label, self.store.limits)?;
        self.budget.spend(war.entries.iter())?;
        if !war.entries.iter().any(|entry| entry.name.starts_with("WEB-INF/"))
            && let Some(entry) = war.entries.iter().find(|it| !is_clutter(&it.name) && it.name.contains("/WEB-INF/"))
        {
            return Err(war
                .place_of(entry)
                .fatal("WEB-INF must be at the top; pack the folder's contents, not the folder"));
        }
        for entry in war.entries.iter().filter(|entry| !is_jar_in(LIB, &entry.name) && !is_clutter(&entry.name)) {
            war.extract(entry, self.copy, &entry.name)?;
        }
        Ok([self.classes()?].into_iter().chain(self.nested_jars(&war, LIB)?).collect())
    }

    fn jar(&self, path: &Path) -> Result<(Vec<Library>, Option<Vec<u8>>), Problem> {
        let link = self.copy.join(self.label.replace(['#', '!', '%', '?'], "-"));
        let own = self.store.jar(self.label, Origin::File(path), Some(&link), &self.budget)?;
        let jar = Archive::open(&own.path, self.label, self.store.limits)?;
        for entry in &jar.entries {
            if entry.name.starts_with("BOOT-INF/") {
                return Err(jar.place_of(entry).fatal("a Spring Boot jar brings its own server; package it as a WAR"));
            } else if entry.name == WEB_XML {
                return Err(jar.place_of(entry).fatal("this archive is laid out as a WAR; name it .war"));
            }
        }
        self.budget.spend(jar.entries.iter().filter(|entry| is_jar_in("lib", &entry.name)))?;
        let context_xml = jar.entries.iter().find(|entry| entry.name == crate::context_xml::FILE);
        let libraries = [own].into_iter().chain(self.nested_jars(&jar, "lib")?).collect();
        Ok((libraries, context_xml.map(|entry| jar.read(entry)).transpose()?))
    }

    fn folder(&self, classes: &[(String, PathBuf)], jars: &[PathBuf]) -> Result<Vec<Library>, Problem> {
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

    fn nested_jars(&self, archive: &Archive, folder: &str) -> Result<Vec<Library>, Problem> {
        let jars = archive.entries.iter().filter(|entry| is_jar_in(folder, &entry.name));
        let by_name: BTreeMap<&str, &Entry> = jars.map(|entry| (entry.name.as_str(), entry)).collect();
        if !by_name.is_empty() {
            fs::create_dir_all(self.copy.join(folder)).map_err(|error| Place::file(folder).fatal(error))?;
        }
        in_parallel(&by_name.into_values().collect::<Vec<_>>(), |entry| {
            let link = self.copy.join(&entry.name);
            self.store.jar(&entry.name, Origin::Nested(archive, entry), Some(&link), &self.budget)
        })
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

fn read_parsed(path: &Path) -> io::Result<Vec<u8>> {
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
