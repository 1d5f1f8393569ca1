//! Static files: validators, ranges, media types, and sending them without a request thread.

mod cache;
mod selection;

use std::collections::VecDeque;
use std::fs::File;
use std::future::Future;
use std::io::{self, IoSliceMut, Read, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use hyper::body::Frame;
use rustix::io::{ReadWriteFlags, preadv2};
use tokio::task::{JoinHandle, coop};

pub use cache::Cache;
pub use selection::{Description, Piece};

use crate::Body;
use crate::body::{NextFrame, Stream};

const CHUNK_BYTES: u64 = 128 << 10;

/// Of the 128 operations that tokio allows a task in one turn. So a fast client leaves the loop to others after three chunks.
const CHUNK_COST: usize = 40;

/// The usual media type of files with this extension.
pub fn media_type(extension: &str) -> Option<&'static str> {
    // The table predates RFC 7303 and RFC 9239.
    mime_guess::from_ext(extension).first_raw().map(|known| match known {
        "text/xml" => "application/xml",
        "application/javascript" => "text/javascript",
        other => other,
    })
}

/// The nearest time that an HTTP date can express.
pub fn format_date(time: SystemTime) -> String {
    httpdate::fmt_http_date(time.clamp(UNIX_EPOCH, UNIX_EPOCH + Duration::from_secs(253_402_300_799)))
}

/// A body that reads `pieces` of `file` as the client takes them.
pub fn body(file: File, pieces: Vec<Piece>) -> Body {
    Body::stream(FileStream { file: Arc::new(file), pieces: pieces.into(), reading: None })
}

struct FileStream {
    file: Arc<File>,
    pieces: VecDeque<Piece>,
    /// A disk may take long, so reads that need it happen off the event loop.
    reading: Option<JoinHandle<io::Result<Bytes>>>,
}

impl Stream for FileStream {
    fn poll_next(&mut self, context: &mut Context<'_>) -> NextFrame {
        loop {
            if let Some(reading) = &mut self.reading {
                let data = ready!(Pin::new(reading).poll(context))?;
                self.reading = None;
                return Poll::Ready(Some(data.map(Frame::data)));
            }
            for _ in 0..CHUNK_COST {
                ready!(coop::poll_proceed(context)).made_progress();
            }
            match self.pieces.pop_front() {
                None => return Poll::Ready(None),
                Some(Piece::Text(text)) => return Poll::Ready(Some(Ok(Frame::data(text)))),
                Some(Piece::Range(range)) => {
                    let end = range.end.min(range.start + CHUNK_BYTES);
                    if end < range.end {
                        self.pieces.push_front(Piece::Range(end..range.end));
                    }
                    if let Some(data) = read_cached(&self.file, range.start, end - range.start) {
                        return Poll::Ready(Some(Ok(Frame::data(data))));
                    }
                    let file = self.file.clone();
                    self.reading =
                        Some(tokio::task::spawn_blocking(move || read(&file, range.start, end - range.start)));
                }
            }
        }
    }
}

/// `None` unless the kernel has all of it in memory.
fn read_cached(file: &File, start: u64, length: u64) -> Option<Bytes> {
    let mut data = vec![0; length as usize];
    let count = preadv2(file, &mut [IoSliceMut::new(&mut data)], start, ReadWriteFlags::NOWAIT).ok()?;
    (count == data.len()).then(|| data.into())
}

fn read(mut file: &File, start: u64, length: u64) -> io::Result<Bytes> {
    let mut data = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(start))?;
    if file.take(length).read_to_end(&mut data)? as u64 == length {
        Ok(data.into())
    } else {
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file shrank while it was being sent"))
    }
}
