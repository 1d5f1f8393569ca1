//! What the operator sets for an app from outside it. It wins over every descriptor.

use std::collections::BTreeMap;

use crate::model::{Descriptor, Parameters, Resource};
use crate::placeholders::{Properties, expand};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overrides {
    /// Context parameters.
    pub parameters: Parameters,
    /// Values of environment entries.
    pub environment: Parameters,
    /// Attributes of resources, by resource name. A new resource is a `DataSource` unless it has a `type`.
    pub resources: BTreeMap<String, Parameters>,
}

impl Overrides {
    pub(crate) fn apply(&self, descriptor: &mut Descriptor, properties: Properties) {
        let expanded = |parameters: &Parameters| -> Parameters {
            parameters.iter().map(|(name, value)| (name.clone(), expand(value, properties))).collect()
        };
        descriptor.context_parameters.extend(expanded(&self.parameters));
        for (name, value) in expanded(&self.environment) {
            let entry = descriptor.naming.environment.entry(name).or_default();
            (entry.value, entry.lookup_name) = (Some(value), None);
        }
        for (name, attributes) in &self.resources {
            let new = Resource { type_name: Resource::DATA_SOURCE.to_owned(), ..Resource::default() };
            let resource = descriptor.naming.resources.entry(name.clone()).or_insert(new);
            resource.properties.extend(expanded(attributes));
            if let Some(type_name) = resource.properties.remove("type") {
                resource.type_name = type_name;
            }
        }
    }
}
