//! `Unsafe`: single values, field offsets and parking. Blocks of memory are in [`super::memory`].
//!
//! A place is an object and an offset. The object of a static field is its class's mirror. Whoever calls `Unsafe` vouches
//! for the place.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst, fence};
use std::time::Duration;

use serval_heap::{ARRAY_BASE, mark_card};
use serval_runtime::native::{LEAF_DECLINED, Leaf, Native, builtin};
use serval_runtime::object::raw;
use serval_runtime::{Class, Field, Obj, Result, Thread, Thrown, Value, classes, exception};

use super::loader::{array_range, definer};
use super::memory::place;
use super::runtime::nanoseconds;
use super::{memory, new_leaf, reference, unsupported};

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "objectFieldOffset0" => {
            builtin(|thread: &Thread, _: Obj, field: Obj| Ok(i64::from(reflected(thread, &field, false)?.offset)))
        }
        "staticFieldOffset0" => {
            builtin(|thread: &Thread, _: Obj, field: Obj| Ok(i64::from(reflected(thread, &field, true)?.offset)))
        }
        "staticFieldBase0" => builtin(|thread: &Thread, _: Obj, field: Obj| Ok(reflected(thread, &field, true)?.class)),
        "objectFieldOffset1" => builtin(|thread: &Thread, _: Obj, class: &'static Class, name: Obj| {
            let name = name.to_name();
            let field = class.fields().iter().find(|field| field.name == name && !field.is_injected);
            field
                .map(|field| i64::from(field.offset))
                .ok_or_else(|| thread.throw(exception::INTERNAL, name.to_string()))
        }),
        "arrayBaseOffset0" => builtin(|thread: &Thread, _: Obj, class: &'static Class| {
            element_bytes(thread, class).map(|_| ARRAY_BASE as i32)
        }),
        "arrayIndexScale0" => {
            builtin(|thread: &Thread, _: Obj, class: &'static Class| Ok(element_bytes(thread, class)? as i32))
        }
        "shouldBeInitialized0" => builtin(|_: &Thread, _: Obj, class: &'static Class| Ok(!class.is_initialized())),
        "ensureClassInitialized0" => builtin(|thread: &Thread, _: Obj, class: &'static Class| class.initialize(thread)),
        "allocateInstance" => builtin(|thread: &Thread, _: Obj, class: &'static Class| {
            if class == classes::CLASS.get() {
                return Err(thread.throw("java/lang/IllegalAccessException", class.java_name()));
            }
            thread.new_object(class)
        }),
        "defineClass0" => builtin(
            |thread: &Thread,
             _: Obj,
             name: Option<Obj>,
             bytes: Obj,
             offset: i32,
             length: i32,
             loader: Option<Obj>,
             domain: Option<Obj>| {
                definer(array_range)(thread, loader, name, bytes, offset, length, domain, None)
            },
        ),
        "throwException" => builtin(|_: &Thread, _: Obj, throwable: Obj| Err::<(), _>(Thrown(throwable))),
        "park" => builtin(park),
        "unpark" => builtin(|_: &Thread, _: Obj, parked: Option<Obj>| {
            if let Some(parked) = parked {
                Thread::with_peer(&parked, Thread::unpark);
            }
            Ok(())
        }),
        "compareAndExchangeLong" => {
            builtin(|_: &Thread, _: Obj, object: Option<Obj>, offset: i64, expected: i64, value: i64| {
                // SAFETY: the caller vouches for the place.
                Ok(unsafe {
                    exchange_long(place(Value::from(object).bits(), offset as u64), expected as u64, value as u64)
                } as i64)
            })
        }
        "getLoadAverage0" => builtin(|_: &Thread, _: Obj, averages: Obj, count: i32| {
            // SAFETY: it writes no more than the array holds.
            Ok(averages.with_elements(|all: &mut [f64]| unsafe {
                libc::getloadavg(all.as_mut_ptr(), count.min(all.len() as i32))
            }))
        }),
        "getUncompressedObject" => unsupported("Unsafe.getUncompressedObject"),
        "writeback0" | "writebackPreSync0" | "writebackPostSync0" => unsupported("writing back cache lines"),
        _ => return None,
    })
}

