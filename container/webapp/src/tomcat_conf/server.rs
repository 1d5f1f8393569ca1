//! `conf/server.xml`.

use std::net::IpAddr;
use std::path::Path;

use super::context::{self, check_component};
use super::{Listening, allow_attributes, attribute, has_class, is_listed, refuse, refuse_attribute, refuse_rule};
use crate::xml::Element;

/// Of a connector or an `<SSLHostConfig>`: they turn some clients' certificates away.
const CERTIFICATE_CHECKS: &str = "crlFile certificateRevocationListFile certificateRevocationListPath \
    SSLCARevocationFile SSLCARevocationPath trustManagerClassName trustMaxCertLength certificateVerificationDepth \
    SSLVerifyDepth";
/// The same, unless the value is one of [`NOT_REQUIRED`].
const CERTIFICATE_SWITCHES: &str = "clientAuth certificateVerification SSLVerifyClient revocationEnabled ocspEnabled";
const NOT_REQUIRED: &str = "false no none want optional optionalNoCA optional_no_ca";

const HARMLESS_HOST_ATTRIBUTES: &str = "name appBase legacyAppBase unpackWARs autoDeploy copyXML createDirs workDir \
    startStopThreads backgroundProcessorDelay undeployOldVersions xmlValidation xmlNamespaceAware debug \
    deployOnStartup=true deployXML=true";

pub(super) fn check(server: Element, listening: &Listening) {
    for element in server.children() {
        match element.name() {
            "GlobalNamingResources" => {}
            "Service" => check_service(element, listening),
            _ => check_component(element),
        }
    }
}

fn check_service(service: Element, listening: &Listening) {
    for element in service.children() {
        match element.name() {
            "Executor" => {}
            "Connector" => check_connector(element, listening),
            "Engine" => check_engine(element, listening),
            _ => check_component(element),
        }
    }
    check_reach(service, listening.address);
}

/// Serval always speaks plain HTTP, which must not reach further than Tomcat's did.
fn check_reach(service: Element, address: IpAddr) {
    let Some(first) = service.named("Connector").next().filter(|_| !address.is_loopback()) else { return };
    let plain: Vec<Element> = service.named("Connector").filter(|&connector| is_plain(connector)).collect();
    let remedy = "set address under [http] in conf/server.toml";
    match plain.first() {
        None => first.refuse(format!(
            "no <Connector> speaks plain HTTP, but Serval would at {address}; {remedy} to 127.0.0.1, or remove this file"
        )),
        Some(connector) if address.is_unspecified() && !plain.iter().copied().any(listens_everywhere) => {
            connector.refuse(format!("this <Connector> listens on one address, but Serval would on all; {remedy}"));
        }
        Some(_) => {}
    }
}

fn is_plain(connector: Element) -> bool {
    let protocol = attribute(connector, "protocol").unwrap_or_default();
    let is_local = attribute(connector, "unixDomainSocketPath").is_some();
    !is_on(connector, "SSLEnabled") && !protocol.to_ascii_lowercase().contains("ajp") && !is_local
}

fn listens_everywhere(connector: Element) -> bool {
    attribute(connector, "address").is_none_or(|address| is_listed("0.0.0.0 :: [::]", &address))
}

fn is_on(element: Element, name: &str) -> bool {
    attribute(element, name).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

/// Nearly all of a connector's many attributes only tune it, so here the protective ones are listed.
fn check_connector(connector: Element, listening: &Listening) {
    // These say what a proxy in front has done. They make cookies secure, and keep a client's own Host out of links.
    if is_plain(connector) && !listening.trusts_proxies {
        let claims = ["secure", "proxyName"].into_iter().filter(|name| is_on(connector, name));
        claims.for_each(|name| refuse_attribute(connector, name));
    }
    check_tls(connector);
    for element in connector.children() {
        match element.name() {
            "SSLHostConfig" => {
                check_tls(element);
                element.children().filter(|child| child.name() != "Certificate").for_each(refuse);
            }
            "UpgradeProtocol" => {}
            _ => check_component(element),
        }
    }
}

fn check_tls(element: Element) {
    for (name, value) in element.attributes_except(&[]) {
        let requires_certificate = is_listed(CERTIFICATE_SWITCHES, &name) && !is_listed(NOT_REQUIRED, &value);
        let limits_versions = is_listed("protocols sslEnabledProtocols", &name) && !allows_tls_1_2(&value);
        if requires_certificate || limits_versions || is_listed(CERTIFICATE_CHECKS, &name) {
            refuse_attribute(element, &name);
        }
    }
}

/// For a list such as `TLSv1.2,TLSv1.3` or `all -TLSv1`.
fn allows_tls_1_2(protocols: &str) -> bool {
    (protocols.contains("TLSv1.2") || protocols.contains("all")) && !protocols.contains("-TLSv1.2")
}

fn check_engine(engine: Element, listening: &Listening) {
    let default_host = attribute(engine, "defaultHost").unwrap_or_default();
    for element in engine.children() {
        match element.name() {
            "Host" => check_host(element, &default_host, listening),
            _ => check_shared(element, listening),
        }
    }
}

fn check_host(host: Element, default_host: &str, listening: &Listening) {
    allow_attributes(host, HARMLESS_HOST_ATTRIBUTES);
    let name = attribute(host, "name").unwrap_or_default();
    let serves_webapps = attribute(host, "appBase").is_none_or(|folder| Path::new(&folder).ends_with("webapps"));
    if serves_webapps && !name.eq_ignore_ascii_case(default_host) {
        refuse_rule(host, &format!("the limit of the apps in webapps/ to the host name {name}"));
    }
    for element in host.children() {
        match element.name() {
            "Alias" => {}
            "Context" => context::check(element),
            _ => check_shared(element, listening),
        }
    }
}

/// What an engine and a host can both have.
fn check_shared(element: Element, listening: &Listening) {
    // Without that valve or its equal, an app's address rules would take every client for the proxy.
    let has_equal = has_class(element, "valves.RemoteIpValve") && listening.trusts_proxies;
    if !has_equal && element.name() != "Cluster" {
        check_component(element);
    }
}
