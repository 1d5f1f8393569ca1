//! What happens to the server while its users work.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{fs, thread};

use fastrand::Rng;

use super::world::{Addresses, World};
use crate::harness::PATIENCE;
use crate::server::Server;

pub const REQUEST_THREADS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// With the words that tell the new version how to start.
    Upload(&'static str),
    UploadAgain,
    DropIn,
    Reload,
    Undeploy,
    Terminate,
    Kill,
    FullHeap,
    StuckThreads,
    LostReply,
}

use Event::*;

/// Two exclusive versions cannot run together, so the old one has to stop first.
pub const EVENTS: &[Event] = &[
    Upload("good"),
    Upload("slow"),
    Upload("exclusive"),
    Upload("exclusive slow"),
    Upload("bad-listener"),
    Upload("slow bad-listener"),
    Upload("exclusive bad-servlet"),
    UploadAgain,
    DropIn,
    Reload,
    Reload,
    Reload,
    Undeploy,
    Terminate,
    Terminate,
    Kill,
    FullHeap,
    StuckThreads,
    LostReply,
];

impl Event {
    fn ends_the_process(self) -> bool {
        matches!(self, Terminate | Kill)
    }

    fn replaces_the_archive(self) -> bool {
        matches!(self, DropIn | Undeploy) || matches!(self, Upload(words) if !words.contains("bad-"))
    }

    pub fn excludes(self, other: Event) -> bool {
        // With no version before it, one whose servlet fails is accepted, as on Tomcat.
        let is_unjudged =
            |one, other| one == Undeploy && matches!(other, Upload(words) if words.contains("bad-servlet"));
        self.ends_the_process() && other.ends_the_process() || is_unjudged(self, other) || is_unjudged(other, self)
    }
}

/// Runs the events at about the same time, and returns when all are over.
pub fn overlap(events: &[Event], server: &mut Server, world: &World, random: &mut Rng) {
    world.note(&format!("{events:?}"));
    let (latest, is_certain) = world.archives.latest();
    if events.contains(&UploadAgain) && (!is_certain || events.iter().any(|event| event.replaces_the_archive())) {
        world.archives.note_replaced(latest);
    }
    // Another change may overtake a good one, and a full heap or a stop may fail it.
    let disturbing = events.iter().filter(|event| !matches!(event, StuckThreads | LostReply)).count();
    let is_undisturbed = disturbing == 1 && !world.archives.has_drop_in();
    thread::scope(|scope| {
        let mut server = Some(server);
        for &event in events {
            let mut random = random.fork();
            let server = server.take_if(|_| event.ends_the_process());
            scope.spawn(move || {
                let most = if random.bool() { 40 } else { 1200 };
                thread::sleep(Duration::from_millis(random.u64(..most)));
                world.note(&format!("  {event:?} begins"));
                let has_succeeded = match event {
                    Upload(words) => upload(world, world.archives.add(words)),
                    UploadAgain => upload(world, latest),
                    Reload => reload(world),
                    _ => {
                        happen(event, server, world, &mut random);
                        true
                    }
                };
                world.note(&format!("  {event:?} ends: {has_succeeded}"));
                let is_good = !matches!(event, Upload(words) if words.contains("bad-"));
                assert!(has_succeeded || !is_good || !is_undisturbed, "{event:?} was refused");
            });
        }
    });
}

fn happen(event: Event, server: Option<&mut Server>, world: &World, random: &mut Rng) {
    match event {
        DropIn => drop_in(world),
        Undeploy => undeploy(world),
        Terminate => restart(server.unwrap(), world),
        Kill => kill(server.unwrap(), world),
        FullHeap => fill_heap(world, random),
        StuckThreads => stick_threads(world, random),
        LostReply => world.relay.iter().for_each(|relay| relay.lose_next_reply()),
        Upload(_) | UploadAgain | Reload => unreachable!("these can be refused"),
    }
}

fn upload(world: &World, number: u32) -> bool {
    let (bytes, began) = (world.archives.bytes(number), Instant::now());
    let reply = world.admin("PUT", "/api/apps/shop.war", &bytes);
    let is_acknowledged = reply.as_ref().is_some_and(|reply| reply.status == 200);
    world.note(&format!("    version {number}: {:?}", reply.map(|reply| reply.status)));
    if world.archives.is_broken(number) {
        assert!(!is_acknowledged, "the broken version {number} was accepted");
    } else {
        world.archives.note_deploy(number, began, is_acknowledged);
    }
    is_acknowledged
}

fn reload(world: &World) -> bool {
    world.admin("POST", "/api/apps/shop/reload", b"").is_some_and(|reply| reply.status == 200)
}

fn drop_in(world: &World) {
    let number = world.archives.add("good");
    let (draft, began) = (world.base.join("dropped"), Instant::now());
    fs::write(&draft, world.archives.bytes(number)).unwrap();
    world.archives.note_drop_in(number);
    fs::rename(draft, world.base.join("webapps/shop.war")).unwrap();
    world.archives.note_deploy(number, began, true);
}

#[track_caller]
fn insist(what: &str, attempt: impl Fn() -> bool) {
    let began = Instant::now();
    while !attempt() {
        assert!(began.elapsed() < PATIENCE, "{what} never succeeded");
        thread::sleep(Duration::from_millis(100));
    }
}

fn undeploy(world: &World) {
    let _spells = (world.shop_down.begin(), world.forgetting.begin());
    world.admin("DELETE", "/api/apps/shop", b"");
    let number = world.archives.add("good");
    insist("an upload after the undeploy", || upload(world, number));
}

pub fn start(server: &mut Server, world: &World) {
    server.start(&["--max-heap", "96m"]);
    let (url, admin_url) = (server.url.clone(), server.admin_url.clone());
    *world.addresses.write().unwrap() = Some(Addresses { url, admin_url, token: server.token() });
}

pub fn restart(server: &mut Server, world: &World) {
    let _spell = world.server_down.begin();
    // Its ports may soon be another test's.
    world.addresses.write().unwrap().take();
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
    println!("{}", server.log());
    start(server, world);
}

/// Only files, and sessions in Redis, have to outlast this.
fn kill(server: &mut Server, world: &World) {
    let _spells = (world.server_down.begin(), world.forgetting.begin());
    world.addresses.write().unwrap().take();
    server.kill();
    println!("{}", server.log());
    start(server, world);
}

/// The shop leaks all the heap, until a reload cures it.
fn fill_heap(world: &World, random: &mut Rng) {
    let _spell = world.shop_down.begin();
    world.ask("leak", "");
    thread::sleep(Duration::from_millis(random.u64(..800)));
    insist("the reload that cures a leak", || reload(world));
    insist("freeing the heap", || {
        let heap = world.admin("POST", "/api/gc", b"").and_then(|reply| serde_json::from_str(&reply.text).ok());
        heap.is_some_and(|heap: serde_json::Value| heap["used_bytes"].as_u64().is_some_and(|used| used < 60 << 20))
    });
}

/// Every request thread is stuck for a while, in which the shop is reloaded.
fn stick_threads(world: &World, random: &mut Rng) {
    let until = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() + random.u128(1500..3500);
    thread::scope(|scope| {
        for _ in 0..REQUEST_THREADS + 2 {
            scope.spawn(|| world.ask(&format!("stick/{until}"), ""));
        }
        thread::sleep(Duration::from_millis(300));
        reload(world);
    });
}
