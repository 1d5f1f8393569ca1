//! Runs apps on the VM: the Rust half of the servlet container. The half that implements the Servlet API is in `java/`.
//!
//! An [`Engine`] makes the shared class loaders, and a [`Generation`] for each version of an app. Requests reach Java
//! through `serval.container.Bridge`, and Java calls back through the functions in `natives`.
#![forbid(unsafe_code)]

mod class_caches;
mod class_path;
mod develop;
mod embedded;
mod engine;
mod exchanges;
mod forwarding;
mod generation;
mod jar;
mod natives;
mod origins;
mod request_head;
mod response_head;
mod restored;
mod session_store;
mod sessions;
mod threads;
mod timers;
pub mod toml_file;
mod tree;
pub mod users;

use std::fmt;

pub use class_caches::sweep as sweep_class_caches;
pub use class_path::file_reader;
pub use embedded::api_jars;
pub use engine::{Engine, EngineSettings};
pub use generation::{Figures, Generation};
pub use natives::log::{STANDARD_ERROR, STANDARD_OUTPUT};
pub use origins::ClassCopy;
pub use session_store::{SessionSettings, SessionStore};
pub use sessions::Sessions;

/// Classes of Tomcat that a descriptor may name, because the container has an equivalent.
pub const CONTAINER_CLASSES: &[&str] = &[
    "org.apache.catalina.servlets.DefaultServlet",
    "org.apache.catalina.filters.AddDefaultCharsetFilter",
    "org.apache.catalina.filters.CorsFilter",
    "org.apache.catalina.filters.FailedRequestFilter",
    "org.apache.catalina.filters.HttpHeaderSecurityFilter",
    "org.apache.catalina.filters.RemoteAddrFilter",
    "org.apache.catalina.filters.RemoteCIDRFilter",
    "org.apache.catalina.filters.RemoteIpFilter",
    "org.apache.catalina.filters.RequestDumperFilter",
    "org.apache.catalina.filters.SetCharacterEncodingFilter",
];

/// A failure, as text only: a Java exception would keep its generation from being unloaded.
#[derive(Debug, Clone)]
pub struct Error {
    message: String,
    stack_trace: String,
}

impl Error {
    fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), stack_trace: String::new() }
    }

    /// Empty unless the failure arose in Java.
    pub fn stack_trace(&self) -> String {
        self.stack_trace.clone()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<serval_vm::JavaError> for Error {
    fn from(error: serval_vm::JavaError) -> Error {
        Error { message: error.to_string(), stack_trace: error.stack_trace() }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::new(error.to_string())
    }
}
