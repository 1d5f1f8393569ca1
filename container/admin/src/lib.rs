//! The admin API: its listener, its JSON and its client.

mod api;
mod apps;
mod classes;
pub mod client;
mod dashboard;
mod download;
mod heap;
pub mod json;
mod metrics;
mod reply;
mod threads;
pub mod token;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serval_deploy::Deployer;
use serval_servlet::Engine;
use serval_vm::Vm;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MAX_CONNECTIONS: usize = 256;

/// How long a client may stay silent while a request's head or body is due.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Admin {
    pub deployer: Deployer,
    pub vm: &'static Vm,
    pub engine: Engine,
    pub token: String,
    /// Where a heap dump waits to be sent.
    pub work: PathBuf,
    pub max_upload_bytes: u64,
}

impl Admin {
    /// Never ends. The runtime's blocking threads enter the VM, so they need stacks of [`Vm::stack_bytes`].
    pub async fn serve(self, listener: TcpListener) {
        let admin = Arc::new(self);
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(permit) = connections.clone().acquire_owned().await {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!("the admin listener cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            let admin = admin.clone();
            let service = service_fn(move |request| {
                let admin = admin.clone();
                async move { Ok::<_, Infallible>(api::respond(admin, request).await) }
            });
            tokio::spawn(async move {
                let mut builder = http1::Builder::new();
                builder.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT);
                if let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await {
                    tracing::debug!("an admin connection failed: {error}");
                }
                drop(permit);
            });
        }
    }
}
