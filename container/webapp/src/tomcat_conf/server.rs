//! `conf/server.xml`.

use std::net::IpAddr;
use std::path::Path;

use super::connector::{self, is_plain};
use super::context::{self, check_component};
use super::{Listening, allow_attributes, attribute, has_class, is_listed, refuse_rule, remote_ip};
use crate::xml::Element;

const HARMLESS_HOST_ATTRIBUTES: &str = "name appBase legacyAppBase unpackWARs autoDeploy copyXML createDirs workDir \
    startStopThreads backgroundProcessorDelay undeployOldVersions xmlValidation xmlNamespaceAware debug \
    deployOnStartup=true deployXML=true";

pub(super) fn check(server: Element, listening: &Listening) {
    allow_attributes(server, "port portOffset address shutdown utilityThreads debug");
    for element in server.children() {
        match element.name() {
            "GlobalNamingResources" => {}
            "Service" => check_service(element, listening),
            _ => check_component(element),
        }
    }
}

fn check_service(service: Element, listening: &Listening) {
    allow_attributes(service, "name gracefulStopAwaitMillis");
    for element in service.children() {
        match element.name() {
            "Executor" => {}
            "Connector" => connector::check(element, listening),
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

fn listens_everywhere(connector: Element) -> bool {
    attribute(connector, "address").is_none_or(|address| is_listed("0.0.0.0 :: [::]", &address))
}

fn check_engine(engine: Element, listening: &Listening) {
    allow_attributes(engine, "name defaultHost jvmRoute backgroundProcessorDelay startStopThreads debug");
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
    match element.name() {
        "Valve" if has_class(element, "valves.RemoteIpValve") => remote_ip::check(element, listening),
        "Cluster" => {}
        _ => check_component(element),
    }
}
