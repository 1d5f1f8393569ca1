//! The functions that the container's Java code calls. `Native.java` and `PathLoader.java` document each.

mod exchange;
mod loader;
pub mod log;
mod services;
mod sessions;

use std::io;
use std::sync::Arc;

use serval_vm::{Env, JavaError, Object, Value, Vm};

use crate::SessionStore;
use crate::users::Users;

type Outcome = Result<Value, JavaError>;

pub fn register(vm: &'static Vm, users: Arc<Users>, session_store: Option<Arc<SessionStore>>) {
    let natives = Class { vm, name: "serval/bridge/Native" };
    exchange::register(&natives);
    log::register(vm, &natives);
    services::register(&natives, users);
    if let Some(store) = session_store {
        services::register_session_store(&natives, store);
    }
    sessions::register(&Class { vm, name: "serval/session/Handover" });
    loader::register(&Class { vm, name: "serval/boot/PathLoader" });
}

struct Class {
    vm: &'static Vm,
    name: &'static str,
}

impl Class {
    /// In `descriptor`, `T` stands for a string and `R` for a `Runnable`.
    fn add(&self, method: &str, descriptor: &str, function: impl Fn(Call) -> Outcome + Send + Sync + 'static) {
        let descriptor = descriptor.replace('R', "Ljava/lang/Runnable;").replace('T', "Ljava/lang/String;");
        self.vm
            .register_native(self.name, method, &descriptor, move |env, arguments| function(Call { env, arguments }));
    }
}

/// One call from Java. The VM has matched the arguments to the descriptor.
#[derive(Clone, Copy)]
struct Call<'a> {
    env: &'a Env,
    arguments: &'a [Value],
}

impl Call<'_> {
    fn number(&self, index: usize) -> i64 {
        match self.arguments[index] {
            Value::Int(number) => number.into(),
            Value::Long(number) => number,
            _ => unreachable!("the descriptor has a number here"),
        }
    }

    fn size(&self, index: usize) -> usize {
        self.number(index).max(0) as usize
    }

    fn optional_object(&self, index: usize) -> Option<&Object> {
        as_object(&self.arguments[index])
    }

    fn object(&self, index: usize) -> Result<&Object, JavaError> {
        self.optional_object(index)
            .ok_or_else(|| self.env.error("java/lang/NullPointerException", "an argument is null"))
    }

    fn optional_text(&self, index: usize) -> Option<String> {
        self.optional_object(index).map(|text| self.env.string(text))
    }

    fn text(&self, index: usize) -> Result<String, JavaError> {
        Ok(self.env.string(self.object(index)?))
    }

    fn return_text(&self, text: Option<&str>) -> Outcome {
        Ok(Value::Object(text.map(|text| self.env.new_string(text)).transpose()?))
    }

    fn return_bytes(&self, bytes: Option<&[u8]>) -> Outcome {
        Ok(Value::Object(bytes.map(|bytes| self.env.new_bytes(bytes)).transpose()?))
    }

    fn return_tree(&self, tree: Option<serde_json::Value>) -> Outcome {
        self.return_bytes(tree.map(|tree| crate::tree::encode(&tree)).as_deref())
    }

    /// Turns a failure into an `IOException`.
    fn io<T>(&self, outcome: io::Result<T>) -> Result<T, JavaError> {
        outcome.map_err(|error| {
            let class = match error.kind() {
                io::ErrorKind::TimedOut => "java/net/SocketTimeoutException",
                io::ErrorKind::UnexpectedEof => "java/io/EOFException",
                _ => "java/io/IOException",
            };
            self.env.error(class, &error.to_string())
        })
    }
}

pub fn object(object: Object) -> Value {
    Value::Object(Some(object))
}

pub fn as_object(value: &Value) -> Option<&Object> {
    if let Value::Object(object) = value { object.as_ref() } else { None }
}
