//! What the operator sets for an app from outside it. It wins over every descriptor.

use std::collections::BTreeMap;

use crate::model::{Descriptor, Naming, Parameters, Resource};
use crate::placeholders::{Properties, expand};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overrides {
    /// Context parameters.
    pub parameters: Parameters,
    /// Values of environment entries.
    pub environment: Parameters,
    /// Attributes of resources, by resource name. A new resource is a `DataSource` unless it has a `type`.
    pub resources: BTreeMap<String, Parameters>,
    /// The definitions that a `<ResourceLink>` can name.
    pub global_resources: BTreeMap<String, Parameters>,
}

impl Overrides {
    pub(crate) fn apply(&self, descriptor: &mut Descriptor, properties: Properties) {
        descriptor.context_parameters.extend(expanded(&self.parameters, properties));
        for (name, value) in expanded(&self.environment, properties) {
            let entry = descriptor.naming.environment.entry(name).or_default();
            (entry.value, entry.lookup_name) = (Some(value), None);
        }
        for (name, attributes) in &self.resources {
            set_attributes(&mut descriptor.naming, name, attributes, properties);
        }
    }
}

pub(crate) fn set_attributes(naming: &mut Naming, name: &str, attributes: &Parameters, properties: Properties) {
    let new = Resource { type_name: Resource::DATA_SOURCE.to_owned(), ..Resource::default() };
    let resource = naming.resources.entry(name.to_owned()).or_insert(new);
    resource.properties.extend(expanded(attributes, properties));
    if let Some(type_name) = resource.properties.remove("type") {
        resource.type_name = type_name;
    }
}

fn expanded(parameters: &Parameters, properties: Properties) -> Parameters {
    parameters.iter().map(|(name, value)| (name.clone(), expand(value, properties))).collect()
}
