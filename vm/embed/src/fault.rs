//! The report of a fault in the VM or in a native library. The process then aborts, since its state cannot be trusted.

use std::backtrace::Backtrace;
use std::ffi::{CStr, c_int};
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use serval_runtime::Thread;

const SIGNALS: [(c_int, &str); 4] =
    [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGBUS, "SIGBUS"), (libc::SIGILL, "SIGILL"), (libc::SIGFPE, "SIGFPE")];
const MAX_FRAMES: usize = 100;
const REPORT_STACK_BYTES: usize = 1 << 20;
/// The report may wait forever for a lock that the failed code holds.
const REPORT_SECONDS: u32 = 30;

pub fn install() {
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // The embedding program's own panics may unwind, unless that would pass through Java frames.
        if Thread::try_current().is_some_and(|thread| thread.is_inside() || thread.has_frames()) {
            claim();
            report(&panic.to_string().replace('\n', " "));
        }
        previous(panic);
    }));
    for (signal, _) in SIGNALS {
        // SAFETY: zero is a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` calls for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Lets only the first thread that fails go on.
fn claim() {
    static CLAIMED: AtomicBool = AtomicBool::new(false);
    if CLAIMED.swap(true, Ordering::SeqCst) {
        std::thread::sleep(std::time::Duration::from_secs(REPORT_SECONDS.into()));
        std::process::abort();
    }
    // SAFETY: it has no precondition.
    unsafe { libc::alarm(REPORT_SECONDS) };
}

/// A signal stack is too small for the report, and the thread's own may be what has overflowed.
extern "C" fn on_signal(signal: c_int, details: &libc::siginfo_t, context: &libc::ucontext_t) {
    static mut STACK: [u128; REPORT_STACK_BYTES / 16] = [0; _];
    if (signal, details.si_code) == (libc::SIGBUS, libc::BUS_ADRERR)
        && let Some(thread) = Thread::try_current().filter(|thread| thread.has_frames())
        // SAFETY: this is that signal, and it comes with an address.
        && unsafe { thread.survive_mapping_fault(details.si_addr() as usize) }
    {
        return;
    }
    claim();
    // SAFETY: `claim` gives the stack to one thread, which never returns from it.
    unsafe { report_signal_on(signal, details, context, (&raw mut STACK).add(1).cast()) }
}

#[unsafe(naked)]
unsafe extern "C" fn report_signal_on(_: c_int, _: &libc::siginfo_t, _: &libc::ucontext_t, stack_top: *mut u8) -> ! {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        "mov rbp, rsp",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        "mov rsp, rcx",
        "call {}",
        "ud2",
        ".cfi_endproc",
        sym report_signal,
    )
}

extern "C" fn report_signal(signal: c_int, details: &libc::siginfo_t, context: &libc::ucontext_t) -> ! {
    let name = SIGNALS.iter().find(|(known, _)| *known == signal).map_or("a signal", |(_, name)| name);
    let register = |index: c_int| context.uc_mcontext.gregs[index as usize] as usize;
    let [pc, stack, frame] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(register);
    // SAFETY: these signals come with an address.
    let address = unsafe { details.si_addr() } as usize;
    report(&format!("{name} for address {address:#x} at {}, rsp {stack:#x}, rbp {frame:#x}", locate(pc)))
}

fn locate(pc: usize) -> String {
    // SAFETY: zero is a valid `Dl_info`, and `dladdr` fills in a file name when it succeeds.
    unsafe {
        let mut place: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(pc as _, &mut place) == 0 {
            return format!("{pc:#x} (generated code)");
        }
        format!("{}+{:#x}", CStr::from_ptr(place.dli_fname).to_string_lossy(), pc - place.dli_fbase as usize)
    }
}

/// The surest facts come first, in case the later steps fail too.
fn report(fault: &str) -> ! {
    let print = |line: std::fmt::Arguments<'_>| drop(writeln!(std::io::stderr(), "{line}"));
    print(format_args!("#\n# Serval {} has met a fatal error: {fault}", env!("CARGO_PKG_VERSION")));
    print(format_args!("# Unless it lies in a native library of your own, please report it with all of this text.\n#"));
    if let Some(thread) = Thread::try_current() {
        let was_inside = thread.is_inside();
        if !was_inside {
            thread.enter();
        }
        let place = if was_inside { "in the VM" } else { "in native code" };
        print(format_args!("Java stack of thread \"{}\", {place}:", thread.name()));
        let mut room = MAX_FRAMES;
        thread.walk(|frame| {
            print(format_args!("\tat {frame}"));
            room -= 1;
            if room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    print(format_args!("Native stack:"));
    Backtrace::force_capture().to_string().lines().take(2 * MAX_FRAMES).for_each(|line| print(format_args!("{line}")));
    std::process::abort()
}
