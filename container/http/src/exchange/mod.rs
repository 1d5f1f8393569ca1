//! The meeting point of a connection's task and a handler on another thread: both bodies, with back-pressure.

mod inflow;
mod upgrade;

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use hyper::body::Frame;
use hyper::upgrade::OnUpgrade;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;

use self::inflow::Inflow;
use crate::access_log::UserName;
use crate::body::{NextFrame, Stream};
use crate::request::RequestBody;
use crate::{Body, Connection, Reply, Request, Response, error_response, reactor};

/// A handler may run this far ahead of the connection.
const QUEUE_BYTES: usize = 64 << 10;

pub struct Exchange {
    pub connection: Arc<Connection>,
    state: Mutex<State>,
}

struct State {
    /// Received and not yet read.
    ready: Bytes,
    rest: Option<Inflow>,
    request_trailers: Option<Box<HeaderMap>>,
    awaits_continue: bool,
    /// The input after a switch of protocols. An empty piece stands for a fault.
    upgraded_input: Option<mpsc::Receiver<Bytes>>,
    upgrade: Option<OnUpgrade>,
    switch: Option<Box<upgrade::Switch>>,
    input_failed: bool,
    /// The time spent waiting for the body that its bytes have not made up for.
    overdue: Duration,

    user: Option<UserName>,
    head: Option<Response>,
    queue: VecDeque<Bytes>,
    queued_bytes: usize,
    trailers: Option<Box<HeaderMap>>,
    output: Output,
    /// The connection's task has let go: it has all of the response, or the client is gone.
    detached: bool,
    /// The handler has let go.
    ended: bool,

    task: Option<Waker>,
    reader: Option<Waker>,
    writer: Option<Waker>,
    on_disconnect: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Open,
    Finished,
    Aborted,
}

impl Exchange {
    /// Takes the request's body. The reply resolves once the handler has given the exchange a response head.
    #[inline]
    pub fn open(request: &mut Request) -> (Arc<Exchange>, Reply) {
        let RequestBody { ready, rest, trailers: request_trailers, awaits_continue } = mem::take(&mut request.body);
        let state = State {
            ready,
            rest: rest.map(Inflow::new),
            request_trailers,
            awaits_continue,
            upgraded_input: None,
            upgrade: request.head.extensions.remove(),
            switch: None,
            input_failed: false,
            overdue: Duration::ZERO,
            user: None,
            head: None,
            queue: VecDeque::new(),
            queued_bytes: 0,
            trailers: None,
            output: Output::Open,
            detached: false,
            ended: false,
            task: None,
            reader: None,
            writer: None,
            on_disconnect: None,
        };
        let exchange = Arc::new(Exchange { connection: request.connection.clone(), state: Mutex::new(state) });
        let outlet = Outlet { exchange: exchange.clone(), flushed: false };
        (exchange, Reply::FromHandler(Awaited(Some(outlet))))
    }

    /// Waits for up to `most` bytes of the request body. Empty at its end.
    pub fn read(&self, most: usize) -> io::Result<Bytes> {
        let limits = &self.connection.settings().limits;
        let (began, overdue) = (Instant::now(), self.state.lock().overdue);
        wait(limits.read_timeout.0.saturating_sub(overdue), "the client sent no data in time", |context| {
            let mut state = self.state.lock();
            ready!(state.poll_input(context, &self.connection))?;
            let count = state.ready.len().min(most);
            // An upgraded connection may be as quiet as its protocol likes.
            let earned = (count as u64 * 1_000_000)
                .checked_div(limits.min_read_rate.0)
                .filter(|_| state.upgraded_input.is_none());
            state.overdue = earned.map_or(Duration::ZERO, |micros| {
                (overdue + began.elapsed()).saturating_sub(Duration::from_micros(micros))
            });
            Poll::Ready(Ok(state.ready.split_to(count)))
        })
    }

    /// Whether the client has given the request up.
    pub fn is_abandoned(&self) -> bool {
        self.state.lock().detached
    }

    /// How many bytes [`Exchange::read`] has without waiting; zero at the end of the body.
    pub fn poll_readable(&self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut state = self.state.lock();
        state.poll_input(context, &self.connection).map_ok(|()| state.ready.len())
    }

    pub fn request_trailers(&self) -> Option<HeaderMap> {
        self.state.lock().request_trailers.as_deref().cloned()
    }

    /// Names the signed-in user in the access log, if there is one and the response has not begun.
    pub fn note_user(&self, name: impl FnOnce() -> Option<String>) {
        if self.connection.settings().access_log.is_some() {
            let user = name().map(|name| UserName(name.into()));
            self.state.lock().user = user;
        }
    }

