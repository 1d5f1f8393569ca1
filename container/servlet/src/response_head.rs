//! Makes the head of a response from the texts that Java hands over.

use std::cell::{Cell, RefCell};

use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serval_http::Response;
use serval_vm::{Env, Object};

thread_local! {
    static SPARE_HEADERS: Cell<Option<HeaderMap>> = const { Cell::new(None) };
    static LAST_TYPE: RefCell<Option<HeaderValue>> = const { RefCell::new(None) };
}

#[inline]
pub fn build(status: i64, media_type: Option<HeaderValue>, headers: Option<&str>, length: Option<u64>) -> Response {
    let mut response = Response::default();
    let is_final = |status: &StatusCode| !status.is_informational() || *status == StatusCode::SWITCHING_PROTOCOLS;
    let status = u16::try_from(status).ok().and_then(|code| StatusCode::from_u16(code).ok()).filter(is_final);
    *response.status_mut() = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    *response.headers_mut() = headers.map_or_else(|| SPARE_HEADERS.take().unwrap_or_default(), parse_headers);
    if let Some(media_type) = media_type {
        _ = response.headers_mut().try_insert(CONTENT_TYPE, media_type);
    }
    if let Some(length) = length {
        _ = response.headers_mut().try_insert(CONTENT_LENGTH, length.into());
    }
    response
}

/// Keeps a request's table for this thread's next response. The connection fills that one with its next request.
#[inline]
pub fn recycle(mut headers: HeaderMap) {
    headers.clear();
    SPARE_HEADERS.set(Some(headers));
}

/// A thread mostly gives the same type as last time.
pub fn media_type(env: &Env, text: &Object) -> HeaderValue {
    LAST_TYPE.with_borrow_mut(|last| {
        last.take_if(|value| !env.string_is(text, value.as_bytes()));
        last.get_or_insert_with(|| header_value(&env.string(text))).clone()
    })
}

/// A header that cannot be sent is left out, and logged.
pub fn parse_headers(text: &str) -> HeaderMap {
    let mut headers = SPARE_HEADERS.take().unwrap_or_default();
    let mut lines = text.split('\n');
    while let (Some(name), Some(value)) = (lines.next(), lines.next()) {
        let added = HeaderName::from_bytes(name.as_bytes())
            .is_ok_and(|name| headers.try_append(name, header_value(value)).is_ok());
        if !added {
            tracing::warn!("a response header named {name:?} cannot be sent");
        }
    }
    headers
}

/// ISO-8859-1, as the Servlet API has it, or UTF-8 for text beyond that. Control characters become spaces.
fn header_value(text: &str) -> HeaderValue {
    let plain = text.is_ascii().then(|| HeaderValue::from_str(text).ok()).flatten();
    plain.unwrap_or_else(|| {
        let text = text.replace(|c: char| c.is_ascii_control() && c != '\t', " ");
        let bytes = text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>().unwrap_or_else(|_| text.into_bytes());
        HeaderValue::from_bytes(&bytes).expect("the control characters are gone")
    })
}

pub fn latin_1(value: &HeaderValue) -> String {
    value.as_bytes().iter().map(|&byte| char::from(byte)).collect()
}
