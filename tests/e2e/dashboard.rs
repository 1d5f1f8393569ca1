//! The dashboard, in a real browser.

use std::fs;

use serde_json::json;

use crate::apps::{SHARED, probe, probe_classes};
use crate::chromium::{Chromium, ENTER, ESCAPE, TAB};
use crate::harness::poll;
use crate::server::Server;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

fn signed_in() -> (Server, Chromium) {
    let mut server = Server::new();
    server.write("lib/shared.jar", SHARED.zip());
    server.write("lib/probe.jar", probe_classes(2).zip());
    server.write("webapps/shop.war", probe(1).zip());
    server.start(&[]);
    let browser = Chromium::start();
    browser.open(&server.admin_url);
    browser.await_text("#sign-in", "Admin token");
    browser.press(&format!("wrong{ENTER}"));
    browser.await_text("#sign-in", "does not take that token");
    assert_eq!(browser.text("main"), "");
    browser.press(&format!("{}{ENTER}", server.token()));
    browser.await_text("#apps", "shop /shop running 1");
    (server, browser)
}

#[test]
fn apps_are_deployed_reloaded_and_undeployed() {
    let (server, browser) = signed_in();
    server.write("blog.war", probe(3).zip());
    browser.drop_file(&server.path("blog.war"));
    browser.await_text("#loaders", "blog#1 child first");
    assert_eq!(server.get("/blog/probe/version").ok(), "version-3");

    // The focus stays on the button while the figures around it change.
    server.get("/blog/probe/register").ok();
    browser.click("[aria-label='Reload blog']");
    browser.await_text("#apps", "blog /blog running 2");
    browser.await_text("#leaks", "blog#1 still held");
    browser.await_text("#leaks ol", "static shared.Registry.ENTRIES java.util.");
    browser.await_text("#loaders", "blog#1 retired");
    browser.press(&format!("{TAB}{ENTER}"));
    browser.await_text("dialog", "Stop blog? blog.war is deleted.");
    browser.press(ESCAPE);
    browser.press(ENTER);
    browser.await_text("dialog", "Stop blog? blog.war is deleted.");
    assert_eq!(server.get("/blog/probe/version").ok(), "version-3");
    browser.press(&format!("{TAB}{ENTER}"));
    server.await_status("/blog/probe/version", 404);
    poll(|| (!browser.text("#apps").contains("blog")).then_some(())).unwrap();

    server.write("notes.txt", "");
    browser.drop_file(&server.path("notes.txt"));
    browser.await_text("#notices", "Deploying notes.txt failed: only a .war or a .jar");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn every_view_shows_the_servers_figures_and_fits_a_phone() {
    let (mut server, browser) = signed_in();
    server.get("/shop/probe/ballast?20000000").ok();
    assert_eq!(server.get("/shop/probe/ballast?many").status, 500);
    browser.click("#measure");
    browser.await_text("#apps", "19.1 MB");
    assert_eq!(["Requests", "5xx"].map(|title| browser.text(&format!("#apps td[data-title='{title}']"))), ["2", "1"]);
    for shape in ["#heap-chart .area.used", "#request-chart .area.errors", "#pause-chart .strokes.inspection"] {
        let is_drawn = || browser.evaluate("document.querySelector(it)?.getBBox().height > 1", shape) == true;
        poll(|| is_drawn().then_some(())).expect(shape);
    }

    browser.click("#apps [title='Count by class']");
    browser.await_text("#histogram", "shop holds 19.1 MB");
    browser.await_text("#histogram tbody:first-of-type", "byte[] bootstrap");
    browser.await_text("#pauses", "inspection Class Histogram");
    browser.click("#dump");
    browser.click("#agree");
    let files = || Some(browser.downloads().read_dir().ok()?.flatten().map(|entry| entry.path()));
    let dump = poll(|| files()?.find(|path| path.extension().is_some_and(|it| it == "hprof"))).unwrap();
    assert!(fs::read(dump).is_ok_and(|dump| dump.starts_with(b"JAVA PROFILE 1.0.2") && dump.len() > 20_000_000));

    browser.click("[href='#overview']");
    browser.await_text("#loaders", "shop#1");
    browser.click("#loaders tbody:has(.child-first) button");
    browser.await_text("#class-list", "probe.Probe WEB-INF/classes yes");
    browser.click("#lookup-class");
    browser.press(&format!("probe.Probe$Late{ENTER}"));
    browser.await_text("#lookup", "would be used shop#1 WEB-INF/classes shadowed common lib/probe.jar");

    server.get("/shop/probe/litter").ok();
    browser.click("[href='#threads']");
    browser.await_text("#thread-list", "Reference Handler");
    browser.click("#thread-filter");
    browser.press(&format!("stray{TAB}{ENTER}"));
    browser.await_text("#thread-list", "at probe.Probe.lambda$litter$");
    assert!(!browser.text("#thread-list").contains("Reference Handler"));

    browser.set_width(340);
    for view in ["overview", "classes", "memory", "threads"] {
        browser.click(&format!("[href='#{view}']"));
        poll(|| (!browser.text(&format!("#{view}-view")).is_empty()).then_some(())).unwrap();
        assert!(browser.evaluate("document.documentElement.scrollWidth", ()).as_u64() <= Some(340), "{view}");
    }
    assert_eq!(browser.errors(), [""; 0]);
    server.kill();
    browser.await_text("#offline", "the server does not answer");
}

#[test]
fn users_text_stays_text_and_other_sites_can_do_nothing() {
    let (server, browser) = signed_in();
    server.write(&format!("webapps/{MARKUP}.war"), probe(1).zip());
    server.write("webapps/failing.war", probe(1).with_parameter("fail", &MARKUP.replace('<', "&lt;")).zip());
    browser.await_text("#apps .name", MARKUP);
    browser.await_text("#apps .remark", MARKUP);
    browser.await_text("#loaders", &format!("{MARKUP}#1"));
    browser.click("[aria-label='Reload failing']");
    browser.await_text("#notices", MARKUP);
    browser.click("[href='#threads']");
    browser.await_text("#thread-list .grows", MARKUP);
    browser.click("[href='#classes']");
    browser.await_text("#lookup-form", "Look up");
    browser.click("#lookup-class");
    browser.press(&format!("{MARKUP}{ENTER}"));
    browser.await_text("#lookup", &format!("sees no class named {MARKUP}"));
    assert_eq!(browser.evaluate("document.images.length", ()), 0);
    assert_eq!(browser.errors(), [""; 0]);

    // An app's page, in the tab that is signed in, is the nearest that another site can get.
    server.write("webapps/site/index.html", "<p>Another site");
    server.await_status("/site/", 200);
    browser.open(&format!("{}/site/", server.url));
    let attempts = "Promise.allSettled([
        fetch(`${it.url}/api/apps/shop/reload`, { method: 'POST', mode: 'no-cors', credentials: 'include' }),
        fetch(`${it.url}/api/apps/shop/reload`, { method: 'POST', headers: { Authorization: `Bearer ${it.token}` } }),
        new Promise((onload) => document.body.append(Object.assign(document.createElement('iframe'), { src: it.url, onload }))),
    ]).then((all) => [sessionStorage.length, all[1].status])";
    let outcome = browser.evaluate(attempts, json!({ "url": server.admin_url, "token": server.token() }));
    assert_eq!(outcome, json!([0, "rejected"]));
    assert!(browser.errors().iter().any(|error| error.contains("frame-ancestors")));
    assert_eq!(server.api("GET", "/api/apps/shop")["generation"], 1);

    browser.open(&server.admin_url);
    browser.await_text("#apps", "shop");
    browser.click("#sign-out");
    browser.await_text("#sign-in", "Admin token");
    assert_eq!(
        browser.evaluate("[sessionStorage.length, localStorage.length, document.cookie]", ()),
        json!([0, 0, ""])
    );
}
