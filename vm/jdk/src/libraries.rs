//! Native libraries: loading them, and finding the C function of a native method.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use serval_runtime::native::{self, Native};
use serval_runtime::{KnownField, KnownMethod, Method, Obj, Result, Thread, exception};

use crate::scheduled;

/// The JDK's libraries whose native methods are all builtins. Loading one does nothing.
const BUILT_IN: [&str; 2] = ["jimage", "management"];
const JNI_VERSION_1_1: i32 = 0x0001_0001;

const LIBRARY: &str = "jdk/internal/loader/NativeLibraries$NativeLibraryImpl";
static HANDLE: KnownField<i64> = KnownField::new(LIBRARY, "handle");
static VERSION: KnownField<i32> = KnownField::new(LIBRARY, "jniVersion");

static LIBJAVA: OnceLock<Library> = OnceLock::new();
static HOST_NATIVES: OnceLock<HostNatives> = OnceLock::new();

type HostNatives = fn(&'static Method) -> Option<Native>;

/// Lets the program that embeds the VM supply native methods. It is asked before any library.
pub fn set_host_natives(find: HostNatives) {
    HOST_NATIVES.get_or_init(|| find);
}

/// Loads `libjava`, which the class library needs before it can load libraries itself.
pub(crate) fn load_java(home: &Path) -> std::result::Result<(), String> {
    // Unless this program answers to the name `libjvm.so`, the dynamic linker would go looking for HotSpot.
    if Library::PROGRAM.find("JVM_FindLibraryEntry").is_none() {
        return Err("this program was not linked to export JVM_* under the name libjvm.so".into());
    }
    let library = Library::open(&home.join("lib/libjava.so"))?;
    LIBJAVA.get_or_init(|| library);
    Ok(())
}

/// The implementation of a native method that is not a builtin.
pub(crate) fn bind(thread: &Thread, method: &'static Method) -> Result<Native> {
    if let Some(native) = builtin(method).or_else(|| HOST_NATIVES.get()?(method)) {
        return Ok(native);
    }
    for name in serval_jni::symbol_names(method) {
        if let Some(function) = find_function(thread, method, &name)? {
            // SAFETY: the name ties it to this method, and the library lives as long as the method's loader.
            let native = unsafe { serval_jni::bind(method, function, scheduled::runs_anywhere(method)) };
            return Ok(scheduled::adapt(method, native));
        }
    }
    Err(thread.throw(exception::UNSATISFIED_LINK, format!("'{method}'")))
}

fn find_function(thread: &Thread, method: &Method, name: &str) -> Result<Option<usize>> {
    static FIND: KnownMethod =
        KnownMethod::new("java/lang/ClassLoader", "findNative", "(Ljava/lang/ClassLoader;Ljava/lang/String;)J");
    let loader = method.class.loader;
    let libjava = LIBJAVA.get().filter(|_| loader.is_bootstrap());
    if let Some(function) = libjava.and_then(|library| thread.outside(|| library.find(name))) {
        return Ok(Some(function));
    }
    let function = FIND.call(thread, &[loader.object().into(), thread.new_string(name)?.into()])?.long();
    Ok(Some(function as usize).filter(|function| *function != 0))
}

fn builtin(method: &Method) -> Option<Native> {
    if method.class.name != "jdk/internal/loader/NativeLibraries" || !method.class.loader.is_bootstrap() {
        return None;
    }
    Some(match str::from_utf8(&method.name).ok()? {
        "load" => native::builtin(load),
        "unload" => {
            native::builtin(
                |thread: &Thread, _path: Obj, is_built_in: bool, is_jni: bool, handle: i64| {
                    if is_built_in { Ok(()) } else { unload(thread, Library(handle as usize), is_jni) }
                },
            )
        }
        "findBuiltinLib" => native::builtin(|thread: &Thread, file: Obj| {
            let file = file.text();
            let name = BUILT_IN.into_iter().find(|name| file == format!("lib{name}.so"));
            // An app's own library may happen to have one of these names.
            let is_for_jdk = |_: &&str| requester(thread).is_some_and(|method| method.class.loader.is_privileged);
            name.filter(is_for_jdk).map(|name| thread.new_string(name)).transpose()
        }),
        "findEntry0" => native::builtin(|thread: &Thread, library: Obj, name: Obj| {
            let (library, name) = (Library(HANDLE.get(&library) as usize), name.text());
            Ok(thread.outside(|| library.find(&name)).unwrap_or(0) as i64)
        }),
        _ => return None,
    })
}

/// The method that has asked for a library.
fn requester(thread: &Thread) -> Option<&'static Method> {
    let methods = thread.stack().into_iter().map(|frame| frame.method);
    let is_loading = |method: &&Method| method.name.starts_with(b"load") && method.class.loader.is_bootstrap();
    methods
        .skip(1)
        .find(|method| !is_loading(method) && !method.class.name.starts_with(b"jdk/internal/loader/NativeLib"))
}

