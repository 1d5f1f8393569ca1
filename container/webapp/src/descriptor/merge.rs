//! Merges fragments and annotations into a descriptor (Servlet 6.1, section 8.2.3).
//!
//! The main descriptor wins wherever it speaks. Where it is silent, the lower ones must agree with each other.

use std::collections::BTreeMap;

use super::Part;
use crate::model::*;
use crate::problem::{Place, Problems};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layer {
    /// Those of `WEB-INF/classes`, below `web.xml`.
    OwnAnnotations,
    /// Those of a jar, below its fragment.
    JarAnnotations,
    Fragments,
}

pub(crate) fn merge(main: Part, lower: Vec<Part>, layer: Layer, problems: &Problems) -> Part {
    let mut merged = main.clone();
    if layer == Layer::OwnAnnotations {
        let is_mapped = |name: &String| main.descriptor.filter_mappings.iter().any(|it| it.filter == *name);
        let names = main.descriptor.filters.iter().map(|filter| filter.name.clone());
        merged.unsettled_filters = names.filter(|name| !is_mapped(name)).collect();
    }
    let mut settled = main.descriptor.clone();
    settled.filter_mappings.retain(|mapping| !main.unsettled_filters.contains(&mapping.filter));
    for part in lower {
        let merger = Merger { place: Place::file(&part.file), layer, problems };
        merger.descriptor(&settled, &mut merged.descriptor, part.descriptor);
        for (key, place) in part.places {
            merged.places.entry(key).or_insert(place);
        }
    }
    merged
}

/// Each method takes what the main descriptor says, the result so far, and what one lower descriptor says.
struct Merger<'a> {
    place: Place,
    layer: Layer,
    problems: &'a Problems,
}

/// Merges the named fields of one struct, each by `Merger::one` or `Merger::map`.
macro_rules! fields {
    ($merger:ident.$method:ident, $owner:expr, $main:expr, $into:expr, $from:expr, $($field:ident),+) => {
        $($merger.$method(
            &format!("{} of {}", stringify!($field).replace('_', " "), $owner),
            &$main.$field,
            &mut $into.$field,
            $from.$field,
        );)+
    };
}

