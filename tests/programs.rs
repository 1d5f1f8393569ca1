//! Runs each `tests/programs/NAME.java` with `serval java` in several modes, and compares its output with `NAME.out`.
//!
//! Comment lines in a program can ask for more:
//!
//! ```text
//! // options: -Xmx32m -ea     options for `serval java`
//! // javac: --add-exports=..  options for the compiler
//! // exit: 3                  the exit status, if it is not 0
//! // modes: default eager     the only modes that it runs in
//! ```
//!
//! `PROGRAM=Name cargo test -p serval --no-default-features --test programs` runs those with `Name` in their name.

mod harness;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{Ended, SERVAL, javac, project, run};

#[test]
fn default() {
    check("default", &[]);
}

#[test]
fn eager() {
    check("eager", &["-Xcomp"]);
}

#[test]
fn interpreted() {
    check("interpreted", &["-Xint"]);
}

#[test]
fn stressed() {
    check("stressed", &["-XX:+StressGC"]);
}

/// The compiler's programs run twice, the second time on the code that the first has stored.
#[test]
fn stored() {
    for program in PROGRAMS.iter().filter(|it| it.name.starts_with("Compiled") && it.runs_in("eager")) {
        let store = tempfile::tempdir().unwrap();
        let option = format!("-XX:CodeStore={}", store.path().display());
        assert_eq!([(); 2].map(|()| program.fault(&["-Xcomp", &option])), [None, None]);
    }
}

#[test]
fn an_unchanged_class_is_not_compiled_again() {
    let Some(program) = PROGRAMS.iter().find(|program| program.name == "CompiledReuse") else { return };
    let store = tempfile::tempdir().unwrap();
    let option = format!("-XX:CodeStore={}", store.path().display());
    let log = program.run(&["-Xcomp", "-verbose:compile", &option]).success();
    let (first, rest) = log.split_once("\nfirst: ").unwrap();
    let (second, _) = rest.split_once("\nsame: ").unwrap();
    let count = |log: &str, verb: &str| {
        // Entries into loops are not stored, and `leaving` is there to deoptimize.
        let lines = log.lines().filter(|line| !line.contains(" @") && !line.contains("leaving"));
        lines.filter(|line| line.contains(&format!("[{verb}] CompiledReuse$")) && line.contains(" of code")).count()
    };
    assert!(count(first, "compile") > 20, "{first}");
    assert_eq!(count(second, "compile"), 0, "{second}");
    assert!(count(second, "reuse") > 20, "{second}");
}

struct Program {
    name: String,
    source: PathBuf,
    text: String,
}

impl Program {
    fn words(&self, directive: &str) -> Vec<&str> {
        let prefix = format!("// {directive}:");
        self.text.lines().filter_map(|line| line.strip_prefix(&prefix)).flat_map(str::split_whitespace).collect()
    }

    fn runs_in(&self, mode: &str) -> bool {
        self.words("modes").is_empty() || self.words("modes").contains(&mode)
    }

    fn run(&self, options: &[&str]) -> Ended {
        let scratch = tempfile::tempdir().unwrap();
        let mut command = Command::new(SERVAL);
        command.arg("java").args(options).args(self.words("options")).arg("-cp").arg(classes()).arg(&self.name);
        run(command.current_dir(scratch.path()).env("LC_ALL", "C.UTF-8"))
    }

    /// How the run differs from what is expected, if it does.
    fn fault(&self, options: &[&str]) -> Option<String> {
        let ended = self.run(options);
        let code = self.words("exit").first().map_or(0, |code| code.parse().unwrap());
        let expected = fs::read_to_string(self.source.with_extension("out")).expect("each program has a NAME.out");
        if ended.code == Some(code) && ended.stdout == expected {
            return None;
        }
        let same = expected.lines().zip(ended.stdout.lines()).take_while(|(wanted, got)| wanted == got).count();
        let (wanted, got) = (expected.lines().nth(same), ended.stdout.lines().nth(same));
        let (name, line, status) = (&self.name, same + 1, ended.code);
        Some(format!("{name}: exit {status:?}; line {line} is {got:?}, expected {wanted:?}\n{}", ended.stderr))
    }
}

fn classes() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs")
}

static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
    let filter = std::env::var("PROGRAM").unwrap_or_default();
    let files = fs::read_dir(project("tests/programs")).unwrap().map(|entry| entry.unwrap().path());
    let mut programs: Vec<Program> = files
        .filter(|path| path.extension().is_some_and(|extension| extension == "java"))
        .map(|source| Program {
            name: source.file_stem().unwrap().display().to_string(),
            text: fs::read_to_string(&source).unwrap(),
            source,
        })
        .filter(|program| program.name.contains(&filter))
        .collect();
    programs.sort_by(|a, b| a.name.cmp(&b.name));
    assert!(!programs.is_empty(), "no program has {filter:?} in its name");
    let mut batches: BTreeMap<Vec<&str>, Vec<&Path>> = BTreeMap::new();
    programs.iter().for_each(|program| batches.entry(program.words("javac")).or_default().push(&program.source));
    for (options, sources) in batches {
        run(javac(&classes()).args(options).args(sources)).success();
    }
    programs
});

fn check(mode: &str, options: &[&str]) {
    let takes_part = |program: &&Program| program.runs_in(mode);
    let faults: Vec<String> = PROGRAMS.iter().filter(takes_part).filter_map(|program| program.fault(options)).collect();
    assert!(faults.is_empty(), "{} programs failed:\n\n{}", faults.len(), faults.join("\n"));
}
