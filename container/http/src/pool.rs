//! The request threads of one app.
//!
//! Threads are made on demand and end when idle. At most one is being woken at a time, and it wakes the next only if jobs
//! are left: a burst of quick jobs is served by few threads, and blocked jobs still get one each.
//!
//! When many threads are busy, one of them will finish in a moment. Leaving it the next job saves two thread switches, so
//! an event loop may [queue jobs quietly](Pool::enqueue_quietly) and call for threads only a little later.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxBuildHasher;

use crate::pace::Pace;
use crate::reactor;

const IDLE_LIFE: Duration = Duration::from_secs(30);

/// Further requests are dropped, which answers them with 503.
const MOST_QUEUED: usize = 20_000;

/// With this many busy threads, a pool is crowded.
const CROWD: usize = 64;

/// What each thread runs. It gets the thread's name and its loop, and prepares the thread for jobs around that loop.
pub type ThreadBody = Box<dyn Fn(&str, &mut dyn FnMut()) + Send + Sync>;

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    name: String,
    max_threads: usize,
    stack_bytes: usize,
    body: ThreadBody,
    state: Mutex<State>,
    thread_ended: Condvar,
    is_crowded: AtomicBool,
    paces: [Pace; 256],
}

#[derive(Default)]
struct State {
    queue: VecDeque<Job>,
    /// The last to arrive is woken first, so that the others can expire.
    idle: Vec<Arc<Sleeper>>,
    /// How many of the queued jobs may wait for a busy thread.
    quiet: usize,
    waking: bool,
    threads: usize,
    threads_made: u64,
    closed: bool,
}

struct Sleeper {
    thread: Thread,
    /// Changed under the pool's lock.
    is_called: AtomicBool,
}

pub(crate) struct Job {
    work: Box<dyn FnOnce() + Send>,
    kind: Option<u8>,
}

impl Pool {
    pub fn new(name: String, max_threads: usize, stack_bytes: usize, body: ThreadBody) -> Pool {
        let (state, thread_ended, is_crowded) = Default::default();
        let paces = [const { Pace::new() }; 256];
        Pool(Arc::new(Shared { name, max_threads, stack_bytes, body, state, thread_ended, is_crowded, paces }))
    }

    /// Requests are judged quick or slow together with the others of their kind.
    pub fn kind_of(path: &str) -> u8 {
        FxBuildHasher.hash_one(path) as u8
    }

    /// Runs the handler of a request: without a thread switch, if its kind has been quick.
    #[inline]
    pub fn serve(&self, kind: u8, work: impl FnOnce() + Send + 'static) {
        let job = Job { work: Box::new(work), kind: Some(kind) };
        let refused = if self.0.paces[usize::from(kind)].is_quick() {
            reactor::offer(self, job)
        } else if self.0.is_crowded.load(Relaxed) {
            reactor::hold(self, job)
        } else {
            Err(job)
        };
        if let Err(job) = refused {
            self.enqueue(job);
        }
    }

    /// Runs `work` on one of the threads. It is dropped instead if the pool is closed.
    pub fn execute(&self, work: impl FnOnce() + Send + 'static) {
        self.enqueue(Job { work: Box::new(work), kind: None });
    }

    /// For a job that is about to block: hands back the event loop that its thread may have borrowed.
    pub fn about_to_wait() {
        reactor::give_back();
    }

    pub fn threads(&self) -> usize {
        self.0.state.lock().threads
    }

    /// Drops the queued jobs and ends each thread once its job is done.
    pub fn close(&self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        state.idle.iter().for_each(|sleeper| sleeper.thread.unpark());
        let queue = std::mem::take(&mut state.queue);
        drop(state);
        drop(queue);
    }

    /// Whether all threads of a closed pool ended within `patience`.
    pub fn join(&self, patience: Duration) -> bool {
        let mut state = self.0.state.lock();
        !self.0.thread_ended.wait_while_for(&mut state, |state| state.threads > 0, patience).timed_out()
    }

    pub(crate) fn is(&self, other: &Pool) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn enqueue(&self, job: Job) {
        let mut state = self.0.state.lock();
        if state.admits(&job) {
            state.queue.push_back(job);
            self.call_for_thread(state);
        }
    }

    /// Leaves a job to the threads that are awake, until [`Pool::hurry`].
    pub(crate) fn enqueue_quietly(&self, job: Job) {
        let mut state = self.0.state.lock();
        if state.admits(&job) {
            state.queue.push_back(job);
            state.quiet += 1;
        }
    }

    pub(crate) fn hurry(&self) {
        let mut state = self.0.state.lock();
        state.quiet = 0;
        self.call_for_thread(state);
    }

