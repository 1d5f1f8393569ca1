//! Finds what would remain of old code after a swap, and would not be replaced by the next call.
//!
//! - The effect of a method that ran under a static initializer, or while the embedder set something up.
//! - An object that is still held, and whose constructor ran the method.
//! - A lambda object that is still held, and whose body or method reference has no counterpart in the new version.
//! - A loop that a thread stays in.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashSet;
use serval_classfile::opcode::INVOKESTATIC;
use serval_classfile::{Instruction, instructions};

use super::revision::{Revision, member_at, members};
use super::{State, Swaps, label};
use crate::interpreter::{Quickened, Site};
use crate::{Class, Method, StackFrame, Thread, compiled, tenant};

/// A loop counts as lasting if a thread is in it at each of this many looks.
const LOOKS: u32 = 5;
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(10);

/// After this many calls, a method that stays interpreted is no longer watched at each.
const WATCHED_CALLS: u32 = 2 * compiled::HOT;

/// Where a method has run.
#[derive(Default)]
pub(super) struct Runs {
    /// The body that ran, and words that say when.
    set_up: Option<(&'static Method, String)>,
    /// Under the constructors of these classes.
    constructing: Vec<&'static Class>,
    /// The [clock](State::clock) when its calls stopped being reported.
    unwatched_since: Option<u32>,
}

/// Called at each interpreted call of a swappable method, whose frame is the thread's newest.
pub(crate) fn note_call(thread: &Thread, method: &'static Method) {
    let Some(swaps) = method.class.loader.swaps.get() else { return };
    let (mut occasion, mut constructing) = (None, vec![]);
    thread.walk(|StackFrame { method: caller, .. }| {
        let is_caller = |(class, name, _): &&(&str, &str, &str)| caller.name == *name && caller.class.name == *class;
        if caller.name == "<clinit>" {
            occasion = Some(format!("while {} was initialized", caller.class));
        } else if let Some((_, _, words)) = swaps.rules.set_up_methods.iter().find(is_caller) {
            occasion = Some((*words).to_owned());
        } else if caller.is_constructor() && std::ptr::eq(caller.class.loader, method.class.loader) {
            // One that unloads alone cannot be remembered.
            constructing.extend(Some(caller.class).filter(|class| class.shares_storage(method.class)));
        }
        if occasion.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    if occasion.is_some() && !method.is_constructor() || method.body().invocations.load(Relaxed) > WATCHED_CALLS {
        method.quickened().unreported.store(Quickened::UNREPORTED, Relaxed);
        note_unwatched(method);
    }
    if occasion.is_some() || !constructing.is_empty() {
        let mut state = swaps.state.lock();
        if let Some(words) = occasion {
            state.runs.entry(key(method)).or_default().set_up.get_or_insert_with(|| (method, format!("ran {words}")));
            state.suspect_unwatched(&words);
        }
        let now = state.clock;
        state.note_construction(method, now);
        let runs = state.runs.entry(key(method)).or_default();
        constructing.retain(|class| !runs.constructing.contains(class));
        runs.constructing.extend(constructing);
    }
}

/// Called before any static initializer. That of an app's library may call back into the app.
pub(crate) fn note_initializer(class: &Class) {
    if let Some(swaps) = class.loader.swaps.get().filter(|_| !class.is_hidden) {
        swaps.state.lock().suspect_unwatched(&format!("while {class} was initialized"));
    }
}

/// Called when a method can run without [`note_call`] from now on: it is in compiled code, or no longer worth watching.
pub(crate) fn note_unwatched(method: &'static Method) {
    if let Some(swaps) = method.class.loader.swaps.get().filter(|_| method.class.is_swappable()) {
        let state = &mut *swaps.state.lock();
        state.unwatched.insert(method.address(), method);
        let since = &mut state.runs.entry(key(method)).or_default().unwatched_since;
        if since.is_none() {
            *since = Some(state.clock);
            state.clock += 1;
        }
        state.note_construction(method, u32::MAX);
    }
}

impl State {
    /// Something is being set up, and library code or a lambda can lead to any of these unseen.
    fn suspect_unwatched(&mut self, words: &str) {
        for method in std::mem::take(&mut self.unwatched).into_values().filter(|&method| method.current() == method) {
            let set_up = &mut self.runs.entry(key(method)).or_default().set_up;
            set_up.get_or_insert_with(|| (method, format!("may have run {words}")));
        }
    }

    fn note_construction(&mut self, method: &'static Method, time: u32) {
        if method.is_constructor() && may_call_back(method) {
            let (_, latest) = self.constructed.entry(method.class.address()).or_insert((method.class, time));
            *latest = time.max(*latest);
        }
    }
}

/// False if it calls only constructors and static methods of the JDK, and gives them no object.
fn may_call_back(method: &Method) -> bool {
    let mut code = method.code.iter().flat_map(|code| instructions(&code.bytes));
    code.any(|(_, instruction)| match instruction {
        Instruction::Invoke { opcode, index } => {
            let (owner, name, descriptor) = member_at(method.pool().file, index);
            let takes_objects = descriptor.iter().take_while(|&&letter| letter != b')').any(|&letter| letter == b'L');
            takes_objects || !owner.starts_with(b"java/") || opcode != INVOKESTATIC && name != "<init>"
        }
        other => matches!(other, Instruction::InvokeDynamic(_)),
    })
}

/// The same for all bodies of a method.
fn key(method: &Method) -> (u32, u32) {
    (method.class.address(), method.key)
}

/// Runs `commit` with the world stopped, or says what would remain.
pub(super) fn unless_any(
    thread: &Thread,
    swaps: &Swaps,
    revisions: &[Revision],
    commit: impl Fn(),
) -> Result<(), String> {
    let outdated: Vec<&'static Method> =
        revisions.iter().flat_map(|revision| revision.changed.iter().chain(&revision.removed)).copied().collect();
    tenant::prepare_search();
    let mut looks = 1;
    loop {
        let looping = thread.stop_world(|threads| {
            if let Some(reason) = set_up_by(swaps, &outdated) {
                return Err(reason);
            }
            let looping = threads.iter().find_map(|other| lasting_loop(swaps, other, &outdated));
            if looping.is_none() {
                held_objects(swaps, threads, revisions, &outdated).map_or(Ok(()), Err)?;
                commit();
            }
            Ok(looping)
        })?;
        match looping {
            None => return Ok(()),
            Some(reason) if looks == LOOKS => return Err(reason),
            Some(_) => thread.outside(|| std::thread::sleep(PAUSE_BETWEEN_LOOKS)),
        }
        looks += 1;
    }
}

fn set_up_by(swaps: &Swaps, outdated: &[&'static Method]) -> Option<String> {
    let mut pending: Vec<_> = swaps.state.lock().runs.values().filter_map(|runs| runs.set_up.clone()).collect();
    let mut seen: FxHashSet<_> = pending.iter().map(|(method, _)| key(method)).collect();
    while let Some((method, occasion)) = pending.pop() {
        if outdated.iter().any(|other| key(other) == key(method)) {
            return Some(format!("{} {occasion}", label(method.class, &method.name)));
        }
        // This one is no longer watched, so it may have led to a compiled method on a later occasion.
        let is_hot = |callee: &&'static Method| {
            callee.class.is_swappable() && callee.existing_body().is_some() && compiled::heat(callee) >= compiled::HOT
        };
        let unwatched = callees(method).map(Method::current).filter(is_hot).filter(|callee| seen.insert(key(callee)));
        pending.extend(unwatched.map(|callee| (callee, occasion.clone())));
    }
    None
}

/// As far as the interpreter has seen them.
fn callees(method: &'static Method) -> impl Iterator<Item = &'static Method> {
    let sites = method.code.iter().flat_map(|code| instructions(&code.bytes)).map(|(bci, _)| method.site(bci));
    sites.flat_map(|site| match site {
        Site::DirectCall(callee) => vec![callee],
        Site::VirtualCall { method, receivers, .. } => {
            let classes = receivers.classes.into_iter().filter(|(class, _)| class.is_subtype_of(method.class));
            classes.filter_map(|(class, _)| class.selection(method)).collect()
        }
        _ => vec![],
    })
}

fn lasting_loop(swaps: &Swaps, thread: &Thread, outdated: &[&'static Method]) -> Option<String> {
    let methods: Vec<&Method> = thread.stack().iter().map(|frame| frame.method).collect();
    let is_brief = |method: &&Method| {
        swaps.rules.brief_methods.iter().any(|(class, name)| method.name == *name && method.class.name == *class)
    };
    let has_loop = |method: &Method| {
        let mut code = method.code.iter().flat_map(|code| instructions(&code.bytes));
        code.any(|(bci, instruction)| instruction.targets().any(|target| target <= bci))
    };
    let stuck =
        methods.iter().find(|method| outdated.iter().any(|other| key(other) == key(method)) && has_loop(method))?;
    (!methods.iter().any(is_brief))
        .then(|| format!("the thread \"{}\" stays in a loop of {}", thread.name(), label(stuck.class, &stuck.name)))
}

fn held_objects(
    swaps: &Swaps,
    threads: &[&Thread],
    revisions: &[Revision],
    outdated: &[&'static Method],
) -> Option<String> {
    let mut suspects: Vec<(&'static Class, String)> = vec![];
    for method in outdated {
        let state = swaps.state.lock();
        let made = state.runs.get(&key(method)).into_iter().flat_map(|runs| &runs.constructing);
        let name = label(method.class, &method.name);
        suspects.extend(made.map(|class| (*class, format!("{name} helped to make a {class} that is still in use"))));
        let since = state.runs.get(&key(method)).and_then(|runs| runs.unwatched_since).unwrap_or(u32::MAX);
        for &(class, _) in state.constructed.values().filter(|(_, latest)| *latest > since) {
            suspects.push((class, format!("{name} may have helped to make a {class} that is still in use")));
        }
    }
    for Revision { class, lost_targets, .. } in revisions.iter().filter(|revision| !revision.lost_targets.is_empty()) {
        // A proxy may name an inherited method through another class.
        let calls_lost = |proxy: &&Class| {
            let mut called = members(proxy.class_file()).into_iter();
            called.any(|(_, name, descriptor)| lost_targets.contains(&(name, descriptor)))
        };
        let is_proxy = |other: &&Class| other.is_hidden && other.file.is_some() && other.name.starts_with(&class.name);
        let proxies = class.storage.classes().into_iter().filter(is_proxy).filter(calls_lost);
        let reason = format!("{class} no longer has a lambda that is still in use");
        suspects.extend(proxies.map(|proxy| (proxy, reason.clone())));
    }
    let classes: Vec<&Class> = suspects.iter().map(|(class, _)| *class).collect();
    let held = (!classes.is_empty()).then(|| tenant::find_held(threads, &classes))??;
    Some(suspects.swap_remove(held).1)
}
