//! A trace that frees nothing. It visits the live objects, and tells how much of them each group of arenas holds.
//!
//! A group owns its anchored objects, the instances of its shapes, and its listed roots. Marking starts from the
//! shared roots and stops at all that a group owns; what it finds is shared. Each group is then charged for what only
//! it leads to. An object that only several groups lead to is charged to one of them.

use rustc_hash::FxHashMap;

use crate::arena::{ArenaId, Arenas};
use crate::bitmap::Bitmap;
use crate::heap::Roots;
use crate::layout::Ref;
use crate::memory::load;
use crate::shape::{Object, Referent};

/// What belongs to one app.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub arenas: Vec<ArenaId>,
    /// Objects of shared classes that are the group's all the same: its loaders, its threads, what their stacks hold.
    pub roots: Vec<Ref>,
}

/// Which objects count as live.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Not those that only soft, weak or phantom references lead to.
    Strong,
    Any,
}

/// The live bytes of each group. `visit` sees each live object that is not anchored, with the index of its group.
///
/// # Safety
/// The world is stopped, the heap is intact, and all roots are valid references.
pub(crate) unsafe fn measure(
    groups: &[Group],
    reach: Reach,
    arenas: &Arenas,
    bitmap: &mut Bitmap,
    roots: &mut dyn Roots,
    visit: &mut dyn FnMut(Ref, Option<usize>),
) -> Vec<u64> {
    let mut census = Census {
        reach,
        arenas,
        bitmap,
        visit,
        arena_owners: vec![SHARED; arenas.id_count()],
        root_owners: FxHashMap::default(),
        reached_arenas: vec![false; arenas.id_count()],
        work: vec![Vec::new(); groups.len() + 1],
    };
    for (group, owner) in groups.iter().zip(SHARED + 1..) {
        group.arenas.iter().for_each(|id| census.arena_owners[id.index()] = owner);
        census.root_owners.extend(group.roots.iter().map(|&root| (root, owner)));
    }
    let mut bytes = vec![0; groups.len() + 1];
    // SAFETY: the caller's promise.
    unsafe {
        arenas.permanent().for_each(|id| census.reach_arena(id, SHARED));
        roots.strong(&mut |root| census.reach(*root, SHARED));
        bytes[SHARED] += census.drain(SHARED);
        for (group, owner) in groups.iter().zip(SHARED + 1..) {
            group.arenas.iter().for_each(|&id| census.reach_arena(id, owner));
            group.roots.iter().for_each(|&root| census.reach(root, owner));
        }
        while let Some(owner) = census.work.iter().position(|work| !work.is_empty()) {
            bytes[owner] += census.drain(owner);
        }
    }
    bitmap.reset();
    bytes.split_off(SHARED + 1)
}

/// The owner of what is no group's. The groups are numbered after it.
const SHARED: usize = 0;

struct Census<'a> {
    reach: Reach,
    arenas: &'a Arenas<'a>,
    bitmap: &'a mut Bitmap,
    visit: &'a mut dyn FnMut(Ref, Option<usize>),
    arena_owners: Vec<usize>,
    root_owners: FxHashMap<Ref, usize>,
    reached_arenas: Vec<bool>,
    /// For each owner, what is charged to it and not yet scanned.
    work: Vec<Vec<Work>>,
}

#[derive(Clone, Copy)]
enum Work {
    Object(Ref),
    Arena(ArenaId),
}

impl Census<'_> {
    unsafe fn reach(&mut self, object: Ref, finder: usize) {
        if object.is_null() {
            return;
        }
        if object.is_anchored() {
            self.reach_arena(self.arenas.space.owner(object.address()), finder);
        } else if self.bitmap.mark(object.address()) {
            // SAFETY: callers pass references from roots and live objects.
            let arena = self.arenas.space.owner(unsafe { Object::at(object.address()) }.shape_address());
            let owner = self.root_owners.get(&object).copied().unwrap_or_else(|| self.owner_of(arena, finder));
            (self.visit)(object, owner.checked_sub(SHARED + 1));
            self.work[owner].push(Work::Object(object));
            self.reach_arena(arena, owner);
        }
    }

    fn reach_arena(&mut self, id: ArenaId, finder: usize) {
        if !std::mem::replace(&mut self.reached_arenas[id.index()], true) {
            let owner = self.owner_of(id, finder);
            self.work[owner].push(Work::Arena(id));
        }
    }

    fn owner_of(&self, id: ArenaId, finder: usize) -> usize {
        Some(self.arena_owners[id.index()]).filter(|&owner| owner != SHARED).unwrap_or(finder)
    }

    unsafe fn drain(&mut self, owner: usize) -> u64 {
        let mut bytes = 0;
        while let Some(work) = self.work[owner].pop() {
            // SAFETY: the work lists hold only live objects and arenas.
            unsafe {
                match work {
                    Work::Arena(id) => self.arenas.slots_of(id, |slot| self.reach(load(slot), owner)),
                    Work::Object(reference) => {
                        let object = Object::at(reference.address());
                        bytes += object.bytes() as u64;
                        object.strong_slots(|slot| self.reach(load(slot), owner));
                        let is_followed =
                            |referent: &Referent| self.reach == Reach::Any || referent.is_strong(i64::MAX);
                        if let Some(referent) = object.referent().filter(is_followed) {
                            self.reach(load(referent.slot), owner);
                        }
                    }
                }
            }
        }
        bytes
    }
}
