//! Native methods written in Rust.

use std::sync::Arc;

use crate::{Class, Obj, Result, Slot, Thread, Value};

/// A native method's implementation. It runs inside the VM, on the slots of its arguments (the receiver first), which
/// stay rooted and in place during the call. It gives the [raw bits](Value::bits) of its result.
pub type Native = Arc<dyn Fn(&Thread, &[Slot]) -> Result<u64> + Send + Sync>;

/// A routine that stands in for a method and cannot throw, block or reach a safepoint. It takes and gives raw bits, one
/// word for each argument; the upper half of a 32-bit value is undefined, as are the words past the last argument.
pub type Leaf = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> u64;

/// What a [`Leaf`] returns, before it has changed anything, to have the method itself run: say, to throw.
pub const LEAF_DECLINED: u64 = 0x7ff5_e7a1_0dec_11ed;

/// Makes a native method from a closure such as `|thread: &Thread, this: Obj, count: i32| Ok(count)`.
pub fn builtin<Arguments>(function: impl Builtin<Arguments>) -> Native {
    Arc::new(move |thread, slots| function.call(thread, slots))
}

pub trait Builtin<Arguments>: Send + Sync + 'static {
    fn call(&self, thread: &Thread, slots: &[Slot]) -> Result<u64>;
}

/// A type that a builtin can take. `Obj` and `&Class` throw `NullPointerException` for null; their `Option`s do not.
pub trait Argument: Sized {
    /// Takes the value from the front of `slots`. `None` stands for a null that is not allowed.
    fn pop(slots: &mut &[Slot]) -> Option<Self>;
}

#[inline(always)]
fn next(slots: &mut &[Slot]) -> Slot {
    *slots.split_off_first().expect("a builtin takes more arguments than its method")
}

macro_rules! arguments {
    ($($type:ty => |$slots:ident| $result:expr;)*) => {$(
        impl Argument for $type {
            #[inline(always)]
            fn pop($slots: &mut &[Slot]) -> Option<Self> {
                Some($result)
            }
        }
    )*};
}

arguments! {
    bool => |slots| next(slots).int() != 0;
    i8 => |slots| next(slots).int() as i8;
    i16 => |slots| next(slots).int() as i16;
    u16 => |slots| next(slots).int() as u16;
    i32 => |slots| next(slots).int();
    f32 => |slots| f32::from_bits(next(slots).int() as u32);
    i64 => |slots| Slot::join(next(slots), next(slots)) as i64;
    f64 => |slots| f64::from_bits(Slot::join(next(slots), next(slots)));
    Option<Obj> => |slots| {
        let slot = next(slots);
        assert!(slot.is_reference(), "a builtin takes an object where its method does not");
        // SAFETY: a tagged slot on the value stack is a root, so it is current.
        unsafe { Obj::new(slot.reference()) }
    };
    Obj => |slots| Option::<Obj>::pop(slots).flatten()?;
    Option<&'static Class> => |slots| Option::<Obj>::pop(slots)?.map(|mirror| Class::from_mirror(&mirror));
    &'static Class => |slots| Option::<&'static Class>::pop(slots).flatten()?;
}

macro_rules! builtins {
    ($(($($argument:ident)*))*) => {$(
        impl<Function, Output, $($argument,)*> Builtin<($($argument,)*)> for Function
        where
            Function: Fn(&Thread, $($argument),*) -> Result<Output> + Send + Sync + 'static,
            Output: Into<Value>,
            $($argument: Argument,)*
        {
            #[inline]
            fn call(&self, thread: &Thread, _slots: &[Slot]) -> Result<u64> {
                let _slots = &mut { _slots };
                Ok(self(thread, $($argument::pop(_slots).ok_or_else(|| thread.null_pointer())?),*)?.into().bits())
            }
        }
    )*};
}

builtins! {
    () (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H) (A B C D E F G H I)
    (A B C D E F G H I J)
}