impl Merger<'_> {
    fn descriptor(&self, main: &Descriptor, into: &mut Descriptor, from: Descriptor) {
        fields!(self.one, "the app", main, into, from, request_encoding, response_encoding);
        fields!(self.map, "the app", main, into, from, context_parameters, mime_mappings, locale_encodings);
        fields!(self.map, "the app", main.jsp, into.jsp, from.jsp, taglibs);
        fields!(self.one, "the app", main.security, into.security, from.security, login);
        add_missing(&mut into.listeners, from.listeners);
        add_missing(&mut into.welcome_files, from.welcome_files);
        into.jsp.property_groups.extend(from.jsp.property_groups);
        into.security.constraints.extend(from.security.constraints);
        into.security.roles.extend(from.security.roles);
        into.security.deny_uncovered_methods |= from.security.deny_uncovered_methods;
        self.session(&main.session, &mut into.session, from.session);
        self.naming(&main.naming, &mut into.naming, from.naming);
        from.servlets.into_iter().for_each(|servlet| self.servlet(&main.servlets, &mut into.servlets, servlet));
        from.filters.into_iter().for_each(|filter| self.filter(&main.filters, &mut into.filters, filter));
        from.filter_mappings.into_iter().for_each(|it| self.filter_mapping(main, &mut into.filter_mappings, it));
        from.error_pages.into_iter().for_each(|page| self.error_page(&main.error_pages, &mut into.error_pages, page));

        // An annotation that claims one of the descriptor's patterns stays, and is reported as a clash later.
        let overruled = |mapping: &ServletMapping| {
            let same_pattern =
                |it: &ServletMapping| self.layer == Layer::Fragments && it.url_pattern == mapping.url_pattern;
            main.servlet_mappings.iter().any(|it| it.servlet == mapping.servlet || same_pattern(it))
        };
        into.servlet_mappings.extend(from.servlet_mappings.into_iter().filter(|mapping| !overruled(mapping)));
    }

    /// The specification lets any mapping of the main descriptor replace an annotation's. Tomcat keeps more of the
    /// annotations in `WEB-INF/classes`, and the filter may be a guard.
    fn filter_mapping(&self, main: &Descriptor, all: &mut Vec<FilterMapping>, from: FilterMapping) {
        let has_target = !from.url_patterns.is_empty() || !from.servlet_names.is_empty();
        let Some(first) = main.filter_mappings.iter().position(|it| it.filter == from.filter) else {
            return all.extend(has_target.then_some(from));
        };
        if self.layer != Layer::OwnAnnotations {
            return;
        }
        let declared = &mut all[first];
        if declared.url_patterns.is_empty() {
            declared.url_patterns.clone_from(&from.url_patterns);
        }
        if declared.dispatchers.is_empty() {
            declared.dispatchers.extend(from.dispatchers.iter().chain([&Dispatcher::Request]));
        }
        if has_target && !main.filters.iter().any(|filter| filter.name == from.filter) {
            all.push(from);
        }
    }

    fn servlet(&self, main: &[Servlet], all: &mut Vec<Servlet>, mut from: Servlet) {
        let Some(into) = all.iter_mut().find(|it| it.name == from.name) else { return all.push(from) };
        let main = main.iter().find(|it| it.name == from.name).cloned().unwrap_or_default();
        if main.class.is_some() || main.jsp_file.is_some() {
            (from.class, from.jsp_file) = (None, None);
        }
        let owner = format!("the servlet {}", from.name);
        fields!(self.one, owner, main, into, from, class, jsp_file, load_on_startup, enabled, async_supported);
        fields!(self.one, owner, main, into, from, run_as, multipart);
        fields!(self.map, owner, main, into, from, init_parameters, role_links);
    }

    fn filter(&self, main: &[Filter], all: &mut Vec<Filter>, from: Filter) {
        let Some(into) = all.iter_mut().find(|it| it.name == from.name) else { return all.push(from) };
        let main = main.iter().find(|it| it.name == from.name).cloned().unwrap_or_default();
        let owner = format!("the filter {}", from.name);
        fields!(self.one, owner, main, into, from, class, async_supported);
        fields!(self.map, owner, main, into, from, init_parameters);
    }

    fn error_page(&self, main: &[ErrorPage], all: &mut Vec<ErrorPage>, from: ErrorPage) {
        let same_error = |page: &ErrorPage| (page.status, &page.exception) == (from.status, &from.exception);
        match all.iter().find(|page| same_error(page)) {
            None => all.push(from),
            Some(page) if *page != from && !main.iter().any(same_error) => {
                self.conflict(&format!("error page that is {} here", from.location));
            }
            Some(_) => {}
        }
    }

    fn session(&self, main: &SessionConfig, into: &mut SessionConfig, from: SessionConfig) {
        fields!(self.one, "sessions", main, into, from, timeout_minutes);
        let owner = "the session cookie";
        fields!(self.one, owner, main.cookie, into.cookie, from.cookie, name, domain, path, http_only, secure, max_age);
        fields!(self.map, owner, main.cookie, into.cookie, from.cookie, attributes);
        if into.tracking_modes.is_empty() {
            into.tracking_modes = from.tracking_modes;
        } else if main.tracking_modes.is_empty()
            && !from.tracking_modes.is_empty()
            && into.tracking_modes != from.tracking_modes
        {
            self.conflict("tracking modes of sessions");
        }
    }

    fn naming(&self, main: &Naming, into: &mut Naming, from: Naming) {
        // Injection targets add up even where the main descriptor's entry wins.
        for (name, entry) in from.environment.iter().filter(|(name, _)| main.environment.contains_key(*name)) {
            let targets = &mut into.environment.entry(name.clone()).or_default().injection_targets;
            add_missing(targets, entry.injection_targets.clone());
        }
        for (name, entry) in from.references.iter().filter(|(name, _)| main.references.contains_key(*name)) {
            let targets = &mut into.references.entry(name.clone()).or_default().injection_targets;
            add_missing(targets, entry.injection_targets.clone());
        }
        fields!(self.map, "the app", main, into, from, environment, references, resources, post_construct, pre_destroy);
    }

    fn one<T: PartialEq>(&self, what: &str, main: &Option<T>, into: &mut Option<T>, from: Option<T>) {
        if into.is_none() {
            *into = from;
        } else if main.is_none() && from.is_some() && *into != from {
            self.conflict(what);
        }
    }

    fn map<T: PartialEq>(
        &self,
        what: &str,
        main: &BTreeMap<String, T>,
        into: &mut BTreeMap<String, T>,
        from: BTreeMap<String, T>,
    ) {
        for (key, value) in from.into_iter().filter(|(key, _)| !main.contains_key(key)) {
            if into.get(&key).is_some_and(|earlier| *earlier != value) {
                self.conflict(&format!("value of {key} in the {what}"));
            }
            into.insert(key, value);
        }
    }

    fn conflict(&self, what: &str) {
        let other = if self.layer == Layer::Fragments { "jar" } else { "annotated class" };
        self.problems
            .add(self.place.fatal(format!("another {other} disagrees about the {what}; settle it in web.xml")));
    }
}

fn add_missing<T: PartialEq>(into: &mut Vec<T>, from: Vec<T>) {
    for item in from {
        if !into.contains(&item) {
            into.push(item);
        }
    }
}
