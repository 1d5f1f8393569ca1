//! Projects served from their sources under `--dev`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use crate::apps::{Files, SHARED, compile, files, maven, probe};
use crate::harness::{project, run};
use crate::server::{Browser, Server};

#[test]
fn a_new_project_follows_every_save() {
    let source = "webapps/shop/src/main/java/app/HomeServlet.java";
    let mut server = Server::new();
    run(&mut server.command(&["new", "shop"])).success();
    assert_eq!(run(&mut server.command(&["new", "shop"])).code, Some(1), "nothing is overwritten");
    server.write("webapps/taken.jar", "");
    assert_eq!(run(&mut server.command(&["new", "taken"])).code, Some(1), "the archive would be served");
    fs::remove_file(server.path("webapps/taken.jar")).unwrap();
    server.start(&["--dev"]);
    let browser = Browser::default();
    let next_page = |text: &str| {
        let page = browser.get(&format!("{}/shop/", server.url));
        assert!(page.text.contains(text), "no {text} in {}", page.text);
        page
    };
    assert!(next_page("Hello from shop").ok().contains("visit number 1."));
    server.get("/shop/style.css").ok();
    assert_eq!(server.get("/shop/pom.xml").status, 404);

    server.edit(source, "int visits", "List<b> visits");
    let page = next_page("HomeServlet.java:18: error");
    assert!(page.status == 500 && page.text.contains("List&lt;b&gt; visits"), "{}", page.text);
    server.edit(source, "Hello from", "Welcome to");
    server.edit(source, "List<b> visits", "int visits");
    assert!(!next_page("Welcome to shop").ok().contains("visit number 1."), "the session is kept");

    server.edit(source, "earlier + 1", "earlier / 0");
    let page = next_page("java.lang.ArithmeticException: / by zero");
    assert!(page.status == 500 && page.text.contains("&gt;   18          int visits = "), "{}", page.text);
    server.edit(source, "earlier / 0", "earlier + 1");
    next_page("Welcome to shop").ok();

    let text = fs::read_to_string(server.path(source)).unwrap().replace("Welcome to", "Gr\u{fc}ezi");
    server.write(source, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    next_page("Gr\u{fc}ezi shop").ok();
    fs::write(server.path("backup"), text.replace("ezi", "essech")).unwrap();
    server.write(source, text.chars().map(|it| it as u8).collect::<Vec<u8>>());
    next_page("HomeServlet.java: error: the file is not in UTF-8");
    fs::rename(server.path("backup"), server.path(source)).unwrap();
    next_page("Gr\u{fc}essech shop").ok();
    for (file, text, answer) in [
        ("page.jsp", "<%= 1 + 1 %>", "2"),
        ("page.jsp", "<%= 1 + 2 %>", "3"),
        ("style.css", "p {}", "p {}"),
        ("style.css", "b {}", "b {}"),
    ] {
        server.write(&format!("webapps/shop/src/main/webapp/{file}"), text);
        assert_eq!(server.get(&format!("/shop/{file}")).ok(), answer);
    }
    assert!(!server.log().contains("new generation"));
    server.write("webapps/shop/src/main/webapp/WEB-INF/spring/beans.xml", "<beans/>");
    next_page("Gr\u{fc}essech shop").ok();
    assert!(server.log().contains("new generation, since WEB-INF/spring/beans.xml has changed"));

    assert_eq!(server.admin("DELETE", "/api/apps/shop", b"").status, 422, "sources are never deleted");
    server.admin("PUT", "/api/apps/shop.war", &probe(1).zip()).ok();
    assert!(server.admin("DELETE", "/api/apps/shop", b"").text.contains("undeploy shop.war alone"));
    server.admin("DELETE", "/api/apps/shop.war", b"").ok();
    next_page("Gr\u{fc}essech shop").ok();
    server.kill();
    server.start(&[]);
    server.await_error("shop", "served only under --dev");
    assert_eq!(server.get("/shop/pom.xml").status, 503);
}

#[test]
fn a_built_maven_project_is_served_in_place_with_its_dependencies() {
    maven("tests/apps/maven", "jersey/target/jersey.war");
    let mut server = Server::new();
    std::os::unix::fs::symlink(project("tests/apps/maven/jersey"), server.path("webapps/rest")).unwrap();
    server.start(&["--dev"]);
    assert_eq!(server.get("/rest/api/orders/tea").ok(), r#"{"item":"tea","count":1}"#);
    assert!(!server.log().contains(" sources in "), "the build's own classes are up to date");
}

#[test]
fn saves_and_the_builds_classes_take_turns() {
    let (mut server, classes) = (Server::new(), compile("swap/swap/Hot.java"));
    let (source, other) = ("webapps/app/src/main/java/swap/Hot.java", "webapps/app/src/main/java/swap/Prices.java");
    let sources = files("swap");
    server.write(source, sources.get("swap/Hot.java"));
    server.write(other, sources.get("swap/Prices.java"));
    server.write("webapps/app/src/main/resources/build.txt", "@version@");
    let classes = classes.and(compile("swap/swap/Prices.java")).with("build.txt", "1.0");
    classes.write(&server, "webapps/app/target/classes");
    server.start(&["--dev"]);
    assert_eq!(server.get("/app/hot").ok(), "[version-0]");

    server.edit(source, "version-0", "version-1");
    assert_eq!(server.get("/app/hot").ok(), "[version-1]");
    assert!(server.log().contains("compiled 1 of 2 sources"));
    // Another version shows whose classes are served.
    classes.with_version(2).write(&server, "webapps/app/target/classes");
    server.await_text("/app/hot", "[version-2]");
    fs::remove_dir_all(server.path("webapps/app/target")).unwrap();
    assert_eq!(server.get("/app/hot").ok(), "[version-2]", "a clean changes nothing");
    assert!(!server.log().contains("new generation"));

    classes.write(&server, "webapps/app/target/classes");
    server.await_text("/app/hot", "[version-0]");
    fs::remove_file(server.path(source)).unwrap();
    assert_eq!(server.get("/app/hot").status, 404, "the class of a deleted source is not served");
    server.kill();
    server.start(&["--dev"]);
    assert_eq!(server.get("/app/hot").status, 404, "nor is it after a restart");
}

#[test]
fn a_source_in_another_of_the_builds_folders_is_not_taken_for_deleted() {
    let (mut server, sources) = (Server::new(), files("swap"));
    server.write("webapps/app/src/generated/java/swap/Hot.java", sources.get("swap/Hot.java"));
    server.write("webapps/app/src/main/java/swap/Prices.java", sources.get("swap/Prices.java"));
    compile("swap/swap/Hot.java").and(compile("swap/swap/Prices.java")).write(&server, "webapps/app/target/classes");
    let package = fs::File::open(server.path("webapps/app/src/main/java/swap")).unwrap();
    package.set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
    server.start(&["--dev"]);
    assert_eq!(server.get("/app/hot").ok(), "[version-0]");
}

#[test]
fn a_change_of_declarations_reaches_every_source_that_depends_on_it() {
    let mut server = Server::new();
    let file = |name: &str| format!("webapps/app/src/main/java/app/{name}.java");
    let save = |server: &Server, name: &str, text: &str| server.write(&file(name), format!("package app; {text}"));
    let page = "import jakarta.servlet.http.*; import java.util.*;
        @jakarta.servlet.annotation.WebServlet(\"/\") public class Page extends HttpServlet {
            protected void doGet(HttpServletRequest request, HttpServletResponse response) throws java.io.IOException {
                response.getWriter().print(Middle.SIZE + \" \" + Middle.next().kind(1) + \" \" + Objects.hash());
            }
        }";
    save(&server, "Page", page);
    save(
        &server,
        "Middle",
        "class Middle { static final int SIZE = Far.SIZE; static Far next() { return new Far(); } }",
    );
    save(&server, "Far", "class Far { static final int SIZE = 1; String kind(long it) { return \"long\"; } }");
    save(&server, "Apart", "class Apart {}");
    server.start(&["--dev"]);
    let expect = |text: &str, logged: &str| {
        let (page, log) = (server.get("/app/").text, server.log());
        assert!(page.contains(text), "{page}");
        assert!(log.lines().rfind(|line| line.contains(" sources in ")).unwrap().contains(logged), "{log}");
    };
    expect("1 long 1", "compiled 4 of 4");
    server.edit(&file("Far"), "SIZE = 1;", "SIZE = 2; String kind(int it) { return \"int\"; }");
    expect("2 int 1", "compiled 3 of 4");

    let shadow = "class Objects { static int hash() { return 7; } }";
    save(&server, "Objects", shadow);
    expect("2 int 7", "compiled 2 of 5");
    fs::remove_file(server.path(&file("Objects"))).unwrap();
    expect("2 int 1", "compiled 1 of 4");
    save(&server, "Apart", &format!("class Apart {{}} {shadow}"));
    expect("2 int 7", "compiled 4 of 4");

    fs::rename(server.path(&file("Far")), server.path("Far.java")).unwrap();
    expect("Middle.java:1: error: cannot find symbol", "");
    fs::rename(server.path("Far.java"), server.path(&file("Far"))).unwrap();
    expect("2 int 7", "compiled 3 of 4");
}

/// A servlet for `/` that answers with the text of these resources.
fn page_of(resources: [&str; 2]) -> String {
    let names = resources.map(|name| format!("\"/{name}\"")).join(", ");
    format!(
        "import jakarta.servlet.http.*;
        @jakarta.servlet.annotation.WebServlet(\"/\") public class Page extends HttpServlet {{
            protected void doGet(HttpServletRequest request, HttpServletResponse response) throws java.io.IOException {{
                for (String name : new String[] {{{names}}}) {{
                    try (var in = Page.class.getResourceAsStream(name)) {{
                        response.getWriter().print(in == null ? \"-\" : new String(in.readAllBytes()));
                    }}
                }}
            }}
        }}"
    )
}

#[test]
fn the_builds_copy_of_a_resource_gives_way_to_an_edit_or_a_deletion() {
    let mut server = Server::new();
    let (beside, apart) = ("webapps/app/src/main/java/Page.html", "webapps/app/src/main/resources/apart.txt");
    server.write("webapps/app/src/main/java/Page.java", page_of(["Page.html", "apart.txt"]));
    server.write(beside, "a");
    server.write(apart, "b");
    Files::default().with("Page.html", "A").with("apart.txt", "B").write(&server, "webapps/app/target/classes");
    server.start(&["--dev"]);
    assert_eq!(server.get("/app/").ok(), "AB");
    server.write(beside, "c");
    assert_eq!(server.get("/app/").ok(), "cB");
    fs::remove_file(server.path(apart)).unwrap();
    assert_eq!(server.get("/app/").ok(), "c-");
    fs::remove_dir_all(server.path("webapps/app/target")).unwrap();
    assert_eq!(server.get("/app/").ok(), "c-");
}

#[test]
fn a_project_follows_its_jars_and_its_parents_build_file() {
    let mut server = Server::new();
    let jar = |name: &str, text: &str| Files::default().with(name, text).zip();
    let (parent, brought) = ("code/pom.xml", "code/web/src/main/webapp/WEB-INF/lib/brought.jar");
    let page = page_of(["sibling", "brought"]).replace("for (", "shared.Registry.class.getName(); for (");
    server.write("code/web/src/main/java/Page.java", page);
    server.write("code/web/pom.xml", "<project><parent/></project>");
    // In place of Maven, this lists the one jar that the parent's file names.
    let list = r#"for last; do :; done; echo "a:a:jar:1:compile:$(pwd -P)/../$(cat ../pom.xml)" >"${last#*=}""#;
    server.write("code/web/mvnw", format!("#!/bin/sh\n{list}\n"));
    fs::set_permissions(server.path("code/web/mvnw"), fs::Permissions::from_mode(0o755)).unwrap();
    server.write(parent, "first.jar");
    server.write("code/first.jar", jar("sibling", "1"));
    server.write("code/second.jar", jar("sibling", "3"));
    server.write(brought, SHARED.clone().with("brought", "a").zip());
    server.write("lib/._left-by-macos.jar", "not a jar");
    std::os::unix::fs::symlink(server.path("code/web"), server.path("webapps/app")).unwrap();
    server.configure("[deploy]\npoll = '100ms'");
    server.start(&["--dev"]);
    assert_eq!(server.get("/app/").ok(), "1a");

    server.write(brought, SHARED.clone().with("brought", "b").zip());
    assert_eq!(server.get("/app/").ok(), "1b");
    server.write("code/first.jar", jar("sibling", "2"));
    server.await_text("/app/", "2b");
    assert!(server.log().contains("since a dependency has changed"));
    server.write(parent, "second.jar");
    server.await_text("/app/", "3b");
}
