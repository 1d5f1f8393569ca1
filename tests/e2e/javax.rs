//! Apps that were built for Java EE.

use crate::apps::{Files, files, maven};
use crate::server::Server;
use crate::socket::Socket;

#[test]
fn a_javax_app_runs_as_a_war_and_as_a_folder() {
    let mut server = Server::new();
    server.write("webapps/war.war", maven("tests/apps/maven", "javax/target/javax.war"));
    files("maven/javax/target/javax").write(&server, "webapps/folder");
    server.start(&[]);
    for app in ["/war", "/folder"] {
        let get = |path: &str| server.get(&format!("{app}{path}"));
        let removed = get("/old/removed");
        assert_eq!((removed.status, &*removed.text), (202, "hello #x! #y! 2 null"));
        assert_eq!(get("/old/names").ok(), "filter source old.Old$Service");
        assert_eq!(get("/old/fail").text, "500");
        assert_eq!(get("/page.jsp").ok().split_whitespace().collect::<Vec<_>>().join(" "), "1 ann 2 ann ann 3");
        assert_eq!(Socket::open(&server, &format!("{app}/socket")).answer("news"), "old news");
        assert_eq!(get("/old/unavailable").header("Retry-After"), "7");
    }
    let source = std::fs::read_to_string(server.path("webapps/folder/page.jsp")).unwrap();
    assert!(source.contains("javax.servlet"), "the app's own files must not change");
}

#[test]
fn a_translated_class_is_swapped() {
    let (mut server, class) = (Server::new(), "webapps/app/WEB-INF/classes/old/Old.class");
    maven("tests/apps/maven", "javax/target/javax.war");
    files("maven/javax/target/javax").write(&server, "webapps/app");
    server.start(&["--dev"]);
    assert!(server.get("/app/old/removed").text.starts_with("hello #x!"));
    let mut bytes = std::fs::read(server.path(class)).unwrap();
    let at = bytes.windows(4).position(|text| text == b"\0\x02#x").unwrap();
    bytes[at + 3] = b'z';
    server.write(class, bytes);
    assert!(server.get("/app/old/removed").text.starts_with("hello #z!"));
    assert!(server.log().contains("swapped 1 method body of old.Old into generation 1,"));
}

#[test]
fn an_app_of_pages_alone_is_known_by_its_descriptor() {
    let mut server = Server::new();
    let page = "<%@ page isThreadSafe='false' %><%= Thread.holdsLock(this) %> \
        <%= ((javax.servlet.http.HttpServletRequest) request).isRequestedSessionIdFromUrl() %>";
    let app = Files::default().with("WEB-INF/web.xml", "<web-app version='2.4'/>").with("index.jsp", page);
    server.write("webapps/pages.war", app.zip());
    server.start(&[]);
    assert_eq!(server.get("/pages/").ok(), "true false");
}
