//! Lets one thread run another for a while, which costs a function call where a switch by the kernel costs microseconds.
//!
//! A thread that [suspends](suspend) leaves its stack and its thread-local storage to whoever [claims](Guest::claim) it, and its
//! kernel thread dozes. The claimant may *host* it: switch to that stack and storage until it suspends again. Since the storage
//! moves along, Rust and the C library see one thread throughout. Only the kernel does not: signals, the thread's id and its
//! processor time are the host's. A guest that minds those [goes home](go_home) first.
#![expect(unsafe_code)]

use std::cell::{OnceCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use rustix::thread::futex;

const RUNNING: u32 = 0;
/// Claimed in vain while running, so its next suspension ends at once.
const WANTED: u32 = 1;
const SUSPENDED: u32 = 2;

/// How often a dozing kernel thread looks whether its thread is [idle], so that it can expire.
const LONGEST_DOZE: futex::Timespec = futex::Timespec { tv_sec: 30, tv_nsec: 0 };

/// With room for the signal frames of the C library, which cannot be blocked.
const DOZING_STACK_WORDS: usize = 4096;

/// What each switch tells: whether the guest leaves its hosts for home.
const STAYS: usize = 0;
const LEAVES: usize = 1;

#[derive(Default)]
pub struct Guest {
    state: AtomicU32,
    /// The dozing kernel thread waits for this to be 1.
    is_sent_home: AtomicU32,
    is_idle: AtomicBool,
    /// Its stack pointer while it does not run.
    own_stack: UnsafeCell<usize>,
    /// The stack pointer of its host, or zero.
    host_stack: UnsafeCell<usize>,
}

// SAFETY: the cells belong to the thread while it runs, and otherwise to the one claim on it. The atomics order each hand-over.
unsafe impl Sync for Guest {}

/// The sole right to continue a suspended thread. Dropping it continues the thread at home.
pub struct Claim(Option<Arc<Guest>>);

/// A thread's hold on its own state.
#[derive(Default)]
struct Own {
    guest: Arc<Guest>,
    /// As a field, it is freed only after the thread has gone home.
    dozing_stack: OnceCell<Box<MaybeUninit<UnsafeCell<DozingStack>>>>,
}

#[repr(align(16))]
struct DozingStack([MaybeUninit<usize>; DOZING_STACK_WORDS]);

thread_local! {
    static CURRENT: Own = Own::default();
}

/// Whether a program may move its thread-local storage without a system call, as it may since Linux 5.9.
pub fn is_supported() -> bool {
    const FSGSBASE: u64 = 2;
    // SAFETY: it has no precondition.
    unsafe { libc::getauxval(libc::AT_HWCAP2) & FSGSBASE != 0 }
}

impl Guest {
    pub fn current() -> Arc<Guest> {
        CURRENT.with(|own| own.guest.clone())
    }

    /// Ends its suspension. If there is none, the next one is ended instead.
    pub fn claim(self: &Arc<Self>) -> Option<Claim> {
        let next = |state| Some(if state == SUSPENDED { RUNNING } else { WANTED });
        (self.state.fetch_update(AcqRel, Acquire, next) == Ok(SUSPENDED)).then(|| Claim(Some(self.clone())))
    }

    /// Opens a thread that has left its stack to claims. Gives false if one has come already, which leaves it the caller's.
    fn release(&self) -> bool {
        let next = |state| Some(if state == RUNNING { SUSPENDED } else { RUNNING });
        self.state.fetch_update(AcqRel, Acquire, next) == Ok(RUNNING)
    }
}

impl Claim {
    /// Runs the thread here, until it suspends again or goes home.
    #[inline]
    pub fn host(mut self) {
        while let Some(guest) = &self.0 {
            // SAFETY: the claim owns the cells and the guest's stack, which `switch` has left. The guest ends only at home, so
            // it switches back.
            let message = unsafe {
                let message = switch(STAYS, guest.host_stack.get(), *guest.own_stack.get());
                *guest.host_stack.get() = 0;
                message
            };
            if message == LEAVES {
                return;
            }
            if guest.release() {
                self.0 = None;
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(guest) = &self.0 {
            guest.is_sent_home.store(1, Release);
            let _ = futex::wake(&guest.is_sent_home, futex::Flags::PRIVATE, 1);
        }
    }
}

impl Own {
    fn host_stack(&self) -> usize {
        // SAFETY: a running thread owns its cells.
        unsafe { *self.guest.host_stack.get() }
    }

    fn go_home(&self) {
        if self.host_stack() != 0 {
            // SAFETY: a running thread owns its cells, and its host waits in `switch`.
            unsafe { switch(LEAVES, self.guest.own_stack.get(), self.host_stack()) };
        }
    }

    /// Gives a stack pointer at which [`switch`] enters [`doze`]. The thread is at home, so that stack is not in use.
    fn prepare_to_doze(&self) -> usize {
        assert!(is_supported());
        let stack = UnsafeCell::raw_get(self.dozing_stack.get_or_init(Box::new_uninit).as_ptr());
        // SAFETY: the frame is written to the end of the stack. `pthread_self` is the base of the thread's storage.
        unsafe {
            let frame = [libc::pthread_self() as usize, 0, 0, 0, 0, 0, 0, doze as *const () as usize, 0];
            let start = (&raw mut (*stack).0).cast::<usize>().add(DOZING_STACK_WORDS - frame.len());
            start.copy_from_nonoverlapping(frame.as_ptr(), frame.len());
            start as usize
        }
    }
}

/// A thread that ended elsewhere would end its host's kernel thread.
impl Drop for Own {
    fn drop(&mut self) {
        self.go_home();
    }
}

/// Whether the calling thread runs on a host.
pub fn is_away() -> bool {
    CURRENT.with(Own::host_stack) != 0
}

/// Waits until the calling thread is claimed, and gives false if the claimant did not host it. It may also return early.
pub fn suspend() -> bool {
    CURRENT.with(|own @ Own { guest, .. }| {
        // SAFETY: a running thread owns its cells, and either stack is ready for `switch`.
        let message = unsafe {
            match *guest.host_stack.get() {
                0 => switch(Arc::as_ptr(guest) as usize, guest.own_stack.get(), own.prepare_to_doze()),
                host => switch(STAYS, guest.own_stack.get(), host),
            }
        };
        message == STAYS
    })
}

/// As [`suspend`], but it ends at home after a while.
pub fn idle() {
    CURRENT.with(|Own { guest, .. }| {
        guest.is_idle.store(true, Relaxed);
        suspend();
        guest.is_idle.store(false, Relaxed);
    });
}

/// Continues on the thread's own kernel thread.
pub fn go_home() {
    CURRENT.with(Own::go_home);
}

/// What a kernel thread does while its thread is suspended or away. Its storage is then in use elsewhere, so it may run no signal
/// handler and set no `errno`; rustix makes its system calls without the C library.
extern "C" fn doze(guest: &Guest) -> ! {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read. After the wait this kernel thread has the guest again, with its cells.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let is_released = guest.release();
        if is_released {
            while guest.is_sent_home.swap(0, Acquire) == 0 {
                let outcome = futex::wait(&guest.is_sent_home, futex::Flags::PRIVATE, 0, Some(&LONGEST_DOZE));
                if outcome == Err(rustix::io::Errno::TIMEDOUT)
                    && guest.is_idle.load(Relaxed)
                    && guest.state.compare_exchange(SUSPENDED, RUNNING, Acquire, Relaxed).is_ok()
                {
                    break;
                }
            }
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        switch(if is_released { LEAVES } else { STAYS }, &mut 0, *guest.own_stack.get());
    }
    unreachable!("nothing switches back to a doze");
}

/// Leaves the caller's registers and storage on its stack, notes that in `from`, and continues the same at `to`. There
/// `message` is the result of the `switch` that left it, or the argument of the function that it enters.
#[unsafe(naked)]
unsafe extern "C" fn switch(message: usize, from: *mut usize, to: usize) -> usize {
    std::arch::naked_asm!(
        ".irp register, rbp, rbx, r12, r13, r14, r15",
        "push \\register",
        ".endr",
        "rdfsbase rax",
        "push rax",
        "mov [rsi], rsp",
        "mov rsp, rdx",
        "pop rax",
        "wrfsbase rax",
        ".irp register, r15, r14, r13, r12, rbx, rbp",
        "pop \\register",
        ".endr",
        "mov rax, rdi",
        "ret",
    )
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::mpsc;
    use std::thread;

    use rustix::thread::gettid;

    use super::*;

    thread_local! {
        static COUNT: Cell<u32> = const { Cell::new(0) };
    }

    #[test]
    fn a_guest_keeps_its_storage_and_uses_its_hosts_kernel_thread() {
        let (sender, receiver) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (home, id) = (gettid(), thread::current().id());
            COUNT.set(7);
            sender.send(Guest::current()).unwrap();
            assert!(suspend());
            let away = (gettid(), is_away(), COUNT.replace(8), thread::current().id() == id);
            let caught = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err();
            go_home();
            (away, caught, gettid() == home, COUNT.get())
        });
        let guest = receiver.recv().unwrap();
        while guest.state.load(Relaxed) != SUSPENDED {
            thread::yield_now();
        }
        guest.claim().unwrap().host();
        assert_eq!(thread.join().unwrap(), ((gettid(), true, 7, true), true, true, 8));
        assert_eq!(COUNT.get(), 0);
    }

    #[test]
    fn guests_survive_hosts_that_race_for_them() {
        const ROUNDS: u32 = 3000;
        let (is_over, (sender, receiver)) = (AtomicBool::new(false), mpsc::channel());
        let wander = || {
            sender.send(Guest::current()).unwrap();
            for round in 0..ROUNDS {
                let on_stack = std::hint::black_box(vec![round; 8]);
                suspend();
                COUNT.set(COUNT.get() + u32::from(on_stack == [round; 8]));
                if round % 50 == 0 {
                    go_home();
                }
            }
            COUNT.get()
        };
        thread::scope(|scope| {
            let wanderers: Vec<_> = (0..8).map(|_| scope.spawn(wander)).collect();
            let guests: Vec<_> = receiver.iter().take(8).collect();
            for seed in 0..3 {
                let (guests, is_over, mut random) = (guests.clone(), &is_over, fastrand::Rng::with_seed(seed));
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        let claim = guests[random.usize(..8)].claim();
                        claim.filter(|_| random.u8(..20) > 0).map_or_else(thread::yield_now, Claim::host);
                    }
                });
            }
            let counts: Vec<_> = wanderers.into_iter().map(|wanderer| wanderer.join().ok()).collect();
            is_over.store(true, Relaxed);
            assert_eq!(counts, [Some(ROUNDS); 8]);
        });
    }
}
