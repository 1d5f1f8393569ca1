//! A generation's part in its app's sessions: how it finds them, takes them and gives them up.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::*};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::{Mutex, MutexGuard};
use serval_http::Pool;
use serval_vm::{Env, Value};

use super::file::Shortage;
use super::record::{Head, Record};
use super::{AppSessions, State};
use crate::natives::object;
use crate::{Error, Generation, threads};

/// A stop gives up on the sessions that are left once saving has not got on for this long.
const SAVE_PATIENCE: Duration = Duration::from_secs(10);
/// After this long another thread tries, in case the app's code holds up the first.
const THREAD_PATIENCE: Duration = Duration::from_secs(1);
const MOST_PASSES: u32 = 12;

pub(crate) struct Member {
    app: Arc<AppSessions>,
    /// Sessions are given up on threads of their own, since those for requests may all be stuck.
    pool: Pool,
    /// Holds for the app once this is its current generation.
    pub keeps_off_disk: AtomicBool,
    has_joined: AtomicBool,
    held: AtomicI64,
    /// Grows whenever saving gets on.
    progress: AtomicU64,
    /// What Java is writing or reading, by number. A record that was taken comes with its id.
    records: Mutex<HashMap<i64, (Option<String>, Record)>>,
    last_record: AtomicI64,
}

/// As in `serval.session.Handover`.
#[derive(Clone, Copy)]
enum Question {
    Release = 0,
    ReleaseUnclaimed = 1,
    Has = 2,
    End = 3,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    No,
    /// It has the session. If it was asked to release it, it cannot yet.
    Yes,
    /// A request has been using the session for too long to wait for.
    Overdue,
}

pub(crate) enum Location {
    /// No other generation holds the session.
    Here,
    /// That generation has to serve the session's requests.
    Elsewhere(i64),
    /// The one that asks does not serve.
    Stopped,
}

pub(crate) enum Taken {
    Record(i64),
    Absent,
    NotCurrent,
}

/// Which saved session is to be ended next.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Expired,
    Unclaimed,
}

impl Member {
    pub fn new(app: Arc<AppSessions>, pool: Pool) -> Member {
        let (keeps_off_disk, has_joined, held, progress, records, last_record) = Default::default();
        Member { app, pool, keeps_off_disk, has_joined, held, progress, records, last_record }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.app.state.lock()
    }

    /// Of the whole app.
    pub fn count(&self) -> u64 {
        self.app.count.load(Relaxed).max(0).unsigned_abs()
    }

    /// For sessions that are in a shared store.
    pub fn set_count(&self, count: i64) {
        self.app.count.store(count, Relaxed);
    }

    /// Counts a new session, unless the app is at the limit.
    pub fn admit(&self, limit: i64) -> bool {
        let is_admitted = self.app.count.fetch_update(Relaxed, Relaxed, |it| (it < limit).then_some(it + 1)).is_ok();
        self.held.fetch_add(is_admitted.into(), SeqCst);
        is_admitted
    }

    pub fn note_end(&self) {
        if self.has_joined.load(SeqCst) {
            self.app.count.fetch_sub(1, Relaxed);
            self.held.fetch_sub(1, SeqCst);
            self.progress.fetch_add(1, Relaxed);
        }
    }

    /// Whether the app has no sessions but this generation's.
    pub fn is_alone(&self) -> bool {
        let state = self.state();
        state.members == 1 && state.saved.is_empty()
    }

    pub fn new_record(&self) -> i64 {
        self.add_record(None, Record::default())
    }

    fn add_record(&self, id: Option<String>, record: Record) -> i64 {
        let number = self.last_record.fetch_add(1, Relaxed) + 1;
        self.records.lock().insert(number, (id, record));
        number
    }

    pub fn with_record<T>(&self, number: i64, action: impl FnOnce(&mut Record) -> T) -> Option<T> {
        self.progress.fetch_add(1, Relaxed);
        self.records.lock().get_mut(&number).map(|(_, record)| action(record))
    }

    pub fn drop_record(&self, number: i64) {
        let record = self.records.lock().remove(&number);
        drop(record);
    }

