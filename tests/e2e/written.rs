//! The files that an app writes below `getRealPath("/")` and into its temporary folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::apps::{Files, compile, files, maven, probe, probe_classes};
use crate::harness::{poll, run};
use crate::server::Server;

pub static WRITER: LazyLock<Files> = LazyLock::new(|| compile("writer/writer/Writer.java"));

fn war(version: u8) -> Files {
    probe(version).and(WRITER.clone().below("WEB-INF/classes")).with("WEB-INF/users.xml", "none").with("old.txt", "old")
}

fn serving(file_name: &str, app: &Files) -> Server {
    let mut server = Server::new();
    server.write(&format!("webapps/{file_name}"), app.zip());
    server.start(&[]);
    server
}

fn restart_without_work(server: &mut Server) {
    server.kill();
    fs::remove_dir_all(server.path("work")).unwrap();
    server.start(&[]);
}

/// The files in the folder that the log names after `words`.
fn kept_files(server: &Server, words: &str) -> BTreeMap<String, String> {
    let folder = poll(|| Some(PathBuf::from(server.log().split_once(words)?.1.split_once('\n')?.0))).expect(words);
    let paths = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read =
        |path: PathBuf| (path.strip_prefix(&folder).unwrap().display().to_string(), fs::read_to_string(path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

fn named<const N: usize>(files: [(&str, &str); N]) -> BTreeMap<String, String> {
    files.into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())).collect()
}

#[test]
fn they_outlast_everything_but_another_archive_and_are_then_kept_aside() {
    let mut server = serving("app.war", &war(1));
    let written = ["root/up/load.txt", "root/WEB-INF/users.xml", "root/WEB-INF/classes/set.txt", "temp/index"];
    written.iter().for_each(|file| drop(server.get(&format!("/app/{file}?write=anna")).ok()));
    server.get("/app/root/old.txt?delete").ok();
    let check = |server: &Server, after: &str| {
        for file in written.into_iter().chain(["up/load.txt", "resource/set.txt"]) {
            assert_eq!(server.get(&format!("/app/{file}")).ok(), "anna", "{file} after {after}");
        }
        assert_eq!(server.get("/app/old.txt").status, 404, "after {after}");
    };
    server.api("POST", "/api/apps/app/reload");
    check(&server, "a reload");
    server.admin("PUT", "/api/apps/app.war", &war(1).zip()).ok();
    check(&server, "an upload of the same");
    assert_eq!(server.admin("PUT", "/api/apps/app.war", &war(2).with_parameter("fail", "no").zip()).status, 422);
    check(&server, "a failed upload");
    restart_without_work(&mut server);
    check(&server, "a kill");

    let gate = server.path("gate");
    std::thread::scope(|scope| {
        server.await_app("app", |app| app["in_flight"] == 0);
        scope.spawn(|| server.get(&format!("/app/root/late.txt?write=late&gate={}", gate.display())).ok());
        server.await_app("app", |app| app["in_flight"] == 1);
        server.admin("PUT", "/api/apps/app.war", &war(2).zip()).ok();
        server.write("gate", "");
    });
    assert_eq!(server.get("/app/root/WEB-INF/users.xml").ok(), "none");
    let expected = named([
        ("app/WEB-INF/classes/set.txt", "anna"),
        ("app/WEB-INF/users.xml", "anna"),
        ("app/late.txt", "late"),
        ("app/up/load.txt", "anna"),
        ("temp/index", "anna"),
    ]);
    assert_eq!(kept_files(&server, "are kept in "), expected);
}

#[test]
fn a_jar_and_a_folder_keep_theirs_until_they_are_undeployed() {
    let mut server = serving("a#b.jar", &WRITER);
    war(1).write(&server, "webapps/folder");
    server.await_status("/folder/probe/version", 200);
    let written = ["/a/b/root/note.txt", "/a/b/temp/index", "/folder/temp/index"];
    written.iter().for_each(|file| drop(server.get(&format!("{file}?write=anna")).ok()));
    restart_without_work(&mut server);
    written.iter().chain(&["/a/b/note.txt"]).for_each(|file| assert_eq!(server.get(file).ok(), "anna", "{file}"));
    server.api("DELETE", "/api/apps/a%23b");
    assert_eq!(kept_files(&server, "are kept in "), named([("app/note.txt", "anna"), ("temp/index", "anna")]));
    assert_eq!(fs::read_dir(server.path("data/apps")).unwrap().count(), 1);
    server.admin("PUT", "/api/apps/a%23b.jar", &WRITER.zip()).ok();
    assert_eq!(server.get("/a/b/root/note.txt").ok(), "absent");
}

#[test]
fn a_folder_keeps_what_it_writes_to_its_class_path_until_it_has_another_version_of_the_file() {
    let mut server = Server::new();
    let resources = Files::default().with("changed.txt", "old").with("deleted.txt", "old");
    war(1).and(resources.below("WEB-INF/classes")).write(&server, "webapps/app");
    server.start(&[]);
    server.get("/app/resource/deleted.txt?delete").ok();
    let reload = |server: &mut Server| drop(server.api("POST", "/api/apps/app/reload"));
    let kill = |server: &mut Server| {
        server.kill();
        server.start(&[]);
    };
    let stop = |server: &mut Server| {
        server.terminate();
        assert_eq!(server.exit_code(), Some(0));
        restart_without_work(server);
    };
    for (text, event) in [("reloaded", reload as fn(&mut Server)), ("killed", kill), ("stopped", stop)] {
        let names = ["changed.txt", "new/added.txt"];
        names.iter().for_each(|name| drop(server.get(&format!("/app/resource/{name}?write={text}")).ok()));
        event(&mut server);
        names.iter().for_each(|name| assert_eq!(server.get(&format!("/app/resource/{name}")).ok(), text));
        assert_eq!(server.get("/app/resource/deleted.txt").ok(), "", "{text}");
    }
    server.write("webapps/app/WEB-INF/classes/changed.txt", "the owner's");
    reload(&mut server);
    assert_eq!(server.get("/app/resource/changed.txt").ok(), "the owner's");
    assert_eq!(server.get("/app/resource/new/added.txt").ok(), "stopped");
    assert_eq!(kept_files(&server, "are kept in "), named([("classes/changed.txt", "stopped")]));
}

#[test]
fn a_damaged_copy_is_named_and_gives_way_to_the_archive() {
    let mut server = serving("app.war", &war(1));
    let damage = |server: &Server| server.get("/app/root/WEB-INF/web.xml?write=%3Cweb-app").ok();
    server.get("/app/root/note.txt?write=anna").ok();
    damage(&server);
    let refusal = server.admin("POST", "/api/apps/app/reload", b"");
    assert!(["data/apps/app/", "serval deploy"].iter().all(|words| refusal.text.contains(words)), "{}", refusal.text);
    server.admin("PUT", "/api/apps/app.war", &war(1).zip()).ok();
    assert_eq!(kept_files(&server, "are kept in "), named([("app/WEB-INF/web.xml", "<web-app")]));

    damage(&server);
    server.get("/app/root/WEB-INF/lib/plugin.jar?write=damaged").ok();
    restart_without_work(&mut server);
    // The archive's descriptor may lack a constraint that the damaged one had.
    server.await_error("app", "serval deploy");
    assert_eq!(server.get("/app/note.txt").status, 503);
    server.admin("PUT", "/api/apps/app.war", &war(1).zip()).ok();
    assert_eq!(server.get("/app/probe/version").ok(), "version-1");
    assert_eq!(server.get("/app/note.txt").ok(), "anna");
}

#[test]
fn a_missing_copy_is_unpacked_again() {
    let mut server = serving("app.war", &war(1));
    let homes = fs::read_dir(server.path("data/apps/app")).unwrap().map(|home| home.unwrap().path().join("app"));
    let root = homes.into_iter().find(|root| root.exists()).unwrap();
    server.get("/app/root/old.txt?write=anna").ok();
    for (folder, expected) in [(root.join("WEB-INF"), "anna"), (root, "old")] {
        server.kill();
        fs::remove_dir_all(&folder).unwrap();
        server.start(&[]);
        assert_eq!(server.get("/app/root/old.txt").ok(), expected);
    }
    assert!(poll(|| server.log().contains("and are unpacked again").then_some(())).is_some());
}

#[test]
fn an_earlier_version_has_its_files_again_after_a_rollback() {
    let mut server = serving("app##1.war", &war(1));
    server.get("/app/root/note.txt?write=first").ok();
    server.admin("PUT", "/api/apps/app%23%232.war", &war(2).zip()).ok();
    assert_eq!(server.get("/app/root/note.txt").ok(), "absent");
    assert!(server.log().contains("app##1.war is still in webapps, so the files that it has written stay in"));
    restart_without_work(&mut server);
    server.get("/app/root/note.txt?write=second").ok();
    server.api("DELETE", "/api/apps/app%23%232");
    assert_eq!(server.get("/app/root/note.txt").ok(), "first");
    assert_eq!(kept_files(&server, "are kept in "), named([("app/note.txt", "second")]));
}

#[test]
fn writing_reaches_no_cache_and_so_no_other_app() {
    let library = probe_classes(1).with("META-INF/resources/style.css", "shared").zip();
    let app = WRITER.clone().below("WEB-INF/classes").with("WEB-INF/lib/probe.jar", library).zip();
    let server = serving("other.war", &Files::default());
    ["app", "other"].iter().for_each(|name| drop(server.admin("PUT", &format!("/api/apps/{name}.war"), &app).ok()));
    assert_eq!(server.get("/app/root/style.css?write=mine").ok(), "nowhere");
    server.get("/app/root/WEB-INF/lib/probe.jar?write=damaged").ok();
    server.api("POST", "/api/apps/other/reload");
    assert_eq!(server.get("/other/probe/version").ok(), "version-1");
    assert_eq!(server.get("/other/style.css").ok(), "shared");

    server.get("/app/root/WEB-INF/lib/probe.jar?delete").ok();
    server.api("POST", "/api/apps/app/reload");
    assert_eq!(server.get("/app/probe/version").status, 404, "the app's own change to its jars takes effect");
}

#[test]
fn a_javax_app_is_still_one_when_it_starts_from_its_translated_files() {
    maven("tests/apps/maven", "javax/target/javax.war");
    let page = r#"<% java.nio.file.Files.writeString(
        java.nio.file.Path.of(application.getRealPath("/WEB-INF/classes/mine.properties")), "ja" + "vax.servlet.Filter"); %>"#;
    let mut server = serving("app.war", &files("maven/javax/target/javax").with("write.jsp", page));
    server.get("/app/write.jsp").ok();
    restart_without_work(&mut server);
    assert_eq!(server.get("/app/old/names").ok(), "filter source old.Old$Service");
    server.get("/app/page.jsp").ok();
    server.api("DELETE", "/api/apps/app");
    let expected = named([("app/WEB-INF/classes/mine.properties", "javax.servlet.Filter")]);
    assert_eq!(kept_files(&server, "are kept in "), expected, "neither translations nor compiled pages are the app's");
}

