//! Cutting the paths that hold a tenant which has left.
//!
//! Caches, thread state and the JDK's own registries are always cleaned. What a library's data holds may be wanted, so it
//! is cut only by force. Entries leave collections through the collections' own methods, and a null is written only where
//! the JDK expects one.

use std::sync::OnceLock;

use serval_runtime::tenant::{Cause, Hold, Link, Step, Tenant};
use serval_runtime::{Class, Field, Global, KnownField, Obj, Result, Thread, exception, fields};

use super::{call, is_a, read};

/// Each round may uncover a path that a shorter one hid.
const ROUNDS: usize = 12;

/// Fields of the JDK that hold a cache or an optional setting.
const OPTIONAL_FIELDS: [(&str, &str); 8] = [
    ("java/lang/Thread", "uncaughtExceptionHandler"),
    ("java/lang/invoke/MethodHandle", "asTypeCache"),
    ("java/security/ProtectionDomain", "classloader"),
    ("java/util/logging/Handler", "filter"),
    ("java/util/logging/Logger", "catalog"),
    ("java/util/logging/Logger$ConfigurationData", "filter"),
    ("java/util/logging/LogRecord", "thrown"),
    ("java/util/logging/LogRecord", "parameters"),
];

const SOFT_REFERENCE_CLEARED: &str = "the soft reference was cleared";
const CLASS_VALUE_REMOVED: &str = "the ClassValue entry was removed";

static STREAMS: [KnownField<Option<Obj>>; 3] = [
    KnownField::new("java/lang/System", "in"),
    KnownField::new("java/lang/System", "out"),
    KnownField::new("java/lang/System", "err"),
];
static FIRST_STREAMS: OnceLock<[Option<Global>; 3]> = OnceLock::new();

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leak {
    /// From a root to the tenant's loader, field by field.
    pub path: Vec<String>,
    /// What was done about it; `None` if it still holds.
    pub cure: Option<&'static str>,
}

impl Leak {
    /// Whether both lead through the same cache, which can hold each of an app's classes in many ways.
    fn shares_cache_with(&self, other: &Leak) -> bool {
        matches!(self.cure, Some(SOFT_REFERENCE_CLEARED | CLASS_VALUE_REMOVED))
            && self.path.first() == other.path.first()
    }
}

/// Notes the standard streams before any tenant can replace them.
pub fn remember_standard_streams() {
    FIRST_STREAMS.get_or_init(|| STREAMS.each_ref().map(|stream| stream.get_static().as_ref().map(Global::new)));
}

/// Finds what holds an evicted tenant, and cuts what may be cut. It stops the world for a walk over the heap each round.
pub fn sweep(thread: &Thread, tenant: &Tenant, force: bool) -> Vec<Leak> {
    let mut leaks: Vec<(Cause, Leak)> = Vec::new();
    for _ in 0..ROUNDS {
        leaks.retain(|(_, leak)| leak.cure.is_some());
        let mut has_cured = false;
        for hold in tenant.holds(thread) {
            // A cure may change what the path leads to.
            let (cause, path) = (hold.cause(), hold.describe(tenant));
            // A cure that throws, say because a collection changed meanwhile, leaves the path for the next sweep.
            let leak = Leak { path, cure: cure(thread, tenant, &hold, force).unwrap_or(None) };
            has_cured |= leak.cure.is_some();
            let is_same = |(known_cause, known): &(Cause, Leak)| {
                known.cure == leak.cure && (*known_cause == cause || known.shares_cache_with(&leak))
            };
            if !leaks.iter().any(is_same) {
                leaks.push((cause, leak));
            }
        }
        if !has_cured {
            break;
        }
    }
    leaks.into_iter().map(|(_, leak)| leak).collect()
}

fn field_of(step: &Step) -> Option<&'static Field> {
    if let Link::Field(field) = step.link { Some(field) } else { None }
}

fn is_field(step: &Step, class: &str, name: &str) -> bool {
    field_of(step).is_some_and(|field| field.name == name && field.class.name == class && field.class.loader.is_builtin)
}

