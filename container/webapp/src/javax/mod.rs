//! Translates apps that were built for Java EE (`javax.servlet`) to the Jakarta APIs that the container supplies.
//!
//! Only names of those APIs change. Others, such as `javax.persistence` or JSTL, stay: the app brings both their
//! interfaces and their implementation. Files are rewritten in the app's private copy and not in its loader, because
//! frameworks scan class files through `jar:` URLs and must find there what the loader defines.

mod class;
mod names;

pub use class::with_interface;
pub use names::translate;

use crate::model::{Descriptor, Parameters};

/// The kinds of text in which frameworks name classes.
const TEXT_EXTENSIONS: [&str; 11] =
    ["tld", "tag", "tagx", "tagf", "jsp", "jspx", "jspf", "xml", "properties", "factories", "groovy"];

/// What becomes of a file on the class path.
pub(crate) enum Change {
    /// It is a copy of a class that the container supplies.
    Dropped,
    Replaced {
        name: String,
        content: Vec<u8>,
    },
}

/// Whether [`file`] may change the file with this name.
pub(crate) fn concerns(name: &str) -> bool {
    let extension = name.rsplit('.').next().unwrap_or_default();
    (extension == "class" || TEXT_EXTENSIONS.contains(&extension) || name.starts_with("META-INF/services/"))
        && !name.starts_with("META-INF/maven/")
        && !name.ends_with('/')
}

/// The name and content that a file on the class path gets; `None` if it is left out.
pub fn translate_file((name, content): (String, Vec<u8>)) -> Option<(String, Vec<u8>)> {
    match concerns(&name).then(|| file(&name, &content)).flatten() {
        None => Some((name, content)),
        Some(Change::Replaced { name, content }) => Some((name, content)),
        Some(Change::Dropped) => None,
    }
}

pub(crate) fn file(name: &str, content: &[u8]) -> Option<Change> {
    let new_name = text(name);
    let new_content = match name.ends_with(".class") {
        true if new_name != name => return Some(Change::Dropped),
        true => class::translate(content),
        false => translate(content),
    };
    (new_name != name || new_content.is_some())
        .then(|| Change::Replaced { name: new_name, content: new_content.unwrap_or_else(|| content.to_vec()) })
}

/// Translates the parts of a descriptor that can name a class or an attribute of the APIs.
pub(crate) fn descriptor(descriptor: &mut Descriptor) {
    let of_servlets = descriptor.servlets.iter_mut().map(|servlet| &mut servlet.init_parameters);
    let of_filters = descriptor.filters.iter_mut().map(|filter| &mut filter.init_parameters);
    for parameters in of_servlets.chain(of_filters).chain([&mut descriptor.context_parameters]) {
        *parameters = parameters.iter().map(|(name, value)| (text(name), text(value))).collect::<Parameters>();
    }
    for exception in descriptor.error_pages.iter_mut().filter_map(|page| page.exception.as_mut()) {
        *exception = text(exception);
    }
}

fn text(text: &str) -> String {
    translate(text.as_bytes()).map_or_else(|| text.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned())
}
