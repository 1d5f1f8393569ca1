//! One entry of a class path, a jar or a folder, and what a scan of it found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::archive::{Archive, Entry};
use super::store::Item;
use super::{Budget, files_below, is_clutter, read_parsed};
use crate::class_summary::ClassSummary;
use crate::model::Namespace;
use crate::problem::{Place, Problem};
use crate::{manifest, tag_libraries};

pub(crate) const FRAGMENT: &str = "META-INF/web-fragment.xml";
pub(super) const RESOURCES: &str = "META-INF/resources/";

pub(crate) struct Library {
    /// Its name within the app, such as `WEB-INF/lib/a.jar`.
    pub label: String,
    pub path: PathBuf,
    pub is_jar: bool,
    /// The folder with its `META-INF/resources`, if it has any.
    pub resources: Option<PathBuf>,
    pub contents: Contents,
    /// A jar's place in the cache.
    pub item: Option<Item>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    /// Sorted by name.
    pub classes: Vec<ClassSummary>,
    /// Class files that do not parse: the entry's name, and the cause.
    pub damaged: Vec<(String, String)>,
    pub fragment: Option<Vec<u8>>,
    pub jakarta_initializers: Vec<String>,
    pub javax_initializers: Vec<String>,
    pub tag_libraries: Vec<String>,
    pub has_tag_listeners: bool,
    pub has_resources: bool,
    pub has_jsp: bool,
    pub is_signed: bool,
    /// Whether any class refers to that package of the Servlet API.
    pub uses_jakarta: bool,
    pub uses_javax: bool,
    /// What the scan counted against the app's limit.
    pub inflated_bytes: u64,
}

impl Library {
    pub fn scan_folder(label: &str, path: &Path) -> Result<Library, Problem> {
        let names = files_below(path).map_err(|error| Place::file(label).fatal(error))?;
        let files = names.into_iter().filter(|name| is_parsed(name)).map(|name| match read_parsed(&path.join(&name)) {
            Ok(bytes) => Ok((name, bytes)),
            Err(error) => Err(Place::file(format!("{label}/{name}")).fatal(error)),
        });
        Library::of_folder(label, path, files)
    }

    /// `files` has the name and contents of each that [is parsed](is_parsed).
    pub(super) fn of_folder(
        label: &str,
        path: &Path,
        files: impl Iterator<Item = Result<(String, Vec<u8>), Problem>>,
    ) -> Result<Library, Problem> {
        let mut contents = Contents::default();
        for file in files {
            let (name, bytes) = file?;
            contents.add(&name, bytes);
        }
        let (label, path) = (label.to_owned(), path.to_owned());
        Ok(Library { label, path, is_jar: false, resources: None, contents: contents.sorted(), item: None })
    }

    /// Names an entry of this library for a message.
    pub fn label_of(&self, entry: &str) -> String {
        format!("{}{}/{entry}", self.label, if self.is_jar { "!" } else { "" })
    }

    pub fn place_of_class(&self, class: &str) -> Place {
        Place::file(self.label_of(&format!("{}.class", class.replace('.', "/"))))
    }

    pub fn file_name(&self) -> &str {
        self.label.rsplit('/').next().unwrap_or_default()
    }
}

impl Contents {
    /// Indexes the jar, and unpacks its static files into `resources`.
    pub fn scan_jar(jar: &Archive, resources: &Path, budget: &Budget) -> Result<Contents, Problem> {
        let parsed = parsed_entries(jar)?;
        let static_files = || jar.entries.iter().filter_map(|entry| Some((entry.name.strip_prefix(RESOURCES)?, entry)));
        let inflated = parsed.values().copied().chain(static_files().map(|(_, entry)| entry));
        let mut contents = Contents { inflated_bytes: budget.spend(inflated)?, ..Contents::default() };
        for (name, entry) in static_files() {
            if !contents.has_resources {
                fs::create_dir_all(resources).map_err(|error| jar.place_of(entry).fatal(error))?;
                contents.has_resources = true;
            }
            jar.extract(entry, resources, name)?;
            contents.has_jsp |= is_jsp(name);
        }
        for (name, entry) in parsed {
            contents.add(name, jar.read(entry)?);
        }
        contents.is_signed = jar.entries.iter().any(|entry| serval_image::is_signature(&entry.name));
        Ok(contents.sorted())
    }

