//! Ageing, limits, compaction, resident memory and the stress mode's checks.

use serval_heap::*;

use crate::world::*;

#[test]
fn objects_are_promoted_at_the_tenuring_threshold() {
    for threshold in [0, 1, 3, 15] {
        let mut world = World::with(Config { tenuring_threshold: threshold, ..Config::default() });
        let root = world.root(Ref::NULL);
        world.prepend(root, 9);
        for _ in 0..=threshold {
            assert!(world.heap.is_young(world.roots.strong[root]));
            world.minor();
        }
        assert!(!world.heap.is_young(world.roots.strong[root]));
        assert!(list(world.roots.strong[root]).eq([9]));
    }
}

#[test]
fn many_threads_that_allocate_little_fit_in_a_small_eden() {
    let world = World::with(Config { young_bytes: Some(3 * MB), ..Config::default() });
    let mut buffers: Vec<Tlab> = (0..800).map(|_| Tlab::default()).collect();
    assert!(buffers.iter_mut().all(|buffer| world.heap.allocate(buffer, 500, false).is_some()));
}

#[test]
fn a_crowded_survivor_space_promotes_early() {
    let mut world = World::with(Config { young_bytes: Some(6 * MB), ..Config::default() });
    let root = world.root(Ref::NULL);
    (0..30_000).for_each(|id| world.prepend(root, id).unwrap());
    world.minor();
    assert_eq!(world.heap.usage().survivor.used, 30_000 * NODE_BYTES);
    world.minor();
    assert_eq!(world.heap.usage().old.used, 30_000 * NODE_BYTES);
}

#[test]
fn one_long_list_can_fill_the_heap_and_the_heap_recovers() {
    let mut world = World::new(16 * MB);
    let root = world.root(Ref::NULL);
    let count = (0..).find(|&id| world.prepend(root, id).is_none()).unwrap();
    assert_eq!(count as usize, 16 * MB / NODE_BYTES);
    assert!(world.heap.usage().full.count < 20);
    assert!(list(world.roots.strong[root]).eq((0..count).rev()));
    world.roots.strong.clear();
    assert!(world.allocate(world.bytes, Some(16 * MB - 4 * KB)).is_some());
    assert_eq!(world.allocate(world.bytes, Some(16 * MB)), None);
    assert_eq!(world.heap.allocate(&mut world.tlab, usize::MAX - 7, false), None);
}

#[test]
fn a_huge_array_keeps_its_elements() {
    let mut world = World::new(64 * MB);
    let array = world.allocate(world.array, Some(500_000)).unwrap();
    world.root(array);
    (0..500_000).for_each(|id| link(array, element(id as usize), world.object(world.node, id)));
    assert!(!world.heap.is_young(array));
    world.full();
    assert!((0..500_000).all(|id| read::<u32>(read(array, element(id as usize)), ID) == id));
}

#[test]
fn short_lived_large_objects_need_no_full_collection() {
    let mut world = World::new(64 * MB);
    for _ in 0..200 {
        let buffer = world.allocate(world.bytes, Some(MB)).unwrap();
        assert_eq!(read::<u8>(buffer, MB), 0);
        write(buffer, MB, 1u8);
        assert!(world.heap.is_young(buffer));
    }
    assert_eq!(world.heap.usage().full.count, 0);
}

#[test]
fn dense_regions_stay_in_place_and_are_still_updated() {
    const COUNT: usize = 100_000;
    let mut world = World::new(64 * MB);
    let doomed = world.heap.new_arena(false);
    let doomed_class = Class::new(&doomed, Shape::instance(8, &[]));
    for id in 0..COUNT {
        let object = match id % 200 {
            1 => world.allocate(doomed_class, None).unwrap(),
            _ => world.object(world.node, id as u32),
        };
        world.root(object);
    }
    world.full();
    let before = world.roots.strong.clone();
    (1..COUNT).step_by(100).for_each(|index| world.roots.strong[index] = Ref::NULL);
    let link_young = |world: &mut World| {
        for index in (2..COUNT).step_by(100) {
            let young = world.object(world.node, index as u32);
            link(world.roots.strong[index], LEFT, young);
        }
    };
    let is_intact = |world: &World| (2..COUNT).step_by(100).all(|id| list(world.roots.strong[id]).eq([id as u32; 2]));
    link_young(&mut world);
    assert_eq!(world.full().after_bytes, COUNT * NODE_BYTES);
    let unmoved = world.roots.strong.iter().zip(&before).filter(|(now, before)| now == before).count();
    assert!(unmoved > COUNT * 8 / 10, "{unmoved}");
    assert!(is_intact(&world));

    // Scanning cards now walks over the gaps, whose former shapes are gone.
    drop(doomed);
    link_young(&mut world);
    world.minor();
    assert!(is_intact(&world));
    world.collect(Request { clear_soft: true, ..Request::default() });
    assert!(is_intact(&world));
}

