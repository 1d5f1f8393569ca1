//! Selecting the method that a virtual or interface call runs (JVMS 5.4.6).
//!
//! A vtable holds the methods that classes declare. Methods that interfaces declare are selected at the first call on each
//! class and kept in its interface table, so linking does no work for the many that are never called.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::method::NO_VTABLE_INDEX;
use crate::{Class, Loader, Method, Result, Thread, exception, flags};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Dispatch {
    /// Nothing can override the method.
    Direct,
    /// By this index into the receiver's [vtable](Class::vtable).
    Virtual(u32),
    /// By the receiver's [interface table](Class::interface_table). Its `u64` entries hold the address of an interface's
    /// method in the low half and that of the selected method in the high half. A search starts at `method.key & mask`,
    /// and goes on to the next entries until one is zero.
    Interface,
}

pub(super) fn empty_interface_table() -> u64 {
    static EMPTY: OnceLock<usize> = OnceLock::new();
    *EMPTY.get_or_init(|| Loader::bootstrap().storage.allocate(8, 8)) as u64
}

/// Builds the vtable of a class whose superclass has one. Racing threads build equal tables.
pub(super) fn build_vtable(class: &'static Class) {
    let inherited = class.superclass.map_or(&[][..], Class::vtable_entries);
    let mut table = inherited.to_vec();
    if !class.is_interface() {
        // SAFETY: a vtable holds methods of superclasses.
        let keys: Vec<u32> = inherited.iter().map(|entry| unsafe { Method::at(*entry) }.key).collect();
        for method in class.methods().iter().filter(|method| method.is_overridable()) {
            let mut own_index = NO_VTABLE_INDEX;
            for index in (0..keys.len()).filter(|index| keys[*index] == method.key) {
                // The entry may be a package-private override of a method that this one does override.
                let earlier = || class.ancestry().skip(1).map_while(|ancestor| ancestor.virtual_method(index as u32));
                let is_alike = |other: &Method| other.name == method.name && other.descriptor == method.descriptor;
                // Before Java 7 only the entry itself counted.
                let reach = if class.file.as_ref().is_some_and(|file| file.major < 51) { 1 } else { usize::MAX };
                if earlier().take(reach).any(|other| is_alike(other) && method.can_override(other)) {
                    earlier().for_each(crate::compiled::method_overridden);
                    table[index] = method.address();
                    // Whatever overrides this entry must override this method, or it needs an entry of its own.
                    let is_open = |other: &Method| other.has_flag(flags::PUBLIC | flags::PROTECTED);
                    if is_open(method) {
                        own_index = index as u32;
                    }
                }
            }
            if own_index == NO_VTABLE_INDEX && !method.has_flag(flags::FINAL) && !class.is_final() {
                own_index = table.len() as u32;
                table.push(method.address());
            }
            method.vtable_index.store(own_index, Ordering::Relaxed);
        }
    }
    let placed = if table == inherited { inherited } else { class.storage.place_all(table.into_iter()) };
    class.vtable.store(placed.as_ptr().cast_mut(), Ordering::Release);
    class.vtable_length.store(placed.len() as u32, Ordering::Release);
}

