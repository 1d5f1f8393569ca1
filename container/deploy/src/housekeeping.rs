//! Keeps `data/apps` in step with what serves: the copy of the last good archive, and the homes of the archives that are gone.
//!
//! What to do follows from the present state, not from events. So whatever a kill interrupts is done after the next start.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Weak};

use serval_webapp::Homes;

use crate::last_good::LastGood;
use crate::source;
use crate::state::Shared;

/// Has an app's folder tidied when it is dropped.
pub(crate) struct TidyOnDrop {
    pub shared: Weak<Shared>,
    pub app: String,
}

impl Drop for TidyOnDrop {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.tidy_soon(&self.app);
        }
    }
}

impl Shared {
    pub(crate) fn homes_of(&self, app: &str) -> Arc<Homes> {
        let new = || Arc::new(Homes::new(&self.settings.data_folder, app));
        self.homes.lock().entry(Homes::folder_name(app)).or_insert_with(new).clone()
    }

    pub(crate) fn tidy_soon(self: &Arc<Self>, app: &str) {
        let app = app.to_owned();
        self.spawn("deploy-tidy", move |shared| shared.tidy_unless_stopping(&app));
    }

    /// Sees to what was left while the server was stopped.
    pub(crate) fn tidy_after_start(&self) {
        let data = &self.settings.data_folder;
        for folder in self.reader.leftovers() {
            match serval_webapp::move_aside(folder, &data.join("kept")) {
                Ok(kept) => tracing::info!(
                    "the files of an app of a killed server or an earlier release are kept in {}",
                    kept.display()
                ),
                Err(error) => tracing::warn!("{} may hold files that an app wrote: {error}", folder.display()),
            }
        }
        for entry in data.join("apps").read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !self.state.lock().apps.keys().any(|app| Homes::folder_name(app) == name) {
                self.tidy_unless_stopping(&name);
            }
        }
    }

    /// Finishes what is due, since the process is about to end.
    pub(crate) fn tidy_before_stop(&self) {
        let _turn = self.tidying.lock();
        let names: Vec<String> = self.state.lock().apps.keys().cloned().collect();
        names.iter().for_each(|name| self.tidy(name));
    }

    pub(crate) fn tidy_unless_stopping(&self, app: &str) {
        let _turn = self.tidying.lock();
        if !self.state.lock().frozen {
            self.tidy(app);
        }
    }

    /// `name` is an app's, or its folder's.
    fn tidy(&self, name: &str) {
        let _span = tracing::error_span!("tidy", app = name).entered();
        let (homes, folder_name) = (self.homes_of(name), Homes::folder_name(name));
        let is_this_app = |app: &str| Homes::folder_name(app) == folder_name;
        let state = self.state.lock();
        let app = state.apps.iter().find(|(app, _)| is_this_app(app)).map(|(_, app)| app);
        let serving = app.and_then(|app| app.serving.clone());
        let may_use_last_good = app.is_some_and(|app| app.may_use_last_good);
        // While nothing serves, any home may be the one that will.
        let is_settled = app.is_none_or(|app| app.serving.is_some() && app.attempt.is_none());
        drop(state);

        let updated = match &serving {
            Some(serving) => LastGood::update(&homes, &self.reader, serving),
            None if may_use_last_good => Ok(()),
            None => LastGood::forget(&homes),
        };
        if let Err(error) = updated {
            tracing::warn!("cannot copy the archive that serves to {}: {error}", homes.folder().display());
        }
        if is_settled && let Err(error) = self.set_aside_unwanted(&homes, is_this_app) {
            tracing::warn!("the files of earlier versions stay in {}: {error}", homes.folder().display());
        }
    }

    /// A home is wanted while a generation uses it, or `webapps` has its archive.
    fn set_aside_unwanted(&self, homes: &Homes, is_this_app: impl Fn(&str) -> bool) -> io::Result<()> {
        let idle = homes.idle()?;
        if !idle.is_empty() {
            let listed = source::list(&self.webapps, self.settings.dev)?;
            let sources = listed.into_values().flatten().filter(|source| is_this_app(&source.name));
            let wanted: BTreeSet<String> =
                sources.filter_map(|source| self.reader.content_key(&source.path, source.format).ok()).collect();
            for key in idle.iter().filter(|key| !wanted.contains(*key)) {
                if let Some(kept) = homes.set_aside(key)? {
                    tracing::info!("the files that a version which is gone has written are kept in {}", kept.display());
                }
            }
        }
        homes.remove_if_empty();
        Ok(())
    }
}
