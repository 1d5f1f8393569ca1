//! Objects, as Rust code holds, reads and makes them.

mod access;
mod allocate;
mod boxing;
mod copy;
pub(crate) mod global;
pub(crate) mod handle;
pub mod hash;
pub(crate) mod intern;
pub mod raw;
mod root;
mod string;

pub use access::{Primitive, Stored};
pub(crate) use allocate::write_header;
pub use copy::copy_array_unchecked_elements;
pub use global::{Global, Weak};
pub use handle::Obj;
pub use root::Root;
