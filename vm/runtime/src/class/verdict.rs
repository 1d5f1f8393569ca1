//! The verifier's acceptance of a class, in a form that holds in other loaders and other processes.
//!
//! A verdict is the list of what the verifier asked about other classes, each question with a hash of its answer. Whoever
//! gives the same answers needs no verifying.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serval_classfile::{ClassFile, Hierarchy, Name, VerifyFailure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Question {
    Lookup,
    Superclasses,
    SamePackage,
}

type Fact<'a> = (Question, &'a [u8], u64);

/// Verifies a class unless `earlier` holds. Either way it loads the same classes, in the same order. Gives a verdict if
/// there is a new one.
pub(super) fn verify<H: Hierarchy>(
    file: &ClassFile,
    earlier: Option<&[u8]>,
    hierarchy: &mut H,
) -> Result<Option<Vec<u8>>, VerifyFailure<H::Error>> {
    if let Some(earlier) = earlier
        && Witness::new(file, hierarchy).confirms(earlier).map_err(VerifyFailure::Loading)?
    {
        return Ok(None);
    }
    let mut witness = Witness::new(file, hierarchy);
    serval_classfile::verify(file, &mut witness)?;
    Ok((!witness.has_failed).then_some(witness.facts))
}

/// Passes questions on, and writes them down.
struct Witness<'a, H> {
    hierarchy: &'a mut H,
    facts: Vec<u8>,
    /// Numbers the classes as they appear, since two loaders may each have a class of the same bytes.
    numbers: FxHashMap<*const ClassFile, u64>,
    /// A verdict that got past a failed load cannot be replayed.
    has_failed: bool,
}

impl<'a, H: Hierarchy> Witness<'a, H> {
    fn new(file: &ClassFile, hierarchy: &'a mut H) -> Self {
        let numbers = [(std::ptr::from_ref(file), 0)].into_iter().collect();
        Witness { hierarchy, facts: Vec::new(), numbers, has_failed: false }
    }

    fn confirms(mut self, verdict: &[u8]) -> Result<bool, H::Error> {
        while self.facts.len() < verdict.len() {
            let confirmed = self.facts.len();
            let Ok((question, name, _)) = postcard::from_bytes::<Fact>(&verdict[confirmed..]) else { return Ok(false) };
            let name = Name::from(name);
            match question {
                Question::Lookup => _ = self.lookup(&name)?,
                Question::Superclasses => _ = self.superclasses(&name)?,
                Question::SamePackage => _ = self.same_runtime_package(&name),
            }
            if !verdict[confirmed..].starts_with(&self.facts[confirmed..]) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note(&mut self, question: Question, name: &[u8], answer: u64) {
        let fact: Fact = (question, name, answer);
        self.facts = postcard::to_extend(&fact, std::mem::take(&mut self.facts)).expect("a vector takes any fact");
    }

    fn hash(&mut self, files: &[Arc<ClassFile>]) -> u64 {
        files.iter().fold(0, |hash, file| {
            let next = self.numbers.len() as u64;
            let number = *self.numbers.entry(Arc::as_ptr(file)).or_insert(next);
            xxh3_64_with_seed([number, file.digest()].map(u64::to_le_bytes).as_flattened(), hash)
        })
    }
}

impl<H: Hierarchy> Hierarchy for Witness<'_, H> {
    type Error = H::Error;

    fn lookup(&mut self, name: &Name) -> Result<Arc<ClassFile>, H::Error> {
        let file = self.hierarchy.lookup(name).inspect_err(|_| self.has_failed = true)?;
        let answer = self.hash(std::slice::from_ref(&file));
        self.note(Question::Lookup, name, answer);
        Ok(file)
    }

    fn superclasses(&mut self, name: &Name) -> Result<Vec<Arc<ClassFile>>, H::Error> {
        let files = self.hierarchy.superclasses(name).inspect_err(|_| self.has_failed = true)?;
        let answer = self.hash(&files);
        self.note(Question::Superclasses, name, answer);
        Ok(files)
    }

    fn same_runtime_package(&mut self, superclass: &Name) -> bool {
        let is_same = self.hierarchy.same_runtime_package(superclass);
        self.note(Question::SamePackage, superclass, is_same.into());
        is_same
    }
}
