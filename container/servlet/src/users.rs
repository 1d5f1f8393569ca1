//! The users who can log in to apps: `conf/users.toml`, which holds salted hashes and is read again when it changes.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, pbkdf2};
use serde::{Deserialize, Serialize};

use crate::toml_file::read;

const SCHEME: &str = "pbkdf2-sha256";
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// After this many wrong passwords in a row, a user's logins are refused for a while.
const MOST_FAILURES: u32 = 10;
const LOCK_OUT: Duration = Duration::from_secs(60);

/// A login that has to wait longer for its turn fails.
const HASHING_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    users: BTreeMap<String, User>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct User {
    /// Absent for a user who is known by a certificate.
    password: Option<Hash>,
    #[serde(default)]
    roles: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Hash {
    rounds: NonZeroU32,
    salt: Vec<u8>,
    derived: Vec<u8>,
}

/// Adds a user to the file, or replaces one. With an empty password, the user can log in only by certificate.
pub fn add(path: &Path, name: &str, password: &str, roles: &[String]) -> io::Result<()> {
    if name.is_empty() || name.contains(':') {
        return Err(io::Error::other("a user's name must not be empty or hold a colon"));
    }
    let mut file: File = read(path)?;
    let password = (!password.is_empty()).then(|| Hash::of(password)).transpose()?;
    file.users.insert(name.to_owned(), User { password, roles: roles.to_vec() });
    let folder = std::path::absolute(path)?.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    // A temporary file is readable by its owner alone.
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    // Written by root, the file must still be readable by the server's user. Nobody else can give a file away.
    let owner = path.metadata().or_else(|_| folder.metadata())?;
    _ = std::os::unix::fs::fchown(&draft, Some(owner.uid()), Some(owner.gid()));
    draft.write_all(toml::to_string(&file).map_err(io::Error::other)?.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path).map(drop)?)
}

pub(crate) fn random<const BYTES: usize>() -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system has no source of randomness"))?;
    Ok(bytes)
}

pub(crate) struct Users {
    path: PathBuf,
    state: Mutex<State>,
    /// Held while a password is hashed, so that guesses take one core at most and are counted in turn.
    hashing: Mutex<()>,
}

#[derive(Default)]
struct State {
    stamp: Option<(u64, i64, i64)>,
    file: Arc<File>,
    /// Only of users in the file, so that strangers cannot fill it.
    attempts: HashMap<String, Attempts>,
}

#[derive(Default)]
struct Attempts {
    /// A quick digest of the last right password. BASIC sends it with every request, and the real hash is slow on purpose.
    proven: Vec<u8>,
    failures: u32,
    locked_until: Option<Instant>,
}

impl Attempts {
    fn is_locked(&self) -> bool {
        self.locked_until.is_some_and(|until| Instant::now() < until)
    }
}

impl Users {
    pub fn open(path: PathBuf) -> io::Result<Users> {
        read::<File>(&path)?;
        Ok(Users { path, state: Mutex::default(), hashing: Mutex::default() })
    }

    pub fn roles_of(&self, name: &str) -> Option<Vec<String>> {
        Some(self.current().users.get(name)?.roles.clone())
    }

    /// The user's roles, if the password is right.
    pub fn log_in(&self, name: &str, password: &str) -> Option<Vec<String>> {
        let file = self.current();
        let Some(User { password: Some(hash), roles }) = file.users.get(name) else {
            // Takes as long as a wrong password, so that the time does not tell which names exist.
            let _turn = self.hashing.try_lock_for(HASHING_PATIENCE)?;
            file.users.values().find_map(|user| user.password.as_ref()).inspect(|hash| _ = hash.matches(password));
            return None;
        };
        let quick = digest::digest(&digest::SHA256, &[&hash.derived, password.as_bytes()].concat()).as_ref().to_vec();
        let is_proven = |attempts: &Attempts| attempts.proven == quick && !attempts.is_locked();
        if self.state.lock().attempts.get(name).is_some_and(is_proven) {
            return Some(roles.clone());
        }
        let _turn = self.hashing.try_lock_for(HASHING_PATIENCE)?;
        let is_right = hash.matches(password);
        let mut state = self.state.lock();
        let attempts = state.attempts.entry(name.to_owned()).or_default();
        if attempts.is_locked() {
            return None;
        }
        if is_right {
            *attempts = Attempts { proven: quick, ..Attempts::default() };
            return Some(roles.clone());
        }
        attempts.failures += 1;
        if attempts.failures >= MOST_FAILURES {
            tracing::warn!(
                "user {name:?} is locked out for {} s after {} wrong passwords",
                LOCK_OUT.as_secs(),
                attempts.failures
            );
            attempts.locked_until = Some(Instant::now() + LOCK_OUT);
        }
        None
    }

