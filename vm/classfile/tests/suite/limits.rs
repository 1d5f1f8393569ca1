//! Classes at and beyond the format's limits, and classes crafted to be costly.

use serval_classfile::{Trust, parse, read_annotations};

use crate::cases::{class, library, others};

fn verdict(version: u16, source: &str) -> String {
    library(&others()).verdict(&class(version, source))
}

#[test]
fn dimensions_and_arguments_stop_at_255() {
    let (brackets, longs) = ("[".repeat(255), "J".repeat(127));
    for (at_limit, beyond) in [
        (format!("field 0 x {brackets}I"), format!("field 0 x [{brackets}I")),
        (format!("method 108 m ({longs}I)V"), format!("method 100 m ({longs}I)V")),
        (
            format!("iconst_0, anewarray {}I, return", &brackets[1..]),
            format!("iconst_0, anewarray {brackets}I, return"),
        ),
        (format!("bytes {}, return", "0 ".repeat(65534)), format!("bytes {}, return", "0 ".repeat(65535))),
    ] {
        assert_eq!(verdict(61, &at_limit), "accepted");
        assert_ne!(verdict(61, &beyond), "accepted");
    }
}

/// A method with `locals` locals in use and `count` branch targets.
fn branches(locals: u16, count: usize) -> String {
    let [high, low] = (locals - 1).to_be_bytes();
    format!("limits 1 {locals}, iconst_0, wide 54 {high} {low}, bytes {}, return", "167 0 3 ".repeat(count))
}

#[test]
fn large_methods_pass_and_crafted_ones_are_refused() {
    assert_eq!(verdict(49, &branches(700, 20_000)), "accepted");
    let handlers = "catch a b b, ".repeat(5000);
    let stores = format!("{handlers} a:, bytes {}, return, b:, athrow", "3 59 ".repeat(30_000));
    for crafted in [branches(65_535, 20_000), stores] {
        assert!(verdict(49, &crafted).contains("too many locals, branches and handlers"));
    }
}

#[test]
fn deeply_nested_annotation_values_are_malformed() {
    let class = parse(&class(61, "return"), Trust::Untrusted).unwrap();
    let nested = |depth| [&[0, 1, 0, 1, 0, 1, 0, 1], &*b"[\0\x01".repeat(depth), b"s\0\x01"].concat();
    assert!(read_annotations(&class.pool, &nested(5)).is_some());
    assert!(read_annotations(&class.pool, &nested(1_000_000)).is_none());
}
