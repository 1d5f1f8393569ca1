//! Projects that are served from their source folders, with no archive built. Only in development.
//!
//! The build's own classes are used while they are complete and up to date. Otherwise, as after a save in an editor or in
//! the middle of a build, all sources are compiled into a scratch folder. The project itself is never written to.

mod dependencies;

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};
use std::{fs, io};

use serval_webapp::Parts;
use walkdir::WalkDir;

pub(crate) use dependencies::{BUILD_FILES, Resolver};

use crate::host::{Failure, Host};

const SOURCES: &str = "src/main/java";
const RESOURCES: &str = "src/main/resources";
pub(crate) const WEB: &str = "src/main/webapp";

/// Where Maven and Gradle put classes and resources.
const OUTPUTS: [&str; 5] = [
    "target/classes",
    "build/classes/java/main",
    "build/classes/kotlin/main",
    "build/classes/groovy/main",
    "build/resources/main",
];

/// Sources that only the project's build can compile or make.
const FOREIGN_SOURCES: [&str; 3] = ["src/main/kotlin", "src/main/groovy", "src/main/scala"];
const GENERATED_SOURCES: &str = "target/generated-sources";

/// The folders in which a change calls for a new generation.
pub(crate) fn code_folders(project: &Path) -> impl Iterator<Item = PathBuf> {
    [SOURCES, RESOURCES].into_iter().chain(OUTPUTS).map(|folder| project.join(folder))
}

/// The files below a folder, by name, without the drafts and backups that editors leave.
pub(crate) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten();
    let is_draft = |name: &str| name.starts_with(['.', '#']) || name.ends_with('~');
    let files = entries.filter(move |it| it.file_type().is_file() && !is_draft(&it.file_name().to_string_lossy()));
    files.map(walkdir::DirEntry::into_path)
}

/// Gathers the project's classes and resources in `classes`.
pub(crate) fn prepare(project: &Path, classes: &Path, resolver: &Resolver, host: &dyn Host) -> Result<Parts, Failure> {
    let failed = |error: io::Error| Failure::plain(format!("cannot copy the project's files: {error}"));
    let dependencies = resolver.resolve(project)?;
    let sources: Vec<PathBuf> = java_files(&project.join(SOURCES)).collect();
    let is_built = sources.iter().all(|source| has_current_class(project, source));
    let keeps_classes = is_built || FOREIGN_SOURCES.iter().any(|folder| project.join(folder).is_dir());
    for output in OUTPUTS.map(|folder| project.join(folder)) {
        for file in files_in(&output).filter(|file| keeps_classes || !has_extension(file, "class")) {
            copy_if_newer(&output, &file, classes).map_err(failed)?;
        }
    }
    // The build's copy of a resource may have been filtered, so it wins until the resource is edited.
    let resources = project.join(RESOURCES);
    files_in(&resources).try_for_each(|file| copy_if_newer(&resources, &file, classes)).map_err(failed)?;
    if !is_built {
        let began = Instant::now();
        // Annotation processors run again, and make their sources anew.
        let generated = java_files(&project.join(GENERATED_SOURCES));
        let generated = generated.filter(|file| !file.starts_with(project.join(GENERATED_SOURCES).join("annotations")));
        let sources: Vec<PathBuf> = sources.into_iter().chain(generated).collect();
        let class_path: Vec<PathBuf> = [classes.to_owned()].into_iter().chain(dependencies.compile).collect();
        host.compile(&sources, &class_path, classes)?;
        tracing::info!("compiled the sources ({}) in {} ms", sources.len(), began.elapsed().as_millis());
    }
    Ok(Parts { web: project.join(WEB), classes: classes.to_owned(), jars: dependencies.runtime })
}

fn java_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files_in(folder).filter(|file| has_extension(file, "java") && !file.ends_with("module-info.java"))
}

fn has_current_class(project: &Path, source: &Path) -> bool {
    let Ok(name) = source.strip_prefix(project.join(SOURCES)) else { return false };
    let is_current =
        |output: &&str| modified(&project.join(output).join(name).with_extension("class")) >= modified(source);
    source.ends_with("package-info.java") || OUTPUTS.iter().any(is_current)
}

/// The copy keeps the file's time.
fn copy_if_newer(root: &Path, file: &Path, into: &Path) -> io::Result<()> {
    let target = into.join(file.strip_prefix(root).map_err(io::Error::other)?);
    if let Some(time) = modified(file).filter(|time| Some(*time) > modified(&target)) {
        fs::create_dir_all(target.parent().unwrap_or(into))?;
        let mut copy = fs::File::create(&target)?;
        io::copy(&mut fs::File::open(file)?, &mut copy)?;
        copy.set_modified(time)?;
    }
    Ok(())
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|own| own == extension)
}
