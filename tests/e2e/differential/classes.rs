//! Generates annotated servlets and filters, and initializers that register more.

use std::fs;

use super::app::{FILTER_NAMES, SERVLET_NAMES};
use super::descriptor::{self, DISPATCHERS, METHODS, Patterns};
use super::dice::Dice;
use crate::apps::{self, Files};
use crate::harness::project;

const ROLES: [&str; 4] = ["admin", "clerk", "auditor", "**"];

pub struct Class {
    name: String,
    pub source: String,
}

/// Compiles the classes of many apps at once, with those that they extend.
pub fn compile<'a>(classes: impl Iterator<Item = &'a Class>) -> Files {
    let parts = fs::read_to_string(project("tests/apps/guarded/guarded/Parts.java")).unwrap();
    let generated: String = classes.map(|class| class.source.clone() + "\n").collect();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("Parts.java");
    fs::write(&file, format!("{}{generated}}}", parts.trim_end().strip_suffix('}').unwrap())).unwrap();
    apps::compile(file.to_str().unwrap())
}

impl Class {
    /// Those of every app.
    pub const COMMON: [&str; 5] =
        ["guarded.Parts", "guarded.Parts$Page", "guarded.Parts$AdminPage", "guarded.Parts$Form", "guarded.Parts$Guard"];

    pub fn binary_name(&self) -> String {
        format!("guarded.Parts${}", self.name)
    }

    pub fn servlet(name: String, dice: &Dice) -> Class {
        let roles = dice.maybe(10, "@jakarta.annotation.security.DeclareRoles(\"guest\") ");
        let security = dice.maybe(45, servlet_security(dice));
        let parent = if dice.chance(10) { "AdminPage" } else { "Page" };
        Class { source: format!("{roles}{security}public static class {name} extends {parent} {{}}"), name }
    }

    pub fn web_servlet(name: String, servlet: &str, dice: &Dice, patterns: &Patterns) -> Class {
        let mut class = Class::servlet(name, dice);
        let patterns = quoted(&patterns.take(dice));
        let annotation =
            format!("@WebServlet(name = \"{servlet}\", urlPatterns = {{{patterns}}}, asyncSupported = true) ");
        class.source.insert_str(0, &annotation);
        class
    }

    pub fn web_filter(name: String, filter: &str, dice: &Dice) -> Class {
        let elements = [
            dice.maybe(75, format!(", urlPatterns = {{{}}}", quoted(&descriptor::filter_patterns(dice)))),
            dice.maybe(25, format!(", servletNames = {{{}}}", quoted(&dice.some(&SERVLET_NAMES, 2)))),
            dice.maybe(35, format!(", dispatcherTypes = {{{}}}", dispatchers(dice))),
        ];
        let annotation = format!("@WebFilter(filterName = \"{filter}\", asyncSupported = true{})", elements.concat());
        Class { source: format!("{annotation} public static class {name} extends Guard {{}}"), name }
    }

    /// It registers the servlet whose binary name is given.
    pub fn initializer(name: String, servlet: &str, is_own: bool, dice: &Dice, patterns: &Patterns) -> Class {
        let class = servlet.replace('$', ".");
        let made =
            dice.pick(&["CLASS.class", "new CLASS()", "context.createServlet(CLASS.class)"]).replace("CLASS", &class);
        let registered = match !is_own || dice.chance(50) {
            true => format!("context.addServlet(\"{name}\", {made})"),
            false => format!(
                "(ServletRegistration.Dynamic) context.getServletRegistration(\"{}\")",
                dice.pick(&SERVLET_NAMES)
            ),
        };
        let mappings = patterns.take(dice).into_iter().map(|pattern| format!("servlet.addMapping(\"{pattern}\");"));
        let mut calls: Vec<String> = mappings.collect();
        for _ in 0..dice.pick(&[0, 0, 1, 1, 2]) {
            calls.insert(dice.up_to(calls.len()), set_servlet_security(dice));
        }
        let filter = format!(
            "FilterRegistration filter = context.addFilter(\"{}\", Guard.class);\n    \
             if (filter != null) filter.addMappingForUrlPatterns(java.util.EnumSet.of({}), {}, {});",
            if !is_own || dice.chance(50) { &name } else { dice.pick(&FILTER_NAMES) },
            dispatchers(dice),
            dice.chance(50),
            quoted(&descriptor::filter_patterns(dice)),
        );
        let source = format!(
            "public static class {name} implements ServletContainerInitializer {{\n  \
             public void onStartup(java.util.Set<Class<?>> handled, ServletContext context) throws ServletException {{\n    \
             ServletRegistration.Dynamic servlet = {registered};\n    \
             if (servlet != null) {{ {} }}\n    {}\n}}}}",
            calls.join(" "),
            dice.maybe(50, filter),
        );
        Class { name, source }
    }
}

fn set_servlet_security(dice: &Dice) -> String {
    let constraint = match dice.chance(70) {
        true => format!("ServletSecurity.TransportGuarantee.NONE, \"{}\"", dice.pick(&ROLES)),
        false => dice.maybe(50, "ServletSecurity.EmptyRoleSemantic.DENY"),
    };
    format!("servlet.setServletSecurity(new ServletSecurityElement(new HttpConstraintElement({constraint})));")
}

fn servlet_security(dice: &Dice) -> String {
    let of_method = |method: &str| {
        let elements = [vec![format!("value = \"{method}\"")], constraint(dice, "emptyRoleSemantic")].concat();
        format!("@HttpMethodConstraint({})", elements.join(", "))
    };
    let methods: Vec<_> = dice.some(&METHODS, 2).into_iter().filter(|_| dice.chance(50)).map(of_method).collect();
    let general = constraint(dice, "value").join(", ");
    format!("@ServletSecurity(value = @HttpConstraint({general}), httpMethodConstraints = {{{}}}) ", methods.join(", "))
}

/// The elements of an annotation, in which the one for an empty list of roles has the given name.
fn constraint(dice: &Dice, semantic: &str) -> Vec<String> {
    let mut elements = match dice.up_to(5) {
        0 => vec![format!("{semantic} = ServletSecurity.EmptyRoleSemantic.DENY")],
        1 | 2 => Vec::new(),
        _ => vec![format!("rolesAllowed = {{{}}}", quoted(&dice.some(&ROLES, 2)))],
    };
    if dice.chance(15) {
        elements.push("transportGuarantee = ServletSecurity.TransportGuarantee.CONFIDENTIAL".to_owned());
    }
    elements
}

fn dispatchers(dice: &Dice) -> String {
    dice.some(&DISPATCHERS, 3).iter().map(|name| format!("DispatcherType.{name}")).collect::<Vec<_>>().join(", ")
}

fn quoted(texts: &[&str]) -> String {
    texts.iter().map(|text| format!("\"{text}\"")).collect::<Vec<_>>().join(", ")
}
