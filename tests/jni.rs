//! A native library, built from `tests/jni/table.c`, on `serval java`.

mod harness;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{Ended, SERVAL, javac, native_library, project, run};

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jni");
    run(javac(&folder)
        .args(["Table", "Lifetime", "Hoard", "Crash"].map(|name| project(&format!("tests/jni/{name}.java")))))
    .success();
    native_library("tests/jni/table.c", &folder.join("libtable.so"));
    folder
});

fn java(arguments: &[&str]) -> Ended {
    run(Command::new(SERVAL).args(["java", "-Xmx48m", "-Djava.library.path=."]).args(arguments).current_dir(&*BUILT))
}

#[test]
fn the_table_works_in_each_mode() {
    let expected = fs::read_to_string(project("tests/jni/Table.out")).unwrap();
    for mode in ["-Xint", "-XX:+CompileEarly", "-XX:+StressGC"] {
        assert_eq!(java(&[mode, "Table"]).success(), expected, "{mode}");
    }
}

#[test]
fn a_library_unloads_with_its_loader() {
    assert_eq!(java(&["Lifetime"]).success(), "true\n42\nJNI_OnUnload\nunmapped\n".repeat(2));
}

#[test]
fn a_thread_can_hold_millions_of_local_references() {
    assert_eq!(java(&["Hoard"]).success(), "1000\n".repeat(2));
}

#[test]
fn a_fault_is_reported_with_the_java_stack() {
    let Ended { code, stderr, .. } = java(&["Crash"]);
    assert_eq!(code, None, "{stderr}");
    for part in ["SIGSEGV for address 0x10", "libtable.so+0x", "Crash.crash(Native Method)", "Crash.main(Crash.java:5)"]
    {
        assert!(stderr.contains(part), "no {part:?} in {stderr}");
    }
}
