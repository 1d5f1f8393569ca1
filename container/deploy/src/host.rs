//! What the deployer needs from the server around it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serval_webapp::Plan;

/// Routing and the VM. The routing methods are called under the deployer's lock, and must not block.
pub trait Host: Send + Sync {
    /// Makes requests for the context path wait until it is routed or unrouted.
    fn hold(&self, context_path: &str);
    /// Answers every request for the context path with a page that shows the failure.
    fn explain(&self, context_path: &str, failure: &Failure);
    /// Answers every request for the context path with 503: its app is there, but does not run.
    fn refuse(&self, context_path: &str);
    fn unroute(&self, context_path: &str);
    /// The app is being undeployed, so its sessions end with it. Must not block.
    fn end_sessions(&self, name: &str);
    /// The value of a `${name}` placeholder.
    fn property(&self, name: &str) -> Option<String>;
    /// Compiles against `class_path`, the container's APIs and the shared libraries. Annotation processors put their
    /// sources into `generated`.
    fn compile(
        &self,
        sources: &[PathBuf],
        class_path: &[PathBuf],
        classes: &Path,
        generated: &Path,
    ) -> Result<(), Failure>;
    /// Makes a generation's class loader. Runs none of the app's code.
    fn create(&self, plan: Plan) -> Result<Arc<dyn Generation>, Failure>;
    /// Runs a full collection.
    fn collect(&self);
    /// Removes what is cached for jars that no generation has.
    fn sweep_caches(&self) -> std::io::Result<()>;
    /// Whether a sweep would now cut what it otherwise leaves alone.
    fn is_memory_short(&self) -> bool;
}

pub trait Generation: Send + Sync {
    fn loader_id(&self) -> u64;
    /// Prepares for swaps of the classes in this folder. Called before the start.
    fn allow_swaps(&self, classes: &Path) -> Result<(), Failure>;
    /// Takes the old and the new bytes of some classes, and gives the running ones the new method bodies. Counts the
    /// methods that have changed, or changes nothing and says why.
    fn swap(&self, classes: Vec<(Vec<u8>, Vec<u8>)>) -> Result<usize, String>;
    /// Runs the app's start-up code, which may never return. Gives the early servlets that failed, as the plan let them.
    fn start(&self) -> Result<Vec<String>, Failure>;
    /// What it has been refused so far, because something else in the process holds it. Must not block.
    fn collisions(&self) -> Vec<Collision>;
    /// The path of a native library of its own that may lock files or bind addresses. Must not block.
    fn locking_library(&self) -> Option<String>;
    /// Has the observer told of each file that the app is about to change. Called before the start.
    fn observe_writes(&self, observer: WriteObserver);
    /// Sends the context path's requests here from now on. Must not block.
    fn route(&self);
    /// Waits for the requests in flight. False if the time ran out.
    fn drain(&self, grace: Duration) -> bool;
    /// Others are waiting for its stop, so a drain does not wait for event streams. Must not block.
    fn hurry(&self);
    /// Called once, whether or not the start succeeded. Ends a start that is under way.
    fn stop(&self);
    /// After the stop and a collection: finds what holds the generation, and cuts what may be cut.
    /// With `force`, that includes shared code's own data.
    fn sweep(&self, force: bool) -> Vec<Hold>;
    fn is_unloaded(&self) -> bool;
    fn usage(&self) -> Usage;
}

pub type WriteObserver = Arc<dyn Fn(&Path) + Send + Sync>;

/// A generation was refused a port, a file lock or the like.
pub struct Collision {
    /// What was wanted, such as "port 9092".
    pub resource: String,
    /// The app and the number of the generation that holds it, if that can be told.
    pub holder: Option<(String, u64)>,
    /// From the first refusal to the latest.
    pub lasted: Duration,
}

/// A path from a root to a stopped generation's loader.
pub struct Hold {
    pub path: Vec<String>,
    /// What was done about it, if anything.
    pub cure: Option<&'static str>,
}

/// Why a generation did not start.
#[derive(Debug, Clone)]
pub struct Failure {
    /// One line, with every cause.
    pub message: String,
    /// A stack trace or a tool's output, if there is one.
    pub detail: String,
}

impl Failure {
    pub fn plain(message: String) -> Failure {
        Failure { message, detail: String::new() }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub requests: u64,
    /// Answers with a 5xx status.
    pub server_errors: u64,
    pub in_flight: u64,
    pub threads: u64,
    pub sessions: u64,
    /// As last measured.
    pub live_bytes: u64,
    pub allocated_bytes: u64,
    pub cpu_time: Duration,
}
