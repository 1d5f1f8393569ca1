//! Maps requests to what they do.

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serval_deploy::CommandError;
use serval_vm::JavaError;

use crate::{Admin, READ_TIMEOUT, figures, json, metrics, token};

type Response = http::Response<Full<Bytes>>;

const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";

/// The dashboard's files hold no data, so they need no token. Its script sends the token as a header, which a page of
/// another site cannot do.
const DASHBOARD: [(&str, &str, &str); 3] = [
    ("", "text/html; charset=utf-8", include_str!("../dashboard/index.html")),
    ("dashboard.css", "text/css", include_str!("../dashboard/dashboard.css")),
    ("dashboard.js", "text/javascript", include_str!("../dashboard/dashboard.js")),
];

struct Refusal {
    status: StatusCode,
    message: String,
    header: Option<(header::HeaderName, &'static str)>,
}

pub(crate) async fn respond(admin: Arc<Admin>, request: Request<Incoming>) -> Response {
    route(admin, request).await.unwrap_or_else(|refusal| {
        let mut response = json_response(&json::Error { error: refusal.message });
        *response.status_mut() = refusal.status;
        response.headers_mut().extend(refusal.header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    })
}

async fn route(admin: Arc<Admin>, request: Request<Incoming>) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let decoded: Vec<_> =
        head.uri.path().split('/').skip(1).map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
    let segments: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
    let method = if head.method == http::Method::HEAD { "GET" } else { head.method.as_str() };
    let allow = |methods: &'static str| match methods.split(", ").any(|allowed| allowed == method) {
        true => Ok(()),
        false => Err(Refusal {
            header: Some((header::ALLOW, methods)),
            ..Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes only {methods}"))
        }),
    };
    if let Some(&(_, media_type, text)) = DASHBOARD.iter().find(|(name, ..)| segments == [*name]) {
        return allow("GET").map(|()| response(media_type, text));
    }
    match segments[..] {
        ["healthz"] => return allow("GET").map(|()| response(TEXT, "ok\n")),
        ["readyz"] if admin.deployer.is_ready() => return allow("GET").map(|()| response(TEXT, "ready\n")),
        ["readyz"] => return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is starting or stopping")),
        _ if token::is_presented(&admin.token, &head.headers) => {}
        _ => {
            let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "the admin token is missing or wrong");
            return Err(Refusal { header: Some((header::WWW_AUTHENTICATE, "Bearer")), ..refusal });
        }
    }
    let name = segments.get(2).map(|&name| name.to_owned()).unwrap_or_default();
    let (methods, action): (_, Action) = match segments[..] {
        ["api", "apps", _] if method == "PUT" => return upload(admin, name, body).await,
        ["api", "apps"] => ("GET", |admin, _| Ok(json_response(&figures::apps(admin)))),
        ["api", "apps", _] if method == "DELETE" => ("DELETE", remove),
        ["api", "apps", _] => ("GET, PUT, DELETE", app),
        ["api", "apps", _, "reload"] => ("POST", reload),
        ["api", "loaders"] => ("GET", |admin, _| Ok(json_response(&figures::loaders(admin)))),
        ["api", "heap"] => ("GET", |admin, _| Ok(json_response(&figures::heap(admin, &attach(admin)?)))),
        ["api", "leaks"] => ("GET", |admin, _| Ok(json_response(&figures::leaks(admin)))),
        ["api", "gc"] => ("POST", collect),
        ["api", "threads"] => ("GET", |admin, _| Ok(response(TEXT, attach(admin)?.thread_dump()))),
        ["api", "openapi.json"] => ("GET", |_, _| Ok(response(JSON, include_str!("../openapi.json")))),
        ["metrics"] => {
            ("GET", |admin, _| Ok(response("text/plain; version=0.0.4; charset=utf-8", metrics::text(admin))))
        }
        _ => return Err(Refusal::new(StatusCode::NOT_FOUND, "the admin API has no such path")),
    };
    allow(methods)?;
    blocking(move || action(&admin, &name)).await
}

/// Takes the app's name from the path, if that has one. May block.
type Action = fn(&Admin, &str) -> Result<Response, Refusal>;

fn app(admin: &Admin, name: &str) -> Result<Response, Refusal> {
    let found = figures::apps(admin).into_iter().find(|app| app.name == name);
    Ok(json_response(&found.ok_or_else(|| CommandError::NoSuchApp(name.to_owned()))?))
}

fn reload(admin: &Admin, name: &str) -> Result<Response, Refusal> {
    Ok(json_response(&json::App::from(admin.deployer.reload(name)?)))
}

fn remove(admin: &Admin, name: &str) -> Result<Response, Refusal> {
    admin.deployer.remove(name)?;
    Ok(json_response(&serde_json::json!({ "removed": name })))
}

fn collect(admin: &Admin, _: &str) -> Result<Response, Refusal> {
    admin.deployer.collect();
    Ok(json_response(&figures::heap(admin, &attach(admin)?)))
}

fn attach(admin: &Admin) -> Result<serval_vm::Env, JavaError> {
    admin.vm.attach("serval-admin")
}

async fn upload(admin: Arc<Admin>, file_name: String, mut body: Incoming) -> Result<Response, Refusal> {
    let limit = admin.max_upload_bytes;
    let too_large = || {
        let message = format!("the archive is larger than the limit of {limit} bytes (deploy.max-unpacked-size)");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > limit {
        return Err(too_large());
    }
    let upload = admin.deployer.begin_upload(&file_name)?;
    let stalled = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the upload stalled");
    let mut received = 0;
    while let Some(frame) = tokio::time::timeout(READ_TIMEOUT, body.frame()).await.map_err(stalled)? {
        let data = frame.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error))?.into_data().unwrap_or_default();
        received += data.len() as u64;
        if received > limit {
            return Err(too_large());
        }
        upload.file().write_all(&data).map_err(CommandError::Io)?;
    }
    blocking(move || Ok(json_response(&json::App::from(admin.deployer.install(upload)?)))).await
}

async fn blocking(work: impl FnOnce() -> Result<Response, Refusal> + Send + 'static) -> Result<Response, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

fn json_response(value: &impl Serialize) -> Response {
    let text = serde_json::to_string_pretty(value).expect("the API's types have only text keys");
    response(JSON, text + "\n")
}

fn response(media_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
        ),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Refusal {
    fn new(status: StatusCode, message: impl Display) -> Refusal {
        Refusal { status, message: message.to_string(), header: None }
    }
}

impl From<CommandError> for Refusal {
    fn from(error: CommandError) -> Refusal {
        let status = match error {
            CommandError::NoSuchApp(_) => StatusCode::NOT_FOUND,
            CommandError::BadName(_) => StatusCode::BAD_REQUEST,
            CommandError::Outranked { .. } => StatusCode::CONFLICT,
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
