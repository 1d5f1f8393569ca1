//! Building a [`Class`] in its storage. Nothing here runs Java code or reaches a safepoint.

use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serval_classfile::{ClassFile, FieldInfo, MethodInfo, opcode};
use serval_heap::{HEADER_BYTES, Shape, Strength};

use super::layout::Layout;
use super::{ClassCache, DISPLAY_DEPTH, Failure, Package, State, Storage, describe, dispatch, mirror};
use crate::{Class, Field, Kind, Loader, Method, Name, Ref, exception, flags, vm};

/// A parsed class whose supertypes have been loaded.
pub(super) struct Blueprint {
    pub file: Arc<ClassFile>,
    pub loader: &'static Loader,
    pub storage: &'static Storage,
    pub superclass: Option<&'static Class>,
    pub interfaces: Box<[&'static Class]>,
    pub source: Option<Arc<str>>,
    pub cache: Option<Arc<ClassCache>>,
    pub is_trusted: bool,
    pub is_hidden: bool,
}

pub(super) fn package_of(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]
}

impl Blueprint {
    /// Builds the class and checks it against its supertypes (JVMS 5.3.5). No loader knows it yet.
    pub fn create(self) -> Result<&'static Class, Failure> {
        let Self { file, loader, storage, superclass, interfaces, source, cache, is_trusted, is_hidden } = self;
        // SAFETY: the class owns the file, and its fields and methods do not outlive it.
        let parsed: &'static ClassFile = unsafe { &*Arc::as_ptr(&file) };
        let layout = Layout::new(parsed, loader.is_bootstrap(), superclass, mirror::layout().bytes);
        let package = loader.package(package_of(&parsed.name));
        let class = Class::place(parsed.name.clone(), loader, storage, package, superclass, interfaces);
        if is_hidden {
            class.name = Name::from(&[&parsed.name[..], format!("+{:#018x}", class.address()).as_bytes()].concat()[..]);
        }
        class.flags = parsed.flags;
        class.is_hidden = is_hidden;
        class.is_trusted = is_trusted;
        class.is_magic_accessor = superclass.is_some_and(|parent| parent.is_magic_accessor)
            || (loader.is_bootstrap() && class.name == "jdk/internal/reflect/MagicAccessorImpl");
        class.source = source;
        class.cache = cache;
        class.file = Some(file);
        class.has_finalizer = match parsed.method(b"finalize", b"()V").filter(|method| !method.is_static()) {
            Some(finalize) => finalize.code.as_ref().is_none_or(|code| code.bytes[..] != [opcode::RETURN]),
            None => superclass.is_some_and(|parent| parent.has_finalizer),
        };
        class.lay_out(&layout);
        class.mirror = mirror::allocate(storage, layout.statics_end, layout.reference_offsets(true));
        // SAFETY: members only store the address until the class is complete.
        let owner = unsafe { Class::at(class.address()) };
        class.fields = storage.place_all(layout.fields.iter().enumerate().map(|(index, (info, offset))| Field {
            class: owner,
            info,
            offset: *offset,
            kind: Kind::of(&info.descriptor),
            is_injected: index >= parsed.fields.len(),
        }));
        class.methods = storage.place_all(parsed.methods.iter().map(|info| Method::new(owner, info)));
        let class = class.complete();
        storage.count(
            parsed.pool.file().len()
                + parsed.pool.len() * 2
                + parsed.fields.len() * size_of::<FieldInfo>()
                + parsed.methods.len() * size_of::<MethodInfo>(),
        );
        class.check_supertypes()?;
        Ok(class)
    }
}

impl Class {
    /// A class with no members, which the caller fills in and then [completes](Class::complete).
    #[expect(clippy::mut_from_ref, reason = "each call takes new memory from the arena")]
    pub(super) fn place(
        name: Name,
        loader: &'static Loader,
        storage: &'static Storage,
        package: &'static Package,
        superclass: Option<&'static Class>,
        interfaces: Box<[&'static Class]>,
    ) -> &'static mut Class {
        let mut all_interfaces = superclass.map_or_else(Vec::new, |parent| parent.all_interfaces.to_vec());
        for interface in interfaces.iter().flat_map(|direct| std::iter::once(direct).chain(&direct.all_interfaces)) {
            if !all_interfaces.contains(interface) {
                all_interfaces.push(interface);
            }
        }
        let class = Class {
            shape: Shape::instance(HEADER_BYTES as u32, &[]),
            display: superclass.map_or([0; DISPLAY_DEPTH], |parent| parent.display),
            vtable: AtomicPtr::default(),
            interface_table: AtomicU64::new(dispatch::empty_interface_table()),
            interface_bits: all_interfaces.iter().fold(0, |bits, interface| bits | interface.interface_bit),
            interface_bit: 0,
            supertype_cache: Default::default(),
            check_offset: 0,
            initializer: Default::default(),
            mirror: Ref::NULL,
            instance_bytes: 0,
            display_index: u8::MAX,
            state: AtomicU8::new(State::Loaded as u8),
            kind: Kind::Reference,
            has_finalizer: false,
            component: None,
            superclass,
            name,
            flags: flags::PUBLIC | flags::FINAL | flags::ABSTRACT,
            is_hidden: false,
            loader,
            storage,
            package,
            interfaces,
            all_interfaces: all_interfaces.into(),
            file: None,
            source: None,
            cache: None,
            is_trusted: true,
            is_magic_accessor: false,
            strength: None,
            fields_end: 0,
            vtable_length: AtomicU32::new(0),
            fields: &[],
            methods: &[],
            array: AtomicPtr::default(),
            nest_host: OnceLock::new(),
            pool: OnceLock::new(),
        };
        let place = storage.allocate(size_of::<Class>(), align_of::<Class>()) as *mut Class;
        // SAFETY: the memory is new, and of the right size.
        unsafe {
            place.write(class);
            &mut *place
        }
    }