    /// Saves a session that this generation has held.
    pub fn save(&self, number: i64, id: &str, head: Head) -> io::Result<()> {
        let mut state = self.state();
        let record = self.records.lock().remove(&number).filter(|_| self.has_joined.load(SeqCst));
        let (_, record) = record.ok_or_else(|| io::Error::other("the generation has stopped"))?;
        state.saved.put(id, Record { head, ..record })?;
        self.held.fetch_sub(1, SeqCst);
        self.progress.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Undoes a [`Generation::take_session`].
    pub fn put_back(&self, number: i64) -> io::Result<()> {
        let taken = self.records.lock().get(&number).and_then(|(id, record)| Some((id.clone()?, record.head)));
        taken.map_or(Ok(()), |(id, head)| self.save(number, &id, head))
    }
}

impl Generation {
    /// The first generation to join reads the sessions that the last one has left.
    pub(crate) fn join_sessions(&self) {
        let member = &self.sessions;
        let mut state = member.state();
        if self.is_stopping() || member.has_joined.swap(true, SeqCst) {
            return;
        }
        state.members += 1;
        if state.members == 1 {
            member.app.read_file(&mut state);
        }
    }

    /// Makes this the generation that sessions move to. It comes before the first request.
    pub fn take_over_sessions(self: &Arc<Self>) {
        let mut state = self.sessions.state();
        if self.sessions.has_joined.load(SeqCst) && !state.serving.iter().any(|other| Arc::ptr_eq(other, self)) {
            state.serving.push(self.clone());
            state.saved.keeps_off_disk = self.sessions.keeps_off_disk.load(SeqCst);
        }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.sessions.state().is_current(self)
    }

