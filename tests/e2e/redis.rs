//! A `redis-server` of a test's own.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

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

/// Stands between a server and Redis, and can lose a reply.
pub struct Relay {
    settings: String,
    listener: TcpListener,
    loses_next: Arc<AtomicBool>,
    is_over: Arc<AtomicBool>,
}

impl Relay {
    pub fn to(redis: &Redis) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let [from, to] = [listener.local_addr().unwrap().port(), redis.port];
        let settings = redis.settings("redis").replace(&format!(":{to}/"), &format!(":{from}/"));
        let relay = Relay { settings, listener, loses_next: Arc::default(), is_over: Arc::default() };
        let (listener, loses_next, is_over) =
            (relay.listener.try_clone().unwrap(), relay.loses_next.clone(), relay.is_over.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !is_over.load(SeqCst)) {
                let (store, loses_next) = (TcpStream::connect(("127.0.0.1", to)).unwrap(), loses_next.clone());
                thread::spawn(move || pass_on(&client, &store, &loses_next));
            }
        });
        relay
    }

    pub fn settings(&self) -> String {
        self.settings.clone()
    }

    /// The store carries out the next change to a session, and the connection breaks in place of the reply.
    pub fn lose_next_reply(&self) {
        self.loses_next.store(true, SeqCst);
    }
}

fn pass_on(client: &TcpStream, store: &TcpStream, loses_next: &AtomicBool) {
    let is_cut = AtomicBool::new(false);
    let copy = |mut from: &TcpStream, mut to: &TcpStream, goes_on: &dyn Fn(&[u8]) -> bool| {
        let mut buffer = vec![0; 64 << 10];
        to.set_nodelay(true).unwrap();
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && goes_on(&buffer[..count])
            && to.write_all(&buffer[..count]).is_ok()
        {}
        _ = [client, store].map(|socket| socket.shutdown(Shutdown::Both));
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(store, client, &|_| !is_cut.load(SeqCst)));
        copy(client, store, &|command| {
            let command = String::from_utf8_lossy(command);
            let writes =
                ["create", "save", "rename", "take"].iter().any(|name| command.contains(&format!("\r\n{name}\r\n")));
            is_cut.fetch_or(writes && loses_next.swap(false, SeqCst), SeqCst);
            true
        });
    });
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = self.listener.local_addr().and_then(TcpStream::connect);
    }
}
