//! The versions of the shop, and which of them may be serving.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use crate::apps::{Files, compile};

/// `version` is a number, followed by the words that `Shop.java` knows.
pub fn archive(version: &str) -> Vec<u8> {
    static CLASSES: LazyLock<Files> = LazyLock::new(|| compile("model/model/Shop.java").below("WEB-INF/classes"));
    CLASSES.clone().with_parameter("version", version).zip()
}

#[derive(Debug)]
pub struct Archives(Mutex<State>);

#[derive(Debug)]
struct State {
    /// By number.
    versions: Vec<String>,
    /// The good ones that no later deploy has certainly replaced, each with when its deploy ended.
    candidates: BTreeMap<u32, Instant>,
    dropped_in: BTreeSet<u32>,
    /// Those that may have come back after another, and so have lost sight of their files.
    replaced: BTreeSet<u32>,
}

impl Archives {
    pub fn new() -> Archives {
        let (dropped_in, replaced) = Default::default();
        Archives(Mutex::new(State {
            versions: vec!["0".into()],
            candidates: [(0, Instant::now())].into(),
            dropped_in,
            replaced,
        }))
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn add(&self, words: &str) -> u32 {
        let versions = &mut self.state().versions;
        versions.push(format!("{} {words}", versions.len()));
        versions.len() as u32 - 1
    }

    pub fn bytes(&self, number: u32) -> Vec<u8> {
        let version = self.state().versions[number as usize].clone();
        archive(&version)
    }

    pub fn is_broken(&self, number: u32) -> bool {
        self.state().versions[number as usize].contains("bad-")
    }

    /// A good version's deploy has ended. If it was not acknowledged, it may have happened or not.
    pub fn note_deploy(&self, number: u32, began: Instant, is_acknowledged: bool) {
        let candidates = &mut self.state().candidates;
        candidates.retain(|_, ended| !is_acknowledged || *ended >= began);
        candidates.insert(number, Instant::now());
    }

    pub fn note_drop_in(&self, number: u32) {
        self.state().dropped_in.insert(number);
    }

    pub fn has_drop_in(&self) -> bool {
        let state = self.state();
        state.candidates.keys().any(|number| state.dropped_in.contains(number))
    }

    pub fn may_serve(&self, number: u32) -> bool {
        self.state().candidates.contains_key(&number)
    }

    /// The latest version that may be serving, and whether it is the only one.
    pub fn latest(&self) -> (u32, bool) {
        let candidates = &self.state().candidates;
        (*candidates.keys().next_back().unwrap(), candidates.len() == 1)
    }

    pub fn note_replaced(&self, number: u32) {
        self.state().replaced.insert(number);
    }

    pub fn was_replaced(&self, number: u32) -> bool {
        self.state().replaced.contains(&number)
    }
}
