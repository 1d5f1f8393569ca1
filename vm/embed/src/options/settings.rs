//! What each option means.

use std::path::PathBuf;

use serval_image::Jdk;
use serval_jdk::{Assertions, BootOptions};
use serval_runtime::{CompileMode, Config};

#[derive(Default)]
pub struct Settings {
    pub config: Config,
    pub properties: Vec<(String, String)>,
    pub warnings: Vec<String>,
    pub unknown_flags: Vec<String>,
    pub ignores_unknown_flags: bool,
    /// `-Xmx`, which wins over a share of the machine's memory in whichever order they come.
    pub max_heap: Option<usize>,
    pub refuses_snapshot: bool,
    pub java_home: Option<PathBuf>,
    boot_class_path: Vec<PathBuf>,
    assertions: Assertions,
    reduces_signals: bool,
}

/// The module system reads its options from these properties. Those that end in a dot are numbered.
const MODULE_OPTIONS: [(&str, &str); 9] = [
    ("--module-path", "jdk.module.path"),
    ("--upgrade-module-path", "jdk.module.upgrade.path"),
    ("--limit-modules", "jdk.module.limitmods"),
    ("--add-modules", "jdk.module.addmods."),
    ("--add-exports", "jdk.module.addexports."),
    ("--add-opens", "jdk.module.addopens."),
    ("--add-reads", "jdk.module.addreads."),
    ("--patch-module", "jdk.module.patch."),
    ("--enable-native-access", "jdk.module.enable.native.access."),
];

const MIN_HEAP_BYTES: usize = 2 << 20;
const STACK_BYTES: std::ops::RangeInclusive<usize> = 128 << 10..=1 << 30;

impl Settings {
    /// Gives false for what is not a VM option.
    pub fn apply(&mut self, option: &str) -> Result<bool, String> {
        if let Some(flag) = option.strip_prefix("-XX:") {
            self.apply_flag(flag)?;
        } else if let Some(property) = option.strip_prefix("-D") {
            let (key, value) = property.split_once('=').unwrap_or((property, ""));
            refuse_removed_property(key, value)?;
            self.set(key, value);
        } else if let Some((name, value)) = option.split_once('=').filter(|_| option.starts_with("--")) {
            return Ok(self.apply_long(name, value));
        } else if let Some((name @ ("-Xmx" | "-Xms" | "-Xmn" | "-Xss"), size)) = option.split_at_checked(4) {
            self.apply_size(name, size, option)?;
        } else {
            return self.apply_short(option);
        }
        Ok(true)
    }

    fn apply_long(&mut self, name: &str, value: &str) -> bool {
        match (name, MODULE_OPTIONS.iter().find(|(option, _)| *option == name)) {
            (_, Some((_, prefix))) if prefix.ends_with('.') => {
                let number = self.properties.iter().filter(|(key, _)| key.starts_with(prefix)).count();
                self.set(&format!("{prefix}{number}"), value);
            }
            (_, Some((_, key))) => self.set(key, value),
            ("--class-path", _) => self.set("java.class.path", &expand_wildcards(value)),
            ("--java-home", _) => self.java_home = Some(value.into()),
            ("--illegal-access", _) => self.ignore(name, "Java 17 has removed it"),
            _ => return false,
        }
        true
    }

