//! Gives a home the archive's descriptors and code again, when changes to them keep the app from being read.

use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::durable::copy_durably;
use super::homes::copy_aside;
use super::library::is_parsed;
use super::tree::{ROOT, Tree};
use super::{CLASSES, DESCRIPTORS, Files, Homes, LIB, is_jar_in};
use crate::Problem;

/// Descriptors, classes and jars in a home that differ from the archive's.
pub struct Altered {
    home: PathBuf,
    pub names: Vec<String>,
}

impl Homes {
    /// Those that the problems name or, if they name none, all. `None` if there are none.
    pub fn altered(&self, key: &str, problems: &[Problem]) -> Option<Altered> {
        let _turn = self.take_turn();
        let home = self.folder().join(key);
        let tree = home.join(ROOT).is_dir().then(|| Tree::open(&home))?.ok()?;
        let added = DESCRIPTORS.into_iter().filter(|name| tree.is_added(name)).map(str::to_owned);
        let altered = tree.written.iter().filter(|name| is_read_at_deploy(name)).cloned().chain(added);
        let (blamed, others): (Vec<_>, Vec<_>) =
            altered.partition(|name| problems.iter().any(|problem| problem.is_fatal_in(name)));
        let names = if blamed.is_empty() { others } else { blamed };
        (!names.is_empty()).then_some(Altered { home, names })
    }

    /// Takes these files from `pristine`, and leaves all else. Gives the folder that has what they were, unless they
    /// had been deleted.
    pub fn repair(&self, altered: &Altered, pristine: &Files) -> io::Result<Option<PathBuf>> {
        let _turn = self.take_turn();
        let kept = copy_aside(&altered.home, altered.names.iter().map(|name| Path::new(ROOT).join(name)), self.kept())?;
        for name in &altered.names {
            match pristine.root().join(name) {
                original if original.is_file() => copy_durably(&original, &altered.root().join(name))?,
                _ => fs::remove_file(altered.root().join(name))?,
            }
        }
        Ok(kept)
    }
}

impl Altered {
    /// The folder that the names start from.
    pub fn root(&self) -> PathBuf {
        self.home.join(ROOT)
    }
}

fn is_read_at_deploy(name: &str) -> bool {
    let on_class_path = name.strip_prefix(CLASSES).and_then(|rest| rest.strip_prefix('/'));
    DESCRIPTORS.contains(&name) || is_jar_in(LIB, name) || on_class_path.is_some_and(is_parsed)
}
