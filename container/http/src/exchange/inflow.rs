//! The rest of a request body. That of a long one is read ahead on the event loop, and crosses to the handler in batches.
//!
//! hyper hands over one frame at a time, which may be a chunk of a few bytes, and each would cost two thread switches.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body as _, Frame};
use tokio::sync::mpsc;

use crate::Connection;
use crate::incoming::Incoming;

/// A body with more frames than this counts as long.
const DIRECT_FRAMES: u8 = 4;

const BATCH_BYTES: usize = 256 << 10;

/// However short a frame is, it can keep a whole buffer alive.
const BATCH_FRAMES: usize = 64;

/// This much of an unread body is discarded to keep the connection usable.
const SWALLOWED_BYTES: usize = 2 << 20;

/// `None` is the end of the body.
type Piece = Option<Result<Frame<Bytes>, ()>>;
type Batch = VecDeque<Piece>;

pub enum Inflow {
    Direct { body: Incoming, frames: u8 },
    Ahead { batches: mpsc::Receiver<Batch>, batch: Batch },
}

impl Inflow {
    pub fn new(body: Incoming) -> Inflow {
        Inflow::Direct { body, frames: 0 }
    }

    pub fn poll_next(&mut self, context: &mut Context<'_>, connection: &Connection) -> Poll<Piece> {
        loop {
            match self {
                Inflow::Direct { body, frames } if *frames < DIRECT_FRAMES => {
                    let piece = ready!(Pin::new(body).poll_frame(context));
                    *frames += 1;
                    return Poll::Ready(piece);
                }
                Inflow::Direct { .. } => self.read_ahead(connection),
                Inflow::Ahead { batches, batch } => match batch.pop_front() {
                    Some(piece) => return Poll::Ready(piece),
                    None => match ready!(batches.poll_recv(context)) {
                        Some(next) => *batch = next,
                        // The event loop has stopped.
                        None => return Poll::Ready(Some(Err(()))),
                    },
                },
            }
        }
    }

    /// For a body that the handler has left unread.
    pub fn swallow(mut self, connection: &Connection) {
        if matches!(self, Inflow::Direct { .. }) {
            self.read_ahead(connection);
        }
    }

    fn read_ahead(&mut self, connection: &Connection) {
        let (sender, batches) = mpsc::channel(1);
        if let Inflow::Direct { body, .. } = std::mem::replace(self, Inflow::Ahead { batches, batch: Batch::new() }) {
            connection.runtime.spawn(pump(body, sender, connection.settings().limits.read_timeout.0));
        }
    }
}

async fn pump(mut body: Incoming, sender: mpsc::Sender<Batch>, patience: Duration) {
    let is_open = |batch: &Batch| matches!(batch.back(), Some(Some(Ok(_))));
    while let Ok(room) = sender.reserve().await {
        let first = tokio::select! {
            biased;
            first = next(&mut body) => first,
            () = sender.closed() => break,
        };
        let (mut bytes, mut batch) = (length(&first), Batch::from([first]));
        while bytes < BATCH_BYTES && batch.len() < BATCH_FRAMES && is_open(&batch) {
            // The yield ends when the loop has nothing else to do, so all that has arrived is in the batch by then.
            let piece = tokio::select! {
                biased;
                piece = next(&mut body) => piece,
                () = tokio::task::yield_now() => break,
            };
            bytes += length(&piece);
            batch.push_back(piece);
        }
        let has_more = is_open(&batch);
        room.send(batch);
        if !has_more {
            return;
        }
    }
    let swallow = async {
        let mut swallowed = 0;
        while swallowed <= SWALLOWED_BYTES
            && let piece @ Some(Ok(_)) = next(&mut body).await
        {
            swallowed += length(&piece);
        }
    };
    let _ = tokio::time::timeout(patience, swallow).await;
}

async fn next(body: &mut Incoming) -> Piece {
    poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await
}

fn length(piece: &Piece) -> usize {
    piece.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum()
}
