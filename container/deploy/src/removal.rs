//! Undeploying. It deletes the archive or link that it is asked to, and keeps whatever else has to leave `webapps`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fs_err as fs;

use crate::Deployer;
use crate::commands::CommandError;
use crate::source::Source;
use crate::state::{Deployment, State};

/// In `webapps`, so that a rename reaches it. Scans skip it for its dot.
const KEPT_FOLDER: &str = ".undeployed";

const STOP_PATIENCE: Duration = Duration::from_secs(3);

/// What an undeploy does to the entries of `webapps`.
#[derive(Debug, Default)]
pub struct Removal {
    pub deleted: Vec<String>,
    /// Each with the place that it moves to: its new path once it has, and before that the folder.
    pub kept: Vec<(String, PathBuf)>,
}

/// An app's sources, each list with the best first.
struct Fates {
    app: String,
    leaving: Vec<Source>,
    /// Those of the leaving ones that are not kept.
    deleted: Vec<Source>,
    staying: Vec<Source>,
}

impl Deployer {
    /// What [`Deployer::remove`] would do now.
    pub fn plan_removal(&self, name: &str) -> Result<Removal, CommandError> {
        let Fates { leaving, deleted, .. } = self.fates(&self.0.state.lock(), name)?;
        let kept = leaving.into_iter().filter(|source| !deleted.contains(source));
        let kept = kept.map(|source| (source.file_name, self.0.webapps.join(KEPT_FOLDER))).collect();
        Ok(Removal { deleted: deleted.into_iter().map(|source| source.file_name).collect(), kept })
    }

    /// Undeploys an app, or only one version or file of it if `name` has that.
    pub fn remove(&self, name: &str) -> Result<Removal, CommandError> {
        let mut state = self.unfrozen()?;
        let Fates { app, leaving, deleted, staying } = self.fates(&state, name)?;
        let mut removal = Removal::default();
        // The best goes last, so that no older version serves if the server is killed midway.
        for source in leaving.iter().rev() {
            if deleted.contains(source) {
                fs::remove_file(&source.path)?;
                tracing::info!(app, "{} is deleted", source.file_name);
                removal.deleted.insert(0, source.file_name.clone());
            } else {
                let place = serval_webapp::move_aside(&source.path, &self.0.webapps.join(KEPT_FOLDER))?;
                tracing::info!(app, "{} is kept as {}", source.file_name, place.display());
                removal.kept.insert(0, (source.file_name.clone(), place));
            }
        }
        serval_webapp::sync_folder(&self.0.webapps)?;

        let (Some(best_leaving), Some(best_staying)) = (leaving.first(), staying.first()) else {
            self.0.undeploy(&mut state, &app);
            // So that a deploy which follows starts afresh. An app that is slow to stop is not waited for.
            let patience = self.0.settings.undeploy_grace + STOP_PATIENCE;
            self.0.stopped.wait_while_for(&mut state, |state| state.is_retiring(&app), patience);
            drop(state);
            self.0.tidy_unless_stopping(&app);
            return Ok(removal);
        };
        let was_best = best_leaving.rank() < best_staying.rank();
        // An older version serves if the later ones do not start.
        let stands_in = |serving: &mut Arc<Deployment>| !was_best && leaving.contains(&serving.version.source);
        let entry = state.apps.entry(app.clone()).or_default();
        if let Some(old) = entry.serving.take_if(stands_in) {
            entry.may_use_last_good = false;
            self.0.begin(&mut state, &app, staying);
            self.0.retire(&mut state, old, self.0.settings.undeploy_grace);
        } else if was_best {
            let gone = &best_leaving.file_name;
            self.deploy(state, staying).map_err(|error| match error {
                CommandError::Failed(cause) => CommandError::Failed(format!("{gone} is removed, but {cause}")),
                other => other,
            })?;
        }
        self.0.tidy_soon(&app);
        Ok(removal)
    }

    fn fates(&self, state: &State, name: &str) -> Result<Fates, CommandError> {
        let sources = match self.sources_answering_to(name) {
            // Its first upload is starting.
            Err(CommandError::NoSuchApp(_)) if state.apps.contains_key(name) => Vec::new(),
            sources => sources?,
        };
        let app = sources.first().map_or(name, |source| &source.name).to_owned();
        let (leaving, staying): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|source| app == name || source.answers_to(name));
        if let Some(project) = leaving.iter().find(|source| source.is_project && !source.path.is_symlink()) {
            let advice = match leaving.iter().find(|source| !source.is_project) {
                Some(other) => format!("undeploy {} alone by that name", other.file_name),
                None => "move it out of webapps".to_owned(),
            };
            let message = format!("{} holds source code, so it is not deleted; {advice}", project.file_name);
            return Err(CommandError::Failed(message));
        }
        let current = state.apps.get(&app).and_then(|app| app.serving.as_ref()).map(|it| &it.version.source);
        let current = current.or(leaving.first());
        let is_named = |source: &Source| app != name || Some(source) == current;
        // What the app has written into a folder cannot be told from the rest.
        let is_replaceable = |source: &Source| source.path.is_symlink() || !source.path.is_dir();
        let deleted = leaving.iter().filter(|source| is_named(source) && is_replaceable(source)).cloned().collect();
        Ok(Fates { app, leaving, deleted, staying })
    }
}
