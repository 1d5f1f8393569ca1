//! Protections that hold on Tomcat, one case each. `differential` looks for more.

use std::sync::LazyLock;

use crate::apps::{Files, compile, web_xml};
use crate::server::{Reply, Server, send};
use crate::socket::Socket;

pub static APP: LazyLock<Files> = LazyLock::new(|| {
    let classes = compile("guarded/guarded/Annotated.java").below("WEB-INF/classes");
    classes.with("open.txt", "open").with("admin/a.txt", "secret").with("filtered/a.txt", "secret")
});

pub const ADMINS: &str = "<auth-constraint><role-name>admin</role-name></auth-constraint>";
const NOBODY: &str = "<auth-constraint/>";
const BASIC: &str = "<login-config><auth-method>BASIC</auth-method></login-config>";
pub const CONFIDENTIAL: &str =
    "<user-data-constraint><transport-guarantee>CONFIDENTIAL</transport-guarantee></user-data-constraint>";

pub fn constraint(pattern: &str, methods: &str, demand: &str) -> String {
    let collection = format!("<web-resource-collection><url-pattern>{pattern}</url-pattern>{methods}");
    format!("<security-constraint>{collection}</web-resource-collection>{demand}</security-constraint>")
}

fn servlet(name: &str, pattern: &str, declaration: &str) -> String {
    let name = format!("<servlet-name>{name}</servlet-name>");
    format!(
        "<servlet>{name}{declaration}</servlet>\
         <servlet-mapping>{name}<url-pattern>{pattern}</url-pattern></servlet-mapping>"
    )
}

fn tomcat_filter(class: &str, setting: &str, value: &str) -> String {
    format!(
        "<filter><filter-name>f</filter-name><filter-class>org.apache.catalina.filters.{class}</filter-class>\
         <init-param><param-name>{setting}</param-name><param-value>{value}</param-value></init-param></filter>\
         <filter-mapping><filter-name>f</filter-name><url-pattern>/*</url-pattern></filter-mapping>"
    )
}

fn described(body: &str) -> Files {
    APP.clone().with("WEB-INF/web.xml", web_xml(body))
}

fn in_context(attributes: &str, elements: &str) -> Files {
    APP.clone().with("META-INF/context.xml", format!("<Context {attributes}>{elements}</Context>"))
}

/// Serves the apps at `/0`, `/1` and so on, to a client that counts as a trusted proxy.
fn serve(apps: &[Files]) -> Server {
    let mut server = Server::new();
    server.configure("trusted-proxies = ['127.0.0.1']");
    apps.iter().enumerate().for_each(|(number, app)| server.write(&format!("webapps/{number}.war"), app.zip()));
    server.start(&[]);
    server
}

/// The request is a method, a path, and perhaps a header's name and value, with spaces between them.
fn ask(server: &Server, request: &str) -> Reply {
    let words: Vec<&str> = request.splitn(4, ' ').collect();
    let header = words.get(2).map(|name| (*name, words[3]));
    send(words[0], &format!("{}{}", server.url, words[1]), header.as_slice(), b"")
}

#[track_caller]
fn expect(server: &Server, cases: &[(&str, u16)]) {
    let found: Vec<_> = cases.iter().map(|&(request, _)| (request, ask(server, request).status)).collect();
    assert_eq!(found, cases);
}

#[test]
fn a_welcome_file_in_a_private_folder_is_served_only_if_it_has_a_leading_slash() {
    let app = |name: &str| {
        let list = format!("<welcome-file-list><welcome-file>{name}</welcome-file></welcome-file-list>");
        described(&list).with("WEB-INF/a.txt", "secret").with("META-INF/a.txt", "secret")
    };
    let server = serve(&["WEB-INF/a.txt", "META-INF/a.txt", "../WEB-INF/a.txt", "/WEB-INF/a.txt"].map(app));
    let refused = ["GET /0/", "GET /1/", "GET /2/admin/", "GET /3/WEB-INF/a.txt"];
    expect(&server, &refused.map(|request| (request, 404)));
    expect(&server, &[("GET /3/", 200)]);
}