impl Class {
    fn vtable_entries(&self) -> &'static [u32] {
        match self.vtable_length.load(Ordering::Acquire) {
            0 => &[],
            // SAFETY: `build_vtable` publishes the table before its length.
            length => unsafe { std::slice::from_raw_parts(self.vtable.load(Ordering::Acquire), length as usize) },
        }
    }

    #[inline]
    pub fn virtual_method(&self, index: u32) -> Option<&'static Method> {
        // SAFETY: a vtable holds methods of this class and its superclasses.
        self.vtable_entries().get(index as usize).map(|entry| unsafe { Method::at(*entry) })
    }

    /// The method that a virtual or interface call of `method` runs on an instance of this class. A method of a class may
    /// come back abstract, and then throws when it is called.
    #[inline]
    pub fn select(&'static self, thread: &Thread, method: &'static Method) -> Result<&'static Method> {
        if !self.is_subtype_of(method.class) {
            return Err(thread.does_not_implement(self, method.class));
        }
        self.try_select(method).map_err(|failure| failure.throw(thread))
    }

    /// As [`Class::select`] for a linked subtype of the method's class, but gives `None` instead of throwing. This reaches
    /// no safepoint.
    pub fn selection(&'static self, method: &'static Method) -> Option<&'static Method> {
        self.try_select(method).ok()
    }

    #[inline]
    fn try_select(&'static self, method: &'static Method) -> std::result::Result<&'static Method, super::Failure> {
        match method.dispatch() {
            Dispatch::Direct => Ok(method),
            Dispatch::Virtual(index) => Ok(self.virtual_method(index).unwrap_or(method)),
            Dispatch::Interface => self.known_selection(method).map_or_else(|| self.select_and_remember(method), Ok),
        }
    }

    #[inline]
    fn interface_entries(&self) -> &'static [AtomicU64] {
        let table = self.interface_table.load(Ordering::Acquire);
        // SAFETY: the word is that of a zeroed or filled table in an arena that lives as long as the class.
        unsafe { std::slice::from_raw_parts(table as u32 as usize as *const AtomicU64, (table >> 32) as usize + 1) }
    }

    /// What the interface table holds for an interface's method.
    #[inline]
    pub fn known_selection(&self, method: &Method) -> Option<&'static Method> {
        let entry = probe(self.interface_entries(), method).load(Ordering::Acquire);
        // SAFETY: the table holds methods of this class's supertypes. A racing thread may have filled the free entry.
        (entry as u32 == method.address()).then(|| unsafe { Method::at((entry >> 32) as u32) })
    }

    #[cold]
    fn select_and_remember(
        &'static self,
        method: &'static Method,
    ) -> std::result::Result<&'static Method, super::Failure> {
        let selected = self.select_for_interface(method)?;
        let _writing = self.storage.contents.lock();
        let mut entries = self.interface_entries();
        let filled = || entries.iter().map(|entry| entry.load(Ordering::Relaxed)).filter(|entry| *entry != 0);
        // Kept sparse, because compiled code looks only at the first entry before it calls for help.
        if (filled().count() + 1) * 3 > entries.len() {
            let larger = self.storage.place_all((0..entries.len().max(4) * 2).map(|_| AtomicU64::new(0)));
            // SAFETY: as in `known_selection`.
            filled()
                .for_each(|entry| probe(larger, unsafe { Method::at(entry as u32) }).store(entry, Ordering::Relaxed));
            entries = larger;
        }
        probe(entries, method)
            .store(u64::from(selected.address()) << 32 | u64::from(method.address()), Ordering::Release);
        self.interface_table.store((entries.len() as u64 - 1) << 32 | entries.as_ptr() as u64, Ordering::Release);
        Ok(selected)
    }

    /// The method of a superclass, or else the one default method, that implements an interface's method.
    pub(super) fn select_for_interface(&self, method: &Method) -> std::result::Result<&'static Method, super::Failure> {
        let from_class =
            self.ancestry().find_map(|class| class.method_like(method).filter(|found| found.is_overridable()));
        let selected = match from_class {
            Some(found) if !found.has_flag(flags::PUBLIC) => {
                return Err(super::Failure::new(exception::ILLEGAL_ACCESS, format!("'{found}' is not public")));
            }
            Some(found) => Some(found),
            None => self.default_method(method)?,
        };
        let missing = || super::Failure::new(exception::ABSTRACT_METHOD, self.missing_implementation(method));
        selected.filter(|selected| !selected.is_abstract()).ok_or_else(missing)
    }

    pub(super) fn default_method(
        &self,
        method: &Method,
    ) -> std::result::Result<Option<&'static Method>, super::Failure> {
        let mut defaults = self.most_specific(method.key, &method.name, &method.descriptor);
        defaults.retain(|candidate| !candidate.is_abstract());
        if defaults.len() > 1 {
            let names: Vec<_> =
                defaults.iter().map(|method| format!("{}.{}", method.class.name, method.name)).collect();
            let message = format!("Conflicting default methods: {}", names.join(" "));
            return Err(super::Failure::new(exception::INCOMPATIBLE_CHANGE, message));
        }
        Ok(defaults.pop())
    }

    pub(crate) fn missing_implementation(&self, method: &Method) -> String {
        format!(
            "Receiver class {self} does not define or inherit an implementation of the resolved method '{}{}' of {} {}.",
            if method.is_abstract() { "abstract " } else { "" },
            super::describe::method(None, &method.name, &method.descriptor),
            if method.class.is_interface() { "interface" } else { "abstract class" },
            method.class,
        )
    }
}

/// The entry for `method`, or the free one where it belongs.
#[inline]
fn probe<'a>(entries: &'a [AtomicU64], method: &Method) -> &'a AtomicU64 {
    let mut index = method.key as usize;
    loop {
        let entry = &entries[index & (entries.len() - 1)];
        let key = entry.load(Ordering::Acquire) as u32;
        if key == method.address() || key == 0 {
            return entry;
        }
        index += 1;
    }
}

impl Thread {
    #[cold]
    pub fn does_not_implement(&self, class: &Class, interface: &Class) -> crate::Thrown {
        self.throw(
            exception::INCOMPATIBLE_CHANGE,
            format!("Class {class} does not implement the requested interface {interface}"),
        )
    }
}