fn load(thread: &Thread, object: Obj, path: Obj, is_built_in: bool, is_jni: bool, must_load: bool) -> Result<bool> {
    let path = path.text();
    thread.go_home();
    let opened = if is_built_in { Ok(Library::PROGRAM) } else { thread.outside(|| Library::open(path.as_ref())) };
    let library = match opened {
        Ok(library) => library,
        Err(cause) if must_load => return Err(thread.throw(exception::UNSATISFIED_LINK, format!("{path}: {cause}"))),
        Err(_) => return Ok(false),
    };
    if is_jni && !is_built_in {
        let version = library.run_hook(thread, "JNI_OnLoad").and_then(|version| match version {
            Some(version) if !serval_jni::is_supported_version(version) => {
                let message = format!("unsupported JNI version 0x{version:08X} required by {path}");
                Err(thread.throw(exception::UNSATISFIED_LINK, message))
            }
            _ => Ok(version.unwrap_or(JNI_VERSION_1_1)),
        });
        VERSION.set(&object, version.inspect_err(|_| thread.outside(|| library.close()))?);
    }
    HANDLE.set(&object, library.0 as i64);
    Ok(true)
}

fn unload(thread: &Thread, library: Library, is_jni: bool) -> Result<()> {
    let result = if is_jni { library.run_hook(thread, "JNI_OnUnload").map(drop) } else { Ok(()) };
    thread.outside(|| library.close());
    result
}

/// A handle from `dlopen`. The dynamic linker holds a lock while it runs a library's constructors, so all calls of it are
/// made outside the VM.
#[derive(Clone, Copy, PartialEq)]
struct Library(usize);

impl Library {
    /// This program and what it links. The class library takes a zero handle for a fault.
    const PROGRAM: Self = Self(usize::MAX);

    fn open(path: &Path) -> std::result::Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        if path.to_bytes().ends_with(b"/libjvm.so") {
            return Err("Serval does not load another VM".into());
        }
        // SAFETY: a native library is trusted code. After a failure, `dlerror` gives a string.
        unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) as usize {
                0 => Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned()),
                handle => Ok(Self(handle)),
            }
        }
    }

    fn find(self, symbol: &str) -> Option<usize> {
        let handle = if self == Self::PROGRAM { libc::RTLD_DEFAULT } else { self.0 as _ };
        // SAFETY: the library is open.
        let address = unsafe { libc::dlsym(handle, CString::new(symbol).ok()?.as_ptr()) };
        (!address.is_null()).then_some(address as usize)
    }

    /// The result of `JNI_OnLoad` or `JNI_OnUnload`, if the library has it.
    fn run_hook(self, thread: &Thread, name: &str) -> Result<Option<i32>> {
        // SAFETY: the name fixes the signature.
        thread.outside(|| self.find(name)).map(|hook| unsafe { serval_jni::run_library_hook(hook) }).transpose()
    }

    fn close(self) {
        // SAFETY: its loader is gone, or has never used it.
        unsafe { libc::dlclose(self.0 as _) };
    }
}
