//! Direct buffers over the VM's own memory: the module image, and the counters of `Perf`.

use serval_runtime::native::{Native, builtin};
use serval_runtime::{Class, Obj, Result, Thread, exception, vm};

use super::constant;
use crate::settings;

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "getNativeMap" => builtin(|thread: &Thread, path: Obj| {
            let image = settings().image.mapping();
            let is_ours = settings().jdk.image_path() == path.text();
            is_ours.then(|| direct(thread, image.as_ptr() as usize, image.len())).transpose()
        }),
        "createLong" => {
            builtin(|thread: &Thread, _this: Obj, _name: Obj, _variability: i32, _units: i32, value: i64| {
                counter(thread, value.to_ne_bytes().into())
            })
        }
        "createByteArray" => builtin(
            |thread: &Thread, _this: Obj, _name: Obj, _variability: i32, _units: i32, value: Obj, length: i32| {
                let negative = |_| thread.throw(exception::ILLEGAL_ARGUMENT, "negative length");
                let mut bytes = value.to_vec();
                bytes.resize(usize::try_from(length).map_err(negative)?, 0);
                counter(thread, bytes)
            },
        ),
        "highResCounter" => builtin(|_: &Thread| Ok(vm().started.elapsed().as_nanos() as i64)),
        "highResFrequency" => constant(1_000_000_000i64),
        // The management beans take this to mean that there are no counters.
        "attach" | "attach0" => builtin(|thread: &Thread| {
            Err::<(), _>(thread.throw(exception::ILLEGAL_ARGUMENT, "Serval has no shared performance counters"))
        }),
        _ => return None,
    })
}

/// A counter lasts as long as the VM.
fn counter(thread: &Thread, bytes: Vec<u8>) -> Result<Obj> {
    let bytes = bytes.leak();
    direct(thread, bytes.as_mut_ptr() as usize, bytes.len())
}

/// A `ByteBuffer` over memory that outlives it.
pub(crate) fn direct(thread: &Thread, address: usize, bytes: usize) -> Result<Obj> {
    thread.construct(
        Class::boot("java/nio/DirectByteBuffer"),
        "(JI)V",
        &[(address as i64).into(), (bytes as i32).into()],
    )
}
