//! Finding an installed JDK of a supported release. Its own VM is never run: the `release` file says what it is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

pub const SUPPORTED_RELEASE: u32 = 17;

/// A JDK or JRE whose class library Serval can run.
#[derive(Clone, Debug)]
pub struct Jdk {
    home: PathBuf,
    version: String,
    /// The names with spaces between them, if the `release` file lists them.
    modules: Option<String>,
}

impl Jdk {
    /// Takes `explicit_home` or fails. Without one, takes the first usable of `JAVA_HOME`, each `java` on `PATH`,
    /// Serval's own data folder and the usual install folders.
    pub fn locate(explicit_home: Option<&Path>) -> Result<Jdk, NotFound> {
        match explicit_home {
            Some(home) => first_usable([("--java-home", home.to_owned())]),
            None => first_usable(candidates(&|name| env::var_os(name).filter(|value| !value.is_empty()))),
        }
    }

    /// The folder that holds `lib` and `conf`, with links resolved.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The full version, such as `17.0.9`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// An image that `jlink` made has only some modules.
    pub fn has_module(&self, name: &str) -> bool {
        self.modules.as_ref().is_none_or(|modules| modules.split_whitespace().any(|module| module == name))
    }

    /// The module image, for [`crate::Image::open`].
    pub fn image_path(&self) -> PathBuf {
        self.home.join("lib/modules")
    }

    /// The error completes a sentence that starts with the folder's name.
    fn inspect(folder: &Path) -> Result<Jdk, String> {
        let folder = fs::canonicalize(folder).map_err(|error| format!("cannot be opened: {error}"))?;
        // A conda environment keeps its JDK one level down.
        let nested = folder.join("lib/jvm");
        let home = if nested.join("release").is_file() { nested } else { folder };
        let release = fs::read(home.join("release")).map_err(|_| "is not a JDK: it has no `release` file")?;
        let release = String::from_utf8_lossy(&release);
        let property = |key: &str| {
            let (_, value) =
                release.lines().filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == key)?;
            Some(value.trim().trim_matches('"'))
        };
        let version = property("JAVA_VERSION").ok_or("has no JAVA_VERSION in its `release` file")?;
        if version.split(|letter: char| !letter.is_ascii_digit()).next().and_then(|it| it.parse().ok())
            != Some(SUPPORTED_RELEASE)
        {
            return Err(format!("is Java {version}"));
        }
        if let Some(other) = property("OS_ARCH").filter(|name| !matches!(*name, "x86_64" | "amd64")) {
            return Err(format!("is built for {other}, not x86-64"));
        }
        if property("JVM_VARIANT").is_some_and(|variant| variant.eq_ignore_ascii_case("openj9")) {
            return Err("is an OpenJ9 build, whose class library needs its own VM".into());
        }
        match ["lib/modules", "lib/libjava.so"].iter().find(|part| !home.join(part).is_file()) {
            Some(missing) => Err(format!("lacks {missing}")),
            None => Ok(Jdk { version: version.to_owned(), modules: property("MODULES").map(str::to_owned), home }),
        }
    }
}

/// Says what was found in each place, and what to install.
#[derive(Debug)]
pub struct NotFound {
    findings: Vec<String>,
}

impl fmt::Display for NotFound {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let release = SUPPORTED_RELEASE;
        writeln!(out, "no usable JDK: Serval needs the class library of OpenJDK {release}.")?;
        if self.findings.is_empty() {
            writeln!(out, "  JAVA_HOME is not set, PATH has no `java`, and the usual install folders hold no JDK")?;
        }
        for finding in &self.findings {
            writeln!(out, "  {finding}")?;
        }
        write!(
            out,
            "Install it (Debian or Ubuntu: `apt install openjdk-{release}-jdk-headless`; conda-forge: \
             `openjdk={release}`), or name its folder with --java-home or JAVA_HOME."
        )
    }
}

impl std::error::Error for NotFound {}

