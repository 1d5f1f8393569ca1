//! Signals. A handler only notes its signal; the thread "Signal Dispatcher" then acts on it.

use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use libc::{SIG_DFL, SIG_IGN, c_int, sighandler_t};
use serval_runtime::native::{Native, builtin};
use serval_runtime::{KnownMethod, Obj, Result, Thread};

use crate::{management, settings, threads};

/// How `Signal.handle0` names a handler that is written in Java, and a refusal.
const JAVA_HANDLER: i64 = 2;
const REFUSED: i64 = -1;

/// By number, from 1.
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO",
    "PWR", "SYS",
];
const ALIASES: [(&str, c_int); 3] = [("IOT", libc::SIGABRT), ("CLD", libc::SIGCHLD), ("POLL", libc::SIGIO)];

/// By signal, the deliveries that have not been dispatched.
static PENDING: [AtomicU32; NAMES.len() + 1] = [const { AtomicU32::new(0) }; NAMES.len() + 1];
/// Counts all deliveries. The dispatcher sleeps on it.
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

/// Takes the signals that are the VM's own, and starts the dispatcher unless `-Xrs` forbids it.
pub(crate) fn start(thread: &Thread) -> Result<()> {
    // Unlike an ignored signal, a handled one is back to its default in a child process.
    extern "C" fn do_nothing(_: c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        exchange_handler(signal, Some(do_nothing as *const () as sighandler_t));
    }
    // Without a dispatcher, as on HotSpot, a handler that is written in Java can be set but never runs.
    if !settings().vm_arguments.iter().any(|argument| argument == "-Xrs") {
        threads::start_service(thread, "Signal Dispatcher", |thread| dispatch(thread))?;
        exchange_handler(libc::SIGQUIT, Some(noting_handler()));
    }
    Ok(())
}

fn dispatch(thread: &Thread) -> ! {
    static DISPATCH: KnownMethod = KnownMethod::new("jdk/internal/misc/Signal", "dispatch", "(I)V");
    loop {
        let seen = ARRIVALS.load(SeqCst);
        for (signal, pending) in (0..).zip(&PENDING) {
            for _ in 0..pending.swap(0, SeqCst) {
                if signal == libc::SIGQUIT {
                    let dump = management::thread_dump(thread);
                    let _ = thread.outside(|| std::io::stdout().write_all(dump.as_bytes()));
                } else if let Err(thrown) = DISPATCH.call(thread, &[signal.into()]) {
                    eprintln!("warning: {thrown} occurred dispatching signal {signal} to its handler");
                }
            }
        }
        thread.outside(|| futex(libc::FUTEX_WAIT, seen));
    }
}

fn futex(operation: c_int, value: u32) {
    let no_timeout = std::ptr::null::<libc::timespec>();
    // SAFETY: the word is a static. A wake cannot fail, so it leaves `errno` alone, as a signal handler must.
    unsafe {
        libc::syscall(libc::SYS_futex, ARRIVALS.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, no_timeout)
    };
}

fn noting_handler() -> sighandler_t {
    extern "C" fn note(signal: c_int) {
        if let Some(pending) = PENDING.get(signal as usize) {
            pending.fetch_add(1, SeqCst);
            ARRIVALS.fetch_add(1, SeqCst);
            futex(libc::FUTEX_WAKE, 1);
        }
    }
    note as *const () as sighandler_t
}

/// Gives the handler of a signal, and replaces it if there is a new one.
fn exchange_handler(signal: c_int, handler: Option<sighandler_t>) -> Option<sighandler_t> {
    // SAFETY: zero is a valid `sigaction`, and a handler is one of this module's or one that the system gave before.
    unsafe {
        let mut previous: libc::sigaction = std::mem::zeroed();
        let action =
            handler.map(|sa_sigaction| libc::sigaction { sa_sigaction, sa_flags: libc::SA_RESTART, ..previous });
        let action = action.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        (libc::sigaction(signal, action, &mut previous) == 0).then_some(previous.sa_sigaction)
    }
}

pub(crate) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "findSignal0" => builtin(|_: &Thread, name: Obj| {
            let name = name.text();
            let mut known = NAMES.into_iter().zip(1..).chain(ALIASES);
            Ok(known.find(|(known, _)| *known == name).map_or(-1, |(_, signal)| signal))
        }),
        "handle0" => builtin(|_: &Thread, signal: i32, handler: i64| Ok(handle(signal, handler))),
        "raise0" => builtin(|thread: &Thread, signal: i32| {
            // SAFETY: `raise` has no precondition.
            thread.outside(|| unsafe { libc::raise(signal) });
            Ok(())
        }),
        _ => return None,
    })
}

fn handle(signal: c_int, handler: i64) -> i64 {
    match signal {
        libc::SIGFPE | libc::SIGILL | libc::SIGSEGV | libc::SIGQUIT => return REFUSED,
        libc::SIGHUP | libc::SIGINT | libc::SIGTERM if !settings().handle_signals => return REFUSED,
        // What `nohup` has turned off stays off.
        libc::SIGHUP | libc::SIGINT | libc::SIGTERM if exchange_handler(signal, None) == Some(SIG_IGN) => {
            return SIG_IGN as i64;
        }
        _ => {}
    }
    let handler = match handler {
        JAVA_HANDLER => noting_handler(),
        0 => SIG_DFL,
        native => native as sighandler_t,
    };
    match exchange_handler(signal, Some(handler)) {
        Some(previous) if previous == noting_handler() => JAVA_HANDLER,
        Some(previous) => previous as i64,
        None => REFUSED,
    }
}
