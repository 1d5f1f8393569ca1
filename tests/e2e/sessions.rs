//! Sessions outside the heap: shared between instances through Redis, or saved over a restart.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;
use std::thread;

use crate::apps::{Files, compile, web_xml};
use crate::harness::{poll, run};
use crate::redis::{PASSWORD, Redis};
use crate::server::{Browser, Reply, Server, between, send};
use crate::servlets::HASH;
use crate::socket::Socket;

const LOGIN: &str = "<security-constraint>
      <web-resource-collection><url-pattern>/private/*</url-pattern></web-resource-collection>
      <auth-constraint><role-name>**</role-name></auth-constraint>
    </security-constraint>
    <login-config><auth-method>FORM</auth-method><form-login-config>
      <form-login-page>/login.txt</form-login-page><form-error-page>/login.txt</form-error-page>
    </form-login-config></login-config>";

static APP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let classes: Files = compile("sessions/sessions/Visits.java").below("WEB-INF/classes");
    classes.with("WEB-INF/web.xml", web_xml(LOGIN)).with("login.txt", "sign in").zip()
});

/// Generous, so that a busy machine is not taken for a hung store.
const PATIENT: &str = "timeout = '1m'\n";

fn instance(settings: &str) -> Server {
    let mut server = Server::new();
    server.configure(settings);
    server.write("webapps/app.war", &*APP);
    server.write("conf/users.toml", format!("[users.ann]\npassword = '{HASH}'\nroles = []"));
    server.variables.push(("STORE_PASSWORD", PASSWORD));
    server.start(&[]);
    server
}

fn pair() -> (Redis, Server, Server) {
    let redis = Redis::new();
    let [a, b] = [(); 2].map(|()| instance(&(redis.settings("redis") + PATIENT)));
    (redis, a, b)
}

fn ask(server: &Server, cookie: &str, steps: &str) -> Reply {
    send("GET", &format!("{}/app/do/{steps}", server.url), &[("Cookie", cookie)], b"")
}

/// The cookie that the steps lead to.
#[track_caller]
fn cookie_after(server: &Server, cookie: &str, steps: &str) -> String {
    format!("JSESSIONID={}", between(ask(server, cookie, steps).header("Set-Cookie"), "=", ";"))
}

/// Runs `meanwhile` while a request stands at the `wait` among its steps.
fn during(server: &Server, cookie: &str, steps: &str, meanwhile: impl FnOnce()) -> Reply {
    let url = format!("{}/app/do/{steps}", server.url);
    let (sender, reply) = std::sync::mpsc::channel();
    let cookie = cookie.to_owned();
    thread::spawn(move || sender.send(send("GET", &url, &[("Cookie", &cookie)], b"")));
    ask(server, "", "meet").ok();
    meanwhile();
    ask(server, "", "release").ok();
    reply.recv().unwrap()
}

#[test]
fn a_user_stays_signed_in_through_a_redeploy_and_the_death_of_an_instance() {
    let (_redis, mut a, b) = pair();
    let browser = Browser::default();
    assert_eq!(browser.submit(&format!("{}/app/private/user", a.url), "").ok(), "sign in");
    let form = "j_username=ann&j_password=passwd";
    assert_eq!(browser.submit(&format!("{}/app/j_security_check", b.url), form).ok(), "POST ann");
    browser.get(&format!("{}/app/private/ticket:t", a.url)).ok();
    a.kill();
    b.api("POST", "/api/apps/app/reload");
    assert_eq!(browser.get(&format!("{}/app/private/user/show", b.url)).ok(), "GET ann{ticket=Ticket[name=t]}");
    b.await_only_generation("app");
    b.await_app("app", |app| app["sessions"] == 1);
    assert!(!(a.log() + &b.log()).contains("s3cret"));
}

#[test]
fn concurrent_requests_lose_no_write() {
    let (_redis, a, b) = pair();
    let cookie = &cookie_after(&a, "", "list/map");
    thread::scope(|scope| {
        for (client, server) in [&a, &b, &a, &b].into_iter().enumerate() {
            // Changes in place to one object are safe on one instance.
            let add = if client % 2 == 0 { "add:x" } else { "get:list" };
            scope.spawn(move || {
                (0..25).for_each(|n| _ = ask(server, cookie, &format!("set:k{client}-{n}:v/{add}")).ok())
            });
        }
    });
    let shown = ask(&b, cookie, "show").ok();
    assert_eq!((shown.matches("=v").count(), shown.matches('x').count()), (100, 50));
    assert_eq!(ask(&a, cookie, "show").ok(), shown);

    // What a request has only read, or has changed in place after its removal, is not written back.
    let cookie = &cookie_after(&a, "", "list/map");
    during(&b, cookie, "get:map/add:x/wait/set:b:1", || _ = ask(&a, cookie, "set:map:new/remove:list").ok()).ok();
    assert_eq!(ask(&b, cookie, "show").ok(), "{b=1, map=new}");

    // The response is complete while its request still runs.
    ask(&a, cookie, "list").ok();
    ask(&a, cookie, "add:y/set:b:2/close/wait").ok();
    assert_eq!(ask(&b, cookie, "show").ok(), "{b=2, list=[y], map=new}");
    ask(&a, "", "release").ok();
}

#[test]
fn asynchronous_requests_and_activation_listeners_write_too() {
    let (_redis, a, b) = pair();
    assert_eq!(ask(&a, "", "new").ok(), "true");
    let cookie = &cookie_after(&a, "", "list/sleeper");
    ask(&b, cookie, "flush/later:x").ok();
    for server in [&a, &b] {
        assert_eq!(ask(server, cookie, "new/show").ok(), "false{list=[x], sleeper=awake true, slept=yes}");
    }
}

#[test]
fn a_new_id_and_an_end_hold_everywhere() {
    let (redis, a, b) = pair();
    let old = cookie_after(&a, "", "ticket:t/keep");
    let mut new = String::new();
    during(&a, &old, "get:ticket/wait/set:late:1", || new = cookie_after(&b, &old, "rename")).ok();
    assert_eq!([ask(&a, &old, "show").ok(), ask(&b, &old, "show").ok()], ["none", "none"]);

    // A session that the app holds is read and written outside its requests.
    ask(&a, "", "set-kept:held:1").ok();
    assert_eq!(ask(&b, &new, "remove:late/show").ok(), "{held=1, ticket=Ticket[name=t]}");
    assert_eq!(ask(&a, "", "show-kept").ok(), "{held=1, ticket=Ticket[name=t]}");

    b.write("webapps/other.war", &*APP);
    b.await_status("/other/do/plain", 200);
    assert_eq!(send("GET", &format!("{}/other/do/show", b.url), &[("Cookie", &new)], b"").ok(), "none");

    during(&a, &new, "get:held/wait/set:ghost:1", || _ = ask(&b, &new, "end").ok()).ok();
    assert_eq!([ask(&a, &new, "show").ok(), ask(&b, &new, "show").ok()], ["none", "none"]);
    assert_eq!(ask(&a, "", "show-kept?catch").ok(), "caught the session has been invalidated");
    assert_eq!(redis.ask(&["DBSIZE"]), "0\n");
    let logs = a.log() + &b.log();
    assert_eq!([logs.matches("destroyed {held=1").count(), logs.matches("unbound t").count()], [1, 1]);
}

#[test]
fn a_websocket_closes_when_another_instance_ends_its_login() {
    let (_redis, a, b) = pair();
    let shown = a.get("/app/private/user");
    let before = shown.header("Set-Cookie").split(';').next().unwrap();
    let form = [("Cookie", before), ("Content-Type", "application/x-www-form-urlencoded")];
    let login = send("POST", &format!("{}/app/j_security_check", a.url), &form, b"j_username=ann&j_password=passwd");
    let cookie = login.header("Set-Cookie").split(';').next().unwrap();
    let mut socket = Socket::ask(&b, "/app/private/socket", &format!("Cookie: {cookie}\r\n"));
    assert_eq!(socket.answer("in"), "in");
    ask(&a, cookie, "end").ok();
    assert_eq!(socket.close_code(), 1008);
}

#[test]
fn listeners_hear_once_of_each_expiry_but_not_while_a_request_runs() {
    let (redis, a, b) = pair();
    let count = |text: &str| (a.log() + &b.log()).matches(text).count();
    let busy = cookie_after(&a, "", "set:busy:1");
    let reply = during(&a, &busy, "timeout:1/wait/show", || {
        let cookies: Vec<_> = (0..20).map(|_| cookie_after(&b, "", "ticket:t/timeout:1")).collect();
        assert!(poll(|| (count("unbound t") >= 20).then_some(())).is_some());
        assert_eq!(ask(&a, &cookies[0], "show").ok(), "none");
    });
    assert_eq!(reply.ok(), "{busy=1}");
    assert!(poll(|| (count("destroyed {busy=1}") > 0).then_some(())).is_some());
    assert_eq!([count("destroyed {ticket="), count("unbound t"), count("destroyed {busy=1}")], [20, 20, 1]);
    assert_eq!(redis.ask(&["DBSIZE"]), "0\n");
}

#[test]
fn what_cannot_be_stored_fails_the_request_by_name() {
    let redis = Redis::new();
    let server = instance(&(redis.settings("redis") + PATIENT + "[http.limits]\nsessions = 2"));
    let cookie = &cookie_after(&server, "", "list/add:x");
    let refusal = "caught the session attribute object cannot be stored: java.lang.Object is not Serializable";
    assert_eq!(ask(&server, cookie, "object?catch").ok(), refusal);
    let reply = ask(&server, cookie, "spoil/set:a:1/show");
    assert!(reply.status == 500 && reply.text.contains("attribute list cannot be stored"), "{}", reply.text);
    assert!(server.log().contains("list cannot be stored: java.io.NotSerializableException: java.lang.Object"));
    assert_eq!(ask(&server, cookie, "show").ok(), "{a=1, list=[x]}");

    // At the limit, a session that nobody came back to makes room.
    let (unclaimed, second) = (cookie_after(&server, "", "set:a:2"), cookie_after(&server, "", "set:a:3"));
    assert_eq!([ask(&server, &unclaimed, "show").ok(), ask(&server, &second, "show").ok()], ["none", "{a=3}"]);
    assert_eq!(ask(&server, "", "set:a:4").status, 503);

    redis.ask(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(ask(&server, cookie, "set:a:5").status, 503);
    redis.ask(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_eq!(ask(&server, cookie, "show").ok(), "{a=1, list=[x]}");
}

#[test]
fn format_1_is_read_and_a_later_format_is_not_replaced() {
    let redis = Redis::new();
    let server = instance(&(redis.settings("redis") + PATIENT));
    let (key, secret) = ("0123456789ABCDEF", "0".repeat(32));
    let fill = r"redis.call('HSET', KEYS[1], 'format', 1, 'id', ARGV[1] .. ARGV[2], 'created', 1, 'accessed', 1,
          'timeout', 60, 'version', 7, 'aname', '\172\237\0\5t\0\3ann', '@aname', 7, 'abroken', 'x', '@abroken', 7)
        redis.call('ZADD', 'serval:{app}:deadlines', 1e15, ARGV[1])";
    let (hash, cookie) = (format!("serval:{{app}}:{key}"), format!("JSESSIONID={key}{secret}"));
    redis.ask(&["EVAL", fill, "1", &hash, key, &secret]);
    assert_eq!(ask(&server, &cookie, "show").ok(), "{name=ann}");
    assert!(server.log().contains("the session attribute broken cannot be read"));
    redis.ask(&["HSET", &hash, "format", "2"]);
    assert_eq!(ask(&server, &cookie, "set:a:1").status, 503);
    assert!(server.log().contains("a session has the format 2"));
}

#[test]
fn a_saved_file_of_each_format_is_read_and_one_of_a_later_format_is_kept() {
    let file = "data/sessions/app.sessions";
    let never_expiring = [0; 3 * 8 + 4];
    let attribute = b"\x01\0\0\0\x05aname\0\0\0\x0a\xac\xed\0\x05t\0\x03ann";
    let saved = |format: &[u8]| {
        let is_new = if format == b"1" { &[][..] } else { &[0] };
        [&b"\0\x11Serval sessions "[..], format, b"\x01\0\x02ID", &never_expiring, is_new, attribute, b"\0\0"].concat()
    };
    for (format, answer, kept) in
        [(b"1", "{name=ann}", None), (b"2", "{name=ann}", None), (b"9", "none", Some(saved(b"9")))]
    {
        let mut server = Server::new();
        server.write("webapps/app.war", &*APP);
        server.write(file, saved(format));
        server.start(&[]);
        assert_eq!(ask(&server, "JSESSIONID=ID", "show").ok(), answer);
        assert!(!server.path(file).exists());
        assert_eq!(server.log().contains("kept as app.sessions.unread"), kept.is_some());
        assert_eq!(fs::read(server.path(&format!("{file}.unread"))).ok(), kept);
    }
}

#[test]
fn while_the_store_is_down_or_hung_only_requests_that_need_it_fail() {
    let mut redis = Redis::new();
    let server = instance(&redis.settings("redis"));
    let cookie = &cookie_after(&server, "", "list/add:x");
    let is_refused = |reply: Reply| {
        assert_eq!((reply.status, reply.header("Set-Cookie"), reply.header("Retry-After")), (503, "", "1"));
        assert!(reply.text.contains("The session store is unavailable"), "{}", reply.text);
    };
    let check_outage = || {
        for steps in ["show", "set:a:1", "set:a:1?catch", "user?catch", "end?catch"] {
            is_refused(ask(&server, cookie, steps));
        }
        is_refused(ask(&server, "", "set:a:1?catch"));
        assert_eq!(ask(&server, cookie, "plain").ok(), "plain");
        assert_eq!(ask(&server, "", "show").ok(), "none");
        assert_eq!(send("GET", &format!("{}/app/login.txt", server.url), &[("Cookie", cookie)], b"").ok(), "sign in");
    };
    let check_recovery = || {
        let reply = poll(|| Some(ask(&server, cookie, "show")).filter(|reply| reply.status != 503));
        assert_eq!(reply.unwrap().ok(), "{list=[x]}");
    };

    is_refused(during(&server, cookie, "add:lost/set:a:lost/wait/show", || redis.kill()));
    check_outage();
    redis.start();
    check_recovery();
    redis.signal("STOP");
    check_outage();
    redis.signal("CONT");
    check_recovery();
    is_refused(during(&server, cookie, "get:list/wait/end?catch", || redis.kill()));
    redis.start();
    check_recovery();

    // A response that has begun is broken off, so that it cannot pass for a success.
    let mut begun = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    write!(begun, "GET /app/do/get:list/flush/wait/add:lost HTTP/1.1\r\nHost: a\r\nCookie: {cookie}\r\n\r\n").unwrap();
    ask(&server, "", "meet").ok();
    redis.kill();
    ask(&server, "", "release").ok();
    let mut text = String::new();
    _ = begun.read_to_string(&mut text);
    assert!(!text.ends_with("\r\n0\r\n\r\n"), "{text}");
    assert!(server.log().contains("failed, so requests that need it get 503") && server.log().contains("is back"));
}

#[test]
fn tls_checks_both_sides() {
    let files = Server::new();
    let mut own = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    own.is_ca = rcgen::IsCa::ExplicitNoCa;
    let pair = rcgen::KeyPair::generate().unwrap();
    files.write("certificate", own.self_signed(&pair).unwrap().pem());
    files.write("key", pair.serialize_pem());
    let [certificate, key] = ["certificate", "key"].map(|name| files.path(name).display().to_string());
    let tls = ["--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-ca-cert-file", &certificate];
    let redis = Redis::with(&[&["--port", "0", "--tls-port", "PORT"][..], &tls].concat());

    let settings = redis.settings("rediss") + PATIENT + &format!("certificate = '{certificate}'\nkey = '{key}'\n");
    let trusting = instance(&format!("{settings}ca = '{certificate}'"));
    assert_eq!(ask(&trusting, &cookie_after(&trusting, "", "set:a:1"), "show").ok(), "{a=1}");
    let wary = instance(&settings);
    assert_eq!(ask(&wary, "", "set:a:1").status, 503);
    assert!(wary.log().contains("invalid peer certificate"));
}

#[test]
fn wrong_settings_are_named_without_the_password() {
    let server = Server::new();
    for (settings, expected) in [
        ("store = 'redis://:s3cret/@127.0.0.1'", "store: expected \"memory\" or a URL"),
        ("store = 'redis://:${UNSET_PASSWORD}@127.0.0.1'", "the environment variable UNSET_PASSWORD is not set"),
        ("store = 'redis://127.0.0.1'\npassword = ['s3cret']", "password: expected text in quotes"),
        ("store = 'redis://:s3cret@127.0.0.1'\nca = 'none.pem'", "cannot read"),
    ] {
        server.configure(&format!("[sessions]\n{settings}"));
        let ended = run(&mut server.run_command(&[]));
        assert!(ended.code == Some(1) && ended.stderr.contains(expected), "{settings}: {}", ended.stderr);
        assert!(!ended.stderr.contains("s3cret"));
    }
    let redis = Redis::new();
    let server = instance(&format!("[sessions]\nstore = 'redis://:s3cret@127.0.0.1:{}'\n{PATIENT}", redis.port));
    assert_eq!(ask(&server, "", "set:a:1").status, 503);
    assert!(server.log().contains("WRONGPASS") && !server.log().contains("s3cret"));
}
