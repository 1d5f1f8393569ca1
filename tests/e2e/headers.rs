//! The headers that filters add late or take away, and those of error pages. The expected values are Tomcat's.

use std::sync::LazyLock;

use crate::apps::{Files, compile, web_xml};
use crate::server::{Server, send};

const LARGE: usize = 100_000;

static APP: LazyLock<Files> = LazyLock::new(|| {
    let classes = compile("headers/headers/Late.java").below("WEB-INF/classes");
    classes.with("small.txt", "0123456789").with("large.txt", "x".repeat(LARGE))
});

fn serve(settings: &str, app: &Files) -> Server {
    let mut server = Server::new();
    server.configure(settings);
    server.write("webapps/app.war", app.zip());
    server.start(&[]);
    server
}

#[test]
fn a_filters_late_headers_reach_the_client() {
    let server = serve("", &APP);
    for (path, range, status, end) in [
        ("small.txt?wrap", None, 200, "0123456789".to_owned()),
        ("small.txt?wrap", Some("bytes=2-4"), 206, "234".to_owned()),
        ("small.txt?wrap&prefix", None, 200, "before 0123456789".to_owned()),
        ("small.txt", Some("bytes=0-1,4-5"), 206, "--\r\n".to_owned()),
        ("large.txt", None, 200, "x".repeat(LARGE)),
        ("large.txt?flush", None, 200, "x".repeat(LARGE)),
        ("large.txt?wrap", None, 200, "x".repeat(LARGE)),
        ("large.txt", Some("bytes=10-"), 206, "x".repeat(LARGE - 10)),
        ("large.txt?refuse", None, 403, "</h1>\n".to_owned()),
        ("do/forward?wrap", None, 200, "x".repeat(LARGE)),
        ("do/wide", None, 200, "語".repeat(8000)),
        ("do/measured", None, 200, "café".to_owned()),
    ] {
        let range = range.map(|range| ("Range", range));
        let reply = send("GET", &format!("{}/app/{path}", server.url), range.as_slice(), b"");
        assert_eq!((reply.status, reply.header("X-Late")), (status, "yes"), "{path} {range:?}");
        assert!(reply.text.ends_with(&end), "{path} {range:?}");
    }
    assert_eq!(server.get("/app/do/forward").ok().len(), LARGE);
    let tag = server.get("/app/small.txt").header("ETag").to_owned();
    let unchanged = send("GET", &format!("{}/app/small.txt", server.url), &[("If-None-Match", &tag)], b"");
    assert_eq!((unchanged.status, unchanged.header("X-Late")), (304, "yes"));
}

#[test]
fn error_pages_keep_the_caching_headers() {
    let own_page = web_xml("<error-page><location>/small.txt</location></error-page>");
    for app in [APP.clone(), APP.clone().with("WEB-INF/web.xml", own_page)] {
        let reply = serve("", &app).get("/app/do/fail");
        let headers = ["Cache-Control", "Expires", "Content-Encoding"].map(|name| reply.header(name));
        assert_eq!((reply.status, headers), (500, ["no-store", "0", ""]));
    }
}

#[test]
fn remote_ip_takes_the_hops_that_it_has_followed_out_of_the_header() {
    let valve = "<Valve className='org.apache.catalina.valves.RemoteIpValve' trustedProxies='198.51.100.0/24'/>";
    let app = APP.clone().with("META-INF/context.xml", format!("<Context>{valve}</Context>"));
    for settings in ["", "trusted-proxies = ['127.0.0.1']"] {
        let server = serve(settings, &app);
        for (hops, expected) in [
            ("192.0.2.1", "192.0.2.1|null|null"),
            ("10.0.0.1, 10.0.0.2, 192.0.2.1, 10.0.0.3", "192.0.2.1|10.0.0.1,10.0.0.2|null"),
            ("192.0.2.1, 198.51.100.1, 10.0.0.3, 198.51.100.2", "192.0.2.1|null|198.51.100.1,198.51.100.2"),
            ("10.0.0.1, 10.0.0.2", "10.0.0.1|null|null"),
        ] {
            let headers = [("X-Forwarded-For", hops), ("X-Forwarded-By", "forged")];
            assert_eq!(send("GET", &format!("{}/app/do/hops", server.url), &headers, b"").ok(), expected, "{settings}");
        }
    }
}
