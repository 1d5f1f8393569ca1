//! What every end-to-end test needs: the program under test, the JDK's compiler, and child processes that end.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const SERVAL: &str = env!("CARGO_BIN_EXE_serval");

/// Bounds every wait. It is a guard against hangs, not a measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// A path within the checkout.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn java_home() -> PathBuf {
    serval_image::Jdk::locate(None).unwrap_or_else(|error| panic!("{error}")).home().to_owned()
}

/// The JDK's compiler with every warning an error.
pub fn javac(out: &Path) -> Command {
    let mut command = Command::new(java_home().join("bin/javac"));
    command
        .args(["-J-XX:TieredStopAtLevel=1", "-g", "-encoding", "UTF-8", "-Xlint:all,-path", "-Werror", "-d"])
        .arg(out);
    command
}

/// Builds a JNI library from a C file of the checkout.
#[allow(dead_code, reason = "not every test program has native code")]
pub fn native_library(source: &str, out: &Path) {
    let (mut compiler, include) = (Command::new("cc"), java_home().join("include"));
    compiler.args(["-shared", "-fPIC", "-pthread", "-O1", "-Wall", "-Werror"]).arg(project(source));
    run(compiler.arg("-I").arg(&include).arg("-I").arg(include.join("linux")).arg("-o").arg(out)).success();
}

pub struct Ended {
    /// `None` if a signal ended it, or if it was killed for taking too long.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    /// Its standard output, given that it succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

pub fn run(command: &mut Command) -> Ended {
    run_with_input(command, Stdio::null())
}

pub fn run_with_input(command: &mut Command, input: Stdio) -> Ended {
    let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
    command.stdin(input).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    if poll(|| child.try_wait().unwrap()).is_none() {
        child.kill().unwrap();
    }
    let code = child.wait().unwrap().code();
    let text = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    Ended { code, stdout: text(stdout), stderr: text(stderr) }
}

/// Asks until there is an answer, or patience runs out.
pub fn poll<T>(mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match ask() {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
            answer => return answer,
        }
    }
}
