//! The calls by which the library changes the VM's own state. A snapshot notes them, and a restore makes them again.

use std::sync::Arc;

use parking_lot::Mutex;
use serval_runtime::native::Native;
use serval_runtime::{Global, Kind, KnownMethod, Method, Obj, Result, Slot, Thread, Value, classes};

const MODULE: &str = "java/lang/Module";
/// A thread is not started in the process that makes the snapshot, so it is saved before its first step.
const START_THREAD: usize = 0;
static NOTED: [KnownMethod; 7] = [
    KnownMethod::new("java/lang/Thread", "start0", "()V"),
    KnownMethod::new("jdk/internal/loader/BootLoader", "setBootLoaderUnnamedModule0", "(Ljava/lang/Module;)V"),
    KnownMethod::new(
        MODULE,
        "defineModule0",
        "(Ljava/lang/Module;ZLjava/lang/String;Ljava/lang/String;[Ljava/lang/Object;)V",
    ),
    KnownMethod::new(MODULE, "addReads0", "(Ljava/lang/Module;Ljava/lang/Module;)V"),
    KnownMethod::new(MODULE, "addExports0", "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V"),
    KnownMethod::new(MODULE, "addExportsToAll0", "(Ljava/lang/Module;Ljava/lang/String;)V"),
    KnownMethod::new(MODULE, "addExportsToAllUnnamed0", "(Ljava/lang/Module;Ljava/lang/String;)V"),
];

#[derive(Default)]
struct Journal {
    /// Places in [`NOTED`].
    calls: Vec<u8>,
    /// Those of all calls, boxed.
    arguments: Vec<Option<Global>>,
}

static JOURNAL: Mutex<Option<Journal>> = Mutex::new(None);

pub(super) fn begin() {
    *JOURNAL.lock() = Some(Journal::default());
}

/// Whether this process is making a snapshot.
pub(crate) fn is_kept() -> bool {
    JOURNAL.lock().is_some()
}

pub(super) fn notes(method: &Method) -> Option<usize> {
    NOTED.iter().position(|noted| noted.get() == method)
}

/// Wraps a native method that is about to be bound, if its calls are to be noted.
pub(crate) fn observe(method: &'static Method, native: Native) -> Native {
    let Some(place) = is_kept().then(|| notes(method)).flatten() else { return native };
    Arc::new(move |thread, slots| {
        let mut arguments = Vec::new();
        for (index, kind) in method.body().parameters.iter().enumerate() {
            // SAFETY: these are the method's arguments, each of which takes one slot.
            let value = unsafe { Value::from_bits(*kind, Slot::bits(&slots[index..], *kind)) };
            let object = if *kind == Kind::Reference { value.object() } else { thread.box_value(*kind, value)? };
            arguments.push(object.as_ref().map(Global::new));
        }
        if let Some(journal) = &mut *JOURNAL.lock() {
            journal.calls.push(place as u8);
            journal.arguments.append(&mut arguments);
        }
        if place == START_THREAD { Ok(0) } else { native(thread, slots) }
    })
}

/// The calls, and an array of their arguments.
pub(super) fn end(thread: &Thread) -> Result<(Vec<u8>, Obj)> {
    let Journal { calls, arguments } = JOURNAL.lock().take().unwrap_or_default();
    Ok((calls, thread.new_array_of(classes::OBJECT.get(), arguments, |it| Ok(it.as_ref().map(Global::get)))?))
}

pub(super) fn replay(thread: &Thread, calls: &[u8], arguments: &Obj) -> Result<()> {
    let mut arguments = arguments.objects();
    for method in calls.iter().map(|place| NOTED[usize::from(*place)].get()) {
        let value = |(kind, object): (&Kind, Option<Obj>)| {
            let primitive = object.as_ref().filter(|_| *kind != Kind::Reference).and_then(Obj::unbox);
            primitive.map_or(object.into(), |(_, value)| value)
        };
        let values: Vec<Value> = method.body().parameters.iter().zip(&mut arguments).map(value).collect();
        thread.call(method, &values)?;
    }
    Ok(())
}
