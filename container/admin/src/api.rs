//! Maps requests to what they do.

use std::str::FromStr;
use std::sync::Arc;

use http::{Request, StatusCode, header};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;

use crate::reply::{self, JSON, Outcome, Refusal, Response, TEXT};
use crate::{Admin, apps, classes, dashboard, heap, metrics, threads, token};

/// Every operation: its method, its path with its query parameters, and what it does. A test holds `openapi.json` to this.
const OPERATIONS: &[(&str, &str, Action)] = &[
    ("GET", "/api/apps", Blocking(|call| reply::json(&apps::all(&call.admin)))),
    ("GET", "/api/apps/{name}", Blocking(|call| reply::json(&apps::one(call)?))),
    ("PUT", "/api/apps/{name}", Upload),
    ("DELETE", "/api/apps/{name}", Blocking(apps::remove)),
    ("GET", "/api/apps/{name}/removal", Blocking(apps::plan_removal)),
    ("POST", "/api/apps/{name}/reload", Blocking(apps::reload)),
    ("GET", "/api/apps/{name}/classes/{class}", Blocking(classes::look_up)),
    ("GET", "/api/apps/{name}/histogram?limit", Blocking(heap::histogram_of_app)),
    ("GET", "/api/loaders", Blocking(|call| reply::json(&classes::loaders(&call.admin)))),
    ("GET", "/api/loaders/{id}/classes", Blocking(classes::of_loader)),
    ("GET", "/api/heap?measure", Blocking(heap::show)),
    ("GET", "/api/heap/histogram?limit", Blocking(heap::histogram)),
    ("POST", "/api/heap/dump", Blocking(heap::dump)),
    ("POST", "/api/gc", Blocking(heap::collect)),
    ("GET", "/api/leaks", Blocking(apps::leaks)),
    ("GET", "/api/threads?format", Blocking(threads::dump)),
    ("GET", "/api/openapi.json", Blocking(|_| reply::text(JSON, DESCRIPTION))),
    ("GET", "/metrics", Blocking(metrics::scrape)),
    ("GET", "/healthz", Probe(|_| reply::text(TEXT, "ok\n"))),
    ("GET", "/readyz", Probe(readiness)),
];

const DESCRIPTION: &str = include_str!("../openapi.json");

#[derive(Clone, Copy)]
enum Action {
    /// Needs no token, and answers at once even while the VM is paused.
    Probe(fn(&Admin) -> Outcome),
    Blocking(fn(&Call) -> Outcome),
    Upload,
}
use Action::{Blocking, Probe, Upload};

/// A request that has been matched to an operation.
pub(crate) struct Call {
    pub admin: Arc<Admin>,
    /// The names and values from the path and the query.
    parameters: Vec<(String, String)>,
}

pub(crate) async fn respond(admin: Arc<Admin>, request: Request<Incoming>) -> Response {
    route(admin, request).await.unwrap_or_else(Response::from)
}

async fn route(admin: Arc<Admin>, request: Request<Incoming>) -> Outcome {
    let (head, body) = request.into_parts();
    let (method, path) =
        (if head.method == http::Method::HEAD { "GET" } else { head.method.as_str() }, head.uri.path());
    if let Some((media_type, text)) = dashboard::file(path) {
        return if method == "GET" { reply::text(media_type, text) } else { Err(wrong_method("GET")) };
    }
    let at_path = OPERATIONS.iter().filter_map(|&(method, template, action)| {
        let (template, query_names) = split_template(template);
        Some((method, action, query_names, path_parameters(template, path)?))
    });
    let at_path: Vec<_> = at_path.collect();
    if !matches!(at_path[..], [(_, Probe(_), ..)]) && !token::is_presented(&admin.token, &head.headers) {
        let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "the admin token is missing or wrong");
        return Err(refusal.with_header(header::WWW_AUTHENTICATE, "Bearer"));
    }
    if at_path.is_empty() {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "the admin API has no such path"));
    }
    let methods = at_path.iter().map(|(method, ..)| *method).collect::<Vec<_>>().join(", ");
    let found = at_path.into_iter().find(|(allowed, ..)| *allowed == method);
    let (_, action, query_names, mut parameters) = found.ok_or_else(|| wrong_method(&methods))?;
    let query = head.uri.query().unwrap_or_default().split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    parameters.extend(query.filter(|(name, _)| query_names.contains(name)).map(decoded));
    let call = Call { admin, parameters };
    match action {
        Probe(answer) => answer(&call.admin),
        Blocking(work) => blocking(move || work(&call)).await,
        Upload => apps::upload(call, body).await,
    }
}

