//! The wording of classes and members in error messages.

use serval_classfile::descriptor;

use crate::{Class, Name};

/// `int java.lang.String.indexOf(int, int)`.
pub fn method(class: Option<&Class>, name: &Name, method_descriptor: &[u8]) -> String {
    let returns = descriptor::java_name(descriptor::return_type(method_descriptor));
    let class = class.map_or_else(String::new, |class| format!("{class}."));
    format!("{returns} {class}{name}({})", descriptor::java_parameters(method_descriptor))
}

pub fn sort(class: &Class) -> &'static str {
    if class.is_interface() { "interface" } else { "class" }
}

fn home(class: &Class) -> String {
    format!("{} of loader {}", class.package.module_description(), class.loader)
}

/// The module and loader of two classes and, where the loaders differ, the jar of each that is not the JDK's.
pub fn places(first: &Class, second: &Class) -> String {
    let (first_home, second_home) = (home(first), home(second));
    if first_home == second_home && std::ptr::eq(first.loader, second.loader) {
        return format!("{first} and {second} are in {first_home}");
    }
    let source = |class: &Class| match &class.element().source {
        Some(source) if !first.is_trusted && !second.is_trusted => format!(", from {source}"),
        _ => String::new(),
    };
    format!("{first} is in {first_home}{}; {second} is in {second_home}{}", source(first), source(second))
}

/// The module, loader and jar of a class.
pub fn place(class: &Class) -> String {
    let source = class.element().source.as_ref().map_or_else(String::new, |source| format!(", from {source}"));
    let parent = class.loader.parent.filter(|_| !class.loader.is_builtin).and_then(|id| crate::vm().classes.loader(id));
    let parent = parent.map_or_else(String::new, |parent| format!(", parent loader {parent}"));
    format!("{class} is in {}{parent}{source}", home(class))
}
