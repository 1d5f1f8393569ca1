//! Sends a file as a body, a piece at a time.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Seek};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hyper::body::{Body, Frame, SizeHint};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;

const PIECE_BYTES: usize = 1 << 20;

/// How long a client may take over one piece.
const PATIENCE: Duration = Duration::from_secs(120);

/// If the file cannot be read, the body ends short of its stated length, and so the client sees the failure.
pub(crate) struct Download {
    pieces: mpsc::Receiver<Bytes>,
    length: u64,
}

impl Download {
    /// The file is closed once it is sent, or when the client has left or stalled.
    pub fn of(mut file: File) -> io::Result<Download> {
        let length = file.metadata()?.len();
        file.rewind()?;
        let (sender, pieces) = mpsc::channel(1);
        let mut file = tokio::fs::File::from_std(file);
        tokio::spawn(async move {
            let mut piece = BytesMut::with_capacity(PIECE_BYTES);
            while file.read_buf(&mut piece).await.is_ok_and(|count| count > 0)
                && sender.send_timeout(piece.split().freeze(), PATIENCE).await.is_ok()
            {
                piece.reserve(PIECE_BYTES);
            }
            // Closing a large file that has no name frees its blocks, which would hold up the probes.
            tokio::task::spawn_blocking(move || drop(file));
        });
        Ok(Download { pieces, length })
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.pieces.poll_recv(context).map(|piece| piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length)
    }
}
