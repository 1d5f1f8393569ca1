//! Tells whether the jars that an app uses have changed.

use std::path::{Path, PathBuf};

use serval_webapp::Stamp;

/// Jars, each as it was when the list was made.
#[derive(Clone, Default, PartialEq, Hash)]
pub(crate) struct Jars(Vec<(PathBuf, Option<Stamp>)>);

impl Jars {
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Jars {
        Jars(paths.into_iter().map(|path| (path.clone(), Stamp::of(&path).ok())).collect())
    }

    /// Those in the `WEB-INF/lib` of a web folder.
    pub fn within(web: &Path) -> Jars {
        let lib = web.join("WEB-INF/lib");
        Jars::of(serval_webapp::jars_in(&lib).into_iter().flatten().map(|name| lib.join(name)))
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().map(|(path, _)| path.clone())
    }

    pub fn have_changed(&self) -> bool {
        Jars::of(self.paths()) != *self
    }
}
