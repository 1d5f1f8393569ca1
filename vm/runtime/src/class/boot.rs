//! The bootstrap loader. It runs no Java code and reaches no safepoint, so Rust code can name its classes anywhere.

use std::sync::Arc;

use serval_classfile::{ClassFile, Content, Trust, parse_shared};

use super::create::Blueprint;
use super::{Failure, State, dispatch, mirror};
use crate::{BootClass, Class, Kind, Loader, Name, exception, vm};

impl Class {
    /// A class or array class that every JDK has, by internal name.
    pub fn boot(name: &str) -> &'static Class {
        match name.as_bytes() {
            [b'[', letter] => Class::primitive_array(Kind::of(&[*letter])),
            [b'[', b'L', ..] => Class::boot(&name[2..name.len() - 1]).make_array_class(),
            [b'[', ..] => Class::boot(&name[1..]).make_array_class(),
            bytes => match load(bytes) {
                Ok(Some(class)) => class,
                Ok(None) => panic!("this JDK has no class {name}"),
                Err(failure) => panic!("this JDK's class {name} cannot be loaded: {}", failure.message),
            },
        }
    }
}

pub(super) fn load(name: &[u8]) -> Result<Option<&'static Class>, Failure> {
    load_within(name, &mut Vec::new())
}

/// `subtypes` are the classes that are waiting for this one.
fn load_within(name: &[u8], subtypes: &mut Vec<Name>) -> Result<Option<&'static Class>, Failure> {
    let loader = Loader::bootstrap();
    if let Some(class) = loader.find_loaded(name) {
        return Ok(Some(class));
    }
    let name = Name::from(name);
    if subtypes.contains(&name) {
        return Err(Failure::new(exception::CLASS_CIRCULARITY, name.to_string()));
    }
    let Some((file, source, is_trusted)) = read(&name)? else { return Ok(None) };
    subtypes.push(name);
    let mut supertype = |name: &Name| {
        load_within(name, subtypes)?.ok_or_else(|| Failure::new(exception::NO_CLASS_DEFINITION, name.to_string()))
    };
    let superclass = file.super_name.as_ref().map(&mut supertype).transpose()?;
    let interfaces = file.interfaces.iter().map(supertype).collect::<Result<_, _>>()?;
    subtypes.pop();
    let (file, storage, source) = (Arc::new(file), loader.storage, Some(source));
    let class =
        Blueprint { file, loader, storage, superclass, interfaces, source, cache: None, is_trusted, is_hidden: false }
            .create()?;
    let recorded = loader.record(class)?;
    if recorded == class {
        class.announce();
    }
    Ok(Some(recorded))
}

fn read(name: &Name) -> Result<Option<(ClassFile, Arc<str>, bool)>, Failure> {
    let Some(BootClass { bytes, source, trusted }) = vm().library.find_boot_class(name) else { return Ok(None) };
    let file = parse_shared(Content::from_owner(bytes), if trusted { Trust::Trusted } else { Trust::Untrusted })?;
    super::define::check_name(&file, name)?;
    Ok(Some((file, source, trusted)))
}

/// Loads the classes whose instances the VM makes before any Java code runs.
pub(crate) fn load_first_classes() -> Result<(), Failure> {
    let missing = |name: &str| Failure::new(exception::NO_CLASS_DEFINITION, format!("the class library has no {name}"));
    let (mirror_file, ..) = read(&"java/lang/Class".into())?.ok_or_else(|| missing("java.lang.Class"))?;
    mirror::learn_layout(&mirror_file)?;
    for name in ["java/lang/Object", "java/lang/Class", "java/lang/String"] {
        let class = load(name.as_bytes())?.ok_or_else(|| missing(name))?;
        dispatch::build_vtable(class);
        class.advance(State::Loaded, State::Linked);
    }
    mirror::adopt_early_mirrors(crate::classes::CLASS.get());
    Ok(())
}
