//! A headless Chromium, driven over WebDriver.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::poll;
use crate::server::{between, send};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";

/// It can resolve no name, and so reaches nothing but this machine. It is ended on drop.
pub struct Chromium {
    driver: Child,
    /// The session's.
    url: String,
    folder: TempDir,
}

impl Chromium {
    pub fn start() -> Chromium {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").stdout(File::create(&log).unwrap()).env("TMPDIR", folder.path());
        let driver = command.spawn().expect("cannot run chromedriver, which tests/run installs");
        let mut browser = Chromium { driver, url: String::new(), folder };
        let said =
            poll(|| fs::read_to_string(&log).ok().filter(|said| said.contains("successfully") && said.ends_with('\n')));
        browser.url = format!("http://127.0.0.1:{}/session", between(&said.unwrap(), "successfully on port ", "."));
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1200,900",
        ];
        // Chromium's sandbox refuses to start as root.
        arguments.extend((browser.folder.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let options = json!({ "args": arguments, "prefs": { "download.default_directory": browser.downloads() } });
        let wanted = json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.command("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub fn downloads(&self) -> PathBuf {
        self.folder.path().join("downloads")
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        let answer = send("POST", &format!("{}{path}", self.url), &[], body.to_string().as_bytes()).ok();
        serde_json::from_str::<Value>(&answer).unwrap()["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.command("/url", json!({ "url": url }));
    }

    /// Evaluates an expression in the page, in which `it` stands for `argument`. Waits for a promise.
    #[track_caller]
    pub fn evaluate(&self, expression: &str, argument: impl Into<Value>) -> Value {
        let script = format!("const [it] = arguments; return {expression}");
        self.command("/execute/sync", json!({ "script": script, "args": [argument.into()] }))
    }

    /// What the user sees in the element, with single spaces between the words.
    pub fn text(&self, selector: &str) -> String {
        let visible = "[...document.querySelectorAll(it)].filter((part) => part.checkVisibility())";
        let text = self.evaluate(&format!("{visible}.map((part) => part.innerText).join(' ')"), selector);
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, part: &str) {
        let seen = poll(|| self.text(selector).contains(part).then_some(()));
        assert!(seen.is_some(), "{selector} has no {part:?} in {:?}; {:?}", self.text(selector), self.errors());
    }

    /// The path of the element, once it exists.
    #[track_caller]
    fn element(&self, selector: &str) -> String {
        let found =
            poll(|| self.evaluate("document.querySelector(it)", selector).as_object()?.values().next().cloned());
        format!("/element/{}", found.expect(selector).as_str().unwrap())
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.command(&format!("{}/click", self.element(selector)), json!({}));
    }

    /// Presses keys, which go to whatever has the focus.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        self.command("/actions", json!({ "actions": [keyboard] }));
    }

    /// Drags a file onto the page, as from a file manager.
    pub fn drop_file(&self, file: &Path) {
        for kind in ["dragEnter", "dragOver", "drop"] {
            let data = json!({ "items": [], "files": [file], "dragOperationsMask": 1 });
            self.devtools("Input.dispatchDragEvent", json!({ "type": kind, "x": 200, "y": 200, "data": data }));
        }
    }

    pub fn set_width(&self, width: u32) {
        let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    fn devtools(&self, name: &str, parameters: Value) {
        self.command("/goog/cdp/execute", json!({ "cmd": name, "params": parameters }));
    }

    /// What the console has shown since the last call, other than answers with a 4xx status.
    pub fn errors(&self) -> Vec<String> {
        let log = self.command("/se/log", json!({ "type": "browser" }));
        let messages = log.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned());
        messages.filter(|message| !message.contains("responded with a status of 4")).collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        if self.url.contains("/session/") {
            send("DELETE", &self.url, &[], b"");
        }
        self.driver.kill().and_then(|()| self.driver.wait()).unwrap();
    }
}
