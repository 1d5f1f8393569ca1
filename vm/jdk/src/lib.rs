//! All that depends on a JDK's release: its native methods and its boot.
//!
//! A native method of the JDK that needs the VM is a builtin, written in Rust. Each module that has some offers a `match`
//! from class and method name to code, so nothing is registered at start-up. All others bind through JNI to the JDK's
//! own libraries.

mod assertions;
mod boot;
mod builtins;
mod collisions;
mod exports;
mod invoke;
mod leaves;
mod libraries;
mod library;
mod management;
mod reflect;
mod retire;
mod scheduled;
mod settings;
mod signals;
pub mod snapshot;
mod threads;

pub use assertions::Assertions;
pub use boot::{BootError, BootOptions, boot, shut_down};
pub use collisions::{Collision, WriteObserver, collisions_of, locking_library_of, observe_writes_of};
pub use libraries::set_host_natives;
pub use management::{ThreadFigures, thread_dump, thread_figures};
pub use retire::{Leak, evict, remember_standard_streams, sweep};
pub(crate) use settings::settings;
pub use threads::new_thread_object;
