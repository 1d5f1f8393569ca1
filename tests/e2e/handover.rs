//! Sessions pass whole from one generation of an app to the next, whatever state the old one is in.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use crate::apps::{Files, compile};
use crate::harness::{poll, project, run};
use crate::redis::{PASSWORD, Redis, Relay};
use crate::server::{Server, send, try_send};

const SOURCE: &str = "handover/handover/Basket.java";

static APP: LazyLock<Files> = LazyLock::new(|| compile(SOURCE).below("WEB-INF/classes"));

fn serve(settings: &str, arguments: &[&str]) -> Server {
    let mut server = Server::new();
    server.configure(settings);
    server.variables.push(("STORE_PASSWORD", PASSWORD));
    server.write("webapps/app.war", APP.zip());
    server.start(arguments);
    server
}

fn in_each_store(test: impl Fn(Server)) {
    test(serve("", &[]));
    let redis = Redis::new();
    test(serve(&(redis.settings("redis") + "timeout = '1m'"), &[]));
}

#[track_caller]
fn ask(server: &Server, cookie: &str, steps: &str) -> String {
    send("GET", &format!("{}/app/{steps}", server.url), &[("Cookie", cookie)], b"").ok()
}

/// The cookie of a new session.
fn begin(server: &Server, steps: &str) -> String {
    let reply = server.get(&format!("/app/begin/{steps}"));
    let cookie = reply.header("Set-Cookie").split(';').next().unwrap().to_owned();
    reply.ok();
    cookie
}

fn reload(server: &Server) {
    server.api("POST", "/api/apps/app/reload");
}

#[track_caller]
fn await_log(server: &Server, text: &str, times: usize) {
    assert!(poll(|| (server.log().matches(text).count() >= times).then_some(())).is_some(), "no {text:?}");
}

/// Sends a request whose answer does not matter, and that the test's end releases.
fn abandon(server: &Server, cookie: &str, steps: &str) {
    let (url, cookie) = (format!("{}/app/{steps}", server.url), cookie.to_owned());
    thread::spawn(move || try_send("GET", &url, &[("Cookie", &cookie)], b"").is_ok());
}

fn restart(server: &mut Server, arguments: &[&str]) -> (Option<i32>, String) {
    server.terminate();
    let ended = (server.exit_code(), server.log());
    server.start(arguments);
    ended
}

#[test]
fn objects_stay_shared_and_a_class_may_gain_a_method_but_not_a_field() {
    let folder = tempfile::tempdir().unwrap();
    let source = fs::read_to_string(project("tests/apps").join(SOURCE)).unwrap();
    let source = source.replace("// A method may go here.", "public int size() { return 1; }");
    fs::write(folder.path().join("Basket.java"), source.replace("// A field may go here.", "int percent;")).unwrap();
    let changed = compile(folder.path().join("Basket.java").to_str().unwrap()).below("WEB-INF/classes").zip();
    in_each_store(|server| {
        let cookie = &begin(&server, "coupon/note/order/units/add:tea");
        let spoilt = &begin(&server, "unreadable/order/add:jam");
        server.admin("PUT", "/api/apps/app.war", &changed).ok();
        ask(&server, cookie, "add:milk/days");
        reload(&server);
        let whole =
            "{cart=[tea, milk, figs], left=[[DAYS]], note=written, order=order[tea, milk, figs], right=[[DAYS]]}";
        assert_eq!(ask(&server, cookie, "add:figs/show"), whole);
        assert_eq!(ask(&server, spoilt, "show"), "{cart=[jam], order=order[jam]}");
        let log = server.log();
        assert!(log.contains("attribute coupon cannot be") && log.contains("Coupon has changed its fields"));
        assert!(log.contains("attribute unreadable cannot be"));
    });
}

#[test]
fn the_old_generation_serves_a_session_until_its_slow_request_ends() {
    in_each_store(|server| {
        let [cookie, other] = [(); 2].map(|()| begin(&server, "order"));
        thread::scope(|scope| {
            let slow = scope.spawn(|| ask(&server, &cookie, "add:first/wait:gate/add:slow"));
            await_log(&server, "waiting for gate", 1);
            for version in 1..=2 {
                server.admin("PUT", "/api/apps/app.war", &APP.with_version(version).zip()).ok();
                // Another app's cookie of the same name comes first.
                let cookies = format!("JSESSIONID={}; {cookie}", "0".repeat(48));
                assert_eq!(ask(&server, &cookies, "add:quick/version"), "version-0");
                assert_eq!(ask(&server, &other, "add:x/version"), format!("version-{version}"));
            }
            server.write("gate", "");
            slow.join().unwrap();
        });
        let items = "[first, quick, quick, slow]";
        assert_eq!(ask(&server, &cookie, "version/show"), format!("version-2{{cart={items}, order=order{items}}}"));
        server.await_only_generation("app");
    });
}

