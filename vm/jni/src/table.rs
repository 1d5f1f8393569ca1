//! The `JNINativeInterface`, in the order of `jni.h`.

use crate::variadic::{List, Values};
use crate::{arrays, calls, classes, exceptions, fields, invocation, references, strings};

/// A C function of any signature.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(pub *const ());

// SAFETY: it points at code.
unsafe impl Sync for Function {}

impl Function {
    pub const RESERVED: Self = Self(std::ptr::null());
}

macro_rules! function {
    ($function:expr) => {
        Function($function as *const ())
    };
}

pub(crate) use function;

/// Lists functions, where `[a, b] * n` stands for a family that has the same ones for each of `n` Java types.
macro_rules! table {
    ($([$($function:expr),* $(,)?] $(* $types:literal)?;)*) => {
        join(&[$((&[$(function!($function)),*], 1 $(* $types)?)),*])
    };
}

pub type Table = [Function; 234];

pub static TABLE: Table = table! {
    [invocation::version, classes::define, classes::find];
    [classes::from_reflected_method, classes::from_reflected_field, classes::to_reflected_method];
    [classes::superclass, classes::is_assignable, classes::to_reflected_field];
    [exceptions::throw, exceptions::throw_new, exceptions::occurred, exceptions::describe, exceptions::clear];
    [exceptions::fatal_error];
    [references::push_frame, references::pop_frame, references::new_global, references::delete_global_or_weak];
    [references::delete_local, references::is_same, references::new_local, references::ensure_capacity];
    [classes::allocate];
    [calls::new_object_variadic, calls::new_object::<*mut List>, calls::new_object::<Values>];
    [classes::class_of, classes::is_instance, calls::method_id::<false>];
    [calls::call_virtual_variadic, calls::call_virtual::<*mut List>, calls::call_virtual::<Values>] * 10;
    [calls::call_nonvirtual_variadic, calls::call_nonvirtual::<*mut List>, calls::call_nonvirtual::<Values>] * 10;
    [fields::field_id::<false>];
    [fields::get] * 9;
    [fields::set] * 9;
    [calls::method_id::<true>];
    [calls::call_static_variadic, calls::call_static::<*mut List>, calls::call_static::<Values>] * 10;
    [fields::field_id::<true>];
    [fields::get] * 9;
    [fields::set] * 9;
    [strings::new, strings::length, strings::chars, strings::release];
    [strings::new_utf8, strings::utf8_length, strings::utf8_chars, strings::release];
    [arrays::length, arrays::new_objects, arrays::get_object, arrays::set_object];
    [arrays::new_primitives::<b'Z'>, arrays::new_primitives::<b'B'>, arrays::new_primitives::<b'C'>];
    [arrays::new_primitives::<b'S'>, arrays::new_primitives::<b'I'>, arrays::new_primitives::<b'J'>];
    [arrays::new_primitives::<b'F'>, arrays::new_primitives::<b'D'>];
    [arrays::get_elements] * 8;
    [arrays::release_elements] * 8;
    [arrays::copy_region::<false>] * 8;
    [arrays::copy_region::<true>] * 8;
    [classes::register_natives, classes::unregister_natives];
    [references::enter_monitor, references::exit_monitor, invocation::java_vm];
    [strings::get_region, strings::get_utf8_region];
    [arrays::get_critical, arrays::release_critical, strings::chars, strings::release];
    [references::new_weak, references::delete_global_or_weak, exceptions::check];
    [arrays::new_direct_buffer, arrays::direct_buffer_address, arrays::direct_buffer_capacity];
    [references::reference_type, classes::module];
};

const fn join(mut families: &[(&[Function], usize)]) -> Table {
    let mut table = [Function::RESERVED; _];
    let mut next = 4;
    while let [(functions, types), rest @ ..] = families {
        let mut index = 0;
        while index < functions.len() * *types {
            table[next + index] = functions[index % functions.len()];
            index += 1;
        }
        next += index;
        families = rest;
    }
    assert!(next == table.len());
    table
}
