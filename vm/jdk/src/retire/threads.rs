//! Ending a tenant's threads, and bringing shared ones out of its code.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serval_runtime::tenant::{Force, THREAD_TARGET, Tenant};
use serval_runtime::{Class, KnownField, Obj, Result, Thread, fields};

use super::{call, is_a, read};

/// How long threads get to end after an interrupt, and then after being unwound in a way that is sound.
const PATIENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
const GIVE_UP: Duration = Duration::from_secs(5);

/// A thread that has something to do with the tenant.
struct Suspect {
    object: Obj,
    name: String,
    /// It may be the tenant's own.
    is_candidate: bool,
    is_in_code: bool,
    /// Sockets that its frames refer to, and so may be blocked on.
    sockets: Vec<Obj>,
}

/// Runs the tenant's shutdown hooks, ends its threads and lets go of its loader. This takes a bounded time. It gives a
/// sentence for each thing that the tenant should have done itself, or that could not be done.
pub fn evict(thread: &Thread, tenant: &Arc<Tenant>) -> Vec<String> {
    let mut report = Vec::new();
    // An evicted thread cannot do this itself: initializing polls, and each poll asks for the error again.
    if let Err(thrown) = Class::boot("java/lang/ThreadDeath").initialize(thread) {
        report.push(format!("its threads may not stop: {thrown}"));
    }
    let former = thread.work_for(Some(tenant.clone()));
    if let Err(thrown) = run_shutdown_hooks(thread, tenant) {
        report.push(format!("its shutdown hooks could not be run: {thrown}"));
    }
    thread.work_for(former);
    end_threads(thread, tenant, &mut report);
    tenant.release();
    report
}

/// The classes whose code a thread was made to run.
fn entry_classes(object: &Obj) -> impl Iterator<Item = &'static Class> {
    [Some(object.class()), THREAD_TARGET.get(object).map(|target| target.class())].into_iter().flatten()
}

fn run_shutdown_hooks(thread: &Thread, tenant: &Tenant) -> Result<()> {
    static HOOKS: KnownField<Option<Obj>> = KnownField::new("java/lang/ApplicationShutdownHooks", "hooks");
    let own = thread.synchronized(&HOOKS.field().class.mirror(), || {
        let Some(hooks) = HOOKS.get_static() else { return Ok(Vec::new()) };
        let table = read(&hooks, "table");
        let keys = table.iter().flat_map(|table| table.objects().step_by(2)).flatten();
        let own: Vec<Obj> = keys.filter(|hook| entry_classes(hook).any(|class| tenant.has_class(class))).collect();
        for hook in &own {
            call(thread, &hooks, "remove", "(Ljava/lang/Object;)Ljava/lang/Object;", &[hook.into()])?;
        }
        Ok(own)
    })?;
    own.iter().try_for_each(|hook| call(thread, hook, "start", "()V", &[]).map(drop))?;
    let deadline = Instant::now() + GIVE_UP;
    let left = || deadline.saturating_duration_since(Instant::now()).as_millis().max(1) as i64;
    own.iter().try_for_each(|hook| call(thread, hook, "join", "(J)V", &[left().into()]).map(drop))
}

fn survey(thread: &Thread, tenant: &Tenant) -> Vec<Suspect> {
    thread.stop_world(|threads| {
        let suspect = |other: &&Thread| {
            let object = other.object().filter(|_| other.id != thread.id)?;
            let is_own_code = entry_classes(&object).any(|class| tenant.has_class(class));
            let is_candidate = other.was_started.get() && (is_own_code || tenant.has_thread(other));
            let is_in_code = tenant.is_on_stack(other);
            if !is_candidate && !is_in_code {
                return None;
            }
            // SAFETY: the world is stopped.
            let mut sockets = unsafe { other.held_objects() };
            sockets.retain(|held| held.class().name == "sun/nio/ch/NioSocketImpl");
            Some(Suspect { name: other.name(), object, is_candidate, is_in_code, sockets })
        };
        threads.iter().filter_map(suspect).collect()
    })
}

