//! A class hierarchy for tests: some given classes, then the installed JDK's.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use serval_classfile::{ClassFile, Content, Hierarchy, Name, Trust, VerifyFailure, parse, parse_shared, verify};
use serval_image::{Image, Jdk};

pub static JDK: LazyLock<Jdk> = LazyLock::new(|| Jdk::locate(None).unwrap_or_else(|error| panic!("{error}")));
pub static IMAGE: LazyLock<Image> = LazyLock::new(|| Image::open(JDK.image_path()).unwrap());
/// By the path of each resource.
static MODULES: LazyLock<HashMap<String, &str>> =
    LazyLock::new(|| IMAGE.entries().map(|(module, path)| (path, module)).collect());

#[derive(Default)]
pub struct Library {
    classes: HashMap<Name, Arc<ClassFile>>,
    /// Every name that the verifier has asked for.
    pub requests: Vec<String>,
    verified: String,
}

impl Library {
    pub fn add(&mut self, class: ClassFile) -> Arc<ClassFile> {
        let class = Arc::new(class);
        self.classes.insert(class.name.clone(), class.clone());
        class
    }

    /// The error of a failed load is the missing class's name.
    pub fn verify(&mut self, class: &ClassFile) -> Result<(), VerifyFailure<String>> {
        self.verified = class.name.to_string();
        verify(class, self)
    }

    /// `accepted`, or the Java error's simple name and its message.
    pub fn verdict(&mut self, bytes: &[u8]) -> String {
        let class = match parse(bytes, Trust::Untrusted) {
            Ok(class) => Arc::new(class),
            Err(error) => return format!("{}: {error}", error.java_class().trim_start_matches("java/lang/")),
        };
        let name = class.name.clone();
        let displaced = self.classes.insert(name.clone(), class.clone());
        let result = self.verify(&class);
        self.classes.remove(&name);
        self.classes.extend(displaced.map(|class| (name, class)));
        match result {
            Ok(()) => "accepted".into(),
            Err(VerifyFailure::Rejected(message)) => format!("VerifyError: {message}"),
            Err(VerifyFailure::Malformed(message)) => format!("ClassFormatError: {message}"),
            Err(VerifyFailure::Loading(name)) => format!("NoClassDefFoundError: {name}"),
        }
    }

    pub fn load(&mut self, name: &Name) -> Result<Arc<ClassFile>, String> {
        if let Some(class) = self.classes.get(name) {
            return Ok(class.clone());
        }
        let name = name.to_string();
        let path = format!("{name}.class");
        let bytes = MODULES.get(&path).and_then(|module| IMAGE.find(module, &path));
        Ok(self.add(parse_shared(Content::from_owner(bytes.ok_or(name)?), Trust::Trusted).unwrap()))
    }
}

impl Hierarchy for Library {
    type Error = String;

    fn lookup(&mut self, name: &Name) -> Result<Arc<ClassFile>, String> {
        self.requests.push(name.to_string());
        self.load(name)
    }

    fn superclasses(&mut self, name: &Name) -> Result<Vec<Arc<ClassFile>>, String> {
        let mut class = self.lookup(name)?;
        let mut superclasses: Vec<Arc<ClassFile>> = Vec::new();
        while let Some(parent) = &class.super_name {
            if superclasses.iter().any(|seen| seen.name == *parent) {
                return Err(format!("{name} (circular)"));
            }
            class = self.load(parent)?;
            superclasses.push(class.clone());
        }
        Ok(superclasses)
    }

    fn same_runtime_package(&mut self, superclass: &Name) -> bool {
        package(&superclass.to_string()) == package(&self.verified)
    }
}

fn package(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(package, _)| package)
}

/// Runs one of the JDK's programs, and gives its output.
pub fn run(tool: &str, arguments: &[&str], folder: &Path) -> String {
    let output = Command::new(JDK.home().join("bin").join(tool)).args(arguments).current_dir(folder).output().unwrap();
    let [text, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    // HotSpot reports its own crashes at the end of its standard output.
    let ending: Vec<_> = text.lines().rev().take(25).collect();
    assert!(output.status.success(), "{tool}: {}\n{errors}\nits output, last line first: {ending:#?}", output.status);
    text
}

/// Compiles a source of the `java` folder into `folder`, and gives the class files in the order of their names.
pub fn compile(source: &str, options: &[&str], folder: &Path) -> Vec<Vec<u8>> {
    let source = format!("{}/tests/suite/java/{source}", env!("CARGO_MANIFEST_DIR"));
    let fixed =
        ["-J-XX:TieredStopAtLevel=1", "-Xlint:all,-options", "-Werror", "-encoding", "UTF-8", "-d", ".", &source];
    run("javac", &[options, &fixed].concat(), folder);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
}

/// HotSpot's verdict on each class, as `accepted` or an error's simple name. `others` are there to be loaded.
pub fn hotspot_verdicts(others: &[Vec<u8>], classes: &[Vec<u8>]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let framed = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let named = others.iter().flat_map(|it| [framed(&parse(it, Trust::Trusted).unwrap().name), framed(it)].concat());
    compile("Judge.java", &[], folder.path());
    std::fs::write(folder.path().join("others"), named.collect::<Vec<_>>()).unwrap();
    std::fs::write(folder.path().join("classes"), classes.iter().flat_map(|it| framed(it)).collect::<Vec<_>>())
        .unwrap();
    let output = run("java", &["-XX:TieredStopAtLevel=1", "-Xlog:disable", "-cp", ".", "Judge"], folder.path());
    let verdicts: Vec<_> = output.lines().map(String::from).collect();
    assert_eq!(verdicts.len(), classes.len());
    verdicts
}
