//! Runs `cases.txt`. HotSpot judges the same classes, so that a wrong expectation shows too.

use serval_classfile::{Trust, parse};

use crate::assembler::assemble;
use crate::library::{Library, hotspot_verdicts};

pub struct Case {
    pub label: String,
    pub bytes: Vec<u8>,
    pub expected: &'static str,
}

pub fn cases() -> Vec<Case> {
    let lines = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut cases = Vec::new();
    for line in lines {
        let [new, old, source] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        for (version, verdict) in [(61, new), (49, old)] {
            let expected = match verdict {
                "ok" => "accepted",
                "verify" => "VerifyError",
                "format" => "ClassFormatError",
                _ => "NoClassDefFoundError",
            };
            cases.push(Case { label: format!("{version}: {source}"), bytes: class(version, source), expected });
        }
    }
    cases
}

/// Supplies the declarations that `source` leaves out.
pub fn class(version: u16, source: &str) -> Vec<u8> {
    let start = match source.split(' ').next() {
        Some("class") => "",
        Some("field" | "method") => "class 21 A p/Base, field 0 own I,",
        _ => "class 21 A p/Base, field 0 own I, method 8 m (I$SJ[I)V,",
    };
    assemble(version, &format!("{start}{source}"))
}

pub fn others() -> Vec<Vec<u8>> {
    let base = "class 21 p/Base java/lang/Object, field 4 guarded I, field 1 open I, method 104 touch ()V,
        method 4 <init> (I)V, aconst_null, athrow";
    vec![assemble(61, base), assemble(61, "class 21 Other java/lang/Object")]
}

pub fn library(others: &[Vec<u8>]) -> Library {
    let mut library = Library::default();
    others.iter().for_each(|bytes| drop(library.add(parse(bytes, Trust::Untrusted).unwrap())));
    library
}

#[test]
fn each_case_gets_its_verdict_here_and_on_hotspot() {
    let (cases, others) = (cases(), others());
    let mut library = library(&others);
    let theirs = hotspot_verdicts(&others, &cases.iter().map(|case| case.bytes.clone()).collect::<Vec<_>>());
    let mut problems = String::new();
    for (Case { label, bytes, expected }, theirs) in cases.iter().zip(theirs) {
        let ours = library.verdict(bytes);
        if !ours.starts_with(expected) || !theirs.starts_with(expected) {
            problems += &format!("{label}\n  expected {expected}\n  Serval: {ours}\n  HotSpot: {theirs:.150}\n");
        }
    }
    assert!(problems.is_empty(), "{problems}");
}

#[test]
fn only_version_50_falls_back_to_inference() {
    let mut library = library(&others());
    let mut passes = |version, source| library.verdict(&class(version, source)) == "accepted";
    for source in
        ["iload_0, ifeq @a, a:, return", "goto @a, a:, frame F /, return", "jsr @s, return, s:, astore_0, ret 0"]
    {
        assert!(passes(50, source) && !passes(51, source), "{source}");
    }
    assert!(!passes(50, "pop, return"));
}

#[test]
fn a_message_names_the_place_and_the_types() {
    assert_eq!(
        library(&others()).verdict(&class(61, "nop, aload 4, invokestatic A f ($S)V, return")),
        "VerifyError: A.m(ILjava/lang/String;J[I)V at offset 3: \
         Bad type on operand stack: expected java.lang.String, found int[]"
    );
}

#[test]
fn the_verified_class_is_never_looked_up_by_name() {
    let mut library = library(&others());
    let source = "method 0 m ()Lp/Base;, aload_0, invokevirtual p/Base touch ()V, aload_0, areturn";
    assert_eq!(library.verdict(&class(61, source)), "accepted");
    assert!(!library.requests.is_empty() && library.requests.iter().all(|name| name == "p/Base"));
}

#[test]
fn versions_outside_the_range_are_named() {
    let error = |major: u16, minor: u16, trust| {
        let mut bytes = class(major, "return");
        bytes[4..6].copy_from_slice(&minor.to_be_bytes());
        parse(&bytes, trust).err().map(|error| format!("{} {error}", error.java_class())).unwrap_or_default()
    };
    for (major, minor, expected) in [
        (44, 0, "invalid major"),
        (65, 0, "for Java 21"),
        (61, 1, "minor"),
        (61, 65535, "--enable-preview"),
        (60, 65535, "another"),
    ] {
        let error = error(major, minor, Trust::Untrusted);
        assert!(error.starts_with("java/lang/UnsupportedClassVersionError A ") && error.contains(expected), "{error}");
    }
    assert_eq!(error(61, 65535, Trust::UntrustedWithPreview) + &error(55, 7, Trust::Untrusted), "");
}
