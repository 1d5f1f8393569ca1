//! Parsed and verified class files, shared by content between tenants: a reload pays only for the classes that changed.
//!
//! Only the first loader of each tenant takes part. Those never see each other's classes, so the verifier can still tell
//! classes apart by their files. Entries are weak, and last as long as some loader has the class.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serval_classfile::{ClassFile, FormatError, Hierarchy, Trust, VerifyFailure, parse_shared};

use crate::{Loader, Name};

struct Entry {
    file: Weak<ClassFile>,
    /// What the verifier asked when it accepted the class. Whoever gives the same answers needs no verifying.
    facts: Option<Arc<[Fact]>>,
}

enum Fact {
    Lookup(Name, Weak<ClassFile>),
    Superclasses(Name, Vec<Weak<ClassFile>>),
    SamePackage(Name, bool),
}

/// By a hash of the bytes. Of two files with one hash, the later takes the place.
static FILES: LazyLock<Mutex<FxHashMap<u64, Entry>>> = LazyLock::new(Mutex::default);

fn takes_part(loader: &Loader) -> bool {
    loader.tenant.get().is_some_and(|tenant| tenant.id == loader.id)
}

fn is(known: &Weak<ClassFile>, file: &Arc<ClassFile>) -> bool {
    std::ptr::eq(known.as_ptr(), Arc::as_ptr(file))
}

pub(super) fn parse(loader: &Loader, bytes: Vec<u8>, trust: Trust) -> Result<Arc<ClassFile>, FormatError> {
    if !takes_part(loader) {
        return parse_shared(Cow::Owned(bytes), trust).map(Arc::new);
    }
    let key = FxBuildHasher.hash_one(&bytes[..]);
    let known = FILES.lock().get(&key).and_then(|entry| entry.file.upgrade());
    if let Some(file) = known.filter(|file| file.pool.file()[..] == bytes[..]) {
        return Ok(file);
    }
    let file = Arc::new(parse_shared(Cow::Owned(bytes), trust)?);
    FILES.lock().insert(key, Entry { file: Arc::downgrade(&file), facts: None });
    Ok(file)
}

/// Verifies a class. It loads the same classes, in the same order, whether or not an earlier verdict serves.
pub(super) fn verify<H: Hierarchy>(
    loader: &Loader,
    file: &Arc<ClassFile>,
    hierarchy: &mut H,
) -> Result<(), VerifyFailure<H::Error>> {
    if !takes_part(loader) {
        return serval_classfile::verify(file, hierarchy);
    }
    let key = FxBuildHasher.hash_one(&file.pool.file()[..]);
    let facts = FILES.lock().get(&key).filter(|entry| is(&entry.file, file)).and_then(|entry| entry.facts.clone());
    if facts.map_or(Ok(false), |facts| still_hold(&facts, hierarchy)).map_err(VerifyFailure::Loading)? {
        return Ok(());
    }
    let mut recorder = Recorder { hierarchy, facts: Vec::new(), has_failed: false };
    serval_classfile::verify(file, &mut recorder)?;
    if let Some(entry) = FILES.lock().get_mut(&key).filter(|entry| is(&entry.file, file) && !recorder.has_failed) {
        entry.facts = Some(recorder.facts.into());
    }
    Ok(())
}

fn still_hold<H: Hierarchy>(facts: &[Fact], hierarchy: &mut H) -> Result<bool, H::Error> {
    for fact in facts {
        let holds = match fact {
            Fact::Lookup(name, known) => is(known, &hierarchy.lookup(name)?),
            Fact::Superclasses(name, known) => {
                let files = hierarchy.superclasses(name)?;
                files.len() == known.len() && known.iter().zip(&files).all(|(known, file)| is(known, file))
            }
            Fact::SamePackage(name, known) => hierarchy.same_runtime_package(name) == *known,
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Drops the entries of classes that have been unloaded.
pub(super) fn forget_unloaded() {
    FILES.lock().retain(|_, entry| entry.file.strong_count() > 0);
}

struct Recorder<'a, H> {
    hierarchy: &'a mut H,
    facts: Vec<Fact>,
    /// A verdict that got past a failed load cannot be replayed.
    has_failed: bool,
}

impl<H: Hierarchy> Hierarchy for Recorder<'_, H> {
    type Error = H::Error;

    fn lookup(&mut self, name: &Name) -> Result<Arc<ClassFile>, H::Error> {
        let file = self.hierarchy.lookup(name).inspect_err(|_| self.has_failed = true)?;
        self.facts.push(Fact::Lookup(name.clone(), Arc::downgrade(&file)));
        Ok(file)
    }

    fn superclasses(&mut self, name: &Name) -> Result<Vec<Arc<ClassFile>>, H::Error> {
        let files = self.hierarchy.superclasses(name).inspect_err(|_| self.has_failed = true)?;
        self.facts.push(Fact::Superclasses(name.clone(), files.iter().map(Arc::downgrade).collect()));
        Ok(files)
    }

    fn same_runtime_package(&mut self, superclass: &Name) -> bool {
        let is_same = self.hierarchy.same_runtime_package(superclass);
        self.facts.push(Fact::SamePackage(superclass.clone(), is_same));
        is_same
    }
}
