//! A server under test, and a client for it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

use crate::harness::{PATIENCE, SERVAL, poll};

/// Fill the base folder, then call `start`. The process is killed on drop, and its log is shown if the test failed.
pub struct Server {
    base: TempDir,
    process: Option<Child>,
    pub url: String,
    pub admin_url: String,
    pub program: PathBuf,
    /// For the program's environment.
    pub variables: Vec<(&'static str, &'static str)>,
}

#[derive(Debug)]
pub struct Footprint {
    pub resident_mb: usize,
    pub threads: usize,
    pub files: usize,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Server {
    pub fn new() -> Server {
        let base = tempfile::tempdir().unwrap();
        let server = Server {
            base,
            process: None,
            url: "".into(),
            admin_url: "".into(),
            program: SERVAL.into(),
            variables: Vec::new(),
        };
        server.configure("");
        fs::create_dir(server.path("webapps")).unwrap();
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.base.path().join(name)
    }

    /// Replaces a file of the base folder in one step.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path("draft"), bytes).unwrap();
        fs::rename(self.path("draft"), self.path(name)).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{name} has no {old:?}");
        self.write(name, text.replace(old, new));
    }

    /// The settings start on line 3.
    pub fn configure(&self, settings: &str) {
        self.write("conf/server.toml", format!("[http]\naddress = '127.0.0.1'\n{settings}"));
    }

