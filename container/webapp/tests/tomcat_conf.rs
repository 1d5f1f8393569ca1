//! Which of Tomcat's settings stop a start.

use serval_webapp::{Listening, Severity, TomcatConf};

/// The elements of a stock `server.xml`, with marks where a case adds its own.
const SERVER: &str = "<Server port='8005' shutdown='SHUTDOWN'>
  <Listener className='org.apache.catalina.core.AprLifecycleListener'/> SERVER
  <GlobalNamingResources><Resource name='UserDatabase'/></GlobalNamingResources>
  <Service name='Catalina'>
    <Connector port='8080' maxParameterCount='1000' CONNECTOR/> SERVICE
    <Engine name='Catalina' defaultHost='localhost'>
      <Realm className='org.apache.catalina.realm.LockOutRealm'>
        <Realm className='org.apache.catalina.realm.UserDatabaseRealm' resourceName='UserDatabase'/> REALM
      </Realm> ENGINE
      <Host name='localhost' appBase='webapps' unpackWARs='true' autoDeploy='true'>
        <Valve className='org.apache.catalina.valves.AccessLogValve' directory='logs'/> HOST
      </Host>
    </Engine>
  </Service>
</Server>";

const REMOTE_IP: &str = "<Valve className='org.apache.catalina.valves.RemoteIpValve'/>";
const EVERYWHERE: Listening =
    Listening { address: std::net::IpAddr::V4(std::net::Ipv4Addr::UNSPECIFIED), trusts_proxies: false };

fn server_xml(mark: &str, addition: &str) -> String {
    let marks = ["SERVER", "CONNECTOR", "SERVICE", "REALM", "ENGINE", "HOST"];
    marks.iter().fold(SERVER.to_owned(), |text, it| text.replace(it, if *it == mark { addition } else { "" }))
}

fn refusals(file: &str, text: &str, listening: &Listening) -> String {
    let base = tempfile::tempdir().unwrap();
    let path = base.path().join("conf").join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
    let problems = TomcatConf::of_base(base.path()).check_server(listening);
    problems.iter().filter(|it| it.severity == Severity::Fatal).map(ToString::to_string).collect()
}

/// An empty `rule` means that nothing is refused.
#[track_caller]
fn expect(file: &str, text: &str, rule: &str) {
    let found = refusals(file, text, &EVERYWHERE);
    let is_named = found.starts_with(&format!("conf/{file}, line ")) && found.contains(rule);
    assert!(if rule.is_empty() { found.is_empty() } else { is_named }, "{text}\n{found}");
}

#[test]
fn rules_of_the_server() {
    let tls = |attributes| format!("<Connector SSLEnabled='true'><SSLHostConfig {attributes}/></Connector>");
    for (mark, addition, rule) in [
        ("HOST", "<!-- <Valve className='a.Guard'/> -->", ""),
        ("HOST", "<Valve className='a.Guard'/>", "<Valve> a.Guard"),
        ("HOST", "<Valve className='${valve}'/>", "<Valve> ${valve}"),
        ("HOST", "<Context path='/a' docBase='a'><Parameter name='a' value='b'/></Context>", ""),
        ("HOST", "<Context path='/a'><Realm className='a.Users'/></Context>", "<Realm> a.Users"),
        ("ENGINE", REMOTE_IP, "RemoteIpValve"),
        ("ENGINE", "<Host name='shop.test' appBase='shop'/>", ""),
        ("ENGINE", "<Host name='inside.test'/>", "host name inside.test"),
        ("ENGINE", "<Host name='a' appBase='a' deployIgnore='admin.*'/>", "deployIgnore"),
        ("REALM", "<Realm className='org.apache.catalina.realm.JNDIRealm'/>", "JNDIRealm"),
        ("SERVER", "<Listener className='org.apache.catalina.security.SecurityListener'/>", "SecurityListener"),
        ("CONNECTOR", "address='127.0.0.1'", "listens on one address"),
        ("CONNECTOR", "address='::'", ""),
        ("CONNECTOR", "SSLEnabled='true'", "no <Connector> speaks plain HTTP"),
        ("CONNECTOR", "protocol='AJP/1.3'", "no <Connector> speaks plain HTTP"),
        ("CONNECTOR", "scheme='https' Secure='true'", "secure"),
        ("SERVICE", "<Connector SSLEnabled='true' secure='true' clientAuth='true'/>", "clientAuth"),
        ("SERVICE", &tls("certificateVerification='required'"), "certificateVerification"),
        ("SERVICE", &tls("certificateVerification='optional' protocols='TLSv1.2+TLSv1.3'"), ""),
        ("SERVICE", &tls("certificateRevocationListFile='a.crl'"), "certificateRevocationListFile"),
        ("SERVICE", &tls("protocols='TLSv1.3'"), "protocols"),
    ] {
        expect("server.xml", &server_xml(mark, addition), rule);
    }
    let including = format!("<!DOCTYPE Server [<!ENTITY more SYSTEM 'more.xml'>]>{}", server_xml("HOST", "&more;"));
    expect("server.xml", &including, "more");
}

