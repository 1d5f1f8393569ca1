//! Serves one connection: the choice of protocol, and the steps that every request goes through.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::body::Body as _;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::access_log::Entry;
use crate::http1::Http1;
use crate::http2::Http2;
use crate::incoming::Incoming;
use crate::outbox::Line;
use crate::reactor::Desk;
use crate::replay::Replay;
use crate::server::Shared;
use crate::socket::{Activity, Socket};
use crate::supervision::supervise;
use crate::tls::TlsSession;
use crate::{Reply, Request, Response, Settings, compression};

/// What the requests of one connection have in common.
pub struct Connection {
    pub id: u64,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    /// The two addresses as text, made once.
    pub peer_address: String,
    pub local_address: String,
    pub tls: Option<TlsSession>,
    pub(crate) runtime: Handle,
    pub(crate) desk: Arc<Desk>,
    server: Arc<Shared>,
    pub(crate) activity: Arc<Activity>,
}

impl Connection {
    /// The port of the server's TLS listener, if it has one.
    pub fn tls_port(&self) -> Option<u16> {
        self.server.tls_port
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.server.settings
    }

    /// Logs a request that the HTTP/1 parser has refused by itself, if that is what ended the connection.
    #[cold]
    pub(crate) fn note_failure(&self, error: &hyper::Error) {
        let Some(log) = self.server.access_log.as_ref().filter(|_| error.is_parse()) else { return };
        let status = match error.is_parse_too_large() {
            // hyper tells the two apart only in words.
            true if error.to_string().contains("URI") => http::StatusCode::URI_TOO_LONG,
            true => http::StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
            false => http::StatusCode::BAD_REQUEST,
        };
        log.note_malformed(self.peer.ip(), status);
    }

    /// Header lengths cross to Java in three bytes.
    pub(crate) fn header_bytes(&self) -> usize {
        self.settings().limits.header_size.0.clamp(1 << 10, 1 << 23) as usize
    }
}

/// Serves the connection until it ends, times out, or has finished its requests after `closing` changed.
pub(crate) async fn serve(
    (stream, peer): (std::net::TcpStream, SocketAddr),
    permit: OwnedSemaphorePermit,
    tls: Option<TlsAcceptor>,
    server: Arc<Shared>,
    desk: Arc<Desk>,
    mut closing: watch::Receiver<()>,
) -> io::Result<()> {
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    let stream = TcpStream::from_std(stream)?;
    let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let (peer, local) = (canonical(peer), canonical(stream.local_addr()?));
    let patience = server.settings.limits.idle_timeout.0;
    let mut connection = Connection {
        id: LAST_ID.fetch_add(1, Relaxed) + 1,
        peer,
        local,
        peer_address: peer.ip().to_string(),
        local_address: local.ip().to_string(),
        tls: None,
        runtime: Handle::current(),
        desk,
        server,
        activity: Arc::default(),
    };
    let line = Line::new(stream, permit, connection.settings().limits.write_timeout.0);
    let socket = Socket::new(line, connection.desk.clone(), connection.activity.clone());
    // A client that has just connected is about to send a request, even if the server is closing.
    let closed = async {
        let _ = closing.clone().changed().await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    if let Some(acceptor) = tls {
        let stream = tokio::select! {
            stream = timeout(patience, Box::pin(acceptor.accept(socket))) => stream??,
            () = closed => return Ok(()),
        };
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        connection.tls = Some(TlsSession::of(stream.get_ref().1));
        Box::pin(speak(Replay::new(stream), is_http2, Arc::new(connection), &mut closing)).await;
    } else {
        let mut stream = Replay::new(socket);
        tokio::select! {
            biased;
            opened = timeout(patience, poll_fn(|context| stream.poll_readable(context))) => opened??,
            () = closed => return Ok(()),
        }
        let is_http2 = stream.unread().starts_with(b"PRI ");
        speak(stream, is_http2, Arc::new(connection), &mut closing).await;
    }
    Ok(())
}

async fn speak<S>(stream: Replay<S>, is_http2: bool, connection: Arc<Connection>, closing: &mut watch::Receiver<()>)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    if is_http2 {
        supervise(Pin::new(&mut Http2::new(stream, connection.clone())), Http2::wind_down, &connection, closing).await;
    } else {
        supervise(Pin::new(&mut Http1::new(stream, connection.clone())), Http1::wind_down, &connection, closing).await;
    }
}

