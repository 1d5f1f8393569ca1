//! Asks a project's build tool for its jars.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serval_webapp::Stamp;

use crate::host::Failure;

const BUILD_FILES: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "gradle.properties", "gradle/libs.versions.toml"];

const MAVEN_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:list";

/// Adds a task that lists the jars as Maven's goal does.
const GRADLE_SCRIPT: &str = include_str!("list-jars.gradle");

/// Groups whose APIs the container supplies.
const SUPPLIED_GROUPS: [&str; 4] =
    ["jakarta.servlet", "jakarta.servlet.jsp", "jakarta.websocket", "jakarta.annotation"];

#[derive(Clone, Default)]
pub(super) struct Dependencies {
    pub compile: Vec<PathBuf>,
    /// What a WAR would hold.
    pub runtime: Vec<PathBuf>,
}

type Stamps = Vec<[Option<Stamp>; BUILD_FILES.len()]>;

/// Its answer stands until a build file changes.
#[derive(Default)]
pub(super) struct Resolver(Option<(Stamps, Dependencies)>);

impl Resolver {
    pub(super) fn resolve(&mut self, project: &Path) -> Result<Dependencies, Failure> {
        let stamps = build_stamps(project);
        if let Some((_, known)) = self.0.as_ref().filter(|(known, _)| *known == stamps) {
            return Ok(known.clone());
        }
        let dependencies = ask(project)?;
        self.0 = Some((stamps, dependencies.clone()));
        Ok(dependencies)
    }
}

/// Of the project's build files, and those of the projects that it is a module of.
pub(crate) fn build_stamps(project: &Path) -> Stamps {
    let Ok(project) = project.canonicalize() else { return Stamps::new() };
    let stamps = project.ancestors().map(|folder| BUILD_FILES.map(|name| Stamp::of(&folder.join(name)).ok()));
    stamps.take_while(|stamps| stamps.iter().any(Option::is_some)).collect()
}

fn ask(project: &Path) -> Result<Dependencies, Failure> {
    let failed = |error: std::io::Error| Failure::plain(format!("cannot list the project's dependencies: {error}"));
    let scratch = tempfile::tempdir().map_err(failed)?;
    let (list, script) = (scratch.path().join("list"), scratch.path().join("init.gradle"));
    let tool = |wrapper: &str, installed: &str| match project.join(wrapper) {
        wrapper if wrapper.is_file() => Command::new(wrapper),
        _ => Command::new(installed),
    };
    let mut command;
    if let Ok(pom) = fs::read(project.join("pom.xml")) {
        if needs_only_supplied_apis(&String::from_utf8_lossy(&pom)) {
            return Ok(Dependencies::default());
        }
        command = tool("mvnw", "mvn");
        command.args(["--batch-mode", MAVEN_GOAL, "-DoutputAbsoluteArtifactFilename"]);
    } else if BUILD_FILES.iter().any(|name| project.join(name).exists()) {
        fs::write(&script, GRADLE_SCRIPT).map_err(failed)?;
        command = tool("gradlew", "gradle");
        command.args(["--no-daemon", "--no-configuration-cache", "servalListJars", "--init-script"]).arg(&script);
    } else {
        return Ok(Dependencies::default());
    }
    command.arg("--quiet").arg(format!("-DoutputFile={}", list.display())).current_dir(project).stdin(Stdio::null());
    let program = command.get_program().display().to_string();
    tracing::info!("asking {program} for the dependencies");
    let output = command.output().map_err(|error| Failure::plain(format!("cannot run {program}: {error}")))?;
    if !output.status.success() {
        let detail = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        return Err(Failure { message: format!("{program} cannot resolve the dependencies"), detail });
    }
    Ok(parse(&fs::read_to_string(list).map_err(failed)?))
}

/// Such a project starts at once, and needs no Maven.
fn needs_only_supplied_apis(pom: &str) -> bool {
    let is_supplied = |dependency: roxmltree::Node| {
        let group = dependency.children().find(|child| child.has_tag_name("groupId")).and_then(|group| group.text());
        group.is_some_and(|group| SUPPLIED_GROUPS.contains(&group.trim()))
    };
    roxmltree::Document::parse(pom).is_ok_and(|pom| {
        pom.descendants()
            .all(|node| !node.has_tag_name("parent") && (!node.has_tag_name("dependency") || is_supplied(node)))
    })
}

/// Reads lines such as `group:name:jar:1.0:compile:/path/name-1.0.jar -- module name`.
fn parse(list: &str) -> Dependencies {
    let mut dependencies = Dependencies::default();
    for (coordinates, rest) in list.lines().filter_map(|line| line.split_once(":/")) {
        let Some(end) = rest.rfind(".jar").filter(|_| !coordinates.ends_with(":test")) else { continue };
        let jar = PathBuf::from(format!("/{}.jar", &rest[..rest.find(".jar ").unwrap_or(end)]));
        if coordinates.ends_with(":compile") || coordinates.ends_with(":runtime") {
            dependencies.runtime.push(jar.clone());
        }
        dependencies.compile.push(jar);
    }
    dependencies
}

#[test]
fn scopes_decide_which_jars_the_app_gets() {
    let list = "\nThe following files have been resolved:
       a:a:jar:1:compile:/my jars/a.jar -- module a.jar [auto]
       b:b:jar:linux:1:runtime:/b.jar (optional)
       c:c:jar:1:provided:/c.jar
       d:d:jar:1:test:/d.jar
       e:e:pom:1:compile:/e.pom";
    let Dependencies { compile, runtime } = parse(list);
    assert_eq!(runtime, ["/my jars/a.jar", "/b.jar"].map(PathBuf::from));
    assert_eq!(compile[2..], [PathBuf::from("/c.jar")]);
}
