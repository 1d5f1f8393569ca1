//! The native methods at the core of `java.base`: objects, classes, loaders, threads and `Unsafe`.
//!
//! One that cannot throw is written once, as a [`Leaf`], which also serves as its native method.

pub(crate) mod buffer;
pub(crate) mod caller;
mod class;
mod loader;
mod memory;
mod module;
mod object;
mod reference;
pub(crate) mod runtime;
pub(crate) mod stack_trace;
mod thread;
mod unsafe_access;

use std::sync::Arc;

use serval_runtime::native::{self, Leaf, Native};
use serval_runtime::{Class, Method, Ref, Slot, Thread, Value, exception};

use crate::signals;

pub(crate) fn builtin(class: &str, name: &str, _descriptor: &str) -> Option<Native> {
    let find = match class {
        "java/lang/Class" => class::find,
        "java/lang/ClassLoader" | "jdk/internal/loader/BootLoader" => loader::find,
        "java/lang/Module" => module::find,
        "java/lang/Object" | "java/lang/String" => object::find,
        "java/lang/Runtime" | "java/lang/Shutdown" | "java/lang/System" => runtime::find,
        "jdk/internal/misc/VM" => |name: &str| runtime::find(name).or_else(|| caller::find(name)),
        "jdk/internal/util/SystemProps$Raw" | "java/util/concurrent/atomic/AtomicLong" => runtime::find,
        "java/lang/Thread" => thread::find,
        "java/lang/Throwable" | "java/lang/StackTraceElement" | "java/lang/NullPointerException" => stack_trace::find,
        "java/lang/SecurityManager" | "java/security/AccessController" | "jdk/internal/reflect/Reflection" => {
            caller::find
        }
        "java/lang/ref/Reference" => reference::find,
        "jdk/internal/vm/VMSupport" | "jdk/internal/vm/vector/VectorSupport" => runtime::find,
        "jdk/internal/misc/CDS" => runtime::find_archive,
        "jdk/internal/misc/Signal" => signals::find,
        "jdk/internal/misc/Unsafe" => unsafe_access::find,
        "jdk/internal/misc/ScopedMemoryAccess" => memory::find,
        "jdk/internal/perf/Perf" | "jdk/internal/jimage/NativeImageBuffer" => buffer::find,
        _ => return None,
    };
    if name == "registerNatives" { Some(constant(())) } else { find(name) }
}

pub(crate) fn leaf(method: &'static Method) -> Option<Leaf> {
    let name = str::from_utf8(&method.name).ok().filter(|_| method.is_native())?;
    match &method.class.name[..] {
        b"java/lang/Class" | b"jdk/internal/reflect/Reflection" => class::find_leaf(name),
        b"java/lang/Object" | b"java/lang/Float" | b"java/lang/Double" | b"java/lang/StringUTF16" => {
            object::find_leaf(name)
        }
        b"java/lang/System" => object::find_leaf(name).or_else(|| runtime::find_leaf(name)),
        b"java/lang/Thread" => thread::find_leaf(name),
        b"java/lang/ref/Reference" | b"java/lang/ref/PhantomReference" => reference::find_leaf(name),
        b"jdk/internal/misc/Unsafe" => unsafe_access::find_leaf(name),
        _ => None,
    }
}

/// The native method for a leaf that never declines.
pub(crate) fn from_leaf(method: &'static Method) -> Option<Native> {
    let leaf = leaf(method)?;
    Some(Arc::new(move |_, mut slots| {
        let mut words = [0; 8];
        for (word, kind) in words.iter_mut().zip(method.body().parameters) {
            *word = Slot::bits(slots, *kind);
            slots = &slots[kind.slots()..];
        }
        let [a, b, c, d, e, f, g, h] = words;
        // SAFETY: these are the arguments of the leaf's own method.
        Ok(unsafe { leaf(a, b, c, d, e, f, g, h) })
    }))
}

/// Makes a [`Leaf`] from a closure over its words. The body is an unsafe context, in which references are live.
macro_rules! new_leaf {
    (|$($word:pat_param),*| $body:expr) => {{
        #[allow(unused_unsafe)]
        unsafe extern "C" fn leaf(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64) -> u64 {
            let [$($word,)* ..] = [a, b, c, d, e, f, g, h];
            // SAFETY: a leaf is given its method's arguments, and reaches no safepoint.
            unsafe { $body }
        }
        leaf as serval_runtime::native::Leaf
    }};
}
use new_leaf;

fn reference(word: u64) -> Ref {
    Ref(word as u32)
}

/// # Safety
/// `word` must hold a live `java.lang.Class`.
unsafe fn mirrored(word: u64) -> &'static Class {
    // SAFETY: by the caller.
    unsafe { Class::from_raw_mirror(reference(word)) }
}

/// A method that ignores its arguments.
pub(crate) fn constant(value: impl Into<Value> + Copy + Send + Sync + 'static) -> Native {
    native::builtin(move |_: &Thread| Ok(value))
}

pub(crate) fn unsupported(what: &'static str) -> Native {
    Arc::new(move |thread, _| {
        Err(thread.throw(exception::UNSUPPORTED_OPERATION, format!("Serval does not support {what}")))
    })
}
