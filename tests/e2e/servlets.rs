//! The Servlet API, as the app in `tests/apps/servlets` sees it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::LazyLock;
use std::thread;

use crate::apps::{self, Files};
use crate::harness::{PATIENCE, poll};
use crate::server::{Browser, Server, between, send};

/// One round of PBKDF2 over "passwd", so that logins are quick.
pub const HASH: &str = "pbkdf2-sha256$1$73616c74$55ac046e56e3089fec1691c22544b605f94185216dde0465e68b9d57c20dacbc";

static APP: LazyLock<Files> = LazyLock::new(|| {
    apps::compile("servlets/servlets/Actions.java").below("WEB-INF/classes").and(apps::files("servlets/web"))
});

fn serve(app: &Files, settings: &str) -> Server {
    let mut server = Server::new();
    server.configure(settings);
    let user = |name, role| format!("[users.{name}]\npassword = '{HASH}'\nroles = ['{role}']\n");
    server.write("conf/users.toml", user("ann", "admin") + &user("bob", "clerk"));
    server.write("webapps/app.war", app.zip());
    server.start(&[]);
    server
}

fn with_descriptor(old: &str, new: &str) -> Files {
    APP.clone().with("WEB-INF/web.xml", String::from_utf8(APP.get("WEB-INF/web.xml")).unwrap().replace(old, new))
}

/// Sends a request's head.
fn open(server: &Server, line: &str, headers: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("{line} HTTP/1.1\r\nHost: shop\r\n{headers}\r\n").as_bytes()).unwrap();
    stream
}

fn read_until(stream: &mut TcpStream, end: &str) -> String {
    let mut text = Vec::new();
    while !text.ends_with(end.as_bytes()) {
        let mut byte = [0];
        stream
            .read_exact(&mut byte)
            .unwrap_or_else(|error| panic!("{error} after {:?}", String::from_utf8_lossy(&text)));
        text.extend(byte);
    }
    String::from_utf8(text).unwrap()
}

