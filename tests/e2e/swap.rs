//! Under `--dev`: which changes are swapped into the running classes, and which start a new generation.
//!
//! No test polls after an edit, since the very next request has to get the new code.

use std::fs;

use crate::apps::{compile, files};
use crate::harness::{native_library, poll};
use crate::server::Server;

const SHOP: &str = "webapps/shop/src/main/java/swap/Shop.java";
const PRICES: &str = "webapps/shop/src/main/java/swap/Prices.java";

fn project(options: &[&str]) -> Server {
    let mut server = Server::new();
    files("swap").write(&server, "webapps/shop/src/main/java");
    server.start(&[&["--dev"], options].concat());
    server
}

/// Makes the edit, and checks the next answer, what the log gains, and whether the statics were kept.
#[track_caller]
fn check(server: &Server, file: &str, (old, new): (&str, &str), (path, answer): (&str, &str), logged: &str) {
    let (statics, log_length) = (server.get("/shop/statics").ok(), server.log().len());
    server.edit(file, old, new);
    assert_eq!(server.get(&format!("/shop{path}")).ok(), answer);
    let log = server.log().split_off(log_length);
    assert!(log.contains(logged), "no {logged:?} in {log}");
    assert_eq!(server.get("/shop/statics").ok() == statics, !log.contains("starting a new generation"), "{log}");
}

#[test]
fn method_bodies_are_swapped() {
    let server = project(&[]);
    let statics = server.get("/shop/statics").ok();
    for path in ["plain", "lambdas", "local", "virtual", "passing", "lazy", "listener"] {
        server.get(&format!("/shop/{path}")).ok();
    }
    let renumbering = "Supplier<String> added = () -> \"added-1\";\n return added.get();";
    let anonymous = "new Object() { public String toString() { return lazy(); } }.toString()";
    for (edit, answer) in [
        (("plain-1", "plain-2"), ("/plain", "plain-2 plain-2 plain-2")),
        (("plain-2", "plain-3"), ("/plain", "plain-3 plain-3 plain-3")),
        (("base-1", "base-2"), ("/virtual", "derived-1 base-2 default-1")),
        (("default-1", "default-2"), ("/virtual", "derived-1 base-2 default-2")),
        (("late-1", "late-2"), ("/late", "late-2")),
        (("passing-1", "passing-2"), ("/passing", "passing-2")),
        (("first-1", "first-2"), ("/lambdas", "first-2 second-1")),
        (("lazy-1", "lazy-2"), ("/lazy", "lazy-2")),
        (("listener-1", "listener-2"), ("/listener", "listener-2")),
        (("return \"early-1\";", renumbering), ("/lambdas", "first-2 second-1")),
        (("second-1", "second-2"), ("/lambdas", "first-2 second-2")),
        (("added-1", "added-2"), ("/early", "added-2")),
        (("\"local-1\"", "prefix + 2"), ("/local", "captured2")),
        (("Supplier<String> added = () -> \"added-2\";\n return added.get();", "return \"\";"), ("/early", "")),
        (("first-2", "first-3"), ("/lambdas", "first-3 second-2")),
        (("\"late-2\"", anonymous), ("/late", "lazy-2")),
    ] {
        check(&server, SHOP, edit, answer, "into generation 1,");
    }
    let line: usize = server.get("/shop/line").ok()["line ".len()..].parse().unwrap();
    let moved = format!("line {}", line + 2);
    check(&server, SHOP, ("package swap;", "package swap;\n\n"), ("/line", &moved), "swapped the line numbers");
    check(&server, PRICES, ("\" long\"", "\" longer\""), ("/price", "EUR 7 longer"), "compiled 1 of 3 sources");
    assert_eq!(server.get("/shop/statics").ok(), statics);

    server.api("POST", "/api/apps/shop/reload");
    assert_ne!(server.get("/shop/statics").ok(), statics);
    assert_eq!(server.get("/shop/plain").ok(), "plain-3 plain-3 plain-3");
    server.footprint("shop");
}

