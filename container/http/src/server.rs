//! The listeners, and the event loops that their connections are spread over.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::num::NonZero;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::net::{SocketFlags, acceptfrom_with};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::TcpSocket;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};

use crate::access_log::AccessLog;
use crate::reactor::{Desk, Reactor};
use crate::tls::Certificates;
use crate::{Router, Settings, connection};

const BACKLOG: u32 = 4096;

/// Serves on threads of its own, which end when it is dropped.
pub struct Server {
    address: SocketAddr,
    tls_address: Option<SocketAddr>,
    access_log: Option<Arc<AccessLog>>,
    reactors: Vec<Arc<Reactor>>,
    /// Each listener and connection holds a receiver.
    closing: watch::Sender<()>,
}

pub(crate) struct Shared {
    pub settings: Settings,
    pub router: Router,
    pub tls_port: Option<u16>,
    pub access_log: Option<Arc<AccessLog>>,
}

impl Server {
    /// Starts listening. The files that `settings` name are relative to `base`.
    pub fn bind(settings: &Settings, base: &Path, router: Router) -> io::Result<Server> {
        let certificates = settings.tls.as_ref().map(|tls| Certificates::load(tls, base)).transpose()?;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut server = Server {
            address: SocketAddr::new(settings.address, settings.port),
            tls_address: None,
            access_log: settings.access_log.as_ref().map(|file| AccessLog::open(base.join(file))).transpose()?,
            reactors: (0..cores).map(Reactor::start).collect::<io::Result<_>>()?,
            closing: watch::Sender::new(()),
        };
        let runtimes: Vec<_> =
            server.reactors.iter().map(|reactor| (reactor.handle().clone(), reactor.desk())).collect();
        let _entered = runtimes[0].0.enter();
        let plain = listen(server.address)?;
        let secure =
            settings.tls.as_ref().map(|tls| listen(SocketAddr::new(settings.address, tls.port))).transpose()?;
        server.address = plain.local_addr()?;
        server.tls_address = secure.as_ref().map(TcpListener::local_addr).transpose()?;

        let tls_port = server.tls_address.map(|address| address.port());
        let access_log = server.access_log.clone();
        let shared = Arc::new(Shared { settings: settings.clone(), router, tls_port, access_log });
        let places = Arc::new(Semaphore::new(settings.limits.connections.0 as usize));
        for (listener, certificates) in [(plain, None)].into_iter().chain(secure.map(|secure| (secure, certificates))) {
            let acceptor = Acceptor {
                listener: watch_for_clients(listener)?,
                certificates,
                shared: shared.clone(),
                places: places.clone(),
                runtimes: runtimes.clone(),
                closing: server.closing.subscribe(),
            };
            tokio::spawn(acceptor.run());
        }
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn tls_address(&self) -> Option<SocketAddr> {
        self.tls_address
    }

    /// Stops accepting, and gives the requests in flight `grace` to finish.
    pub fn shut_down(&self, grace: Duration) {
        self.drain(grace);
        self.access_log.iter().for_each(|log| log.finish());
    }

    /// The first part of [`Server::shut_down`]. Returns whether every connection has ended.
    pub fn drain(&self, grace: Duration) -> bool {
        self.closing.send_replace(());
        let (closing, (done, finished)) = (self.closing.clone(), mpsc::channel());
        self.reactors[0].handle().spawn(async move {
            closing.closed().await;
            let _ = done.send(());
        });
        finished.recv_timeout(grace).is_ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.reactors.iter().for_each(|reactor| reactor.stop());
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // Accepted sockets inherit this.
        socket.set_nodelay(true)?;
        socket.listen(BACKLOG)?.into_std()
    };
    open().map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))
}

#[expect(unsafe_code)]
fn watch_for_clients(listener: TcpListener) -> io::Result<AsyncFd<TcpListener>> {
    // SAFETY: the listener owns its descriptor, and is only ever lent out immutably.
    Ok(unsafe { AsyncFd::register(listener) }?)
}

struct Acceptor {
    /// Not tokio's listener, which would register each socket with this event loop before it moves to its own.
    listener: AsyncFd<TcpListener>,
    certificates: Option<Certificates>,
    shared: Arc<Shared>,
    places: Arc<Semaphore>,
    runtimes: Vec<(Handle, Arc<Desk>)>,
    closing: watch::Receiver<()>,
}

impl Acceptor {
    async fn run(mut self) {
        let mut closing = self.closing.clone();
        for turn in 0.. {
            tokio::select! {
                biased;
                accepted = self.accept(turn) => if let Err(error) = accepted {
                    // Usually the process is out of descriptors, which takes time to change.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                },
                _ = closing.changed() => return,
            }
        }
    }

    async fn accept(&mut self, turn: usize) -> io::Result<()> {
        let permit = self.places.clone().acquire_owned().await.map_err(io::Error::other)?;
        let accept =
            |listener: &TcpListener| Ok(acceptfrom_with(listener, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC)?);
        let (socket, peer) = self.listener.async_io(Interest::READABLE, accept).await?;
        let peer = SocketAddr::try_from(peer.ok_or(io::ErrorKind::NotConnected)?)?;
        let stream = TcpStream::from(socket);
        let tls = self.certificates.as_mut().map(Certificates::acceptor);
        let (shared, closing) = (self.shared.clone(), self.closing.clone());
        let (runtime, desk) = self.runtimes[turn % self.runtimes.len()].clone();
        runtime.spawn(async move {
            if let Err(error) = connection::serve((stream, peer), permit, tls, shared, desk, closing).await {
                tracing::debug!("a connection ended before its first request: {error}");
            }
        });
        Ok(())
    }
}
