//! Reads the top level of a descriptor, and its servlet, filter, session and JSP elements.

use super::{Part, Subject, naming, ordering, page, security, url_patterns};
use crate::model::*;
use crate::placeholders::Properties;
use crate::problem::{Problems, Severity};
use crate::xml::{self, Element};

/// Elements of the full Jakarta EE platform, which a servlet container passes over.
const PLATFORM_ELEMENTS: &str = "ejb-ref ejb-local-ref service-ref persistence-context-ref persistence-unit-ref \
    message-destination jms-connection-factory jms-destination mail-session connection-factory administered-object \
    context-service managed-executor managed-scheduled-executor managed-thread-factory";

/// Reads a `web-app` or a `web-fragment`, as `root` says.
pub(crate) fn read(file: &str, bytes: &[u8], root: &str, properties: Properties, problems: &Problems) -> Option<Part> {
    xml::parse(file, bytes, root, properties, problems, |root| {
        let mut part = Part::empty(file);
        part.descriptor.version = version(root, bytes);
        part.descriptor.metadata_complete = is_complete(root);
        part.descriptor.display_name = root.named("display-name").next().map(Element::text);
        for element in root.children() {
            check_placeholders(element);
            read_element(element, &mut part);
        }
        if let Some(element) = root.child("session-config") {
            part.descriptor.session = session(element);
        }
        part.descriptor.security.login = root.child("login-config").map(security::login);
        part.ordering = ordering::relative(root);
        part.absolute_ordering = root.child("absolute-ordering").map(ordering::absolute);
        part
    })
}

/// Elsewhere a placeholder without a value is left to the app's frameworks.
fn check_placeholders(element: Element) {
    let is_tomcats = |class| element.texts_of(class).iter().any(|class| class.starts_with("org.apache.catalina."));
    match element.name() {
        "security-constraint"
        | "security-role"
        | "login-config"
        | "session-config"
        | "filter-mapping"
        | "servlet-mapping"
        | "jsp-config" => element.expect_resolved(Severity::Fatal),
        "filter" | "servlet" if is_tomcats("filter-class") || is_tomcats("servlet-class") => {
            element.expect_resolved(Severity::Fatal);
        }
        "filter" => element.expect_resolved(Severity::Warning),
        "servlet" => {
            let roles = element.named("security-role-ref").chain(element.named("run-as"));
            roles.for_each(|role| role.expect_resolved(Severity::Fatal));
        }
        _ => {}
    }
}

/// As on Tomcat, only the exact word turns annotations and fragments off, and an old version does not: they may be guards.
fn is_complete(root: Element) -> bool {
    let is_meant = root.flag_attribute("metadata-complete") == Some(true);
    let is_exact = root.attribute("metadata-complete").as_deref() == Some("true");
    if is_meant && !is_exact {
        root.warn("metadata-complete counts only if it is exactly \"true\"");
    }
    is_exact
}

fn version(root: Element, bytes: &[u8]) -> Version {
    let Some(text) = root.attribute("version") else {
        // Before 2.4 only the DTD's public identifier tells the version.
        let text = String::from_utf8_lossy(bytes);
        let minor = [2, 3].into_iter().find(|minor| text.contains(&format!("//DTD Web Application 2.{minor}//")));
        return minor.map_or_else(Version::default, |minor| Version { major: 2, minor });
    };
    let numbers = text.trim().split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    match numbers.map(|(major, minor)| Version { major, minor }) {
        Some(version) if version.major >= 2 && version <= Version::default() => version,
        _ => {
            root.warn(format!("version \"{text}\" is not one from 2.2 to 6.1; reading the file as 6.1"));
            Version::default()
        }
    }
}

