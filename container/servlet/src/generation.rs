//! One deployed version of an app: its threads, its requests, and the steps of its start and stop.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::*};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use serval_http::files::Cache;
use serval_http::{App, Exchange, Pool, Reply, Request};
use serval_vm::{Env, JavaError, Leak, MethodRef, Object, Tenant, Value};

use crate::engine::Bridge;
use crate::exchanges::{self, Ticket};
use crate::forwarding::Forwarded;
use crate::natives::{as_object, log, object};
use crate::sessions::Member;
use crate::{Engine, Error, class_path, request_head, threads, timers};

/// How long the app's own `destroy` methods and listeners may take.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

/// How long each of the other steps of a stop may take.
const STEP_PATIENCE: Duration = Duration::from_secs(1);

/// Sessions are saved after this long even if the servlets have not stopped, since whoever waits may lose patience.
const SESSIONS_PATIENCE: Duration = Duration::from_secs(2);

/// How long a hurried generation waits for event streams, most of which never end.
const STREAM_PATIENCE: Duration = Duration::from_secs(1);

static RUNNING: RwLock<BTreeMap<i64, Weak<Generation>>> = RwLock::new(BTreeMap::new());

type Started = Result<Vec<String>, Error>;

pub struct Generation {
    pub(crate) engine: Engine,
    pub(crate) id: i64,
    pub(crate) name: String,
    tenant: Tenant,
    loader_id: u64,
    class_path: i64,
    /// The `serval.container.Application`. This is the server's only lasting root into the generation, until it stops.
    app: RwLock<Option<Object>>,
    requests: Pool,
    /// Starting and stopping have threads of their own, since those for requests may all be stuck.
    life_cycle: Pool,
    /// Lets a stop release whoever waits for the start.
    starting: Mutex<Option<mpsc::Sender<Started>>>,
    draining: AtomicBool,
    stopping: AtomicBool,
    pub(crate) files: Cache,
    served: AtomicU64,
    pub(crate) server_errors: AtomicU64,
    in_flight: AtomicU64,
    /// Those of the requests in flight that stream events.
    pub(crate) event_streams: AtomicU64,
    is_hurried: AtomicBool,
    pub(crate) sessions: Member,
    pub(crate) forwarded: Forwarded,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Figures {
    pub requests: u64,
    pub server_errors: u64,
    pub in_flight: u64,
    pub sessions: u64,
}

impl Generation {
    pub(crate) fn next_id() -> i64 {
        static LAST: AtomicI64 = AtomicI64::new(0);
        LAST.fetch_add(1, Relaxed) + 1
    }

    pub(crate) fn new(
        engine: Engine,
        (name, number): (String, u64),
        id: i64,
        app: Object,
        tenant: Tenant,
        loader_id: u64,
        class_path: i64,
    ) -> Arc<Generation> {
        let generation = Arc::new_cyclic(|me: &Weak<Generation>| {
            let pool = |role: &str, max_threads| {
                let (me, tenant) = (me.clone(), tenant.clone());
                let note = move |env: &Env, begins| {
                    env.work_for(&tenant);
                    let Some(me) = me.upgrade() else { return Ok(()) };
                    me.call(env, |bridge| &bridge.note_thread, Some(Value::Boolean(begins))).map(drop)
                };
                threads::pool(engine.vm(), format!("{name}#{number}-{role}"), max_threads, note)
            };
            Generation {
                requests: pool("request", engine.limits().request_threads.0 as usize),
                life_cycle: pool("life-cycle", 8),
                forwarded: Forwarded::new(pool("forwarded", engine.limits().request_threads.0 as usize)),
                sessions: Member::new(engine.sessions().of(&name), pool("sessions", 64)),
                engine,
                id,
                name,
                tenant,
                loader_id,
                class_path,
                app: RwLock::new(Some(app)),
                starting: Mutex::default(),
                draining: AtomicBool::new(false),
                stopping: AtomicBool::new(false),
                files: Cache::default(),
                served: AtomicU64::new(0),
                server_errors: AtomicU64::new(0),
                in_flight: AtomicU64::new(0),
                event_streams: AtomicU64::new(0),
                is_hurried: AtomicBool::new(false),
            }
        });
        RUNNING.write().insert(id, Arc::downgrade(&generation));
        generation
    }

    /// The generation that Java knows by this number, unless it has stopped.
    pub(crate) fn find(id: i64) -> Option<Arc<Generation>> {
        RUNNING.read().get(&id)?.upgrade()
    }

