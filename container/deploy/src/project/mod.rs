//! Projects that are served from their source folders, with no archive built. Only in development.
//!
//! The build's own classes are used while they are complete and up to date. Otherwise, as after a save in an editor or in
//! the middle of a build, Serval compiles the sources into a folder of its own. The project itself is never written to.

mod compilation;
mod dependencies;
mod dependents;
mod output;
mod rehearsal;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use compilation::Compilation;
pub(crate) use dependencies::BUILD_FILES;
use dependencies::Resolver;
pub(crate) use rehearsal::Rehearsal;
use serval_webapp::Parts;

use crate::contents::{self, Contents, Origin, is_class};
use crate::host::{Failure, Host};

const SOURCES: &str = "src/main/java";
const RESOURCES: &str = "src/main/resources";
pub(crate) const WEB: &str = "src/main/webapp";

/// Where Maven and Gradle put classes and resources.
const OUTPUTS: [&str; 6] = [
    "target/classes",
    "build/classes/java/main",
    "build/classes/kotlin/main",
    "build/classes/groovy/main",
    "build/classes/scala/main",
    "build/resources/main",
];

/// Sources that only the project's build can compile.
const FOREIGN_SOURCES: [&str; 3] = ["src/main/kotlin", "src/main/groovy", "src/main/scala"];

/// Sources that the build makes, and the folders in there that annotation processors write to.
const GENERATED_SOURCES: [&str; 2] = ["target/generated-sources", "build/generated/sources"];
const PROCESSORS_FOLDERS: [&str; 2] = ["annotations/", "annotationProcessor/"];

/// Between them, these hold every file whose change has to be acted on, apart from the build files.
pub(crate) const WATCHED_TREES: [&str; 4] = ["src/main", "target/classes", "build/classes", "build/resources"];

/// The folders that classes and resources come from.
pub(crate) fn code_folders(project: &Path) -> impl Iterator<Item = PathBuf> {
    [SOURCES, RESOURCES].into_iter().chain(FOREIGN_SOURCES).chain(OUTPUTS).map(|folder| project.join(folder))
}

/// What is remembered about a project from one change to the next.
#[derive(Default)]
pub(crate) struct Workspace {
    resolver: Resolver,
    compilation: Option<Compilation>,
    /// When the project was first looked at.
    since: Option<SystemTime>,
    /// Each source that it has had since.
    known_sources: BTreeSet<String>,
    /// Left by the first look at a project with Java sources.
    pub rehearsal: Option<Rehearsal>,
}

/// An app's code, ready to be read or swapped in.
pub(crate) struct Prepared {
    pub contents: Contents,
    /// Whether the classes come from a tool, which may still be at work.
    pub is_from_build: bool,
    /// A project's dependencies.
    pub jars: Vec<PathBuf>,
}

impl Workspace {
    /// `work` is where its own classes may be kept.
    pub fn prepare(&mut self, project: &Path, work: &Path, host: &dyn Host) -> Result<Prepared, Failure> {
        let dependencies = self.resolver.resolve(project)?;
        let mut built: Contents = OUTPUTS.iter().flat_map(|folder| contents::of(&project.join(folder))).collect();
        let sources = java_files(&project.join(SOURCES));
        let has_foreign_sources = check_foreign_sources(project, &built)?;
        if self.since.is_none() {
            self.rehearsal = Rehearsal::of(&sources, dependencies.compile.clone());
        }
        let since = *self.since.get_or_insert_with(SystemTime::now);
        self.known_sources.extend(sources.keys().cloned());

        let class_of = |source: &str| built.get(&format!("{}.class", source.trim_end_matches(".java")));
        let is_built = |name: &String, source: &Origin| {
            name.ends_with("package-info.java") && class_of(name).is_none()
                || class_of(name).is_some_and(|class| class.stamp.modified() >= saved(source, since))
        };
        let has_leftover = self.known_sources.iter().any(|it| !sources.contains_key(it) && class_of(it).is_some());
        let is_from_build = sources.iter().all(|(name, source)| is_built(name, source)) && !has_leftover;
        let (generated, from_processors): (Contents, Contents) = (GENERATED_SOURCES.iter())
            .flat_map(|folder| java_files(&project.join(folder)))
            .partition(|(name, _)| !PROCESSORS_FOLDERS.iter().any(|folder| name.starts_with(folder)));

        if is_from_build {
            // It spares a compilation while the build deletes and writes its classes again.
            self.compilation.take_if(|compilation| !compilation.is_of(&sources));
        } else {
            let outputs = OUTPUTS.iter().filter(|_| has_foreign_sources).map(|folder| project.join(folder));
            let class_path = outputs.chain([project.join(RESOURCES)]).chain(dependencies.compile).collect();
            let job = compilation::Job { host, work, sources: &sources, generated: &generated, class_path };
            let can_build_on = from_processors.is_empty() && !has_foreign_sources && !has_leftover;
            // An outdated class stands for the earlier version of its source.
            let version = |name, source| if is_built(name, source) { Some(source) } else { class_of(name) };
            let versions = sources.iter().filter_map(|(name, it)| Some((name.clone(), version(name, it)?.clone())));
            let own = job.run(&mut self.compilation, can_build_on.then(|| (&built, versions.collect())))?;
            built.retain(|name, _| has_foreign_sources || !is_class(name));
            built.extend(own);
        }
        // The build's copy of a resource may have been filtered, so it wins until the resource is edited.
        for (name, resource) in contents::of(&project.join(RESOURCES)) {
            if built.get(&name).is_none_or(|copy| copy.stamp.modified() < saved(&resource, since)) {
                built.insert(name, resource);
            }
        }
        Ok(Prepared { contents: built, is_from_build, jars: dependencies.runtime })
    }
}

impl Prepared {
    pub fn parts(&self, project: &Path) -> Parts {
        let classes = self.contents.iter().map(|(name, origin)| (name.clone(), origin.path.clone())).collect();
        let sources = [SOURCES].into_iter().chain(FOREIGN_SOURCES).map(|folder| project.join(folder)).collect();
        Parts { web: project.join(WEB), classes, jars: self.jars.clone(), sources }
    }
}

/// A file that is put back from a backup keeps its old time of modification. One that was copied with the whole project
/// before `since` has a later time of change than its class, although nothing is new.
fn saved(file: &Origin, since: SystemTime) -> SystemTime {
    Some(file.stamp.changed()).filter(|changed| *changed > since).unwrap_or_else(|| file.stamp.modified())
}

/// Says whether there are any, and warns of one that the build has not compiled yet.
fn check_foreign_sources(project: &Path, built: &Contents) -> Result<bool, Failure> {
    let sources = FOREIGN_SOURCES.iter().flat_map(|folder| contents::of(&project.join(folder)));
    let Some((name, latest)) = sources.max_by_key(|(_, source)| source.stamp.modified()) else { return Ok(false) };
    let classes = built.iter().filter(|(name, _)| is_class(name));
    match classes.map(|(_, class)| class.stamp.modified()).max() {
        None => return Err(Failure::plain(format!("only the project's build can compile {name}; run it"))),
        Some(time) if time < latest.stamp.modified() => {
            tracing::warn!("{name} is newer than the build's classes; it takes effect when the build has compiled it");
        }
        Some(_) => {}
    }
    Ok(true)
}

fn java_files(folder: &Path) -> Contents {
    let mut files = contents::of(folder);
    files.retain(|name, _| name.ends_with(".java") && !name.ends_with("module-info.java"));
    files
}
