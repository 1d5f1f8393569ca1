//! A client's socket, which notes the progress of writes and closes gently.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

/// Closing a socket with unread input resets it, which can cost the client the response. So input is drained this long.
const LINGER: Duration = Duration::from_secs(2);

/// Copying this much together costs less than `writev`, which goes through the kernel's file layer.
const JOINED_BYTES: usize = 2048;

pub struct Socket {
    /// `None` only while it is dropped. The permit is its place within the limit on connections.
    open: Option<(TcpStream, OwnedSemaphorePermit)>,
    activity: Arc<Activity>,
    input_ended: bool,
}

/// What the timeouts of a connection are judged by.
#[derive(Default)]
pub struct Activity {
    /// Changes with each piece of a response, and when a blocked write goes on. HTTP/2 pings do not count.
    pub progress: AtomicU32,
    pub write_blocked: AtomicBool,
    /// The requests that are waiting for their app, and not for the client.
    pub awaiting_app: AtomicU32,
}

impl Socket {
    pub fn new(stream: TcpStream, permit: OwnedSemaphorePermit, activity: Arc<Activity>) -> Socket {
        Socket { open: Some((stream, permit)), activity, input_ended: false }
    }

    /// Whether the client opens with the preface of HTTP/2.
    pub async fn speaks_http2(&mut self) -> io::Result<bool> {
        let mut start = [0; 4];
        self.stream().peek(&mut start).await?;
        Ok(start == *b"PRI ")
    }

    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(&mut self.open.as_mut().expect("the socket is open until it is dropped").0)
    }

    fn note_write(&self, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if self.activity.write_blocked.load(Relaxed) != outcome.is_pending() {
            self.activity.write_blocked.store(outcome.is_pending(), Relaxed);
            self.activity.progress.fetch_add(1, Relaxed);
        }
        outcome
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let outcome = ready!(self.stream().poll_read(context, buffer));
        self.input_ended = buffer.remaining() == room;
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = self.stream().poll_write(context, data);
        self.note_write(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let outcome = if slices.iter().map(|slice| slice.len()).sum::<usize>() <= JOINED_BYTES {
            let mut joined = [0; JOINED_BYTES];
            let length = io::Write::write_vectored(&mut &mut joined[..], slices)?;
            self.stream().poll_write(context, &joined[..length])
        } else {
            self.stream().poll_write_vectored(context, slices)
        };
        self.note_write(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(context)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let Some((mut stream, permit)) = self.open.take().filter(|_| !self.input_ended) else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            let _permit = permit;
            let drain = async {
                let _ = stream.shutdown().await;
                let mut ignored = vec![0; 4096];
                while stream.read(&mut ignored).await.is_ok_and(|count| count > 0) {}
            };
            let _ = tokio::time::timeout(LINGER, drain).await;
        });
    }
}
