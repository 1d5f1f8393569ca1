//! The idle and write timeouts of a connection, and its part in a shutdown.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::Connection;

/// Runs `protocol` under the idle and write timeouts. They are checked a few times a period: requests set no timer.
pub async fn supervise<P: Future>(
    mut protocol: Pin<&mut P>,
    wind_down: fn(Pin<&mut P>),
    connection: &Connection,
    closing: &mut watch::Receiver<()>,
) {
    let (limits, activity) = (&connection.settings().limits, &connection.activity);
    let period = (limits.idle_timeout.min(limits.write_timeout).0 / 4).max(Duration::from_millis(10));
    let news = closing.clone();
    let (mut check, mut closing) = (pin!(tokio::time::sleep(period)), Some(Box::pin(closing.changed())));
    let mut is_registered = false;
    let (mut seen, mut quiet, mut winding_down) = (0, Duration::ZERO, false);
    poll_fn(|context| {
        loop {
            if protocol.as_mut().poll(context).is_ready() {
                return Poll::Ready(());
            }
            // The task's waker never changes, so the two below need polling only when they have something to say.
            if is_registered && !check.is_elapsed() && (closing.is_none() || matches!(news.has_changed(), Ok(false))) {
                return Poll::Pending;
            }
            is_registered = false;
            if closing.take_if(|closing| closing.as_mut().poll(context).is_ready()).is_some() {
                wind_down(protocol.as_mut());
                continue;
            }
            if check.as_mut().poll(context).is_pending() {
                // A task that has used up its turn is refused without being registered, and polled again.
                is_registered = tokio::task::coop::has_budget_remaining();
                return Poll::Pending;
            }
            check.as_mut().reset(Instant::now() + period);
            let progress = activity.progress.get();
            let blocked = activity.write_blocked.load(Relaxed);
            let waits_for_client = blocked || activity.awaiting_app.get() == 0;
            quiet = if progress == seen && waits_for_client { quiet + period } else { Duration::ZERO };
            seen = progress;
            if quiet >= if blocked { limits.write_timeout.0 } else { limits.idle_timeout.0 } {
                if blocked || std::mem::replace(&mut winding_down, true) {
                    return Poll::Ready(());
                }
                wind_down(protocol.as_mut());
            }
        }
    })
    .await;
}
