//! The bodies of the API's answers. `openapi.json` describes them for other programs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serval_deploy::{AppState, AppStatus};

#[derive(Debug, Serialize, Deserialize)]
pub struct App {
    pub name: String,
    pub path: String,
    pub state: String,
    pub generation: Option<u64>,
    pub source: String,
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub requests: u64,
    pub server_errors: u64,
    pub in_flight: u64,
    pub threads: u64,
    pub sessions: u64,
    pub allocated_bytes: u64,
    pub cpu_seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Removal {
    pub removed: String,
    pub deleted: Vec<String>,
    pub kept: Vec<Kept>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Kept {
    pub file: String,
    pub place: String,
}

#[derive(Debug, Serialize)]
pub struct Loader {
    pub id: u64,
    pub name: String,
    pub parent: Option<u64>,
    pub delegation: &'static str,
    pub app: Option<String>,
    pub generation: Option<u64>,
    pub state: &'static str,
    pub classes: u64,
    pub metadata_bytes: u64,
    pub code_bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Class {
    pub name: String,
    pub source: Option<String>,
    pub initialized: bool,
}

#[derive(Debug, Serialize)]
pub struct Lookup {
    pub name: String,
    pub origin: Option<Place>,
    pub loaded: bool,
    pub initialized: bool,
    pub shadows: Vec<Place>,
}

#[derive(Debug, Serialize)]
pub struct Place {
    pub loader: u64,
    pub loader_name: String,
    pub source: Option<String>,
    pub url: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Heap {
    pub time_ms: u64,
    pub used_bytes: u64,
    pub committed_bytes: u64,
    pub max_bytes: u64,
    pub spaces: Spaces,
    pub collections: u64,
    pub collection_seconds: f64,
    pub classes_loaded: u64,
    pub classes_unloaded: u64,
    pub apps: BTreeMap<String, AppHeap>,
    pub pauses: Vec<Pause>,
}

#[derive(Debug, Serialize)]
pub struct Spaces {
    pub eden: Space,
    pub survivor: Space,
    pub old: Space,
}

#[derive(Debug, Serialize)]
pub struct Space {
    pub used_bytes: usize,
    pub committed_bytes: usize,
}

#[derive(Debug, Serialize)]
pub struct Pause {
    pub number: u64,
    pub kind: &'static str,
    pub cause: String,
    pub ended_ms: u64,
    pub seconds: f64,
    pub before_bytes: usize,
    pub after_bytes: usize,
}

/// Summed over the app's generations that are not freed.
#[derive(Debug, Default, Serialize)]
pub struct AppHeap {
    pub live_bytes: u64,
    pub allocated_bytes: u64,
    pub cpu_seconds: f64,
    pub threads: u64,
    pub requests: u64,
}

#[derive(Debug, Serialize)]
pub struct Histogram {
    pub instances: u64,
    pub bytes: u64,
    pub classes: Vec<Tally>,
}

#[derive(Debug, Serialize)]
pub struct Tally {
    pub name: String,
    pub loader: u64,
    pub loader_name: String,
    pub instances: u64,
    pub bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Thread {
    pub id: i64,
    pub name: String,
    pub state: &'static str,
    pub daemon: bool,
    pub deadlocked: bool,
    pub app: Option<String>,
    pub cpu_seconds: f64,
    pub stack: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Leak {
    pub app: String,
    pub generation: u64,
    pub path: Vec<String>,
    pub cure: Option<&'static str>,
    pub held: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Error {
    pub error: String,
}

impl Removal {
    pub(crate) fn new(name: &str, removal: serval_deploy::Removal) -> Removal {
        let kept = removal.kept.into_iter().map(|(file, place)| Kept { file, place: place.display().to_string() });
        Removal { removed: name.to_owned(), deleted: removal.deleted, kept: kept.collect() }
    }
}

impl From<AppStatus> for App {
    fn from(status: AppStatus) -> App {
        let state = match status.state {
            AppState::Starting => "starting",
            AppState::Running => "running",
            AppState::Failed => "failed",
            AppState::Stopped => "stopped",
        };
        App {
            name: status.name,
            path: if status.context_path.is_empty() { "/".to_owned() } else { status.context_path },
            state: state.to_owned(),
            generation: status.generation,
            source: status.source,
            error: status.error,
            warnings: status.warnings,
            requests: status.usage.requests,
            server_errors: status.usage.server_errors,
            in_flight: status.usage.in_flight,
            threads: status.usage.threads,
            sessions: status.usage.sessions,
            allocated_bytes: status.usage.allocated_bytes,
            cpu_seconds: status.usage.cpu_time.as_secs_f64(),
        }
    }
}
