//! Reads `security-constraint` and `login-config`. Whatever is not understood here refuses the app.

use super::{page, url_patterns};
use crate::model::{AuthMethod, LoginConfig, ResourceCollection, SecurityConstraint};
use crate::problem::Severity;
use crate::xml::Element;

pub(super) fn constraint(element: Element) -> SecurityConstraint {
    element.expect_children("web-resource-collection auth-constraint user-data-constraint", Severity::Fatal);
    let collections: Vec<_> = element.named("web-resource-collection").map(collection).collect();
    if collections.is_empty() {
        element.refuse("<security-constraint> needs a <web-resource-collection>");
    }
    let roles = |auth: Element| {
        auth.expect_children("role-name", Severity::Fatal);
        auth.texts_of("role-name")
    };
    let confidential = |data: Element| {
        data.expect_children("transport-guarantee", Severity::Fatal);
        let guarantee = data.child("transport-guarantee")?;
        let is_confidential = guarantee.choice(&[("NONE", false), ("INTEGRAL", true), ("CONFIDENTIAL", true)])?;
        if !is_confidential && guarantee.text() != "NONE" {
            guarantee.refuse("write NONE in capitals, or CONFIDENTIAL: Tomcat takes any other spelling for the latter");
        }
        Some(is_confidential)
    };
    SecurityConstraint {
        collections,
        roles: element.child("auth-constraint").map(roles),
        confidential: element.child("user-data-constraint").and_then(confidential).unwrap_or(false),
    }
}

fn collection(element: Element) -> ResourceCollection {
    element.expect_children("web-resource-name url-pattern http-method http-method-omission", Severity::Fatal);
    if element.named("url-pattern").next().is_none() {
        element.refuse("<web-resource-collection> needs a <url-pattern>");
    }
    let (methods, omitted_methods) = (methods(element, "http-method"), methods(element, "http-method-omission"));
    if !methods.is_empty() && !omitted_methods.is_empty() {
        element.refuse("<web-resource-collection> takes <http-method> or <http-method-omission>, not both");
    }
    ResourceCollection { url_patterns: url_patterns(element), methods, omitted_methods }
}

/// Methods are compared exactly, so `get` or `GET, POST` would protect nothing.
fn methods(parent: Element, name: &str) -> Vec<String> {
    let method = |element: Element| {
        let text = element.text();
        if text.is_empty() || !text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_')) {
            element.refuse(format!("<{name}> is \"{text}\"; expected one method in capitals, such as GET"));
        }
        text
    };
    parent.named(name).map(method).collect()
}

pub(super) fn login(element: Element) -> LoginConfig {
    element.expect_children("auth-method realm-name form-login-config", Severity::Fatal);
    let methods = [
        ("BASIC", Some(AuthMethod::Basic)),
        ("FORM", Some(AuthMethod::Form)),
        ("CLIENT-CERT", Some(AuthMethod::ClientCert)),
        ("NONE", None),
    ];
    let mut login = LoginConfig {
        method: element.child("auth-method").and_then(|method| method.choice(&methods)).flatten(),
        realm_name: element.text_of("realm-name"),
        ..LoginConfig::default()
    };
    if let Some(form) = element.child("form-login-config") {
        login.login_page = page(form, "form-login-page");
        login.error_page = page(form, "form-error-page");
    } else if login.method == Some(AuthMethod::Form) {
        element.refuse("FORM login needs a <form-login-config>");
    }
    login
}
