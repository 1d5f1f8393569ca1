//! Redeploying an app whose generations cannot run together, and that says nothing about it.

use std::net::TcpListener;
use std::sync::LazyLock;

use crate::apps::{Files, SHARED, compile, probe, web_xml};
use crate::harness::native_library;
use crate::server::Server;

static HOLDER: LazyLock<Files> = LazyLock::new(|| compile("holder/holder/Holder.java").below("WEB-INF/classes"));

fn holder(version: u8, take: &str) -> Vec<u8> {
    probe(version).and(HOLDER.clone()).with_parameter("take", take).zip()
}

fn with_library() -> (Server, String) {
    let server = Server::new();
    native_library("tests/apps/holder/library.c", &server.path("library.so"));
    let library = format!("library {}", server.path("library.so").display());
    (server, library)
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
fn whatever_the_old_generation_holds_is_handed_to_the_new() {
    let (mut server, library) = with_library();
    server.start(&[]);
    let takes = [
        format!("tidy port {}", free_port()),
        format!("untidy port {}", free_port()),
        format!("tidy socket {}", server.path("socket").display()),
        format!("untidy {library}"),
        "tidy lock tidy.lock".to_owned(),
        "untidy lock untidy.lock".to_owned(),
        "waiting lock waiting.lock".to_owned(),
        "tidy mbean test:type=Tidy".to_owned(),
        "untidy mbean test:type=Untidy".to_owned(),
        "untidy factory -".to_owned(),
    ];
    for (number, take) in takes.iter().enumerate() {
        let upload = |version| server.admin("PUT", &format!("/api/apps/a{number}.war"), &holder(version, take)).ok();
        upload(1);
        server.under_load(&format!("/a{number}/probe/version"), || drop(upload(2)));
        assert_eq!(server.get(&format!("/a{number}/probe/version")).ok(), "version-2", "{take}");
        assert_eq!(server.get(&format!("/a{number}/holds")).ok(), "true", "{take}");
    }
}

#[test]
fn a_library_is_taken_from_a_generation_that_shared_code_holds() {
    let (mut server, library) = with_library();
    server.write("lib/shared.jar", SHARED.zip());
    server.write("webapps/app.war", holder(1, &format!("untidy {library}")));
    server.start(&[]);
    server.get("/app/probe/register").ok();
    server.api("POST", "/api/apps/app/reload");
    assert_eq!(server.get("/app/holds").ok(), "true");
}

#[test]
fn a_collision_after_the_start_restarts_the_app_and_does_not_recur() {
    let mut server = Server::new();
    server.write("webapps/app.war", holder(1, "lazy lock lazy.lock"));
    server.start(&[]);
    assert_eq!(server.get("/app/holds").ok(), "true");
    let gate = server.path("gate");
    std::thread::scope(|scope| {
        scope.spawn(|| server.get(&format!("/app/probe/held?{}", gate.display())).ok());
        server.await_app("app", |app| app["in_flight"] == 1);
        server.api("POST", "/api/apps/app/reload");
        assert_eq!(server.get("/app/holds").ok(), "false");
        server.write("gate", "");
    });
    server.await_text("/app/holds", "true");
    server.api("POST", "/api/apps/app/reload");
    assert_eq!(server.get("/app/holds").ok(), "true");
}

#[test]
fn what_another_app_or_process_holds_stops_nothing() {
    let (mut server, outsider) = (Server::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    server.start(&[]);
    let port = format!("tidy port {}", outsider.local_addr().unwrap().port());
    for (number, take) in [&port, "tidy lock shared.lock", "tidy mbean test:type=Shared"].into_iter().enumerate() {
        for name in ["first", "second", "second"] {
            server.admin("PUT", &format!("/api/apps/{name}{number}.war"), &holder(1, take)).ok();
        }
        assert_eq!(server.get(&format!("/second{number}/holds")).ok(), "false");
    }
    assert!(!server.log().contains("stops first"));
}

#[test]
fn a_version_whose_early_servlet_fails_is_refused_in_either_order_and_after_a_restart() {
    let early = "<servlet><servlet-name>early</servlet-name><jsp-file>/early.jsp</jsp-file>\
                 <load-on-startup>1</load-on-startup></servlet>";
    let app = |version, init: &str| {
        let page = format!("<%! public void jspInit() {{ {init} }} %>");
        probe(version).with("WEB-INF/web.xml", web_xml(early)).with("early.jsp", page).zip()
    };
    let broken = app(2, "throw new IllegalStateException(\"bad setting\");");
    let mut server = Server::new();
    server.configure("[apps.after]\nredeploy = 'stop-first'");
    server.start(&[]);
    for name in ["beside", "after"] {
        let path = format!("/api/apps/{name}.war");
        server.admin("PUT", &path, &app(1, "")).ok();
        let refusal = server.admin("PUT", &path, &broken);
        assert!(refusal.status == 422 && refusal.text.contains("bad setting"), "{}", refusal.text);
        assert_eq!(server.get(&format!("/{name}/probe/version")).ok(), "version-1");
    }
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
    server.write("webapps/beside.war", &broken);
    server.start(&[]);
    assert_eq!(server.get("/beside/probe/version").ok(), "version-1");
}