#[test]
fn no_version_of_a_descriptor_turns_protections_off() {
    let closed = servlet("closed", "/closed", "<servlet-class>guarded.Annotated$Closed</servlet-class>");
    let admin = constraint("/admin/*", "", NOBODY);
    let jar = Files::default().with("META-INF/web-fragment.xml", format!("<web-fragment>{admin}</web-fragment>"));
    let app = |root: &str| {
        APP.clone().with("WEB-INF/web.xml", format!("{root}{closed}</web-app>")).with("WEB-INF/lib/a.jar", jar.zip())
    };
    let server = serve(&[
        app("<!DOCTYPE web-app PUBLIC '-//Sun Microsystems, Inc.//DTD Web Application 2.3//EN' 'a.dtd'><web-app>"),
        app("<web-app version='2.4'>"),
        app("<web-app metadata-complete='1'>"),
        app("<web-app metadata-complete='true'>").with("WEB-INF/tomcat-web.xml", web_xml(&admin)),
    ]);
    for app in 0..4 {
        let paths = ["open.txt", "closed", "admin/a.txt", "filtered/a.txt"];
        let statuses = paths.map(|path| server.get(&format!("/{app}/{path}")).status);
        assert_eq!(statuses, if app < 3 { [200, 403, 403, 403] } else { [200, 200, 403, 200] }, "app {app}");
    }
}

#[test]
fn a_dispatch_to_a_disabled_servlet_fails_before_its_filters() {
    let page = "<servlet-class>guarded.Parts$Page</servlet-class>";
    let guard = "<filter><filter-name>f</filter-name><filter-class>guarded.Parts$Guard</filter-class></filter>
        <filter-mapping><filter-name>f</filter-name><url-pattern>/off</url-pattern><dispatcher>INCLUDE</dispatcher></filter-mapping>";
    let servlets = servlet("on", "/on", page) + &servlet("off", "/off", &format!("{page}<enabled>false</enabled>"));
    let app = compile("guarded/guarded/Parts.java")
        .below("WEB-INF/classes")
        .with("WEB-INF/web.xml", web_xml(&(servlets + guard)));
    expect(&serve(&[app]), &[("GET /0/on", 200), ("GET /0/on?include=/off", 404)]);
}

#[test]
fn no_method_or_path_slips_between_the_rules() {
    let only_get = constraint("/admin/*", "<http-method>GET</http-method>", ADMINS);
    let who = "<servlet-class>guarded.Annotated$Who</servlet-class>";
    let guard = "<filter-name>guarded.Annotated$Guard</filter-name>";
    let mapping = format!("<filter-mapping>{guard}<url-pattern>/admin/*</url-pattern></filter-mapping>");
    let jar = Files::default().with("META-INF/web-fragment.xml", format!("<web-fragment>{mapping}</web-fragment>"));
    let read_only = "<init-param><param-name>allowPostAsGet</param-name><param-value>false</param-value></init-param>";
    let server = serve(&[
        described(&(only_get + &constraint("/", "", ADMINS) + BASIC)),
        described("<deny-uncovered-http-methods/>"),
        described(&servlet("off", "/admin/*", &format!("{who}<enabled>false</enabled>"))),
        described(&servlet("default", "/open.txt", read_only)),
        described(&constraint("/admin/*", "", CONFIDENTIAL)),
        described(&format!("<filter>{guard}</filter>")).with("WEB-INF/lib/a.jar", jar.zip()),
    ]);
    expect(
        &server,
        &[
            ("POST /0/admin/a.txt", 401),
            ("POST /1/some-methods", 200),
            ("PUT /1/some-methods", 403),
            ("GET /1/early", 403),
            ("GET /1/late%20one", 200),
            ("GET /2/admin/a.txt", 404),
            ("GET /3/open.txt", 200),
            ("POST /3/open.txt", 405),
            ("GET /3/admin/a.txt", 404),
            ("GET /4/admin/a.txt X-Forwarded-Proto http, https", 403),
            ("GET /5/admin/a.txt", 403),
            ("GET /5/filtered/a.txt", 403),
        ],
    );
    let confidential = ask(&server, "GET /4/admin/a.txt X-Forwarded-Proto https");
    assert_eq!((confidential.status, confidential.header("Cache-Control")), (200, "private"));
}

