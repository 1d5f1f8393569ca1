//! Generates what clients send.

use super::app::{App, FILES, SERVLET_NAMES};
use super::client::Request;
use super::dice::Dice;

/// Beside those of the files.
const PATHS: [&str; 14] = [
    "/",
    "/a",
    "/a/",
    "/a/b",
    "/a/b/",
    "/a/b/c",
    "/a/x.do",
    "/a/b/x.do",
    "/x.do",
    "/b",
    "/b/",
    "/b/c",
    "/c%20d/e",
    "/ab",
];

const ODD_METHODS: [&str; 9] = ["HEAD", "PUT", "DELETE", "OPTIONS", "PATCH", "TRACE", "PROPFIND", "get", "POST"];

/// What may stand in for a slash.
const ODD_SLASHES: [&str; 20] = [
    "//",
    "/./",
    "/x/../",
    ";p=1/",
    "/;/",
    "/.;/",
    "/x/..;/",
    "/%2e/",
    "/x/%2e%2e/",
    "%2f",
    "%5c",
    "\\",
    "%00/",
    "%20/",
    "/a/../",
    "/../",
    "%3b/",
    "%252f",
    "./",
    "/WEB-INF/../",
];

const ODD_ENDS: [&str; 20] = [
    "/",
    "/.",
    "/..",
    ";",
    ";x.txt",
    ";jsessionid=1",
    "%20",
    ".",
    "%00",
    "%0a",
    "%",
    "%c0%ae",
    "::$DATA",
    "/*",
    "{",
    "\"",
    "|",
    "é",
    "?<",
    "%3f.txt",
];

const CLIENTS: [&str; 17] = [
    "192.0.2.1",
    "192.0.2.1",
    "203.0.113.9",
    "203.0.113.9",
    "10.0.0.7",
    "127.0.0.1",
    "2001:db8::1",
    "::1",
    "unknown",
    "",
    "192.0.2.1:4711",
    "127.0.0.1:80",
    "[2001:db8::1]",
    "fe80::1%1",
    "::ffff:203.0.113.9",
    "\"192.0.2.1\"",
    "_hidden",
];

const ORIGINS: [&str; 8] = [
    "https://a.test",
    "https://b.test",
    "http://shop.test",
    "https://shop.test",
    "HTTP://shop.test",
    "null",
    "*",
    "a%b",
];

/// The requests of one client, which keeps its cookie between them.
pub fn visit(app: &App, dice: &Dice) -> Vec<Request> {
    let first = request(app, dice);
    if !app.has_form_login || dice.chance(40) {
        return [first].into_iter().chain((0..dice.up_to(2)).map(|_| request(app, dice))).collect();
    }
    let (user, password) = dice.pick(&[("ann", "passwd"), ("ann", "passwd"), ("bob", "passwd"), ("eve", "wrong")]);
    let login = Request {
        method: "POST",
        target: format!("/{}{}/j_security_check", app.name, dice.pick(&["", "", "/a", "/b"])),
        headers: if dice.chance(80) { first.headers.clone() } else { Vec::new() },
        form: format!("j_username={user}&j_password={password}"),
    };
    // As a browser follows the redirect: without the origin of the first request.
    let mut back = Request { method: "GET", ..first.clone() };
    back.headers.retain(|header| !header.starts_with("Origin"));
    vec![first, login, back, request(app, dice), request(app, dice)]
}

fn request(app: &App, dice: &Dice) -> Request {
    let mut headers = proxy_headers(dice);
    if dice.chance(55) {
        headers.push("X-Key: open".to_owned());
    }
    if dice.chance(55) {
        headers.push(format!("Authorization: {}", credentials(dice)));
    }
    let method = if dice.chance(65) { "GET" } else { dice.pick(&[&ODD_METHODS[..], &["POST"; 4]].concat()) };
    if dice.chance(20) {
        headers.push(format!("Origin: {}", dice.pick(&ORIGINS)));
    }
    if method == "OPTIONS" && dice.chance(70) {
        headers.push(format!("Access-Control-Request-Method: {}", dice.pick(&["GET", "PUT", ""])));
        headers
            .push(format!("Access-Control-Request-Headers: {}", dice.pick(&["", "Accept", "X-Key", "accept,,origin"])));
    }
    Request { method, target: target(app, dice), headers, form: String::new() }
}

fn path(dice: &Dice) -> String {
    if dice.chance(60) { dice.pick(&PATHS).to_owned() } else { format!("/{}", dice.pick(&FILES).replace(' ', "%20")) }
}

fn target(app: &App, dice: &Dice) -> String {
    let mut target = format!("/{}{}", app.name, path(dice));
    if dice.chance(15) {
        let slashes: Vec<usize> = target.match_indices('/').map(|(at, _)| at).skip(1).collect();
        let at = dice.pick(&slashes);
        target.replace_range(at..=at, dice.pick(&ODD_SLASHES));
    }
    match dice.up_to(30) {
        0 => target = target.replace("/a/", "/%61/").replace(".do", ".%64o").replace("WEB-", "%57EB-"),
        1 => target = target.replace("/a/", "/A/").replace(".txt", ".TXT").replace("WEB-INF", "web-inf"),
        2 => {
            target =
                format!("{}{target}", dice.pick(&["http://shop.test", "http://other.test", "ftp://shop.test", "/"]))
        }
        3..=5 => target += dice.pick(&ODD_ENDS),
        6..=10 => target += &format!("?{}={}", dice.pick(&["forward", "forward", "include", "async"]), path(dice)),
        11 => target += &format!("?named={}", dice.pick(&SERVLET_NAMES)),
        12..=14 => target += dice.pick(&["?session", "?session", "?logout"]),
        _ => {}
    }
    target
}

/// Of ann, bob, cy and di; then of eve with a wrong password, and ann's in odd forms.
fn credentials(dice: &Dice) -> &'static str {
    let usual = ["Basic YW5uOnBhc3N3ZA==", "Basic Ym9iOnBhc3N3ZA==", "Basic Y3k6cGFzc3dk", "Basic ZGk6cGFzc3dk"];
    let odd = ["Basic ZXZlOndyb25n", "Basic  YW5uOnBhc3N3ZA==", "basic YW5uOnBhc3N3ZA", "Basic YW5u", "Bearer x"];
    if dice.chance(85) { dice.pick(&usual) } else { dice.pick(&odd) }
}

fn proxy_headers(dice: &Dice) -> Vec<String> {
    let mut headers = Vec::new();
    for _ in 0..dice.pick(&[0, 0, 1, 1, 1, 2]) {
        headers.push(format!("X-Forwarded-For: {}", dice.some(&CLIENTS, 3).join(", ")));
    }
    if dice.chance(50) {
        let schemes = ["https", "https", "https", "HTTPS", "http", "http, https", "https, https", ",https", "", "wss"];
        headers.push(format!("X-Forwarded-Proto: {}", dice.pick(&schemes)));
    }
    if dice.chance(15) {
        let forged =
            ["X-Forwarded-Host: b.test", "X-Forwarded-Port: 81", "Forwarded: for=192.0.2.1;proto=https;host=b.test"];
        headers.push(dice.pick(&forged).to_owned());
    }
    headers
}