    /// Sends a whole response.
    #[inline]
    pub fn respond(&self, response: Response) {
        let mut state = self.state.lock();
        if state.output == Output::Open {
            (state.head, state.output) = (Some(response), Output::Finished);
            self.wake_task(state);
        }
    }

    /// Sends the head and the first piece of a response. The rest is then written.
    pub fn begin(&self, head: Response, data: Bytes) -> io::Result<()> {
        let mut state = self.state.lock();
        state.enqueue(data)?;
        state.head = Some(head);
        self.wake_task(state);
        Ok(())
    }

    /// Queues a piece of the body, without waiting.
    pub fn write(&self, data: Bytes, is_last: bool) -> io::Result<()> {
        let mut state = self.state.lock();
        // The connection lets go once it has the declared length, which may be before it hears of the end.
        if !(is_last && data.is_empty()) {
            state.enqueue(data)?;
        }
        if is_last {
            self.close_output(state, Output::Finished);
        } else {
            self.wake_task(state);
        }
        Ok(())
    }

    /// Ready when the queue has room.
    pub fn poll_writable(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.state.lock();
        state.check_output()?;
        if state.queued_bytes < QUEUE_BYTES {
            return Poll::Ready(Ok(()));
        }
        state.writer = Some(context.waker().clone());
        Poll::Pending
    }

    pub fn wait_writable(&self) -> io::Result<()> {
        let patience = self.connection.settings().limits.write_timeout.0;
        wait(patience, "the client took no data in time", |context| self.poll_writable(context))
            .inspect_err(|_| self.abort())
    }

    pub fn finish(&self, trailers: Option<HeaderMap>) {
        let mut state = self.state.lock();
        state.trailers = trailers.map(Box::new);
        self.close_output(state, Output::Finished);
    }

    /// Breaks an unfinished response off, so that the client cannot take it for complete.
    pub fn abort(&self) {
        let mut state = self.state.lock();
        let writer = state.writer.take();
        self.close_output(state, Output::Aborted);
        writer.into_iter().for_each(Waker::wake);
    }

    /// Wakes `waker` when the client is found to be gone before the response is finished.
    pub fn on_disconnect(&self, waker: Waker) {
        let mut state = self.state.lock();
        if state.detached && state.output == Output::Open {
            drop(state);
            waker.wake();
        } else {
            state.on_disconnect = Some(waker);
        }
    }

    /// The handler is done. An unfinished response is aborted, and a thread that still waits here gets an error.
    pub fn end(&self) {
        let mut state = self.state.lock();
        state.ended = true;
        if !state.is_settled() {
            self.release(state);
        }
    }

    #[cold]
    fn release(&self, mut state: MutexGuard<State>) {
        let waiting = (state.reader.take(), state.writer.take(), state.on_disconnect.take());
        state.upgraded_input = None;
        let unread = state.rest.take().filter(|_| !state.awaits_continue);
        self.close_output(state, Output::Aborted);
        [waiting.0, waiting.1].into_iter().flatten().for_each(Waker::wake);
        if let Some(unread) = unread {
            unread.swallow(&self.connection);
        }
    }

    fn close_output(&self, mut state: MutexGuard<State>, outcome: Output) {
        if state.output == Output::Open {
            state.output = outcome;
            self.wake_task(state);
        }
    }

    fn wake_task(&self, mut state: MutexGuard<State>) {
        let task = state.task.take();
        drop(state);
        if let Some(task) = task {
            self.connection.desk.wake(task);
        }
    }
}

impl State {
    /// Whether nothing is unfinished, unread or waiting.
    fn is_settled(&self) -> bool {
        let is_awaited = self.reader.is_some() || self.writer.is_some() || self.on_disconnect.is_some();
        self.output != Output::Open && !is_awaited && self.rest.is_none() && self.upgraded_input.is_none()
    }

    /// Ready when there is data in `ready`, or there will be no more.
    fn poll_input(&mut self, context: &mut Context<'_>, connection: &Connection) -> Poll<io::Result<()>> {
        while self.ready.is_empty() {
            if self.input_failed || self.ended {
                let reason =
                    if self.ended { "the request has ended" } else { "the request body is malformed or cut short" };
                return Poll::Ready(Err(io::Error::new(ErrorKind::UnexpectedEof, reason)));
            }
            let frame = if let Some(rest) = &mut self.rest {
                self.awaits_continue = false;
                rest.poll_next(context, connection)
            } else if let Some(pieces) = &mut self.upgraded_input {
                let frame = |piece: Bytes| if piece.is_empty() { Err(()) } else { Ok(Frame::data(piece)) };
                pieces.poll_recv(context).map(|piece| piece.map(frame))
            } else {
                break;
            };
            match frame.map_ok(Frame::into_data) {
                Poll::Pending => {
                    self.reader = Some(context.waker().clone());
                    return Poll::Pending;
                }
                Poll::Ready(Some(Ok(Ok(data)))) => self.ready = data,
                Poll::Ready(Some(Ok(Err(other)))) => self.request_trailers = other.into_trailers().ok().map(Box::new),
                Poll::Ready(Some(Err(()))) => self.input_failed = true,
                Poll::Ready(None) if self.rest.is_some() => self.rest = None,
                Poll::Ready(None) => self.upgraded_input = None,
            }
        }
        self.reader = None;
        Poll::Ready(Ok(()))
    }