    pub(super) fn complete(&'static mut self) -> &'static Class {
        static INTERFACES: AtomicU32 = AtomicU32::new(0);
        if self.is_interface() {
            self.interface_bit = 1 << (INTERFACES.fetch_add(1, Ordering::Relaxed) % 64);
            self.interface_bits |= self.interface_bit;
        } else if let Some(depth) =
            self.display.iter().position(|ancestor| *ancestor == 0).filter(|_| self.file.is_some())
        {
            self.display[depth] = self.address();
            self.display_index = depth as u8;
            self.check_offset = (std::mem::offset_of!(Class, display) + depth * size_of::<u32>()) as u32;
        }
        if self.display_index == u8::MAX {
            // Classes that are loaded together are often tested together, so they take turns.
            static TURN: AtomicU32 = AtomicU32::new(0);
            let index = TURN.fetch_add(1, Ordering::Relaxed) as usize % super::CACHED_SUPERTYPES;
            self.check_offset = (std::mem::offset_of!(Class, supertype_cache) + index * size_of::<u32>()) as u32;
        }
        if self.mirror.is_null() {
            self.mirror = mirror::allocate(self.storage, mirror::layout().bytes, std::iter::empty());
        }
        mirror::fill(self);
        super::likeness::remember(self);
        self.storage.contents.lock().classes.push(self);
        self
    }

    fn lay_out(&mut self, layout: &Layout<'_>) {
        let inherited = || self.ancestry().flat_map(Class::fields).filter(|field| !field.is_static());
        let offset = |name: &str| {
            let of_reference = |field: &&Field| field.class.name == "java/lang/ref/Reference" && field.name == name;
            inherited().find(of_reference).map_or(0, |field| field.offset)
        };
        let strength = match &self.name[..] {
            b"java/lang/ref/SoftReference" => {
                layout.offset_of("timestamp").map(|timestamp_offset| Strength::Soft { timestamp_offset })
            }
            b"java/lang/ref/WeakReference" => Some(Strength::Weak),
            b"java/lang/ref/FinalReference" => Some(Strength::Final { next_offset: offset("next") }),
            b"java/lang/ref/PhantomReference" => Some(Strength::Phantom),
            _ => self.superclass.and_then(|parent| parent.strength),
        };
        let mut references: Vec<u32> = inherited()
            .filter(|field| field.kind == Kind::Reference)
            .map(|field| field.offset)
            .chain(layout.reference_offsets(false))
            .collect();
        references.sort_unstable();
        let bytes = layout.instance_end.next_multiple_of(8);
        self.shape = match strength {
            Some(strength) => {
                let referent = offset("referent");
                references.retain(|other| *other != referent);
                Shape::reference(bytes, &references, referent, strength)
            }
            None => Shape::instance(bytes, &references),
        };
        (self.strength, self.instance_bytes, self.fields_end) = (strength, bytes, layout.instance_end);
    }

    fn check_supertypes(&'static self) -> Result<(), Failure> {
        if self.is_trusted {
            return Ok(());
        }
        let changed = |message: String| Err(Failure::new(exception::INCOMPATIBLE_CHANGE, message));
        if let Some(parent) = self.superclass {
            if parent.is_interface() {
                return changed(format!("class {self} has interface {parent} as super class"));
            }
            if parent.is_final() {
                return changed(format!("class {self} cannot inherit from final class {parent}"));
            }
        }
        if let Some(class) = self.interfaces.iter().find(|interface| !interface.is_interface()) {
            let place = describe::place(class);
            return changed(format!(
                "class {self} can not implement {class}, because it is not an interface ({place})"
            ));
        }
        for parent in self.superclass.iter().chain(&self.interfaces) {
            if !parent.permits(self) {
                return changed(format!("class {self} cannot inherit from sealed {} {parent}", describe::sort(parent)));
            }
            if let Some(reason) = super::access::barrier(self, parent) {
                let message =
                    format!("class {self} cannot access its super{} {parent} {reason}", describe::sort(parent));
                return Err(Failure::new(exception::ILLEGAL_ACCESS, message));
            }
        }
        for method in self.methods.iter().filter(|method| method.is_overridable()) {
            let inherited = self.ancestry().skip(1).filter_map(|ancestor| ancestor.method_like(method));
            if let Some(fixed) =
                inherited.into_iter().find(|other| other.has_flag(flags::FINAL) && method.can_override(other))
            {
                return changed(format!(
                    "class {self} overrides final method {}.{}{}",
                    fixed.class, fixed.name, fixed.descriptor
                ));
            }
        }
        Ok(())
    }

    fn permits(&self, subclass: &Class) -> bool {
        let file = self.class_file();
        file.permitted_subclasses.as_ref().is_none_or(|permitted| {
            self.package.shares_module(subclass.package)
                && (subclass.flags & flags::PUBLIC != 0 || self.shares_package(subclass))
                && permitted.iter().any(|index| *file.pool.class_text(*index) == subclass.name[..])
        })
    }

    /// Counts a class that has become visible.
    pub(super) fn announce(&self) {
        vm().classes.loaded.fetch_add(1, Ordering::Relaxed);
        if vm().verbose_class.load(std::sync::atomic::Ordering::Relaxed) {
            println!("[class,load] {self} source: {}", self.source.as_deref().unwrap_or(&self.loader.class_name));
        }
    }
}
