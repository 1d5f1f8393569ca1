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
use crate::natives::{as_object, log, object};
use crate::{Engine, Error, class_path, request_head, threads, timers};

/// How long the app's own `destroy` methods and listeners may take.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

/// How long each of the other steps of a stop may take.
const STEP_PATIENCE: Duration = Duration::from_secs(1);

static RUNNING: RwLock<BTreeMap<i64, Weak<Generation>>> = RwLock::new(BTreeMap::new());

pub struct Generation {
    pub(crate) engine: Engine,
    id: i64,
    name: String,
    tenant: Tenant,
    loader_id: u64,
    class_path: i64,
    /// The `serval.container.Application`. This is the server's only lasting root into the generation, until it stops.
    app: RwLock<Option<Object>>,
    requests: Pool,
    /// Starting and stopping have threads of their own, since those for requests may all be stuck.
    life_cycle: Pool,
    /// Lets a stop release whoever waits for the start.
    starting: Mutex<Option<mpsc::Sender<Result<(), Error>>>>,
    draining: AtomicBool,
    stopping: AtomicBool,
    pub(crate) files: Cache,
    served: AtomicU64,
    pub(crate) server_errors: AtomicU64,
    in_flight: AtomicU64,
    pub(crate) sessions: AtomicI64,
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
                sessions: AtomicI64::new(0),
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
    /// The sessions of `previous` carry over. Without one that still runs, those that a stop has saved do.
    pub fn start(&self, previous: Option<&Arc<Generation>>) -> Result<(), Error> {
        let stopped = || Error::new("the app was stopped before it had started");
        let (sender, outcome) = mpsc::channel();
        *self.starting.lock() = Some(sender.clone());
        let me = Generation::find(self.id).filter(|_| !self.stopping.load(SeqCst)).ok_or_else(stopped)?;
        let previous = Value::Object(previous.and_then(|previous| previous.app.read().clone()));
        let start = move |env: &Env| match as_object(&me.call(env, |bridge| &bridge.start, Some(previous))?) {
            None => Ok(()),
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
        if self.in_flight.load(Acquire) > 0 && !self.draining.swap(true, SeqCst) {
            self.step("close its WebSockets", |bridge| &bridge.begin_drain, None, STEP_PATIENCE);
        }
        while self.in_flight.load(Acquire) > 0 {
            if began.elapsed() >= grace {
                return false;
            }
            std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_micros(200), Duration::from_millis(20)));
        }
        true
    }

    /// Ends the app and lets go of it. Takes a bounded time, whatever the app does.
    pub fn stop(&self, save_sessions: bool) {
        if self.stopping.swap(true, SeqCst) {
            return;
        }
        let start = self.starting.lock().take();
        start.inspect(|waiter| _ = waiter.send(Err(Error::new("the app was stopped while it was starting"))));
        if !self.drain(Duration::ZERO) {
            self.step("end its asynchronous requests", |bridge| &bridge.wind_down, None, STEP_PATIENCE);
            self.drain(STEP_PATIENCE / 4);
            exchanges::end_all_of(self);
        }
        self.step("interrupt its threads", |bridge| &bridge.interrupt, None, STEP_PATIENCE);
        self.step("stop", |bridge| &bridge.stop, Some(Value::Boolean(save_sessions)), STOP_PATIENCE);
        self.requests.close();
        let tenant = self.tenant.clone();
        let report = self.engine.with_env(move |env| env.evict(&tenant));
        for sentence in report.unwrap_or_else(|error| vec![error.to_string()]) {
            tracing::warn!(app = self.name, "{sentence}");
        }
        if !self.requests.join(STEP_PATIENCE) {
            tracing::warn!(app = self.name, "{} request threads have not ended", self.requests.threads());
        }
        self.step("clean up", |bridge| &bridge.retire, None, STOP_PATIENCE);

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

    fn step(&self, aim: &str, method: fn(&Bridge) -> &MethodRef, argument: Option<Value>, patience: Duration) {
        let Some(me) = Generation::find(self.id) else { return };
        let outcome = threads::submit(&self.life_cycle, move |env| Ok(me.call(env, method, argument).map(drop)?));
        match outcome.recv_timeout(patience) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::error!(app = self.name, "the app failed to {aim}: {}", error.stack_trace()),
            Err(_) => tracing::warn!(app = self.name, "the app did not {aim} within {} s", patience.as_secs()),
        }
    }

    pub fn figures(&self) -> Figures {
        Figures {
            requests: self.served.load(Relaxed),
            server_errors: self.server_errors.load(Relaxed),
            in_flight: self.in_flight.load(Relaxed),
            sessions: self.sessions.load(Relaxed).max(0).unsigned_abs(),
        }
    }

    /// Calls a method of the bridge with the app and `argument`. Does nothing once the app has been let go.
    fn call(&self, env: &Env, method: fn(&Bridge) -> &MethodRef, argument: Option<Value>) -> Result<Value, JavaError> {
        let Some(app) = self.app.read().clone() else { return Ok(Value::Void) };
        let arguments: Vec<Value> = [object(app)].into_iter().chain(argument).collect();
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

    fn handle(&self, env: &Env, ticket: Ticket, request: Request) -> Result<(), JavaError> {
        let Some(app) = self.app.read().clone() else { return Ok(()) };
        let (service, arguments) = (&self.engine.bridge().service, [object(app), Value::Long(ticket.id())]);
        let is_over = request_head::lend(request, |head| env.call_with_bytes(service, &arguments, Some(head)))?;
        if matches!(is_over, Value::Boolean(false)) {
            ticket.hand_over();
        }
        Ok(())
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
            if let Err(error) = threads::with_env(|env| me.handle(env, ticket, request).map_err(Error::from)) {
                tracing::error!(app = me.name, "a request failed: {error}");
            }
        });
        reply
    }
}
