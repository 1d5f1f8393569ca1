//! Tomcat's `META-INF/context.xml`.
//!
//! What only tunes Tomcat is passed over. A valve, realm, listener or protective attribute that Serval lacks refuses
//! the app, which may rely on it.

use crate::descriptor::relative_name;
use crate::jar_filter::JarFilters;
use crate::model::*;
use crate::overrides::{Overrides, set_attributes};
use crate::placeholders::Properties;
use crate::problem::{Problems, Severity};
use crate::tomcat_conf::{is_stock_loader, protects_nothing};
use crate::xml::{self, Element};

pub(crate) const FILE: &str = "META-INF/context.xml";

/// Attributes of `Context` that are read below.
const KNOWN_ATTRIBUTES: &str = "sessionCookieName sessionCookiePath sessionCookieDomain useHttpOnly cookies \
    usePartitioned sessionCookiePathUsesTrailingSlash allowCasualMultipartParsing crossContext displayName \
    denyUncoveredHttpMethods preemptiveAuthentication failCtxIfServletStartFails containerSciFilter className \
    wrapperClass dispatchersUseEncodedPaths urlPatternsProvidedInDecodedForm";

/// Attributes that ask for nothing that Serval does not do anyway.
const HARMLESS_ATTRIBUTES: &str = "path docBase reloadable antiResourceLocking antiJARLocking unpackWAR workDir \
    privileged debug copyXML override swallowOutput backgroundProcessorDelay unloadDelay useNaming \
    parallelAnnotationScanning logEffectiveWebXml tldValidation xmlValidation xmlNamespaceAware xmlBlockExternal \
    renewThreadsWhenStoppingContext warnOnSessionAttributeFilterFailure";

/// Attributes of `Context` that name other descriptors, whose protections would be left out.
const DESCRIPTOR_ATTRIBUTES: [&str; 3] = ["altDDName", "defaultWebXml", "defaultContextXml"];

/// The random bytes in a session's id.
const SESSION_ID_BYTES: u32 = 16;

/// Each valve with the attributes that Serval's equivalent takes.
const VALVES: [(&str, ValveKind, &str); 3] = [
    ("RemoteAddrValve", ValveKind::RemoteAddr, "allow deny denyStatus"),
    ("RemoteCIDRValve", ValveKind::RemoteCidr, "allow deny denyStatus"),
    (
        "RemoteIpValve",
        ValveKind::RemoteIp,
        "internalProxies trustedProxies remoteIpHeader proxiesHeader protocolHeader protocolHeaderHttpsValue \
         hostHeader portHeader httpServerPort httpsServerPort requestAttributesEnabled",
    ),
];

/// Switches of those valves that Serval lacks. They are off by default, and may be written so.
const VALVE_SWITCHES: [&str; 5] =
    ["addConnectorPort", "usePeerAddress", "invalidAuthenticationWhenDeny", "changeLocalName", "changeLocalPort"];

/// Adds the file's entries to `descriptor`, and gives the rest.
pub(crate) fn read(
    bytes: &[u8],
    descriptor: &mut Descriptor,
    overrides: &Overrides,
    properties: Properties,
    problems: &Problems,
) -> Option<Context> {
    xml::parse(FILE, bytes, "Context", properties, problems, |root| {
        let mut context = Context::default();
        read_attributes(root, &mut context, descriptor);
        for element in root.children() {
            match element.name() {
                "ResourceLink" => resource_link(element, &mut descriptor.naming, overrides, properties),
                _ => read_element(element, &mut context, descriptor),
            };
        }
        context
    })
}

fn read_attributes(root: Element, context: &mut Context, descriptor: &mut Descriptor) {
    let is_set = |name| root.flag_attribute(name) == Some(true);
    read_session_attributes(root, context, &mut descriptor.session);
    descriptor.display_name = descriptor.display_name.take().or(root.attribute("displayName"));
    descriptor.security.deny_uncovered_methods |= is_set("denyUncoveredHttpMethods");
    context.casual_multipart = is_set("allowCasualMultipartParsing");
    context.cross_context = is_set("crossContext");
    context.preemptive_authentication = is_set("preemptiveAuthentication");
    context.needs_every_servlet = is_set("failCtxIfServletStartFails");
    context.skipped_initializers = root.resolved_attribute("containerSciFilter").filter(|pattern| !pattern.is_empty());
    root.expect_standard_class("className", "StandardContext");
    root.expect_standard_class("wrapperClass", "StandardWrapper");
    refuse_flag(root, "dispatchersUseEncodedPaths", false);
    refuse_flag(root, "urlPatternsProvidedInDecodedForm", true);
    report_others(root, KNOWN_ATTRIBUTES);
}

