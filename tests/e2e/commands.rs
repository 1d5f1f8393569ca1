//! `serval check`, `serval user` and the clients of the admin API.

use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::apps::{Files, PLUGINS, probe, probe_classes, web_xml};
use crate::harness::{SERVAL, poll, project, run, run_with_input};
use crate::server::{Server, send};

#[test]
fn an_app_is_deployed_reloaded_and_undeployed() {
    let mut server = Server::new();
    server.write("build/shop-1.0.war", probe(1).zip());
    server.write("build/broken.war", "no archive");
    server.start(&[]);
    let serval = |line: &str| run(&mut server.command(&line.split(' ').collect::<Vec<_>>()));
    assert_eq!(serval("deploy build/shop-1.0.war --name shop").success(), "shop.war serves /shop as generation 1\n");
    assert_eq!(server.get("/shop/probe/version").ok(), "version-1");
    assert_eq!(serval("reload shop").success(), "shop.war serves /shop as generation 2\n");
    assert!(serval("status").success().contains("\nshop  /shop  running  2  "));
    assert!(serval("status --json").success().contains("\"generation\": 2"));
    for (line, message) in
        [("deploy build/broken.war", "not a zip archive"), ("reload other", "no app named \"other\"")]
    {
        let ended = serval(line);
        assert!(ended.code == Some(1) && ended.stderr.contains(message), "{line}: {}", ended.stderr);
    }
    assert!(
        run(server.command(&["status"]).env("SERVAL_ADMIN_TOKEN", "wrong"))
            .stderr
            .contains("token is missing or wrong")
    );
    serval("undeploy shop").success();
    assert!(server.get("/shop/probe/version").status == 404 && !server.path("webapps/shop.war").exists());
}

