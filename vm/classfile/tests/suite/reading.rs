//! What the parsed form and the analyses say about good classes.

use serval_classfile::{ElementValue, Instruction, Kind, Name, Trust, descriptor, flags};
use serval_classfile::{
    annotation_types, compare, decode, instructions, null_message, parse, read_annotations, reference_locals,
};

use crate::cases;
use crate::library::{Library, compile, run};

#[test]
fn names_keep_every_code_unit() {
    for text in ["", "plain", "nul\0", "grüße €", "😀"] {
        let name = Name::from(text);
        assert!(name == text && name != "other" && !name.contains(&0));
        assert_eq!((name.to_string(), name.to_utf16()), (text.to_owned(), text.encode_utf16().collect()));
    }
    assert_eq!(*Name::from("\0😀"), *b"\xc0\x80\xed\xa0\xbd\xed\xb8\x80");
    let all: Vec<u16> = (0..=u16::MAX).rev().collect();
    assert_eq!(Name::from_utf16(&all).to_utf16(), all);
}

#[test]
fn descriptors_split_at_the_right_places() {
    let method = b"([[JLa)b;DZ)[Ljava/lang/String;";
    assert_eq!(descriptor::java_parameters(method), "long[][], a)b, double, boolean");
    assert_eq!(descriptor::parameter_slots(method), 5);
    assert_eq!(descriptor::java_name(descriptor::return_type(method)), "java.lang.String[]");
}

#[test]
fn instructions_come_in_normal_form() {
    use Instruction::*;
    let code = [2, 16, 0x80, 41, 196, 132, 1, 0, 0xff, 0xfe, 200, 0xff, 0xff, 0xff, 0xf7, 188, 11, 175];
    let expected = [
        Int(-1),
        Int(-128),
        Load(Kind::Double, 3),
        Increment(256, -2),
        Goto(1),
        NewArray(Kind::Long),
        Return(Kind::Double),
    ];
    assert_eq!(instructions(&code).map(|(_, it)| it).collect::<Vec<_>>(), expected);

    let table =
        [&[0, 170, 0, 0], &[23, i32::MAX - 1, i32::MAX, -1, 23].map(i32::to_be_bytes).concat()[..], &[177]].concat();
    let (Switch(switch), 24) = decode(&table, 1) else { panic!("not a switch") };
    assert_eq!((switch.default, switch.cases().collect()), (24, vec![(i32::MAX - 1, 0), (i32::MAX, 24)]));
}

#[test]
fn attributes_and_annotations_are_read() {
    let classes = compile("Modern.java", &["-parameters"], tempfile::tempdir().unwrap().path());
    let class =
        |name: &str| classes.iter().map(|it| parse(it, Trust::Untrusted).unwrap()).find(|it| it.name == name).unwrap();
    let (modern, leaf, tree) = (class("Modern"), class("Modern$Leaf"), class("Modern$Tree"));
    assert_eq!(modern.source_file.as_ref().unwrap(), "Modern.java");
    assert_eq!((modern.nest_members.len(), tree.permitted_subclasses.unwrap().len()), (5, 2));
    assert_eq!(leaf.pool.class_name(leaf.nest_host.unwrap()), "Modern");
    assert_eq!(
        leaf.record_components.unwrap()[0].attributes().signature().unwrap(),
        "Ljava/util/List<Ljava/lang/String;>;"
    );
    assert!(class("Modern$1").enclosing_method.unwrap().1.is_some());

    let make = modern.method(b"make", b"(I)Ljava/lang/Object;").unwrap();
    assert_eq!(make.flags, flags::PUBLIC | flags::ABSTRACT);
    assert_eq!(modern.pool.class_name(make.attributes().exceptions()[0]), "java/lang/InterruptedException");
    assert_eq!(modern.pool.utf8(make.attributes().parameters().unwrap()[0].name.unwrap()), "size");
    assert!(make.attributes().parameter_annotations().is_some() && make.attributes().annotations().is_none());

    let describe = modern.methods.iter().find(|it| it.name == "describe").unwrap().code.as_ref().unwrap();
    let line =
        include_str!("java/Modern.java").lines().position(|it| it.contains("StringBuilder::new")).unwrap() as u16 + 1;
    assert_eq!([0, 5, 7].map(|bci| describe.line_at(bci)), [line, line, line + 1].map(Some));

    let raw = modern.attributes().annotations().unwrap();
    assert_eq!(
        annotation_types(&modern.pool, raw).collect::<Vec<_>>(),
        ["LModern$Note;", "Ljava/lang/FunctionalInterface;"]
    );
    let note = &read_annotations(&modern.pool, raw).unwrap()[0];
    assert_eq!(
        note.get("names"),
        Some(&ElementValue::Array(["a", "b"].map(|it| ElementValue::String(it.into())).into()))
    );
    assert_eq!(note.get("weight"), Some(&ElementValue::Double(2.5)));
    assert_eq!(note.get("open"), Some(&ElementValue::Boolean(true)));
    assert_eq!(note.get("type"), Some(&ElementValue::Class("[I".into())));
    let Some(ElementValue::Annotation(policy)) = note.get("policy") else { panic!("{note:?}") };
    assert!(matches!(policy.get("value"), Some(ElementValue::Enum { constant, .. }) if constant == "CLASS"));
}

