//! The stacks and locks of all threads at one instant, and the deadlocks among them.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use serval_classfile::{Instruction, decode, opcode};
use serval_runtime::thread::{Status, WaitTimes};
use serval_runtime::{KnownField, Obj, StackFrame, Thread, fields, memory};

const THREAD: &str = "java/lang/Thread";
pub static ID: KnownField<i64> = KnownField::new(THREAD, "tid");
static PARK_BLOCKER: KnownField<Option<Obj>> = KnownField::new(THREAD, "parkBlocker");
static OWNER: KnownField<Option<Obj>> =
    KnownField::new("java/util/concurrent/locks/AbstractOwnableSynchronizer", "exclusiveOwnerThread");

pub struct Snapshot {
    pub object: Obj,
    pub os_id: i32,
    pub tenant: Option<u64>,
    /// The bits of a [`Status`].
    pub status: i32,
    pub blocked_count: u64,
    pub waited_count: u64,
    pub wait_times: WaitTimes,
    pub is_suspended: bool,
    pub frames: Vec<StackFrame>,
    /// The monitors that it holds, newest first, each with the index of the frame that entered it, unless JNI did.
    pub monitors: Vec<(Obj, Option<usize>)>,
    pub synchronizers: Vec<Obj>,
    /// The monitor that it waits for or on, or what it is parked for.
    pub awaited: Option<Obj>,
    /// The index of the thread that holds `awaited`.
    pub owner: Option<usize>,
    /// The threads run on, so their frames no longer keep these classes loaded.
    _classes: Vec<Obj>,
}

pub struct Detail<'a> {
    /// The number of frames wanted from the thread with this id.
    pub depth: &'a dyn Fn(i64) -> usize,
    /// Finding the synchronizers that threads own takes a walk of the whole heap.
    pub with_synchronizers: bool,
}

impl Snapshot {
    pub fn of_all(thread: &Thread, detail: &Detail<'_>) -> Vec<Snapshot> {
        let synchronizer = OWNER.field().class;
        thread.stop_world(|peers| {
            let mut all: Vec<_> = peers.iter().filter_map(|peer| Self::of(peer, detail)).collect();
            let threads: FxHashMap<_, _> =
                all.iter().enumerate().map(|(index, one)| (one.object.raw(), index)).collect();
            let owner_of = |lock: &Obj| threads.get(&OWNER.get(lock)?.raw()).copied();
            let holders: FxHashMap<_, _> = (all.iter().enumerate())
                .flat_map(|(index, one)| one.monitors.iter().map(move |(monitor, _)| (monitor.raw(), index)))
                .collect();
            for one in &mut all {
                one.owner = one.awaited.as_ref().and_then(|lock| match one.is_parked() {
                    true => lock.is_instance_of(synchronizer).then(|| owner_of(lock))?,
                    false => holders.get(&lock.raw()).copied(),
                });
            }
            if detail.with_synchronizers {
                // SAFETY: the world is stopped.
                for lock in unsafe { memory::holders_of(peers, OWNER.field()) } {
                    if let Some(owner) = owner_of(&lock) {
                        all[owner].synchronizers.push(lock);
                    }
                }
            }
            all
        })
    }

    fn of(peer: &Thread, detail: &Detail<'_>) -> Option<Snapshot> {
        let object = peer.object().filter(|object| fields::THREAD_STATUS.get(object) != Status::Terminated as i32)?;
        let depth = (detail.depth)(ID.get(&object));
        let mut frames = if depth > 0 { peer.stack() } else { Vec::new() };
        let monitors = monitors(peer, &frames);
        frames.truncate(depth);
        // A handle for each frame of many deep stacks would be more than a thread can hold.
        let classes: FxHashMap<_, _> =
            frames.iter().map(|frame| (frame.method.class.address(), frame.method.class)).collect();
        let mut snapshot = Snapshot {
            status: fields::THREAD_STATUS.get(&object),
            object,
            os_id: peer.os_id,
            tenant: peer.tenant_id(),
            blocked_count: peer.blocked_count.load(Relaxed),
            waited_count: peer.waited_count.load(Relaxed),
            wait_times: peer.wait_times.lock().until_now(),
            is_suspended: peer.is_suspended(),
            _classes: classes.into_values().map(|class| class.mirror()).collect(),
            frames,
            monitors,
            synchronizers: Vec::new(),
            awaited: peer.awaited_monitor(),
            owner: None,
        };
        if snapshot.is_parked() {
            snapshot.awaited = PARK_BLOCKER.get(&snapshot.object);
        }
        Some(snapshot)
    }

