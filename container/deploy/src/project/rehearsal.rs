//! Compiling for its own sake, so that the first save is as quick as the later ones.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::output::Output;
use crate::contents::Contents;
use crate::host::Host;

/// The compiler is much faster once the VM has compiled it in turn.
const REHEARSALS: usize = 12;
const REHEARSAL_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Rehearsal {
    source: PathBuf,
    class_path: Vec<PathBuf>,
}

impl Rehearsal {
    /// Takes the source that was saved last, which is the likeliest to be saved next.
    pub(super) fn of(sources: &Contents, class_path: Vec<PathBuf>) -> Option<Rehearsal> {
        let latest = sources.values().max_by_key(|source| source.stamp.modified())?;
        Some(Rehearsal { source: latest.path.clone(), class_path })
    }

    /// `classes` holds those of the other sources.
    pub fn run(mut self, host: &dyn Host, work: &Path, classes: PathBuf, is_idle: impl Fn() -> bool) {
        let began = Instant::now();
        self.class_path.insert(0, classes);
        for _ in (0..REHEARSALS).take_while(|_| began.elapsed() < REHEARSAL_TIME && is_idle()) {
            // A failure is reported when it matters.
            let _ = Output::compile(host, work, std::slice::from_ref(&self.source), &self.class_path);
        }
    }
}
