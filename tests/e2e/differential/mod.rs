//! Serves generated apps with Serval and with a real Tomcat, and sends both the same generated requests.
//! Serval may refuse more than Tomcat does, but must never admit more.
//!
//! `DIFFERENTIAL_SECONDS` makes it run for that long, from a fresh seed unless `DIFFERENTIAL_SEED` gives one.

mod app;
mod classes;
mod client;
mod descriptor;
mod dice;
mod judge;
mod requests;
mod tomcat;

use std::io::Write;
use std::time::{Duration, Instant};

use self::app::App;
use self::client::Client;
use self::dice::Dice;
use self::judge::Tally;
use self::tomcat::Tomcat;
use crate::server::{Server, setting};
use crate::servlets::HASH;

const APPS_IN_A_ROUND: usize = 30;
const VISITS_TO_AN_APP: usize = 24;

/// One round with a trusted proxy, and one without.
const FEWEST_ROUNDS: u64 = 2;

/// Names and roles. Each has the password `passwd`.
const USERS: [(&str, &str); 5] =
    [("ann", "admin"), ("bob", "clerk"), ("cy", "auditor"), ("di", "guest"), ("eve", "admin")];

#[test]
fn serval_admits_nothing_that_tomcat_refuses() {
    let length = Duration::from_secs(setting("DIFFERENTIAL_SECONDS", 0));
    let first = setting("DIFFERENTIAL_SEED", if length.is_zero() { 1 } else { fastrand::u64(..1 << 40) });
    // Past the test harness, which shows the output only of a test that fails.
    let say = |line: String| writeln!(std::io::stderr(), "differential: {line}").unwrap();
    say(format!("DIFFERENTIAL_SEED={first}"));
    let home = Tomcat::unpack();
    let (began, mut tally) = (Instant::now(), Tally::default());
    for seed in (first..).take_while(|seed| seed - first < FEWEST_ROUNDS || began.elapsed() < length) {
        let findings = round(seed, home.path(), &mut tally);
        let count = findings.len();
        assert!(findings.is_empty(), "{}\n{count} apps with findings; DIFFERENTIAL_SEED={seed}", findings.join("\n"));
    }
    say(format!("{tally:?}"));
    tally.assert_telling();
}

/// Depends on the seed alone. Gives the first finding for each app that has one.
fn round(seed: u64, tomcat_home: &std::path::Path, tally: &mut Tally) -> Vec<String> {
    let dice = Dice::new(seed);
    let trusts_proxy = seed % 2 == 1;
    let apps: Vec<App> = (0..APPS_IN_A_ROUND).map(|number| App::generate(number, &dice)).collect();
    let classes = classes::compile(apps.iter().flat_map(|app| &app.classes));

    let mut tomcat = Tomcat::new(tomcat_home, trusts_proxy);
    let mut serval = Server::new();
    serval.configure(if trusts_proxy { "trusted-proxies = ['127.0.0.1']" } else { "" });
    let users = USERS.map(|(name, role)| format!("[users.{name}]\npassword = '{HASH}'\nroles = ['{role}']\n"));
    serval.write("conf/users.toml", users.concat());
    for app in &apps {
        let (file, war) = (format!("webapps/{}.war", app.name), app.war(&classes));
        serval.write(&file, &war);
        tomcat.write(&file, &war);
    }
    tomcat.start();
    serval.start(&[]);
    let ports = [tomcat.await_port(), serval.url.rsplit(':').next().unwrap().parse().unwrap()];

    let mut findings = Vec::new();
    for app in &apps {
        let state = serval.await_app(&app.name, |it| it["state"] != "starting")["state"].clone();
        tally.count_app(state == "running");
        let visits: Vec<_> = (0..VISITS_TO_AN_APP).map(|_| requests::visit(app, &dice)).collect();
        let finding = visits.iter().find_map(|visit| judge::compare(visit, ports.map(Client::new), tally));
        findings.extend(finding.map(|finding| format!("{app}\nThe proxy is trusted: {trusts_proxy}\n{finding}\n")));
    }
    findings
}
