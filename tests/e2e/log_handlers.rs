//! One app's handlers and providers of logging have no part in another's.

use crate::apps::{Files, compile};
use crate::server::Server;

#[test]
fn each_app_has_its_own_root_handlers() {
    let app = compile("logging/logging/Handlers.java").below("WEB-INF/classes");
    let mut server = Server::new();
    for name in ["a", "b", "c"] {
        server.write(&format!("webapps/{name}.war"), app.zip());
    }
    server.start(&[]);
    for path in ["/a/bridge?line-1", "/b/log?line-2", "/c/reset?line-3", "/b/log?line-4", "/c/configure?line-5"] {
        server.get(path).ok();
    }
    server.get("/a/log?line-6").ok();
    server.api("POST", "/api/apps/a/reload");
    server.await_only_generation("a");
    server.get("/a/log?line-7").ok();
    server.get("/b/log?line-8").ok();
    let log = server.log();
    let lines = log.lines().filter(|line| line.contains("line-") || line.contains("the bridge"));
    let lines: Vec<&str> = lines.map(|line| line.split_once(' ').unwrap().1.trim()).collect();
    let expected = [
        "INFO a: bridged line-1",
        "ERROR b: [test] line-2",
        "ERROR b: [test] line-4",
        "ERROR c: [test] line-5",
        "INFO a: bridged line-6",
        "INFO a: the bridge is closed",
        "ERROR a: [test] line-7",
        "ERROR b: [test] line-8",
    ];
    assert_eq!(lines, expected);
    assert_eq!(server.api("GET", "/api/leaks"), serde_json::json!([]));
}

#[test]
fn jasper_does_not_use_an_apps_provider() {
    let service = "WEB-INF/classes/META-INF/services/org.apache.juli.logging.Log";
    let app = Files::default().with(service, "logging.Absent").with("index.jsp", "<%= 6 * 7 %>");
    let mut server = Server::new();
    server.write("webapps/a.war", app.zip());
    server.start(&[]);
    assert_eq!(server.get("/a/").ok(), "42");
}
