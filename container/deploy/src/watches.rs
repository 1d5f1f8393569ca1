//! File events, as hints that a scan is worth while.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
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
}

impl Watches {
    pub fn new(wake: Wake) -> Watches {
        // Without the mask, the scan's own reads would cause events.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| wake.request_scan(), config)
            .inspect_err(|error| tracing::warn!("no file events, so changes are found only by polling: {error}"));
        Watches { watcher: watcher.ok(), watched: HashMap::new() }
    }

    /// Watches `webapps` and the parts of each folder app that can call for a redeploy. True if any watch is new.
    pub fn update<'a>(&mut self, webapps: &Path, sources: impl Iterator<Item = &'a Source>, dev: bool) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        let folders = sources.filter(|source| source.format == Format::Folder);
        let paths = folders.flat_map(|source| {
            let shallow = if source.is_project { ["", "build", "target"] } else { ["", "WEB-INF", "WEB-INF/lib"] };
            let deep: Vec<PathBuf> = match source.is_project {
                _ if !dev => Vec::new(),
                true => project::code_folders(&source.path).chain([source.path.join(project::WEB)]).collect(),
                false => vec![source.path.join("WEB-INF/classes")],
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
                Err(error) => tracing::debug!("{} is only polled: {error}", path.display()),
            }
        }
        self.watched = wanted;
        any_new
    }
}
