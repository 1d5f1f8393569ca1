//! Heap dumps: every class, every reachable object, and the roots and stacks that hold them, at one instant.
//!
//! The format knows only fields, elements and roots, so the VM's other references appear as these:
//!
//! - A loader's `vmAnchor` is an `Object[]` of its classes and their resolved constants. A hidden class that can unload
//!   alone has its own, in the static field `<vmAnchor>`.
//! - The fields of a `java.lang.Class` object are static fields in angle brackets, such as `<classValueMap>`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use serval_heap::Roots;

use super::hprof::{Item, NO_TRACE, Record, Writer};
use crate::class::{Storage, mirror};
use crate::memory::{AllRoots, history};
use crate::object::raw;
use crate::{Class, Field, Kind, Ref, StackFrame, Thread, classes, vm};

/// The world is stopped until the last byte is written, which is why this takes only a file. Nothing is collected, and
/// nothing is allocated in the heap.
pub fn write(thread: &Thread, file: &File) -> io::Result<()> {
    // No class may be loaded while the world is stopped. Analysers look up the class of each kind of array.
    let object_array = classes::OBJECT.get().array_class(thread).expect("there are arrays of Object");
    b"ZBCSIJFD".iter().for_each(|letter| _ = Class::primitive_array(Kind::of(&[*letter])));
    let _ = mirror::PROTECTION_DOMAIN.field();
    let _ = mirror::SIGNERS.field();
    thread.stop_world(|threads| {
        let began = Instant::now();
        let mut dump = Dump {
            out: Writer::new(BufWriter::new(file)),
            threads,
            classes: vm().classes.all().into_iter().filter(|class| !class.is_primitive()).collect(),
            texts: FxHashMap::default(),
            layouts: FxHashMap::default(),
        };
        dump.names_and_stacks();
        dump.roots();
        dump.classes();
        dump.storages(object_array);
        dump.objects();
        let outcome = dump.out.finish();
        history::record_inspection("Heap Dump", began);
        outcome
    })
}

/// Writes a new file, which only its owner can read. A failure leaves none behind.
pub fn save(thread: &Thread, path: &Path) -> io::Result<()> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    write(thread, &file).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Does what `-XX:+HeapDumpOnOutOfMemoryError` asks for, the first time.
pub(crate) fn on_out_of_memory(thread: &Thread, what: &str) {
    static HAS_DUMPED: AtomicBool = AtomicBool::new(false);
    let config = &vm().config;
    if !config.dump_on_out_of_memory || HAS_DUMPED.swap(true, Relaxed) {
        return;
    }
    let process = std::process::id().to_string();
    let mut path = PathBuf::from(config.heap_dump_path.replace("%p", &process));
    if path.is_dir() || config.heap_dump_path.is_empty() {
        path.push(format!("java_pid{process}.hprof"));
    }
    println!("java.lang.OutOfMemoryError: {what}\nDumping heap to {} ...", path.display());
    match save(thread, &path) {
        Ok(()) => println!("Heap dump file created"),
        Err(error) => println!("Unable to create {}: {error}", path.display()),
    }
}

/// Exists only while the world is stopped.
struct Dump<'a, W> {
    out: Writer<W>,
    threads: &'a [&'a Thread],
    /// A class's serial number is its index plus one.
    classes: Vec<&'static Class>,
    /// The id of each name that has been written.
    texts: FxHashMap<Vec<u8>, u32>,
    /// By the class's address.
    layouts: FxHashMap<u32, Layout>,
}

/// The offset and size of each field of an instance: its class's own, then its superclasses'.
struct Layout {
    fields: Vec<(u32, u32)>,
    bytes: u32,
}

/// A field of a class object.
struct Static {
    name: Vec<u8>,
    kind: Kind,
    address: usize,
}

