//! Adding, replacing, breaking and removing apps while they are in use.

use std::fs;
use std::os::unix::fs::symlink;

use crate::apps::{Files, PLUGINS, maven, probe, probe_classes, web_xml};
use crate::harness::poll;
use crate::server::{Browser, Server};

const VERSION: &str = "/app/probe/version";

/// Puts a version of the app into `webapps`, with its descriptor's body if one is given.
type Publish = fn(&Server, u8, &str);

/// Add, replace, break, mend and remove, with no request failing in between.
fn goes_through_every_change(entry: &str, publish: Publish) {
    let mut server = Server::new();
    server.write("webapps/other.war", probe(1).zip());
    server.start(&[]);
    assert_eq!(server.get(VERSION).status, 404);
    publish(&server, 1, "");
    server.await_text(VERSION, "version-1");
    server.under_load(VERSION, || {
        publish(&server, 2, "");
        server.await_text(VERSION, "version-2");
        let failing =
            "<context-param><param-name>fail</param-name><param-value>no database</param-value></context-param>";
        for (body, cause) in [("<filter>", "line 3: malformed XML"), (failing, "no database")] {
            publish(&server, 9, body);
            assert_eq!(server.await_error("app", cause)["state"], "running");
            assert_eq!(server.get(VERSION).ok(), "version-2");
        }
        publish(&server, 3, "");
        server.await_text(VERSION, "version-3");
        server.await_app("app", |app| app["error"].is_null());
    });
    fs::rename(server.path(entry), server.path("removed")).unwrap();
    server.await_status(VERSION, 404);
    assert!(poll(|| server.loaders_of("app").is_empty().then_some(())).is_some(), "freed with nobody asking");
    assert_eq!(server.get("/other/probe/version").ok(), "version-1");
}

fn war(version: u8, body: &str) -> Files {
    probe(version).with("WEB-INF/web.xml", web_xml(body))
}

#[test]
fn a_war_renamed_into_place() {
    goes_through_every_change("webapps/app.war", |server, version, body| {
        server.write("webapps/app.war", war(version, body).zip());
    });
}

#[test]
fn a_jar_overwritten_in_place() {
    goes_through_every_change("webapps/app.jar", |server, version, body| {
        let fragment = web_xml(body).replace("web-app", "web-fragment");
        let jar = Files::default()
            .with("META-INF/web-fragment.xml", fragment)
            .with("lib/a.jar", probe_classes(version).zip());
        fs::write(server.path("webapps/app.jar"), jar.zip()).unwrap();
    });
}

#[test]
fn a_folder_written_file_by_file() {
    goes_through_every_change("webapps/app", |server, version, body| war(version, body).write(server, "webapps/app"));
}

#[test]
fn a_link_swapped() {
    goes_through_every_change("webapps/app", |server, version, body| {
        let release = format!("releases/{version}-{}", body.len());
        war(version, body).write(server, &release);
        symlink(server.path(&release), server.path("link")).unwrap();
        fs::rename(server.path("link"), server.path("webapps/app")).unwrap();
    });
}

fn serving(app: &Files, arguments: &[&str]) -> Server {
    let mut server = Server::new();
    server.write("webapps/app.war", app.zip());
    server.start(arguments);
    assert_eq!(server.get(VERSION).ok(), "version-1", "a request waits for an app that is starting");
    server
}

#[test]
fn a_half_copied_archive_leaves_the_old_generation_serving() {
    let server = serving(&probe(1), &[]);
    let next = probe(2).zip();
    server.under_load(VERSION, || {
        fs::write(server.path("webapps/app.war"), &next[..next.len() / 2]).unwrap();
        assert_eq!(server.await_error("app", "still being copied")["generation"], 1);
        fs::write(server.path("webapps/app.war"), &next).unwrap();
        server.await_text(VERSION, "version-2");
    });
}

