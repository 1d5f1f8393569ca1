//! Passes a request that has not begun to another generation of its app: the one that holds its session.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serval_http::Pool;

use crate::{Generation, exchanges};

/// A generation takes no requests in this last part of its grace, so that those it has taken can finish.
const LAST_PART: Duration = Duration::from_secs(5);

pub(crate) struct Forwarded {
    /// They have threads of their own, since those for requests may all be stuck.
    pub pool: Pool,
    /// `None` while the generation is not draining.
    taken_until: Mutex<Option<Instant>>,
    explained: Once,
}

impl Forwarded {
    pub fn new(pool: Pool) -> Forwarded {
        Forwarded { pool, taken_until: Mutex::default(), explained: Once::new() }
    }

    /// The generation has this much time left.
    pub fn limit_to(&self, grace: Duration) {
        let Some(limit) = Instant::now().checked_add(grace - LAST_PART.min(grace / 2)) else { return };
        let mut until = self.taken_until.lock();
        *until = Some(until.map_or(limit, |earlier| earlier.min(limit)));
    }
}

fn is_open(until: Option<Instant>) -> bool {
    until.is_none_or(|until| Instant::now() < until)
}

impl Generation {
    pub(crate) fn takes_forwarded_requests(&self) -> bool {
        is_open(*self.forwarded.taken_until.lock())
    }
}

/// If `target` takes no more requests, this one starts over where it is.
pub(crate) fn forward(exchange: i64, target: i64, head: Vec<u8>) {
    let moved = Generation::find(target).and_then(|target| {
        // Under the lock, so that a drain that has closed the generation sees every request that it has taken.
        let until = target.forwarded.taken_until.lock();
        if until.is_some() {
            let (app, old) = (&target.name, target.tenant().name());
            let explain = || tracing::info!(app, "{old} goes on serving the sessions that its slow requests are using");
            target.forwarded.explained.call_once(explain);
        }
        is_open(*until).then(|| exchanges::reissue(exchange, Some(Arc::clone(&target))))?
    });
    if let Some((ticket, generation)) = moved.or_else(|| exchanges::reissue(exchange, None)) {
        generation.forwarded.pool.clone().execute(move || generation.handle(ticket, &head));
    }
}
