//! Native methods that the embedding program supplies.

use std::sync::Arc;

use parking_lot::Mutex;
use serval_runtime::native::Native;
use serval_runtime::{Loader, Method, Name, exception};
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
        let mut arguments = SmallVec::<[Value; 8]>::new();
        for &kind in method.body().parameters.iter() {
            // SAFETY: the slots hold arguments of these kinds, and are roots until this call returns.
            arguments.push(unsafe { Value::argument(slots, kind) });
            slots = &slots[kind.slots()..];
        }
        let result = thread.outside(|| function(&Env::current(), &arguments));
        let result = result.map_err(|error| error.into_thrown(thread, method.class.loader))?;
        let wrong = || thread.throw(exception::INTERNAL, format!("{method} returned {result:?}"));
        result.to_runtime(method.returns).map(|value| value.bits()).ok_or_else(wrong)
    }))
}
