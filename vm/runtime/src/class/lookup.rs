//! Finding a member by name and descriptor (JVMS 5.4.3.2 to 5.4.3.4). Nothing here checks access or loads a class.

use super::method::key_of;
use crate::{Class, Field, Method, flags};

impl Class {
    pub fn declared_method(&self, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        self.method_by_key(key_of(name, descriptor), name, descriptor)
    }

    /// The declared method with the name and descriptor of `model`.
    pub(super) fn method_like(&self, model: &Method) -> Option<&'static Method> {
        self.method_by_key(model.key, &model.name, &model.descriptor)
    }

    fn method_by_key(&self, key: u32, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        let is_wanted =
            |method: &Method| method.key == key && method.name[..] == *name && method.descriptor[..] == *descriptor;
        self.methods().iter().find(|method| is_wanted(method)).or_else(|| self.added_method(is_wanted))
    }

    pub fn find_field(&self, name: &[u8], descriptor: &[u8]) -> Option<&'static Field> {
        let matches =
            |field: &&Field| field.name[..] == *name && field.descriptor[..] == *descriptor && !field.is_injected;
        (self.fields().iter().find(matches))
            .or_else(|| self.interfaces.iter().find_map(|interface| interface.find_field(name, descriptor)))
            .or_else(|| self.superclass?.find_field(name, descriptor))
    }

    /// A declared or inherited method, of a class or of an interface. Constructors are not inherited.
    pub fn find_method(&self, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        let key = key_of(name, descriptor);
        if name.starts_with(b"<") {
            return self.method_by_key(key, name, descriptor);
        }
        let is_visible = |method: &&Method| {
            !self.is_interface() || method.class == self || (method.has_flag(flags::PUBLIC) && !method.is_static())
        };
        self.ancestry().find_map(|class| class.method_by_key(key, name, descriptor).filter(is_visible)).or_else(|| {
            let candidates = self.most_specific(key, name, descriptor);
            match candidates.iter().filter(|method| !method.is_abstract()).collect::<Vec<_>>()[..] {
                [only] => Some(*only),
                _ => candidates.first().copied(),
            }
        })
    }

    /// The maximally specific superinterface methods.
    pub(super) fn most_specific(&self, key: u32, name: &[u8], descriptor: &[u8]) -> Vec<&'static Method> {
        let declared =
            self.all_interfaces.iter().filter_map(|interface| interface.method_by_key(key, name, descriptor));
        let all: Vec<_> = declared.filter(|method| method.is_overridable()).collect();
        let is_hidden =
            |method: &Method| all.iter().any(|other| *other != method && other.class.is_subtype_of(method.class));
        all.iter().copied().filter(|method| !is_hidden(method)).collect()
    }
}

impl Method {
    pub(super) fn is_overridable(&self) -> bool {
        !self.has_flag(flags::PRIVATE | flags::STATIC) && !self.name.starts_with(b"<")
    }

    /// Whether this method overrides `other` directly, given that both have one name and descriptor (JVMS 5.4.5).
    pub(super) fn can_override(&self, other: &Method) -> bool {
        other.is_overridable()
            && (other.has_flag(flags::PUBLIC | flags::PROTECTED) || self.class.shares_package(other.class))
    }
}
