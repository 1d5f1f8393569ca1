//! Mixed load, redeploys and collections for `SOAK_SECONDS`, after which nothing may have grown.

use std::time::{Duration, Instant};

use crate::apps::{PLUGINS, probe};
use crate::server::{Browser, Server, setting};

#[test]
fn nothing_fails_and_nothing_grows() {
    let app = |version| probe(version).with("WEB-INF/lib/plugins.jar", PLUGINS.zip()).with("page.txt", "page").zip();
    let mut server = Server::new();
    server.write("webapps/app.war", app(0));
    server.start(&["--max-heap", "96m"]);
    let browser = Browser::default();
    let mut visits = 0;
    let mut round = |number: u32| {
        let version = (number % 9 + 1) as u8;
        if number.is_multiple_of(2) {
            server.admin("PUT", "/api/apps/app.war", &app(version)).ok();
        } else {
            server.write("webapps/app.war", app(version));
        }
        server.await_text("/app/probe/version", &format!("version-{version}"));
        server.get("/app/probe/ballast?4000000").ok();
        for _ in 0..10 {
            visits += 1;
            assert_eq!(browser.get(&format!("{}/app/probe/visits", server.url)).ok(), visits.to_string());
        }
        if number.is_multiple_of(7) {
            server.get("/app/probe/litter").ok();
            server.api("POST", "/api/gc");
        }
    };
    server.under_load("/app/page.txt", || {
        server.under_load("/app/probe/version", || {
            (0..15).for_each(&mut round);
            let before = server.footprint("app");
            let end = Instant::now() + Duration::from_secs(setting("SOAK_SECONDS", 10));
            (15..).take_while(|&number| number < 45 || Instant::now() < end).for_each(&mut round);
            let after = server.footprint("app");
            println!("{before:?} became {after:?}");
            assert!(after.resident_mb < before.resident_mb + 50, "{before:?} became {after:?}");
            assert!(
                after.threads < before.threads + 15 && after.files < before.files + 15,
                "{before:?} became {after:?}"
            );
        });
    });
}
