//! `HotSpotDiagnosticMXBean`'s options: the few that libraries read to size caches and estimate the size of objects.

use serval_runtime::native::{self, Native};
use serval_runtime::{Class, Kind, KnownField, Obj, Result, Thread, Value, vm};

use crate::builtins::runtime::new_strings;
use crate::builtins::{constant, unsupported};

pub fn builtin(name: &str) -> Option<Native> {
    Some(match name {
        "initialize" => constant(()),
        "getAllFlagNames" => native::builtin(|thread: &Thread| new_strings(thread, options().map(|(name, ..)| name))),
        "getInternalFlagCount" => native::builtin(|_: &Thread| Ok(options().len() as i32)),
        "getFlags" => native::builtin(fill),
        _ => unsupported("changing VM options"),
    })
}

fn options() -> [(&'static str, Kind, Value); 7] {
    let (config, size) = (&vm().config, |bytes: usize| Value::Long(bytes as i64));
    [
        ("MaxHeapSize", Kind::Long, size(config.heap.max_bytes)),
        ("MaxMetaspaceSize", Kind::Long, size(config.max_metadata_bytes.unwrap_or(usize::MAX))),
        ("MaxTenuringThreshold", Kind::Long, size(config.heap.tenuring_threshold.into())),
        ("ThreadStackSize", Kind::Long, size(config.stack_bytes >> 10)),
        ("ObjectAlignmentInBytes", Kind::Long, size(8)),
        ("UseCompressedOops", Kind::Boolean, true.into()),
        ("UseCompressedClassPointers", Kind::Boolean, true.into()),
    ]
}

/// Fills `flags` with the options that have these names, or with all, and gives their number.
fn fill(thread: &Thread, names: Option<Obj>, flags: Obj) -> Result<i32> {
    static ORIGIN: KnownField<Option<Obj>> = KnownField::new("com/sun/management/VMOption$Origin", "OTHER");
    const CONSTRUCTOR: &str = "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
    ORIGIN.field().class.initialize(thread)?;
    let names: Option<Vec<String>> = names.map(|names| names.objects().flatten().map(|name| name.text()).collect());
    let is_wanted = |name: &str| names.as_ref().is_none_or(|names| names.iter().any(|wanted| wanted == name));
    let mut count = 0;
    for (name, kind, value) in options().into_iter().filter(|(name, ..)| is_wanted(name)).take(flags.length()) {
        let (name, value) = (thread.new_string(name)?, thread.box_value(kind, value)?);
        let arguments = [name.into(), value.into(), false.into(), false.into(), ORIGIN.get_static().into()];
        let class = Class::boot("com/sun/management/internal/Flag");
        flags.set_element(count, Some(thread.construct(class, CONSTRUCTOR, &arguments)?));
        count += 1;
    }
    Ok(count as i32)
}
