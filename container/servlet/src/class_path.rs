//! The folders and jars behind a Java class loader. Loaders that use the same jar share its index.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::{fs, io};

use parking_lot::{Mutex, RwLock};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serval_image::Jar;

use crate::restored::restore;

/// The release of Java whose entries a multi-release jar serves.
const RELEASE: u32 = 17;

const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b';')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

static OPEN: RwLock<BTreeMap<i64, Arc<[Place]>>> = RwLock::new(BTreeMap::new());

/// A folder or a jar.
#[derive(Clone)]
pub struct Place {
    path: PathBuf,
    jar: Option<Arc<IndexedJar>>,
    /// Whether this is the container's own copy of that API.
    is_servlet_api: bool,
}

struct IndexedJar {
    jar: Jar,
    /// The manifest's main attributes, unfolded.
    attributes: Vec<(String, String)>,
    /// The versioned folders that apply, newest first.
    versions: Vec<String>,
}

/// Returns the number by which Java knows the class path.
pub fn open(places: Vec<Place>) -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let number = LAST.fetch_add(1, Relaxed) + 1;
    OPEN.write().insert(number, places.into());
    number
}

/// Empty once released.
pub fn places(number: i64) -> Arc<[Place]> {
    OPEN.read().get(&number).cloned().unwrap_or_default()
}

pub fn append(number: i64, place: Place) {
    if let Some(places) = OPEN.write().get_mut(&number) {
        *places = places.iter().cloned().chain([place]).collect();
    }
}

pub fn release(number: i64) {
    OPEN.write().remove(&number);
}

/// `lib` itself, its jars by name, and the jars that their manifests point to.
pub fn shared_places(lib: &Path) -> io::Result<Vec<Place>> {
    let mut jars = Vec::new();
    if lib.is_dir() {
        jars = fs::read_dir(lib)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    }
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
    jars.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("jar")) && !is_hidden(path));
    jars.sort();
    let mut places =
        [lib.to_owned()].iter().chain(&jars).map(|path| Place::open(path)).collect::<io::Result<Vec<_>>>()?;
    let mut next = 0;
    while let Some(place) = places.get(next).cloned() {
        for name in place.jar.iter().flat_map(|jar| jar.attribute("Class-Path")).flat_map(str::split_whitespace) {
            let named = place.path.with_file_name(&*percent_decode_str(name).decode_utf8_lossy());
            // Java ignores such an entry if it leads nowhere.
            let found = named.canonicalize().and_then(|path| Place::open(&path)).ok();
            places.extend(found.filter(|found| places.iter().all(|known| known.path != found.path)));
        }
        next += 1;
    }
    Ok(places)
}

impl Place {
    pub fn open(path: &Path) -> io::Result<Place> {
        let jar = path.is_file().then(|| IndexedJar::shared(path)).transpose()?;
        Ok(Place { path: std::path::absolute(path)?, jar, is_servlet_api: false })
    }

    /// One of the jars that the container supplies.
    pub fn supplied(path: &Path) -> io::Result<Place> {
        let place = Place::open(path)?;
        Ok(Place { is_servlet_api: place.size("jakarta/servlet/Servlet.class").is_some(), ..place })
    }

