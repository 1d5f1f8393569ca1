//! Recognizing a class in another loader or another process.
//!
//! The JDK numbers the classes that it generates for lambdas, method handles, proxies and reflection, so those are known
//! by their content and the rest of their name.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Class;

/// The kin and the address of each class that has not been freed.
static CLASSES: Mutex<BTreeSet<(u32, u32)>> = Mutex::new(BTreeSet::new());

impl Class {
    /// A hash of its own content. Its supertypes may differ.
    pub fn likeness(&self) -> u64 {
        match (&self.file, self.component) {
            (Some(file), _) if self.is_generated() => {
                let (bytes, name) = (&file.pool.file()[..], file.pool.class_text(file.this_class));
                let start = name.as_ptr().addr() - bytes.as_ptr().addr();
                let letters: Vec<u8> = name.iter().copied().filter(|byte| !byte.is_ascii_digit()).collect();
                // The name's length comes before it.
                let parts = [&bytes[..start - size_of::<u16>()], &letters, &bytes[start + name.len()..]];
                parts.iter().fold(0, |hash, part| xxh3_64_with_seed(part, hash))
            }
            (Some(file), _) => file.digest(),
            (None, Some(component)) => xxh3_64_with_seed(b"[", component.likeness()),
            (None, None) => xxh3_64(&self.name),
        }
    }

    /// A short hash by which to [find](Class::of_kin) classes that may be like it.
    pub fn kin(&self) -> u32 {
        (if self.element().is_generated() { self.likeness() } else { xxh3_64(&self.name) }) as u32
    }

    /// They are valid until the next safepoint.
    pub fn of_kin(kin: u32) -> Vec<&'static Class> {
        // SAFETY: a class is forgotten before it is freed.
        CLASSES.lock().range((kin, 0)..=(kin, u32::MAX)).map(|entry| unsafe { Class::at(entry.1) }).collect()
    }

    fn is_generated(&self) -> bool {
        self.is_hidden
            || self.is_magic_accessor
            || self.superclass.is_some_and(|parent| parent.name == "java/lang/reflect/Proxy")
    }
}

pub(super) fn remember(class: &Class) {
    let entry = (class.kin(), class.address());
    CLASSES.lock().insert(entry);
}

/// Called in a pause, when the storages of the classes that are about to be freed say that they are dead.
pub(super) fn forget_dead() {
    // SAFETY: by the above, none has been freed yet.
    let is_alive = |entry: &(u32, u32)| !unsafe { Class::at(entry.1) }.storage.is_dead();
    // Building a set is several times quicker than removing half of one.
    let mut classes = CLASSES.lock();
    *classes = std::mem::take(&mut *classes).into_iter().filter(is_alive).collect();
}
