//! A client's socket, which notes the progress of writes and closes gently.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::net::{SendAncillaryBuffer, SendFlags, send, sendmsg};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

/// Closing a socket with unread input resets it, which can cost the client the response. So input is drained this long.
const LINGER: Duration = Duration::from_secs(2);

/// Copying this much together costs less than having the kernel gather it.
const JOINED_BYTES: usize = 2048;

/// A write of up to this size is tried without asking the runtime. Larger ones must count against the task's turn.
const DIRECT_BYTES: usize = 32 << 10;

thread_local! {
    static JOINED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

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
    pub progress: Tally,
    pub write_blocked: AtomicBool,
    /// The requests whose response is not yet sent or given up.
    pub requests: Tally,
    /// Those of them that are waiting for their app, and not for the client.
    pub awaiting_app: Tally,
    /// Whether the last request is known to have been read to its end.
    pub request_is_read: AtomicBool,
}

/// A count that only the tasks of one event loop change. They never run at the same time, so it needs no locked instruction.
#[derive(Default)]
pub struct Tally(AtomicU32);

impl Tally {
    #[inline]
    pub fn add(&self, change: i32) {
        self.0.store(self.get().wrapping_add_signed(change), Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

impl Socket {
    pub fn new(stream: TcpStream, permit: OwnedSemaphorePermit, activity: Arc<Activity>) -> Socket {
        Socket { open: Some((stream, permit)), activity, input_ended: false }
    }

    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(&mut self.open.as_mut().expect("the socket is open until it is dropped").0)
    }

    fn note_write(&self, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if self.activity.write_blocked.load(Relaxed) != outcome.is_pending() {
            self.activity.write_blocked.store(outcome.is_pending(), Relaxed);
            self.activity.progress.add(1);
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
        let stream = self.stream();
        let sent = match slices.iter().map(|slice| slice.len()).sum::<usize>() {
            length if length <= JOINED_BYTES => Some(JOINED.with_borrow_mut(|joined| {
                joined.clear();
                slices.iter().for_each(|slice| joined.extend_from_slice(slice));
                send(&*stream, joined, SendFlags::NOSIGNAL)
            })),
            length if length <= DIRECT_BYTES => {
                Some(sendmsg(&*stream, slices, &mut SendAncillaryBuffer::default(), SendFlags::NOSIGNAL))
            }
            _ => None,
        };
        let outcome = match sent {
            None | Some(Err(rustix::io::Errno::AGAIN)) => stream.poll_write_vectored(context, slices),
            Some(sent) => Poll::Ready(sent.map_err(io::Error::from)),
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