fn clear(step: &Step) {
    field_of(step).inspect(|field| field.set(&step.holder, None::<Obj>));
}

fn cure(thread: &Thread, tenant: &Tenant, hold: &Hold, force: bool) -> Result<Option<&'static str>> {
    for index in (0..hold.steps.len()).rev() {
        if let Some(cure) = cure_at(thread, tenant, &hold.steps[..=index])? {
            return Ok(Some(cure));
        }
    }
    if !hold.is_in_jdk && !force {
        return Ok(None);
    }
    if remove_from_collection(thread, hold)? {
        return Ok(Some("removed from the collection"));
    }
    // The JDK's settable statics start as null, and are filled on demand.
    if let [step] = &hold.steps[..]
        && hold.is_in_jdk
        && field_of(step).is_some_and(|field| field.is_static() && !field.is_final())
    {
        clear(step);
        return Ok(Some("unset"));
    }
    Ok(tenant.bury(thread, hold)?.then_some("replaced by a tombstone"))
}

/// Cuts the last of these steps, if it is one that nobody can depend on.
fn cure_at(thread: &Thread, tenant: &Tenant, steps: &[Step]) -> Result<Option<&'static str>> {
    let [earlier @ .., step] = steps else { return Ok(None) };
    let holder = &step.holder;
    let before = |class: &str| earlier.iter().rev().map(|step| &step.holder).find(|object| is_a(object, class));
    let cure = if is_field(step, "java/lang/ref/Reference", "referent") {
        clear(step);
        SOFT_REFERENCE_CLEARED
    } else if OPTIONAL_FIELDS.iter().any(|(class, name)| is_field(step, class, name)) {
        clear(step);
        "cleared"
    } else if is_field(step, "java/lang/Thread", "contextClassLoader") {
        field_of(step).inspect(|field| field.set(holder, tenant.parent_loader().and_then(|parent| parent.object())));
        "the context class loader was reset"
    } else if is_field(step, "java/lang/ThreadLocal$ThreadLocalMap$Entry", "value") {
        // The key goes first and the value a round later, so that the thread never reads a live entry without its value.
        if fields::REFERENT.get(holder).is_some() {
            fields::REFERENT.set(holder, None)
        } else {
            clear(step)
        }
        "the thread-local was removed"
    } else if is_field(step, "java/lang/Throwable", "backtrace") {
        call(thread, holder, "getOurStackTrace", "()[Ljava/lang/StackTraceElement;", &[])?;
        clear(step);
        "the stack trace was kept as text"
    } else if is_field(step, "java/lang/ClassValue$Entry", "value") {
        let class_value = fields::REFERENT.get(holder).and_then(|version| read(&version, "classValue"));
        match class_value.zip(before("java/lang/Class")) {
            Some((class_value, class)) => {
                drop(call(thread, &class_value, "remove", "(Ljava/lang/Class;)V", &[class.into()])?)
            }
            None => clear(step),
        }
        CLASS_VALUE_REMOVED
    } else if is_field(step, "jdk/internal/ref/CleanerImpl$PhantomCleanableRef", "action")
        && read(holder, "action").is_some_and(|action| tenant.has_class(action.class()))
    {
        call(thread, holder, "clean", "()V", &[])?;
        "the cleaning action was run"
    } else if is_field(step, "com/sun/jmx/mbeanserver/NamedObject", "object")
        && let Some(server) = before("javax/management/MBeanServer")
    {
        call(thread, server, "unregisterMBean", "(Ljavax/management/ObjectName;)V", &[read(holder, "name").into()])?;
        "the MBean was unregistered"
    } else if is_field(step, "java/util/logging/Logger$ConfigurationData", "levelObject")
        && let Some(logger) = before("java/util/logging/Logger")
    {
        let is_root = read(logger, "parent").is_none();
        let level =
            is_root.then(|| static_object(thread, holder.class(), "java/util/logging/Level", "INFO")).transpose()?;
        call(thread, logger, "setLevel", "(Ljava/util/logging/Level;)V", &[level.flatten().into()])?;
        "the logger's level was unset"
    } else if is_field(step, "java/util/logging/Handler", "formatter") {
        let plain = thread.construct(Class::boot("java/util/logging/SimpleFormatter"), "()V", &[])?;
        field_of(step).inspect(|field| field.set(holder, Some(plain)));
        "the log handler got a plain formatter"
    } else if let Some(stream) = ["in", "out", "err"].iter().position(|name| is_field(step, "java/lang/System", name)) {
        STREAMS[stream].set_static(FIRST_STREAMS.get().and_then(|first| first[stream].as_ref()).map(Global::get));
        "the standard stream was put back"
    } else {
        return Ok(None);
    };
    Ok(Some(cure))
}

