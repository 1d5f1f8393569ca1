//! The checks that need the whole app: its merged descriptor and all of its classes.

use std::collections::{HashMap, HashSet};

use serval_classfile::LATEST_VERSION;

use crate::class_summary::ClassSummary;
use crate::descriptor::{Part, Subject};
use crate::files::Library;
use crate::index::Index;
use crate::model::{Dispatcher, Namespace, Version};
use crate::problem::{Place, Problems, Severity};

/// Packages that the JDK or the container supplies, and that the index therefore lacks.
const SUPPLIED_PACKAGES: [&str; 4] = ["java.", "jakarta.servlet.", "javax.servlet.", "org.apache.jasper."];

/// Servlets that exist without a declaration.
const BUILT_IN_SERVLETS: [&str; 2] = ["default", "jsp"];

/// Reports class files that are damaged or too new. Libraries often carry a few that are never loaded.
pub(crate) fn classes(libraries: &[Library], problems: &Problems) {
    for (position, library) in libraries.iter().enumerate() {
        let contents = &library.contents;
        for (entry, cause) in &contents.damaged {
            let severity = if position == 0 { Severity::Fatal } else { Severity::Warning };
            problems
                .add(Place::file(library.label_of(entry)).problem(severity, format!("damaged class file: {cause}")));
        }
        let too_new: Vec<_> = contents.classes.iter().filter(|class| class.version > LATEST_VERSION).collect();
        if let Some(first) = too_new.first() {
            let severity = match position {
                0 => Severity::Fatal,
                _ if too_new.len() * 2 >= contents.classes.len() => Severity::Fault,
                _ => Severity::Warning,
            };
            let others = if too_new.len() > 1 { format!(" ({} such classes)", too_new.len()) } else { String::new() };
            problems.add(library.place_of_class(&first.name).problem(severity, too_new_message(first) + &others));
        }
    }
}

fn too_new_message(class: &ClassSummary) -> String {
    let (version, newest) = (class.version, LATEST_VERSION - 44);
    format!(
        "compiled for Java {} (class version {version}), but Serval runs Java {newest}; compile with --release {newest}",
        version - 44
    )
}

/// Names the `javax` servlets, filters and listeners of a Jakarta app, which never run.
pub(crate) fn unused_annotations(scanned: &[&Library], namespace: Namespace, problems: &Problems) {
    for library in scanned.iter().filter(|library| namespace == Namespace::Jakarta && library.contents.uses_javax) {
        // A library may bring a class for each package.
        let severity = if library.is_jar { Severity::Warning } else { Severity::Fault };
        for class in &library.contents.classes {
            let old = class.web_annotations.iter().filter(|annotation| annotation.namespace == Namespace::Javax);
            for name in old.map(|annotation| &annotation.simple_name).filter(|name| name.starts_with("Web")) {
                let message = format!(
                    "{} does not run: its @{name} is of javax.servlet, and the app uses jakarta.servlet",
                    class.name
                );
                problems.add(library.place_of_class(&class.name).problem(severity, message));
            }
        }
    }
}

/// Checks that mappings name what exists and do not clash. Drops repeated ones, and fills in defaults.
pub(crate) fn mappings(part: &mut Part, problems: &Problems) {
    let mut mappings = std::mem::take(&mut part.descriptor.servlet_mappings);
    let descriptor = &part.descriptor;
    let servlets: HashSet<&str> =
        descriptor.servlets.iter().map(|it| it.name.as_str()).chain(BUILT_IN_SERVLETS).collect();
    let mut owners: HashMap<String, String> = HashMap::new();
    mappings.retain(|mapping| {
        let (pattern, servlet) = (&mapping.url_pattern, &mapping.servlet);
        let refuse = |message| problems.add(part.place_of(Subject::ServletMapping, pattern).fatal(message));
        if !servlets.contains(servlet.as_str()) {
            refuse(format!("\"{pattern}\" is mapped to the servlet {servlet}, which is not declared"));
        }
        let earlier = owners.insert(pattern.clone(), servlet.clone());
        if let Some(other) = earlier.as_ref().filter(|other| *other != servlet) {
            refuse(format!("\"{pattern}\" is mapped to two servlets, {other} and {servlet}"));
        }
        earlier.is_none()
    });
    let filters: HashSet<&String> = descriptor.filters.iter().map(|filter| &filter.name).collect();
    for mapping in descriptor.filter_mappings.iter().filter(|mapping| !filters.contains(&mapping.filter)) {
        let message = format!("<filter-mapping> names the filter {}, which is not declared", mapping.filter);
        problems.add(part.place_of(Subject::FilterMapping, &mapping.filter).fatal(message));
    }
    part.descriptor.servlet_mappings = mappings;
    for mapping in part.descriptor.filter_mappings.iter_mut().filter(|mapping| mapping.dispatchers.is_empty()) {
        mapping.dispatchers.insert(Dispatcher::Request);
    }
}

/// Under a descriptor of version 2.2, Tomcat reads the empty pattern as `/`. It then covers far more than the root.
pub(crate) fn empty_patterns(part: &Part, problems: &Problems) {
    let descriptor = &part.descriptor;
    let collections = descriptor.security.constraints.iter().flat_map(|constraint| &constraint.collections);
    let of_servlets = descriptor.servlet_mappings.iter().map(|mapping| &mapping.url_pattern);
    let mut patterns = collections.flat_map(|collection| &collection.url_patterns).chain(of_servlets);
    if descriptor.version == (Version { major: 2, minor: 2 }) && patterns.any(String::is_empty) {
        let message = "version 2.2 has no empty URL pattern; write / for every path, or give a later version";
        problems.add(Place::file(&part.file).fatal(message));
    }
}

/// Checks that the class of each servlet, filter and listener can be loaded.
pub(crate) fn components(part: &Part, index: &Index, container_classes: &[&str], problems: &Problems) {
    let check = |subject: Subject, key: &str, class: &str, severity: Severity| {
        let kind = format!("{subject:?}").to_lowercase();
        let message = match index.get(class) {
            Some((found, _)) if found.version > LATEST_VERSION => {
                format!("the {kind} class {class} is {}", too_new_message(found))
            }
            Some(_) => return,
            None if container_classes.contains(&class) => return,
            None if SUPPLIED_PACKAGES.iter().any(|package| class.starts_with(package)) => return,
            None if class.starts_with("org.apache.catalina.") => {
                format!("the {kind} class {class} is a part of Tomcat that Serval has no equivalent of")
            }
            None => format!("the {kind} class {class} is neither in the app nor in lib/"),
        };
        problems.add(part.place_of(subject, key).problem(severity, message));
    };
    let descriptor = &part.descriptor;
    for servlet in descriptor.servlets.iter().filter(|servlet| servlet.enabled != Some(false)) {
        let loads_at_start = servlet.load_on_startup.is_some_and(|order| order >= 0);
        let severity = if loads_at_start { Severity::Fatal } else { Severity::Fault };
        servlet.class.iter().for_each(|class| check(Subject::Servlet, &servlet.name, class, severity));
    }
    for filter in &descriptor.filters {
        filter.class.iter().for_each(|class| check(Subject::Filter, &filter.name, class, Severity::Fatal));
    }
    descriptor.listeners.iter().for_each(|class| check(Subject::Listener, class, class, Severity::Fatal));
}
