//! Brings a change into the generation that is serving, if it is one of method bodies only. Only in development.
//!
//! The generation's private copy of its classes is kept equal to what runs, so that is what a change is compared with.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use serval_classfile::{ClassFile, Constant, PoolIndex};
use serval_webapp::{Namespace, javax};

use crate::contents::{self, Contents, is_class};
use crate::state::Deployment;

/// How the files differ from those that a generation runs from.
pub(crate) struct Changes<'a> {
    deployment: &'a Deployment,
    contents: &'a Contents,
    edited: Vec<Edit>,
    removed: Vec<String>,
}

struct Edit {
    name: String,
    /// `None` for a new file.
    old: Option<Vec<u8>>,
    new: Vec<u8>,
    /// `None` for a resource, or a damaged class.
    class: Option<ClassFile>,
}

impl<'a> Changes<'a> {
    pub fn find(deployment: &'a Deployment, contents: &'a Contents) -> io::Result<Self> {
        let (app, known) = (&deployment.version.app, deployment.version.contents.lock());
        let mut edited = Vec::new();
        for (name, origin) in contents.iter().filter(|(name, origin)| known.get(*name) != Some(origin)) {
            let file = (name.clone(), fs::read(&origin.path)?);
            let file = if app.namespace == Namespace::Javax { javax::translate_file(file) } else { Some(file) };
            let Some((name, new)) = file else { continue };
            let old = fs::read(app.class_path[0].join(&name)).ok();
            if old.as_ref() != Some(&new) {
                let class = is_class(&name).then(|| contents::parse(&new)).flatten();
                edited.push(Edit { name, old, new, class });
            }
        }
        let removed = known.keys().filter(|name| !contents.contains_key(*name)).cloned().collect();
        Ok(Changes { deployment, contents, edited, removed })
    }

    /// What shows that a build has not written all its files, if anything does.
    pub fn unfinished(&self) -> Option<String> {
        if let Some(edit) = self.edited.iter().find(|edit| is_class(&edit.name) && edit.class.is_none()) {
            return Some(format!("{} is cut short, damaged or for a later Java", edit.name));
        }
        let file_of = |class: &ClassFile, index| format!("{}.class", class.pool.class_name(index));
        let lacks = |class: &ClassFile, missing: String| format!("{} needs {missing}, which is missing", class.name);
        for class in self.edited.iter().filter_map(|edit| edit.class.as_ref()) {
            let mut nest = class.nest_members.iter().map(|member| file_of(class, *member));
            if let Some(missing) = nest.find(|name| !self.contents.contains_key(name)) {
                return Some(lacks(class, missing));
            }
        }
        let gone: BTreeSet<&String> = self.removed.iter().filter(|name| is_class(name)).collect();
        let left = self.contents.iter().filter(|(name, _)| !gone.is_empty() && is_class(name));
        left.filter_map(|(_, origin)| contents::parse(&fs::read(&origin.path).ok()?)).find_map(|class| {
            let indexes = (0..class.pool.len()).map(|index| PoolIndex(index as u16));
            let named = indexes.filter(|index| matches!(class.pool.get(*index), Some(Constant::Class(_))));
            let missing = named.map(|index| file_of(&class, index)).find(|name| gone.contains(name))?;
            Some(lacks(&class, missing))
        })
    }

    /// Gives a sentence for the log, unless nothing differed; or the reason why a new generation is needed.
    pub fn swap(self) -> Result<Option<String>, String> {
        if let Some(name) = self.removed.first() {
            return Err(format!("{name} was removed"));
        }
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for edit in &self.edited {
            // A framework may look for any class that has a name.
            match (&edit.class, &edit.old) {
                (Some(class), Some(old)) => changed.push((edit, class, old)),
                (Some(class), None) if class.enclosing_method.is_some() => added.push(edit),
                (_, Some(_)) => return Err(format!("{} has changed", edit.name)),
                (_, None) => return Err(format!("{} is new", edit.name)),
            }
        }
        let outermost = |edit: &Edit| edit.name.split('$').next().map(str::to_owned);
        for (edit, class, _) in changed.iter().filter(|(_, class, _)| class.enclosing_method.is_some()) {
            if added.iter().any(|sibling| outermost(sibling) == outermost(edit)) {
                return Err(format!("{} may now be the name of another anonymous class", class.name));
            }
        }
        let folder = &self.deployment.version.app.class_path[0];
        let keep = |edit: &Edit| store(folder, edit).map_err(|error| format!("{} was not copied: {error}", edit.name));
        added.into_iter().try_for_each(keep)?;
        let classes: Vec<_> = changed.iter().map(|(edit, _, old)| (old.to_vec(), edit.new.clone())).collect();
        let methods = if classes.is_empty() { 0 } else { self.deployment.generation.swap(classes)? };
        changed.iter().try_for_each(|(edit, ..)| keep(edit))?;
        self.deployment.version.contents.lock().clone_from(self.contents);

        let classes = match &changed[..] {
            [] => return Ok(None),
            [(_, class, _)] => class.name.to_string().replace('/', "."),
            several => format!("{} classes", several.len()),
        };
        Ok(Some(match methods {
            0 => format!("swapped the line numbers of {classes}"),
            1 => format!("swapped 1 method body of {classes}"),
            _ => format!("swapped {methods} method bodies of {classes}"),
        }))
    }
}

/// In one step, since the app may be reading it.
fn store(folder: &Path, edit: &Edit) -> io::Result<()> {
    let (draft, target) = (tempfile::NamedTempFile::new_in(folder)?, folder.join(&edit.name));
    fs::write(&draft, &edit.new)?;
    fs::create_dir_all(target.parent().unwrap_or(folder))?;
    Ok(draft.persist(target).map(drop)?)
}
