//! The server's own error page.

use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue};

use crate::Response;

/// `message` and `detail` are shown as text. The detail keeps its line breaks.
pub fn error_page(status: u16, message: &str, detail: &str) -> String {
    let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()).unwrap_or("Error");
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{status} {reason}</title>\n\
         <body style=\"font-family:sans-serif;margin:3em\">\n<h1>{status} {reason}</h1>\n"
    );
    for (element, text) in [("p", message), ("pre", detail)] {
        if !text.is_empty() {
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            page += &format!("<{element}>{text}</{element}>\n");
        }
    }
    page
}

pub fn error_response(status: StatusCode, message: &str) -> Response {
    respond(status, message, "")
}

/// A 500 for a developer's eyes.
pub fn detailed_error_response(message: &str, detail: &str) -> Response {
    respond(StatusCode::INTERNAL_SERVER_ERROR, message, detail)
}

fn respond(status: StatusCode, message: &str, detail: &str) -> Response {
    let mut response = Response::new(bytes::Bytes::from(error_page(status.as_u16(), message, detail)).into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/html;charset=utf-8"));
    response
}
