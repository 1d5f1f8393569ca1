//! Which of Tomcat's settings stop a start.

use serval_webapp::{Listening, Overrides, Severity, TomcatConf};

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

fn everywhere() -> Listening {
    let limits = vec![("form-size", 2_000), ("parameters", 10_000), ("read-timeout", 30_000)];
    Listening { address: [0; 4].into(), trusted_proxies: Vec::new(), proxy_headers: Vec::new(), limits }
}

fn behind(proxies: &str, headers: &'static str) -> Listening {
    Listening {
        address: [127, 0, 0, 1].into(),
        trusted_proxies: proxies.split(' ').map(|range| range.parse().unwrap()).collect(),
        proxy_headers: headers.split(' ').collect(),
        ..everywhere()
    }
}

const USUAL_HEADERS: &str = "x-forwarded-for x-forwarded-proto";

const STOCK_SERVLETS: &str = "<servlet><servlet-name>default</servlet-name>
  <init-param><param-name>listings</param-name><param-value>false</param-value></init-param></servlet>
  <servlet><servlet-name>jsp</servlet-name></servlet>
  <servlet-mapping><servlet-name>default</servlet-name><url-pattern>/</url-pattern></servlet-mapping>
  <servlet-mapping><servlet-name>jsp</servlet-name><url-pattern>*.jsp</url-pattern><url-pattern>*.jspx</url-pattern>
  </servlet-mapping>";

fn server_xml(mark: &str, addition: &str) -> String {
    let marks = ["SERVER", "CONNECTOR", "SERVICE", "REALM", "ENGINE", "HOST"];
    marks.iter().fold(SERVER.to_owned(), |text, it| text.replace(it, if *it == mark { addition } else { "" }))
}

fn base_with(file: &str, text: &str) -> tempfile::TempDir {
    let base = tempfile::tempdir().unwrap();
    let path = base.path().join("conf").join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
    base
}

fn refusals(file: &str, text: &str, listening: &Listening) -> String {
    let base = base_with(file, text);
    let problems = TomcatConf::of_base(base.path()).check_server(listening);
    problems.iter().filter(|it| it.severity == Severity::Fatal).map(ToString::to_string).collect()
}

