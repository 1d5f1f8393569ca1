//! The machine code between Rust and compiled code.
//!
//! A stub that leaves compiled code records its frame in the thread, which is where stack walks start. If the Rust side
//! throws, it puts the handler's registers in the transfer area and the stub jumps there instead of returning.

use std::arch::naked_asm;

use serval_heap::REF_SHIFT;

use super::layout::{
    EXIT_FRAME, INTERFACE_TABLE, LOCKS_END, LOCKS_TOP, METHOD_ENTRY, METHOD_KEY, REGISTER_ARGUMENTS, TRANSFER,
    TRANSFER_WORDS,
};
use super::{Helper, helpers};
use crate::thread::RECURSIVE;
use crate::{Method, Thread};

/// Where a trampoline leaves its helper's number.
const HELPER_NUMBER: usize = TRANSFER + (TRANSFER_WORDS - 1) * 8;
pub const TRAMPOLINE_BYTES: usize = 32;

/// Calls compiled code. An exception that no compiled frame catches also returns here, in [`Thread::exception`].
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    thread: &Thread,
    entry: usize,
    method: &Method,
    arguments: &[u64; REGISTER_ARGUMENTS],
) -> u64 {
    naked_asm!(
        "push rbp; mov rbp, rsp",
        "push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov r15, rdi; mov rax, rsi; mov rdi, rdx",
        "mov rsi, [rcx]; mov rdx, [rcx + 8]; mov r8, [rcx + 24]; mov r9, [rcx + 32]; mov rcx, [rcx + 16]",
        "call rax",
        "lea rsp, [rbp - 40]",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
    )
}

/// The entry point of a method that has no compiled code.
#[unsafe(naked)]
pub unsafe extern "C" fn interpret() {
    naked_asm!("lea rax, [rip + {call}]", "jmp {leave}", call = sym helpers::interpret, leave = sym call_rust)
}

/// The entry point of a method that has been replaced. The interpreter knows it by its address, and calls the successor.
#[unsafe(naked)]
pub unsafe extern "C" fn forward() {
    naked_asm!("jmp {interpret}", interpret = sym interpret)
}

/// Searches the receiver's interface table beyond the first entry, and has Rust select the method if it is not there.
#[unsafe(naked)]
pub unsafe extern "C" fn dispatch() {
    naked_asm!(
        "mov eax, [rsi]; mov r10, [rax + {table}]; mov r11d, [rdi + {key}]",
        "2: mov rax, r10; shr rax, 32; and r11d, eax",
        "mov eax, r10d; mov rax, [rax + r11 * 8]",
        "cmp eax, edi; je 3f",
        "inc r11d; test rax, rax; jnz 2b",
        "lea rax, [rip + {select}]; jmp {leave}",
        "3: shr rax, 32; mov rdi, rax; jmp [rax + {entry}]",
        table = const INTERFACE_TABLE,
        key = const METHOD_KEY,
        entry = const METHOD_ENTRY,
        select = sym helpers::select,
        leave = sym call_rust,
    )
}

/// Hands a compiled call to the Rust function in `rax`.
#[unsafe(naked)]
unsafe extern "C" fn call_rust() {
    naked_asm!(
        "push rbp; mov rbp, rsp; mov [r15 + {exit}], rbp",
        "push r9; push r9; push r8; push rcx; push rdx; push rsi",
        "mov rdx, rsp; mov rsi, rdi; mov rdi, r15",
        "call rax",
        "mov qword ptr [r15 + {exit}], 0",
        "test dl, dl; jnz {unwind}",
        "leave; ret",
        exit = const EXIT_FRAME,
        unwind = sym unwind,
    )
}

/// Runs a [`Helper`], keeping every register. No vector lives across a call, so the low half of each `xmm` is enough.
#[unsafe(naked)]
unsafe extern "C" fn call_helper() {
    naked_asm!(
        "push rbp; mov rbp, rsp; mov [r15 + {exit}], rbp",
        "push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11",
        "sub rsp, 136",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movsd [rsp + \\n * 8], xmm\\n",
        ".endr",
        "mov rdi, r15; movzx esi, byte ptr [r15 + {number}]",
        "call {help}",
        "mov qword ptr [r15 + {exit}], 0",
        "test al, al; jnz {unwind}",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movsd xmm\\n, [rsp + \\n * 8]",
        ".endr",
        "add rsp, 136",
        "pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax",
        "pop rbp; ret",
        exit = const EXIT_FRAME,
        number = const HELPER_NUMBER,
        help = sym helpers::help,
        unwind = sym unwind,
    )
}

/// Locks again what the thread locked last, and leaves any other case to Rust.
#[unsafe(naked)]
unsafe extern "C" fn lock() {
    naked_asm!(
        "push rax; push rcx",
        "mov rax, [r15 + {words}]; shr rax, {shift}; mov rcx, [r15 + {top}]",
        "cmp eax, [rcx - 8]; jne 2f",
        "cmp rcx, [r15 + {end}]; je 2f",
        "bts rax, {recursive}; mov [rcx], rax; add qword ptr [r15 + {top}], 8",
        "mov qword ptr [r15 + {words}], 0",
        "pop rcx; pop rax; ret",
        "2: pop rcx; pop rax; jmp {helper}",
        words = const TRANSFER,
        shift = const REF_SHIFT,
        top = const LOCKS_TOP,
        end = const LOCKS_END,
        recursive = const RECURSIVE.trailing_zeros(),
        helper = sym call_helper,
    )
}

/// Undoes such a second lock. Compiled code counts on every unlock to order a volatile store before it.
#[unsafe(naked)]
unsafe extern "C" fn unlock() {
    naked_asm!(
        "push rax; push rcx; lock add dword ptr [rsp - 8], 0",
        "mov rax, [r15 + {words}]; shr rax, {shift}; bts rax, {recursive}; mov rcx, [r15 + {top}]",
        "cmp rax, [rcx - 8]; pop rcx; pop rax; jne {helper}",
        "sub qword ptr [r15 + {top}], 8; ret",
        words = const TRANSFER,
        shift = const REF_SHIFT,
        top = const LOCKS_TOP,
        recursive = const RECURSIVE.trailing_zeros(),
        helper = sym call_helper,
    )
}

/// A call with a handler keeps nothing in registers, so these three are all that a handler needs.
#[unsafe(naked)]
unsafe extern "C" fn unwind() {
    naked_asm!(
        "mov rax, [r15 + {words}]; mov rbp, [r15 + {words} + 8]; mov rsp, [r15 + {words} + 16]",
        "jmp [r15 + {words} + 24]",
        words = const TRANSFER,
    )
}

/// Code that names a helper and jumps to the stub, for the code space, where a short call can reach it.
pub fn trampoline(helper: u8) -> Vec<u8> {
    const STORE_BYTE_AT_R15: [u8; 3] = [0x41, 0xc6, 0x87];
    const JUMP_TO_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
    let quick = [(Helper::Lock, lock as unsafe extern "C" fn()), (Helper::TryLock, lock), (Helper::Unlock, unlock)];
    let stub = quick.iter().find(|quick| quick.0 as u8 == helper).map_or(call_helper as _, |quick| quick.1);
    let (offset, stub) = (HELPER_NUMBER as u32, stub as *const () as usize);
    let mut bytes =
        [&STORE_BYTE_AT_R15[..], &offset.to_le_bytes(), &[helper], &JUMP_TO_NEXT_WORD, &stub.to_le_bytes()].concat();
    bytes.resize(TRAMPOLINE_BYTES, 0);
    bytes
}
