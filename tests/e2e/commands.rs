//! `serval check`, `serval user` and the clients of the admin API.

use std::fs::{self, File};

use crate::apps::{Files, PLUGINS, probe, probe_classes, web_xml};
use crate::harness::{run, run_with_input};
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
