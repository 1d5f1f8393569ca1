//! The access log, in the combined format. A thread of its own writes it, so a slow disk delays no request.

use std::fmt::Arguments;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::{HeaderName, REFERER, USER_AGENT};
use http::{Request, StatusCode};
use parking_lot::Mutex;

use crate::Response;

const WRITE_PERIOD: Duration = Duration::from_millis(200);

/// Lines beyond this are counted and dropped.
const MOST_WAITING_BYTES: usize = 32 << 20;

pub struct AccessLog {
    path: PathBuf,
    output: Mutex<Output>,
    waiting: Mutex<Waiting>,
}

struct Output {
    file: File,
    unwritten: Vec<u8>,
    /// Lines whose loss has not been logged yet.
    dropped: u64,
    has_failed: bool,
}

#[derive(Default)]
struct Waiting {
    lines: String,
    dropped: u64,
}

/// The line for one request, which is logged when this is dropped.
pub struct Entry {
    log: Arc<AccessLog>,
    /// What comes before and after the status and the size.
    text: (String, String),
    /// `None` if a proxy did not give its address.
    pub client: Option<IpAddr>,
    /// `None` if the client left before there was an answer.
    status: Option<StatusCode>,
    user: Option<UserName>,
    pub bytes: u64,
}

/// Who was signed in. It reaches the entry as an extension of the response.
#[derive(Clone)]
pub struct UserName(pub Box<str>);

impl AccessLog {
    pub fn open(path: PathBuf) -> io::Result<Arc<AccessLog>> {
        let output = Output { file: append_to(&path)?, unwritten: Vec::new(), dropped: 0, has_failed: false };
        let log = Arc::new(AccessLog { output: Mutex::new(output), path, waiting: Mutex::default() });
        let weak = Arc::downgrade(&log);
        std::thread::Builder::new().name("access-log".into()).spawn(move || {
            while weak.upgrade().inspect(|log| log.flush()).is_some() {
                std::thread::sleep(WRITE_PERIOD);
            }
        })?;
        Ok(log)
    }

    pub fn begin<B>(self: &Arc<Self>, request: &Request<B>, client: IpAddr) -> Entry {
        let target = request.uri().path_and_query().map_or("", |target| target.as_str()).as_bytes().escape_ascii();
        let (method, version) = (request.method(), request.version());
        let header = |name: HeaderName| request.headers().get(name).map_or(&b"-"[..], |value| value.as_bytes());
        let headers = format!("\"{}\" \"{}\"", header(REFERER).escape_ascii(), header(USER_AGENT).escape_ascii());
        self.entry(format_args!("{method} {target} {version:?}"), headers, client)
    }

    /// Logs a request whose head could not be parsed.
    pub fn note_malformed(self: &Arc<Self>, client: IpAddr, status: StatusCode) {
        self.entry(format_args!("-"), r#""-" "-""#.to_owned(), client).status = Some(status);
    }

    fn entry(self: &Arc<Self>, request_line: Arguments<'_>, headers: String, client: IpAddr) -> Entry {
        // Such as "Sun, 06 Nov 1994 08:49:37 GMT".
        let date = crate::files::format_date(SystemTime::now());
        let (day, month, year, time) = (&date[5..7], &date[8..11], &date[12..16], &date[17..25]);
        let text = (format!("[{day}/{month}/{year}:{time} +0000] \"{request_line}\""), headers);
        Entry { log: self.clone(), text, client: Some(client), status: None, user: None, bytes: 0 }
    }

    /// Lines that cannot be written stay for the next time. A failure is logged once, however long it lasts.
    fn flush(&self) {
        let mut output = self.output.lock();
        let Waiting { lines, dropped } = {
            let mut waiting = self.waiting.lock();
            if output.unwritten.len() < MOST_WAITING_BYTES { std::mem::take(&mut *waiting) } else { Waiting::default() }
        };
        output.unwritten.extend(lines.as_bytes());
        output.dropped += dropped;
        let outcome = output.write(&self.path);
        let had_failed = std::mem::replace(&mut output.has_failed, outcome.is_err());
        match outcome {
            Err(_) if had_failed => {}
            Err(error) => tracing::error!("cannot write {}, so its lines wait in memory: {error}", self.path.display()),
            Ok(()) if had_failed => tracing::info!("{} is being written again", self.path.display()),
            Ok(()) => {}
        }
        if !output.has_failed && output.dropped > 0 {
            tracing::warn!("the access log could not keep up, and lacks {} lines", std::mem::take(&mut output.dropped));
        }
    }

    /// For the end of the process.
    pub fn finish(&self) {
        // The first may only make room for the lines that wait.
        self.flush();
        self.flush();
        let (output, waiting) = (self.output.lock(), self.waiting.lock());
        let kept = output.unwritten.iter().chain(waiting.lines.as_bytes()).filter(|&&byte| byte == b'\n').count();
        let lost = kept as u64 + output.dropped + waiting.dropped;
        if output.has_failed {
            tracing::error!("{lost} lines of {} are lost", self.path.display());
        }
    }
}

impl Output {
    fn write(&mut self, path: &Path) -> io::Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        // A tool that rotates logs has moved the file away.
        if path.metadata().map(|named| named.ino()).ok() != Some(self.file.metadata()?.ino()) {
            self.file = append_to(path)?;
        }
        while !self.unwritten.is_empty() {
            match self.file.write(&self.unwritten)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => drop(self.unwritten.drain(..count)),
            }
        }
        self.unwritten = Vec::new();
        Ok(())
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    let open = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        File::options().create(true).append(true).open(path)
    };
    open().map_err(|error| io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display())))
}

impl Entry {
    pub fn note_answer(&mut self, response: &mut Response) {
        (self.status, self.user) = (Some(response.status()), response.extensions_mut().remove());
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // Log readers know 499 as a request that its client gave up.
        let status = self.status.map_or(499, |status| status.as_u16());
        // The name stands without quotes, so a space would shift the later fields.
        let user = self.user.as_ref().map(|name| name.0.as_bytes().escape_ascii().to_string().replace(' ', r"\x20"));
        let user = user.as_deref().unwrap_or("-");
        let client = self.client.map_or_else(|| "-".to_owned(), |address| address.to_string());
        let line = format!("{client} - {user} {} {status} {} {}\n", self.text.0, self.bytes, self.text.1);
        let mut waiting = self.log.waiting.lock();
        if waiting.lines.len() < MOST_WAITING_BYTES {
            waiting.lines += &line;
        } else {
            waiting.dropped += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_wait_while_the_disk_is_full() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("access.log");
        std::os::unix::fs::symlink("/dev/full", &path).unwrap();
        let log = AccessLog::open(path.clone()).unwrap();
        for line in ["first\n", "second\n"] {
            log.waiting.lock().lines += line;
            log.flush();
            assert!(log.output.lock().has_failed);
        }
        fs::remove_file(&path).unwrap();
        log.flush();
        assert_eq!(fs::read_to_string(path).unwrap(), "first\nsecond\n");
    }
}