#[test]
fn a_slowly_changing_old_space_keeps_its_links() {
    const COUNT: usize = 1500;
    let mut random = fastrand::Rng::with_seed(1);
    let mut world = World::new(64 * MB);
    world.roots.strong = vec![Ref::NULL; COUNT];
    // Each array refers to its neighbour from its first and last elements, which may be in different regions.
    let ends = |array: Ref| [0, read::<u32>(array, LENGTH_OFFSET) as usize - 1].map(element);
    let mut replaced: Vec<usize> = (0..COUNT).collect();
    for _ in 0..60 {
        for &index in &replaced {
            let longest = if random.u8(..50) == 0 { 80_000 } else { 600 };
            world.roots.strong[index] = world.allocate(world.array, Some(random.usize(1..longest))).unwrap();
        }
        let arrays = &world.roots.strong;
        for index in replaced.iter().flat_map(|&index| [index, index ^ 1]) {
            ends(arrays[index]).into_iter().for_each(|end| link(arrays[index], end, arrays[index ^ 1]));
        }
        world.run(if random.bool() { CollectionKind::Full } else { CollectionKind::Minor });
        for (index, &array) in world.roots.strong.iter().enumerate() {
            assert_eq!(ends(array).map(|end| read::<Ref>(array, end)), [world.roots.strong[index ^ 1]; 2]);
        }
        replaced = (0..random.usize(..20)).map(|_| random.usize(..COUNT)).collect();
    }
}

#[test]
fn memory_is_resident_only_while_it_is_in_use() {
    let mut world = World::new(MAX_HEAP_BYTES);
    let idle = resident();
    let root = world.root(Ref::NULL);
    (0..2_000_000).for_each(|id| world.prepend(root, id).unwrap());
    assert!(resident() > idle + 32 * MB);
    world.roots.strong.clear();
    world.full();
    assert!(resident() < idle + 8 * MB, "{} MB more than at first", (resident() - idle) / MB);
}

#[test]
fn threads_get_memory_of_their_own() {
    let world = World::with(Config { young_bytes: Some(12 * MB), ..Config::default() });
    let heap = &world.heap;
    let allocate_all = |bytes: usize| {
        let mut tlab = Tlab::default();
        std::iter::from_fn(|| heap.allocate(&mut tlab, bytes, false))
            .map(|start| (start, start + bytes))
            .collect::<Vec<_>>()
    };
    let mut objects = std::thread::scope(|scope| {
        [64, 1000, 40_000, 300_000]
            .map(|bytes| scope.spawn(move || allocate_all(bytes)))
            .map(|thread| thread.join().unwrap())
            .concat()
    });
    objects.sort();
    assert!(objects.len() > 200 && objects.is_sorted_by(|left, right| left.1 <= right.0));
}

#[test]
fn impossible_heaps_are_refused() {
    let _first = World::new(MB);
    let refusal = |max_bytes| Heap::new(Config { max_bytes, ..Config::default() }).err().unwrap().to_string();
    assert!(refusal(MAX_HEAP_BYTES + 1).starts_with("the maximum heap size must be from 1 MB to 24576 MB"));
    assert!(refusal(MB).starts_with("cannot reserve"));
}

#[test]
#[should_panic(expected = "a barrier is missing")]
fn stress_finds_a_missing_barrier() {
    let mut world = World::with(Config { stress: true, ..Config::default() });
    let root = world.root(Ref::NULL);
    world.prepend(root, 0);
    world.full();
    let young = world.object(world.node, 1);
    write(world.roots.strong[root], LEFT, young);
    world.minor();
}

#[test]
#[should_panic(expected = "a collection missed this reference")]
fn stress_finds_a_missing_root() {
    let mut world = World::with(Config { stress: true, ..Config::default() });
    let stale = world.object(world.node, 0);
    world.minor();
    world.object(world.node, 1);
    assert_eq!(read::<u32>(stale, ID), 0xABAB_ABAB);
    world.root(stale);
    world.minor();
}
