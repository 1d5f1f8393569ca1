//! Builds the apps in `tests/apps`, each once.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use crate::harness::{SERVAL, java_home, javac, project, run};
use crate::server::Server;

/// Contents by name.
#[derive(Clone, Default)]
pub struct Files(BTreeMap<String, Vec<u8>>);

static PROBE: LazyLock<Files> = LazyLock::new(|| compile("probe/probe/Probe.java"));

pub static SHARED: LazyLock<Files> = LazyLock::new(|| compile("shared/shared/Registry.java"));

pub static PLUGINS: LazyLock<Files> = LazyLock::new(|| {
    let service = "META-INF/services/jakarta.servlet.ServletContainerInitializer";
    compile("plugins/plugins/Plugins.java").with(service, "# one provider\r\n plugins.Plugins \r\n")
});

/// The probe's classes, answering with `version-N`.
pub fn probe_classes(version: u8) -> Files {
    PROBE.with_version(version)
}

/// The probe, laid out as a WAR.
pub fn probe(version: u8) -> Files {
    probe_classes(version).below("WEB-INF/classes")
}

pub fn web_xml(body: &str) -> String {
    format!("<web-app xmlns='https://jakarta.ee/xml/ns/jakartaee' version='6.1'>\n{body}\n</web-app>")
}

pub fn compile(source: &str) -> Files {
    let (base, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let api = run(Command::new(SERVAL).arg("classpath").current_dir(base.path())).success();
    run(javac(out.path()).args(["-cp", api.trim()]).arg(project("tests/apps").join(source))).success();
    files(out.path())
}

/// The files in a folder, which may be given relative to `tests/apps`.
pub fn files(folder: impl AsRef<Path>) -> Files {
    let folder = project("tests/apps").join(folder);
    let files = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let named = |path: &Path| (path.strip_prefix(&folder).unwrap().display().to_string(), fs::read(path).unwrap());
    Files(files.filter(|path| path.is_file()).map(|path| named(&path)).collect())
}

/// Packages a Maven project of the checkout, unless this run has, and gives a file from the result.
pub fn maven(folder: &'static str, file: &str) -> Vec<u8> {
    // One at a time, since they share Maven's local repository.
    static BUILT: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut built = BUILT.lock().unwrap();
    if !built.contains(&folder) {
        let mut command = Command::new("mvn");
        run(command.args(["-B", "-q", "package"]).current_dir(project(folder)).env("JAVA_HOME", java_home())).success();
        built.push(folder);
    }
    fs::read(project(folder).join(file)).unwrap()
}

impl Files {
    pub fn with(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Files {
        self.0.insert(name.to_owned(), bytes.into());
        self
    }

    /// With `version-N` in place of the first `version-0` in each file.
    pub fn with_version(&self, version: u8) -> Files {
        let mut files = self.clone();
        for bytes in files.0.values_mut() {
            if let Some(at) = bytes.windows(9).position(|text| text == b"version-0") {
                bytes[at + 8] += version;
            }
        }
        files
    }

    pub fn with_parameter(self, name: &str, value: &str) -> Files {
        let parameter = format!("<param-name>{name}</param-name><param-value>{value}</param-value>");
        self.with("WEB-INF/web.xml", web_xml(&format!("<context-param>{parameter}</context-param>")))
    }

    pub fn and(mut self, more: Files) -> Files {
        self.0.extend(more.0);
        self
    }

    pub fn below(self, folder: &str) -> Files {
        Files(self.0.into_iter().map(|(name, bytes)| (format!("{folder}/{name}"), bytes)).collect())
    }

    pub fn get(&self, name: &str) -> Vec<u8> {
        self.0[name].clone()
    }

    pub fn write(&self, server: &Server, folder: &str) {
        self.0.iter().for_each(|(name, bytes)| server.write(&format!("{folder}/{name}"), bytes));
    }

    pub fn zip(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
        for (name, contents) in &self.0 {
            let (mut entry, config) = archive.new_file(name).start().unwrap();
            let mut writer = config.wrap(&mut entry);
            writer.write_all(contents).unwrap();
            let descriptor = writer.finish().unwrap().1;
            entry.finish(descriptor).unwrap();
        }
        archive.finish().unwrap();
        bytes
    }
}
