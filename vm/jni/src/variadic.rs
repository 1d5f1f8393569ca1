//! The three ways in which C passes the arguments of a Java method: `jvalue*`, `va_list` and `...`.

use serval_runtime::Kind;

use crate::env::is_floating;

pub trait Arguments {
    /// The bits of the next argument.
    ///
    /// # Safety
    /// There must be one more, of this kind.
    unsafe fn next(&mut self, kind: Kind) -> u64;
}

/// A `const jvalue*`.
#[repr(transparent)]
pub struct Values(*const u64);

impl Arguments for Values {
    #[inline]
    unsafe fn next(&mut self, _kind: Kind) -> u64 {
        self.0 = self.0.wrapping_add(1);
        // SAFETY: by the caller.
        unsafe { self.0.sub(1).read() }
    }
}

/// A `va_list`, as the System V x86-64 ABI lays it out.
#[repr(C)]
pub struct List {
    integer_offset: u32,
    float_offset: u32,
    stack: Values,
    saved_registers: *const u64,
}

const INTEGERS_END: u32 = 6 * 8;
const FLOATS_END: u32 = INTEGERS_END + 8 * 16;

impl Arguments for *mut List {
    #[inline]
    unsafe fn next(&mut self, kind: Kind) -> u64 {
        // SAFETY: by the caller.
        let list = unsafe { &mut **self };
        let (offset, end, step) = match is_floating(kind) {
            true => (&mut list.float_offset, FLOATS_END, 16),
            false => (&mut list.integer_offset, INTEGERS_END, 8),
        };
        // SAFETY: by the caller, the argument is in the next saved register or, past those, on the stack.
        let bits = unsafe {
            if *offset < end {
                *offset += step;
                list.saved_registers.byte_add((*offset - step) as usize).read()
            } else {
                list.stack.next(kind)
            }
        };
        // C promotes a `float` to a `double`.
        if kind == Kind::Float { (f64::from_bits(bits) as f32).to_bits().into() } else { bits }
    }
}

/// Defines a variadic C function, which stable Rust cannot. It gathers what follows its `$named` integer parameters into a
/// [`List`], and calls `$target` with that in `$register`, as the next parameter.
macro_rules! variadic {
    ($name:ident, $named:literal, $register:literal, $target:path) => {
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                // The list takes 32 bytes and the saved registers 176; eight more align the stack.
                "sub rsp, 216",
                ".cfi_def_cfa_offset 224",
                "mov [rsp + 56], rcx",
                "mov [rsp + 64], r8",
                "mov [rsp + 72], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps [rsp + 80 + 16 * \\n], xmm\\n",
                ".endr",
                "mov dword ptr [rsp], 8 * {named}",
                "mov dword ptr [rsp + 4], 48",
                "lea rax, [rsp + 224]",
                "mov [rsp + 8], rax",
                "lea rax, [rsp + 32]",
                "mov [rsp + 16], rax",
                concat!("mov ", $register, ", rsp"),
                "call {target}",
                "add rsp, 216",
                ".cfi_def_cfa_offset 8",
                "ret",
                ".cfi_endproc",
                named = const $named,
                target = sym $target,
            )
        }
    };
}

pub(crate) use variadic;