#[test]
fn an_open_welcome_file_opens_no_websocket() {
    let rules = constraint("/*", "", NOBODY) + &constraint("/index.html", "", "");
    let server = serve(&[described(""), described(&rules)].map(|app| app.with("index.html", "welcome")));
    assert_eq!(server.get("/1/").ok(), "welcome");
    assert_eq!(["/0/", "/1/"].map(|path| Socket::ask(&server, path, "").status()), [101, 403]);
}

#[test]
fn no_client_passes_for_another() {
    let valve = |name, settings| format!("<Valve className='org.apache.catalina.valves.{name}' {settings}/>");
    let server = serve(&[
        in_context("", &valve("RemoteAddrValve", r"allow='127\.0\.0\.1'")),
        described(&tomcat_filter("RemoteCIDRFilter", "deny", "203.0.113.0/24")),
        described(&tomcat_filter("RemoteAddrFilter", "deny", r"203\.0\.113\.9|2001:db8::1")),
        described(&tomcat_filter("CorsFilter", "cors.allowed.origins", "https://a.test, *")),
    ]);
    expect(
        &server,
        &[
            ("GET /0/open.txt", 200),
            ("GET /0/open.txt X-Forwarded-For unknown", 403),
            ("GET /0/open.txt X-Forwarded-For fe80::1%eth0", 403),
            ("GET /0/open.txt Forwarded for=127.0.0.1", 403),
            ("GET /1/open.txt X-Forwarded-For 192.0.2.1", 200),
            ("GET /1/open.txt X-Forwarded-For 203.0.113.9:4711", 403),
            ("GET /2/open.txt X-Forwarded-For 192.0.2.1:4711", 200),
            ("GET /2/open.txt X-Forwarded-For 203.0.113.9:4711", 403),
            ("GET /2/open.txt X-Forwarded-For 2001:db8::1", 403),
            ("GET /3/open.txt Origin https://a.test", 200),
            ("GET /3/open.txt Origin https://b.test", 403),
        ],
    );
}

#[test]
fn the_settings_of_context_xml_hold() {
    let readable =
        web_xml("<session-config><cookie-config><http-only>false</http-only></cookie-config></session-config>");
    let jar = Files::default().with("META-INF/resources/tool.txt", "tool").zip();
    let broken = servlet("s", "/s", "<servlet-class>java.lang.String</servlet-class><load-on-startup/>");
    let server = serve(&[
        APP.clone().with("WEB-INF/web.xml", readable.clone()),
        in_context("useHttpOnly='false' usePartitioned='true' sessionCookiePathUsesTrailingSlash='true'", "")
            .with("WEB-INF/web.xml", readable),
        in_context("preemptiveAuthentication='true' containerSciFilter='WsSci'", "<Manager maxActiveSessions='1'/>")
            .with("WEB-INF/web.xml", web_xml(BASIC)),
        in_context("", "<JarScanner><JarScanFilter pluggabilitySkip='tool*'/></JarScanner>")
            .with("WEB-INF/lib/tools.jar", jar),
        in_context("failCtxIfServletStartFails='true'", "").with("WEB-INF/web.xml", web_xml(&broken)),
    ]);
    assert!(server.get("/0/who").header("Set-Cookie").ends_with("; HttpOnly; Path=/0"));
    assert!(server.get("/1/who").header("Set-Cookie").ends_with("; Partitioned; Path=/1/"));
    let cookie = server.get("/2/who").header("Set-Cookie").split(';').next().unwrap().to_owned();
    expect(
        &server,
        &[
            (&format!("GET /2/who Cookie {cookie}"), 200),
            ("GET /2/who", 503),
            ("GET /2/open.txt", 200),
            ("GET /2/open.txt Authorization Basic YTpi", 401),
            ("GET /3/open.txt", 200),
            ("GET /3/tool.txt", 404),
        ],
    );
    assert_eq!(
        [0, 2].map(|app| Socket::ask(&server, &format!("/{app}/who/socket"), "").status() == 101),
        [true, false]
    );
    server.await_error("4", "servlet s");
}