#[test]
fn sessions_outlast_requests_that_never_end_even_on_every_thread() {
    let server = serve("[http.limits]\nrequest-threads = 2\n[deploy]\ngrace = '4s'", &[]);
    let [stuck, idle] = [(); 2].map(|()| begin(&server, "add:tea"));
    (0..3).for_each(|_| abandon(&server, &stuck, "wait:never"));
    await_log(&server, "waiting for never", 2);
    reload(&server);
    assert_eq!(ask(&server, &idle, "show"), "{cart=[tea]}");
    let mut added = 0;
    while !server.log().contains("ending the requests that are still in flight") {
        ask(&server, &stuck, "add:x");
        added += 1;
    }
    server.await_only_generation("app");
    assert_eq!(ask(&server, &stuck, "show").matches('x').count(), added);
}

#[test]
fn a_long_poll_is_not_given_to_an_old_generation_that_would_cut_it_off() {
    let server = serve("[deploy]\ngrace = '18s'", &[]);
    let cookie = begin(&server, "add:tea");
    thread::scope(|scope| {
        let original = scope.spawn(|| ask(&server, &cookie, "wait:gate"));
        await_log(&server, "waiting for gate", 1);
        server.admin("PUT", "/api/apps/app.war", &APP.with_version(1).zip()).ok();
        let poll = || ask(&server, &cookie, "pause:7000/version");
        assert_eq!(poll(), "version-0");
        let second = scope.spawn(poll);
        ask(&server, &cookie, "pause:300");
        server.write("gate", "");
        assert_eq!([original.join().unwrap(), second.join().unwrap()], ["", "version-1"]);
    });
}

#[test]
fn nobody_waits_for_an_event_stream_or_another_app_to_end() {
    let mut server = serve("[deploy]\ngrace = '1h'\n[apps.app]\nredeploy = 'stop-first'", &[]);
    server.admin("PUT", "/api/apps/other.war", &APP.zip()).ok();
    let cookie = begin(&server, "add:tea");
    abandon(&server, &cookie, "wait:never?events");
    await_log(&server, "waiting for never", 1);
    reload(&server);
    assert_eq!(ask(&server, &cookie, "show"), "{cart=[tea]}");

    abandon(&server, &cookie, "wait:ever?events");
    await_log(&server, "waiting for ever", 1);
    let url = format!("{}/other/wait:gate/version", server.url);
    let slow = thread::spawn(move || send("GET", &url, &[], b"").ok());
    await_log(&server, "waiting for gate", 1);
    server.terminate();
    assert!(poll(|| server.path("data/sessions/app.sessions").exists().then_some(())).is_some());
    server.write("gate", "");
    assert_eq!((slow.join().unwrap(), server.exit_code()), ("version-0".into(), Some(0)));
}

#[test]
fn a_stop_saves_sessions_while_an_older_generation_hangs() {
    let mut server = serve("", &[]);
    let before = begin(&server, "add:before/hang-at-stop");
    reload(&server);
    await_log(&server, "waiting for destroyed", 1);
    let after = begin(&server, "add:after");
    server.terminate();
    // They are safe before the servlet has stopped, so even a kill by an impatient service manager does no harm.
    assert!(poll(|| server.path("data/sessions/app.sessions").exists().then_some(())).is_some());
    server.kill();
    server.start(&[]);
    assert_eq!([before, after].map(|cookie| ask(&server, &cookie, "show")), ["{cart=[before]}", "{cart=[after]}"]);
}