#[test]
fn other_changes_start_a_new_generation() {
    let server = project(&[]);
    let overload = "static String of(int count) { return \" int\"; }\n static String of(";
    let another = "new Supplier<String>() { public String get() { return null; } }.get();\n listener = new";
    for (file, edit, answer, reason) in [
        (SHOP, ("listener = new", another), ("/listener", "listener-1"), "the name of another anonymous class"),
        (SHOP, ("finalize() {}", "finalize() { early(); }"), ("/passing", "passing-1"), "no longer empty"),
        (SHOP, ("init-1", "init-2"), ("/init", "init-2"), "swap.Shop.init ran while a servlet was initialized"),
        (SHOP, ("table-1", "table-2"), ("/table", "table-2"), "fill ran while swap.Shop$Table was initialized"),
        (SHOP, ("kept-1", "kept-2"), ("/kept", "kept-2"), "make a swap.Shop$Kept that is still in use"),
        (
            SHOP,
            ("() -> \"lazy-1\"", "Shop::early"),
            ("/lazy", "early-1"),
            "no longer has a lambda that is still in use",
        ),
        (SHOP, ("= fill();", "= fill() + 1;"), ("/table", "table-21"), "a change to its static initializer"),
        (SHOP, ("String greeting;", "String greeting, more;"), ("/init", "init-2"), "has a new field more"),
        (SHOP, ("static String early", "@Deprecated static String early"), ("/early", "early-1"), "its method early"),
        (SHOP, ("class Late", "class Late extends Base"), ("/late", "late-1"), "a change to its hierarchy"),
        (PRICES, ("EUR", "USD"), ("/price", "USD 7 long"), "a change to its constant CURRENCY"),
        (PRICES, ("static String of(", overload), ("/price", "USD 7 int"), "has a new method of(I)"),
        (PRICES, ("final class", "class Extra {}\nfinal class"), ("/price", "USD 7 int"), "swap/Extra.class is new"),
        (PRICES, ("class Extra {}\n", ""), ("/price", "USD 7 int"), "swap/Extra.class was removed"),
        // Another class has this value compiled in, though no declaration shows it.
        (PRICES, ("rate = 7", "rate = 8"), ("/price", "USD 8 int"), "compiled 2 of 3 sources"),
    ] {
        server.get(&format!("/shop{}", answer.0)).ok();
        check(&server, file, edit, answer, reason);
    }
    let statics = server.get("/shop/statics").ok();
    server.write("webapps/shop/src/main/resources/shop.properties", "open = true");
    assert_ne!(server.get("/shop/statics").ok(), statics);
    assert!(server.log().contains("since shop.properties is new"));
}

#[test]
fn a_compiled_method_that_set_up_reached_through_the_jdk_starts_a_new_generation() {
    let server = project(&["-Xcomp"]);
    server.get("/shop/busy").ok();
    check(&server, SHOP, ("busy-1", "busy-2"), ("/busy", ""), "into generation 1,");
    assert_eq!(server.get("/shop/indirect").ok(), "busy-2");
    let reason = "toString may have run while swap.Shop$Indirect was initialized";
    check(&server, SHOP, ("busy-2", "busy-3"), ("/indirect", "busy-3"), reason);
}

#[test]
fn a_compiled_method_that_a_constructor_or_a_library_then_ran_starts_a_new_generation() {
    let mut server = Server::new();
    files("swap").write(&server, "webapps/shop/src/main/java");
    let library = compile("library/library/Defaults.java");
    server.write("webapps/shop/src/main/webapp/WEB-INF/lib/library.jar", library.zip());
    server.start(&["--dev", "-Xcomp"]);
    for (path, edit, reason) in [
        ("/made", ("busy-1", "busy-2"), "toString may have helped to make a swap.Shop$Made that is still in use"),
        ("/library", ("busy-2", "busy-3"), "toString may have run while library.Defaults was initialized"),
    ] {
        server.get("/shop/busy").ok();
        assert_eq!(server.get(&format!("/shop{path}")).ok(), edit.0);
        check(&server, SHOP, edit, (path, edit.1), reason);
    }
}

#[test]
fn a_folder_apps_framework_descriptor_starts_a_new_generation() {
    let mut server = Server::new();
    compile("swap/swap/Hot.java").write(&server, "webapps/app/WEB-INF/classes");
    server.write("webapps/app/WEB-INF/spring/beans.xml", "<beans/>");
    server.start(&["--dev"]);
    server.get("/app/hot").ok();
    for (file, generation) in
        [("spring/beans.xml", 2), ("spring/beans.xml", 2), ("page.jsp", 2), ("faces-config.xml", 3)]
    {
        server.write(&format!("webapps/app/WEB-INF/{file}"), "");
        server.get("/app/hot").ok();
        assert_eq!(server.api("GET", "/api/apps")[0]["generation"], generation, "{file}");
    }
}