fn read_all(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn session_cookie(server: &Server) -> String {
    between(&format!("[{}", server.get("/app/do/count").header("Set-Cookie")), "[", ";").to_owned()
}

#[test]
fn answers_each_case() {
    let server = serve(&APP, "");
    let mut failures = Vec::new();
    for case in include_str!("../apps/servlets/cases.txt").split("\n\n").skip(1) {
        let marked =
            |mark| case.lines().filter_map(move |line| line.strip_prefix(mark)).map(|text| text.replace("\\n", "\r\n"));
        let (line, body) = (marked("> ").next().unwrap(), marked(">> ").collect::<String>());
        let mut headers: String = marked("> ").skip(1).map(|header| header + "\r\n").collect();
        if !body.is_empty() && !headers.contains("chunked") {
            headers += &format!("Content-Length: {}\r\n", body.len());
        }
        for _ in 0..2 {
            let mut stream = open(&server, &line, &format!("{headers}Connection: close\r\n"));
            stream.write_all(body.as_bytes()).unwrap();
            let answer = read_all(stream).to_lowercase();
            let holds = |text: String| {
                answer.contains(&if text.parse::<u16>().is_ok() {
                    format!("http/1.1 {text}")
                } else {
                    text.to_lowercase()
                })
            };
            if !marked("< ").all(holds) || marked("! ").any(holds) {
                failures.push(format!("{case}\n--- got\n{answer}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn blocked_requests_hold_up_no_other() {
    let server = serve(&APP, "");
    let waiting: Vec<_> = (0..299).map(|_| open(&server, "GET /app/do/crowd", "Connection: close\r\n")).collect();
    assert_eq!(server.get("/app/docs/a.txt").ok(), "0123456789");
    assert_eq!(server.get("/app/do/crowd").ok(), "true");
    assert!(waiting.into_iter().all(|stream| read_all(stream).ends_with("true")));
}

#[test]
fn a_servlet_that_retires_is_destroyed_after_its_last_call() {
    let server = serve(&APP, "");
    let mut slow = open(&server, "GET /app/blocking/write-late", "Connection: close\r\n");
    read_until(&mut slow, "\r\n\r\n");
    assert_eq!(["retire", "count"].map(|action| server.get(&format!("/app/blocking/{action}")).status), [404; 2]);
    assert_eq!(server.get("/app/do/destroyed").ok(), "null");
    server.get("/app/do/release").ok();
    read_all(slow);
    assert_eq!(server.get("/app/do/destroyed").ok(), "blocking");
}

#[test]
fn streams_both_ways_without_blocking() {
    let server = serve(&APP, "");
    let data = "#".repeat(8 << 20);
    let body = open(&server, "POST /app/do/echo", &format!("Content-Length: {}\r\nConnection: close\r\n", data.len()));
    let upgrade = |action: &str| {
        let mut stream = open(&server, &format!("GET /app/do/{action}"), "Upgrade: echo\r\nConnection: upgrade\r\n");
        assert!(read_until(&mut stream, "\r\n\r\n").starts_with("HTTP/1.1 101"));
        stream
    };
    for stream in [body, upgrade("upgrade"), upgrade("upgrade-later")] {
        let (mut writer, data) = (stream.try_clone().unwrap(), &data);
        thread::scope(|scope| {
            scope.spawn(move || {
                writer.write_all(data.as_bytes()).and_then(|()| writer.shutdown(Shutdown::Write)).unwrap()
            });
            assert_eq!(read_all(stream).matches('#').count(), data.len());
        });
    }
}

#[test]
fn a_thread_that_feeds_a_response_learns_that_the_client_has_gone() {
    let server = serve(&APP, "");
    read_until(&mut open(&server, "GET /app/do/feed", ""), "news");
    server.get("/app/do/write-late").ok();
    assert!(!server.log().contains("ERROR"));
}

#[test]
fn a_timeout_shuts_out_a_thread_that_is_still_writing() {
    let server = serve(&APP, "[http.limits]\nwrite-timeout = '60m'");
    for _ in 0..30 {
        let answer = read_all(open(&server, "GET /app/do/scribble", "Connection: close\r\n"));
        assert!(answer.starts_with("HTTP/1.1 500") && !answer.contains("stray"), "{answer}");
        server.get("/app/do/write-late").ok();
    }
    // The client reads nothing, so the timeout finds the thread halfway through a write.
    let flooded = open(&server, "GET /app/do/flood", "Connection: close\r\n");
    server.get("/app/do/write-late").ok();
    assert!(!read_all(flooded).ends_with("\r\n0\r\n\r\n"));
    assert!(!server.log().contains("ERROR"));
}

#[test]
fn a_write_listener_can_complete_after_the_last_declared_byte() {
    let server = serve(&APP, "");
    assert_eq!(server.get("/app/do/sized").ok(), "whole");
    server.get("/app/do/write-late").ok();
}

#[test]
fn refuses_what_is_beyond_a_limit() {
    let server =
        serve(&APP, "[http.limits]\nform-size = 100\nparameters = 3\nparts = 1\nsessions = 1\nread-timeout = '200ms'");
    let post = |path: &str, media_type: &str, body: &str| {
        send("POST", &format!("{}/app/do/{path}", server.url), &[("Content-Type", media_type)], body.as_bytes()).status
    };
    let form = "application/x-www-form-urlencoded";
    assert_eq!([100, 101].map(|length| post("parameters", form, &"a".repeat(length))), [200, 413]);
    assert_eq!(["b&c", "b&c&d"].map(|body| post("parameters?a", form, body)), [200, 400]);
    let parts = |count| "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n\r\n".repeat(count) + "--b--";
    assert_eq!([1, 2].map(|count| post("parts", "multipart/form-data; boundary=b", &parts(count))), [200, 413]);
    // The second session displaces the first, and stays once its client has come back.
    let [_, cookie] = [(); 2].map(|()| session_cookie(&server));
    assert_eq!(send("GET", &format!("{}/app/do/count", server.url), &[("Cookie", &cookie)], b"").ok(), "2 null");
    assert_eq!(server.get("/app/do/count").status, 503);
    assert!(read_all(open(&server, "POST /app/do/body", "Content-Length: 9\r\n")).starts_with("HTTP/1.1 408"));
}

#[test]
fn form_login_changes_the_session_id_and_replays_the_request() {
    let server = serve(&with_descriptor("BASIC", "FORM"), "");
    let url = |path| format!("{}/app/{path}", server.url);
    let log_in = |cookie| {
        let form = [("Cookie", cookie), ("Content-Type", "application/x-www-form-urlencoded")];
        send("POST", &url("j_security_check"), &form, b"j_username=ann&j_password=passwd")
    };
    let first = session_cookie(&server);
    assert_eq!(["", &first].map(|cookie| log_in(cookie).status), [408; 2], "neither was shown the form");
    let shown = send("GET", &url("do/private/who"), &[("Cookie", &first)], b"");
    let before = shown.header("Set-Cookie").split(';').next().unwrap().to_owned();
    assert_ne!(before, first);
    let login = log_in(&before);
    assert_eq!((login.status, login.header("Location")), (303, "/app/do/private/who"));
    assert!(login.header("Set-Cookie").contains("HttpOnly") && !login.header("Set-Cookie").contains(&before));
    assert_eq!(send("GET", &url("do/private/who"), &[("Cookie", &before)], b"").ok(), "0123456789");

    let browser = Browser::default();
    assert_eq!(browser.submit(&url("do/private/who"), "note=kept").ok(), "0123456789");
    assert_eq!(browser.submit("j_security_check", "j_username=ann&j_password=wrong").ok(), "shared");
    assert_eq!(browser.submit("j_security_check", "j_username=ann&j_password=passwd").ok(), "POST ann FORM true kept");
    server.api("POST", "/api/apps/app/reload");
    assert_eq!(browser.get("who").ok(), "GET ann FORM true null");
    browser.get("logout").ok();
    assert_eq!(browser.get("who").ok(), "0123456789");
}

#[test]
fn the_access_log_names_the_signed_in_user() {
    let mut server = serve(&with_descriptor("BASIC", "FORM"), "access-log = 'access.log'");
    let browser = Browser::default();
    browser.get(&format!("{}/app/do/private/who", server.url)).ok();
    browser.submit("j_security_check", "j_username=ann&j_password=wrong").ok();
    browser.submit("j_security_check", "j_username=ann&j_password=passwd").ok();
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
    let log = std::fs::read_to_string(server.path("access.log")).unwrap();
    let users: Vec<_> = log.lines().map(|line| between(line, " - ", " [")).collect();
    assert_eq!(users, ["-", "-", "ann", "ann"], "the form, the failed login, the login, and the page that it leads to");
}

#[test]
fn no_session_write_is_lost_in_a_reload() {
    let server = serve(&APP, "");
    let cookie = session_cookie(&server);
    let url = format!("{}/app/do/count", server.url);
    let count = || send("GET", &url, &[("Cookie", &cookie)], b"").ok();
    thread::scope(|scope| {
        let _clients = [(); 3].map(|()| scope.spawn(|| (0..100).for_each(|_| _ = count())));
        (0..3).for_each(|_| _ = server.api("POST", "/api/apps/app/reload"));
    });
    assert_eq!(count(), "302 null");

    // This request outlasts the new generation's patience, so its own goes on serving the session.
    let mut slow = open(&server, "GET /app/do/write-late", &format!("Cookie: {cookie}\r\nConnection: close\r\n"));
    read_until(&mut slow, "\r\n\r\n");
    server.api("POST", "/api/apps/app/reload");
    assert_eq!(count(), "303 null");
    server.get("/app/do/release").ok();
    read_all(slow);
    assert_eq!(count(), "304 written");
}

#[test]
fn a_hangup_stops_the_server_in_good_order_unless_it_is_ignored() {
    let mut server = serve(&APP, "");
    let cookie = session_cookie(&server);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let is_under_nohup = u64::from_str_radix(between(&status, "SigIgn:\t", "\n"), 16).unwrap() & 1 != 0;
    server.signal("HUP");
    if is_under_nohup {
        server.get("/app/docs/a.txt").ok();
        server.terminate();
    }
    assert_eq!(server.exit_code(), Some(0));
    server.start(&[]);
    assert_eq!(send("GET", &format!("{}/app/do/count", server.url), &[("Cookie", &cookie)], b"").ok(), "2 null");
}

#[test]
fn static_files_follow_edits_and_no_links() {
    let mut server = Server::new();
    server.write("webapps/site/a.txt", "one");
    server.write("webapps/site/é.txt", "accent");
    server.write("webapps/site/WEB-INF/secret.txt", "secret");
    server.write("webapps/site/large.txt", "0123456789".repeat(200_000));
    std::os::unix::fs::symlink("WEB-INF/secret.txt", server.path("webapps/site/link.txt")).unwrap();
    server.start(&[]);
    for _ in 0..2 {
        assert_eq!(server.get("/site/a.txt").ok(), "one");
        assert_eq!(server.get("/site/large.txt").ok().len(), 2_000_000);
        let range = send("GET", &format!("{}/site/large.txt", server.url), &[("Range", "bytes=1000003-")], b"");
        assert_eq!((range.status, &range.text[..3], range.text.len()), (206, "345", 999_997));
        assert_eq!(server.get("/site/%C3%A9.txt").ok(), "accent");
        assert_eq!(server.get("/site/link.txt").status, 404);
    }
    server.write("webapps/site/a.txt", "two");
    server.await_text("/site/a.txt", "two");
    std::fs::remove_file(server.path("webapps/site/a.txt")).unwrap();
    server.await_status("/site/a.txt", 404);
}

#[test]
fn valves_guard_every_request_in_their_order() {
    let valve = |name, settings| format!("<Valve className='org.apache.catalina.valves.{name}' {settings}/>");
    let valves = valve("RemoteIpValve", "") + &valve("RemoteAddrValve", r"allow='192\.0\.2\.\d+' denyStatus='404'");
    let server = serve(&APP.clone().with("META-INF/context.xml", format!("<Context>{valves}</Context>")), "");
    for (path, allowed) in [("docs/a.txt", 200), ("private/a.txt", 401)] {
        let ask =
            |client| send("GET", &format!("{}/app/{path}", server.url), &[("X-Forwarded-For", client)], b"").status;
        assert_eq!(["192.0.2.1", "203.0.113.1"].map(ask), [allowed, 404]);
    }
}

#[test]
fn an_unknown_filter_setting_stops_the_deploy() {
    let server = serve(&with_descriptor("<param-name>allow<", "<param-name>alow<"), "");
    server.await_error("app", "the setting alow is not supported; expected one of [allow, deny, denyStatus]");
}

#[test]
fn a_generation_that_has_run_pages_and_sessions_unloads() {
    let server = serve(&APP, "");
    for path in ["page.jsp?n=1", "do/count", "do/redispatch", "do/resources"] {
        server.get(&format!("/app/{path}")).ok();
    }
    server.api("POST", "/api/apps/app/reload");
    let generations = || {
        server.api("POST", "/api/gc");
        server.loaders_of("app").iter().map(|loader| loader["generation"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert!(poll(|| (!generations().contains(&1)).then_some(())).is_some(), "{:?}", generations());
}