    pub fn loader_id(&self) -> u64 {
        self.loader_id
    }

    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    /// After the stop and a collection: finds what still holds the generation, and cuts what may be cut.
    pub fn sweep(&self, force: bool) -> Vec<Leak> {
        let tenant = self.tenant.clone();
        self.engine.with_env(move |env| env.sweep(&tenant, force)).unwrap_or_default()
    }

    /// Runs the app's initializers, listeners, filters and early servlets. Returns when they do, or when a stop begins.
    ///
    /// Gives the names of the early servlets that have failed, as the plan let them.
    pub fn start(&self) -> Started {
        let stopped = || Error::new("the app was stopped before it had started");
        let (sender, outcome) = mpsc::channel();
        *self.starting.lock() = Some(sender.clone());
        let me = Generation::find(self.id).filter(|_| !self.stopping.load(SeqCst)).ok_or_else(stopped)?;
        let start = move |env: &Env| match as_object(&me.call(env, |bridge| &bridge.start, None)?) {
            None => {
                let names = me.call(env, |bridge| &bridge.failed_servlets, None)?;
                let names = as_object(&names).map(|names| env.string(names)).unwrap_or_default();
                Ok(names.lines().map(str::to_owned).collect())
            }
            Some(report) => {
                let report = env.string(report);
                let (message, stack_trace) = report.split_once('\n').unwrap_or((&report, ""));
                Err(Error { message: message.to_owned(), stack_trace: stack_trace.to_owned() })
            }
        };
        // On a request thread, which is then ready for the first request.
        self.requests.execute(move || _ = sender.send(threads::with_env(start)));
        outcome.recv().unwrap_or_else(|_| Err(stopped()))
    }

