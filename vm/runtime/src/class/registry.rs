//! The list of all loaders and storages. It keeps none of them alive.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_heap::{ARENA_END, ARENA_START, ArenaId, Heap};

use super::{Loader, Storage, constraints};
use crate::{Class, compiled, interpreter, vm};

pub struct Classes {
    pub bootstrap: &'static Loader,
    pub loaded: AtomicU64,
    pub unloaded: AtomicU64,
    /// The part of the metadata that is outside the arenas.
    pub(super) parsed_bytes: AtomicUsize,
    /// Loading a class past this much metadata first looks for classes to unload.
    pub(super) collect_at_bytes: AtomicUsize,
    storages: Mutex<FxHashMap<ArenaId, Entry>>,
}

/// Each loader has one entry with its own storage, and one for each of its hidden classes that can unload alone.
#[derive(Clone, Copy)]
struct Entry {
    storage: &'static Storage,
    loader: &'static Loader,
}

#[derive(Clone, Debug)]
pub struct LoaderFigures {
    pub id: u64,
    pub name: Option<String>,
    pub class_name: String,
    pub parent: Option<u64>,
    pub classes: usize,
    pub metadata_bytes: usize,
    pub code_bytes: usize,
}

const MOST_METADATA_BYTES: usize = 1536 << 20;
/// The other addresses are for the classes that are loaded already, whose arenas grow as their methods are first called.
const MOST_ARENA_BYTES: usize = (ARENA_END - ARENA_START) / 4 * 3;
const FIRST_COLLECTION_BYTES: usize = 64 << 20;

impl Classes {
    pub(crate) fn new(heap: &Heap) -> Self {
        let storage = Box::leak(Box::new(Storage::new(heap, true)));
        let bootstrap = Box::leak(Box::new(Loader::bootstrap_in(storage)));
        let entry = Entry { storage: bootstrap.storage, loader: bootstrap };
        Self {
            bootstrap,
            loaded: AtomicU64::new(0),
            unloaded: AtomicU64::new(0),
            parsed_bytes: AtomicUsize::new(0),
            collect_at_bytes: AtomicUsize::new(FIRST_COLLECTION_BYTES),
            storages: Mutex::new([(entry.storage.arena.id(), entry)].into_iter().collect()),
        }
    }

    pub(super) fn register(&self, storage: &'static Storage, loader: &'static Loader) {
        self.storages.lock().insert(storage.arena.id(), Entry { storage, loader });
    }

    /// Every loaded class, valid until the next safepoint.
    pub fn all(&self) -> Vec<&'static Class> {
        self.storages.lock().values().flat_map(|entry| entry.storage.classes()).collect()
    }

    /// Every storage with its loader, valid until the next safepoint.
    pub(crate) fn storages(&self) -> Vec<(&'static Storage, &'static Loader)> {
        self.storages.lock().values().map(|entry| (entry.storage, entry.loader)).collect()
    }

    /// The memory of all classes: arenas, and parsed class files.
    pub fn metadata_bytes(&self) -> usize {
        vm().heap.arena_bytes() + self.parsed_bytes.load(Relaxed)
    }

    pub(crate) fn metadata_limit(&self) -> usize {
        let most = MOST_METADATA_BYTES.min(MOST_ARENA_BYTES + self.parsed_bytes.load(Relaxed));
        vm().config.max_metadata_bytes.map_or(most, |limit| limit.min(most))
    }

    /// The loader with this id, valid until the next safepoint.
    pub fn loader(&self, id: u64) -> Option<&'static Loader> {
        self.storages.lock().values().map(|entry| entry.loader).find(|loader| loader.id == id)
    }

    /// Each loader whose memory has not been freed, oldest first. This may be called outside the VM.
    pub fn figures(&self) -> Vec<LoaderFigures> {
        let mut loaders = std::collections::BTreeMap::new();
        for Entry { storage, loader } in self.storages.lock().values() {
            let figures = loaders.entry(loader.id).or_insert_with(|| LoaderFigures {
                id: loader.id,
                name: loader.name.clone(),
                class_name: loader.class_name.clone(),
                parent: loader.parent,
                classes: 0,
                metadata_bytes: 0,
                code_bytes: 0,
            });
            figures.classes += storage.contents.lock().classes.iter().filter(|class| class.file.is_some()).count();
            figures.metadata_bytes += storage.metadata_bytes();
            figures.code_bytes += storage.code_bytes.load(Relaxed);
        }
        loaders.into_values().collect()
    }

    /// Frees what a full collection found unreachable.
    ///
    /// # Safety
    /// The world must be stopped, and these arenas unreachable.
    pub(crate) unsafe fn unload(&self, arenas: &[ArenaId]) {
        let dead: Vec<Entry> = {
            let mut storages = self.storages.lock();
            arenas.iter().filter_map(|arena| storages.remove(arena)).collect()
        };
        if !dead.is_empty() {
            dead.iter().for_each(|entry| entry.storage.mark_dead());
            let classes: Vec<_> = dead.iter().flat_map(|entry| entry.storage.classes()).collect();
            for class in classes.iter().filter(|class| class.file.is_some()) {
                self.unloaded.fetch_add(1, Relaxed);
                if vm().verbose_class.load(Relaxed) {
                    println!("[class,unload] unloading class {class}");
                }
            }
            let owns_storage = |entry: &&Entry| std::ptr::eq(entry.loader.storage, entry.storage);
            let loaders: Vec<_> = dead.iter().filter(owns_storage).map(|entry| entry.loader).collect();
            constraints::forget(&loaders);
            self.all().into_iter().flat_map(Class::methods).for_each(interpreter::forget_dead_receivers);
            let living = self.storages().into_iter().filter(|(storage, loader)| std::ptr::eq(*storage, loader.storage));
            living.flat_map(|(_, loader)| loader.swapped_bodies()).for_each(interpreter::forget_dead_receivers);
            super::likeness::forget_dead();
            compiled::classes_died();
            // SAFETY: both were leaked from boxes, and the weak links to them are now cut.
            unsafe {
                loaders.into_iter().for_each(|loader| drop(Box::from_raw(std::ptr::from_ref(loader).cast_mut())));
                let free = |entry: &Entry| Box::from_raw(std::ptr::from_ref(entry.storage).cast_mut()).into_arena();
                compiled::release_arenas(dead.iter().map(free).collect());
            }
            super::shared::forget_unloaded();
        }
        self.collect_at_bytes.store((self.metadata_bytes() * 2).max(FIRST_COLLECTION_BYTES), Relaxed);
    }
}