#[inline]
pub(crate) fn answer(request: http::Request<Incoming>, connection: &Arc<Connection>) -> Answer {
    let server = &connection.server;
    let patience = server.settings.limits.start_timeout.0;
    let is_head = request.method() == http::Method::HEAD;
    let drops_body = is_head && request.version() == http::Version::HTTP_2;
    let gzip = server.settings.compression.then(|| compression::accepts_gzip(request.headers()));
    let mut entry = server.access_log.as_ref().map(|log| Box::new(log.begin(&request, connection.peer.ip())));
    connection.activity.request_is_read.store(request.body().is_end_stream(), Relaxed);
    let checked = Request::check(request, connection.clone());
    if let (Some(entry), Ok(request)) = (&mut entry, &checked)
        && let Some(client) = request.forwarded_client()
    {
        entry.client = client.address.map(|address| address.ip());
    }
    let reply = match checked {
        Err(refusal) => Reply::Now(*refusal),
        Ok(request) if !request.has_body() => server.router.route(request, patience),
        Ok(mut request) => {
            let router = server.router.clone();
            Reply::Later(Box::pin(async move {
                request.gather_body().await.map_or_else(Reply::Now, |()| router.route(request, patience)).await
            }))
        }
    };
    Answer { reply, gzip, is_head, drops_body, busy: Some(Busy::new(&connection.activity, entry)) }
}

pub(crate) struct Answer {
    reply: Reply,
    /// With compression on, whether the client accepts it.
    gzip: Option<bool>,
    is_head: bool,
    /// Over HTTP/1, hyper leaves the body out of an answer to HEAD.
    drops_body: bool,
    busy: Option<Busy>,
}

impl Future for Answer {
    type Output = Response;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut response = ready!(Pin::new(&mut self.reply).poll(context));
        if let Some(accepted) = self.gzip {
            compression::compress(&mut response, accepted, self.is_head);
        }
        if self.drops_body && response.body().whole().is_some() {
            *response.body_mut() = crate::Body::default();
        }
        if let Some(busy) = &mut self.busy {
            busy.note_output(0);
            busy.entry.iter_mut().for_each(|entry| entry.note_answer(&mut response));
        }
        response.body_mut().busy = self.busy.take();
        Poll::Ready(response)
    }
}

/// A request as its connection sees it, until the response has been sent or given up.
pub(crate) struct Busy {
    activity: Arc<Activity>,
    waits_for_app: bool,
    entry: Option<Box<Entry>>,
}

impl Busy {
    fn new(activity: &Arc<Activity>, entry: Option<Box<Entry>>) -> Busy {
        activity.awaiting_app.add(1);
        activity.requests.add(1);
        Busy { activity: activity.clone(), waits_for_app: true, entry }
    }

    /// The app has given the head or more of the body, which it is now the client's turn to take.
    pub fn note_output(&mut self, bytes: usize) {
        self.activity.progress.add(1);
        self.wait_for_app(false);
        self.entry.iter_mut().for_each(|entry| entry.bytes += bytes as u64);
    }

    pub fn wait_for_app(&mut self, waits: bool) {
        match (std::mem::replace(&mut self.waits_for_app, waits), waits) {
            (false, true) => self.activity.awaiting_app.add(1),
            (true, false) => self.activity.awaiting_app.add(-1),
            _ => {}
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.activity.requests.add(-1);
        self.wait_for_app(false);
    }
}
