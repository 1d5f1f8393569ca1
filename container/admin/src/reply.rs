//! Answers and refusals.

use std::fmt::Display;

use bytes::Bytes;
use http::StatusCode;
use http::header::{self, HeaderName, HeaderValue};
use http_body_util::{Either, Full};
use serde::Serialize;
use serval_deploy::CommandError;
use serval_vm::JavaError;

use crate::download::Download;
use crate::json;

pub(crate) type Response = http::Response<Either<Full<Bytes>, Download>>;

pub(crate) type Outcome = Result<Response, Refusal>;

pub(crate) const JSON: &str = "application/json";
pub(crate) const TEXT: &str = "text/plain; charset=utf-8";

/// The dashboard can load nothing from elsewhere, be shown in no other page, and turn no text into markup.
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'; form-action 'none'; \
    require-trusted-types-for 'script'";

pub(crate) struct Refusal {
    status: StatusCode,
    message: String,
    header: Option<(HeaderName, HeaderValue)>,
}

pub(crate) fn json(value: &impl Serialize) -> Outcome {
    text(JSON, serde_json::to_string_pretty(value).expect("the API's types have only text keys") + "\n")
}

pub(crate) fn text(media_type: &'static str, body: impl Into<Bytes>) -> Outcome {
    Ok(response(media_type, Either::Left(Full::new(body.into()))))
}

pub(crate) fn attachment(disposition: &'static str, body: Download) -> Outcome {
    let mut response = response("application/octet-stream", Either::Right(body));
    response.headers_mut().insert(header::CONTENT_DISPOSITION, HeaderValue::from_static(disposition));
    Ok(response)
}

fn response(media_type: &'static str, body: Either<Full<Bytes>, Download>) -> Response {
    let mut response = Response::new(body);
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Refusal {
        Refusal { status, message: message.to_string(), header: None }
    }

    pub fn with_header(self, name: HeaderName, value: &str) -> Refusal {
        Refusal { header: value.parse().ok().map(|value| (name, value)), ..self }
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Response {
        let mut response = json(&json::Error { error: refusal.message }).unwrap_or_else(Response::from);
        *response.status_mut() = refusal.status;
        response.headers_mut().extend(refusal.header);
        response
    }
}

impl From<CommandError> for Refusal {
    fn from(error: CommandError) -> Refusal {
        let status = match error {
            CommandError::NoSuchApp(_) => StatusCode::NOT_FOUND,
            CommandError::BadName(_) => StatusCode::BAD_REQUEST,
            CommandError::Outranked { .. } | CommandError::Superseded(_) => StatusCode::CONFLICT,
            CommandError::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            CommandError::Stopping => StatusCode::SERVICE_UNAVAILABLE,
            CommandError::Io(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Refusal::new(status, error)
    }
}

impl From<JavaError> for Refusal {
    fn from(error: JavaError) -> Refusal {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<serval_servlet::Error> for Refusal {
    fn from(error: serval_servlet::Error) -> Refusal {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}
