//! A pool of blocking connections that knows whether the store is up.
//!
//! A request thread talks to the store itself, which spares it two thread switches. A store that refuses or errs costs
//! each request one quick try. One that hangs would cost each the whole timeout, so after the first, requests fail at once
//! and a background thread waits for the store's return.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use redis::{Client, Connection, RedisError, RedisResult};

const MOST_CONNECTIONS: usize = 64;
/// Firewalls drop idle connections without a word, which would look like a hang.
const IDLE_LIFE: Duration = Duration::from_secs(60);
const PROBE_PAUSE: Duration = Duration::from_millis(100);

pub struct Connections {
    client: Client,
    timeout: Duration,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// With the time of their last use, the latest last.
    idle: Vec<(Connection, Instant)>,
    in_use: usize,
    health: Health,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Health {
    #[default]
    Untried,
    Up,
    Failing,
    Hung,
}

impl Connections {
    pub fn new(client: Client, timeout: Duration) -> Arc<Connections> {
        Arc::new(Connections { client, timeout, state: Mutex::default(), freed: Condvar::new() })
    }

    /// `exchange` may run twice. The cause of a failure goes to the log, once for each outage.
    pub fn run<T>(self: &Arc<Self>, exchange: impl Fn(&mut Connection) -> RedisResult<T>) -> io::Result<T> {
        let unavailable = || io::Error::other("the session store is unavailable");
        let idle = self.reserve().ok_or_else(unavailable)?;
        let use_up = |mut connection| exchange(&mut connection).map(|answer| (answer, connection));
        let outcome = idle.map_or_else(|| self.connect(), Ok).and_then(|connection| match use_up(connection) {
            // The store may have closed it or have restarted since its last use, or the answer may have been lost.
            Err(error) if error.is_io_error() && !error.is_timeout() => self.connect().and_then(use_up),
            outcome => outcome,
        });
        let mut state = self.state.lock();
        state.in_use -= 1;
        self.freed.notify_one();
        match outcome {
            Ok((answer, connection)) => {
                self.note_success(&mut state, connection);
                Ok(answer)
            }
            Err(error) => {
                self.note_failure(&mut state, &error);
                Err(unavailable())
            }
        }
    }

    /// A place in the pool, with a connection if one is idle.
    fn reserve(&self) -> Option<Option<Connection>> {
        let mut state = self.state.lock();
        let is_full = |state: &mut State| state.in_use == MOST_CONNECTIONS && state.health != Health::Hung;
        if self.freed.wait_while_for(&mut state, is_full, self.timeout).timed_out() || state.health == Health::Hung {
            return None;
        }
        state.in_use += 1;
        let now = Instant::now();
        let aged = state.idle.partition_point(|(_, used)| now - *used > IDLE_LIFE);
        state.idle.drain(..aged);
        Some(state.idle.pop().map(|(connection, _)| connection))
    }

    /// On a thread of its own, since a name lookup has no timeout.
    fn connect(&self) -> RedisResult<Connection> {
        let (client, timeout, (sender, outcome)) = (self.client.clone(), self.timeout, mpsc::channel());
        spawn(move || _ = sender.send(client.get_connection_with_timeout(timeout)))?;
        let connection = outcome.recv_timeout(timeout).map_err(|_| io::Error::from(io::ErrorKind::TimedOut))??;
        connection.set_read_timeout(Some(timeout))?;
        connection.set_write_timeout(Some(timeout))?;
        Ok(connection)
    }

    fn note_success(&self, state: &mut State, connection: Connection) {
        state.idle.push((connection, Instant::now()));
        match std::mem::replace(&mut state.health, Health::Up) {
            Health::Up => {}
            Health::Untried => tracing::info!("sessions are kept in the store at {}", self.address()),
            Health::Failing | Health::Hung => tracing::info!("the session store at {} is back", self.address()),
        }
    }

    fn note_failure(self: &Arc<Self>, state: &mut State, error: &RedisError) {
        // After a failover they lead to a replica.
        state.idle.clear();
        if matches!(state.health, Health::Untried | Health::Up) {
            let cause = if error.is_timeout() { format!("no answer in {:?}", self.timeout) } else { error.to_string() };
            tracing::error!(
                "the session store at {} failed, so requests that need it get 503: {cause}",
                self.address()
            );
        }
        if state.health != Health::Hung {
            let me = self.clone();
            let is_watched = error.is_timeout() && spawn(move || me.await_return()).is_ok();
            state.health = if is_watched { Health::Hung } else { Health::Failing };
            self.freed.notify_all();
        }
    }

    fn await_return(&self) {
        while self.state.lock().health == Health::Hung {
            match self.connect().and_then(|mut connection| redis::cmd("PING").exec(&mut connection)) {
                Err(error) if error.is_timeout() => thread::sleep(PROBE_PAUSE),
                _ => {
                    let mut state = self.state.lock();
                    if state.health == Health::Hung {
                        state.health = Health::Failing;
                    }
                    return;
                }
            }
        }
    }

    fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("session-store".into()).spawn(work).map(drop)
}