#[test]
fn a_rule_passes_where_serval_has_its_equal() {
    let behind_proxy = Listening { address: [127, 0, 0, 1].into(), trusts_proxies: true };
    for (mark, addition) in [("ENGINE", REMOTE_IP), ("CONNECTOR", "address='localhost' secure='true'")] {
        assert_eq!(refusals("server.xml", &server_xml(mark, addition), &behind_proxy), "");
    }
}

#[test]
fn rules_of_all_apps() {
    let mapping = |pattern| {
        format!(
            "<servlet-mapping><servlet-name>jsp</servlet-name><url-pattern>{pattern}</url-pattern></servlet-mapping>"
        )
    };
    let session = |setting| format!("<session-config>{setting}</session-config>");
    for (body, rule) in [
        (&*mapping("*.jspx"), ""),
        (&mapping("*.inc"), "<servlet-mapping> jsp"),
        (&session("<session-timeout>30</session-timeout>"), ""),
        (&session("<session-timeout>5</session-timeout>"), "<session-timeout>"),
        (&session("<cookie-config><secure>true</secure></cookie-config>"), "<secure>"),
        ("<filter-mapping><filter-name>hsts</filter-name></filter-mapping>", "<filter-mapping> hsts"),
        ("<security-constraint/>", "<security-constraint>"),
    ] {
        for file in ["web.xml", "Catalina/localhost/web.xml.default"] {
            expect(file, &format!("<web-app>{body}</web-app>"), rule);
        }
    }
    for (text, rule) in [
        ("<Context reloadable='true'><WatchedResource>a</WatchedResource><Manager pathname=''/></Context>", ""),
        ("<Context denyUncoveredHttpMethods='true'/>", "denyUncoveredHttpMethods"),
        ("<Context><CookieProcessor sameSiteCookies='strict'/></Context>", "sameSiteCookies"),
        ("<Context><Valve", "malformed XML"),
    ] {
        for file in ["context.xml", "Other/host/context.xml.default"] {
            expect(file, text, rule);
        }
    }
    expect("jaspic-providers.xml", "<jaspic-providers/>", "");
    expect("jaspic-providers.xml", "<jaspic-providers><provider className='a.B'/></jaspic-providers>", "a.B");
    expect("catalina.properties", "# jdk.serialFilter=!*\nskip=a.jar,\\\njdk.tools.jar\n", "");
    expect("catalina.properties", "a=b\rjdk.serialFilter=!*\r", "line 2: the property jdk.serialFilter");
    expect("catalina.properties", "org.apache.catalina.startup.TldConfig.jarsToSkip=\n", "");
    expect("catalina.properties", "# a\\\n jdk.serialFilter = !*\r\n", "jdk.serialFilter");
}
