//! Heads that are refused, trailers, tags under compression, and HTTP/2's flow of bodies.

use std::future::poll_fn;

use http::HeaderMap;

use super::*;

fn status(server: &Server, head: &str) -> u16 {
    read_all(connect(server.address(), &format!("{head}\r\nConnection: close\r\n\r\n0\r\n\r\n")))[9..12]
        .parse()
        .unwrap()
}

#[test]
fn refuses_the_heads_that_tomcat_refuses() {
    let (server, _) = start("", app(echo_path));
    for character in "\"#<>[\\]^`{|}é".chars() {
        for target in [format!("/a{character}"), format!("/a?{character}b")] {
            assert_eq!(status(&server, &format!("GET {target} HTTP/1.1\r\nHost: h")), 400, "{target}");
        }
    }
    for (head, expected) in [
        ("GET /-._~!$&'()*+,=:@%41?/?;% HTTP/1.1\r\nHost: a-1.example.:80", 200),
        ("GET http://H/a HTTP/1.1\r\nHost: h", 200),
        ("GET http://h/a HTTP/1.0\r\nHost: other", 200),
        ("GET http://h/a HTTP/1.1", 400),
        ("GET http://h/a HTTP/1.1\r\nHost: other", 400),
        ("GET ftp://h/a HTTP/1.1\r\nHost: h", 400),
        ("GET /a HTTP/1.1\r\nHost: a_b", 400),
        ("GET /a HTTP/1.1\r\nHost: a..b", 400),
        ("GET /a HTTP/1.1\r\nHost: a-", 400),
        ("GET /a HTTP/1.1\r\nHost: [1:2]", 400),
        ("GET /a HTTP/1.1\r\nHost: h\r\nExpect: more", 417),
        ("PUT /a HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: Chunked", 200),
        ("PUT /a HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked, chunked", 400),
        ("PUT /a HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: gzip\r\nTransfer-Encoding: chunked", 501),
    ] {
        assert_eq!(status(&server, head), expected, "{head}");
    }
}

#[test]
fn further_characters_can_be_allowed() {
    let (server, _) = start("relaxed-path-chars = '|'\nrelaxed-query-chars = '[]'", app(echo_path));
    for (target, expected) in [("/a|b?c[]=1", 200), ("/a[", 400), ("/a?|", 400)] {
        assert_eq!(status(&server, &format!("GET {target} HTTP/1.0")), expected, "{target}");
    }
    let error = toml::from_str::<Settings>("relaxed-query-chars = '#'").unwrap_err().to_string();
    assert!(error.contains("'#' cannot be allowed"), "{error}");
}

#[test]
fn finds_a_fragment_behind_other_requests_and_none_in_their_bodies() {
    let (server, _) = start("", app(echo_path));
    let decoy = get("/b#c", "");
    let requests = [
        get("/a", &format!("Content-Length: {}\r\n", decoy.len())) + &decoy,
        get("/b", "Transfer-Encoding: chunked\r\n") + &format!("{:x}\r\n{decoy}\r\n0\r\n\r\n", decoy.len()),
        get("/b", "Referer: /a#b\r\n"),
        get("/c#", ""),
    ];
    let answers = read_all(connect(server.address(), &requests.concat()));
    let statuses: Vec<&str> = answers.split("HTTP/1.1 ").skip(1).map(|answer| &answer[..3]).collect();
    assert_eq!(statuses, ["200", "200", "200", "400"]);
}

/// Sends back the request's body, or so many bytes as the path says, and then a trailer.
fn with_trailer(path: &str, exchange: &Exchange) {
    let mut content = vec![b'x'; path[1..].parse().unwrap()];
    while let Some(piece) = exchange.read(1 << 16).ok().filter(|piece| !piece.is_empty()) {
        content.extend(piece);
    }
    exchange.begin(text(""), content.into()).unwrap();
    exchange.finish(Some(HeaderMap::from_iter([("x-sum".parse().unwrap(), 7.into())])));
}

#[test]
fn sends_trailers_that_were_neither_announced_nor_asked_for() {
    let (server, _) = start("", app(with_trailer));
    let answers = read_all(connect(server.address(), &[get("/0", ""), get("/9000000", ""), closing("/2")].concat()));
    let answers: Vec<&str> = answers.split("HTTP/1.1 200").skip(1).collect();
    assert_eq!(answers.len(), 3);
    for (answer, before) in answers.iter().zip(["\r\n\r\n", "xxx\r\n", "2\r\nxx\r\n"]) {
        assert!(answer.ends_with(&format!("{before}0\r\nX-Sum: 7\r\n\r\n")));
    }
}