#[test]
fn a_class_edit_redeploys_only_under_dev() {
    let class = "WEB-INF/classes/probe/Probe$Version.class";
    for dev in [false, true] {
        let mut server = Server::new();
        probe(1).with("page.txt", "old").write(&server, "webapps/app");
        server.start(if dev { &["--dev"] } else { &[] });
        server.await_app("app", |app| app["state"] == "running");
        fs::write(server.path(&format!("webapps/app/{class}")), probe(2).get(class)).unwrap();
        server.write("webapps/app/page.txt", "edited");
        server.await_text("/app/page.txt", "edited");
        // Once a later change to another app shows, the edit has been seen too.
        probe(1).write(&server, "webapps/later");
        server.await_status("/later/probe/version", 200);
        if !dev {
            assert_eq!(server.get(VERSION).ok(), "version-1");
            server.api("POST", "/api/apps/app/reload");
        }
        server.await_text(VERSION, "version-2");
    }
}

/// A request that is in flight while `meanwhile` runs ends on the classes that it began with.
fn across_a_held_request(server: &Server, meanwhile: impl FnOnce()) {
    let gate = server.path("gate");
    server.await_app("app", |app| app["in_flight"] == 0);
    std::thread::scope(|scope| {
        let held = scope.spawn(|| server.get(&format!("/app/probe/held?{}", gate.display())).ok());
        server.await_app("app", |app| app["in_flight"] == 1);
        meanwhile();
        fs::write(&gate, "").unwrap();
        assert_eq!(held.join().unwrap(), "version-1");
    });
}

#[test]
fn a_request_in_flight_finishes_on_its_generation() {
    let server = serving(&probe(1), &[]);
    across_a_held_request(&server, || {
        server.write("webapps/app.war", probe(2).zip());
        server.await_text(VERSION, "version-2");
        assert!(server.loaders_of("app").iter().any(|loader| loader["state"] == "retired"));
    });
}

#[test]
fn sessions_survive_a_redeploy_and_a_restart_that_drains() {
    let mut server = serving(&probe(1), &[]);
    let browser = Browser::default();
    let visit = |server: &Server| browser.get(&format!("{}/app/probe/visits", server.url)).ok();
    assert_eq!(visit(&server), "1");
    server.api("POST", "/api/apps/app/reload");
    assert_eq!(visit(&server), "2");
    across_a_held_request(&server, || {
        server.terminate();
        assert!(poll(|| (server.admin("GET", "/readyz", b"").status == 503).then_some(())).is_some());
    });
    assert_eq!(server.exit_code(), Some(0));
    server.start(&[]);
    assert_eq!(visit(&server), "3");
}

#[test]
fn a_killed_server_starts_again_with_a_damaged_cache() {
    let mut server = serving(&Files::default().with("WEB-INF/lib/a.jar", probe_classes(1).zip()), &[]);
    server.kill();
    for item in fs::read_dir(server.path("work/jars")).unwrap() {
        fs::write(item.unwrap().path().join("library.jar"), "PK").unwrap();
    }
    server.start(&[]);
    assert_eq!(server.get(VERSION).ok(), "version-1");
}

#[test]
fn a_database_file_is_handed_from_one_generation_to_the_next() {
    let h2 = maven("tests/apps/maven", "h2/target/h2/WEB-INF/lib/h2-2.3.232.jar");
    let app =
        |version| probe(version).with("WEB-INF/lib/h2.jar", h2.clone()).with_parameter("database", "jdbc:h2:./shop");
    let server = serving(&app(1), &[]);
    server.under_load(VERSION, || {
        server.write("webapps/app.war", app(2).zip());
        server.await_text(VERSION, "version-2");
    });
    assert_eq!(server.get("/app/probe/attribute?starts").ok(), "2");
}

#[test]
fn a_library_plugs_itself_in_unless_the_ordering_leaves_it_out() {
    let app = probe(1).with("WEB-INF/lib/plugins.jar", PLUGINS.zip());
    let server = serving(&app, &[]);
    let handled = server.get("/app/probe/attribute?handled");
    assert_eq!((handled.header("X-Stamp"), &*handled.text), ("annotated", "[Child, Grandchild, MarkedMethod, Probe]"));
    let app = app.with("WEB-INF/web.xml", web_xml("<absolute-ordering/>"));
    server.admin("PUT", "/api/apps/app.war", &app.zip()).ok();
    let handled = server.get("/app/probe/attribute?handled");
    assert_eq!((handled.header("X-Stamp"), &*handled.text), ("", "null"));
}
