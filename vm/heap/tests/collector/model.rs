//! Random programs run on the heap and on a plain model of it, which must agree after every collection.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serval_heap::*;

use crate::world::*;

#[test]
fn random_programs_match_the_model() {
    for seed in 0..8 {
        let young_bytes = [None, Some(96 * KB)][seed as usize % 2];
        let config =
            Config { max_bytes: 256 * MB, young_bytes, tenuring_threshold: seed as u8 / 2, ..Config::default() };
        Program::new(config, seed).run(12_000);
    }
}

#[test]
fn random_programs_match_the_model_under_stress() {
    for seed in 100..103 {
        Program::new(Config { max_bytes: 256 * MB, stress: true, ..Config::default() }, seed).run(3_000);
    }
}

/// An object's number, kept in the hash bits of its mark. Zero is null.
type Id = u32;

struct Modelled {
    class: Class,
    /// The anchored object of the class's arena, if that can die.
    mirror: Id,
    bytes: usize,
    /// Where references may be stored, and what they hold.
    fields: BTreeMap<usize, Id>,
    referent: Option<(Strength, Id)>,
}

struct Loader {
    arena: Arena,
    mirror: Id,
    node: Class,
}

struct Program {
    random: Rng,
    objects: BTreeMap<Id, Modelled>,
    /// The places of the objects that the program may use.
    places: BTreeMap<Id, Ref>,
    usable: Vec<Id>,
    strong: Vec<Id>,
    weak: Vec<Id>,
    next_id: Id,
    loaders: Vec<Loader>,
    wide: Class,
    references: [(Strength, Class); 4],
    world: World,
}

const ROOTS: usize = 64;
const WIDE_FIELDS: [usize; 4] = [8, 252, 256, 1500];

impl Program {
    fn new(config: Config, seed: u64) -> Program {
        let mut world = World::with(config);
        world.roots = RootLists { strong: vec![Ref::NULL; ROOTS], weak: vec![Ref::NULL; ROOTS] };
        let strengths = [SOFT, Strength::Weak, FINAL, Strength::Phantom];
        Program {
            random: Rng::with_seed(seed),
            objects: BTreeMap::new(),
            places: BTreeMap::from([(0, Ref::NULL)]),
            usable: vec![0],
            strong: vec![0; ROOTS],
            weak: vec![0; ROOTS],
            next_id: 1,
            loaders: Vec::new(),
            wide: Class::new(&world.boot, Shape::instance(1504, &WIDE_FIELDS.map(|offset| offset as u32))),
            references: strengths.map(|strength| (strength, Class::reference(&world.boot, strength))),
            world,
        }
    }

    fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            let (index, target) = (self.random.usize(..ROOTS), self.pick());
            match self.random.u32(..1000) {
                0..400 => self.allocate(),
                400..940 => self.store(target),
                940..960 => (self.strong[index], self.world.roots.strong[index]) = (target, self.places[&target]),
                960..985 => (self.weak[index], self.world.roots.weak[index]) = (target, self.places[&target]),
                985..993 => self.add_loader(),
                993..998 => self.collect(Request::default()),
                last => {
                    self.collect(Request { kind: CollectionKind::Full, clear_soft: last == 999, ..Request::default() })
                }
            }
        }
    }

    /// Recent objects are picked more often, as in real programs.
    fn pick(&mut self) -> Id {
        let span = if self.random.bool() { self.usable.len().min(16) } else { self.usable.len() };
        self.usable[self.usable.len() - 1 - self.random.usize(..span)]
    }

    fn store(&mut self, target: Id) {
        let holder = self.pick();
        if let Some(object) = self.objects.get_mut(&holder)
            && let Some((&offset, field)) = self.random.choice(object.fields.iter_mut())
        {
            *field = target;
            link(self.places[&holder], offset, self.places[&target]);
        }
    }

    fn add(&mut self, place: Ref, object: Modelled) -> Id {
        let id = self.next_id;
        self.next_id += 1;
        write(place, MARK_OFFSET, mark_of(id));
        self.objects.insert(id, object);
        self.places.insert(id, place);
        self.usable.push(id);
        id
    }

    fn add_loader(&mut self) {
        let arena = self.world.heap.new_arena(false);
        let (node, class) = (Class::node(&arena), self.world.node);
        let object = Modelled { class, mirror: 0, bytes: NODE_BYTES, fields: [(LEFT, 0)].into(), referent: None };
        let mirror = self.add(anchor(&arena, class), object);
        self.loaders.push(Loader { arena, mirror, node });
    }

    fn allocate(&mut self) {
        let (mut class, mut mirror, mut length, mut strength) = (self.world.node, 0, None, None);
        let mut offsets = vec![LEFT, RIGHT];
        let size = match self.random.u32(..100) {
            0 => self.random.usize(..2 * LARGE_OBJECT_BYTES),
            1..30 => self.random.usize(..8 * KB),
            _ => self.random.usize(..100),
        };
        match self.random.u32(..10) {
            0 => (class, length, offsets) = (self.world.bytes, Some(size), Vec::new()),
            1..4 => {
                (class, length) = (self.world.array, Some(size / 4));
                let last = (size / 4).checked_sub(1);
                offsets = last.map_or(Vec::new(), |last| [0, self.random.usize(..=last), last].map(element).into());
            }
            4 => (class, offsets) = (self.wide, WIDE_FIELDS.into()),
            5 | 6 => {
                let chosen = self.references[self.random.usize(..4)];
                (strength, class) = (Some(chosen.0), chosen.1);
            }
            7 => {
                if let Some(loader) = self.loaders.last().filter(|loader| self.places.contains_key(&loader.mirror)) {
                    (class, mirror) = (loader.node, loader.mirror);
                }
            }
            _ => {}
        }
        let place = match self.world.allocate_once(class, length) {
            Ok(place) => place,
            Err(pending_bytes) => return self.collect(Request { pending_bytes, ..Request::default() }),
        };
        // SAFETY: the object has its header.
        let bytes = unsafe { size_of(place) };
        let body = if length.is_some() { ARRAY_BASE } else { HEADER_BYTES };
        assert!((body..bytes).step_by(4).all(|offset| read::<u32>(place, offset) == 0), "new memory is zero");
        if class == self.world.bytes && size > 0 {
            write(place, bytes - 1, self.next_id as u8);
        }
        // As in compiled code, a new object's first stores have no barrier.
        let mut initialize = |offset| {
            let target = self.pick();
            write(place, offset, self.places[&target]);
            target
        };
        let fields = offsets.into_iter().map(|offset| (offset, initialize(offset))).collect();
        let referent = strength.map(|strength| (strength, initialize(REFERENT)));
        self.add(place, Modelled { class, mirror, bytes, fields, referent });
    }

    /// Adds to `reached` what `from` leads to, and returns the reference objects whose referents it did not follow.
    fn trace(&self, reached: &mut BTreeSet<Id>, mut from: Vec<Id>, follows: impl Fn(Strength) -> bool) -> Vec<Id> {
        let mut deferred = Vec::new();
        while let Some(id) = from.pop() {
            if reached.insert(id) {
                let object = &self.objects[&id];
                from.extend(object.fields.values().chain([&object.mirror]));
                match object.referent {
                    Some((strength, target)) if follows(strength) => from.push(target),
                    Some(_) => deferred.push(id),
                    None => {}
                }
            }
        }
        deferred
    }

    /// What a full collection keeps, and the reference objects that it enqueues.
    fn expect(&self, clear_soft: bool) -> (BTreeSet<Id>, BTreeSet<Id>) {
        let referent = |id: &Id| self.objects[id].referent.unwrap();
        let mut live = BTreeSet::from([0]);
        let deferred = self.trace(&mut live, self.strong.clone(), |strength| strength == SOFT && !clear_soft);
        let (phantoms, others): (Vec<Id>, _) = deferred.iter().partition(|id| referent(id).0 == Strength::Phantom);
        let mut pending: BTreeSet<Id> = others.into_iter().filter(|id| !live.contains(&referent(id).1)).collect();
        let finalizable = pending.iter().map(referent).filter(|(strength, _)| *strength == FINAL);
        self.trace(&mut live, finalizable.map(|(_, target)| target).collect(), |_| true);
        pending.extend(phantoms.into_iter().filter(|id| !live.contains(&referent(id).1)));
        (live, pending)
    }

    fn collect(&mut self, request: Request) {
        let (live, expected_pending) = self.expect(request.clear_soft);
        let mut strongly_reached = BTreeSet::from([0]);
        self.trace(&mut strongly_reached, self.strong.clone(), |strength| strength == SOFT && !request.clear_soft);
        let collected = self.world.collect(request);
        let full = collected.kind == CollectionKind::Full;

        let pending: BTreeSet<Id> = collected.pending.iter().map(|&place| id_at(place)).collect();
        assert_eq!(pending.len(), collected.pending.len(), "no reference is enqueued twice");
        for &place in &collected.pending {
            let object = self.objects.get_mut(&id_at(place)).unwrap();
            let (strength, target) = object.referent.unwrap();
            assert!(!strongly_reached.contains(&target), "{target} is strongly reachable");
            if strength == FINAL {
                assert_eq!(read::<Ref>(place, NEXT), place);
                object.referent = None;
                object.fields.insert(REFERENT, target);
            } else {
                object.referent = Some((strength, 0));
            }
        }
        for (id, place) in self.weak.iter_mut().zip(&self.world.roots.weak) {
            if place.is_null() {
                let kept = if full { &live } else { &strongly_reached };
                assert!(*id == 0 || !kept.contains(id), "the weak root to {id} was cleared early");
                *id = 0;
            }
            assert!(!full || live.contains(id));
        }
        self.compare(&collected.pending);
        if full {
            assert_eq!(pending, expected_pending);
            assert!(self.places.keys().eq(&live));
            let dead = self.loaders.extract_if(.., |loader| !live.contains(&loader.mirror));
            let dead: BTreeSet<ArenaId> = dead.map(|loader| loader.arena.id()).collect();
            assert!(dead.iter().eq(&collected.dead_arenas));
            self.objects.retain(|id, _| live.contains(id));
            let footprint =
                |bytes: usize| if bytes < LARGE_OBJECT_BYTES { bytes } else { (bytes + 16).next_multiple_of(4 * KB) };
            let live_bytes: usize = self.objects.values().map(|object| footprint(object.bytes)).sum();
            assert_eq!(collected.after_bytes, live_bytes - self.loaders.len() * NODE_BYTES);
        }
    }

    /// Walks heap and model together from the roots, and notes where each object now is.
    fn compare(&mut self, pending: &[Ref]) {
        let RootLists { strong, weak } = &self.world.roots;
        let roots = self.strong.iter().zip(strong).chain(self.weak.iter().zip(weak));
        let mut work: Vec<(Id, Ref)> = roots.map(|(&id, &place)| (id, place)).collect();
        work.extend(pending.iter().map(|&place| (id_at(place), place)));
        let former = std::mem::replace(&mut self.places, BTreeMap::from([(0, Ref::NULL)]));
        while let Some((id, place)) = work.pop() {
            if let Some(known) = self.places.insert(id, place) {
                assert_eq!(known, place, "{id} has one place");
                continue;
            }
            let object = &self.objects[&id];
            assert_eq!(read::<u32>(place, SHAPE_OFFSET) as usize, object.class.0);
            assert_eq!(read::<u32>(place, MARK_OFFSET) & (LOCKED | PARKED | u32::MAX << HASH_SHIFT), mark_of(id));
            if object.class == self.world.bytes && read::<u32>(place, LENGTH_OFFSET) > 0 {
                assert_eq!(read::<u8>(place, object.bytes - 1), id as u8);
            }
            if object.bytes >= LARGE_OBJECT_BYTES {
                assert!(former.get(&id).is_none_or(|&before| before == place), "large objects stay in place");
            }
            work.extend(object.fields.iter().map(|(&offset, &target)| (target, read(place, offset))));
            work.extend(object.referent.map(|(_, target)| (target, read(place, REFERENT))));
            if let Some(loader) = self.loaders.iter().find(|loader| loader.mirror == object.mirror) {
                work.push((loader.mirror, Ref::from_address(loader.node.0 + std::mem::size_of::<Shape>())));
            }
        }
        self.usable = self.places.keys().copied().collect();
    }
}

fn mark_of(id: Id) -> u32 {
    id << HASH_SHIFT | id & (LOCKED | PARKED)
}

fn id_at(place: Ref) -> Id {
    read::<u32>(place, MARK_OFFSET) >> HASH_SHIFT
}
