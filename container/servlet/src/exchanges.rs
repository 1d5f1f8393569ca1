//! The exchanges that Java is working on, by the numbers that it knows them by.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed, Ordering::SeqCst};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serval_http::Exchange;

use crate::Generation;
use crate::forwarding::Forwarding;

const SHARDS: usize = 64;

/// A thread takes this many numbers at a time. They share a shard, so cores seldom touch the same memory.
const BLOCK: i64 = 1024;

struct Entry {
    exchange: Arc<Exchange>,
    generation: Arc<Generation>,
    is_event_stream: bool,
    forwarding: Option<Forwarding>,
}

#[repr(align(64))]
struct Shard(Mutex<FxHashMap<i64, Entry>>);

static TABLE: [Shard; SHARDS] = [const { Shard(Mutex::new(FxHashMap::with_hasher(FxBuildHasher))) }; SHARDS];

fn shard(id: i64) -> &'static Mutex<FxHashMap<i64, Entry>> {
    &TABLE[(id / BLOCK) as usize % SHARDS].0
}

fn next_id() -> i64 {
    static NEXT_BLOCK: AtomicI64 = AtomicI64::new(BLOCK);
    thread_local! {
        static NEXT: Cell<i64> = const { Cell::new(0) };
    }
    let id = if NEXT.get() % BLOCK == 0 { NEXT_BLOCK.fetch_add(BLOCK, Relaxed) } else { NEXT.get() };
    NEXT.set(id + 1);
    id
}

/// Ends its exchange when dropped, so that a request that never runs is still answered.
pub struct Ticket(i64);

impl Ticket {
    pub fn issue(exchange: Arc<Exchange>, generation: Arc<Generation>) -> Ticket {
        let id = next_id();
        generation.request_began();
        shard(id).lock().insert(id, Entry { exchange, generation, is_event_stream: false, forwarding: None });
        Ticket(id)
    }

    pub fn id(&self) -> i64 {
        self.0
    }

    /// Leaves it to Java to end the exchange.
    pub fn hand_over(self) {
        std::mem::forget(self);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        end(self.0);
    }
}

/// A new ticket for an exchange that was handed over, and the generation that has it: `heir`, if that is given.
pub fn reissue(id: i64, heir: Option<(Arc<Generation>, Forwarding)>) -> Option<(Ticket, Arc<Generation>)> {
    let mut shard = shard(id).lock();
    let entry = shard.get_mut(&id)?;
    if let Some((heir, forwarding)) = heir {
        entry.forwarding = Some(forwarding);
        heir.request_began();
        std::mem::replace(&mut entry.generation, heir).request_ended();
    }
    Some((Ticket(id), entry.generation.clone()))
}

pub fn note_event_stream(id: i64) {
    if let Some(entry) = shard(id).lock().get_mut(&id).filter(|entry| !entry.is_event_stream) {
        entry.is_event_stream = true;
        entry.generation.event_streams.fetch_add(1, SeqCst);
    }
}

pub fn get(id: i64) -> Option<Arc<Exchange>> {
    shard(id).lock().get(&id).map(|entry| entry.exchange.clone())
}

pub fn generation_of(id: i64) -> Option<Arc<Generation>> {
    shard(id).lock().get(&id).map(|entry| entry.generation.clone())
}

pub fn end(id: i64) {
    let entry = shard(id).lock().remove(&id);
    entry.into_iter().for_each(Entry::end);
}

pub fn end_all_of(generation: &Generation) {
    for Shard(shard) in &TABLE {
        let ended: Vec<_> = shard.lock().extract_if(|_, entry| std::ptr::eq(&*entry.generation, generation)).collect();
        ended.into_iter().for_each(|(_, entry)| entry.end());
    }
}

impl Entry {
    fn end(self) {
        self.exchange.end();
        if self.is_event_stream {
            self.generation.event_streams.fetch_sub(1, SeqCst);
        }
        if let Some(forwarding) = self.forwarding {
            self.generation.forwarded.note_end(forwarding);
        }
        self.generation.request_ended();
    }
}
