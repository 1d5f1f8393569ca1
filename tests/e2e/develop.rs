//! Projects served from their sources under `--dev`.

use std::fs;

use crate::apps::maven;
use crate::harness::{poll, project, run};
use crate::server::{Browser, Server};

fn edit(server: &Server, file: &str, old: &str, new: &str) {
    server.write(file, fs::read_to_string(server.path(file)).unwrap().replace(old, new));
}

#[test]
fn a_new_project_follows_every_save() {
    let source = "webapps/shop/src/main/java/app/HomeServlet.java";
    let mut server = Server::new();
    run(&mut server.command(&["new", "shop"])).success();
    assert_eq!(run(&mut server.command(&["new", "shop"])).code, Some(1), "nothing is overwritten");
    server.start(&["--dev"]);
    let browser = Browser::default();
    let await_page = |text: &str| {
        let page = poll(|| Some(browser.get(&format!("{}/shop/", server.url))).filter(|it| it.text.contains(text)));
        page.unwrap_or_else(|| panic!("the page never had {text}"))
    };
    assert!(await_page("Hello from shop").ok().contains("visit number 1."));
    server.get("/shop/style.css").ok();
    assert_eq!(server.get("/shop/pom.xml").status, 404);

    edit(&server, source, "int visits", "List<b> visits");
    let page = await_page("HomeServlet.java:18: error");
    assert!(page.status == 500 && page.text.contains("List&lt;b&gt; visits"), "{}", page.text);
    edit(&server, source, "Hello from", "Welcome to");
    edit(&server, source, "List<b> visits", "int visits");
    assert!(!await_page("Welcome to shop").ok().contains("visit number 1."), "the session is kept");

    assert_eq!(server.admin("DELETE", "/api/apps/shop", b"").status, 422, "sources are never deleted");
    server.kill();
    server.start(&[]);
    server.await_error("shop", "served only under --dev");
    assert_eq!(server.get("/shop/pom.xml").status, 404);
}

#[test]
fn a_built_maven_project_is_served_in_place_with_its_dependencies() {
    maven("tests/apps/maven", "jersey/target/jersey.war");
    let mut server = Server::new();
    std::os::unix::fs::symlink(project("tests/apps/maven/jersey"), server.path("webapps/rest")).unwrap();
    server.start(&["--dev"]);
    assert_eq!(server.get("/rest/api/orders/tea").ok(), r#"{"item":"tea","count":1}"#);
    assert!(!server.log().contains("compiled the sources"), "the build's own classes are up to date");
}
