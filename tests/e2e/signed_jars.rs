//! Signed and sealed jars, in apps and in `lib/`.

use std::fs;
use std::process::Command;

use crate::apps::{Files, compile, files};
use crate::harness::{java_home, run};
use crate::server::Server;

const FIRST: &str = "library/First.class";
const SECOND: &str = "library/First$Second.class";

fn library() -> Files {
    compile("signed/library/First.java").with("library/text.txt", "version-0")
}

fn sign(library: &Files) -> Files {
    let folder = tempfile::tempdir().unwrap();
    let unpacked = folder.path().join("unpacked");
    fs::create_dir(&unpacked).unwrap();
    fs::write(folder.path().join("a.jar"), library.zip()).unwrap();
    for line in [
        "keytool -genkeypair -keystore ../keys -storepass secret -alias a -dname CN=a -keyalg EC",
        "jarsigner -keystore ../keys -storepass secret ../a.jar a",
        "jar -xf ../a.jar",
    ] {
        let (tool, arguments) = line.split_once(' ').unwrap();
        run(Command::new(java_home().join("bin").join(tool)).args(arguments.split(' ')).current_dir(&unpacked))
            .success();
    }
    files(unpacked)
}

/// The descriptor's version decides whether the app is translated.
fn app(version: &str) -> Files {
    (compile("signed/signed/Report.java").below("WEB-INF/classes"))
        .with("WEB-INF/web.xml", format!("<web-app version='{version}'/>"))
        .with("index.jsp", "<%= signed.Report.of(request.getQueryString()) %>")
}

#[test]
fn only_what_was_signed_runs_and_has_the_signers() {
    let library = library();
    let sound = sign(&library);
    let altered = sound.with_version(1);
    let with_addition = sign(&Files::default().with(FIRST, library.get(FIRST))).with(SECOND, library.get(SECOND));
    let (new, old) = (app("6.1"), app("2.5"));
    let mut server = Server::new();
    let cases = [
        ("sound", &new, Some(&sound), "javax.servlet.version-0 signed;second signed;version-0;"),
        ("altered", &new, Some(&altered), "refused;second signed;refused;"),
        ("added", &new, Some(&with_addition), "javax.servlet.version-0 signed;refused;refused;"),
        ("old-sound", &old, Some(&sound), "jakarta.servlet.version-0 signed;second signed;version-0;"),
        ("old-altered", &old, Some(&altered), "refused;second signed;refused;"),
        ("shared", &new, None, "refused;second signed;refused;"),
    ];
    server.write("lib/a.jar", altered.zip());
    for (name, app, jar, _) in cases {
        let app = jar.into_iter().fold(app.clone(), |app, jar| app.with("WEB-INF/lib/a.jar", jar.zip()));
        server.write(&format!("webapps/{name}.war"), app.zip());
    }
    // The second start finds every cache filled.
    for _ in 0..2 {
        server.start(&[]);
        for (name, _, _, report) in cases {
            let query = "library.First,library.First$Second,library/text.txt";
            assert_eq!(server.get(&format!("/{name}/?{query}")).ok(), report, "{name}");
        }
        server.kill();
    }
}

#[test]
fn a_sealed_package_is_closed_in_lib_and_open_in_an_app() {
    let library = library();
    let manifest = "Manifest-Version: 1.0\r\n\r\nName: library/\r\nSealed: true\r\n\r\n";
    let sealed = Files::default().with("META-INF/MANIFEST.MF", manifest).with(FIRST, library.get(FIRST));
    let other = Files::default().with(SECOND, library.get(SECOND));
    let jars = Files::default().with("a.jar", sealed.zip()).with("b.jar", other.zip());
    let mut server = Server::new();
    jars.write(&server, "lib");
    server.write("webapps/shared.war", app("6.1").zip());
    server.write("webapps/own.war", app("6.1").and(jars.below("WEB-INF/lib")).zip());
    server.start(&[]);
    let report = |server: &Server, app: &str, names: &str| server.get(&format!("/{app}/?{names}")).ok();
    let names = "library.First,library.First$Second";
    assert_eq!(report(&server, "shared", names), "javax.servlet.version-0 sealed;refused;");
    assert_eq!(report(&server, "own", names), "javax.servlet.version-0 sealed;second sealed;");
    server.kill();
    server.start(&[]);
    assert_eq!(report(&server, "shared", "library.First$Second,library.First"), "second;refused;");
}

#[test]
fn an_altered_fragment_or_static_file_stops_the_deploy() {
    let mut server = Server::new();
    let cases = [("fragment", "META-INF/web-fragment.xml"), ("file", "META-INF/resources/a.xml")];
    for (name, entry) in cases {
        let sound = sign(&Files::default().with(entry, "<web-fragment><!-- version-0 --></web-fragment>"));
        server.write(&format!("webapps/sound-{name}/WEB-INF/lib/a.jar"), sound.zip());
        server.write(&format!("webapps/{name}/WEB-INF/lib/a.jar"), sound.with_version(1).zip());
    }
    server.start(&[]);
    for (name, entry) in cases {
        server.await_app(&format!("sound-{name}"), |app| app["state"] == "running");
        server.await_error(name, &format!("digest error for {entry}"));
    }
}
