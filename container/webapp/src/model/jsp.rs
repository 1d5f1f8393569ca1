//! The `jsp-config` element.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Parameters;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct JspConfig {
    /// Locations of tag library descriptors, by URI.
    pub taglibs: BTreeMap<String, String>,
    pub property_groups: Vec<JspPropertyGroup>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct JspPropertyGroup {
    pub url_patterns: Vec<String>,
    pub include_preludes: Vec<String>,
    pub include_codas: Vec<String>,
    /// The single-valued elements by name, such as `el-ignored` and `page-encoding`. Jasper takes them as text.
    pub properties: Parameters,
}
