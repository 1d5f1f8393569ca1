//! An event loop that request threads can borrow, so that a quick handler costs no thread switch.
//!
//! Each reactor is a single-threaded tokio runtime with a home thread. When quick jobs arrive for a [`Pool`], the home
//! thread lends the runtime to one of that pool's threads. The borrower alternates between running the jobs and driving
//! the runtime, which reads the next requests and writes the answers. Jobs never run inside the runtime, so another
//! thread can always enter it.
//!
//! Meanwhile the home thread watches. If the borrower stays in one job for a whole tick, whether blocked, spinning or
//! stopped by the collector, the home thread takes the runtime back and hands the waiting jobs to the pool. So a handler
//! that stalls holds up other connections for two ticks at most, and the pool then stops calling its path quick.
//!
//! When slow requests come in a rush, the borrower also hosts their threads from one wait to the next: see [`Worker`]. It is
//! watched in the same way.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::yield_now;

use crate::guest;
use crate::lobby::Lobby;
use crate::outbox::Outbox;
use crate::pool::{Pool, Step};
use crate::socket::Tally;
use crate::worker::Worker;

const TICK: Duration = Duration::from_millis(1);

/// Bounds a batch. A small one keeps its requests in the processor's cache, and answers its first sooner.
const TASKS_PER_TURN: u32 = 127;

/// A batch grows while the loop turns within it. Further steps go to the pool, which refuses requests when it has too many.
const MOST_STEPS: usize = 4096;

/// Slow requests are in a rush once this many have come within [`RUSH_BEGINS`], and until they take [`RUSH_ENDS`]. At a lower rate,
/// lending the loop for them would take more thread switches than it saves.
const RUSH_REQUESTS: u32 = 64;
const RUSH_BEGINS: Duration = Duration::from_millis(12);
const RUSH_ENDS: Duration = Duration::from_millis(36);

pub struct Reactor {
    runtime: Runtime,
    desk: Arc<Desk>,
}

/// The part of a reactor that its connections share. They belong to the runtime, so they must not hold that.
#[derive(Default)]
pub struct Desk {
    state: Mutex<State>,
    returned: Condvar,
    /// The HTTP/1 connections that hold buffers.
    pub awake: Tally,
    pub outbox: Outbox,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// Counts loans, so that a former borrower can tell that its own has ended.
    loan: u64,
    /// The pool whose jobs are in the batch.
    pool: Option<Pool>,
    batch: VecDeque<Step>,
    lobby: Option<Arc<Lobby>>,
    rush: Rush,
    /// Tasks with an answer to write. Waking them from within the runtime saves a system call each.
    deferred: Vec<Waker>,
    /// Makes the driving thread look at this state.
    driver: Option<Waker>,
    jobs_begun: u64,
    recalled: bool,
    stopping: bool,
}

#[derive(Default)]
struct Rush {
    is_on: bool,
    requests: u32,
    counted_since: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Home,
    BorrowerWorks,
    BorrowerDrives,
}

enum Role {
    Driving(Arc<Desk>),
    Working(Arc<Desk>, u64),
}

thread_local! {
    static ROLE: RefCell<Option<Role>> = const { RefCell::new(None) };
}

impl Reactor {
    pub fn start(index: usize) -> io::Result<Arc<Reactor>> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .event_interval(TASKS_PER_TURN)
            .thread_name("http-file")
            .build()?;
        let reactor = Arc::new(Reactor { runtime, desk: Arc::default() });
        let (home, desk) = (reactor.clone(), reactor.desk());
        if guest::is_supported() {
            let _within = reactor.runtime.enter();
            desk.state.lock().lobby = Some(Lobby::open()?);
        }
        reactor.runtime.spawn(async move { desk.outbox.deliver().await });
        std::thread::Builder::new().name(format!("http-{index}")).spawn(move || home.live())?;
        Ok(reactor)
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    pub fn desk(&self) -> Arc<Desk> {
        self.desk.clone()
    }

    pub fn stop(&self) {
        let mut state = self.desk.state.lock();
        state.stopping = true;
        state.interrupt_driver();
        let lobby = state.lobby.take();
        drop(state);
        lobby.inspect(|lobby| lobby.close());
    }

    /// The home thread.
    fn live(self: Arc<Self>) {
        loop {
            self.drive(false);
            let mut state = self.desk.state.lock();
            match state.pool.clone() {
                Some(pool) => self.lend(&mut state, &pool),
                None if state.stopping => return,
                None => {}
            }
        }
    }

    /// Returns with the runtime back at home, and the batch empty.
    fn lend(self: &Arc<Self>, state: &mut MutexGuard<State>, pool: &Pool) {
        let has_thread = pool.has_spare_thread();
        // In a rush, one of the threads that go home instead will be free in a moment.
        let gets_thread =
            has_thread || state.rush.is_on && state.batch.iter().any(|step| matches!(step, Step::Resume(..)));
        let unhosted = if has_thread { VecDeque::new() } else { mem::take(&mut state.batch) };
        let (reactor, loan, begun) = (self.clone(), state.loan, state.jobs_begun);
        state.phase = if gets_thread { Phase::BorrowerWorks } else { Phase::Home };
        MutexGuard::unlocked(state, || {
            if gets_thread {
                pool.execute_first(move || reactor.borrow(loan));
            }
            unhosted.into_iter().for_each(|step| pool.take_over(step));
        });
        self.watch(state);
        state.rush.is_on &= has_thread || !gets_thread || state.jobs_begun != begun;
        state.loan += 1;
        (state.phase, state.pool, state.recalled) = (Phase::Home, None, false);
        let (batch, lobby) = (mem::take(&mut state.batch), state.lobby.clone());
        MutexGuard::unlocked(state, || {
            for (index, step) in batch.into_iter().enumerate() {
                // Waking all guests at once would starve the next borrower too. Waking one ensures progress without any.
                match &lobby {
                    Some(lobby) if index > 0 && !matches!(step, Step::Run(_)) => lobby.post(pool.clone(), step),
                    _ => pool.take_over(step),
                }
            }
        });
    }

