//! The rest of what Java asks of the server: threads and timers, static files, text formats, logins and sessions.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;
use serval_http::files::{self, Description, Piece};
use serval_vm::Value;

use super::{Call, Class, Outcome};
use crate::response_head::{latin_1, parse_headers};
use crate::users::{self, Account, Users};
use crate::{Generation, SessionStore, forwarding, timers};

pub(super) fn register(class: &Class, users: Arc<Users>) {
    register_generation(class);
    register_text(class);
    class.add("selectFile", "(TTTT)[B", select_file);
    class.add("randomId", "()T", |call| call.return_text(Some(&hex::encode_upper(call.io(users::random::<16>())?))));
    let (accounts, versions) = (users.clone(), users.clone());
    let tree = |account: Account| json!(account);
    class.add("logIn", "(TT)[B", move |call| call.return_tree(users.log_in(&call.text(0)?, &call.text(1)?).map(tree)));
    class.add("account", "(T)[B", move |call| call.return_tree(accounts.account(&call.text(0)?).map(tree)));
    class.add("usersVersion", "()J", move |_| Ok(Value::Long(versions.version())));
}

pub(super) fn register_session_store(class: &Class, store: Arc<SessionStore>) {
    class.add("askSessionStore", "(TTT[B)[B", move |call| {
        let reply = store.ask(&call.text(0)?, &call.text(1)?, &call.text(2)?, &call.env.bytes(call.object(3)?));
        call.return_bytes(call.io(reply)?.as_deref())
    });
}

fn register_generation(class: &Class) {
    fn if_running(call: Call, action: impl FnOnce(Arc<Generation>)) -> Outcome {
        if let Some(generation) = Generation::find(call.number(0)) {
            action(generation);
        }
        Ok(Value::Void)
    }

    class.add("execute", "(JR)V", |call| {
        let task = call.object(1)?.clone();
        if_running(call, |generation| generation.execute(task))
    });
    class.add("schedule", "(JRJ)J", |call| {
        let task = call.object(1)?.clone();
        Ok(Value::Long(
            Generation::find(call.number(0)).map_or(0, |generation| timers::schedule(generation, task, call.number(2))),
        ))
    });
    class.add("cancel", "(J)V", |call| {
        timers::cancel(call.number(0));
        Ok(Value::Void)
    });
    class.add("forward", "(JJT[B)V", |call| {
        forwarding::forward(call.number(0), call.number(1), &call.text(2)?, call.env.bytes(call.object(3)?));
        Ok(Value::Void)
    });
    class.add("cacheFile", "(JTTT)V", |call| {
        let (path, file, media_type) = (call.text(1)?, call.text(2)?, call.optional_text(3));
        // The request at hand reports a file that cannot be read.
        if_running(call, |generation| _ = generation.files.insert(path, file.into(), media_type.as_deref()))
    });
}

fn register_text(class: &Class) {
    class.add("toJakarta", "([BI)[B", |call| {
        let mut text = vec![0; call.size(1)];
        call.env.read_bytes(call.object(0)?, 0, &mut text);
        call.return_bytes(serval_webapp::javax::translate(&text).as_deref())
    });
    class.add("mediaType", "(T)T", |call| call.return_text(files::media_type(&call.text(0)?)));
    class.add("canonicalize", "(T)T", |call| {
        call.return_text(serval_http::path::canonicalize(&call.text(0)?).ok().as_deref())
    });
    class.add("formatDate", "(J)T", |call| {
        call.return_text(Some(&files::format_date(UNIX_EPOCH + Duration::from_millis(call.size(0) as u64))))
    });
    class.add("parseDate", "(T)J", |call| {
        let age = httpdate::parse_http_date(&call.text(0)?).ok().and_then(|date| date.duration_since(UNIX_EPOCH).ok());
        Ok(Value::Long(age.map_or(-1, |age| age.as_millis() as i64)))
    });
    class.add("errorPage", "(ITT)[B", |call| {
        call.return_bytes(Some(
            serval_http::error_page(call.number(0) as u16, &call.text(1)?, &call.text(2)?).as_bytes(),
        ))
    });
}

fn select_file(call: Call) -> Outcome {
    let description = Description::new(&call.io(std::fs::metadata(call.text(0)?))?, call.optional_text(1).as_deref());
    let method = call.text(2)?.parse().unwrap_or(http::Method::POST);
    let (response, pieces) = description.select(&method, &parse_headers(&call.text(3)?));
    let headers: serde_json::Map<_, _> =
        response.headers().iter().map(|(name, value)| (name.to_string(), latin_1(value).into())).collect();
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => json!(String::from_utf8_lossy(text)),
        Piece::Range(range) => json!({ "start": range.start, "end": range.end }),
    };
    let pieces: Vec<_> = pieces.iter().map(piece).collect();
    call.return_tree(Some(json!({ "status": response.status().as_u16(), "headers": headers, "pieces": pieces })))
}