    fn enqueue(&mut self, data: Bytes) -> io::Result<()> {
        self.check_output()?;
        self.queued_bytes += data.len();
        self.queue.extend(Some(data).filter(|data| !data.is_empty()));
        Ok(())
    }

    fn check_output(&self) -> io::Result<()> {
        match self.output {
            Output::Open if !self.detached => Ok(()),
            Output::Open => {
                Err(io::Error::new(ErrorKind::BrokenPipe, "Broken pipe: the client has closed the connection"))
            }
            _ => Err(io::Error::new(ErrorKind::BrokenPipe, "the response is closed")),
        }
    }
}

/// Blocks this thread until `poll` is ready.
fn wait<T>(
    patience: Duration,
    complaint: &str,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<io::Result<T>>,
) -> io::Result<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    thread_local! {
        static UNPARK: Waker = Arc::new(Unpark(thread::current())).into();
    }

    let mut deadline = None;
    UNPARK.with(|waker| {
        loop {
            if let Poll::Ready(outcome) = poll(&mut Context::from_waker(waker)) {
                return outcome;
            }
            let now = Instant::now();
            let left = deadline.get_or_insert(now + patience).duration_since(now);
            if left.is_zero() {
                return Err(io::Error::new(ErrorKind::TimedOut, complaint));
            }
            reactor::give_back();
            thread::park_timeout(left);
        }
    })
}

/// The response that the handler of an exchange will give.
pub struct Awaited(Option<Outlet>);

impl Future for Awaited {
    type Output = Response;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Response> {
        let outlet = self.0.take().expect("a future is not polled after it is ready");
        let mut state = outlet.exchange.state.lock();
        let Some(mut response) = state.head.take() else {
            if state.output != Output::Open {
                return Poll::Ready(error_response(StatusCode::SERVICE_UNAVAILABLE, "The app gave no answer."));
            }
            state.task = Some(context.waker().clone());
            drop(state);
            self.0 = Some(outlet);
            return Poll::Pending;
        };
        if let Some(user) = state.user.take() {
            response.extensions_mut().insert(user);
        }
        if let Some(switch) = state.switch.take() {
            drop(state);
            tokio::spawn(switch.relay(outlet));
        } else if state.output != Output::Finished || state.trailers.is_some() || state.queue.len() > 2 {
            drop(state);
            *response.body_mut() = Body::stream(outlet);
        } else if let Some(first) = state.queue.pop_front() {
            // The handler flushed, but finished before anything was sent.
            let whole = state.queue.pop_front().map_or(first.clone(), |last| [first, last].concat().into());
            *response.body_mut() = whole.into();
        }
        Poll::Ready(response)
    }
}

/// The connection's end of the response.
struct Outlet {
    exchange: Arc<Exchange>,
    flushed: bool,
}

impl Stream for Outlet {
    fn poll_next(&mut self, context: &mut Context<'_>) -> NextFrame {
        let mut state = self.exchange.state.lock();
        if let Some(data) = state.queue.pop_front() {
            state.queued_bytes -= data.len();
            let has_room = state.queued_bytes <= QUEUE_BYTES / 2;
            let writer = state.writer.take_if(|_| has_room);
            drop(state);
            writer.into_iter().for_each(Waker::wake);
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        match state.output {
            Output::Open => state.task = Some(context.waker().clone()),
            Output::Finished => {
                return Poll::Ready(state.trailers.take().map(|trailers| Ok(Frame::trailers(*trailers))));
            }
            // An error makes the connection drop what it has buffered, so it first gets a turn to send that.
            Output::Aborted if !mem::replace(&mut self.flushed, true) => context.waker().wake_by_ref(),
            Output::Aborted => return Poll::Ready(Some(Err(ErrorKind::ConnectionAborted.into()))),
        }
        Poll::Pending
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        let mut state = self.exchange.state.lock();
        state.detached = true;
        if state.output == Output::Open {
            state.queue.clear();
            let waiting = [state.writer.take(), state.on_disconnect.take()];
            drop(state);
            waiting.into_iter().flatten().for_each(Waker::wake);
        }
    }
}
