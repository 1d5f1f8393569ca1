//! A start from the VM's snapshot is like one without it.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use crate::apps::{Files, compile};
use crate::harness::{SERVAL, java_home, poll};
use crate::server::Server;

static APP: LazyLock<Files> = LazyLock::new(|| compile("boot/boot/Facts.java").below("WEB-INF/classes"));

const FILE: &str = "work/snapshot";

fn server_with_snapshot(variables: &[(&'static str, &'static str)], arguments: &[&str]) -> Server {
    let mut server = Server::new();
    server.configure("[log]\nlevel = 'debug'");
    server.write("webapps/app.war", APP.zip());
    server.variables = variables.to_vec();
    assert!(!restarts_from_snapshot(&mut server, arguments));
    stop(&mut server);
    server
}

fn restarts_from_snapshot(server: &mut Server, arguments: &[&str]) -> bool {
    server.kill();
    server.start(arguments);
    poll(|| server.log().contains("the VM").then_some(())).unwrap();
    server.log().contains("the VM started from its snapshot")
}

/// This waits for a snapshot that is being made.
fn stop(server: &mut Server) {
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
}

/// What a start with these arguments shows, which must be the same without the snapshot.
#[track_caller]
fn facts(server: &mut Server, arguments: &[&str], is_restored: bool) -> String {
    assert_eq!(restarts_from_snapshot(server, arguments), is_restored);
    let facts = server.get("/app/facts").ok();
    assert!(!restarts_from_snapshot(server, &[arguments, &["-Xshare:off"]].concat()));
    assert_eq!(facts, server.get("/app/facts").ok());
    facts
}

#[track_caller]
fn assert_has(facts: &str, lines: &[&str]) {
    for line in lines {
        assert!(facts.lines().any(|fact| fact == *line), "no {line:?} in {facts}");
    }
}

#[test]
fn a_restored_start_takes_its_own_surroundings() {
    let mut server = server_with_snapshot(&[("TZ", "Asia/Tokyo")], &["-Dcolour=red", "-Donly.first=yes"]);
    let usual = ["identities true", "open java.lang", "thread Thread[Finalizer,8,system] 3 true"];
    assert_has(&facts(&mut server, &[], true), &[&usual[..], &["zone Asia/Tokyo", "charset UTF-8"]].concat());

    server.variables = vec![("TZ", "Europe/Oslo"), ("LC_ALL", "POSIX"), ("BOOT_SECRET", "second")];
    let folder = server.path("conf").canonicalize().unwrap().display().to_string();
    let arguments = [
        "-Dcolour=blue",
        "-Duser.language=nb",
        "-Duser.country=NO",
        "-Dfile.encoding=KOI8-R",
        &format!("-Duser.dir={folder}"),
        &format!("-Djava.class.path={folder}/.."),
        "-Djava.sql.Driver=a.service.name",
        "-XX:ActiveProcessorCount=7",
        "--add-opens=java.base/java.text=ALL-UNNAMED",
        "--add-reads=java.sql=ALL-UNNAMED",
    ];
    let changed = facts(&mut server, &arguments, true);
    assert_has(&changed, &usual);
    assert_has(&changed, &["property colour=blue", "zone Europe/Oslo", "locale nb_NO", "charset KOI8-R"]);
    assert_has(&changed, &["variable second", "processors 7", "open java.text", &format!("folder {folder}")]);
    assert!(!changed.contains("only.first") && changed.contains("\nresource file:"), "{changed}");
}

#[test]
fn a_snapshot_serves_in_another_folder_and_under_stress() {
    let (first, mut server) = (server_with_snapshot(&[], &[]), server_with_snapshot(&[], &[]));
    server.write(FILE, fs::read(first.path(FILE)).unwrap());
    assert!(restarts_from_snapshot(&mut server, &["-XX:+StressGC", "-Xint"]));
    let folder = format!("folder {}", server.path("").canonicalize().unwrap().display());
    assert_has(&server.get("/app/facts").ok(), &["identities true", &folder]);
}

#[test]
fn options_that_change_the_boot_pass_the_snapshot_by() {
    let mut server = server_with_snapshot(&[], &[]);
    let saved = fs::read(server.path(FILE)).unwrap();
    assert_has(&facts(&mut server, &["-Djava.lang.Integer.IntegerCache.high=999"], false), &["cached integers true"]);
    assert_has(&facts(&mut server, &["-ea:java.lang..."], false), &["assertions true"]);
    assert!(!restarts_from_snapshot(&mut server, &["--add-modules=jdk.incubator.vector"]));
    stop(&mut server);
    assert!(fs::read(server.path(FILE)).unwrap() == saved);

    let refusal = server.run_command(&["--add-opens=java.base=ALL-UNNAMED"]).output().unwrap();
    assert!(!refusal.status.success() && String::from_utf8_lossy(&refusal.stdout).contains("Unable to parse"));
}