    fn apply_short(&mut self, option: &str) -> Result<bool, String> {
        let config = &mut self.config;
        match option.split_once(':').unwrap_or((option, "")) {
            ("-ea" | "-enableassertions", target) => self.assertions.set(target, true),
            ("-da" | "-disableassertions", target) => self.assertions.set(target, false),
            ("-esa" | "-enablesystemassertions", "") => self.assertions.set_system(true),
            ("-dsa" | "-disablesystemassertions", "") => self.assertions.set_system(false),
            ("-verbose", "" | "class") | ("-Xlog", "class+load") => config.verbose_class = true,
            ("-verbose", "gc") | ("-Xlog", "gc" | "gc*") => config.verbose_gc = true,
            ("-verbose", "module") | ("--show-module-resolution", "") => {
                self.set("jdk.module.showModuleResolution", "true");
            }
            ("-verbose", "compile") => config.print_compilation = true,
            ("-verbose", "inline") => (config.print_compilation, config.print_inlining) = (true, true),
            ("-verbose", graph) if graph.starts_with("graph=") => {
                (config.print_compilation, config.print_graph) = (true, Some(graph["graph=".len()..].into()));
            }
            ("-Xint", "") => config.compile = CompileMode::Never,
            ("-Xmixed", "") => config.compile = CompileMode::WhenHot,
            ("-Xcomp", "") => config.compile = CompileMode::Early,
            ("-noverify", "") | ("-Xverify", "none") => {
                config.verify = false;
                self.warnings.push(format!("with {option}, a damaged class can crash the VM"));
            }
            ("-verify", "") | ("-Xverify", "" | "all" | "remote") => config.verify = true,
            ("--enable-preview", "") => config.enable_preview = true,
            ("-Xbootclasspath/a", path) => self.boot_class_path.extend(std::env::split_paths(path)),
            ("-Xrs", "") => self.reduces_signals = true,
            ("-Xdiag", "") => self.set("sun.java.launcher.diag", "true"),
            ("-server" | "-client" | "-Xbatch" | "-Xdebug" | "-Xfuture", "") => {}
            ("-Xshare", mode @ ("auto" | "on" | "off")) => self.refuses_snapshot = mode == "off",
            ("-Xlog", "disable") => {}
            ("-Xlog" | "-Xloggc" | "-Xnoclassgc", _) | ("-verbose" | "-Xcheck", "jni") => {
                self.ignore(option, "Serval has no such feature");
            }
            (agent @ ("-javaagent" | "-agentlib" | "-agentpath"), _) => {
                return Err(format!("Serval does not support {agent}: it has no agents or debugger interface"));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `name` says which size it is, and `option` is how the user wrote it.
    pub(super) fn apply_size(&mut self, name: &str, size: &str, option: &str) -> Result<(), String> {
        let invalid = |what: &str, wanted: &str| format!("Invalid {what} size: {option} (expected {wanted})");
        let parse = |what| parse_size(size).ok_or_else(|| invalid(what, "a size such as 512m"));
        match name {
            "-Xmx" => match parse("maximum heap")? {
                ..MIN_HEAP_BYTES => return Err(invalid("maximum heap", "at least 2m")),
                bytes => self.max_heap = Some(bytes),
            },
            "-Xms" => self.config.heap.initial_bytes = Some(parse("initial heap")?).filter(|bytes| *bytes > 0),
            "-Xmn" => self.config.heap.young_bytes = Some(parse("young generation")?).filter(|bytes| *bytes > 0),
            _ => match parse("thread stack")? {
                0 => {}
                bytes if STACK_BYTES.contains(&bytes) => self.config.stack_bytes = bytes,
                _ => return Err(invalid("thread stack", "128k to 1g")),
            },
        }
        Ok(())
    }

    pub(super) fn set(&mut self, key: &str, value: &str) {
        self.properties.push((key.into(), value.into()));
    }

    pub(super) fn ignore(&mut self, option: &str, reason: &str) {
        self.warnings.push(format!("Ignoring option {option}; {reason}"));
    }

    pub fn finish(mut self) -> Result<BootOptions, String> {
        if let Some(flag) = self.unknown_flags.first().filter(|_| !self.ignores_unknown_flags) {
            return Err(format!("Unrecognized VM option '{flag}'"));
        }
        let (heap, share) = (&mut self.config.heap, self.config.memory_shares.max_heap_bytes());
        let initial_bytes = heap.initial_bytes.unwrap_or(0);
        heap.max_bytes = self.max_heap.unwrap_or(share.max(initial_bytes));
        if initial_bytes > heap.max_bytes {
            return Err("Initial heap size set to a larger value than the maximum heap size".into());
        }
        self.warnings.iter().for_each(|warning| eprintln!("Serval warning: {warning}"));
        Ok(BootOptions {
            config: self.config,
            properties: self.properties,
            boot_class_path: self.boot_class_path,
            assertions: self.assertions,
            handle_signals: !self.reduces_signals,
            ..BootOptions::new(Jdk::locate(self.java_home.as_deref()).map_err(|error| error.to_string())?)
        })
    }
}

/// Java 9 removed both mechanisms. To go on would leave out the classes that the user means to add or replace.
fn refuse_removed_property(key: &str, value: &str) -> Result<(), String> {
    let remedy = match key {
        _ if matches!(value, "" | "\"\"") => return Ok(()),
        "java.ext.dirs" => "put the jars on the class path",
        "java.endorsed.dirs" => "use --upgrade-module-path",
        _ => return Ok(()),
    };
    Err(format!("Could not create the Java Virtual Machine: -D{key}={value} is not supported; {remedy} instead"))
}

/// A number of bytes, or of `k`, `m`, `g` or `t` in either case.
pub fn parse_size(text: &str) -> Option<usize> {
    let unit = text.chars().last().and_then(|last| "kmgt".find(last.to_ascii_lowercase()));
    let (digits, shift) = unit.map_or((text, 0), |unit| (&text[..text.len() - 1], 10 * (unit + 1)));
    digits.parse::<usize>().ok()?.checked_mul(1 << shift)
}

/// Replaces each `folder/*` by the jars in that folder, in the order of their names.
fn expand_wildcards(class_path: &str) -> String {
    let expand = |entry: &str| {
        let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
        let files = std::fs::read_dir(if folder.is_empty() { "." } else { folder }).ok()?.flatten();
        let names = files.filter_map(|file| file.file_name().into_string().ok());
        let is_jar = |name: &String| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':');
        let mut jars: Vec<String> = names.filter(is_jar).map(|name| format!("{folder}{name}")).collect();
        jars.sort();
        (!jars.is_empty()).then(|| jars.join(":"))
    };
    class_path.split(':').map(|entry| expand(entry).unwrap_or_else(|| entry.into())).collect::<Vec<_>>().join(":")
}
