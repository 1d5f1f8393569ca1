//! A request whose head has been checked, on its way to an app.

use std::borrow::Cow;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::header::{ALLOW, CONNECTION, CONTENT_TYPE, COOKIE, EXPECT, HOST};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Version};
use hyper::body::Body as _;

use crate::incoming::Incoming;
use crate::{Client, Connection, Origin, Response, error_response, forwarded, path};

/// Bodies up to this size are gathered before a thread is taken for them.
const GATHERED_BYTES: u64 = 64 << 10;

/// How long a handler that might want to stream its body is kept waiting for it.
const GATHER_PATIENCE: Duration = Duration::from_millis(100);

/// The standard methods that reach an app.
const PASSED_METHODS: &str = "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS";

pub struct Request {
    pub head: Parts,
    pub connection: Arc<Connection>,
    /// What a trusted proxy said of the client.
    pub origin: Option<Box<Origin>>,
    /// The canonical path, if the URI's is not.
    rewritten_path: Option<Box<str>>,
    pub(crate) context_length: usize,
    has_body: bool,
    pub(crate) body: RequestBody,
}

#[derive(Default)]
pub(crate) struct RequestBody {
    /// Received and not yet read.
    pub ready: Bytes,
    pub rest: Option<Incoming>,
    pub trailers: Option<Box<HeaderMap>>,
    /// The client sends nothing until `rest` is polled.
    pub awaits_continue: bool,
}

impl Request {
    #[inline]
    pub(crate) fn check(
        request: http::Request<Incoming>,
        connection: Arc<Connection>,
    ) -> Result<Request, Box<Response>> {
        let refuse = |status, reason| Box::new(error_response(status, reason));
        let (mut head, body) = request.into_parts();
        if head.method == Method::TRACE || head.method == Method::CONNECT {
            let mut refusal = refuse(StatusCode::METHOD_NOT_ALLOWED, "This method is not allowed.");
            refusal.headers_mut().insert(ALLOW, HeaderValue::from_static(PASSED_METHODS));
            return Err(refusal);
        }
        if let Err((status, reason)) = crate::head::check(&head, !body.is_end_stream(), connection.settings()) {
            // A proxy in front may have another idea of where such a request ends.
            let mut refusal = refuse(status, reason);
            refusal.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            return Err(refusal);
        }
        if head.method == Method::OPTIONS && head.uri.path() == "*" {
            return Err(Box::default());
        }
        let rewritten_path = match path::canonicalize(head.uri.path()) {
            Ok(Cow::Borrowed(path)) if path.len() == head.uri.path().len() => None,
            Ok(path) => Some(path.into()),
            Err(reason) => return Err(refuse(StatusCode::BAD_REQUEST, reason)),
        };
        if head.version == Version::HTTP_2 {
            join_cookies(&mut head.headers);
        }
        let origin = forwarded::origin(&head.headers, connection.peer.ip(), connection.settings());
        let rest = (!body.is_end_stream()).then_some(body);
        if rest.as_ref().is_some_and(|rest| i64::try_from(rest.size_hint().lower()).is_err()) {
            return Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, "The Content-Length is out of range."));
        }
        let awaits_continue = rest.is_some() && head.version != Version::HTTP_10 && head.headers.contains_key(EXPECT);
        let body = RequestBody { ready: Bytes::new(), rest, trailers: None, awaits_continue };
        Ok(Request { head, connection, origin, rewritten_path, context_length: 0, has_body: body.rest.is_some(), body })
    }

    /// The canonical path below the context path. Empty if the request names the context path itself.
    pub fn path(&self) -> &str {
        &self.whole_path()[self.context_length..]
    }

    /// Canonical, with the context path.
    pub(crate) fn whole_path(&self) -> &str {
        self.rewritten_path.as_deref().unwrap_or_else(|| self.head.uri.path())
    }

    /// The client, if a trusted proxy stands between it and the server.
    pub fn forwarded_client(&self) -> Option<&Client> {
        self.origin.as_ref()?.client.as_ref()
    }

    pub fn is_secure(&self) -> bool {
        self.origin.as_ref().and_then(|origin| origin.secure).unwrap_or(self.connection.tls.is_some())
    }

    /// The host and port that the client asked for. Empty if it did not say.
    pub fn authority(&self) -> &[u8] {
        let forwarded = self.origin.as_ref().and_then(|origin| origin.authority.as_deref());
        match forwarded.or(self.head.uri.authority().map(Authority::as_str)) {
            Some(authority) => authority.as_bytes(),
            None => self.head.headers.get(HOST).map_or(&[], |host| host.as_bytes()),
        }
    }

    pub fn has_body(&self) -> bool {
        self.has_body
    }

    /// Waits for a small body here, where waiting costs no thread.
    pub(crate) async fn gather_body(&mut self) -> Result<(), Response> {
        let body = &mut self.body;
        let Some(rest) = body.rest.as_mut().filter(|_| !body.awaits_continue) else { return Ok(()) };
        let Some(length) = rest.size_hint().exact().filter(|&length| length <= GATHERED_BYTES) else { return Ok(()) };
        let is_form = |value: &HeaderValue| value.as_bytes().starts_with(b"application/x-www-form-urlencoded");
        let is_form = self.head.headers.get(CONTENT_TYPE).is_some_and(is_form);
        let patience = if is_form { self.connection.settings().limits.read_timeout.0 } else { GATHER_PATIENCE };
        let mut gathered = BytesMut::with_capacity(length as usize);
        let gather = async {
            while let Some(frame) = poll_fn(|context| Pin::new(&mut *rest).poll_frame(context)).await {
                match frame?.into_data() {
                    Ok(data) => gathered.extend_from_slice(&data),
                    Err(frame) => body.trailers = frame.into_trailers().ok().map(Box::new),
                }
            }
            Ok::<(), ()>(())
        };
        match tokio::time::timeout(patience, gather).await {
            Ok(Ok(())) => {
                body.rest = None;
                self.connection.activity.request_is_read.store(true, Relaxed);
            }
            Ok(Err(_)) => return Err(error_response(StatusCode::BAD_REQUEST, "The body ended early.")),
            Err(_) if is_form => return Err(error_response(StatusCode::REQUEST_TIMEOUT, "The body took too long.")),
            Err(_) => {}
        }
        body.ready = gathered.freeze();
        Ok(())
    }
}

/// Over HTTP/2, browsers send each cookie as a field of its own, and apps must see one (RFC 9113, section 8.2.3).
fn join_cookies(headers: &mut HeaderMap) {
    if headers.get_all(COOKIE).iter().nth(1).is_some() {
        let cookies: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
        let joined = HeaderValue::from_bytes(&cookies.join(&b"; "[..])).expect("each piece is a valid value");
        headers.insert(COOKIE, joined);
    }
}
