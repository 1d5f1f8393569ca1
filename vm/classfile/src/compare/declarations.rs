//! All that a class declares apart from code, as text that does not depend on the order of its constant pool.

use std::collections::BTreeMap;

use crate::annotation::{describe_default, describe_parameter_annotations, describe_type_annotations};
use crate::{Attributes, ClassFile, MethodInfo, PoolIndex, read_annotations};

pub(super) fn compare(old: &ClassFile, new: &ClassFile) -> Result<(), String> {
    let (before, after) = (parts(old), parts(new));
    if let Some(part) = after.keys().find(|part| !before.contains_key(*part)) {
        return Err(format!("has a new {}", part.1));
    }
    if let Some(part) = before.keys().find(|part| !after.contains_key(*part)) {
        return Err(format!("has lost its {}", part.1));
    }
    if let Some((part, _)) = before.iter().find(|(part, text)| after[*part] != **text) {
        return Err(format!("has a change to its {}", part.1));
    }
    // One compiler may record the names where another does not.
    for method in old.methods.iter().filter(|method| !method.is_lambda_body()) {
        let other = new.method(&method.name, &method.descriptor).and_then(|other| parameter_names(new, other));
        if parameter_names(old, method).zip(other).is_some_and(|(before, after)| before != after) {
            return Err(format!("has a change to the parameter names of {}", method.name));
        }
    }
    Ok(())
}

/// By a rank, which puts the most telling difference first, and a name for people.
fn parts(file: &ClassFile) -> BTreeMap<(u8, String), String> {
    let pool = &file.pool;
    let classes = |indexes: &[PoolIndex]| indexes.iter().map(|index| pool.class_name(*index)).collect::<Vec<_>>();
    let annotations = |attributes: Attributes| {
        let on_types = attributes.type_annotations().map(|bytes| describe_type_annotations(pool, bytes));
        format!("{:?} {on_types:?}", attributes.annotations().map(|bytes| read_annotations(pool, bytes)))
    };
    let mut parts = BTreeMap::new();
    let mut add = |rank: u8, name: &str, text: String| parts.insert((rank, name.to_owned()), text);

    let permitted = file.permitted_subclasses.as_deref().map(classes);
    add(
        0,
        "hierarchy",
        format!("{:?}", (&file.name, &file.super_name, &file.interfaces, file.attributes().signature(), permitted)),
    );
    add(0, "modifiers", file.flags.to_string());
    add(0, "annotations", annotations(file.attributes()));
    for field in &file.fields {
        let annotated = annotations(field.attributes());
        add(
            1,
            &format!("field {}", field.name),
            format!("{:?}", (field.flags, field.attributes().signature(), annotated)),
        );
        if let Some(index) = field.constant_value {
            add(2, &format!("constant {}", field.name), super::listing::plain_constant(pool, index));
        }
    }
    for method in file.methods.iter().filter(|method| !method.is_lambda_body()) {
        let annotated = (
            annotations(method.attributes()),
            method.attributes().parameter_annotations().map(|bytes| describe_parameter_annotations(pool, bytes)),
            method.attributes().annotation_default().map(|bytes| describe_default(pool, bytes)),
        );
        let declared =
            (method.flags, method.attributes().signature(), classes(&method.attributes().exceptions()), annotated);
        add(3, &format!("method {}{}", method.name, method.descriptor), format!("{declared:?}"));
    }
    let fields: Vec<_> = file.fields.iter().map(|field| (&field.name, &field.descriptor)).collect();
    add(4, "fields", format!("{fields:?}"));
    let components = file
        .record_components
        .iter()
        .flatten()
        .map(|part| (&part.name, part.attributes().signature(), annotations(part.attributes())));
    add(4, "record components", format!("{:?}", components.collect::<Vec<_>>()));

    // The attribute also lists each nested class that the code merely uses.
    let is_this = |index: PoolIndex| *pool.class_text(index) == file.name[..];
    for entry in file.inner_classes.iter().filter(|entry| is_this(entry.inner) || entry.outer.is_some_and(is_this)) {
        add(5, &format!("nested class {}", pool.class_name(entry.inner)), entry.flags.to_string());
    }
    let enclosing = file
        .enclosing_method
        .map(|(class, method)| (pool.class_name(class), method.map(|method| pool.name_and_type(method))));
    let host = file.nest_host.map(|host| pool.class_name(host));
    add(5, "place in the source", format!("{:?}", (enclosing, host, &file.source_file)));
    parts
}

fn parameter_names<'a>(file: &'a ClassFile, method: &MethodInfo) -> Option<Vec<Option<&'a [u8]>>> {
    Some(method.attributes().parameters()?.iter().map(|parameter| file.pool.try_text(parameter.name?)).collect())
}
