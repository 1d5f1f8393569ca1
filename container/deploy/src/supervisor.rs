//! Scans `webapps` and acts on what has changed and come to rest.
//!
//! File events only say when to look. What to do follows from comparing snapshots, so lost events, and mounts that
//! send none, merely delay a change until the next poll.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serval_webapp::Format;

use crate::snapshot::Snapshot;
use crate::source::{self, Source};
use crate::state::{App, Shared, State};
use crate::watches::Watches;

/// For an archive, a project or a swap, of which a partial one is recognized.
const SHORT_SETTLE: Duration = Duration::from_millis(30);

/// Bounds the rate of scans while a file is being written.
const SCAN_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) struct Wake {
    is_scan_due: Arc<AtomicBool>,
    /// Each message wakes the supervisor. It may bring a token, which is dropped after the next scan that is due.
    messages: Sender<Option<Box<dyn Send>>>,
}

pub(crate) type Woken = Receiver<Option<Box<dyn Send>>>;

impl Wake {
    pub fn new() -> (Wake, Woken) {
        let (messages, woken) = mpsc::channel();
        (Wake { is_scan_due: Arc::new(AtomicBool::new(true)), messages }, woken)
    }

    // A message is refused only when the server is stopping.
    pub fn request_scan(&self) {
        if !self.is_scan_due.swap(true, Ordering::SeqCst) {
            let _ = self.messages.send(None);
        }
    }

    pub fn catch_up(&self, token: Box<dyn Send>) {
        let _ = self.messages.send(Some(token));
    }
}

/// A change that has not been acted on.
struct Pending {
    /// `None` if the app is gone.
    snapshot: Option<Snapshot>,
    settles: Instant,
}

pub(crate) fn run(shared: &Arc<Shared>, woken: &Woken) {
    let marker = shared.settings.dev.then(|| shared.settings.dev_folder.join("marker"));
    let mut watches = Watches::new(shared.wake.clone(), marker);
    let mut pending = HashMap::new();
    let mut was_readable = true;
    let mut next_scan = Instant::now();
    while !shared.state.lock().frozen {
        let first = woken.recv_timeout(next_scan.saturating_duration_since(Instant::now()));
        let tokens: Vec<_> = first.into_iter().chain(woken.try_iter()).flatten().collect();
        let may_lag = !tokens.is_empty() && !watches.flush();
        if !shared.wake.is_scan_due.swap(false, Ordering::SeqCst) && !may_lag && Instant::now() < next_scan {
            continue;
        }
        match source::list(&shared.webapps, shared.settings.dev) {
            Ok(apps) => {
                // What changed before a new watch was in place is found by this very scan, or by the next.
                if watches.update(&shared.webapps, apps.values().map(|sources| &sources[0]), shared.settings.dev) {
                    shared.wake.request_scan();
                }
                pending = scan(shared, apps, pending);
                was_readable = true;
            }
            Err(error) if std::mem::take(&mut was_readable) => {
                tracing::warn!("cannot read {}, so its apps stay as they are: {error}", shared.webapps.display());
                pending.clear();
            }
            Err(_) => {}
        }
        shared.stop_exited();
        shared.restart_collided();
        drop(tokens);
        next_scan =
            pending.values().map(|it: &Pending| it.settles).fold(Instant::now() + shared.settings.poll, Ord::min);
        std::thread::sleep(SCAN_PAUSE);
    }
}

/// Gives the changes that are still pending.
fn scan(
    shared: &Arc<Shared>,
    mut listed: BTreeMap<String, Vec<Source>>,
    earlier: HashMap<String, Pending>,
) -> HashMap<String, Pending> {
    let names: BTreeSet<String> = listed.keys().chain(shared.state.lock().apps.keys()).cloned().collect();
    let mut pending = HashMap::new();
    for name in names {
        let sources = listed.remove(&name).unwrap_or_default();
        let known = shared.state.lock().apps.get_mut(&name).map(|app| {
            if !sources.is_empty() {
                app.sources.clone_from(&sources);
            }
            app.tried.take_if(|_| app.tried_jars.have_changed());
            Known::of(app)
        });
        let best = sources.first();
        if known.is_some_and(|known| !known.differs_from(best, shared)) {
            continue;
        }
        let snapshot = best.map(|source| shared.snapshot(source));
        let serving = shared.state.lock().apps.get(&name).and_then(|app| Some(app.serving.as_ref()?.version.snapshot));
        let may_be_swap = serving.zip(snapshot).is_some_and(|(old, new)| old.outline == new.outline);
        let is_quick = best.is_some_and(|source| {
            source.format != Format::Folder || source.is_developed && (source.is_project || may_be_swap)
        });
        let settles = match earlier.get(&name) {
            Some(change) if change.snapshot == snapshot => change.settles,
            _ => Instant::now() + if is_quick { SHORT_SETTLE } else { shared.settings.settle },
        };
        let mut state = shared.state.lock();
        // An admin command may have acted since the listing was made.
        if settles > Instant::now() || state.frozen || state.apps.get(&name).map(Known::of) != known {
            let is_held = !state.frozen && best.is_some_and(|source| source.is_developed);
            if let Some(app) = state.apps.get_mut(&name).filter(|_| is_held) {
                // From now on requests wait for the new code, so an attempt must follow even if the edit is undone.
                app.tried = None;
                shared.host.hold(&source::context_path(&name));
                shared.abandon_attempt(&mut state, &name);
            }
            pending.insert(name, Pending { snapshot, settles });
        } else if let Some(snapshot) = snapshot {
            redeploy(shared, &mut state, &name, sources, snapshot);
        } else if known.is_some() {
            shared.undeploy(&mut state, &name);
        }
    }
    pending
}

fn redeploy(shared: &Arc<Shared>, state: &mut State, name: &str, sources: Vec<Source>, snapshot: Snapshot) {
    let serving = state.apps.get(name).and_then(|app| app.serving.as_ref()).map(|it| &it.version);
    // A swapped link is a whole other folder, which may well lack something.
    let is_same_folder = |root: &std::path::PathBuf| sources[0].path.canonicalize().is_ok_and(|path| path == *root);
    let same_folder = serving.filter(|version| version.app.document_roots.first().is_some_and(is_same_folder));
    let Some(loss) = same_folder.and_then(|version| snapshot.lost_since(&version.snapshot)) else {
        return shared.begin(state, name, sources);
    };
    let error = format!("{loss}, so the old generation keeps serving; if that is intended, run `serval reload {name}`");
    tracing::warn!(app = name, "{error}");
    shared.abandon_attempt(state, name);
    let app = state.apps.entry(name.to_owned()).or_default();
    (app.tried, app.error) = (Some(snapshot), Some(error.clone()));
    shared.conclude(state, name, Err(error));
}

/// What a scan compares a source with.
#[derive(Clone, Copy, PartialEq)]
struct Known {
    tried: Option<Snapshot>,
    has_failed: bool,
    has_uploads: bool,
}

impl Known {
    fn of(app: &App) -> Known {
        Known { tried: app.tried, has_failed: app.error.is_some(), has_uploads: !app.uploads.is_empty() }
    }

    /// After a failure single classes count even outside development: they may be what was missing.
    fn differs_from(self, source: Option<&Source>, shared: &Shared) -> bool {
        // An app's first upload is not in `webapps` until it serves.
        let Some(source) = source else { return self.tried.is_some() || !self.has_uploads };
        match self.tried {
            Some(tried) if shared.settings.dev || self.has_failed => shared.snapshot(source) != tried,
            Some(tried) => shared.outline(source) != tried.outline,
            None => true,
        }
    }
}
