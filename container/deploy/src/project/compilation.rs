//! Serval's own classes of a project, kept up to date with as little compiling as is certain to be right.
//!
//! The edited sources are compiled alone, against the classes of the others. That result stands if it declares just what
//! the earlier classes did, since nothing else can reach another file's class. Otherwise all sources are compiled.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use serval_classfile::{ClassFile, Fate, FieldInfo, compare, flags};
use serval_webapp::Stamp;
use tempfile::TempDir;

use crate::contents::{self, Contents, is_class};
use crate::host::{Failure, Host};

/// The compiler is much faster once the VM has compiled it in turn.
const REHEARSALS: usize = 12;
const REHEARSAL_TIME: Duration = Duration::from_secs(5);

pub(super) struct Compilation {
    output: Output,
    /// Those that the classes are up to date with.
    sources: Contents,
    /// A hash of all else that they depend on.
    inputs: u64,
}

pub(super) struct Job<'a> {
    pub host: &'a dyn Host,
    pub work: &'a Path,
    pub sources: &'a Contents,
    /// Sources that the build has made.
    pub generated: &'a Contents,
    pub class_path: Vec<PathBuf>,
}

impl Compilation {
    pub fn is_of(&self, sources: &Contents) -> bool {
        self.sources == *sources
    }
}

impl Job<'_> {
    /// Gives the classes. Without a `last` compilation it can start from `built`: the build's files, and the sources that
    /// they are up to date with.
    pub fn run(
        &self,
        last: &mut Option<Compilation>,
        built: Option<(&Contents, Contents)>,
    ) -> Result<Contents, Failure> {
        let (began, inputs) = (Instant::now(), self.inputs());
        let built = built.filter(|(_, current)| last.is_none() && !current.is_empty());
        let is_borrowed = built.is_some();
        if let Some((files, sources)) = built {
            *last = Output::copy_of(files, self.work).ok().map(|output| Compilation { output, sources, inputs });
        }
        let updated = match last.as_mut().filter(|last| last.inputs == inputs).map(|last| self.update(last)) {
            // The build may have been in the middle of its work.
            Some(Err(_)) if is_borrowed => None,
            outcome => outcome.transpose()?.flatten(),
        };
        let count = match updated {
            Some(count) => count,
            None => {
                last.take_if(|_| is_borrowed);
                let all: Vec<_> =
                    self.sources.values().chain(self.generated.values()).map(|it| it.path.clone()).collect();
                let output = Output::compile(self.host, self.work, &all, &self.class_path)?;
                *last = Some(Compilation { output, sources: self.sources.clone(), inputs });
                self.sources.len()
            }
        };
        if count > 0 {
            tracing::info!("compiled {count} of {} sources in {} ms", self.sources.len(), began.elapsed().as_millis());
        }
        Ok(last.iter().flat_map(|last| contents::of(&last.output.classes())).collect())
    }

    fn inputs(&self) -> u64 {
        let classes_in = |folder: &Path| Vec::from_iter(contents::of(folder).into_iter().filter(|it| is_class(&it.0)));
        let (jars, folders): (Vec<_>, Vec<_>) = self.class_path.iter().partition(|entry| entry.is_file());
        let jars: Vec<_> = jars.into_iter().map(|jar| (jar, Stamp::of(jar).ok())).collect();
        let classes: Vec<_> = folders.into_iter().map(|folder| classes_in(folder)).collect();
        BuildHasherDefault::<DefaultHasher>::default().hash_one((jars, classes, self.generated))
    }

    /// Compiles the edited sources, and counts them. `None` if that is not enough.
    fn update(&self, last: &mut Compilation) -> Result<Option<usize>, Failure> {
        if last.is_of(self.sources) {
            return Ok(Some(0));
        }
        let edited = self.sources.iter().filter(|(name, source)| last.sources.get(*name) != Some(source));
        let (names, paths): (Vec<&String>, Vec<PathBuf>) = edited.map(|(name, it)| (name, it.path.clone())).unzip();
        let has_lost_one = last.sources.keys().any(|name| !self.sources.contains_key(name));
        if has_lost_one || names.len() == self.sources.len() || last.output.is_processed() {
            return Ok(None);
        }
        let folder = last.output.classes();
        let class_path = [std::slice::from_ref(&folder), &self.class_path].concat();
        let output = Output::compile(self.host, self.work, &paths, &class_path)?;
        let (old, new) = (classes_from(&folder, &names), classes_from(&output.classes(), &names));
        if output.is_processed() || new.len() != contents::of(&output.classes()).len() || !declare_alike(&old, &new) {
            return Ok(None);
        }
        let file = |folder: &Path, class: &ClassFile| folder.join(format!("{}.class", class.name));
        let replace = || -> io::Result<()> {
            old.iter().try_for_each(|class| fs::remove_file(file(&folder, class)))?;
            new.iter().try_for_each(|class| fs::rename(file(&output.classes(), class), file(&folder, class)))
        };
        // Whatever a failure leaves is compiled again.
        last.sources.clear();
        Ok(replace().ok().map(|()| {
            last.sources.clone_from(self.sources);
            names.len()
        }))
    }
}

