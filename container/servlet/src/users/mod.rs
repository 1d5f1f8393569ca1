//! The users who can log in to apps: `conf/users.toml`, which holds salted hashes and is read again when it changes.

mod history;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, pbkdf2};
use serde::{Deserialize, Serialize};
use serval_webapp::{Stamp, sync_folder};

use self::history::History;
use crate::toml_file::read;

const SCHEME: &str = "pbkdf2-sha256";
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// After this many wrong passwords in a row, a user's logins are refused for a while. Both are as in a stock Tomcat.
const MOST_FAILURES: u32 = 5;
const LOCK_OUT: Duration = Duration::from_secs(300);

/// A login that has to wait longer for its turn fails.
const HASHING_PATIENCE: Duration = Duration::from_secs(10);

const WATCH_PERIOD: Duration = Duration::from_millis(500);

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
    let password = (!password.is_empty()).then(|| Hash::of(password)).transpose()?;
    // A link stays one, and all who reach the file through links take the same lock.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    // The file is replaced, so it is the folder that is locked, from the read to the write.
    let turn = std::fs::File::open(&folder)?;
    turn.lock().map_err(|error| io::Error::other(format!("cannot lock {}: {error}", folder.display())))?;
    let mut file: File = read(&path)?;
    file.users.insert(name.to_owned(), User { password, roles: roles.to_vec() });
    replace(&path, &toml::to_string(&file).map_err(io::Error::other)?)
}

/// In one step that outlasts a power cut.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    // A temporary file is readable by its owner alone.
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    // Written by root, the file must still be readable by the server's user. Nobody else can give a file away.
    let owner = path.metadata().or_else(|_| folder.metadata())?;
    _ = std::os::unix::fs::fchown(&draft, Some(owner.uid()), Some(owner.gid()));
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    sync_folder(&folder)
}

pub(crate) fn random<const BYTES: usize>() -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system has no source of randomness"))?;
    Ok(bytes)
}

/// What the file says of a user.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Account {
    roles: Vec<String>,
    /// Changes with the password, and is no help in guessing it. A login keeps it, and ends when it differs.
    credential: String,
    /// Logins from before this time have ended, as the user has been out of the file since. In ms since 1970, or 0.
    ended: u64,
}

impl User {
    fn credential(&self) -> String {
        let hash = self.password.clone().map(String::from).unwrap_or_default();
        hex::encode(&digest::digest(&digest::SHA256, hash.as_bytes()).as_ref()[..16])
    }
}

pub(crate) struct Users {
    path: PathBuf,
    history_path: PathBuf,
    state: Mutex<State>,
    /// Held while a password is hashed, so that guesses take one core at most and are counted in turn.
    hashing: Mutex<()>,
}

#[derive(Default)]
struct State {
    stamp: Option<Stamp>,
    /// Counts the readings of the file, and the times that logins were ended.
    version: i64,
    file: Arc<File>,
    has_fault: bool,
    history: History,
    /// By name and password hash. Only of users in the file, so that strangers cannot fill it.
    attempts: HashMap<(String, Vec<u8>), Attempts>,
}

impl State {
    fn account(&self, name: &str, user: &User) -> Account {
        let credential = user.credential();
        Account { roles: user.roles.clone(), ended: self.history.ended(name, &credential), credential }
    }

    /// Ends for good the logins of those who have left the file. One with a fault does not say who has.
    fn end_logins(&mut self) {
        let listed = self.file.users.iter().map(|(name, user)| (name.clone(), user.credential()));
        if !self.has_fault && self.history.follow(listed.collect()) {
            self.version += 1;
        }
    }
}

#[derive(Default)]
struct Attempts {
    /// A quick digest of the right password. BASIC sends it with every request, and the real hash is slow on purpose.
    proven: Option<Vec<u8>>,
    failures: u32,
    locked_until: Option<Instant>,
}

impl Attempts {
    /// Counts an attempt, and tells whether it logs the user in.
    fn count(&mut self, name: &str, is_right: bool) -> bool {
        if self.locked_until.take_if(|until| *until <= Instant::now()).is_some() {
            self.failures = 0;
        }
        if is_right {
            let is_admitted = self.locked_until.is_none();
            self.failures = if is_admitted { 0 } else { self.failures };
            return is_admitted;
        }
        self.failures = self.failures.saturating_add(1);
        if self.failures == MOST_FAILURES {
            let seconds = LOCK_OUT.as_secs();
            tracing::warn!("user {name:?} is locked out for {seconds} s after {MOST_FAILURES} wrong passwords");
        }
        if self.failures >= MOST_FAILURES {
            self.locked_until = Some(Instant::now() + LOCK_OUT);
        }
        false
    }
}

