//! Reads the elements that fill `java:comp/env`, and life-cycle callbacks.

use std::collections::BTreeMap;

use crate::model::{EnvironmentEntry, InjectionTarget, Naming, Parameters, Resource, ResourceReference};
use crate::xml::Element;

/// The children of `data-source`, with the names that a `Resource` gives them.
const DATA_SOURCE_PROPERTIES: [(&str, &str); 7] = [
    ("class-name", "driverClassName"),
    ("url", "url"),
    ("user", "username"),
    ("password", "password"),
    ("initial-pool-size", "initialSize"),
    ("max-pool-size", "maxTotal"),
    ("min-pool-size", "minIdle"),
];

pub(crate) fn relative_name(name: &str) -> String {
    name.strip_prefix("java:comp/env/").unwrap_or(name).to_owned()
}

pub(super) fn environment_entry(element: Element, naming: &mut Naming) -> Option<()> {
    let name = relative_name(&element.required("env-entry-name")?);
    let entry = EnvironmentEntry {
        type_name: element.text_of("env-entry-type"),
        value: element.text_of("env-entry-value"),
        lookup_name: element.text_of("lookup-name"),
        injection_targets: injection_targets(element),
    };
    if naming.environment.insert(name.clone(), entry).is_some() {
        element.refuse(format!("the environment entry {name} is declared twice"));
    }
    Some(())
}

pub(super) fn reference(element: Element, name_element: &str, type_element: &str, naming: &mut Naming) -> Option<()> {
    let reference = ResourceReference {
        type_name: element.text_of(type_element),
        lookup_name: element.text_of("lookup-name"),
        injection_targets: injection_targets(element),
    };
    naming.references.insert(relative_name(&element.required(name_element)?), reference);
    Some(())
}

pub(super) fn data_source(element: Element, naming: &mut Naming) -> Option<()> {
    let name = relative_name(&element.required("name")?);
    let mut properties = Parameters::new();
    for child in element.children().filter(|child| child.name() != "name") {
        match DATA_SOURCE_PROPERTIES.iter().find(|(name, _)| *name == child.name()) {
            Some(&(_, property)) => drop(properties.insert(property.to_owned(), child.text())),
            // It may be what turns TLS on.
            None if child.name() == "property" => {
                let pair = format!("{}={};", child.required("name")?, child.text_of("value").unwrap_or_default());
                properties.entry("connectionProperties".to_owned()).or_default().push_str(&pair);
            }
            None => child.warn(format!("<{}> in <data-source> is ignored", child.name())),
        }
    }
    naming.resources.insert(name, Resource { type_name: Resource::DATA_SOURCE.to_owned(), properties });
    Some(())
}

pub(super) fn callback(element: Element, methods: &mut BTreeMap<String, String>) -> Option<()> {
    methods.insert(element.required("lifecycle-callback-class")?, element.required("lifecycle-callback-method")?);
    Some(())
}

fn injection_targets(parent: Element) -> Vec<InjectionTarget> {
    let target = |element: Element| {
        let class = element.required("injection-target-class")?;
        Some(InjectionTarget { class, name: element.required("injection-target-name")? })
    };
    parent.named("injection-target").filter_map(target).collect()
}
