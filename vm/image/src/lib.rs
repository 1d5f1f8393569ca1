//! Where the bootstrap loader's bytes come from: an installed JDK, its module image, and appended folders and jars.

mod boot_path;
mod compression;
mod image;
mod inflate;
mod jar;
mod jdk;

pub use boot_path::BootPath;
pub use image::Image;
pub use inflate::inflate;
pub use jar::{EntryName, Jar, is_signature};
pub use jdk::{Jdk, NotFound, SUPPORTED_RELEASE};

use std::io;
use std::path::Path;

fn damaged(problem: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

/// Adds the file's name to an error.
fn in_file(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