#[test]
fn an_edited_method_reference_starts_a_new_generation_if_it_is_held() {
    let server = project(&[]);
    assert_eq!(server.get("/shop/reference").ok(), "left plain-1");
    check(&server, SHOP, ("Shop::plain", "Shop::early"), ("/reference", "left early-1"), "into generation 1,");
    let reason = "no longer has a lambda that is still in use";
    check(&server, SHOP, ("this::left", "this::right"), ("/reference", "right early-1"), reason);
}

#[test]
fn native_code_reflects_a_lambda_body_that_a_swap_added() {
    let mut server = Server::new();
    files("swap").write(&server, "webapps/shop/src/main/java");
    native_library("tests/apps/swap/reflect.c", &server.path("libreflect.so"));
    server.start(&["--dev", &format!("-Dswap.library={}", server.path("libreflect.so").display())]);
    assert_eq!(server.get("/shop/reflected").ok(), "no lambda");
    server.edit(SHOP, "made = null", "made = () -> new Throwable().getStackTrace()[0].getMethodName()");
    let answer = server.get("/shop/reflected").ok();
    assert!(answer.starts_with("lambda$reflected$") && answer.ends_with(" class java.lang.Exception"), "{answer}");
    assert!(server.log().contains("into generation 1,"));
}

#[test]
fn running_frames_finish_on_the_old_body_but_call_the_new_ones() {
    let server = project(&["-verbose:inline"]);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.get("/shop/waiting").ok());
        server.await_text("/shop/entered", "waiting for 0");
        server.edit(SHOP, "waiting-1", "waiting-2");
        check(&server, SHOP, ("plain-1", "plain-2"), ("/release", "released"), "into generation 1,");
        assert_eq!(waiting.join().unwrap(), "waiting-1 plain-2");
    });
    assert_eq!(server.get("/shop/waiting").ok(), "waiting-2 plain-2");

    server.get("/shop/start").ok();
    server.await_text("/shop/ticked", "loop-1 tick-1");
    assert!(poll(|| server.log().contains("swap.Shop.tick: inlined").then_some(())).is_some());
    check(&server, SHOP, ("tick-1", "tick-2"), ("/early", "early-1"), "into generation 1,");
    server.await_text("/shop/ticked", "loop-1 tick-2");
    let reason = "the thread \"ticker\" stays in a loop of swap.Shop.loop";
    check(&server, SHOP, ("loop-1", "loop-2"), ("/ticked", ""), reason);
}

/// Two apps start with the same classes, which they share. One has them all swapped, again and again.
fn swap_hot_methods(options: &[&str], versions: u8) {
    let classes = compile("swap/swap/Hot.java");
    let mut server = Server::new();
    // The classes of the one change in a single step, as a link to their folder does.
    let stage = |server: &Server, version: u8| {
        classes.with_version(version).write(server, &format!("{version}"));
        std::os::unix::fs::symlink(server.path(&format!("{version}/swap")), server.path("link")).unwrap();
        fs::rename(server.path("link"), server.path("webapps/one/WEB-INF/classes/swap")).unwrap();
    };
    fs::create_dir_all(server.path("webapps/one/WEB-INF/classes")).unwrap();
    stage(&server, 0);
    classes.write(&server, "webapps/two/WEB-INF/classes");
    server.start(&[&["--dev", "-verbose:inline"], options].concat());
    let await_inlining = |log_length: usize| {
        let has_inlined = || server.log()[log_length..].contains("swap.Hot.direct: inlined");
        assert!(poll(|| (server.get("/one/hot").status == 200 && has_inlined()).then_some(())).is_some());
    };
    await_inlining(0);
    for version in 1..=versions {
        let log_length = server.log().len();
        server.under_load("/one/hot", || {
            stage(&server, version);
            assert_eq!(server.get("/one/hot").ok(), format!("[version-{version}]"));
        });
        await_inlining(log_length);
        server.api("POST", "/api/gc");
        assert_eq!(server.get("/one/hot").ok(), format!("[version-{version}]"));
    }
    assert_eq!(server.get("/two/hot").ok(), "[version-0]");
    assert_eq!(server.log().matches("4 method bodies of 3 classes into generation 1,").count(), usize::from(versions));
}

