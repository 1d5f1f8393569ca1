//! Logins: who can begin one, and what ends it.

use std::fs;
use std::process::Command;

use crate::apps::web_xml;
use crate::harness::{poll, project, run};
use crate::protection::{ADMINS, APP, CONFIDENTIAL, constraint};
use crate::redis::{PASSWORD, Redis};
use crate::server::{Reply, Server, between, send};
use crate::servlets::HASH;
use crate::socket::Socket;

const FORM: &str = "<login-config><auth-method>FORM</auth-method><form-login-config>
      <form-login-page>/who/form</form-login-page><form-error-page>/who/form</form-error-page>
    </form-login-config></login-config>";

/// What the login page says to a stranger, and what any page says to ann.
const STRANGER: &str = "GET null null";
const ANN: &str = "GET ann null";

fn prepare(settings: &str, demand: &str) -> Server {
    let mut server = Server::new();
    server.configure(settings);
    server.variables.push(("STORE_PASSWORD", PASSWORD));
    let descriptor = web_xml(&(constraint("/*", "", demand) + FORM));
    server.write("webapps/app.war", APP.clone().with("WEB-INF/web.xml", descriptor).zip());
    set_ann(&server, HASH, "admin");
    server
}

fn set_ann(server: &Server, hash: &str, role: &str) {
    server.write("conf/users.toml", format!("[users.ann]\npassword = '{hash}'\nroles = ['{role}']\n"));
}

fn restart(server: &mut Server, meanwhile: impl FnOnce(&Server)) {
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
    meanwhile(server);
    server.start(&[]);
}

fn cookie(reply: &Reply) -> String {
    reply.header("Set-Cookie").split(';').next().unwrap().to_owned()
}

fn who(server: &Server, cookie: &str) -> Reply {
    send("GET", &format!("{}/app/who", server.url), &[("Cookie", cookie)], b"")
}

fn submit(server: &Server, cookie: &str, form: &str) -> Reply {
    let headers = [("Cookie", cookie), ("Content-Type", "application/x-www-form-urlencoded")];
    send("POST", &format!("{}/app/j_security_check", server.url), &headers, form.as_bytes())
}

/// Gives the cookie.
fn log_in(server: &Server) -> String {
    let login = cookie(&submit(server, &cookie(&server.get("/app/who")), "j_username=ann&j_password=passwd"));
    assert_eq!(who(server, &login).ok(), ANN);
    login
}

/// `apply` makes a change to the users file, and has the server take it in.
fn a_login_follows_the_users_file(mut server: Server, apply: impl Fn(&mut Server, &dyn Fn(&Server))) {
    server.start(&[]);
    let login = log_in(&server);
    apply(&mut server, &|server| set_ann(server, HASH, "clerk"));
    assert_eq!(who(&server, &login).status, 403);
    apply(&mut server, &|server| set_ann(server, HASH, "admin"));
    assert_eq!(who(&server, &login).ok(), ANN);
    apply(&mut server, &|server| set_ann(server, &HASH.replace("$55", "$66"), "admin"));
    assert_eq!(who(&server, &login).ok(), STRANGER);

    set_ann(&server, HASH, "admin");
    let login = log_in(&server);
    apply(&mut server, &|server| server.write("conf/users.toml", ""));
    assert_eq!(who(&server, &login).ok(), STRANGER);
}

#[test]
fn a_login_follows_the_users_file_on_a_running_server() {
    a_login_follows_the_users_file(prepare("", ADMINS), |server, change| change(server));
}

#[test]
fn a_login_follows_the_users_file_over_a_restart() {
    a_login_follows_the_users_file(prepare("", ADMINS), |server, change| restart(server, change));
}

#[test]
fn a_login_in_redis_follows_the_users_file() {
    let redis = Redis::new();
    let settings = redis.settings("redis") + "timeout = '1m'";
    a_login_follows_the_users_file(prepare(&settings, ADMINS), |server, change| change(server));
    a_login_follows_the_users_file(prepare(&settings, ADMINS), |server, change| restart(server, change));
}

