//! Swapping new method bodies into loaded classes, for development.
//!
//! A method keeps its identity, so tables, reflection, method handles and resolved calls need no change. Its new body is
//! a second [`Method`] with a constant pool of its own, to which the first forwards each call. Frames that are running
//! the old body finish on it, and every body lasts as long as the loader.
//!
//! A swap is refused if old code would still show afterwards: see `remains`.

mod remains;
mod revision;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_classfile::ClassFile;

pub(crate) use remains::{note_call, note_initializer, note_unwatched};
use revision::{Revised, Revision};

use crate::class::Implementation;
use crate::{Class, Loader, Method, Name, Thread, compiled};

/// What the embedder knows about the code of a loader whose classes may be swapped. Methods are named by class and name.
pub struct SwapRules {
    /// The [source](Class::source) of those classes.
    pub source: Arc<str>,
    /// What runs below one of these sets something up for good. Each comes with words for it: "while the app started".
    pub set_up_methods: &'static [(&'static str, &'static str, &'static str)],
    /// A thread that is in one of these will leave it soon.
    pub brief_methods: &'static [(&'static str, &'static str)],
}

/// Two versions of a class file. The loader has the older, or would load it.
pub struct Edit {
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

/// What a loader keeps once it [allows swaps](Loader::allow_swaps).
pub(crate) struct Swaps {
    rules: SwapRules,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the address of each class that has been swapped.
    latest: FxHashMap<u32, Latest>,
    /// Every body that was made, for a swap that was refused too.
    bodies: Vec<&'static Method>,
    /// The lambda bodies that classes have gained.
    added: Vec<&'static Method>,
    /// By the address of a method's class, and its key.
    runs: FxHashMap<(u32, u32), remains::Runs>,
    /// By address, the bodies whose calls have stopped being reported since something was last set up.
    unwatched: FxHashMap<u32, &'static Method>,
    /// Counts the methods whose calls have ever stopped being reported.
    clock: u32,
    /// By address, each class whose constructor may have led to one of those, and the clock at its latest call.
    constructed: FxHashMap<u32, (&'static Class, u32)>,
}

#[derive(Clone)]
struct Latest {
    file: &'static ClassFile,
    /// For each method in the file, the one that calls name.
    identities: Vec<&'static Method>,
}

impl Loader {
    /// To be called before the loader defines a class.
    pub fn allow_swaps(&self, rules: SwapRules) {
        self.swaps.get_or_init(|| Box::new(Swaps { rules, state: Mutex::default() }));
    }

    /// Swaps all the edits in at one instant and counts the methods whose code has changed, or changes nothing and says
    /// why. Each class is loaded first, so that none can be loaded in its old form afterwards. Swaps must not overlap.
    pub fn swap(&'static self, thread: &Thread, edits: &[Edit]) -> Result<usize, String> {
        let swaps = self.swaps.get().ok_or("the class loader does not allow swaps")?;
        let _alive = self.storage.hold();
        let prepared = edits.iter().filter_map(|edit| Revision::prepare(thread, self, swaps, edit).transpose());
        let revisions: Vec<Revision> = prepared.collect::<Result<_, _>>()?;
        remains::unless_any(thread, swaps, &revisions, || swaps.commit(&revisions))?;
        Ok(revisions.iter().map(|revision| revision.changed.len()).sum())
    }

    /// The bodies that are in no class's list of methods.
    pub(super) fn swapped_bodies(&self) -> Vec<&'static Method> {
        self.swaps.get().map_or_else(Vec::new, |swaps| swaps.state.lock().bodies.clone())
    }
}

impl Swaps {
    /// The world is stopped.
    fn commit(&self, revisions: &[Revision]) {
        let replacements = revisions.iter().flat_map(|revision| &revision.replacements);
        // Compiled code may call the body in between directly.
        let forwarded: Vec<_> = replacements.flat_map(|&(old, new)| [(old, new), (old.current(), new)]).collect();
        compiled::methods_replaced(&forwarded.iter().map(|(old, _)| old.address()).collect());
        for (old, new) in forwarded {
            old.quickened().successor.store(new.address(), Release);
            old.entry.store(compiled::forwarding_entry(), Release);
        }
        let mut state = self.state.lock();
        for revision in revisions {
            state.added.extend(&revision.added);
            state.latest.insert(revision.class.address(), revision.latest.clone());
        }
    }
}

impl Class {
    /// Whether a swap may replace its methods.
    pub fn is_swappable(&self) -> bool {
        self.loader
            .swaps
            .get()
            .is_some_and(|swaps| !self.is_hidden && self.source.as_ref() == Some(&swaps.rules.source))
    }

    /// The file of its latest swap, if it had one.
    pub(super) fn swapped_file(&self) -> Option<&'static ClassFile> {
        Some(self.loader.swaps.get()?.state.lock().latest.get(&self.address())?.file)
    }

    /// The inverse of [`Method::index`].
    pub fn method_at(&self, index: usize) -> &'static Method {
        self.methods().get(index).unwrap_or_else(|| self.added_methods()[index - self.methods().len()])
    }

    /// The bodies of the lambdas that swaps have added, oldest first.
    pub(super) fn added_methods(&self) -> Vec<&'static Method> {
        let added = self.loader.swaps.get().map_or_else(Vec::new, |swaps| swaps.state.lock().added.clone());
        added.into_iter().filter(|method| method.class == self).collect()
    }

    /// One of those.
    #[inline]
    pub(super) fn added_method(&self, is_wanted: impl Fn(&Method) -> bool) -> Option<&'static Method> {
        let state = self.loader.swaps.get()?.state.lock();
        state.added.iter().copied().find(|method| method.class == self && is_wanted(method))
    }
}

impl Method {
    /// The body that a call of this method runs. Any thread may call this.
    pub fn current(&'static self) -> &'static Method {
        let successor = match self.existing_body().map(|body| &body.implementation) {
            Some(Implementation::Bytecode(code)) => code.successor.load(Acquire),
            _ => 0,
        };
        // SAFETY: a successor lasts as long as the method's class.
        if successor == 0 { self } else { unsafe { Method::at(successor) }.current() }
    }

    /// The constant pool that its code refers to.
    #[inline]
    pub fn pool(&self) -> super::Pool {
        // SAFETY: the flag is set only on the first field of a `Revised`.
        if self.is_revised { unsafe { &*std::ptr::from_ref(self).cast::<Revised>() }.pool } else { self.class.pool() }
    }
}

/// As people write it: `app.Shop.price`.
fn label(class: &Class, name: &Name) -> String {
    if *name == "<init>" { format!("a constructor of {class}") } else { format!("{class}.{name}") }
}