    pub fn id(&self) -> i64 {
        ID.get(&self.object)
    }

    pub fn has_status(&self, status: Status) -> bool {
        self.status == status as i32
    }

    pub fn is_parked(&self) -> bool {
        self.has_status(Status::Parked) || self.has_status(Status::ParkedTimed)
    }
}

/// Each cycle of threads that wait for one another's monitors or, if `with_synchronizers`, locks.
pub fn deadlocks(all: &[Snapshot], with_synchronizers: bool) -> Vec<Vec<usize>> {
    let next = |index: &usize| {
        let one = &all[*index];
        one.owner.filter(|_| one.has_status(Status::Blocked) || (with_synchronizers && one.is_parked()))
    };
    let mut is_seen = vec![false; all.len()];
    let cycle_from = |start: usize| {
        let unseen = |index: &usize| !std::mem::replace(&mut is_seen[*index], true);
        let mut path: Vec<_> = std::iter::successors(Some(start), next).take_while(unseen).collect();
        let closing = next(path.last()?)?;
        Some(path.split_off(path.iter().position(|index| *index == closing)?))
    };
    (0..all.len()).filter_map(cycle_from).collect()
}

/// Frames enter monitors in the order of the lock stack, and their bytecode tells how many each has entered.
fn monitors(peer: &Thread, frames: &[StackFrame]) -> Vec<(Obj, Option<usize>)> {
    let held = peer.held_monitors();
    let entrants =
        frames.iter().enumerate().rev().flat_map(|(index, frame)| std::iter::repeat_n(index, entries(frame)));
    let entered: Vec<_> = peer.monitor_entries().into_iter().zip(entrants).collect();
    let frame_of = |monitor: &Obj| entered.iter().find(|(entry, _)| entry.is(monitor)).map(|(_, index)| *index);
    held.into_iter().rev().map(|monitor| (monitor.clone(), frame_of(&monitor))).collect()
}

/// The number of monitors that a frame has entered, by the first path found to its instruction.
fn entries(frame: &StackFrame) -> usize {
    let own = usize::from(frame.method.is_synchronized());
    let Some(code) = frame.method.code.as_ref().filter(|code| code.bytes.contains(&opcode::MONITORENTER)) else {
        return own;
    };
    let (mut is_seen, mut work) = (vec![false; code.bytes.len()], vec![(0, 0usize)]);
    while let Some((bci, depth)) = work.pop() {
        if bci == frame.bci {
            return own + depth;
        }
        if is_seen.get_mut(usize::from(bci)).is_none_or(|is_seen| std::mem::replace(is_seen, true)) {
            continue;
        }
        let (instruction, next) = decode(&code.bytes, bci);
        let after = match instruction {
            Instruction::Simple(opcode::MONITORENTER) => depth + 1,
            Instruction::Simple(opcode::MONITOREXIT) => depth.saturating_sub(1),
            _ => depth,
        };
        // An outer handler is reached with this depth only where no inner one catches everything.
        for handler in code.handlers().filter(|handler| handler.covers(bci)) {
            work.push((handler.target, depth));
            if handler.catch_type.is_none() {
                break;
            }
        }
        work.extend(instruction.targets().chain(instruction.falls_through().then_some(next)).map(|bci| (bci, after)));
    }
    own
}
