//! The order and timing of reference processing, in both kinds of collection.

use serval_heap::*;

use crate::world::*;

const KINDS: [CollectionKind; 2] = [CollectionKind::Minor, CollectionKind::Full];

fn refer(world: &mut World, strength: Strength, id: u32, referent: Ref) -> usize {
    let reference = world.object(Class::reference(&world.boot, strength), id);
    link(reference, REFERENT, referent);
    world.root(reference)
}

fn referent(world: &World, root: usize) -> Ref {
    read(world.roots.strong[root], REFERENT)
}

fn pending_ids(collected: Collected) -> Vec<u32> {
    let mut ids: Vec<u32> = collected.pending.iter().map(|&reference| read(reference, ID)).collect();
    ids.sort();
    ids
}

#[test]
fn weak_goes_before_the_finalizer_and_phantom_after_it() {
    for kind in KINDS {
        let mut world = World::new(64 * MB);
        let object = world.object(world.node, 7);
        let weak = refer(&mut world, Strength::Weak, 1, object);
        let finalizer = refer(&mut world, FINAL, 2, object);
        let phantom = refer(&mut world, Strength::Phantom, 3, object);
        world.roots.weak.push(object);

        assert_eq!(pending_ids(world.run(kind)), [1, 2]);
        assert_eq!(referent(&world, weak), Ref::NULL);
        let object = referent(&world, finalizer);
        assert_eq!(read::<u32>(object, ID), 7);
        assert_eq!([referent(&world, phantom), world.roots.weak[0]], [object; 2]);
        assert_eq!(pending_ids(world.run(kind)), [], "a finalizer that has yet to run keeps its object");

        link(world.roots.strong[finalizer], REFERENT, Ref::NULL);
        assert_eq!(pending_ids(world.run(kind)), [3]);
        assert_eq!([referent(&world, phantom), world.roots.weak[0]], [Ref::NULL; 2]);
    }
}

#[test]
fn soft_references_last_a_second_for_each_free_megabyte() {
    for kind in KINDS {
        let mut world = World::new(64 * MB);
        let [stale, recent] = [1, 2].map(|id| {
            let object = world.object(world.node, 0);
            refer(&mut world, SOFT, id, object)
        });
        world.clock = 100_000;
        write(world.roots.strong[stale], TIMESTAMP, 30_000i64);
        write(world.roots.strong[recent], TIMESTAMP, 40_000i64);
        assert_eq!(pending_ids(world.run(kind)), [1]);
        assert_ne!(referent(&world, recent), Ref::NULL);
        assert_eq!(pending_ids(world.collect(Request { clear_soft: true, ..Request::default() })), [2]);
        assert_eq!(referent(&world, recent), Ref::NULL);
    }
}

#[test]
fn references_found_by_a_minor_collection_survive_the_full_one_that_follows() {
    let mut world = World::new(8 * MB);
    let garbage = world.allocate(world.bytes, Some(5 * MB)).unwrap();
    world.root(garbage);
    world.full();
    world.roots.strong.clear();
    let object = world.object(world.node, 0);
    let weak = refer(&mut world, Strength::Weak, 1, object);
    let collected = world.collect(Request { pending_bytes: 5 * MB, ..Request::default() });
    assert_eq!((collected.kind, world.heap.usage().minor.count), (CollectionKind::Full, 1));
    assert_eq!(collected.pending, [world.roots.strong[weak]]);
}
