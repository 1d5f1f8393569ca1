//! `data/logins.toml`: when users left the users file, so that putting an entry back revives no login.
//!
//! Logins lie in sessions that may be in a file, in Redis or in a stopped app, so they cannot be sought out and ended. Each
//! is held against this record when it is next used.

use std::collections::BTreeMap;
use std::io;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// The credential of each user as last seen. By it, a start finds out who was deleted while the server was down.
    #[serde(default)]
    listed: BTreeMap<String, String>,
    /// By name and credential, in ms since 1970.
    #[serde(default)]
    ended: BTreeMap<String, BTreeMap<String, u64>>,
    #[serde(skip)]
    pub is_unsaved: bool,
}

impl History {
    /// When the logins with this credential were last ended, or 0.
    pub fn ended(&self, name: &str, credential: &str) -> u64 {
        self.ended.get(name).and_then(|times| times.get(credential)).copied().unwrap_or(0)
    }

    /// Takes the credentials that the users file now has, by name. Gives whether that ends any logins.
    pub fn follow(&mut self, listed: BTreeMap<String, String>) -> bool {
        self.is_unsaved |= listed != self.listed;
        let mut gone = std::mem::replace(&mut self.listed, listed);
        gone.retain(|name, credential| self.listed.get(name) != Some(credential));
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        for (name, credential) in &gone {
            tracing::info!("user {name:?} has been deleted or has a new password, which ends the user's logins");
            let time = self.ended.entry(name.clone()).or_default().entry(credential.clone()).or_default();
            // Later than every login so far, also within one millisecond.
            *time = now.max(*time) + 1;
        }
        !gone.is_empty()
    }

    /// The file's text, if it has changed since the last call.
    pub fn take_unsaved(&mut self) -> io::Result<Option<String>> {
        std::mem::take(&mut self.is_unsaved).then(|| toml::to_string(self).map_err(io::Error::other)).transpose()
    }
}
