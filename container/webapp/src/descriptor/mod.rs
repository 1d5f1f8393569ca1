//! `web.xml` and `web-fragment.xml` of every version: reading, ordering and merging.

mod merge;
mod naming;
mod ordering;
mod security;
mod web;

use std::collections::HashMap;

pub(crate) use merge::{Layer, merge};
pub(crate) use naming::relative_name;
pub(crate) use ordering::{Ordering, Slot, order};
pub(crate) use web::read;

use crate::model::Descriptor;
use crate::problem::Place;
use crate::xml::Element;

/// A descriptor with what is known about its origin.
#[derive(Debug, Clone, Default)]
pub(crate) struct Part {
    pub descriptor: Descriptor,
    pub file: String,
    pub ordering: Ordering,
    /// `web.xml`'s `absolute-ordering`.
    pub absolute_ordering: Option<Vec<Slot>>,
    /// Filters that `web.xml` declares and only annotations map. Tomcat drops such mappings and takes the fragments'.
    /// Here both hold.
    unsettled_filters: Vec<String>,
    places: HashMap<(Subject, String), Place>,
}

/// The kinds of things that can be found wrong only after merging, when their elements are gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    /// By its name.
    Servlet,
    Filter,
    Listener,
    /// By its pattern.
    ServletMapping,
    /// By its filter's name.
    FilterMapping,
}

impl Part {
    pub fn empty(file: &str) -> Part {
        Part { file: file.to_owned(), ..Part::default() }
    }

    pub fn note(&mut self, subject: Subject, key: &str, place: Place) {
        self.places.insert((subject, key.to_owned()), place);
    }

    pub fn place_of(&self, subject: Subject, key: &str) -> Place {
        self.places.get(&(subject, key.to_owned())).cloned().unwrap_or_else(|| Place::file(&self.file))
    }
}

/// Percent-decodes a URL pattern and checks its form (Servlet 6.1, section 12.2).
pub(crate) fn url_pattern(text: &str) -> Result<String, String> {
    let invalid = |reason: &str| format!("invalid URL pattern \"{text}\": {reason}");
    let pattern = percent_encoding::percent_decode_str(text).decode_utf8().map_err(|_| invalid("it is not UTF-8"))?;
    if pattern.contains(['\r', '\n']) {
        Err(invalid("it has a line break"))
    } else if pattern.starts_with("*.") {
        if pattern.contains('/') { Err(invalid("an extension cannot have a slash")) } else { Ok(pattern.into_owned()) }
    } else if !pattern.is_empty() && !pattern.starts_with('/') {
        Err(invalid("it must start with \"/\" or \"*.\""))
    } else if pattern.contains("*.") {
        Err(invalid("it can give a path (/a/*) or an extension (*.b), but not both"))
    } else {
        Ok(pattern.into_owned())
    }
}

/// The valid patterns among the element's `url-pattern` children.
fn url_patterns(parent: Element) -> Vec<String> {
    let read = |element: Element| {
        let pattern = url_pattern(&element.text()).map_err(|message| element.refuse(message)).ok()?;
        if !pattern.starts_with("*.") && pattern.trim_end_matches("/*").contains('*') {
            element.warn(format!("in the pattern \"{pattern}\", * is no wildcard: only a final /* is one"));
        }
        Some(pattern)
    };
    parent.named("url-pattern").filter_map(read).collect()
}

/// The text of a child that names a page of the app.
fn page(parent: Element, name: &str) -> Option<String> {
    let location = parent.required(name)?;
    if !location.starts_with('/') {
        parent.child(name)?.refuse(format!("<{name}> is \"{location}\"; it must start with \"/\""));
    }
    Some(location)
}
