//! Fetches the Java libraries that `pom.xml` pins, compiles the container's classes, and lists both for embedding.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() {
    println!("cargo::rerun-if-changed=java");
    println!("cargo::rerun-if-changed=pom.xml");
    if let Err(error) = build() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let [supplied, private] = fetch_libraries(&out)?;
    let [container, shared] = compile(&out, &[&supplied[..], &private].concat())?;
    let mut hasher = DefaultHasher::new();
    let mut source = String::new();
    for (name, jars) in
        [("LIBRARIES", supplied), ("SHARED", vec![shared]), ("CONTAINER", [vec![container], private].concat())]
    {
        source += &format!("static {name}: &[Embedded] = &[");
        for jar in jars {
            hasher.write(&fs::read(&jar)?);
            let name = jar.file_name().unwrap_or_default();
            source += &format!("Embedded {{ name: {name:?}, content: include_bytes!({jar:?}) }},");
        }
        source += "];\n";
    }
    source += &format!("const VERSION: &str = \"{:016x}\";\n", hasher.finish());
    Ok(fs::write(out.join("embedded.rs"), source)?)
}

/// Those that apps see, and those that are the container's alone.
fn fetch_libraries(out: &Path) -> Result<[Vec<PathBuf>; 2]> {
    let (folder, fetched, wanted) = (out.join("libraries"), out.join("fetched.xml"), fs::read("pom.xml")?);
    if fs::read(&fetched).ok().as_ref() != Some(&wanted) {
        empty(&folder)?;
        let goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
        let mut maven = Command::new("mvn");
        maven.args(["--batch-mode", "--quiet", "--strict-checksums", goal, "-DexcludeTransitive=true"]);
        run(maven.arg("-Dmdep.useSubDirectoryPerScope=true").arg(format!("-DoutputDirectory={}", folder.display())))?;
        fs::write(fetched, wanted)?;
    }
    Ok([files(&folder.join("compile"), "jar")?, files(&folder.join("runtime"), "jar")?])
}

/// The jar for the container's loader, and the jar of the container's classes that apps see.
fn compile(out: &Path, libraries: &[PathBuf]) -> Result<[PathBuf; 2]> {
    let (classes, shared) = (out.join("container"), out.join("container-shared"));
    empty(&classes)?;
    let mut javac = jdk_tool("javac");
    // String concatenation by invokedynamic would load the method-handle machinery at every start.
    javac.args([
        "--release",
        "17",
        "-Xlint:all,-path",
        "-Werror",
        "-XDstringConcat=inline",
        "-encoding",
        "UTF-8",
        "-proc:none",
    ]);
    run(javac
        .arg("-cp")
        .arg(env::join_paths(libraries)?)
        .arg("-d")
        .arg(&classes)
        .args(files(Path::new("java"), "java")?))?;
    // The system loader defines this package. In the jar, the container's loader would define it a second time.
    empty(&out.join("boot"))?;
    fs::rename(classes.join("serval/boot"), out.join("boot"))?;
    empty(&shared)?;
    fs::create_dir(shared.join("serval"))?;
    fs::create_dir_all(shared.join("org/apache"))?;
    for package in ["jakarta", "org/apache/juli", "serval/shared"] {
        fs::rename(classes.join(package), shared.join(package))?;
    }
    Ok([pack(&classes, &[])?, pack(&shared, &["-C", "java", "META-INF/services"])?])
}

fn pack(folder: &Path, more: &[&str]) -> Result<PathBuf> {
    let jar = folder.with_extension("jar");
    let mut command = jdk_tool("jar");
    command.args(["--create", "--no-compress", "--no-manifest", "--file"]).arg(&jar);
    run(command.arg("-C").arg(folder).arg(".").args(more))?;
    Ok(jar)
}

fn jdk_tool(name: &str) -> Command {
    let in_home =
        env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join(name)).filter(|tool| tool.exists());
    let mut command = Command::new(in_home.unwrap_or_else(|| name.into()));
    command.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]);
    command
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| format!("cannot run {program}: {error}. The build needs JDK 17 and Maven."))?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("{program} failed:\n{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat())).into())
}

fn empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir(folder)?)
}

fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().collect::<walkdir::Result<Vec<_>>>()?;
    Ok(entries
        .into_iter()
        .map(|entry| entry.into_path())
        .filter(|path| path.extension() == Some(extension.as_ref()))
        .collect())
}