#[test]
fn compiled_and_inlined_methods_are_swapped_under_load() {
    swap_hot_methods(&[], 5);
    swap_hot_methods(&["-Xcomp"], 2);
}

#[test]
fn every_way_of_calling_a_method_reaches_its_new_body() {
    let (mut server, classes) = (Server::new(), compile("calls/calls/Calls.java"));
    classes.write(&server, "webapps/app/WEB-INF/classes");
    native_library("tests/apps/calls/calls.c", &server.path("libcalls.so"));
    server.start(&["--dev", "-Xcomp", &format!("-Dcalls.library={}", server.path("libcalls.so").display())]);
    assert_eq!(server.get("/app/calls").ok(), "[version-0]");
    for version in 1..=2 {
        let base = classes.with_version(version).get("calls/Calls$Base.class");
        server.write("webapps/app/WEB-INF/classes/calls/Calls$Base.class", base);
        assert_eq!(server.get("/app/calls").ok(), format!("[version-{version}]"));
    }
    assert_eq!(server.log().matches("1 method body of calls.Calls$Base into generation 1,").count(), 2);
}

#[test]
fn stored_code_is_never_taken_for_another_body() {
    const SUMS: &str = "webapps/app/src/main/java/warm/Sums.java";
    let mut server = Server::new();
    files("warm").write(&server, "webapps/app/src/main/java");
    server.start(&["--dev", "-Xcomp"]);
    let expect = |server: &Server, answer: &str| (0..3).for_each(|_| assert_eq!(server.get("/app/sums").ok(), answer));
    expect(&server, "400 0");
    // One edit is of a method that has stored code, and the other of one that is inlined in such a method.
    let edits = [("TWICE.applyAsInt(number)", "3 * number"), ("version-0", "version-4")];
    edits.iter().for_each(|(old, new)| server.edit(SUMS, old, new));
    expect(&server, "600 800");
    assert!(!server.log().contains("starting a new generation"), "{}", server.log());
    server.kill();
    edits.iter().for_each(|(old, new)| server.edit(SUMS, new, old));
    server.start(&["--dev", "-Xcomp"]);
    expect(&server, "400 0");
}

#[test]
fn swaps_bear_the_collectors_stress_mode() {
    swap_hot_methods(&["-XX:+StressGC"], 2);
}

#[test]
fn a_build_that_is_still_writing_is_not_served() {
    let (mut server, classes) = (Server::new(), compile("swap/swap/Hot.java"));
    let file = |name: &str| format!("webapps/app/WEB-INF/classes/swap/{name}.class");
    classes.write(&server, "webapps/app/WEB-INF/classes");
    server.start(&["--dev"]);
    server.get("/app/hot").ok();

    let next = classes.with_version(1);
    server.write(&file("Hot"), &next.get("swap/Hot.class")[..200]);
    assert_eq!(server.get("/app/hot").ok(), "[version-0]");
    server.await_error("app", "the build has not finished: swap/Hot.class is cut short");
    fs::remove_file(server.path(&file("Hot$One"))).unwrap();
    server.write(&file("Hot"), next.get("swap/Hot.class"));
    assert_eq!(server.get("/app/hot").ok(), "[version-0]");
    server.await_error("app", "swap/Hot needs swap/Hot$One.class, which is missing");

    server.write(&file("Hot$Two"), next.get("swap/Hot$Two.class"));
    server.write(&file("Hot$One"), next.get("swap/Hot$One.class"));
    assert_eq!(server.get("/app/hot").ok(), "[version-1]");
    assert_eq!(server.await_app("app", |app| app["error"].is_null())["generation"], 1);
}

#[test]
fn a_body_that_the_verifier_rejects_never_runs() {
    let (mut server, classes) = (Server::new(), compile("swap/swap/Hot.java"));
    classes.write(&server, "webapps/app/WEB-INF/classes");
    server.start(&["--dev"]);
    server.get("/app/hot").ok();
    // The three bytes of code that load the string and return it now return it as an int.
    let mut class = classes.get("swap/Hot$One.class");
    let at = class.windows(7).position(|code| matches!(code, [0, 0, 0, 3, 0x12, _, 0xb0])).unwrap();
    class[at + 6] = 0xac;
    server.write("webapps/app/WEB-INF/classes/swap/Hot$One.class", class);
    assert!(server.get("/app/hot").text.contains("java.lang.VerifyError"));
    assert!(server.log().contains("since swap.Hot$One is rejected: java.lang.VerifyError"));
}