    /// Returns when the borrower has given the runtime back, or is stuck outside it.
    fn watch(&self, state: &mut MutexGuard<State>) {
        while state.phase != Phase::Home {
            let seen = state.jobs_begun;
            if !self.desk.returned.wait_for(state, TICK).timed_out() || state.jobs_begun != seen {
                continue;
            }
            if state.phase != Phase::BorrowerDrives {
                return;
            }
            state.recalled = true;
            state.interrupt_driver();
        }
    }

    fn borrow(self: Arc<Self>, loan: u64) {
        let mut state = self.desk.state.lock();
        let Some(pool) = state.pool.clone() else { return };
        while state.is_lent(loan) {
            self.run_batch(&mut state, &pool, loan);
            if !state.is_lent(loan) {
                return;
            }
            if state.batch.is_empty() && (state.recalled || state.stopping) {
                self.desk.end_loan(&mut state);
            } else {
                let is_unfinished = !state.batch.is_empty();
                state.phase = Phase::BorrowerDrives;
                MutexGuard::unlocked(&mut state, || self.drive(is_unfinished));
                state.phase = Phase::BorrowerWorks;
                state.jobs_begun += 1;
            }
        }
    }

    /// Stops after a tick, since the other connections wait meanwhile.
    fn run_batch(&self, state: &mut MutexGuard<State>, pool: &Pool, loan: u64) {
        ROLE.set(Some(Role::Working(self.desk.clone(), loan)));
        let mut now = Instant::now();
        let end = now + TICK;
        while state.is_lent(loan)
            && now < end
            && let Some(step) = state.batch.pop_front()
        {
            state.jobs_begun += 1;
            now = MutexGuard::unlocked(state, || pool.take(step, now));
        }
        ROLE.set(None);
    }

    /// Runs the event loop until there are jobs, or the thread is called away. If it `must_turn`, it first serves the
    /// connections that are ready.
    fn drive(&self, must_turn: bool) {
        ROLE.set(Some(Role::Driving(self.desk.clone())));
        if must_turn {
            self.runtime.block_on(async {
                self.desk.state.lock().deferred.drain(..).for_each(Waker::wake);
                // The first asks the kernel for events, and the second runs their tasks.
                yield_now().await;
                yield_now().await;
            });
        }
        self.runtime.block_on(poll_fn(|context| {
            let mut state = self.desk.state.lock();
            state.deferred.drain(..).for_each(Waker::wake);
            if !state.batch.is_empty() || state.recalled || state.stopping {
                state.driver = None;
                return Poll::Ready(());
            }
            state.driver = Some(context.waker().clone());
            Poll::Pending
        }));
        ROLE.set(None);
    }
}

impl Desk {
    /// Wakes a task of this reactor, from any thread. One system call does for all that come before its next turn.
    #[inline]
    pub fn wake(&self, task: Waker) {
        let mut state = self.state.lock();
        if state.stopping {
            return;
        }
        state.deferred.push(task);
        let driver = state.driver.take();
        drop(state);
        driver.into_iter().for_each(Waker::wake);
    }

    fn end_loan(&self, state: &mut State) {
        state.phase = Phase::Home;
        self.returned.notify_one();
    }
}

impl State {
    fn is_lent(&self, loan: u64) -> bool {
        self.loan == loan && self.phase != Phase::Home
    }

    fn interrupt_driver(&mut self) {
        if let Some(driver) = self.driver.take() {
            driver.wake();
        }
    }
}

/// Adds a step to the batch of the reactor that this thread drives. Hands it back if that batch is full, or another pool's.
#[inline]
pub fn offer(pool: &Pool, step: Step) -> Result<(), Step> {
    ROLE.with_borrow(|role| {
        let Some(Role::Driving(desk)) = role else { return Err(step) };
        let mut state = desk.state.lock();
        if state.stopping || state.batch.len() >= MOST_STEPS || !state.pool.get_or_insert_with(|| pool.clone()).is(pool)
        {
            return Err(step);
        }
        state.batch.push_back(step);
        state.interrupt_driver();
        Ok(())
    })
}

/// Counts a slow request for the reactor that this thread drives, and gives its lobby if they come in a rush.
pub fn lobby_in_rush() -> Option<Arc<Lobby>> {
    ROLE.with_borrow(|role| {
        let Some(Role::Driving(desk)) = role else { return None };
        let mut state = desk.state.lock();
        state.rush.count().then(|| state.lobby.clone())?
    })
}

impl Rush {
    fn count(&mut self) -> bool {
        self.requests += 1;
        if self.requests == RUSH_REQUESTS {
            let now = Instant::now();
            let most = if self.is_on { RUSH_ENDS } else { RUSH_BEGINS };
            let is_on = self.counted_since.is_some_and(|since| now - since < most);
            *self = Rush { is_on, requests: 0, counted_since: Some(now) };
        }
        self.is_on
    }
}

/// Leaves the reactor that this thread has borrowed or is a guest of, if any, because the thread is about to block.
pub fn give_back() {
    Worker::with_current(Worker::go_home);
    ROLE.with_borrow(|role| {
        if let Some(Role::Working(desk, loan)) = role {
            let mut state = desk.state.lock();
            if state.is_lent(*loan) {
                desk.end_loan(&mut state);
            }
        }
    });
}
