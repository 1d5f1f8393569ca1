//! Reloading an app whose generations would harm each other without being refused anything.

use std::sync::LazyLock;

use crate::apps::{Files, compile, probe};
use crate::harness::{native_library, poll};
use crate::server::{Server, send};
use crate::written::WRITER;

static KEEPER: LazyLock<Files> = LazyLock::new(|| compile("keeper/keeper/Keeper.java").below("WEB-INF/classes"));

fn keeper(keep: &str) -> Files {
    probe(1).and(KEEPER.clone()).and(WRITER.clone().below("WEB-INF/classes")).with_parameter("keep", keep)
}

/// Serves it as the apps `war` and `folder`.
fn in_both_forms(app: &Files) -> Server {
    let mut server = Server::new();
    server.write("webapps/war.war", app.zip());
    app.write(&server, "webapps/folder");
    start(&mut server, ["war", "folder"]);
    server
}

/// A reload would join a first start that is under way.
fn start(server: &mut Server, apps: [&str; 2]) {
    server.start(&[]);
    apps.iter().for_each(|app| drop(server.get(&format!("/{app}/kept")).ok()));
}

fn reload(server: &Server, app: &str) {
    server.api("POST", &format!("/api/apps/{app}/reload"));
}

#[test]
fn a_library_that_takes_locks_is_unloaded_before_its_next_copy_is_loaded() {
    let mut server = Server::new();
    native_library("tests/apps/keeper/locks.c", &server.path("locks.so"));
    native_library("tests/apps/holder/library.c", &server.path("harmless.so"));
    server.variables.push(("LOADED_MARKER", server.path("loaded").display().to_string().leak()));
    server.write("webapps/locks.war", keeper("locks.so").zip());
    server.write("webapps/harmless.war", keeper("harmless.so").zip());
    start(&mut server, ["locks", "harmless"]);
    reload(&server, "harmless");
    assert!(!server.log().contains("stops first"), "{}", server.log());

    server.under_load("/locks/probe/version", || reload(&server, "locks"));
    assert_eq!(server.get("/locks/kept").ok(), "true");
    server.admin("PUT", "/api/apps/locks.war", &keeper("locks.so").with("other.txt", "").zip()).ok();
    assert_eq!(server.get("/locks/kept").ok(), "true");
    assert_eq!(server.log().matches("takes locks or ports unseen, so the old generation stops first").count(), 2);
}

#[test]
fn neither_an_old_nor_a_failed_generation_cleans_up_under_the_one_that_serves() {
    let server = in_both_forms(&keeper("spool"));
    for app in ["war", "folder"] {
        server.under_load(&format!("/{app}/probe/version"), || reload(&server, app));
        server.await_only_generation(app);
        assert_eq!(server.get(&format!("/{app}/kept")).ok(), "true", "{app}");
        server.write("fail-once", "");
        assert_eq!(server.admin("POST", &format!("/api/apps/{app}/reload"), b"").status, 422);
        assert_eq!(server.get(&format!("/{app}/kept")).ok(), "true", "{app}");
    }
    assert!(server.log().contains("temp/spool\", which two generations would share"));
}

#[test]
fn a_first_write_during_a_start_is_not_erased() {
    for app in ["war", "folder"] {
        let server = in_both_forms(&keeper("notes"));
        server.write("wait-once", "");
        std::thread::scope(|scope| {
            scope.spawn(|| reload(&server, app));
            poll(|| (!server.path("wait-once").exists()).then_some(())).expect("a start");
            assert_eq!(server.get(&format!("/{app}/kept?note=a")).ok(), "a");
            server.write("gate", "");
        });
        assert_eq!(server.get(&format!("/{app}/kept?note=b")).ok(), "ab", "{app}");
    }
}

#[test]
fn a_first_write_by_a_request_from_before_the_reload_restarts_the_app() {
    let server = in_both_forms(&keeper("notes"));
    let gate = server.path("gate");
    std::thread::scope(|scope| {
        scope.spawn(|| server.get(&format!("/war/root/WEB-INF/notes?write=late&gate={}", gate.display())).ok());
        server.await_app("war", |app| app["in_flight"] == 1);
        reload(&server, "war");
        server.write("gate", "");
    });
    server.await_text("/war/kept", "late");
}

#[test]
fn what_an_earlier_run_has_written_counts() {
    let mut server = in_both_forms(&keeper("notes"));
    server.get("/war/kept?note=a").ok();
    server.get("/folder/temp/index?write=a").ok();
    server.kill();
    start(&mut server, ["war", "folder"]);
    ["war", "folder"].iter().for_each(|app| reload(&server, app));
    assert_eq!(server.log().matches("so the old generation stops first").count(), 2);
}

#[test]
fn pages_uploaded_parts_and_the_owners_edits_are_not_the_apps_writes() {
    let server = in_both_forms(&keeper("notes").with("page.jsp", "page"));
    server.write("webapps/folder/edited.html", "edited");
    let part = "x".repeat(1 << 20);
    let body = format!("--b\r\nContent-Disposition: form-data; name=file; filename=f\r\n\r\n{part}\r\n--b--\r\n");
    for app in ["war", "folder"] {
        assert_eq!(server.get(&format!("/{app}/page.jsp")).ok(), "page");
        let headers = [("Content-Type", "multipart/form-data; boundary=b")];
        assert_eq!(send("POST", &format!("{}/{app}/kept", server.url), &headers, body.as_bytes()).ok(), "1048576");
        reload(&server, app);
    }
    assert!(!server.log().contains("stops first"), "{}", server.log());
}

#[test]
fn in_development_an_apps_own_writes_start_no_generation() {
    let mut server = Server::new();
    keeper("state").with("WEB-INF/state.xml", "<new/>").write(&server, "webapps/app");
    server.start(&["--dev"]);
    assert_eq!(server.get("/app/kept").ok(), "true");
    assert_eq!(server.await_app("app", |_| true)["generation"], 1);
    assert!(server.log().contains("the app writes \"WEB-INF/state.xml\""));

    server.write("webapps/app/WEB-INF/beans.xml", "<beans/>");
    assert_eq!(server.get("/app/kept").ok(), "true");
    assert_eq!(server.await_app("app", |_| true)["generation"], 2);
    assert!(server.log().contains("since WEB-INF/beans.xml has changed"));
}
