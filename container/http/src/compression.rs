//! Compresses text responses with gzip.

use std::io::Write;
use std::mem;
use std::task::{Context, Poll};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{
    ACCEPT_ENCODING, ACCEPT_RANGES, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use hyper::body::Frame;

use crate::body::{NextFrame, Stream};
use crate::{Body, Response};

/// A shorter body fits one packet either way.
const SMALLEST: u64 = 1024;

/// Quick, because compression runs in the event loop.
const LEVEL: Compression = Compression::new(3);

/// Ranges count the plain bytes. The others must have no body, and even an empty one has bytes in gzip.
const NEVER_COMPRESSED: [StatusCode; 4] =
    [StatusCode::PARTIAL_CONTENT, StatusCode::NO_CONTENT, StatusCode::RESET_CONTENT, StatusCode::NOT_MODIFIED];

pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    text(headers, ACCEPT_ENCODING).split(',').any(|item| {
        let (coding, weight) = item.split_once(';').unwrap_or((item, ""));
        let refused = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !refused
    })
}

/// Whether content of this type and length is worth compressing.
pub fn suits(content_type: &str, length: Option<u64>) -> bool {
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let is_text = (media_type.starts_with("text/") && media_type != "text/event-stream")
        || ["json", "xml", "javascript", "wasm"].iter().any(|end| media_type.ends_with(end));
    is_text && length.is_none_or(|length| length >= SMALLEST)
}

/// The answer to HEAD gets the head that GET would.
pub fn compress(response: &mut Response, accepted: bool, is_head: bool) {
    let vary = HeaderValue::from_static("Accept-Encoding");
    // It does not say what content it stands for, but only content with a weak tag can have been compressed.
    if response.status() == StatusCode::NOT_MODIFIED && text(response.headers(), ETAG).starts_with("W/") {
        response.headers_mut().append(VARY, vary);
        return;
    }
    if !may_be_compressed(response, is_head) {
        return;
    }
    let headers = response.headers_mut();
    headers.append(VARY, vary);
    if !accepted {
        return;
    }
    headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    headers.remove(CONTENT_LENGTH);
    headers.remove(ACCEPT_RANGES);
    let plain = mem::take(response.body_mut());
    if !is_head {
        let encoder = Some(GzEncoder::new(Vec::new(), LEVEL));
        *response.body_mut() = Body::stream(Gzip { plain, encoder, unflushed: false, trailers: None });
    } else if plain.whole().is_none() {
        // Its handler is still at work.
        *response.body_mut() = plain;
    }
}

fn may_be_compressed(response: &Response, is_head: bool) -> bool {
    let headers = response.headers();
    let declared = text(headers, CONTENT_LENGTH).parse().ok();
    let whole = response.body().whole().filter(|whole| !(is_head && whole.is_empty()));
    let length = whole.map(|whole| whole.len() as u64).or(declared);
    // A strong tag stands for these very bytes, and a weakened one would fail the app's own If-Match.
    let has_strong_tag = headers.get(ETAG).is_some_and(|tag| !tag.as_bytes().starts_with(b"W/"));
    suits(text(headers, CONTENT_TYPE), length)
        && !has_strong_tag
        && !NEVER_COMPRESSED.contains(&response.status())
        && !headers.contains_key(CONTENT_ENCODING)
        && !headers.get_all(CACHE_CONTROL).iter().flat_map(HeaderValue::to_str).any(|it| it.contains("no-transform"))
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

struct Gzip {
    plain: Body,
    /// `None` once the plain body has ended.
    encoder: Option<GzEncoder<Vec<u8>>>,
    unflushed: bool,
    trailers: Option<Frame<Bytes>>,
}

impl Stream for Gzip {
    fn poll_next(&mut self, context: &mut Context<'_>) -> NextFrame {
        let data = |bytes: Vec<u8>| Poll::Ready(Some(Ok(Frame::data(bytes.into()))));
        while let Some(encoder) = &mut self.encoder {
            match self.plain.poll_next(context)? {
                Poll::Ready(Some(frame)) => match frame.into_data() {
                    Ok(plain) => {
                        encoder.write_all(&plain)?;
                        self.unflushed = true;
                    }
                    Err(trailers) => self.trailers = Some(trailers),
                },
                Poll::Ready(None) => {
                    encoder.try_finish()?;
                    let last = mem::take(encoder.get_mut());
                    self.encoder = None;
                    return data(last);
                }
                // What a handler has flushed must reach the client before the handler goes on.
                Poll::Pending if mem::take(&mut self.unflushed) => {
                    encoder.flush()?;
                    return data(mem::take(encoder.get_mut()));
                }
                Poll::Pending => return Poll::Pending,
            }
            if encoder.get_ref().len() >= 16 << 10 {
                return data(mem::take(encoder.get_mut()));
            }
        }
        Poll::Ready(self.trailers.take().map(Ok))
    }
}