    /// A file that has become unreadable lets nobody in: the edit may have been meant to shut someone out.
    fn current(&self) -> Arc<File> {
        let stamp = self.path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()));
        let mut state = self.state.lock();
        if state.stamp != stamp {
            let file = read(&self.path).inspect_err(|error| tracing::error!("nobody can log in: {error}"));
            *state = State { stamp, file: Arc::new(file.unwrap_or_default()), attempts: HashMap::new() };
        }
        state.file.clone()
    }
}

impl Hash {
    fn of(password: &str) -> io::Result<Hash> {
        let mut hash = Hash { rounds: ROUNDS, salt: random::<16>()?.into(), derived: vec![0; 32] };
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, hash.rounds, &hash.salt, password.as_bytes(), &mut hash.derived);
        Ok(hash)
    }

    fn matches(&self, password: &str) -> bool {
        pbkdf2::verify(pbkdf2::PBKDF2_HMAC_SHA256, self.rounds, &self.salt, password.as_bytes(), &self.derived).is_ok()
    }
}

impl TryFrom<String> for Hash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Hash, &'static str> {
        let parse = || match text.split('$').collect::<Vec<_>>()[..] {
            [SCHEME, rounds, salt, derived] if derived.len() == 64 => Some(Hash {
                rounds: rounds.parse().ok()?,
                salt: hex::decode(salt).ok()?,
                derived: hex::decode(derived).ok()?,
            }),
            _ => None,
        };
        parse().ok_or("expected a hash, not the password itself; `serval user add` writes one")
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> String {
        format!("{SCHEME}${}${}${}", hash.rounds, hex::encode(hash.salt), hex::encode(hash.derived))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first test vector of RFC 7914, section 11: password "passwd", salt "salt", one round.
    const ANN: &str = "[users.ann]\nroles = ['admin']\npassword = \
        'pbkdf2-sha256$1$73616c74$55ac046e56e3089fec1691c22544b605f94185216dde0465e68b9d57c20dacbc'\n";

    #[test]
    fn checks_passwords_follows_the_file_and_locks_out() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("users.toml");
        std::fs::write(&path, format!("\u{feff}{}", ANN.replace('\n', "\r\n"))).unwrap();
        let users = Users::open(path.clone()).unwrap();
        assert_eq!(users.log_in("ann", "passwd"), Some(vec!["admin".to_owned()]));
        assert_eq!((users.log_in("ann", "wrong"), users.log_in("bob", "passwd")), (None, None));

        add(&path, "CN=bob", "", &["clerk".to_owned()]).unwrap();
        assert_eq!((users.roles_of("CN=bob"), users.log_in("CN=bob", "")), (Some(vec!["clerk".to_owned()]), None));
        assert!(users.log_in("ann", "passwd").is_some());
        (0..MOST_FAILURES).for_each(|_| assert_eq!(users.log_in("ann", "wrong"), None));
        assert_eq!(users.log_in("ann", "passwd"), None);
    }

    #[test]
    fn refuses_a_plain_password() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "[users.ann]\npassword = 'secret'").unwrap();
        let message = Users::open(file.path().into()).err().unwrap().to_string();
        assert!(message.contains("line 2") && message.contains("expected a hash"), "{message}");
    }
}
