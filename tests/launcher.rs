//! The options, messages and exit codes of `serval java`.

mod harness;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{SERVAL, java_home, javac, project, run};

/// Holds `classes/`, `lib/show.jar`, the module `modules/demo` and some files of options.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("launcher");
    let show = fs::read_to_string(project("tests/launcher/Show.java")).unwrap();
    let files = [
        ("Show.java", &*show),
        ("demo/Show.java", &format!("package demo;\n{show}")),
        ("demo/module-info.java", "module demo {}"),
        ("lib/notes.txt", "not a jar"),
        ("plain.options", "-cp classes # where\n\"-Dtext=two words\"\nShow property=text"),
        ("windows.options", "\u{feff}-cp\r\nclasses\r\n-Dtext=é\r\n"),
        ("old/release", "JAVA_VERSION=\"11.0.2\"\n"),
    ];
    for (path, text) in files.map(|(path, text)| (folder.join(path), text)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    run(javac(Path::new("classes")).arg("Show.java").current_dir(&folder)).success();
    run(javac(Path::new("modules/demo")).args(["demo/Show.java", "demo/module-info.java"]).current_dir(&folder))
        .success();
    let jar = ["cfe", "lib/show.jar", "Show", "-C", "classes", "."];
    run(Command::new(java_home().join("bin/jar")).args(jar).current_dir(&folder)).success();
    folder
});

/// Runs a line of words, of which the leading `NAME=value`s are environment variables. `output` is all of standard output,
/// with `|` for each line's end, and `complaint` is part of standard error, or empty if that must be.
#[track_caller]
fn check(line: &str, code: i32, output: &str, complaint: &str) {
    let mut command = Command::new(SERVAL);
    command.arg("java").current_dir(&*FOLDER).env_clear().env("JAVA_HOME", java_home()).env("LC_ALL", "C.UTF-8");
    let mut words = line.split_whitespace().peekable();
    while let Some(variable) = words.next_if(|word| !word.starts_with('-') && word.contains('=')) {
        command.envs(variable.split_once('='));
    }
    let ended = run(command.args(words));
    let stderr = ended.stderr;
    assert_eq!((ended.code, &*ended.stdout.replace('\n', "|")), (Some(code), output), "{line}\n{stderr}");
    assert!(stderr.contains(complaint) && stderr.is_empty() == complaint.is_empty(), "{line}\n{stderr}");
}

#[test]
fn finds_the_program() {
    check("-cp classes Show a -Xmx1 @b", 0, "a|-Xmx1|@b|", "");
    check("--class-path=none:lib/* Show property=java.class.path", 0, "none:lib/show.jar|", "");
    check("CLASSPATH=classes Show a", 0, "a|", "");
    check("-jar -Dx=1 lib/show.jar property=x property=java.class.path", 0, "1|lib/show.jar|", "");
    check("-p modules -m demo/demo.Show property=jdk.module.main", 0, "demo|", "");
    check("-Xbootclasspath/a:lib/show.jar Show loader=Show", 0, "null|", "");
    check("--dry-run -cp classes Show a", 0, "", "");
}

#[test]
fn runs_a_source_file() {
    check("Show.java a", 0, "a|", "");
}

#[test]
fn takes_options() {
    check("-cp classes -Da=1 -Da=2=3 -Db Show property=a property=b", 0, "2=3||", "");
    check("-cp classes -ea Show asserts=Show asserts=java.io.File", 0, "true|false|", "");
    check("-cp classes -ea -da:Show -esa Show asserts=Show asserts=java.io.File", 0, "false|true|", "");
    check(
        "-cp classes --add-opens java.base/java.io=ALL-UNNAMED Show open=java.io open=java.net",
        0,
        "true|false|",
        "",
    );
    check("-cp classes -Xmx1g -Xmx64M -Xms8m -Xmn4m -Xss512k -XX:MaxRAMPercentage=50 Show heap", 0, "64|", "");
    check("-cp classes -XX:MaxMetaspaceSize=64m -XX:MaxTenuringThreshold=2 -XX:+UseG1GC -server Show a", 0, "a|", "");
    check("-cp classes -XX:MaxPermSize=256m Show a", 0, "a|", "Ignoring option MaxPermSize");
    check("-cp classes -XX:+Unheard -XX:+IgnoreUnrecognizedVMOptions Show a", 0, "a|", "");
    check("-cp classes -XX:ActiveProcessorCount=77 Show processors collect", 0, "77|true|", "");
    check("-cp classes -XX:+DisableExplicitGC -Xmn32m Show collect", 0, "false|", "");
    check("-cp classes -Djava.ext.dirs= Show a", 0, "a|", "");
    check("-cp classes Show thread=Signal", 0, "true|", "");
    check("-cp classes -Xrs Show thread=Signal", 0, "false|", "");
    check("-version", 0, "", "Serval 64-Bit Server VM");
}

