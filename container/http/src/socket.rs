//! A client's socket, which notes the progress of writes and closes gently.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags, recv, sendmsg};
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

use crate::outbox::Line;
use crate::reactor::Desk;

/// Closing a socket with unread input resets it, which can cost the client the response. So input is drained this long.
const LINGER: Duration = Duration::from_secs(2);

pub struct Socket {
    line: Arc<Line>,
    desk: Arc<Desk>,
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
    /// Set by each read from the socket.
    pub has_received: AtomicBool,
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
    pub fn new(line: Line, desk: Arc<Desk>, activity: Arc<Activity>) -> Socket {
        Socket { line: Arc::new(line), desk, activity, input_ended: false }
    }

    /// Runs `write` when the outbox has nothing left of this socket and the kernel has room.
    fn poll_in_order<T>(&self, context: &mut Context<'_>, write: impl Fn() -> io::Result<T>) -> Poll<io::Result<T>> {
        let stream = &self.line.stream;
        loop {
            let is_ready = stream.poll_write_ready(context)?.is_ready();
            self.note_blocked(!is_ready);
            if !is_ready {
                return Poll::Pending;
            }
            match stream.try_io(Interest::WRITABLE, || self.line.push().and_then(|_| write())) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }

    fn note_blocked(&self, is_blocked: bool) {
        if self.activity.write_blocked.load(Relaxed) != is_blocked {
            self.activity.write_blocked.store(is_blocked, Relaxed);
            self.activity.progress.add(1);
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (stream, mut received) = (&self.line.stream, None);
        while received.is_none() {
            ready!(stream.poll_read_ready(context))?;
            let outcome = stream.try_io(Interest::READABLE, || {
                let count = *received.insert(receive(&self.line, buffer)?);
                // A short read has emptied the socket. Saying so saves the system call that would find that out.
                if count > 0 && buffer.remaining() > 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(()) }
            });
            outcome.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) })?;
        }
        self.activity.has_received.store(true, Relaxed);
        self.input_ended = received == Some(0);
        Poll::Ready(Ok(()))
    }
}

#[expect(unsafe_code)]
fn receive(line: &Line, buffer: &mut ReadBuf<'_>) -> io::Result<usize> {
    // SAFETY: the kernel only writes to the space, and has initialized the bytes that it counts.
    unsafe {
        let (_, count) = recv(&line.stream, buffer.unfilled_mut(), RecvFlags::empty())?;
        buffer.assume_init(count);
        buffer.advance(count);
        Ok(count)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = slices.iter().map(|slice| slice.len()).sum();
        // An app that is still writing must hear at once that the client has gone.
        if self.activity.requests.get() == 0 && self.desk.outbox.post(&self.line, slices, length) {
            self.note_blocked(false);
            return Poll::Ready(Ok(length));
        }
        let gather =
            || Ok(sendmsg(&self.line.stream, slices, &mut SendAncillaryBuffer::default(), SendFlags::NOSIGNAL)?);
        self.poll_in_order(context, gather)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// The outbox needs no reminder.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // A full socket need not have room to be shut down.
        if self.line.push().is_ok() {
            return Poll::Ready(self.line.end_output());
        }
        self.poll_in_order(context, || self.line.end_output())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !self.input_ended) else { return };
        let line = self.line.clone();
        let linger = async move {
            line.drain().await?;
            line.end_output()?;
            let mut ignored = vec![0; 4096];
            let mut discard = || Ok(recv(&line.stream, &mut ignored[..], RecvFlags::empty())?.1);
            while line.stream.async_io(Interest::READABLE, &mut discard).await? > 0 {}
            io::Result::Ok(())
        };
        runtime.spawn(async move { tokio::time::timeout(LINGER, linger).await });
    }
}
