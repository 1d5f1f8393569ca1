//! What Java writes to the log: the container's own messages, the standard streams and `java.util.logging`.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serval_vm::{Env, Value, Vm};

use super::{Call, Class, Outcome};
use crate::{Error, embedded};

/// The targets of the events that stand for lines of the standard streams.
pub const STANDARD_OUTPUT: &str = "System.out";
pub const STANDARD_ERROR: &str = "System.err";

/// A line that grows beyond this is logged as it is.
const LONGEST_LINE: usize = 1 << 20;

/// An app, and whether it writes to `System.err`.
type Stream = (Option<String>, bool);

/// The lines that have not ended yet.
static UNFINISHED: Mutex<BTreeMap<Stream, Vec<u8>>> = Mutex::new(BTreeMap::new());

pub(super) fn register(vm: &'static Vm, natives: &Class) {
    natives.add("log", "(ITT)V", |call| log(call, Some(&call.text(1)?), None));
    Class { vm, name: "serval/boot/LogHandler" }.add("log", "(ITT)V", |call| {
        log(call, acting_app(call.env).as_deref(), call.optional_text(1).as_deref().filter(|name| !name.is_empty()))
    });
    Class { vm, name: "serval/boot/Console" }.add("append", "(Z[BII)V", append);
    let root_handlers = Class { vm, name: "serval/boot/RootHandlers" };
    root_handlers.add("actingLoader", "()Ljava/lang/Object;", |call| {
        Ok(Value::Object(call.env.acting_tenant().and_then(|tenant| call.env.loader(tenant.loader_id()))))
    });
    root_handlers.add("open", "(Ljava/lang/Object;)V", |call| {
        let class = call.env.find_class(None, "java/lang/reflect/AccessibleObject")?;
        let arguments = [call.arguments[0].clone(), Value::Boolean(true)];
        call.env.call(&call.env.method(&class, "setAccessible0", "(Z)Z")?, &arguments)?;
        Ok(Value::Void)
    });
}

/// Replaces the standard streams, and the default handler of `java.util.logging`.
pub fn capture(vm: &'static Vm, env: &Env, system_loader: &serval_vm::Object) -> Result<(), Error> {
    let loader = Mutex::new(Some(system_loader.clone()));
    Class { vm, name: "serval/boot/LogSetup" }.add("defineHandlers", "()V", move |call| {
        if let Some(loader) = loader.lock().take() {
            for class in [embedded::LOG_HANDLER_CLASS, embedded::APP_HANDLERS_CLASS, embedded::ROOT_HANDLERS_CLASS] {
                call.env.define_class(Some(&loader), class)?;
            }
        }
        Ok(Value::Void)
    });
    env.define_class(Some(system_loader), embedded::LOG_SETUP_CLASS)?;
    let console = env.define_class(Some(system_loader), embedded::CONSOLE_CLASS)?;
    env.call(&env.method(&console, "install", "()V")?, &[])?;
    Ok(())
}

/// The level and the message are arguments 0 and 2.
fn log(call: Call, app: Option<&str>, logger: Option<&str>) -> Outcome {
    let message = call.text(2)?;
    match call.number(0) {
        0 => tracing::debug!(app, logger, "{message}"),
        1 => tracing::info!(app, logger, "{message}"),
        2 => tracing::warn!(app, logger, "{message}"),
        _ => tracing::error!(app, logger, "{message}"),
    }
    Ok(Value::Void)
}

/// A tenant is named `APP#GENERATION`.
fn acting_app(env: &Env) -> Option<String> {
    Some(env.acting_tenant()?.name().rsplit_once('#')?.0.to_owned())
}

fn append(call: Call) -> Outcome {
    let stream = (acting_app(call.env), matches!(call.arguments[0], Value::Boolean(true)));
    let bytes = call.env.byte_range(call.object(1)?, call.size(2)..call.size(2) + call.size(3));
    let mut unfinished = UNFINISHED.lock();
    let mut text = unfinished.remove(&stream).unwrap_or_default();
    let whole = memchr::memrchr(b'\n', &bytes).map(|last| text.len() + last + 1);
    text.extend(bytes);
    let rest = text.split_off(whole.unwrap_or(if text.len() > LONGEST_LINE { text.len() } else { 0 }));
    if !rest.is_empty() {
        unfinished.insert(stream.clone(), rest);
    }
    drop(unfinished);
    print(&stream, &text);
    Ok(Value::Void)
}

/// Logs what a stopping app has left without a line end.
pub fn finish_lines(app: &str) {
    let lines: Vec<_> = UNFINISHED.lock().extract_if(.., |(owner, _), _| owner.as_deref() == Some(app)).collect();
    lines.iter().for_each(|(stream, text)| print(stream, text));
}

fn print((app, is_error): &Stream, text: &[u8]) {
    let app = app.as_deref();
    for line in String::from_utf8_lossy(text).lines() {
        match is_error {
            false => tracing::info!(target: STANDARD_OUTPUT, parent: None, app, "{line}"),
            true => tracing::info!(target: STANDARD_ERROR, parent: None, app, "{line}"),
        }
    }
}
