//! Carries an exchange's input and output over the raw connection, after a switch of protocols.

use std::future::poll_fn;
use std::io;

use bytes::{Bytes, BytesMut};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{Exchange, Outlet};
use crate::Response;
use crate::body::Stream;

pub struct Switch {
    connection: OnUpgrade,
    input: mpsc::Sender<Bytes>,
}

impl Exchange {
    /// Sends the 101 response `head`. From then on, reads and writes are those of the connection itself.
    pub fn switch_protocols(&self, head: Response) -> io::Result<()> {
        let mut state = self.state.lock();
        let refusal = || io::Error::other("only an HTTP/1.1 request with an Upgrade header can be upgraded");
        let connection = state.upgrade.take().ok_or_else(refusal)?;
        let (input, pieces) = mpsc::channel(1);
        state.upgraded_input = Some(pieces);
        state.switch = Some(Box::new(Switch { connection, input }));
        drop(state);
        self.begin(head, Bytes::new())
    }
}

impl Switch {
    /// Ends, and closes the connection, when the output does.
    pub(super) async fn relay(self: Box<Self>, mut outlet: Outlet) -> io::Result<()> {
        let Switch { connection, input } = *self;
        let (mut from_client, mut to_client) =
            tokio::io::split(TokioIo::new(connection.await.map_err(io::Error::other)?));
        let patience = outlet.exchange.connection.settings().limits.write_timeout.0;
        let receive = async move {
            let mut buffer = BytesMut::new();
            loop {
                // Idle connections hold a small buffer, and busy ones a large one.
                buffer.reserve(1024);
                let outcome = from_client.read_buf(&mut buffer).await;
                let filled = buffer.len() == buffer.capacity();
                if matches!(outcome, Ok(0)) || input.send(buffer.split().freeze()).await.is_err() || outcome.is_err() {
                    break;
                }
                buffer.reserve(if filled { 32 << 10 } else { 0 });
            }
            drop(input);
            std::future::pending().await
        };
        let send = async {
            while let Some(frame) = poll_fn(|context| outlet.poll_next(context)).await {
                let mut data = frame?.into_data().unwrap_or_default();
                while !data.is_empty() {
                    timeout(patience, to_client.write_buf(&mut data)).await??;
                }
                timeout(patience, to_client.flush()).await??;
            }
            timeout(patience, to_client.shutdown()).await?
        };
        tokio::select! {
            never = receive => never,
            sent = send => sent,
        }
    }
}
