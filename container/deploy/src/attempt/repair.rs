//! Reading an archive whose unpacked copy the app, or someone else, has damaged.

use serval_webapp::{Format, Outcome, Request};

use super::{Job, failure_of};
use crate::host::Failure;

impl Job<'_> {
    /// Reads the app into its home. If only changes in that home stand in the way, an upload undoes them and keeps
    /// them aside. Nothing else does: the change may be a slip in an edit that was to protect the app.
    pub(super) fn read_or_repair(&self, request: &Request) -> Result<Outcome, Failure> {
        let (reader, homes) = (&self.shared.reader, self.shared.homes_of(self.name));
        let mut outcome = reader.read_into(request, &homes);
        if outcome.app.is_some() || request.format == Format::Folder {
            return Ok(outcome);
        }
        let Ok(key) = reader.content_key(request.path, request.format) else { return Ok(outcome) };
        let mut repaired = Vec::new();
        while outcome.app.is_none()
            && let Some(altered) = homes.altered(&key, &outcome.problems).filter(|it| !repaired.contains(&it.names))
            && let Some((_, pristine)) = reader.read(request).app
        {
            let (cause, names, root) = (failure_of(&outcome.problems).message, &altered.names, altered.root());
            let damage = format!("{cause}; the archive is sound, but {names:?} changed in its copy {}", root.display());
            let is_upload = self.state().is_ok_and(|state| !state.apps[self.name].uploads.is_empty());
            if !is_upload {
                let cure = "mend the copy, or upload the archive with `serval deploy` to have its files back";
                return Err(Failure::plain(format!("{damage}; {cure}")));
            }
            let kept = homes.repair(&altered, &pristine);
            let kept = kept.map_err(|error| Failure::plain(format!("{damage}, which cannot be repaired: {error}")))?;
            let place =
                kept.map_or_else(String::new, |kept| format!(", and the changed ones are kept in {}", kept.display()));
            tracing::error!("{damage}; the archive's files are back{place}");
            repaired.push(altered.names);
            outcome = reader.read_into(request, &homes);
        }
        Ok(outcome)
    }
}
