//! Serval's own classes of a project, kept up to date with as little compiling as is certain to be right.
//!
//! The edited sources are compiled alone, against the classes of the others. That result stands if it declares just what
//! the earlier classes did, since nothing else can reach another file's class. Otherwise their
//! [dependents] are compiled with them. If that cannot be told, or a processor writes files, all sources are.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serval_classfile::{ClassFile, Fate, FieldInfo, compare, flags};

use super::dependents;
use super::output::{BySource, Output};
use crate::contents::{self, Contents, is_class};
use crate::host::{Failure, Host};
use crate::jars::Jars;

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

    /// Deletes the classes of these sources, which then count as never compiled.
    fn withdraw(&mut self, sources: &[&String], classes: &BySource) -> io::Result<()> {
        sources.iter().for_each(|source| _ = self.sources.remove(*source));
        self.output.remove(sources.iter().filter_map(|source| classes.get(*source)).flatten())
    }

    /// Adds the classes that were lacking for it to be up to date with `sources`.
    fn complete(&mut self, output: Output, sources: &Contents) -> io::Result<()> {
        self.output.absorb(output).map(|()| self.sources.clone_from(sources))
    }
}

impl Job<'_> {
    /// Gives the classes. Without a `last` compilation it can start from `built`: the build's files, and the versions of
    /// the sources that they were made from.
    pub fn run(
        &self,
        last: &mut Option<Compilation>,
        built: Option<(&Contents, Contents)>,
    ) -> Result<Contents, Failure> {
        let (began, inputs) = (Instant::now(), self.inputs());
        let built = built.filter(|(_, sources)| last.is_none() && !sources.is_empty());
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
        let classes: Vec<_> = folders.into_iter().map(|folder| classes_in(folder)).collect();
        contents::digest((Jars::of(jars.into_iter().cloned()), classes, self.generated))
    }

    /// Compiles as few sources as will do, and counts them. `None` if all have to be compiled.
    fn update(&self, last: &mut Compilation) -> Result<Option<usize>, Failure> {
        if last.is_of(self.sources) {
            return Ok(Some(0));
        }
        let edited = self.sources.iter().filter(|(name, source)| last.sources.get(*name) != Some(source));
        let edited: Vec<&String> = edited.map(|(name, _)| name).collect();
        if edited.len() == self.sources.len() || last.output.is_processed() {
            return Ok(None);
        }
        if last.sources.keys().eq(self.sources.keys()) && self.update_bodies(last, &edited)? {
            return Ok(Some(edited.len()));
        }
        self.update_dependents(last, edited)
    }

    /// False if the edited sources now declare something else.
    fn update_bodies(&self, last: &mut Compilation, edited: &[&String]) -> Result<bool, Failure> {
        let output = self.compile_beside(last, edited.iter().copied())?;
        let is_near = |package: &Path| edited.iter().any(|source| Path::new(source).parent() == Some(package));
        let Some((mut old, new)) = last.output.by_source(is_near).zip(output.by_source(|_| true)) else {
            return Ok(false);
        };
        old.retain(|source, _| edited.contains(&source));
        let are_alike = old.keys().eq(new.keys()) && old.values().zip(new.values()).all(|it| declare_alike(it.0, it.1));
        Ok(are_alike
            && !output.is_processed()
            && last.withdraw(edited, &old).is_ok()
            && last.complete(output, self.sources).is_ok())
    }

    fn update_dependents(&self, last: &mut Compilation, edited: Vec<&String>) -> Result<Option<usize>, Failure> {
        let is_explained = |old: &BySource| old.keys().all(|source| last.sources.contains_key(source));
        let Some(old) = last.output.by_source(|_| true).filter(is_explained) else { return Ok(None) };
        let deleted: Vec<String> = last.sources.keys().filter(|it| !self.sources.contains_key(*it)).cloned().collect();
        let changed = edited.into_iter().chain(&deleted).collect();
        let Some(reached) = dependents::of(changed, self.sources, |source| top_level_names(source, &old)) else {
            return Ok(None);
        };
        let reached = Vec::from_iter(reached);
        // Their old classes must not stand in for one that is gone.
        if !self.generated.is_empty() || last.withdraw(&reached, &old).is_err() {
            return Ok(None);
        }
        let output = self.compile_beside(last, reached.iter().copied())?;
        // The users of any other name have not been looked for.
        let is_foreseen = |new: BySource| {
            new.keys().all(|source| {
                let foreseen = top_level_names(source, &old);
                reached.contains(&source) && top_level_names(source, &new).iter().all(|name| foreseen.contains(name))
            })
        };
        let is_done = output.by_source(|_| true).is_some_and(is_foreseen)
            && !output.is_processed()
            && last.complete(output, self.sources).is_ok();
        Ok(is_done.then_some(reached.len() - deleted.len()))
    }

    fn compile_beside<'a>(
        &self,
        last: &Compilation,
        names: impl Iterator<Item = &'a String>,
    ) -> Result<Output, Failure> {
        let paths: Vec<PathBuf> = names.filter_map(|name| self.sources.get(name)).map(|it| it.path.clone()).collect();
        let class_path = [&[last.output.classes()], &self.class_path[..]].concat();
        Output::compile(self.host, self.work, &paths, &class_path)
    }
}

/// The simple names of the classes that a source has, or by its own name will have.
fn top_level_names(source: &str, classes: &BySource) -> Vec<String> {
    let simple = |name: &str| name.rsplit('/').next().unwrap_or_default().to_owned();
    let is_top_level = |class: &&ClassFile| {
        class.inner_classes.iter().all(|entry| *class.pool.class_text(entry.inner) != class.name[..])
    };
    let own = classes.get(source).into_iter().flatten().filter(is_top_level).map(|class| class.name.to_string());
    own.chain([source.trim_end_matches(".java").to_owned()]).map(|name| simple(&name)).collect()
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
