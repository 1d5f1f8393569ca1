//! Tomcat's files in `conf/`. Serval does not apply them, so it must not serve what a rule in them would protect.
//!
//! Only what is known to protect nothing is passed over, which includes all of Tomcat's stock files.

mod context;
mod server;
mod web;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::problem::{Place, Problem, Problems, Severity};
use crate::xml::{self, Element};

const REMEDY: &str = "Serval does not apply this file: move the rule into the app's web.xml or context.xml, \
                      or into conf/server.toml";

/// System properties with these prefixes can restrict the JDK or Tomcat.
const RESTRICTING_PROPERTIES: &str = "jdk. java.security. javax.net.ssl. javax.xml. https. com.sun.jndi. \
                                      org.apache.catalina. org.apache.coyote. org.apache.tomcat.";

pub struct TomcatConf {
    base: PathBuf,
}

/// The settings of Serval that can stand in for rules of `server.xml`.
pub struct Listening {
    pub address: IpAddr,
    pub trusts_proxies: bool,
}

impl TomcatConf {
    pub fn of_base(base: &Path) -> TomcatConf {
        TomcatConf { base: base.to_owned() }
    }

    /// The rules that concern the server or all apps, and a warning for each other file that goes unused.
    pub fn check_server(&self, listening: &Listening) -> Vec<Problem> {
        let problems = Problems::default();
        self.check("conf/server.xml", "Server", &problems, |root| server::check(root, listening));
        self.check("conf/jaspic-providers.xml", "jaspic-providers", &problems, |root| root.children().for_each(refuse));
        self.check_properties(&problems);
        self.check_defaults(&self.host_files(&problems), &problems);
        problems.into_sorted()
    }

    /// The same for one app, whose name has no version. As on Tomcat, the defaults of all apps count anew.
    pub fn check_app(&self, name: &str) -> Vec<Problem> {
        let problems = Problems::default();
        let host_files = self.host_files(&problems);
        for file in host_files.iter().filter(|file| app_of(file) == Some(name)) {
            self.check(file, "Context", &problems, context::check);
        }
        let of_defaults = Problems::default();
        self.check_defaults(&host_files, &of_defaults);
        let rules = of_defaults.into_sorted().into_iter().filter(|problem| problem.severity == Severity::Fatal);
        rules.for_each(|rule| problems.add(rule));
        problems.into_sorted()
    }

    fn check_defaults(&self, host_files: &[String], problems: &Problems) {
        self.check("conf/context.xml", "Context", problems, context::check);
        self.check("conf/web.xml", "web-app", problems, web::check);
        for file in host_files {
            if file.ends_with("/context.xml.default") {
                self.check(file, "Context", problems, context::check);
            } else if file.ends_with("/web.xml.default") {
                self.check(file, "web-app", problems, web::check);
            }
        }
    }

    fn check(&self, file: &str, root: &str, problems: &Problems, find_rules: impl FnOnce(Element)) {
        let Some(bytes) = self.read(file, problems) else { return };
        let found = Problems::default();
        // A placeholder stays as it is, so it never equals a value that is passed over.
        xml::parse(file, &bytes, root, &|_| None, &found, find_rules);
        if !found.any_fatal() {
            found.add(Place::file(file).problem(Severity::Warning, "Serval does not apply this file of Tomcat's"));
        }
        problems.absorb(found);
    }

    fn check_properties(&self, problems: &Problems) {
        let file = "conf/catalina.properties";
        let bytes = self.read(file, problems).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
        let mut continues = false;
        for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
            let key = line.split(['=', ':', ' ', '\t']).next().unwrap_or_default();
            let may_restrict = RESTRICTING_PROPERTIES.split_whitespace().any(|prefix| key.starts_with(prefix));
            // Tomcat 7's stock file has some of the latter.
            if !continues && may_restrict && !key.ends_with(".jarsToSkip") {
                let place = Place { file: file.to_owned(), line: Some(index + 1) };
                problems.add(place.fatal(format!("the property {key} would not be in force. {REMEDY}")));
            }
            let is_comment = !continues && line.starts_with(['#', '!']);
            continues = !is_comment && line.ends_with('\\');
        }
    }

    fn read(&self, file: &str, problems: &Problems) -> Option<Vec<u8>> {
        let path = self.base.join(file);
        match fs::read(&path) {
            Ok(bytes) => Some(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => None,
            Err(error) => {
                problems.add(unreadable(file, &error));
                None
            }
        }
    }

    /// The files in each `conf/ENGINE/HOST/`.
    fn host_files(&self, problems: &Problems) -> Vec<String> {
        let walk = walkdir::WalkDir::new(self.base.join("conf")).min_depth(3).max_depth(3).follow_links(true);
        let name = |path: &Path| path.strip_prefix(&self.base).unwrap_or(path).display().to_string();
        let mut files = Vec::new();
        for entry in walk.sort_by_file_name() {
            match entry {
                Ok(entry) => files.push(name(entry.path())),
                Err(error) => {
                    // Other folders that cannot be entered, such as one for keys, are not Tomcat's.
                    let path = name(error.path().unwrap_or(&self.base));
                    if path.starts_with("conf/Catalina") {
                        problems.add(unreadable(&path, &error.into()));
                    }
                }
            }
        }
        files
    }
}

fn unreadable(file: &str, error: &io::Error) -> Problem {
    Place::file(file).fatal(format!("it may hold protective rules of Tomcat's, and cannot be read: {error}"))
}

/// The app that a context file is for.
fn app_of(file: &str) -> Option<&str> {
    let (stem, extension) = file.rsplit('/').next()?.rsplit_once('.')?;
    extension.eq_ignore_ascii_case("xml").then(|| stem.split("##").next())?
}

fn refuse(element: Element) {
    let class = attribute(element, "className").map(|class| format!(" {class}")).unwrap_or_default();
    refuse_rule(element, &format!("<{}>{class}", element.name()));
}

fn refuse_rule(element: Element, rule: &str) {
    element.refuse(format!("{rule} would not be in force. {REMEDY}"));
}

/// The value is not quoted, since it may be a secret.
fn refuse_attribute(element: Element, name: &str) {
    refuse_rule(element, &format!("the attribute {name} of <{}>", element.name()));
}

/// Refuses each attribute that `harmless` lacks. That lists names, and pairs such as `useHttpOnly=true`.
fn allow_attributes(element: Element, harmless: &str) {
    for (name, value) in element.attributes_except(&[]) {
        if !is_listed(harmless, &name) && !is_listed(harmless, &format!("{name}={value}")) {
            refuse_attribute(element, &name);
        }
    }
}

/// Tomcat also takes a name that starts with a capital.
fn attribute(element: Element, name: &str) -> Option<String> {
    let mut all = element.attributes_except(&[]).into_iter();
    all.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// Whether the element names one of these classes below `org.apache.catalina`.
fn has_class(element: Element, classes: &str) -> bool {
    let class = attribute(element, "className").unwrap_or_default();
    class.strip_prefix("org.apache.catalina.").is_some_and(|class| is_listed(classes, class))
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}
