//! What the VM was started with, as the JDK's native methods ask for it.

use std::path::PathBuf;
use std::sync::OnceLock;

use serval_image::{Image, Jdk};
use serval_runtime::CompileMode;

use crate::{Assertions, BootOptions};

pub(crate) struct Settings {
    pub jdk: Jdk,
    pub image: Image,
    /// The system properties that come from the VM and its options. A later one overrides an earlier one.
    pub properties: Vec<(String, String)>,
    pub vm_arguments: Vec<String>,
    pub assertions: Assertions,
    pub handle_signals: bool,
    pub snapshot: Option<PathBuf>,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

pub(crate) fn settings() -> &'static Settings {
    SETTINGS.get().expect("the VM has not been booted")
}

pub(crate) fn install(options: BootOptions, image: Image) {
    let mut properties = default_properties(&options);
    let BootOptions { jdk, vm_arguments, assertions, handle_signals, snapshot, .. } = options;
    // These describe the VM itself, so no option changes them.
    let is_fixed = |key: &str| {
        key.starts_with("java.vm.specification.")
            || ["java.vm.name", "java.vm.vendor", "java.vm.version"].contains(&key)
    };
    properties.extend(options.properties.into_iter().filter(|(key, _)| !is_fixed(key)));
    SETTINGS.get_or_init(|| Settings { jdk, image, properties, vm_arguments, assertions, handle_signals, snapshot });
}

fn default_properties(options: &BootOptions) -> Vec<(String, String)> {
    const SYSTEM_LIBRARIES: &str = "/usr/java/packages/lib:/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:\
                                    /usr/lib/x86_64-linux-gnu:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib";
    let (home, version) = (options.jdk.home().to_string_lossy(), options.jdk.version());
    let library_path = match std::env::var("LD_LIBRARY_PATH") {
        Ok(first) => format!("{first}:{SYSTEM_LIBRARIES}"),
        Err(_) => SYSTEM_LIBRARIES.into(),
    };
    let boot_class_path: Vec<_> = options.boot_class_path.iter().map(|entry| entry.to_string_lossy()).collect();
    let boot_class_path = boot_class_path.join(":");
    let compiles = options.config.compile != CompileMode::Never;
    let always = [
        ("java.home", &*home),
        ("java.class.path", ""),
        ("java.library.path", &library_path),
        ("sun.boot.library.path", &format!("{home}/lib")),
        ("java.vm.specification.name", "Java Virtual Machine Specification"),
        ("java.vm.specification.vendor", "Oracle Corporation"),
        ("java.vm.specification.version", version.split(['.', '-', '+']).next().unwrap_or(version)),
        // Tools that measure objects refuse a VM whose name does not start so.
        ("java.vm.name", "OpenJDK Serval 64-Bit Server VM"),
        ("java.vm.vendor", "Serval"),
        ("java.vm.version", &format!("{version}+serval-{}", env!("CARGO_PKG_VERSION"))),
        ("java.vm.info", if compiles { "mixed mode" } else { "interpreted mode" }),
        ("java.vm.compressedOopsMode", "Zero based"),
        ("jdk.debug", "release"),
    ];
    let sometimes = [
        compiles.then_some(("sun.management.compiler", "Serval Compiler")),
        (!boot_class_path.is_empty()).then_some(("jdk.boot.class.path.append", &*boot_class_path)),
    ];
    always.into_iter().chain(sometimes.into_iter().flatten()).map(|(key, value)| (key.into(), value.into())).collect()
}
