//! Projects that are served from their source folders, with no archive built. Only in development.
//!
//! The build's own classes are used while they are complete and up to date. Otherwise, as after a save in an editor or in
//! the middle of a build, Serval compiles the sources into a folder of its own. The project itself is never written to.

mod build;
mod compilation;
mod dependencies;
mod dependents;
mod output;
mod rehearsal;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use build::{Build, OUTPUTS};
use compilation::Compilation;
pub(crate) use dependencies::build_stamps;
use dependencies::{Dependencies, Resolver};
pub(crate) use rehearsal::Rehearsal;
use serval_webapp::Parts;

use crate::contents::{self, Contents, is_class};
use crate::host::{Failure, Host};
use crate::jars::Jars;

const SOURCES: &str = "src/main/java";
const RESOURCES: &str = "src/main/resources";
pub(crate) const WEB: &str = "src/main/webapp";

/// Sources that only the project's build can compile.
const FOREIGN_SOURCES: [&str; 3] = ["src/main/kotlin", "src/main/groovy", "src/main/scala"];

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
    /// Each source and resource that it has had since, or had just before.
    known_sources: BTreeSet<String>,
    known_resources: BTreeSet<String>,
    /// Left by each look that gets as far as knowing them, even if the sources then do not compile.
    pub jars: Jars,
    /// Digests of the developer's files, and of what was made of them, when that last succeeded.
    last: Option<(u64, u64)>,
    /// Left by the first look at a project with Java sources.
    pub rehearsal: Option<Rehearsal>,
}

/// An app's code, ready to be read or swapped in.
pub(crate) struct Prepared {
    pub contents: Contents,
    /// Whether the classes come from a tool, which may still be at work.
    pub is_from_build: bool,
    /// A project's dependencies.
    pub jars: Jars,
}

impl Workspace {
    /// `work` is where its own classes may be kept. `running` is what a generation that may go on serving runs from.
    pub fn prepare(
        &mut self,
        project: &Path,
        work: &Path,
        host: &dyn Host,
        running: Option<Contents>,
    ) -> Result<Prepared, Failure> {
        let Dependencies { mut compile, runtime } = self.resolver.resolve(project)?;
        let brought = Jars::within(&project.join(WEB));
        compile.extend(brought.paths());
        self.jars = Jars::of(compile.iter().cloned());
        let jars = Jars::of(runtime.into_iter().chain(brought.paths()));
        let sources = java_files(&project.join(SOURCES));
        let foreign: Contents = FOREIGN_SOURCES.iter().flat_map(|it| contents::of(&project.join(it))).collect();
        let is_first_look = self.since.is_none();
        let build = Build::of(project, *self.since.get_or_insert_with(SystemTime::now));
        if is_first_look {
            self.rehearsal = Rehearsal::of(&sources, compile.clone());
            self.known_sources = build.deleted_sources(project, &sources);
            for source in &self.known_sources {
                tracing::info!("{source} is gone, so the build's class of it is left out");
            }
        }
        let resources = self.resources(project, &build);
        self.known_sources.extend(sources.keys().cloned());
        let has_leftover =
            self.known_sources.iter().any(|it| !sources.contains_key(it) && build.class_of(it).is_some());
        let is_from_build = sources.iter().all(|(name, source)| build.covers(name, source)) && !has_leftover;

        // A build that starts afresh deletes what cannot be made without it, such as filtered resources.
        let is_rebuilding = if foreign.is_empty() { !is_from_build } else { build.latest_class().is_none() };
        let written = contents::digest((&sources, &resources, &foreign, &self.jars));
        let is_up_to_date = |running: &Contents| self.last == Some((written, contents::digest(running)));
        if let Some(contents) = running.filter(|running| is_rebuilding && is_up_to_date(running)) {
            return Ok(Prepared { contents, is_from_build: false, jars });
        }
        build.check_foreign(&foreign)?;

        let mut contents = build.files.clone();
        // A build leaves its copy of a resource that has been deleted.
        contents.retain(|name, _| resources.contains_key(name) || !self.known_resources.contains(name));
        if is_from_build {
            self.compilation.take_if(|compilation| !compilation.is_of(&sources));
        } else {
            let (generated, is_processed) = build::generated_sources(project);
            let outputs = OUTPUTS.iter().filter(|_| !foreign.is_empty()).map(|folder| project.join(folder));
            let class_path = outputs.chain([project.join(RESOURCES)]).chain(compile).collect();
            let job = compilation::Job { host, work, sources: &sources, generated: &generated, class_path };
            let can_build_on = !is_processed && foreign.is_empty() && !has_leftover;
            let own = job.run(&mut self.compilation, can_build_on.then(|| (&build.files, build.versions(&sources))))?;
            let is_foreign =
                |name: &str| !foreign.is_empty() && !self.known_sources.contains(&build::source_named_by(name));
            contents.retain(|name, _| !is_class(name) || is_foreign(name));
            contents.extend(own);
        }
        // The build's copy of a resource may have been filtered, so it wins until the resource is edited.
        for (name, resource) in resources {
            if !contents.get(&name).is_some_and(|copy| build.is_as_new(copy, &resource)) {
                contents.insert(name, resource);
            }
        }
        self.last = Some((written, contents::digest(&contents)));
        Ok(Prepared { contents, is_from_build, jars })
    }

    /// A file beside the Java sources, such as a template, is one too if the build has been seen to copy it.
    fn resources(&mut self, project: &Path, build: &Build) -> Contents {
        let mut resources = contents::of(&project.join(SOURCES));
        resources.retain(|name, _| {
            !is_class(name) && (build.files.contains_key(name) || self.known_resources.contains(name))
        });
        resources.extend(contents::of(&project.join(RESOURCES)));
        self.known_resources.extend(resources.keys().cloned());
        resources
    }
}

impl Prepared {
    pub fn parts(&self, project: &Path) -> Parts {
        let classes = self.contents.iter().map(|(name, origin)| (name.clone(), origin.path.clone())).collect();
        let sources = [SOURCES].into_iter().chain(FOREIGN_SOURCES).map(|folder| project.join(folder)).collect();
        Parts { web: project.join(WEB), classes, jars: self.jars.paths().collect(), sources }
    }
}

fn java_files(folder: &Path) -> Contents {
    let mut files = contents::of(folder);
    files.retain(|name, _| name.ends_with(".java") && !name.ends_with("module-info.java"));
    files
}
