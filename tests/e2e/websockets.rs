//! The WebSocket server API, and the protocol below it.

use std::sync::LazyLock;

use crate::apps::{Files, compile, web_xml};
use crate::harness::poll;
use crate::server::{Server, between, send};
use crate::servlets::HASH;
use crate::socket::*;

static APP: LazyLock<Files> = LazyLock::new(|| compile("sockets/sockets/Sockets.java").below("WEB-INF/classes"));

fn start() -> Server {
    let mut server = Server::new();
    server.write("webapps/ws.war", APP.zip());
    server.configure("relaxed-query-chars = '{|}'");
    server.start(&[]);
    server
}

#[track_caller]
fn await_event(server: &Server, event: &str) {
    assert!(poll(|| server.get("/ws/events").ok().lines().find(|it| *it == event).map(drop)).is_some(), "no {event}");
}

#[test]
fn messages_go_both_ways() {
    let server = start();
    let mut echo = Socket::open(&server, "/ws/echo?a");
    assert!(echo.head.contains("sec-websocket-accept: s3pplmbitxaq9kygzzhzrbk+xoo="), "{}", echo.head);
    for text in ["", "Grüße \u{fffd}", &"a".repeat(126), &"€".repeat(100_000)] {
        assert_eq!(echo.answer(text), text);
    }
    echo.send(FINAL | BINARY, &[0, 255]);
    assert_eq!(echo.receive(), (BINARY, vec![0, 255]));

    // A character cut by a fragment, a ping between the fragments, and a packet for each byte.
    let frames = [frame(TEXT, &[b'1', 0xe2]), frame(FINAL | PING, b"there?"), frame(FINAL, &[0x82, 0xac])];
    frames.concat().iter().for_each(|&byte| echo.write(&[byte]));
    assert_eq!(echo.receive(), (PONG, b"there?".to_vec()));
    assert_eq!(echo.text(), "1€");

    echo.say("ping");
    assert_eq!(echo.receive(), (PING, b"p".to_vec()));
    echo.send(FINAL | PONG, b"p");
    assert_eq!(echo.text(), "pong p");
    assert_eq!(echo.answer("stream"), "€".repeat(100_000));
    echo.say("async");
    (0..64).for_each(|_| assert_eq!(echo.receive().1.len(), 100_000));
    assert_eq!(echo.text(), "sent");
    echo.send(FINAL | CLOSE, &3001_u16.to_be_bytes());
    assert_eq!(echo.close_code(), 3001);
    await_event(&server, "closed a 3001");

    for (path, parameters) in [("/ws/parts", "{}"), ("/ws/forward", "{}"), ("/ws/by-hand", "{by=hand}")] {
        let mut parts = Socket::open(&server, path);
        parts.write(&[frame(TEXT, &[b'1', 0xe2]), frame(FINAL, &[0x82, 0xac])].concat());
        assert_eq!([parts.text(), parts.text()], [format!("1 false {parameters}"), format!("€ true {parameters}")]);
    }
}

#[test]
fn annotated_endpoints_get_parameters_and_codecs() {
    let server = start();
    for name in ["ann", "bo"] {
        let protocols = "Sec-WebSocket-Protocol: three, two, one\r\n";
        let mut scale = Socket::ask(&server, &format!("/ws/scale/3?name={name}&odd={{|}}"), protocols);
        assert!(scale.head.contains("sec-websocket-protocol: two\r") && scale.head.contains("x-guard: seen"));
        assert_eq!(scale.text(), format!("prepared two ws [{name}]"));
        assert_eq!(scale.answer("no point"), "DecodeException");
        assert_eq!(scale.answer("1,2"), "3,6");
    }
    assert_eq!(Socket::open(&server, "/ws/scale/exact").answer("41"), "42");
    let mut malformed = Socket::open(&server, "/ws/scale/many");
    assert_eq!(malformed.text(), "DecodeException");
    assert_eq!(malformed.close_code(), 1003);
}

