//! Installed code: what it assumes, and when it is withdrawn and freed.
//!
//! Withdrawing code only stops new calls from entering it. Frames that are running it go on: where an assumption
//! matters they test the code's flag first. The memory is freed after a collection that finds it on no stack.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serval_heap::Arena;

use super::history::COMPILATIONS;
use super::space::Space;
use super::{Compiled, Helper, INSTALLED, Metadata, Point, Site, Task, installed, interpreter_entry, stubs};
use crate::{Class, Method, vm};

pub struct Code {
    pub method: &'static Method,
    pub loop_entry: Option<u16>,
    pub metadata: Metadata,
    memory: Range<usize>,
    /// Set when an assumption has failed. It is in the method's arena, where the code reads it.
    invalid: &'static AtomicU32,
    /// The number of the compilation that made it.
    pub compilation: u32,
    pub deoptimizations: AtomicU32,
    was_on_stack: AtomicBool,
}

/// All code, and the memory for it.
pub struct Installed {
    pub space: Space,
    trampolines: usize,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    /// By entry point.
    entries: FxHashMap<usize, Entry>,
    /// For a method's address, the entry points of code that assumes that nothing overrides it.
    dependents: FxHashMap<u32, Vec<usize>>,
    /// Entry points of withdrawn code.
    withdrawn: Vec<usize>,
    /// The code that the classes which died in this collection leave on some stack.
    bereaved: Vec<usize>,
}

struct Entry {
    code: Box<Code>,
    not_overridden: Vec<u32>,
    /// Classes that the code knows but does not keep loaded, one for each storage.
    foreign: Vec<&'static Class>,
    /// Dead arenas, whose addresses must not be reused while the code may compare against them.
    reserved: Vec<Arc<Vec<Arena>>>,
}

impl Code {
    pub fn entry(&self) -> usize {
        self.memory.start
    }

    pub fn site(&self, return_address: usize) -> &Site {
        let (sites, offset) = (&self.metadata.sites, (return_address - self.entry()) as u32);
        &sites
            [sites.binary_search_by_key(&offset, |site| site.return_offset).expect("compiled code calls out at a site")]
    }

    /// `point` must be active in a frame, which keeps its method loaded.
    pub fn method_at(&self, point: Point) -> &'static Method {
        // SAFETY: by the above.
        unsafe { Method::at(self.metadata.scopes[usize::from(point.scope)].method) }
    }

    pub fn is_invalid(&self) -> bool {
        self.invalid.load(Relaxed) != 0
    }

    pub fn note_on_stack(&self) {
        self.was_on_stack.store(true, Relaxed);
    }
}

impl Installed {
    pub fn new() -> std::io::Result<Installed> {
        let space = Space::new()?;
        let bytes: Vec<u8> = (0..Helper::COUNT).flat_map(stubs::trampoline).collect();
        let trampolines = space.place(bytes.len(), |_| bytes).ok_or(std::io::ErrorKind::OutOfMemory)?.start;
        Ok(Installed { space, trampolines, registry: Mutex::default() })
    }

    /// Makes the code its method's, in place of any earlier code. Fails if an assumption no longer holds, or the space
    /// is full. The caller is inside the VM, and holds every class that the code knows.
    pub fn install(&self, task: Task, compiled: Compiled) -> Option<Range<usize>> {
        let Compiled { assembled, invalid, not_overridden, foreign, .. } = compiled;
        let mut registry = self.registry.lock();
        // A frame of a replaced method may still get an entry into its loop.
        let sources = assembled.metadata.scopes.iter().skip(task.loop_entry.is_some().into());
        // SAFETY: the caller holds these methods.
        let sources = sources.map(|scope| unsafe { Method::at(scope.method) });
        if not_overridden.iter().any(|method| method.is_overridden.load(SeqCst))
            || sources.clone().any(|method| method.current() != method)
        {
            return None;
        }
        sources.for_each(crate::class::swap::note_unwatched);
        let (mut bytes, calls) = (assembled.bytes, assembled.calls);
        let memory = self.space.place(bytes.len(), |start| {
            for (offset, helper) in calls {
                let target = self.trampolines + helper as usize * stubs::TRAMPOLINE_BYTES;
                let distance = target.wrapping_sub(start + offset as usize + 4) as u32;
                bytes[offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
            }
            bytes
        })?;
        let (Task { method, loop_entry, .. }, entry) = (task, memory.start);
        let (deoptimizations, was_on_stack) = Default::default();
        let (metadata, compilation) = (assembled.metadata, COMPILATIONS.load(Relaxed));
        let code = Box::new(Code {
            method,
            loop_entry,
            metadata,
            memory: memory.clone(),
            invalid,
            compilation,
            deoptimizations,
            was_on_stack,
        });
        self.space.set_owner(memory.clone(), &raw const *code);
        method.class.storage.code_bytes.fetch_add(memory.len(), Relaxed);
        let not_overridden: Vec<u32> = not_overridden.iter().map(|method| method.address()).collect();
        not_overridden.iter().for_each(|&method| registry.dependents.entry(method).or_default().push(entry));
        registry.entries.insert(entry, Entry { code, not_overridden, foreign, reserved: vec![] });
        let earlier = match loop_entry {
            Some(bci) => method.history().loop_entries.lock().insert(bci, entry),
            None => Some(method.entry.swap(entry, Release)).filter(|&earlier| earlier != interpreter_entry()),
        };
        registry.withdrawn.extend(earlier);
        Some(memory)
    }

    pub fn withdraw(&self, code: &Code) {
        self.registry.lock().withdraw(code.entry());
    }
}

impl Registry {
    fn withdraw(&mut self, entry: usize) {
        let Code { method, loop_entry, .. } = *self.entries[&entry].code;
        let mut loop_entries = method.history().loop_entries.lock();
        let was_current = match loop_entry {
            Some(bci) => loop_entries.get(&bci) == Some(&entry) && loop_entries.remove(&bci).is_some(),
            None => method.entry.compare_exchange(entry, interpreter_entry(), SeqCst, SeqCst).is_ok(),
        };
        if was_current {
            self.withdrawn.push(entry);
        }
    }