impl<'a, W: Write> Dump<'a, W> {
    /// Each thread that has a `java.lang.Thread`, with its serial number. That of its stack trace is [`trace_of`].
    fn java_threads(&self) -> impl Iterator<Item = (&'a Thread, u32)> + use<'a, W> {
        self.threads.iter().copied().filter(|thread| !thread.object.get().is_null()).zip(1..)
    }

    /// Some analysers need the records of one kind to be together.
    fn names_and_stacks(&mut self) {
        let stacks: Vec<_> = self.java_threads().map(|(thread, serial)| (serial, thread.stack())).collect();
        for class in self.classes.clone() {
            self.text(&class.name);
            instance_fields(class).for_each(|field| _ = self.text(&field.name));
            statics(class).for_each(|field| _ = self.text(&field.name));
        }
        let frames: Vec<_> = stacks.iter().flat_map(|(_, stack)| stack).collect();
        let names: Vec<_> = frames.iter().map(|frame| self.frame_names(frame)).collect();

        let mut serials = FxHashMap::default();
        for (class, serial) in self.classes.iter().zip(1..) {
            serials.insert(class.address(), serial);
            self.out.record(Record::LoadClass, &[serial, class.mirror.0, NO_TRACE, self.texts[&class.name[..]]], &[]);
        }
        for ((frame, [name, descriptor, file]), id) in frames.iter().zip(names).zip(1..) {
            const NATIVE: u32 = -3i32 as u32;
            let line = if frame.method.is_native() { NATIVE } else { frame.line().map_or(0, u32::from) };
            let class = serials[&frame.method.class.address()];
            self.out.record(Record::Frame, &[id, name, descriptor, file, class, line], &[]);
        }
        self.out.record(Record::Trace, &[NO_TRACE, 0, 0], &[]);
        let mut frame_ids = 1..;
        for (serial, stack) in &stacks {
            let head = [trace_of(*serial), *serial, stack.len() as u32];
            let words: Vec<u32> = head.into_iter().chain(frame_ids.by_ref().take(stack.len())).collect();
            self.out.record(Record::Trace, &words, &[]);
        }
    }

    fn frame_names(&mut self, frame: &StackFrame) -> [u32; 3] {
        let file = frame.method.class.class_file().source_file.as_ref().map_or(&b"Unknown Source"[..], |file| file);
        [&frame.method.name[..], &frame.method.descriptor, file].map(|text| self.text(text))
    }

    fn text(&mut self, text: &[u8]) -> u32 {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let id = self.texts.len() as u32 + 1;
            self.texts.insert(text.to_vec(), id);
            self.out.record(Record::Text, &[id], text);
            id
        })
    }

    fn roots(&mut self) {
        for (thread, serial) in self.java_threads() {
            self.out.item(Item::ThreadRoot, &[thread.object.get().0, serial, trace_of(serial)]);
            let mut known = FxHashSet::from_iter([thread.object.get()]);
            // SAFETY: the world is stopped.
            unsafe {
                thread.visit_locals(&mut |depth, object| {
                    known.insert(object);
                    self.out.item(Item::FrameRoot, &[object.0, serial, depth as u32]);
                });
                thread.visit_roots(&mut |object| {
                    if known.insert(*object) {
                        self.out.item(Item::NativeStackRoot, &[object.0, serial]);
                    }
                });
            }
            thread.held_monitors().iter().for_each(|monitor| self.out.item(Item::MonitorRoot, &[monitor.raw().0]));
        }
        for thread in self.threads.iter().filter(|thread| thread.object.get().is_null()) {
            // SAFETY: the world is stopped.
            unsafe { thread.visit_roots(&mut |object| self.out.item(Item::OtherRoot, &[object.0])) };
        }
        AllRoots(&[]).strong(&mut |object| self.out.item(Item::GlobalRoot, &[object.0, 0]));
        for class in self.classes.iter().filter(|class| class.storage.is_permanent()) {
            self.out.item(Item::ClassRoot, &[class.mirror.0]);
        }
    }

    fn classes(&mut self) {
        for &class in &self.classes {
            let held = |field: &Field| reference_at(class.mirror.address() + field.offset as usize).0;
            let words = [
                class.mirror.0,
                NO_TRACE,
                class.superclass.map_or(0, |superclass| superclass.mirror.0),
                class.loader.object().map_or(0, |loader| loader.raw().0),
                held(mirror::SIGNERS.field()),
                held(mirror::PROTECTION_DOMAIN.field()),
                0,
                0,
                Layout::of(class).bytes,
            ];
            self.out.item(Item::Class, &words);
            // The constant pool, which no analyser reads.
            self.out.count(0);
            let is_in_head =
                |it: &Static| [&b"<classLoader>"[..], b"<signers>", b"<protectionDomain>"].contains(&&*it.name);
            let statics: Vec<_> = statics(class).filter(|it| !is_in_head(it)).take(u16::MAX.into()).collect();
            self.out.count(statics.len() as u16);
            for Static { name, kind, address } in statics {
                self.out.word(self.texts[&name]);
                self.out.kind(kind);
                self.out.value(memory(address, kind.bytes()));
            }
            self.out.count(instance_fields(class).count() as u16);
            for field in instance_fields(class) {
                self.out.word(self.texts[&field.name[..]]);
                self.out.kind(field.kind);
            }
        }
    }

    /// What the arenas hold other than in the fields of classes.
    fn storages(&mut self, object_array: &Class) {
        for (storage, _) in vm().classes.storages() {
            let (primitives, classes): (Vec<_>, Vec<_>) =
                storage.classes().into_iter().partition(|it| it.is_primitive());
            let mut held = constants(storage, &classes);
            if storage.is_permanent() {
                held.extend(primitives.iter().map(|primitive| primitive.mirror));
                held.iter().for_each(|object| self.out.item(Item::OtherRoot, &[object.0]));
            } else {
                let elements = classes.iter().map(|class| class.mirror).chain(held);
                let bytes: Vec<u8> = elements.flat_map(|object| object.0.to_ne_bytes()).collect();
                self.out.array(storage.anchor.0, object_array.mirror.0, Kind::Reference, &bytes);
            }
            primitives.iter().for_each(|primitive| self.object(primitive.mirror));
        }
    }

    fn objects(&mut self) {
        let arenas: Vec<_> = vm().classes.storages().iter().map(|(storage, _)| storage.arena.id()).collect();
        // SAFETY: the world is stopped.
        unsafe { vm().heap.visit_reachable(&arenas, &mut AllRoots(self.threads), &mut |object| self.object(object)) };
    }

    fn object(&mut self, object: Ref) {
        // SAFETY: the object is reachable, and the world is stopped.
        let class = unsafe { raw::class_of(object) };
        if let Some(&Class { kind, .. }) = class.component {
            // SAFETY: as above, and it is an array.
            let bytes = unsafe { raw::length_of(object) } as usize * kind.bytes();
            let elements = memory(raw::element_address(object, 0, kind.bytes()), bytes);
            return self.out.array(object.0, class.mirror.0, kind, elements);
        }
        let layout = self.layouts.entry(class.address()).or_insert_with(|| Layout::of(class));
        self.out.item(Item::Instance, &[object.0, NO_TRACE, class.mirror.0, layout.bytes]);
        for &(offset, bytes) in &layout.fields {
            self.out.value(memory(object.address() + offset as usize, bytes as usize));
        }
    }
}