#[test]
fn handshakes_pass_filters_and_constraints() {
    let mut server = Server::new();
    let constraint = "<security-constraint><web-resource-collection><url-pattern>/parts</url-pattern>\
        </web-resource-collection><auth-constraint><role-name>**</role-name></auth-constraint></security-constraint>\
        <login-config><auth-method>BASIC</auth-method></login-config>";
    server.write("webapps/ws.war", APP.clone().with("WEB-INF/web.xml", web_xml(constraint)).zip());
    server.write("conf/users.toml", format!("[users.ann]\npassword = '{HASH}'\nroles = []"));
    server.start(&[]);
    for (path, headers, status) in [
        ("/ws/parts", "", 401),
        ("/ws/echo?refuse", "", 409),
        ("/ws/left-out", "", 404),
        ("/ws/scale/", "", 404),
        ("/ws/scale/2", "Origin: http://elsewhere.example\r\n", 403),
        ("/ws/echo", "Sec-WebSocket-Version: 8\r\n", 426),
        ("/ws/echo", "Sec-WebSocket-Key: short\r\n", 400),
    ] {
        assert_eq!(Socket::ask(&server, path, headers).status(), status, "{path} {headers}");
    }
    assert_eq!(server.get("/ws/echo").status, 404);
    assert_eq!(server.get("/ws/by-hand").status, 400);

    let mut socket = Socket::ask(&server, "/ws/parts", "Authorization: Basic YW5uOnBhc3N3ZA==\r\n");
    assert_eq!(socket.answer("in"), "in true {}");
    let cookie = format!("JSESSIONID={}", between(&socket.head, "jsessionid=", ";").to_uppercase());
    send("GET", &format!("{}/ws/log-out", server.url), &[("Cookie", &cookie)], b"").ok();
    assert_eq!(socket.close_code(), 1008);
}

#[test]
fn faults_and_limits_close_the_connection() {
    let server = start();
    let cases: [(&str, Vec<u8>, u16); 13] = [
        ("unmasked", vec![FINAL | TEXT, 1, b'a'], 1002),
        ("reserved", frame(FINAL | 0x40 | TEXT, b"a"), 1002),
        ("opcode", frame(FINAL | 3, b""), 1002),
        ("stray", frame(FINAL, b"a"), 1002),
        ("nested", [frame(TEXT, b"a"), frame(TEXT, b"b")].concat(), 1002),
        ("long-ping", frame(FINAL | PING, &[0; 126]), 1002),
        ("close-code", frame(FINAL | CLOSE, &1005_u16.to_be_bytes()), 1002),
        ("encoding", frame(FINAL | TEXT, &[0xed, 0xa0, 0x80]), 1007),
        ("text", frame(FINAL | TEXT, &[b'a'; 100_001]), 1009),
        ("announced", [&[FINAL | BINARY, 0xff, 0x7f][..], &[0xff; 11]].concat(), 1009),
        ("fail", frame(FINAL | TEXT, b"fail"), 1011),
        ("leave", frame(FINAL | TEXT, b"leave"), 4000),
        ("idle", frame(FINAL | TEXT, b"idle"), 1001),
    ];
    for (name, bytes, code) in cases {
        let mut socket = Socket::open(&server, &format!("/ws/echo?{name}"));
        socket.write(&bytes);
        assert_eq!(socket.close_code(), code, "{name}");
        await_event(&server, &format!("closed {name} {code}"));
    }
    await_event(&server, "java.io.IOException: on purpose");
    drop(Socket::open(&server, "/ws/echo?lost"));
    await_event(&server, "closed lost 1006");
    let mut deaf = Socket::open(&server, "/ws/echo?deaf");
    deaf.say("flood");
    await_event(&server, "closed deaf 1006");
}

#[test]
fn idle_connections_hold_no_thread_and_close_with_their_generation() {
    let mut server = Server::new();
    server.configure("[http.limits]\nrequest-threads = 2\n[deploy]\ngrace = '60m'");
    server.write("webapps/ws.war", APP.zip());
    server.start(&[]);
    let mut sockets: Vec<_> = (0..40).map(|_| Socket::open(&server, "/ws/echo")).collect();
    sockets.iter_mut().for_each(|socket| assert_eq!(socket.answer("hello"), "hello"));
    assert_eq!(sockets[0].answer("count"), "40 open");
    server.api("POST", "/api/apps/ws/reload");
    sockets.into_iter().for_each(|socket| assert_eq!(socket.close_code(), 1001));
    server.await_only_generation("ws");

    let mut last = Socket::open(&server, "/ws/echo");
    assert_eq!(last.answer("count"), "1 open");
    server.terminate();
    assert_eq!(last.close_code(), 1001);
    assert_eq!(server.exit_code(), Some(0));
    assert_eq!(server.log().matches("echo closed with 1001").count(), 41);
}