/// Gives `None` where it stops at a fault, which is then reported.
fn read_element(element: Element, part: &mut Part) -> Option<()> {
    let descriptor = &mut part.descriptor;
    match element.name() {
        "context-param" => {
            let (name, value) = parameter(element)?;
            if descriptor.context_parameters.insert(name.clone(), value).is_some() {
                element.warn(format!("the context parameter {name} is set again; this value replaces the first"));
            }
        }
        "listener" => {
            let class = element.required("listener-class")?;
            if !descriptor.listeners.contains(&class) {
                descriptor.listeners.push(class.clone());
                part.note(Subject::Listener, &class, element.place());
            }
        }
        "servlet" => {
            let servlet = servlet(element)?;
            if part.places.insert((Subject::Servlet, servlet.name.clone()), element.place()).is_some() {
                element.warn(format!("the servlet {} is declared again; this replaces the first", servlet.name));
                descriptor.servlets.retain(|other| other.name != servlet.name);
            }
            descriptor.servlets.push(servlet);
        }
        "servlet-mapping" => {
            element.expect_children("servlet-name url-pattern", Severity::Warning);
            let servlet = element.required("servlet-name")?;
            if element.named("url-pattern").next().is_none() {
                element.refuse("<servlet-mapping> needs a <url-pattern>");
            }
            for url_pattern in url_patterns(element) {
                part.note(Subject::ServletMapping, &url_pattern, element.place());
                part.descriptor.servlet_mappings.push(ServletMapping { url_pattern, servlet: servlet.clone() });
            }
        }
        "filter" => {
            let filter = filter(element)?;
            if part.places.insert((Subject::Filter, filter.name.clone()), element.place()).is_some() {
                element.refuse(format!("the filter {} is declared twice", filter.name));
            }
            descriptor.filters.push(filter);
        }
        "filter-mapping" => {
            let mapping = filter_mapping(element)?;
            part.note(Subject::FilterMapping, &mapping.filter, element.place());
            part.descriptor.filter_mappings.push(mapping);
        }
        "mime-mapping" => {
            let extension = element.required("extension")?.to_lowercase();
            match element.text_of("mime-type").filter(|mime_type| !mime_type.is_empty()) {
                Some(mime_type) => drop(descriptor.mime_mappings.insert(extension, mime_type)),
                None => element.warn("a <mime-mapping> without a <mime-type> is ignored"),
            }
        }
        "welcome-file-list" => {
            let files = element.texts_of("welcome-file");
            descriptor.welcome_files.extend(files.into_iter().filter(|file| !file.trim_start_matches('/').is_empty()));
        }
        "error-page" => {
            let page = error_page(element)?;
            descriptor.error_pages.retain(|other| (other.status, &other.exception) != (page.status, &page.exception));
            descriptor.error_pages.push(page);
        }
        "locale-encoding-mapping-list" => {
            for mapping in element.named("locale-encoding-mapping") {
                descriptor.locale_encodings.insert(mapping.required("locale")?, mapping.required("encoding")?);
            }
        }
        "request-character-encoding" => descriptor.request_encoding = Some(element.text()),
        "response-character-encoding" => descriptor.response_encoding = Some(element.text()),
        "taglib" => taglib(element, &mut descriptor.jsp)?,
        "jsp-config" => {
            descriptor.jsp.property_groups.extend(element.named("jsp-property-group").map(property_group));
            element.named("taglib").try_for_each(|element| taglib(element, &mut descriptor.jsp))?;
        }
        "security-constraint" if element.children().next().is_none() => {
            element.warn("an empty <security-constraint> protects nothing and is ignored");
        }
        "security-constraint" => descriptor.security.constraints.push(security::constraint(element)),
        "security-role" => descriptor.security.roles.extend(element.texts_of("role-name")),
        "deny-uncovered-http-methods" => descriptor.security.deny_uncovered_methods = true,
        "env-entry" => naming::environment_entry(element, &mut descriptor.naming)?,
        "resource-ref" => naming::reference(element, "res-ref-name", "res-type", &mut descriptor.naming)?,
        name @ "resource-env-ref" => {
            naming::reference(element, &format!("{name}-name"), &format!("{name}-type"), &mut descriptor.naming)?
        }
        name @ "message-destination-ref" => {
            naming::reference(element, &format!("{name}-name"), "message-destination-type", &mut descriptor.naming)?
        }
        "data-source" => naming::data_source(element, &mut descriptor.naming)?,
        "post-construct" => naming::callback(element, &mut descriptor.naming.post_construct)?,
        "pre-destroy" => naming::callback(element, &mut descriptor.naming.pre_destroy)?,
        // Read by the caller, or without effect here.
        "session-config" | "login-config" | "name" | "ordering" | "absolute-ordering" => {}
        "module-name" | "default-context-path" | "distributable" => {}
        _ => report_unknown(element),
    }
    Some(())
}

fn report_unknown(element: Element) {
    let name = element.name();
    if PLATFORM_ELEMENTS.split(' ').any(|known| known == name) {
        element.warn(format!("<{name}> needs a full Jakarta EE server and is ignored"));
    } else if xml::sounds_protective(name) {
        element.refuse(format!("unknown element <{name}>: it may be meant to protect the app, so it is not skipped"));
    } else {
        element.warn(format!("unknown element <{name}> is ignored"));
    }
}

fn parameter(element: Element) -> Option<(String, String)> {
    Some((element.required("param-name")?, element.text_of("param-value").unwrap_or_default()))
}

/// Of two values for one name the first counts, as on Tomcat.
fn init_parameters(parent: Element) -> Parameters {
    let parameters: Vec<_> = parent.named("init-param").filter_map(parameter).collect();
    parameters.into_iter().rev().collect()
}

