//! Users of the shop, who remember what they have been told is stored.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use super::world::{Answer, Moment, World, WrittenFile};

/// A session, and the items that have been put into its cart.
pub struct Visit {
    cookie: String,
    began: Moment,
    items: Mutex<Vec<String>>,
}

fn cookie_of(answer: &Answer) -> String {
    answer.0.header("Set-Cookie").split(';').next().unwrap().to_owned()
}

impl Visit {
    pub fn begin(world: &World, bytes: usize) -> Option<Visit> {
        let began = world.forgetting.now();
        let answer = world.ask(&format!("begin/{bytes}"), "")?;
        Some(Visit { cookie: cookie_of(&answer), began, items: Mutex::default() })
    }

    /// `None` if the request has failed or the session is gone, where that is allowed.
    fn ask(&self, world: &World, action: &str) -> Option<Answer> {
        world.ask(action, &self.cookie).filter(|answer| !self.is_gone(world, answer))
    }

    fn is_gone(&self, world: &World, answer: &Answer) -> bool {
        let is_gone = answer.parts().1 == "none";
        if is_gone && (world.relay.is_some() || !world.forgetting.any_since(self.began)) {
            world.note("LOST a session");
            panic!("the session {} is lost", self.cookie);
        }
        is_gone
    }

    /// The request holds the cart for `millis` before it adds to it.
    pub fn add(&self, world: &World, millis: u64) {
        let item = world.unique_name("item");
        if self.ask(world, &format!("add/{item}/{millis}")).is_some() {
            self.items.lock().unwrap().push(item);
        }
    }

    /// False if the session is gone. One that is there has to be whole.
    pub fn check(&self, world: &World) -> bool {
        let items = self.items.lock().unwrap().clone();
        let Some(answer) = world.ask("show", &self.cookie) else { return true };
        if self.is_gone(world, &answer) {
            return false;
        }
        let shown: HashSet<&str> = answer.0.text.split(' ').collect();
        let missing: Vec<_> = items.iter().filter(|item| !shown.contains(item.as_str())).collect();
        if !missing.is_empty() {
            world.note("LOST items");
            panic!("the session {} lacks {missing:?}: {}", self.cookie, answer.0.text);
        }
        world.items_checked.fetch_add(items.len() as u64, SeqCst);
        true
    }

    /// Quick requests while a slow one runs.
    fn add_at_once(&self, world: &World, random: &mut Rng) {
        let millis = random.u64(100..2200);
        thread::scope(|scope| {
            let slow = scope.spawn(|| self.add(world, millis));
            while !slow.is_finished() {
                thread::sleep(Duration::from_millis(random.u64(20..200)));
                self.add(world, 0);
            }
        });
    }
}

pub fn shop(world: &World, mut random: Rng) {
    let mut current: Option<Visit> = None;
    let mut ended_cookies: Vec<String> = Vec::new();
    while !world.is_over() {
        thread::sleep(Duration::from_millis(random.u64(5..40)));
        let Some(visit) = &mut current else {
            current = Visit::begin(world, random.usize(..20_000));
            continue;
        };
        match random.u8(..100) {
            0..40 => visit.add(world, 0),
            40..65 => _ = current.take_if(|visit| !visit.check(world)),
            65..85 if world.writes_files => write_file(world, &mut random),
            65..85 => visit.add(world, 0),
            85..88 => visit.add_at_once(world, &mut random),
            88..92 => match visit.ask(world, "rename") {
                Some(answer) => ended_cookies.push(std::mem::replace(&mut visit.cookie, cookie_of(&answer))),
                None => current = None,
            },
            92 => {
                visit.check(world);
                ended_cookies.extend(visit.ask(world, "end").map(|_| visit.cookie.clone()));
                current = None;
            }
            _ => {
                let answer = random.choice(&ended_cookies).and_then(|cookie| world.ask("show", cookie));
                assert!(answer.is_none_or(|answer| answer.parts().1 == "none"), "an id that had ended works again");
            }
        }
    }
}

fn write_file(world: &World, random: &mut Rng) {
    let place = if random.bool() { "real" } else { "temp" };
    let name = world.unique_name(place);
    if let Some(answer) = world.ask(&format!("write/{place}/{name}"), "") {
        world.files.lock().unwrap().push(WrittenFile { name, version: answer.parts().0 });
    }
}

/// Whatever happens to the shop, the app beside it answers.
pub fn visit_neighbour(world: &World) {
    while !world.is_over() {
        world.ask_app("neighbour", "version", "");
        thread::sleep(Duration::from_millis(30));
    }
}
