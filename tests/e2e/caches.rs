//! What is kept in `work/` never changes an answer.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::apps::{Files, compile};
use crate::server::Server;

static CLASSES: LazyLock<Files> = LazyLock::new(|| compile("cached/cached/Shapes.java"));

const SQUARE: &str = "cached/Shapes$Square.class";

/// One jar has `Square`, and the other the rest and a static file.
fn war(version: u8, square: Vec<u8>) -> Vec<u8> {
    let rest = CLASSES.with_version(version).with("META-INF/resources/a.css", "a { color: red }");
    let first = Files::default().with(SQUARE, square);
    Files::default().with("WEB-INF/lib/a.jar", first.zip()).with("WEB-INF/lib/b.jar", rest.zip()).zip()
}

fn answer_after_restart(server: &mut Server) -> String {
    server.kill();
    server.start(&[]);
    assert_eq!(server.get("/app/a.css").ok(), "a { color: red }");
    server.get("/app/shapes").ok()
}

fn files_in(server: &Server, folder: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(server.path(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    entries.filter(|path| path.is_file()).collect()
}

#[test]
fn a_verdict_holds_only_while_the_classes_around_it_do() {
    let mut server = Server::new();
    let mut unrelated = CLASSES.get(SQUARE);
    let at = unrelated.windows(5).position(|text| text == b"$Base").unwrap();
    unrelated[at..][..5].copy_from_slice(b"$Bare");
    let versions = [(CLASSES.get(SQUARE), "version-1"), (unrelated, "rejected")];
    for (square, answer) in versions.iter().chain(&versions) {
        server.write("webapps/app.war", war(1, square.clone()));
        assert_eq!(answer_after_restart(&mut server), *answer);
    }
    for (square, answer) in &versions {
        server.write("webapps/app.war", war(1, square.clone()));
        server.await_text("/app/shapes", answer);
    }
}

#[test]
fn damaged_and_unwritable_caches_are_rebuilt_or_skipped() {
    let mut server = Server::new();
    server.write("webapps/app.war", war(1, CLASSES.get(SQUARE)));
    assert_eq!(answer_after_restart(&mut server), "version-1");
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(0),
        |bytes| bytes.iter_mut().skip(5).step_by(97).for_each(|byte| *byte ^= 4),
        Vec::clear,
    ];
    for damage in damages {
        for (folder, name) in [("classes", ""), ("runtime", ""), ("jars", ".jar"), ("jars", ".css"), ("jars", "index")]
        {
            server.kill();
            let mut files = files_in(&server, &format!("work/{folder}"));
            files.retain(|path| path.to_str().unwrap().ends_with(name));
            assert!(!files.is_empty(), "{folder} {name}");
            for path in files {
                let mut bytes = fs::read(&path).unwrap();
                damage(&mut bytes);
                fs::write(path, bytes).unwrap();
            }
            assert_eq!(answer_after_restart(&mut server), "version-1", "{folder} {name}");
        }
    }
    server.kill();
    fs::remove_dir_all(server.path("work/classes")).unwrap();
    server.write("work/classes", "not a folder");
    assert_eq!(answer_after_restart(&mut server), "version-1");
}

#[test]
fn the_cache_of_a_replaced_jar_goes_with_it() {
    let mut server = Server::new();
    server.write("webapps/app.war", war(1, CLASSES.get(SQUARE)));
    assert_eq!(answer_after_restart(&mut server), "version-1");
    let holds = |version: &[u8]| {
        let contents = files_in(&server, "work/classes").into_iter().filter_map(|path| fs::read(path).ok());
        contents.into_iter().any(|bytes| bytes.windows(version.len()).any(|text| text == version))
    };
    assert!(holds(b"version-1"));
    server.write("webapps/app.war", war(2, CLASSES.get(SQUARE)));
    server.await_text("/app/shapes", "version-2");
    assert!(crate::harness::poll(|| (!holds(b"version-1")).then_some(())).is_some());
    assert!(holds(b"version-2"));
}

/// Asks until each of the two methods has code, and tells where that came from.
fn origins_of_code(server: &Server, log_length: usize, answer: &str) -> [&'static str; 2] {
    ["steady", "changing"].map(|method| {
        let origin = crate::harness::poll(|| {
            assert_eq!(server.get("/app/sums").ok(), answer);
            let log = server.log().split_off(log_length);
            let made = |verb: &&str| {
                let start = format!("[{verb}] warm.Sums.{method}(");
                log.lines().any(|line| line.contains(&start) && line.contains(" of code"))
            };
            ["compile", "reuse"].into_iter().find(made)
        });
        assert_eq!(server.get("/app/sums").ok(), answer);
        origin.expect("the method never got code")
    })
}

#[test]
fn compiled_code_outlasts_reloads_and_restarts_while_it_is_right() {
    let (mut server, classes) = (Server::new(), compile("warm/warm/Sums.java"));
    let war = |version| Files::default().with("WEB-INF/lib/sums.jar", classes.with_version(version).zip()).zip();
    let restart = |server: &mut Server| {
        server.kill();
        server.start(&["-Xcomp", "-verbose:compile"]);
        origins_of_code(server, 0, "400 400")
    };
    server.write("webapps/app.war", war(1));
    server.start(&["-Xcomp", "-verbose:compile"]);
    assert_eq!(origins_of_code(&server, 0, "400 200"), ["compile", "compile"]);

    let log_length = server.log().len();
    server.api("POST", "/api/apps/app/reload");
    assert_eq!(origins_of_code(&server, log_length, "400 200"), ["reuse", "reuse"]);

    let log_length = server.log().len();
    server.write("webapps/app.war", war(2));
    server.await_app("app", |app| app["generation"] == 3 && app["state"] == "running");
    assert_eq!(origins_of_code(&server, log_length, "400 400"), ["reuse", "compile"]);
    server.await_only_generation("app");
    assert_eq!(restart(&mut server), ["reuse", "reuse"]);

    let store = server.path("work/code/compiled-code");
    fs::set_permissions(&store, fs::Permissions::from_mode(0o666)).unwrap();
    assert_eq!(restart(&mut server), ["compile", "compile"]);
    assert_eq!(fs::metadata(&store).unwrap().permissions().mode() & 0o777, 0o600);

    let mut bytes = fs::read(&store).unwrap();
    bytes.iter_mut().skip(4096).step_by(97).for_each(|byte| *byte ^= 4);
    server.kill();
    fs::write(&store, bytes).unwrap();
    assert_eq!(restart(&mut server), ["compile", "compile"]);
    server.kill();
    fs::remove_dir_all(server.path("work/code")).unwrap();
    server.write("work/code", "not a folder");
    assert_eq!(restart(&mut server), ["compile", "compile"]);
}

#[test]
fn stored_code_holds_no_secret() {
    const KEY: u64 = 0x3c5a_9e17_b2d4_6f80;
    let mut server = Server::new();
    compile("warm/warm/Sums.java").write(&server, "webapps/app/WEB-INF/classes");
    server.start(&["-Xcomp", "-verbose:compile", &format!("-Dwarm.key={KEY}"), "-Dwarm.password=q7#Z"]);
    assert_eq!(server.get("/app/sums").ok(), "400 0");
    assert!(server.log().contains("[compile] warm.Sums.sign("));
    let stored = fs::read(server.path("work/code/compiled-code")).unwrap();
    for secret in [&KEY.to_le_bytes()[..], &(KEY + 1).to_le_bytes(), b"q7#Z"] {
        assert!(!stored.windows(secret.len()).any(|bytes| bytes == secret), "{secret:?}");
    }
}
