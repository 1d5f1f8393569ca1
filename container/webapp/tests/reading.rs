//! Reads apps that are written out as data. Those with classes are in the end-to-end tests, which have a compiler.

use std::io::Write;

use serval_webapp::*;
use tempfile::TempDir;

type Entries<'a> = &'a [(&'a str, &'a [u8])];

struct Bench {
    folder: TempDir,
    reader: Reader,
    overrides: Overrides,
}

impl Bench {
    fn new() -> Bench {
        let folder = tempfile::tempdir().unwrap();
        let limits = ArchiveLimits { max_bytes: 1 << 20, max_entries: 100 };
        let reader =
            Reader::new(&folder.path().join("work"), &folder.path().join("lib"), limits, &["Supplied"]).unwrap();
        Bench { folder, reader, overrides: Overrides::default() }
    }

    fn read(&self, war: &[u8]) -> Outcome {
        let path = self.folder.path().join("app.war");
        std::fs::write(&path, war).unwrap();
        let properties = &|name: &str| (name == "stage").then(|| "test".to_owned());
        let overrides = &self.overrides;
        self.reader.read(&Request {
            path: &path,
            format: Format::War,
            parts: None,
            properties,
            overrides,
            find_duplicates: false,
        })
    }

    fn accept(&self, entries: Entries) -> (WebApp, Files) {
        let outcome = self.read(&zip(entries));
        outcome.app.unwrap_or_else(|| panic!("refused: {:?}", outcome.problems))
    }

    fn refuse(&self, war: &[u8], expected: &str) {
        let outcome = self.read(war);
        let problems: Vec<String> = outcome.problems.iter().map(ToString::to_string).collect();
        assert!(outcome.app.is_none() && problems.iter().any(|it| it.contains(expected)), "{expected}: {problems:?}");
    }
}

