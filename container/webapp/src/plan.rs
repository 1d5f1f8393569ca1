//! What the deployer hands to the servlet engine.

use std::path::PathBuf;
use std::sync::Arc;

use crate::WebApp;

/// A generation of an app to be made.
pub struct Plan {
    pub name: String,
    pub number: u64,
    /// Decoded; empty for the root app.
    pub context_path: String,
    pub app: Arc<WebApp>,
    /// Whether the app's loader is parent-first.
    pub delegate: bool,
    /// The app's, which outlasts the generation.
    pub temp_folder: PathBuf,
    /// The container's, for this generation alone.
    pub scratch_folder: PathBuf,
    /// The early servlets whose failure leaves the rest of the app running. `None` stands for all.
    pub servlets_that_may_fail: Option<Vec<String>>,
    /// The limit on its live heap.
    pub max_heap: Option<u64>,
    /// Whether a sweep also cuts what shared code's own data holds.
    pub force_unload: bool,
    /// Called in place of `System.exit`. Must not block.
    pub on_exit: Box<dyn Fn() + Send + Sync>,
}
