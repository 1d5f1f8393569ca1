//! The body of a request, in either protocol.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::oneshot;

type NextFrame = Poll<Option<Result<Frame<Bytes>, ()>>>;

pub(crate) enum Incoming {
    Empty,
    Http1(hyper::body::Incoming),
    Http2(Box<Http2Body>),
}

pub(crate) struct Http2Body {
    pub stream: h2::RecvStream,
    /// What is left of the declared length.
    pub length: Option<u64>,
    /// Has the client told to send the body, if it waits for that.
    pub on_first_read: Option<oneshot::Sender<()>>,
}

impl Body for Incoming {
    type Data = Bytes;
    /// The body is malformed or cut short.
    type Error = ();

    #[inline]
    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> NextFrame {
        match self.get_mut() {
            Incoming::Empty => Poll::Ready(None),
            Incoming::Http1(body) => Pin::new(body).poll_frame(context).map_err(drop),
            Incoming::Http2(body) => body.poll_frame(context),
        }
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        match self {
            Incoming::Empty => true,
            Incoming::Http1(body) => body.is_end_stream(),
            Incoming::Http2(body) => body.stream.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Incoming::Empty => SizeHint::with_exact(0),
            Incoming::Http1(body) => body.size_hint(),
            Incoming::Http2(body) => body.length.map_or_else(SizeHint::new, SizeHint::with_exact),
        }
    }
}

impl Http2Body {
    fn poll_frame(&mut self, context: &mut Context<'_>) -> NextFrame {
        if let Some(signal) = self.on_first_read.take() {
            // Nobody listens once the response has begun.
            let _ = signal.send(());
        }
        if let Some(data) = ready!(self.stream.poll_data(context)) {
            let data = data.map_err(drop)?;
            // This fails only for a stream that has ended.
            let _ = self.stream.flow_control().release_capacity(data.len());
            self.length = self.length.map(|left| left.saturating_sub(data.len() as u64));
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        let trailers = ready!(self.stream.poll_trailers(context)).map_err(drop)?;
        Poll::Ready(trailers.map(|trailers| Ok(Frame::trailers(trailers))))
    }
}
