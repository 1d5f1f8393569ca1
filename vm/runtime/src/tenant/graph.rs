//! A breadth-first search of the heap that remembers how it reached each object, and stops where a tenant begins.
//!
//! It follows strong and soft references. The world must be stopped for as long as a search exists.

use rustc_hash::FxHashSet;
use serval_heap::{ArenaId, visit_slots};

use super::Tenant;
use crate::memory::references::DISCOVERED;
use crate::object::raw;
use crate::{Class, KnownClass, KnownField, Loader, Obj, Ref, classes, fields, vm};

pub(super) static CLASS_LOADER: KnownClass = KnownClass::new("java/lang/ClassLoader");
static SOFT_REFERENCE: KnownClass = KnownClass::new("java/lang/ref/SoftReference");
static LOADER_ADDRESS: KnownField<i64> = KnownField::new("java/lang/ClassLoader", "vmLoader");

/// A reference that the search has come to.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    /// The node that holds it; [`ROOT`] if none does.
    pub from: u32,
    /// Where it is in that node; zero for the link from an object to its class. For a root, a number of the caller's.
    pub slot: usize,
    pub to: Ref,
}

pub(super) const ROOT: u32 = u32::MAX;

pub(super) struct Search<'a> {
    tenant: Option<&'a Tenant>,
    /// How each node was reached. A node is an object, or a whole arena, which any object in it stands for.
    pub nodes: Vec<Edge>,
    expanded: usize,
    seen: ObjectSet,
    seen_arenas: FxHashSet<ArenaId>,
    tenant_arenas: FxHashSet<ArenaId>,
    /// The references into the tenant.
    pub crossings: Vec<Edge>,
}

/// One bit for each place that an object can be at, in parts that are made when they are first needed.
struct ObjectSet(Vec<Vec<u64>>);

impl ObjectSet {
    const PART_BITS: usize = 1 << 18;

    fn new() -> Self {
        Self(vec![Vec::new(); (1 << u32::BITS) / Self::PART_BITS])
    }

    /// The part, the word in it, and the bit.
    fn place(object: Ref) -> (usize, usize, u64) {
        let index = object.0 as usize;
        (index / Self::PART_BITS, index % Self::PART_BITS / 64, 1 << (index % 64))
    }

    fn contains(&self, object: Ref) -> bool {
        let (part, word, bit) = Self::place(object);
        self.0[part].get(word).is_some_and(|word| word & bit != 0)
    }

    fn insert(&mut self, object: Ref) {
        let (part, word, bit) = Self::place(object);
        self.0[part].resize(Self::PART_BITS / 64, 0);
        self.0[part][word] |= bit;
    }
}

pub(super) fn is_anchored(object: Ref) -> bool {
    object.address() < 1 << 32
}

/// Loads what a search names, which must not happen while the world is stopped.
pub(crate) fn prepare() {
    let _ = (
        CLASS_LOADER.get(),
        SOFT_REFERENCE.get(),
        fields::REFERENT.field(),
        DISCOVERED.field(),
        LOADER_ADDRESS.field(),
        classes::THREAD.get(),
    );
}

impl<'a> Search<'a> {
    pub fn new(tenant: &'a Tenant) -> Self {
        let storages = vm().classes.storages().into_iter().filter(|(_, loader)| tenant.has_loader(loader));
        let tenant_arenas = storages.map(|(storage, _)| storage.arena.id()).collect();
        Self { tenant: Some(tenant), tenant_arenas, ..Self::unbounded() }
    }

    /// A search that stops nowhere.
    pub fn unbounded() -> Self {
        Self {
            tenant: None,
            nodes: Vec::new(),
            expanded: 0,
            seen: ObjectSet::new(),
            seen_arenas: FxHashSet::default(),
            tenant_arenas: FxHashSet::default(),
            crossings: Vec::new(),
        }
    }

    pub fn class_of(object: Ref) -> &'static Class {
        // SAFETY: the search comes only to live objects, in a stopped world.
        unsafe { raw::class_of(object) }
    }

    pub fn has_seen(&self, object: Ref) -> bool {
        self.seen.contains(object)
    }

    fn is_tenants(&self, object: Ref) -> bool {
        let Some(tenant) = self.tenant else { return false };
        if is_anchored(object) {
            return self.tenant_arenas.contains(&vm().heap.arena_of(object.address()));
        }
        let class = Self::class_of(object);
        let is_its_loader = || {
            // SAFETY: the field is zero, or the address of a loader that this object keeps alive.
            let loader = unsafe { (LOADER_ADDRESS.get(&Obj::root(object)) as *const Loader).as_ref() };
            loader.is_some_and(|loader| tenant.has_loader(loader))
        };
        tenant.has_class(class) || (class.is_subtype_of(CLASS_LOADER.get()) && is_its_loader())
    }

    pub fn follow(&mut self, edge: Edge) {
        if self.is_tenants(edge.to) {
            self.crossings.push(edge);
        } else if is_anchored(edge.to) {
            if self.seen_arenas.insert(vm().heap.arena_of(edge.to.address())) {
                self.nodes.push(edge);
            }
        } else if !self.has_seen(edge.to) {
            self.seen.insert(edge.to);
            self.nodes.push(edge);
        }
    }

    /// Searches on from all that has been reached. `allows` sees each holder and edge that stays outside the tenant.
    pub fn run(&mut self, mut allows: impl FnMut(Ref, Edge) -> bool) {
        let mut slots = Vec::new();
        while let Some(&Edge { to: holder, .. }) = self.nodes.get(self.expanded) {
            let from = self.expanded as u32;
            self.expanded += 1;
            let mut class_link = None;
            if is_anchored(holder) {
                vm().heap.visit_arena_slots(vm().heap.arena_of(holder.address()), |slot| slots.push(slot));
            } else {
                // SAFETY: it is live, and the world is stopped.
                unsafe { visit_slots(holder, |slot| slots.push(slot)) };
                let class = Self::class_of(holder);
                if class.is_reference_object() {
                    // It links unrelated references, for the moment between a collection and their enqueueing.
                    slots.retain(|slot| *slot != holder.address() + DISCOVERED.offset());
                }
                if class.is_subtype_of(SOFT_REFERENCE.get()) {
                    slots.push(holder.address() + fields::REFERENT.offset());
                }
                class_link = (!class.storage.is_permanent()).then_some((0, class.mirror));
            }
            // SAFETY: each is a reference slot.
            let held = slots.drain(..).map(|slot| (slot, unsafe { raw::load_reference(slot) }));
            for (slot, to) in held.chain(class_link).filter(|(_, to)| !to.is_null()) {
                let edge = Edge { from, slot, to };
                if self.is_tenants(to) || allows(holder, edge) {
                    self.follow(edge);
                }
            }
        }
    }
}
