//! The request threads of one app.
//!
//! Threads are made on demand and end when idle. At most one is being woken at a time, and it wakes the next only if jobs
//! are left: a burst of quick jobs is served by few threads, and blocked jobs still get one each.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxBuildHasher;

use crate::guest::{self, Claim};
use crate::lobby::Lobby;
use crate::pace::{BRIEF, Pace};
use crate::reactor;
use crate::worker::{Stay, Worker};

const IDLE_LIFE: Duration = Duration::from_secs(30);

/// Further requests are dropped, which answers them with 503.
const MOST_QUEUED: usize = 20_000;

/// What each thread runs. It gets the thread's name, the thread and its loop, and prepares the thread for jobs around that loop.
pub type ThreadBody = Box<dyn Fn(&str, &Arc<Worker>, &mut dyn FnMut()) + Send + Sync>;

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    name: String,
    max_threads: usize,
    stack_bytes: usize,
    body: ThreadBody,
    state: Mutex<State>,
    thread_ended: Condvar,
    kinds: [Kind; 256],
}

struct Kind {
    /// Of whole requests.
    pace: Pace,
    /// Of the stretches between their waits.
    stretches: Pace,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Job>,
    /// The last to arrive is woken first, so that the others can expire.
    idle: Vec<Arc<Worker>>,
    /// Those that ended their last job as guests, and can begin the next as such.
    idle_guests: Vec<Arc<Worker>>,
    waking: bool,
    threads: usize,
    threads_made: u64,
    closed: bool,
}

pub(crate) struct Job {
    work: Box<dyn FnOnce() + Send>,
    kind: Option<u8>,
    /// For a request that came in a rush.
    lobby: Option<Arc<Lobby>>,
}

/// What the borrower of an event loop does for a request.
pub(crate) enum Step {
    /// Runs a quick one itself.
    Run(Job),
    /// Hosts an idle thread that begins one of this kind.
    Begin(Job, u8),
    /// Hosts a thread that has waited in one of this kind.
    Resume(Claim, u8),
}

pub(crate) enum Call {
    ToQueue,
    To(Job),
}

impl Pool {
    pub fn new(name: String, max_threads: usize, stack_bytes: usize, body: ThreadBody) -> Pool {
        let (state, thread_ended) = Default::default();
        let kinds = [const { Kind { pace: Pace::new(), stretches: Pace::trusted() } }; 256];
        Pool(Arc::new(Shared { name, max_threads, stack_bytes, body, state, thread_ended, kinds }))
    }

    /// Requests are judged quick or slow together with the others of their kind.
    pub fn kind_of(path: &str) -> u8 {
        FxBuildHasher.hash_one(path) as u8
    }

    /// Runs the handler of a request: without a thread switch, if its kind has been quick, or is so between its waits.
    #[inline]
    pub fn serve(&self, kind: u8, work: impl FnOnce() + Send + 'static) {
        let job = Job { work: Box::new(work), kind: Some(kind), lobby: None };
        if self.kind(kind).pace.is_quick() {
            self.offer(Step::Run(job));
        } else if self.kind(kind).stretches.is_quick()
            && let lobby @ Some(_) = reactor::lobby_in_rush()
        {
            self.offer(Step::Begin(Job { lobby, ..job }, kind));
        } else {
            self.enqueue(job);
        }
    }

    /// Runs `work` on one of the threads. It is dropped instead if the pool is closed.
    pub fn execute(&self, work: impl FnOnce() + Send + 'static) {
        self.enqueue(Job::chore(work));
    }

    /// For a job that is about to block: leaves the event loop that its thread may have borrowed, or be a guest of.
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
        state.idle.iter().chain(&state.idle_guests).for_each(|worker| drop(worker.rouse()));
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

    /// Leaves a step to the event loop that this thread drives, if that can take it.
    #[inline]
    pub(crate) fn offer(&self, step: Step) {
        match reactor::offer(self, step) {
            Ok(()) => {}
            // A loop that is busy with another pool would hold up its waits, and not host it.
            Err(Step::Begin(job, _)) => self.enqueue(Job { lobby: None, ..job }),
            Err(step) => self.take_over(step),
        }
    }

    /// Leaves a step to the pool's own threads.
    pub(crate) fn take_over(&self, step: Step) {
        match step {
            Step::Run(job) | Step::Begin(job, _) => self.enqueue(job),
            Step::Resume(claim, _) => drop(claim),
        }
    }

    /// Whether a job would get a thread without waiting for a busy one.
    pub(crate) fn has_spare_thread(&self) -> bool {
        let state = self.0.state.lock();
        let is_any_idle = state.waking || !state.idle.is_empty() || !state.idle_guests.is_empty();
        !state.closed && (is_any_idle || state.threads < self.0.max_threads)
    }

