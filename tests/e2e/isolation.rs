//! An app that misbehaves, or forgets to clean up, harms no other and still unloads.

use crate::apps::{SHARED, probe};
use crate::harness::poll;
use crate::server::Server;

const NEIGHBOUR: &str = "/good/probe/version";

fn start(settings: &str) -> Server {
    let mut server = Server::new();
    server.configure(settings);
    server.write("lib/shared.jar", SHARED.zip());
    server.write("webapps/good.war", probe(1).zip());
    server.write("webapps/bad.war", probe(1).zip());
    server.start(&["--max-heap", "128m"]);
    server.get(NEIGHBOUR).ok();
    server
}

#[track_caller]
fn await_unloaded(server: &Server, generation: u64) {
    let is_gone = || server.loaders_of("bad").iter().all(|loader| loader["generation"] != generation);
    assert!(poll(|| is_gone().then_some(())).is_some(), "{}", server.api("GET", "/api/leaks"));
}

#[test]
fn system_exit_stops_only_that_app() {
    let server = start("");
    server.under_load(NEIGHBOUR, || {
        server.get("/bad/probe/exit");
        assert_eq!(server.await_error("bad", "called System.exit")["state"], "stopped");
        assert_eq!(server.get("/bad/probe/version").status, 503);
        await_unloaded(&server, 1);
    });
    assert_eq!(server.api("POST", "/api/apps/bad/reload")["state"], "running");
}

#[test]
fn a_heap_limit_hits_only_that_app() {
    let server = start("[apps.bad]\nmax-heap = '16m'");
    server.under_load(NEIGHBOUR, || {
        let granted = (0..100).take_while(|_| server.get("/bad/probe/ballast?1000000").status == 200).count();
        assert!((12..=24).contains(&granted), "{granted} MB");
    });
    server.get("/good/probe/ballast?40000000").ok();
}

#[test]
fn stray_threads_and_the_jdks_registries_do_not_hold_a_generation() {
    let server = start("");
    server.get("/bad/probe/litter").ok();
    server.api("POST", "/api/apps/bad/reload");
    await_unloaded(&server, 1);
    assert!(!server.admin("GET", "/api/threads", b"").ok().contains("stray"));
    assert!(server.log().contains("it left threads running, which were stopped: [\"stray\"]"));
}

#[test]
fn a_librarys_own_data_is_reported_and_cut_only_by_force() {
    for (unload, is_held) in [("safe", true), ("force", false)] {
        let server = start(&format!("[apps.bad]\nunload = '{unload}'"));
        server.get("/bad/probe/register").ok();
        server.api("POST", "/api/apps/bad/reload");
        server.api("POST", "/api/gc");
        let leak = &server.api("GET", "/api/leaks")[0];
        assert!(leak["generation"] == 1 && leak["path"].to_string().contains("Registry.ENTRIES"), "{leak}");
        let is_loaded = server.loaders_of("bad").iter().any(|loader| loader["state"] == "retired");
        assert_eq!((leak["held"] == true, is_loaded), (is_held, is_held), "{leak}");
    }
}

#[test]
fn held_generations_are_cut_rather_than_filling_the_heap() {
    let server = start("");
    server.under_load(NEIGHBOUR, || {
        for _ in 0..12 {
            server.get("/bad/probe/register").ok();
            server.await_status("/bad/probe/ballast?16000000", 200);
            server.api("POST", "/api/apps/bad/reload");
        }
    });
    await_unloaded(&server, 1);
}

#[test]
fn an_app_over_its_limit_does_not_break_a_class_that_it_initializes_for_all() {
    let server = start("[apps.bad]\nmax-heap = '8m'");
    server.get("/bad/probe/overrun");
    assert_eq!(server.get("/good/probe/currency").ok(), "EUR");
}

#[test]
fn apps_with_the_same_class_files_stay_apart_in_compiled_code() {
    let server = start("");
    for app in ["good", "bad"].repeat(4) {
        assert_eq!(server.get(&format!("/{app}/probe/own")).ok(), "true", "{app}");
    }
}

#[test]
fn force_leaves_a_tombstone_where_there_is_no_entry_to_remove() {
    let server = start("[apps.bad]\nunload = 'force'");
    assert_eq!(server.get("/bad/probe/slot?fill").ok(), "0");
    server.api("POST", "/api/apps/bad/reload");
    await_unloaded(&server, 1);
    assert!(server.get("/good/probe/slot?call").ok().contains("Reader$Unloaded$bad#1"));
}
