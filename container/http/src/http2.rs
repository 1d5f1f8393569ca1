//! An HTTP/2 connection. It uses the `h2` crate directly, because hyper cannot send `100 Continue` over it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use h2::server::{Builder, Handshake, SendResponse};
use h2::{Ping, PingPong, Reason, RecvStream, SendStream};
use http::header::{CONNECTION, CONTENT_LENGTH, DATE, EXPECT, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use hyper::body::Body as _;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep};

use crate::connection::{Answer, answer};
use crate::incoming::{Http2Body, Incoming};
use crate::{Body, Connection};

const MOST_STREAMS: u32 = 128;
/// For the request bodies of one connection.
const WINDOW_BYTES: u32 = 1 << 20;
/// For each response.
const SEND_BUFFER_BYTES: usize = 400 << 10;

/// Fields that HTTP/2 forbids (RFC 9113, section 8.2.2).
static CONNECTION_FIELDS: [HeaderName; 6] = [
    CONNECTION,
    TE,
    TRANSFER_ENCODING,
    UPGRADE,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
];

pub struct Http2<S> {
    stage: Stage<S>,
    connection: Arc<Connection>,
    is_winding_down: bool,
}

enum Stage<S> {
    Opening(Box<Handshake<S>>),
    Serving(Box<h2::server::Connection<S, Bytes>>, KeepAlive),
}

impl<S: AsyncRead + AsyncWrite + Unpin> Http2<S> {
    pub fn new(stream: S, connection: Arc<Connection>) -> Http2<S> {
        let mut builder = Builder::new();
        builder.max_concurrent_streams(MOST_STREAMS).max_header_list_size(connection.header_bytes() as u32);
        builder.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        builder.max_send_buffer_size(SEND_BUFFER_BYTES);
        Http2 { stage: Stage::Opening(Box::new(builder.handshake(stream))), connection, is_winding_down: false }
    }

