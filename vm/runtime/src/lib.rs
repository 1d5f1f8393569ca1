//! The running VM: loaders, linking, initialization, threads, monitors and the interpreter.
//!
//! Three rules hold throughout.
//!
//! - A [`Thread`] is either inside the VM, where it may touch the heap and must reach a safepoint soon, or
//!   [outside](Thread::outside), where it may block and must not touch the heap.
//! - Rust code holds objects as [`Obj`] handles. A raw [`Ref`] is valid only until the next safepoint, and any function
//!   that takes a `&Thread` may reach one. No Rust lock is held across a safepoint.
//! - Classes, methods and fields are `&'static`, but live only as long as their loader is reachable. Whoever keeps one
//!   across a safepoint also keeps an instance, a frame or the [mirror](Class::mirror) of its class.

pub mod backtrace;
pub mod class;
pub mod compiled;
mod config;
mod error;
pub mod inspect;
pub mod interpreter;
mod invoke;
mod known;
mod library;
pub mod memory;
pub mod native;
pub mod object;
pub mod snapshot;
mod stamp;
pub mod tenant;
pub mod thread;
mod value;
mod vm;

pub use class::{Class, Field, Loader, Method, Module, Package};
pub use config::{CompileMode, Config};
pub use error::{Result, Thrown, exception};
pub use known::{KnownClass, KnownField, KnownMethod, classes, fields};
pub use library::{BootClass, Library, Linkage};
pub use object::{Global, Obj, Root, Stored, Weak};
pub use serval_classfile::{Kind, Name, flags};
pub use serval_heap::Ref;
pub use stamp::build_stamp;
pub use thread::{StackFrame, Thread};
pub use value::{Slot, Value};
pub use vm::{Vm, vm};
