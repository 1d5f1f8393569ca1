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

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::pool::{Job, Pool};

const TICK: Duration = Duration::from_millis(1);

/// Bounds a batch. A small one keeps its requests in the processor's cache, and answers its first sooner.
const TASKS_PER_TURN: u32 = 31;

pub struct Reactor {
    runtime: Runtime,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// Counts loans, so that a former borrower can tell that its own has ended.
    loan: u64,
    /// The pool whose jobs are in the batch.
    pool: Option<Pool>,
    batch: VecDeque<Job>,
    /// Tasks with an answer to write. Waking them from within the runtime saves a system call each.
    deferred: Vec<Waker>,
    /// Makes the driving thread leave the runtime.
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
    Driving(Arc<Reactor>),
    Working(Arc<Reactor>, u64),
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
        let reactor = Arc::new(Reactor { runtime, state: Mutex::default(), returned: Condvar::new() });
        let home = reactor.clone();
        std::thread::Builder::new().name(format!("http-{index}")).spawn(move || home.live())?;
        Ok(reactor)
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.stopping = true;
        state.interrupt_driver();
    }

    /// The home thread.
    fn live(self: Arc<Self>) {
        loop {
            self.drive(Vec::new());
            let mut state = self.state.lock();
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
            let (batch, deferred) = (mem::take(&mut state.batch), mem::take(&mut state.deferred));
            drop(state);
            deferred.into_iter().for_each(Waker::wake);
            batch.into_iter().for_each(|job| pool.enqueue(job));
        }
    }

    /// Returns when the borrower has given the runtime back, or is stuck outside it.
    fn watch(&self, state: &mut MutexGuard<State>) {
        while state.phase != Phase::Home {
            let seen = state.jobs_begun;
            if !self.returned.wait_for(state, TICK).timed_out() || state.jobs_begun != seen {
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
        let mut state = self.state.lock();
        let Some(pool) = state.pool.clone() else { return };
        while state.is_lent(loan) {
            if let Some(job) = state.batch.pop_front() {
                state.jobs_begun += 1;
                MutexGuard::unlocked(&mut state, || {
                    ROLE.set(Some(Role::Working(self.clone(), loan)));
                    pool.run(job);
                    ROLE.set(None);
                });
            } else if state.recalled || state.stopping {
                self.end_loan(&mut state);
            } else {
                state.phase = Phase::BorrowerDrives;
                let deferred = mem::take(&mut state.deferred);
                MutexGuard::unlocked(&mut state, || self.drive(deferred));
                state.phase = Phase::BorrowerWorks;
                state.jobs_begun += 1;
            }
        }
    }

    /// Runs the event loop until there are jobs, or the thread is called away.
    fn drive(self: &Arc<Self>, mut deferred: Vec<Waker>) {
        ROLE.set(Some(Role::Driving(self.clone())));
        self.runtime.block_on(poll_fn(|context| {
            deferred.drain(..).for_each(Waker::wake);
            let mut state = self.state.lock();
            if !state.batch.is_empty() || state.recalled || state.stopping {
                return Poll::Ready(());
            }
            state.driver = Some(context.waker().clone());
            Poll::Pending
        }));
        ROLE.set(None);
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

/// Adds a job to the batch of the reactor that this thread drives. Hands it back if that batch is another pool's.
pub fn offer(pool: &Pool, job: Job) -> Result<(), Job> {
    ROLE.with_borrow(|role| {
        let Some(Role::Driving(reactor)) = role else { return Err(job) };
        let mut state = reactor.state.lock();
        if state.stopping || !state.pool.get_or_insert_with(|| pool.clone()).is(pool) {
            return Err(job);
        }
        state.batch.push_back(job);
        state.interrupt_driver();
        Ok(())
    })
}

/// Wakes a task now or, if this thread is about to drive a reactor, when it does.
pub fn wake(waker: Waker) {
    let mut waker = Some(waker);
    with_loan(|_, state| state.deferred.extend(waker.take()));
    waker.into_iter().for_each(Waker::wake);
}

/// Gives back the reactor that this thread has borrowed, if any, because the thread is about to wait.
pub fn give_back() {
    with_loan(Reactor::end_loan);
}

fn with_loan(action: impl FnOnce(&Reactor, &mut State)) {
    ROLE.with_borrow(|role| {
        if let Some(Role::Working(reactor, loan)) = role {
            let mut state = reactor.state.lock();
            if state.is_lent(*loan) {
                action(reactor, &mut state);
            }
        }
    });
}
