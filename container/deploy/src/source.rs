//! The entries of `webapps`, and what their names mean.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serval_webapp::Format;

/// A file or folder that holds an app.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub file_name: String,
    pub format: Format,
    /// A folder of sources. See [`crate::project`].
    pub is_project: bool,
    /// Whether someone is editing it, and wants requests to wait for the latest save.
    pub is_developed: bool,
    /// The app's name: the file name without its version and extension.
    pub name: String,
    /// What follows `##`.
    version: String,
}

/// The sources of each app, the one that should serve first.
pub(crate) fn list(webapps: &Path, dev: bool) -> io::Result<BTreeMap<String, Vec<Source>>> {
    let mut apps: BTreeMap<String, Vec<Source>> = BTreeMap::new();
    for entry in webapps.read_dir()? {
        let entry = entry?;
        // A dangling link is no app, and neither is a pipe, on which a read would hang.
        let Some(kind) = entry.path().metadata().ok().filter(|kind| kind.is_dir() || kind.is_file()) else { continue };
        if let Some(source) = entry.file_name().to_str().and_then(|name| Source::named(webapps, name, kind.is_dir())) {
            let source = Source { is_developed: dev && kind.is_dir(), ..source };
            apps.entry(source.name.clone()).or_default().push(source);
        }
    }
    apps.values_mut().for_each(|sources| sources.sort_by_cached_key(Source::rank));
    Ok(apps)
}

impl Source {
    /// Gives `None` for what is not an app.
    pub fn named(webapps: &Path, file_name: &str, is_folder: bool) -> Option<Source> {
        let (format, stem) = match Format::of_archive(file_name) {
            archive if is_folder => (Format::Folder, archive.map_or(file_name, |(_, stem)| stem)),
            archive => archive?,
        };
        let (name, version) = stem.split_once("##").unwrap_or((stem, ""));
        let is_usable = |segment: &str| !segment.is_empty() && !segment.starts_with('.');
        let is_reserved = ["WEB-INF", "META-INF", "__MACOSX", "lost+found"].contains(&name);
        let is_odd = file_name.contains(|character: char| character.is_control() || matches!(character, '/' | '\\'));
        (name.split('#').all(is_usable) && !is_reserved && !is_odd).then(|| Source {
            path: webapps.join(file_name),
            file_name: file_name.to_owned(),
            format,
            is_project: serval_webapp::is_project(&webapps.join(file_name)),
            is_developed: false,
            name: name.to_owned(),
            version: version.to_owned(),
        })
    }

    /// Least for the latest version. Within a version an archive beats a folder, which Tomcat may have left behind.
    pub fn rank(&self) -> impl Ord + use<> {
        // Runs of digits compare as numbers, so that 10 follows 9.
        let runs = self.version.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let padded = runs.map(|run| match String::from_utf8_lossy(run) {
            digits if run[0].is_ascii_digit() => format!("{digits:0>32}"),
            text => text.into_owned(),
        });
        (Reverse(padded.collect::<String>()), self.format, self.file_name.clone())
    }

    /// Whether `name` is this source's file name, or its name and version.
    pub fn answers_to(&self, name: &str) -> bool {
        name == self.file_name || name.split_once("##") == Some((&self.name, &self.version))
    }

    /// Whether this is an older version of the app than `other`, rather than another form of the same one.
    pub fn is_other_version_than(&self, other: &Source) -> bool {
        self.version != other.version
    }
}

pub(crate) fn context_path(name: &str) -> String {
    if name == "ROOT" { String::new() } else { format!("/{}", name.replace('#', "/")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(file_name: &str) -> Option<Source> {
        Source::named(Path::new("webapps"), file_name.trim_end_matches('/'), file_name.ends_with('/'))
    }

    #[test]
    fn names_give_context_paths() {
        for (file_name, expected) in [
            ("ROOT.war", Some("")),
            ("ROOT##3/", Some("")),
            ("a#b##1.0.jar", Some("/a/b")),
            ("my shop-1.0.WAR", Some("/my shop-1.0")),
            ("exploded.war/", Some("/exploded")),
            ("v1.2/", Some("/v1.2")),
            ("README.txt", None),
            ("a.war.part", None),
            (".hidden.war", None),
            ("a#..#b.war", None),
            ("../a.war", None),
            ("a/b.war", None),
            ("#a.war", None),
            ("lost+found/", None),
        ] {
            assert_eq!(source(file_name).map(|it| context_path(&it.name)).as_deref(), expected, "{file_name}");
        }
    }

    #[test]
    fn later_versions_and_archives_come_first() {
        let ranked = ["a##10.war", "a##9.1.war", "a##009.war", "a##009/", "a.war", "a.jar", "a/"];
        assert!(ranked.is_sorted_by_key(|file_name| source(file_name).unwrap().rank()));
    }
}
