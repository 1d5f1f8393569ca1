//! The runtime's view of the JDK: where bootstrap classes come from, and what native methods do.

use std::io;

use serval_image::{BootPath, Image};
use serval_runtime::native::{Leaf, Native};
use serval_runtime::{BootClass, Class, Library, Linkage, Loader, Method, Name, Obj, Package, Result, Thread};

use crate::snapshot::journal;
use crate::{BootOptions, builtins, collisions, invoke, leaves, libraries, management, reflect};

pub(crate) struct JdkLibrary {
    image: Image,
    appended: BootPath,
    /// The module and path of each `--patch-module`.
    patches: Vec<(String, BootPath)>,
}

impl JdkLibrary {
    pub fn new(image: Image, options: &BootOptions) -> io::Result<Self> {
        let mut appended = BootPath::default();
        options.boot_class_path.iter().try_for_each(|entry| appended.append(entry.clone()))?;
        let patches = (options.properties.iter())
            .filter(|(key, _)| key.starts_with("jdk.module.patch."))
            .filter_map(|(_, patch)| patch.split_once('='))
            .map(|(module, path)| Ok((module.into(), BootPath::new(path)?)))
            .collect::<io::Result<_>>()?;
        Ok(Self { image, appended, patches })
    }

    fn find_in_module(&self, module: &str, file: &str) -> Option<BootClass> {
        let source = || format!("jrt:/{module}").into();
        let patch = self.patches.iter().find(|(patched, _)| patched == module);
        match patch.and_then(|(_, path)| find_on(path, file)) {
            Some(class) => Some(BootClass { source: source(), ..class }),
            None => self.image.find(module, file).map(|bytes| BootClass { bytes, source: source(), trusted: true }),
        }
    }
}

/// A file that cannot be read counts as absent, as on any class path.
fn find_on(path: &BootPath, file: &str) -> Option<BootClass> {
    let (bytes, entry) = path.find(file).ok()??;
    Some(BootClass { bytes: bytes.into(), source: entry.to_string_lossy().into(), trusted: false })
}

fn find_builtin(method: &'static Method) -> Option<Native> {
    let text = |name: &'static Name| str::from_utf8(name).ok();
    let (class, name, descriptor) = (text(&method.class.name)?, text(&method.name)?, text(&method.descriptor)?);
    [builtins::builtin, reflect::builtin, invoke::builtin, management::builtin]
        .iter()
        .find_map(|find| find(class, name, descriptor))
        .or_else(|| builtins::from_leaf(method))
}

impl Library for JdkLibrary {
    fn find_boot_class(&self, name: &Name) -> Option<BootClass> {
        let file = format!("{name}.class");
        let package = &name[..name.iter().rposition(|byte| *byte == b'/').unwrap_or(0)];
        match Loader::bootstrap().find_package(package).and_then(Package::module) {
            Some(module) => self.find_in_module(&module.name, &file),
            // The classes of `java.base` are needed before it can be defined.
            None => self.find_in_module("java.base", &file).or_else(|| find_on(&self.appended, &file)),
        }
    }

    fn injected_fields(&self, class: &Name) -> &'static [(&'static str, &'static str)] {
        invoke::injected_fields(class)
    }

    fn per_tenant_statics(&self, class: &Name) -> &'static [&'static str] {
        crate::retire::per_tenant_statics(class)
    }

    fn bind_native(&self, thread: &Thread, method: &'static Method) -> Result<Native> {
        let builtin = method.class.loader.is_privileged.then(|| find_builtin(method)).flatten();
        let native = builtin.map_or_else(|| libraries::bind(thread, method), Ok)?;
        Ok(journal::observe(method, collisions::observe(method, native)))
    }

    fn leaf(&self, method: &'static Method) -> Option<Leaf> {
        builtins::leaf(method).or_else(|| leaves::find(method))
    }

    fn method_type(&self, thread: &Thread, returns: &'static Class, parameters: &[&'static Class]) -> Result<Obj> {
        invoke::method_type(thread, returns, parameters)
    }

    fn method_handle(
        &self,
        thread: &Thread,
        caller: &'static Class,
        kind: u8,
        owner: &'static Class,
        name: &Name,
        member_type: Obj,
    ) -> Result<Obj> {
        invoke::method_handle(thread, caller, kind, owner, name, member_type)
    }

    fn link_call_site(
        &self,
        thread: &Thread,
        caller: &'static Class,
        bootstrap: Obj,
        name: &Name,
        method_type: Obj,
        arguments: Obj,
    ) -> Result<Linkage> {
        invoke::link_call_site(thread, caller, bootstrap, name, method_type, arguments)
    }

    fn link_constant(
        &self,
        thread: &Thread,
        caller: &'static Class,
        bootstrap: Obj,
        name: &Name,
        constant_type: &'static Class,
        arguments: Obj,
    ) -> Result<Option<Obj>> {
        invoke::link_constant(thread, caller, bootstrap, name, constant_type, arguments)
    }

    fn link_polymorphic(
        &self,
        thread: &Thread,
        caller: &'static Class,
        owner: &'static Class,
        name: &Name,
        method_type: Obj,
    ) -> Result<Linkage> {
        invoke::link_polymorphic(thread, caller, owner, name, method_type)
    }
}
