//! The admin listener.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::apps::{Files, probe, probe_classes};
use crate::harness::{poll, run_with_input};
use crate::server::{Server, send};

fn serving() -> Server {
    let mut server = Server::new();
    server.write("webapps/app.war", probe(1).zip());
    server.write("webapps/broken.war", "no archive");
    server.start(&[]);
    server.get("/app/probe/version").ok();
    server
}

/// These fields of each object, with a space between them.
fn rows(objects: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |object: &Value| fields.iter().map(|field| text(&object[field])).collect::<Vec<_>>().join(" ");
    objects.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_refusal_names_its_cause() {
    let server = serving();
    assert_eq!(server.path("work/admin.token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for (method, path, status, cause) in [
        ("GET", "/api/nothing", 404, "no such path"),
        ("POST", "/api/apps/nothing/reload", 404, "no app named"),
        ("GET", "/api/apps/nothing/histogram", 404, "no app named"),
        ("GET", "/api/apps/app/histogram?limit=-1", 400, "limit must be a whole number"),
        ("GET", "/api/apps/app/classes/probe.Probe.Version", 404, "a $ before a nested class"),
        ("GET", "/api/apps/app/classes/..%2F..%2Fprobe", 400, "class must be a name"),
        ("GET", "/api/apps/app/classes/", 400, "class must be a name"),
        ("GET", "/api/apps/broken/classes/java.lang.String", 409, "not running"),
        ("GET", "/api/loaders/common/classes", 400, "id must be the number"),
        ("GET", "/api/loaders/99999/classes", 404, "no loader"),
        ("GET", "/api/heap?measure=maybe", 400, "true or false"),
        ("GET", "/api/threads?format=xml", 400, "text or json"),
    ] {
        let reply = server.admin(method, path, b"");
        assert!(reply.status == status && reply.text.contains(cause), "{path}: {} {}", reply.status, reply.text);
    }
}

#[test]
fn a_lookup_follows_the_loaders_order_and_loads_nothing() {
    let mut server = Server::new();
    server.configure("[apps.lean]\ndelegate = true");
    let strays = ["java/lang/String", "java/lang/Own", "javax/sql/DataSource", "jakarta/servlet/Servlet"];
    let strays = strays.iter().fold(Files::default(), |jar, name| jar.with(&format!("{name}.class"), "stray"));
    let app = probe(1).with("WEB-INF/lib/b 2.jar", probe_classes(2).and(strays).zip());
    let app = app.with("WEB-INF/lib/a.jar", probe_classes(3).zip()).zip();
    ["webapps/app.war", "webapps/lean.war"].iter().for_each(|name| server.write(name, &app));
    server.write("webapps/small.jar", probe_classes(5).zip());
    server.write("lib/probe.jar", probe_classes(4).zip());
    server.start(&[]);
    ["app", "lean", "small"].iter().for_each(|app| _ = server.get(&format!("/{app}/probe/version")).ok());

    let look_up = |app: &str, class: &str| {
        let found = server.api("GET", &format!("/api/apps/{app}/classes/{class}"));
        let places = json!([&[found["origin"].clone()][..], found["shadows"].as_array().unwrap()].concat());
        format!(
            "{} {}: {}",
            found["loaded"],
            found["initialized"],
            rows(&places, &["loader_name", "source"]).join(", ")
        )
    };
    let own =
        |app| ["classes", "lib/a.jar", "lib/b 2.jar"].map(|source| format!("{app}#1 WEB-INF/{source}")).join(", ");
    let stray = "app#1 WEB-INF/lib/b 2.jar";
    for (app, class, answer) in [
        ("app", "probe.Probe$Version", format!("true true: {}, common lib/probe.jar", own("app"))),
        ("app", "probe.Probe$Late", format!("false false: {}, common lib/probe.jar", own("app"))),
        ("app", "probe%2FProbe$Late.class", format!("false false: {}, common lib/probe.jar", own("app"))),
        ("lean", "probe.Probe$Version", format!("true true: common lib/probe.jar, {}", own("lean"))),
        ("small", "probe.Probe$Version", "true true: small#1 small.jar, common lib/probe.jar".to_owned()),
        ("app", "java.lang.String", format!("true true: bootstrap java.base, {stray}")),
        ("app", "java.lang.Own", format!("false false: null null, {stray}")),
        ("app", "javax.sql.DataSource", format!("false false: platform java.sql, {stray}")),
        ("app", "com.sun.source.tree.Tree", "false false: system jdk.compiler".to_owned()),
    ] {
        assert_eq!(look_up(app, class), answer, "{class} of {app}");
    }
    let supplied = look_up("app", "jakarta.servlet.Servlet");
    assert!(supplied.contains(": common tomcat-servlet-api") && supplied.ends_with(stray), "{supplied}");

    let classes = server.api("GET", &format!("/api/loaders/{}/classes", server.loaders_of("app")[0]["id"]));
    let expected =
        ["probe.Probe", "probe.Probe$Start", "probe.Probe$Version"].map(|it| format!("{it} WEB-INF/classes true"));
    assert_eq!(rows(&classes, &["name", "source", "initialized"]), expected);
}

#[test]
fn a_histogram_adds_up_to_what_the_app_holds() {
    let server = serving();
    server.admin("PUT", "/api/apps/other.war", &probe(1).zip()).ok();
    (0..3).for_each(|_| _ = server.get("/app/probe/ballast?5000000").ok());
    let histogram = server.api("GET", "/api/apps/app/histogram");
    assert_eq!(histogram["bytes"], server.api("GET", "/api/heap?measure=false")["apps"]["app"]["live_bytes"]);
    let classes = rows(&histogram["classes"], &["name", "loader_name", "instances", "bytes"]);
    assert!(classes.contains(&"probe.Probe$Start app#1 1 16".to_owned()), "{classes:?}");
    assert!(
        classes[0].starts_with("byte[] bootstrap ") && histogram["classes"][0]["bytes"].as_u64() > Some(15_000_000)
    );
    assert!(server.api("GET", "/api/apps/other/histogram")["bytes"].as_u64() < Some(1_000_000));

    let whole = server.api("GET", "/api/heap/histogram?limit=2");
    assert_eq!(whole["classes"].as_array().unwrap().len(), 2);
    assert!(whole["instances"].as_u64() > histogram["instances"].as_u64().map(|count| count + 10_000));
}

#[test]
fn the_heap_tells_its_spaces_and_pauses() {
    let server = serving();
    server.get("/app/probe/ballast?5000000").ok();
    let heap = server.api("POST", "/api/gc");
    let used = |space: &str| heap["spaces"][space]["used_bytes"].as_u64().unwrap();
    assert_eq!(heap["used_bytes"], used("eden") + used("survivor") + used("old"));
    assert!(used("old") > 5_000_000, "{heap}");
    let pauses = rows(&heap["pauses"], &["kind", "cause"]);
    assert!(pauses.ends_with(&["full Requested".into(), "inspection Measurement".into()]), "{pauses:?}");

    let inspections = |heap: &Value| rows(&heap["pauses"], &["kind"]).iter().filter(|it| *it == "inspection").count();
    server.admin("GET", "/metrics", b"").ok();
    assert_eq!(inspections(&server.api("GET", "/api/heap?measure=false")), inspections(&heap));
}

#[test]
fn threads_are_listed_with_their_app_and_deadlocks() {
    let server = serving();
    server.get("/app/probe/deadlock").ok();
    let fields = ["name", "app", "deadlocked", "state", "stack"];
    let threads = || rows(&server.api("GET", "/api/threads?format=json"), &fields);
    let stuck = poll(|| threads().into_iter().find(|thread| thread.starts_with("stuck-0 app true BLOCKED"))).unwrap();
    assert!(stuck.contains("at probe.Probe.lambda$deadlock$") && stuck.contains("- waiting to lock"), "{stuck}");
    assert!(threads().iter().any(|thread| thread.starts_with("Reference Handler null false ")));
}

#[test]
fn promtool_accepts_the_metrics() {
    let server = serving();
    server.admin("PUT", "/api/apps/gr%C3%BC%22%C3%9Fe.war", &probe(1).zip()).ok();
    assert_eq!([server.get("/app/probe/ballast?many").status, server.get("/app/probe/nothing").status], [500, 404]);
    let metrics = server.admin("GET", "/metrics", b"").ok();
    for sample in [r#"app_up{app="grü\"ße"} 1"#, r#"app_up{app="broken"} 0"#, r#"app_server_errors_total{app="app"} 1"#]
    {
        assert!(metrics.contains(&format!("\nserval_{sample}\n")), "no {sample} in {metrics}");
    }
    server.write("metrics", metrics);
    let input = fs::File::open(server.path("metrics")).unwrap().into();
    let ended = run_with_input(Command::new("promtool").args(["check", "metrics"]), input);
    assert_eq!((ended.code, &*ended.stderr), (Some(0), ""));
}

#[test]
fn readiness_waits_for_the_first_start_and_drops_while_draining() {
    let mut server = Server::new();
    let (start_gate, request_gate) = (server.path("start"), server.path("request"));
    server.write("webapps/app.war", probe(1).with_parameter("gate", start_gate.to_str().unwrap()).zip());
    server.start(&[]);
    let probes =
        || ["healthz", "readyz"].map(|path| send("GET", &format!("{}/{path}", server.admin_url), &[], b"").status);
    assert_eq!(probes(), [200, 503]);
    fs::write(start_gate, "").unwrap();
    poll(|| (probes() == [200, 200]).then_some(())).unwrap();
    std::thread::scope(|scope| {
        let held = scope.spawn(|| server.get(&format!("/app/probe/held?{}", request_gate.display())).ok());
        server.await_app("app", |app| app["in_flight"] == 1);
        server.terminate();
        let draining = poll(|| Some(probes()).filter(|statuses| *statuses != [200, 200]));
        fs::write(&request_gate, "").unwrap();
        assert_eq!((draining, &*held.join().unwrap()), (Some([200, 503]), "version-1"));
    });
}

#[test]
fn figures_come_from_the_vm() {
    let mut server = Server::new();
    server.configure("[apps.lean]\ndelegate = true");
    server.write("webapps/heavy.war", probe(1).zip());
    server.write("webapps/lean.war", probe(1).zip());
    server.write("lib/probe.jar", probe_classes(2).zip());
    server.start(&["--max-heap", "128m"]);
    assert_eq!(server.get("/heavy/probe/version").ok(), "version-1");
    assert_eq!(server.get("/lean/probe/loader").ok(), "common");

    let loaders = server.api("GET", "/api/loaders");
    let by = |key: &str, value: &Value| loaders.as_array().unwrap().iter().find(|loader| loader[key] == *value);
    let heavy = by("name", &"heavy#1".into()).unwrap();
    let lineage: Vec<_> =
        std::iter::successors(Some(heavy), |loader| by("id", &loader["parent"])).map(|it| &it["name"]).collect();
    assert_eq!(lineage, ["heavy#1", "common", "system", "platform", "bootstrap"]);
    assert!(heavy["classes"].as_u64() >= Some(3) && heavy["metadata_bytes"].as_u64() > Some(0), "{heavy}");
    assert_eq!(
        [&heavy["delegation"], &by("app", &"lean".into()).unwrap()["delegation"]],
        ["child-first", "parent-first"]
    );

    server.get("/heavy/probe/ballast?20000000").ok();
    let heap = server.api("POST", "/api/gc");
    let live = |app: &str| heap["apps"][app]["live_bytes"].as_u64().unwrap() / 10_000_000;
    assert_eq!((live("heavy"), live("lean"), heap["max_bytes"].as_u64()), (2, 0, Some(128 << 20)), "{heap}");
    assert!(server.admin("GET", "/api/threads", b"").ok().contains("Reference Handler"));
}

#[test]
fn an_upload_stays_in_webapps_and_a_failed_one_changes_nothing() {
    let mut server = Server::new();
    server.configure("[deploy]\nmax-unpacked-size = '32k'");
    server.start(&[]);
    let good = probe(1).zip();
    server.admin("PUT", "/api/apps/a%23b.war", &good).ok();
    for (name, body, status) in [
        ("..%2Fescaped.war", &b""[..], 400),
        (".hidden.war", b"", 400),
        ("a.txt", b"", 400),
        ("a%23b.war", &good[..100], 422),
        ("a%23b.war", &probe(2).with_parameter("fail", "no database").zip(), 422),
        ("a%23b.jar", &good, 409),
        ("new.war", b"no archive", 422),
        ("new.war", &[0; 33_000], 413),
    ] {
        assert_eq!(server.admin("PUT", &format!("/api/apps/{name}"), body).status, status, "{name}");
    }
    assert_eq!(server.get("/a/b/probe/version").ok(), "version-1");
    assert_eq!(fs::read(server.path("webapps/a#b.war")).unwrap(), good);
    assert_eq!(fs::read_dir(server.path("webapps")).unwrap().count(), 1);
    assert_eq!(server.api("GET", "/api/apps").as_array().unwrap().len(), 1);
}
