//! Handlers that wait, when they come in a rush and so run as guests of an event loop.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::apps::compile;
use crate::harness::{PATIENCE, poll};
use crate::server::{Server, between};

const CLIENTS: usize = 200;

/// How often the app's `sleep`, `future` and `echo` wait.
const ROUNDS: usize = 20;

struct Crowd(Vec<BufReader<TcpStream>>);

impl Crowd {
    fn connect(server: &Server) -> Crowd {
        let connect = |_| {
            let stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            BufReader::new(stream)
        };
        Crowd((0..CLIENTS).map(connect).collect())
    }

    /// The clients all ask at once. The last ones, by whose turn it is a rush, ask for `paths`.
    fn ask(&mut self, paths: &[&str]) {
        let paths = std::iter::repeat_n(&"sleep", CLIENTS - paths.len()).chain(paths);
        for (client, path) in self.0.iter_mut().zip(paths) {
            client.get_mut().write_all(format!("GET /waits/{path} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes()).unwrap();
        }
    }

    fn expect_answers(&mut self, count: usize) {
        for client in &mut self.0[..count] {
            let (mut head, mut body) = (String::new(), [0; 2]);
            while client.read_line(&mut head).unwrap() > 2 {}
            client.read_exact(&mut body).unwrap();
            assert!(head.starts_with("HTTP/1.1 200") && &body == b"ok", "{head}");
        }
    }

    fn exchange(&mut self, server: &Server, paths: &[&str]) {
        server.get("/waits/connect").ok();
        self.ask(paths);
        self.expect_answers(CLIENTS);
    }
}

/// On one core, so that all clients share an event loop.
fn start(settings: &str) -> Server {
    let mut server = Server::new();
    server.configure(settings);
    server.write("webapps/waits.war", compile("waits/waits/Waits.java").below("WEB-INF/classes").zip());
    let (all, mut one) = (rustix::thread::sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
    server.start(&[]);
    sched_setaffinity(None, &all).unwrap();
    server
}

fn kernel_waits_of_request_threads(server: &Server) -> usize {
    let threads = fs::read_dir(format!("/proc/{}/task", server.process_id())).unwrap();
    let statuses = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
    let waits = |status: String| between(&status, "\nvoluntary_ctxt_switches:\t", "\n").parse::<usize>().unwrap();
    statuses.filter(|status| status.starts_with("Name:\twaits#1-request")).map(waits).sum()
}

#[test]
fn most_waits_take_no_thread_switch() {
    let server = start("");
    let mut crowd = Crowd::connect(&server);
    let paths = ["sleep", "future", "echo"].repeat(20);
    let spares_switches = || {
        let before = kernel_waits_of_request_threads(&server);
        crowd.exchange(&server, &paths);
        (kernel_waits_of_request_threads(&server).saturating_sub(before) < CLIENTS * ROUNDS / 2).then_some(())
    };
    assert!(poll(spares_switches).is_some());
}

#[test]
fn each_kind_of_wait_ends_as_it_does_on_any_thread() {
    let server = start("");
    let mut crowd = Crowd::connect(&server);
    let brief = ["future", "echo", "permit", "monitor", "interrupt", "timeout", "close", "end", "reset", "channel"];
    for _ in 0..3 {
        crowd.exchange(&server, &brief.repeat(5));
    }
    for going_home in ["large", "identity", "clock", "spin", "collect", "overflow"] {
        crowd.exchange(&server, &[going_home, "echo", "future", "permit"].repeat(2));
    }
}

#[test]
fn a_rush_keeps_to_the_limit_on_threads() {
    let server = start("[http.limits]\nrequest-threads = 40");
    let mut crowd = Crowd::connect(&server);
    for _ in 0..3 {
        crowd.exchange(&server, &["future", "echo", "monitor"].repeat(10));
    }
    assert!(server.admin("GET", "/api/threads", b"").ok().matches("waits#1-request-").count() <= 40);
}

#[test]
fn handlers_that_wait_for_ever_are_evicted() {
    let server = start("[deploy]\ngrace = '200ms'");
    let mut crowd = Crowd::connect(&server);
    crowd.exchange(&server, &[]);
    crowd.ask(&["forever", "unanswered"].repeat(10));
    crowd.expect_answers(CLIENTS - 20);
    server.api("POST", "/api/apps/waits/reload");
    server.await_only_generation("waits");
}
