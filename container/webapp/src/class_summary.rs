//! What the index keeps of one class file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serval_classfile::{Constant, ElementValue, LATEST_VERSION, PoolIndex, Trust, descriptor};

use crate::model::{Namespace, Parameters};

#[derive(Serialize, Deserialize)]
pub(crate) struct ClassSummary {
    pub name: String,
    /// The class file's major version.
    pub version: u16,
    /// The superclass, unless it is `Object`, and the interfaces.
    pub supertypes: Names,
    /// The types of the annotations on the class, its fields and its methods.
    pub annotations: Names,
    pub web_annotations: Box<[Annotation]>,
}

/// Names of classes in one allocation, since a large app has hundreds of thousands. Each ends in a `;`, which no name has.
#[derive(Serialize, Deserialize)]
pub(crate) struct Names(Box<str>);

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(';')
    }
}

impl FromIterator<String> for Names {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Names {
        Names(names.into_iter().map(|name| name + ";").collect())
    }
}

/// An annotation from the Servlet API's `annotation` package.
#[derive(Serialize, Deserialize)]
pub(crate) struct Annotation {
    pub namespace: Namespace,
    pub simple_name: String,
    /// Each element's values, as text.
    elements: BTreeMap<String, Vec<String>>,
    pub init_parameters: Parameters,
}

impl ClassSummary {
    /// Also gives the packages of the Servlet and WebSocket APIs that the class refers to.
    pub fn read(mut bytes: Vec<u8>) -> Result<(ClassSummary, Vec<Namespace>), String> {
        // A class that is too new to run is still indexed, so that its filter or listener is not silently left out.
        let version = bytes.get(6..8).map_or(0, |major| u16::from_be_bytes([major[0], major[1]]));
        if version > LATEST_VERSION {
            bytes[4..6].fill(0);
            bytes[6..8].copy_from_slice(&LATEST_VERSION.to_be_bytes());
        }
        let class =
            serval_classfile::parse_shared(bytes.into(), Trust::Untrusted).map_err(|error| error.to_string())?;
        let pool = &class.pool;
        let on_fields = class.fields.iter().filter_map(|field| field.attributes().annotations());
        let on_methods = class.methods.iter().filter_map(|method| method.attributes().annotations());
        let attributes = class.attributes().annotations().into_iter().chain(on_fields).chain(on_methods);
        let types = attributes.flat_map(|attribute| serval_classfile::annotation_types(pool, attribute));
        let annotations: BTreeSet<String> = types.map(|name| descriptor::java_name(&name)).collect();
        let on_class = class.attributes().annotations().and_then(|it| serval_classfile::read_annotations(pool, it));
        let supertypes = class.super_name.iter().chain(&class.interfaces).filter(|name| **name != "java/lang/Object");
        let summary = ClassSummary {
            name: descriptor::binary_name(&class.name),
            version,
            supertypes: supertypes.map(|name| descriptor::binary_name(name)).collect(),
            annotations: annotations.into_iter().collect(),
            web_annotations: on_class.iter().flatten().filter_map(Annotation::of).collect(),
        };
        let classes =
            (1..pool.len() as u16).map(PoolIndex).filter(|&it| matches!(pool.get(it), Some(Constant::Class(_))));
        let names = classes.map(|index| pool.class_text(index)).chain(summary.annotations.iter().map(str::as_bytes));
        let uses = names.filter_map(namespace_of).collect();
        Ok((summary, uses))
    }
}

/// For a class of the Servlet or WebSocket API, named with dots or slashes.
fn namespace_of(class: &[u8]) -> Option<Namespace> {
    let mut parts = class.split(|byte| b"./".contains(byte));
    match (parts.next()?, parts.next()?) {
        (b"jakarta", b"servlet" | b"websocket") => Some(Namespace::Jakarta),
        (b"javax", b"servlet" | b"websocket") => Some(Namespace::Javax),
        _ => None,
    }
}

impl Annotation {
    fn of(annotation: &serval_classfile::Annotation) -> Option<Annotation> {
        let type_name = descriptor::java_name(&annotation.descriptor);
        let (namespace, simple_name) = match type_name.split_once(".servlet.annotation.")? {
            ("jakarta", name) => (Namespace::Jakarta, name.to_owned()),
            ("javax", name) => (Namespace::Javax, name.to_owned()),
            _ => return None,
        };
        let elements = annotation.elements.iter().map(|(name, value)| (name.to_string(), texts(value))).collect();
        let parameter = |value: &ElementValue| {
            let ElementValue::Annotation(parameter) = value else { return None };
            texts(parameter.get("name")?).pop().zip(texts(parameter.get("value")?).pop())
        };
        let init_parameters = match annotation.get("initParams") {
            Some(ElementValue::Array(values)) => values.iter().filter_map(parameter).collect(),
            _ => Parameters::new(),
        };
        Some(Annotation { namespace, simple_name, elements, init_parameters })
    }

    pub fn all(&self, element: &str) -> &[String] {
        self.elements.get(element).map_or(&[], Vec::as_slice)
    }

    /// The element's value, unless it is absent or empty.
    pub fn one(&self, element: &str) -> Option<&str> {
        self.all(element).first().map(String::as_str).filter(|text| !text.is_empty())
    }
}

fn texts(value: &ElementValue) -> Vec<String> {
    match value {
        ElementValue::Array(values) => values.iter().flat_map(texts).collect(),
        ElementValue::String(text) | ElementValue::Enum { constant: text, .. } => vec![text.to_string()],
        ElementValue::Class(name) => vec![descriptor::java_name(name)],
        ElementValue::Boolean(flag) => vec![flag.to_string()],
        ElementValue::Int(number) => vec![number.to_string()],
        _ => Vec::new(),
    }
}
