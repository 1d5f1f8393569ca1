//! A Tomcat with its stock `conf/web.xml`, on loopback.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::USERS;
use crate::apps::maven;
use crate::harness::{java_home, poll, run};

const SERVER: &str = r#"<Server port="-1"><Service name="Catalina">
  <Connector address="127.0.0.1" port="0"/>
  <Engine name="Catalina" defaultHost="localhost">
    <Realm className="org.apache.catalina.realm.MemoryRealm"/>
    <Host name="localhost" appBase="webapps" autoDeploy="false">VALVE</Host>
  </Engine>
</Service></Server>"#;

const PROXY: &str = r#"<Valve className="org.apache.catalina.valves.RemoteIpValve" internalProxies="127.0.0.1/32"/>"#;

/// Killed on drop.
pub struct Tomcat {
    home: PathBuf,
    base: TempDir,
    process: Option<Child>,
}

impl Tomcat {
    pub fn unpack() -> TempDir {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("archive"), maven("tests/differential", "target/dependency/tomcat.tar.gz")).unwrap();
        run(Command::new("tar").args(["-xzf", "archive", "--strip-components=1"]).current_dir(&home)).success();
        home
    }

    pub fn new(home: &Path, trusts_proxy: bool) -> Tomcat {
        let tomcat = Tomcat { home: home.to_owned(), base: tempfile::tempdir().unwrap(), process: None };
        for name in ["conf/web.xml", "conf/catalina.properties"] {
            tomcat.write(name, fs::read(home.join(name)).unwrap());
        }
        tomcat.write("conf/server.xml", SERVER.replace("VALVE", if trusts_proxy { PROXY } else { "" }));
        let users = USERS.map(|(name, role)| format!("<user username='{name}' password='passwd' roles='{role}'/>"));
        tomcat.write("conf/tomcat-users.xml", format!("<tomcat-users>{}</tomcat-users>", users.concat()));
        tomcat.write("hosts", "127.0.0.1 localhost\n");
        tomcat
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.base.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn start(&mut self) {
        let (home, base) = (self.home.display(), self.base.path().display());
        let log = File::create(self.base.path().join("log")).unwrap();
        let mut java = Command::new(java_home().join("bin/java"));
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", "-Duser.language=en"]);
        java.args([format!("-Dcatalina.home={home}"), format!("-Dcatalina.base={base}")]);
        // Tomcat looks up a forwarded client that is no address. This keeps it from asking a name server.
        java.arg(format!("-Djdk.net.hosts.file={base}/hosts"));
        java.arg("-Dorg.apache.tomcat.util.modeler.disable=true");
        java.args(["-cp", &format!("{home}/bin/bootstrap.jar:{home}/bin/tomcat-juli.jar")]);
        java.arg("org.apache.catalina.startup.Bootstrap").current_dir(&self.base);
        self.process = Some(java.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    }

    /// Waits until the apps are deployed.
    pub fn await_port(&mut self) -> u16 {
        let log = poll(|| {
            let log = String::from_utf8_lossy(&fs::read(self.base.path().join("log")).unwrap()).into_owned();
            assert_eq!(self.process.as_mut()?.try_wait().unwrap(), None, "{log}");
            log.contains("Server startup in").then_some(log)
        });
        let log = log.expect("Tomcat never started");
        let handler = crate::server::between(&log, "Starting ProtocolHandler [\"", "\"]");
        handler.rsplit('-').next().unwrap().parse().unwrap()
    }
}

impl Drop for Tomcat {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }
}
