//! Reads `Forwarded` and `X-Forwarded-*`, as far back as trusted proxies wrote them.

use std::net::{IpAddr, SocketAddr};

use http::HeaderMap;

use crate::head::is_authority;
use crate::{Network, Origin};

/// What one proxy saw.
#[derive(Default)]
struct Hop<'a> {
    client: Option<&'a str>,
    scheme: Option<&'a str>,
    host: Option<&'a str>,
}

pub fn origin(headers: &HeaderMap, peer: IpAddr, trusted: &[Network]) -> Option<Box<Origin>> {
    let is_trusted = |address| trusted.iter().any(|network| network.contains(address));
    if !is_trusted(peer) {
        return None;
    }
    // A proxy that writes one family of headers passes the other on from the client. Most write the older one.
    let legacy = ["x-forwarded-for", "x-forwarded-proto", "x-forwarded-host"];
    let is_legacy = legacy.iter().any(|&name| headers.contains_key(name));
    let mut hops: Vec<Hop> = if is_legacy {
        let mut hops: Vec<Hop> =
            items(headers, legacy[0]).map(|client| Hop { client: Some(client), ..Hop::default() }).collect();
        let client = hops.pop().and_then(|hop| hop.client);
        hops.push(Hop { client, scheme: items(headers, legacy[1]).last(), host: items(headers, legacy[2]).last() });
        hops
    } else {
        items(headers, "forwarded").map(parse_element).collect()
    };
    let mut origin = Origin::default();
    while let Some(hop) = hops.pop() {
        origin.secure = hop.scheme.map(|scheme| scheme.eq_ignore_ascii_case("https")).or(origin.secure);
        origin.authority =
            hop.host.filter(|host| is_authority(host.as_bytes())).map(str::to_owned).or(origin.authority);
        let Some(client) = hop.client.and_then(parse_node) else { break };
        origin.client = Some(client);
        if !is_trusted(client.ip()) {
            break;
        }
    }
    let port =
        items(headers, "x-forwarded-port").last().filter(|_| is_legacy).and_then(|port| port.parse::<u16>().ok());
    let host = origin.authority.as_deref().or_else(|| headers.get("host")?.to_str().ok());
    if let (Some(port), Some(Ok(host))) = (port, host.map(str::parse::<http::uri::Authority>)) {
        origin.authority = Some(format!("{}:{port}", host.host()));
    }
    (origin != Origin::default()).then(|| Box::new(origin))
}

fn items<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    // Item by item, so that what a client wrote cannot spoil what a proxy has appended.
    let items = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    items.map(|item| str::from_utf8(item).unwrap_or_default().trim())
}

fn parse_element(element: &str) -> Hop<'_> {
    let find = |wanted: &str| {
        let mut pairs = element.split(';').filter_map(|pair| pair.split_once('='));
        pairs
            .find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.trim().trim_matches('"'))
    };
    Hop { client: find("for"), scheme: find("proto"), host: find("host") }
}

fn parse_node(node: &str) -> Option<SocketAddr> {
    node.parse().ok().or_else(|| Some(SocketAddr::new(node.trim_matches(['[', ']']).parse().ok()?, 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(peer: &str, lines: &[(&'static str, &str)]) -> Option<(String, Option<bool>, Option<String>)> {
        let headers = lines
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), http::HeaderValue::from_bytes(value.as_bytes()).unwrap()))
            .collect();
        let origin = origin(&headers, peer.parse().unwrap(), &["10.0.0.0/8".parse().unwrap()])?;
        Some((origin.client.map(|client| client.ip().to_string()).unwrap_or_default(), origin.secure, origin.authority))
    }

    #[test]
    fn believes_only_what_trusted_proxies_wrote() {
        let chain = [("x-forwarded-for", "é, 192.0.2.1, 192.0.2.2, 10.0.0.2"), ("x-forwarded-proto", "https")];
        assert_eq!(read("192.0.2.9", &chain), None);
        assert_eq!(read("10.0.0.1", &chain), Some(("192.0.2.2".into(), Some(true), None)));
        let standard =
            [("forwarded", r#"for=192.0.2.1;host=forged, For="[2001:db8::1]:4711";proto=http;host=shop:81"#)];
        assert_eq!(read("10.0.0.1", &standard), Some(("2001:db8::1".into(), Some(false), Some("shop:81".into()))));
        let port = [("host", "shop:8080"), ("x-forwarded-proto", "https"), ("x-forwarded-port", "443")];
        assert_eq!(read("10.0.0.1", &port), Some((String::new(), Some(true), Some("shop:443".into()))));
    }
}
