//! Arenas: limits, unloading and per-app accounting.

use serval_heap::*;

use crate::world::*;

#[test]
fn an_instance_keeps_its_arena_and_the_statics_in_it() {
    let mut world = World::new(64 * MB);
    let arena = world.heap.new_arena(false);
    let mirror = anchor(&arena, world.node);
    link(mirror, LEFT, world.object(world.node, 5));
    let instance = world.object(Class::node(&arena), 6);
    world.root(instance);
    world.roots.weak.push(mirror);
    world.minor();
    assert_eq!(world.full().dead_arenas, []);
    assert_eq!(read::<u32>(read(mirror, LEFT), ID), 5);

    world.roots.strong.clear();
    let collected = world.full();
    assert_eq!((collected.dead_arenas, collected.after_bytes), (vec![arena.id()], 0));
    assert_eq!(world.roots.weak, [Ref::NULL]);
    assert_eq!(world.full().dead_arenas, [], "an arena is reported once");
}

#[test]
fn addresses_are_reused_after_a_drop_and_not_after_a_discard() {
    let world = World::new(64 * MB);
    let [first, second] = [false; 2].map(|permanent| world.heap.new_arena(permanent));
    let address = first.allocate(900 * KB, 4 * KB).unwrap();
    assert_eq!((address % (4 * KB), world.heap.arena_of(address)), (0, first.id()));
    write(Ref::from_address(address), 0, u64::MAX);
    assert_eq!(second.allocate(ARENA_END - address, 8), None);
    assert_eq!(second.allocate(usize::MAX, 8), None);

    let taken = world.heap.arena_bytes();
    first.discard();
    assert!(taken - world.heap.arena_bytes() >= 900 * KB);
    assert!(second.allocate(900 * KB, 4 * KB).unwrap() >= address + 900 * KB);
    drop((first, second));
    assert_eq!(world.heap.arena_of(address), ArenaId::NONE);
    let third = world.heap.new_arena(false);
    assert_eq!(third.allocate(900 * KB, 4 * KB), Some(address));
    assert_eq!(read::<u64>(Ref::from_address(address), 0), 0);
}

#[test]
fn growing_metadata_calls_for_a_full_collection() {
    let mut world = World::new(64 * MB);
    world.boot.allocate(20 * MB, 8).unwrap();
    let arenas: Vec<_> = (0..=8 * KB).map(|_| world.heap.new_arena(false)).collect();
    arenas[1..].iter().for_each(|arena| _ = arena.allocate(600, 8).unwrap());
    assert_eq!(world.minor().dead_arenas, [], "tiny arenas take a kilobyte each, and permanent ones do not count");
    arenas[0].allocate(600, 8).unwrap();
    assert_eq!(world.minor().dead_arenas.len(), arenas.len());
    world.minor();
    assert_eq!(world.heap.usage().full.count, 1);
}

#[test]
fn each_group_is_charged_for_what_it_alone_holds() {
    let mut world = World::new(64 * MB);
    let arenas = [false; 2].map(|permanent| world.heap.new_arena(permanent));
    let [shared, in_static, in_instance, in_loader, weakly_held] = [100, 200, 400, 800, 1600]
        .map(|bytes: usize| world.allocate(world.bytes, Some(2 * bytes - ARRAY_BASE)).unwrap());
    let instance = world.object(Class::node(&arenas[0]), 0);
    link(instance, LEFT, in_instance);
    link(instance, RIGHT, shared);
    let weak = world.object(Class::reference(&world.boot, Strength::Weak), 0);
    link(weak, REFERENT, weakly_held);
    link(weak, LEFT, in_static);
    link(anchor(&arenas[0], world.node), LEFT, weak);
    let loader = world.object(world.node, 0);
    link(loader, LEFT, in_loader);
    link(loader, RIGHT, instance);
    world.roots.strong = vec![loader, instance, shared];

    let groups = [
        Group { arenas: vec![arenas[0].id()], roots: vec![] },
        Group { arenas: vec![arenas[1].id()], roots: vec![loader] },
    ];
    for _ in 0..2 {
        // SAFETY: there is one thread, and nothing has moved.
        let sizes = unsafe { world.heap.measure(&groups, &mut world.roots, &mut |_, _| {}) };
        assert_eq!(sizes, [24 + 800 + 40 + 400, 24 + 1600]);
    }
}
