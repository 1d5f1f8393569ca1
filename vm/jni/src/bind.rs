//! Calls from Java into C, by the System V x86-64 convention.

use std::sync::Arc;

use serval_classfile::descriptor;
use serval_runtime::native::Native;
use serval_runtime::{Kind, Method, Result, Slot, Value};
use smallvec::SmallVec;

use crate::env::{Env, Handle, Registers, Target, is_floating};
use crate::invocation::JAVA_VM;

/// Makes a native method from the address of its C function. Unless that `runs_anywhere`, a thread
/// [goes home](serval_runtime::Thread::go_home) to call it.
///
/// # Safety
/// The function must have the method's signature, and stay loaded for as long as the method can be called.
pub unsafe fn bind(method: &'static Method, function: usize, runs_anywhere: bool) -> Native {
    let receiver = (!method.is_static()).then_some(Kind::Reference);
    let kinds: Box<[Kind]> =
        receiver.into_iter().chain(descriptor::parameters(&method.descriptor).map(Kind::of)).collect();
    Arc::new(move |thread, mut slots| {
        if !runs_anywhere {
            thread.go_home();
        }
        let env = Env::current();
        let mut arguments = Arguments::default();
        arguments.push(Kind::Long, std::ptr::from_ref(env) as u64);
        if method.is_static() {
            arguments.push(Kind::Reference, Handle::new(Target::Argument(&method.class.mirror)).0 as u64);
        }
        for kind in &kinds {
            arguments.push(*kind, argument_bits(*kind, slots));
            slots = &slots[kind.slots()..];
        }
        // SAFETY: by the caller of `bind`.
        unsafe { call(env, function, &arguments, method.returns) }.map(|result| result.bits())
    })
}

/// Runs a library's `JNI_OnLoad` or `JNI_OnUnload`. The first gives the version that the library needs.
///
/// # Safety
/// `function` must be one of those two, and the thread must be inside the VM.
pub unsafe fn run_library_hook(function: usize) -> Result<i32> {
    let mut arguments = Arguments::default();
    arguments.push(Kind::Long, &raw const JAVA_VM as u64);
    // SAFETY: by the caller; the second argument is null.
    unsafe { call(Env::current(), function, &arguments, Kind::Int) }.map(|version| version.int())
}

#[inline]
fn argument_bits(kind: Kind, slots: &[Slot]) -> u64 {
    match kind {
        Kind::Reference if slots[0].reference().is_null() => 0,
        Kind::Reference => Handle::new(Target::Argument(slots.as_ptr().cast())).0 as u64,
        _ => Slot::bits(slots, kind),
    }
}

/// # Safety
/// `function` must take these arguments.
#[inline]
unsafe fn call(env: &Env, function: usize, arguments: &Arguments, returns: Kind) -> Result<Value> {
    // Native code further up the stack may have called Java with an exception pending.
    let outer = env.pending.take();
    let was_critical = env.critical_regions.replace(0);
    env.locals.borrow_mut().push_frame(false);
    let Arguments { integers, floats, stack, .. } = arguments;
    let stack = stack.as_slice();
    // SAFETY: by the caller.
    let result = env.outside(|| unsafe { trampoline(function, integers, floats, stack.as_ptr(), stack.len()) });
    env.critical_regions.set(was_critical);
    let result = env.pending.replace(outer).map_or_else(|| Ok(env.import(returns, result.bits(returns))), Err);
    env.locals.borrow_mut().pop_call_frame();
    result
}

#[derive(Default)]
struct Arguments {
    integers: [u64; 6],
    floats: [u64; 8],
    integer_count: usize,
    float_count: usize,
    stack: SmallVec<[u64; 8]>,
}

impl Arguments {
    #[inline]
    fn push(&mut self, kind: Kind, bits: u64) {
        let (registers, count) = match is_floating(kind) {
            true => (&mut self.floats[..], &mut self.float_count),
            false => (&mut self.integers[..], &mut self.integer_count),
        };
        match registers.get_mut(*count) {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
        *count += 1;
    }
}

/// Calls `function` with these registers, and with `count` words on the stack.
#[unsafe(naked)]
unsafe extern "C" fn trampoline(
    function: usize,
    integers: &[u64; 6],
    floats: &[u64; 8],
    stack: *const u64,
    count: usize,
) -> Registers {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        // An odd number of words would leave the stack unaligned.
        "test r8, 1",
        "jz 3f",
        "push rax",
        "2:",
        "push qword ptr [rcx + 8 * r8 - 8]",
        "dec r8",
        "3:",
        "test r8, r8",
        "jnz 2b",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\n, qword ptr [rdx + 8 * \\n]",
        ".endr",
        "mov r11, rdi",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        "mov eax, 8",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