/// Gives the path, and the names of the query's parameters.
fn split_template(template: &str) -> (&str, Vec<&str>) {
    template.split_once('?').map_or((template, Vec::new()), |(path, names)| (path, names.split('&').collect()))
}

/// `None` unless the path fits the template.
fn path_parameters(template: &str, path: &str) -> Option<Vec<(String, String)>> {
    let pairs = template.split('/').zip(path.split('/'));
    let (variable, fixed): (Vec<_>, Vec<_>) = pairs.partition(|(wanted, _)| wanted.starts_with('{'));
    let fits = template.split('/').count() == path.split('/').count() && fixed.iter().all(|(wanted, is)| wanted == is);
    fits.then(|| variable.into_iter().map(|(name, value)| decoded((name.trim_matches(['{', '}']), value))).collect())
}

fn decoded((name, value): (&str, &str)) -> (String, String) {
    (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned())
}

fn wrong_method(allowed: &str) -> Refusal {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes only {allowed}"))
        .with_header(header::ALLOW, allowed)
}

fn readiness(admin: &Admin) -> Outcome {
    match admin.deployer.is_ready() {
        true => reply::text(TEXT, "ready\n"),
        false => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is starting or stopping")),
    }
}

pub(crate) async fn blocking(work: impl FnOnce() -> Outcome + Send + 'static) -> Outcome {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

impl Call {
    /// A parameter's value; empty if it was not given.
    pub fn text(&self, name: &str) -> &str {
        self.parameters.iter().find(|(given, _)| given == name).map_or("", |(_, value)| value)
    }

    /// A parameter's value, if it was given. `expected` says what it must be.
    pub fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Refusal> {
        let value = Some(self.text(name)).filter(|value| !value.is_empty());
        value.map(|value| value.parse().map_err(|_| self.refuse(name, expected))).transpose()
    }

    pub fn refuse(&self, name: &str, expected: &str) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, format!("{name} must be {expected}, not {:?}", self.text(name)))
    }

    pub fn env(&self) -> Result<serval_vm::Env, Refusal> {
        Ok(self.admin.vm.attach("serval-admin")?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;

    #[test]
    fn the_description_has_exactly_the_operations_and_their_parameters() {
        let description: Value = serde_json::from_str(DESCRIPTION).unwrap();
        let mut described = BTreeSet::new();
        for (path, operations) in description["paths"].as_object().unwrap() {
            for (method, operation) in operations.as_object().unwrap() {
                let references = operation["parameters"].as_array().into_iter().flatten();
                let parameters = references.map(|it| description.pointer(&it["$ref"].as_str().unwrap()[1..]).unwrap());
                let names = parameters.map(|it| (it["in"].as_str().unwrap(), it["name"].as_str().unwrap())).collect();
                described.insert((method.to_uppercase(), &**path, names, operation.get("security").is_some()));
            }
        }
        let real = OPERATIONS.iter().map(|&(method, template, action)| {
            let (path, in_query) = split_template(template);
            let in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
            let names = in_path.map(|name| ("path", name)).chain(in_query.into_iter().map(|name| ("query", name)));
            (method.to_owned(), path, names.collect::<Vec<_>>(), matches!(action, Probe(_)))
        });
        assert_eq!(described, real.collect());
    }
}
