//! A small stand-in for the runtime: classes, roots, and field access with the barrier.

use std::ptr;

use parking_lot::{Mutex, MutexGuard};
use serval_heap::*;

pub const KB: usize = 1 << 10;
pub const MB: usize = 1 << 20;

/// Every test object has a number at `ID`. Nodes and reference objects have strong fields at `LEFT` and `RIGHT`.
pub const ID: usize = 12;
pub const LEFT: usize = 16;
pub const RIGHT: usize = 20;
pub const NODE_BYTES: usize = 24;
pub const TIMESTAMP: usize = 24;
pub const REFERENT: usize = 32;
pub const NEXT: usize = 36;
pub const SOFT: Strength = Strength::Soft { timestamp_offset: TIMESTAMP as u32 };
pub const FINAL: Strength = Strength::Final { next_offset: NEXT as u32 };

pub struct World {
    pub roots: RootLists,
    pub tlab: Tlab,
    pub clock: i64,
    pub node: Class,
    pub bytes: Class,
    pub array: Class,
    pub boot: Arena,
    pub heap: Heap,
    /// There is one heap in a process, so tests take turns.
    _turn: MutexGuard<'static, ()>,
}

#[derive(Default)]
pub struct RootLists {
    pub strong: Vec<Ref>,
    pub weak: Vec<Ref>,
}

impl Roots for RootLists {
    fn strong(&mut self, visit: &mut dyn FnMut(&mut Ref)) {
        self.strong.iter_mut().for_each(visit);
    }

    fn weak(&mut self, _minor: bool, visit: &mut dyn FnMut(&mut Ref)) {
        self.weak.iter_mut().for_each(visit);
    }
}

/// The address of a shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Class(pub usize);

impl Class {
    pub fn new(arena: &Arena, shape: Shape) -> Class {
        let address = arena.allocate(std::mem::size_of::<Shape>(), align_of::<Shape>()).unwrap();
        // SAFETY: the memory is new, and of the shape's size and alignment.
        unsafe { ptr::write(address as *mut Shape, shape) };
        Class(address)
    }

    pub fn node(arena: &Arena) -> Class {
        Class::new(arena, Shape::instance(NODE_BYTES as u32, &[LEFT as u32, RIGHT as u32]))
    }

    pub fn reference(arena: &Arena, strength: Strength) -> Class {
        Class::new(arena, Shape::reference(40, &[LEFT as u32, RIGHT as u32, NEXT as u32], REFERENT as u32, strength))
    }

    pub fn shape(&self) -> &Shape {
        // SAFETY: tests use a class only while its arena exists.
        unsafe { &*(self.0 as *const Shape) }
    }
}

impl World {
    pub fn new(max_bytes: usize) -> World {
        World::with(Config { max_bytes, ..Config::default() })
    }

    pub fn with(config: Config) -> World {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock();
        let heap = Heap::new(config).unwrap();
        let boot = heap.new_arena(true);
        World {
            roots: RootLists::default(),
            tlab: Tlab::default(),
            clock: 0,
            node: Class::node(&boot),
            bytes: Class::new(&boot, Shape::primitive_array(1)),
            array: Class::new(&boot, Shape::reference_array()),
            boot,
            heap,
            _turn: turn,
        }
    }

    /// An instance, or an array if it has a length; else the size that did not fit.
    pub fn allocate_once(&mut self, class: Class, length: Option<usize>) -> Result<Ref, usize> {
        let shape = class.shape();
        let bytes = length.map_or(shape.instance_bytes(), |length| shape.array_bytes(length));
        let address = self.heap.allocate(&mut self.tlab, bytes, shape.may_hold_references()).ok_or(bytes)?;
        let object = Ref::from_address(address);
        write(object, SHAPE_OFFSET, class.0 as u32);
        if let Some(length) = length {
            write(object, LENGTH_OFFSET, length as u32);
        }
        Ok(object)
    }

    /// Collects as needed. `None` is out of memory.
    pub fn allocate(&mut self, class: Class, length: Option<usize>) -> Option<Ref> {
        for clear_soft in [false, true] {
            match self.allocate_once(class, length) {
                Ok(object) => return Some(object),
                Err(pending_bytes) => self.collect(Request { clear_soft, pending_bytes, ..Request::default() }),
            };
        }
        self.allocate_once(class, length).ok()
    }

    pub fn object(&mut self, class: Class, id: u32) -> Ref {
        let object = self.allocate(class, None).unwrap();
        write(object, ID, id);
        object
    }

    /// Adds a strong root, and returns its index.
    pub fn root(&mut self, object: Ref) -> usize {
        self.roots.strong.push(object);
        self.roots.strong.len() - 1
    }

    /// Puts a new node before the list at a root, unless memory has run out.
    pub fn prepend(&mut self, root: usize, id: u32) -> Option<()> {
        let node = self.allocate(self.node, None)?;
        write(node, ID, id);
        write(node, LEFT, std::mem::replace(&mut self.roots.strong[root], node));
        Some(())
    }

    pub fn collect(&mut self, request: Request) -> Collected {
        self.heap.retire(&mut self.tlab);
        // SAFETY: there is one thread, and tests keep what they use in the roots.
        unsafe { self.heap.collect(Request { soft_clock: self.clock, ..request }, &mut self.roots) }
    }

    pub fn run(&mut self, kind: CollectionKind) -> Collected {
        self.collect(Request { kind, ..Request::default() })
    }

    pub fn minor(&mut self) -> Collected {
        self.run(CollectionKind::Minor)
    }

    pub fn full(&mut self) -> Collected {
        self.run(CollectionKind::Full)
    }
}

/// An anchored object with a declared slot at `LEFT`.
pub fn anchor(arena: &Arena, class: Class) -> Ref {
    let object = Ref::from_address(arena.allocate(NODE_BYTES, OBJECT_ALIGNMENT).unwrap());
    write(object, SHAPE_OFFSET, class.0 as u32);
    arena.declare_reference(object.address() + LEFT);
    object
}

/// The ids along a list.
pub fn list(head: Ref) -> impl Iterator<Item = u32> {
    let present = |node: Ref| (!node.is_null()).then_some(node);
    std::iter::successors(present(head), move |&node| present(read(node, LEFT))).map(|node| read(node, ID))
}

pub fn element(index: usize) -> usize {
    ARRAY_BASE + 4 * index
}

pub fn read<T: Copy>(object: Ref, offset: usize) -> T {
    // SAFETY: tests read fields of live objects.
    unsafe { ptr::read((object.address() + offset) as *const T) }
}

/// A store without the barrier.
pub fn write<T: Copy>(object: Ref, offset: usize, value: T) {
    // SAFETY: tests write fields of live objects.
    unsafe { ptr::write((object.address() + offset) as *mut T, value) }
}

pub fn link(object: Ref, offset: usize, target: Ref) {
    write(object, offset, target);
    mark_card(object.address() + offset);
}

/// The process's resident bytes.
pub fn resident() -> usize {
    let figures = std::fs::read_to_string("/proc/self/statm").unwrap();
    figures.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4 * KB
}
