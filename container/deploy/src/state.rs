//! What the deployer's threads share.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use serval_webapp::{Files, Homes, Reader, WebApp};

use crate::contents::Contents;
use crate::host::{Failure, Generation, Host, Usage};
use crate::housekeeping::TidyOnDrop;
use crate::jars::Jars;
use crate::project::Workspace;
use crate::settings::Settings;
use crate::snapshot::{Descriptors, OwnFiles, Snapshot};
use crate::source::{Source, context_path};
use crate::supervisor::Wake;
use crate::unload::Remains;
use crate::uploads::Queued;
use crate::writes::Writes;

pub(crate) struct Shared {
    pub webapps: PathBuf,
    pub reader: Reader,
    pub settings: Settings,
    pub host: Arc<dyn Host>,
    pub state: Mutex<State>,
    /// Signalled when a generation has stopped.
    pub stopped: Condvar,
    /// Held for a whole round of collecting and sweeping.
    pub unloading: Mutex<()>,
    /// By the name of the app's folder.
    pub homes: Mutex<HashMap<String, Arc<Homes>>>,
    /// Held while `data` is tidied.
    pub tidying: Mutex<()>,
    pub own_files: Arc<OwnFiles>,
    pub wake: Wake,
}

#[derive(Default)]
pub(crate) struct State {
    pub apps: BTreeMap<String, App>,
    /// Generations that are draining or stopping.
    pub retiring: Vec<Arc<Deployment>>,
    /// By loader id, until the loader is freed.
    pub owners: HashMap<u64, (LoaderOwner, Arc<dyn Generation>)>,
    /// The last generation number of each name. It outlasts an undeploy, so that no number is used twice.
    pub numbers: HashMap<String, u64>,
    pub last_attempt: u64,
    pub remains: Vec<Remains>,
    /// The latest last.
    pub leaks: VecDeque<Leak>,
    pub frozen: bool,
}

#[derive(Default)]
pub(crate) struct App {
    /// The best first.
    pub sources: Vec<Source>,
    /// The best source as it was when it was last tried.
    pub tried: Option<Snapshot>,
    /// A project's dependencies, as they were then.
    pub tried_jars: Jars,
    pub attempt: Option<Attempt>,
    pub serving: Option<Arc<Deployment>>,
    /// What served until it was stopped to make room. It comes back if its successor fails.
    pub displaced: Option<Arc<Version>>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    /// What a project's pages show in place of old code, from the end of a failed attempt until the next begins.
    pub explanation: Option<Failure>,
    /// In development, an attempt holds this until it has read or swapped in the app's files.
    pub workspace: Arc<Mutex<Workspace>>,
    /// Those who wait for the outcome of the attempt, or of one that supersedes it.
    pub waiters: Vec<Sender<Result<(), String>>>,
    /// While there are any, the attempt is at the first.
    pub uploads: VecDeque<Queued>,
    /// Whether the sources are to be tried if all those uploads fail.
    pub owes_attempt: bool,
    /// Those of the generation that serves, or was displaced.
    pub failed_servlets: Vec<String>,
    /// Whether a generation has collided with an older one after its start, which is too late to change the order.
    pub collides_late: bool,
    /// Those of all its generations.
    pub writes: Arc<Writes>,
    /// False while the last good archive on disk may be that of an app which has been undeployed.
    pub may_use_last_good: bool,
    /// Whether any attempt has come to an end.
    pub has_settled: bool,
    /// Whether the last generation stopped because it tried to end the process.
    pub has_exited: bool,
}

pub(crate) struct Attempt {
    pub id: u64,
    pub began: Instant,
    pub starting: Option<Arc<Deployment>>,
}

