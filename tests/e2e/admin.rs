//! The admin listener.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::apps::{probe, probe_classes};
use crate::server::{Server, send};

fn keys(object: &Value) -> Vec<&String> {
    object.as_object().unwrap().keys().collect()
}

#[test]
fn every_documented_operation_needs_the_token_and_answers_as_described() {
    let mut server = Server::new();
    server.start(&[]);
    assert_eq!(server.path("work/admin.token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let description = server.api("GET", "/api/openapi.json");
    for (template, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters") {
            server.admin("PUT", "/api/apps/app.war", &probe(1).zip()).ok();
            let method = method.to_uppercase();
            let path = template.replace("{name}", if method == "PUT" { "app.war" } else { "app" });
            let is_open = operation["security"].as_array().is_some_and(Vec::is_empty);
            for headers in [&[][..], &[("Authorization", "Bearer wrong")], &[("Authorization", "Bearer")]] {
                let status = send(&method, &format!("{}{path}", server.admin_url), headers, b"").status;
                assert_eq!(status, if is_open { 200 } else { 401 }, "{method} {path}");
            }
            let body = if method == "PUT" { probe(2).zip() } else { Vec::new() };
            let answer = server.admin(&method, &path, &body).ok();
            let schema = &operation["responses"]["200"]["content"]["application/json"]["schema"];
            if let Some(reference) = schema["$ref"].as_str().or(schema["items"]["$ref"].as_str()) {
                let answer: Value = serde_json::from_str(&answer).unwrap();
                let described = &description.pointer(&reference[1..]).unwrap()["properties"];
                for object in answer.as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice) {
                    assert_eq!(keys(object), keys(described), "{method} {path}");
                }
            }
        }
    }
    assert_eq!(server.admin("GET", "/api/gc", b"").status, 405);
    assert_eq!(server.admin("POST", "/api/apps/nothing/reload", b"").status, 404);
}

#[test]
fn figures_come_from_the_vm() {
    let mut server = Server::new();
    server.configure("[apps.lean]\ndelegate = true");
    server.write("webapps/heavy.war", probe(1).zip());
    server.write("webapps/lean.war", probe(1).zip());
    server.write("lib/probe.jar", probe_classes(2).zip());
    server.start(&["--max-heap", "128m"]);
    assert_eq!(server.get("/heavy/probe/version").ok(), "version-1");
    assert_eq!(server.get("/lean/probe/loader").ok(), "common");

    let loaders = server.api("GET", "/api/loaders");
    let by = |key: &str, value: &Value| loaders.as_array().unwrap().iter().find(|loader| loader[key] == *value);
    let heavy = by("name", &"heavy#1".into()).unwrap();
    let lineage: Vec<_> =
        std::iter::successors(Some(heavy), |loader| by("id", &loader["parent"])).map(|it| &it["name"]).collect();
    assert_eq!(lineage, ["heavy#1", "common", "system", "platform", "bootstrap"]);
    assert!(heavy["classes"].as_u64() >= Some(3) && heavy["metadata_bytes"].as_u64() > Some(0), "{heavy}");
    assert_eq!(
        [&heavy["delegation"], &by("app", &"lean".into()).unwrap()["delegation"]],
        ["child-first", "parent-first"]
    );

    server.get("/heavy/probe/ballast?20000000").ok();
    let heap = server.api("POST", "/api/gc");
    let live = |app: &str| heap["apps"][app]["live_bytes"].as_u64().unwrap() / 10_000_000;
    assert_eq!((live("heavy"), live("lean"), heap["max_bytes"].as_u64()), (2, 0, Some(128 << 20)), "{heap}");
    assert!(server.admin("GET", "/metrics", b"").ok().contains("\nserval_app_up{app=\"heavy\"} 1\n"));
    assert!(server.admin("GET", "/api/threads", b"").ok().contains("Reference Handler"));
}

#[test]
fn an_upload_stays_in_webapps_and_a_failed_one_changes_nothing() {
    let mut server = Server::new();
    server.configure("[deploy]\nmax-unpacked-size = '32k'");
    server.start(&[]);
    let good = probe(1).zip();
    server.admin("PUT", "/api/apps/a%23b.war", &good).ok();
    for (name, body, status) in [
        ("..%2Fescaped.war", &b""[..], 400),
        (".hidden.war", b"", 400),
        ("a.txt", b"", 400),
        ("a%23b.war", &good[..100], 422),
        ("a%23b.war", &probe(2).with_parameter("fail", "no database").zip(), 422),
        ("a%23b.jar", &good, 409),
        ("new.war", b"no archive", 422),
        ("new.war", &[0; 33_000], 413),
    ] {
        assert_eq!(server.admin("PUT", &format!("/api/apps/{name}"), body).status, status, "{name}");
    }
    assert_eq!(server.get("/a/b/probe/version").ok(), "version-1");
    assert_eq!(fs::read(server.path("webapps/a#b.war")).unwrap(), good);
    assert_eq!(fs::read_dir(server.path("webapps")).unwrap().count(), 1);
    assert_eq!(server.api("GET", "/api/apps").as_array().unwrap().len(), 1);
}
