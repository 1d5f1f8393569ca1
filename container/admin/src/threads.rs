//! Thread dumps.

use serval_vm::ThreadFigures;

use crate::api::Call;
use crate::json;
use crate::reply::{self, Outcome, TEXT};

pub(crate) fn dump(call: &Call) -> Outcome {
    let describe = |thread: ThreadFigures| json::Thread {
        id: thread.id,
        name: thread.name,
        state: thread.state,
        daemon: thread.is_daemon,
        deadlocked: thread.is_deadlocked,
        app: thread.tenant.and_then(|tenant| call.admin.deployer.owner_of(tenant)).map(|owner| owner.app),
        cpu_seconds: thread.cpu_time.as_secs_f64(),
        stack: thread.stack,
    };
    match call.text("format") {
        "" | "text" => reply::text(TEXT, call.env()?.thread_dump()),
        "json" => reply::json(&call.env()?.threads().into_iter().map(describe).collect::<Vec<_>>()),
        _ => Err(call.refuse("format", "text or json")),
    }
}
