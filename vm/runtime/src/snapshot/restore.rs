//! Making the saved classes and objects again.

use serval_heap::{MARK_OFFSET, SHAPE_OFFSET};

use super::{Graph, Link, Origin, Slots, object_bytes, word};
use crate::class::{Definition, State, mirror, set_member_target};
use crate::object::{hash, write_header};
use crate::{Class, Kind, Loader, Obj, Result, Stored, Thread, exception, vm};

impl Graph<'_> {
    /// Gives the root.
    ///
    /// # Safety
    /// This build of the VM captured the graph, with this class library. No Java code has run yet.
    pub unsafe fn restore(&self, thread: &Thread) -> Result<Obj> {
        let mut classes: Vec<&'static Class> = Vec::with_capacity(self.classes.len());
        let mut slots = Slots { of_instances: Vec::with_capacity(self.classes.len()) };
        let mut held = Vec::new();
        for saved in &self.classes {
            let class = saved.origin.make(thread, &classes)?;
            held.extend(class.storage.hold());
            class.link(thread)?;
            if saved.is_initialized {
                class.advance(State::Linked, State::Initialized);
            }
            classes.push(class);
            slots.add(class);
        }
        // No safepoint comes from here on.
        let sizes = self.objects(&classes).map(|(_, _, bytes)| bytes.len());
        let start = vm().heap.allocate_old(sizes).ok_or_else(|| thread.out_of_memory("Java heap space"))?;
        let follow = |link: Link| link.follow(&classes, start);
        // SAFETY: the memory is new. Each class has the layout that it had when its instances and mirror were copied.
        unsafe {
            std::ptr::copy_nonoverlapping(self.objects.as_ptr(), start as *mut u8, self.objects.len());
            for (offset, number, bytes) in self.objects(&classes) {
                let class = classes[number as usize];
                write_header(start + offset, class);
                // These lead to nothing young, so they need no barrier.
                for slot in slots.of_object(number, class, bytes) {
                    follow(Link(word(bytes, slot))).0.store(start + offset + slot);
                }
            }
            for (saved, class) in self.classes.iter().zip(&classes) {
                let (address, content) = (class.mirror.address(), &saved.mirror[MARK_OFFSET..]);
                std::ptr::copy_nonoverlapping(content.as_ptr(), (address + MARK_OFFSET) as *mut u8, content.len());
                class.address().store(address + mirror::layout().class as usize);
                Slots::of_mirror(class)
                    .for_each(|slot| follow(Link(word(&saved.mirror, slot))).0.store(address + slot));
            }
        }
        let object = |link: Link| Obj::root(follow(link));
        self.interned.iter().for_each(|string| drop(object(*string).intern()));
        for target in &self.targets {
            let class = classes[target.class as usize];
            let polymorphic = class.polymorphic_method(&target.name);
            let method = (polymorphic.and_then(|method| method.intrinsic_instance(&target.descriptor)))
                .or_else(|| class.declared_method(&target.name, &target.descriptor));
            let method = method.ok_or_else(|| thread.throw(exception::NO_SUCH_METHOD, class.java_name()))?;
            set_member_target(&object(target.member), method);
        }
        hash::skip_numbers(self.hash_numbers);
        Ok(object(self.root))
    }

    /// The offset, class number and bytes of each object.
    fn objects<'a>(&'a self, classes: &'a [&Class]) -> impl Iterator<Item = (usize, u32, &'a [u8])> + Clone {
        let mut end = 0;
        std::iter::from_fn(move || {
            let (offset, rest) = (end, Some(&self.objects[end..]).filter(|rest| !rest.is_empty())?);
            let number = word(rest, SHAPE_OFFSET);
            let size = object_bytes(classes[number as usize], rest);
            end += size;
            Some((offset, number, &rest[..size]))
        })
    }
}

impl Origin<'_> {
    /// The caller roots the class before the next safepoint.
    fn make(&self, thread: &Thread, earlier: &[&'static Class]) -> Result<&'static Class> {
        match self {
            Origin::Primitive(letter) => Ok(Class::primitive(Kind::of(&[*letter]))),
            Origin::ArrayOf(component) => earlier[*component as usize].array_class(thread),
            Origin::Library(name) => Loader::bootstrap().resolve(thread, name),
            &Origin::Generated { ref file, ref source, is_hidden, is_strong, nest_host } => {
                let (source, nestmate) = (source.as_deref().map(Into::into), nest_host.map(|it| earlier[it as usize]));
                let definition = Definition { source, is_hidden, is_strong, nestmate, ..Definition::default() };
                Ok(Class::from_mirror(&Loader::bootstrap().define(thread, file.to_vec(), definition)?))
            }
        }
    }
}