impl Users {
    pub fn open(base: &Path) -> io::Result<Users> {
        let (path, history_path) = (base.join("conf/users.toml"), base.join("data/logins.toml"));
        read::<File>(&path)?;
        let state = State { history: read(&history_path)?, ..State::default() };
        Ok(Users { path, history_path, state: Mutex::new(state), hashing: Mutex::default() })
    }

    /// Follows the file from now on, so that a deletion counts even if no request comes while it lasts.
    pub fn watch(self) -> io::Result<Arc<Users>> {
        let users = Arc::new(self);
        let watched = users.clone();
        std::thread::Builder::new().name("users".into()).spawn(move || {
            let (mut last_version, mut settled_version, mut has_failed) = (None, None, false);
            loop {
                let version = Some(watched.version());
                if version == last_version && version != settled_version {
                    watched.state.lock().end_logins();
                    settled_version = version;
                }
                last_version = version;
                let outcome = watched.save_history();
                if let (Err(error), false) = (&outcome, has_failed) {
                    let path = watched.history_path.display();
                    tracing::error!("cannot write {path}, so a restart would forget which logins have ended: {error}");
                }
                has_failed = outcome.is_err();
                std::thread::sleep(WATCH_PERIOD);
            }
        })?;
        Ok(users)
    }

    fn save_history(&self) -> io::Result<()> {
        let Some(text) = self.state.lock().history.take_unsaved()? else { return Ok(()) };
        replace(&self.history_path, &text).inspect_err(|_| self.state.lock().history.is_unsaved = true)
    }

    /// Differs after any change to the file.
    pub fn version(&self) -> i64 {
        self.current().version
    }

    pub fn account(&self, name: &str) -> Option<Account> {
        let state = self.current();
        state.file.users.get(name).map(|user| state.account(name, user))
    }

    /// The user's account, if the password is right.
    pub fn log_in(&self, name: &str, password: &str) -> Option<Account> {
        let file = self.current().file.clone();
        let Some(user @ User { password: Some(hash), .. }) = file.users.get(name) else {
            self.take_time(file.users.values().find_map(|user| user.password.as_ref())?, password);
            return None;
        };
        let key = (name.to_owned(), hash.derived.clone());
        let quick = digest::digest(&digest::SHA256, &[&hash.derived, password.as_bytes()].concat()).as_ref().to_vec();
        // A guess that is held against the quick digest is counted at once, or guesses could outrun the lock-out.
        let verdict = self.state.lock().attempts.get_mut(&key).and_then(|attempts| {
            let is_right = *attempts.proven.as_ref()? == quick;
            Some(attempts.count(name, is_right))
        });
        if let Some(is_admitted) = verdict {
            if !is_admitted {
                self.take_time(hash, password);
            }
            return is_admitted.then(|| self.state.lock().account(name, user));
        }
        let _turn = self.hashing.try_lock_for(HASHING_PATIENCE)?;
        let is_right = hash.matches(password);
        let mut state = self.state.lock();
        let attempts = state.attempts.entry(key).or_default();
        if is_right {
            attempts.proven = Some(quick);
        }
        attempts.count(name, is_right).then(|| state.account(name, user))
    }

    /// Every refusal takes as long as a hash, so that the time tells neither which names exist nor who is locked out.
    fn take_time(&self, hash: &Hash, password: &str) {
        if let Some(_turn) = self.hashing.try_lock_for(HASHING_PATIENCE) {
            std::hint::black_box(hash.matches(password));
        }
    }

    /// A file that has become unreadable lets nobody in: the edit may have been meant to shut someone out.
    fn current(&self) -> MutexGuard<'_, State> {
        let stamp = Stamp::of(&self.path).ok();
        let mut state = self.state.lock();
        if state.stamp != stamp {
            let file = read(&self.path).inspect_err(|error| tracing::error!("nobody can log in: {error}"));
            state.has_fault = file.is_err();
            let file: File = file.unwrap_or_default();
            let hash_of = |name: &str| file.users.get(name)?.password.as_ref();
            state.attempts.retain(|(name, derived), _| hash_of(name).is_some_and(|hash| hash.derived == *derived));
            (state.stamp, state.file) = (stamp, Arc::new(file));
            state.version += 1;
            // An editor empties the file for a moment. If that lasts, the watch ends the logins.
            if !state.file.users.is_empty() {
                state.end_logins();
            }
        }
        state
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

