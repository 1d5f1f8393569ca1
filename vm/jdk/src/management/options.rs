//! `HotSpotDiagnosticMXBean`'s options: those that libraries read to size caches and buffers, to estimate the size of
//! objects and to tell which collector runs. Each says what is true of Serval, whatever tuning was asked for.

use serval_runtime::native::{self, Native};
use serval_runtime::{Class, CompileMode, Kind, KnownField, Obj, Result, Thread, Value, backtrace, vm};

use crate::builtins::runtime::new_strings;
use crate::builtins::{constant, unsupported};
use crate::settings;

pub fn builtin(name: &str) -> Option<Native> {
    Some(match name {
        "initialize" => constant(()),
        "getAllFlagNames" => {
            native::builtin(|thread: &Thread| new_strings(thread, options().iter().map(|option| option.0)))
        }
        "getInternalFlagCount" => native::builtin(|_: &Thread| Ok(options().len() as i32)),
        "getFlags" => native::builtin(fill),
        _ => unsupported("changing VM options"),
    })
}

enum Setting {
    Switch(bool),
    Number(i64),
    Percentage(f64),
    Text(&'static str),
}

const ALWAYS_ON: &str = "UseSerialGC UseCompressedOops UseCompressedClassPointers CompactStrings UseContainerSupport \
    ClassUnloading UseTLAB ShowCodeDetailsInExceptionMessages DisableAttachMechanism";
const ALWAYS_OFF: &str = "UseG1GC UseParallelGC UseZGC UseShenandoahGC UseStringDeduplication UseBiasedLocking \
    ExplicitGCInvokesConcurrent AlwaysPreTouch UseLargePages UseNUMA TieredCompilation OmitStackTraceInFastThrow \
    EnableContended CrashOnOutOfMemoryError HeapDumpBeforeFullGC HeapDumpAfterFullGC FlightRecorder UsePerfData";

/// Options that the launcher has a short name for.
const SHORT_NAMES: [(&str, &str); 5] = [
    ("MaxHeapSize", "-Xmx"),
    ("InitialHeapSize", "-Xms"),
    ("MaxNewSize", "-Xmn"),
    ("NewSize", "-Xmn"),
    ("ThreadStackSize", "-Xss"),
];

fn options() -> Vec<(&'static str, Setting)> {
    use Setting::{Number, Percentage, Switch, Text};
    let (config, size) = (&vm().config, |bytes: usize| Number(bytes as i64));
    let (heap, shares) = (&config.heap, config.memory_shares);
    let property = |key: &str, default: i64| {
        let given = settings().properties.iter().rfind(|property| property.0 == key);
        Number(given.and_then(|property| property.1.parse().ok()).unwrap_or(default))
    };
    let mut options = vec![
        ("MaxHeapSize", size(heap.max_bytes)),
        ("InitialHeapSize", size(heap.initial_bytes.unwrap_or(0))),
        ("NewSize", size(heap.young_bytes.unwrap_or(0))),
        ("MaxNewSize", size(vm().heap.max_young_bytes())),
        ("MaxRAMPercentage", Percentage(shares.usual_percent())),
        ("MinRAMPercentage", Percentage(shares.small_machine_percent())),
        ("MaxMetaspaceSize", size(config.max_metadata_bytes.unwrap_or(usize::MAX))),
        ("MaxDirectMemorySize", property("sun.nio.MaxDirectMemorySize", 0)),
        ("ReservedCodeCacheSize", size(serval_runtime::compiled::MAX_CODE_BYTES)),
        ("MaxTenuringThreshold", size(heap.tenuring_threshold.into())),
        ("ThreadStackSize", size(config.stack_bytes >> 10)),
        ("MaxJavaStackTraceDepth", size(backtrace::MAX_DEPTH)),
        ("ObjectAlignmentInBytes", size(serval_heap::OBJECT_ALIGNMENT)),
        ("ContendedPaddingWidth", Number(0)),
        ("G1HeapRegionSize", Number(0)),
        ("AutoBoxCacheMax", property("java.lang.Integer.IntegerCache.high", 128)),
        ("ActiveProcessorCount", Number(config.processors.map_or(-1, |count| count.get().into()))),
        ("UseCompiler", Switch(config.compile != CompileMode::Never)),
        ("PrintCompilation", Switch(config.print_compilation)),
        ("PrintGC", Switch(config.verbose_gc)),
        ("PrintGCDetails", Switch(config.verbose_gc)),
        ("DisableExplicitGC", Switch(!config.explicit_collections)),
        ("ExitOnOutOfMemoryError", Switch(config.exit_on_out_of_memory)),
        ("HeapDumpOnOutOfMemoryError", Switch(config.dump_on_out_of_memory)),
        ("HeapDumpPath", Text(&config.heap_dump_path)),
        ("OnError", Text("")),
        ("OnOutOfMemoryError", Text("")),
        ("NativeMemoryTracking", Text("off")),
    ];
    options.extend(ALWAYS_ON.split_whitespace().map(|name| (name, Switch(true))));
    options.extend(ALWAYS_OFF.split_whitespace().map(|name| (name, Switch(false))));
    options
}

fn was_given(name: &str) -> bool {
    let short_name = SHORT_NAMES.iter().find(|names| names.0 == name).map(|names| names.1);
    settings().vm_arguments.iter().any(|argument| match argument.strip_prefix("-XX:") {
        Some(flag) => flag.trim_start_matches(['+', '-']).split('=').next() == Some(name),
        None => short_name.is_some_and(|short_name| argument.starts_with(short_name)),
    })
}

/// Fills `flags` with the options that have these names, or with all, and gives their number.
fn fill(thread: &Thread, names: Option<Obj>, flags: Obj) -> Result<i32> {
    const ORIGIN: &str = "com/sun/management/VMOption$Origin";
    static DEFAULT: KnownField<Option<Obj>> = KnownField::new(ORIGIN, "DEFAULT");
    static GIVEN: KnownField<Option<Obj>> = KnownField::new(ORIGIN, "VM_CREATION");
    const CONSTRUCTOR: &str = "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
    Class::boot(ORIGIN).initialize(thread)?;
    let names: Option<Vec<String>> = names.map(|names| names.objects().flatten().map(|name| name.text()).collect());
    let is_wanted = |name: &str| names.as_ref().is_none_or(|names| names.iter().any(|wanted| wanted == name));
    let mut count = 0;
    for (name, setting) in options().into_iter().filter(|(name, _)| is_wanted(name)).take(flags.length()) {
        let value: Value = match setting {
            Setting::Switch(is_on) => thread.box_value(Kind::Boolean, is_on.into())?.into(),
            Setting::Number(number) => thread.box_value(Kind::Long, Value::Long(number))?.into(),
            Setting::Percentage(percent) => thread.box_value(Kind::Double, Value::Double(percent))?.into(),
            Setting::Text(text) => thread.new_string(text)?.into(),
        };
        let origin = if was_given(name) { &GIVEN } else { &DEFAULT };
        let arguments =
            [thread.new_string(name)?.into(), value, false.into(), false.into(), origin.get_static().into()];
        let class = Class::boot("com/sun/management/internal/Flag");
        flags.set_element(count, Some(thread.construct(class, CONSTRUCTOR, &arguments)?));
        count += 1;
    }
    Ok(count as i32)
}