    /// Takes the time at which the job begins, and returns that at which it has ended.
    #[inline]
    pub(crate) fn run(&self, job: Job, began: Instant) -> Instant {
        // The panic is reported by its hook, and what the job held answers the client as it is dropped.
        let work = || _ = catch_unwind(AssertUnwindSafe(job.work));
        match job.kind {
            Some(kind) => self.0.paces[usize::from(kind)].measure(began, work),
            None => {
                work();
                Instant::now()
            }
        }
    }

    /// Sees to it that a thread is on its way to the queue, if it holds jobs that may not wait.
    fn call_for_thread(&self, mut state: MutexGuard<State>) {
        let is_crowded = state.threads - state.idle.len() >= CROWD;
        if self.0.is_crowded.load(Relaxed) != is_crowded {
            self.0.is_crowded.store(is_crowded, Relaxed);
        }
        if state.waking || state.queue.len() <= state.quiet {
            return;
        }
        if let Some(sleeper) = state.idle.pop() {
            state.waking = true;
            sleeper.is_called.store(true, Relaxed);
            drop(state);
            sleeper.thread.unpark();
        } else if state.threads < self.0.max_threads {
            state.waking = true;
            state.threads += 1;
            state.threads_made += 1;
            let name = format!("{}-{}", self.0.name, state.threads_made);
            drop(state);
            let pool = self.clone();
            let builder = thread::Builder::new().name(name.clone()).stack_size(self.0.stack_bytes);
            if let Err(error) = builder.spawn(move || pool.live(&name)) {
                tracing::error!("cannot start a request thread for {}: {error}", self.0.name);
                self.thread_gone(false);
            }
        }
    }

    fn live(&self, name: &str) {
        let mut worked = false;
        (self.0.body)(name, &mut || {
            worked = true;
            self.work();
        });
        self.thread_gone(worked);
    }

    fn thread_gone(&self, worked: bool) {
        let mut state = self.0.state.lock();
        state.threads -= 1;
        self.0.thread_ended.notify_all();
        if worked {
            return self.call_for_thread(state);
        }
        state.waking = false;
        if state.threads == 0 {
            // Nobody would ever run them. Dropping them fails their requests.
            let queue = std::mem::take(&mut state.queue);
            drop(state);
            drop(queue);
        }
    }

    fn work(&self) {
        let me = Arc::new(Sleeper { thread: thread::current(), is_called: AtomicBool::new(false) });
        let mut state = self.0.state.lock();
        state.waking = false;
        while !state.closed {
            if let Some(job) = state.queue.pop_front() {
                self.call_for_thread(state);
                self.run(job, Instant::now());
                state = self.0.state.lock();
                continue;
            }
            state.idle.push(me.clone());
            let deadline = Instant::now() + IDLE_LIFE;
            loop {
                MutexGuard::unlocked(&mut state, || thread::park_timeout(deadline.duration_since(Instant::now())));
                if me.is_called.swap(false, Relaxed) {
                    break;
                }
                if state.closed || Instant::now() >= deadline {
                    state.idle.retain(|sleeper| !Arc::ptr_eq(sleeper, &me));
                    return;
                }
            }
            state.waking = false;
        }
    }
}

impl State {
    fn admits(&self, job: &Job) -> bool {
        !self.closed && (job.kind.is_none() || self.queue.len() < MOST_QUEUED)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    fn pool(max_threads: usize) -> Pool {
        Pool::new("test".into(), max_threads, 128 << 10, Box::new(|_, work| work()))
    }

    #[test]
    fn blocked_jobs_each_get_a_thread() {
        let (pool, everyone) = (pool(600), Arc::new(Barrier::new(513)));
        for _ in 0..512 {
            let everyone = everyone.clone();
            pool.serve(0, move || _ = everyone.wait());
        }
        everyone.wait();
        pool.close();
        assert!(pool.join(Duration::from_secs(60)));
    }

    #[test]
    fn jobs_beyond_the_limit_queue_and_outlive_a_panic() {
        let (pool, (sender, receiver)) = (pool(1), mpsc::channel());
        pool.execute(|| panic!("on purpose"));
        for number in 0..100 {
            let sender = sender.clone();
            pool.execute(move || sender.send(number).unwrap());
        }
        assert!(receiver.iter().take(100).eq(0..100));
        assert_eq!(pool.threads(), 1);
    }

    #[test]
    fn jobs_are_dropped_when_no_thread_can_start() {
        let pool = Pool::new("test".into(), 4, 128 << 10, Box::new(|_, _| {}));
        let (sender, receiver) = mpsc::channel();
        pool.execute(move || sender.send(()).unwrap());
        assert!(receiver.recv().is_err());
    }
}
