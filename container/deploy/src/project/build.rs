//! What a project's own build has written, and how far that is up to date.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use serval_webapp::Stamp;

use super::{SOURCES, java_files};
use crate::contents::{self, Contents, Origin, is_class};
use crate::host::Failure;

/// Where Maven and Gradle put classes and resources.
pub(super) const OUTPUTS: [&str; 6] = [
    "target/classes",
    "build/classes/java/main",
    "build/classes/kotlin/main",
    "build/classes/groovy/main",
    "build/classes/scala/main",
    "build/resources/main",
];

/// Sources that the build makes, and the folders in there that annotation processors write to.
const GENERATED_SOURCES: [&str; 2] = ["target/generated-sources", "build/generated/sources"];
const PROCESSORS_FOLDERS: [&str; 2] = ["annotations/", "annotationProcessor/"];

pub(super) struct Build {
    pub files: Contents,
    /// When the project was first looked at.
    since: SystemTime,
}

impl Build {
    pub fn of(project: &Path, since: SystemTime) -> Build {
        Build { files: OUTPUTS.iter().flat_map(|folder| contents::of(&project.join(folder))).collect(), since }
    }

    pub fn class_of(&self, source: &str) -> Option<&Origin> {
        self.files.get(&format!("{}.class", source.trim_end_matches(".java")))
    }

    /// Whether it has compiled this version of a Java source.
    pub fn covers(&self, name: &str, source: &Origin) -> bool {
        self.class_of(name).map_or(name.ends_with("package-info.java"), |class| self.is_as_new(class, source))
    }

    /// A file that is put back from a backup keeps its old time of modification, so its time of change counts. But not from
    /// before the first look, when the whole project may have been copied.
    pub fn is_as_new(&self, made: &Origin, source: &Origin) -> bool {
        let changed = Some(source.stamp.changed()).filter(|changed| *changed > self.since);
        made.stamp.modified() >= changed.unwrap_or_else(|| source.stamp.modified())
    }

    /// The versions of the sources that it has compiled. An outdated class stands for the earlier version of its source.
    pub fn versions(&self, sources: &Contents) -> Contents {
        let version = |name, source| if self.covers(name, source) { Some(source) } else { self.class_of(name) };
        sources.iter().filter_map(|(name, source)| Some((name.clone(), version(name, source)?.clone()))).collect()
    }

    /// The Java sources of its classes that are gone, from folders that have changed since those were compiled. Other
    /// classes without a source come from where only the build knows.
    pub fn deleted_sources(&self, project: &Path, sources: &Contents) -> BTreeSet<String> {
        // A build may have more folders of sources, such as `src/generated/java`.
        let mut others = java_files(&project.join("src"));
        others.retain(|name, _| !name.starts_with("test/") && !Path::new("src").join(name).starts_with(SOURCES));
        others.extend(GENERATED_SOURCES.iter().flat_map(|it| java_files(&project.join(it))));
        let is_present = |source: &String| {
            sources.contains_key(source) || others.keys().any(|other| Path::new(other).ends_with(source))
        };
        let deleted_source = |(name, class): (&String, &Origin)| {
            let path = project.join(SOURCES).join(name);
            let folder = path.ancestors().find_map(|folder| Stamp::of(folder).ok())?;
            let source = source_named_by(name);
            let is_suspect = !is_present(&source) && folder.modified() > class.stamp.modified();
            let class = is_suspect.then(|| contents::parse(&fs::read(&class.path).ok()?))??;
            // Not so for a second class in another's file, or one in another language.
            class.source_file.is_some_and(|file| Path::new(&source).ends_with(file.to_string())).then_some(source)
        };
        self.files.iter().filter(|(name, _)| is_class(name)).filter_map(deleted_source).collect()
    }

    pub fn latest_class(&self) -> Option<SystemTime> {
        self.files.iter().filter(|(name, _)| is_class(name)).map(|(_, class)| class.stamp.modified()).max()
    }

    /// For sources that only the build can compile: fails if it has not run, and warns if it is behind.
    pub fn check_foreign(&self, sources: &Contents) -> Result<(), Failure> {
        let Some((name, latest)) = sources.iter().max_by_key(|(_, it)| it.stamp.modified()) else { return Ok(()) };
        let unbuilt = || Failure::plain(format!("only the project's build can compile {name}; run it"));
        if self.latest_class().ok_or_else(unbuilt)? < latest.stamp.modified() {
            tracing::warn!("{name} is newer than the build's classes; it takes effect when the build has compiled it");
        }
        Ok(())
    }
}

/// The Java source that is named after a class file's outermost class.
pub(super) fn source_named_by(class: &str) -> String {
    format!("{}.java", class.trim_end_matches(".class").split('$').next().unwrap_or_default())
}

/// Those that Serval has to compile too, and whether annotation processors, which run again, have made others.
pub(super) fn generated_sources(project: &Path) -> (Contents, bool) {
    let all = GENERATED_SOURCES.iter().flat_map(|folder| java_files(&project.join(folder)));
    let (processed, others): (Contents, Contents) =
        all.partition(|(name, _)| PROCESSORS_FOLDERS.iter().any(|folder| name.starts_with(folder)));
    (others, !processed.is_empty())
}