/// Names are written as they are given, however hostile.
fn zip(entries: Entries) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (name, data) in entries {
        let (mut entry, config) = archive.new_file(rawzip::path::EntryPath::verbatim(name.as_bytes())).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(data).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

fn web_xml(body: &str) -> Vec<u8> {
    format!("<web-app xmlns='https://jakarta.ee/xml/ns/jakartaee' version='6.1'>\n{body}\n</web-app>").into_bytes()
}

fn fragment(body: &str) -> Vec<u8> {
    zip(&[("META-INF/web-fragment.xml", format!("<web-fragment>{body}</web-fragment>").as_bytes())])
}

fn parameter(name: &str, value: &str) -> String {
    format!("<context-param><param-name>{name}</param-name><param-value>{value}</param-value></context-param>")
}

fn servlet(name: &str, pattern: &str) -> String {
    format!(
        "<servlet><servlet-name>{name}</servlet-name><servlet-class>Supplied</servlet-class></servlet>\n\
         <servlet-mapping><servlet-name>{name}</servlet-name><url-pattern>{pattern}</url-pattern></servlet-mapping>"
    )
}

#[test]
fn descriptors_are_read_however_they_were_saved() {
    let body = parameter("greeting", "\r\n  Grü<!-- aside -->ße <![CDATA[&]]> ${stage}\r\n");
    let declared = |encoding: &str| format!("<?xml version='1.0' encoding='{encoding}'?>\n<web-app>{body}</web-app>");
    let utf16 = |text: String, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let doctype =
        "<!DOCTYPE web-app PUBLIC '-//Sun Microsystems, Inc.//DTD Web Application 2.3//EN' 'web-app_2_3.dtd'>";
    let bench = Bench::new();
    for (bytes, minor) in [
        (web_xml(&body), 1),
        (format!("\u{feff}{}", declared("utf-8")).into_bytes(), 1),
        (declared("ISO-8859-1").chars().map(|it| it as u8).collect(), 1),
        (utf16(format!("\u{feff}{}", declared("UTF-16")), u16::to_le_bytes), 1),
        (utf16(format!("\u{feff}<web-app>{body}</web-app>"), u16::to_be_bytes), 1),
        (format!("{doctype}<web-app>{body}</web-app>").into_bytes(), 3),
        (format!("<j:web-app xmlns:j='http://java.sun.com/xml/ns/j2ee' version='2.4'>{body}</j:web-app>").into(), 4),
    ] {
        let descriptor = bench.accept(&[("WEB-INF\\web.xml", &bytes)]).0.descriptor;
        assert_eq!(descriptor.context_parameters["greeting"], "Grüße & test");
        assert_eq!((descriptor.version.minor, descriptor.metadata_complete), (minor, false));
    }
}

#[test]
fn faults_in_a_descriptor_are_refused_with_line_and_cause() {
    let constraint = |inside: &str| {
        format!(
            "<security-constraint><web-resource-collection>{inside}</web-resource-collection></security-constraint>"
        )
    };
    let bench = Bench::new();
    for (body, expected) in [
        ("<filter>".to_owned(), "line 3: malformed XML: expected 'filter' tag"),
        ("&nbsp;".to_owned(), "line 2: malformed XML: unknown entity"),
        ("<a>".repeat(100_000), "line 2: elements are nested more than 64 deep"),
        ("<servlet/>".to_owned(), "line 2: <servlet> needs a <servlet-name>"),
        (servlet("a", "a"), "line 3: invalid URL pattern \"a\""),
        (servlet("a", "/a/*.do"), "line 3: invalid URL pattern"),
        (servlet("a", "/x") + &servlet("b", "/x"), "line 4: \"/x\" is mapped to two servlets, a and b"),
        (
            servlet("a", "/x").replacen(">a<", ">b<", 1),
            "line 3: \"/x\" is mapped to the servlet a, which is not declared",
        ),
        (
            "<listener><listener-class>a.B</listener-class></listener>".to_owned(),
            "line 2: the listener class a.B is neither",
        ),
        (
            "<session-config><session-timeout>1h</session-timeout></session-config>".to_owned(),
            "expected a whole number",
        ),
        ("<security-constraints/>".to_owned(), "line 2: unknown element <security-constraints>"),
        (servlet("a", "/a").replace("</servlet>", "<auth-constraint/></servlet>"), "<auth-constraint> in <servlet>"),
        (constraint("<url-patern>/*</url-patern>"), "unknown element <url-patern>"),
        (constraint("<url-pattern>/*</url-pattern><http-method>get</http-method>"), "expected one method in capitals"),
        ("<login-config><auth-method>DIGEST</auth-method></login-config>".to_owned(), "expected one of BASIC, FORM"),
        ("<error-page><location>oops.html</location></error-page>".to_owned(), "it must start with \"/\""),
    ] {
        bench.refuse(&zip(&[("WEB-INF/web.xml", &web_xml(&body))]), expected);
    }
    bench.refuse(
        &zip(&[("WEB-INF/web.xml", b"<web-app>\n\xfc</web-app>")]),
        "web.xml, line 2: the text is not valid UTF-8",
    );
    let old = format!("<web-app version='2.2'>{}</web-app>", constraint("<url-pattern/>"));
    bench.refuse(&zip(&[("WEB-INF/web.xml", old.as_bytes())]), "version 2.2 has no empty URL pattern");
    bench.refuse(&zip(&[("WEB-INF/web.xml", b"<beans/>")]), "expected <web-app>");
    let external = b"<!DOCTYPE web-app [<!ENTITY more SYSTEM 'more.xml'>]><web-app>&more;</web-app>";
    bench.refuse(&zip(&[("WEB-INF/web.xml", external), ("WEB-INF/more.xml", b"")]), "unknown entity");
}

#[test]
fn a_placeholder_without_a_value_stops_only_what_protects() {
    let bench = Bench::new();
    let constraint = |pattern: &str, role: &str| {
        format!(
            "<security-constraint><web-resource-collection><web-resource-name>${{label}}</web-resource-name>\
             <url-pattern>{pattern}</url-pattern></web-resource-collection>\
             <auth-constraint><role-name>{role}</role-name></auth-constraint></security-constraint>"
        )
    };
    let filter = |class: &str, pattern: &str| {
        format!(
            "<filter><filter-name>f</filter-name><filter-class>{class}</filter-class>\
             <init-param><param-name>a</param-name><param-value>${{value}}</param-value></init-param></filter>\
             <filter-mapping><filter-name>f</filter-name><url-pattern>{pattern}</url-pattern></filter-mapping>"
        )
    };
    for (body, expected) in [
        (constraint("/${dir}/*", "a"), "line 2: ${dir} in <url-pattern> has no value"),
        (constraint("/*", "${role}"), "${role} in <role-name>"),
        (filter("Supplied", "/${dir}/*"), "${dir} in <url-pattern>"),
        (filter("org.apache.catalina.filters.CorsFilter", "/*"), "${value} in <param-value>"),
    ] {
        bench.refuse(&zip(&[("WEB-INF/web.xml", &web_xml(&body))]), expected);
    }
    let valve = b"<Context><Valve className='org.apache.catalina.valves.RemoteAddrValve' deny='${bad}'/></Context>";
    bench.refuse(&zip(&[("META-INF/context.xml", valve)]), "${bad} in <Valve>");
    let body = constraint("/${stage}/*", "${role:-a}") + &filter("Supplied", "/*") + &parameter("a", "${later}");
    assert_eq!(bench.accept(&[("WEB-INF/web.xml", &web_xml(&body))]).0.descriptor.context_parameters["a"], "${later}");
}

#[test]
fn harmless_slips_in_web_xml_are_named_and_passed_over() {
    let body = "<filter><filter-name>f</filter-name><filter-class>Supplied</filter-class>\
        <load-on-startup>1</load-on-startup></filter><filter-mapping><filter-name>f</filter-name>\
        <url-pattern>/*</url-pattern><async-supported>true</async-supported></filter-mapping>\
        <security-constraint><display-name>a</display-name></security-constraint>\
        <error-page><error-code>500</error-code><exception-type>a.B</exception-type><location>/e</location></error-page>\
        <mime-mapping><extension>x</extension><mime-type/></mime-mapping>";
    let head = "<?xml version='1.0' encoding='ISO8859_1'?><!-- <a> -->\n<web-app xsi:schemaLocation='a b'>";
    let text = format!("{head}{body}{}</web-app>", parameter("a", "é"));
    let latin_1: Vec<u8> = text.chars().map(|character| character as u8).collect();
    let outcome = Bench::new().read(&zip(&[("WEB-INF/web.xml", &latin_1)]));
    let ignored = outcome.problems.iter().filter(|problem| problem.to_string().ends_with("is ignored"));
    assert_eq!((ignored.count(), outcome.problems.len()), (5, 5), "{:?}", outcome.problems);
    let descriptor = outcome.app.unwrap().0.descriptor;
    assert_eq!(descriptor.context_parameters["a"], "é");
    assert_eq!((descriptor.error_pages[0].status, descriptor.error_pages[0].exception.as_deref()), (None, Some("a.B")));
    assert_eq!((descriptor.filter_mappings.len(), descriptor.security.constraints.len()), (1, 0));
}

#[test]
fn context_xml_may_have_what_protects_nothing() {
    let bench = Bench::new();
    let text = "<Context xsi:noNamespaceSchemaLocation='a' useBloomFilterForArchives='true'>
        <Valve className='org.apache.catalina.valves.AccessLogValve' directory='${logs}'/>
        <Valve className='org.apache.catalina.valves.StuckThreadDetectionValve'/>
        <Valve className='org.apache.catalina.valves.RemoteAddrValve' allow='::1' addConnectorPort='false'/>
        <JarScanner><JarScanFilter pluggabilitySkip='${tomcat.util.scan.StandardJarScanFilter.jarsToSkip},a.jar'/></JarScanner>
        <Loader className='org.apache.catalina.loader.WebappLoader' delegate='true'/></Context>";
    let war = |text: &str| zip(&[("META-INF/context.xml", text.as_bytes())]);
    let outcome = bench.read(&war(text));
    assert_eq!(outcome.problems.len(), 3, "{:?}", outcome.problems);
    let context = outcome.app.unwrap().0.context;
    assert_eq!((context.valves.len(), context.valves[0].properties.len(), context.delegate), (1, 1, Some(true)));
    bench.refuse(&war(&text.replace("'false'", "'true'")), "addConnectorPort");
    bench.refuse(&war(&text.replace("WebappLoader", "Other")), "<Loader>");
    bench.refuse(&war(&text.replace("a.jar", "${jars}")), "${jars}");
    bench
        .refuse(&war(&format!("<!DOCTYPE Context [\n<!ATTLIST Valve deny CDATA '::1'>]>{text}")), "line 2: <!ATTLIST>");
}

#[test]
fn only_a_tag_library_with_a_listener_calls_for_jasper() {
    let bench = Bench::new();
    let listening = b"<taglib><listener><listener-class>a.B</listener-class></listener></taglib>";
    for (descriptor, expected) in [(&listening[..], true), (b"<taglib/>", false)] {
        let jar = zip(&[("META-INF/tags/a.tld", descriptor)]);
        for entry in [
            ("WEB-INF/x/a.tld", descriptor),
            ("WEB-INF/classes/META-INF/a.tld", descriptor),
            ("WEB-INF/lib/a.jar", &jar),
        ] {
            let app = bench.accept(&[entry]).0;
            assert_eq!((app.has_tag_listeners, app.has_jsp), (expected, false), "{}", entry.0);
        }
    }
    let skipping = b"<Context><JarScanner><JarScanFilter tldSkip='a*'/></JarScanner></Context>";
    let jar = zip(&[("META-INF/a.tld", listening)]);
    assert!(!bench.accept(&[("WEB-INF/lib/a.jar", &jar), ("META-INF/context.xml", skipping)]).0.has_tag_listeners);
}

#[test]
fn hostile_and_mispacked_archives_are_refused() {
    let bench = Bench::new();
    let (big, inner) = (vec![0; 600_000], fragment(""));
    let many: Vec<String> = (0..101).map(|number| number.to_string()).collect();
    let whole = zip(&[("WEB-INF/lib/a.jar", &inner), ("index.html", b"hello")]);
    let mut flipped = whole.clone();
    flipped[whole.windows(5).position(|it| it == b"hello").unwrap()] = b'j';
    for (war, expected) in [
        (zip(&[("a/../../../outside", b"")]), "app.war!/a/../../../outside: the entry's name leads outside the app"),
        (zip(&[("..\\outside", b"")]), "leads outside the app"),
        (zip(&[("WEB-INF/lib/a.jar", &zip(&[("META-INF/resources/../x", b"")]))]), "leads outside the app"),
        (zip(&[("a", &big), ("b", &big)]), "inflates to more than the limit of 1048576 bytes"),
        (zip(&[("WEB-INF/lib/a.jar", &zip(&[("META-INF/resources/a", &big)]))]), "inflates to more than the limit"),
        (zip(&many.iter().map(|name| (name.as_str(), &b""[..])).collect::<Vec<_>>()), "more than 100 entries"),
        (zip(&[("shop/WEB-INF/web.xml", b"")]), "WEB-INF must be at the top"),
        (zip(&[("web-inf/Web.xml", b"")]), "web-inf/Web.xml: the name must be exactly WEB-INF/web.xml"),
        (zip(&[("WEB-INF/lib/a.jar", b"<html>")]), "WEB-INF/lib/a.jar: not a zip archive"),
        (zip(&[("WEB-INF/classes/A.class", b"\xca\xfe")]), "WEB-INF/classes/A.class: damaged class file"),
        (flipped, "app.war!/index.html: Invalid checksum"),
    ] {
        bench.refuse(&war, expected);
    }
    (0..whole.len()).for_each(|length| bench.refuse(&whole[..length], "cut short"));
}

#[test]
fn damage_anywhere_gives_an_answer() {
    let bench = Bench::new();
    let xml = web_xml(&(servlet("a", "/a") + &parameter("a", "b")));
    let mut random = fastrand::Rng::with_seed(7);
    let mut damaged = |bytes: &[u8]| {
        let mut copy = bytes.to_vec();
        (0..3).for_each(|_| copy[random.usize(..bytes.len())] = random.u8(..));
        copy
    };
    for _ in 0..200 {
        for war in [damaged(&zip(&[("WEB-INF/web.xml", &xml)])), zip(&[("WEB-INF/web.xml", &damaged(&xml))])] {
            let outcome = bench.read(&war);
            assert_eq!(outcome.app.is_none(), outcome.problems.iter().any(|it| it.severity == Severity::Fatal));
        }
    }
}

#[test]
fn fragments_are_ordered_and_merged_below_web_xml() {
    let bench = Bench::new();
    let a = fragment(&format!("<name>A</name>{}{}{}", parameter("p", "a"), servlet("s", "/a"), servlet("t", "/t")));
    let b = fragment(&format!(
        "<ordering><before><others/></before></ordering>{}{}",
        parameter("p", "b"),
        parameter("q", "b")
    ));
    let with = |xml: &[u8]| zip(&[("WEB-INF/web.xml", xml), ("WEB-INF/lib/a.jar", &a), ("WEB-INF/lib/b.jar", &b)]);
    bench.refuse(&with(&web_xml("")), "a.jar!/META-INF/web-fragment.xml: another jar disagrees about the value of p");

    let app = bench.read(&with(&web_xml(&(parameter("p", "main") + &servlet("s", "/main"))))).app.unwrap().0;
    assert_eq!(app.ordered_libs.unwrap(), ["b.jar", "a.jar"]);
    assert_eq!(app.descriptor.context_parameters.into_values().collect::<Vec<_>>(), ["main", "b"]);
    assert_eq!(app.descriptor.servlet_mappings.iter().map(|it| &it.url_pattern).collect::<Vec<_>>(), ["/main", "/t"]);
    assert!(app.class_path[1].ends_with("WEB-INF/lib/a.jar"));

    let app = bench.read(&with(&web_xml("<absolute-ordering><name>A</name></absolute-ordering>"))).app.unwrap().0;
    assert_eq!(app.descriptor.context_parameters.into_values().collect::<Vec<_>>(), ["a"]);
    assert_eq!(bench.read(&with(b"<web-app metadata-complete='true'/>")).app.unwrap().0.descriptor.servlets, []);
}

#[test]
fn context_xml_and_the_operator_override_web_xml() {
    let mut bench = Bench::new();
    bench.overrides.resources.insert("jdbc/shop".into(), [("url".into(), "jdbc:${stage}".into())].into());
    let context = b"<Context sessionCookieName='SID'>
        <Parameter name='soft' value='context'/><Parameter name='hard' value='context' override='false'/>
        <Resource name='jdbc/shop' auth='Container' type='javax.sql.DataSource' url='jdbc:own' maxTotal='2'/>
        <Valve className='org.apache.catalina.valves.RemoteCIDRValve' allow='127.0.0.0/8'/></Context>";
    let xml = web_xml(&(parameter("soft", "web") + &parameter("hard", "web")));
    let app = bench.accept(&[("WEB-INF/web.xml", &xml), ("META-INF/context.xml", context)]).0;
    assert_eq!(app.descriptor.context_parameters.values().collect::<Vec<_>>(), ["context", "web"]);
    assert_eq!(
        app.descriptor.naming.resources["jdbc/shop"].properties.values().collect::<Vec<_>>(),
        ["2", "jdbc:test"]
    );
    assert_eq!(app.descriptor.session.cookie.name.as_deref(), Some("SID"));
    assert_eq!(app.context.valves[0].kind, ValveKind::RemoteCidr);

    let linking = bench.read(&zip(&[("META-INF/context.xml", b"<Context><Resources allowLinking='true'/></Context>")]));
    assert!(linking.app.is_some() && linking.problems[0].to_string().contains("allowLinking is ignored"));
    for (element, expected) in [
        ("<Valve className='com.example.Guard'/>", "line 2: the valve com.example.Guard is not supported"),
        ("<Valve className='org.apache.catalina.valves.RemoteAddrValve' alow='x'/>", "the attribute alow of"),
        ("<Realm className='org.apache.catalina.realm.JNDIRealm'/>", "the realm org.apache.catalina.realm.JNDIRealm"),
        ("<Manager sessionAttributeValueClassNameFilter='a'/>", "sessionAttributeValueClassNameFilter of <Manager>"),
        ("<Manager secureRandomAlgorithm='DRBG'/>", "it may protect the app"),
        ("<Manager><SessionIdGenerator sessionIdLength='32'/></Manager>", "a sessionIdLength above 16"),
        ("<CookieProcessor partitioned='true'/>", "partitioned=\"true\" of <CookieProcessor> is not supported"),
        ("<CookieProcessor sameSiteCookie='strict'/>", "the attribute sameSiteCookie of"),
        ("<Resources className='a.Guarded'/>", "the class a.Guarded of <Resources>"),
        ("<Listener className='a.B'/>", "<Listener> a.B is not supported"),
        ("<ResourceLink name='jdbc/other' global='x'/>", "[resources.\"x\"]"),
    ] {
        bench.refuse(&zip(&[("META-INF/context.xml", format!("<Context>\n{element}</Context>").as_bytes())]), expected);
    }
    for (name, value) in [("altDDName", "a.xml"), ("dispatchersUseEncodedPaths", "false"), ("useHttponly", "true")] {
        bench.refuse(&zip(&[("META-INF/context.xml", format!("<Context {name}='{value}'/>").as_bytes())]), name);
    }
}

#[test]
fn a_jar_is_unpacked_once_and_kept_while_it_is_used() {
    let bench = Bench::new();
    let jar = zip(&[("META-INF/resources/a.css", b"a {}")]);
    let (first, first_files) = bench.accept(&[("WEB-INF/lib/a.jar", &jar)]);
    let marker = first.document_roots[1].join("marker");
    std::fs::write(&marker, "").unwrap();
    let (second, second_files) = bench.accept(&[("WEB-INF/lib/a.jar", &jar), ("new.html", b"")]);
    drop(first_files);
    bench.reader.sweep().unwrap();
    assert!(!first.class_path[1].exists() && second.class_path[1].exists());
    assert!(second.document_roots[1].join("marker").exists());

    std::fs::write(second.document_roots[1].with_file_name("index"), "damaged beyond its digest").unwrap();
    drop(bench.accept(&[("WEB-INF/lib/a.jar", &jar)]));
    assert!(!marker.exists() && second.document_roots[1].join("a.css").exists(), "a damaged item is built again");
    drop(second_files);
    bench.reader.sweep().unwrap();
    assert!(!second.document_roots[1].exists());
}
