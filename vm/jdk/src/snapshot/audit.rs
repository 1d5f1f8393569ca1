//! Checking what the saved classes have done, by the entries of their constant pools that have been resolved.
//!
//! This is what makes a snapshot safe with an update of the JDK that nobody has looked at.

use std::collections::BTreeSet;

use serval_classfile::{Constant, PoolIndex};
use serval_runtime::class::Resolved;
use serval_runtime::{Class, Method, vm};

use super::{journal, starts_afresh};

/// The classes whose native methods see and change only the heap and the loaded classes.
const SELF_CONTAINED: [&str; 17] = [
    "java/lang/Class",
    "java/lang/ClassLoader",
    "java/lang/Double",
    "java/lang/Float",
    "java/lang/Object",
    "java/lang/String",
    "java/lang/StringUTF16",
    "java/lang/Throwable",
    "java/lang/invoke/MethodHandle",
    "java/lang/invoke/MethodHandleNatives",
    "java/lang/ref/Reference",
    "java/lang/reflect/Array",
    "java/security/AccessController",
    "jdk/internal/misc/CDS",
    "jdk/internal/misc/Unsafe",
    "jdk/internal/reflect/NativeConstructorAccessorImpl",
    "jdk/internal/reflect/Reflection",
];
const SELF_CONTAINED_METHODS: [&str; 5] =
    ["arraycopy", "currentThread", "identityHashCode", "registerNatives", "setPriority0"];

/// Gives the names that saved classes may have looked up as system properties, or else says which has looked outside.
pub(super) fn audit() -> Result<BTreeSet<String>, String> {
    let (mut names, mut faults) = (BTreeSet::new(), Vec::new());
    for class in vm().classes.all().into_iter().filter(|class| class.file.is_some() && !starts_afresh(class)) {
        // These list the names of services, by which users' properties choose a provider.
        let is_table = class.name.starts_with(b"jdk/internal/module/SystemModules$");
        let pool = class.pool();
        for index in (1..pool.file.pool.len() as u16).map(PoolIndex) {
            match (pool.resolved(index), pool.file.pool.get(index)) {
                (Some(Resolved::Method(method)), _) if looks_outside(class, method) => {
                    faults.push(format!("{class} calls {method}"));
                }
                (Some(_), Some(Constant::String(text))) if !is_table => {
                    names.insert(pool.file.pool.utf8(text).to_string());
                }
                _ => {}
            }
        }
    }
    names.retain(|name| name.contains('.') && !name.contains([' ', '/']));
    if faults.is_empty() { Ok(names) } else { Err(faults.join("; ")) }
}

fn looks_outside(caller: &Class, method: &Method) -> bool {
    let name = &*method.name.to_string();
    match &*method.class.name.to_string() {
        // A restore sets the one field in which this class keeps the answer.
        "jdk/internal/util/StaticProperty" => caller.name != "jdk/internal/loader/BootLoader" || name != "javaHome",
        "java/lang/System" if ["getenv", "lineSeparator"].contains(&name) => true,
        "jdk/internal/misc/Unsafe" if name == "allocateMemory0" => true,
        class => {
            method.is_native()
                && !SELF_CONTAINED.contains(&class)
                && !SELF_CONTAINED_METHODS.contains(&name)
                && journal::notes(method).is_none()
        }
    }
}