fn read_session_attributes(root: Element, context: &mut Context, session: &mut SessionConfig) {
    let cookie = &mut session.cookie;
    let setting = |name| root.resolved_attribute(name).filter(|value| !value.is_empty());
    context.cookie_name = setting("sessionCookieName");
    context.cookie_path = setting("sessionCookiePath");
    context.cookie_domain = setting("sessionCookieDomain");
    cookie.name = context.cookie_name.clone().or(cookie.name.take());
    cookie.path = context.cookie_path.clone().or(cookie.path.take());
    cookie.domain = context.cookie_domain.clone().or(cookie.domain.take());
    if root.flag_attribute("usePartitioned") == Some(true) {
        cookie.attributes.insert("Partitioned".to_owned(), String::new());
    }
    context.scripts_may_read_cookie = root.flag_attribute("useHttpOnly") == Some(false);
    context.cookie_path_ends_in_slash = root.flag_attribute("sessionCookiePathUsesTrailingSlash") == Some(true);
    if root.flag_attribute("cookies") == Some(false) {
        if session.tracking_modes.contains(&TrackingMode::Cookie) {
            root.refuse("cookies=\"false\" contradicts the descriptor's <tracking-mode> COOKIE; remove one of them");
        }
        session.tracking_modes = [TrackingMode::Url].into();
    }
}

/// Refuses the value that would change what the app's protections mean.
fn refuse_flag(element: Element, name: &str, unsupported: bool) {
    if element.flag_attribute(name) == Some(unsupported) {
        element
            .refuse(format!("{name}=\"{unsupported}\" of <{}> is not supported, and is not skipped", element.name()));
    }
}

/// Reports the attributes that are not among the space-separated `known` names.
fn report_others(element: Element, known: &str) {
    let passed: Vec<&str> = known.split(' ').chain(HARMLESS_ATTRIBUTES.split(' ')).collect();
    for name in element.attributes_except(&passed).keys().filter(|name| !name.starts_with("clearReferences")) {
        let subject = format!("the attribute {name} of <{}>", element.name());
        // Tomcat also takes a name that starts with a capital.
        let mut weighty = known.split(' ').chain(DESCRIPTOR_ATTRIBUTES);
        let sounds_protective = xml::sounds_protective(name) && name != "useBloomFilterForArchives";
        if sounds_protective || weighty.any(|it| it.eq_ignore_ascii_case(name)) {
            element.refuse(format!("{subject} is not supported; it may protect the app, so it is not skipped"));
        } else {
            element.warn(format!("{subject} is ignored"));
        }
    }
}

fn read_manager(manager: Element, context: &mut Context) {
    context.max_sessions = match manager.number_attribute::<i32>("maxActiveSessions") {
        Some(0) => {
            manager.refuse("maxActiveSessions=\"0\" is not supported; expected -1 or a positive number");
            None
        }
        limit => limit.and_then(|limit| limit.try_into().ok()),
    };
    context.keeps_sessions_off_disk = manager.attribute("pathname").is_some_and(|path| path.is_empty());
    refuse_flag(manager, "persistAuthentication", false);
    report_others(manager, "className pathname maxActiveSessions persistAuthentication");
    for child in manager.children() {
        if child.name() != "SessionIdGenerator" {
            child.refuse(format!("<{}> in <Manager> is not supported, and is not skipped", child.name()));
            continue;
        }
        child.expect_standard_class("className", "StandardSessionIdGenerator");
        if child.number_attribute("sessionIdLength").is_some_and(|bytes: u32| bytes > SESSION_ID_BYTES) {
            child.refuse(format!("a sessionIdLength above {SESSION_ID_BYTES} is not supported"));
        }
        report_others(child, "className sessionIdLength");
    }
}

