//! `conf/web.xml`, the defaults of every app's descriptor.

use super::{is_listed, refuse, refuse_rule};
use crate::xml::Element;

/// The servlets that Serval has too: name, class and patterns.
const STOCK_SERVLETS: [(&str, &str, &str); 2] = [
    ("default", "org.apache.catalina.servlets.DefaultServlet", "/"),
    ("jsp", "org.apache.jasper.servlet.JspServlet", "*.jsp *.jspx"),
];

/// Serval's default, in minutes.
const SESSION_TIMEOUT: i64 = 30;

pub(super) fn check(descriptor: Element) {
    for element in descriptor.children() {
        match element.name() {
            "request-character-encoding" | "response-character-encoding" | "locale-encoding-mapping-list" => {}
            "mime-mapping" | "welcome-file-list" | "context-param" | "security-role" | "distributable" => {}
            "servlet" | "servlet-mapping" if is_stock_servlet(element) => {}
            "session-config" => element.children().for_each(check_session_setting),
            "filter" | "filter-mapping" => refuse_named(element, "filter-name"),
            "servlet" | "servlet-mapping" => refuse_named(element, "servlet-name"),
            _ => refuse(element),
        }
    }
}

fn refuse_named(element: Element, name: &str) {
    refuse_rule(element, &format!("<{}> {}", element.name(), element.text_of(name).unwrap_or_default()));
}

/// Another pattern for one of them can keep a file from being served as it is.
fn is_stock_servlet(element: Element) -> bool {
    STOCK_SERVLETS.iter().any(|(name, class, patterns)| {
        element.children().all(|child| match child.name() {
            "servlet-name" => child.text() == *name,
            "servlet-class" => child.text() == *class,
            "url-pattern" => patterns.split(' ').any(|pattern| pattern == child.text()),
            other => is_listed("init-param load-on-startup async-supported", other),
        })
    })
}

fn check_session_setting(setting: Element) {
    match setting.name() {
        "session-timeout" if setting.text().parse().is_ok_and(|minutes| !(1..SESSION_TIMEOUT).contains(&minutes)) => {}
        "cookie-config" => setting.children().filter(|child| child.name() != "http-only").for_each(refuse),
        _ => refuse(setting),
    }
}