fn static_object(thread: &Thread, from: &Class, class: &str, name: &str) -> Result<Option<Obj>> {
    let class = from.loader.resolve(thread, class.as_bytes())?;
    Ok(class.fields().iter().find(|field| field.name == name).and_then(|field| field.get(&class.mirror())))
}

/// Removes the path's entry from the nearest of the JDK's collections on it.
fn remove_from_collection(thread: &Thread, hold: &Hold) -> Result<bool> {
    let is_collection = |step: &Step| {
        let holder = &step.holder;
        holder.class().loader.is_builtin && (is_a(holder, "java/util/Map") || is_a(holder, "java/util/Collection"))
    };
    let Some(nearest) = hold.steps.iter().rposition(is_collection) else { return Ok(false) };
    let below: Vec<&Obj> = hold.steps[nearest + 1..].iter().map(|step| &step.holder).chain([&hold.target]).collect();
    // A wrapper may hold the lock or the count, so it goes first; but it may also be read-only.
    let wrappers = hold.steps[..nearest].iter().rev().take_while(|step| is_collection(step)).count();
    let owner = (nearest - wrappers).checked_sub(1).map(|index| &hold.steps[index].holder);
    for step in &hold.steps[nearest - wrappers..=nearest] {
        let collection = &step.holder;
        let remove = || thread.synchronized(collection, || remove_entry(thread, collection, &below));
        match owner.map_or_else(remove, |owner| thread.synchronized(owner, remove)) {
            Err(thrown) if thrown.is(exception::UNSUPPORTED_OPERATION) => {}
            outcome => return outcome,
        }
    }
    Ok(false)
}

/// Removes the elements, or the entries with a key or value, that are among `unwanted`.
fn remove_entry(thread: &Thread, collection: &Obj, unwanted: &[&Obj]) -> Result<bool> {
    let ask = |object: &Obj, name: &str, returns: &str| {
        Ok(call(thread, object, name, &format!("()L{returns};"), &[])?.object())
    };
    let present = |object: Option<Obj>| object.ok_or_else(|| thread.null_pointer());
    let is_unwanted =
        |object: &Option<Obj>| object.as_ref().is_some_and(|object| unwanted.iter().any(|other| other.is(object)));
    let is_map = is_a(collection, "java/util/Map");
    let elements = if is_map { present(ask(collection, "entrySet", "java/util/Set")?)? } else { collection.clone() };
    let iterator = present(ask(&elements, "iterator", "java/util/Iterator")?)?;
    let mut has_removed = false;
    while call(thread, &iterator, "hasNext", "()Z", &[])?.int() != 0 {
        let element = ask(&iterator, "next", "java/lang/Object")?;
        let part = |name: &str| ask(&present(element.clone())?, name, "java/lang/Object");
        if if is_map { is_unwanted(&part("getKey")?) || is_unwanted(&part("getValue")?) } else { is_unwanted(&element) }
        {
            // The iterator runs none of the tenant's code, but that of a copy-on-write collection cannot remove.
            match call(thread, &iterator, "remove", "()V", &[]) {
                Err(thrown) if thrown.is(exception::UNSUPPORTED_OPERATION) => {
                    call(thread, &elements, "remove", "(Ljava/lang/Object;)Z", &[element.into()])?;
                }
                outcome => drop(outcome?),
            }
            has_removed = true;
        }
    }
    Ok(has_removed)
}
