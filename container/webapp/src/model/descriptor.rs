//! The elements of `web.xml` and `web-fragment.xml`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{JspConfig, Naming, Parameters, Security};

/// A deployment descriptor.
///
/// Of the annotations, `@WebServlet`, `@WebFilter` and `@WebListener` are merged in. The others (`@MultipartConfig`,
/// `@ServletSecurity`, `@RunAs`, `@DeclareRoles`, `@Resource`, `@PostConstruct`, `@PreDestroy`) also apply to classes
/// that are registered at run time, so the container reads them from the loaded class.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Descriptor {
    pub version: Version,
    /// Annotations on classes are to be ignored.
    pub metadata_complete: bool,
    pub display_name: Option<String>,
    pub context_parameters: Parameters,
    pub listeners: Vec<String>,
    pub servlets: Vec<Servlet>,
    /// Each pattern occurs once. It may name `default` or `jsp` without a declaration in `servlets`.
    pub servlet_mappings: Vec<ServletMapping>,
    pub filters: Vec<Filter>,
    /// In chain order.
    pub filter_mappings: Vec<FilterMapping>,
    pub session: SessionConfig,
    /// Media types by extension, which is in lower case and has no dot.
    pub mime_mappings: BTreeMap<String, String>,
    /// Empty if the app lists none.
    pub welcome_files: Vec<String>,
    pub error_pages: Vec<ErrorPage>,
    /// Character encodings by locale.
    pub locale_encodings: BTreeMap<String, String>,
    pub request_encoding: Option<String>,
    pub response_encoding: Option<String>,
    pub jsp: JspConfig,
    pub security: Security,
    pub naming: Naming,
}

/// The version of the Servlet specification that a descriptor is written for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Default for Version {
    fn default() -> Self {
        Version { major: 6, minor: 1 }
    }
}

/// A servlet. With neither `class` nor `jsp_file`, an initializer is expected to complete the registration.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Servlet {
    pub name: String,
    pub class: Option<String>,
    pub jsp_file: Option<String>,
    pub init_parameters: Parameters,
    pub load_on_startup: Option<i32>,
    /// A disabled servlet keeps its mappings, so that nothing else serves its paths.
    pub enabled: Option<bool>,
    pub async_supported: Option<bool>,
    pub run_as: Option<String>,
    /// The app's role for each role name that the servlet's code uses.
    pub role_links: BTreeMap<String, String>,
    pub multipart: Option<MultipartConfig>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct MultipartConfig {
    pub location: Option<String>,
    pub max_file_size: Option<i64>,
    pub max_request_size: Option<i64>,
    pub file_size_threshold: Option<i32>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ServletMapping {
    /// Valid and percent-decoded: empty, `/`, `/exact`, `/prefix/*` or `*.extension`.
    pub url_pattern: String,
    pub servlet: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Filter {
    pub name: String,
    pub class: Option<String>,
    pub init_parameters: Parameters,
    pub async_supported: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct FilterMapping {
    pub filter: String,
    /// `*` stands for every path, and for a dispatch by name.
    pub url_patterns: Vec<String>,
    /// `*` stands for every servlet.
    pub servlet_names: Vec<String>,
    /// Never empty once the descriptors are merged.
    pub dispatchers: BTreeSet<Dispatcher>,
}

/// Serializes as the constants of `DispatcherType`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Dispatcher {
    Forward,
    Include,
    Request,
    Async,
    Error,
}

impl Dispatcher {
    pub(crate) const NAMES: [(&str, Dispatcher); 5] = [
        ("FORWARD", Dispatcher::Forward),
        ("INCLUDE", Dispatcher::Include),
        ("REQUEST", Dispatcher::Request),
        ("ASYNC", Dispatcher::Async),
        ("ERROR", Dispatcher::Error),
    ];
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct SessionConfig {
    pub timeout_minutes: Option<i32>,
    pub cookie: CookieConfig,
    /// Empty if the app lists none.
    pub tracking_modes: BTreeSet<TrackingMode>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct CookieConfig {
    pub name: Option<String>,
    pub domain: Option<String>,
    pub path: Option<String>,
    pub http_only: Option<bool>,
    pub secure: Option<bool>,
    pub max_age: Option<i32>,
    pub attributes: Parameters,
}

/// Serializes as the constants of `SessionTrackingMode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum TrackingMode {
    Cookie,
    Url,
    Ssl,
}

/// With neither `status` nor `exception`, the page for every other error.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ErrorPage {
    pub status: Option<u16>,
    pub exception: Option<String>,
    /// Starts with a slash.
    pub location: String,
}