#[test]
fn nothing_of_one_start_reaches_the_next() {
    let variables = [("BOOT_SECRET", "hush-variable"), ("JAVA_TOOL_OPTIONS", "-Dtool=hush-tool"), ("TZ", "Asia/Tokyo")];
    let arguments = ["-Dpassword=hush-property", "--add-opens=java.base/java.text=hush.module"];
    let mut server = server_with_snapshot(&variables, &arguments);
    let saved = fs::read(server.path(FILE)).unwrap();
    let text = String::from_utf8_lossy(&saved);
    let paths = [server.path("").canonicalize().unwrap(), java_home()].map(|path| path.display().to_string());
    for secret in ["hush", "Tokyo", &server.token(), &paths[0], &paths[1]] {
        assert!(!text.contains(secret), "the snapshot holds {secret}");
    }
    // So it has no time, address or random number either.
    assert!(fs::read(server_with_snapshot(&[], &[]).path(FILE)).unwrap() == saved);

    let [first, second] = [(); 2].map(|()| {
        assert!(restarts_from_snapshot(&mut server, &[]));
        server.get("/app/seeds").ok()
    });
    assert!(first.lines().zip(second.lines()).all(|(first, second)| first != second), "{first}{second}");
}

#[test]
fn a_damaged_or_foreign_snapshot_is_made_again() {
    let mut server = server_with_snapshot(&[], &[]);
    let saved = fs::read(server.path(FILE)).unwrap();
    let mut flipped = saved.clone();
    flipped[saved.len() / 2] ^= 1;
    for damaged in [&flipped[..], &saved[..saved.len() / 2], &saved[..3], &[]] {
        server.write(FILE, damaged);
        assert!(!restarts_from_snapshot(&mut server, &[]));
        stop(&mut server);
        assert!(fs::read(server.path(FILE)).unwrap() == saved);
    }

    // Another JDK, as far as its files tell.
    let (home, lib) = (server.path("jdk"), server.path("jdk/lib"));
    fs::create_dir_all(&lib).unwrap();
    for name in ["release", "lib/libjava.so"] {
        fs::copy(java_home().join(name), home.join(name)).unwrap();
    }
    for entry in fs::read_dir(java_home().join("lib")).unwrap().flatten().filter(|it| it.file_name() != "libjava.so") {
        std::os::unix::fs::symlink(entry.path(), lib.join(entry.file_name())).unwrap();
    }
    assert!(!restarts_from_snapshot(&mut server, &["--java-home", "jdk"]));
    assert!(poll(|| (fs::read(server.path(FILE)).unwrap() != saved).then_some(())).is_some());
    assert!(restarts_from_snapshot(&mut server, &["--java-home", "jdk"]));

    // Another build, likewise. A process of its own copies it, so that no other test's child has it open for writing.
    server.write(FILE, &saved);
    server.program = server.path("serval");
    assert!(Command::new("cp").arg(SERVAL).arg(&server.program).status().unwrap().success());
    assert!(!restarts_from_snapshot(&mut server, &[]));
}

#[test]
fn the_draft_of_a_killed_server_does_not_stay() {
    let mut server = Server::new();
    server.write("work/snapshot.draft", "cut short");
    server.start(&[]);
    stop(&mut server);
    assert!(server.path(FILE).is_file() && !server.path("work/snapshot.draft").exists());
}

#[test]
fn a_snapshot_that_cannot_be_written_is_done_without() {
    let mut server = server_with_snapshot(&[], &[]);
    fs::remove_file(server.path(FILE)).unwrap();
    server.write("work/snapshot/in-the-way", "");
    assert!(!restarts_from_snapshot(&mut server, &[]));
    assert_has(&server.get("/app/facts").ok(), &["identities true"]);
    stop(&mut server);
    assert!(server.log().contains("the next start will have no snapshot: cannot write"));
}

/// These options stand for an update of the JDK whose boot does more than this one's.
#[test]
fn a_boot_that_has_looked_outside_is_not_saved() {
    for (option, reason) in [
        ("-Djdk.module.boot.usePerfData=true", "calls long java.lang.System.nanoTime()"),
        ("-Djava.lang.Integer.IntegerCache.high=200", "depends on the property java.lang.Integer.IntegerCache.high"),
    ] {
        let ended = Command::new(SERVAL).args(["--snapshot", "make", option]).output().unwrap();
        let message = String::from_utf8_lossy(&ended.stderr);
        assert!(!ended.status.success() && ended.stdout.is_empty() && message.contains(reason), "{message}");
    }
}
