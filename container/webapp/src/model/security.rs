//! Security constraints, roles and the login method.

use std::collections::BTreeSet;

use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Security {
    pub constraints: Vec<SecurityConstraint>,
    pub login: Option<LoginConfig>,
    pub roles: BTreeSet<String>,
    pub deny_uncovered_methods: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct SecurityConstraint {
    pub collections: Vec<ResourceCollection>,
    /// `None` lets everyone in and an empty list nobody. May hold `*` and `**`.
    pub roles: Option<Vec<String>>,
    /// The transport guarantee is `CONFIDENTIAL` or `INTEGRAL`.
    pub confidential: bool,
}

/// At most one of `methods` and `omitted_methods` has entries. With neither, all methods are covered.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ResourceCollection {
    pub url_patterns: Vec<String>,
    pub methods: Vec<String>,
    pub omitted_methods: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct LoginConfig {
    pub method: Option<AuthMethod>,
    pub realm_name: Option<String>,
    /// Both pages are present if the method is `Form`, and start with a slash.
    pub login_page: Option<String>,
    pub error_page: Option<String>,
}

/// Serializes as the values of `HttpServletRequest.getAuthType`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum AuthMethod {
    Basic,
    Form,
    ClientCert,
}
