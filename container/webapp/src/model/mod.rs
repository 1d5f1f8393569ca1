//! The model of an app: all that the servlet container needs to start it.
//!
//! Class names are binary names with dots. An `Option` is `None` where the app said nothing, so that the container's
//! default applies. Text is trimmed, and its `${...}` placeholders are already replaced.

mod context;
mod descriptor;
mod jsp;
mod naming;
mod security;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use context::*;
pub use descriptor::*;
pub use jsp::*;
pub use naming::*;
pub use security::*;

/// One version of an app, read and checked.
#[derive(Debug, Clone, Default, Serialize)]
pub struct WebApp {
    /// Folders of static files, in lookup order: the app's own, then each jar's `META-INF/resources`.
    pub document_roots: Vec<PathBuf>,
    /// What the app's loader searches, in order: the classes folder, then the jars by name. None is in `webapps`.
    pub class_path: Vec<PathBuf>,
    /// For each jar of the class path that lost its signature by translation, the jar as it was signed.
    pub signed_originals: BTreeMap<PathBuf, PathBuf>,
    /// A project's folders of sources.
    pub source_roots: Vec<PathBuf>,
    /// Which package the app's classes take the Servlet API from.
    pub namespace: Namespace,
    /// `web.xml` with the fragments, the annotations and the entries of `context.xml` merged in.
    pub descriptor: Descriptor,
    /// What `META-INF/context.xml` sets beyond parameters and naming entries.
    pub context: Context,
    /// File names of the jars in fragment order, if any descriptor asks for an order (`ServletContext.ORDERED_LIBS`).
    pub ordered_libs: Option<Vec<String>>,
    /// In the order in which they run: those of `lib/`, then the app's own.
    pub initializers: Vec<Initializer>,
    /// Classes for the WebSocket container: `@ServerEndpoint` classes, `Endpoint`s and `ServerApplicationConfig`s.
    pub websocket_classes: Vec<String>,
    /// Whether the app has a JSP page or a tag file, or names one as a servlet.
    pub has_jsp: bool,
    /// Whether a tag library may declare a listener.
    pub has_tag_listeners: bool,
    /// The tag library descriptors on the app's class path and in `lib/`: the jar or folder, and the entry's name.
    pub tag_libraries: Vec<(PathBuf, String)>,
}

/// The package of the Servlet API that an app was compiled against.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Namespace {
    #[default]
    Jakarta,
    Javax,
}

/// A `ServletContainerInitializer`, with the answer to its `@HandlesTypes`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Initializer {
    pub class: String,
    /// Whether it comes from `lib/`.
    pub is_shared: bool,
    /// The app's classes that extend, implement or are annotated with a handled type. If empty, `onStartup` gets null.
    pub handled_classes: Vec<String>,
}

/// Names with their values.
pub type Parameters = BTreeMap<String, String>;
