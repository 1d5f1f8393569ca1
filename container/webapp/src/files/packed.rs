//! Unpacks an app that is an archive into its home, and finds its class path there.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use fs_err as fs;

use super::archive::{Archive, Entry};
use super::homes::Turn;
use super::library::{RESOURCES, is_parsed};
use super::store::Origin;
use super::tree::Tree;
use super::{CLASSES, Format, Job, LIB, Layout, Library, WEB_XML, in_parallel, is_clutter, is_jar_in, read_parsed};
use crate::problem::{Place, Problem};

impl Job<'_> {
    pub(super) fn war(&self, path: &Path, homes: &mut Turn) -> Result<Layout, Problem> {
        let war = Archive::open(path, self.label, self.store.limits)?;
        self.budget.spend(war.entries.iter())?;
        if !war.entries.iter().any(|entry| entry.name.starts_with("WEB-INF/"))
            && let Some(entry) = war.entries.iter().find(|it| !is_clutter(&it.name) && it.name.contains("/WEB-INF/"))
        {
            return Err(war
                .place_of(entry)
                .fatal("WEB-INF must be at the top; pack the folder's contents, not the folder"));
        }
        let home = homes.open(war.content_key(Format::War)?).map_err(|error| self.failed(error))?;
        let mut tree = Tree::open(&home.folder).map_err(|error| self.failed(error))?;
        for entry in war.entries.iter().filter(|entry| !is_jar_in(LIB, &entry.name) && !is_clutter(&entry.name)) {
            tree.unpack(&war, entry, &entry.name)?;
        }
        let libraries: Vec<_> = [classes(&war, &tree)?].into_iter().chain(self.jars_of_war(&war, &mut tree)?).collect();
        if libraries.len() > 1 {
            self.link_to(&tree.root).map_err(|error| self.failed(error))?;
        }
        Ok(Layout { home, root: tree.root.clone(), tree: Some(tree), libraries, context_xml: None })
    }

    /// The loader's jars are links into the shared cache. So the app, which may write to them, gets copies in its home.
    fn jars_of_war(&self, war: &Archive, tree: &mut Tree) -> Result<Vec<Library>, Problem> {
        let mut jars = self.nested_jars(war, LIB, |name| !tree.written.contains(name))?;
        for entry in war.entries.iter().filter(|entry| is_jar_in(LIB, &entry.name)) {
            tree.copy_in(&self.copy.join(&entry.name), entry).map_err(|error| war.place_of(entry).fatal(error))?;
        }
        for name in tree.written.iter().filter(|name| is_jar_in(LIB, name) && tree.root.join(name).is_file()) {
            let origin = Origin::File(&tree.root.join(name));
            jars.push(self.store.jar(name, origin, Some(&self.copy.join(name)), &self.budget)?);
        }
        jars.sort_by(|a, b| a.label.cmp(&b.label));
        Ok(jars)
    }

    /// Some libraries find the app's files from the place of their own jar.
    fn link_to(&self, root: &Path) -> io::Result<()> {
        for folder in ["", "WEB-INF"] {
            for entry in fs::read_dir(root.join(folder))? {
                let entry = entry?;
                // The jars' own folders are there already, and not every file system has links.
                let _ = symlink(std::path::absolute(entry.path())?, self.copy.join(folder).join(entry.file_name()));
            }
        }
        Ok(())
    }

    pub(super) fn jar(&self, path: &Path, homes: &mut Turn) -> Result<Layout, Problem> {
        let link = self.copy.join(self.label.replace(['#', '!', '%', '?'], "-"));
        let own = self.store.jar(self.label, Origin::File(path), Some(&link), &self.budget)?;
        let jar = Archive::open(&own.path, self.label, self.store.limits)?;
        for entry in &jar.entries {
            if entry.name.starts_with("BOOT-INF/") {
                return Err(jar.place_of(entry).fatal("a Spring Boot jar brings its own server; package it as a WAR"));
            } else if entry.name == WEB_XML {
                return Err(jar.place_of(entry).fatal("this archive is laid out as a WAR; name it .war"));
            }
        }
        self.budget.spend(jar.entries.iter().filter(|entry| is_jar_in("lib", &entry.name)))?;
        let home = homes.open(jar.content_key(Format::Jar)?).map_err(|error| self.failed(error))?;
        let mut tree = Tree::open(&home.folder).map_err(|error| self.failed(error))?;
        for entry in &jar.entries {
            if let Some(name) = entry.name.strip_prefix(RESOURCES) {
                tree.unpack(&jar, entry, name)?;
            }
        }
        let context_xml = jar.entries.iter().find(|entry| entry.name == crate::context_xml::FILE);
        let context_xml = context_xml.map(|entry| jar.read(entry)).transpose()?;
        let own = Library { resources: None, ..own };
        let libraries = [own].into_iter().chain(self.nested_jars(&jar, "lib", |_| true)?).collect();
        Ok(Layout { home, root: tree.root.clone(), tree: Some(tree), libraries, context_xml })
    }

    fn nested_jars(
        &self,
        archive: &Archive,
        folder: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Library>, Problem> {
        let jars = archive.entries.iter().filter(|entry| is_jar_in(folder, &entry.name) && is_wanted(&entry.name));
        let by_name: BTreeMap<&str, &Entry> = jars.map(|entry| (entry.name.as_str(), entry)).collect();
        fs::create_dir_all(self.copy.join(folder)).map_err(|error| Place::file(folder).fatal(error))?;
        in_parallel(&by_name.into_values().collect::<Vec<_>>(), |entry| {
            let link = self.copy.join(&entry.name);
            self.store.jar(&entry.name, Origin::Nested(archive, entry), Some(&link), &self.budget)
        })
    }
}

/// What the app has not written is scanned in the archive, since the tree may have it translated.
fn classes(war: &Archive, tree: &Tree) -> Result<Library, Problem> {
    fn on_class_path(name: &str) -> Option<&str> {
        name.strip_prefix(CLASSES)?.strip_prefix('/').filter(|name| is_parsed(name))
    }
    let folder = tree.root.join(CLASSES);
    fs::create_dir_all(&folder).map_err(|error| Place::file(CLASSES).fatal(error))?;
    let untouched = war.entries.iter().filter(|entry| !tree.written.contains(&entry.name));
    let untouched: BTreeMap<_, _> = untouched.filter_map(|entry| Some((on_class_path(&entry.name)?, entry))).collect();
    let untouched = untouched.into_iter().map(|(name, entry)| Ok((name.to_owned(), war.read(entry)?)));
    let written = tree.written.iter().filter_map(|name| on_class_path(name)).filter(|name| folder.join(name).is_file());
    let written = written.map(|name| match read_parsed(&folder.join(name)) {
        Ok(bytes) => Ok((name.to_owned(), bytes)),
        Err(error) => Err(Place::file(format!("{CLASSES}/{name}")).fatal(error)),
    });
    Library::of_folder(CLASSES, &folder, untouched.chain(written))
}
