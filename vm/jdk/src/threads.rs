//! The `java.lang.Thread` objects of threads that Java code did not start.

use std::sync::OnceLock;

use serval_runtime::thread::native_stack_bytes;
use serval_runtime::{
    Class, Global, KnownField, KnownMethod, Obj, Result, Thread, Value, classes, exception, fields, vm,
};

const THREAD: &str = "java/lang/Thread";
const GROUP: &str = "java/lang/ThreadGroup";
const NORMAL_PRIORITY: i32 = 5;
static PARENT: KnownField<Option<Obj>> = KnownField::new(GROUP, "parent");
static NAMED: KnownMethod = KnownMethod::new(THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
static NUMBERED: KnownMethod = KnownMethod::new(THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V");
static ADD: KnownMethod = KnownMethod::new(GROUP, "add", "(Ljava/lang/Thread;)V");

static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

/// Gives an attached thread its `java.lang.Thread`. The defaults are a numbered name and the group "main".
pub fn new_thread_object(thread: &Thread, name: Option<&str>, group: Option<Obj>, daemon: bool) -> Result<()> {
    let group = group.unwrap_or_else(main_group);
    construct(thread, name, &group, daemon)
        .and_then(|object| ADD.call(thread, &[group.into(), object.into()]))
        .map(drop)
        .inspect_err(|_| thread.end())
}

/// Runs `work` on a new daemon thread of the system group.
pub(crate) fn start_service(
    thread: &Thread,
    name: &'static str,
    work: impl FnOnce(&Thread) + Send + 'static,
) -> Result<()> {
    let (started, has_started) = std::sync::mpsc::sync_channel(1);
    let run = move || {
        let Ok(thread) = Thread::attach() else { return };
        if new_thread_object(&thread, Some(name), system_group(), true).is_ok() {
            let _ = started.send(());
            work(&thread);
        }
    };
    let builder = std::thread::Builder::new().name(name.into()).stack_size(native_stack_bytes(vm().config.stack_bytes));
    match thread.outside(move || builder.spawn(run).is_ok() && has_started.recv().is_ok()) {
        true => Ok(()),
        false => Err(thread.throw(exception::INTERNAL, format!("the thread \"{name}\" could not start"))),
    }
}

/// The library itself adds this thread to its group.
pub(crate) fn create_main_thread(thread: &Thread) -> Result<()> {
    let system = thread.construct(Class::boot(GROUP), "()V", &[])?;
    let arguments = [Value::Object(None), system.into(), thread.new_string("main")?.into()];
    let descriptor = "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    let main = thread.construct(Class::boot(GROUP), descriptor, &arguments)?;
    MAIN_GROUP.get_or_init(|| Global::new(&main));
    construct(thread, Some("main"), &main, false).map(drop)
}

/// Makes this thread the one that a snapshot was taken on.
pub(crate) fn adopt_main_thread(thread: &Thread, object: &Obj) {
    static OF_THREAD: KnownField<Option<Obj>> = KnownField::new(THREAD, "group");
    MAIN_GROUP.get_or_init(|| Global::new(&OF_THREAD.get(object).expect("a thread that has not ended has a group")));
    thread.adopt(object);
}

/// Takes the main thread out of its group again, as it was before the library's first phase.
pub(crate) fn withdraw_main_thread(thread: &Thread) -> Result<()> {
    static REMOVE: KnownMethod = KnownMethod::new(GROUP, "remove", "(Ljava/lang/Thread;)V");
    static EXPECT: KnownMethod = KnownMethod::new(GROUP, "addUnstarted", "()V");
    REMOVE.call(thread, &[main_group().into(), thread.object().into()])?;
    EXPECT.call(thread, &[main_group().into()]).map(drop)
}

fn main_group() -> Obj {
    MAIN_GROUP.get().expect("the main thread comes first").get()
}

/// The group of the VM's own threads.
pub(crate) fn system_group() -> Option<Obj> {
    PARENT.get(&main_group())
}

/// The constructor copies from the current thread, which is the one being constructed.
fn construct(thread: &Thread, name: Option<&str>, group: &Obj, daemon: bool) -> Result<Obj> {
    let constructor = if name.is_some() { &NAMED } else { &NUMBERED };
    let name = name.map(|name| thread.new_string(name)).transpose()?;
    let object = thread.new_object(classes::THREAD.get())?;
    fields::THREAD_PRIORITY.set(&object, NORMAL_PRIORITY);
    fields::THREAD_DAEMON.set(&object, daemon);
    thread.adopt(&object);
    let constructed = thread.call(constructor.get(), &[(&object).into(), group.into(), name.into()]);
    fields::THREAD_DAEMON.set(&object, daemon);
    constructed.map(|_| object)
}