#[test]
fn exit_codes_tell_a_refusal_from_wrong_usage_and_from_no_answer() {
    let mut server = Server::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let expect = |server: &Server, line: &str, code, message: &str| {
        let ended = run(&mut server.command(&line.split(' ').collect::<Vec<_>>()));
        let output = ended.stdout + &ended.stderr;
        assert!(ended.code == Some(code) && output.contains(message), "{line}: {:?} {output}", ended.code);
    };
    expect(&server, "status --json", 3, r#"{"error":"found no server in this base folder"#);
    server.write("webapps/bad.war", probe(1).with_parameter("fail", "no database").zip());
    server.write("shop.war", probe(1).zip());
    server.start(&[]);
    server.await_error("bad", "no database");
    for (line, code, message) in [
        ("deploy shop.war --name /", 0, "ROOT.war serves / as"),
        ("deploy shop.war --name /api/v1", 0, "api#v1.war serves /api/v1 as"),
        ("deploy shop.war --name store.war", 0, "store.war serves /store as"),
        ("status /api/v1", 0, "running"),
        ("undeploy /api/v1", 0, "is undeployed"),
        ("status /api/v1", 1, "no app named"),
        ("status bad", 1, "no database"),
        ("status", 0, "no database"),
        ("deploy none.war --json", 1, r#"{"error":"cannot read none.war"#),
        ("deploy shop.war --name ../out", 1, "is not a name for an app"),
        ("deploy shop.war --name /../out", 1, "is not a name for an app"),
        ("undeploy ../conf", 1, "no app named"),
        ("status --admin https://127.0.0.1:1", 2, "has no TLS"),
        (&format!("reload shop --timeout 50ms --admin {}", silent.local_addr().unwrap()), 3, "no answer in 50ms"),
        ("completions bash", 0, "undeploy"),
    ] {
        expect(&server, line, code, message);
    }
    assert!(!server.path("out.war").exists() && server.path("conf").exists());
}

#[test]
fn an_upload_that_breaks_off_or_fails_to_start_changes_nothing() {
    let mut server = Server::new();
    server.write("webapps/app.war", probe(1).zip());
    server.start(&[]);
    server.await_app("app", |app| app["state"] == "running");
    let await_entries = |count| poll(|| (fs::read_dir(server.path("webapps")).unwrap().count() == count).then_some(()));
    let mut upload = TcpStream::connect(server.admin_url.trim_start_matches("http://")).unwrap();
    let head = format!("Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: 9999999", server.token());
    write!(upload, "PUT /api/apps/app.war HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    upload.write_all(&probe(2).zip()).unwrap();
    await_entries(2).expect("the upload is staged");
    drop(upload);
    await_entries(1).expect("the staged file is removed");

    server.write("app.war", probe(3).with_parameter("fail", "no database").zip());
    assert_eq!(run(&mut server.command(&["deploy", "app.war"])).code, Some(1));
    assert_eq!(fs::read(server.path("webapps/app.war")).unwrap(), probe(1).zip());
    assert_eq!(server.get("/app/probe/version").ok(), "version-1");
}

#[test]
fn the_release_archive_serves_a_page_outside_the_checkout() {
    let mut server = Server::new();
    let mut package = Command::new(project("package.sh"));
    let archive = run(package.env("SERVAL", SERVAL).env("CARGO_TARGET_DIR", server.path("out"))).success();
    let unpack = ["--extract", "--strip-components=1", "--file", archive.trim()];
    run(Command::new("tar").args(unpack).current_dir(server.path(""))).success();
    assert!(server.path("conf/serval.service").exists() && server.path("docs/install.md").exists());
    server.configure("");
    server.write("webapps/ROOT/sum.jsp", "${6 * 7}");
    server.program = server.path("serval");
    server.start(&[]);
    assert_eq!(server.get("/sum.jsp").ok(), "42");
}

#[test]
fn check_lists_every_problem_in_one_pass() {
    let server = Server::new();
    let class = "WEB-INF/classes/probe/Probe$Late.class";
    let mut too_new = probe(1).get(class);
    too_new[7] = 65;
    let descriptor = "<servlet><servlet-name>a</servlet-name><servlet-class>a.Missing</servlet-class></servlet>\n\
        <filter><filter-name>f</filter-name><filter-class>org.apache.catalina.filters.Unknown</filter-class></filter>";
    let app = probe(1)
        .with(class, too_new)
        .with("WEB-INF/web.xml", web_xml(descriptor))
        .with("META-INF/context.xml", "<Context><Valve className='a.Guard'/></Context>")
        .with("WEB-INF/lib/b.jar", PLUGINS.zip())
        .with(
            "WEB-INF/lib/a.jar",
            Files::default().with("plugins/Plugins.class", PLUGINS.get("plugins/Plugins.class")).zip(),
        );
    server.write("bad.war", app.zip());
    let ended = run(&mut server.command(&["check", "bad.war"]));
    for expected in [
        "Probe$Late.class: compiled for Java 21 (class version 65), but Serval runs Java 17",
        "WEB-INF/web.xml, line 2: the servlet class a.Missing is neither in the app nor in lib/",
        "WEB-INF/web.xml, line 3: the filter class org.apache.catalina.filters.Unknown is a part of Tomcat",
        "META-INF/context.xml, line 1: the valve a.Guard is not supported",
        "duplicate: WEB-INF/lib/a.jar wins over WEB-INF/lib/b.jar for plugins.Plugins\n",
        "bad.war: 4 errors; it would be refused",
    ] {
        assert!(ended.code == Some(1) && ended.stdout.contains(expected), "{expected}\n{}", ended.stdout);
    }
    server.write("good.jar", probe_classes(1).zip());
    let verdict = run(&mut server.command(&["check", "good.jar"])).success();
    assert_eq!(verdict, "good.jar: ok (1 servlet, 0 filters, 1 listener, 0 initializers)\n");
    assert!(!server.path("work").exists());
}

#[test]
fn an_added_user_can_sign_in_to_a_running_server() {
    let constraint = "<security-constraint>
          <web-resource-collection><url-pattern>/*</url-pattern></web-resource-collection>
          <auth-constraint><role-name>staff</role-name></auth-constraint>
        </security-constraint>
        <login-config><auth-method>BASIC</auth-method></login-config>
        <security-role><role-name>staff</role-name></security-role>";
    let mut server = Server::new();
    server.write("webapps/app.war", probe(1).with("WEB-INF/web.xml", web_xml(constraint)).zip());
    server.start(&[]);
    // These are ann:secret and ann:guess.
    let (right, wrong) = ("Basic YW5uOnNlY3JldA==", "Basic YW5uOmd1ZXNz");
    let ask =
        |credentials| send("GET", &format!("{}/app/probe/user", server.url), &[("Authorization", credentials)], b"");
    assert_eq!(ask(right).status, 401);
    server.write("password", "secret\r\n");
    let input = File::open(server.path("password")).unwrap().into();
    run_with_input(&mut server.command(&["user", "add", "ann", "--role", "staff,admin"]), input).success();
    assert_eq!((ask(right).ok().as_str(), ask(wrong).status), ("ann", 401));
    assert!(!fs::read_to_string(server.path("conf/users.toml")).unwrap().contains("secret"));
}
