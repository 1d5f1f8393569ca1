//! A model test of the whole server. Users write to sessions and files, and note each acknowledgement, while random events
//! overlap. No acknowledged write may be missing, no request to a working app may fail, and the last good archive must serve.
//!
//! `MODEL_SECONDS` makes it longer, and `MODEL_SEED` picks the events. The seed fixes what is done, but not the timing.

mod archives;
mod events;
mod users;
mod world;

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::harness::poll;
use crate::redis::{PASSWORD, Redis, Relay};
use crate::server::{Server, setting};
use archives::archive;
use events::{EVENTS, Event, REQUEST_THREADS};
use users::Visit;
use world::World;

const USERS: usize = 4;
/// Sessions that nobody uses while things happen. Together they are too large to wait in memory.
const IDLE_SESSIONS: usize = 24;
const IDLE_SESSION_BYTES: usize = 450_000;
/// A server meets every event this often, or once in a short run.
const DECKS: usize = 4;

#[test]
fn with_sessions_in_memory() {
    run(false);
}

#[test]
fn with_sessions_in_redis() {
    run(true);
}

fn run(uses_redis: bool) {
    let end = Instant::now() + Duration::from_secs(setting("MODEL_SECONDS", 0));
    for seed in setting("MODEL_SEED", 1).. {
        println!("MODEL_SEED={seed}");
        // Half of the rounds write no files, so that their reloads overlap. A short run has one round of each kind.
        let writes_files = seed.is_multiple_of(2) != uses_redis;
        round(&mut Rng::with_seed(seed * 2 + u64::from(uses_redis)), uses_redis, writes_files, end);
        if Instant::now() >= end {
            break;
        }
    }
}

/// The life of one base folder.
fn round(random: &mut Rng, uses_redis: bool, writes_files: bool, end: Instant) {
    let redis = uses_redis.then(Redis::new);
    let relay = redis.as_ref().map(Relay::to);
    let mut server = Server::new();
    let order = if random.u8(..4) == 0 { "[apps.shop]\nredeploy = 'stop-first'\n" } else { "" };
    let store = relay.as_ref().map_or(String::new(), |relay| relay.settings() + "timeout = '1m'\n");
    server.configure(&format!("[http.limits]\nrequest-threads = {REQUEST_THREADS}\n{order}{store}"));
    server.variables.push(("STORE_PASSWORD", PASSWORD));
    server.write("webapps/shop.war", archive("0"));
    server.write("webapps/neighbour.war", archive("0"));
    let world = &World::new(server.path(""), relay, writes_files);
    events::start(&mut server, world);

    thread::scope(|scope| {
        let _end = world.end_on_drop();
        let mut clients = vec![scope.spawn(|| users::visit_neighbour(world))];
        for _ in 0..USERS {
            let random = random.fork();
            clients.push(scope.spawn(move || users::shop(world, random)));
        }
        let mut idle: Vec<Option<Visit>> = (0..IDLE_SESSIONS).map(|_| None).collect();
        for deck in 0..DECKS {
            let mut events = EVENTS.to_vec();
            random.shuffle(&mut events);
            while !events.is_empty() && (deck == 0 || Instant::now() < end) {
                for visit in idle.iter_mut().filter(|visit| visit.is_none()) {
                    *visit = Visit::begin(world, IDLE_SESSION_BYTES).inspect(|visit| visit.add(world, 0));
                }
                let together = draw(&mut events, random);
                events::overlap(&together, &mut server, world, random);
                assert!(!clients.iter().any(|client| client.is_finished()), "a user has found a fault");
                check_archive_and_files(world);
                for visit in idle.iter_mut().filter(|_| random.u8(..3) == 0) {
                    visit.take_if(|visit| !visit.check(world));
                }
            }
        }
        idle.iter().flatten().for_each(|visit| _ = visit.check(world));
    });

    let (version, _) = world.ask("version", "").expect("an answer").parts();
    events::restart(&mut server, world);
    let served = check_archive_and_files(world);
    assert!(served == version || world.archives.has_drop_in(), "a restart serves {served} in place of {version}");
    server.await_only_generation("shop");
    world.report();
}

/// Up to three events that can go together.
fn draw(events: &mut Vec<Event>, random: &mut Rng) -> Vec<Event> {
    let mut together: Vec<Event> = Vec::new();
    for _ in 0..random.usize(2..=3) {
        let fits = |event: &mut Event| !together.iter().any(|other| other.excludes(*event));
        let Some(event) = events.pop_if(fits) else { break };
        together.push(event);
    }
    together
}

/// Returns the version that serves.
fn check_archive_and_files(world: &World) -> u32 {
    let ask = |action| world.ask(action, "").expect("an answer while nothing happens").parts();
    // A file that was dropped in is deployed a moment later.
    let settle = || Some(ask("version")).filter(|(version, _)| world.archives.may_serve(*version));
    let settled = if world.archives.has_drop_in() { poll(settle) } else { settle() };
    let (version, state) = settled.unwrap_or_else(|| panic!("{:?} serves, not {:?}", ask("version"), world.archives));
    assert_eq!(state, "done", "version {version}");

    let written = world.files.lock().unwrap().clone();
    let (lister, listing) = ask("files");
    let visible: HashSet<&str> = listing.split(' ').collect();
    for file in written.iter().filter(|file| file.version == lister && !world.archives.was_replaced(lister)) {
        assert!(visible.contains(&*file.name), "version {lister} no longer sees its {}", file.name);
    }
    // Those of other versions are kept aside. A folder may move while it is being searched.
    let mut missing: HashSet<&str> = written.iter().map(|file| &*file.name).collect();
    for _ in 0..5 {
        for entry in walkdir::WalkDir::new(world.base.join("data")).into_iter().flatten() {
            let name = entry.file_name().to_string_lossy();
            if missing.contains(&*name) && std::fs::read_to_string(entry.path()).is_ok_and(|text| text == name) {
                missing.remove(&*name);
            }
        }
        if missing.is_empty() {
            return version;
        }
        thread::sleep(Duration::from_millis(200));
    }
    panic!("data/ lacks the files {missing:?}");
}
