//! The body of a response, from any of its sources.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

use crate::connection::Busy;

pub(crate) type NextFrame = Poll<Option<io::Result<Frame<Bytes>>>>;

/// A body that comes in pieces.
pub(crate) trait Stream: Send {
    fn poll_next(&mut self, context: &mut Context<'_>) -> NextFrame;
}

#[derive(Default)]
pub struct Body {
    whole: Bytes,
    stream: Option<Box<dyn Stream>>,
    pub(crate) busy: Option<Busy>,
}

impl Body {
    pub(crate) fn stream(stream: impl Stream + 'static) -> Body {
        Body { stream: Some(Box::new(stream)), ..Body::default() }
    }

    /// The content, unless it comes in pieces.
    pub(crate) fn whole(&self) -> Option<&Bytes> {
        self.stream.is_none().then_some(&self.whole)
    }
}

impl From<Bytes> for Body {
    fn from(whole: Bytes) -> Body {
        Body { whole, ..Body::default() }
    }
}

impl Stream for Body {
    fn poll_next(&mut self, context: &mut Context<'_>) -> NextFrame {
        match &mut self.stream {
            Some(stream) => stream.poll_next(context),
            None if self.whole.is_empty() => Poll::Ready(None),
            None => Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.whole))))),
        }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> NextFrame {
        let body = self.get_mut();
        let next = body.poll_next(context);
        match (&mut body.busy, &next) {
            (Some(busy), Poll::Ready(Some(Ok(frame)))) => busy.note_output(frame.data_ref().map_or(0, Bytes::len)),
            (Some(busy), Poll::Pending) => busy.wait_for_app(true),
            _ => {}
        }
        next
    }

    fn is_end_stream(&self) -> bool {
        self.whole().is_some_and(Bytes::is_empty)
    }

    fn size_hint(&self) -> SizeHint {
        self.whole().map_or_else(SizeHint::new, |whole| SizeHint::with_exact(whole.len() as u64))
    }
}