/// Gives `None` where it stops at a fault, which is then reported.
fn read_element(element: Element, context: &mut Context, into: &mut Descriptor) -> Option<()> {
    // By default web.xml may override an entry.
    let is_default = || element.flag_attribute("override").unwrap_or(true);
    let class = element.attribute("className").unwrap_or_default();
    match element.name() {
        "Parameter" => {
            let (name, value) = (element.required_attribute("name")?, element.required_attribute("value")?);
            if !(is_default() && into.context_parameters.contains_key(&name)) {
                into.context_parameters.insert(name, value);
            }
        }
        "Environment" => {
            let entry = into.naming.environment.entry(relative_name(&element.required_attribute("name")?)).or_default();
            if !(is_default() && entry.value.is_some()) {
                entry.value = element.required_attribute("value");
                entry.type_name = element.attribute("type").or(entry.type_name.take());
            }
        }
        "Resource" => {
            let resource = Resource {
                type_name: element.required_attribute("type")?,
                properties: element.attributes_except(&["name", "type", "auth", "description", "scope"]),
            };
            into.naming.resources.insert(relative_name(&element.required_attribute("name")?), resource);
        }
        name if protects_nothing(element) => element.warn(format!("<{name}> {class} is ignored")),
        "Valve" => context.valves.push(valve(element)?),
        "Loader" if is_stock_loader(element) => {
            context.delegate = element.flag_attribute("delegate");
        }
        "CookieProcessor" if class.is_empty() || class.starts_with("org.apache.tomcat.util.http.") => {
            refuse_flag(element, "partitioned", true);
            report_others(element, "className partitioned sameSiteCookies");
            let choices = [("strict", Some("Strict")), ("lax", Some("Lax")), ("none", Some("None")), ("unset", None)];
            let value = element.attribute("sameSiteCookies")?;
            context.same_site_cookies = element.choose("sameSiteCookies", &value, &choices)?.map(str::to_owned);
        }
        "Resources" => {
            element.expect_standard_class("className", "StandardRoot");
            if element.flag_attribute("allowLinking") == Some(true) {
                element.warn("allowLinking is ignored: symbolic links inside an app are not followed");
            }
            for child in element.children() {
                element.refuse(format!("<{}> is not supported; put the files into the app or into lib/", child.name()));
            }
        }
        "Manager" if class.is_empty() || class.ends_with(".StandardManager") => read_manager(element, context),
        "Manager" => element.refuse(format!(
            "the session manager {class} is not supported; remove it, and share sessions by [sessions] in conf/server.toml"
        )),
        "JarScanner" => drop(JarFilters::read(element)),
        "WatchedResource" | "Logger" => {}
        "Realm" => element.refuse(format!("the realm {class} is not supported; Serval's users are in conf/users.toml")),
        name => element.refuse(format!("<{name}> {class} is not supported, and is not skipped").replace("  ", " ")),
    }
    Some(())
}

/// The app gets a resource of its own, made from the server's definition.
fn resource_link(element: Element, naming: &mut Naming, overrides: &Overrides, properties: Properties) -> Option<()> {
    let name = relative_name(&element.required_attribute("name")?);
    let global = element.attribute("global").unwrap_or_else(|| name.clone());
    if let Some(attributes) = overrides.global_resources.get(&global) {
        let type_name = element.attribute("type").unwrap_or_else(|| Resource::DATA_SOURCE.to_owned());
        naming.resources.insert(name.clone(), Resource { type_name, ..Resource::default() });
        set_attributes(naming, &name, attributes, properties);
    } else if !overrides.resources.contains_key(&name) && !overrides.environment.contains_key(&name) {
        let remedy = format!("define it in conf/server.toml, as [resources.\"{global}\"]");
        element.refuse(format!("<ResourceLink> names {global}, which the server does not have; {remedy}"));
    }
    Some(())
}

fn valve(element: Element) -> Option<Valve> {
    let class = element.required_attribute("className")?;
    let simple_name = class.strip_prefix("org.apache.catalina.valves.");
    let Some(&(_, kind, attributes)) = VALVES.iter().find(|(name, ..)| Some(*name) == simple_name) else {
        let known = VALVES.map(|(name, ..)| name).join(", ");
        element.refuse(format!("the valve {class} is not supported; Serval has {known}"));
        return None;
    };
    element.expect_resolved(Severity::Fatal);
    let mut properties = element.attributes_except(&["className"]);
    properties.retain(|name, value| !(VALVE_SWITCHES.contains(&name.as_str()) && value.eq_ignore_ascii_case("false")));
    for name in properties.keys().filter(|name| !attributes.split(' ').any(|known| known == *name)) {
        let known = attributes.replace(' ', ", ");
        element.refuse(format!("the attribute {name} of {class} is not supported; expected one of {known}"));
    }
    Some(Valve { kind, properties })
}
