//! Reads `Forwarded` and `X-Forwarded-*`, as far back as trusted proxies wrote them.
//!
//! A proxy passes on the headers that it does not write itself, so only those that the operator lists are believed.

use std::net::{IpAddr, SocketAddr};

use http::HeaderMap;
use http::header::HOST;
use http::uri::Authority;
use serde::Deserialize;

use crate::Settings;
use crate::head::is_authority;

/// Stands for a client that a proxy does not name, as in RFC 7239.
const UNKNOWN: &str = "unknown";

/// The client's side of a request that came through a proxy.
#[derive(Debug, Default, PartialEq)]
pub struct Origin {
    pub client: Option<Client>,
    pub secure: Option<bool>,
    pub authority: Option<String>,
}

/// Whom a proxy has named as its client.
#[derive(Debug, PartialEq)]
pub struct Client {
    /// Usually an address. It is kept as the proxy wrote it, since address rules made for Tomcat match that text.
    pub name: String,
    pub address: Option<SocketAddr>,
    /// How many items at the end of `X-Forwarded-For` led to it.
    pub hops: usize,
}

/// A header that trusted proxies can be believed in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum ProxyHeader {
    For,
    Proto,
    Host,
    Port,
    Forwarded,
}

impl ProxyHeader {
    const ALL: [ProxyHeader; 5] = [Self::For, Self::Proto, Self::Host, Self::Port, Self::Forwarded];

    pub fn name(self) -> &'static str {
        match self {
            Self::For => "x-forwarded-for",
            Self::Proto => "x-forwarded-proto",
            Self::Host => "x-forwarded-host",
            Self::Port => "x-forwarded-port",
            Self::Forwarded => "forwarded",
        }
    }
}

impl TryFrom<String> for ProxyHeader {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|header| header.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("expected one of {}, found {text:?}", Self::ALL.map(Self::name).join(", ")))
    }
}

pub fn origin(headers: &HeaderMap, peer: IpAddr, settings: &Settings) -> Option<Box<Origin>> {
    let reader = Reader { headers, settings };
    if !reader.is_trusted(peer) {
        return None;
    }
    // A proxy that writes one family of headers passes the other on from the client. Most write the older one.
    let is_older = [ProxyHeader::For, ProxyHeader::Proto, ProxyHeader::Host].into_iter().any(|it| reader.has(it));
    let mut origin = if is_older || !reader.has(ProxyHeader::Forwarded) { reader.older() } else { reader.standard() };
    // The request is not the proxy's own, even if the header that says so is not to be believed.
    let is_unheeded = |header: ProxyHeader| headers.contains_key(header.name()) && !reader.has(header);
    if origin.client.is_none() && (is_unheeded(ProxyHeader::For) || headers.contains_key("forwarded")) {
        origin.client = Some(Client { name: UNKNOWN.to_owned(), address: None, hops: 0 });
    }
    (origin != Origin::default()).then(|| Box::new(origin))
}

struct Reader<'a> {
    headers: &'a HeaderMap,
    settings: &'a Settings,
}

impl<'a> Reader<'a> {
    fn is_trusted(&self, address: IpAddr) -> bool {
        self.settings.trusted_proxies.iter().any(|network| network.contains(address))
    }

    fn has(&self, header: ProxyHeader) -> bool {
        self.settings.proxy_headers.contains(&header) && self.headers.contains_key(header.name())
    }

    /// Item by item, so that what a client wrote cannot spoil what a proxy has appended.
    fn items(&self, header: ProxyHeader) -> Vec<&'a str> {
        if !self.has(header) {
            return Vec::new();
        }
        let values = self.headers.get_all(header.name()).into_iter();
        let items = values.flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
        items.map(|item| str::from_utf8(item).unwrap_or(UNKNOWN).trim_ascii()).collect()
    }

    fn older(&self) -> Origin {
        let schemes = self.items(ProxyHeader::Proto);
        Origin {
            client: self.older_client(),
            secure: (!schemes.is_empty()).then(|| schemes.into_iter().all(is_https)),
            authority: self.older_authority(),
        }
    }

    /// The last item that is not a trusted proxy's address, or else the first.
    fn older_client(&self) -> Option<Client> {
        let items = self.items(ProxyHeader::For);
        let last = items.iter().rposition(|item| !item.is_empty())?;
        let is_proxy = |item: &&str| parse_address(item).is_some_and(|address| self.is_trusted(address));
        let place = items[..=last].iter().rposition(|item| !is_proxy(item)).unwrap_or(0);
        let item = items[place];
        let is_legible = !item.is_empty() && item.bytes().all(|byte| byte.is_ascii_graphic());
        let name = if is_legible { item } else { UNKNOWN };
        Some(Client { name: name.to_owned(), address: parse_node(item), hops: items.len() - place })
    }

    fn older_authority(&self) -> Option<String> {
        let forwarded = self.items(ProxyHeader::Host).pop().filter(|host| is_authority(host.as_bytes()));
        let Some(port) = self.items(ProxyHeader::Port).pop().and_then(|port| port.parse::<u16>().ok()) else {
            return forwarded.map(str::to_owned);
        };
        let authority: Authority = forwarded.or_else(|| self.headers.get(HOST)?.to_str().ok())?.parse().ok()?;
        Some(format!("{}:{port}", authority.host()))
    }

    fn standard(&self) -> Origin {
        let mut origin = Origin::default();
        for element in self.items(ProxyHeader::Forwarded).into_iter().rev() {
            origin.secure = parameter(element, "proto").map(is_https).or(origin.secure);
            let host = parameter(element, "host").filter(|host| is_authority(host.as_bytes()));
            origin.authority = host.map(str::to_owned).or(origin.authority);
            let address = parameter(element, "for").and_then(parse_node);
            let name = address.map_or_else(|| UNKNOWN.to_owned(), |address| address.ip().to_string());
            origin.client = Some(Client { name, address, hops: 0 });
            if !address.is_some_and(|address| self.is_trusted(address.ip())) {
                break;
            }
        }
        origin
    }
}

