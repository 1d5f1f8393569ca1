//! Classes of the VM's own making, which have no methods.

use std::sync::Arc;

use serval_classfile::{Trust, parse_shared};

use super::create::Blueprint;
use crate::{Class, KnownField, Loader, Name, Obj, Result, Thread, classes, exception, flags, vm};

impl Loader {
    /// Defines a hidden class that may unload alone, whose instances take `instance_bytes`. Gives its mirror.
    pub(crate) fn define_stand_in(
        &'static self,
        thread: &Thread,
        name: &str,
        superclass: &'static Class,
        interfaces: Box<[&'static Class]>,
        instance_bytes: u32,
    ) -> Result<Obj> {
        // Smaller fields could go into the superclass's gaps, and so add less than their size.
        let longs = instance_bytes.saturating_sub(superclass.instance_bytes) / 8;
        let file = parse_shared(class_file(name, longs as u16).into(), Trust::Trusted)
            .map_err(|error| thread.throw(exception::INTERNAL, error.to_string()))?;
        let storage = self.new_storage();
        interfaces.iter().chain([&superclass]).for_each(|supertype| _ = storage.new_raw_root(supertype.mirror));
        let blueprint = Blueprint {
            file: Arc::new(file),
            loader: self,
            storage,
            superclass: Some(superclass),
            interfaces,
            source: None,
            cache: None,
            is_trusted: true,
            is_hidden: true,
        };
        let class = blueprint.create().map_err(|failure| failure.throw(thread))?;
        class.announce();
        Ok(class.mirror())
    }
}

/// The mirror of a class that only this method handle keeps loaded. Compiled code holds it weakly and reads the handle's
/// parts from its storage, so it can inline a handle without keeping that alive. Only the compiler's thread calls this.
pub fn handle_keeper(thread: &Thread, handle: &Obj) -> Result<Obj> {
    static KEEPER: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/MethodHandle", "vmKeeper");
    if let Some(keeper) = KEEPER.get(handle) {
        return Ok(keeper);
    }
    let (loader, object) = (vm().classes.bootstrap, classes::OBJECT.get());
    let keeper = loader.define_stand_in(thread, "java/lang/invoke/InlinedHandle", object, Box::default(), 0)?;
    KEEPER.set(handle, Some(keeper.clone()));
    Ok(keeper)
}

/// A class with no methods, and this many `long` fields.
fn class_file(name: &str, fields: u16) -> Vec<u8> {
    let text = |text: &str| {
        let bytes = Name::from(text);
        [&[1], &(bytes.len() as u16).to_be_bytes()[..], &bytes].concat()
    };
    let words = |words: &[u16]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<u8>>();
    let pool = [text(name), vec![7, 0, 1], text("java/lang/Object"), vec![7, 0, 3], text("padding"), text("J")];
    let field = words(&[flags::PRIVATE | flags::TRANSIENT | flags::SYNTHETIC, 5, 6, 0]);
    let header = words(&[0xcafe, 0xbabe, 0, 52, pool.len() as u16 + 1]);
    let class = words(&[flags::PUBLIC | flags::FINAL, 2, 4, 0, fields]);
    [header, pool.concat(), class, field.repeat(fields.into()), words(&[0, 0])].concat()
}
