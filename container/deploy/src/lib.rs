//! Keeps the running apps in step with the `webapps` folder.
//!
//! Each deployed version of an app is a generation. A new one starts beside the old, routing flips at once, and the
//! old one finishes its requests before it stops. Whatever goes wrong with a new one, the old one keeps serving.
//!
//! ```text
//! change > settled > read > starting > serving > draining > stopped > unloaded
//!                      |        |                              ^
//!                   refused     +---- failed or superseded ----+
//! ```
//!
//! An app has at most one attempt, and only that attempt changes what serves or, for an upload, what is in `webapps`.
//!
//! One thread watches (`supervisor`) and one frees (`unload`); each attempt and each retirement has a thread of its own, so that an app that
//! hangs delays no other. They share one lock, which is never held while an app's code runs. This crate knows neither
//! HTTP nor the VM: both are behind [`Host`].

mod attempt;
mod commands;
mod contents;
mod host;
mod housekeeping;
mod jars;
mod last_good;
mod project;
mod removal;
mod retire;
mod settings;
mod snapshot;
mod source;
mod state;
mod supervisor;
mod swap;
mod unload;
mod uploads;
mod watches;
mod writes;

use std::io;
use std::path::Path;
use std::sync::Arc;

use serval_webapp::Reader;

pub use commands::CommandError;
pub use host::{Collision, Failure, Generation, Hold, Host, Usage, WriteObserver};
pub use removal::Removal;
pub use settings::{AppSettings, Settings};
pub use state::{AppState, AppStatus, Leak, LoaderOwner};
pub use uploads::Upload;

use state::Shared;

#[derive(Clone)]
pub struct Deployer(Arc<Shared>);

impl Deployer {
    /// Begins to deploy the apps in `webapps`. When this returns, the host holds the requests for each of them.
    pub fn start(webapps: &Path, reader: Reader, settings: Settings, host: Arc<dyn Host>) -> io::Result<Deployer> {
        if settings.dev {
            if settings.dev_folder.exists() {
                fs_err::remove_dir_all(&settings.dev_folder)?;
            }
            fs_err::create_dir_all(&settings.dev_folder)?;
        }
        let (wake, woken) = supervisor::Wake::new();
        let shared = Arc::new(Shared::new(webapps, reader, settings, host, wake));
        uploads::remove_abandoned(webapps);
        for (name, sources) in source::list(webapps, shared.settings.dev)? {
            let mut state = shared.state.lock();
            state.apps.entry(name.clone()).or_default().may_use_last_good = true;
            shared.begin(&mut state, &name, sources);
        }
        shared.spawn("deploy-tidy", |shared| shared.tidy_after_start());
        shared.spawn("deploy-watch", move |shared| supervisor::run(shared, &woken));
        shared.spawn("deploy-unload", unload::run);
        Ok(Deployer(shared))
    }

    /// Drops the token once every change that has been made until now has been noticed, so that requests for the app that
    /// it concerns are being held. Does not block.
    pub fn catch_up(&self, token: Box<dyn Send>) {
        self.0.wake.catch_up(token);
    }

    /// Sorted by name.
    pub fn apps(&self) -> Vec<AppStatus> {
        self.0.state.lock().apps.iter().map(|(name, app)| app.status(name)).collect()
    }

    /// The generation that a class loader was made for.
    pub fn owner_of(&self, loader_id: u64) -> Option<LoaderOwner> {
        self.0.state.lock().owners.get(&loader_id).map(|(owner, _)| owner.clone())
    }

    /// What each generation that is not freed uses, with its app's name.
    pub fn usage(&self) -> Vec<(String, Usage)> {
        self.0.state.lock().owners.values().map(|(owner, generation)| (owner.app.clone(), generation.usage())).collect()
    }

    /// The latest last. Only so many are kept.
    pub fn leaks(&self) -> Vec<Leak> {
        self.0.state.lock().leaks.iter().cloned().collect()
    }

    /// True once no app is starting for the first time, and until the server begins to stop.
    pub fn is_ready(&self) -> bool {
        let state = self.0.state.lock();
        !state.frozen && state.apps.values().all(|app| app.has_settled)
    }

    /// Runs a full collection, and frees the stopped generations that can be freed.
    pub fn collect(&self) {
        self.0.unload_now();
    }

    /// Stops deploying, and gives up the starts that are under way. Serving generations go on.
    pub fn freeze(&self) {
        let mut state = self.0.state.lock();
        state.frozen = true;
        self.0.stopped.notify_all();
        for name in state.apps.keys().cloned().collect::<Vec<_>>() {
            self.0.abandon_attempt(&mut state, &name);
            self.0.conclude(&mut state, &name, Err("the server is stopping".to_owned()));
        }
    }

    /// Stops every generation, each as soon as its own requests have ended or `grace` is over. No new ones should come.
    pub fn stop(&self, grace: std::time::Duration) {
        self.freeze();
        self.0.tidy_before_stop();
        self.0.stop_all(grace);
    }
}