#[test]
fn what_the_first_release_left_in_work_is_kept() {
    let mut server = Server::new();
    server.write("work/apps/app-war-x/app/note.txt", "anna");
    server.write("work/apps/app-war-x/temp/index", "anna");
    server.start(&[]);
    let expected = named([("app/note.txt", "anna"), ("temp/index", "anna")]);
    assert_eq!(kept_files(&server, "an earlier release are kept in "), expected);
}

#[test]
fn a_page_whose_code_cannot_be_written_fails_and_is_not_taken_for_missing() {
    let server = serving("app.war", &probe(1).with("first.jsp", "first").with("second.jsp", "second"));
    assert_eq!(server.get("/app/first.jsp").ok(), "first");
    let mut scratch = walkdir::WalkDir::new(server.path("work/apps")).into_iter().map(|it| it.unwrap().into_path());
    let obstacle = scratch.find(|path| path.ends_with("first_jsp.java")).unwrap().with_file_name("second_jsp.java");
    fs::create_dir_all(obstacle.join("filled")).unwrap();
    assert_eq!(server.get("/app/second.jsp").status, 500);
    assert!(server.log().contains(obstacle.to_str().unwrap()));
    assert_eq!(server.get("/app/third.jsp").status, 404);
    fs::remove_dir_all(obstacle).unwrap();
    server.await_text("/app/second.jsp", "second");
}

#[test]
fn a_start_on_a_full_disk_names_the_path() {
    let server = Server::new();
    fs::create_dir(server.path("work")).unwrap();
    std::os::unix::fs::symlink("/dev/full", server.path("work/admin.address")).unwrap();
    let said = run(&mut server.run_command(&[])).stderr;
    assert!(said.contains("work/admin.address") && said.contains("No space left"), "{said}");
}