    /// The program, in the base folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(self.base.path()).env_remove("SERVAL_ADMIN_TOKEN");
        // As under a service manager.
        command.env_remove("LC_ALL").env_remove("LC_CTYPE").env_remove("LANG");
        command.envs(self.variables.iter().copied());
        command
    }

    pub fn run_command(&self, arguments: &[&str]) -> Command {
        self.command(&[&["run", "--port", "0", "--admin-port", "0"], arguments].concat())
    }

    pub fn start(&mut self, arguments: &[&str]) {
        let log = File::create(self.path("log")).unwrap();
        let mut command = self.run_command(arguments);
        self.process = Some(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        let log = poll(|| {
            assert_eq!(self.process.as_mut()?.try_wait().unwrap(), None, "the server exited");
            Some(self.log()).filter(|log| log.contains(", after ") && log.contains("admin on "))
        });
        let log = log.expect("the server never listened");
        let url_after = |words| log.split(words).nth(1).unwrap().split([',', ' ']).next().unwrap().to_owned();
        (self.url, self.admin_url) = (url_after("listening on "), url_after("admin on "));
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into_owned()
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process_id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        poll(|| self.process.as_mut()?.try_wait().unwrap()).expect("the server never exited").code()
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        send("GET", &format!("{}{path}", self.url), &[], b"")
    }

    #[track_caller]
    pub fn await_text(&self, path: &str, text: &str) {
        assert!(poll(|| (self.get(path).text == text).then_some(())).is_some(), "{path} never answered {text:?}");
    }

    #[track_caller]
    pub fn await_status(&self, path: &str, status: u16) {
        assert!(poll(|| (self.get(path).status == status).then_some(())).is_some(), "{path} never answered {status}");
    }

    pub fn token(&self) -> String {
        fs::read_to_string(self.path("work/admin.token")).unwrap().trim().to_owned()
    }

    pub fn admin(&self, method: &str, path: &str, body: &[u8]) -> Reply {
        let authorization = format!("Bearer {}", self.token());
        send(method, &format!("{}{path}", self.admin_url), &[("Authorization", &authorization)], body)
    }

    #[track_caller]
    pub fn api(&self, method: &str, path: &str) -> Value {
        serde_json::from_str(&self.admin(method, path, b"").ok()).unwrap()
    }

    /// The app's entry in the admin API, once it passes `test`.
    #[track_caller]
    pub fn await_app(&self, name: &str, test: impl Fn(&Value) -> bool) -> Value {
        let apps = || self.api("GET", "/api/apps").as_array().unwrap().clone();
        poll(|| apps().into_iter().find(|app| app["name"] == name && test(app)))
            .unwrap_or_else(|| panic!("{:?}", apps()))
    }

    #[track_caller]
    pub fn await_error(&self, name: &str, cause: &str) -> Value {
        self.await_app(name, |app| app["error"].as_str().is_some_and(|error| error.contains(cause)))
    }

    pub fn loaders_of(&self, app: &str) -> Vec<Value> {
        self.api("GET", "/api/loaders").as_array().unwrap().iter().filter(|it| it["app"] == app).cloned().collect()
    }

    /// What the process uses once the app's old generations, and their private files, are gone.
    #[track_caller]
    pub fn footprint(&self, app: &str) -> Footprint {
        let count = |folder: PathBuf| fs::read_dir(folder).unwrap().count();
        let is_clean = || {
            let apps = self.api("POST", "/api/gc")["apps"].as_object().unwrap().len();
            self.loaders_of(app).iter().all(|loader| loader["state"] == "live") && count(self.path("work/apps")) == apps
        };
        assert!(poll(|| is_clean().then_some(())).is_some(), "{}", self.api("GET", "/api/leaks"));
        let process = PathBuf::from(format!("/proc/{}", self.process_id()));
        let status = fs::read_to_string(process.join("status")).unwrap();
        let resident_mb = between(&status, "VmRSS:", "kB").trim().parse::<usize>().unwrap() / 1024;
        Footprint { resident_mb, threads: count(process.join("task")), files: count(process.join("fd")) }
    }

    /// Waits until every earlier generation of the app has been unloaded.
    #[track_caller]
    pub fn await_only_generation(&self, app: &str) {
        // Reflection gives a generation loaders of its own.
        let is_alone =
            |all: Vec<Value>| !all.is_empty() && all.iter().all(|it| it["generation"] == all[0]["generation"]);
        assert!(poll(|| is_alone(self.loaders_of(app)).then_some(())).is_some(), "{}", self.api("GET", "/api/leaks"));
    }

    /// Runs `work` while two clients ask for `path` again and again. Each must get 200 every time.
    pub fn under_load(&self, path: &str, work: impl FnOnce()) {
        struct Done<'a>(&'a AtomicBool);
        impl Drop for Done<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let done = AtomicBool::new(false);
        let client = || {
            while !done.load(Ordering::Relaxed) {
                self.get(path).ok();
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        };
        std::thread::scope(|scope| {
            let _clients = [scope.spawn(client), scope.spawn(client)];
            let _done = Done(&done);
            work();
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

impl Reply {
    /// The body, given that the status is 200.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 200, "{}", self.text);
        self.text
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
    try_send(method, url, headers, body).unwrap_or_else(|error| panic!("{method} {url}: {error}"))
}

pub fn try_send(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Reply, ureq::Error> {
    let settings = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    let agent = settings.timeout_global(Some(PATIENCE)).build().new_agent();
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let response = match method {
        "POST" | "PUT" => agent.run(request.body(body).unwrap()),
        _ => agent.run(request.body(()).unwrap()),
    };
    let (head, mut body) = response?.into_parts();
    let text = String::from_utf8_lossy(&body.read_to_vec()?).into_owned();
    Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
}

/// A client of one app that keeps cookies and follows links.
#[derive(Default)]
pub struct Browser {
    cookies: RefCell<BTreeMap<String, String>>,
    page: RefCell<String>,
}

impl Browser {
    /// `link` may be relative to the last page.
    pub fn get(&self, link: &str) -> Reply {
        self.go("GET", link, "")
    }

    pub fn submit(&self, link: &str, form: &str) -> Reply {
        self.go("POST", link, form)
    }

    fn go(&self, method: &str, link: &str, form: &str) -> Reply {
        let page = self.page.borrow().split('?').next().unwrap().to_owned();
        let url = match link {
            _ if link.starts_with("http:") => link.to_owned(),
            _ if link.starts_with('/') => page.split('/').take(3).collect::<Vec<_>>().join("/") + link,
            _ => format!("{}/{}", page.rsplit_once('/').unwrap().0, link.trim_start_matches("./")),
        };
        let cookies = self.cookies.borrow().iter().map(|(name, value)| format!("{name}={value}; ")).collect::<String>();
        let headers = [("Cookie", cookies.trim_end_matches("; ")), ("Accept", "text/html, */*")];
        let form_type = (method == "POST").then_some(("Content-Type", "application/x-www-form-urlencoded"));
        let reply = send(method, &url, &headers.into_iter().chain(form_type).collect::<Vec<_>>(), form.as_bytes());
        for cookie in reply.headers.get_all("Set-Cookie") {
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.borrow_mut().insert(name.to_owned(), value.to_owned());
        }
        self.page.replace(url);
        if matches!(reply.status, 302 | 303) { self.get(reply.header("Location")) } else { reply }
    }
}

/// A number from the environment, by which a test is made longer.
pub fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

/// The text between the first `start` and the next `end`.
#[track_caller]
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.unwrap_or_else(|| panic!("no {start}...{end} in {text}")).0
}
