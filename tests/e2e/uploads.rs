//! What overlapping uploads, kills and undeploys leave in `webapps`.

use std::fs;

use serde_json::json;

use crate::apps::{probe, web_xml};
use crate::harness::{poll, run};
use crate::server::Server;

const VERSION: &str = "/app/probe/version";

/// A version whose start waits for the file `gate`, and then fails or not.
fn gated(server: &Server, version: u8, fails: bool) -> Vec<u8> {
    let parameter = |name: &str, value: &str| {
        format!("<context-param><param-name>{name}</param-name><param-value>{value}</param-value></context-param>")
    };
    let failure = if fails { parameter("fail", "no database") } else { String::new() };
    let gate = parameter("gate", server.path("gate").to_str().unwrap());
    probe(version).with("WEB-INF/web.xml", web_xml(&(gate + &failure))).zip()
}

fn serving() -> Server {
    let mut server = Server::new();
    server.write("webapps/app.war", probe(1).zip());
    server.start(&[]);
    assert_eq!(server.get(VERSION).ok(), "version-1");
    server
}

fn await_starting(server: &Server) {
    poll(|| (server.loaders_of("app").len() == 2).then_some(())).unwrap();
}

#[test]
fn overlapping_uploads_take_turns() {
    for (first_fails, second_fails, winner) in [(true, true, 1), (false, true, 2), (true, false, 3), (false, false, 3)]
    {
        let server = serving();
        let archives = [probe(1).zip(), gated(&server, 2, first_fails), gated(&server, 3, second_fails)];
        let upload = |index: usize| server.admin("PUT", "/api/apps/app.war", &archives[index]).status;
        std::thread::scope(|scope| {
            let first = scope.spawn(|| upload(1));
            await_starting(&server);
            let second = scope.spawn(|| upload(2));
            poll(|| (fs::read_dir(server.path("webapps")).unwrap().count() == 3).then_some(())).unwrap();
            server.write("gate", "");
            let expected = [first_fails, second_fails].map(|fails| if fails { 422 } else { 200 });
            assert_eq!([first.join().unwrap(), second.join().unwrap()], expected);
        });
        assert_eq!(server.get(VERSION).ok(), format!("version-{winner}"));
        assert!(fs::read(server.path("webapps/app.war")).unwrap() == archives[winner - 1]);
        assert_eq!(server.api("GET", "/api/apps/app")["error"], json!(null));
    }
}

#[test]
fn an_upload_gives_way_to_a_later_change_in_webapps() {
    let server = serving();
    std::thread::scope(|scope| {
        let upload = scope.spawn(|| server.admin("PUT", "/api/apps/app.war", &gated(&server, 2, false)).status);
        await_starting(&server);
        server.write("webapps/app.war", probe(3).zip());
        server.write("gate", "");
        assert_eq!(upload.join().unwrap(), 409);
    });
    server.await_text(VERSION, "version-3");
}

#[test]
fn a_kill_while_an_upload_starts_leaves_the_good_archive() {
    let mut server = serving();
    server.write("app.war", gated(&server, 2, false));
    let mut deploy = server.command(&["deploy", "app.war"]);
    let upload = std::thread::spawn(move || run(&mut deploy).code);
    await_starting(&server);
    server.kill();
    assert_eq!(upload.join().unwrap(), Some(3));
    server.start(&[]);
    assert_eq!(server.get(VERSION).ok(), "version-1");
    assert_eq!(fs::read_dir(server.path("webapps")).unwrap().count(), 1);
}

#[test]
fn the_last_good_archive_stands_in_after_a_restart_but_not_after_an_undeploy() {
    let mut server = serving();
    poll(|| server.path("data/apps/app/last-good/record").exists().then_some(())).unwrap();
    fs::write(server.path("webapps/app.war"), "half an archive").unwrap();
    server.kill();
    server.start(&[]);
    assert_eq!(server.get(VERSION).ok(), "version-1");
    assert_eq!(server.await_error("app", "not a zip archive")["state"], "running");

    server.api("DELETE", "/api/apps/app");
    server.write("webapps/app.war", "half an archive");
    assert_eq!(server.await_error("app", "not a zip archive")["state"], "failed");
}

#[test]
fn undeploying_deletes_only_the_archive_that_serves_and_says_so() {
    let mut server = Server::new();
    server.write("webapps/app##1.war", probe(1).zip());
    server.write("webapps/app##2.war", probe(2).zip());
    server.write("webapps/app/upload.txt", "invoice");
    server.start(&[]);
    assert_eq!(server.get(VERSION).ok(), "version-2");
    let plan = server.api("GET", "/api/apps/app/removal");
    assert_eq!((&plan["deleted"], &plan["kept"][0]["file"]), (&json!(["app##2.war"]), &json!("app##1.war")));

    let said = run(&mut server.command(&["undeploy", "app"])).success();
    assert!(said.contains("app##2.war is deleted\n"), "{said}");
    let place_of =
        |file: &str| said.lines().find_map(|line| line.strip_prefix(&format!("{file} is kept as "))).unwrap();
    assert!(fs::read(place_of("app##1.war")).unwrap() == probe(1).zip());
    assert_eq!(fs::read_to_string(format!("{}/upload.txt", place_of("app"))).unwrap(), "invoice");
    server.kill();
    server.start(&[]);
    assert_eq!(server.get(VERSION).status, 404);
}
