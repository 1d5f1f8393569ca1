//! Copying the classes and what they lead to out of the VM.

use rustc_hash::FxHashMap;
use serval_heap::{HASH_SHIFT, MARK_OFFSET, SHAPE_OFFSET};

use super::{Graph, Link, Origin, SavedClass, Slots, Target, word};
use crate::class::{member_target, mirror};
use crate::object::{intern, raw};
use crate::{Class, Field, Obj, Ref, classes, vm};

/// Fields that hold an address in this process. The VM sets each again when it first needs it.
const ADDRESSES: [(&str, &str); 5] = [
    ("java/lang/ClassLoader", "vmLoader"),
    ("java/lang/ClassLoader", "vmAnchor"),
    ("java/lang/Module", "vmModule"),
    ("java/lang/Thread", "eetop"),
    ("java/lang/invoke/MemberName", "vmTarget"),
];

impl Graph<'static> {
    /// Saves `root`, the classes that have state, and all that those lead to. A class that `starts_afresh` is saved as
    /// not initialized. A field that `is_dropped` is saved as zero.
    ///
    /// # Safety
    /// The calling thread is inside the VM, and no other is attached.
    pub unsafe fn capture(
        root: &Obj,
        starts_afresh: &dyn Fn(&Class) -> bool,
        is_dropped: &dyn Fn(&Field) -> bool,
    ) -> Result<Self, String> {
        let mut capture = Capture {
            graph: Graph::default(),
            is_dropped,
            classes: Vec::new(),
            slots: Slots { of_instances: Vec::new() },
            links: FxHashMap::default(),
            objects: Vec::new(),
            bytes: 0,
        };
        capture.graph.root = capture.link(root.raw())?;
        // Any other class is as good when it is loaded again, which many never are.
        for class in vm().classes.bootstrap.storage.classes() {
            let keeps_a_field = || class.fields().iter().any(|field| field.is_static() && !is_dropped(field));
            let is_kept = if starts_afresh(class) { keeps_a_field() } else { has_state(class) };
            if is_kept && class.is_initialized() && !class.is_hidden {
                capture.number(class)?;
            }
        }
        let (mut mirrors, mut objects) = (0, 0);
        loop {
            if let Some(&class) = capture.classes.get(mirrors) {
                capture.graph.classes[mirrors].is_initialized = class.is_initialized() && !starts_afresh(class);
                capture.graph.classes[mirrors].mirror = capture.copy_mirror(class)?.into();
                mirrors += 1;
            } else if let Some(&object) = capture.objects.get(objects) {
                capture.copy_object(object)?;
                objects += 1;
            } else {
                break;
            }
        }
        let Capture { mut graph, links, .. } = capture;
        intern::visit(false, &mut |string| graph.interned.extend(links.get(string)));
        graph.interned.sort_by_key(|link| link.0);
        graph.hash_numbers = crate::object::hash::numbers_taken();
        Ok(graph)
    }
}

fn has_state(class: &Class) -> bool {
    class.declared_method(b"<clinit>", b"()V").is_some()
        || class.fields().iter().any(|field| field.is_static() && !field.is_final())
}

struct Capture<'a> {
    graph: Graph<'static>,
    is_dropped: &'a dyn Fn(&Field) -> bool,
    /// By number.
    classes: Vec<&'static Class>,
    slots: Slots,
    links: FxHashMap<Ref, Link>,
    /// Those that have a link, in the order of their copies, and the size of them all.
    objects: Vec<Ref>,
    bytes: usize,
}

