//! The folder that one run of the compiler writes to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serval_classfile::ClassFile;
use tempfile::TempDir;

use crate::contents::{self, Contents, is_class};
use crate::host::{Failure, Host};

/// Classes in the order of their names, by the name of their source.
pub(super) type BySource = BTreeMap<String, Vec<ClassFile>>;

/// It is deleted when this is dropped.
pub(super) struct Output(TempDir);

impl Output {
    fn new(work: &Path) -> io::Result<Output> {
        let output = Output(tempfile::tempdir_in(work)?);
        [output.classes(), output.generated()].iter().try_for_each(fs::create_dir).map(|()| output)
    }

    pub fn classes(&self) -> PathBuf {
        self.0.path().join("classes")
    }

    fn generated(&self) -> PathBuf {
        self.0.path().join("generated")
    }

    pub fn copy_of(files: &Contents, work: &Path) -> io::Result<Output> {
        let output = Output::new(work)?;
        for (name, origin) in files.iter().filter(|(name, _)| is_class(name)) {
            fs::copy(&origin.path, output.place(name)?)?;
        }
        Ok(output)
    }

    pub fn compile(
        host: &dyn Host,
        work: &Path,
        sources: &[PathBuf],
        class_path: &[PathBuf],
    ) -> Result<Output, Failure> {
        let output = Output::new(work).map_err(|error| Failure::plain(format!("cannot make a folder: {error}")))?;
        if !sources.is_empty() {
            host.compile(sources, class_path, &output.classes(), &output.generated())?;
        }
        Ok(output)
    }

    /// Whether an annotation processor has written a file, which may depend on any source.
    pub fn is_processed(&self) -> bool {
        contents::of(self.0.path()).keys().any(|name| !is_class(name))
    }

    /// Reads the classes in the packages whose folders are wanted. `None` if one does not tell its source.
    pub fn by_source(&self, is_wanted: impl Fn(&Path) -> bool) -> Option<BySource> {
        let mut sources = BySource::new();
        for (name, origin) in contents::of(&self.classes()) {
            if let Some(package) = Path::new(&name).parent().filter(|package| is_wanted(package)) {
                let class = contents::parse(&fs::read(origin.path).ok()?)?;
                let source = package.join(class.source_file.as_ref()?.to_string());
                sources.entry(source.display().to_string()).or_default().push(class);
            }
        }
        Some(sources)
    }

    pub fn remove<'a>(&self, mut classes: impl Iterator<Item = &'a ClassFile>) -> io::Result<()> {
        classes.try_for_each(|class| fs::remove_file(self.classes().join(format!("{}.class", class.name))))
    }

    /// Moves the other's classes here.
    pub fn absorb(&self, other: Output) -> io::Result<()> {
        contents::of(&other.classes())
            .into_iter()
            .try_for_each(|(name, origin)| fs::rename(origin.path, self.place(&name)?))
    }

    fn place(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.classes().join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| path)
    }
}