    pub fn initializers(&self, namespace: Namespace) -> &[String] {
        match namespace {
            Namespace::Jakarta => &self.jakarta_initializers,
            Namespace::Javax => &self.javax_initializers,
        }
    }

    fn add(&mut self, name: &str, bytes: Vec<u8>) {
        match name {
            FRAGMENT => self.fragment = Some(bytes),
            JAKARTA_INITIALIZERS => self.jakarta_initializers = service_providers(&bytes),
            JAVAX_INITIALIZERS => self.javax_initializers = service_providers(&bytes),
            _ if is_tag_library(name) => {
                self.tag_libraries.push(name.to_owned());
                self.has_tag_listeners |= tag_libraries::mentions_listener(&bytes);
            }
            _ => match ClassSummary::read(bytes) {
                // A class that is not where its name says cannot be loaded.
                Ok((class, _)) if class.name.replace('.', "/") + ".class" != name => {}
                Ok((class, uses)) => {
                    self.uses_jakarta |= uses.contains(&Namespace::Jakarta);
                    self.uses_javax |= uses.contains(&Namespace::Javax);
                    self.classes.push(class);
                }
                Err(cause) => self.damaged.push((name.to_owned(), cause)),
            },
        }
    }

    fn sorted(mut self) -> Contents {
        self.classes.sort_by(|a, b| a.name.cmp(&b.name));
        self
    }
}

const JAKARTA_INITIALIZERS: &str = "META-INF/services/jakarta.servlet.ServletContainerInitializer";
const JAVAX_INITIALIZERS: &str = "META-INF/services/javax.servlet.ServletContainerInitializer";

/// By the names that a loader finds them under: in a multi-release jar, a class for a later release hides the others.
fn parsed_entries(jar: &Archive) -> Result<BTreeMap<&str, &Entry>, Problem> {
    let named = || jar.entries.iter().map(|entry| (entry.name.as_str(), entry));
    let mut parsed: BTreeMap<_, _> = named().filter(|(name, _)| is_parsed(name)).collect();
    let releases: BTreeSet<u32> = named().filter_map(|(name, _)| manifest::release_of(name)).collect();
    if let Some((_, entry)) = named().rfind(|(name, _)| !releases.is_empty() && *name == manifest::FILE) {
        let attributes = manifest::main_attributes(&jar.read(entry)?);
        for folder in manifest::versioned_folders(&attributes, &releases).iter().rev() {
            let versioned = named().filter_map(|(name, entry)| Some((name.strip_prefix(folder)?, entry)));
            parsed.extend(versioned.filter(|(name, _)| is_class(name)));
        }
    }
    Ok(parsed)
}

pub(super) fn is_parsed(name: &str) -> bool {
    is_class(name) || is_tag_library(name) || [FRAGMENT, JAKARTA_INITIALIZERS, JAVAX_INITIALIZERS].contains(&name)
}

fn is_class(name: &str) -> bool {
    let is_special = || name.starts_with("META-INF/") || name.ends_with("module-info.class");
    name.ends_with(".class") && !is_special() && !is_clutter(name)
}

fn is_tag_library(name: &str) -> bool {
    name.starts_with("META-INF/") && name.ends_with(".tld") && !is_clutter(name)
}

pub(crate) fn is_jsp(name: &str) -> bool {
    [".jsp", ".jspx", ".tag", ".tagx"].iter().any(|extension| name.ends_with(extension))
}

fn service_providers(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
    lines.filter_map(|line| line.split('#').next()).map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
}
