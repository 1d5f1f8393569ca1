//! Heap dumps, as an analyser that was written for HotSpot's reads them.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::apps::{SHARED, maven, probe};
use crate::harness::{SERVAL, java_home, javac, project, run};
use crate::server::Server;

/// Holds the analyser and the classes of `tests/dumps`.
static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dumps");
    let jar = folder.join("analyser.jar");
    fs::create_dir_all(&folder).unwrap();
    fs::write(&jar, maven("tests/dumps", "target/dependency/analyser.jar")).unwrap();
    let sources = ["Report.java", "Sample.java"].map(|name| project("tests/dumps").join(name));
    run(javac(&folder).arg("-cp").arg(jar).args(sources)).success();
    folder
});

/// Checks that each of `facts` begins a line of the analyser's report on the classes with this prefix.
#[track_caller]
fn check(dump: &Path, prefix: &str, facts: &[&str]) {
    let mut command = Command::new(java_home().join("bin/java"));
    command.args(["-Dfile.encoding=UTF-8", "-XX:TieredStopAtLevel=1", "-cp", ".:analyser.jar", "Report"]);
    let report = run(command.arg(dump).arg(prefix).current_dir(&*TOOLS)).success();
    for fact in facts {
        assert!(report.lines().any(|line| line.starts_with(fact)), "no {fact:?} in\n{report}");
    }
}

fn sample(folder: &Path, options: &[&str]) -> Command {
    let mut command = Command::new(SERVAL);
    command.arg("java").args(options).arg("-cp").arg(&*TOOLS).arg("Sample").current_dir(folder);
    command
}

#[test]
fn a_dump_has_every_value_root_and_stack() {
    for mode in ["-Xint", "-XX:+CompileEarly"] {
        let folder = tempfile::tempdir().unwrap();
        run(sample(folder.path(), &[mode]).arg("sample.hprof")).success();
        let dump = folder.path().join("sample.hprof");
        assert_eq!(dump.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let facts = [
            "java.vm.name OpenJDK Serval",
            "class Sample$Values of app: 1",
            "static Sample$Values.ratio = 2.5",
            "field Sample$Values.flag = true",
            "field Sample$Values.small = -2",
            "field Sample$Values.letter = x",
            "field Sample$Values.medium = -300",
            "field Sample$Values.number = 16909060",
            "field Sample$Values.large = 72623859790382856",
            "field Sample$Values.fraction = 1.5",
            "field Sample$Values.text = base",
            "field Sample$Values.text = Grüße €",
            "field Sample$Values.letters = char[] of 2 to b",
            "field Sample$Values.many = long[] of 100000 to 99999",
            "path Sample$InArray < java.lang.Object[] of 100000 < Sample$Values < class Sample",
            "static Sample$Base.<classValueMap> = java.lang.ClassValue$ClassValueMap",
            "path Sample$InClassValue < java.lang.ClassValue$Entry",
            "class Sample$Soft of app: 1",
            "class Sample$Weak of app: 0",
            "thread keeper at Sample.keep(Sample.java:74)",
            "thread main at com.sun.management.internal.HotSpotDiagnostic.dumpHeap0(Native Method)",
            // An inlined method's locals are those of the method that it was compiled into.
            if mode == "-Xint" { "local Sample$Local in keep" } else { "local Sample$Local in " },
        ];
        check(&dump, "Sample", &facts);
    }
}

#[test]
fn a_dump_replaces_no_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("earlier.hprof"), "precious").unwrap();
    let ended = run(sample(folder.path(), &[]).arg("earlier.hprof"));
    assert!(ended.stderr.contains("IOException: earlier.hprof: File exists"), "{}", ended.stderr);
    assert_eq!(fs::read_to_string(folder.path().join("earlier.hprof")).unwrap(), "precious");
}

#[test]
fn running_out_of_memory_dumps_what_filled_the_heap() {
    let folder = tempfile::tempdir().unwrap();
    let options = ["-Xmx16m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=.", "-XX:+ExitOnOutOfMemoryError"];
    let ended = run(&mut sample(folder.path(), &options));
    assert_eq!(ended.code, Some(3), "{}", ended.stderr);
    let dump = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(dump.metadata().unwrap().len() > 12 << 20 && ended.stdout.contains("Dumping heap to ./java_pid"));
    check(&dump, "Sample", &["thread main at Sample.fill(", "local java.util.ArrayList in "]);
}

#[test]
fn the_server_serves_while_a_dump_waits_for_its_reader() {
    let mut server = Server::new();
    server.write("lib/shared.jar", SHARED.zip());
    server.write("webapps/app.war", probe(1).zip());
    server.start(&[]);
    server.get("/app/probe/register").ok();
    server.api("POST", "/api/apps/app/reload");
    server.get("/app/probe/ballast?40000000").ok();

    let mut client = TcpStream::connect(server.admin_url.trim_start_matches("http://")).unwrap();
    write!(client, "POST /api/heap/dump HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n", server.token()).unwrap();
    client.peek(&mut [0]).unwrap();
    assert_eq!(server.get("/app/probe/version").ok(), "version-1");
    server.api("POST", "/api/gc");

    let mut answer = Vec::new();
    client.read_to_end(&mut answer).unwrap();
    let body = &answer[answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4..];
    assert!(String::from_utf8_lossy(&answer[..1000]).contains(&format!("content-length: {}\r", body.len())));
    server.write("heap.hprof", body);
    let facts = [
        "class probe.Probe of app#2: 1",
        "class probe.Probe$Version of app#1: 1",
        "static probe.Probe.BALLAST = java.util.ArrayList",
        "path probe.Probe$Version < java.lang.Object[] of ",
        "thread Reference Handler at java.lang.ref.Reference$ReferenceHandler.run(",
    ];
    check(&server.path("heap.hprof"), "probe.", &facts);
}