impl Layout {
    fn of(class: &Class) -> Layout {
        let fields = class.ancestry().flat_map(instance_fields);
        let fields: Vec<_> = fields.map(|field| (field.offset, field.kind.bytes() as u32)).collect();
        Layout { bytes: fields.iter().map(|(_, bytes)| bytes).sum(), fields }
    }
}

fn trace_of(thread_serial: u32) -> u32 {
    NO_TRACE + thread_serial
}

fn instance_fields(class: &Class) -> impl Iterator<Item = &'static Field> + use<> {
    class.fields().iter().filter(|field| !field.is_static())
}

/// Its static fields, then the references of the class object that are not null.
fn statics(class: &'static Class) -> impl Iterator<Item = Static> {
    let address = |field: &Field| class.mirror.address() + field.offset as usize;
    let declared = class.fields().iter().filter(|field| field.is_static());
    let declared = declared.map(move |it| Static { name: it.name.to_vec(), kind: it.kind, address: address(it) });
    let references = instance_fields(classes::CLASS.get()).filter(|field| field.kind == Kind::Reference);
    let is_alone = !std::ptr::eq(class.storage, class.loader.storage);
    let anchor = is_alone.then(|| (&b"vmAnchor"[..], std::ptr::from_ref(&class.storage.anchor) as usize));
    let implied = references.map(move |field| (&field.name[..], address(field))).chain(anchor);
    declared.chain(implied.filter(|(_, address)| !reference_at(*address).is_null()).map(|(name, address)| Static {
        name: [b"<", name, b">"].concat(),
        kind: Kind::Reference,
        address,
    }))
}

/// The objects in a storage's slots, but for those that are fields of these classes.
fn constants(storage: &Storage, classes: &[&'static Class]) -> Vec<Ref> {
    let fields: FxHashSet<usize> = classes.iter().flat_map(|class| statics(class)).map(|it| it.address).collect();
    let mut held = Vec::new();
    vm().heap.visit_arena_slots(storage.arena.id(), |slot| {
        held.extend(Some(reference_at(slot)).filter(|object| !object.is_null() && !fields.contains(&slot)));
    });
    held.sort_unstable();
    held.dedup();
    held
}

fn reference_at(address: usize) -> Ref {
    // SAFETY: this module passes only the addresses of references, in a stopped world.
    unsafe { raw::load_reference(address) }
}

fn memory<'a>(address: usize, bytes: usize) -> &'a [u8] {
    // SAFETY: this module passes only fields and elements of live objects, and reads them before the world runs again.
    unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }
}