#[test]
fn sessions_outlast_a_leak_that_fills_the_heap() {
    let arguments = ["--max-heap", "64m"];
    let mut server = serve("", &arguments);
    let cookies: Vec<_> = (0..100).map(|_| begin(&server, "greedy/pad:300000")).collect();
    let check =
        |server: &Server| cookies.iter().all(|cookie| ask(server, cookie, "show") == "{cart=[], greedy=greedy}");
    assert_eq!(server.get("/app/leak").status, 500);
    reload(&server);
    server.await_only_generation("app");
    assert_eq!(server.await_app("app", |_| true)["sessions"], 100);
    assert!(check(&server));
    assert_eq!(server.get("/app/leak").status, 500);
    assert_eq!(restart(&mut server, &arguments).0, Some(0));
    assert!(check(&server));
}

#[test]
fn a_stop_names_what_it_cannot_keep_and_fails_but_keeps_the_rest() {
    let mut server = serve("", &[]);
    let mut cookies: Vec<_> = (0..20).map(|_| begin(&server, "add:tea/socket")).collect();
    cookies.push(begin(&server, "add:tea/greedy:hangs"));
    let (code, log) = restart(&mut server, &[]);
    assert_eq!(code, Some(1));
    assert_eq!(log.matches("attribute socket cannot be carried over: java.io.NotSerializableException").count(), 1);
    assert!(log.contains("attribute greedy cannot be carried over: serializing it hangs"), "{log}");
    assert!(cookies.iter().all(|cookie| ask(&server, cookie, "show") == "{cart=[tea]}"));
    assert_eq!(restart(&mut server, &[]).0, Some(0));
}

#[test]
fn a_full_disk_keeps_the_sessions_that_fit_and_fails_the_stop() {
    let mut server = serve("", &[]);
    let cookies: Vec<_> = (0..30).map(|_| begin(&server, "pad:100000")).collect();
    run(Command::new("prlimit").args(["--fsize=1050000", "--pid", &server.process_id().to_string()])).success();
    let (code, log) = restart(&mut server, &[]);
    assert!(code == Some(1) && log.contains("20 of 30 sessions are lost: cannot write"), "{code:?} {log}");
    assert_eq!(cookies.iter().filter(|cookie| ask(&server, cookie, "show") == "{cart=[]}").count(), 10);
}

#[test]
fn saved_sessions_expire_make_room_and_end_with_their_app_in_earshot_of_its_listeners() {
    let mut server = serve("[http.limits]\nsessions = 3", &[]);
    let [user, bot] = ["user", "bot"].map(|name| begin(&server, &format!("add:{name}")));
    ask(&server, &user, "show");
    let brief = begin(&server, "add:brief");
    ask(&server, &brief, "show");
    restart(&mut server, &[]);
    let newcomer = begin(&server, "add:newcomer");
    await_log(&server, "destroyed {cart=[bot]}", 1);
    assert_eq!([&bot, &newcomer].map(|cookie| ask(&server, cookie, "show")), ["none", "{cart=[newcomer]}"]);
    assert_eq!(server.get("/app/begin").status, 503);

    ask(&server, &brief, "timeout:1");
    reload(&server);
    await_log(&server, "destroyed {cart=[brief]}", 1);
    server.await_app("app", |app| app["sessions"] == 2);

    server.admin("DELETE", "/api/apps/app", b"").ok();
    server.admin("PUT", "/api/apps/app.war", &APP.zip()).ok();
    assert_eq!(ask(&server, &user, "show"), "none");
    await_log(&server, "destroyed {cart=[user]}", 1);
}

#[test]
fn saved_sessions_outlast_a_failed_first_upload_but_not_the_undeploy_of_an_app_that_does_not_run() {
    let mut server = serve("", &[]);
    let cookie = begin(&server, "add:tea");
    server.terminate();
    server.exit_code();
    fs::remove_file(server.path("webapps/app.war")).unwrap();
    server.start(&[]);
    assert_eq!(server.admin("PUT", "/api/apps/app.war", b"no archive").status, 422);
    server.admin("PUT", "/api/apps/app.war", &APP.zip()).ok();
    assert_eq!(ask(&server, &cookie, "show"), "{cart=[tea]}");

    abandon(&server, "", "exit");
    server.await_error("app", "System.exit");
    assert!(poll(|| server.path("data/sessions/app.sessions").exists().then_some(())).is_some());
    server.admin("DELETE", "/api/apps/app", b"").ok();
    server.admin("PUT", "/api/apps/app.war", &APP.zip()).ok();
    assert_eq!(ask(&server, &cookie, "show"), "none");
}