/// An empty `rule` means that nothing is refused.
#[track_caller]
fn expect(file: &str, text: &str, rule: &str) {
    let found = refusals(file, text, &everywhere());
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
        ("HOST", "<Context path='/a' docBase='a'></Context>", ""),
        ("HOST", "<Context path='/a'><Parameter name='a' value='b'/></Context>", "<Parameter> a"),
        ("CONNECTOR", "maxPostSize='1000'", "set form-size as low"),
        ("CONNECTOR", "maxPostSize='2000' connectionTimeout='20000' maxHeaderCount='-1' maxThreads='9'", ""),
        ("CONNECTOR", "maxPostSize='${size}'", "maxPostSize"),
        ("CONNECTOR", "connectionTimeout='3000'", "set read-timeout as low"),
        ("CONNECTOR", "maxCookieCount='10'", "maxCookieCount"),
        ("CONNECTOR", "rejectSuspiciousURIs='true'", "rejectSuspiciousURIs"),
        ("CONNECTOR", "unheardOf='1'", "unheardOf"),
        ("SERVICE", "<Connector><UpgradeProtocol maxHeaderCount='5'/></Connector>", "maxHeaderCount"),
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
    let behind_proxy = behind("127.0.0.1/32", USUAL_HEADERS);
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
        ("<context-param><param-name>auth</param-name></context-param>", "<context-param> auth"),
        ("<security-constraint/>", "<security-constraint>"),
    ] {
        for file in ["web.xml", "Catalina/localhost/web.xml.default"] {
            expect(file, &format!("<web-app>{STOCK_SERVLETS}{body}</web-app>"), rule);
        }
    }
    for (text, rule) in [
        ("<Context reloadable='true'><WatchedResource>a</WatchedResource><Manager pathname='a'/></Context>", ""),
        ("<Context><Manager pathname=''/></Context>", "pathname"),
        ("<Context denyUncoveredHttpMethods='true'/>", "denyUncoveredHttpMethods"),
        ("<Context><CookieProcessor sameSiteCookies='strict'/></Context>", "sameSiteCookies"),
        ("<Context><JarScanner><JarScanFilter tldSkip='*'/></JarScanner></Context>", ""),
        ("<Context><JarScanner><JarScanFilter pluggabilitySkip='*'/></JarScanner></Context>", "pluggabilitySkip"),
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

#[test]
fn the_remote_ip_valve_passes_only_if_serval_believes_no_more() {
    let (one, with_host) = ("10.0.0.1/32", "x-forwarded-for x-forwarded-proto x-forwarded-host");
    for (attributes, proxies, headers, difference) in [
        ("remoteIpHeader='x-forwarded-for' proxiesHeader='by'", one, USUAL_HEADERS, ""),
        ("remoteIpHeader='X-Real-IP'", one, USUAL_HEADERS, "would believe X-Forwarded-For"),
        ("protocolHeader='X-Scheme'", one, USUAL_HEADERS, "would believe X-Forwarded-Proto"),
        ("protocolHeader='X-Scheme'", one, "x-forwarded-for", "would not read its protocolHeader"),
        ("protocolHeader=''", one, "x-forwarded-for", ""),
        ("protocolHeaderHttpsValue='on'", one, USUAL_HEADERS, "protocolHeaderHttpsValue"),
        ("", one, with_host, "would believe X-Forwarded-Host"),
        ("hostHeader='X-Forwarded-Host'", one, with_host, ""),
        ("", one, "x-forwarded-for x-forwarded-proto forwarded", "would believe Forwarded"),
        ("", "0.0.0.0/0", USUAL_HEADERS, "does not trust all of 0.0.0.0/0"),
        (r"internalProxies='10\.0\.0\.1'", one, USUAL_HEADERS, ""),
        (r"internalProxies='10\.0\.0\.1'", "10.0.0.0/8", USUAL_HEADERS, "does not trust all of 10.0.0.0/8"),
        (r"internalProxies='10\.0\.0\.\d+'", one, USUAL_HEADERS, "cannot be compared"),
        ("internalProxies=''", one, USUAL_HEADERS, "does not trust"),
        ("trustedProxies='192.0.2.0/24'", one, USUAL_HEADERS, "lacks its proxy 192.0.2.0/24"),
        ("trustedProxies='192.0.2.0/24'", "10.0.0.1/32 192.0.2.0/24", USUAL_HEADERS, ""),
    ] {
        let valve = REMOTE_IP.replace("/>", &format!(" {attributes}/>"));
        let found = refusals("server.xml", &server_xml("HOST", &valve), &behind(proxies, headers));
        assert!(found.contains(difference) && found.is_empty() == difference.is_empty(), "{attributes}: {found}");
    }
    let named = server_xml("CONNECTOR", "proxyName='shop.test'");
    assert!(refusals("server.xml", &named, &behind(one, USUAL_HEADERS)).contains("proxyName"));
    assert_eq!(refusals("server.xml", &named, &behind(one, with_host)), "");
}

#[test]
fn changes_to_the_stock_servlets() {
    for (stock, changed, rule) in [
        ("listings", "allowPostAsGet", "<init-param> allowPostAsGet"),
        ("<servlet><servlet-name>jsp</servlet-name></servlet>", "", "removal of the servlet jsp"),
        ("<url-pattern>*.jspx</url-pattern>", "", "removal of *.jspx"),
    ] {
        expect("web.xml", &format!("<web-app>{}</web-app>", STOCK_SERVLETS.replace(stock, changed)), rule);
    }
    expect("Catalina/localhost/web.xml.default", "<web-app/>", "");
}

#[test]
fn an_entry_of_an_app_passes_once_its_settings_have_it() {
    let text = "<Context><Parameter name='auth' value='on'/><Resource name='java:comp/env/jdbc/a'/></Context>";
    let base = base_with("Catalina/localhost/shop.xml", text);
    let count = |overrides: &Overrides| {
        let problems = TomcatConf::of_base(base.path()).check_app("shop", overrides);
        problems.iter().filter(|it| it.severity == Severity::Fatal).count()
    };
    let mut overrides = Overrides::default();
    assert_eq!(count(&overrides), 2);
    overrides.parameters.insert("auth".into(), "on".into());
    assert_eq!(count(&overrides), 1);
    overrides.resources.insert("jdbc/a".into(), Default::default());
    assert_eq!(count(&overrides), 0);
}

#[test]
fn the_operators_properties_are_read_as_java_reads_them() {
    let text = "common.loader=\"${catalina.base}/lib\",\"${catalina.home}/lib/*.jar\"\nshared.loader=\n\
                tomcat.util.buf.StringCache.byte.enabled=true\n! not=this\\\n  a = b=c \r\nlist:1,\\\r\n   #2\r\
                path C\\:\\\\\nwith\\ blank=\\u00fc\\ud83d\\ude00\\t\nbare";
    let found = TomcatConf::of_base(base_with("catalina.properties", text).path()).system_properties();
    let found: Vec<_> = found.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    assert_eq!(found, [("a", "b=c "), ("list", "1,#2"), ("path", "C:\\"), ("with blank", "ü😀\t"), ("bare", "")]);
    expect("catalina.properties", text, "");
    expect("catalina.properties", "a=C:\\users", "four hexadecimal digits");
    expect("catalina.properties", "shared.loader=/opt/guards/*.jar", "/opt/guards/*.jar");
}
