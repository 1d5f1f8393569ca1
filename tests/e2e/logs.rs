//! The log, and what apps write to it.

use std::fs;

use serde_json::{Value, json};

use crate::apps::probe;
use crate::server::{Server, send};

/// The log of a server whose app `a#b` has printed and logged.
fn log_with(settings: &str) -> String {
    let mut server = Server::new();
    server.configure(settings);
    server.write("webapps/a#b.war", probe(1).zip());
    server.start(&[]);
    server.get("/a/b/probe/print").ok();
    server.api("POST", "/api/apps/a%23b/reload");
    server.await_only_generation("a#b");
    server.log()
}

#[test]
fn whatever_an_app_writes_carries_its_name() {
    let log = log_with("");
    for line in [
        " INFO a#b: in two pieces €\n",
        " INFO a#b: an error\n",
        " WARN a#b: [shop.cart] 3 items\n    left\n",
        " INFO a#b: from the context\n",
        " INFO a#b: on a shared thread\n",
        " INFO a#b: unfinished\n",
        " INFO a#b: a#b.war serves /a/b/ as generation 1",
    ] {
        assert!(log.contains(line), "{line}{log}");
    }
    let untouched = log_with("[log]\ncapture = false");
    assert!(untouched.contains("\nan error\n") && untouched.contains("\nWARNING: 3 items\n"), "{untouched}");
}

#[test]
fn json_has_one_object_for_each_entry() {
    let log = log_with("[log]\nformat = 'JSON'");
    let entries: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(entries.iter().all(|entry| entry["timestamp"].as_str().is_some_and(|time| time.ends_with('Z'))));
    let of_app = entries.iter().filter(|entry| entry["app"] == "a#b");
    let of_app: Vec<_> = of_app.map(|entry| json!([entry["level"], entry["logger"], entry["message"]])).collect();
    for entry in [
        json!(["INFO", "System.out", "on a shared thread"]),
        json!(["INFO", "System.err", "an error"]),
        json!(["WARN", "shop.cart", "3 items\nleft"]),
        json!(["INFO", null, "from the context"]),
    ] {
        assert!(of_app.contains(&entry), "{entry}\n{log}");
    }
}

#[test]
fn an_app_that_fails_to_start_shows_its_root_cause_first_and_answers_503() {
    let mut server = Server::new();
    server.write("webapps/ROOT/app/probe/version", "of the root app");
    server.write("webapps/app.war", probe(1).with_parameter("fail", "no database").zip());
    server.start(&[]);
    let error = "app.war was not deployed: java.io.IOException: no database (listener probe.Probe$Start failed)";
    assert_eq!(server.await_error("app", "no database")["error"], error);
    let log = server.log();
    assert!(log.contains(&format!("ERROR app: {error}\n    java.io.IOException: no database\n    \tat ")), "{log}");
    assert!(log.contains("\n    Wrapped by: java.lang.IllegalStateException: cannot start\n    \tat "), "{log}");
    let reply = server.get("/app/probe/version");
    assert!(reply.status == 503 && !reply.text.contains("database"), "{}", reply.text);
    fs::remove_file(server.path("webapps/app.war")).unwrap();
    server.await_text("/app/probe/version", "of the root app");
}

#[test]
fn the_access_log_has_every_request_when_the_server_has_stopped() {
    let mut server = Server::new();
    server.configure("access-log = 'logs/access.log'");
    server.write("webapps/app.war", probe(1).zip());
    server.start(&[]);
    let headers = [("Referer", "http://a.example/"), ("User-Agent", "say \"hi\"")];
    send("GET", &format!("{}/app/probe/version?a=1", server.url), &headers, b"").ok();
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
    let log = fs::read_to_string(server.path("logs/access.log")).unwrap();
    let end = r#" +0000] "GET /app/probe/version?a=1 HTTP/1.1" 200 9 "http://a.example/" "say \"hi\"""#;
    assert!(log.starts_with("127.0.0.1 - - [") && log.trim_end().ends_with(end), "{log}");
}
