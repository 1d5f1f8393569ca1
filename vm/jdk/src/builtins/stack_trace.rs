//! Stack traces: `Throwable`, `StackTraceElement` and the message of a `NullPointerException`.

use serval_runtime::native::{Native, builtin};
use serval_runtime::{KnownClass, KnownField, Obj, Result, StackFrame, Thread, backtrace};

use super::class::name_of;

const NATIVE_LINE: i32 = -2;
const UNKNOWN_LINE: i32 = -1;

const ELEMENT: &str = "java/lang/StackTraceElement";
static ELEMENT_CLASS: KnownClass = KnownClass::new(ELEMENT);
static CLASS: KnownField<Option<Obj>> = KnownField::new(ELEMENT, "declaringClassObject");
static CLASS_NAME: KnownField<Option<Obj>> = KnownField::new(ELEMENT, "declaringClass");
static LOADER_NAME: KnownField<Option<Obj>> = KnownField::new(ELEMENT, "classLoaderName");
static MODULE_NAME: KnownField<Option<Obj>> = KnownField::new(ELEMENT, "moduleName");
static MODULE_VERSION: KnownField<Option<Obj>> = KnownField::new(ELEMENT, "moduleVersion");
static METHOD_NAME: KnownField<Option<Obj>> = KnownField::new(ELEMENT, "methodName");
static FILE_NAME: KnownField<Option<Obj>> = KnownField::new(ELEMENT, "fileName");
static LINE: KnownField<i32> = KnownField::new(ELEMENT, "lineNumber");
static NAME_OF_LOADER: KnownField<Option<Obj>> = KnownField::new("java/lang/ClassLoader", "name");

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "fillInStackTrace" => builtin(|thread: &Thread, this: Obj| backtrace::fill_in(thread, &this).map(|()| this)),
        "initStackTraceElements" => builtin(|thread: &Thread, elements: Obj, throwable: Obj| {
            let mut pairs = elements.objects().flatten().zip(backtrace::of(&throwable));
            pairs.try_for_each(|(element, frame)| describe(thread, &element, frame))
        }),
        "getExtendedNPEMessage" => builtin(|thread: &Thread, this: Obj| {
            let top = backtrace::of(&this).first().copied().filter(|_| !backtrace::has_hidden_top(&this));
            let explain = |StackFrame { method, bci }| serval_classfile::null_message(method.pool().file, method, bci);
            top.and_then(explain).map(|message| thread.new_string(&message)).transpose()
        }),
        _ => return None,
    })
}

/// A `StackTraceElement[]`. The caller keeps the frames' classes loaded.
pub(crate) fn new_trace(thread: &Thread, frames: &[StackFrame]) -> Result<Obj> {
    thread.new_array_of(ELEMENT_CLASS.get(), frames, |frame| {
        let element = thread.new_object(ELEMENT_CLASS.get())?;
        describe(thread, &element, *frame).map(|()| element)
    })
}

/// Fills in a `StackTraceElement`.
pub(crate) fn describe(thread: &Thread, element: &Obj, frame: StackFrame) -> Result<()> {
    let (method, class) = (frame.method, frame.method.class);
    let intern = |text: &String| Ok(thread.new_string(text)?.intern());
    CLASS.set(element, Some(class.mirror()));
    CLASS_NAME.set(element, Some(name_of(thread, class)?));
    LOADER_NAME.set(element, class.loader.object().and_then(|loader| NAME_OF_LOADER.get(&loader)));
    if let Some(module) = class.package.module() {
        MODULE_NAME.set(element, Some(intern(&module.name)?));
        MODULE_VERSION.set(element, module.version.as_ref().map(intern).transpose()?);
    }
    METHOD_NAME.set(element, Some(thread.intern_name(&method.name)?));
    FILE_NAME.set(element, class.class_file().source_file.as_ref().map(|file| thread.intern_name(file)).transpose()?);
    LINE.set(element, if method.is_native() { NATIVE_LINE } else { frame.line().map_or(UNKNOWN_LINE, i32::from) });
    Ok(())
}
