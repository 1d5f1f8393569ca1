//! `conf/server.toml` and the flags of `serval run`.

use std::fs;

use crate::apps::probe;
use crate::harness::{project, run};
use crate::server::Server;

#[test]
fn a_wrong_setting_is_refused_with_its_line_and_what_was_expected() {
    let server = Server::new();
    for (settings, expected) in [
        ("prot = 1", "line 3: prot: unknown key `prot`, expected one of `address`, `port`"),
        ("port = 70000", "line 3: port: invalid value: integer `70000`, expected a port from 0 to 65535"),
        ("[htp]", "line 3: unknown key `htp`"),
        ("[deploy]\r\ngrace = 'soon'", "line 4: grace: invalid value: string \"soon\", expected a time such as"),
        ("[apps.a]\ndelegate = 'yes'", "line 4: delegate: invalid type: string \"yes\", expected a boolean"),
        ("[apps.a.parameters]\na.b = 1", "a name with dots needs quotes"),
        ("[vm]\noptions = ['-Q']", "line 4: options: "),
        ("[log]\nlevel = info", "line 4: level: expected a whole number, true, false, or text in quotes"),
    ] {
        server.configure(settings);
        let ended = run(&mut server.run_command(&[]));
        assert!(ended.code == Some(1) && ended.stderr.contains(expected), "{settings}: {}", ended.stderr);
    }
}

#[test]
fn a_plain_password_in_the_users_file_is_refused_and_not_shown() {
    let server = Server::new();
    server.write("conf/users.toml", "[users.ann]\r\npassword = 's3cret'");
    let ended = run(&mut server.run_command(&[]));
    assert!(ended.stderr.contains("users.toml, line 2: password: expected a hash"), "{}", ended.stderr);
    assert!(ended.code == Some(1) && !ended.stderr.contains("s3cret"));
}

#[test]
fn every_setting_that_the_shipped_file_shows_is_valid() {
    let shipped = fs::read_to_string(project("conf/server.toml")).unwrap();
    let uncommented =
        shipped.lines().map(|line| line.strip_prefix('#').filter(|it| !it.starts_with(' ')).unwrap_or(line));
    let server = Server::new();
    server.write("conf/server.toml", format!("\u{feff}{}", uncommented.collect::<Vec<_>>().join("\r\n")));
    assert!(run(&mut server.command(&["check", "webapps"])).success().contains(": ok"));
}

#[test]
fn settings_and_properties_reach_the_app() {
    let mut server = Server::new();
    server.configure("[vm]\noptions = ['-Da=file', '-Db=file']\n[apps.app.parameters]\nset = '${a} ${b}'\ncount = 3");
    server
        .write("webapps/app.war", probe(1).with_parameter("own", "${java.specification.version} ${none:-unset}").zip());
    server.start(&["-Db=flag"]);
    let values = ["set", "count", "own"].map(|name| server.get(&format!("/app/probe/parameter?{name}")).ok());
    assert_eq!(values, ["file flag", "3", "17 unset"]);
    assert!(run(&mut server.run_command(&[])).stderr.contains("another server is running in this base folder"));
}