#[tokio::test]
async fn over_http_2_a_body_is_asked_for_and_flows_both_ways() {
    let server = tokio::task::spawn_blocking(|| start("", app(with_trailer)).0).await.unwrap();
    let socket = tokio::net::TcpStream::connect(server.address()).await.unwrap();
    let (mut client, connection) = h2::client::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    let exchange = async {
        let request = http::Request::put("http://h/0").header("expect", "100-continue").body(()).unwrap();
        let (mut response, mut upload) = client.send_request(request, false).unwrap();
        let interim = poll_fn(|context| response.poll_informational(context)).await;
        assert_eq!(interim.unwrap().unwrap().status(), 100);
        // More than any window.
        let content: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
        upload.send_data(content.clone().into(), true).unwrap();
        let (head, mut body) = response.await.unwrap().into_parts();
        let mut echo = Vec::new();
        while let Some(data) = body.data().await.transpose().unwrap() {
            body.flow_control().release_capacity(data.len()).unwrap();
            echo.extend(data);
        }
        assert!(echo == content && head.headers.contains_key("date"));
        assert_eq!(body.trailers().await.unwrap().unwrap()["x-sum"], "7");
    };
    tokio::time::timeout(PATIENCE, exchange).await.unwrap();
}

#[test]
fn gives_up_an_http_2_request_whose_client_answers_no_ping() {
    let (abandoned, news) = mpsc::channel();
    let handler = move |_: &str, exchange: &Exchange| {
        while !exchange.is_abandoned() {
            std::thread::sleep(Duration::from_millis(10));
        }
        abandoned.send(()).unwrap();
    };
    let (server, _) = start("[limits]\nidle-timeout = '500ms'\nwrite-timeout = '200ms'", app(handler));
    let mut stream = connect(server.address(), HTTP_2_PREFACE);
    stream.write_all(&[&[0, 0, 0, 4, 0, 0, 0, 0, 0][..], &HTTP_2_REQUEST].concat()).unwrap();
    // The head of a ping.
    read_until(&mut stream, &[0, 0, 8, 6, 0, 0, 0, 0, 0]);
    news.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn compression_leaves_tags_as_they_are_and_head_agrees_with_get() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[b'x'; 2000]).unwrap();
    let handler = move |path: &str, exchange: &Exchange| {
        let description = files::Description::new(&file.metadata().unwrap(), Some("text/plain"));
        let mut conditions = HeaderMap::new();
        if path == "/unchanged" {
            conditions.insert(
                "if-none-match",
                description.select(&http::Method::GET, &conditions).0.headers()["etag"].clone(),
            );
        }
        let method = if path == "/head" { http::Method::HEAD } else { http::Method::GET };
        let (mut response, pieces) = description.select(&method, &conditions);
        if !pieces.is_empty() {
            *response.body_mut() = files::body(file.try_clone().unwrap(), pieces);
        }
        match path {
            "/strong" => drop(response.headers_mut().insert("etag", "\"1\"".parse().unwrap())),
            "/exact" => drop(response.headers_mut().insert("cache-control", "no-transform".parse().unwrap())),
            "/empty" => *response.status_mut() = http::StatusCode::NO_CONTENT,
            _ => {}
        }
        exchange.respond(response);
    };
    let (server, _) = start("compression = true", app(handler));
    let fields = |line: &str| {
        let stream = connect(server.address(), &format!("{line} HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n"));
        let answer = String::from_utf8_lossy(&read_bytes(stream)).into_owned();
        let field = |name| answer.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().to_owned();
        ["Etag: ", "Vary: ", "Content-Encoding: ", "Content-Length: "].map(field)
    };
    let get = fields("GET /");
    let tag = get[0].as_str();
    assert!(tag.starts_with("W/\""));
    assert_eq!(get, [tag, "Accept-Encoding", "gzip", ""]);
    assert_eq!(fields("HEAD /head"), get);
    assert_eq!(fields("GET /unchanged"), [tag, "Accept-Encoding", "", ""]);
    assert_eq!(fields("GET /strong"), ["\"1\"", "", "", "2000"]);
    assert_eq!(fields("GET /exact"), [tag, "", "", "2000"]);
    assert_eq!(fields("GET /empty")[..3], [tag, "", ""]);
}
