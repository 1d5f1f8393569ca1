//! What an app finds under `java:comp/env`, and where it is injected.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Parameters;

/// Entries are keyed by their name below `java:comp/env/`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Naming {
    pub environment: BTreeMap<String, EnvironmentEntry>,
    /// `resource-ref`, `resource-env-ref` and `message-destination-ref`.
    pub references: BTreeMap<String, ResourceReference>,
    /// `Resource` elements of `context.xml` and `data-source` elements, overridden by the server's settings.
    pub resources: BTreeMap<String, Resource>,
    /// Method names by class.
    pub post_construct: BTreeMap<String, String>,
    pub pre_destroy: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct EnvironmentEntry {
    /// If absent, the type of the injection target, or else `java.lang.String`.
    pub type_name: Option<String>,
    /// An entry with neither a value nor a lookup name is not bound.
    pub value: Option<String>,
    pub lookup_name: Option<String>,
    pub injection_targets: Vec<InjectionTarget>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ResourceReference {
    pub type_name: Option<String>,
    pub lookup_name: Option<String>,
    pub injection_targets: Vec<InjectionTarget>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct InjectionTarget {
    pub class: String,
    /// A field or a JavaBeans property.
    pub name: String,
}

/// An object that the container makes for the app, such as a pooled `javax.sql.DataSource`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Resource {
    pub type_name: String,
    /// Every other attribute as Tomcat spells it: `factory`, `driverClassName`, `url`, `maxTotal` and so on.
    pub properties: Parameters,
}

impl Resource {
    pub const DATA_SOURCE: &str = "javax.sql.DataSource";
}
