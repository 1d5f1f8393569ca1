//! What the README shows a new user.

use std::fs;
use std::process::Command;

use crate::apps::probe_classes;
use crate::harness::{SERVAL, java_home, project, run};
use crate::server::Server;

#[test]
fn the_examples_are_served_and_a_replaced_jar_is_unloaded() {
    let mut server = Server::new();
    let mut build = Command::new(project("examples/build"));
    run(build.arg(server.path("")).env("SERVAL", SERVAL).env("JAVA_HOME", java_home())).success();
    server.write("webapps/ROOT/index.html", fs::read(project("webapps/ROOT/index.html")).unwrap());
    server.start(&[]);
    assert!(server.get("/").ok().contains("Serval is running"));
    assert_eq!(server.get("/hello/").ok(), "Hello from Serval\n");
    assert_eq!(
        server.get("/app1/").ok(),
        "Hello from Greeter 1 (loader app1#1)\nVisit 1 to both apps (loader common)\n"
    );
    assert_eq!(
        server.get("/app2/").ok(),
        "Good day from Greeter 2 (loader app2#1)\nVisit 2 to both apps (loader common)\n"
    );
    let old = server.loaders_of("hello").remove(0);
    let unloaded = server.api("POST", "/api/gc")["classes_unloaded"].as_u64().unwrap();

    server.write("webapps/hello.jar", probe_classes(2).zip());
    server.await_text("/hello/probe/version", "version-2");
    assert!(server.api("POST", "/api/gc")["classes_unloaded"].as_u64().unwrap() > unloaded);
    let loaders = server.loaders_of("hello");
    assert!(loaders.iter().all(|loader| loader["id"] != old["id"] && loader["generation"] == 2), "{loaders:?}");

    let mapped = fs::read_to_string(format!("/proc/{}/maps", server.process_id())).unwrap();
    assert!(!mapped.contains("libjvm.so"), "the JDK's own VM is never loaded");
}
