//! Tomcat's files in `conf/`. Serval applies only the operator's properties, so it must not serve what another rule in
//! them would protect.
//!
//! Only what is known to protect nothing is passed over, which includes all of Tomcat's stock files.

mod connector;
mod context;
mod properties;
mod remote_ip;
mod server;
mod web;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ipnet::IpNet;

pub(crate) use context::{is_stock_loader, protects_nothing};

use crate::overrides::Overrides;
use crate::problem::{Place, Problem, Problems, Severity};
use crate::xml::{self, Element};

const REMEDY: &str = "Serval does not apply this file: move the rule into the app's web.xml or context.xml, \
                      or into conf/server.toml";

pub struct TomcatConf {
    base: PathBuf,
}

/// The settings of Serval that can stand in for rules of `server.xml`.
pub struct Listening {
    pub address: IpAddr,
    pub trusted_proxies: Vec<IpNet>,
    pub proxy_headers: Vec<&'static str>,
    /// By their keys under `[http.limits]`. Times are in milliseconds.
    pub limits: Vec<(&'static str, u64)>,
}

impl Listening {
    fn believes(&self, header: &str) -> bool {
        !self.trusted_proxies.is_empty() && self.proxy_headers.iter().any(|it| it.eq_ignore_ascii_case(header))
    }
}

impl TomcatConf {
    pub fn of_base(base: &Path) -> TomcatConf {
        TomcatConf { base: base.to_owned() }
    }

    /// The operator's own entries of `catalina.properties`. [`TomcatConf::check_server`] reports that file's faults.
    pub fn system_properties(&self) -> Vec<(String, String)> {
        self.read_properties(&Problems::default())
    }

    /// The rules that concern the server or all apps, and a warning for each other file that goes unused.
    pub fn check_server(&self, listening: &Listening) -> Vec<Problem> {
        let problems = Problems::default();
        self.check("conf/server.xml", "Server", &problems, |root| server::check(root, listening));
        self.check("conf/jaspic-providers.xml", "jaspic-providers", &problems, |root| root.children().for_each(refuse));
        self.read_properties(&problems);
        self.check_defaults(&self.host_files(&problems), &problems);
        problems.into_sorted()
    }

    /// The same for one app, whose name has no version. As on Tomcat, the defaults of all apps count anew.
    pub fn check_app(&self, name: &str, overrides: &Overrides) -> Vec<Problem> {
        let problems = Problems::default();
        let host_files = self.host_files(&problems);
        for file in host_files.iter().filter(|file| app_of(file) == Some(name)) {
            self.check(file, "Context", &problems, |root| context::check_with(root, overrides));
        }
        let of_defaults = Problems::default();
        self.check_defaults(&host_files, &of_defaults);
        let rules = of_defaults.into_sorted().into_iter().filter(|problem| problem.severity == Severity::Fatal);
        rules.for_each(|rule| problems.add(rule));
        problems.into_sorted()
    }

    fn check_defaults(&self, host_files: &[String], problems: &Problems) {
        self.check("conf/context.xml", "Context", problems, context::check);
        self.check("conf/web.xml", "web-app", problems, |root| {
            web::check(root);
            web::require_stock_servlets(root);
        });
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

    fn read_properties(&self, problems: &Problems) -> Vec<(String, String)> {
        properties::read(&self.read(properties::FILE, problems).unwrap_or_default(), problems)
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
        if !is_harmless(harmless, &name, &value) {
            refuse_attribute(element, &name);
        }
    }
}

fn is_harmless(harmless: &str, name: &str, value: &str) -> bool {
    is_listed(harmless, name) || is_listed(harmless, &format!("{name}={value}"))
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
