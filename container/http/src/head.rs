//! The checks of a request's head that its parser leaves out. They are as strict as Tomcat's.

use std::net::Ipv6Addr;

use http::header::{EXPECT, HOST, TRANSFER_ENCODING};
use http::request::Parts;
use http::uri::Scheme;
use http::{HeaderMap, StatusCode, Version};
use serde::Deserialize;

use crate::Settings;

type Refusal = (StatusCode, &'static str);

/// Marks a request whose target had a fragment, which the parser has dropped.
#[derive(Clone)]
pub(crate) struct HadFragment;

/// The characters that a path may have without percent-encoding.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct PathCharacters(Characters);

/// The same for a query.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct QueryCharacters(Characters);

/// A bit for each character of ASCII.
#[derive(Debug, Clone, Copy)]
struct Characters(u128);

impl Characters {
    /// Those of RFC 3986, sections 3.3 and 3.4.
    fn standard() -> Characters {
        let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._~%!$&'()*+,;=:@/?".contains(byte);
        Characters((0..128).filter(is_allowed).fold(0, |set, byte| set | 1 << byte))
    }

    fn relaxed(wanted: &str, possible: &str) -> Result<Characters, String> {
        match wanted.chars().find(|character| !possible.contains(*character)) {
            Some(other) => Err(format!("{other:?} cannot be allowed; expected some of {possible}")),
            None => Ok(Characters(wanted.bytes().fold(Characters::standard().0, |set, byte| set | 1 << byte))),
        }
    }

    fn cover(self, text: &str) -> bool {
        text.bytes().all(|byte| byte.is_ascii() && self.0 >> byte & 1 == 1)
    }
}

impl Default for PathCharacters {
    fn default() -> Self {
        PathCharacters(Characters::standard())
    }
}

impl Default for QueryCharacters {
    fn default() -> Self {
        QueryCharacters(Characters::standard())
    }
}

impl TryFrom<String> for PathCharacters {
    type Error = String;

    fn try_from(wanted: String) -> Result<Self, String> {
        Characters::relaxed(&wanted, "\"[]^{|}").map(PathCharacters)
    }
}

impl TryFrom<String> for QueryCharacters {
    type Error = String;

    fn try_from(wanted: String) -> Result<Self, String> {
        Characters::relaxed(&wanted, "[\\]^`{|}").map(QueryCharacters)
    }
}

#[inline]
pub(crate) fn check(head: &Parts, has_body: bool, settings: &Settings) -> Result<(), Refusal> {
    let bad = |reason| Err((StatusCode::BAD_REQUEST, reason));
    if head.extensions.get::<HadFragment>().is_some() {
        return bad("The request's target has a fragment.");
    }
    let query = head.uri.query().unwrap_or_default();
    if !settings.relaxed_path_chars.0.cover(head.uri.path()) || !settings.relaxed_query_chars.0.cover(query) {
        return bad("The request's target has a character that must be percent-encoded.");
    }
    if head.uri.scheme().is_some_and(|scheme| *scheme != Scheme::HTTP && *scheme != Scheme::HTTPS) {
        return bad("The request's target has another scheme than http or https.");
    }
    if !has_valid_host(head) {
        return bad("The request needs exactly one valid Host header, which agrees with its target.");
    }
    if has_body {
        check_codings(&head.headers)?;
    }
    let expectation = head.headers.get(EXPECT).filter(|_| head.version != Version::HTTP_10);
    if expectation.is_some_and(|wish| !wish.as_bytes().eq_ignore_ascii_case(b"100-continue")) {
        return Err((StatusCode::EXPECTATION_FAILED, "The only expectation that can be met is 100-continue."));
    }
    Ok(())
}

/// The parser has seen to it that the last coding is `chunked`, and would pass over the others.
fn check_codings(headers: &HeaderMap) -> Result<(), Refusal> {
    let lists = headers.get_all(TRANSFER_ENCODING).into_iter();
    let codings = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii);
    let mut codings = codings.filter(|coding| !coding.is_empty());
    match (codings.next(), codings.next()) {
        (Some(first), Some(_)) if first.eq_ignore_ascii_case(b"chunked") => {
            Err((StatusCode::BAD_REQUEST, "A transfer coding follows chunked."))
        }
        (_, Some(_)) => Err((StatusCode::NOT_IMPLEMENTED, "The only transfer coding that is supported is chunked.")),
        _ => Ok(()),
    }
}

fn has_valid_host(head: &Parts) -> bool {
    let mut hosts = head.headers.get_all(HOST).into_iter().map(|host| host.as_bytes());
    let in_target = head.uri.authority().map(|authority| authority.as_str().as_bytes());
    match (hosts.next(), in_target) {
        _ if hosts.next().is_some() => false,
        (Some(host), None) => is_authority(host),
        (None, None) => head.version == Version::HTTP_10,
        (None, Some(named)) => head.version != Version::HTTP_11 && is_authority(named),
        (Some(host), Some(named)) => {
            (head.version == Version::HTTP_10 || host.eq_ignore_ascii_case(named)) && is_authority(named)
        }
    }
}

/// Whether `text` is empty, or a host name or address and perhaps a port.
pub(crate) fn is_authority(text: &[u8]) -> bool {
    let colon = text.iter().rposition(|&byte| byte == b':').filter(|_| !text.ends_with(b"]"));
    let (host, port) = colon.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])));
    let is_port = |port: &[u8]| port.len() <= 5 && port.iter().all(u8::is_ascii_digit);
    let is_host = match host {
        [] => port.is_none(),
        [b'[', address @ .., b']'] => str::from_utf8(address).is_ok_and(|it| it.parse::<Ipv6Addr>().is_ok()),
        [name @ .., b'.'] | name => name.split(|&byte| byte == b'.').all(is_label),
    };
    is_host && port.is_none_or(is_port)
}

fn is_label(label: &[u8]) -> bool {
    let has_sound_ends = [label.first(), label.last()].into_iter().all(|end| end.is_some_and(|&byte| byte != b'-'));
    has_sound_ends && label.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
