//! The Java Native Interface, version 10: calls into native methods, the function table, and the invocation interface.
//!
//! Native code runs outside the VM, and each function of the table comes inside for as long as it takes. As on HotSpot,
//! native code is trusted to keep the specification's rules: its pointers are not checked.

mod arrays;
mod bind;
mod calls;
mod classes;
mod env;
mod exceptions;
mod fields;
mod invocation;
mod mangle;
mod references;
mod strings;
mod table;
mod variadic;

use std::sync::OnceLock;

pub use bind::{bind, run_library_hook};
pub use env::{Env, Handle, with_env};
pub use invocation::is_supported_version;
pub use mangle::symbol_names;
use serval_runtime::{Field, Method, Obj, Result, Thread};

/// What JNI needs from the class library.
pub struct Hooks {
    /// The method of a `java.lang.reflect.Method` or `Constructor`.
    pub method_from_reflected: fn(&Obj) -> &'static Method,
    pub field_from_reflected: fn(&Obj) -> &'static Field,
    /// A `java.lang.reflect.Method` or `Constructor`.
    pub reflect_method: fn(&Thread, &'static Method) -> Result<Obj>,
    pub reflect_field: fn(&Thread, &'static Field) -> Result<Obj>,
    pub make_thread: MakeThread,
}

/// Gives a thread that has just attached its `java.lang.Thread`. Without a group it joins the main one.
pub type MakeThread = fn(&Thread, name: Option<&str>, group: Option<Obj>, daemon: bool) -> Result<()>;

static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// Call it once, before any native code runs.
pub fn install(hooks: Hooks) {
    HOOKS.get_or_init(|| hooks);
}

fn hooks() -> &'static Hooks {
    HOOKS.get().expect("the class library has installed its hooks")
}

const OK: i32 = 0;
const FAILED: i32 = -1;
