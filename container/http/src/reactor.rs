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
//! When slow requests pour into a crowded pool, waking the loop for each costs more than serving it. The home thread then
//! naps between turns, so that it finds several answers and requests each time.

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

use crate::outbox::Outbox;
use crate::pool::{Job, Pool};
use crate::socket::Tally;

const TICK: Duration = Duration::from_millis(1);

/// Bounds a batch. A small one keeps its requests in the processor's cache, and answers its first sooner.
const TASKS_PER_TURN: u32 = 127;

const NAP: Duration = Duration::from_micros(150);

/// A turn that brings this many slow requests is large enough without a nap.
const FULL_TURN: usize = 32;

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
    batch: VecDeque<Job>,
    /// Slow jobs for crowded pools, which the home thread passes on after its turn.
    held: Vec<(Pool, Job)>,
    /// Tasks with an answer to write. Waking them from within the runtime saves a system call each.
    deferred: Vec<Waker>,
    /// Makes the driving thread look at this state.
    driver: Option<Waker>,
    jobs_begun: u64,
    recalled: bool,
    stopping: bool,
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
    }

    /// The home thread.
    fn live(self: Arc<Self>) {
        let mut last_handover = Instant::now();
        loop {
            self.drive();
            let mut state = self.desk.state.lock();
            if !state.held.is_empty() {
                let (held, may_nap) = (mem::take(&mut state.held), state.batch.is_empty());
                MutexGuard::unlocked(&mut state, || hand_over(held, may_nap, &mut last_handover));
            }
            if state.stopping {
                return;
            }
            let Some(pool) = state.pool.clone() else { continue };
            state.phase = Phase::BorrowerWorks;
            let (reactor, loan) = (self.clone(), state.loan);
            MutexGuard::unlocked(&mut state, || pool.execute(move || reactor.borrow(loan)));
            self.watch(&mut state);
            state.loan += 1;
            (state.phase, state.pool, state.recalled) = (Phase::Home, None, false);
            let batch = mem::take(&mut state.batch);
            drop(state);
            batch.into_iter().for_each(|job| pool.enqueue(job));
        }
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
            if !state.batch.is_empty() {
                self.run_batch(&mut state, &pool, loan);
            } else if state.recalled || state.stopping {
                self.desk.end_loan(&mut state);
            } else {
                state.phase = Phase::BorrowerDrives;
                MutexGuard::unlocked(&mut state, || self.drive());
                state.phase = Phase::BorrowerWorks;
                state.jobs_begun += 1;
            }
        }
    }

    fn run_batch(&self, state: &mut MutexGuard<State>, pool: &Pool, loan: u64) {
        ROLE.set(Some(Role::Working(self.desk.clone(), loan)));
        let mut now = Instant::now();
        while state.is_lent(loan)
            && let Some(job) = state.batch.pop_front()
        {
            state.jobs_begun += 1;
            now = MutexGuard::unlocked(state, || pool.run(job, now));
        }
        ROLE.set(None);
    }

    /// Runs the event loop until there are jobs, or the thread is called away.
    fn drive(&self) {
        ROLE.set(Some(Role::Driving(self.desk.clone())));
        self.runtime.block_on(poll_fn(|context| {
            let mut state = self.desk.state.lock();
            state.deferred.drain(..).for_each(Waker::wake);
            if !state.batch.is_empty() || !state.held.is_empty() || state.recalled || state.stopping {
                state.driver = None;
                return Poll::Ready(());
            }
            state.driver = Some(context.waker().clone());
            Poll::Pending
        }));
        ROLE.set(None);
    }
}

/// Gives a turn's slow jobs to their pools, and naps if more than one is likely to come meanwhile.
fn hand_over(held: Vec<(Pool, Job)>, may_nap: bool, last: &mut Instant) {
    let spacing = mem::replace(last, Instant::now()).elapsed() / held.len() as u32;
    let naps = may_nap && spacing < NAP && held.len() < FULL_TURN;
    let (mut pools, jobs): (Vec<_>, Vec<_>) = held.into_iter().unzip();
    pools.iter().zip(jobs).for_each(|(pool, job)| pool.enqueue_quietly(job));
    if naps {
        std::thread::sleep(NAP);
    }
    pools.dedup_by(|one, other| one.is(other));
    pools.iter().for_each(Pool::hurry);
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

/// Adds a quick job to the batch of the reactor that this thread drives. Hands it back if that batch is another pool's.
pub fn offer(pool: &Pool, job: Job) -> Result<(), Job> {
    leave_with_driver(job, |state, job| {
        if !state.pool.get_or_insert_with(|| pool.clone()).is(pool) {
            return Err(job);
        }
        state.batch.push_back(job);
        Ok(())
    })
}

/// Keeps a slow job until the end of this turn, if this is a home thread.
pub fn hold(pool: &Pool, job: Job) -> Result<(), Job> {
    leave_with_driver(job, |state, job| {
        if state.phase != Phase::Home {
            return Err(job);
        }
        state.held.push((pool.clone(), job));
        Ok(())
    })
}

#[inline]
fn leave_with_driver(job: Job, keep: impl FnOnce(&mut State, Job) -> Result<(), Job>) -> Result<(), Job> {
    ROLE.with_borrow(|role| {
        let Some(Role::Driving(desk)) = role else { return Err(job) };
        let mut state = desk.state.lock();
        if state.stopping {
            return Err(job);
        }
        keep(&mut state, job).inspect(|()| state.interrupt_driver())
    })
}

/// Gives back the reactor that this thread has borrowed, if any, because the thread is about to wait.
pub fn give_back() {
    ROLE.with_borrow(|role| {
        if let Some(Role::Working(desk, loan)) = role {
            let mut state = desk.state.lock();
            if state.is_lent(*loan) {
                desk.end_loan(&mut state);
            }
        }
    });
}
