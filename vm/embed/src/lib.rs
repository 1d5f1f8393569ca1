//! The VM as a program embeds it, and the `java` launcher.
//!
//! A thread is outside the VM, and so never delays a collection, except during a call of its [`Env`].

mod allocator;
mod env;
mod error;
mod fault;
mod idle;
mod inspect;
mod launcher;
mod natives;
mod options;
pub mod snapshot;
mod start;
mod swap;
mod tenant;
mod value;
mod vm;

pub use env::{ClassOrigin, Env, MethodRef};
pub use error::JavaError;
pub use inspect::{ClassFigures, Pause, PauseKind, Tally, ThreadFigures};
pub use launcher::run_java;
pub use options::Options;
pub use serval_heap::SpaceUsage;
pub use serval_runtime::build_stamp;
pub use serval_runtime::class::{ClassCache, Content, LoaderFigures, digest};
pub use serval_runtime::compiled::store_code_in;
pub use serval_runtime::thread::Scheduler;
pub use start::StartError;
pub use swap::{Edit, SwapRules};
pub use tenant::{Collision, Leak, Tenant, TenantFigures};
pub use value::{Object, Value};
pub use vm::{HeapFigures, Vm};
