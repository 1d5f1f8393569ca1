//! A client that sends a request exactly as it is written, and keeps its session cookie.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::harness::PATIENCE;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: &'static str,
    pub target: String,
    pub headers: Vec<String>,
    pub form: String,
}

#[derive(Debug)]
pub struct Answer {
    /// 0 if the connection ended without an answer.
    pub status: u16,
    /// Each line in lower case.
    pub headers: Vec<String>,
    /// What the body has between `<<` and `>>`.
    pub marks: Vec<String>,
}

pub struct Client {
    port: u16,
    cookie: Option<String>,
}

impl Client {
    pub fn new(port: u16) -> Client {
        Client { port, cookie: None }
    }

    pub fn without_cookie(&self) -> Client {
        Client::new(self.port)
    }

    pub fn send(&mut self, request: &Request) -> Answer {
        let mut lines = vec![format!("{} {} HTTP/1.1", request.method, request.target)];
        lines.extend(["Host: shop.test", "Connection: close"].map(str::to_owned));
        lines.extend(request.headers.iter().cloned());
        lines.extend(self.cookie.iter().map(|cookie| format!("Cookie: {cookie}")));
        if !request.form.is_empty() {
            lines.push("Content-Type: application/x-www-form-urlencoded".to_owned());
            lines.push(format!("Content-Length: {}", request.form.len()));
        }
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{}\r\n\r\n{}", lines.join("\r\n"), request.form).as_bytes()).unwrap();
        let mut bytes = Vec::new();
        // A server that refuses a request before reading all of it may reset the connection after its answer.
        _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_default();
        for (_, cookie) in head.lines().filter_map(|line| line.split_once(": ")).filter(is_cookie) {
            self.cookie = cookie.split(';').next().map(str::to_owned);
        }
        let marks = body.split("<<").skip(1).filter_map(|rest| Some(rest.split_once(">>")?.0.to_owned()));
        Answer {
            status: head.get(9..12).map_or(0, |code| code.parse().unwrap()),
            headers: head.lines().skip(1).map(str::to_lowercase).collect(),
            marks: marks.collect(),
        }
    }
}

fn is_cookie((name, _): &(&str, &str)) -> bool {
    name.eq_ignore_ascii_case("set-cookie")
}

impl Answer {
    pub fn is_admission(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether the two can have left their sessions in the same state.
    pub fn is_like(&self, other: &Answer) -> bool {
        let sets_cookie = |answer: &Answer| !answer.values("set-cookie").is_empty();
        self.status == other.status && self.marks == other.marks && sets_cookie(self) == sets_cookie(other)
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        self.headers.iter().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }
}
