//! A `redis-server` of a test's own.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::harness::{poll, run};

pub const PASSWORD: &str = "s3cret/@#%";

/// Listens on loopback, and keeps its data over a restart. Killed on drop.
pub struct Redis {
    folder: TempDir,
    options: Vec<String>,
    process: Option<Child>,
    pub port: u16,
}

impl Redis {
    pub fn new() -> Redis {
        Redis::with(&["--port", "PORT"])
    }

    /// `PORT` stands for a free port.
    pub fn with(options: &[&str]) -> Redis {
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap().port();
        let options = options.iter().map(|option| option.replace("PORT", &port.to_string())).collect();
        let mut redis = Redis { folder: tempfile::tempdir().unwrap(), options, process: None, port };
        redis.start();
        redis
    }

    pub fn start(&mut self) {
        let log = self.folder.path().join("log");
        fs::write(&log, "").unwrap();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--appendonly", "yes", "--logfile", "log", "--unixsocket", "socket"]);
        command.args(["--requirepass", PASSWORD]).args(&self.options).current_dir(&self.folder).stdin(Stdio::null());
        let process = self.process.insert(command.spawn().expect("redis-server, which tests/run installs"));
        let is_ready = poll(|| {
            let text = fs::read_to_string(&log).unwrap();
            assert_eq!(process.try_wait().unwrap(), None, "{text}");
            text.contains("Ready to accept").then_some(())
        });
        assert!(is_ready.is_some());
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.as_ref().unwrap().id())]))
            .success();
    }

    /// Runs a command in the database that `settings` names.
    pub fn ask(&self, command: &[&str]) -> String {
        let mut client = Command::new("redis-cli");
        client.args(["-s", "socket", "-n", "3"]).args(command).env("REDISCLI_AUTH", PASSWORD).current_dir(&self.folder);
        run(&mut client).success()
    }

    /// The `[sessions]` table, which expects the password in the environment.
    pub fn settings(&self, scheme: &str) -> String {
        format!("[sessions]\nstore = '{scheme}://127.0.0.1:{}/3'\npassword = '${{STORE_PASSWORD}}'\n", self.port)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
