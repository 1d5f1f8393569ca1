//! Booting a VM for the sake of its snapshot.

use serval_classfile::reference_kind;
use serval_runtime::snapshot::Graph;
use serval_runtime::{Class, CompileMode, Field, KnownField, KnownMethod, Obj, Result, Thread, classes, vm};

use super::{OPENS_PROPERTY, Snapshot, audit, journal, starts_afresh, values_of};
use crate::{BootError, BootOptions, boot, invoke, settings, threads};

/// The value of the properties that differ between processes. A snapshot that has it anywhere is refused.
const STAND_IN: &str = "/stand-in-for-a-property";
const PROPERTIES: [&str; 14] = [
    "java.class.path",
    "java.home",
    "java.io.tmpdir",
    "java.library.path",
    "os.version",
    "sun.boot.library.path",
    "user.country",
    "user.dir",
    "user.home",
    "user.language",
    "user.name",
    "user.script",
    "user.timezone",
    "user.variant",
];

/// Gives the content of the file. The process can do nothing else with its VM afterwards.
pub fn make(mut options: BootOptions) -> std::result::Result<Vec<u8>, BootError> {
    options.properties.extend(PROPERTIES.map(|key| (key.into(), STAND_IN.into())));
    options.config.compile = CompileMode::Never;
    // No collection may come, since no thread is there to take the references that it clears.
    (options.config.heap.max_bytes, options.config.heap.young_bytes) = (256 << 20, Some(64 << 20));
    journal::begin();
    // Its thread object is taken out of its group, so it cannot end.
    let thread = std::mem::ManuallyDrop::new(boot::create_vm(options, boot::start_afresh)?);
    let (calls, root) = prepare(&thread).map_err(|thrown| BootError(format!("{thrown:?}")))?;
    save(&thread, &calls, &root).map_err(|reason| BootError(format!("this JDK's boot cannot be saved: {reason}")))
}

fn prepare(thread: &Thread) -> Result<(Vec<u8>, Obj)> {
    link_a_concatenation(thread)?;
    detach_catalogs(thread)?;
    threads::withdraw_main_thread(thread)?;
    let (calls, arguments) = journal::end(thread)?;
    Ok((calls, thread.new_array_of(classes::OBJECT.get(), [thread.object(), Some(arguments)], Ok)?))
}

/// Nearly every program joins a text and a string with `+`, and the first to do so has classes generated for all.
fn link_a_concatenation(thread: &Thread) -> Result<()> {
    let (caller, string) = (classes::OBJECT.get(), classes::STRING.get());
    let [factory, site, lookup, method_type] =
        ["StringConcatFactory", "CallSite", "MethodHandles$Lookup", "MethodType"]
            .map(|name| Class::boot(&format!("java/lang/invoke/{name}")));
    let parameters = [lookup, string, method_type, string, classes::OBJECT_ARRAY.get()];
    let (name, its_type) = ("makeConcatWithConstants".into(), invoke::method_type(thread, site, &parameters)?);
    let bootstrap = invoke::method_handle(thread, caller, reference_kind::INVOKE_STATIC, factory, &name, its_type)?;
    let recipe = thread.new_array_of(caller, ["text\u{1}"], |recipe| thread.new_string(recipe))?;
    let site_type = invoke::method_type(thread, string, &[string])?;
    invoke::link_call_site(thread, caller, bootstrap, &name, site_type, recipe).map(drop)
}

/// When the initializer of `ClassLoaders` runs again, it finds the three loaders and their catalogs of services in
/// `ArchivedClassLoaders`, and joins them.
fn detach_catalogs(thread: &Thread) -> Result<()> {
    static CATALOGS: KnownField<Option<Obj>> = KnownField::new("jdk/internal/module/ServicesCatalog", "CLV");
    static REMOVE: KnownMethod =
        KnownMethod::new("jdk/internal/loader/AbstractClassLoaderValue", "removeAll", "(Ljava/lang/ClassLoader;)V");
    ["BOOT_LOADER", "PLATFORM_LOADER", "APP_LOADER"].into_iter().try_for_each(|name| {
        let loader: Option<Obj> = KnownField::new("jdk/internal/loader/ClassLoaders", name).get_static();
        REMOVE.call(thread, &[CATALOGS.get_static().into(), loader.into()]).map(drop)
    })
}

fn save(thread: &Thread, journal: &[u8], root: &Obj) -> std::result::Result<Vec<u8>, String> {
    static GET: KnownMethod =
        KnownMethod::new("jdk/internal/misc/VM", "getSavedProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    let names = audit::audit()?;
    // SAFETY: no other thread has been started.
    let graph = unsafe { Graph::capture(root, &starts_afresh, &is_dropped) }?;
    let usage = vm().heap.usage();
    if usage.minor.count + usage.full.count > 0 {
        return Err("it fills the heap".into());
    }
    let is_set = |name: &&String| {
        let value = thread.new_string(name).and_then(|name| GET.call(thread, &[name.into()]));
        !value.is_ok_and(|value| value.object().is_none())
    };
    if let Some(name) = names.iter().find(is_set) {
        return Err(format!("it depends on the property {name}"));
    }
    let opens = values_of(&settings().properties, OPENS_PROPERTY).collect();
    let snapshot = Snapshot { graph, journal, opens, assumed_absent: names.iter().map(String::as_str).collect() };
    let bytes = snapshot.to_bytes(&settings().jdk).map_err(|error| error.to_string())?;
    match memchr::memmem::find(&bytes, STAND_IN.as_bytes()) {
        Some(_) => Err("it keeps the value of a property".into()),
        None => Ok(bytes),
    }
}

fn is_dropped(field: &Field) -> bool {
    match (&field.class.name[..], &field.name[..]) {
        // The initializer takes its shared empty collections from here, if they are there.
        (b"java/util/ImmutableCollections", b"archivedObjects") | (b"java/lang/System", b"bootLayer") => false,
        (b"jdk/internal/loader/BuiltinClassLoader", b"ucp") | (b"jdk/internal/loader/BootLoader", b"JAVA_HOME") => true,
        _ => field.is_static() && starts_afresh(field.class),
    }
}
