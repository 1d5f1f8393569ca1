//! A `RemoteIpValve` in `conf/server.xml`, for which `trusted-proxies` and `proxy-headers` can stand in.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Listening, allow_attributes, attribute};
use crate::xml::Element;

const ATTRIBUTES: &str = "className internalProxies trustedProxies remoteIpHeader protocolHeader hostHeader portHeader \
    protocolHeaderHttpsValue=https proxiesHeader requestAttributesEnabled httpServerPort httpsServerPort \
    changeLocalName changeLocalPort asyncSupported";

/// What the valve trusts unless it has `internalProxies`.
const PRIVATE_RANGES: &str =
    "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,169.254.0.0/16,100.64.0.0/10,127.0.0.0/8,::1/128,fe80::/10,fc00::/7";

/// The valve's attribute, Serval's header for the same, and whether that is the valve's default.
const HEADERS: [(&str, &str, bool); 4] = [
    ("remoteIpHeader", "X-Forwarded-For", true),
    ("protocolHeader", "X-Forwarded-Proto", true),
    ("hostHeader", "X-Forwarded-Host", false),
    ("portHeader", "X-Forwarded-Port", false),
];

pub(super) fn check(valve: Element, listening: &Listening) {
    allow_attributes(valve, ATTRIBUTES);
    if let Err(difference) = compare_proxies(valve, listening).and_then(|()| compare_headers(valve, listening)) {
        valve.refuse(format!(
            "the RemoteIpValve would not be in force: {difference}. Make the proxy and [http] in conf/server.toml \
             agree with the valve, or with each other and then remove it"
        ));
    }
}

fn compare_proxies(valve: Element, listening: &Listening) -> Result<(), String> {
    let trusted = &listening.trusted_proxies;
    // An app's address rules would take every client for the proxy.
    if trusted.is_empty() {
        return Err("trusted-proxies is not set".to_owned());
    }
    let mut named = Vec::new();
    for name in ["internalProxies", "trustedProxies"] {
        let ranges = ranges(&attribute(valve, name).unwrap_or_default());
        named.extend(ranges.ok_or_else(|| format!("its {name} cannot be compared with trusted-proxies"))?);
    }
    let overlaps = |range: &IpNet| trusted.iter().any(|own| range.contains(own) || own.contains(range));
    if let Some(range) = named.iter().find(|range| !overlaps(range)) {
        return Err(format!("trusted-proxies lacks its proxy {range}"));
    }
    if attribute(valve, "internalProxies").is_none() {
        named.extend(ranges(PRIVATE_RANGES).into_iter().flatten());
    }
    let allowed = IpNet::aggregate(&named);
    match trusted.iter().find(|own| !allowed.iter().any(|range| range.contains(*own))) {
        Some(own) => Err(format!("it does not trust all of {own}, which trusted-proxies has")),
        None => Ok(()),
    }
}

/// Reads a list of ranges, or a regular expression that only lists addresses.
fn ranges(text: &str) -> Option<Vec<IpNet>> {
    let address = |item: &str| item.parse::<IpAddr>().ok().map(IpNet::from);
    if text.contains('/') {
        text.split(',').map(str::trim).map(|item| item.parse().ok().or_else(|| address(item))).collect()
    } else {
        text.split_terminator('|').map(|item| address(&item.replace("\\.", "."))).collect()
    }
}

/// A proxy passes on from the client whatever header it does not write itself.
fn compare_headers(valve: Element, listening: &Listening) -> Result<(), String> {
    for (name, header, is_default) in HEADERS {
        let read = attribute(valve, name).unwrap_or_else(|| if is_default { header } else { "" }.to_owned());
        let is_believed = listening.believes(header);
        if is_believed && !read.eq_ignore_ascii_case(header) {
            return Err(format!("Serval would believe {header}, which is not its {name}"));
        }
        // Without the client's address and scheme, address rules fail and cookies are not secure.
        if is_default && !is_believed && !read.is_empty() {
            return Err(format!("Serval would not read its {name}, {read}"));
        }
    }
    match listening.believes("Forwarded") {
        true => Err("Serval would believe Forwarded, which it does not".to_owned()),
        false => Ok(()),
    }
}
