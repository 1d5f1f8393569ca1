//! Finds the app for a path, and makes requests wait for one that is starting.

use std::future::Future;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use http::StatusCode;
use parking_lot::RwLock;
use tokio::sync::{Notify, oneshot};

use crate::exchange::Awaited;
use crate::{Request, Response, error_response};

/// One version of an app.
pub trait App: Send + Sync {
    /// Takes a request, without blocking. Once [`Router::set`] or [`Router::remove`] has replaced the app, no call of
    /// this method is under way or still to come.
    fn serve(self: Arc<Self>, request: Request) -> Reply;
}

pub enum Reply {
    Now(Response),
    /// From [`Exchange::open`](crate::Exchange::open).
    FromHandler(Awaited),
    Later(Pin<Box<dyn Future<Output = Response> + Send>>),
}

impl Future for Reply {
    type Output = Response;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Response> {
        match self.get_mut() {
            Reply::Now(response) => Poll::Ready(std::mem::take(response)),
            Reply::FromHandler(response) => Pin::new(response).poll(context),
            Reply::Later(response) => response.as_mut().poll(context),
        }
    }
}

/// The apps by context path: `""` for the root, else decoded and like `/a/b`.
#[derive(Clone, Default)]
pub struct Router(Arc<Table>);

#[derive(Default)]
struct Table {
    /// Longest path first.
    routes: RwLock<Vec<Route>>,
    changed: Notify,
    gate: OnceLock<Gate>,
}

type Gate = Box<dyn Fn(Box<dyn Send>) + Send + Sync>;

struct Route {
    path: String,
    /// `None` while requests are held.
    app: Option<Arc<dyn App>>,
}

struct Absent;

impl App for Absent {
    fn serve(self: Arc<Self>, _: Request) -> Reply {
        Reply::Now(error_response(
            StatusCode::SERVICE_UNAVAILABLE,
            "The app is not running. The server's log says why.",
        ))
    }
}

impl Router {
    /// Makes requests for `path` wait until it is set or removed.
    pub fn hold(&self, path: &str) {
        self.replace(path, Some(Route { path: path.to_owned(), app: None }));
    }

    pub fn set(&self, path: &str, app: Arc<dyn App>) {
        self.replace(path, Some(Route { path: path.to_owned(), app: Some(app) }));
    }

    /// Answers 503 for `path`. Without a route, an app at an enclosing path would get its requests.
    pub fn refuse(&self, path: &str) {
        self.set(path, Arc::new(Absent));
    }

    pub fn remove(&self, path: &str) {
        self.replace(path, None);
    }

    /// Makes each request wait, before it is routed, until the token that `gate` was given for it has been dropped.
    /// `gate` must not block.
    pub fn set_gate(&self, gate: impl Fn(Box<dyn Send>) + Send + Sync + 'static) {
        self.0.gate.get_or_init(|| Box::new(gate));
    }

    fn replace(&self, path: &str, route: Option<Route>) {
        let mut routes = self.0.routes.write();
        let old = routes.iter().position(|route| route.path == path).map(|index| routes.remove(index));
        let place = routes.partition_point(|route| route.path.len() > path.len());
        routes.splice(place..place, route);
        drop(routes);
        drop(old);
        self.0.changed.notify_waiters();
    }

    #[inline]
    pub(crate) fn route(&self, request: Request, patience: Duration) -> Reply {
        if self.0.gate.get().is_some() {
            return self.route_later(Box::new(request), patience);
        }
        self.try_route(request).unwrap_or_else(|held| self.route_later(held, patience))
    }

    #[cold]
    fn route_later(&self, mut held: Box<Request>, patience: Duration) -> Reply {
        let router = self.clone();
        Reply::Later(Box::pin(async move {
            if let Some(gate) = router.0.gate.get() {
                let (token, dropped) = oneshot::channel::<()>();
                gate(Box::new(token));
                let _ = dropped.await;
            }
            let deadline = tokio::time::Instant::now() + patience;
            loop {
                let changed = router.0.changed.notified();
                held = match router.try_route(*held) {
                    Ok(reply) => return reply.await,
                    Err(held) => held,
                };
                if tokio::time::timeout_at(deadline, changed).await.is_err() {
                    return error_response(StatusCode::SERVICE_UNAVAILABLE, "The app is still starting.");
                }
            }
        }))
    }

    #[inline]
    fn try_route(&self, mut request: Request) -> Result<Reply, Box<Request>> {
        let routes = self.0.routes.read();
        let path = request.whole_path();
        // Most routes fail the first test, which reads one byte.
        let covers = |route: &&Route| {
            path.as_bytes().get(route.path.len()).is_none_or(|&next| next == b'/') && path.starts_with(&route.path)
        };
        match routes.iter().find(covers) {
            None => Ok(Reply::Now(error_response(StatusCode::NOT_FOUND, "No app is deployed at this path."))),
            Some(Route { app: None, .. }) => Err(Box::new(request)),
            Some(Route { app: Some(app), path }) => {
                request.context_length = path.len();
                Ok(app.clone().serve(request))
            }
        }
    }
}