/// The classes in `folder` that were compiled from these sources, by name.
fn classes_from(folder: &Path, sources: &[&String]) -> Vec<ClassFile> {
    let is_beside = |name: &str| sources.iter().any(|source| Path::new(source).parent() == Path::new(name).parent());
    let near = contents::of(folder).into_iter().filter(|(name, _)| is_class(name) && is_beside(name));
    let read = |(name, origin): (String, contents::Origin)| {
        let class = contents::parse(&fs::read(origin.path).ok()?)?;
        let source = Path::new(&name).with_file_name(class.source_file.as_ref()?.to_string());
        sources.iter().any(|wanted| Path::new(wanted) == source).then_some(class)
    };
    near.filter_map(read).collect()
}

/// Whether no other source could compile differently against one set of classes than against the other.
fn declare_alike(old: &[ClassFile], new: &[ClassFile]) -> bool {
    let has_name = |class: &&ClassFile| class.enclosing_method.is_none();
    let is_alike = |(old, new): (&ClassFile, &ClassFile)| {
        // The value of a constant that is not static shows only in the constructors.
        let may_be_constant = |field: &FieldInfo| {
            field.flags & (flags::FINAL | flags::STATIC | flags::PRIVATE) == flags::FINAL
                && (field.descriptor.len() == 1 || field.descriptor == "Ljava/lang/String;")
        };
        compare(old, new).is_ok_and(|fates| {
            let mut changed = new.methods.iter().zip(fates).filter(|(_, fate)| matches!(fate, Fate::Changed(_)));
            !(changed.any(|(method, _)| method.name == "<init>") && new.fields.iter().any(may_be_constant))
        })
    };
    let (old, new) = (old.iter().filter(has_name), new.iter().filter(has_name));
    old.clone().count() == new.clone().count() && old.zip(new).all(is_alike)
}

/// What one run of the compiler wrote. It is deleted when this is dropped.
struct Output(TempDir);

impl Output {
    fn new(work: &Path) -> io::Result<Output> {
        let output = Output(tempfile::tempdir_in(work)?);
        [output.classes(), output.generated()].iter().try_for_each(fs::create_dir).map(|()| output)
    }

    fn classes(&self) -> PathBuf {
        self.0.path().join("classes")
    }

    fn generated(&self) -> PathBuf {
        self.0.path().join("generated")
    }

    fn copy_of(files: &Contents, work: &Path) -> io::Result<Output> {
        let output = Output::new(work)?;
        for (name, origin) in files.iter().filter(|(name, _)| is_class(name)) {
            let copy = output.classes().join(name);
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(&origin.path, copy)?;
        }
        Ok(output)
    }

    fn compile(host: &dyn Host, work: &Path, sources: &[PathBuf], class_path: &[PathBuf]) -> Result<Output, Failure> {
        let output = Output::new(work).map_err(|error| Failure::plain(format!("cannot make a folder: {error}")))?;
        if !sources.is_empty() {
            host.compile(sources, class_path, &output.classes(), &output.generated())?;
        }
        Ok(output)
    }

    /// Whether an annotation processor has written a file, which may depend on any source.
    fn is_processed(&self) -> bool {
        contents::of(self.0.path()).keys().any(|name| !is_class(name))
    }
}

/// Compiling for its own sake, so that the first save is as quick as the later ones.
pub(crate) struct Rehearsal {
    source: PathBuf,
    class_path: Vec<PathBuf>,
}

impl Rehearsal {
    /// Takes the source that was saved last, which is the likeliest to be saved next.
    pub(super) fn of(sources: &Contents, class_path: Vec<PathBuf>) -> Option<Rehearsal> {
        let latest = sources.values().max_by_key(|source| source.stamp.modified())?;
        Some(Rehearsal { source: latest.path.clone(), class_path })
    }

    /// `classes` holds those of the other sources.
    pub fn run(mut self, host: &dyn Host, work: &Path, classes: PathBuf, is_idle: impl Fn() -> bool) {
        let began = Instant::now();
        self.class_path.insert(0, classes);
        for _ in (0..REHEARSALS).take_while(|_| began.elapsed() < REHEARSAL_TIME && is_idle()) {
            // A failure is reported when it matters.
            let _ = Output::compile(host, work, std::slice::from_ref(&self.source), &self.class_path);
        }
    }
}
