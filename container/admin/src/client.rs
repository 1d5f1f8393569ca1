//! Calls the admin API of a running server.

use std::fs::File;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Empty};
use hyper::body::{Body, Frame, SizeHint};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;

use crate::json;

/// A server that is up lists its apps at once, whatever they do.
const LISTING_PATIENCE: Duration = Duration::from_secs(30);

pub struct Client {
    /// `HOST:PORT`.
    pub address: String,
    pub token: String,
    /// How long a call may take. Without it, a change is awaited for as long as the app takes to start.
    pub timeout: Option<Duration>,
}

#[derive(Debug)]
pub enum Error {
    /// No admin API answered.
    Unreachable(String),
    /// The server's reason for not doing it.
    Refused(String),
}

type RequestBody = UnsyncBoxBody<Bytes, io::Error>;

impl Client {
    pub fn apps(&self) -> Result<Vec<json::App>, Error> {
        self.send(Method::GET, "/api/apps", no_body())
    }

    pub fn reload(&self, name: &str) -> Result<json::App, Error> {
        self.send(Method::POST, &(app_path(name) + "/reload"), no_body())
    }

    pub fn undeploy(&self, name: &str) -> Result<json::Removal, Error> {
        self.send(Method::DELETE, &app_path(name), no_body())
    }

    /// `progress` is told how many of the file's `size` bytes have been sent.
    pub fn deploy(
        &self,
        file_name: &str,
        file: File,
        size: u64,
        progress: impl FnMut(u64) + Send + 'static,
    ) -> Result<json::App, Error> {
        // A server that refuses the token does not read the body, and the upload would end as a broken pipe.
        self.apps()?;
        let body = FileBody { file, size, sent: 0, progress: Box::new(progress) };
        self.send(Method::PUT, &app_path(file_name), body.boxed_unsync())
    }

    fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: RequestBody) -> Result<T, Error> {
        let patience = self.timeout.unwrap_or(if method == Method::GET { LISTING_PATIENCE } else { Duration::MAX });
        let exchange = async {
            let request = Request::builder().method(method).uri(path).header(header::HOST, &self.address);
            let request = request.header(header::AUTHORIZATION, format!("Bearer {}", self.token)).body(body)?;
            let stream = TcpStream::connect(&self.address).await?;
            let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            let (head, body) = sender.send_request(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            let foreign = |_| format!("the answer ({}) is not the admin API's", head.status);
            Ok::<_, Box<dyn std::error::Error>>(match head.status.is_success() {
                true => Ok(serde_json::from_slice(&body).map_err(foreign)?),
                false => Err(Error::Refused(serde_json::from_slice::<json::Error>(&body).map_err(foreign)?.error)),
            })
        };
        let timed = async {
            let outcome = tokio::time::timeout(patience, exchange).await;
            outcome.unwrap_or_else(|_| Err(format!("no answer in {patience:?}").into()))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let outcome = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(timed));
        outcome
            .map_err(|error| Error::Unreachable(format!("cannot reach the admin API at {}: {error}", self.address)))?
    }
}

fn app_path(name: &str) -> String {
    format!("/api/apps/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}

fn no_body() -> RequestBody {
    Empty::new().map_err(|never| match never {}).boxed_unsync()
}

struct FileBody {
    file: File,
    size: u64,
    sent: u64,
    progress: Box<dyn FnMut(u64) + Send>,
}

impl Body for FileBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut chunk = Vec::new();
        let count = (&self.file).take(1 << 18).read_to_end(&mut chunk)?;
        self.sent += count as u64;
        let sent = self.sent;
        (self.progress)(sent);
        Poll::Ready((count > 0).then(|| Ok(Frame::data(chunk.into()))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.size.saturating_sub(self.sent))
    }
}