/// A source, read.
pub(crate) struct Version {
    pub source: Source,
    pub snapshot: Snapshot,
    pub app: Arc<WebApp>,
    /// In development: the classes and resources that were read, or last swapped in.
    pub contents: Mutex<Contents>,
    /// In development: those that frameworks read.
    pub descriptors: Descriptors,
    /// A project's dependencies.
    pub jars: Jars,
    /// It stays readable when another file takes its name.
    pub archive: Option<File>,
    pub warnings: Vec<String>,
    pub files: Files,
    /// Comes after `files`, whose home may be set aside once they are dropped.
    pub _tidy: TidyOnDrop,
}

/// A generation with the files that it runs from.
pub(crate) struct Deployment {
    pub number: u64,
    pub generation: Arc<dyn Generation>,
    pub version: Arc<Version>,
    pub has_exited: Arc<AtomicBool>,
    /// Whether all was done to free what older generations held, so that a restart would gain nothing.
    pub starts_alone: bool,
    /// The early servlets that failed, once it has started.
    pub failed_servlets: OnceLock<Vec<String>>,
    pub writes: Arc<Writes>,
    /// What another generation has done beside it, for which it has to start anew.
    pub disturbance: OnceLock<String>,
}

#[derive(Debug, Clone)]
pub struct AppStatus {
    pub name: String,
    /// Empty for the root app.
    pub context_path: String,
    pub state: AppState,
    /// The number of the generation that serves.
    pub generation: Option<u64>,
    /// The entry of `webapps` that serves, or else the one that should.
    pub source: String,
    /// Why the newest source does not serve.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AppState {
    Starting,
    Running,
    Failed,
    Stopped,
}

#[derive(Debug, Clone)]
pub struct LoaderOwner {
    pub app: String,
    pub generation: u64,
    pub delegate: bool,
    /// The generation gets no new requests.
    pub retired: bool,
}

/// What holds, or held, a stopped generation.
#[derive(Debug, Clone)]
pub struct Leak {
    pub app: String,
    pub generation: u64,
    pub loader_id: u64,
    /// From a root to the loader.
    pub path: Vec<String>,
    pub cure: Option<&'static str>,
    pub is_held: bool,
}

impl Shared {
    pub fn new(webapps: &Path, reader: Reader, settings: Settings, host: Arc<dyn Host>, wake: Wake) -> Self {
        let (state, stopped, unloading, homes, tidying, own_files) = Default::default();
        Shared {
            webapps: webapps.to_owned(),
            reader,
            settings,
            host,
            state,
            stopped,
            unloading,
            homes,
            tidying,
            own_files,
            wake,
        }
    }

    pub fn spawn(self: &Arc<Self>, thread_name: &str, work: impl FnOnce(&Arc<Shared>) + Send + 'static) {
        let shared = self.clone();
        if let Err(error) = thread::Builder::new().name(thread_name.to_owned()).spawn(move || work(&shared)) {
            tracing::error!("cannot start the thread {thread_name}: {error}");
        }
    }
}

impl App {
    pub fn status(&self, name: &str) -> AppStatus {
        let serving = self.serving.as_deref();
        let source = serving.map(|it| &it.version.source).or(self.sources.first());
        let source = source.or(self.uploads.front().map(|upload| &upload.source));
        let idle =
            self.sources.iter().filter(|other| serving.is_some() && Some(*other) != source && self.error.is_none());
        let idle = idle.map(|other| format!("{} is not served, since it has the same name", other.file_name));
        AppStatus {
            name: name.to_owned(),
            context_path: context_path(name),
            state: match (serving, &self.attempt, &self.error) {
                (Some(_), ..) => AppState::Running,
                (None, Some(_), _) => AppState::Starting,
                (None, None, Some(_)) if !self.has_exited => AppState::Failed,
                (None, None, _) => AppState::Stopped,
            },
            generation: serving.map(|it| it.number),
            source: source.map(|it| it.file_name.clone()).unwrap_or_default(),
            error: self.error.clone(),
            warnings: serving.iter().flat_map(|it| it.version.warnings.clone()).chain(idle).collect(),
            usage: serving.map(|it| it.generation.usage()).unwrap_or_default(),
        }
    }
}
