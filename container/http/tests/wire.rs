//! Writes literal bytes to a server on loopback, whose app is a Rust function.

#[path = "wire/certificates.rs"]
mod certificates;
#[path = "wire/protocols.rs"]
mod protocols;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::{Arc, Barrier, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use serval_http::files::{self, Piece};
use serval_http::{App, Exchange, Pool, Reply, Request, Response, Router, Server, Settings};
use tokio_rustls::rustls::{self, ClientConfig, ClientConnection, RootCertStore, StreamOwned};

const PATIENCE: Duration = Duration::from_secs(120);

const HTTP_2_PREFACE: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// The headers of stream 1, from the static table: GET, http, /index.html, and the authority "a".
const HTTP_2_REQUEST: [u8; 15] = [0, 0, 6, 1, 5, 0, 0, 0, 1, 0x82, 0x86, 0x85, 1, 1, b'a'];

type Handler = dyn Fn(&str, &Exchange) + Send + Sync;

struct Handlers(Pool, Box<Handler>);

impl App for Handlers {
    fn serve(self: Arc<Self>, mut request: Request) -> Reply {
        let path = request.path().to_owned();
        let (exchange, reply) = Exchange::open(&mut request);
        // One kind for all, so that a handler that blocks finds the event loop lent to it.
        self.0.clone().serve(0, move || {
            self.1(&path, &exchange);
            exchange.end();
        });
        reply
    }
}

fn app(handler: impl Fn(&str, &Exchange) + Send + Sync + 'static) -> Arc<dyn App> {
    Arc::new(Handlers(Pool::new("test".into(), 256, 1 << 20, Box::new(|_, _, work| work())), Box::new(handler)))
}

fn text(content: impl Into<Bytes>) -> Response {
    http::Response::builder().header("Content-Type", "text/plain").body(content.into().into()).unwrap()
}

fn echo_path(path: &str, exchange: &Exchange) {
    exchange.respond(text(format!("at {path}")));
}

fn start_in(base: &Path, settings: &str, app: Arc<dyn App>) -> (Server, Router) {
    let settings: Settings = toml::from_str(&format!("address = '127.0.0.1'\nport = 0\n{settings}")).unwrap();
    let router = Router::default();
    router.set("", app);
    (Server::bind(&settings, base, router.clone()).unwrap(), router)
}

fn start(settings: &str, app: Arc<dyn App>) -> (Server, Router) {
    start_in(Path::new(""), settings, app)
}

fn connect(address: SocketAddr, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    stream
}

fn get(path: &str, headers: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: test\r\n{headers}\r\n")
}

fn closing(path: &str) -> String {
    get(path, "Connection: close\r\n")
}

fn read_bytes(mut stream: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

fn read_all(stream: impl Read) -> String {
    String::from_utf8(read_bytes(stream)).unwrap()
}

fn read_until(stream: &mut impl Read, end: &[u8]) {
    let mut seen = Vec::new();
    while !seen.ends_with(end) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        seen.extend(byte);
    }
}

#[test]
fn refuses_malformed_and_oversized_heads() {
    let (server, _) = start("[limits]\nheader-size = '2k'", app(echo_path));
    for (head, status) in [
        ("GET /a HTTP/1.0", 200),
        ("GET http://test/a HTTP/1.1\r\nHost: test", 200),
        ("GET /a HTTP/1.1\r\nHost: [::1]:80", 200),
        ("OPTIONS * HTTP/1.1\r\nHost: test", 200),
        ("GET /a HTTP/1.1", 400),
        ("GET /a HTTP/1.1\r\nHost: a\r\nHost: b", 400),
        ("GET /a HTTP/1.1\r\nHost: a/b", 400),
        ("GET /a HTTP/1.1\r\nHost: a:port", 400),
        ("GET /../a HTTP/1.1\r\nHost: test", 400),
        ("POST /a HTTP/1.1\r\nHost: test\r\nContent-Length: 1\r\nContent-Length: 2", 400),
        ("POST /a HTTP/1.1\r\nHost: test\r\nContent-Length: 9223372036854775808", 413),
        ("TRACE /a HTTP/1.1\r\nHost: test", 405),
        (&format!("GET /a HTTP/1.1\r\nHost: test\r\nCookie: {}", "a".repeat(3000)), 431),
    ] {
        let answer = read_all(connect(server.address(), &format!("{head}\r\nConnection: close\r\n\r\n")));
        assert_eq!(answer[9..12], status.to_string(), "{head}");
        assert_eq!(answer.contains("\r\nAllow: GET, HEAD, POST, "), status == 405, "{head}");
    }
}

#[test]
fn routes_by_whole_segments_and_holds_requests() {
    let (server, router) = start("", app(echo_path));
    router.set("/a", app(|path, exchange| exchange.respond(text(format!("a {path}")))));
    router.hold("/a/b");
    let held = [(); 2].map(|()| connect(server.address(), &closing("/a/b/c")));
    for (path, end) in [("/ab", "at /ab"), ("/a", "a "), ("/a;x/bc", "a /bc")] {
        assert!(read_all(connect(server.address(), &closing(path))).ends_with(end), "{path}");
    }
    router.set("/a/b", app(echo_path));
    assert!(held.into_iter().all(|stream| read_all(stream).ends_with("at /c")));
}

#[test]
fn a_handler_that_blocks_after_many_quick_ones_stalls_nobody() {
    let everyone = Barrier::new(16);
    let handler = move |path: &str, exchange: &Exchange| {
        if path == "/block" {
            everyone.wait();
        }
        echo_path(path, exchange);
    };
    let (server, _) = start("", app(handler));
    let mut clients = [(); 16].map(|()| connect(server.address(), ""));
    for path in [["/quick"; 30].as_slice(), &["/block"]].concat().repeat(5) {
        clients.iter_mut().for_each(|client| client.write_all(get(path, "").as_bytes()).unwrap());
        clients.iter_mut().for_each(|client| read_until(client, path.as_bytes()));
    }
}

#[test]
fn closes_idle_connections_and_gives_up_on_a_stalled_reader() {
    let (sender, receiver) = mpsc::channel();
    let flood = move |_: &str, exchange: &Exchange| {
        exchange.begin(text(""), Bytes::new()).unwrap();
        let block = Bytes::from(vec![0; 1 << 16]);
        let write = |_: &u32| exchange.wait_writable().and_then(|()| exchange.write(block.clone(), false)).is_ok();
        sender.send((0..1 << 14).take_while(write).count()).unwrap();
    };
    let (server, _) = start("[limits]\nidle-timeout = '500ms'\nwrite-timeout = '100ms'", app(flood));
    let quiet = ["", "GET / HTTP/1.1\r\nHost"].map(|bytes| connect(server.address(), bytes));
    let _stalled = connect(server.address(), &get("/", ""));
    assert!(receiver.recv_timeout(PATIENCE).unwrap() < 1 << 10);
    assert_eq!(quiet.map(read_all), ["", ""]);
}

#[test]
fn a_connection_that_rests_between_requests_loses_and_misreads_nothing() {
    let (server, _) = start("[limits]\nwrite-timeout = '40ms'", app(echo_path));
    let mut stream = connect(server.address(), "");
    let smuggled = get("/smuggled", "");
    let post =
        format!("POST /body HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n", smuggled.len());
    for piece in [
        get("/first", ""),
        get("/second", &format!("Long: {}\r\n", "a".repeat(9000))) + "GET /spl",
        "it HTTP/1.1\r\nHost: test\r\n\r\n".to_owned(),
        post,
        smuggled + "\r\n0\r\n\r\n",
        closing("/last"),
    ] {
        stream.write_all(piece.as_bytes()).unwrap();
        // Several checks for timeouts, each of which lets an idle connection rest.
        std::thread::sleep(Duration::from_millis(60));
    }
    let answers = read_all(stream);
    let paths: Vec<_> =
        answers.split("HTTP/1.1 200").skip(1).map(|answer| answer.rsplit(' ').next().unwrap()).collect();
    assert_eq!(paths, ["/first", "/second", "/split", "/body", "/last"]);
}

#[test]
fn a_crowded_pool_leaves_no_request_waiting() {
    let everyone = Barrier::new(200);
    let handler = move |path: &str, exchange: &Exchange| {
        everyone.wait();
        echo_path(path, exchange);
    };
    let (server, _) = start("", app(handler));
    let mut clients = [(); 200].map(|()| connect(server.address(), ""));
    for _ in 0..3 {
        clients.iter_mut().for_each(|client| client.write_all(get("/crowd", "").as_bytes()).unwrap());
        clients.iter_mut().for_each(|client| read_until(client, b"at /crowd"));
    }
}

#[test]
fn small_answers_stay_in_order_for_a_client_that_falls_behind() {
    let handler = |path: &str, exchange: &Exchange| exchange.respond(text(format!("{}<{path}>", "-".repeat(3000))));
    let (server, _) = start("", app(handler));
    let stream = connect(server.address(), "");
    let mut writer = stream.try_clone().unwrap();
    let requests = (0..4000).map(|number| get(&format!("/{number}"), "")).collect::<String>() + &closing("/4000");
    std::thread::spawn(move || writer.write_all(requests.as_bytes()));
    // Time for the kernel's buffers to fill.
    std::thread::sleep(Duration::from_millis(700));
    let answers = read_all(stream);
    let numbers = answers.split("-</").skip(1).map(|rest| rest.split_once('>').unwrap().0.parse::<u32>().unwrap());
    assert!(numbers.eq(0..=4000));
    assert_eq!(answers.matches(&"-".repeat(3000)).count(), 4001);
}

#[test]
fn gives_up_on_a_body_that_drips() {
    let (sender, receiver) = mpsc::channel();
    let handler = move |_: &str, exchange: &Exchange| {
        sender.send(std::iter::repeat_with(|| exchange.read(100)).find_map(Result::err).unwrap().kind()).unwrap();
    };
    let (server, _) = start("[limits]\nread-timeout = '200ms'", app(handler));
    let mut stream = connect(server.address(), "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 1000000\r\n\r\n");
    let drip = |_| receiver.recv_timeout(Duration::from_millis(50)).inspect_err(|_| _ = stream.write_all(b"a")).ok();
    assert_eq!((0..1000).find_map(drip), Some(std::io::ErrorKind::TimedOut));
}

#[test]
fn a_long_body_arrives_whole_or_fails_and_what_is_left_of_it_is_discarded() {
    let handler = |path: &str, exchange: &Exchange| {
        let (wanted, mut body): (usize, _) = (path[1..].parse().unwrap(), Vec::new());
        let end = loop {
            match exchange.read(wanted - body.len()) {
                Ok(data) if data.is_empty() => break format!("{:?}", exchange.request_trailers()),
                Ok(data) => body.extend(data),
                Err(_) => break "broken".to_owned(),
            }
        };
        let is_in_order = body.iter().enumerate().all(|(at, &byte)| byte == (at % 251) as u8);
        exchange.respond(text(format!("{} {is_in_order} {end}.", body.len())));
    };
    let (server, _) = start("", app(handler));
    let (mut random, data) = (fastrand::Rng::with_seed(3), Vec::from_iter((0..1_500_000).map(|at| (at % 251) as u8)));
    let mut stream = connect(server.address(), "");
    for (longest_chunk, wanted, end, answer) in [
        (100, 2_000_000, "0\r\nSum: 7\r\n\r\n", r#"1500000 true Some({"sum": "7"})."#),
        (20_000, 500_000, "0\r\n\r\n", "500000 true None."),
        (300_000, 2_000_000, "0\r\n\r\n", "1500000 true None."),
        (5000, 2_000_000, "?", "1500000 true broken."),
    ] {
        let head = format!("PUT /{wanted} HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n");
        let (mut request, mut rest) = (head.into_bytes(), &data[..]);
        while let Some(chunk) = rest.split_off(..random.usize(1..=longest_chunk).min(rest.len()).max(1)) {
            request.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        stream.write_all(&[&request, end.as_bytes()].concat()).unwrap();
        read_until(&mut stream, answer.as_bytes());
    }
}

#[test]
fn asks_for_a_body_only_when_the_handler_reads_it() {
    let handler = |path: &str, exchange: &Exchange| {
        exchange.respond(text(if path == "/read" { exchange.read(100).unwrap() } else { "unread".into() }));
    };
    let (server, _) = start("", app(handler));
    let head =
        |path| format!("POST {path} HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n");
    assert!(!read_all(connect(server.address(), &head("/ignore"))).contains("100 Continue"));
    let mut stream = connect(server.address(), &head("/read"));
    read_until(&mut stream, b"100 Continue\r\n\r\n");
    stream.write_all(b"body").unwrap();
    read_until(&mut stream, b"body");
}

#[test]
fn sends_a_large_file_whole_and_breaks_off_one_that_has_shrunk() {
    let mut random = fastrand::Rng::with_seed(3);
    let content: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(3_000_001).collect();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&content).unwrap();
    let handler = move |path: &str, exchange: &Exchange| {
        let range = Piece::Range(7..path[1..].parse().unwrap());
        exchange.respond(Response::new(files::body(file.try_clone().unwrap(), vec![range])));
    };
    let (server, _) = start("", app(handler));
    assert!(read_bytes(connect(server.address(), "GET /3000001 HTTP/1.0\r\n\r\n")).ends_with(&content[7..]));
    assert!(!read_bytes(connect(server.address(), &closing("/3000002"))).ends_with(b"\r\n0\r\n\r\n"));
}

#[test]
fn compresses_text_for_clients_that_accept_it() {
    let handler = |path: &str, exchange: &Exchange| exchange.respond(text(path.repeat(1000)));
    let (server, _) = start("compression = true", app(handler));
    let ask = |accepted| {
        read_bytes(connect(server.address(), &format!("GET /ab HTTP/1.0\r\nAccept-Encoding: {accepted}\r\n\r\n")))
    };
    let compressed = ask("br, GZIP;q=0.5");
    let body = compressed.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4;
    assert_eq!(read_all(flate2::read::GzDecoder::new(&compressed[body..])), "/ab".repeat(1000));
    let plain = String::from_utf8(ask("gzip;q=0")).unwrap();
    assert!(plain.contains("Vary: Accept-Encoding") && plain.ends_with("/ab/ab"));
}

#[test]
fn logs_requests_as_text_and_follows_a_rotation() {
    let base = tempfile::tempdir().unwrap();
    let settings = "access-log = 'logs/access.log'\ntrusted-proxies = ['127.0.0.1']";
    let handler = |path: &str, exchange: &Exchange| {
        exchange.note_user(|| Some("CN=Ann Lee\n".into()));
        echo_path(path, exchange);
    };
    let (server, _) = start_in(base.path(), settings, app(handler));
    let log = base.path().join("logs/access.log");
    std::fs::rename(&log, base.path().join("logs/old")).unwrap();
    let headers = "User-Agent: \"é\"\r\nX-Forwarded-For: 192.0.2.1\r\nConnection: close\r\n";
    read_all(connect(server.address(), &get("/a?b", headers)));
    server.shut_down(PATIENCE);
    let line = std::fs::read_to_string(log).unwrap();
    assert!(line.starts_with(r"192.0.2.1 - CN=Ann\x20Lee\n ["), "{line}");
    assert_eq!(line.split_once(" +0000] ").unwrap().1.trim_end(), r#""GET /a?b HTTP/1.1" 200 5 "-" "\"\xc3\xa9\"""#);
}

#[test]
fn logs_requests_that_cannot_be_parsed() {
    let base = tempfile::tempdir().unwrap();
    let settings = "access-log = 'access.log'\n[limits]\nheader-size = '100KB'";
    let (server, _) = start_in(base.path(), settings, app(echo_path));
    let long_header = format!("A: {}\r\n", "a".repeat(110_000));
    let requests = [get("/a b", ""), get("/", "no colon\r\n"), get(&"/a".repeat(35_000), ""), get("/", &long_header)];
    let answers = requests.map(|request| read_all(connect(server.address(), &request)));
    assert_eq!(answers.each_ref().map(|answer| &answer[9..12]), ["400", "400", "414", "431"]);
    server.shut_down(PATIENCE);
    let log = std::fs::read_to_string(base.path().join("access.log")).unwrap();
    let mut lines: Vec<_> = log.lines().map(|line| line.split_once(" +0000] ").unwrap().1).collect();
    lines.sort();
    assert_eq!(lines, [400, 400, 414, 431].map(|status| format!(r#""-" {status} 0 "-" "-""#)));
}

#[test]
fn speaks_http_2_to_a_client_that_opens_with_it() {
    let (server, _) = start("", app(echo_path));
    let mut stream = connect(server.address(), HTTP_2_PREFACE);
    // Empty settings come first.
    stream.write_all(&[&[0, 0, 0, 4, 0, 0, 0, 0, 0][..], &HTTP_2_REQUEST].concat()).unwrap();
    read_until(&mut stream, b"at /index.html");
}

/// Asks for `/`, with fields in HPACK. Gives the flags of the answer's HEADERS frame, and the connection after it.
fn ask_over_http_2(server: &Server, method: &[u8], more: &[u8]) -> (u8, TcpStream) {
    let fields = [method, &[0x86, 0x84, 1, 1, b'a'], more].concat();
    let mut stream = connect(server.address(), HTTP_2_PREFACE);
    let headers = [0, 0, fields.len() as u8, 1, 5, 0, 0, 0, 1];
    stream.write_all(&[&[0, 0, 0, 4, 0, 0, 0, 0, 0][..], &headers, &fields].concat()).unwrap();
    loop {
        let mut frame = [0; 9];
        stream.read_exact(&mut frame).unwrap();
        stream.read_exact(&mut vec![0; usize::from(u16::from_be_bytes([frame[1], frame[2]]))]).unwrap();
        if frame[3] == 1 {
            return (frame[4], stream);
        }
    }
}

#[test]
fn over_http_2_head_gets_no_body_and_cookies_are_joined() {
    struct EchoCookies;
    impl App for EchoCookies {
        fn serve(self: Arc<Self>, request: Request) -> Reply {
            Reply::Now(text(format!("{:?}.", request.head.headers.get("cookie"))))
        }
    }
    const END_STREAM: u8 = 1;
    let (server, _) = start("", Arc::new(EchoCookies));
    assert_eq!(ask_over_http_2(&server, b"\x02\x04HEAD", b"").0 & END_STREAM, END_STREAM);

    // GET, and twice a field with the name at index 32.
    let (_, mut stream) = ask_over_http_2(&server, b"\x82", b"\x0f\x11\x03a=1\x0f\x11\x03b=2");
    read_until(&mut stream, b"Some(");
    let mut cookies = [0; 10];
    stream.read_exact(&mut cookies).unwrap();
    assert_eq!(&cookies, b"\"a=1; b=2\"");
}

#[test]
fn closes_an_http_2_connection_whose_window_stays_shut() {
    let (server, _) = start("[limits]\nidle-timeout = '200ms'", app(echo_path));
    let mut stream = connect(server.address(), HTTP_2_PREFACE);
    // Settings with an initial window of zero.
    stream.write_all(&[&[0, 0, 6, 4, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0][..], &HTTP_2_REQUEST].concat()).unwrap();
    assert!(!String::from_utf8_lossy(&read_bytes(stream)).contains("at /index.html"));
}

#[test]
fn serves_tls_and_picks_up_a_new_certificate() {
    let base = tempfile::tempdir().unwrap();
    let install = || {
        let made = rcgen::generate_simple_self_signed(["test".to_owned()]).unwrap();
        std::fs::write(base.path().join("key.pem"), made.signing_key.serialize_pem()).unwrap();
        std::fs::write(base.path().join("chain.pem"), made.cert.pem()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        #[expect(deprecated, reason = "the server's provider")]
        let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        Arc::new(
            builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth(),
        )
    };
    let first = install();
    let (server, _) =
        start_in(base.path(), "[tls]\nport = 0\ncertificate = 'chain.pem'\nkey = 'key.pem'", app(echo_path));
    let works = |trust: &Arc<ClientConfig>| {
        let session = ClientConnection::new(trust.clone(), "test".try_into().unwrap()).unwrap();
        let mut stream = StreamOwned::new(session, connect(server.tls_address().unwrap(), ""));
        stream.write_all(closing("/secure").as_bytes()).is_ok() && read_all(stream).ends_with("at /secure")
    };
    assert!(works(&first));
    let (second, began) = (install(), Instant::now());
    while !works(&second) {
        assert!(began.elapsed() < PATIENCE, "the new certificate was never used");
        std::thread::sleep(Duration::from_millis(100));
    }
    assert!(!works(&first));
}

#[test]
fn a_shutdown_finishes_the_requests_in_flight() {
    let step = Arc::new(Barrier::new(2));
    let handler_step = step.clone();
    let handler = move |path: &str, exchange: &Exchange| {
        handler_step.wait();
        handler_step.wait();
        echo_path(path, exchange);
    };
    let (server, _) = start("", app(handler));
    let stream = connect(server.address(), &get("/last", ""));
    step.wait();
    server.shut_down(Duration::ZERO);
    step.wait();
    assert!(read_all(stream).ends_with("at /last"));
    server.shut_down(PATIENCE);
}
