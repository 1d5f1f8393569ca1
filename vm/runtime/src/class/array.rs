//! The classes that the VM makes itself: arrays and primitive types.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use serval_classfile::descriptor;
use serval_heap::Shape;

use super::State;
use crate::{Class, Kind, Name, Result, Thread, classes, exception, flags};

impl Class {
    /// `int.class` and its kin, `void` included.
    pub fn primitive(kind: Kind) -> &'static Class {
        static TYPES: [OnceLock<&'static Class>; 10] = [const { OnceLock::new() }; 10];
        assert!(kind != Kind::Reference);
        TYPES[kind as usize].get_or_init(|| {
            let object = classes::OBJECT.get();
            let class =
                Class::place(kind.keyword().into(), object.loader, object.storage, object.package, None, Box::new([]));
            class.kind = kind;
            class.state = (State::Initialized as u8).into();
            class.complete()
        })
    }

    pub fn primitive_array(kind: Kind) -> &'static Class {
        Self::primitive(kind).make_array_class()
    }

    /// The class of arrays of this one.
    #[inline]
    pub fn array_class(&'static self, thread: &Thread) -> Result<&'static Class> {
        if let Some(array) = self.existing_array_class() {
            return Ok(array);
        }
        if self.kind == Kind::Void || descriptor::dimensions(&self.name) >= 255 {
            return Err(thread.throw_without_message(exception::ILLEGAL_ARGUMENT));
        }
        Ok(self.make_array_class())
    }

    #[inline]
    pub fn existing_array_class(&self) -> Option<&'static Class> {
        // SAFETY: an array class shares its component's storage.
        unsafe { self.array.load(Ordering::Acquire).as_ref() }
    }

    pub(super) fn make_array_class(&'static self) -> &'static Class {
        static MAKING: Mutex<()> = Mutex::new(());
        if let Some(array) = self.existing_array_class() {
            return array;
        }
        let object = classes::OBJECT.get();
        let interfaces = Box::new([classes::CLONEABLE.get(), classes::SERIALIZABLE.get()]);
        let _making = MAKING.lock();
        self.existing_array_class().unwrap_or_else(|| {
            let name = Name::from(&[b"[", &self.descriptor()[..]].concat()[..]);
            let class = Class::place(name, self.loader, self.storage, self.package, Some(object), interfaces);
            class.shape =
                if self.is_primitive() { Shape::primitive_array(self.kind.bytes()) } else { Shape::reference_array() };
            class.component = Some(self);
            class.flags = (self.flags & flags::PUBLIC) | flags::FINAL | flags::ABSTRACT;
            class.is_trusted = self.is_trusted;
            class.vtable = object.vtable.load(Ordering::Acquire).into();
            class.vtable_length = object.vtable_length.load(Ordering::Acquire).into();
            class.state = (State::Initialized as u8).into();
            let class = class.complete();
            self.array.store(std::ptr::from_ref(class).cast_mut(), Ordering::Release);
            class
        })
    }
}