#[test]
fn null_messages_are_hotspots() {
    for debug in ["-g", "-g:none"] {
        let folder = tempfile::tempdir().unwrap();
        let class = parse(&compile("Nulls.java", &[debug], folder.path())[0], Trust::Untrusted).unwrap();
        let output = run("java", &["-Xint", "-cp", ".", "Nulls"], folder.path());
        let methods = class.methods.iter().filter(|method| method.name.starts_with(b"fail"));
        assert_eq!(output.lines().count(), methods.clone().count());
        let mut problems = String::new();
        for method in methods {
            let expected = output.lines().find_map(|line| line.strip_prefix(&format!("{} ", method.name))).unwrap();
            let offsets = instructions(&method.code.as_ref().unwrap().bytes).map(|(bci, _)| bci);
            let messages: Vec<_> = offsets.filter_map(|bci| null_message(&class, method, bci)).collect();
            if !messages.iter().any(|message| message == expected) {
                problems += &format!("{}: {expected}\n  is not among {messages:#?}\n", method.name);
            }
        }
        assert!(problems.is_empty(), "{debug}: {problems}");
    }
}

#[test]
fn reference_locals_hold_on_every_path() {
    let at_end = |source: &str| {
        let class = parse(&cases::class(49, &format!("limits 2 6, {source}")), Trust::Untrusted).unwrap();
        let (method, code) = (&class.methods[0], class.methods[0].code.as_ref().unwrap());
        let locals = reference_locals(code, method, code.bytes.len() as u16 - 1)?;
        Some(locals.iter().map(|&is_reference| if is_reference { 'r' } else { '-' }).collect::<String>())
    };
    assert_eq!(at_end("return").unwrap(), "-r--r-");
    assert_eq!(at_end("aconst_null, astore 5, lconst_0, lstore_0, return").unwrap(), "----rr");
    assert_eq!(
        at_end("a:, iload_0, ifeq @b, aconst_null, astore 5, iconst_0, istore_1, goto @a, b:, return").unwrap(),
        "----r-"
    );
    assert_eq!(
        at_end("catch a b b, a:, iconst_0, istore_1, aconst_null, astore_1, return, b:, athrow").unwrap(),
        "----r-"
    );
    assert_eq!(at_end("jsr @s, s:, return"), None);
}

#[test]
fn method_names_that_print_alike_are_told_apart() {
    let object = Library::default().load(&"java/lang/Object".into()).unwrap();
    let [old, new] = [0xd800, 0xd801].map(|surrogate| {
        let renamed = object.with_names(|name| (name == "notifyAll").then(|| Name::from_utf16(&[surrogate])));
        parse(&renamed, Trust::Untrusted).unwrap()
    });
    assert_eq!(compare(&old, &new), Err("has a new method \u{fffd}".to_owned()));
}