#[test]
fn an_app_can_keep_its_sessions_off_the_disk_and_fix_its_cookie() {
    let mut server = serve("[apps.app]\nredeploy = 'stop-first'", &[]);
    let context = "<Context sessionCookieName='FIXED' sessionCookiePath='/app/begin'><Manager pathname=''/></Context>";
    let app = APP.clone().with("META-INF/context.xml", context).with_parameter("cookie", "from-code");
    server.admin("PUT", "/api/apps/app.war", &app.zip()).ok();
    let reply = server.get("/app/begin/add:tea/pad:9000000");
    let (cookie, attributes) = reply.header("Set-Cookie").split_once(';').unwrap();
    assert!(cookie.starts_with("FIXED=") && attributes.contains("Path=/app/begin"), "{cookie}{attributes}");
    reload(&server);
    assert_eq!(ask(&server, cookie, "show"), "{cart=[tea]}");
    ask(&server, cookie, "socket");
    let (code, log) = restart(&mut server, &[]);
    assert!(code == Some(0) && log.contains("destroyed {cart=[tea]"), "{code:?} {log}");
    assert!(!server.path("data/sessions").exists());
}

#[test]
fn the_old_generation_can_end_a_session_that_has_moved() {
    let server = serve("", &[]);
    let cookie = begin(&server, "keep/add:tea");
    thread::scope(|scope| {
        let administrator = scope.spawn(|| ask(&server, "", "wait:gate/end-kept"));
        await_log(&server, "waiting for gate", 1);
        reload(&server);
        assert_eq!(ask(&server, &cookie, "show"), "{cart=[tea]}");
        server.write("gate", "");
        administrator.join().unwrap();
    });
    assert_eq!(ask(&server, &cookie, "show"), "none");
}

#[test]
fn apps_that_share_a_cookie_keep_their_sessions_but_take_no_id_from_the_client() {
    let app = APP.clone().with("META-INF/context.xml", "<Context sessionCookiePath='/'/>").zip();
    in_each_store(|server| {
        for name in ["app", "other"] {
            server.admin("PUT", &format!("/api/apps/{name}.war"), &app).ok();
        }
        let other =
            |cookie: &str, steps| send("GET", &format!("{}/other/{steps}", server.url), &[("Cookie", cookie)], b"");
        let cookie = &begin(&server, "add:tea");
        reload(&server);
        assert!(other(cookie, "begin/add:jam").header("Set-Cookie").starts_with(cookie));
        assert_eq!([ask(&server, cookie, "show"), other(cookie, "show").ok()], ["{cart=[tea]}", "{cart=[jam]}"]);
        let invented = &format!("JSESSIONID={}", "A".repeat(cookie.len() - "JSESSIONID=".len()));
        assert!(!other(invented, "begin").header("Set-Cookie").starts_with(invented));
    });
}

#[test]
fn a_store_may_lose_replies_be_full_and_give_only_the_usual_rights() {
    let redis = Redis::new();
    redis.ask(&[
        "ACL",
        "SETUSER",
        "app",
        "on",
        &format!(">{PASSWORD}"),
        "~*",
        "+@read",
        "+@write",
        "+@scripting",
        "+@connection",
    ]);
    let relay = Relay::to(&redis);
    let server = serve(&(relay.settings().replace("//", "//app@") + "timeout = '1m'"), &[]);
    let old = begin(&server, "add:tea");
    relay.lose_next_reply();
    let renamed = send("GET", &format!("{}/app/rename", server.url), &[("Cookie", &old)], b"");
    let cookie = renamed.header("Set-Cookie").split(';').next().unwrap();
    await_log(&server, &old.replace("JSESSIONID=", "renamed from "), 1);

    begin(&server, "add:brief/timeout:1");
    redis.ask(&["CONFIG", "SET", "maxmemory", "1"]);
    await_log(&server, "destroyed {cart=[brief]}", 1);
    assert_eq!(server.get("/app/begin").status, 503);
    assert_eq!(ask(&server, cookie, "show"), "{cart=[tea]}");
    relay.lose_next_reply();
    assert_eq!(ask(&server, cookie, "end/show"), "none");
    assert_eq!(server.log().matches("destroyed {cart=[tea]}").count(), 1);
    assert_eq!(redis.ask(&["DBSIZE"]), "0\n");
}