impl Capture<'_> {
    fn link(&mut self, object: Ref) -> Result<Link, String> {
        if let Some(link) = self.links.get(&object).copied().or(object.is_null().then(Link::default)) {
            return Ok(link);
        }
        // SAFETY: it was read from a live object, and nothing here reaches a safepoint.
        unsafe {
            if raw::class_of(object) == classes::CLASS.get() {
                return self.number(Class::from_raw_mirror(object)).map(Link::to_mirror);
            }
            let link = Link::to_object(self.bytes);
            self.bytes += serval_heap::size_of(object);
            self.links.insert(object, link);
            self.objects.push(object);
            Ok(link)
        }
    }

    fn number(&mut self, class: &'static Class) -> Result<u32, String> {
        if let Some(link) = self.links.get(&class.mirror) {
            return Ok(link.0 / 2);
        }
        if !class.loader.is_bootstrap() {
            return Err(format!("{class} is not of the bootstrap loader"));
        }
        for supertype in class.superclass.iter().chain(&class.interfaces) {
            self.number(supertype)?;
        }
        let origin = match class.component {
            Some(component) => Origin::ArrayOf(self.number(component)?),
            None if class.is_primitive() => Origin::Primitive(class.kind.letter()),
            None if !class.is_hidden && class.source.is_some() => Origin::Library(class.name.to_vec().into()),
            None => Origin::Generated {
                file: class.class_file().pool.file().to_vec().into(),
                source: class.source.as_deref().map(str::to_owned),
                is_hidden: class.is_hidden,
                is_strong: class.storage.is_permanent(),
                nest_host: class.adopted_nest_host().map(|host| self.number(host)).transpose()?,
            },
        };
        let number = self.classes.len() as u32;
        self.classes.push(class);
        self.slots.add(class);
        self.links.insert(class.mirror, Link::to_mirror(number));
        self.graph.classes.push(SavedClass { origin, is_initialized: false, mirror: Default::default() });
        Ok(number)
    }

    fn copy_mirror(&mut self, class: &'static Class) -> Result<Vec<u8>, String> {
        let statics = || class.fields().iter().filter(|field| field.is_static());
        let ends = statics().map(|field| field.offset as usize + field.kind.bytes());
        let size = ends.max().unwrap_or(classes::CLASS.get().instance_bytes as usize);
        // SAFETY: a mirror ends with its last static field.
        let mut bytes = unsafe { copy(class.mirror, size, 0) };
        set_word(&mut bytes, mirror::layout().class as usize, 0);
        // A hidden class's name has its address in it.
        let name = classes::CLASS.get().fields().iter().filter(|field| class.is_hidden && field.name == "name");
        clear(&mut bytes, statics().filter(|field| (self.is_dropped)(field)).chain(name));
        self.replace_references(&mut bytes, Slots::of_mirror(class).collect())?;
        Ok(bytes)
    }

    fn copy_object(&mut self, object: Ref) -> Result<(), String> {
        // SAFETY: as in `link`.
        let (class, size) = unsafe { (raw::class_of(object), serval_heap::size_of(object)) };
        if size >= serval_heap::LARGE_OBJECT_BYTES || class.is_subtype_of(classes::THROWABLE.get()) {
            return Err(format!("a {class} of {size} bytes cannot be saved"));
        }
        // SAFETY: that is its size.
        let mut bytes = unsafe { copy(object, size, self.number(class)?) };
        let is_address = |field: &Field| ADDRESSES.iter().any(|it| field.class.name == it.0 && field.name == it.1);
        let fields = class.ancestry().flat_map(Class::fields).filter(|field| !field.is_static());
        clear(&mut bytes, fields.filter(|field| is_address(field) || (self.is_dropped)(field)));
        let slots = self.slots.of_object(word(&bytes, SHAPE_OFFSET), class, &bytes).collect();
        self.replace_references(&mut bytes, slots)?;
        self.graph.objects.to_mut().extend(bytes);
        // SAFETY: its class is checked first.
        let target = (class.name == "java/lang/invoke/MemberName").then(|| unsafe { member_target(object) });
        if let Some(method) = target.flatten() {
            let (name, descriptor) = (method.name.to_vec().into(), method.descriptor.to_vec().into());
            let target = Target { member: self.links[&object], class: self.number(method.class)?, name, descriptor };
            self.graph.targets.push(target);
        }
        Ok(())
    }

    fn replace_references(&mut self, bytes: &mut [u8], slots: Vec<usize>) -> Result<(), String> {
        slots
            .into_iter()
            .try_for_each(|slot| self.link(Ref(word(bytes, slot))).map(|link| set_word(bytes, slot, link.0)))
    }
}

/// Of the header, only the identity hash is kept, since tables are laid out by it.
///
/// # Safety
/// `object` is live, and has that many bytes.
unsafe fn copy(object: Ref, size: usize, class_number: u32) -> Vec<u8> {
    // SAFETY: by the caller.
    let mut bytes = unsafe { std::slice::from_raw_parts(object.address() as *const u8, size) }.to_vec();
    let hash = word(&bytes, MARK_OFFSET) >> HASH_SHIFT << HASH_SHIFT;
    set_word(&mut bytes, MARK_OFFSET, hash);
    set_word(&mut bytes, SHAPE_OFFSET, class_number);
    bytes
}

fn clear<'a>(bytes: &mut [u8], fields: impl Iterator<Item = &'a Field>) {
    fields.for_each(|field| bytes[field.offset as usize..][..field.kind.bytes()].fill(0));
}

fn set_word(bytes: &mut [u8], offset: usize, value: u32) {
    bytes[offset..][..size_of::<u32>()].copy_from_slice(&value.to_ne_bytes());
}