/// A folder, and how it came to be considered.
type Candidate = (&'static str, PathBuf);

fn first_usable(candidates: impl IntoIterator<Item = Candidate>) -> Result<Jdk, NotFound> {
    let (mut findings, mut seen) = (Vec::new(), Vec::new());
    for (source, folder) in candidates {
        let problem = match Jdk::inspect(&folder) {
            Ok(jdk) => return Ok(jdk),
            Err(problem) => problem,
        };
        let real = fs::canonicalize(&folder).ok();
        if real.is_none() || !seen.contains(&real) {
            findings.push(format!("{} ({source}) {problem}", folder.display()));
            seen.push(real);
        }
    }
    Err(NotFound { findings })
}

/// Lazy, so that the usual case looks at one folder only.
fn candidates(variable: &dyn Fn(&str) -> Option<OsString>) -> impl Iterator<Item = Candidate> + use<> {
    let folder = |name| variable(name).map(PathBuf::from);
    let in_home = |path: &str| Some(folder("HOME")?.join(path));
    let search_path: Vec<_> = variable("PATH").iter().flat_map(env::split_paths).collect();
    let on_path = search_path.into_iter().filter_map(|folder| {
        let program = fs::canonicalize(folder.join("java")).ok()?;
        Some(("the `java` on PATH", program.parent()?.parent()?.to_owned()))
    });
    let own = folder("XDG_DATA_HOME").or_else(|| in_home(".local/share")).map(|data| data.join("serval/jdk"));
    let parents = ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java", "/usr/local", "/opt"].map(PathBuf::from);
    let parents = parents.into_iter().chain(in_home(".sdkman/candidates/java")).chain(in_home(".jdks"));
    let installed = own.filter(|own| own.exists()).into_iter().chain(parents.flat_map(|parent| homes_in(&parent)));
    let named = folder("JAVA_HOME").map(|home| ("JAVA_HOME", home));
    named.into_iter().chain(on_path).chain(installed.map(|home| ("installed", home)))
}

fn homes_in(parent: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut homes: Vec<_> = folders.filter(|folder| folder.join("bin/java").is_file()).collect();
    homes.sort();
    homes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(home: PathBuf, release: &str) -> PathBuf {
        for (file, content) in [("release", release), ("bin/java", ""), ("lib/modules", ""), ("lib/libjava.so", "")] {
            fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
            fs::write(home.join(file), content).unwrap();
        }
        fs::canonicalize(home).unwrap()
    }

    #[test]
    fn takes_the_first_supported_release_in_order() {
        let root = tempfile::tempdir().unwrap();
        let old = install(root.path().join("old"), "JAVA_VERSION=\"1.8.0_392\"\n");
        let named = install(root.path().join("named"), "JAVA_VERSION=\"17\"\r\n");
        let linked = install(root.path().join("linked"), "OS_ARCH=\"x86_64\"\nJAVA_VERSION=\"17.0.2\"\n");
        let conda = install(root.path().join(".local/share/serval/jdk/lib/jvm"), "JAVA_VERSION=\"17-internal\"");
        std::os::unix::fs::symlink(linked.join("bin/java"), root.path().join("java")).unwrap();
        let found = |java_home: &Path, path: &[&Path]| {
            let variable = |name: &str| match name {
                "JAVA_HOME" => Some(java_home.into()),
                "PATH" => env::join_paths(path).ok(),
                "HOME" => Some(root.path().into()),
                _ => None,
            };
            first_usable(candidates(&variable)).unwrap().home
        };
        assert_eq!(found(&named, &[root.path()]), named);
        assert_eq!(found(&old, &[&old.join("bin"), root.path()]), linked);
        assert_eq!(found(&old, &[&old.join("bin")]), conda);
    }

    #[test]
    fn an_unusable_explicit_home_is_an_error_that_says_why() {
        let root = tempfile::tempdir().unwrap();
        let partial = install(root.path().join("partial"), "JAVA_VERSION=\"17\"");
        fs::remove_file(partial.join("lib/modules")).unwrap();
        for (home, expected) in [
            (install(root.path().join("new"), "JAVA_VERSION=\"21.0.1\""), "(--java-home) is Java 21.0.1"),
            (install(root.path().join("far"), "JAVA_VERSION=\"170\""), "is Java 170"),
            (install(root.path().join("arm"), "JAVA_VERSION=\"17\"\nOS_ARCH=\"aarch64\""), "is built for aarch64"),
            (partial, "lacks lib/modules"),
            (root.path().to_owned(), "has no `release` file"),
            (root.path().join("absent"), "cannot be opened"),
        ] {
            let message = Jdk::locate(Some(&home)).unwrap_err().to_string();
            assert!(message.contains(expected) && message.contains("apt install"), "{message}");
        }
    }
}
