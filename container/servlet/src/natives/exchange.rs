//! Carries request and response bodies between Java and an exchange.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::json;
use serval_http::files::{self, Piece};
use serval_http::{Exchange, Response};
use serval_vm::{JavaError, Object, Value};

use super::{Call, Class, Outcome};
use crate::{Generation, exchanges};

const LAST: i64 = 1;
const NO_WAIT: i64 = 2;
const SWITCH: i64 = 4;

pub(super) fn register(class: &Class) {
    class.add("begin", "(JITTJ[BII)V", begin);
    class.add("write", "(J[BIII)V", write);
    class.add("read", "(J[BII)I", read);
    class.add("sendFile", "(JITTJTJ)V", |call| {
        let (start, length) = (call.size(6) as u64, call.size(4) as u64);
        let mut response = head(call);
        *response.body_mut() =
            files::body(call.io(File::open(call.text(5)?))?, vec![Piece::Range(start..start + length)]);
        exchange(call)?.respond(response);
        Ok(Value::Void)
    });
    class.add("finishWithTrailers", "(JT)V", |call| {
        let trailers = parse_headers(&call.text(1)?);
        if_open(call, |exchange| exchange.finish(Some(trailers)))
    });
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
    let (exchange, mut response, flags) = (exchange(call)?, head(call), call.number(7));
    let body = copy(call, 5, 0, call.size(6))?;
    if flags & SWITCH != 0 {
        call.io(exchange.switch_protocols(response))?;
    } else if flags & LAST != 0 {
        *response.body_mut() = body.into();
        exchange.respond(response);
    } else {
        call.io(exchange.begin(response, body))?;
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

/// From the status, type, headers and length in arguments 1 to 4.
fn head(call: Call) -> Response {
    let mut response = Response::default();
    let is_final = |status: &StatusCode| !status.is_informational() || *status == StatusCode::SWITCHING_PROTOCOLS;
    let status = u16::try_from(call.number(1)).ok().and_then(|code| StatusCode::from_u16(code).ok()).filter(is_final);
    *response.status_mut() = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    if response.status().is_server_error() {
        exchanges::generation_of(call.number(0)).inspect(|it| _ = it.server_errors.fetch_add(1, Relaxed));
    }
    let headers = response.headers_mut();
    if let Some(text) = call.optional_text(3) {
        *headers = parse_headers(&text);
    }
    if let Some(media_type) = call.optional_text(2) {
        _ = headers.try_insert(CONTENT_TYPE, header_value(&media_type));
    }
    if call.number(4) >= 0 {
        _ = headers.try_insert(CONTENT_LENGTH, call.number(4).into());
    }
    response
}

/// A header that cannot be sent is left out, and logged.
pub(super) fn parse_headers(text: &str) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(6);
    let mut lines = text.split('\n');
    while let (Some(name), Some(value)) = (lines.next(), lines.next()) {
        let added = HeaderName::from_bytes(name.as_bytes())
            .is_ok_and(|name| headers.try_append(name, header_value(value)).is_ok());
        if !added {
            tracing::warn!("a response header named {name:?} cannot be sent");
        }
    }
    headers
}

/// ISO-8859-1, as the Servlet API has it, or UTF-8 for text beyond that. Control characters become spaces.
fn header_value(text: &str) -> HeaderValue {
    let plain = text.is_ascii().then(|| HeaderValue::from_str(text).ok()).flatten();
    plain.unwrap_or_else(|| {
        let text = text.replace(|c: char| c.is_ascii_control() && c != '\t', " ");
        let bytes = text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>().unwrap_or_else(|_| text.into_bytes());
        HeaderValue::from_bytes(&bytes).expect("the control characters are gone")
    })
}

pub(super) fn latin_1(value: &HeaderValue) -> String {
    value.as_bytes().iter().map(|&byte| char::from(byte)).collect()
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