    /// As [`Pool::execute`], but ahead of the queue.
    pub(crate) fn execute_first(&self, work: impl FnOnce() + Send + 'static) {
        let mut state = self.0.state.lock();
        if !state.closed {
            state.queue.push_front(Job::chore(work));
            self.call_for_thread(state);
        }
    }

    /// Takes the time at which the step begins, and returns that at which it has ended.
    #[inline]
    pub(crate) fn take(&self, step: Step, began: Instant) -> Instant {
        let (claim, kind) = match step {
            Step::Run(job) => return self.run(job, began),
            Step::Begin(job, kind) => (self.give_to_guest(job), kind),
            Step::Resume(claim, kind) => (Some(claim), kind),
        };
        let stretches = &self.kind(kind).stretches;
        match claim.filter(|_| stretches.is_quick()) {
            Some(claim) => stretches.measure(began, || claim.host()),
            None => Instant::now(),
        }
    }

    pub(crate) fn note_gone_home(&self, kind: u8) {
        self.kind(kind).stretches.blame();
    }

    fn kind(&self, kind: u8) -> &Kind {
        &self.0.kinds[usize::from(kind)]
    }

    fn enqueue(&self, job: Job) {
        self.enqueue_in(self.0.state.lock(), job);
    }

    fn enqueue_in(&self, mut state: MutexGuard<State>, job: Job) {
        if !state.closed && (job.kind.is_none() || state.queue.len() < MOST_QUEUED) {
            state.queue.push_back(job);
            self.call_for_thread(state);
        } else {
            // Dropping the job answers its client, which is no work to do under the lock.
            drop(state);
        }
    }

    /// Queues the job unless an idle thread can begin it as a guest.
    fn give_to_guest(&self, job: Job) -> Option<Claim> {
        let mut state = self.0.state.lock();
        let is_open = !state.closed;
        let Some(worker) = state.idle_guests.pop_if(|_| is_open) else {
            self.enqueue_in(state, job);
            return None;
        };
        *worker.call.lock() = Some(Call::To(job));
        worker.rouse()
    }

    #[inline]
    fn run(&self, job: Job, began: Instant) -> Instant {
        let Some(kind) = job.kind.map(|kind| self.kind(kind)) else {
            job.run();
            return Instant::now();
        };
        // Nothing else would give a kind whose stretches were slow another try.
        kind.stretches.credit();
        kind.pace.measure(began, || job.run())
    }

    fn run_as(&self, worker: &Worker, mut job: Job) {
        let began = Instant::now();
        let (Some(lobby), Some(kind)) = (job.lobby.take(), job.kind) else {
            guest::go_home();
            self.run(job, began);
            return;
        };
        worker.set_stay(Some(Stay { lobby, pool: self.clone(), kind }));
        job.run();
        worker.set_stay(None);
        if began.elapsed() < BRIEF {
            self.kind(kind).pace.credit();
        }
    }

