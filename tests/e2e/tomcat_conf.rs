//! A base folder that still has Tomcat's files in `conf/`.

use crate::apps::{Files, probe};
use crate::harness::run;
use crate::server::Server;

const GUARDED: &str = "<Context><Valve className='org.apache.catalina.valves.RemoteAddrValve' allow='::1'/></Context>";

#[test]
fn a_protective_rule_stops_its_app_or_the_server() {
    let mut server = Server::new();
    for name in ["a#b##2", "open"] {
        server.write(&format!("webapps/{name}.war"), Files::default().with("x.txt", "content").zip());
    }
    server.write("conf/Catalina/localhost/a#b##2.xml", GUARDED);
    server.write("conf/context.xml", "<Context/>");
    server.start(&[]);
    let rule = "conf/Catalina/localhost/a#b##2.xml, line 1: <Valve> org.apache.catalina.valves.RemoteAddrValve";
    server.await_error("a#b", rule);
    assert_eq!((server.get("/a/b/x.txt").status, server.get("/open/x.txt").status), (503, 200));
    let checked = run(&mut server.command(&["check", "webapps/a#b##2.war"]));
    assert!(checked.code == Some(1) && checked.stdout.contains(rule), "{}", checked.stdout);
    server.kill();

    server.write("conf/context.xml", GUARDED);
    let ended = run(&mut server.run_command(&[]));
    assert!(ended.code == Some(1) && ended.stderr.contains("conf/context.xml, line 1: <Valve>"), "{}", ended.stderr);
}

#[test]
fn the_operators_properties_are_set_below_servals_own() {
    let mut server = Server::new();
    server.configure("[vm]\noptions = ['-Db=options']\n[apps.app.parameters]\nauth = 'on'");
    server.write("conf/catalina.properties", "a=file\nb=file\nc=file\n");
    server.write("conf/Catalina/localhost/app.xml", "<Context><Parameter name='auth' value='on'/></Context>");
    server.write("webapps/app.war", probe(1).with_parameter("set", "${a} ${b} ${c}").zip());
    server.start(&["-Dc=flag"]);
    assert_eq!(server.get("/app/probe/parameter?set").ok(), "file options flag");

    server.write("other/META-INF/context.xml", GUARDED.replace("::1", "${a}"));
    assert!(run(&mut server.command(&["check", "other"])).success().contains(": ok"));
}
