//! A snapshot of the class library after the second phase of its boot: the module system and method handles are set up.
//!
//! It is [made](make) from a boot with stand-ins for all that comes from outside the process. A start that
//! [resumes](Snapshot::resume) from it runs the first phase and the initializers of the [`AFRESH`] classes again, with
//! the real values. An [audit] refuses to make the snapshot if any other class has looked outside, and lists the system
//! properties that those may have read; a start that sets one of them boots without the snapshot.

mod audit;
mod file;
pub(crate) mod journal;
mod make;
mod resume;

use std::path::Path;
use std::sync::OnceLock;

pub(crate) use file::File;
pub use make::make;
use serde::{Deserialize, Serialize};
use serval_runtime::Class;
use serval_runtime::snapshot::Graph;

use crate::settings;

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot<'a> {
    /// Its root is an array of the main thread's object and the journal's arguments.
    #[serde(borrow)]
    graph: Graph<'a>,
    journal: &'a [u8],
    /// The value of each `--add-opens` that has been applied.
    #[serde(borrow)]
    opens: Vec<&'a str>,
    /// System properties that the saved classes may have found missing.
    #[serde(borrow)]
    assumed_absent: Vec<&'a str>,
}

/// What became of the snapshot at this start.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Outcome {
    Restored,
    /// The file is missing, damaged, or of another build or JDK.
    Lacking,
    /// None was asked for, or the options change what it stands for.
    Unsuited,
}

static OUTCOME: OnceLock<Outcome> = OnceLock::new();

pub fn outcome() -> Outcome {
    OUTCOME.get().copied().unwrap_or(Outcome::Unsuited)
}

/// What the VM was booted with.
pub fn file_and_java_home() -> Option<(&'static Path, &'static Path)> {
    Some((settings().snapshot.as_deref()?, settings().jdk.home()))
}

/// The classes whose state depends on the process, by when a restore initializes them.
const AFRESH: Afresh = Afresh {
    first: &[
        "java/lang/System",
        "java/util/ImmutableCollections",
        "java/util/concurrent/ConcurrentHashMap",
        "jdk/internal/misc/VM",
    ],
    by_first_phase: &[
        "java/io/FileDescriptor",
        "java/io/FileInputStream",
        "java/io/FileOutputStream",
        "java/lang/Terminator",
        "java/lang/VersionProps",
        "java/nio/charset/Charset",
        "jdk/internal/misc/Signal",
        "jdk/internal/util/StaticProperty",
        "jdk/internal/util/SystemProps",
        "jdk/internal/util/SystemProps$Raw",
    ],
    last: &[
        "java/io/FileSystem",
        "java/io/UnixFileSystem",
        "java/io/File",
        "jdk/internal/loader/ClassLoaderHelper",
        "jdk/internal/loader/URLClassPath",
        "jdk/internal/loader/ClassLoaders",
    ],
};

struct Afresh {
    first: &'static [&'static str],
    by_first_phase: &'static [&'static str],
    last: &'static [&'static str],
}

fn starts_afresh(class: &Class) -> bool {
    [AFRESH.first, AFRESH.by_first_phase, AFRESH.last].into_iter().flatten().any(|name| class.name == *name)
}

const MODULE_PROPERTY: &str = "jdk.module.";
const OPENS_PROPERTY: &str = "jdk.module.addopens.";
/// The module options that only add to the modules as they are, so that they can follow a restore.
const ADDING_PROPERTIES: [&str; 3] = [OPENS_PROPERTY, "jdk.module.addexports.", "jdk.module.addreads."];

fn values_of<'a>(properties: &'a [(String, String)], prefix: &'a str) -> impl Iterator<Item = &'a str> {
    properties.iter().filter(move |(key, _)| key.starts_with(prefix)).map(|(_, value)| &value[..])
}