    /// Ends the connection after the requests in flight.
    pub fn wind_down(mut self: Pin<&mut Self>) {
        self.is_winding_down = true;
        if let Stage::Serving(protocol, _) = &mut self.stage {
            protocol.graceful_shutdown();
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Future for Http2<S> {
    type Output = Result<(), h2::Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Http2 { stage, connection, is_winding_down } = self.get_mut();
        loop {
            match stage {
                Stage::Opening(handshake) => {
                    let mut protocol = Box::new(ready!(Pin::new(handshake).poll(context))?);
                    if *is_winding_down {
                        protocol.graceful_shutdown();
                    }
                    let keep_alive = KeepAlive::new(protocol.ping_pong(), connection);
                    *stage = Stage::Serving(protocol, keep_alive);
                }
                Stage::Serving(protocol, keep_alive) => {
                    if keep_alive.poll_silence(context, connection).is_ready() {
                        return Poll::Ready(Ok(()));
                    }
                    let Some(accepted) = ready!(protocol.poll_accept(context)) else { return Poll::Ready(Ok(())) };
                    let (request, reply) = accepted?;
                    serve(request, reply, connection);
                }
            }
        }
    }
}

/// Finds a client that has vanished while its requests wait for their apps.
struct KeepAlive {
    pings: Option<PingPong>,
    timer: Pin<Box<Sleep>>,
    has_asked: bool,
}

impl KeepAlive {
    fn new(pings: Option<PingPong>, connection: &Connection) -> KeepAlive {
        let timer = Box::pin(tokio::time::sleep(connection.settings().limits.idle_timeout.0));
        KeepAlive { pings, timer, has_asked: false }
    }

    /// Ready when the client has sent nothing, even after a ping.
    fn poll_silence(&mut self, context: &mut Context<'_>, connection: &Connection) -> Poll<()> {
        let limits = &connection.settings().limits;
        loop {
            ready!(self.timer.as_mut().poll(context));
            let is_silent = !connection.activity.has_received.swap(false, Relaxed);
            if is_silent && self.has_asked {
                return Poll::Ready(());
            }
            self.has_asked = is_silent;
            if is_silent && let Some(pings) = &mut self.pings {
                // The last pong must be taken before the next ping. If that ping is still out, it serves.
                let _ = pings.poll_pong(context);
                let _ = pings.send_ping(Ping::opaque());
            }
            let patience = if is_silent { limits.write_timeout } else { limits.idle_timeout };
            self.timer.as_mut().reset(Instant::now() + patience.0);
        }
    }
}

fn serve(request: http::Request<RecvStream>, reply: SendResponse<Bytes>, connection: &Arc<Connection>) {
    let (head, stream) = request.into_parts();
    let (body, first_read) = if stream.is_end_stream() {
        (Incoming::Empty, None)
    } else {
        let length = head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let (on_first_read, first_read) = head.headers.contains_key(EXPECT).then(oneshot::channel).unzip();
        (Incoming::Http2(Box::new(Http2Body { stream, length, on_first_read })), first_read)
    };
    tokio::spawn(respond(answer(http::Request::from_parts(head, body), connection), first_read, reply));
}

/// An error, or a stream that the client has reset, gives the request up. Dropping `reply` tells the client.
async fn respond(
    mut answer: Answer,
    mut first_read: Option<oneshot::Receiver<()>>,
    mut reply: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    let response = poll_fn(|context| {
        if let Some(Poll::Ready(read)) = first_read.as_mut().map(|signal| Pin::new(signal).poll(context)) {
            first_read = None;
            if read.is_ok() {
                let mut interim = http::Response::new(());
                *interim.status_mut() = StatusCode::CONTINUE;
                reply.send_informational(interim)?;
            }
        }
        match Pin::new(&mut answer).poll(context) {
            Poll::Ready(response) => Poll::Ready(Ok(response)),
            Poll::Pending => reply.poll_reset(context).map(|reset| Err(h2::Error::from(reset?))),
        }
    });
    let (mut head, body) = response.await?.into_parts();
    remove_connection_fields(&mut head.headers);
    head.headers.entry(DATE).or_insert_with(date);
    let is_empty = body.is_end_stream();
    if let Some(length) = body.size_hint().exact().filter(|_| !is_empty) {
        head.headers.entry(CONTENT_LENGTH).or_insert_with(|| length.into());
    }
    let stream = reply.send_response(http::Response::from_parts(head, ()), is_empty)?;
    if is_empty { Ok(()) } else { send_body(body, stream).await }
}

async fn send_body(mut body: Body, mut stream: SendStream<Bytes>) -> Result<(), h2::Error> {
    loop {
        let next = poll_fn(|context| match stream.poll_reset(context) {
            Poll::Ready(reset) => Poll::Ready(Err(h2::Error::from(reset?))),
            Poll::Pending => Pin::new(&mut body).poll_frame(context).map(Ok),
        });
        let frame = match next.await? {
            Some(Ok(frame)) => frame,
            Some(Err(_)) => {
                stream.send_reset(Reason::INTERNAL_ERROR);
                return Ok(());
            }
            None => return stream.send_data(Bytes::new(), true),
        };
        let data = match frame.into_data() {
            Ok(data) => data,
            Err(other) => {
                let mut trailers = other.into_trailers().unwrap_or_default();
                remove_connection_fields(&mut trailers);
                return stream.send_trailers(trailers);
            }
        };
        if !data.is_empty() {
            wait_for_room(&mut stream).await?;
        }
        let is_last = body.is_end_stream();
        stream.send_data(data, is_last)?;
        if is_last {
            return Ok(());
        }
    }
}

/// Asks for one byte, and only with data at hand: room that a stream holds is withheld from the others.
async fn wait_for_room(stream: &mut SendStream<Bytes>) -> Result<(), h2::Error> {
    stream.reserve_capacity(1);
    while stream.capacity() == 0 {
        poll_fn(|context| stream.poll_capacity(context)).await.ok_or(Reason::CANCEL)??;
    }
    Ok(())
}

fn remove_connection_fields(headers: &mut HeaderMap) {
    for name in &CONNECTION_FIELDS {
        headers.remove(name);
    }
}

fn date() -> HeaderValue {
    thread_local! {
        static LAST: RefCell<(u64, HeaderValue)> = const { RefCell::new((u64::MAX, HeaderValue::from_static(""))) };
    }
    let now = SystemTime::now();
    let second = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    LAST.with_borrow_mut(|last| {
        if last.0 != second {
            *last = (second, crate::files::format_date(now).try_into().expect("a date is plain text"));
        }
        last.1.clone()
    })
}
