//! Pools whose threads are attached to the VM.

use std::cell::RefCell;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use serval_http::{Pool, Worker};
use serval_vm::{Env, JavaError, Scheduler, Vm};

use crate::Error;

thread_local! {
    static ENV: RefCell<Option<Env>> = const { RefCell::new(None) };
}

/// Each thread calls `note` with true before its first job, and with false after its last.
pub fn pool(
    vm: &'static Vm,
    name: String,
    max_threads: usize,
    note: impl Fn(&Env, bool) -> Result<(), JavaError> + Send + Sync + 'static,
) -> Pool {
    let body = move |name: &str, worker: &Arc<Worker>, work: &mut dyn FnMut()| {
        let mut live = || -> Result<(), Error> {
            ENV.set(Some(vm.attach(name)?));
            with_env(|env| env.set_scheduler(Waits(worker.clone())));
            with_env(|env| note(env, true).map_err(Error::from))?;
            work();
            with_env(|env| note(env, false).map_err(Error::from))
        };
        if let Err(error) = live() {
            tracing::error!("the thread {name} failed: {error}");
        }
        ENV.take();
    };
    Pool::new(name, max_threads, vm.stack_bytes(), Box::new(body))
}

/// Leaves the waits of Java code to the pool, whenever that wants them.
struct Waits(Arc<Worker>);

impl Scheduler for Waits {
    fn is_active(&self) -> bool {
        self.0.waits_in_lobby()
    }

    fn wait(&self, deadline: Option<Instant>, input: Option<BorrowedFd>) {
        self.0.wait(deadline, input);
    }

    fn wake(&self) {
        self.0.wake();
    }

    fn go_home(&self) {
        self.0.go_home();
    }
}

/// For the jobs of such a pool.
pub fn with_env<T>(action: impl FnOnce(&Env) -> T) -> T {
    ENV.with_borrow(|env| action(env.as_ref().expect("the pool has attached its thread")))
}

/// Runs `job` in the pool. The receiver gets its outcome, or an error if it never runs.
pub fn submit<T: Send + 'static>(
    pool: &Pool,
    job: impl FnOnce(&Env) -> Result<T, Error> + Send + 'static,
) -> mpsc::Receiver<Result<T, Error>> {
    let (sender, receiver) = mpsc::channel();
    pool.execute(move || _ = sender.send(with_env(job)));
    receiver
}

pub fn call<T: Send + 'static>(
    pool: &Pool,
    job: impl FnOnce(&Env) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    submit(pool, job).recv().unwrap_or_else(|_| Err(Error::new("no thread could be attached to the VM")))
}
