//! Lays a request's head out as `serval.container.RequestHead` reads it.

use std::cell::Cell;

use http::Version;
use http::header::{COOKIE, HOST};
use serval_http::Request;

use crate::response_head;

/// A thread keeps a buffer of up to this size for its next request.
const KEPT_BYTES: usize = 4 << 10;

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Calls `action` with the head in Java's layout. The request is dropped first, which frees the connection's read buffer.
#[inline]
pub fn lend<T>(mut request: Request, action: impl FnOnce(&[u8]) -> T) -> T {
    let mut bytes = BUFFER.take();
    encode(&request, &mut bytes);
    response_head::recycle(std::mem::take(&mut request.head.headers));
    drop(request);
    let outcome = action(&bytes);
    bytes.clear();
    bytes.shrink_to(KEPT_BYTES);
    BUFFER.set(bytes);
    outcome
}

fn encode(request: &Request, bytes: &mut Vec<u8>) {
    let (head, connection) = (&request.head, &request.connection);
    let flags = [
        request.is_secure(),
        request.has_body(),
        head.uri.query().is_some(),
        head.version == Version::HTTP_10,
        head.version == Version::HTTP_2,
        connection.tls.is_some(),
        head.headers.contains_key(COOKIE) || head.uri.path().contains(';'),
    ];
    let client = request.forwarded_client();
    let client_port = client.map_or(Some(connection.peer), |client| client.address).map_or(0, |it| it.port());
    let hops = client.map_or(0, |client| client.hops.try_into().unwrap_or(u16::MAX));

    bytes.push(flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u8::from(flag)));
    for number in [client_port, connection.local.port(), connection.tls_port().unwrap_or(0), hops] {
        bytes.extend_from_slice(&number.to_be_bytes());
    }
    bytes.extend_from_slice(&connection.id.to_be_bytes());
    let mut field = |content: &[u8]| {
        bytes.extend_from_slice(&(content.len() as u32).to_be_bytes()[1..]);
        bytes.extend_from_slice(content);
    };
    field(head.method.as_str().as_bytes());
    field(request.path().as_bytes());
    field(head.uri.path().as_bytes());
    field(head.uri.query().unwrap_or_default().as_bytes());
    field(request.authority());
    field(client.map_or(&connection.peer_address, |client| &client.name).as_bytes());
    field(connection.local_address.as_bytes());
    // Apps that predate HTTP/2 look for this header.
    if head.version == Version::HTTP_2 && !head.headers.contains_key(HOST) {
        field(b"host");
        field(request.authority());
    }
    for (name, value) in &head.headers {
        field(name.as_str().as_bytes());
        field(value.as_bytes());
    }
}