    /// Sees to it that a thread is on its way to the queue, if it holds jobs.
    fn call_for_thread(&self, mut state: MutexGuard<State>) {
        if state.waking || state.queue.is_empty() {
            return;
        }
        if let Some(worker) = state.idle.pop().or_else(|| state.idle_guests.pop()) {
            state.waking = true;
            *worker.call.lock() = Some(Call::ToQueue);
            drop(state);
            drop(worker.rouse());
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
        let (me, mut worked) = (Worker::enlist(), false);
        (self.0.body)(name, &me, &mut || {
            worked = true;
            self.work(&me);
            // What comes next may block.
            guest::go_home();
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

    fn work(&self, me: &Arc<Worker>) {
        let mut state = self.0.state.lock();
        state.waking = false;
        while !state.closed {
            if let Some(job) = state.queue.pop_front() {
                self.call_for_thread(state);
                self.run_as(me, job);
                state = self.0.state.lock();
                continue;
            }
            let is_guest = guest::is_away();
            state.idlers(is_guest).push(me.clone());
            let deadline = Instant::now() + IDLE_LIFE;
            let call = loop {
                MutexGuard::unlocked(&mut state, || me.idle(deadline));
                if let Some(call) = me.call.lock().take() {
                    break call;
                }
                if state.closed || Instant::now() >= deadline {
                    state.idlers(is_guest).retain(|worker| !Arc::ptr_eq(worker, me));
                    return;
                }
            };
            match call {
                Call::ToQueue => state.waking = false,
                Call::To(job) => MutexGuard::unlocked(&mut state, || self.run_as(me, job)),
            }
        }
    }
}

impl State {
    fn idlers(&mut self, guests: bool) -> &mut Vec<Arc<Worker>> {
        if guests { &mut self.idle_guests } else { &mut self.idle }
    }
}

impl Job {
    fn chore(work: impl FnOnce() + Send + 'static) -> Job {
        Job { work: Box::new(work), kind: None, lobby: None }
    }

    #[inline]
    fn run(self) {
        // The panic is reported by its hook, and what the job held answers the client as it is dropped.
        let _ = catch_unwind(AssertUnwindSafe(self.work));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;
    use crate::reactor::Reactor;

    fn pool(max_threads: usize) -> Pool {
        Pool::new("test".into(), max_threads, 128 << 10, Box::new(|_, _, work| work()))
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

    /// Runs `action` on the event loop, as a connection would.
    fn within<T: Send + 'static>(reactor: &Reactor, action: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, receiver) = mpsc::channel();
        reactor.handle().spawn(async move { sender.send(action()) });
        receiver.recv().unwrap()
    }

    fn begin_rush() {
        while reactor::lobby_in_rush().is_none() {}
    }

    #[test]
    fn a_job_does_not_wait_in_a_loop_that_another_pool_has_borrowed() {
        let (reactor, (sender, receiver)) = (Reactor::start(0).unwrap(), mpsc::channel());
        let (mine, other, (to_job, from_test)) = (pool(4), pool(4), mpsc::channel());
        let report = move || sender.send((Worker::enlist(), Worker::enlist().waits_in_lobby())).unwrap();
        let (early_pool, early_report) = (mine.clone(), report.clone());
        within(&reactor, move || {
            begin_rush();
            early_pool.serve(0, move || {
                early_report();
                while from_test.try_recv().is_err() {
                    Worker::enlist().wait(None, None);
                }
                early_report();
            });
        });
        let (early, was_in_lobby) = receiver.recv().unwrap();
        reactor.handle().spawn(async move {
            const PAUSE: Duration = Duration::from_millis(10);
            while reactor::offer(&other, Step::Run(Job::chore(|| {}))).is_err() {
                tokio::time::sleep(PAUSE).await;
            }
            let pauses = std::iter::repeat_with(|| thread::sleep(PAUSE));
            let (pool, step) = pauses.filter_map(|()| early.claim()).next().unwrap();
            to_job.send(()).unwrap();
            pool.offer(step);
            begin_rush();
            mine.serve(0, report);
        });
        let are_in_lobby: Vec<_> = receiver.iter().take(2).map(|(_, is_in_lobby)| is_in_lobby).collect();
        assert_eq!((was_in_lobby, are_in_lobby), (true, vec![false; 2]));
        reactor.stop();
    }

    #[test]
    fn closing_ends_idle_guests() {
        let (reactor, pool) = (Reactor::start(0).unwrap(), pool(8));
        let leaves_idle_guest = |kind| {
            let served = pool.clone();
            within(&reactor, move || {
                begin_rush();
                served.serve(kind, || (0..2).for_each(|_| Worker::enlist().wait(Some(Instant::now() + BRIEF), None)));
            });
            thread::sleep(Duration::from_millis(20));
            !pool.0.state.lock().idle_guests.is_empty()
        };
        assert!((0..=u8::MAX).cycle().take(3000).any(leaves_idle_guest));
        pool.close();
        // After their idle life they would end anyway.
        assert!(pool.join(IDLE_LIFE * 2 / 3));
        reactor.stop();
    }

    #[test]
    fn the_borrower_turns_the_loop_during_a_long_batch() {
        const JOBS: usize = 50;
        let (reactor, pool) = (Reactor::start(0).unwrap(), pool(1));
        // An attempt is void if the borrower stalls, since the home thread then runs the task.
        let attempt = |_| {
            let (pool, handle, (sender, receiver)) = (pool.clone(), reactor.handle().clone(), mpsc::channel());
            within(&reactor, move || {
                for index in 0..JOBS {
                    let (handle, sender) = (handle.clone(), sender.clone());
                    pool.offer(Step::Run(Job::chore(move || {
                        thread::sleep(BRIEF);
                        sender.send(None).unwrap();
                        if index == 0 {
                            handle.spawn(async move { sender.send(Some(thread::current())) });
                        }
                    })));
                }
            });
            let events: Vec<_> = receiver.iter().collect();
            events[..JOBS].iter().flatten().any(|driver| driver.name() == Some("test-1"))
        };
        assert!((0..1000).any(attempt));
        reactor.stop();
    }

    #[test]
    fn jobs_are_dropped_when_no_thread_can_start() {
        let pool = Pool::new("test".into(), 4, 128 << 10, Box::new(|_, _, _| {}));
        let (sender, receiver) = mpsc::channel();
        pool.execute(move || sender.send(()).unwrap());
        assert!(receiver.recv().is_err());
    }
}
