//! The HTTP side of the server: listeners, limits, routing to apps, request threads and static files. Knows no Java.
#![deny(unsafe_code)]

mod access_log;
mod body;
mod compression;
mod connection;
mod exchange;
pub mod files;
mod forwarded;
mod guest;
mod head;
mod http1;
mod http2;
mod incoming;
mod lobby;
mod outbox;
mod pace;
mod page;
pub mod path;
mod pool;
mod reactor;
mod replay;
mod request;
mod router;
mod server;
mod settings;
mod socket;
mod supervision;
mod tls;
mod worker;

pub use body::Body;
pub use connection::Connection;
pub use exchange::Exchange;
pub use forwarded::{Client, Origin, ProxyHeader};
pub use head::{PathCharacters, QueryCharacters};
pub use page::{detailed_error_response, error_page, error_response};
pub use pool::{Pool, ThreadBody};
pub use request::Request;
pub use router::{App, Reply, Router};
pub use server::Server;
pub use settings::{Count, Limits, Network, Settings, Size, Span, Tls};
pub use worker::Worker;

pub type Response = http::Response<Body>;
