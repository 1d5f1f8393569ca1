//! What the users and the events share: where the server is, and what may go wrong just now.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, RwLock};
use std::time::Instant;

use super::archives::Archives;
use crate::redis::Relay;
use crate::server::{Reply, try_send};

pub struct World {
    pub base: PathBuf,
    pub relay: Option<Relay>,
    /// `None` while no server listens.
    pub addresses: RwLock<Option<Addresses>>,
    /// While no request need succeed.
    pub server_down: Spells,
    /// While the shop's requests need not.
    pub shop_down: Spells,
    /// While sessions in memory may end.
    pub forgetting: Spells,
    pub archives: Archives,
    /// An app that writes files is reloaded by stopping it first.
    pub writes_files: bool,
    pub files: Mutex<Vec<WrittenFile>>,
    /// Items that were found in a session, where they had to be.
    pub items_checked: AtomicU64,
    names: AtomicU64,
    answered: AtomicU64,
    excused: AtomicU64,
    began: Instant,
    is_over: AtomicBool,
}

#[derive(Clone)]
pub struct Addresses {
    pub url: String,
    pub admin_url: String,
    pub token: String,
}

#[derive(Clone)]
pub struct WrittenFile {
    pub name: String,
    pub version: u32,
}

/// Stretches of time, which may overlap.
#[derive(Default)]
pub struct Spells {
    begun: AtomicU64,
    ended: AtomicU64,
}

pub struct Spell<'a>(&'a Spells);

#[derive(Clone, Copy)]
pub struct Moment(u64);

impl Spells {
    pub fn begin(&self) -> Spell<'_> {
        self.begun.fetch_add(1, SeqCst);
        Spell(self)
    }

    pub fn now(&self) -> Moment {
        Moment(self.ended.load(SeqCst))
    }

    pub fn any_since(&self, moment: Moment) -> bool {
        self.begun.load(SeqCst) > moment.0
    }
}

impl Drop for Spell<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, SeqCst);
    }
}

/// What the app has acknowledged.
pub struct Answer(pub Reply);

impl Answer {
    /// The version that has answered, and its words.
    pub fn parts(&self) -> (u32, String) {
        let (version, words) = self.0.text.split_once(' ').unwrap();
        (version.parse().unwrap(), words.to_owned())
    }
}

pub struct EndOnDrop<'a>(&'a AtomicBool);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

impl World {
    pub fn new(base: PathBuf, relay: Option<Relay>, writes_files: bool) -> World {
        let (addresses, server_down, shop_down, forgetting, files, is_over) = Default::default();
        let [items_checked, names, answered, excused] = Default::default();
        let (archives, began) = (Archives::new(), Instant::now());
        World {
            base,
            relay,
            addresses,
            server_down,
            shop_down,
            forgetting,
            archives,
            writes_files,
            files,
            items_checked,
            names,
            answered,
            excused,
            began,
            is_over,
        }
    }

    pub fn end_on_drop(&self) -> EndOnDrop<'_> {
        EndOnDrop(&self.is_over)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    pub fn unique_name(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.names.fetch_add(1, SeqCst))
    }

    /// Shown if the test fails.
    pub fn note(&self, text: &str) {
        println!("{:8.3} {text}", self.began.elapsed().as_secs_f64());
    }

    /// Asks the shop. `None` for a failure that is allowed, which may or may not have had its effect.
    #[track_caller]
    pub fn ask(&self, action: &str, cookie: &str) -> Option<Answer> {
        self.ask_app("shop", action, cookie)
    }

    #[track_caller]
    pub fn ask_app(&self, app: &str, action: &str, cookie: &str) -> Option<Answer> {
        let (server_down, shop_down) = (self.server_down.now(), self.shop_down.now());
        let addresses = self.addresses.read().unwrap().clone()?;
        let headers = if cookie.is_empty() { &[][..] } else { &[("Cookie", cookie)] };
        let failure = match try_send("GET", &format!("{}/{app}/{action}", addresses.url), headers, b"") {
            Ok(reply) if reply.status == 200 => {
                self.answered.fetch_add(1, SeqCst);
                let answer = Answer(reply);
                assert!(!self.archives.is_broken(answer.parts().0), "a broken version serves: {}", answer.0.text);
                return Some(answer);
            }
            Ok(reply) => format!("{} {}", reply.status, reply.text),
            Err(error) => error.to_string(),
        };
        let is_allowed =
            self.server_down.any_since(server_down) || app == "shop" && self.shop_down.any_since(shop_down);
        if !is_allowed {
            self.note(&format!("FAILED /{app}/{action}"));
            panic!("a request to a working app has failed: /{app}/{action}: {failure}");
        }
        self.excused.fetch_add(1, SeqCst);
        None
    }

    /// `None` if there was no answer, because the server was stopping or had stopped.
    pub fn admin(&self, method: &str, path: &str, body: &[u8]) -> Option<Reply> {
        let moment = self.server_down.now();
        let addresses = self.addresses.read().unwrap().clone()?;
        let authorization = format!("Bearer {}", addresses.token);
        let outcome =
            try_send(method, &format!("{}{path}", addresses.admin_url), &[("Authorization", &authorization)], body);
        outcome.inspect_err(|error| assert!(self.server_down.any_since(moment), "{method} {path}: {error}")).ok()
    }

    /// Fails if the run has shown nothing.
    pub fn report(&self) {
        let [answered, excused, items] = [&self.answered, &self.excused, &self.items_checked].map(|it| it.load(SeqCst));
        let files = self.files.lock().unwrap().len();
        println!("{answered} answers, {excused} allowed failures, {items} items found in sessions, {files} files kept");
        assert!(items >= 100 && (files >= 10 || !self.writes_files), "the run has checked too little");
    }
}