#[test]
fn a_deleted_users_login_does_not_come_back_with_the_entry() {
    let mut server = prepare("", ADMINS);
    let history = |server: &Server| fs::read_to_string(server.path("data/logins.toml")).unwrap_or_default();
    server.start(&[]);
    for while_down in [false, true] {
        let login = log_in(&server);
        let listed = poll(|| Some(history(&server)).filter(|text| text.contains("\nann = "))).unwrap();
        let delete = |server: &Server| server.write("conf/users.toml", "");
        if while_down {
            restart(&mut server, delete);
        } else {
            delete(&server);
        }
        // No request comes while the entry is gone.
        poll(|| (history(&server) != listed).then_some(())).unwrap();
        restart(&mut server, |server| set_ann(server, HASH, "admin"));
        assert_eq!(who(&server, &login).ok(), STRANGER);
    }
    let login = log_in(&server);
    restart(&mut server, |_| ());
    assert_eq!(who(&server, &login).ok(), ANN);
}

#[test]
fn a_websocket_closes_when_its_user_loses_a_role() {
    let mut server = prepare("", ADMINS);
    server.start(&[]);
    let mut socket = Socket::ask(&server, "/app/who/socket", &format!("Cookie: {}\r\n", log_in(&server)));
    assert_eq!(socket.answer("in"), "in");
    set_ann(&server, HASH, "clerk");
    assert_eq!(socket.close_code(), 1008);
}

#[test]
fn another_sites_request_is_restored_as_such_and_never_reaches_the_login_page() {
    let mut server = prepare("", ADMINS);
    server.start(&[]);
    let post = |path| send("POST", &format!("{}/app/{path}", server.url), &[("Origin", "https://b.test")], b"");
    assert_eq!(post("who/form").ok(), "GET null https://b.test");
    let login = submit(&server, &cookie(&post("who")), "j_username=ann&j_password=passwd");
    assert_eq!(who(&server, &cookie(&login)).ok(), "POST ann https://b.test");
}

#[test]
fn a_confidential_login_form_is_not_taken_over_plain_http() {
    let mut server = prepare("trusted-proxies = ['127.0.0.1']", &format!("{ADMINS}{CONFIDENTIAL}"));
    server.start(&[]);
    let form = send("GET", &format!("{}/app/who", server.url), &[("X-Forwarded-Proto", "https")], b"");
    assert_eq!(submit(&server, &cookie(&form), "j_username=ann&j_password=passwd").status, 403);
}

#[test]
fn the_log_says_why_a_client_certificate_is_refused_but_not_without_end() {
    let mut server = prepare("[http.tls]\nport = 0\ncertificate = 'a.pem'\nkey = 'a.key'\nclient-ca = 'a.pem'", ADMINS);
    let base = server.path("");
    let openssl = |arguments: String| run(Command::new("openssl").args(arguments.split(' ')).current_dir(&base));
    for name in ["a", "b"] {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        openssl(format!("req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.pem")).success();
    }
    server.start(&[]);
    let address = between(&server.log(), "https://", ",").to_owned();
    (0..12).for_each(|_| drop(openssl(format!("s_client -tls1_2 -connect {address} -cert b.pem -key b.key"))));
    let log = poll(|| Some(server.log()).filter(|log| log.contains("no more refusals are logged"))).unwrap();
    assert_eq!(log.matches(r#"refused the client certificate of "b": no authority in client-ca"#).count(), 10);
}

/// The first release wrote these files. Never write them again.
#[test]
fn users_and_logins_of_format_1_still_work() {
    let released = |name: &str| fs::read_to_string(project("tests/released/logins").join(name)).unwrap();
    let mut server = prepare("", ADMINS);
    server.write("conf/users.toml", released("users.toml"));
    server.write("data/sessions/app.sessions", fs::read(project("tests/released/logins/app.sessions")).unwrap());
    server.start(&[]);
    let (login, at_form) = (released("login.cookie"), released("form.cookie"));
    assert_eq!(who(&server, login.trim()).ok(), ANN);
    assert_eq!(submit(&server, at_form.trim(), "j_username=ann&j_password=wrong").ok(), STRANGER);
    let second = submit(&server, at_form.trim(), "j_username=ann&j_password=secret");
    assert_eq!(who(&server, &cookie(&second)).ok(), "POST ann null");

    set_ann(&server, HASH, "admin");
    assert_eq!(who(&server, login.trim()).ok(), STRANGER, "it has been tied to the password at its first use");
}
