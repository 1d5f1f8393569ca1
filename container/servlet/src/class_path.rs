//! The folders and jars behind a Java class loader. Loaders that use the same jar share its index.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::{fs, io};

use parking_lot::RwLock;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serval_image::EntryName;
use serval_vm::{ClassCache, Content, digest};
use serval_webapp::{WebApp, javax};

use crate::jar::IndexedJar;
use crate::restored::restore;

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
    path: Arc<Path>,
    source: Arc<str>,
    jar: Option<Arc<IndexedJar>>,
    /// Whether this is the container's own copy of that API.
    is_servlet_api: bool,
    /// The signed jar that its classes are taken from: itself, or the one that it was translated from.
    signed: Option<Arc<Path>>,
}

/// A resource's name, ready for a search of many jars.
struct Resource<'a> {
    name: &'a str,
    as_file: EntryName,
    /// `None` for a class, so that the many jars without it are asked once.
    as_folder: Option<EntryName>,
}

impl Resource<'_> {
    fn new(name: &str) -> Resource<'_> {
        let as_folder = (!name.ends_with(".class")).then(|| format!("{name}/").as_str().into());
        Resource { name, as_file: name.into(), as_folder }
    }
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

/// The first of the places that has the resource.
pub fn locate(places: &[Place], name: &str) -> Option<usize> {
    let wanted = Resource::new(name);
    places.iter().position(|place| place.size_of(&wanted).is_some())
}

pub fn app_places(app: &WebApp) -> io::Result<Vec<Place>> {
    let open = |path: &PathBuf| {
        let place = Place::open(path)?;
        let original = app.signed_originals.get(path).map(|original| original.as_path().into());
        Ok(Place { signed: original.or(place.signed), ..place })
    };
    app.class_path.iter().map(open).collect()
}

/// What the container supplies, and then `lib`.
pub fn common_places(work: &Path, lib: &Path) -> io::Result<Vec<Place>> {
    let supplied = crate::embedded::common_jars(work)?;
    supplied.iter().map(|jar| Place::supplied(jar)).chain(shared_places(lib)?.into_iter().map(Ok)).collect()
}

/// Reads files as the app's loader would, but for those of the JDK, without a VM.
pub fn file_reader(app: &WebApp, work: &Path, lib: &Path) -> io::Result<impl Fn(&str) -> Option<Vec<u8>> + use<>> {
    let places = [app_places(app)?, common_places(work, lib)?].concat();
    Ok(move |name: &str| match name {
        "serval/boot/LazyMessages.class" => Some(crate::embedded::LAZY_MESSAGES_CLASS.to_vec()),
        _ => Some(places[locate(&places, name)?].read(name).ok()?.to_vec()),
    })
}

/// `lib` itself, its jars by name, and the jars that their manifests point to.
fn shared_places(lib: &Path) -> io::Result<Vec<Place>> {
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
        let path = std::path::absolute(path)?;
        let base = percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string();
        let source =
            if jar.is_some() { format!("file:{base}") } else { format!("file:{}/", base.trim_end_matches('/')) };
        let path: Arc<Path> = path.into();
        let signed = jar.as_ref().is_some_and(|jar| jar.is_signed).then(|| path.clone());
        Ok(Place { path, source: source.into(), jar, is_servlet_api: false, signed })
    }

    /// One of the jars that the container supplies. They are a part of the program, so no signature is checked.
    pub fn supplied(path: &Path) -> io::Result<Place> {
        let place = Place::open(path)?;
        Ok(Place { is_servlet_api: place.size("jakarta/servlet/Servlet.class").is_some(), signed: None, ..place })
    }

    pub fn signed_jar(&self) -> Option<&Path> {
        self.signed.as_deref()
    }

    /// The class to define, given its verified file from [`Place::signed_jar`]. Going by that file, and not by the
    /// translated jar, leaves no way for other bytes to get the signers.
    pub fn verified_class(&self, name: String, file: Vec<u8>) -> Option<Vec<u8>> {
        let is_translated = self.signed.as_ref() != Some(&self.path);
        let (name, file) = if is_translated { javax::translate_file((name, file))? } else { (name, file) };
        Some(restore(&name, file))
    }

    /// The size of the resource, if it is here.
    pub fn size(&self, name: &str) -> Option<u64> {
        self.size_of(&Resource::new(name))
    }

    fn size_of(&self, resource: &Resource) -> Option<u64> {
        match &self.jar {
            Some(jar) => jar
                .size(jar.versioned(resource.name).as_deref().map_or(resource.as_file, Into::into))
                .or_else(|| jar.size(resource.as_folder?)),
            None => Some(self.file(resource.name)?.metadata().ok()?.len()),
        }
    }

    /// A class file comes as it is to be defined.
    pub fn read(&self, name: &str) -> io::Result<Content> {
        let Some(jar) = &self.jar else { return Ok(fs::read(self.file(name).ok_or(io::ErrorKind::NotFound)?)?.into()) };
        let inflate = || jar.read(jar.versioned(name).as_deref().unwrap_or(name)).map(Option::unwrap_or_default);
        if !name.ends_with(".class") {
            return Ok(inflate()?.into());
        }
        // A cache is named by checksums, which an altered jar can share with a signed one.
        let cache = if self.signed.is_some() { None } else { jar.cache() };
        let key = digest(name.as_bytes()) ^ u64::from(self.is_servlet_api);
        if let Some(class) = cache.and_then(|cache| cache.get(key)) {
            return Ok(class);
        }
        let mut class = restore(name, inflate()?);
        if self.is_servlet_api {
            crate::embedded::defer_messages(&mut class);
        }
        Ok(cache.and_then(|cache| cache.put(key, &class)).unwrap_or_else(|| class.into()))
    }

    /// Where its classes are kept.
    pub fn cache(&self) -> Option<Arc<ClassCache>> {
        self.jar.as_ref()?.cache().cloned()
    }

    /// The URL that its classes name as their source.
    pub fn source(&self) -> Arc<str> {
        self.source.clone()
    }

    pub fn is_folder(&self, name: &str) -> bool {
        self.jar.is_none() && self.file(name).is_some_and(|file| file.is_dir())
    }

    pub fn url(&self, name: &str) -> String {
        let escape = |name: &str| percent_encode(name.as_bytes(), ESCAPED).to_string();
        match &self.jar {
            None => {
                let slash = if self.is_folder(name) && !name.is_empty() && !name.ends_with('/') { "/" } else { "" };
                format!("{}{}{slash}", self.source, escape(name))
            }
            Some(jar) => format!("jar:{}!/{}", self.source, escape(jar.versioned(name).as_deref().unwrap_or(name))),
        }
    }

    /// A jar's manifest without the attributes that say nothing of packages, which are most of many manifests.
    pub fn package_manifest(&self) -> Option<Vec<u8>> {
        let manifest = self.jar.as_ref()?.read("META-INF/MANIFEST.MF").ok()??;
        let wanted = ["Name:", "Implementation-", "Specification-", "Sealed:"];
        let mut keeps = false;
        let lines = manifest.split_inclusive(|&byte| byte == b'\n').filter(|line| {
            if !line.starts_with(b" ") {
                let starts =
                    |start: &&str| line.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes()));
                keeps = line.trim_ascii().is_empty() || wanted.iter().any(starts);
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
