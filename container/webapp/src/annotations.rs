//! Turns `@WebServlet`, `@WebFilter` and `@WebListener` into descriptors (Servlet 6.1, section 8.1).

use crate::class_summary::{Annotation, ClassSummary};
use crate::descriptor::{Part, Subject, url_pattern};
use crate::files::Library;
use crate::model::*;
use crate::problem::{Place, Problems};

/// One descriptor for each annotation in the library, in the order of class names. As on Tomcat, a class counts even if
/// another of its name hides it: a patched copy of a filter need not repeat the annotation.
pub(crate) fn read(library: &Library, namespace: Namespace, problems: &Problems) -> Vec<Part> {
    let mut parts = Vec::new();
    for class in &library.contents.classes {
        // A javax app is translated as it loads, so it can use either package. For a jakarta app, javax is dead code.
        let usable = |annotation: &&Annotation| namespace == Namespace::Javax || annotation.namespace == namespace;
        for annotation in class.web_annotations.iter().filter(usable) {
            let place = library.place_of_class(&class.name);
            let mut part = Part::empty(&place.file);
            let result = match annotation.simple_name.as_str() {
                "WebServlet" => servlet(class, annotation, &place, &mut part),
                "WebFilter" => filter(class, annotation, &place, &mut part),
                "WebListener" => {
                    part.descriptor.listeners.push(class.name.clone());
                    part.note(Subject::Listener, &class.name, place.clone());
                    Ok(())
                }
                _ => continue,
            };
            match result {
                Ok(()) => parts.push(part),
                Err(message) => problems.add(place.fatal(format!("@{}: {message}", annotation.simple_name))),
            }
        }
    }
    parts
}

fn servlet(class: &ClassSummary, annotation: &Annotation, place: &Place, part: &mut Part) -> Result<(), String> {
    let name = annotation.one("name").unwrap_or(&class.name);
    for url_pattern in url_patterns(annotation, url_pattern)? {
        part.note(Subject::ServletMapping, &url_pattern, place.clone());
        part.descriptor.servlet_mappings.push(ServletMapping { url_pattern, servlet: name.to_owned() });
    }
    part.note(Subject::Servlet, name, place.clone());
    part.descriptor.servlets.push(Servlet {
        name: name.to_owned(),
        class: Some(class.name.clone()),
        init_parameters: annotation.init_parameters.clone(),
        load_on_startup: annotation.one("loadOnStartup").and_then(|order| order.parse().ok()),
        async_supported: async_supported(annotation),
        ..Servlet::default()
    });
    Ok(())
}

fn filter(class: &ClassSummary, annotation: &Annotation, place: &Place, part: &mut Part) -> Result<(), String> {
    let name = annotation.one("filterName").unwrap_or(&class.name);
    let named = annotation.all("dispatcherTypes");
    let dispatchers = Dispatcher::NAMES.iter().filter(|(name, _)| named.iter().any(|it| it == name));
    let pattern = |text: &str| if text == "*" { Ok(text.to_owned()) } else { url_pattern(text) };
    // One that names no target can still give its dispatchers to a mapping in web.xml.
    part.descriptor.filter_mappings.push(FilterMapping {
        filter: name.to_owned(),
        url_patterns: url_patterns(annotation, pattern)?,
        servlet_names: annotation.all("servletNames").to_vec(),
        dispatchers: dispatchers.map(|&(_, dispatcher)| dispatcher).collect(),
    });
    part.note(Subject::Filter, name, place.clone());
    part.descriptor.filters.push(Filter {
        name: name.to_owned(),
        class: Some(class.name.clone()),
        init_parameters: annotation.init_parameters.clone(),
        async_supported: async_supported(annotation),
    });
    Ok(())
}

fn async_supported(annotation: &Annotation) -> Option<bool> {
    annotation.one("asyncSupported").map(|flag| flag == "true")
}

fn url_patterns(annotation: &Annotation, read: fn(&str) -> Result<String, String>) -> Result<Vec<String>, String> {
    let (value, patterns) = (annotation.all("value"), annotation.all("urlPatterns"));
    if !value.is_empty() && !patterns.is_empty() {
        return Err("give the patterns as value or as urlPatterns, not both".to_owned());
    }
    value.iter().chain(patterns).map(|pattern| read(pattern)).collect()
}
