//! Tomcat's `META-INF/context.xml`.
//!
//! What only tunes Tomcat is passed over. A valve, realm or listener that Serval lacks refuses the app, which may rely
//! on it for protection.

use crate::descriptor::relative_name;
use crate::model::*;
use crate::overrides::{Overrides, set_attributes};
use crate::placeholders::Properties;
use crate::problem::Problems;
use crate::xml::{self, Element};

pub(crate) const FILE: &str = "META-INF/context.xml";

/// Attributes of `Context` that are read below, followed by those that ask for nothing that Serval does not do anyway.
const KNOWN_ATTRIBUTES: &str = "sessionCookieName sessionCookiePath sessionCookieDomain useHttpOnly cookies \
    allowCasualMultipartParsing crossContext displayName \
    path docBase reloadable antiResourceLocking antiJARLocking unpackWAR workDir privileged debug copyXML override \
    swallowOutput backgroundProcessorDelay unloadDelay useNaming containerSciFilter failCtxIfServletStartFails \
    parallelAnnotationScanning logEffectiveWebXml tldValidation xmlValidation xmlNamespaceAware xmlBlockExternal \
    renewThreadsWhenStoppingContext";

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
    let cookie = &mut descriptor.session.cookie;
    cookie.name = root.attribute("sessionCookieName").or(cookie.name.take());
    cookie.path = root.attribute("sessionCookiePath").or(cookie.path.take());
    cookie.domain = root.attribute("sessionCookieDomain").or(cookie.domain.take());
    if let Some(http_only) = root.flag_attribute("useHttpOnly") {
        cookie.http_only = Some(http_only || cookie.http_only == Some(true));
    }
    if root.flag_attribute("cookies") == Some(false) {
        descriptor.session.tracking_modes = [TrackingMode::Url].into();
    }
    descriptor.display_name = descriptor.display_name.take().or(root.attribute("displayName"));
    context.casual_multipart = root.flag_attribute("allowCasualMultipartParsing").unwrap_or(false);
    context.cross_context = root.flag_attribute("crossContext").unwrap_or(false);
    descriptor.security.deny_uncovered_methods |= root.flag_attribute("denyUncoveredHttpMethods").unwrap_or(false);
    let known: Vec<&str> = KNOWN_ATTRIBUTES.split(' ').chain(["denyUncoveredHttpMethods"]).collect();
    for name in root.attributes_except(&known).keys().filter(|name| !name.starts_with("clearReferences")) {
        root.warn(format!("the attribute {name} of <Context> is ignored"));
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
        "Valve" => context.valves.push(valve(element)?),
        "Loader" if class.is_empty() && element.attribute("loaderClass").is_none() => {
            context.delegate = element.flag_attribute("delegate");
        }
        "CookieProcessor" if class.is_empty() || class.starts_with("org.apache.tomcat.util.http.") => {
            let choices = [("strict", Some("Strict")), ("lax", Some("Lax")), ("none", Some("None")), ("unset", None)];
            let value = element.attribute("sameSiteCookies")?;
            context.same_site_cookies = element.choose("sameSiteCookies", &value, &choices)?.map(str::to_owned);
        }
        "Resources" => {
            if element.flag_attribute("allowLinking") == Some(true) {
                element.warn("allowLinking is ignored: symbolic links inside an app are not followed");
            }
            for child in element.children() {
                element.refuse(format!("<{}> is not supported; put the files into the app or into lib/", child.name()));
            }
        }
        "Manager" if class.is_empty() || class.ends_with(".StandardManager") => {
            for name in element.attributes_except(&["className", "pathname"]).keys() {
                element.warn(format!("the attribute {name} of <Manager> is ignored"));
            }
        }
        "Manager" => element.refuse(format!(
            "the session manager {class} is not supported; remove it, and share sessions by [sessions] in conf/server.toml"
        )),
        "WatchedResource" | "JarScanner" | "Logger" => {}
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
    let properties = element.attributes_except(&["className"]);
    for name in properties.keys().filter(|name| !attributes.split(' ').any(|known| known == *name)) {
        let known = attributes.replace(' ', ", ");
        element.refuse(format!("the attribute {name} of {class} is not supported; expected one of {known}"));
    }
    Some(Valve { kind, properties })
}
