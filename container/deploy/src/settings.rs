//! How the deployer behaves.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serval_webapp::{Overrides, Parameters};

#[derive(Debug, Clone)]
pub struct Settings {
    /// Whether projects are served, and an edit to a single class in a folder takes effect.
    pub dev: bool,
    /// For the files that development needs. What is in there at the start is deleted.
    pub dev_folder: PathBuf,
    /// For what apps write, and their last good archives.
    pub data_folder: PathBuf,
    /// How long requests in flight get after a redeploy.
    pub grace: Duration,
    pub undeploy_grace: Duration,
    /// How long the start of an upload may hold up the next upload for that app.
    pub upload_patience: Duration,
    /// How long a folder must stay unchanged before it is deployed, and an app absent before it is undeployed.
    pub settle: Duration,
    /// How often `webapps` is scanned even if no file event arrives.
    pub poll: Duration,
    pub apps: BTreeMap<String, AppSettings>,
    /// The definitions that any app can name in a `<ResourceLink>`.
    pub resources: BTreeMap<String, Parameters>,
}

impl Settings {
    pub fn of_app(&self, name: &str) -> AppSettings {
        let mut app = self.apps.get(name).cloned().unwrap_or_default();
        app.overrides.global_resources = self.resources.clone();
        app
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            dev: false,
            dev_folder: PathBuf::from("work/develop"),
            data_folder: PathBuf::from("data"),
            grace: Duration::from_secs(60),
            undeploy_grace: Duration::from_secs(5),
            upload_patience: Duration::from_secs(60),
            settle: Duration::from_millis(300),
            poll: Duration::from_secs(2),
            apps: BTreeMap::new(),
            resources: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct AppSettings {
    /// Parent-first class loading. If absent, the app's `context.xml` decides.
    pub delegate: Option<bool>,
    /// Always stop the old generation before the new one starts.
    pub stop_first: bool,
    /// The limit on each generation's live heap.
    pub max_heap: Option<u64>,
    /// Also cut what shared code's own data holds of a stopped generation. If absent, that is done in development.
    pub force_unload: Option<bool>,
    pub overrides: Overrides,
}
