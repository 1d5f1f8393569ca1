//! Each mistake that holds a stopped generation is reported once, and nothing else is.

use serde_json::Value;

use crate::apps::{SHARED, compile};
use crate::server::Server;

fn leaks_after(path: &str) -> Vec<Value> {
    let mut server = Server::new();
    server.write("lib/shared.jar", SHARED.zip());
    server.write("webapps/app.war", compile("leaking/leaking/Leaking.java").below("WEB-INF/classes").zip());
    server.start(&["--add-opens=java.base/java.lang.ref=ALL-UNNAMED"]);
    server.get(path).ok();
    server.api("POST", "/api/apps/app/reload");
    server.api("POST", "/api/gc");
    assert!(server.loaders_of("app").iter().any(|loader| loader["state"] == "retired"));
    server.api("GET", "/api/leaks").as_array().unwrap().clone()
}

#[test]
fn one_path_stands_for_all_entries_of_a_collection() {
    let leaks = leaks_after("/app/many");
    assert!(matches!(&leaks[..], [only] if only["path"][0] == "static shared.Registry.slot"), "{leaks:?}");
}

#[test]
fn the_collectors_list_of_references_is_no_leak() {
    assert_eq!(leaks_after("/app/pending"), Vec::<Value>::new());
}