pub(super) fn find_leaf(name: &str) -> Option<Leaf> {
    // On x86-64 a plain load or store is atomic, and only a store followed by a load needs a fence.
    macro_rules! get {
        ($type:ty => $word:ty) => {
            new_leaf!(|_, object, offset| (place(object, offset) as *const $type).read_unaligned() as $word as u64)
        };
    }
    macro_rules! put {
        ($is_volatile:expr, |$address:ident, $value:ident| $store:expr) => {
            match $is_volatile {
                false => put!(@ |$address, $value| $store),
                true => put!(@ |$address, $value| { $store; fence(SeqCst) }),
            }
        };
        ($is_volatile:expr, $type:ty) => {
            put!($is_volatile, |address, value| (address as *mut $type).write_unaligned(value as $type))
        };
        (@ |$address:ident, $value:ident| $store:expr) => {
            new_leaf!(|_, object, offset, $value| {
                let $address = place(object, offset);
                $store;
                0
            })
        };
    }
    let (name, is_volatile) = name.strip_suffix("Volatile").map_or((name, false), |plain| (plain, true));
    Some(match name {
        "getBoolean" => new_leaf!(|_, object, offset| ((place(object, offset) as *const u8).read() != 0).into()),
        "getByte" => get!(i8 => u32),
        "getShort" => get!(i16 => u32),
        "getChar" => get!(u16 => u32),
        "getInt" | "getFloat" | "getReference" => get!(u32 => u32),
        "getLong" | "getDouble" => get!(u64 => u64),
        "putBoolean" | "putByte" => put!(is_volatile, u8),
        "putShort" | "putChar" => put!(is_volatile, u16),
        "putInt" | "putFloat" => put!(is_volatile, u32),
        "putLong" | "putDouble" => put!(is_volatile, u64),
        "putReference" => put!(is_volatile, |address, value| raw::store_reference(address, reference(value))),
        "compareAndExchangeInt" => {
            new_leaf!(|_, object, offset, old, new| exchange_int(place(object, offset), old, new).into())
        }
        "compareAndSetInt" => {
            new_leaf!(|_, object, offset, old, new| (exchange_int(place(object, offset), old, new) == old as u32).into())
        }
        "compareAndExchangeReference" => {
            new_leaf!(|_, object, offset, old, new| exchange_reference(place(object, offset), old, new).into())
        }
        "compareAndSetReference" => {
            new_leaf!(|_, object, offset, old, new| (exchange_reference(place(object, offset), old, new) == old as u32)
                .into())
        }
        // A successful exchange gives back `old`, which must not be mistaken for a refusal.
        "compareAndExchangeLong" => new_leaf!(|_, object, offset, old, new| {
            if old == LEAF_DECLINED { LEAF_DECLINED } else { exchange_long(place(object, offset), old, new) }
        }),
        "compareAndSetLong" => {
            new_leaf!(|_, object, offset, old, new| (exchange_long(place(object, offset), old, new) == old).into())
        }
        "loadFence" | "storeFence" => new_leaf!(|_| 0),
        "fullFence" => new_leaf!(|_| {
            fence(SeqCst);
            0
        }),
        _ => return memory::find_leaf(name),
    })
}

macro_rules! exchanges {
    ($($name:ident: $atomic:ty, $type:ty;)*) => {$(
        /// Stores `new` if the place holds `old`, and gives what it held.
        ///
        /// # Safety
        /// `address` must be that of an aligned value of this size.
        #[inline(always)]
        unsafe fn $name(address: usize, old: u64, new: u64) -> $type {
            // SAFETY: by the caller.
            let cell = unsafe { <$atomic>::from_ptr(address as *mut $type) };
            cell.compare_exchange(old as $type, new as $type, SeqCst, SeqCst).unwrap_or_else(|seen| seen)
        }
    )*};
}

exchanges! {
    exchange_int: AtomicU32, u32;
    exchange_long: AtomicU64, u64;
}

/// # Safety
/// `address` must be that of a reference, and `new` must be null or live.
#[inline(always)]
unsafe fn exchange_reference(address: usize, old: u64, new: u64) -> u32 {
    // SAFETY: by the caller.
    let seen = unsafe { exchange_int(address, old, new) };
    mark_card(address);
    seen
}

/// The field of a `java.lang.reflect.Field`, which must be static or not as expected.
fn reflected(thread: &Thread, field: &Obj, is_static: bool) -> Result<&'static Field> {
    let found = Some(crate::reflect::member::field_of(field));
    found
        .filter(|field| field.is_static() == is_static)
        .ok_or_else(|| thread.throw_without_message(exception::ILLEGAL_ARGUMENT))
}

fn element_bytes(thread: &Thread, array: &Class) -> Result<usize> {
    let not_array = || thread.throw(exception::ILLEGAL_ARGUMENT, format!("{array} is not an array class"));
    array.component.map(|component| component.kind.bytes()).ok_or_else(not_array)
}

/// `time` is a deadline in milliseconds since the epoch, or else a span in nanoseconds with zero for no limit.
fn park(thread: &Thread, _: Obj, is_deadline: bool, time: i64) -> Result<()> {
    let timeout = match is_deadline {
        true => {
            let now = Duration::from_nanos(nanoseconds(libc::CLOCK_REALTIME) as u64);
            Some(Duration::from_millis(time.max(0) as u64).saturating_sub(now))
        }
        false => (time != 0).then(|| Duration::from_nanos(time.max(0) as u64)),
    };
    thread.park(timeout)
}