    /// Gets the older generations to release the session. It waits for their requests, but not for slow ones.
    pub(crate) fn locate_session(&self, id: &str) -> Location {
        let began = Instant::now();
        loop {
            let state = self.sessions.state();
            let Some(place) = state.serving.iter().position(|other| std::ptr::eq(&**other, self)) else {
                return Location::Stopped;
            };
            let holder = if !state.is_current(self) {
                let current = state.serving.last().cloned();
                drop(state);
                current
            } else if place == 0 || state.saved.contains(id) {
                return Location::Here;
            } else {
                let older = state.serving[..place].to_vec();
                drop(state);
                let mut answers = older.into_iter().map(|other| (other.ask(Question::Release, id), other));
                match answers.find(|(answer, _)| *answer != Answer::No) {
                    None => return Location::Here,
                    Some((answer, other)) => (answer == Answer::Overdue).then_some(other),
                }
            };
            if let Some(holder) = holder.filter(|holder| holder.takes_forwarded_requests()) {
                return Location::Elsewhere(holder.id);
            }
            Pool::about_to_wait();
            std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_micros(200), Duration::from_millis(20)));
        }
    }

    pub(crate) fn take_session(&self, id: &str) -> Taken {
        let member = &self.sessions;
        let mut state = member.state();
        if !state.is_current(self) {
            return Taken::NotCurrent;
        }
        match state.saved.take(id) {
            None => Taken::Absent,
            Some(Ok(record)) => {
                member.held.fetch_add(1, SeqCst);
                Taken::Record(member.add_record(Some(id.to_owned()), record))
            }
            Some(Err(error)) => {
                member.app.count.fetch_sub(1, Relaxed);
                tracing::error!(app = self.name, "a saved session is lost, as it cannot be read: {error}");
                Taken::Absent
            }
        }
    }

    /// The id of a saved session that this generation should take and end, so that the app's listeners hear of it.
    pub(crate) fn next_session_to_end(&self, reason: Ending) -> Option<String> {
        let member = &self.sessions;
        let state = member.state();
        if !state.is_current(self) {
            return None;
        }
        match reason {
            Ending::Expired if member.app.is_ending.load(SeqCst) => state.saved.first_due(i64::MAX),
            Ending::Expired => {
                state.saved.first_due(SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)
            }
            Ending::Unclaimed => {
                if let Some(id) = state.saved.oldest_unclaimed() {
                    return Some(id);
                }
                let older = state.serving[..state.serving.len() - 1].to_vec();
                drop(state);
                older.iter().find_map(|other| {
                    other.ask(Question::ReleaseUnclaimed, "");
                    member.state().saved.oldest_unclaimed()
                })
            }
        }
    }

    /// For a session that this generation has given up, and that its app then invalidates.
    pub(crate) fn end_moved_session(&self, id: &str) {
        let current = self.sessions.state().serving.last().cloned();
        if let Some(current) = current.filter(|_| !self.is_stopping()) {
            current.submit(Question::End, id, SAVE_PATIENCE);
        }
    }

    /// Whether another app has a session with this id, for apps that share one cookie.
    pub(crate) fn is_session_of_another_app(&self, id: &str) -> bool {
        let has = |app: &Arc<AppSessions>| {
            let is_saved = || app.state.lock().saved.contains(id);
            let serving = app.state.lock().serving.clone();
            let is_held = |other: &Arc<Generation>| {
                other.may_hold_sessions() && other.submit(Question::Has, id, THREAD_PATIENCE) == Some(Answer::Yes)
            };
            // It may move either way meanwhile.
            is_saved() || serving.iter().any(is_held) || is_saved()
        };
        let apps = self.engine.sessions().all();
        self.is_current() && apps.iter().filter(|app| !Arc::ptr_eq(app, &self.sessions.app)).any(has)
    }

    fn may_hold_sessions(&self) -> bool {
        self.sessions.app.file.is_none() || self.sessions.held.load(SeqCst) > 0
    }

    fn ask(self: &Arc<Self>, question: Question, id: &str) -> Answer {
        if !self.may_hold_sessions() {
            return Answer::No;
        }
        // One that does not answer is asked again, until it has left.
        self.submit(question, id, THREAD_PATIENCE).unwrap_or(Answer::Yes)
    }

    fn submit(self: &Arc<Self>, question: Question, id: &str, patience: Duration) -> Option<Answer> {
        let (me, id) = (self.clone(), id.to_owned());
        let answer = self.in_session_thread(move |env| {
            let arguments = [Value::Int(question as i32), object(env.new_string(&id)?)];
            Ok(me.call(env, |bridge| &bridge.ask_sessions, arguments)?)
        });
        Pool::about_to_wait();
        match answer.recv_timeout(patience).ok()?.ok()? {
            Value::Int(1) => Some(Answer::Yes),
            Value::Int(2) => Some(Answer::Overdue),
            _ => Some(Answer::No),
        }
    }

    fn in_session_thread(
        &self,
        job: impl FnOnce(&Env) -> Result<Value, Error> + Send + 'static,
    ) -> mpsc::Receiver<Result<Value, Error>> {
        threads::submit(&self.sessions.pool, |env| {
            // An app that has leaked all its memory must still be able to serialize.
            env.exempt_from_heap_limits();
            job(env)
        })
    }

    /// Saves the sessions that the generation still holds, or ends them. Takes a bounded time, whatever the app does.
    pub(crate) fn leave_sessions(self: &Arc<Self>) {
        let member = &self.sessions;
        // After the lock, a start that is just ending either has joined or never will.
        drop(member.state());
        if !member.has_joined.load(SeqCst) {
            return member.pool.close();
        }
        self.give_up_sessions();
        let unfinished: Vec<i64> = member.records.lock().keys().copied().collect();
        for number in unfinished {
            // What fails is counted as lost below.
            let _ = member.put_back(number);
        }

        let mut state = member.state();
        member.has_joined.store(false, SeqCst);
        member.records.lock().clear();
        member.pool.close();
        state.members -= 1;
        state.serving.retain(|other| !Arc::ptr_eq(other, self));
        let lost = member.held.swap(0, SeqCst);
        member.app.count.fetch_sub(lost, Relaxed);
        if lost > 0 && !member.app.is_ending.load(SeqCst) {
            tracing::error!(app = self.name, "{lost} sessions are lost: the app's code hangs, or the heap is full");
            self.engine.sessions().note_loss();
        }
        if state.members == 0
            && let Err((path, unsaved)) = member.app.write_file(&mut state, Shortage::WriteNothing)
        {
            tracing::warn!(app = self.name, "the sessions stay in memory: cannot write {path}: {}", unsaved.cause);
        }
    }

    fn give_up_sessions(self: &Arc<Self>) {
        let member = &self.sessions;
        let begin_pass = || {
            let (me, is_ending) = (self.clone(), Value::Boolean(member.app.is_ending.load(SeqCst)));
            self.in_session_thread(move |env| Ok(me.call(env, |bridge| &bridge.stop_sessions, [is_ending])?))
        };
        let (mut pass, mut last_progress, mut failed_passes) = (begin_pass(), Instant::now(), 0);
        // A session that is too large for the heap makes progress in every pass, and never enough.
        while last_progress.elapsed() < SAVE_PATIENCE && failed_passes < MOST_PASSES {
            let (before, held) = (member.progress.load(Relaxed), member.held.load(SeqCst));
            let outcome = pass.recv_timeout(THREAD_PATIENCE);
            let has_got_on = member.progress.load(Relaxed) != before;
            if member.held.load(SeqCst) < held {
                (last_progress, failed_passes) = (Instant::now(), 0);
            }
            match outcome {
                Ok(Ok(Value::Boolean(true))) => return,
                Err(mpsc::RecvTimeoutError::Timeout) if has_got_on => last_progress = Instant::now(),
                Err(mpsc::RecvTimeoutError::Timeout) => pass = begin_pass(),
                _ => {
                    failed_passes += 1;
                    std::thread::sleep(THREAD_PATIENCE / 2);
                    pass = begin_pass();
                }
            }
        }
    }
}
