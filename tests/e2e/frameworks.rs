//! Apps made of unmodified libraries from Maven.

use crate::apps::maven;
use crate::server::{Browser, Server, between, send, setting};
use crate::socket::Socket;

fn publish(server: &Server, name: &str) {
    server.write(&format!("webapps/{name}.war"), maven("tests/apps/maven", &format!("{name}/target/{name}.war")));
}

#[test]
fn the_h2_console_runs_a_query() {
    let mut server = Server::new();
    publish(&server, "h2");
    server.start(&[]);
    let browser = Browser::default();
    let start = browser.get(&format!("{}/h2/console/", server.url)).ok();
    let session = between(&start, "jsessionid=", "'");
    let login = "driver=org.h2.Driver&url=jdbc:h2:mem:test&user=sa&password=";
    assert!(browser.submit(&format!("login.do?jsessionid={session}"), login).ok().contains("query.jsp"));
    let result =
        browser.submit(&format!("query.do?jsessionid={session}"), "sql=select+sum(x)+from+system_range(1,100)").ok();
    assert!(result.contains("<td>5050</td>"), "{result}");
}

#[test]
fn faces_and_a_servlet_share_a_weld_bean_across_a_reload() {
    let mut server = Server::new();
    publish(&server, "faces");
    server.start(&[]);
    let browser = Browser::default();
    assert!(browser.get(&format!("{}/faces/visit.xhtml", server.url)).ok().contains("visit 1"));
    assert_eq!(browser.get("injected").ok(), "visit 2");
    server.api("POST", "/api/apps/faces/reload");
    assert_eq!(browser.get("injected").ok(), "visit 3");
    server.footprint("faces");
    assert!(server.log().matches("was held by").count() < 10, "one entry stands for a whole cache");
}

#[test]
fn four_frameworks_run_side_by_side() {
    let mut server = Server::new();
    server.write("webapps/notes.war", maven("examples/spring-boot", "target/notes.war"));
    ["jersey", "wicket", "spring5"].iter().for_each(|name| publish(&server, name));
    server.start(&[]);
    jersey(&server);
    wicket(&server);
    spring_5_on_javax(&server);
    spring_boot(&server);
}

fn jersey(server: &Server) {
    let url = format!("{}/jersey/api/orders", server.url);
    let order = r#"{"item":"Tee für zwei","count":2}"#;
    assert_eq!(
        send("POST", &url, &[("Content-Type", "application/json")], order.as_bytes()).ok(),
        order.replace('2', "4")
    );
    assert_eq!(server.get("/jersey/api/orders/green%20tea").ok(), r#"{"item":"green tea","count":1}"#);
    assert_eq!(server.get("/jersey/api/orders").status, 405);
}

fn wicket(server: &Server) {
    let browser = Browser::default();
    let mut page = browser.get(&format!("{}/wicket/", server.url)).ok();
    for clicks in ["1 clicks", "2 clicks"] {
        page = browser.get(between(&page, "<a href=\"", "\"")).ok();
        assert!(page.contains(clicks), "{page}");
    }
}

fn spring_5_on_javax(server: &Server) {
    let browser = Browser::default();
    assert_eq!(browser.get(&format!("{}/spring5/visit/Ann", server.url)).ok(), "visit 1 of Ann");
    assert_eq!(browser.get("Bo").ok(), "visit 2 of Bo");
    assert_eq!(Socket::open(server, "/spring5/shout").answer("hello"), "HELLO!");
}

fn spring_boot(server: &Server) {
    let browser = Browser::default();
    let token = |page: &str| between(between(page, "name=\"_csrf\"", ">"), "value=\"", "\"").to_owned();
    let login = browser.get(&format!("{}/notes/", server.url)).ok();
    let page = browser.submit("/notes/login", &format!("username=demo&password=demo&_csrf={}", token(&login))).ok();
    assert!(page.contains("Notes of demo"), "{page}");
    assert_eq!(browser.submit("/notes/", "text=forged").status, 403);
    let page = browser.submit("/notes/", &format!("text=%3Cb%3EGr%C3%BC%C3%9Fe&_csrf={}", token(&page))).ok();
    assert!(page.contains("<li>&lt;b&gt;Grüße</li>"), "{page}");
    assert_eq!(browser.get("/notes/api/notes").ok(), r#"[{"author":"demo","text":"<b>Grüße"}]"#);

    let mut footprints = Vec::new();
    server.under_load("/notes/default-ui.css", || {
        for _ in 0..setting("REDEPLOYS", 1) {
            server.api("POST", "/api/apps/notes/reload");
            assert!(browser.get("/notes/").ok().contains("Notes of demo"), "the user stays signed in");
            footprints.push(server.footprint("notes"));
        }
    });
    assert!(footprints.iter().all(|footprint| footprint.resident_mb < 600), "{footprints:?}");
    if let [tenth, .., last] = footprints.get(9..).unwrap_or_default() {
        println!("{tenth:?} became {last:?}");
        assert!(last.resident_mb * 10 <= tenth.resident_mb * 11, "{footprints:?}");
    }
}
