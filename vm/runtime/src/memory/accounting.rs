//! How much of the heap belongs to each group of loaders.

use serval_heap::Group;

use super::{AllRoots, references};
use crate::{KnownField, Loader, Obj, Thread, vm};

static CONTEXT_LOADER: KnownField<Option<Obj>> = KnownField::new("java/lang/Thread", "contextClassLoader");

/// The live bytes that each group of loader ids alone holds: through its loaders, its classes and their instances, and
/// the threads that are of one of its classes or have one of its loaders as their context loader.
pub fn live_bytes(thread: &Thread, loaders: &[Vec<u64>]) -> Vec<u64> {
    references::prepare();
    let vm = vm();
    let owner = |thread: &Thread| {
        let object = thread.object()?;
        let ids = [object.class().loader.id, Loader::of(CONTEXT_LOADER.get(&object).as_ref()).id];
        ids.iter().find_map(|id| loaders.iter().position(|group| group.contains(id)))
    };
    let group = |ids: &Vec<u64>| Group {
        arenas: ids.iter().flat_map(|id| vm.classes.arenas_of(*id)).collect(),
        roots: ids.iter().filter_map(|id| Some(vm.classes.loader(*id)?.object()?.raw())).collect(),
    };
    thread.stop_world(|threads| {
        let mut groups: Vec<Group> = loaders.iter().map(group).collect();
        let mut shared = Vec::new();
        for thread in threads {
            match owner(thread) {
                // SAFETY: the world is stopped.
                Some(index) => unsafe { thread.visit_roots(&mut |root| groups[index].roots.push(*root)) },
                None => shared.push(*thread),
            }
        }
        // SAFETY: the world is stopped, and nothing has moved since the roots were read.
        unsafe { vm.heap.measure(&groups, &mut AllRoots(&shared)) }
    })
}
