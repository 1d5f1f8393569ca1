//! Passes a request that has not begun to another generation of its app: the one that holds its session.

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serval_http::Pool;

use crate::{Generation, exchanges};

/// A generation takes no requests in this last part of its grace, so that those it has taken can finish.
const LAST_PART: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

pub(crate) struct Forwarded {
    /// They have threads of their own, since those for requests may all be stuck.
    pub pool: Pool,
    /// `None` while the generation is not draining.
    taken_until: Mutex<Option<Instant>>,
    /// For each kind of request, how long the slowest has taken.
    longest: Mutex<HashMap<u8, Duration>>,
    explained: Once,
}

/// A request's kind, and when it was forwarded.
#[derive(Clone, Copy)]
pub(crate) struct Forwarding(u8, Instant);

impl Forwarded {
    pub fn new(pool: Pool) -> Forwarded {
        Forwarded { pool, taken_until: Mutex::default(), longest: Mutex::default(), explained: Once::new() }
    }

    pub fn note_end(&self, Forwarding(kind, began): Forwarding) {
        let mut longest = self.longest.lock();
        let longest = longest.entry(kind).or_default();
        *longest = began.elapsed().max(*longest);
    }

    /// The generation has this much time left.
    pub fn limit_to(&self, grace: Duration) {
        let Some(limit) = Instant::now().checked_add(grace - LAST_PART.min(grace / 2)) else { return };
        let mut until = self.taken_until.lock();
        *until = Some(until.map_or(limit, |earlier| earlier.min(limit)));
    }
}

fn has_time(until: Option<Instant>, needed: Duration) -> bool {
    until.is_none_or(|until| Instant::now() + needed < until)
}

impl Generation {
    pub(crate) fn takes_forwarded_requests(&self) -> bool {
        has_time(*self.forwarded.taken_until.lock(), Duration::ZERO)
    }
}

/// If `target` would not finish the request within its grace, as with a long poll, the request starts over where it is.
pub(crate) fn forward(exchange: i64, target: i64, path: &str, head: Vec<u8>) {
    let kind = Pool::kind_of(path);
    let moved = Generation::find(target).and_then(|target| {
        let needed = target.forwarded.longest.lock().get(&kind).copied().unwrap_or_default();
        // Under the lock, so that a drain that has closed the generation sees every request that it has taken.
        let until = target.forwarded.taken_until.lock();
        if until.is_some() {
            let (app, old) = (&target.name, target.tenant().name());
            let explain = || tracing::info!(app, "{old} goes on serving the sessions that its slow requests are using");
            target.forwarded.explained.call_once(explain);
        }
        let heir = (Arc::clone(&target), Forwarding(kind, Instant::now()));
        has_time(*until, needed).then(|| exchanges::reissue(exchange, Some(heir)))?
    });
    let pause = if moved.is_some() { Duration::ZERO } else { RETRY_PAUSE };
    if let Some((ticket, generation)) = moved.or_else(|| exchanges::reissue(exchange, None)) {
        generation.forwarded.pool.clone().execute(move || {
            std::thread::sleep(pause);
            generation.handle(ticket, &head);
        });
    }
}
