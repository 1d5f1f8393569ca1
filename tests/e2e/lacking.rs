//! Apps that lack a class, and Java runtimes that lack a module.

use std::fs;
use std::process::Command;

use crate::apps::{compile, web_xml};
use crate::harness::{java_home, run};
use crate::server::Server;

#[test]
fn check_names_the_class_that_a_component_lacks() {
    let (server, parts) = (Server::new(), compile("lacking/lacking/Parts.java"));
    for (absent, code, finding) in [
        ("Mark", 1, "error: lacking.Parts$Guard: the filter cannot load"),
        ("Tool", 1, "error: lacking.Parts$Page: the servlet cannot load"),
        ("Extra", 0, "warning: lacking.Parts$Start: the listener has code that cannot run"),
    ] {
        parts.write(&server, "app/WEB-INF/classes");
        assert_eq!(run(&mut server.command(&["check", "app"])).success().lines().count(), 1);
        fs::remove_file(server.path(&format!("app/WEB-INF/classes/lacking/Parts${absent}.class"))).unwrap();
        let ended = run(&mut server.command(&["check", "app"]));
        let expected = format!("{finding}: neither the app nor lib/ has lacking.Parts${absent}");
        assert_eq!((ended.code, ended.stdout.lines().next()), (Some(code), Some(&*expected)));
    }
}

#[test]
fn a_javax_filter_of_a_jakarta_app_is_named() {
    let (mut server, parts) = (Server::new(), compile("lacking/lacking/Parts.java"));
    let mut guard = parts.get("lacking/Parts$Guard.class");
    let (new, old) = (b"\0\x26Ljakarta/servlet/annotation/WebFilter;", b"\0\x24Ljavax/servlet/annotation/WebFilter;");
    let at = guard.windows(new.len()).position(|text| text == new).unwrap();
    guard.splice(at..at + new.len(), *old);
    parts.with("lacking/Parts$Guard.class", guard).write(&server, "webapps/app/WEB-INF/classes");
    let declared = "<servlet><servlet-name>a</servlet-name><servlet-class>lacking.Parts$Page</servlet-class></servlet>";
    server.write("webapps/app/WEB-INF/web.xml", web_xml(declared));
    let finding = "lacking.Parts$Guard does not run: its @WebFilter is of javax.servlet";
    let ended = run(&mut server.command(&["check", "webapps/app"]));
    assert!(ended.code == Some(1) && ended.stdout.contains(finding), "{}", ended.stdout);
    server.start(&[]);
    server.await_app("app", |app| app["state"] == "running");
    assert!(server.log().contains(finding));
}

#[test]
fn a_small_runtime_serves_or_is_refused_with_what_it_lacks() {
    let mut server = Server::new();
    for (folder, modules) in [("least", "java.instrument,java.logging,java.naming"), ("base", "java.base")] {
        let mut jlink = Command::new(java_home().join("bin/jlink"));
        run(jlink.args(["--add-modules", modules, "--output"]).arg(server.path(folder))).success();
    }
    let ended = run(&mut server.run_command(&["--java-home", "base"]));
    assert!(ended.code == Some(1) && ended.stderr.contains("lacks java.instrument"), "{}", ended.stderr);
    server.write("webapps/app.war", compile("logging/logging/Handlers.java").below("WEB-INF/classes").zip());
    server.start(&["--java-home", "least"]);
    server.get("/app/log?a-line").ok();
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
    assert!(!server.log().contains("WARN") && server.path("work/snapshot").exists());
}