#[test]
fn takes_options_from_files_and_the_environment() {
    check("@plain.options a", 0, "two words|a|", "");
    check("@windows.options Show property=text", 0, "é|", "");
    check("JAVA_TOOL_OPTIONS=-Da=1 -cp classes Show property=a", 0, "1|", "Picked up JAVA_TOOL_OPTIONS: -Da=1");
    check("JAVA_TOOL_OPTIONS=-Da=1 JDK_JAVA_OPTIONS=-Da=2 -cp classes Show property=a", 0, "2|", "NOTE: Picked up");
}

#[test]
fn ends_as_java_does() {
    check("-cp classes Show outlive", 0, "started|after main|hook|", "");
    let complaint = "Exception in thread \"main\" java.lang.IllegalStateException: now\n\tat Show.main";
    check("-cp classes Show outlive throw=now", 1, "started|after main|hook|", complaint);
    check("-cp classes -Xmx16m Show allocate=32", 1, "", "OutOfMemoryError: Java heap space");
    let farewell = "Terminating due to java.lang.OutOfMemoryError: Java heap space|";
    check("-cp classes -Xmx16m -XX:+ExitOnOutOfMemoryError Show allocate=32", 3, farewell, "");
}

#[test]
fn refuses_by_name() {
    let cases = [
        ("", "Usage: serval java"),
        ("Absent", "Could not find or load main class Absent"),
        ("java.lang.Object", "Main method not found in class java.lang.Object"),
        ("-jar absent.jar", "Unable to access jarfile absent.jar"),
        ("-jar", "-jar requires jar file specification"),
        ("-cp", "-cp requires class path specification"),
        ("@absent", "could not read `absent'"),
        ("--unheard Show", "Unrecognized option: --unheard"),
        ("-XX:+Unheard Show", "Unrecognized VM option 'Unheard'"),
        ("-Xmx12mb Show", "Invalid maximum heap size: -Xmx12mb"),
        ("-Xss1k Show", "Invalid thread stack size: -Xss1k"),
        ("-Xms64m -Xmx32m Show", "Initial heap size set to a larger value"),
        ("-XX:MaxTenuringThreshold=99 Show", "expected 0 to 16"),
        ("-javaagent:lib/show.jar Show", "does not support -javaagent"),
        ("-Djava.ext.dirs=lib Show", "-Djava.ext.dirs=lib is not supported"),
        ("-Djava.endorsed.dirs=lib Show", "-Djava.endorsed.dirs=lib is not supported"),
        ("--java-home old Show", "JDK 17"),
    ];
    for (line, complaint) in cases {
        check(line, 1, "", complaint);
    }
}

#[test]
fn runs_within_limits_on_mapped_memory() {
    for (limit, heap) in [("-v 7000000", "-Xmx2g"), ("-d 4500000", "-Xmx2g"), ("-v 4000000", ""), ("-d 2000000", "")] {
        // The C library's share of the addresses would grow with the number of cores.
        let script =
            format!("ulimit {limit} && exec \"$0\" java {heap} -cp classes Show allocate=200 threads=100 collect");
        let mut command = Command::new("sh");
        command.args(["-c", &script, SERVAL]).current_dir(&*FOLDER).env("JAVA_HOME", java_home());
        assert_eq!(run(command.env("MALLOC_ARENA_MAX", "2")).success(), "200\n100\ntrue\n", "{script}");
    }
}

#[test]
fn never_maps_hotspot() {
    let path = format!("LD_LIBRARY_PATH={}", java_home().join("lib/server").display());
    check(&format!("{path} -cp classes Show mapped=libnio.so mapped=libjvm.so"), 0, "true|false|", "");
}