    /// A base folder, and its users file.
    fn base_with(users: &str) -> (tempfile::TempDir, PathBuf) {
        let base = tempfile::tempdir().unwrap();
        let path = base.path().join("conf/users.toml");
        replace(&path, users).unwrap();
        (base, path)
    }

    #[test]
    fn additions_that_overlap_are_all_kept() {
        let (base, path) = base_with(ANN);
        let link = base.path().join("link.toml");
        std::os::unix::fs::symlink(&path, &link).unwrap();
        std::thread::scope(|scope| {
            for (writer, path) in [&path, &link, &path, &link].into_iter().enumerate() {
                scope
                    .spawn(move || (0..8).for_each(|user| add(path, &format!("CN={writer}.{user}"), "", &[]).unwrap()));
            }
        });
        assert_eq!(read::<File>(&path).unwrap().users.len(), 1 + 4 * 8);
    }

    #[test]
    fn a_deletion_is_remembered_but_not_a_fault_or_a_moment_of_emptiness() {
        let (base, path) = base_with(ANN);
        let ended_after = |users: &Users, meanwhile| {
            users.version();
            replace(&path, meanwhile).unwrap();
            assert_eq!(users.account("ann"), None);
            replace(&path, ANN).unwrap();
            users.account("ann").unwrap().ended
        };
        let users = Users::open(base.path()).unwrap();
        assert_eq!([ended_after(&users, "[users.an"), ended_after(&users, "")], [0, 0]);
        let first = ended_after(&users, "[users.bob]");
        let second = ended_after(&users, "[users.bob]");
        assert!(0 < first && first < second);
        users.save_history().unwrap();
        assert_eq!(Users::open(base.path()).unwrap().account("ann").unwrap().ended, second);
    }

    #[test]
    fn checks_passwords_follows_the_file_and_locks_out() {
        let (base, path) = base_with(&format!("\u{feff}{}", ANN.replace('\n', "\r\n")));
        let users = Users::open(base.path()).unwrap();
        assert_eq!(users.log_in("ann", "passwd").unwrap().roles, ["admin"]);
        assert_eq!((users.log_in("ann", "wrong"), users.log_in("bob", "passwd")), (None, None));

        add(&path, "CN=bob", "", &["clerk".to_owned()]).unwrap();
        assert_eq!(users.account("CN=bob").unwrap().roles, ["clerk"]);
        assert_eq!(users.log_in("CN=bob", ""), None);
        let guess = |times| (0..times).for_each(|_| assert_eq!(users.log_in("ann", "wrong"), None));
        for _ in 0..3 {
            assert!(users.log_in("ann", "passwd").is_some(), "only wrong passwords in a row count");
            guess(MOST_FAILURES - 1);
        }
        guess(1);
        assert_eq!(users.log_in("ann", "passwd"), None);
        add(&path, "CN=cy", "", &[]).unwrap();
        assert_eq!(users.log_in("ann", "passwd"), None, "an edit of someone else lifts no lock-out");
    }

    #[test]
    fn guesses_that_wait_for_their_turn_are_counted() {
        let (base, _) = base_with(ANN);
        let users = Users::open(base.path()).unwrap();
        assert!(users.log_in("ann", "passwd").is_some());
        std::thread::scope(|scope| {
            let _busy = users.hashing.lock();
            let guesses: Vec<_> = (0..MOST_FAILURES).map(|_| scope.spawn(|| users.log_in("ann", "wrong"))).collect();
            while users.state.lock().attempts.values().all(|attempts| attempts.locked_until.is_none()) {
                assert!(!guesses.iter().all(|guess| guess.is_finished()), "the guesses were never counted");
                std::thread::yield_now();
            }
        });
        assert_eq!(users.log_in("ann", "passwd"), None);
    }

    #[test]
    fn refuses_a_plain_password() {
        let (base, _) = base_with("[users.ann]\npassword = 'secret'");
        let message = Users::open(base.path()).err().unwrap().to_string();
        assert!(message.contains("line 2") && message.contains("expected a hash"), "{message}");
    }
}
