//! Native methods that the embedding program supplies.

use std::sync::Arc;

use parking_lot::Mutex;
use serval_runtime::native::Native;
use serval_runtime::{self as runtime, Kind, Loader, Method, Name, Slot, exception};
use smallvec::SmallVec;

use crate::{Env, JavaError, Value};

pub type Function = dyn Fn(&Env, &[Value]) -> Result<Value, JavaError> + Send + Sync;

/// By class, name and descriptor.
static FUNCTIONS: Mutex<Vec<([Name; 3], Arc<Function>)>> = Mutex::new(Vec::new());
/// The ids of the loaders whose classes may bind to them. An app's class of the same name must not.
static ADMITTED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

pub fn register(class: &str, method: &str, descriptor: &str, function: Arc<Function>) {
    serval_jdk::set_host_natives(find);
    FUNCTIONS.lock().push(([&class.replace('.', "/"), method, descriptor].map(Name::from), function));
}

pub fn admit(loader: &Loader) {
    let mut admitted = ADMITTED.lock();
    if !admitted.contains(&loader.id) {
        admitted.push(loader.id);
    }
}

fn find(method: &'static Method) -> Option<Native> {
    if !ADMITTED.lock().contains(&method.class.loader.id) {
        return None;
    }
    let key = [&method.class.name, &method.name, &method.descriptor];
    let function = FUNCTIONS.lock().iter().rfind(|(names, _)| names.each_ref() == key)?.1.clone();
    Some(Arc::new(move |thread, mut slots| {
        let take = |kind: &Kind| {
            let bits = Slot::bits(slots, *kind);
            slots = &slots[kind.slots()..];
            // SAFETY: the slots are roots, and hold arguments of these kinds.
            Value::from_runtime(unsafe { runtime::Value::from_bits(*kind, bits) }, *kind)
        };
        let arguments: SmallVec<[Value; 8]> = method.body().parameters.iter().map(take).collect();
        let result = thread.outside(|| function(&Env::current(), &arguments));
        let result = result.map_err(|error| error.into_thrown(thread, method.class.loader))?;
        let wrong = || thread.throw(exception::INTERNAL, format!("{method} returned {result:?}"));
        result.to_runtime(method.returns).map(|value| value.bits()).ok_or_else(wrong)
    }))
}