/// Takes from the tenant the threads that it merely started: those that shared code made, or holds the pool or timer of.
fn disown_shared(thread: &Thread, tenant: &Tenant, suspects: &mut [Suspect]) {
    let is_doubtful = |suspect: &&mut Suspect| {
        suspect.is_candidate && !entry_classes(&suspect.object).any(|class| tenant.has_class(class))
    };
    let doubtful: Vec<&mut Suspect> = suspects.iter_mut().filter(is_doubtful).collect();
    if doubtful.is_empty() {
        return;
    }
    let objects: Vec<Obj> = doubtful.iter().map(|suspect| suspect.object.clone()).collect();
    for (suspect, is_held) in doubtful.into_iter().zip(tenant.shared_among(thread, &objects)) {
        let is_librarys = entry_classes(&suspect.object).any(|class| !class.loader.is_builtin);
        let is_jdks = read(&suspect.object, "group").is_some_and(|group| read(&group, "parent").is_none())
            || is_a(&suspect.object, "jdk/internal/misc/InnocuousThread");
        if is_held || is_librarys || is_jdks {
            suspect.is_candidate = false;
            Thread::with_peer(&suspect.object, Thread::disown);
        }
    }
}

fn end_threads(thread: &Thread, tenant: &Arc<Tenant>, report: &mut Vec<String>) {
    let began = Instant::now();
    // Identity hashes of the threads that have been judged and asked to stop.
    let mut asked = rustc_hash::FxHashSet::default();
    let mut names = Vec::new();
    let remaining = loop {
        let mut suspects = survey(thread, tenant);
        if suspects.iter().any(|suspect| !asked.contains(&suspect.object.identity_hash())) {
            disown_shared(thread, tenant, &mut suspects);
        }
        suspects.retain(|suspect| suspect.is_candidate || suspect.is_in_code);
        let waited = began.elapsed();
        if suspects.is_empty() || waited > GIVE_UP {
            break suspects;
        }
        for suspect in &suspects {
            // What these throw changes nothing: the next step is harsher anyway.
            if asked.insert(suspect.object.identity_hash()) {
                names.push(suspect.name.clone());
                let _ = ask_to_stop(thread, suspect);
            }
            if waited > PATIENCE[0] {
                let force = if waited > PATIENCE[1] { Force::LastResort } else { Force::Sound };
                Thread::with_peer(&suspect.object, |other| tenant.evict(other, suspect.is_candidate, force));
                suspect.sockets.iter().for_each(|socket| drop(call(thread, socket, "close", "()V", &[])));
            }
        }
        drop(suspects);
        thread.outside(|| std::thread::sleep((waited / 2).clamp(Duration::from_millis(2), Duration::from_millis(200))));
    };
    let listed = |names: &[String]| match names {
        _ if names.len() > 5 => format!("{:?} and {} more", &names[..5], names.len() - 5),
        _ => format!("{names:?}"),
    };
    if !names.is_empty() {
        report.push(format!("it left threads running, which were stopped: {}", listed(&names)));
    }
    if !remaining.is_empty() {
        let names: Vec<_> = remaining.into_iter().map(|suspect| suspect.name).collect();
        report.push(format!("threads in native or shared code will stop when that returns: {}", listed(&names)));
    }
}

/// Interrupts a thread, and shuts down the tenant's own pool, which would otherwise go on waiting for work.
fn ask_to_stop(thread: &Thread, suspect: &Suspect) -> Result<()> {
    let object = &suspect.object;
    let is_jdks = |object: &Obj| object.class().loader.is_builtin;
    if suspect.is_candidate {
        let worker =
            THREAD_TARGET.get(object).filter(|target| is_a(target, "java/util/concurrent/ThreadPoolExecutor$Worker"));
        let pool = worker.and_then(|worker| read(&worker, "this$0"));
        let pool = pool.or_else(|| read(object, "pool").filter(|pool| is_a(pool, "java/util/concurrent/ForkJoinPool")));
        // An override is the tenant's code, which may hang.
        if let Some(pool) = pool.filter(is_jdks) {
            call(thread, &pool, "shutdownNow", "()Ljava/util/List;", &[])?;
        }
    }
    if object.class().find_method(b"interrupt", b"()V").is_some_and(|method| method.class.loader.is_builtin) {
        return call(thread, object, "interrupt", "()V", &[]).map(drop);
    }
    fields::THREAD_INTERRUPTED.set(object, true);
    Thread::with_peer(object, Thread::wake);
    Ok(())
}
