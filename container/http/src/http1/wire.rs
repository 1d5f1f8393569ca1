//! Sits between hyper and the stream. It shows the input to [`Framing`], and sends trailer fields.
//!
//! hyper sends only the trailer fields that the head has announced, and only to a client that has asked for them. The Servlet
//! API has neither condition. So a body keeps its trailers from hyper, and ends only once hyper has written all else. The
//! next write then starts with the last chunk, and the fields are put after that.

use std::io::{self, IoSlice};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use http::header::{CONTENT_LENGTH, TRAILER, TRANSFER_ENCODING};
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::framing::Framing;
use crate::Body;
use crate::body::{NextFrame, Stream};

const LAST_CHUNK: &[u8] = b"0\r\n";

/// What the stream, the requests and the response bodies of a connection share.
pub struct Wire {
    pub framing: Mutex<Framing>,
    /// hyper's buffer for input.
    buffer_bytes: usize,
    /// Spares other writes the lock.
    has_trailers: AtomicBool,
    trailers: Mutex<Trailers>,
}

#[derive(Default)]
struct Trailers {
    /// What is still to be written of the last chunk and the fields.
    text: Bytes,
    /// The body's task, until hyper has nothing left to write.
    awaiting_flush: Option<Waker>,
}

pub struct Tap<S> {
    pub stream: S,
    pub wire: Arc<Wire>,
}

impl Wire {
    pub fn new(buffer_bytes: usize) -> Wire {
        Wire { framing: Mutex::default(), buffer_bytes, has_trailers: false.into(), trailers: Mutex::default() }
    }

    #[inline]
    pub fn take_over_trailers(self: &Arc<Self>, body: &mut Body) {
        if body.whole().is_none() {
            let mut inner = mem::take(body);
            let busy = inner.busy.take();
            *body = Body::stream(WithoutTrailers { inner: Some(inner), wire: self.clone() });
            body.busy = busy;
        }
    }
}

struct WithoutTrailers {
    /// `None` once it has given its trailers.
    inner: Option<Body>,
    wire: Arc<Wire>,
}

impl Stream for WithoutTrailers {
    fn poll_next(&mut self, context: &mut Context<'_>) -> NextFrame {
        if let Some(inner) = &mut self.inner {
            let fields = match ready!(inner.poll_next(context)?).map(Frame::into_trailers) {
                Some(Ok(fields)) => fields,
                Some(Err(data)) => return Poll::Ready(Some(Ok(data))),
                None => return Poll::Ready(None),
            };
            self.inner = None;
            *self.wire.trailers.lock() =
                Trailers { text: encode(fields), awaiting_flush: Some(context.waker().clone()) };
            self.wire.has_trailers.store(true, Relaxed);
        }
        if self.wire.trailers.lock().awaiting_flush.is_some() { Poll::Pending } else { Poll::Ready(None) }
    }
}

fn encode(mut fields: HeaderMap) -> Bytes {
    for framing in [CONTENT_LENGTH, TRAILER, TRANSFER_ENCODING] {
        fields.remove(framing);
    }
    let mut text = LAST_CHUNK.to_vec();
    for (name, value) in &fields {
        // In title case, as the head's names are.
        for word in name.as_str().split_inclusive('-').map(str::as_bytes) {
            text.push(word[0].to_ascii_uppercase());
            text.extend(&word[1..]);
        }
        text.extend([b": ", value.as_bytes(), b"\r\n"].concat());
    }
    text.into()
}

impl<S: AsyncRead + Unpin> AsyncRead for Tap<S> {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let mut framing = self.wire.framing.lock();
        // hyper cannot hold that much, so it has taken for a body what looked like a head.
        if framing.bytes_ahead() > 4 * self.wire.buffer_bytes {
            return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
        }
        framing.follow(&buffer.filled()[start..]);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> Tap<S> {
    /// Writes the trailers if `data` is where they belong, and then gives how much of it they stand for.
    #[cold]
    fn poll_trailers(&mut self, context: &mut Context<'_>, data: &[IoSlice<'_>]) -> Poll<io::Result<Option<usize>>> {
        let mut trailers = self.wire.trailers.lock();
        if trailers.awaiting_flush.is_some() {
            return Poll::Ready(Ok(None));
        }
        // A response that is not chunked has no place for them.
        let is_chunked = data.iter().find(|slice| !slice.is_empty()).is_some_and(|it| it.starts_with(LAST_CHUNK));
        while is_chunked && !trailers.text.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &trailers.text))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => trailers.text.advance(count),
            }
        }
        *trailers = Trailers::default();
        self.wire.has_trailers.store(false, Relaxed);
        Poll::Ready(Ok(is_chunked.then_some(LAST_CHUNK.len())))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Tap<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(data)])
    }

    #[inline]
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.wire.has_trailers.load(Relaxed)
            && let Some(count) = ready!(self.poll_trailers(context, slices))?
        {
            return Poll::Ready(Ok(count));
        }
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// hyper flushes the stream when its own buffer is empty.
    #[inline]
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.wire.has_trailers.load(Relaxed) {
            self.wire.trailers.lock().awaiting_flush.take().into_iter().for_each(Waker::wake);
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
