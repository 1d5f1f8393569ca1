//! Runs random programs on HotSpot and on Serval (interpreted, compiled when hot, compiled early), and compares.
//!
//! `SEEDS=100..200 ROUNDS=20000 cargo test -p serval --no-default-features --test generated` is a longer run.
//! The programs stay in `target/tmp/generated`.

mod generator;
#[allow(dead_code, reason = "each test program uses a part of it")]
mod harness;

use std::fs;
use std::path::Path;
use std::process::Command;

use harness::{SERVAL, java_home, javac, run};

#[test]
fn every_engine_prints_the_same() {
    compare("Generated", generator::program);
}

#[test]
fn vector_loops_print_the_same() {
    compare("Vectors", generator::loops::program);
}

fn compare(prefix: &str, program: fn(&str, u64) -> String) {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let (seeds, rounds) = (setting("SEEDS", "0..3"), setting("ROUNDS", "2000"));
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range such as 0..10");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated");
    fs::create_dir_all(&folder).unwrap();

    let mut faults = Vec::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let name = format!("{prefix}{seed}");
        let source = folder.join(&name).with_extension("java");
        fs::write(&source, program(&name, seed)).unwrap();
        run(javac(&folder).arg(&source)).success();
        let launch = |command: &mut Command| run(command.arg("-cp").arg(&folder).args([&name, &rounds]));
        let expected = launch(Command::new(java_home().join("bin/java")).arg("-XX:TieredStopAtLevel=1")).success();
        assert!(expected.contains("phase 3"), "{expected}");
        for options in [&["-Xint"][..], &[], &["-Xcomp"]] {
            let ended = launch(Command::new(SERVAL).arg("java").args(options));
            if ended.code != Some(0) || ended.stdout != expected {
                // Checksums accumulate, so the first wrong line names the method at fault.
                let mut lines = ended.stdout.lines();
                let wrong = expected.lines().find(|&line| lines.next() != Some(line));
                let (source, status) = (source.display(), ended.code);
                faults.push(format!("{source} {options:?}: exit {status:?}; lacks {wrong:?}\n{}", ended.stderr));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
