//! Carries request and response bodies between Java and an exchange.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use serde_json::json;
use serval_http::files::{self, Piece};
use serval_http::{Exchange, Response};
use serval_vm::{JavaError, Object, Value};

use super::{Call, Class, Outcome};
use crate::response_head::{self, latin_1, parse_headers};
use crate::{Generation, exchanges};

const LAST: i64 = 1;
const NO_WAIT: i64 = 2;
const SWITCH: i64 = 4;
const EVENT_STREAM: i64 = 8;

pub(super) fn register(class: &Class) {
    class.add("begin", "(JITTJ[BII)V", begin);
    class.add("write", "(J[BIII)V", write);
    class.add("read", "(J[BII)I", read);
    class.add("sendFile", "(JITTJTJ)V", |call| {
        let (start, length) = (call.size(6) as u64, call.size(4) as u64);
        let mut response = head(call, Some(length));
        *response.body_mut() =
            files::body(call.io(File::open(call.text(5)?))?, vec![Piece::Range(start..start + length)]);
        exchange(call)?.respond(response);
        Ok(Value::Void)
    });
    class.add("finishWithTrailers", "(JT)V", |call| {
        let trailers = parse_headers(&call.text(1)?);
        if_open(call, |exchange| exchange.finish(Some(trailers)))
    });
    class.add("noteUser", "(JT)V", |call| if_open(call, |exchange| exchange.note_user(|| call.optional_text(1))));
    class.add("abort", "(J)V", |call| if_open(call, Exchange::abort));
    class.add("end", "(J)V", |call| {
        exchanges::end(call.number(0));
        Ok(Value::Void)
    });
    class.add("pollRead", "(JR)I", |call| {
        let ready = exchange(call)?.poll_readable(&mut Context::from_waker(&waker(call)));
        Ok(Value::Int(match ready {
            Poll::Ready(count) => call.io(count)? as i32,
            Poll::Pending => -1,
        }))
    });
    class.add("pollWrite", "(JR)Z", |call| {
        let ready = exchange(call)?.poll_writable(&mut Context::from_waker(&waker(call)));
        Ok(Value::Boolean(ready.map(|outcome| call.io(outcome))?.is_ready()))
    });
    class.add("onDisconnect", "(JR)V", |call| if_open(call, |exchange| exchange.on_disconnect(waker(call))));
    class.add("requestTrailers", "(J)T", |call| {
        let trailers =
            exchanges::get(call.number(0)).and_then(|exchange| exchange.request_trailers()).unwrap_or_default();
        let lines = trailers.iter().map(|(name, value)| format!("{name}\n{}\n", latin_1(value)));
        call.return_text(Some(&lines.collect::<String>()))
    });
    class.add("tlsSession", "(J)[B", |call| {
        let exchange = exchanges::get(call.number(0));
        call.return_tree(exchange.as_ref().and_then(|exchange| exchange.connection.tls.as_ref()).map(|tls| {
            let certificates = hex::encode(&tls.client_certificates);
            json!({ "protocol": tls.protocol, "cipher_suite": tls.cipher_suite, "certificates": certificates })
        }))
    });
}

fn begin(call: Call) -> Outcome {
    let (exchange, body, flags) = (exchange(call)?, copy(call, 5, 0, call.size(6))?, call.number(7));
    // The connection tells the length of a whole body by itself, and more cheaply.
    let is_implied = |length: u64| flags & LAST != 0 && length == body.len() as u64 && length > 0;
    let mut response = head(call, u64::try_from(call.number(4)).ok().filter(|&length| !is_implied(length)));
    if flags & SWITCH != 0 {
        call.io(exchange.switch_protocols(response))?;
    } else if flags & LAST != 0 {
        *response.body_mut() = body.into();
        exchange.respond(response);
    } else {
        call.io(exchange.begin(response, body))?;
        if flags & EVENT_STREAM != 0 {
            exchanges::note_event_stream(call.number(0));
        }
    }
    Ok(Value::Void)
}

fn write(call: Call) -> Outcome {
    let (exchange, flags) = (exchange(call)?, call.number(4));
    if flags & (LAST | NO_WAIT) == 0 {
        call.io(exchange.wait_writable())?;
    }
    call.io(exchange.write(copy(call, 1, call.size(2), call.size(3))?, flags & LAST != 0))?;
    Ok(Value::Void)
}

fn read(call: Call) -> Outcome {
    let data = call.io(exchange(call)?.read(call.size(3)))?;
    call.env.write_bytes(call.object(1)?, call.size(2), &data);
    Ok(Value::Int(if data.is_empty() { -1 } else { data.len() as i32 }))
}

fn exchange(call: Call) -> Result<Arc<Exchange>, JavaError> {
    call.io(exchanges::get(call.number(0)).ok_or_else(|| io::Error::other("the request has ended")))
}

fn if_open(call: Call, action: impl FnOnce(&Exchange)) -> Outcome {
    exchanges::get(call.number(0)).inspect(|exchange| action(exchange));
    Ok(Value::Void)
}

fn copy(call: Call, array: usize, offset: usize, count: usize) -> Result<Bytes, JavaError> {
    Ok(if count == 0 { Bytes::new() } else { call.env.byte_range(call.object(array)?, offset..offset + count).into() })
}

/// From the status, type and headers in arguments 1 to 3.
fn head(call: Call, length: Option<u64>) -> Response {
    let media_type = call.optional_object(2).map(|text| response_head::media_type(call.env, text));
    let response = response_head::build(call.number(1), media_type, call.optional_text(3).as_deref(), length);
    if response.status().is_server_error() {
        exchanges::generation_of(call.number(0)).inspect(|it| _ = it.server_errors.fetch_add(1, Relaxed));
    }
    response
}

/// Runs the `Runnable` in argument 1, if there is one, on a thread of the exchange's generation.
fn waker(call: Call) -> Waker {
    struct Task(Arc<Generation>, Object);

    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            self.0.clone().execute(self.1.clone());
        }
    }

    match (exchanges::generation_of(call.number(0)), call.optional_object(1)) {
        (Some(generation), Some(task)) => Arc::new(Task(generation, task.clone())).into(),
        _ => Waker::noop().clone(),
    }
}