    fn invalidate(&mut self, entry: usize) {
        self.entries[&entry].code.invalid.store(1, SeqCst);
        self.withdraw(entry);
    }

    /// The code must be on no stack, and its method must not have been dropped yet.
    fn free(&mut self, entry: usize) {
        let Some(Entry { code, not_overridden, .. }) = self.entries.remove(&entry) else { return };
        for method in not_overridden {
            let dependents = self.dependents.entry(method).or_default();
            dependents.retain(|&dependent| dependent != entry);
            if dependents.is_empty() {
                self.dependents.remove(&method);
            }
        }
        code.method.class.storage.code_bytes.fetch_sub(code.memory.len(), Relaxed);
        code.method.spare_invalidation_flag(code.invalid);
        installed().space.set_owner(code.memory.clone(), std::ptr::null());
        // A perf map can give an address only one name.
        if !vm().config.perf_map {
            // SAFETY: by the above, and nothing leads to it any more.
            unsafe { installed().space.release(code.memory.clone()) };
        }
    }
}

/// Called when a class that overrides `method` is being linked, and so has no instances yet.
pub(crate) fn method_overridden(method: &Method) {
    method.is_overridden.store(true, SeqCst);
    if let Some(mut registry) = INSTALLED.get().map(|installed| installed.registry.lock()) {
        for entry in registry.dependents.remove(&method.address()).unwrap_or_default() {
            registry.invalidate(entry);
        }
    }
}

/// Called in a pause with the addresses of methods that are about to get new bodies.
pub(crate) fn methods_replaced(methods: &FxHashSet<u32>) {
    let Some(mut registry) = INSTALLED.get().map(|installed| installed.registry.lock()) else { return };
    let is_outdated = |entry: &&Entry| entry.code.metadata.scopes.iter().any(|scope| methods.contains(&scope.method));
    let outdated: Vec<usize> = registry.entries.values().filter(is_outdated).map(|entry| entry.code.entry()).collect();
    outdated.into_iter().for_each(|entry| registry.invalidate(entry));
}

/// Called in a pause with classes that are about to be freed; their storages say that they are dead.
pub(crate) fn classes_died() {
    super::queue::forget_dead();
    let Some(mut registry) = INSTALLED.get().map(|installed| installed.registry.lock()) else { return };
    let is_dead = |class: &&Class| class.storage.is_dead();
    let (mut dead, mut bereaved) = (vec![], vec![]);
    for (&address, entry) in &mut registry.entries {
        if is_dead(&entry.code.method.class) {
            dead.push(address);
        } else if entry.foreign.extract_if(.., |class| class.storage.is_dead()).count() > 0 {
            // Replacing this code says nothing against the method, however often apps come and go.
            entry.code.method.history().compilations.store(0, Relaxed);
            entry.code.method.history().next_version.store(0, Relaxed);
            bereaved.push(address);
        }
    }
    dead.into_iter().for_each(|entry| registry.free(entry));
    bereaved.iter().for_each(|&entry| registry.invalidate(entry));
    let Registry { withdrawn, entries, .. } = &mut *registry;
    withdrawn.retain(|entry| entries.contains_key(entry));
    bereaved.retain(|entry| entries[entry].code.was_on_stack.load(Relaxed));
    registry.bereaved = bereaved;
}

/// Takes the arenas of those classes, to drop once no code on a stack compares against their addresses.
pub(crate) fn release_arenas(arenas: Vec<Arena>) {
    let Some(mut registry) = INSTALLED.get().map(|installed| installed.registry.lock()) else { return };
    let arenas = Arc::new(arenas);
    for address in std::mem::take(&mut registry.bereaved) {
        registry.entries.entry(address).and_modify(|entry| entry.reserved.push(arenas.clone()));
    }
    if Arc::strong_count(&arenas) > 1 {
        arenas.iter().for_each(Arena::discard);
    }
}

/// Called at the end of each pause: frees the withdrawn code that the collection did not find on a stack.
pub(crate) fn collected() {
    let Some(mut registry) = INSTALLED.get().map(|installed| installed.registry.lock()) else { return };
    for entry in std::mem::take(&mut registry.withdrawn) {
        if registry.entries[&entry].code.was_on_stack.swap(false, Relaxed) {
            registry.withdrawn.push(entry);
        } else {
            registry.free(entry);
        }
    }
}
