//! An HTTP/1 connection, which can rest between requests.
//!
//! hyper keeps 16 KB of buffers for as long as it serves a connection. So once an event loop has many, each further one is
//! taken from hyper after its response, and handed back when its next request begins. So is one that has been idle for a while.

mod framing;
mod wire;

use std::convert::Infallible;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use hyper::body::Body as _;
use hyper::server::conn::http1::{Builder, UpgradeableConnection};
use hyper::service::Service;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use self::wire::{Tap, Wire};
use crate::connection::{Answer, answer};
use crate::head::HadFragment;
use crate::incoming::Incoming;
use crate::replay::Replay;
use crate::{Connection, Response};

/// How many connections of an event loop keep their buffers between requests.
const MOST_AWAKE: u32 = 512;

pub struct Http1<S> {
    stage: Stage<S>,
    connection: Arc<Connection>,
    is_winding_down: bool,
    /// As of the last poll. One that finds no more comes from the timer that checks for timeouts.
    progress: u32,
}

enum Stage<S> {
    Resting(Replay<S>),
    Awake(Box<UpgradeableConnection<TokioIo<Tap<Replay<S>>>, Requests>>, Arc<Wire>),
    Changing,
}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Http1<S> {
    pub fn new(stream: Replay<S>, connection: Arc<Connection>) -> Http1<S> {
        Http1 { stage: Stage::Resting(stream), connection, is_winding_down: false, progress: 0 }
    }

    /// Ends the connection after the request in flight, if there is one.
    pub fn wind_down(mut self: Pin<&mut Self>) {
        self.is_winding_down = true;
        self.wake();
        if let Stage::Awake(protocol, _) = &mut self.stage {
            Pin::new(&mut **protocol).graceful_shutdown();
        }
    }

    /// hyper has nothing left to read or write for the last request. Any other time, a new parser would take a body for a head.
    fn should_rest(&mut self) -> bool {
        let activity = &self.connection.activity;
        let is_idle = mem::replace(&mut self.progress, activity.progress.get()) == self.progress;
        (is_idle || self.connection.desk.awake.get() > MOST_AWAKE)
            && activity.requests.get() == 0
            && activity.request_is_read.load(Relaxed)
            && !activity.write_blocked.load(Relaxed)
            && !self.is_winding_down
    }

    fn rest(&mut self) {
        let Stage::Awake(protocol, _) = mem::replace(&mut self.stage, Stage::Changing) else { return };
        self.connection.desk.awake.add(-1);
        // So that a head which comes in pieces is not parsed anew for each.
        self.connection.activity.request_is_read.store(false, Relaxed);
        let parts = protocol.into_parts().expect("an upgraded connection has ended");
        let mut stream = parts.io.into_inner().stream;
        stream.put_back(&parts.read_buf);
        self.stage = Stage::Resting(stream);
    }

    fn wake(&mut self) {
        self.stage = match mem::replace(&mut self.stage, Stage::Changing) {
            Stage::Resting(stream) => {
                self.connection.desk.awake.add(1);
                let (mut builder, header_bytes) = (Builder::new(), self.connection.header_bytes());
                builder.half_close(true).title_case_headers(true).header_read_timeout(None);
                let buffer_bytes = header_bytes.max(128 << 10);
                builder.max_header_size(header_bytes).max_buf_size(buffer_bytes);
                let wire = Arc::new(Wire::new(buffer_bytes));
                let requests = Requests { connection: self.connection.clone(), wire: wire.clone() };
                let protocol = builder.serve_connection(TokioIo::new(Tap { stream, wire: wire.clone() }), requests);
                Stage::Awake(Box::new(protocol.with_upgrades()), wire)
            }
            awake => awake,
        };
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Future for Http1<S> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        loop {
            match &mut self.stage {
                Stage::Awake(protocol, wire) => {
                    if let Poll::Ready(outcome) = Pin::new(&mut **protocol).poll(context) {
                        // The stream may live on, in another protocol.
                        wire.framing.lock().stop();
                        if let Err(error) = outcome {
                            self.connection.note_failure(&error);
                        }
                        return Poll::Ready(());
                    }
                    if !self.should_rest() {
                        return Poll::Pending;
                    }
                    self.rest();
                }
                Stage::Resting(stream) => match ready!(stream.poll_readable(context)) {
                    Ok(()) => self.wake(),
                    Err(_) => return Poll::Ready(()),
                },
                Stage::Changing => unreachable!("a change of stage is finished at once"),
            }
        }
    }
}

impl<S> Drop for Http1<S> {
    fn drop(&mut self) {
        if matches!(self.stage, Stage::Awake(..)) {
            self.connection.desk.awake.add(-1);
        }
    }
}

/// Answers the requests of one connection.
struct Requests {
    connection: Arc<Connection>,
    wire: Arc<Wire>,
}

impl Service<http::Request<hyper::body::Incoming>> for Requests {
    type Response = Response;
    type Error = Infallible;
    type Future = Http1Answer;

    #[inline]
    fn call(&self, mut request: http::Request<hyper::body::Incoming>) -> Http1Answer {
        if self.wire.framing.lock().begin_body(request.body().size_hint().exact()) {
            request.extensions_mut().insert(HadFragment);
        }
        Http1Answer(answer(request.map(Incoming::Http1), &self.connection), self.wire.clone())
    }
}

struct Http1Answer(Answer, Arc<Wire>);

impl Future for Http1Answer {
    type Output = Result<Response, Infallible>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut response = ready!(Pin::new(&mut self.0).poll(context));
        self.1.take_over_trailers(response.body_mut());
        Poll::Ready(Ok(response))
    }
}