fn servlet(element: Element) -> Option<Servlet> {
    let known = "servlet-name servlet-class jsp-file init-param load-on-startup enabled async-supported run-as \
        security-role-ref multipart-config";
    element.expect_children(known, Severity::Warning);
    let role_link = |reference: Element| reference.required("role-name").zip(reference.text_of("role-link"));
    let startup_order = |order: Element| if order.text().is_empty() { Some(0) } else { order.number() };
    Some(Servlet {
        name: element.required("servlet-name")?,
        class: element.text_of("servlet-class"),
        jsp_file: element.text_of("jsp-file").map(|file| format!("/{}", file.trim_start_matches('/'))),
        init_parameters: init_parameters(element),
        load_on_startup: element.child("load-on-startup").and_then(startup_order),
        enabled: element.flag_of("enabled"),
        async_supported: element.flag_of("async-supported"),
        run_as: element.child("run-as").and_then(|run_as| run_as.required("role-name")),
        role_links: element.named("security-role-ref").filter_map(role_link).collect(),
        multipart: element.child("multipart-config").map(multipart),
    })
}

fn multipart(element: Element) -> MultipartConfig {
    element.expect_children("location max-file-size max-request-size file-size-threshold", Severity::Fatal);
    MultipartConfig {
        location: element.text_of("location"),
        max_file_size: element.number_of("max-file-size"),
        max_request_size: element.number_of("max-request-size"),
        file_size_threshold: element.number_of("file-size-threshold"),
    }
}

fn filter(element: Element) -> Option<Filter> {
    element.expect_children("filter-name filter-class async-supported init-param", Severity::Fatal);
    Some(Filter {
        name: element.required("filter-name")?,
        class: element.text_of("filter-class"),
        init_parameters: init_parameters(element),
        async_supported: element.flag_of("async-supported"),
    })
}

fn filter_mapping(element: Element) -> Option<FilterMapping> {
    element.expect_children("filter-name url-pattern servlet-name dispatcher", Severity::Fatal);
    let mut mapping = FilterMapping {
        filter: element.required("filter-name")?,
        url_patterns: Vec::new(),
        servlet_names: element.texts_of("servlet-name"),
        dispatchers: element.named("dispatcher").filter_map(|it| it.choice(&Dispatcher::NAMES)).collect(),
    };
    // Tomcat takes a lone * for every path, and apps rely on that.
    match element.texts_of("url-pattern") {
        patterns if patterns.iter().any(|pattern| pattern == "*") => mapping.url_patterns.push("*".to_owned()),
        patterns if patterns.is_empty() && mapping.servlet_names.is_empty() => {
            element.refuse("<filter-mapping> needs a <url-pattern> or a <servlet-name>");
        }
        _ => mapping.url_patterns = url_patterns(element),
    }
    Some(mapping)
}

fn error_page(element: Element) -> Option<ErrorPage> {
    element.expect_children("error-code exception-type location", Severity::Warning);
    let (status, exception) = (element.number_of("error-code"), element.text_of("exception-type"));
    if status.is_some() && exception.is_some() {
        element.warn("<error-page> has an <exception-type>, so its <error-code> is ignored");
    }
    let status = status.filter(|_| exception.is_none());
    Some(ErrorPage { status, exception, location: page(element, "location")? })
}

fn session(element: Element) -> SessionConfig {
    element.expect_children("session-timeout cookie-config tracking-mode", Severity::Fatal);
    let modes = [("COOKIE", TrackingMode::Cookie), ("URL", TrackingMode::Url), ("SSL", TrackingMode::Ssl)];
    SessionConfig {
        timeout_minutes: element.number_of("session-timeout"),
        cookie: element.child("cookie-config").map(cookie).unwrap_or_default(),
        tracking_modes: element.named("tracking-mode").filter_map(|mode| mode.choice(&modes)).collect(),
    }
}

fn cookie(element: Element) -> CookieConfig {
    element.expect_children("name domain path comment http-only secure max-age attribute", Severity::Fatal);
    let attribute =
        |it: Element| Some((it.required("attribute-name")?, it.text_of("attribute-value").unwrap_or_default()));
    CookieConfig {
        name: element.text_of("name"),
        domain: element.text_of("domain"),
        path: element.text_of("path"),
        http_only: element.flag_of("http-only"),
        secure: element.flag_of("secure"),
        max_age: element.number_of("max-age"),
        attributes: element.named("attribute").filter_map(attribute).collect(),
    }
}

fn taglib(element: Element, jsp: &mut JspConfig) -> Option<()> {
    jsp.taglibs.insert(element.required("taglib-uri")?, element.required("taglib-location")?);
    Some(())
}

fn property_group(element: Element) -> JspPropertyGroup {
    let single = |child: &Element| !matches!(child.name(), "url-pattern" | "include-prelude" | "include-coda");
    JspPropertyGroup {
        url_patterns: url_patterns(element),
        include_preludes: element.texts_of("include-prelude"),
        include_codas: element.texts_of("include-coda"),
        properties: element.children().filter(single).map(|child| (child.name().to_owned(), child.text())).collect(),
    }
}