    /// Closes the app's WebSockets, which would never end by themselves, and waits for the requests in flight. False if
    /// the time ran out.
    pub fn drain(&self, grace: Duration) -> bool {
        let began = Instant::now();
        self.forwarded.limit_to(grace);
        if self.in_flight.load(Acquire) > 0 && !self.draining.swap(true, SeqCst) {
            self.step("close its WebSockets", |bridge| &bridge.begin_drain, STEP_PATIENCE);
        }
        let is_drained = || {
            let in_flight = self.in_flight.load(Acquire);
            let skips_streams = self.is_hurried.load(SeqCst) && began.elapsed() > STREAM_PATIENCE;
            in_flight == 0 || skips_streams && in_flight <= self.event_streams.load(SeqCst)
        };
        let await_requests = || {
            while !is_drained() && began.elapsed() < grace {
                std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_micros(200), Duration::from_millis(20)));
            }
        };
        await_requests();
        self.forwarded.limit_to(Duration::ZERO);
        await_requests();
        is_drained()
    }

    /// Others are waiting for this generation's stop, so a drain does not wait for event streams.
    pub fn hurry(&self) {
        self.is_hurried.store(true, SeqCst);
    }

    /// Ends the app and lets go of it. Takes a bounded time, whatever the app does.
    pub fn stop(self: &Arc<Self>) {
        if self.stopping.swap(true, SeqCst) {
            return;
        }
        let start = self.starting.lock().take();
        start.inspect(|waiter| _ = waiter.send(Err(Error::new("the app was stopped while it was starting"))));
        if !self.drain(Duration::ZERO) {
            self.step("end its asynchronous requests", |bridge| &bridge.wind_down, STEP_PATIENCE);
            self.drain(STEP_PATIENCE / 4);
            exchanges::end_all_of(self);
        }
        self.step("interrupt its threads", |bridge| &bridge.interrupt, STEP_PATIENCE);
        self.stop_app();
        self.requests.close();
        self.forwarded.pool.close();
        let tenant = self.tenant.clone();
        let report = self.engine.with_env(move |env| env.evict(&tenant));
        for sentence in report.unwrap_or_else(|error| vec![error.to_string()]) {
            tracing::warn!(app = self.name, "{sentence}");
        }
        if !self.requests.join(STEP_PATIENCE) {
            tracing::warn!(app = self.name, "{} request threads have not ended", self.requests.threads());
        }
        self.step("clean up", |bridge| &bridge.retire, STOP_PATIENCE);

        log::finish_lines(&self.name);
        RUNNING.write().remove(&self.id);
        let app = self.app.write().take();
        drop(app);
        timers::cancel_all_of(self);
        class_path::release(self.class_path);
        self.files.clear();
        self.life_cycle.close();
        self.life_cycle.join(STEP_PATIENCE);
    }

    /// In Tomcat's order: servlets and filters, sessions, listeners.
    fn stop_app(self: &Arc<Self>) {
        let servlets = self.begin_step(|bridge| &bridge.stop_servlets);
        let outcome = servlets.recv_timeout(SESSIONS_PATIENCE);
        self.leave_sessions();
        let outcome = outcome.or_else(|_| servlets.recv_timeout(STOP_PATIENCE - SESSIONS_PATIENCE)).ok();
        let hangs = outcome.is_none();
        self.report("stop", outcome, STOP_PATIENCE);
        if !hangs {
            self.step("stop", |bridge| &bridge.stop, STOP_PATIENCE);
        }
    }

    fn step(&self, aim: &str, method: fn(&Bridge) -> &MethodRef, patience: Duration) {
        self.report(aim, self.begin_step(method).recv_timeout(patience).ok(), patience);
    }

    fn begin_step(&self, method: fn(&Bridge) -> &MethodRef) -> mpsc::Receiver<Result<(), Error>> {
        let me = Generation::find(self.id);
        threads::submit(&self.life_cycle, move |env| Ok(me.map_or(Ok(()), |me| me.call(env, method, None).map(drop))?))
    }

    /// `outcome` is `None` if the time ran out.
    fn report(&self, aim: &str, outcome: Option<Result<(), Error>>, patience: Duration) {
        match outcome {
            Some(Ok(())) => {}
            Some(Err(error)) => tracing::error!(app = self.name, "the app failed to {aim}: {}", error.stack_trace()),
            None => tracing::warn!(app = self.name, "the app did not {aim} within {} s", patience.as_secs()),
        }
    }

    pub fn figures(&self) -> Figures {
        Figures {
            requests: self.served.load(Relaxed),
            server_errors: self.server_errors.load(Relaxed),
            in_flight: self.in_flight.load(Relaxed),
            sessions: self.sessions.count(),
        }
    }

    /// Calls a method of the bridge with the app and `others`. Does nothing once the app has been let go.
    pub(crate) fn call(
        &self,
        env: &Env,
        method: fn(&Bridge) -> &MethodRef,
        others: impl IntoIterator<Item = Value>,
    ) -> Result<Value, JavaError> {
        let Some(app) = self.app.read().clone() else { return Ok(Value::Void) };
        let arguments: Vec<Value> = [object(app)].into_iter().chain(others).collect();
        env.call(method(self.engine.bridge()), &arguments)
    }

    /// Runs a `Runnable` on a request thread.
    pub(crate) fn execute(self: Arc<Self>, task: Object) {
        self.requests.clone().execute(move || {
            if let Err(error) =
                threads::with_env(|env| self.call(env, |bridge| &bridge.run, Some(object(task))).map_err(Error::from))
            {
                tracing::error!(app = self.name, "a task failed: {error}");
            }
        });
    }

    /// Runs a request, on a thread of the generation.
    #[inline]
    pub(crate) fn handle(&self, ticket: Ticket, head: &[u8]) {
        let Some(app) = self.app.read().clone() else { return };
        let (service, arguments) = (&self.engine.bridge().service, [object(app), Value::Long(ticket.id())]);
        match threads::with_env(|env| env.call_with_bytes(service, &arguments, Some(head)).map_err(Error::from)) {
            Ok(Value::Boolean(false)) => ticket.hand_over(),
            Ok(_) => {}
            Err(error) => tracing::error!(app = self.name, "a request failed: {error}"),
        }
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.app.read().is_none()
    }

    pub(crate) fn request_began(&self) {
        self.in_flight.fetch_add(1, Relaxed);
    }

    pub(crate) fn request_ended(&self) {
        self.in_flight.fetch_sub(1, Release);
    }
}

impl App for Generation {
    fn serve(self: Arc<Self>, mut request: Request) -> Reply {
        self.served.fetch_add(1, Relaxed);
        if let Some(response) = self.files.answer(&request) {
            return Reply::Now(response);
        }
        let kind = Pool::kind_of(request.path());
        let (exchange, reply) = Exchange::open(&mut request);
        let (ticket, me) = (Ticket::issue(exchange.clone(), self.clone()), self.clone());
        self.requests.serve(kind, move || {
            if exchange.is_abandoned() {
                return;
            }
            request_head::lend(request, |head| me.handle(ticket, head));
        });
        reply
    }
}