    /// The size of the resource, if it is here.
    pub fn size(&self, name: &str) -> Option<u64> {
        match &self.jar {
            Some(jar) => jar
                .jar
                .size(jar.versioned(name).as_deref().unwrap_or(name))
                .or_else(|| jar.jar.size(&format!("{name}/"))),
            None => Some(self.file(name)?.metadata().ok()?.len()),
        }
    }

    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        match &self.jar {
            Some(jar) => {
                Ok(restore(name, jar.jar.read(jar.versioned(name).as_deref().unwrap_or(name))?.unwrap_or_default()))
            }
            None => fs::read(self.file(name).ok_or(io::ErrorKind::NotFound)?),
        }
    }

    /// A class file, as it is to be defined.
    pub fn read_class(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut class = self.read(name)?;
        if self.is_servlet_api {
            crate::embedded::defer_messages(&mut class);
        }
        Ok(class)
    }

    pub fn is_folder(&self, name: &str) -> bool {
        self.jar.is_none() && self.file(name).is_some_and(|file| file.is_dir())
    }

    /// The URL of a resource or, without a name, of this place.
    pub fn url(&self, name: Option<&str>) -> String {
        let base = percent_encode(self.path.as_os_str().as_bytes(), ESCAPED);
        let escape = |name: &str| percent_encode(name.as_bytes(), ESCAPED).to_string();
        match (&self.jar, name) {
            (None, name) => {
                let name = name.unwrap_or_default();
                let slash = if self.is_folder(name) && !name.is_empty() && !name.ends_with('/') { "/" } else { "" };
                format!("file:{}/{}{slash}", base.to_string().trim_end_matches('/'), escape(name))
            }
            (Some(_), None) => format!("file:{base}"),
            (Some(jar), Some(name)) => {
                format!("jar:file:{base}!/{}", escape(jar.versioned(name).as_deref().unwrap_or(name)))
            }
        }
    }

    /// A jar's manifest without the attributes that say nothing of packages, which are most of many manifests.
    pub fn package_manifest(&self) -> Option<Vec<u8>> {
        let manifest = self.jar.as_ref()?.jar.read("META-INF/MANIFEST.MF").ok()??;
        let wanted = ["Name:", "Implementation-", "Specification-", "Sealed:"];
        let mut keeps = false;
        let lines = manifest.split_inclusive(|&byte| byte == b'\n').filter(|line| {
            if !line.starts_with(b" ") {
                keeps = line.trim_ascii().is_empty() || wanted.iter().any(|start| line.starts_with(start.as_bytes()));
            }
            keeps
        });
        // The sections of a signed jar name its files.
        let text = String::from_utf8_lossy(&lines.collect::<Vec<_>>().concat()).replace("\r\n", "\n");
        let sections = text.split("\n\n").enumerate().filter(|(index, section)| *index == 0 || section.contains("/\n"));
        Some(
            sections.flat_map(|(_, section)| [section.trim_end_matches('\n'), "\n\n"]).collect::<String>().into_bytes(),
        )
    }

    /// None for a name that leads out of the folder.
    fn file(&self, name: &str) -> Option<PathBuf> {
        let depth = |depth: usize, segment| match segment {
            ".." => depth.checked_sub(1),
            "" | "." => Some(depth),
            _ => Some(depth + 1),
        };
        name.split('/').try_fold(0, depth).filter(|_| !name.starts_with('/')).map(|_| self.path.join(name))
    }
}

impl IndexedJar {
    fn shared(path: &Path) -> io::Result<Arc<IndexedJar>> {
        /// The device, inode, length and time of the last write.
        type Identity = (u64, u64, u64, i64, i64);
        static IN_USE: Mutex<BTreeMap<Identity, Weak<IndexedJar>>> = Mutex::new(BTreeMap::new());
        let file = path.metadata()?;
        let identity = (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        if let Some(known) = IN_USE.lock().get(&identity).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let jar = Arc::new(IndexedJar::open(path)?);
        let mut in_use = IN_USE.lock();
        in_use.retain(|_, jar| jar.strong_count() > 0);
        in_use.insert(identity, Arc::downgrade(&jar));
        Ok(jar)
    }

    fn open(path: &Path) -> io::Result<IndexedJar> {
        let jar = Jar::open(path)?;
        let manifest = jar.read("META-INF/MANIFEST.MF")?.unwrap_or_default();
        let unfolded = String::from_utf8_lossy(&manifest).replace("\r\n", "\n").replace("\n ", "");
        let main = unfolded.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
        let attributes = main.map(|(name, value)| (name.to_owned(), value.trim().to_owned())).collect();
        let mut jar = IndexedJar { jar, attributes, versions: Vec::new() };
        if jar.attribute("Multi-Release").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            let release = |name: &str| name.strip_prefix("META-INF/versions/")?.split('/').next()?.parse::<u32>().ok();
            let releases: std::collections::BTreeSet<u32> = jar.jar.names().filter_map(release).collect();
            jar.versions =
                releases.range(8..=RELEASE).rev().map(|release| format!("META-INF/versions/{release}/")).collect();
        }
        Ok(jar)
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    /// The entry that stands in for `name` in a multi-release jar. Folders have none, or scanners would list that alone.
    fn versioned(&self, name: &str) -> Option<String> {
        let applies = !name.starts_with("META-INF/") && !name.ends_with('/') && !name.is_empty();
        let candidates = self.versions.iter().filter(|_| applies).map(|folder| format!("{folder}{name}"));
        candidates.into_iter().find(|entry| self.jar.size(entry).is_some())
    }
}
