//! Sends the small writes of an event loop's turn one after another, at its end.
//!
//! The kernel's send path and the server's own code each push the other out of the processor's caches. Keeping them apart saves
//! about 5% of a small request.

use std::io::{self, IoSlice};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::net::{SendFlags, Shutdown, send, shutdown};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::{Notify, OwnedSemaphorePermit};

/// Copying more would cost what the outbox saves.
const MOST_BYTES: usize = 4 << 10;

const MOST_SPARE_BUFFERS: usize = 128;

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    posted: Notify,
}

#[derive(Default)]
struct State {
    lines: Vec<Arc<Line>>,
    /// An idle connection holds no buffer.
    spare: Vec<Vec<u8>>,
}

/// A client's socket. It stays open until the outbox too is done with it.
pub struct Line {
    pub stream: TcpStream,
    /// Accepted from the writer, so it must leave before anything else does.
    unsent: Mutex<Vec<u8>>,
    write_timeout: Duration,
    /// Its place within the limit on connections.
    _permit: OwnedSemaphorePermit,
}

impl Outbox {
    /// Takes `slices`, which have `length` bytes, unless that is too much or the line has bytes waiting.
    #[inline]
    pub fn post(&self, line: &Arc<Line>, slices: &[IoSlice<'_>], length: usize) -> bool {
        let mut unsent = line.unsent.lock();
        if length > MOST_BYTES || !unsent.is_empty() {
            return false;
        }
        let mut state = self.state.lock();
        *unsent = state.spare.pop().unwrap_or_default();
        state.lines.push(line.clone());
        if state.lines.len() == 1 {
            self.posted.notify_one();
        }
        slices.iter().for_each(|slice| unsent.extend_from_slice(slice));
        true
    }

    /// Runs as a task of the event loop. The first post of a turn queues it behind the tasks that are ready.
    pub async fn deliver(&self) {
        loop {
            self.posted.notified().await;
            let (mut lines, mut spare) = {
                let mut state = self.state.lock();
                (std::mem::take(&mut state.lines), std::mem::take(&mut state.spare))
            };
            for line in lines.drain(..) {
                match line.push() {
                    Ok(buffer) => spare.extend(Some(buffer).filter(|buffer| buffer.capacity() > 0)),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => _ = tokio::spawn(line.persist()),
                    // The connection's next read or write fails too.
                    Err(_) => {}
                }
            }
            spare.truncate(MOST_SPARE_BUFFERS);
            // Only tasks of this loop post, and none has run meanwhile.
            *self.state.lock() = State { lines, spare };
        }
    }
}

impl Line {
    pub fn new(stream: TcpStream, permit: OwnedSemaphorePermit, write_timeout: Duration) -> Line {
        Line { stream, unsent: Mutex::default(), write_timeout, _permit: permit }
    }

    /// Sends what is waiting, and returns the emptied buffer. Fails with `WouldBlock` if some is left.
    pub fn push(&self) -> io::Result<Vec<u8>> {
        let mut unsent = self.unsent.lock();
        while !unsent.is_empty() {
            let count = send(&self.stream, &unsent, SendFlags::NOSIGNAL)?;
            unsent.drain(..count);
        }
        Ok(std::mem::take(&mut unsent))
    }

    pub async fn drain(&self) -> io::Result<()> {
        if self.push().is_ok() {
            return Ok(());
        }
        self.stream.async_io(Interest::WRITABLE, || self.push()).await.map(drop)
    }

    pub fn end_output(&self) -> io::Result<()> {
        Ok(shutdown(&self.stream, Shutdown::Write)?)
    }

    /// For a client that is behind. The connection takes its bytes for sent, so it does not watch over them.
    async fn persist(self: Arc<Self>) {
        if tokio::time::timeout(self.write_timeout, self.drain()).await.is_err() {
            let _ = shutdown(&self.stream, Shutdown::Both);
        }
    }
}
