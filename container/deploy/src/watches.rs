//! File events, as hints that a scan is worth while.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use serval_webapp::Format;

use crate::project;
use crate::snapshot::{Identity, identity};
use crate::source::Source;
use crate::supervisor::Wake;

pub(crate) struct Watches {
    /// Absent if the system has no watches to spare.
    watcher: Option<RecommendedWatcher>,
    /// A watch follows its inode, so it is renewed when another folder takes the path. The flag is set
    /// for a watch that includes the folders below.
    watched: HashMap<PathBuf, (Identity, bool)>,
    /// In development: a file to write to, and where its events arrive.
    marker: Option<(File, Receiver<()>)>,
    /// Whether a folder has had to do without a watch.
    is_incomplete: bool,
}

/// Only a file system that sends no events takes this long.
const MARKER_PATIENCE: Duration = Duration::from_secs(1);

impl Watches {
    pub fn new(wake: Wake, marker: Option<PathBuf>) -> Watches {
        let ((seen, marks), marker_path) = (mpsc::channel(), marker.clone());
        let on_event = move |event: notify::Result<Event>| match (event, &marker_path) {
            (Ok(event), Some(marker)) if event.paths.contains(marker) => _ = seen.send(()),
            _ => wake.request_scan(),
        };
        // Without the mask, the scan's own reads would cause events.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(on_event, config)
            .inspect_err(|error| tracing::warn!("no file events, so changes are found only by polling: {error}"))
            .ok();
        let marker = marker.zip(watcher.as_mut()).and_then(|(path, watcher)| {
            let file = File::create(&path).ok()?;
            watcher.watch(&path, RecursiveMode::NonRecursive).ok().map(|()| (file, marks))
        });
        Watches { watcher, watched: HashMap::new(), marker, is_incomplete: false }
    }

    /// Waits until each change that has been made so far has requested a scan. False if that cannot be known.
    pub fn flush(&mut self) -> bool {
        // Events arrive in order, so the marker's follows all earlier ones.
        self.marker
            .take_if(|(file, marks)| file.write_at(b"!", 0).is_err() || marks.recv_timeout(MARKER_PATIENCE).is_err());
        self.marker.is_some() && !self.is_incomplete
    }

    /// Watches `webapps` and the parts of each folder app that can call for a redeploy. True if any watch is new.
    pub fn update<'a>(&mut self, webapps: &Path, sources: impl Iterator<Item = &'a Source>, dev: bool) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        let folders = sources.filter(|source| source.format == Format::Folder);
        let paths = folders.flat_map(|source| {
            let shallow = if source.is_project { ["", "build", "target"] } else { ["", "WEB-INF", "WEB-INF/lib"] };
            let deep: Vec<PathBuf> = match source.is_project {
                _ if !dev => Vec::new(),
                true => project::WATCHED_TREES.map(|folder| source.path.join(folder)).into(),
                false => ["WEB-INF", "WEB-INF/classes"].map(|folder| source.path.join(folder)).into(),
            };
            let shallow = shallow.into_iter().chain(["META-INF"]).map(|part| (source.path.join(part), false));
            shallow.chain(deep.into_iter().map(|path| (path, true)))
        });
        let paths = paths.chain([(webapps.to_owned(), false)]);
        let wanted: HashMap<_, _> =
            paths.filter_map(|(path, deep)| identity(&path).map(|it| (path, (it, deep)))).collect();
        for (path, _) in self.watched.iter().filter(|(path, identity)| wanted.get(*path) != Some(identity)) {
            // The watch of a deleted folder is gone already.
            let _ = watcher.unwatch(path);
        }
        let mut any_new = false;
        for (path, &(_, deep)) in wanted.iter().filter(|(path, identity)| self.watched.get(*path) != Some(identity)) {
            match watcher.watch(path, if deep { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive }) {
                Ok(()) => any_new = true,
                Err(error) => {
                    tracing::debug!("{} is only polled: {error}", path.display());
                    self.is_incomplete |= path.exists();
                }
            }
        }
        self.watched = wanted;
        any_new
    }
}