fn is_https(scheme: &str) -> bool {
    scheme.eq_ignore_ascii_case("https")
}

/// Gives nothing from an element with a stray quote or a repeated name: a client's text may have broken out of a value.
fn parameter<'a>(element: &'a str, wanted: &str) -> Option<&'a str> {
    let mut found = None;
    for pair in element.split(';').filter(|pair| !pair.trim().is_empty()) {
        let (name, value) = pair.trim().split_once('=')?;
        let value = value.strip_prefix('"').map_or(Some(value), |rest| rest.strip_suffix('"'))?;
        let is_repeated = name.eq_ignore_ascii_case(wanted) && found.replace(value).is_some();
        if is_repeated || value.contains('"') {
            return None;
        }
    }
    found
}

/// An address with or without a port. A port that is hidden, or absent, becomes 0.
fn parse_node(node: &str) -> Option<SocketAddr> {
    let without_port = node.split_once(":_").map_or(node, |(address, _)| address);
    node.parse().ok().or_else(|| Some(SocketAddr::new(parse_address(without_port)?, 0)))
}

/// An IPv6 address may be in brackets, and have a zone.
fn parse_address(text: &str) -> Option<IpAddr> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let without_zone = bare.split_once('%').map_or(bare, |(address, _)| address);
    text.parse().ok().or_else(|| without_zone.parse().ok().map(IpAddr::V6))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERY_HEADER: &str =
        "proxy-headers = ['X-Forwarded-For', 'X-Forwarded-Proto', 'X-Forwarded-Host', 'X-Forwarded-Port', 'Forwarded']";

    /// The client, the scheme and the authority, each `-` if the headers leave it as it is.
    fn read(settings: &str, peer: &str, lines: &str) -> String {
        let settings = toml::from_str(&format!("trusted-proxies = ['10.0.0.0/8']\n{settings}")).unwrap();
        let header = |line: &str| {
            let (name, value) = line.split_once(':').unwrap();
            (name.parse().unwrap(), http::HeaderValue::from_bytes(value.trim().as_bytes()).unwrap())
        };
        let origin = origin(&lines.lines().map(header).collect(), peer.parse().unwrap(), &settings).unwrap_or_default();
        let client = origin.client.map_or("-".to_owned(), |client| client.name);
        let scheme = origin.secure.map_or("-", |secure| if secure { "https" } else { "http" });
        format!("{client} {scheme} {}", origin.authority.as_deref().unwrap_or("-"))
    }

    #[test]
    fn believes_only_what_trusted_proxies_wrote() {
        let chain = "x-forwarded-for: é, 192.0.2.1, 192.0.2.2, 10.0.0.2\nx-forwarded-proto: https";
        assert_eq!(read("", "192.0.2.9", chain), "- - -");
        for (lines, expected) in [
            (chain, "192.0.2.2 https -"),
            ("x-forwarded-for: 10.0.0.3, 10.0.0.2", "10.0.0.3 - -"),
            ("x-forwarded-for: 192.0.2.1, unix:", "unix: - -"),
            ("x-forwarded-for: 192.0.2.1, 10.0.0.2:80", "10.0.0.2:80 - -"),
            ("x-forwarded-for: 192.0.2.1,, 10.0.0.2", "unknown - -"),
            ("x-forwarded-for: 192.0.2.1, [::ffff:10.0.0.2], ::ffff:10.0.0.3%eth0", "192.0.2.1 - -"),
            ("x-forwarded-for: é", "unknown - -"),
            ("x-forwarded-proto: http, https", "- http -"),
            ("x-forwarded-proto: https\nx-forwarded-proto: http", "- http -"),
            ("host: shop\nx-forwarded-host: forged\nx-forwarded-port: 1", "- - -"),
            ("forwarded: for=10.0.0.2;proto=https;host=forged", "unknown - -"),
            ("forwarded: for=10.0.0.2\nx-forwarded-for: 192.0.2.1", "192.0.2.1 - -"),
        ] {
            assert_eq!(read("", "10.0.0.1", lines), expected, "{lines}");
        }
    }

    #[test]
    fn reads_the_other_headers_if_they_are_listed() {
        for (lines, expected) in [
            (
                r#"forwarded: for=192.0.2.1;host=forged, For="[2001:db8::1]:4711";proto=http;host=shop:81"#,
                "2001:db8::1 http shop:81",
            ),
            ("forwarded: for=192.0.2.1;proto=https, for=10.0.0.2;proto=http", "192.0.2.1 https -"),
            (r#"forwarded: for="192.0.2.1:_port""#, "192.0.2.1 - -"),
            ("forwarded: for=_hidden, for=10.0.0.2", "unknown - -"),
            (r#"forwarded: for=192.0.2.1;host="a,for=10.0.0.2;b=c""#, "unknown - -"),
            ("host: shop:8080\nx-forwarded-proto: https\nx-forwarded-port: 443", "- https shop:443"),
            ("x-forwarded-host: forged, shop:81", "- - shop:81"),
        ] {
            assert_eq!(read(EVERY_HEADER, "10.0.0.1", lines), expected, "{lines}");
        }
        let both = "forwarded: for=192.0.2.1\nx-forwarded-for: 10.0.0.2";
        assert_eq!(read("proxy-headers = ['Forwarded']", "10.0.0.1", both), "192.0.2.1 - -");
    }
}
