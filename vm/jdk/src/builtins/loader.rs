//! `ClassLoader` and `BootLoader`.

use std::collections::BTreeSet;

use serval_runtime::class::Definition;
use serval_runtime::native::{Native, builtin};
use serval_runtime::{Class, KnownField, Loader, Name, Obj, Result, Thread, exception, vm};

use super::runtime::new_strings;
use crate::settings;

/// The flags of `defineClass0`, from `MethodHandleNatives.Constants`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "defineClass0" => builtin(define_through_lookup),
        "defineClass1" => builtin(definer(array_range)),
        "defineClass2" => builtin(definer(buffer_range)),
        "findBootstrapClass" => builtin(|thread: &Thread, name: Option<Obj>| {
            name.map_or(Ok(None), |name| Loader::bootstrap().load(thread, &internal_name(&name)))
        }),
        "findLoadedClass0" => builtin(|_: &Thread, this: Obj, name: Option<Obj>| {
            Ok(name.and_then(|name| Loader::of(Some(&this)).find_loaded(&internal_name(&name))))
        }),
        "retrieveDirectives" => builtin(|thread: &Thread| settings().assertions.directives(thread)),
        "setBootLoaderUnnamedModule0" => builtin(|_: &Thread, module: Obj| {
            Loader::bootstrap().set_unnamed_module(&module);
            Ok(())
        }),
        "getSystemPackageNames" => builtin(|thread: &Thread| {
            let names: BTreeSet<_> = boot_classes().map(|class| class.package.name.to_string()).collect();
            new_strings(thread, names.iter().filter(|name| !name.is_empty()))
        }),
        "getSystemPackageLocation" => builtin(|thread: &Thread, name: Obj| {
            let package = Loader::bootstrap().find_package(&name.to_name());
            let source = package.and_then(|package| {
                boot_classes()
                    .filter(|class| std::ptr::eq(class.package, package))
                    .find_map(|class| class.source.clone())
            });
            source.map(|source| thread.new_string(&source)).transpose()
        }),
        _ => return None,
    })
}

fn boot_classes() -> impl Iterator<Item = &'static Class> {
    vm().classes.all().into_iter().filter(|class| class.loader.is_bootstrap() && class.file.is_some())
}

/// A class's or package's name, with slashes for its dots.
pub(super) fn internal_name(name: &Obj) -> Name {
    let mut units = name.utf16();
    units.iter_mut().filter(|unit| **unit == u16::from(b'.')).for_each(|unit| *unit = b'/'.into());
    Name::from_utf16(&units)
}

type Nullable = Option<Obj>;

/// `defineClass`, for the bytes that `read` takes from a holder, an offset and a length.
pub(super) fn definer(
    read: fn(&Thread, &Obj, i32, i32) -> Result<Vec<u8>>,
) -> impl Fn(&Thread, Nullable, Nullable, Obj, i32, i32, Nullable, Nullable) -> Result<Obj> {
    move |thread, loader, name, holder, offset, length, protection_domain, source| {
        let (name, source) = (name.as_ref().map(internal_name), source.map(|source| source.text().into()));
        let definition = Definition { name, protection_domain, source, ..Definition::default() };
        Loader::of(loader.as_ref()).define(thread, read(thread, &holder, offset, length)?, definition)
    }
}

pub(super) fn array_range(thread: &Thread, array: &Obj, offset: i32, length: i32) -> Result<Vec<u8>> {
    let range =
        array.with_elements(|bytes: &mut [u8]| Some(bytes.get(offset as usize..)?.get(..length as usize)?.to_vec()));
    range.ok_or_else(|| {
        let (end, total) = (i64::from(offset) + i64::from(length), array.length());
        thread.throw(exception::ARRAY_INDEX, format!("Array region {offset}..{end} out of bounds for length {total}"))
    })
}

fn buffer_range(_: &Thread, buffer: &Obj, offset: i32, length: i32) -> Result<Vec<u8>> {
    static ADDRESS: KnownField<i64> = KnownField::new("java/nio/Buffer", "address");
    let start = (ADDRESS.get(buffer) + i64::from(offset)) as *const u8;
    // SAFETY: `ClassLoader` passes a direct buffer, with its position and what remains of it.
    Ok(if length > 0 { unsafe { std::slice::from_raw_parts(start, length as usize) }.to_vec() } else { Vec::new() })
}

#[expect(clippy::too_many_arguments, reason = "they are those of the Java method")]
fn define_through_lookup(
    thread: &Thread,
    _loader: Nullable,
    lookup: &'static Class,
    name: Nullable,
    bytes: Obj,
    offset: i32,
    length: i32,
    protection_domain: Nullable,
    initialize: bool,
    flags: i32,
    class_data: Nullable,
) -> Result<Obj> {
    let is_hidden = flags & HIDDEN != 0;
    let definition = Definition {
        name: name.as_ref().map(internal_name),
        protection_domain,
        source: lookup.source.clone().filter(|_| is_hidden),
        is_hidden,
        is_strong: flags & STRONG != 0,
        nestmate: (flags & NESTMATE != 0).then_some(lookup),
        class_data,
        cache: None,
    };
    let mirror = lookup.loader.define(thread, array_range(thread, &bytes, offset, length)?, definition)?;
    let class = Class::from_mirror(&mirror);
    if initialize { class.initialize(thread) } else { class.link(thread) }?;
    Ok(mirror)
}
