//! Damages good classes at random. Nothing may panic, and what is accepted must suit the analyses that rely on it.
//!
//! `SERVAL_MUTANTS=N` and `SERVAL_SEED=N` choose a longer or another run. `SERVAL_COMPARE=1` also fails on each mutant
//! that HotSpot judges otherwise; a few differences are intended (see docs/class-files.md).

use fastrand::Rng;
use serval_classfile::{Trust, instructions, null_message, parse, read_annotations, reference_locals};

use crate::cases::{self, cases};
use crate::library::{compile, hotspot_verdicts};

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

#[test]
fn mutants_get_a_verdict() {
    let compiled = |source, options: &[&str]| compile(source, options, tempfile::tempdir().unwrap().path());
    let classic = compiled("Classic.java", &["--release", "7", "-g"]);
    let modern = compiled("Modern.java", &["-g", "-parameters"]);
    let older =
        [45, 49, 50].map(|major| classic.iter().map(|it| [&it[..7], &[major], &it[8..]].concat()).collect::<Vec<_>>());
    let written = cases().into_iter().filter(|case| case.expected == "accepted").map(|case| case.bytes).collect();
    let groups = [classic.clone(), modern.clone(), older.concat(), written];
    let others = [classic, modern, cases::others()].concat();
    let mut library = cases::library(&others);

    let mut random = Rng::with_seed(setting("SERVAL_SEED").unwrap_or(1));
    let compare = setting("SERVAL_COMPARE").is_some();
    let (mut mutants, mut verdicts, mut counts) = (Vec::new(), Vec::new(), [0; 3]);
    for number in 0..setting("SERVAL_MUTANTS").unwrap_or(20_000) {
        let group = &groups[random.usize(..groups.len())];
        let original = &group[random.usize(..group.len())];
        let mutant = mutate(original, &mut random);
        let verdict = library.verdict(&mutant);
        library.requests.clear();
        if verdict == "accepted" {
            analyse(&mutant, &mut random);
            let [first, again] = [Trust::Untrusted, Trust::Checked].map(|it| format!("{:?}", parse(&mutant, it)));
            assert_eq!(first, again);
        }
        // A swap compares before it verifies.
        if number % 4 == 0
            && let [Ok(old), Ok(new)] = [original, &mutant].map(|bytes| parse(bytes, Trust::Untrusted))
            && let Ok(fates) = serval_classfile::compare(&old, &new)
        {
            assert_eq!(fates.len(), new.methods.len());
        }
        for (count, kind) in counts.iter_mut().zip(["accepted", "VerifyError", "ClassFormatError"]) {
            *count += usize::from(verdict.starts_with(kind));
        }
        if compare {
            mutants.push(mutant);
            verdicts.push(verdict);
        }
    }
    assert!(counts.iter().all(|&count| count * 20 > counts.iter().sum()), "the mutants are lopsided: {counts:?}");
    if compare {
        let pairs = verdicts.iter().zip(hotspot_verdicts(&others, &mutants));
        let differences = pairs.filter(|(ours, theirs)| differ(ours, theirs));
        let report: Vec<_> =
            differences.map(|(ours, theirs)| format!("Serval: {ours:.200} HotSpot: {theirs:.300}")).collect();
        assert!(report.is_empty(), "{}", report.join("\n"));
    }
}

/// HotSpot also loads and checks the supertypes and field types, which is not this crate's job.
fn differ(ours: &str, theirs: &str) -> bool {
    match theirs.split(':').next() {
        Some("accepted") => ours != "accepted",
        Some("VerifyError" | "ClassFormatError" | "UnsupportedClassVersionError") => ours == "accepted",
        _ => false,
    }
}

fn mutate(original: &[u8], random: &mut Rng) -> Vec<u8> {
    let class = parse(original, Trust::Trusted).unwrap();
    let codes: Vec<_> = class.methods.iter().filter_map(|method| method.code.as_ref()).collect();
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..=2) {
        // Most of a class file is text, so aim at the instructions and at the tables after them more often.
        let at = match random.choice(&codes).filter(|_| random.u8(..3) > 0) {
            Some(code) => {
                let start = code.bytes.as_ptr().addr() - class.pool.file().as_ptr().addr();
                let beyond = if random.u8(..4) == 0 { 100 } else { 0 };
                start + random.usize(..code.bytes.len() + beyond)
            }
            None => random.usize(..original.len()),
        };
        let at = at.min(bytes.len() - 1);
        let neighbour = at.saturating_sub(random.usize(1..8));
        match random.u8(..16) {
            0..4 => bytes[at] = random.u8(..),
            4..8 => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-4..=4)),
            8..10 => bytes[at] ^= 1 << random.u8(..8),
            10..12 => bytes.swap(at, neighbour),
            12..14 => bytes[at] = bytes[neighbour],
            14 => bytes[at] = [0, 0xff][random.usize(..2)],
            _ => bytes.truncate(at + 1),
        }
    }
    bytes
}

fn analyse(bytes: &[u8], random: &mut Rng) {
    let class = parse(bytes, Trust::Untrusted).unwrap();
    if let Some(annotations) = class.attributes().annotations() {
        read_annotations(&class.pool, annotations);
    }
    for (method, code) in class.methods.iter().filter_map(|method| Some((method, method.code.as_ref()?))) {
        let offsets: Vec<_> = instructions(&code.bytes).map(|(bci, _)| bci).collect();
        let bci = offsets[random.usize(..offsets.len())];
        code.line_at(bci);
        null_message(&class, method, bci);
        assert!(reference_locals(code, method, bci).is_none_or(|locals| locals.len() == code.max_locals.into()));
    }
}
